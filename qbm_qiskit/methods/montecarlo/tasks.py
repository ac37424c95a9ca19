"""The work on one chain. Each task takes a chain and returns it, so that it can run anywhere."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._numerics import slices
from ..._runtime import Array, checkpoint
from .arrays import (
    ACTION,
    DIAGONAL,
    EVENTS,
    FLIPPING,
    IMBALANCE,
    TALLIES,
    Probes,
    Replicas,
    Schedule,
)
from .engine import Engine, class_sizes

COOLING_STEPS = 8
COOLING_SWEEPS = 4
_NO_JUMPS = np.zeros((0, 0), np.int8)
_NO_PROBES = Probes(np.zeros((0, 0)), np.zeros(1, np.int64), np.zeros(0, np.int64))

Sampling: TypeAlias = Callable[[Probes, Replicas, Schedule, np.random.Generator, int], Array]


class Chain(NamedTuple):
    """All that one chain's future depends on."""

    replicas: Replicas
    rng: np.random.Generator

    @property
    def spins(self) -> Array:
        """A copy of the coldest replica's, at time 0."""
        return np.array(self.replicas.spins[self.replicas.rows[-1]])


class Block(NamedTuple):
    """Means over some sweeps of one chain, or of all chains along a first axis.

    Attributes:
        values: Of each class of raw values.
        probes: Of the probes' sums.
        tallies: Of the tallies, at each temperature.
    """

    values: Array
    probes: Array
    tallies: Array


def _new_replicas(engine: Engine, count: int) -> Replicas:
    """Return configurations with no events, whose spins are still to be set."""
    return Replicas(
        np.arange(count),
        np.ones((count, len(engine.form.frames)), np.int8),
        np.zeros((count, engine.room[0])),
        np.zeros((count, engine.room[1]), np.uint32),
        np.zeros(count, bool),
        np.zeros(count),
        np.zeros(count),
    )


def start(
    engine: Engine, factors: Array, origin: tuple[np.random.SeedSequence, Array | None]
) -> Chain:
    """Warm up from the origin's spins, or else cool down, and leave a copy at each temperature."""
    seed, cold_spins = origin
    rng = np.random.Generator(np.random.SFC64(seed))
    replicas, walker = _new_replicas(engine, len(factors)), _new_replicas(engine, 1)
    levels = list(enumerate(factors))
    if cold_spins is None:
        walker.spins[0] = rng.choice([-1, 1], walker.spins.shape[1])
        hotter = factors[0] * np.geomspace(0.05, 1, COOLING_STEPS)[:-1]
        levels = [(0, factor) for factor in hotter] + levels
    else:
        walker.spins[0] = cold_spins
        levels.reverse()
    for level, factor in levels:
        checkpoint()
        schedule = Schedule(np.array([factor]), np.zeros(1), COOLING_SWEEPS, 1, _NO_JUMPS)
        engine.advance(_NO_PROBES, walker, schedule, rng, np.zeros((1, TALLIES)), np.zeros((0, 0)))
        for stored, current in zip(replicas[1:4], walker[1:4], strict=True):
            stored[level] = current[0]
    return Chain(replicas, rng)


class Sweeps(NamedTuple):
    """Some blocks of the `schedule`'s length.

    Attributes:
        measured: How many of the coldest temperatures are measured.
        probes: What else to measure at the coldest, or None to keep only the tallies.
        per_call: The most sweeps between two chances to hear Ctrl-C.
    """

    engine: Engine
    schedule: Schedule
    blocks: int
    measured: int
    probes: Probes | None
    per_call: int

    def run(self, chain: Chain) -> tuple[Chain, list[tuple[Block, Array]]]:
        """Return the chain, and each block with the spins at its end."""
        return chain, [(self._block(chain), chain.spins) for _ in range(self.blocks)]

    def _block(self, chain: Chain) -> Block:
        engine = self.engine
        factors, _, sweeps, interval, _ = self.schedule
        probes = self.probes or _NO_PROBES
        size = len(engine.classes) if self.measured else 0
        out = np.zeros((self.measured, size + probes.size))
        tallies = np.zeros((len(factors), TALLIES))
        for part in slices(sweeps, self.per_call):
            checkpoint()
            schedule = self.schedule._replace(sweeps=part.stop - part.start)
            engine.advance(probes, chain.replicas, schedule, chain.rng, tallies, out)
        tallies /= sweeps
        out *= interval / sweeps
        tallies[:, DIAGONAL] = tallies[:, ACTION]
        tallies[:, FLIPPING] = tallies[:, EVENTS] / factors
        for row, raw in zip(tallies[len(factors) - self.measured :], out, strict=True):
            # Unlike BLAS, this gives the same bits wherever the arrays lie.
            sums = (engine.exponent_weights * raw[:size]).sum(axis=1)
            row[DIAGONAL], row[FLIPPING] = sums[:2]
            row[IMBALANCE] += sums[2]
        if self.probes is None:
            return Block(np.zeros(0), np.zeros(0), tallies)
        sums = np.bincount(engine.classes + 1, out[-1, :size])[1:]
        return Block(sums / class_sizes(engine), out[-1, size:].copy(), tallies)


def sum_samples(
    sample: Sampling, schedule: Schedule, samples: int, per_call: int, chain: Chain
) -> tuple[Chain, Array]:
    """Return the chain, and the sums over samples that lie a `schedule` apart."""

    def sums(part: slice) -> Array:
        checkpoint()
        return sample(_NO_PROBES, chain.replicas, schedule, chain.rng, part.stop - part.start)

    return chain, np.asarray(sum(map(sums, slices(samples, per_call))))
