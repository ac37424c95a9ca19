"""Independent Markov chains, advanced together in blocks of equal length."""

from __future__ import annotations

import math
from collections import deque
from functools import partial

import numpy as np

from ..._runtime import Array, costs, require_memory, spread_map
from .arrays import ARRIVALS, LOOP_STEPS, LOOPS, Probes, Schedule
from .engine import Engine, class_sizes
from .starts import LowStates
from .tasks import COOLING_STEPS, COOLING_SWEEPS, Block, Sampling, Sweeps, start, sum_samples

_FIRST_BLOCK = 16
_FIRST_BLOCKS = 5
_SECONDS_PER_CALL = 0.2
_STEPS_PER_VERTEX = 4.0
_UNSEEN_VISITS = 2.0


class Chains:
    """Chains that each hold a replica at every one of the rising `factors` of K.

    Every second chain starts hot, and the others from a cold state or its reverse. Each has its
    own random numbers, so no result depends on how they are shared among the cores.

    Args:
        engine: The algorithm and its model.
        factors: The last is 1. Neighbours swap their configurations.
        count: The number of chains.
        seed: Seeds them.
        low_states: The cold states, between which the chains may also jump.
        probes: What to measure beside the raw values, or None to measure K at every factor.

    Attributes:
        spent: The predicted seconds so far.
        sweeps: Those of each chain so far.
        block_sweeps: The length of each block.
    """

    def __init__(
        self,
        engine: Engine,
        factors: Array,
        count: int,
        seed: np.random.SeedSequence,
        low_states: LowStates,
        probes: Probes | None = None,
    ) -> None:
        job = f"{count} chains of {len(engine.form.frames)} qubits"
        results = 0 if probes is None else 8.0 * 20 * len(engine.classes)
        replica = len(engine.form.frames) + 8.0 * engine.room[0] + 4.0 * engine.room[1]
        require_memory(count * (len(factors) * replica + results), job, "use Auto")
        self.engine = engine
        self.class_sizes = class_sizes(engine)
        self.factors = factors
        self.count = count
        self.spent = 0.0
        self.sweeps = 0
        self._measured = len(factors) if probes is None else 1
        self.block_sweeps = _first_block(self._measured)
        self._probes = probes
        self.low_states = low_states
        self._snapshots: deque[Array] = deque(maxlen=_FIRST_BLOCKS)
        self._blocks: list[Block] = []
        self._loops = np.zeros(len(factors))
        self._usual_seconds = sweep_seconds(engine, factors, self._measured)
        self._sweep_seconds = self._usual_seconds
        lowest = low_states.spins
        cold_starts = [
            lowest[chain // 4 % len(lowest)] * (2 - chain % 4) if chain % 2 else None
            for chain in range(count)
        ]
        origins = list(zip(seed.spawn(count), cold_starts, strict=True))
        self._chains = list(spread_map(partial(start, engine, factors), origins, "cooling"))
        self.spent += cooling_seconds(engine, factors, count)

    def _schedule(self, sweeps: int) -> Schedule:
        interval = self.engine.interval
        return Schedule(self.factors, self._loops, sweeps, interval, self.low_states.jumps)

    def _run(self, sweeps: int, blocks: int, is_measured: bool) -> list[tuple[Block, Array]]:
        """Return so many more blocks, each with the spins at its end."""
        # The length of a call is a multiple of every interval.
        per_call = 4 * math.ceil(_SECONDS_PER_CALL / 4 / self._sweep_seconds)
        measurements = (self._measured, self._probes) if is_measured else (0, None)
        work = Sweeps(self.engine, self._schedule(sweeps), blocks, *measurements, per_call)
        chains, histories = zip(*spread_map(work.run, self._chains, "sampling"), strict=True)
        self._chains = list(chains)
        results = []
        for of_all_chains in zip(*histories, strict=True):
            means, spins = zip(*of_all_chains, strict=True)
            results.append((Block(*map(np.array, zip(*means, strict=True))), np.array(spins)))
        self._tune_loops(results[-1][0])
        self.spent += blocks * self.seconds_for(sweeps)
        self.sweeps += blocks * sweeps
        return results

    def _tune_loops(self, block: Block) -> None:
        loops, steps = block.tallies[:, :, [LOOPS, LOOP_STEPS]].sum(axis=0).T
        # No formula knows how long the loops of a cold or sticky model are.
        walking = costs.loop_step_seconds(steps.sum() / self.count)
        self._sweep_seconds = max(self._usual_seconds, self._usual_seconds / 2 + walking)
        # The number of loops may change only between runs, or it would bias them.
        self._loops = np.where(
            steps > 0, _STEPS_PER_VERTEX * loops / np.maximum(steps, 1e-300), 1.0
        )

    def seconds_for(self, sweeps: int) -> float:
        """Predict so many sweeps of all chains."""
        return costs.chain_seconds(self.count, sweeps * self._sweep_seconds)

    def add_blocks(self, count: int) -> None:
        """Run so many more blocks."""
        for block, spins in self._run(self.block_sweeps, count, is_measured=True):
            self._blocks.append(block)
            self._snapshots.append(spins)

    def begin(self) -> None:
        """Run the first blocks. The very first, which is never kept, sets the number of loops."""
        self.add_blocks(1)
        self.add_blocks(_FIRST_BLOCKS - 1)

    @property
    def blocks_to_merge(self) -> int:
        """How many more blocks have the present length."""
        return 2 * _FIRST_BLOCKS - len(self._blocks)

    def extend(self, count: int) -> None:
        """Run up to `blocks_to_merge`. Then pairs are merged, so that blocks keep growing."""
        self.add_blocks(count)
        if not self.blocks_to_merge:
            pairs = zip(self._blocks[::2], self._blocks[1::2], strict=True)
            self._blocks = [
                Block(*((a + b) / 2 for a, b in zip(*pair, strict=True))) for pair in pairs
            ]
            self.block_sweeps *= 2

    def sums_of(self, sample: Sampling, sweeps: int, samples: int) -> Array:
        """Return a row for each chain, with the sums over samples that lie `sweeps` apart."""
        per_call = math.ceil(_SECONDS_PER_CALL / sweeps / self._sweep_seconds)
        work = partial(sum_samples, sample, self._schedule(sweeps), samples, per_call)
        chains, sums = zip(*spread_map(work, self._chains, "response"), strict=True)
        self._chains = list(chains)
        self.spent += self.seconds_for(sweeps * samples)
        return np.array(sums)

    def kept(self) -> Block:
        """Return all blocks but the first, a ninth of the run or more, along a second axis."""
        blocks = self._blocks[1:]
        return Block(*(np.stack(arrays, axis=1) for arrays in zip(*blocks, strict=True)))

    def kept_tallies(self) -> Array:
        """Return the tallies of `kept` alone."""
        return np.stack([block.tallies for block in self._blocks[1:]], axis=1)

    def unseen_visit(self) -> Block:
        """Return what a visit to a phase that no chain has found again would add to the means.

        A phase that held a chain's start for some sweeps would hold any visitor as long. So it can
        weigh about that share of all sweeps, and still never be seen.
        """
        first = self._blocks[0]
        excess = Block(*(a - b.mean(axis=(0, 1)) for a, b in zip(first, self.kept(), strict=True)))
        slowest = np.linalg.norm(excess.values, axis=1).argmax()
        share = _UNSEEN_VISITS / (self.count * (len(self._blocks) - 1))
        return Block(*(share * self.engine.has_rival_phases * each[slowest] for each in excess))

    def are_frozen(self) -> bool:
        """Tell whether the chains froze against some bonds, in a state that may not be the lowest.

        Their agreement then proves nothing, until each has had a fresh state from the hot end.
        """
        if self.low_states.is_certain:
            return False
        arrivals = self.kept_tallies()[:, :, -1, ARRIVALS].sum(axis=1) * self.block_sweeps
        if arrivals.mean() >= 1:
            return False
        form = self.engine.form
        first, *later = (
            spins[:, form.edges[:, 0]] * spins[:, form.edges[:, 1]] for spins in self._snapshots
        )
        is_frozen = np.all([(bonds == first).all(axis=0) for bonds in later], axis=0)
        strain = np.maximum(-form.ising * first, 0).max(axis=0) * is_frozen
        # The temperature hides any strain on a qubit that adds up to less than 1.
        return bool(np.bincount(form.edges.ravel(), np.repeat(strain, 2)).max(initial=0) > 1)

    @property
    def spins(self) -> Array:
        """Each chain's coldest spins at time 0."""
        return np.array([chain.spins for chain in self._chains])

    def spins_after(self, sweeps: int, times: int = 1) -> Array:
        """Sweep without measuring. Return the `spins` after each of so many runs."""
        return np.array([spins for _, spins in self._run(sweeps, times, is_measured=False)])


def _first_block(measured: int) -> int:
    """Chains that are measured at many temperatures give one integral, which needs few sweeps."""
    return _FIRST_BLOCK if measured == 1 else _FIRST_BLOCK // 2


def sweep_seconds(engine: Engine, factors: Array, measured: int) -> float:
    """Predict one sweep of one chain on one core, if so many of its replicas are measured."""
    measuring = sum(map(engine.measurement_seconds, factors[len(factors) - measured :]))
    return sum(map(engine.sweep_seconds, factors)) + measuring / engine.interval


def cooling_seconds(engine: Engine, factors: Array, count: int) -> float:
    """Predict the start of new chains."""
    sweeps = sweep_seconds(engine, factors, 0) + engine.sweep_seconds(factors[0])
    return costs.chain_seconds(count, COOLING_SWEEPS * sweeps, calls=len(factors) + COOLING_STEPS)


def least_seconds(engine: Engine, factors: Array, count: int, measured: int) -> float:
    """Predict the start and the first blocks of new chains."""
    each = _first_block(measured) * sweep_seconds(engine, factors, measured)
    block = costs.chain_seconds(count, each)
    return cooling_seconds(engine, factors, count) + _FIRST_BLOCKS * block
