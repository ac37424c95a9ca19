"""The model: a Hamiltonian at a temperature."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import SparseObservable, SparsePauliOp

from .._numerics import PauliSum
from .._runtime import (
    Array,
    UnsupportedError,
    checks,
    end_rows,
    html_table,
    largest,
    number_cell,
    read_only,
    require_memory,
)
from . import graphs, operators
from .layout import Layout
from .operators import TwoLocal
from .terms import Terms

# Methods square and cube the parameters of K.
_LARGEST_PARAMETER = 1e100


class QBM:
    """A quantum Boltzmann machine, the state rho = exp(K - psi) with

        K = offset + sum h[i,s] sigma[i,s] + sum w[e,s,t] sigma[i,s] sigma[j,t] + sum c[k] P[k],

    where (i, j) = edges[e], s and t run over X, Y, Z, and the P[k] are Pauli strings on three or
    more qubits. Row i is Qiskit's qubit i. See Amin et al., arXiv:1601.02036.

    Edges may come in any order or orientation, and repeats add up. They are stored sorted, with
    i < j, and those of zero weight are kept. A model is immutable, and its beta starts at 1.

    Args:
        h: Fields, shape (n, 3).
        edges: Pairs of qubits, shape (E, 2).
        w: Couplings, shape (E, 3, 3).
        offset: The constant in K.
        long_terms: The `long_terms` of another model. `from_hamiltonian` makes new ones.

    Raises:
        ValueError: An array has the wrong shape, or a value is not real and finite.
    """

    __slots__ = ("_beta", "_exponent", "_long_per_beta", "_long_terms", "_per_beta")
    _beta: float
    _exponent: TwoLocal
    _per_beta: TwoLocal
    _long_terms: Terms
    _long_per_beta: Terms

    def __init__(
        self,
        h: ArrayLike,
        edges: ArrayLike,
        w: ArrayLike,
        offset: float = 0.0,
        *,
        long_terms: Terms | None = None,
    ) -> None:
        fields = checks.real_array("h", h, (None, 3)).copy()
        if len(fields) == 0:
            raise ValueError("h must have a row for at least one qubit")
        pairs = graphs.edge_array(edges, len(fields))
        couplings = checks.real_array("w", w, (len(pairs), 3, 3))
        constant = float(checks.real_array("offset", offset, ()))
        short = TwoLocal(constant, fields, *_canonical(pairs, couplings, len(fields)))
        self._set(short, 1.0, _checked_long_terms(long_terms, len(fields)))

    def _set(self, per_beta: TwoLocal, beta: float, long_per_beta: Terms | None) -> None:
        beta = checks.non_negative("beta", beta)
        constant = per_beta.constant
        fields, edges, couplings = map(read_only, per_beta[1:])
        long = Terms.empty(len(fields)) if long_per_beta is None else long_per_beta
        size = max(abs(constant), largest(fields), largest(couplings), largest(long.coefficients))
        if not beta * size <= _LARGEST_PARAMETER:
            raise ValueError(
                f"beta times the largest coefficient is {beta * size:.3g}, "
                f"above the limit of {_LARGEST_PARAMETER:.0e}"
            )
        self._beta = beta
        self._exponent = self._per_beta = TwoLocal(constant, fields, edges, couplings)
        self._long_terms = self._long_per_beta = long.scaled(1.0)
        if beta != 1:
            self._exponent = TwoLocal(
                beta * constant, read_only(beta * fields), edges, read_only(beta * couplings)
            )
            self._long_terms = long.scaled(beta)

    @classmethod
    def _from_parts(
        cls, per_beta: TwoLocal, beta: float, long_per_beta: Terms | None = None
    ) -> QBM:
        model = cls.__new__(cls)
        model._set(per_beta, beta, long_per_beta)
        return model

    @classmethod
    def from_hamiltonian(cls, H: SparsePauliOp | SparseObservable, beta: float = 1.0) -> QBM:
        """Return the thermal state of an energy operator, so that K = -beta H.

        Args:
            H: A Hermitian operator, with terms of any length. Repeats add up.
            beta: The inverse temperature, in the inverse units of H.

        Raises:
            ValueError: A term is complex, not finite or unbound, or beta is negative.
        """
        short, long = operators.split_by_length(operators.read_terms(H))
        return cls._from_parts(_negated(short), beta, long.scaled(-1.0))

    @property
    def h(self) -> Array:
        """The fields of K, shape (n, 3)."""
        return self._exponent.fields

    @property
    def edges(self) -> Array:
        """The pairs that have a two-qubit term, shape (E, 2), sorted, with i < j."""
        return self._exponent.edges

    @property
    def w(self) -> Array:
        """The couplings of K, shape (E, 3, 3)."""
        return self._exponent.couplings

    @property
    def long_terms(self) -> Terms:
        """The terms of K on three or more qubits: `strings`, shortest first, and `coefficients`."""
        return self._long_terms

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
    def locality(self) -> int:
        """The most qubits that one term of H acts on."""
        _, fields, _, couplings = self._per_beta
        short = 2 if couplings.any() else int(fields.any())
        return int(self._long_terms.strings.weights.max(initial=short))

    @property
    def layout(self) -> Layout:
        """Which Pauli string each entry of `parameters` belongs to."""
        return Layout(self.edges, self._long_terms.strings)

    @property
    def parameters(self) -> Array:
        """All of K but its offset: `h.ravel()`, `w.ravel()`, then the long terms."""
        return self.layout.join(self.h, self.w, self._long_terms.coefficients)

    @property
    def per_beta(self) -> TwoLocal:
        """The two-local part of -H, as (offset, h, edges, w): that of K at beta = 1."""
        return self._per_beta

    @property
    def energy_norm(self) -> float:
        """The sum of the sizes of the coefficients of H, without its constant."""
        _, fields, _, couplings = self._per_beta
        parts = fields, couplings, self._long_per_beta.coefficients
        return float(sum(np.abs(part).sum() for part in parts))

    def with_beta(self, beta: float) -> QBM:
        """Return the same Hamiltonian at another inverse temperature."""
        return self._from_parts(self._per_beta, beta, self._long_per_beta)

    def energy(
        self, magnetization: Array, correlations: Array, long_correlations: Array | None = None
    ) -> float:
        """Return <H> in a state with these expectations.

        Args:
            magnetization: Shape (n, 3).
            correlations: On the model's edges, shape (E, 3, 3).
            long_correlations: The mean of each long term's string, if the model has any.

        Raises:
            UnsupportedError: The model has long terms, and their means are not given.
        """
        constant, fields, _, couplings = self._per_beta
        total = constant + np.vdot(fields, magnetization) + np.vdot(couplings, correlations)
        if long_correlations is None:
            require_two_local(self, "an energy without `long_correlations`", "pass them")
        else:
            total += np.vdot(self._long_per_beta.coefficients, long_correlations)
        return 0.0 - float(total)

    def mean_terms(self, means: Array) -> Any:
        """Return <H> without its constant, for rows of means in the order of `parameters`."""
        _, fields, _, couplings = self._per_beta
        leading = means.shape[:-1]
        parts = zip(
            self.layout.split(means),
            (fields, couplings, self._long_per_beta.coefficients),
            strict=True,
        )
        return 0.0 - sum(own.reshape(*leading, unit.size) @ unit.ravel() for own, unit in parts)

    def to_sparse_observable(self) -> SparseObservable:
        """Return H, in the form that suits any number of qubits."""
        terms = operators.joined_terms(_negated(self._per_beta), self._long_per_beta.scaled(-1.0))
        return operators.to_sparse_observable(terms)

    def to_hamiltonian(self) -> SparsePauliOp:
        """Return H. Its size grows as qubits times terms.

        Raises:
            TooLargeError: It would not fit in memory, where `to_sparse_observable` would.
        """
        observable = self.to_sparse_observable()
        require_memory(
            4.0 * self.num_qubits * observable.num_terms,
            f"a SparsePauliOp with {observable.num_terms} terms on {self.num_qubits} qubits",
            "use to_sparse_observable()",
        )
        return SparsePauliOp.from_sparse_observable(observable)

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_parts, (self._per_beta, self._beta, self._long_per_beta)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, QBM):
            return NotImplemented
        return (
            self.beta == other.beta
            and self._per_beta.constant == other._per_beta.constant
            and all(map(np.array_equal, self._per_beta[1:], other._per_beta[1:]))
            and self._long_per_beta == other._long_per_beta
        )

    def __hash__(self) -> int:
        return hash((self.beta, self.offset, len(self.edges), math.fsum(self.h.flat)))

    def __repr__(self) -> str:
        return f"<QBM: {describe_size(self)}, beta={self.beta:g}>"

    def _repr_html_(self) -> str:
        terms = operators.joined_terms(self._per_beta, self._long_per_beta)

        def row(place: int) -> list[str]:
            name = terms.strings.select(np.array([place])).labels()[0] or "constant"
            value = terms.coefficients[place]
            return [name, number_cell(-value), number_cell(self.beta * value)]

        caption = f"QBM: {describe_size(self)}, beta = {self.beta:g}"
        return html_table(["term", "in H", "in K = -beta H"], end_rows(len(terms), row), caption)


def describe_size(model: QBM) -> str:
    """Count a model's qubits, edges and any long terms, in words."""
    counts = {"qubit": model.num_qubits, "edge": len(model.edges)}
    if model.long_terms:
        counts["longer term"] = len(model.long_terms)
    return ", ".join(
        f"{count} {noun}" if count == 1 else f"{count} {noun}s" for noun, count in counts.items()
    )


