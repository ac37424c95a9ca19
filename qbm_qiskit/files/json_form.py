"""JSON: taking the Hamiltonian out of a document, at any depth, and judging what is left."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .edges import holds_edges, is_bqpjson, take_bqpjson, take_edges
from .extras import Extras
from .json_terms import (
    JsonObject,
    has_only_operators,
    holds_terms,
    is_array,
    operator_list_name,
    record_of,
    take_items,
)
from .records import pauli_term, read_records
from .text_form import read_text
from .trees import Place, choose, judge_others, key_of
from .written_terms import WrittenTerm

_NO_OPERATOR = (
    'the file holds no qubit operator; expected terms, as {"ZZ": -1} or [["ZZ", -1]]. '
    "For a list of edges, give its format"
)


def _children(data: Any) -> Iterable[tuple[str | int, Any]]:
    return data if isinstance(data, JsonObject) else enumerate(data) if is_array(data) else ()


def _candidates(
    data: Any, place: Place, holds: Callable[[Any], bool]
) -> Iterator[tuple[Place, Any]]:
    """Yield the entries that hold a Hamiltonian. Two lists have the place of their operators."""
    if holds(data):
        labels = operator_list_name(data)
        yield (*place, labels) if labels else place, data
        if labels or is_array(data) or is_bqpjson(data):
            return
    for name, value in _children(data):
        yield from _candidates(value, (*place, name), holds)


def _values(data: Any, place: Place) -> Iterator[tuple[Place, str]]:
    """Yield every single value. A list of nodes gives their number, and all but their names."""
    is_numbering = place[-1:] == ("qubits",) and is_array(data) and data == list(range(len(data)))
    if is_numbering or (is_array(data) and place[-1:] == ("nodes",)):
        yield place, str(len(data))
        for number, node in enumerate(data):
            if not isinstance(node, int | str):
                yield from _values(node, (*place, number))
    elif isinstance(data, list):
        for name, value in _children(data):
            yield from _values(value, (*place, name))
    else:
        yield place, str(data)


def read_json(text: str, key: str | None, format: str | None, extras: Extras) -> list[WrittenTerm]:
    """Read the document's only Hamiltonian, or the one at `key`."""
    try:
        data = json.loads(text, object_pairs_hook=JsonObject)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno}: not valid JSON ({error.msg})") from None
    holds = holds_edges if format else holds_terms
    candidates = list(_candidates(data, (), lambda value: is_bqpjson(value) or holds(value)))
    if not (candidates or format):
        # Deeper down, {"x": 1} is a position unless a key says otherwise.
        loose = _candidates(data, (), has_only_operators)
        candidates = [(place, value) for place, value in loose if key or not place]
    if not candidates:
        raise ValueError("the file holds no list of edges" if format else _NO_OPERATOR)
    chosen, value = candidates[choose(key, [place for place, _ in candidates])]
    if is_bqpjson(value):
        terms = take_bqpjson(value, format, extras)
    elif format:
        terms = take_edges(value, format, extras)
    elif isinstance(value, str):
        terms = read_text(value, extras)
    else:
        records = ((f"term {k}", record_of(item)) for k, item in enumerate(take_items(value), 1))
        terms = read_records(records, pauli_term, extras)
    others = [entry for entry in _values(data, ()) if entry != (chosen, value)]
    is_an_item = key is None and chosen and isinstance(chosen[-1], int)
    if is_an_item and any(place[:-1] == chosen[:-1] for place, _ in others):
        raise ValueError(f"the items beside it may be terms too; give --key {key_of(chosen)}")
    judge_others(others, chosen, key, extras)
    return terms
