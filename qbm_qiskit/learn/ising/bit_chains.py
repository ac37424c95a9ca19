"""A machine whose quantum qubits share no string, and so trace out in closed form.

With a_j(v) for the field that the bits v put on a traced qubit j,

    ln <v|e^K|v> = K(v) + sum_j ln 2cosh sqrt(transverse_j^2 + a_j(v)^2).

Spins are +-1, with the shape (n, chains). The rows of traced qubits are scratch space.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ..._numerics import log_2cosh
from ..._runtime import Array
from ...core import bit_rows
from .machine import Machine

_BROAD_SHARE = 0.3
_LEAST_CHANCE = 1e-3


def string_sums(machine: Machine, spins: Array, terms: Array | None = None) -> Array:
    """Return each chain's sum of these terms of K, or of all its Z strings."""
    from .bit_kernels import exponents

    chosen = np.arange(len(machine.coefficients)) if terms is None else terms
    return exponents(spins, chosen, machine.wiring, machine.coefficients)


@dataclass(frozen=True, eq=False)
class BitChains:
    """A machine, the qubits that are `traced` out, and the `free` ones, which are sampled."""

    machine: Machine
    traced: Array
    free: Array

    @classmethod
    def pinning(cls, machine: Machine, is_pinned: Array) -> BitChains:
        """Trace out what can be. Transverse fields on the other qubits are left out."""
        is_traced = machine.traceable(is_pinned)
        return cls(machine, np.flatnonzero(is_traced), np.flatnonzero(~is_traced & ~is_pinned))

    @property
    def size(self) -> int:
        """The number of qubits."""
        return self.machine.num_qubits

    @cached_property
    def is_traced(self) -> Array:
        """The mask of `traced`."""
        return np.isin(np.arange(self.size), self.traced)

    @property
    def is_whole(self) -> bool:
        """Whether every transverse field is on a traced qubit."""
        return not self.machine.transverse[~self.is_traced].any()

    @property
    def listing_work(self) -> int:
        """The operations that the weight of one string of bits takes, roughly."""
        return len(self.machine.wiring.qubits) + 60 * len(self.traced) + 2 * self.size

    @property
    def work(self) -> int:
        """The same for one step of an anneal."""
        return self.listing_work + 30 * len(self.free)

    def _fields(self, spins: Array, qubits: Array) -> Array:
        from .bit_kernels import local_fields

        return local_fields(spins, qubits, self.machine.wiring, self.machine.coefficients)

    def log_weights(self, spins: Array, fractions: Sequence[float] = (1.0,)) -> Array:
        """Return the closed form with K scaled by each fraction, shape (fractions, chains)."""
        machine = self.machine
        untraced = np.flatnonzero(machine.wiring.letters_in(self.is_traced) == 0)
        classical = string_sums(machine, spins, untraced)
        levels = np.sqrt(
            self._fields(spins, self.traced) ** 2 + machine.transverse[self.traced, None] ** 2
        )
        return np.array([t * classical + log_2cosh(t * levels).sum(axis=0) for t in fractions])

    def settle_traced(self, spins: Array) -> Array:
        """Put each traced qubit's <Z> in its row, and return its <X>."""
        fields = self._fields(spins, self.traced)
        transverse = self.machine.transverse[self.traced, None]
        levels = np.sqrt(fields**2 + transverse**2 + 1e-300)
        response = np.tanh(levels) / levels
        spins[self.traced] = response * fields
        return np.asarray(response * transverse)

    def means(self, spins: Array, weights: Array) -> Array:
        """Return the weighted means of the strings, and then of each qubit's X."""
        from .bit_kernels import string_means

        sideways = np.zeros(self.size)
        sideways[self.traced] = self.settle_traced(spins) @ weights
        return np.append(string_means(spins, weights, self.machine.wiring), sideways)

    def sweep(
        self,
        spins: Array,
        rng: np.random.Generator,
        fraction: float = 1.0,
        fields: Array | None = None,
    ) -> None:
        """Redraw the traced worldlines and then the free bits, under fraction K + fields Z."""
        from .bit_kernels import redraw_qubits

        machine = self.machine
        redraw_qubits(
            spins,
            np.append(self.traced, self.free),
            machine.wiring,
            fraction * machine.coefficients,
            fraction * machine.transverse * self.is_traced,
            np.zeros(self.size) if fields is None else fields,
            rng,
        )

    def completions(self, spins: Array) -> Array:
        """Follow each chain by all values of its free bits, shape (n, chains * 2^free)."""
        every = np.repeat(spins, 2 ** len(self.free), axis=1)
        every[self.free] = np.tile(1.0 - 2 * bit_rows(len(self.free)).T, spins.shape[1])
        return every

    def jump(self, spins: Array, centres: Array, rng: np.random.Generator) -> None:
        """Offer each chain a string near one of the `centres`, by the Metropolis rule.

        This carries chains between distant modes, in their true proportions. No qubit may be
        pinned.
        """
        self.settle_traced(centres)
        near = special.expit(2 * self._fields(centres, self.free))
        ups = np.column_stack([near, near.mean(axis=1)]).clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)
        shares = np.append(np.full(near.shape[1], (1 - _BROAD_SHARE) / near.shape[1]), _BROAD_SHARE)
        offers = spins.copy()
        chances = ups[:, rng.choice(len(shares), spins.shape[1], p=shares)]
        offers[self.free] = np.where(rng.random(chances.shape) < chances, 1.0, -1.0)
        constants = np.log(shares) + np.log(ups * (1 - ups)).sum(axis=0) / 2

        def excess(strings: Array) -> Array:
            offered = strings[self.free].T @ special.logit(ups) / 2 + constants
            return np.asarray(self.log_weights(strings)[0] - special.logsumexp(offered, axis=1))

        accepted = excess(offers) - excess(spins) > -rng.standard_exponential(spins.shape[1])
        spins[:, accepted] = offers[:, accepted]
