"""Ising models, QUBOs and graphs to cut: their entries, and the JSON that lists those."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import numpy as np

from .caching import cached_per_file
from .extras import Extras, is_harmless, whole_number
from .json_terms import JsonObject, is_array, record_of, take_items
from .records import Record, cell_kind, number_of, read_records, take
from .tokens import number_in
from .written_terms import WrittenTerm

FORMATS = ("ising", "qubo", "maxcut")
END_NAME = re.compile(
    r"(?!J$)(?i:[ijuv]|source|target|from|to|row|col|(?:node|qubit|site)_?\w?|id_(?:head|tail))"
)
_VALUE_NAME = re.compile(r"J|(?i:[jqw]_?\{?ij\}?|[qw]|weight|value|cost|bias|coupling|coef\w*)")
_NUMBER_START = re.compile(r"[-+.\d]")
_OTHER_AXES = re.compile("[XY]|[XY][XYZ]|Z[XY]", re.I)
_FORMAT_OF_DOMAIN = {"spin": "ising", "binary": "qubo", "boolean": "qubo"}


def agreed_format(domain: str | None, given: str | None) -> str | None:
    """Return the format for the kind of variables that a file declares, or else the given one."""
    declared = _FORMAT_OF_DOMAIN[domain.lower()] if domain else given
    if given not in (None, declared):
        raise ValueError(f"the file says that its format is {declared}, not {given}")
    return declared


@cached_per_file
def _roles(names: tuple[str, ...]) -> tuple[bool, set[str], set[str]]:
    """Tell whether the ends are named. Return the names of a value, and those that are not one."""
    # A capital J is the coupling, unless it follows I.
    are_named = (
        names[:2] != ("I", "J") and sum(bool(END_NAME.fullmatch(name)) for name in names) > 1
    )
    # Before named ends stands a row's number, and after them perhaps a year.
    before = takewhile(lambda name: not END_NAME.fullmatch(name), names)
    others = {*before, *filter(is_harmless, names)} if are_named else set()
    return are_named, set(filter(_VALUE_NAME.fullmatch, names)), others


def _take_edge(where: str, record: Record) -> WrittenTerm:
    """Take the ends and the value, as a term with no letters. A missing value is NaN."""
    names = tuple([name for name, _ in record])
    are_named, value_names, others = _roles(names)
    if "nodes" in names and (nodes := take(record, lambda name, _: name == "nodes")) is not None:
        ends = nodes.strip("[]").split(", ")
    elif are_named:
        ends = [take(record, lambda name, _: END_NAME.fullmatch(name)) or "" for _ in "ij"]
    elif names and names[0] in value_names:
        raise ValueError(f"{where}: the columns must be in the order i j value, or be headed so")
    else:
        ends = [take(record, lambda _, text: _NUMBER_START.match(text)) or "" for _ in "ij"]
    text = take(record, lambda name, _: name in value_names)
    if text is None:
        text = take(record, lambda name, text: cell_kind(text) == "n" and name not in others)
    if any(_OTHER_AXES.fullmatch(text) for _, text in record):
        raise ValueError(f"{where}: expected i j value for Z alone, but it names another axis")
    qubits = tuple(number for number in map(whole_number, ends) if number is not None)
    if len(qubits) < len(ends):
        raise ValueError(f"{where}: one of {ends!r:.60} is not the number of a variable")
    return WrittenTerm(where, math.nan if text is None else number_of(where, text), "", qubits)


def _may_be_a_matrix(records: list[Record]) -> bool:
    """Tell whether a few unnamed rows are square, and symmetric or triangular."""
    size = len(records)
    if size not in (2, 3) or any(
        len(row) != size or END_NAME.fullmatch(row[0][0]) for row in records
    ):
        return False
    rows = np.array([[number_in(text) for _, text in row] for row in records], dtype=complex)
    is_symmetric = (rows == rows.T).all() and (size == 3 or not rows.diagonal().any())
    return bool(
        is_symmetric or (size == 3 and not (np.tril(rows, -1).any() and np.triu(rows, 1).any()))
    )


def read_edges(records: list[tuple[str, Record]], format: str, extras: Extras) -> list[WrittenTerm]:
    """Read each record as an entry. A graph to cut may have no weights at all."""
    extras.num_entries = len(records)
    if _may_be_a_matrix([record for _, record in records]):
        raise ValueError(
            f"{records[0][0]}: these rows may be a matrix; give one to from_ising or from_qubo, "
            "or name the columns i, j and value"
        )
    entries = read_records(records, _take_edge, extras)
    unweighted = [entry for entry in entries if math.isnan(entry.coefficient.real)]
    if unweighted and (format != "maxcut" or len(unweighted) < len(entries)):
        raise ValueError(f"{unweighted[0].where}: expected 3 numbers, i j value")
    return [entry._replace(coefficient=1) for entry in unweighted] or entries


def edge_terms(
    format: str, entries: list[WrittenTerm], first: int | None = None
) -> Iterator[WrittenTerm]:
    """Write entries in Z, with s = Z for a spin and x = (1 - Z) / 2 for a bit.

    Unless `first` is given, a list that never mentions 0 starts at 1.
    """
    if first is None:
        first = 0 if any(0 in (entry.qubits or ()) for entry in entries) else 1
    for where, value, _, ends in entries:
        qubits = tuple(end - first for end in ends or ())
        parts: list[tuple[float, tuple[int, ...]]]
        match format, qubits[:1] if len(qubits) == 2 and len(set(qubits)) == 1 else qubits:
            case "ising", own:
                parts = [(1, own)]
            case "maxcut", (i,):
                parts = [(0, (i,))]
            case "maxcut", (i, j):
                parts = [(-0.5, ()), (0.5, (i, j))]
            case "qubo", (i,):
                parts = [(0.5, ()), (-0.5, (i,))]
            case "qubo", (i, j):
                parts = [(0.25, ()), (-0.25, (i,)), (-0.25, (j,)), (0.25, (i, j))]
            case _:
                raise ValueError(f"{where}: in the format {format}, an entry has one or two ends")
        for share, own in parts:
            yield WrittenTerm(where, share * value, "Z" * len(own), own)


def _edge_record(item: Any) -> Record:
    match item:
        case JsonObject():
            return record_of(item)
        case [i, j, JsonObject() as data]:
            return record_of(JsonObject([("i", i), ("j", j), *data]))
        case [*cells]:
            return record_of(JsonObject((f"item {k}", cell) for k, cell in enumerate(cells, 1)))
    return record_of(item)


def _is_edge(item: Any) -> bool:
    if isinstance(item, JsonObject):
        return any(name == "nodes" or END_NAME.fullmatch(name) for name, _ in item)
    return is_array(item) and len(item) > 1 and not isinstance(item[0], list)


def holds_edges(value: Any) -> bool:
    """Tell whether a value is an array with an item such as `[0, 1, 0.5]`, or an edge's record."""
    return is_array(value) and any(map(_is_edge, value))


