"""The model: a two-local Hamiltonian at a temperature."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import SparseObservable, SparsePauliOp

from .._runtime import Array, checks, largest, read_only, require_memory
from . import graphs, operators
from .operators import NotTwoLocalError, TwoLocal

# Methods square and cube the parameters of K.
_LARGEST_PARAMETER = 1e100


class QBM:
    """A quantum Boltzmann machine, the state rho = exp(K - psi) with

        K = offset + sum h[i,s] sigma[i,s] + sum w[e,s,t] sigma[i,s] sigma[j,t],

    where (i, j) = edges[e] and s, t run over X, Y, Z. Row i is Qiskit's qubit i.

    Edges may come in any order or orientation, and repeats add up. They are stored sorted, with
    i < j, and those of zero weight are kept. A model is immutable.

    Args:
        h: Fields, shape (n, 3).
        edges: Pairs of qubits, shape (E, 2).
        w: Couplings, shape (E, 3, 3).
        offset: The constant in K.
    """

    __slots__ = ("_beta", "_exponent", "_per_beta")
    _beta: float
    _exponent: TwoLocal
    _per_beta: TwoLocal

    def __init__(self, h: ArrayLike, edges: Any, w: ArrayLike, offset: float = 0.0) -> None:
        fields = checks.real_array("h", h, (None, 3)).copy()
        if len(fields) == 0:
            raise ValueError("h must have a row for at least one qubit")
        pairs = graphs.edge_array(edges, len(fields))
        couplings = checks.real_array("w", w, (len(pairs), 3, 3))
        constant = float(checks.real_array("offset", offset, ()))
        self._set(TwoLocal(constant, fields, *_canonical(pairs, couplings, len(fields))), 1.0)

    def _set(self, per_beta: TwoLocal, beta: float) -> None:
        beta = checks.non_negative("beta", beta)
        constant, (fields, edges, couplings) = per_beta.constant, map(read_only, per_beta[1:])
        size = max(abs(constant), largest(fields), largest(couplings))
        if not beta * size <= _LARGEST_PARAMETER:
            raise ValueError(
                f"beta times the largest coefficient is {beta * size:.3g}, "
                f"above the limit of {_LARGEST_PARAMETER:.0e}"
            )
        self._beta = beta
        self._exponent = self._per_beta = TwoLocal(constant, fields, edges, couplings)
        if beta != 1:
            self._exponent = TwoLocal(
                beta * constant, read_only(beta * fields), edges, read_only(beta * couplings)
            )

    @classmethod
    def _from_parts(cls, per_beta: TwoLocal, beta: float) -> QBM:
        model = cls.__new__(cls)
        model._set(per_beta, beta)
        return model

    @classmethod
    def from_hamiltonian(cls, H: SparsePauliOp | SparseObservable, beta: float = 1.0) -> QBM:
        """Return the thermal state of the energy operator H, so that K = -beta H."""
        try:
            energy = operators.read_two_local(H)
        except NotTwoLocalError as error:
            raise ValueError(
                f"{error}, but a QBM is two-local; thermal_expectation(H, observables, beta) "
                "takes operators of any locality"
            ) from None
        return cls._from_parts(_negated(energy), beta)

    @property
    def h(self) -> Array:
        """The fields of K, shape (n, 3)."""
        return self._exponent.fields

    @property
    def edges(self) -> Array:
        """The coupled pairs, shape (E, 2), sorted, with i < j."""
        return self._exponent.edges

    @property
    def w(self) -> Array:
        """The couplings of K, shape (E, 3, 3)."""
        return self._exponent.couplings

    @property
    def offset(self) -> float:
        """The constant in K."""
        return self._exponent.constant

    @property
    def beta(self) -> float:
        """The inverse temperature, in the inverse units of H."""
        return self._beta

    @property
    def num_qubits(self) -> int:
        """The number of qubits."""
        return len(self.h)

    @property
    def per_beta(self) -> TwoLocal:
        """-H as (offset, h, edges, w): the parameters of K at beta = 1."""
        return self._per_beta

    def with_beta(self, beta: float) -> QBM:
        """Return the same Hamiltonian at another inverse temperature."""
        return self._from_parts(self._per_beta, beta)

    def energy(self, magnetization: Array, correlations: Array) -> float:
        """Return <H> in a state with these expectations on the model's qubits and edges."""
        constant, fields, _, couplings = self._per_beta
        return 0.0 - float(
            constant + np.vdot(fields, magnetization) + np.vdot(couplings, correlations)
        )

    def to_sparse_observable(self) -> SparseObservable:
        """Return H, in the form that suits any number of qubits."""
        return operators.to_sparse_observable(operators.two_local_terms(_negated(self._per_beta)))

    def to_hamiltonian(self) -> SparsePauliOp:
        """Return H. Its size grows as qubits times terms."""
        observable = self.to_sparse_observable()
        require_memory(
            4.0 * self.num_qubits * observable.num_terms,
            f"a SparsePauliOp with {observable.num_terms} terms on {self.num_qubits} qubits",
            "use to_sparse_observable()",
        )
        return SparsePauliOp.from_sparse_observable(observable)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_parts, (self._per_beta, self._beta)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, QBM):
            return NotImplemented
        return (
            self.beta == other.beta
            and self._per_beta.constant == other._per_beta.constant
            and all(map(np.array_equal, self._per_beta[1:], other._per_beta[1:]))
        )

    def __hash__(self) -> int:
        return hash((self.beta, self.offset, len(self.edges), math.fsum(self.h.flat)))

    def __repr__(self) -> str:
        return f"<QBM: {self.num_qubits} qubits, {len(self.edges)} edges, beta={self.beta:g}>"


def require_model(model: object) -> None:
    """Raise a `TypeError` that says how to make a model, unless this is one."""
    if not isinstance(model, QBM):
        raise TypeError(
            f"expected a QBM, not {type(model).__name__}; "
            "make one with QBM.from_hamiltonian(H, beta)"
        )


def on_edges(model: QBM, edges: Array) -> QBM:
    """Return K on exactly these edges: its other couplings go, and new edges have zero weight."""
    n = model.num_qubits
    pairs = np.stack(np.divmod(np.unique(graphs.edge_keys(edges, n)), n), axis=1)
    padded = np.concatenate([model.w, np.zeros((1, 3, 3))])
    return QBM(model.h, pairs, padded[graphs.find_edges(model.edges, pairs, n)], model.offset)


def _negated(operator: TwoLocal) -> TwoLocal:
    # Subtracting from zero leaves no -0.0 behind.
    constant, fields, edges, couplings = operator
    return TwoLocal(0.0 - constant, 0.0 - fields, edges, 0.0 - couplings)


def _canonical(edges: Array, couplings: Array, num_qubits: int) -> tuple[Array, Array]:
    keys = graphs.edge_keys(edges, num_qubits)
    order = np.argsort(keys, kind="stable")
    keys, couplings = keys[order], couplings[order]
    backwards = (edges[:, 0] > edges[:, 1])[order]
    couplings[backwards] = couplings[backwards].transpose(0, 2, 1)
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    if len(starts) < len(keys):
        keys, couplings = keys[starts], np.add.reduceat(couplings, starts)
    return np.stack(np.divmod(keys, num_qubits), axis=1), couplings
