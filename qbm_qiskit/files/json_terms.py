"""The shapes that terms have in JSON: an object, pairs, triples, records, or two lists."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from .grammar import lone_operator, lone_term, starts_as_a_sum
from .names import QUBIT_COUNT_NAME
from .tokens import kinds_of, number, plain, tokens
from .written_terms import WrittenTerm, is_label

_COEFFICIENT_NAMES = {"coef", "coeff", "coefficient", "weight", "value"}
_QUBIT_NAMES = {"qubit", "site", "wire", "target", "indice"}
_ROW_NUMBER_NAMES = {"id", "index"}
_SIZE_NAMES = {"n", "num_qubit", "n_qubit"}
_PART_NAME = re.compile(r"(?:(?:coef\w*?|weight|value)_)?(real|imag)", re.I)


class JsonObject(list[tuple[str, Any]]):
    """A JSON object as its pairs, because a dict would drop a repeated key."""


def is_array(value: object) -> bool:
    """Tell a JSON array from an object, which is a list too."""
    return type(value) is list


def _real(value: object) -> complex | None:
    if isinstance(value, str):
        value = plain(value)
        is_number = kinds_of(tokens(value)) in ("n", "sn") and "," not in value
        # Accountants put a negative number in brackets.
        is_doubtful = "(" in value and not set(value) & set("+-j")
        return number(value) if is_number and not is_doubtful else None
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return complex(value) if abs(value) < 1e308 else None


def coefficient_of(value: object) -> complex | None:
    """Read a number, its text, `[real, imaginary]` or `{"real": ..., "imag": ...}`."""
    if isinstance(value, JsonObject):
        parts = {name.lower()[:2]: part for name, part in value}
        is_complex = "re" in parts and len(value) == len(parts.keys() & {"re", "im"})
        value = [parts["re"], parts.get("im", 0)] if is_complex else None
    if not isinstance(value, list):
        return _real(value)
    real, imaginary = map(_real, value) if len(value) == 2 else (None, None)
    return None if real is None or imaginary is None else real + 1j * imaginary


def _factor(value: Any) -> tuple[str, int] | None:
    """Read OpenFermion's `[0, "Z"]`, or tket's `[["q", [0]], "Z"]`."""
    match value:
        case [int(qubit) | ["q", [int(qubit)]], "X" | "Y" | "Z" as letter] if qubit >= 0:
            return letter, qubit
    return None


def _operator(value: Any) -> WrittenTerm | None:
    if is_array(value) and value and all(map(_factor, value)):
        letters, qubits = zip(*filter(None, map(_factor, value)), strict=True)
        return WrittenTerm("", 1, "".join(letters), qubits)
    if not isinstance(value, str):
        return None
    return WrittenTerm("", 1, value.strip().upper()) if is_label(value) else lone_operator(value)


def _are_operators(value: Any) -> bool:
    return is_array(value) and bool(value) and all(map(_operator, value))


def _singular(name: str) -> str:
    return name.lower().removesuffix("s")


def _split(item: JsonObject) -> tuple[Any, Any, JsonObject] | None:
    """Return the operator, the coefficient and the rest of `{"label": "ZZ", "coeff": -1}`."""
    operators = [pair for pair in item if _operator(pair[1]) or _are_operators(pair[1])]
    operators = operators or [pair for pair in item if pair == ("string", [])]
    named = [pair for pair in item if _singular(pair[0]) in _COEFFICIENT_NAMES]
    parts = [pair for pair in item if _PART_NAME.fullmatch(pair[0])]
    values = [value for _, value in named] + (
        [JsonObject((name[-4:], part) for name, part in parts)] if parts else []
    )
    if not len(operators) == len(values) == 1:
        return None
    rest = JsonObject(pair for pair in item if pair not in [*operators, *named, *parts])
    return operators[0][1], values[0], rest


def _columns(data: list[Any]) -> tuple[Any, Any, JsonObject] | None:
    """Split an object that has a list of operators and a list of coefficients."""
    split = _split(data) if isinstance(data, JsonObject) else None
    return split if split and _are_operators(split[0]) and is_array(split[1]) else None


def among_terms(data: object) -> JsonObject:
    """Return the entries of an object of terms, or of two lists, that are no part of those."""
    if not isinstance(data, JsonObject):
        return JsonObject()
    if columns := _columns(data):
        return columns[2]
    return JsonObject(pair for pair in data if QUBIT_COUNT_NAME.fullmatch(pair[0]))


def operator_list_name(data: object) -> str | None:
    """Return the name of the operators, if this object has its terms as two lists."""
    if isinstance(data, JsonObject) and (columns := _columns(data)):
        return next(name for name, value in data if value is columns[0])
    return None


def _rows(data: list[Any]) -> list[Any]:
    """Return the terms one by one."""
    if (columns := _columns(data)) is None:
        others = among_terms(data)
        return [item for item in data if item not in others]
    operators, values, rest = columns
    if len(operators) != len(values):
        raise ValueError(f"there are {len(operators)} labels and {len(values)} coefficients")
    lists = {name: own for name, own in rest if is_array(own) and len(own) == len(values)}
    table = {**lists, "operator": operators, "coefficient": values}
    return [JsonObject(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]


class _Parts(NamedTuple):
    """A term as it is written. `qubits` is None if the operator says where it acts."""

    operator: Any
    coefficient: Any
    qubits: Any = None
    remark: str = ""


def _parts(where: str, item: Any) -> _Parts:
    if not isinstance(item, JsonObject):
        if is_array(item) and len(item) == 3 and is_array(item[1]):
            return _Parts(item[0], item[2], item[1])
        if isinstance(item, list | tuple) and len(item) == 2:
            return _Parts(*(reversed(item) if _operator(item[1]) else item))
    elif split := _split(item):
        return _record(where, *split)
    raise ValueError(f"{where} is not a pair of a label and a coefficient")


def _record(where: str, operator: Any, coefficient: Any, rest: JsonObject) -> _Parts:
    """Find the qubits among a record's other entries, and refuse one of unknown meaning."""
    listed = [pair for pair in rest if _singular(pair[0]) in _QUBIT_NAMES][:1]
    # The index beside a single letter may be its qubit.
    has_row_numbers = bool(listed) or len(operator) > 1
    idle_names = _SIZE_NAMES | _ROW_NUMBER_NAMES if has_row_numbers else _SIZE_NAMES
    remarks = []
    for name, value in rest:
        if (name, value) in listed or (_singular(name) in idle_names and type(value) is int):
            continue
        if _could_alter_a_term(value) or re.search("sign|negat", name, re.I):
            raise ValueError(
                f"{where}: it is not clear what {name!r:.60} means; if it holds the qubits, "
                'call it "qubits"'
            )
        remarks += [value] if isinstance(value, str) else []
    qubits = next((value if is_array(value) else [value] for _, value in listed), None)
    return _Parts(operator, coefficient, qubits, "; ".join(remarks))