def require_model(model: object) -> None:
    """Raise a `TypeError` that says how to make a model, unless this is one."""
    if not isinstance(model, QBM):
        raise TypeError(
            f"expected a QBM, not {type(model).__name__}; "
            "make one with QBM.from_hamiltonian(H, beta)"
        )


def require_two_local(model: QBM, job: str, advice: str) -> None:
    """Raise an `UnsupportedError` that names a term, if the model has one on over two qubits."""
    require_model(model)
    if model.long_terms:
        strings = model.long_terms.strings
        raise UnsupportedError(
            f"{job} takes terms on at most two qubits, but {strings.label(0)} acts on "
            f"{strings.weights[0]}",
            advice=advice,
        )


def model_at(layout: Layout, parameters: Array, offset: float = 0.0) -> QBM:
    """Return the model whose K has these parameters."""
    h, w, long = layout.split(parameters)
    return QBM(h, layout.edges, w, offset, long_terms=Terms(layout.long_strings, long))


def with_fields(model: QBM, h: Array) -> QBM:
    """Return K with these fields in place of its own, and without its offset."""
    return QBM(h, model.edges, model.w, long_terms=model.long_terms)


def on_layout(model: QBM, layout: Layout) -> QBM:
    """Return K with exactly these parameters: its other terms go, and new ones are zero."""
    edge = graphs.find_edges(model.edges, layout.edges, model.num_qubits)
    couplings = np.concatenate([model.w, np.zeros((1, 3, 3))])[edge]
    term = model.long_terms.strings.find(layout.long_strings)
    long = Terms(layout.long_strings, np.append(model.long_terms.coefficients, 0.0)[term])
    return QBM(model.h, layout.edges, couplings, model.offset, long_terms=long)


