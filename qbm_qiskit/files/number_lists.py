"""Lists of `i j value`: Ising models, QUBOs and graphs to cut."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from qiskit.quantum_info import SparseObservable

from .names import CONSTANT_NAME
from .tokens import (
    has_blank_heading,
    kinds_of,
    number,
    plain,
    require_one_reading,
    tokens,
    without_comments,
)
from .written_terms import WrittenTerm, operator_of

FORMATS = ("ising", "qubo", "maxcut")
_VALUE_HEADING = re.compile(r"J|(?i:[jqw]_?\{?ij\}?|[qw]|weight|value|bias|coupling|coef\w*)")
_END_HEADING = re.compile(r"[ijuv]|source|target|from|to|row|col\w*|(?:node|qubit|site)_?\w?", re.I)
_NETWORKX_DATA = re.compile(r"\{(?:'weight': ([^,{}]*+))?\}\s*$")
_QBSOLV = re.compile(r"^[ \t]*p[ \t]+qubo[ \t]+\S+[ \t]+(\d+)[ \t]+(\d+)[ \t]+(\d+)", re.I | re.M)
_VARTYPE = re.compile(r"^[ \t]*#.*vartype *[=:] *(spin|binary)", re.I | re.M)


class _Row(NamedTuple):
    where: str
    cells: list[str]
    remark: str


def declared_format(text: str) -> str | None:
    """Return the format of qbsolv's files and of dimod's COO text, which say what they are."""
    if _QBSOLV.search(text):
        return "qubo"
    vartype = _VARTYPE.search(text)
    return {"spin": "ising", "binary": "qubo"}[vartype[1].lower()] if vartype else None


def _cells(line: str) -> list[str]:
    """Part cells at commas, unless something else parts them and so the commas are decimal."""
    line = plain(line).replace("'", '"')
    if re.search(r'[;"]|\d\s+[-+.\d]', line):
        return re.findall(r'(?:[^\s;",]|(?<=\d),(?=\d+(?:[eE][-+]?\d+)?(?:[\s;"]|$)))+', line)
    return re.findall(r"[^\s,]+", line)


def _is_number(cell: str) -> bool:
    return kinds_of(tokens(cell)) in ("n", "sn") and "(" not in cell


def _could_be_an_entry(cells: list[str], numbers: int) -> bool:
    """Tell whether a line above the list, with so many numbers, is more than a title."""
    if numbers and any(map(CONSTANT_NAME.search, cells)):
        return True
    ends_in_a_value = len(cells) == 3 and "=" not in cells and re.match(r"-\d|\d*\.\d", cells[2])
    starts_with_numbers = re.match(r"\d\S* -?\d", " ".join(cells))
    return bool(ends_in_a_value or starts_with_numbers) or (
        numbers >= 2 and 2 * numbers > len(cells)
    )


def _has_value_first(headings: list[str]) -> bool:
    are_ends = [bool(_END_HEADING.fullmatch(heading)) for heading in headings]
    return bool(_VALUE_HEADING.fullmatch(headings[0])) or (
        are_ends == [False, True, True] and headings[2] != "J"
    )


def _names_all_columns(line: str, cells: list[str]) -> bool:
    """Tell whether a title has the headings, so that one more column holds pandas' row numbers."""
    names_ends = all(map(_END_HEADING.fullmatch, cells[:2]))
    return len(cells) in (2, 3) and (has_blank_heading(line) or (names_ends and line[0].isspace()))


def _rows(text: str) -> Iterator[_Row]:
    """Yield the lines of numbers. Comments may stand anywhere, and titles above them."""
    has_begun = False
    indexed_width = 0
    for line_number, line in enumerate(without_comments(text).split("\n"), 1):
        cells = _cells(_NETWORKX_DATA.sub(lambda data: data[1] or "", line))
        if len(cells) == indexed_width > 0 and cells[0].isdigit():
            del cells[0]
        if not cells or cells[0].lower() == "c" or _QBSOLV.match(line):
            continue
        numbers = sum(map(_is_number, cells))
        has_only_remarks = numbers == 3 and all(map(_is_number, cells[:3]))
        names_other_axes = any(re.fullmatch("[XY]|[XY][XYZ]|Z[XY]", cell, re.I) for cell in cells)
        if numbers == len(cells) or (has_only_remarks and not names_other_axes):
            has_begun = True
            yield _Row(f"line {line_number}", cells[:numbers], " ".join(cells[numbers:]))
        elif len(cells) == 3 and _has_value_first(cells):
            raise ValueError(f"line {line_number}: the columns must be in the order i j value")
        elif has_begun or _could_be_an_entry(cells, numbers):
            raise ValueError(f"line {line_number}: expected i j value, not {line.strip()!r:.60}")
        else:
            indexed_width = len(cells) + 1 if _names_all_columns(line, cells) else 0


