"""The function whose local maxima are the mean-field solutions."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np
from scipy import sparse

from ..._runtime import Array, threaded_map
from ...core import QBM, ProductState
from .long_fields import LongFields

# From this many magnetisations on, memory and time count for more than the last digits.
LARGE = 100_000


def coupling_matrices(model: QBM) -> list[Any]:
    """Return matrices that add up to W, in whichever storage multiplies fastest."""
    n = model.num_qubits
    shape = 3 * n, 3 * n
    i, j = model.edges.T
    is_full = 2 * np.count_nonzero(model.w != 0) > model.w.size
    if n <= 30 or (is_full and 6 * len(i) > n * n):
        matrix = np.zeros((n, 3, n, 3))
        matrix[i, :, j] = model.w
        matrix[j, :, i] = model.w.swapaxes(1, 2)
        return [matrix.reshape(shape)]
    if is_full:
        starts = np.append(0, np.cumsum(np.bincount(i, minlength=n)))
        upper = sparse.bsr_array((model.w, j.astype(np.int32), starts.astype(np.int32)), shape)
        # Each half of a large one is worth a thread, and the upper needs no memory beyond w.
        return [upper, upper.T] if len(i) > LARGE else [upper + upper.T]
    edge, s, t = np.nonzero(model.w)
    upper = sparse.csr_array((model.w[edge, s, t], (3 * i[edge] + s, 3 * j[edge] + t)), shape)
    return [upper + upper.T]


@dataclass(frozen=True)
class Point:
    """The landscape at one product state.

    Attributes:
        state: The local fields b and what follows from them.
        value: psi, without the offset.
        residual: The slope dpsi/dm, which is also the undamped update of b.
        reaction: What the terms beyond mean field add to the residual.
        damping: A safe factor for the part of an update along b, where 1 is not safe.
        entropy_change: What the terms beyond mean field add to the entropy.
    """

    state: ProductState
    value: float
    residual: Array
    reaction: Array | float = 0.0
    damping: Array | None = None
    entropy_change: float = 0.0


class Landscape:
    """psi_MF = sum S(m_i) + h.m + m.W.m / 2 + V(m), as a function of the local fields.

    V is the mean of the long terms.
    """

    largest_move = 2.0

    def __init__(self, model: QBM) -> None:
        self.model = model
        self.matrices = coupling_matrices(model)
        self.long = LongFields(model.long_terms) if model.long_terms else None

    def pair_fields(self, m: Array) -> Array:
        """Return W m."""
        vector = m.ravel()
        fields: Array = reduce(iadd, threaded_map(lambda part: part @ vector, self.matrices))
        return fields.reshape(-1, 3)

    def fields_from(self, m: Array) -> Array:
        """Return the field that the other qubits exert on each."""
        fields = self.pair_fields(m)
        return fields if self.long is None else fields + self.long.fields(m)

    def fields_for(self, m: Array) -> Array:
        """Return the local fields that go with magnetisations at or near a stationary point."""
        fields: Array = self.model.h + self.fields_from(m)
        return fields

    def at(self, b: Array) -> Point:
        """Evaluate psi and its slope."""
        state = ProductState(b)
        h = self.model.h
        residual = self.pair_fields(state.m)
        value = state.entropies.sum() + np.vdot(state.m, h) + np.vdot(state.m, residual) / 2
        if self.long is not None:
            value += self.long.value(state.m)
            residual += self.long.fields(state.m)
        residual += h
        residual -= b
        return Point(state, float(value), residual)

    def abandon_if_hopeless(self, point: Point, iteration: int) -> None:
        """Raise `ConvergenceError` if a climb through this point cannot end well."""

    def susceptibility(self, state: ProductState, vectors: Array, power: float = 1.0) -> Array:
        """Apply a power of dm/db."""
        return state.susceptibility(vectors, power)

    def feedback(self, point: Point, change: Array) -> Array:
        """Return how the field that the neighbours exert answers a small `change` of m."""
        fields = self.pair_fields(change)
        if self.long is not None:
            fields += self.long.field_change(point.state.m, change)
        return fields
