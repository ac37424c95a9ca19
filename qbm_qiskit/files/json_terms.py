"""The shapes that terms have in JSON, as records: an object, pairs, triples, or two lists."""

from __future__ import annotations

import json
import math
import re
from typing import Any

from .grammar import starts_as_a_sum
from .records import PART_NAME, QUBITS_NAME, Record, cell_kind, names_a_coefficient


class JsonObject(list[tuple[str, Any]]):
    """A JSON object as its pairs, because a dict would drop a repeated key."""


def is_array(value: object) -> bool:
    """Tell a JSON array from an object, which is a list too."""
    return type(value) is list


def _factor(value: Any) -> str | None:
    """Write OpenFermion's `[0, "Z"]`, tket's `[["q", [0]], "Z"]` or the entry `"0": "Z"` as Z0."""
    match value:
        case [int(qubit) | ["q", [int(qubit)]], "I" | "X" | "Y" | "Z" as letter] if qubit >= 0:
            return f"{letter}{qubit}"
        case tuple((digits, "I" | "X" | "Y" | "Z" as letter)) if digits.isdecimal():
            return f"{letter}{digits}"
    return None


def _text(value: Any) -> str:
    """Write a value as the cell of a table, in which no comma is decimal."""
    if isinstance(value, float) and math.isfinite(value):
        return repr(value)
    if not isinstance(value, list):
        return value.strip().replace(",", ", ") if isinstance(value, str) else json.dumps(value)
    if all(factors := list(map(_factor, value))):
        return f"[{' '.join(filter(None, factors))}]"
    if isinstance(value, JsonObject):
        parts = {part[1].lower(): own for key, own in value if (part := PART_NAME.fullmatch(key))}
        value = [parts.get("re"), parts.get("im", 0)] if len(parts) == len(value) else [value]
    # What lies deeper is not looked into, and counts as numbers.
    return f"[{', '.join('0.0 ...' if isinstance(own, list) else _text(own) for own in value)}]"


def _is_operator(value: Any) -> bool:
    return cell_kind(_text(value)) == "o"


def record_of(item: Any) -> Record:
    """Write an object, a pair, Qiskit's triple or a single value as named cells."""
    match item:
        case JsonObject():
            cells = list(item)
        case [str(letters), list(qubits), coefficient]:
            cells = [("label", letters or []), ("qubits", qubits), ("coeff", coefficient)]
        case [coefficient, operator] if _is_operator(operator) and not _is_operator(coefficient):
            cells = [("label", operator), ("coeff", coefficient)]
        case [operator, coefficient]:
            cells = [("label", [] if operator == "" else operator), ("coeff", coefficient)]
        case _:
            cells = [("item", own) for own in (item if is_array(item) else [item])]
    return [(name, _text(value)) for name, value in cells]


def operator_list_name(data: object) -> str | None:
    """Return the name of the operators, if this object has its terms as two lists."""
    if not isinstance(data, JsonObject):
        return None
    lists = [(name, own) for name, own in data if is_array(own) and own]
    if not any(names_a_coefficient(name) for name, _ in lists):
        return None
    return next((name for name, own in lists if all(map(_is_operator, own))), None)


def take_items(data: list[Any]) -> list[Any]:
    """Take the terms out of an array or an object, and leave its other entries there."""
    if not (labels := operator_list_name(data)):
        are_terms = [is_array(data) or not item[0] or _is_operator(item[0]) for item in data]
        items = [item for item, is_term in zip(data, are_terms, strict=True) if is_term]
        data[:] = [item for item, is_term in zip(data, are_terms, strict=True) if not is_term]
        return items
    length = len(next(own for name, own in data if name == labels and is_array(own)))

    def is_column(name: str, own: list[Any]) -> bool:
        has_words = all(isinstance(item, str) for item in own)
        is_optional = len(own) == length and (has_words or QUBITS_NAME.fullmatch(name))
        return bool(is_optional) or name == labels or names_a_coefficient(name)

    columns = [(name, own) for name, own in data if is_array(own) and is_column(name, own)]
    for name, own in columns:
        if len(own) != length:
            raise ValueError(f"there are {length} labels, but {name!r:.60} has {len(own)} items")
    data[:] = [pair for pair in data if pair not in columns]
    return [JsonObject((name, own[place]) for name, own in columns) for place in range(length)]


def _names_a_term(name: str, value: object) -> bool:
    # Lower-case x, y and z are more likely to be coordinates.
    is_operator = (name.isupper() or re.fullmatch("[IXYZixyz]{2,}", name)) and _is_operator(name)
    return bool(is_operator) and (not isinstance(value, list) or len(value) <= 2)


def has_only_operators(value: object) -> bool:
    """Tell whether this is an object whose names are all operators, if only in lower case."""
    return isinstance(value, JsonObject) and {_is_operator(name) for name, _ in value} == {True}


def _is_term(item: Any) -> bool:
    if not isinstance(item, list) or operator_list_name(item):
        return False
    record = record_of(item)
    has_coefficient = any(names_a_coefficient(name) for name, _ in record)
    operators = sum(text != "[]" and cell_kind(text) == "o" for _, text in record)
    return operators == 1 and has_coefficient


def holds_terms(value: object) -> bool:
    """Tell whether a value is meant as terms. One will do, so that damage is not passed over."""
    if isinstance(value, JsonObject):
        return bool(operator_list_name(value)) or any(_names_a_term(*pair) for pair in value)
    if isinstance(value, list) and value:
        are_whole = all(isinstance(item, str) and cell_kind(item) == "t" for item in value)
        return are_whole or any(map(_is_term, value))
    return isinstance(value, str) and starts_as_a_sum(value)
