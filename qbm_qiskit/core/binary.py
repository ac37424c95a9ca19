"""Models of 0/1 units, log p(x) = constant + bias.x + sum weights[e] x_i x_j, and their QBMs.

A unit is a measured bit, so x = (1 - Z) / 2.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._runtime import Array, UnsupportedError
from .model import QBM, require_two_local


class BinaryModel(NamedTuple):
    """The parameters of a pairwise distribution over bits, constant included."""

    bias: Array
    edges: Array
    weights: Array
    constant: float = 0.0

    def to_qbm(self) -> QBM:
        """Return the model whose K is this log-weight on each bit string."""
        h = np.zeros((len(self.bias), 3))
        h[:, 2] = -self.bias / 2 - _at_ends(self.edges, self.weights, len(h)) / 4
        w = np.zeros((len(self.edges), 3, 3))
        w[:, 2, 2] = self.weights / 4
        return QBM(h, self.edges, w, self.constant + self.bias.sum() / 2 + self.weights.sum() / 4)

    @classmethod
    def from_qbm(cls, model: QBM) -> BinaryModel:
        """Read a model that has only Z terms."""
        require_classical(model)
        h = model.h[:, 2]
        w = model.w[:, 2, 2]
        bias = -2 * (h + _at_ends(model.edges, w, len(h)))
        return cls(bias, model.edges, 4 * w, float(model.offset + h.sum() + w.sum()))


def bit_rows(width: int) -> Array:
    """Return all strings of `width` bits in counting order, high bit first."""
    bits: Array = np.arange(2**width)[:, None] >> np.arange(width)[::-1] & 1
    return bits


def _at_ends(edges: Array, values: Array, count: int) -> Array:
    return np.bincount(edges.ravel(), np.repeat(values, 2), count)


def require_classical(model: QBM) -> None:
    """Raise an `UnsupportedError` that names a term, unless all are Z or ZZ."""
    require_two_local(model, "a classical machine", "use Exact or Auto")
    quantum_sites = np.flatnonzero(model.h[:, :2].any(axis=1))
    quantum_edges = model.edges[model.w.reshape(-1, 9)[:, :8].any(axis=1)]
    if len(quantum_sites):
        cause = f"qubit {quantum_sites[0]} has an X or Y field"
    elif len(quantum_edges):
        cause = f"edge {tuple(quantum_edges[0].tolist())} has X or Y terms"
    else:
        return
    raise UnsupportedError(
        f"this needs a model of Z terms only, but {cause}", advice="use Exact or Auto"
    )