def _could_alter_a_term(value: object) -> bool:
    return value in ("-", "+") or isinstance(value, list) or _real(value) is not None


def _term(where: str, item: Any) -> WrittenTerm:
    if isinstance(item, str) and (whole := lone_term(where, item)):
        return whole
    written, value, qubits, remark = _parts(where, item)
    is_constant = written == [] or (written == "" and qubits == [])
    operator = _operator("I" if is_constant else written)
    if operator is None:
        raise ValueError(f"{where}: {written!r:.60} is not a label of I, X, Y and Z")
    coefficient = coefficient_of(value)
    if coefficient is None:
        raise ValueError(f"{where}: the coefficient {value!r:.60} is not a finite number")
    if qubits is None:
        return operator._replace(where=where, coefficient=coefficient, remark=remark)
    letters = operator.letters if qubits else operator.letters.strip("I")
    are_qubits = all(type(qubit) is int and qubit >= 0 for qubit in qubits)
    if operator.qubits is not None or len(qubits) != len(letters) or not are_qubits:
        raise ValueError(f"{where}: {qubits!r:.60} is not one qubit for each of {written!s:.60}")
    return WrittenTerm(where, coefficient, letters, qubits, remark)


def terms_of(data: list[Any]) -> list[WrittenTerm]:
    """Read every item as a term."""
    return [_term(f"term {place}", item) for place, item in enumerate(_rows(data), 1)]


def _names_a_term(name: str, value: object) -> bool:
    # Lower-case x, y and z are more likely to be coordinates.
    is_operator = _operator(name) and (name.isupper() or (is_label(name) and len(name) > 1))
    is_damaged = name.isupper() and len(name) > 1 and not isinstance(value, list)
    return bool(is_operator) and (is_damaged or coefficient_of(value) is not None)


def _is_term(item: Any) -> bool:
    if isinstance(item, JsonObject):
        return _split(item) is not None and _columns(item) is None
    if not is_array(item) or len(item) not in (2, 3) or (item[2:] and not is_array(item[1])):
        return False
    return sum(_operator(part) is not None for part in item) == 1


def holds_terms(value: object) -> bool:
    """Tell whether a value is meant as terms. One will do, so that damage is not passed over."""
    if isinstance(value, str):
        return starts_as_a_sum(value)
    if isinstance(value, JsonObject):
        return _columns(value) is not None or any(_names_a_term(*pair) for pair in value)
    if not isinstance(value, list) or not value:
        return False
    are_lone_terms = all(isinstance(item, str) and lone_term("", item) for item in value)
    return are_lone_terms or any(map(_is_term, value))
