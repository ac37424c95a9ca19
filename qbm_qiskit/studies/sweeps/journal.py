"""The results file: one line for each finished point, appended as it comes."""

from __future__ import annotations

import math
import os
import uuid
import warnings
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ...files import PathLike, replacing, require_folder
from ..quantities import Row
from .identity import fingerprint
from .migration import migrated
from .points import QUANTITIES, RESULTS
from .results_format import Key, ResultsFormat, header_fault

_LONGEST_HEADER = 2**20


def _agree(first: Row, second: Row) -> bool:
    """Tell whether two rows of one point have the same results, but for rounding."""

    def numbers(row: Row) -> list[float]:
        return [math.nan if row[name] is None else row[name] for name in QUANTITIES]

    return bool(np.allclose(numbers(first), numbers(second), equal_nan=True))


class Journal:
    """An open results file.

    Args:
        path: The file.
        parameters: The names of the grid's parameters.
        observed: The columns of the observables.
        planned: Gives the inputs of every row that this sweep could write.

    Attributes:
        rows: What the file held at the start, by key.
    """

    def __init__(
        self,
        path: PathLike,
        parameters: Sequence[str],
        observed: Sequence[str],
        planned: Callable[[], Iterable[Sequence[object]]],
    ) -> None:
        require_folder(path)
        self.path = path
        self._target = Path(path).resolve()
        self._inputs = [*parameters, "seed"]
        self._columns = [*self._inputs, "method", *RESULTS, *observed, "key"]
        self._planned = planned
        self._kept: dict[Key, Row] = {}
        self._dropped: set[Key] = set()
        self._state: tuple[int, int, int] | None = None
        # A lock on the file itself would be lost when an editor replaces it.
        self._lock = FileLock(self._target.with_name(f".{self._target.name}.lock"), timeout=0)
        try:
            self._lock.acquire()
        except Timeout:
            raise ValueError(f"another sweep is writing to {path}") from None
        try:
            self._read()
            self.rows = self._rows_by_key()
        except BaseException:
            self._release()
            raise

    def _read(self) -> None:
        """Take in the file's format and its lines, but for a half-written last one."""
        self._format = ResultsFormat(self._columns)
        self._lines: list[tuple[bytes, Key | None, Row]] = []
        self._is_migrated = False
        header = self._format.line(self._columns)
        with self._target.open("a+b") as file:
            file.seek(0)
            data = file.read(_LONGEST_HEADER)
            if header.startswith(data) and data != header:
                return
            is_results = b"key" in data.splitlines()[0]
            stored = (data + (file.read() if is_results else b"")).splitlines(keepends=True)
        first, *lines = migrated(stored, self._columns)
        self._is_migrated = first != stored[0]
        found = ResultsFormat.of(first, self._columns)
        if found is None:
            raise ValueError(
                f"{self.path} is not the results of a sweep over these parameters and "
                f"observables: {header_fault(first, self._columns)}; restore its first "
                "line, or choose another file"
            )
        self._format = found
        self._lines.append((first, None, {}))
        for number, line in enumerate(lines, 2):
            try:
                read = None if self._is_comment(line) else found.read(line)
            except ValueError as error:
                raise ValueError(f"{self.path}, line {number}: {error}") from None
            if read:
                self._lines.append((line, *read))
            elif not line.endswith((b"\n", b"\r")) and self._is_half_written(line):
                break
            elif not found.cells(line) or self._is_comment(line):
                self._lines.append((line, None, {}))
            else:
                raise ValueError(
                    f"{self.path}, line {number}: this is no row of a sweep; "
                    "repair it, or put # before it"
                )

    def _is_comment(self, line: bytes) -> bool:
        """Tell whether a line starts with a # that is not a part of its first parameter's value."""
        if not "".join(self._format.cells(line)[:1]).startswith("#"):
            return False
        with suppress(ValueError):
            if read := self._format.read(line):
                key, row = read
                return fingerprint({name: row[name] for name in self._inputs}) != key.point
        return True

    def _rows_by_key(self) -> dict[Key, Row]:
        rows: dict[Key, Row] = {}
        numbers: dict[Key, int] = {}
        for number, (_, key, row) in enumerate(self._lines, 1):
            if key is None:
                continue
            if key in rows and not _agree(row, rows[key]):
                raise ValueError(
                    f"{self.path}, lines {numbers[key]} and {number}: one point has two results; "
                    "put # before one of them"
                )
            rows[key] = row
            numbers[key] = number
        return rows

    def _is_half_written(self, line: bytes) -> bool:
        written = line.rstrip(b"\0")
        starts = (self._format.line([*inputs, ""]).rstrip(b"\r\n") for inputs in self._planned())
        return self._format.is_cut_row(line) or any(
            start.startswith(written)
            or written.rstrip(self._format.delimiter.encode()) == start[:-1]
            for start in starts
        )

    def _current_state(self) -> tuple[int, int, int] | None:
        try:
            status = self._target.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _write(self, data: bytes) -> None:
        with self._target.open("ab") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
            status = os.fstat(file.fileno())
        self._state = status.st_ino, status.st_size, status.st_mtime_ns

    def begin(self, dropped: Collection[Key]) -> None:
        """Remove these rows and any half-written line. Until now the file is untouched."""
        self._dropped = set(dropped)
        self._reconcile()

    def _reconcile(self) -> None:
        """Make the file that was just read hold every kept row, and none that was dropped."""
        # An older copy brings back the dropped rows, under the keys of those that replace them.
        standing = [entry for entry in self._lines if entry[1] not in self._dropped]
        lines = [line for line, _, _ in standing]
        if len(lines) < len(self._lines) or self._is_migrated:
            with replacing(self._target, is_own_sweep=True) as file:
                file.writelines(lines)
        elif (size := sum(map(len, lines))) < self._target.stat().st_size:
            os.truncate(self._target, size)
        present = {key: row for _, key, row in standing if key is not None}
        missing = [
            self._format.row_line(*item) for item in self._kept.items() if item[0] not in present
        ]
        self._write(b"".join([self._lead(lines), *missing]))
        self._kept |= present
        self._lines = []

    def _lead(self, lines: list[bytes]) -> bytes:
        """Return the header or the line end that these lines need before a row can follow."""
        if not lines:
            return self._format.line(self._columns)
        return b"" if lines[-1].endswith((b"\n", b"\r")) else self._format.newline.encode()

    def _restore(self) -> None:
        """Put back what is missing, if someone saved an older copy over the file or removed it."""
        if self._current_state() == self._state:
            return
        try:
            self._read()
        except ValueError as error:
            name = f"{self._target.stem}-rescued-{uuid.uuid4().hex[:6]}{self._target.suffix}"
            self.path = self._target = self._target.with_name(name)
            warnings.warn(f"{error}. All rows now go to {self.path}", stacklevel=2)
            self._read()
        self._reconcile()

    def append(self, key: Key, row: Row) -> None:
        """Put one finished point safely on disk."""
        self._restore()
        self._kept[key] = row
        self._write(self._format.row_line(key, row))

    def close(self) -> None:
        """Release the file."""
        try:
            if self._state is not None:
                self._restore()
        finally:
            self._release()

    def _release(self) -> None:
        # Removed while it is still held, so that no other sweep can be holding it.
        with suppress(OSError):
            os.unlink(self._lock.lock_file)
        self._lock.release()
