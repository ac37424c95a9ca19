"""The function whose local maxima are the mean-field solutions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..._runtime import Array
from ...core import QBM, ProductState
from .long_fields import LongFields

# From this many magnetisations on, memory and time count for more than the last digits.
LARGE = 100_000


def block_matrix(edges: Array, blocks: Array, num_qubits: int) -> sparse.bsr_array:
    """Return the symmetric 3n x 3n matrix with `blocks[e]` at (i, j) = edges[e]."""
    rows = edges.T.ravel()
    columns = edges[:, ::-1].T.ravel()
    order = np.argsort(rows, kind="stable")
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    data = np.empty((len(order), 3, 3))
    data[place[: len(edges)]] = blocks
    data[place[len(edges) :]] = blocks.transpose(0, 2, 1)
    starts = np.append(0, np.cumsum(np.bincount(rows, minlength=num_qubits)))
    arrays = data, columns[order].astype(np.int32), starts.astype(np.int32)
    return sparse.bsr_array(arrays, shape=(3 * num_qubits, 3 * num_qubits), blocksize=(3, 3))


def coupling_matrix(model: QBM) -> Any:
    """Return the coupling matrix W, in whichever storage multiplies fastest."""
    n = model.num_qubits
    if 2 * np.count_nonzero(model.w) > model.w.size or n <= 30:
        matrix = block_matrix(model.edges, model.w, n)
        return matrix.toarray() if n <= 30 or 6 * len(model.edges) > n * n else matrix
    edge, s, t = np.nonzero(model.w)
    rows = 3 * model.edges[edge, 0] + s
    columns = 3 * model.edges[edge, 1] + t
    upper = sparse.csr_array((model.w[edge, s, t], (rows, columns)), shape=(3 * n, 3 * n))
    return (upper + upper.T).tocsr()


@dataclass(frozen=True)
class Point:
    """The landscape at one product state.

    Attributes:
        state: The local fields b and what follows from them.
        value: psi, without the offset.
        residual: The slope dpsi/dm, which is also the undamped update of b.
        damping: A safe factor for the part of an update along b, where 1 is not safe.
        entropy_change: What the terms beyond mean field add to the entropy.
    """

    state: ProductState
    value: float
    residual: Array
    damping: Array | None = None
    entropy_change: float = 0.0


class Landscape:
    """psi_MF = sum S(m_i) + h.m + m.W.m / 2 + V(m), as a function of the local fields.

    V is the mean of the long terms.
    """

    largest_move = 2.0

    def __init__(self, model: QBM) -> None:
        self.model = model
        self.matrix = coupling_matrix(model)
        self.long = LongFields(model.long_terms) if model.long_terms else None

    def pair_fields(self, m: Array) -> Array:
        """Return W m."""
        fields: Array = (self.matrix @ m.ravel()).reshape(-1, 3)
        return fields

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
