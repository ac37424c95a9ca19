"""The results file: one line for each finished point, appended as it comes."""

from __future__ import annotations

import ast
import csv
import os
import re
import sys
from collections.abc import Sequence
from typing import Any, BinaryIO, NamedTuple

from ...files import PathLike, require_writable
from ..quantities import SCALARS, Row
from ..tables import csv_text
from .points import RESULTS

_KEY = re.compile(r"v1(?:-[0-9a-f]{16}){4}")
# A file of version 0.1.0 lacks these, and goes on without them.
_OPTIONAL_COLUMNS = ("correlation_error", "heat_capacity", *(f"{name}_error" for name in SCALARS))


class Key(NamedTuple):
    """Fingerprints of the grid point, its model, the method's label and the method's options."""

    point: str
    model: str
    label: str
    options: str

    def __str__(self) -> str:
        return "-".join(["v1", *self])


class Journal:
    """An open results file. The key is a line's last cell, so it also shows that the line is whole.

    Attributes:
        rows: What the file held, by key.
    """

    def __init__(
        self, path: PathLike, parameters: Sequence[str], observed: Sequence[str] = ()
    ) -> None:
        require_writable(path)
        self.path = path
        self._columns = [*parameters, "seed", "method", *RESULTS, *observed, "key"]
        self._file: BinaryIO = open(path, "a+b")  # noqa: SIM115
        try:
            self._lock()
            self.rows, self._whole, self._lead = self._read()
        except BaseException:
            self._file.close()
            raise

    def _lock(self) -> None:
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ValueError(f"another sweep is writing to {self.path}") from None

    def _read(self) -> tuple[dict[Key, Row], int, bytes]:
        """Return the rows, the length of the part to keep, and what must precede a new row."""
        header = csv_text([self._columns]).encode()
        self._file.seek(0)
        first = self._file.readline(len(header) + 100_000)
        if header.startswith(first) and first != header:
            return {}, 0, header
        names = next(csv.reader([first.decode("utf-8-sig", "replace").strip()]), [])
        names = [name.removeprefix("'") for name in names]
        absent = [name for name in _OPTIONAL_COLUMNS if name not in names]
        if sorted([*names, *absent]) != sorted(self._columns) or names[-1] != "key":
            raise ValueError(
                f"{self.path} is not the results of a sweep over these parameters and observables; "
                "choose another file"
            )
        self._columns, rows, whole, last = names, {}, len(first), first
        for number, line in enumerate(self._file, 2):
            cells = next(csv.reader([line.decode("utf-8", "replace").strip("\r\n\0")]), [])
            if len(cells) == len(names) and _KEY.fullmatch(cells[-1]):
                row = {
                    name: _value(name, cell) for name, cell in zip(names[:-1], cells, strict=False)
                }
                rows[Key(*cells[-1].split("-")[1:])] = row | dict.fromkeys(absent)
            elif not line.endswith(b"\n"):
                break
            elif any(cells):
                raise ValueError(
                    f"{self.path}, line {number}: this is no row of a sweep; remove or repair it"
                )
            whole, last = whole + len(line), line
        return rows, whole, b"" if last.endswith(b"\n") else b"\n"

    def begin(self) -> None:
        """Drop a half-written last line. Until now the file is untouched."""
        self._file.truncate(self._whole)
        self._write(self._lead)

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._file.flush()
        os.fsync(self._file.fileno())

    def append(self, key: Key, row: Row) -> None:
        """Put one finished point safely on disk."""
        self._write(csv_text([[*(row[name] for name in self._columns[:-1]), str(key)]]).encode())

    def close(self) -> None:
        """Release the file."""
        self._file.close()


def _value(name: str, cell: str) -> Any:
    if cell.startswith("'") or name in ("method", "reason") or not cell:
        return cell.removeprefix("'") or None
    try:
        return ast.literal_eval(cell) if re.fullmatch(r"[-+]?\d+|True|False", cell) else float(cell)
    except (ValueError, SyntaxError):
        return cell
