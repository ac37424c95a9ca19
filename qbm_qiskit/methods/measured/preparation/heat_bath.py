"""Bit strings from a distribution that is too large to list, by independent Markov chains."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from ...._numerics import JACKKNIFE_GROUPS, group_starts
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
            "the Markov chains over the bit strings of typical states stick in different phases; "
            'use preparation="unitary"'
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

    def _sweep(self, states: Array, rng: np.random.Generator, coldness: float = 1.0) -> None:
        from .table_kernels import heat_bath

        heat_bath(states, rng.logistic(size=states.shape) / coldness, *self.log_odds.arrays)
        # Flipping all the bits at once joins the two phases of a magnet.
        gains = self.log_weight.at(1 - states)[0] - self.log_weight.at(states)[0]
        states ^= coldness * gains > rng.logistic(size=len(gains))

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
        states = rng.integers(2, size=self.states.shape, dtype=np.uint8)
        logs = np.full(_CHAINS, len(states) * np.log(2))
        steps = _ANNEALING_STEPS + 2 * self.memory
        for step in range(1, steps + 1):
            logs += self.log_weight.at(states)[0] / steps
            self._sweep(states, rng, step / steps)
        total = special.logsumexp(logs) - np.log(_CHAINS)
        return float(total), float(np.exp(logs - total).std() / np.sqrt(_CHAINS))
