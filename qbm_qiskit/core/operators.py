"""Qiskit's operators to and from plain arrays, without ever making them dense."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np
from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp

from .._numerics import distinct_sorted
from .._runtime import Array
from .graphs import edges_of_keys
from .terms import PauliStrings, Terms

PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])

# Qiskit codes a letter as z + 2 x.
_AXIS_OF_CODE = np.array([-1, 2, 0, 1], dtype=np.int8)
_CODE_OF_AXIS = np.array([2, 3, 1], dtype=np.uint8)
_MAX_PROJECTORS = 16

QiskitOperator: TypeAlias = SparsePauliOp | SparseObservable | Pauli


class TwoLocal(NamedTuple):
    """The operator constant + sum fields[i,s] s_i + sum couplings[e,s,t] s_i t_j."""

    constant: float
    fields: Array
    edges: Array
    couplings: Array


def read_terms(operator: QiskitOperator | str) -> Terms:
    """Read a Qiskit operator or a Pauli label as it stands. Every coefficient must be finite."""
    if isinstance(operator, str) and (not operator or operator.strip("IXYZ")):
        raise ValueError(f"{operator!r} is not a Pauli label of the letters I, X, Y and Z")
    if isinstance(operator, Pauli | str):
        operator = SparsePauliOp(operator)
    if isinstance(operator, SparsePauliOp):
        terms = _read_pauli_op(operator)
    elif isinstance(operator, SparseObservable):
        terms = _read_observable(operator)
    else:
        raise TypeError(
            f"expected a SparsePauliOp or SparseObservable, not {type(operator).__name__}"
        )
    if terms.strings.num_qubits < 1:
        raise ValueError("the operator acts on no qubits")
    is_finite = np.isfinite(terms.coefficients)
    if not is_finite.all():
        label = terms.strings.label(int(is_finite.argmin()))
        raise ValueError(f"term {label} has a coefficient that is NaN or infinite")
    return terms


def _read_pauli_op(operator: SparsePauliOp) -> Terms:
    x, z = operator.paulis.x, operator.paulis.z
    codes = z.view(np.uint8) + 2 * x.view(np.uint8)
    term, qubits = codes.nonzero()
    axes = _AXIS_OF_CODE[codes[term, qubits]]
    boundaries = term.searchsorted(np.arange(len(x) + 1))
    strings = PauliStrings(operator.num_qubits, boundaries, qubits, axes)
    if operator.coeffs.dtype == object:
        for index, value in enumerate(operator.coeffs):
            if getattr(value, "parameters", None):
                raise ValueError(
                    f"term {strings.label(index)} has the unbound parameter {value}; "
                    "call assign_parameters first"
                )
    coefficients = operator.coeffs.astype(complex)
    if np.count_nonzero(phases := operator.paulis.phase):
        coefficients *= np.array([1, -1j, -1, 1j])[phases]
    return Terms(strings, coefficients)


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
    strings = PauliStrings(
        operator.num_qubits,
        np.asarray(operator.boundaries[:], dtype=np.int64),
        np.asarray(operator.indices[:], dtype=np.int64),
        _AXIS_OF_CODE[operator.bit_terms[:]],
    )
    return Terms(strings, np.asarray(operator.coeffs[:]))


def split_by_length(terms: Terms) -> tuple[TwoLocal, Terms]:
    """Add up repeats, and split off the terms on over two qubits that are not zero.

    Raises:
        ValueError: The operator is not Hermitian.
    """
    if np.count_nonzero(terms.coefficients.imag):
        terms = terms.merged()
    strings = terms.strings
    n = strings.num_qubits
    values = terms.coefficients.real
    starts = strings.boundaries[:-1]
    is_field, is_coupling, is_long = strings.weights == 1, strings.weights == 2, strings.weights > 2

    fields = np.zeros((n, 3))
    single = starts[is_field]
    np.add.at(fields.ravel(), strings.letters[single], values[is_field])

    first = starts[is_coupling]
    second = first + 1
    keys = strings.qubits[first] * n + strings.qubits[second]
    distinct = distinct_sorted(keys)
    couplings = np.zeros((len(distinct), 3, 3))
    places = 9 * distinct.searchsorted(keys) + 3 * strings.axes[first] + strings.axes[second]
    np.add.at(couplings.ravel(), places, values[is_coupling])

    constant = float(np.bincount(strings.weights, values, 1)[0])
    long_terms = Terms.empty(n)
    if np.count_nonzero(is_long):
        long_terms = terms.select(is_long).merged()
        long_terms = long_terms.select(long_terms.coefficients != 0)
    return TwoLocal(constant, fields, edges_of_keys(distinct, n), couplings), long_terms


def joined_terms(short: TwoLocal, long_terms: Terms) -> Terms:
    """List the constant, fields and couplings that are not zero, and then the long terms."""
    constant = [short.constant] if short.constant else []
    site, axis = np.nonzero(short.fields)
    edge, s, t = np.nonzero(short.couplings)
    long_strings = long_terms.strings
    weights = np.repeat([0, 0, 1, 2], [1, len(constant), len(site), len(edge)])
    strings = PauliStrings(
        len(short.fields),
        np.cumsum(np.append(weights, long_strings.weights)),
        np.concatenate([site, short.edges[edge].ravel(), long_strings.qubits]),
        np.concatenate([axis, np.stack([s, t], axis=1).ravel(), long_strings.axes]),
    )
    values = constant, short.fields[site, axis], short.couplings[edge, s, t]
    return Terms(strings, np.concatenate([*values, long_terms.coefficients]))


def to_sparse_observable(terms: Terms) -> SparseObservable:
    """Build the `SparseObservable` with these terms."""
    return SparseObservable.from_raw_parts(
        terms.strings.num_qubits,
        terms.coefficients.astype(complex),
        _CODE_OF_AXIS[terms.strings.axes],
        terms.strings.qubits.astype(np.uint32),
        terms.strings.boundaries.astype(np.uintp),
    )
