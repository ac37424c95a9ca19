"""The whole density matrix, and expectations of operators of any locality."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from qiskit.quantum_info import DensityMatrix, Pauli, SparseObservable, SparsePauliOp, Statevector

from ..._numerics import PauliSum, boltzmann_weights
from ..._runtime import Array, TooLargeError, checks, require_memory
from ...core import QBM, pauli_sum_of, pauli_sum_of_terms, read_terms, require_model
from .diagonalization import diagonalization_memory, eigh
from .planning import DEFAULT_BUDGET, Plan, require_size

MAX_DENSE_QUBITS = 14


def dense_spectrum(model: QBM) -> tuple[Array, Array]:
    """Return the eigenvalues, rising, and the eigenvectors of K without its offset."""
    require_model(model)
    job, advice = f"a dense state of {model.num_qubits} qubits", "use solve(model) for expectations"
    if model.num_qubits > MAX_DENSE_QUBITS:
        raise TooLargeError(f"{job} is past the limit of {MAX_DENSE_QUBITS}; {advice}")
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
    """Return rho = exp(K - psi), for up to 14 qubits."""
    levels, vectors = dense_spectrum(model)
    vectors *= np.sqrt(boltzmann_weights(levels)[0])
    return DensityMatrix(vectors @ vectors.conj().T)


def thermal_expectation(
    H: SparsePauliOp | SparseObservable,
    observables: Any,
    beta: float = 1.0,
    *,
    budget: float = DEFAULT_BUDGET,
) -> Any:
    """Return Tr(O exp(-beta H)) / Tr exp(-beta H) exactly, for operators of any locality.

    Args:
        H: The energy operator.
        observables: A Hermitian operator or Pauli label, or a sequence of them.
        beta: The inverse temperature.
        budget: Work that is predicted to take more seconds than this is refused.

    Returns:
        A float for one observable, or an array for a sequence.
    """
    beta, budget = checks.non_negative("beta", beta), checks.positive("budget", budget)
    terms = read_terms(H)
    require_size(terms.num_qubits)
    energy = pauli_sum_of_terms(terms)
    if not beta * energy.norm_bound < 1e100:
        raise ValueError("beta times the coefficients of H is above the limit of 1e+100")
    single = isinstance(observables, str | Pauli | SparsePauliOp | SparseObservable)
    sums = [
        _observable(item, terms.num_qubits) for item in ([observables] if single else observables)
    ]
    if not sums:
        return np.zeros(0)
    x, z, weights = (
        np.concatenate([getattr(item, name) for item in sums])
        for name in ("x", "z", "coefficients")
    )
    exponent = replace(energy, coefficients=-beta * energy.coefficients)
    averages = Plan(exponent, PauliSum(terms.num_qubits, x, z, weights)).run(budget)
    owner = np.repeat(np.arange(len(sums)), [len(item.x) for item in sums])
    values = np.bincount(owner, averages.values, len(sums))
    return float(values[0]) if single else values


def _observable(operator: Any, num_qubits: int) -> PauliSum:
    if isinstance(operator, str):
        if not operator or operator.strip("IXYZ"):
            raise ValueError(f"{operator!r} is not a Pauli label of the letters I, X, Y and Z")
        operator = Pauli(operator)
    terms = read_terms(operator)
    if terms.num_qubits != num_qubits:
        raise ValueError(f"an observable has {terms.num_qubits} qubits and H has {num_qubits}")
    return pauli_sum_of_terms(terms)
