"""The whole density matrix, and exact expectations in one call."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from qiskit.quantum_info import DensityMatrix, Pauli, SparseObservable, SparsePauliOp, Statevector

from ..._numerics import boltzmann_weights
from ..._runtime import LONGEST_BUDGET, Array, TooLargeError, blas_threads_for, require_memory
from ...core import QBM, QiskitOperator, Request, pauli_sum_of, require_model
from .diagonalization import diagonalization_memory, eigh
from .method import Exact

MAX_DENSE_QUBITS = 14


def dense_spectrum(model: QBM) -> tuple[Array, Array]:
    """Return the eigenvalues, rising, and the eigenvectors of K without its offset."""
    require_model(model)
    job = f"a dense state of {model.num_qubits} qubits"
    advice = "use solve(model) for expectations"
    if model.num_qubits > MAX_DENSE_QUBITS:
        raise TooLargeError(f"{job} is past the limit of {MAX_DENSE_QUBITS}", advice=advice)
    operator = pauli_sum_of(model).pruned()
    require_memory(diagonalization_memory(2**model.num_qubits, operator.is_real), job, advice)
    return eigh(operator.matrix())


def dense_state(state: DensityMatrix | Statevector) -> Array:
    """Check a user's state of qubits, and return its density matrix."""
    if not isinstance(state, DensityMatrix | Statevector):
        raise TypeError(f"expected a DensityMatrix or Statevector, not {type(state).__name__}")
    if state.num_qubits is None:
        raise ValueError(f"the state must be of qubits, not of the dimensions {state.dims()}")
    if state.num_qubits > MAX_DENSE_QUBITS:
        raise TooLargeError(f"a dense state is limited to {MAX_DENSE_QUBITS} qubits")
    if not (np.isfinite(state.data).all() and state.is_valid()):
        raise ValueError("this is no state: it must be normalised, Hermitian and not negative")
    return np.asarray(DensityMatrix(state).data)


def thermal_state(model: QBM) -> DensityMatrix:
    """Return the density matrix rho = exp(K - psi).

    Args:
        model: Of up to 14 qubits, with terms of any length.

    Raises:
        TooLargeError: The model is larger, or the matrix would not fit in memory.
    """
    levels, vectors = dense_spectrum(model)
    vectors *= np.sqrt(boltzmann_weights(levels)[0])
    with blas_threads_for(len(levels)):
        return DensityMatrix(vectors @ vectors.conj().T)


def thermal_expectation(
    H: SparsePauliOp | SparseObservable,
    observables: QiskitOperator | str | Iterable[QiskitOperator | str],
    beta: float = 1.0,
    *,
    budget: float = LONGEST_BUDGET,
) -> Any:
    """Return Tr(O exp(-beta H)) / Tr exp(-beta H) by `Exact`, for operators of any length.

    Args:
        H: The energy operator.
        observables: A Hermitian operator or Pauli label, or a sequence of them.
        beta: The inverse temperature.
        budget: Work that is predicted to take more seconds than this is refused.

    Returns:
        A float for one observable, or an array for a sequence.

    Raises:
        ValueError: An operator is not Hermitian, or has another number of qubits than H.
        TooLargeError: `Exact` cannot solve H within the budget.
    """
    model = QBM.from_hamiltonian(H, beta)
    is_single = isinstance(observables, str | Pauli | SparsePauliOp | SparseObservable)
    numbered = dict(enumerate([observables] if is_single else observables))
    estimate = Exact(budget=budget).observe(model, Request.read(numbered, model.num_qubits))
    return estimate.observables[0] if is_single else np.array(list(estimate.observables.values()))
