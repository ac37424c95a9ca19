"""JSON: an object from Pauli labels to coefficients, or a list of pairs."""

from __future__ import annotations

import json
from typing import Any

from qiskit.quantum_info import SparseObservable

from .terms import from_labels, is_label


class _Object(list[tuple[str, Any]]):
    """A JSON object as its pairs, because a dict would drop a repeated key."""


def _holds_terms(value: object) -> bool:
    if not (isinstance(value, list) and value and isinstance(value[0], list | tuple)):
        return False
    return any(map(is_label, value[0]))


def _select(data: object, key: str | None) -> object:
    entries = data if isinstance(data, _Object) else []
    candidates = [name for name, value in entries if _holds_terms(value)]
    hint = f"the keys that hold a Hamiltonian are {', '.join(candidates)}"
    if key is None:
        if candidates:
            raise ValueError(f"choose an entry with --key; {hint}")
        return data
    found = [value for name, value in entries if name == key]
    if len(found) != 1:
        problem = "occurs more than once" if found else "is not there"
        message = f"the key {key!r} {problem}"
        raise ValueError(f"{message}; {hint}" if candidates else message)
    return found[0]


def read_json(text: str, key: str | None) -> SparseObservable:
    """Read the whole document, or its entry `key`."""
    try:
        data = _select(json.loads(text, object_pairs_hook=_Object), key)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: not valid JSON ({error.msg})") from None
    if not isinstance(data, list) or not data:
        raise ValueError('expected terms, as {"ZZ": -1, "IX": 0.5} or [["ZZ", -1], ["IX", 0.5]]')
    terms = []
    for number, pair in enumerate(data, 1):
        if isinstance(pair, _Object) or not isinstance(pair, list | tuple) or len(pair) != 2:
            raise ValueError(f"term {number} is not a pair of a label and a coefficient")
        label, value = pair[::-1] if is_label(pair[1]) else pair
        if not is_label(label):
            raise ValueError(f"term {number}: {label!r:.60} is not a label of I, X, Y and Z")
        terms.append((f"term {number}", label, value))
    return from_labels(terms)
