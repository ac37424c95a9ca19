"""The terms that a user names, checked."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from qiskit.quantum_info import Pauli, PauliList, SparseObservable, SparsePauliOp

from ..core import PauliStrings, QiskitOperator, Terms, read_terms
from .family import Family

TermsLike: TypeAlias = QiskitOperator | PauliList | str | Iterable[QiskitOperator | str]


def _is_single(given: TermsLike) -> bool:
    return isinstance(given, PauliList | SparsePauliOp | SparseObservable | Pauli | str)


def _sums(name: str, given: TermsLike) -> list[Terms]:
    if isinstance(given, PauliList):
        given = SparsePauliOp(given)
    sums = [read_terms(item) for item in ([given] if _is_single(given) else given)]
    widths = {terms.strings.num_qubits for terms in sums}
    if len(widths) != 1:
        raise ValueError(f"{name} must all have one number of qubits, not {widths or 'none'}")
    return sums


def _require_distinct(name: str, strings: PauliStrings) -> None:
    if (strings.weights == 0).any():
        raise ValueError(f"{name} holds the identity, which acts on 0 qubits and changes no state")
    is_repeated = np.bincount(strings.ranks())[strings.ranks()] > 1
    if is_repeated.any():
        raise ValueError(f"{name} lists {strings.label(int(is_repeated.argmax()))} twice")


def read_paulis(name: str, given: TermsLike) -> Family:
    """Return the family in which each of these plain Paulis has its own coefficient."""
    sums = _sums(name, given)
    strings = PauliStrings.followed_by(*(terms.strings for terms in sums))
    _require_distinct(name, strings)
    is_scaled = np.concatenate([terms.coefficients for terms in sums]) != 1
    if is_scaled.any():
        tying = ", or put the operator in a list to train its one factor" * (name == "terms")
        raise ValueError(
            f"{strings.label(int(is_scaled.argmax()))} has a coefficient other than 1; "
            f"give plain Paulis, such as H.paulis{tying}"
        )
    return Family.of_terms([Terms(strings, np.ones(len(strings)))], np.arange(len(strings)))


def read_family(terms: TermsLike, num_qubits: int, edges: object = None) -> Family:
    """Give a coefficient to each item of a list, or to each Pauli of a single operator."""
    if edges is not None:
        raise ValueError("give `terms` or `edges`, not both")
    if _is_single(terms):
        family = read_paulis("terms", terms)
    else:
        merged = (each.merged() for each in _sums("terms", terms))
        sums = [
            each.select((each.strings.weights > 0) & (each.coefficients != 0)) for each in merged
        ]
        if not all(sums):
            empty = next(number for number, each in enumerate(sums) if not each)
            raise ValueError(f"terms[{empty}] is zero or the identity, which changes no state")
        alone = (each.strings for each in sums if len(each) == 1)
        _require_distinct(
            "terms", PauliStrings.empty(sums[0].strings.num_qubits).followed_by(*alone)
        )
        family = Family.of_terms(sums, np.repeat(np.arange(len(sums)), list(map(len, sums))))
    if family.num_qubits != num_qubits:
        raise ValueError(f"terms has {family.num_qubits} qubits, not {num_qubits}")
    return family
