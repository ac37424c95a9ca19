"""The entries that stand beside a Hamiltonian in JSON, and could change what it means."""

from __future__ import annotations

import re
from collections.abc import Iterable

from qiskit.quantum_info import SparseObservable

from .grammar import lone_operator
from .json_terms import JsonObject, coefficient_of
from .names import CONSTANT_NAME, FACTOR_NAME, QUBIT_COUNT_NAME, names_another_order

_TERM_COUNT = re.compile(r"(?:n|num|number)_?(?:of_)?terms", re.I)
_TERMS_NAME = re.compile(r"field|coupling|bias|linear|quadratic|^h_?[xyz]?$|^j$", re.I)


def _reverses_labels(name: str, value: str | bool) -> bool:
    if value is False:
        return "little" in name.lower()
    return names_another_order(f"{name} {value}")


def _meaning(name: str, value: object) -> str | None:
    """Say what an entry may be, if that would make it a part of the Hamiltonian."""
    number = coefficient_of(value)
    if CONSTANT_NAME.search(name) and number:
        return "a constant"
    if (FACTOR_NAME.search(name) or name in ("coeff", "coefficient")) and number not in (None, 1):
        return "a factor"
    if isinstance(value, str | bool) and _reverses_labels(name, value):
        return "another order of the qubits"
    if not isinstance(value, list) or not value:
        return None
    has_factors = isinstance(value, JsonObject) and all(
        (operator := lone_operator(key)) and operator.qubits for key, _ in value
    )
    return "further terms" if has_factors or _TERMS_NAME.search(name) else None


def _stated(pattern: re.Pattern[str], entries: Iterable[tuple[str, object]]) -> dict[str, int]:
    return {
        name: value for name, value in entries if pattern.fullmatch(name) and type(value) is int
    }


def stated_qubits(entries: JsonObject) -> int:
    """Return the number of qubits that the first of these entries to state one does, or 1."""
    return next(iter(_stated(QUBIT_COUNT_NAME, entries).values()), 1)


def doubt_about(operator: SparseObservable, entries: JsonObject) -> str | None:
    """Return the first reason why these entries cannot simply be left out."""
    for name, value in entries:
        if meaning := _meaning(name, value):
            return f"{name!r:.60} may be {meaning}"
    for pattern, found in (
        (QUBIT_COUNT_NAME, operator.num_qubits),
        (_TERM_COUNT, operator.num_terms),
    ):
        for name, stated in _stated(pattern, entries).items():
            if stated != found:
                return f"{name!r:.60} is {stated}, but the terms have {found}"
    return None
