"""The text of a results file, as this package writes it and as a spreadsheet saves it again."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..quantities import Row
from ..tables import csv_text

_KEY = re.compile(r"v1((?:-[0-9a-f]{16}){4})")
_TEXT_COLUMNS = ("method", "reason", "version", "key")
_NUMBER_SO_FAR = re.compile(r"[-+\d.,e]*|-?i?n?f?|n?a?n?", re.I)


class Key(NamedTuple):
    """Fingerprints of the grid point, its model, the method's label and the method's options."""

    point: str
    model: str
    label: str
    options: str


class _Number(NamedTuple):
    """A number's text, which unlike a string needs no apostrophe before its minus sign."""

    text: str

    def __str__(self) -> str:
        return self.text


@dataclass
class ResultsFormat:
    """The columns of a file, whose last is the key, and its punctuation."""

    columns: list[str]
    delimiter: str = ","
    newline: str = "\n"
    decimal_mark: str | None = None

    @classmethod
    def of(cls, header: bytes, expected: Sequence[str]) -> ResultsFormat | None:
        """Return the format of a file with this first line, if it has the expected columns."""
        newline = header[len(header.rstrip(b"\r\n")) :].decode() or "\n"
        for delimiter, names in headings(header).items():
            if sorted(names) == sorted(expected) and names[-1] == "key":
                return cls(names, delimiter, newline)
        return None

    def cells(self, line: bytes) -> list[str]:
        """Split a line, without the empty cells at its end. One that is no CSV is one cell."""
        text = line.decode("utf-8-sig", "replace").strip("\r\n\0")
        try:
            cells = [
                cell.strip() for cell in next(csv.reader([text], delimiter=self.delimiter), [])
            ]
        except csv.Error:
            return [text]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def read(self, line: bytes) -> tuple[Key, Row] | None:
        """Return the row on a line. Its key comes last, and so shows that the line is whole.

        Raises:
            ValueError: One of its results is not a plain number.
        """
        cells = self.cells(line)
        key = _KEY.fullmatch(cells[-1]) if len(cells) == len(self.columns) else None
        if key is None:
            return None
        first = self.columns.index("num_qubits")
        for name, cell in zip(self.columns[first:], cells[first:], strict=True):
            if cell and name not in _TEXT_COLUMNS:
                self._take_number(name, cell)
        row = dict(map(_value, self.columns[:-1], cells))
        # pandas and R may write these for an empty cell.
        if row["reason"] in ("NaN", "nan", "NA"):
            row["reason"] = None
        return Key(*key[1].split("-")[1:]), row

    def _take_number(self, name: str, cell: str) -> None:
        """Learn the decimal mark. A thousands separator shows as a second mark."""
        marks = {*cell, self.decimal_mark} & {".", ","}
        if len(marks) > 1 or not isinstance(_value(name, cell)[1], int | float):
            raise ValueError(
                f"{name} is {cell:.30}; results must be plain numbers, "
                "with one decimal mark in the whole file and no thousands separators"
            )
        self.decimal_mark = next(iter(marks), None)

    def is_cut_row(self, line: bytes) -> bool:
        """Tell whether a line has a row's inputs and then some results, as a kill leaves it."""
        cells = self.cells(line)
        first = self.columns.index("num_qubits")
        results = zip(self.columns[first:], cells[first:], strict=False)
        are_numbers = all(
            name in _TEXT_COLUMNS or _NUMBER_SO_FAR.fullmatch(cell) for name, cell in results
        )
        return first < len(cells) <= len(self.columns) and are_numbers

    def line(self, values: Sequence[object]) -> bytes:
        """Write cells in this file's punctuation."""
        cells = [
            _Number(repr(value).replace(".", self.decimal_mark or "."))
            if type(value) is float
            else value
            for value in values
        ]
        return csv_text([cells], self.delimiter, self.newline).encode()

    def row_line(self, key: Key, row: Row) -> bytes:
        """Write a row."""
        return self.line([*(row[name] for name in self.columns[:-1]), "-".join(["v1", *key])])


def headings(header: bytes) -> dict[str, list[str]]:
    """Return the columns' names by each delimiter that the file may have."""
    return {
        delimiter: [name.removeprefix("'") for name in ResultsFormat([], delimiter).cells(header)]
        for delimiter in ",;\t"
    }


def header_fault(header: bytes, expected: Sequence[str]) -> str:
    """Say why `ResultsFormat.of` does not take this first line."""
    names = max(headings(header).values(), key=len)
    if "key" not in names:
        return "its first line is not their header, in UTF-8"
    if extra := [name for name in names if name not in expected]:
        return f"it has a further column {extra[0]!r:.40}"
    if missing := [name for name in expected if name not in names]:
        return f"it lacks the column {missing[0]!r}"
    return "it needs each column once, and the key last"


def _value(name: str, cell: str) -> tuple[str, Any]:
    if cell.startswith("'") or name in _TEXT_COLUMNS or not cell:
        return name, cell.removeprefix("'") or None
    if cell.lower() in ("true", "false"):
        return name, cell.lower() == "true"
    try:
        return name, int(cell) if re.fullmatch(r"[-+]?\d+", cell) else float(cell.replace(",", "."))
    except ValueError:
        return name, cell
