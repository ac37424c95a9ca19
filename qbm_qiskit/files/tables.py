"""Tables of text: the cells of a row, and the headings that make it a record."""

from __future__ import annotations

import csv
import re
from itertools import groupby

from .caching import cached_per_file
from .extras import Extras, is_harmless, may_need_qubits, whole_number
from .records import QUBITS_NAME, Record, cell_kind, names_a_coefficient, pauli_term, read_records
from .tokens import Line, cell_of
from .written_terms import WrittenTerm

# These patterns are over the kinds of cells.
_ROW = re.compile(r"(?=.*n)[nw]*+o[nw]*+|[nw]*+t[nw]*+")
_ROW_WITHOUT_SEPARATORS = re.compile(r"(?:n?w)?(?:n*+on++|n++o)w?")


def _separator(line: Line) -> str | None:
    """Return the first separator outside quotation marks."""
    if '"' in line.text or line.text != line.text.strip():
        line = cell_of(re.sub('"[^"]*"', "_", line.text))
    place = line.kinds.replace("=", ",").find(",")
    return line.tokens[place] if place >= 0 else None


@cached_per_file
def cells_of(line: Line) -> list[str]:
    """Part a line at its separator, or if it has none, at the spaces outside its operator."""
    text = line.text
    if separator := _separator(line):
        rows = csv.reader([text.replace("\n", " ")], delimiter=separator, skipinitialspace=True)
        return [cell.strip() for cell in next(rows)]
    cells: list[str] = []
    runs = groupby(text.split(), lambda word: not cell_of(word).kinds.strip("F*@()[]"))
    for is_product, words in runs:
        cells += [" ".join(words)] if is_product else words
    return [cell.strip('"') for cell in cells]


def is_row(line: Line) -> bool:
    """Tell whether a line's cells hold one Pauli term."""
    kinds = "".join(map(cell_kind, cells_of(line)))
    if _separator(line):
        return bool(_ROW.fullmatch(kinds)) and "\n" not in line.text
    is_arithmetic = re.search(r"(?<!w)[-+]|[-+](?!w)|\*(?!F)", line.kinds)
    return bool(_ROW_WITHOUT_SEPARATORS.fullmatch(kinds)) and not is_arithmetic


def headings_of(titles: list[Line], first: Line, rows: list[list[str]]) -> list[str]:
    """Return the cells of the nearest title that is parted like the rows."""
    separator = _separator(first)
    for title in reversed(titles):
        headings = cells_of(title)
        # pandas prints no heading above its row numbers.
        if title.text.startswith(" ") and len(headings) == len(rows[0]) - 1:
            headings = ["", *headings]
        is_alike = _separator(title) == separator or first.kinds == "n"
        if (
            is_alike
            and re.search("[wL]", title.kinds)
            and "n" not in map(cell_kind, headings)
            and (separator or len(headings) == len(rows[0]))
        ):
            return headings
    return []


def _has_row_numbers(headings: list[str], rows: list[list[str]]) -> bool:
    """Tell whether the first column numbers the rows: in any order, if its heading is blank."""
    numbers = [whole_number(row[0]) for row in rows]
    if headings[:1] == [""]:
        return None not in numbers
    is_counting = any(numbers == list(range(first, first + len(rows))) for first in (0, 1))
    # Numbers that count may also be the coefficients, or the qubits.
    has_more = any(cell_kind(cell) in "nt" for cell in rows[0][1:])
    labels = [cell for row in rows for cell in row if cell_of(cell).kinds == "L"]
    are_qubits = (headings and QUBITS_NAME.match(headings[0])) or (
        labels and may_need_qubits(labels)
    )
    return is_counting and len(rows) > 1 and has_more and not are_qubits


def column_names(headings: list[str], rows: list[list[str]]) -> list[str]:
    padded = headings + [""] * (max(map(len, rows)) - len(headings))
    return [heading or f"column {place}" for place, heading in enumerate(padded, 1)]


def records_of(
    lines: list[Line], rows: list[list[str]], names: list[str], first: int
) -> list[tuple[str, Record]]:
    """Name the cells of each row, from the column `first` on."""
    records = (list(zip(names, row, strict=False))[first:] for row in rows)
    return [(line.where, record) for line, record in zip(lines, records, strict=True)]


def read_table(titles: list[Line], lines: list[Line], extras: Extras) -> list[WrittenTerm]:
    """Read rows that have further cells beside their Pauli term."""
    rows = [cells_of(line) for line in lines]
    headings = headings_of(titles, lines[0], rows)
    for line, row in zip(lines, rows, strict=True):
        # Between mere spaces a word may be a factor, and a missing cell is not seen.
        has_word = not headings and "w" in map(cell_kind, row[len(rows) > 1 :])
        has_comma = not headings and "," in line.text
        if (has_word or has_comma or len(row) != len(rows[0])) and not _separator(line):
            culprit = lines[0] if len(row) < len(rows[0]) else line
            raise culprit.refusal("put separators between a table's cells, or # before a title")
    names = column_names(headings, rows)
    first = _has_row_numbers(headings, rows)
    if not any(map(names_a_coefficient, names)) and "t" not in map(cell_kind, rows[0]):
        for place, (name, cell) in enumerate(zip(names, rows[0], strict=False)):
            is_other = is_harmless(name) or extras.ignores(name) or QUBITS_NAME.fullmatch(name)
            if place >= first and cell_kind(cell) == "n" and not is_other:
                names[place] = "coefficient"
                break
    return read_records(records_of(lines, rows, names, first), pauli_term, extras)
