"""Bit strings from a distribution that is too large to list, by independent Markov chains."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...._numerics import JACKKNIFE_GROUPS, annealing, group_starts
from ...._runtime import Array, ConvergenceError
from ....files import stored_as
from .table_sums import TableSum

# With one chain for each jackknife group, the error bars count the autocorrelation.
_CHAINS = JACKKNIFE_GROUPS
_SETTLING_SWEEPS = (8, 32, 128, 512)
_QUENCH = np.linspace(0.05, 3, 60)
_ANNEALING_STEPS = 300
_SWEEPS_TO_SPARE = 400


@stored_as("heat_bath")
@dataclass(frozen=True, eq=False)
class HeatBath:
    """The distribution p(x) ~ exp log_weight(x).

    Attributes:
        log_weight: That one function.
        log_odds: What it gains when each bit goes from 0 to 1.
        states: A string of each chain in equilibrium, shape (n, chains).
        memory: The sweeps after which a chain has forgotten its start.
    """

    log_weight: TableSum
    log_odds: TableSum
    states: Array
    memory: int

    @classmethod
    def settled(
        cls, log_weight: TableSum, log_odds: TableSum, rng: np.random.Generator
    ) -> HeatBath:
        """Run chains from random strings and from the likeliest one found, until they agree.

        Raises:
            ConvergenceError: They stay apart, as in an ordered or glassy phase.
        """
        shape = len(log_odds.starts) - 1, _CHAINS
        bath = cls(log_weight, log_odds, rng.integers(2, size=shape, dtype=np.uint8), 0)
        quenched = bath.states.copy()
        for coldness in _QUENCH:
            bath._sweep(quenched, rng, coldness)
        best = quenched[:, [log_weight.at(quenched).argmax()]]
        for sweeps in _SETTLING_SWEEPS:
            states = bath.states.copy()
            states[:, ::2] = best
            for _ in range(sweeps):
                bath._sweep(states, rng)
            if bath._halves_agree(states, best):
                for _ in range(2 * sweeps):
                    bath._sweep(states, rng)
                return replace(bath, states=states, memory=2 * sweeps)
        raise ConvergenceError(
            "the Markov chains over the bit strings of typical states stick in different phases",
            advice='use preparation="unitary"',
        )

    def _halves_agree(self, states: Array, best: Array) -> bool:
        distances = (states != best).sum(axis=0)
        tests = np.array(
            [self.log_weight.at(states)[0], distances, np.abs(distances - len(best) / 2)]
        )
        cold = tests[:, ::2]
        hot = tests[:, 1::2]
        spread = np.sqrt((cold.var(axis=1) + hot.var(axis=1)) / hot.shape[1])
        return bool((np.abs(cold.mean(axis=1) - hot.mean(axis=1)) <= 3 * spread + 1e-9).all())

    @cached_property
    def _flip_gain(self) -> TableSum:
        return self.log_weight.flip_gain()

    def _sweep(
        self,
        states: Array,
        rng: np.random.Generator,
        coldness: float = 1.0,
        fields: Array | None = None,
    ) -> None:
        """Update the bits under coldness log_weight + fields Z."""
        from .table_kernels import redraw_bits

        pulls = np.zeros(len(states)) if fields is None else 2 * fields
        # NumPy's own logistic numbers take several times as long.
        uniform = rng.random(states.shape)
        with np.errstate(divide="ignore"):
            thresholds = (np.log(uniform / (1 - uniform)) + pulls[:, None]) / coldness
        redraw_bits(states, thresholds, *self.log_odds.merged.arrays)
        # Flipping all the bits at once joins the two phases of a magnet.
        gains = coldness * self._flip_gain.at(states)[0]
        if fields is not None:
            gains += pulls @ (2.0 * states - 1)
        states ^= gains > rng.logistic(size=len(gains))

    @property
    def size(self) -> int:
        """The number of bits. This and the next three members make it `Annealable`."""
        return len(self.states)

    @property
    def free(self) -> Array:
        """All of them."""
        return np.arange(self.size)

    def log_weights(self, spins: Array, fractions: Sequence[float]) -> Array:
        """Return each fraction of each chain's log weight."""
        return np.outer(fractions, self.log_weight.merged.at(spins < 0)[0])

    def sweep(
        self,
        spins: Array,
        rng: np.random.Generator,
        fraction: float = 1.0,
        fields: Array | None = None,
    ) -> None:
        """Update spins of +-1."""
        bits = (spins < 0).astype(np.uint8)
        self._sweep(bits, rng, fraction, fields)
        spins[:] = 1 - 2.0 * bits

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Draw bit strings, shape (count, n), of which each jackknife group is one chain's."""
        sizes = np.diff(group_starts(count, _CHAINS), append=count)
        stride = int(np.clip(_SWEEPS_TO_SPARE // sizes.max(), 1, self.memory // 4))
        states = self.states[:, : len(sizes)].copy()
        draws = np.empty((len(sizes), sizes.max(), len(states)), dtype=np.uint8)
        for place in range(sizes.max()):
            for _ in range(stride if place else self.memory):
                self._sweep(states, rng)
            draws[:, place] = states.T
        return np.asarray(draws[np.arange(sizes.max()) < sizes[:, None]])

    def log_sum(self, rng: np.random.Generator) -> tuple[float, float]:
        """Return ln sum_x exp log_weight(x) and its standard error, by annealed sampling."""
        steps = _ANNEALING_STEPS + 2 * self.memory
        population = annealing.anneal_freely(self, np.ones(self.size), _CHAINS, steps, rng)
        return population.log_sum, population.error
