"""JSON: finding the Hamiltonian, at any depth of a larger document."""

from __future__ import annotations

import json
from collections.abc import Iterator

from qiskit.quantum_info import SparseObservable

from .json_terms import JsonObject, holds_terms, is_array, is_constant, terms_of
from .keys import choose_key, key_error
from .text_form import read_text
from .written_terms import operator_of


def _entries(data: object, path: str = "") -> Iterator[tuple[str, object]]:
    """Yield the path and the value of every entry below this one, but not of single terms."""
    if isinstance(data, JsonObject) or (isinstance(data, list) and not holds_terms(data)):
        for name, value in data if isinstance(data, JsonObject) else enumerate(data):
            yield f"{path}{name}", value
            yield from _entries(value, f"{path}{name}/")


def _require_alone(path: str, data: object, entries: dict[str, object]) -> None:
    """Refuse to choose an entry unasked if what stands beside it may belong to it."""
    parent = entries.get(path.rpartition("/")[0], data)
    assert isinstance(parent, list)
    if is_array(parent) and len(parent) > 1:
        raise key_error("the other items of this list may be terms too; give --key", [path])
    for name, value in parent if isinstance(parent, JsonObject) else ():
        if is_constant(name, value):
            raise key_error(f"{name!r:.60} may be a constant; to leave it out, give --key", [path])


def _operator(data: object) -> SparseObservable:
    if isinstance(data, str):
        return read_text(data)
    if not isinstance(data, list) or not data:
        raise ValueError('expected terms, as {"ZZ": -1, "IX": 0.5} or [["ZZ", -1], ["IX", 0.5]]')
    return operator_of(terms_of(data))


def read_json(text: str, key: str | None) -> SparseObservable:
    """Read the document's only Hamiltonian, or the one at `key`."""
    try:
        data = json.loads(text, object_pairs_hook=JsonObject)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: not valid JSON ({error.msg})") from None
    if key is None and holds_terms(data):
        return _operator(data)
    entries = list(_entries(data))
    candidates = [path for path, value in entries if holds_terms(value)]
    if key is None and not candidates:
        return _operator(data)
    named = [value for path, value in entries if path == key]
    if len(named) == 1 and not any(path.startswith(f"{key}/") for path in candidates):
        try:
            return _operator(named[0])
        except ValueError as error:
            if key in candidates or not candidates:
                raise
            raise key_error(f"{key}: {error}", candidates) from None
    path = choose_key(key, candidates)
    if key is None:
        _require_alone(path, data, dict(entries))
    return _operator(dict(entries)[path])