def is_number_list(text: str) -> bool:
    """Tell whether the text has lines of two or three numbers, and nothing else below them."""
    try:
        return any(len(row.cells) in (2, 3) for row in list(_rows(text)))
    except ValueError:
        return False


def _whole(row: _Row, cell: str) -> int:
    """Read a whole number, also as `numpy.savetxt` writes it."""
    if cell.isdecimal() and len(cell) < 19:
        return int(cell)
    value = number(cell)
    if value.imag or not (value.real.is_integer() and value.real >= 0):
        raise ValueError(f"{row.where}: {cell:.30} is not the number of a variable")
    return int(value.real)


def _split_counts(rows: list[_Row]) -> tuple[int | None, list[_Row]]:
    """Return the number of variables, if a first line counts them and perhaps the other lines."""
    first, *rest = rows
    if not rest or len(first.cells) > 2:
        return None, rows
    size, *lines = (_whole(first, cell) for cell in first.cells)
    if len(first.cells) == len(rest[0].cells):
        highest = max(_whole(row, cell) for row in rest for cell in row.cells)
        seems_cut_short = size > 2 and lines > [max(size, len(rest))]
        if size < highest or not (lines == [len(rest)] or seems_cut_short):
            return None, rows
        if lines[0] <= size:
            raise ValueError(f"{first.where} may be an edge or the counts; give each edge a weight")
    if lines and lines[0] != len(rest):
        raise ValueError(
            f"{first.where} counts {lines[0]} lines, but {len(rest)} follow; "
            "if it is an entry, give its value"
        )
    return size, rest


def _terms(format: str, row: _Row, i: int, j: int, value: complex) -> Iterator[WrittenTerm]:
    """Write an entry in Z, with s = Z for a spin and x = (1 - Z) / 2 for a bit."""
    parts: list[tuple[float, list[int]]]
    if format == "ising":
        parts = [(1, [i] if i == j else [i, j])]
    elif format == "maxcut":
        parts = [(0, [i])] if i == j else [(-0.5, []), (0.5, [i, j])]
    elif i == j:
        parts = [(0.5, []), (-0.5, [i])]
    else:
        parts = [(0.25, []), (-0.25, [i]), (-0.25, [j]), (0.25, [i, j])]
    for share, qubits in parts:
        remark = row.remark if set(qubits) == {i, j} else ""
        yield WrittenTerm(row.where, share * value, "Z" * len(qubits), qubits, remark)


def read_number_list(text: str, format: str) -> SparseObservable:
    """Read a list in one of the `FORMATS`. A bare one with no variable 0 starts at 1."""
    if "%%matrixmarket" in text[:10_000].lower():
        raise ValueError("read Matrix Market by scipy.io.mmread, for from_ising or from_qubo")
    rows = list(_rows(text))
    if not rows:
        raise ValueError(f"there are no lines of numbers, as the format {format} has")
    if header := _QBSOLV.search(text):
        size: int | None = int(header[1])
        if (promised := int(header[2]) + int(header[3])) != len(rows):
            raise ValueError(f"the line 'p qubo' counts {promised} entries, but {len(rows)} follow")
    else:
        size, rows = _split_counts(rows)
    is_unweighted = format == "maxcut" and len(rows[0].cells) == 2
    for row in rows:
        if len(row.cells) != 3 - is_unweighted:
            raise ValueError(
                f"{row.where}: expected {3 - is_unweighted} numbers, not {len(row.cells)}"
            )
    values = ["1" if is_unweighted else row.cells[2] for row in rows]
    require_one_reading(
        [(row.where, value) for row, value in zip(rows, values, strict=True)], ";" in text
    )
    pairs = [(_whole(row, row.cells[0]), _whole(row, row.cells[1])) for row in rows]
    first = 0 if declared_format(text) else min(1, *map(min, pairs))
    terms: list[WrittenTerm] = []
    for row, (i, j), value in zip(rows, pairs, values, strict=True):
        if size is not None and max(i, j) - first >= size:
            raise ValueError(f"{row.where}: there is no variable {max(i, j)} among {size}")
        terms += _terms(format, row, i - first, j - first, number(value))
    return operator_of(terms, size or 1)
