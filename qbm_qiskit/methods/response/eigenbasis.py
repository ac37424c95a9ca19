"""The true response of a few qubits, from one diagonalisation."""

from __future__ import annotations

import numpy as np

from ..._runtime import Array, largest
from ...core import QBM, Method, Responder
from ..auto import Auto
from ..exact import Eigenbasis, Exact

# Past this size, three solves by `Exact`'s series are quicker than one eigenbasis.
_LARGEST_DENSE = 8


def suits_an_eigenbasis(method: Method, num_qubits: int) -> bool:
    """Tell whether the method means the true values, and the eigenbasis is the way to them."""
    is_exact = type(method) is Exact and method.algorithm != "chebyshev"
    return (is_exact or (type(method) is Auto and method.exact)) and num_qubits <= _LARGEST_DENSE


def eigenbasis_responder(model: QBM) -> tuple[Array, Responder]:
    """Return m, and the map from small extra fields to the change in m and its error."""
    basis = Eigenbasis(model)
    chi = basis.metric(np.arange(model.h.size))
    # The response moves by as much as rounding has moved the levels.
    rounding = len(basis.levels) * np.finfo(float).eps * max(largest(basis.levels), 1)

    def respond(fields: Array) -> tuple[Array, Array]:
        change = (chi @ fields.ravel()).reshape(-1, 3)
        return change, np.full(change.shape, rounding * np.abs(fields).sum())

    return model.layout.split(basis.expectations)[0], respond