def pauli_sum_of(model: QBM) -> PauliSum:
    """Return K without its offset as bit masks, one for each of its `parameters`."""
    return model.layout.strings.pauli_sum(model.parameters)


def _negated(operator: TwoLocal) -> TwoLocal:
    # Subtracting from zero leaves no -0.0 behind.
    constant, fields, edges, couplings = operator
    return TwoLocal(0.0 - constant, 0.0 - fields, edges, 0.0 - couplings)


def _checked_long_terms(terms: Terms | None, num_qubits: int) -> Terms | None:
    if terms is None:
        return None
    if not isinstance(terms, Terms):
        raise TypeError(
            f"long_terms must be those of another model, not {type(terms).__name__}; "
            "QBM.from_hamiltonian takes an operator"
        )
    if terms.strings.num_qubits != num_qubits or (terms.strings.weights < 3).any():
        raise ValueError(f"long_terms must each act on three or more of {num_qubits} qubits")
    coefficients = checks.real_array("long_terms", terms.coefficients, (len(terms.strings),))
    return Terms(terms.strings, coefficients).merged() if terms else None


def _canonical(edges: Array, couplings: Array, num_qubits: int) -> tuple[Array, Array]:
    keys = graphs.edge_keys(edges, num_qubits)
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    couplings = couplings[order]
    backwards = (edges[:, 0] > edges[:, 1])[order]
    couplings[backwards] = couplings[backwards].transpose(0, 2, 1)
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    if len(starts) < len(keys):
        keys = keys[starts]
        couplings = np.add.reduceat(couplings, starts)
    return graphs.edges_of_keys(keys, num_qubits), couplings
