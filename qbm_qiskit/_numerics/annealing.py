"""Annealed importance sampling (Neal, arXiv:physics/9803008), with a search for phases it misses.

One anneal from independent bits follows one phase. A machine trained on sparse data can have
another, in which nearly every bit is on, and that one may hold most of the weight. So each phase
that a quench finds gets its own anneal, and each anneal counts the strings that lie nearest its
start.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from .._runtime import Array, checkpoint
from .ensemble import log_2cosh
from .resampling import systematic_draws

_SCOUTS = 16
_QUENCH_SWEEPS = 30
_SUREST_BIT = 0.96
# A phase that this share of the first anneal reaches needs none of its own.
_WELL_VISITED = 0.1
# The log odds by which a string has to fit another phase better than the first.
_HANDICAP = 3.0


class Annealable(Protocol):
    """Spins of shape (size, chains), whose `free` rows are sampled."""

    @property
    def size(self) -> int: ...

    @property
    def free(self) -> Array: ...

    def log_weights(self, spins: Array, fractions: Sequence[float]) -> Array:
        """Return each chain's log weight with K scaled by each fraction."""
        ...

    def sweep(
        self,
        spins: Array,
        rng: np.random.Generator,
        fraction: float = 1.0,
        fields: Array | None = None,
    ) -> None:
        """Update the spins under fraction K + fields Z."""
        ...


class Population(NamedTuple):
    """Spins whose weights exp(logs) add up to an estimate of the partition function."""

    spins: Array
    logs: Array

    @property
    def log_sum(self) -> float:
        """ln of that estimate."""
        return float(special.logsumexp(self.logs))

    @property
    def error(self) -> float:
        """Its standard error by the jackknife, which stays wide when one chain dominates."""
        shares = special.softmax(self.logs)
        return float(np.sqrt(len(shares) * np.log(np.maximum(1 - shares, 1e-12)).var()))

    def resampled(self, count: int, rng: np.random.Generator) -> Array:
        """Return so many chains of equal weight."""
        return self.spins.take(systematic_draws(special.softmax(self.logs), count, rng), axis=1)


def anneal(
    target: Annealable, spins: Array, base: Array, steps: int, rng: np.random.Generator
) -> Array:
    """Anneal the free spins from independent ones in the fields `base`, and return log weights."""
    free = target.free
    ups = special.expit(2 * base[free, None])
    spins[free] = np.where(rng.random((len(free), spins.shape[1])) < ups, 1.0, -1.0)
    logs = target.log_weights(spins, [0.0])[0] + log_2cosh(base[free]).sum()
    for before, after in pairwise(np.linspace(0, 1, steps + 1)):
        checkpoint()
        old, new = target.log_weights(spins, [before, after])
        logs += new - old - (after - before) * (base[free] @ spins[free])
        target.sweep(spins, rng, after, (1 - after) * base)
    return np.asarray(logs)


def fields_for(target: Annealable, spins: Array) -> Array:
    """Return the fields under which independent free spins have about these chains' means."""
    fields = np.zeros(target.size)
    fields[target.free] = np.arctanh(spins[target.free].mean(axis=1) * _SUREST_BIT)
    return fields


def _fits(target: Annealable, bases: list[Array], spins: Array) -> Array:
    """Return the number of the base that suits each chain best."""
    fields = np.array(bases)[:, target.free]
    logs = fields @ spins[target.free] - log_2cosh(fields).sum(axis=1, keepdims=True)
    logs[0] += _HANDICAP
    return np.asarray(logs.argmax(axis=0))


def anneal_freely(
    target: Annealable, pinned: Array, chains: int, steps: int, rng: np.random.Generator
) -> Population:
    """Return weighted chains from every phase that is found, given one column of pinned spins."""
    scouts = np.tile(pinned[:, None], 4 * _SCOUTS)
    anneal(target, scouts, np.zeros(target.size), 2 * _QUENCH_SWEEPS, rng)
    bases = [fields_for(target, scouts)]
    spins = [np.tile(pinned[:, None], chains)]
    logs = [anneal(target, spins[0], bases[0], steps, rng)]

    best = spins[0][target.free, logs[0].argmax(), None]
    for start in (1.0, -1.0, -best):
        scouts = np.tile(pinned[:, None], _SCOUTS)
        scouts[target.free] = start
        for _ in range(_QUENCH_SWEEPS):
            target.sweep(scouts, rng)
        rivals = [*bases, fields_for(target, scouts)]
        known = _fits(target, bases, scouts) > 0
        is_apart = (_fits(target, rivals, scouts) == len(bases)).mean() > 0.5 > known.mean()
        if is_apart and (_fits(target, rivals, spins[0]) == len(bases)).mean() < _WELL_VISITED:
            bases = rivals
            spins.append(np.tile(pinned[:, None], chains // 2))
            logs.append(anneal(target, spins[-1], bases[-1], steps, rng))
    counted = [
        np.where(_fits(target, bases, own) == phase, own_logs - np.log(len(own_logs)), -np.inf)
        for phase, (own, own_logs) in enumerate(zip(spins, logs, strict=True))
    ]
    return Population(np.concatenate(spins, axis=1), np.concatenate(counted))
