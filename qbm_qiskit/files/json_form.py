"""JSON: terms as an object, as pairs or as records, at any depth of a larger document."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from qiskit.quantum_info import SparseObservable

from .keys import choose_key
from .text_form import read_text
from .tokens import kinds_of, number, plain, tokens
from .written_terms import WrittenTerm, is_label, operator_of

_COEFFICIENT_NAMES = {
    "coeff",
    "coeffs",
    "coef",
    "coefficient",
    "coefficients",
    "weight",
    "weights",
    "value",
}


class _Object(list[tuple[str, Any]]):
    """A JSON object as its pairs, because a dict would drop a repeated key."""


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


def _coefficient(value: object) -> complex | None:
    """Read a number, its text, `[real, imaginary]` or `{"real": ..., "imag": ...}`."""
    if isinstance(value, _Object):
        parts = {name.lower()[:2]: part for name, part in value}
        is_complex = "re" in parts and len(value) == len(parts.keys() & {"re", "im"})
        value = [parts["re"], parts.get("im", 0)] if is_complex else None
    if not isinstance(value, list):
        return _real(value)
    real, imaginary = map(_real, value) if len(value) == 2 else (None, None)
    return None if real is None or imaginary is None else real + 1j * imaginary


def _record(item: _Object) -> list[Any] | None:
    """Return the label and the coefficient of an object such as `{"label": "ZZ", "coeff": -1}`."""
    labels = [value for _, value in item if is_label(value) or _is_label_list(value)]
    values = [value for name, value in item if name.lower() in _COEFFICIENT_NAMES]
    parts = _Object(pair for pair in item if pair[0].lower() in ("real", "imag"))
    values += [parts] if parts else []
    # A record that also lists qubits means something else by its label.
    has_qubits = any(
        name.lower() in ("qubits", "indices", "wires") and isinstance(v, list) for name, v in item
    )
    return [labels[0], values[0]] if len(labels) == len(values) == 1 and not has_qubits else None


def _is_label_list(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(map(is_label, value))


def _pairs(data: list[Any]) -> list[Any]:
    record = _record(data) if isinstance(data, _Object) else None
    if record and isinstance(record[0], list) and isinstance(record[1], list):
        if len(record[0]) != len(record[1]):
            raise ValueError(f"there are {len(record[0])} labels and {len(record[1])} coefficients")
        return list(zip(*record, strict=True))
    return [(_record(item) or item) if isinstance(item, _Object) else item for item in data]


def _holds_terms(value: object) -> bool:
    if isinstance(value, str):
        return "[" in value and "n[" in kinds_of(tokens(plain(value[:200])))
    if not isinstance(value, list) or not value:
        return False
    if isinstance(value, _Object):
        record = _record(value)
        if record and isinstance(record[0], list):
            return True
        # Lower-case x, y and z are more likely to be coordinates.
        names = [name for name, item in value if is_label(name) and _coefficient(item) is not None]
        return any(name.isupper() or len(name) > 1 for name in names)
    # Any term will do, so that a damaged first one is reported and not passed over.
    return any(_is_term(_pairs([item])[0]) for item in value)


def _is_term(item: object) -> bool:
    if not isinstance(item, list) or isinstance(item, _Object) or len(item) != 2:
        return False
    return sum(map(is_label, item)) == 1


def _entries(data: object, path: str = "") -> Iterator[tuple[str, object]]:
    """Yield the path and the value of every entry below this one, but not of single terms."""
    if isinstance(data, _Object) or (isinstance(data, list) and not _holds_terms(data)):
        for name, value in data if isinstance(data, _Object) else enumerate(data):
            yield f"{path}{name}", value
            yield from _entries(value, f"{path}{name}/")


def _select(data: object, key: str | None) -> object:
    entries = list(_entries(data))
    candidates = [path for path, value in entries if _holds_terms(value)]
    if key is None and (_holds_terms(data) or not candidates):
        return data
    named = [value for path, value in entries if path == key]
    if len(named) == 1 and not any(path.startswith(f"{key}/") for path in candidates):
        return named[0]
    return dict(entries)[choose_key(key, candidates)]


def read_json(text: str, key: str | None) -> SparseObservable:
    """Read the document's only Hamiltonian, or the one at `key`."""
    try:
        data = _select(json.loads(text, object_pairs_hook=_Object), key)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: not valid JSON ({error.msg})") from None
    if isinstance(data, str):
        return read_text(data)
    if not isinstance(data, list) or not data:
        raise ValueError('expected terms, as {"ZZ": -1, "IX": 0.5} or [["ZZ", -1], ["IX", 0.5]]')
    terms = []
    for place, pair in enumerate(_pairs(data), 1):
        if isinstance(pair, _Object) or not isinstance(pair, list | tuple) or len(pair) != 2:
            raise ValueError(f"term {place} is not a pair of a label and a coefficient")
        label, value = pair[::-1] if is_label(pair[1]) else pair
        if not is_label(label):
            raise ValueError(f"term {place}: {label!r:.60} is not a label of I, X, Y and Z")
        coefficient = _coefficient(value)
        if coefficient is None:
            raise ValueError(f"term {place}: the coefficient {value!r:.60} is not a finite number")
        terms.append(WrittenTerm(f"term {place}", coefficient, label.strip().upper()))
    return operator_of(terms)
