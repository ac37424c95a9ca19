"""Two columns of label and coefficient, and OpenFermion's text form.

A title or header may stand above the terms. A line that could be a damaged term is never skipped.
"""

from __future__ import annotations

import csv
import re
from typing import NamedTuple

from qiskit.quantum_info import SparseObservable

from .terms import as_number, coefficient, from_labels, is_label

MAX_QUBITS = 10_000_000
_DELIMITERS = ";\t, |:"
_WORD_BREAKS = re.compile(r"""[\s;,|:"']+""")
_STARTS_NUMBER = re.compile(r"[-+(.\N{MINUS SIGN}]*\d")
_GROUPED_DIGITS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SPARSE_TERM = re.compile(r"\s*([^\[\]]*?)\s*\[([^\[\]]*)\]\s*(\+?)")
_SPARSE_LETTERS = re.compile(r"\s*(?:[XYZxyz]\d+\s*)*")

Lines = list[tuple[str, str]]


class _Row(NamedTuple):
    where: str
    label: str
    number: str
    delimiter: str


def content_lines(text: str) -> Lines:
    """Return the place and text of each line that is neither empty nor a comment."""
    lines = (
        (f"line {number}", line.partition("#")[0].strip())
        for number, line in enumerate(text.split("\n"), 1)
    )
    return [(where, line) for where, line in lines if _WORD_BREAKS.sub("", line)]


def _cells(line: str, delimiter: str) -> list[str]:
    cells = (
        next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        if '"' in line
        else line.split(delimiter)
    )
    return [cell.strip() for cell in cells if cell.strip()]


def _is_number(cell: str) -> bool:
    """Allow a comma only between digits, where it is a decimal mark."""
    return as_number(re.sub(r"(?<=\d),(?=\d)", ".", cell)) is not None


def _row(where: str, line: str) -> _Row | None:
    for delimiter in _DELIMITERS:
        cells = _cells(line, delimiter)
        # Further columns may hold remarks, but nothing that could be part of a term.
        remarks = delimiter in ";\t," and not any(
            _STARTS_NUMBER.match(c) or is_label(c) for c in cells[2:]
        )
        if len(cells) == 2 or (len(cells) > 2 and remarks):
            label, number = cells[:2] if is_label(cells[0]) else cells[1::-1]
            if is_label(label) and _is_number(number):
                return _Row(where, label, number, delimiter)
    return None


def _without_index(lines: Lines) -> Lines:
    """Drop the row numbers that pandas writes, under a header whose first cell is empty."""
    (_, header), *rest = lines
    cut = [line.partition(header[0]) for _, line in rest]
    if (
        header[0] in ",;"
        and rest
        and all(index == str(row) for row, (index, _, _) in enumerate(cut))
    ):
        return [(where, tail) for (where, _), (_, _, tail) in zip(rest, cut, strict=True)]
    return lines


def _could_be_a_term(line: str, first: _Row, is_next_to_it: bool) -> bool:
    words = [word for word in _WORD_BREAKS.split(line) if word]
    others = [word for word in words if not _STARTS_NUMBER.match(word)]
    if (
        any(is_label(word) and len(word) == len(first.label) for word in others)
        and len(others) <= 2
    ):
        return True
    cells = _cells(line, first.delimiter)
    if is_next_to_it and len(cells) == 2 and any(map(_is_number, cells)):
        return True
    near_label = len(others) == 1 and 2 * sum(letter in "IXYZixyz" for letter in others[0]) >= len(
        others[0]
    )
    return len(others) < len(words) and (near_label or not others)


def _check_decimal_marks(rows: list[_Row]) -> None:
    commas, points = ([row for row in rows if mark in row.number] for mark in ",.")
    if commas and points:
        raise ValueError(
            f"{commas[0].where} has a comma in {commas[0].number} and {points[0].where} a point in "
            f"{points[0].number}; use one decimal mark, and no thousands separators"
        )
    if (
        commas
        and commas[0].delimiter != ";"
        and all(_GROUPED_DIGITS.fullmatch(row.number) for row in commas)
    ):
        raise ValueError(
            f"{commas[0].where}: {commas[0].number} may be a decimal or a thousand; "
            "write it with a point or none"
        )


def read_columns(lines: Lines) -> SparseObservable:
    """Read a label and a coefficient from each line, in either order."""
    if not lines:
        raise ValueError("there are no terms")
    lines = _without_index(lines)
    parsed = [_row(*line) for line in lines]
    rows = [row for row in parsed if row is not None]
    first = parsed.index(rows[0]) if rows else min(1, len(lines) - 1)
    for place, ((where, line), row) in enumerate(zip(lines, parsed, strict=True)):
        if row is None and (
            place >= first or (rows and _could_be_a_term(line, rows[0], place == first - 1))
        ):
            raise ValueError(f"{where}: expected a Pauli label and a coefficient, not {line!r:.60}")
    _check_decimal_marks(rows)
    return from_labels([(row.where, row.label, row.number.replace(",", ".")) for row in rows])


def is_openfermion(lines: Lines) -> bool:
    """Tell whether any line has brackets around letters such as `X0 Z1`."""
    return any(re.search(r"\[\s*(?:[XYZxyz]\d|\])", line) for _, line in lines)


def read_openfermion(lines: Lines) -> SparseObservable:
    """Read terms such as `0.5 [X0 Z1] +`, in which the numbers are qubits."""
    terms: list[tuple[str, list[int], complex]] = []
    for where, line in lines:
        if (
            not terms
            and not re.match(
                r"[-+(.\N{MINUS SIGN}\s]*\d[^A-DF-IK-Za-df-ik-z]*(?:$|[\[\]XYZxyz])", line
            )
            and not is_openfermion([(where, line)])
        ):
            continue
        end = 0
        while end < len(line):
            if (term := _SPARSE_TERM.match(line, end)) is None or not _SPARSE_LETTERS.fullmatch(
                term[2]
            ):
                raise ValueError(
                    f"{where}: expected a term such as 0.5 [X0 Z1], not {line[end:]!r:.60}"
                )
            qubits, end = [int(digits) for digits in re.findall(r"\d+", term[2])], term.end()
            if len(set(qubits)) < len(qubits) or max(qubits, default=0) >= MAX_QUBITS:
                raise ValueError(
                    f"{where}: [{term[2]:.60}] must name different qubits below {MAX_QUBITS:,}"
                )
            value = coefficient(term[1] + "1" if term[1] in ("", "+", "-") else term[1], where)
            terms.append((re.sub(r"[\d\s]", "", term[2]).upper(), qubits, value))
    if lines[-1][1].endswith("+"):
        raise ValueError(
            f"{lines[-1][0]}: the last term ends in +, so the file seems to be cut short"
        )
    return SparseObservable.from_sparse_list(
        terms, 1 + max(max(qubits, default=0) for _, qubits, _ in terms)
    )
