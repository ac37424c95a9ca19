"""JSON: finding the Hamiltonian, at any depth of a larger document."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import cast

from qiskit.quantum_info import SparseObservable

from .json_neighbours import doubt_about, stated_qubits
from .json_terms import JsonObject, among_terms, holds_terms, is_array, operator_list_name, terms_of
from .keys import choose_key, key_error
from .text_form import read_text
from .written_terms import operator_of

_EXPECTED = 'expected terms, as {"ZZ": -1, "IX": 0.5} or [["ZZ", -1], ["IX", 0.5]]'


def _entries(data: object, path: str = "") -> Iterator[tuple[str, object]]:
    """Yield the path and the value of every entry below this one, but not of single terms."""
    if isinstance(data, JsonObject) or (isinstance(data, list) and not holds_terms(data)):
        for name, value in data if isinstance(data, JsonObject) else enumerate(data):
            yield f"{path}{name}", value
            yield from _entries(value, f"{path}{name}/")


def _neighbours(path: str, entries: dict[str, object], top: str) -> JsonObject:
    """Return the entries beside this one and beside each one above it, up to those of `top`."""
    found = JsonObject()
    while path != top and path:
        path, _, own = path.rpartition("/")
        if isinstance(parent := entries.get(path), JsonObject):
            found += [pair for pair in parent if pair[0] != own]
    return found


def _operator(data: object, least_qubits: int = 1) -> SparseObservable:
    if isinstance(data, str):
        return read_text(data, least_qubits)
    if not isinstance(data, list) or not data:
        raise ValueError(_EXPECTED)
    return operator_of(terms_of(data), least_qubits)


def _require_one_readable(paths: list[str], entries: dict[str, object]) -> None:
    """Offer no keys unless one would work. Damaged ones are then listed too, to be seen."""
    for path in reversed(paths):
        try:
            _operator(entries[path])
        except ValueError as error:
            problem = f"{path}: {error}"
        else:
            return
    raise ValueError(f"no entry holds a Hamiltonian that can be read ({problem})")


def _read_entry(path: str, entries: dict[str, object], key: str | None) -> SparseObservable:
    """Read the terms at `path`. What stands beside them is left out only if the key passes it."""
    inside = among_terms(entries[path])
    size = stated_qubits(JsonObject(inside + _neighbours(path, entries, "")))
    operator = _operator(entries[path], size)
    parent = entries.get(path.rpartition("/")[0])
    if key is None and path and is_array(parent) and len(cast(list[object], parent)) > 1:
        raise key_error("the other items of this list may be terms too; give --key", [path])
    whole_key = _whole_key(path, entries)
    given = (key or "").strip("/")
    beside = _neighbours(path, entries, path[: len(given)])
    if len(given) < len(whole_key) or not whole_key:
        beside += inside
    if doubt := doubt_about(operator, beside):
        advice = f"to leave it out, give --key {whole_key}" if whole_key else "mend that"
        raise ValueError(f"{doubt}; {advice}")
    return operator


def _whole_key(path: str, entries: dict[str, object]) -> str:
    """Return the key that passes every other entry. For two lists, it names the operators."""
    return "/".join(filter(None, [path, operator_list_name(entries[path])]))


def read_json(text: str, key: str | None) -> SparseObservable:
    """Read the document's only Hamiltonian, or the one at `key`."""
    try:
        data = json.loads(text, object_pairs_hook=JsonObject)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: not valid JSON ({error.msg})") from None
    if holds_terms(data) and key in (None, operator_list_name(data)):
        return _read_entry("", {"": data}, key)
    entries = list(_entries(data))
    by_path = dict(entries) | {"": data}
    candidates = [path for path, value in entries if holds_terms(value)]
    if passed := [path for path in candidates if path != key == _whole_key(path, by_path)]:
        return _read_entry(passed[0], by_path, key)
    if key is None and not candidates:
        if isinstance(data, JsonObject) and any(isinstance(value, list) for _, value in data):
            raise ValueError(f"no entry holds a Hamiltonian; {_EXPECTED}")
        return _operator(data)
    is_named = sum(path == key for path, _ in entries) == 1
    if key and is_named and not any(path.startswith(f"{key}/") for path in candidates):
        try:
            return _read_entry(key, by_path, key)
        except ValueError as error:
            if key in candidates or not candidates:
                raise
            raise key_error(f"{key}: {error}", candidates) from None
    if len(candidates) > 1:
        _require_one_readable(candidates, by_path)
    return _read_entry(choose_key(key, candidates), by_path, key)