def _records(items: list[Any]) -> list[tuple[str, Record]]:
    return [(f"entry {place}", _edge_record(item)) for place, item in enumerate(items, 1)]


def take_edges(items: list[Any], format: str, extras: Extras) -> list[WrittenTerm]:
    """Take the entries out of a JSON array."""
    return list(edge_terms(format, read_edges(_records(take_items(items)), format, extras)))


def is_bqpjson(value: object) -> bool:
    return isinstance(value, JsonObject) and any(name == "variable_domain" for name, _ in value)


def take_bqpjson(data: JsonObject, format: str | None, extras: Extras) -> list[WrittenTerm]:
    """Take out scale * (offset + the terms), with a qubit for each of `variable_ids`."""
    match dict(data):
        case {
            "variable_domain": "spin" | "boolean" as domain,
            "variable_ids": list(variables),
            "linear_terms": list(linear),
            "quadratic_terms": list(quadratic),
            "scale": scale,
            "offset": offset,
            **others,
        } if len(dict(data)) == len(data):
            data[:] = [pair for pair in others.items() if pair[0] not in ("metadata", "solutions")]
        case _:
            raise ValueError("this bqpjson has a missing, repeated or damaged entry")
    format = agreed_format(domain, format) or ""
    records = _records(linear + quadratic)
    for _, record in records[: len(linear)]:
        record.append(("nodes", take(record, lambda name, _: name == "id") or ""))
    qubit_of = {whole_number(str(variable)): qubit for qubit, variable in enumerate(variables)}
    entries = []
    for entry in read_edges(records, format, extras):
        ends = entry.qubits or ()
        if len(qubit_of.keys() & ends) < len(ends) or len(qubit_of) < len(variables):
            raise ValueError(f"{entry.where}: its variables must differ, and be listed once each")
        entries.append(entry._replace(qubits=tuple(qubit_of[end] for end in ends)))
    extras.least_qubits = max(len(variables), 1)
    constant = WrittenTerm("offset", number_of("offset", str(offset)), "", ())
    factor = number_of("scale", str(scale))
    terms = [constant, *edge_terms(format, entries, 0)]
    return [term._replace(coefficient=factor * term.coefficient) for term in terms]
