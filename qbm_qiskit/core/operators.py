"""Qiskit's operators to and from plain arrays, without ever making them dense."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp

from .._runtime import Array

AXES = "XYZ"
PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])

# Qiskit codes a letter as z + 2 x.
_AXIS_OF_CODE = np.array([-1, 2, 0, 1], dtype=np.int8)
_CODE_OF_AXIS = np.array([2, 3, 1], dtype=np.uint8)
_MAX_PROJECTORS = 16
_ROUNDING = 1e-14


class TwoLocal(NamedTuple):
    """The operator constant + sum fields[i,s] s_i + sum couplings[e,s,t] s_i t_j."""

    constant: float
    fields: Array
    edges: Array
    couplings: Array


class NotTwoLocalError(ValueError):
    """An operator has a term on three or more qubits."""


@dataclass(frozen=True)
class Terms:
    """A sum of Pauli strings. Term k has the letters `boundaries[k]:boundaries[k + 1]`."""

    num_qubits: int
    coefficients: Array
    boundaries: Array
    qubits: Array
    axes: Array

    def label(self, term: int) -> str:
        """Name a term for a message: its Qiskit label, or its letters if that would be long."""
        span = slice(self.boundaries[term], self.boundaries[term + 1])
        letters = {int(q): AXES[a] for q, a in zip(self.qubits[span], self.axes[span], strict=True)}
        if self.num_qubits <= 32:
            return "".join(letters.get(q, "I") for q in reversed(range(self.num_qubits)))
        return " ".join(f"{letter}{q}" for q, letter in list(letters.items())[:12]) or "I"

    def merged(self, keys: Array) -> tuple[Array, Array]:
        """Add up terms with equal keys. Return one term of each key, and the real sums."""
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        real = np.bincount(group, self.coefficients.real, len(first))
        if self.coefficients.imag.any():
            imaginary = np.bincount(group, self.coefficients.imag, len(first))
            # A large constant must not pass a real fault off as rounding.
            sizes = np.abs(self.coefficients)
            scale = np.maximum(sizes[np.diff(self.boundaries) > 0].max(initial=0), np.abs(real))
            for bad in np.flatnonzero(np.abs(imaginary) > _ROUNDING * scale)[:1]:
                raise ValueError(
                    f"term {self.label(first[bad])} has the complex coefficient "
                    f"{complex(real[bad], imaginary[bad])}, so the operator is not Hermitian"
                )
        return first, real


def read_terms(operator: Any) -> Terms:
    """Read a `SparsePauliOp`, `SparseObservable` or `Pauli`. Every coefficient must be finite."""
    if isinstance(operator, Pauli):
        operator = SparsePauliOp(operator)
    if isinstance(operator, SparsePauliOp):
        terms = _read_pauli_op(operator)
    elif isinstance(operator, SparseObservable):
        terms = _read_observable(operator)
    else:
        raise TypeError(
            f"expected a SparsePauliOp or SparseObservable, not {type(operator).__name__}"
        )
    if terms.num_qubits < 1:
        raise ValueError("the operator acts on no qubits")
    for bad in np.flatnonzero(~np.isfinite(terms.coefficients))[:1]:
        raise ValueError(f"term {terms.label(bad)} has a coefficient that is NaN or infinite")
    return terms


def _read_pauli_op(operator: SparsePauliOp) -> Terms:
    x, z = operator.paulis.x, operator.paulis.z
    term, qubits = np.nonzero(x | z)
    axes = _AXIS_OF_CODE[z[term, qubits] + 2 * x[term, qubits]]
    boundaries = np.searchsorted(term, np.arange(len(x) + 1))
    coefficients = np.zeros(len(x), dtype=complex)
    terms = Terms(operator.num_qubits, coefficients, boundaries, qubits, axes)
    if operator.coeffs.dtype == object:
        for index, value in enumerate(operator.coeffs):
            if getattr(value, "parameters", None):
                raise ValueError(
                    f"term {terms.label(index)} has the unbound parameter {value}; "
                    "call assign_parameters first"
                )
    coefficients[:] = operator.coeffs
    if (phases := operator.paulis.phase).any():
        coefficients *= np.array([1, -1j, -1, 1j])[phases]
    return terms


def _read_observable(operator: SparseObservable) -> Terms:
    projectors = np.asarray(operator.bit_terms[:]) > 3
    if projectors.any():
        before = np.concatenate([[0], np.cumsum(projectors)])
        most = np.diff(before[operator.boundaries[:]]).max()
        if most > _MAX_PROJECTORS:
            raise ValueError(
                f"a term has projectors on {most} qubits; at most {_MAX_PROJECTORS} are expanded"
            )
        operator = operator.as_paulis()
    return Terms(
        operator.num_qubits,
        np.asarray(operator.coeffs[:]),
        np.asarray(operator.boundaries[:], dtype=np.int64),
        np.asarray(operator.indices[:], dtype=np.int64),
        _AXIS_OF_CODE[operator.bit_terms[:]],
    )


def read_two_local(operator: Any) -> TwoLocal:
    """Read a Hermitian operator whose terms, once repeats are added, lie on at most two qubits."""
    terms = read_terms(operator)
    n, weights = terms.num_qubits, np.diff(terms.boundaries)
    _require_long_terms_cancel(terms, np.flatnonzero(weights > 2))

    # Each letter is numbered 3 qubit + axis + 1, with 0 for none, and a term by its two letters.
    letters = np.append(3 * terms.qubits + terms.axes + 1, [0, 0])
    start = terms.boundaries[:-1]
    low = np.where((weights == 1) | (weights == 2), letters[start], 0)
    high = np.where(weights == 2, letters[start + 1], 0)
    first, values = terms.merged(np.where(weights > 2, -1, low * (3 * n + 1) + high))
    weights, low, high = weights[first], low[first] - 1, high[first] - 1

    fields = np.zeros((n, 3))
    fields.flat[low[weights == 1]] = values[weights == 1]
    pair = weights == 2
    (i, s), (j, t) = np.divmod(low[pair], 3), np.divmod(high[pair], 3)
    keys, edge = np.unique(i * n + j, return_inverse=True)
    couplings = np.zeros((len(keys), 3, 3))
    couplings[edge, s, t] = values[pair]
    edges = np.stack(np.divmod(keys, n), axis=1)
    return TwoLocal(float(values[weights == 0].sum()), fields, edges, couplings)


def _require_long_terms_cancel(terms: Terms, long_terms: Array) -> None:
    groups: dict[bytes, list[int]] = {}
    for term in long_terms:
        span = slice(terms.boundaries[term], terms.boundaries[term + 1])
        groups.setdefault((3 * terms.qubits[span] + terms.axes[span]).tobytes(), []).append(term)
    for group in groups.values():
        coefficients = terms.coefficients[group]
        if abs(coefficients.sum()) > 1e-15 * np.abs(coefficients).sum():
            weight = terms.boundaries[group[0] + 1] - terms.boundaries[group[0]]
            raise NotTwoLocalError(f"term {terms.label(group[0])} acts on {weight} qubits")


def two_local_terms(operator: TwoLocal) -> Terms:
    """List the non-zero terms: the constant, then the fields, then the couplings."""
    constant = [operator.constant] if operator.constant else []
    site, axis = np.nonzero(operator.fields)
    edge, s, t = np.nonzero(operator.couplings)
    weights = np.repeat([0, 0, 1, 2], [1, len(constant), len(site), len(edge)])
    return Terms(
        len(operator.fields),
        np.concatenate([constant, operator.fields[site, axis], operator.couplings[edge, s, t]]),
        np.cumsum(weights),
        np.concatenate([site, operator.edges[edge].ravel()]),
        np.concatenate([axis, np.stack([s, t], axis=1).ravel()]),
    )


def to_sparse_observable(terms: Terms) -> SparseObservable:
    """Build the `SparseObservable` with these terms."""
    return SparseObservable.from_raw_parts(
        terms.num_qubits,
        terms.coefficients.astype(complex),
        _CODE_OF_AXIS[terms.axes],
        terms.qubits.astype(np.uint32),
        terms.boundaries.astype(np.uintp),
    )
