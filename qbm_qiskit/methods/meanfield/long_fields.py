"""The mean field of terms on three or more qubits."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from ..._runtime import Array
from ...core import ProductState, Terms

# The complex step gives a polynomial's derivative to rounding, with no difference taken.
_COMPLEX_STEP = 1e-30


def _cofactors(factors: Array) -> Array:
    """Return the product of all other rows, for each row."""
    others = np.ones_like(factors)
    # NumPy's cumprod is several times slower along this axis.
    for row in range(1, len(factors)):
        np.multiply(others[row - 1], factors[row - 1], out=others[row])
    after = factors[-1]
    for row in range(len(factors) - 2, -1, -1):
        others[row] *= after
        after = after * factors[row]
    return others


class LongFields:
    """V(m) = sum_P c_P prod m, the mean of the long terms in a product state, and its slopes."""

    def __init__(self, terms: Terms) -> None:
        self._size = 3 * terms.strings.num_qubits
        self._groups = [
            (letters, terms.coefficients[places]) for places, letters in terms.strings.by_weight()
        ]

    def value(self, m: Array) -> float:
        """Return V."""
        return float(sum(c @ m.take(letters).prod(axis=0) for letters, c in self._groups))

    def _summed(self, parts: Iterable[Array]) -> Array:
        total = np.zeros(self._size)
        for (letters, _), part in zip(self._groups, parts, strict=True):
            total += np.bincount(letters.ravel(), part.ravel(), self._size)
        return total.reshape(-1, 3)

    def fields(self, m: Array) -> Array:
        """Return dV/dm."""
        return self._summed(c * _cofactors(m.take(letters)) for letters, c in self._groups)

    def field_change(self, m: Array, change: Array) -> Array:
        """Return the Hessian of V times a change of m."""
        moved = m + 1j * _COMPLEX_STEP * change
        slopes = (c * _cofactors(moved.take(letters)).imag for letters, c in self._groups)
        return self._summed(slopes) / _COMPLEX_STEP

    def largest_curvature(self) -> float:
        """Bound the Hessian's eigenvalues at every m, by Gershgorin's theorem."""
        rows = (
            np.tile((len(letters) - 1) * np.abs(c), len(letters)) for letters, c in self._groups
        )
        return float(self._summed(rows).max())


def satisfying_directions(terms: Terms, h: Array, one_axis: bool) -> Array:
    """Return unit vectors that give as many terms as one pass can a positive mean, strongest first.

    A free sign follows the field. With `one_axis`, a term is passed over if one of its qubits
    already points along another axis. Otherwise that qubit tilts between the two.
    """
    strings = terms.strings
    letters = strings.letters.tolist()
    starts = strings.boundaries.tolist()
    preferred = np.where(h.ravel() < 0, -1, 1).tolist()
    chosen = [0] * h.size
    taken: set[int] = set()
    for term in np.argsort(-np.abs(terms.coefficients), kind="stable").tolist():
        own = letters[starts[term] : starts[term + 1]]
        free = [letter for letter in own if not chosen[letter]]
        if one_axis and any(letter // 3 in taken for letter in free):
            continue
        for letter in free:
            chosen[letter] = preferred[letter]
            taken.add(letter // 3)
        if free and terms.coefficients[term] * math.prod(chosen[letter] for letter in own) < 0:
            chosen[free[-1]] *= -1
    strengths = np.bincount(strings.letters, np.abs(terms.coefficients)[strings.owners], h.size)
    return ProductState((np.sqrt(strengths) * chosen).reshape(-1, 3)).direction
