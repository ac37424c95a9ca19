"""The true response of a few qubits, from one diagonalisation."""

from __future__ import annotations

import numpy as np

from ..._numerics import boltzmann_weights
from ..._runtime import Array, largest
from ...core import QBM, Method, Responder
from ..auto import Auto
from ..exact import Exact, batches, dense_spectrum

# Past this size, three solves by `Exact`'s series are quicker than one eigenbasis.
_LARGEST_DENSE = 8


def suits_an_eigenbasis(method: Method, num_qubits: int) -> bool:
    """Tell whether the method means the true values, and the eigenbasis is the way to them."""
    is_exact = type(method) is Exact and method.algorithm != "chebyshev"
    return (is_exact or (type(method) is Auto and method.exact)) and num_qubits <= _LARGEST_DENSE


def eigenbasis_responder(model: QBM) -> tuple[Array, Responder]:
    """Return m, and the map from small extra fields to the change in m and its error."""
    levels, vectors = dense_spectrum(model)
    probabilities = boltzmann_weights(levels)[0]
    spins = model.layout.strings.select(np.arange(model.h.size))
    operators = spins.pauli_sum()
    # The response moves by as much as rounding has moved the levels.
    rounding = len(levels) * np.finfo(float).eps * max(largest(levels), 1)

    def means(matrix: Array) -> Array:
        return operators.matrix_traces(matrix).reshape(-1, 3)

    def respond(fields: Array) -> tuple[Array, Array]:
        images = spins.pauli_sum(fields.ravel()).pruned().matrix() @ vectors
        change = means(batches.state_changes(levels, probabilities, vectors, images))
        return change, np.full(change.shape, rounding * np.abs(fields).sum())

    return means(vectors * probabilities @ vectors.conj().T), respond
