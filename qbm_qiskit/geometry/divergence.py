"""The relative entropy D(a || b) = Tr a (ln a - ln b)."""

from __future__ import annotations

import math

import numpy as np
from qiskit.quantum_info import DensityMatrix, Statevector

from .._runtime import Array
from ..core import QBM, ProductState, flat_means, is_product, on_layout, row_dot
from ..methods.exact import Eigenbasis, dense_state
from .coordinates import exact_state, potential

_DENSE_UP_TO = 10
# A given matrix cannot tell eigenvalues below this from zero.
_NULL = 1e-15


def _between_products(a: ProductState, b: ProductState) -> float:
    """ln 2cosh |b| - b.m_a - S_a, arranged so that nothing large cancels."""
    turn = a.direction - b.direction
    misalignment = a.odds * (1 + a.t) + a.t * row_dot(turn, turn) / 2
    return float(np.sum(np.log1p(b.odds) + b.a * misalignment - a.entropies))


def _spectrum(state: QBM | DensityMatrix | Statevector) -> tuple[Array, Array]:
    """Return the logarithms of the eigenvalues, and the eigenvectors."""
    if isinstance(state, QBM):
        basis = Eigenbasis(state)
        return basis.log_probabilities, basis.vectors
    values, vectors = np.linalg.eigh(dense_state(state))
    return np.log(values, out=np.full_like(values, -np.inf), where=values > _NULL), vectors


def relative_entropy(
    a: QBM | DensityMatrix | Statevector, b: QBM | DensityMatrix | Statevector
) -> float:
    """Return D(a || b) = Tr a (ln a - ln b), in nats.

    It is infinite where a given matrix `b` lacks some of the support of `a`.

    Args:
        a: A model or a Qiskit state.
        b: The same, on as many qubits. Two models may have any size that `Exact` can solve.

    Raises:
        TooLargeError: A dense state would have over 14 qubits.
    """
    for state in (a, b):
        if not isinstance(state, QBM | DensityMatrix | Statevector):
            raise TypeError(
                f"expected a QBM, DensityMatrix or Statevector, not {type(state).__name__}"
            )
    if a.num_qubits != b.num_qubits:
        raise ValueError(f"the states have {a.num_qubits} and {b.num_qubits} qubits")
    if isinstance(a, QBM) and isinstance(b, QBM):
        if is_product(a) and is_product(b):
            return max(0.0, _between_products(ProductState(a.h), ProductState(b.h)))
        if a.num_qubits > _DENSE_UP_TO:
            both = a.layout.union(b.layout)
            first = exact_state(on_layout(a, both))
            mean = on_layout(b, both).parameters @ flat_means(first)
            return max(0.0, float(potential(b) - mean - (first.entropy or 0)))

    log_p, left = _spectrum(a)
    log_q, right = _spectrum(b)
    p = np.exp(log_p)
    seen = p @ np.abs(left.conj().T @ right) ** 2
    null = np.isinf(log_q)
    if seen[null].sum() > 1e-11:
        return math.inf
    return max(0.0, float(p[p > 0] @ log_p[p > 0] - seen[~null] @ log_q[~null]))
