"""The entries that stand beside a Hamiltonian in JSON, and could change what it means."""

from __future__ import annotations

import re
from collections.abc import Iterator

from qiskit.quantum_info import SparseObservable

from .grammar import lone_operator
from .json_terms import JsonObject, coefficient_of
from .names import (
    CONSTANT_NAME,
    FACTOR_NAME,
    QUBIT_COUNT_NAME,
    TERM_COUNT_NAME,
    names_another_order,
)

_TERMS_NAME = re.compile(
    r"(?!mean)(?:\w+_)?(?:fields?|couplings?|bias(?:es)?)|(?:linear|quadratic)\w*|h_?[xyz]?|j", re.I
)
_METADATA_NAME = re.compile(r"_*(?:meta|info|header|attr|propert|param)\w*", re.I)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)


def _flattened(entries: JsonObject) -> Iterator[tuple[str, object]]:
    """Yield the entries and those of any metadata among them."""
    for name, value in entries:
        if isinstance(value, JsonObject) and _METADATA_NAME.fullmatch(name):
            yield from _flattened(value)
        else:
            yield name, value


def _reverses_labels(name: str, value: str | bool) -> bool:
    if value is False:
        return "little" in name.lower()
    return names_another_order(f"{name} {value}")


def _meaning(name: str, value: object) -> str | None:
    """Say what an entry may be, if that would make it a part of the Hamiltonian."""
    number = coefficient_of(value)
    if number and CONSTANT_NAME.search(f"{name}: {value}"):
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
    return "further terms" if has_factors or _TERMS_NAME.fullmatch(name) else None


def _stated(pattern: re.Pattern[str], entries: JsonObject) -> dict[str, int]:
    return {
        name: value
        for name, value in _flattened(entries)
        if pattern.fullmatch(_snake_case(name)) and type(value) is int
    }


def stated_qubits(entries: JsonObject) -> int:
    """Return the number of qubits that the first of these entries to state one does, or 1."""
    return next(iter(_stated(QUBIT_COUNT_NAME, entries).values()), 1)


def doubt_about(operator: SparseObservable, entries: JsonObject) -> str | None:
    """Return the first reason why these entries cannot simply be left out."""
    for name, value in _flattened(entries):
        if meaning := _meaning(_snake_case(name), value):
            return f"{name!r:.60} may be {meaning}"
    for pattern, found in (
        (QUBIT_COUNT_NAME, operator.num_qubits),
        (TERM_COUNT_NAME, operator.num_terms),
    ):
        for name, stated in _stated(pattern, entries).items():
            if stated != found:
                return f"{name!r:.60} is {stated}, but the terms have {found}"
    return None
