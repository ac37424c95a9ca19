"""Two columns of label and coefficient, and OpenFermion's text form.

A title or header may stand above the terms. A line that could be a damaged term is never skipped.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from qiskit.quantum_info import SparseObservable

from .terms import as_number, coefficient, from_labels, is_label

MAX_QUBITS = 10_000_000
_DELIMITERS = ";\t, |:"
_WORD_BREAKS = re.compile(r"""[\s;,|:"']+""")
_STARTS_NUMBER = re.compile(r"[-+(.\N{MINUS SIGN}]*\d")
_GROUPED_DIGITS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SPARSE_TERM = re.compile(r"\s*([^\[\]]*?)\s*\[([^\[\]]*)\]\s*(\+?)")
# A number that runs to the end of the line, a bracket or a Pauli letter. It may hold e and j.
_STARTS_SPARSE_TERM = re.compile(
    r"[-+(.\N{MINUS SIGN}\s]*\d[^A-DF-IK-Za-df-ik-z]*(?:$|[\[\]XYZxyz])"
)
_SPARSE_BRACKET = re.compile(r"\[\s*(?:[XYZxyz]\d|\])")
_SPARSE_LETTERS = re.compile(r"\s*(?:[XYZxyz]\d+\s*)*")

Lines = list[tuple[str, str]]


class _Row(NamedTuple):
    where: str
    label: str
    number: str
    delimiter: str


def content_lines(text: str) -> Lines:
    """Return the place and text of each line that is neither empty nor a comment."""
    lines = []
    for number, line in enumerate(text.split("\n"), 1):
        content = line.partition("#")[0].strip()
        if _WORD_BREAKS.sub("", content):
            lines.append((f"line {number}", content))
    return lines


def _cells(line: str, delimiter: str) -> list[str]:
    if '"' in line:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    return [cell.strip() for cell in cells if cell.strip()]


def _is_number(cell: str) -> bool:
    """Allow a comma only between digits, where it is a decimal mark."""
    return as_number(re.sub(r"(?<=\d),(?=\d)", ".", cell)) is not None


def _read_row(where: str, line: str) -> _Row | None:
    for delimiter in _DELIMITERS:
        cells = _cells(line, delimiter)
        if len(cells) < 2:
            continue
        first, second, *remarks = cells
        if remarks and delimiter not in ";\t,":
            continue
        # Further columns may hold remarks, but nothing that could be part of a term.
        if any(_STARTS_NUMBER.match(cell) or is_label(cell) for cell in remarks):
            continue
        label, number = (first, second) if is_label(first) else (second, first)
        if is_label(label) and _is_number(number):
            return _Row(where, label, number, delimiter)
    return None


def _without_index(lines: Lines) -> Lines:
    """Drop the row numbers that pandas writes, under a header whose first cell is empty."""
    (_, header), *body = lines
    delimiter = header[0]
    if delimiter not in ",;" or not body:
        return lines
    stripped = []
    for row, (where, line) in enumerate(body):
        index, _, rest = line.partition(delimiter)
        if index != str(row):
            return lines
        stripped.append((where, rest))
    return stripped


def _resembles_label(word: str) -> bool:
    """Tell whether at least half of the letters are Paulis."""
    return 2 * sum(letter in "IXYZixyz" for letter in word) >= len(word)


def _could_be_a_term(line: str, first: _Row, is_next_to_it: bool) -> bool:
    """Tell whether a line above the `first` term may be a damaged term, and not a title."""
    words = [word for word in _WORD_BREAKS.split(line) if word]
    names = [word for word in words if not _STARTS_NUMBER.match(word)]
    has_label = any(is_label(name) and len(name) == len(first.label) for name in names)
    if has_label and len(names) <= 2:
        return True
    cells = _cells(line, first.delimiter)
    if is_next_to_it and len(cells) == 2 and any(map(_is_number, cells)):
        return True
    has_number = len(names) < len(words)
    has_damaged_label = len(names) == 1 and _resembles_label(names[0])
    return has_number and (has_damaged_label or not names)


def _check_decimal_marks(rows: list[_Row]) -> None:
    commas = [row for row in rows if "," in row.number]
    points = [row for row in rows if "." in row.number]
    if not commas:
        return
    comma = commas[0]
    if points:
        raise ValueError(
            f"{comma.where} has a comma in {comma.number} and {points[0].where} a point in "
            f"{points[0].number}; use one decimal mark, and no thousands separators"
        )
    if comma.delimiter != ";" and all(_GROUPED_DIGITS.fullmatch(row.number) for row in commas):
        raise ValueError(
            f"{comma.where}: {comma.number} may be a decimal or a thousand; "
            "write it with a point or none"
        )


def read_columns(lines: Lines) -> SparseObservable:
    """Read a label and a coefficient from each line, in either order."""
    if not lines:
        raise ValueError("there are no terms")
    lines = _without_index(lines)
    parsed = [_read_row(where, line) for where, line in lines]
    rows = [row for row in parsed if row is not None]
    first = parsed.index(rows[0]) if rows else min(1, len(lines) - 1)
    for place, ((where, line), row) in enumerate(zip(lines, parsed, strict=True)):
        if row is not None:
            continue
        if place >= first or (rows and _could_be_a_term(line, rows[0], place == first - 1)):
            raise ValueError(f"{where}: expected a Pauli label and a coefficient, not {line!r:.60}")
    _check_decimal_marks(rows)
    return from_labels([(row.where, row.label, row.number.replace(",", ".")) for row in rows])


def is_openfermion(lines: Lines) -> bool:
    """Tell whether any line has brackets around letters such as `X0 Z1`."""
    return any(_SPARSE_BRACKET.search(line) for _, line in lines)


def _sparse_terms(where: str, line: str) -> Iterator[tuple[str, list[int], complex]]:
    """Yield the letters, qubits and coefficient of each term on one line."""
    position = 0
    while position < len(line):
        term = _SPARSE_TERM.match(line, position)
        if term is None or not _SPARSE_LETTERS.fullmatch(term[2]):
            raise ValueError(
                f"{where}: expected a term such as 0.5 [X0 Z1], not {line[position:]!r:.60}"
            )
        number, paulis = term.group(1, 2)
        qubits = [int(digits) for digits in re.findall(r"\d+", paulis)]
        if len(set(qubits)) < len(qubits) or max(qubits, default=0) >= MAX_QUBITS:
            raise ValueError(
                f"{where}: [{paulis:.60}] must name different qubits below {MAX_QUBITS:,}"
            )
        if number in ("", "+", "-"):
            number += "1"
        letters = re.sub(r"[\d\s]", "", paulis).upper()
        yield letters, qubits, coefficient(number, where)
        position = term.end()


def read_openfermion(lines: Lines) -> SparseObservable:
    """Read terms such as `0.5 [X0 Z1] +`, in which the numbers are qubits."""
    terms: list[tuple[str, list[int], complex]] = []
    for where, line in lines:
        is_title = not (terms or _STARTS_SPARSE_TERM.match(line) or _SPARSE_BRACKET.search(line))
        if not is_title:
            terms.extend(_sparse_terms(where, line))
    where, last_line = lines[-1]
    if last_line.endswith("+"):
        raise ValueError(f"{where}: the last term ends in +, so the file seems to be cut short")
    num_qubits = 1 + max(max(qubits, default=0) for _, qubits, _ in terms)
    return SparseObservable.from_sparse_list(terms, num_qubits)
