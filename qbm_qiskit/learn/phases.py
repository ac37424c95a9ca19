"""The persistent chains behind a minibatch's gradient: pinned to the data, or free."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from .._numerics import systematic_draws
from .._runtime import Array
from .data import Data
from .ising import Machine, Worldlines, string_sums
from .likelihoods import IsingFamily

_POOL_ENTRIES = 2**20
_SMALLEST_POOL = 2048
_SCOUTS = 24
_SCOUT_LIFE = 60
_DATA_CENTRES = 96


def pooled_rows(data: Data, width: int, rng: np.random.Generator) -> Array:
    """Repeat each row in proportion to its frequency, in random order."""
    size = max(_POOL_ENTRIES // width, _SMALLEST_POOL, len(data.rows))
    if data.shots <= size:
        size = int(data.shots) * -(-_SMALLEST_POOL // int(data.shots))
    return data.rows.take(systematic_draws(data.frequencies, size, rng), axis=0)


class Phase(Protocol):
    """Chains that follow a changing machine."""

    def means(self, machine: Machine, rows: Array) -> Array:
        """Move the chains of these rows of the pool, and return their strings' and X means."""
        ...

    def exponents(self, machine: Machine) -> Array:
        """Return this machine's sum of Z strings on each chain that `means` last moved."""
        ...


class _Bits:
    _batch: Array

    def exponents(self, machine: Machine) -> Array:
        """Return this machine's sum of Z strings on each chain that `means` last moved."""
        return string_sums(machine, self._batch)


class PinnedBits(_Bits):
    """A chain for each row of the pool, with these qubits pinned to it."""

    def __init__(
        self, ising: IsingFamily, pool: Array, pinned: Array, rng: np.random.Generator
    ) -> None:
        self._ising = ising
        self._pinned = pinned
        self._rng = rng
        self._spins = ising.spins(pool).T.astype(np.int8)

    def means(self, machine: Machine, rows: Array) -> Array:
        """Move the chains of these rows of the pool, and return their strings' and X means."""
        chains = self._ising.chains(machine, self._pinned)
        self._batch = spins = np.ascontiguousarray(self._spins[rows].T, dtype=float)
        if len(chains.free):
            for _ in range(3):
                chains.sweep(spins, self._rng)
            self._spins[rows] = spins.T
        return chains.means(spins, np.full(len(rows), 1 / len(rows)))


class FreeBits(_Bits):
    """Free chains, which can also jump to the data's modes and to any that scouts find.

    A mode that no chain visits gets no gradient, and could grow until it holds all the weight.
    """

    def __init__(
        self, ising: IsingFamily, pool: Array, count: int, rng: np.random.Generator
    ) -> None:
        self._ising = ising
        self._pool = pool
        self._rng = rng
        self._batch = ising.spins(pool[rng.integers(len(pool), size=count)])
        self._scouts = self._batch[:, :_SCOUTS].copy()
        self._calls = 0

    def _send_scouts(self) -> None:
        rows = self._pool[self._rng.integers(len(self._pool), size=_SCOUTS)]
        kind = np.arange(_SCOUTS)[:, None] % 4
        random = self._rng.integers(2, size=rows.shape)
        self._scouts = self._ising.spins(np.choose(kind, [0, 1, 1 - rows, random]))

    def means(self, machine: Machine, rows: Array) -> Array:
        """Move the chains, and return their strings' and X means."""
        chains = self._ising.chains(machine, np.zeros(0, dtype=int))
        if self._calls % _SCOUT_LIFE == 0:
            self._send_scouts()
        self._calls += 1
        chains.sweep(self._scouts, self._rng)
        if self._calls % 3 == 0:
            centres = np.hstack([self._scouts, self._ising.spins(self._pool[rows[:_DATA_CENTRES]])])
            chains.jump(self._batch, centres, self._rng)
        for _ in range(2):
            chains.sweep(self._batch, self._rng)
        count = self._batch.shape[1]
        return chains.means(self._batch, np.full(count, 1 / count))


class Lines:
    """Worldlines for each row of the pool, with these qubits pinned, or one free batch."""

    def __init__(
        self, ising: IsingFamily, pool: Array, pinned: Array, rng: np.random.Generator
    ) -> None:
        self._lines = Worldlines(ising.spins(pool), ising.mask(pinned), rng)
        self._is_free = len(pinned) == 0
        self._is_new = np.ones(len(pool), dtype=bool)

    def means(self, machine: Machine, rows: Array) -> Array:
        """Move the chains of these rows of the pool, and return their strings' and X means."""
        self._chains = chains = np.arange(len(rows)) if self._is_free else rows
        if len(new := chains[self._is_new[chains]]):
            self._lines.sweep(machine, new, 8)
            self._is_new[new] = False
        self._lines.sweep(machine, chains, 2)
        return self._lines.means(machine, chains)

    def exponents(self, machine: Machine) -> Array:
        """Return this machine's sum of Z strings on each chain that `means` last moved."""
        return self._lines.exponents(machine, self._chains)
