"""Records: the named cells of a table's row or of a JSON item, which make one term."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from .caching import cached_per_file
from .extras import Extras, whole_number
from .grammar import parse, term_of
from .tokens import cell_of, number_in
from .written_terms import WrittenTerm

Record = list[tuple[str, str]]

_COEFFICIENT_NAME = re.compile(r"(?:coef(?:f|ficient)?|weight|value)s?", re.I)
PART_NAME = re.compile(r"(?:\w+?[ _])?(re|im)(?:al|ag|aginary)?(?:[ _(]\w+\)?)?", re.I)
QUBITS_NAME = re.compile(r"(?:qubit|site|wire|target|indice)s?", re.I)
_COMPLEX_PAIR = re.compile(r"\[([^,]*), ([^,]*)\]")
_CELL_KINDS = {"L": "o", "F": "o", "T": "t", "?": "w"}


@cached_per_file
def cell_kind(text: str) -> str:
    """Return n for a number, o for an operator, t for a term, s for several, and else w."""
    kinds = cell_of(text).kinds
    if kinds in ("n", "m"):
        return "n"
    return _CELL_KINDS.get(parse(kinds).kind, "s") if kinds.strip(",") else "w"


def take(record: Record, is_wanted: Callable[[str, str], object]) -> str | None:
    """Remove the first cell whose name and text are wanted, and return its text."""
    for place, (name, text) in enumerate(record):
        if is_wanted(name, text):
            del record[place]
            return text
    return None


def number_of(where: str, text: str | None) -> complex:
    """Read a number, or JSON's [real, imaginary]."""
    parts = _COMPLEX_PAIR.fullmatch(text or "")
    value = number_in(f"({parts[1]}+{parts[2]}j)" if parts else text or "")
    if value is None:
        problem = f"{text!r:.60} is not a finite number" if text else "is missing"
        raise ValueError(f"{where}: the coefficient {problem}")
    return value


def names_a_coefficient(name: str) -> bool:
    return bool(_COEFFICIENT_NAME.fullmatch(name) or PART_NAME.fullmatch(name))


@cached_per_file
def _parts_of_the_coefficient(names: tuple[str, ...]) -> tuple[set[str], str | None]:
    """Return the names that its real part may have, and that of its imaginary part."""
    parts = {part[1].lower(): name for name in names if (part := PART_NAME.fullmatch(name))}
    real = {name for name in names if name == parts.get("re") or _COEFFICIENT_NAME.fullmatch(name)}
    return real, parts.get("im")


def _coefficient(where: str, record: Record) -> complex:
    """Take the coefficient, or its real and imaginary parts."""
    real_names, imaginary_name = _parts_of_the_coefficient(tuple([name for name, _ in record]))
    real = take(record, lambda name, _: name in real_names)
    imaginary = take(record, lambda name, _: name == imaginary_name)
    return number_of(where, real) + (0 if imaginary is None else 1j * number_of(where, imaginary))


def pauli_term(where: str, record: Record) -> WrittenTerm:
    """Take the operator, its qubits and its coefficient out of a record."""
    listed = take(record, lambda name, _: QUBITS_NAME.fullmatch(name))
    operators = [cell for cell in record if cell_kind(cell[1]) in "ots"]
    operators = [cell for cell in operators if cell[1] != "[]"] or operators
    if len(operators) != 1 or cell_kind(operators[0][1]) == "s":
        texts = [text for _, text in record]
        raise ValueError(f"{where}: expected one operator of I, X, Y and Z in {texts!r:.60}")
    record.remove(operators[0])
    line = cell_of(operators[0][1])
    term = term_of(where, line, parse(line.kinds).terms[0])
    if parse(line.kinds).kind != "T":
        term = WrittenTerm(where, _coefficient(where, record), term.letters, term.qubits)
    if listed is None:
        return term
    qubits = [whole_number(text) for text in re.findall(r"[^][(),\s]+", listed)]
    letters = term.letters if qubits else term.letters.strip("I")
    if term.qubits or None in qubits or len(qubits) != len(letters):
        raise ValueError(f"{where}: {listed:.60} is not one qubit for each of {line.text:.60}")
    return term._replace(letters=letters, qubits=tuple(qubit or 0 for qubit in qubits))


def read_records(
    records: Iterable[tuple[str, Record]],
    take_term: Callable[[str, Record], WrittenTerm],
    extras: Extras,
) -> list[WrittenTerm]:
    """Take a term from each place and record, and judge the cells that are left as columns."""
    terms = []
    columns = defaultdict(list)
    for where, cells in records:
        record = [(name, text) for name, text in cells if not extras.ignores(name)]
        terms.append(take_term(where, record))
        for name, text in record:
            columns[name].append((terms[-1], text))
    for name, column in columns.items():
        extras.column(name, column)
    return terms
