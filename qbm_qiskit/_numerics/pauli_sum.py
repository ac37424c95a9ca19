"""Pauli strings as bit masks, and their matrix elements.

The string (x, z) is i^|x & z| X^x Z^z, where bit q of a mask stands for qubit q. It joins the
basis states r and r ^ x only, so a sum of strings is one *band* of entries for each distinct x.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from .._runtime import Array, read_only

_POWERS_OF_I = np.array([1, 1j, -1, -1j])


def signs(masks: Array, states: Array) -> Array:
    """Return (-1)^|mask & state|, shape (masks, states)."""
    odd = np.bitwise_count(masks.astype(np.uint32)[:, None] & states.astype(np.uint32)) & 1
    values: Array = 1.0 - 2.0 * odd
    return values


@dataclass(frozen=True)
class PauliSum:
    """The Hermitian operator sum_k coefficients[k] (x[k], z[k]) on at most 31 qubits."""

    num_qubits: int
    x: Array
    z: Array
    coefficients: Array

    def select(self, keep: Array) -> PauliSum:
        """Return some of the terms."""
        return PauliSum(self.num_qubits, self.x[keep], self.z[keep], self.coefficients[keep])

    def followed_by(self, other: PauliSum) -> PauliSum:
        """Return these terms, and then those of another sum."""
        coefficients = np.append(self.coefficients, other.coefficients)
        return PauliSum(
            self.num_qubits, np.append(self.x, other.x), np.append(self.z, other.z), coefficients
        )

    def scaled(self, factor: float) -> PauliSum:
        """Return the operator times a number."""
        return replace(self, coefficients=factor * self.coefficients)

    def pruned(self) -> PauliSum:
        """Drop the identity and the terms of zero weight."""
        return self.select((self.coefficients != 0) & (self.x | self.z != 0))

    def letters(self) -> Array:
        """Return the masks of the X, Y and Z letters, shape (3, terms)."""
        return np.array([self.x & ~self.z, self.x & self.z, self.z & ~self.x])

    def with_axes(self, axes: tuple[int, int, int]) -> PauliSum:
        """Rotate all qubits so that the old `axes` become X, Y and Z, up to signs."""
        x, y, z = self.letters()[list(axes)]
        coefficients = self.coefficients
        if (axes[1] - axes[0]) % 3 == 2:
            # Swapping two axes is a reflection; reversing all three makes it a rotation again.
            coefficients = np.where(np.bitwise_count(x | y | z) & 1, -coefficients, coefficients)
        return replace(self, x=x | y, z=z | y, coefficients=coefficients)

    @cached_property
    def phases(self) -> Array:
        """i^|x & z| of each term, as real numbers if the matrix is real."""
        phases: Array = _POWERS_OF_I[np.bitwise_count(self.x & self.z) & 3]
        return phases if phases.imag.any() else phases.real

    @property
    def is_real(self) -> bool:
        """Whether the matrix is real."""
        return not np.iscomplexobj(self.phases)

    @cached_property
    def norm_bound(self) -> float:
        """The sum of |coefficients|, which bounds the spectrum."""
        return float(np.abs(self.coefficients).sum())

    @cached_property
    def _grouped(self) -> tuple[Array, Array, Array, Array]:
        flips = np.unique(np.append(self.x, 0))
        patterns = np.unique(self.z)
        return flips, patterns, np.searchsorted(flips, self.x), np.searchsorted(patterns, self.z)

    @property
    def flips(self) -> Array:
        """The distinct x masks, rising, starting with 0."""
        return self._grouped[0]

    @property
    def patterns(self) -> Array:
        """The distinct z masks, rising."""
        return self._grouped[1]

    def bands(self, states: Array) -> Array:
        """Return the entries [r, r ^ flip] for each of `flips` and each state r."""
        flips, patterns, flip, pattern = self._grouped
        table = np.zeros((len(flips), len(patterns)), dtype=self.phases.dtype)
        table[flip, pattern] = self.coefficients * self.phases.conj()
        return _times_real(table, signs(patterns, states))

    def traces(self, bands: Array, states: Array) -> Array:
        """Return Tr(rho term) for each term, from the `bands` of a Hermitian rho."""
        _, patterns, flip, pattern = self._grouped
        sums = _times_real(bands, signs(patterns, states).T)
        values: Array = self.coefficients * (self.phases * sums[flip, pattern]).real
        return values

    def by_flip(self) -> Iterator[tuple[int, Array]]:
        """Yield each of `flips`, and the places of its terms."""
        for flip in self.flips.tolist():
            yield flip, np.flatnonzero(self.x == flip)

    def matrix_traces(self, rho: Array) -> Array:
        """Return Tr(rho term) for each term, from a dense Hermitian rho."""
        states = np.arange(len(rho))
        return self.traces(rho[states, states ^ self.flips[:, None]], states)

    def matrix(self) -> Array:
        """Return the dense matrix."""
        states = np.arange(2**self.num_qubits)
        matrix = np.zeros((len(states), len(states)), dtype=self.phases.dtype)
        matrix[states, states ^ self.flips[:, None]] = self.bands(states)
        return matrix


def _times_real(left: Array, right: Array) -> Array:
    product: Array = left.real @ right
    return product + 1j * (left.imag @ right) if np.iscomplexobj(left) else product


@cache
def all_pairs(num_qubits: int) -> Array:
    """Return the pairs of a few qubits, which are asked for again and again."""
    return read_only(np.stack(np.triu_indices(num_qubits, 1), axis=1))
