"""Bringing a results file of version 0.1.0, which has fewer columns, into today's format."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..quantities import SCALAR_COLUMNS
from .results_format import ResultsFormat, headings

_LATER_COLUMNS = {
    "correlation_error",
    "heat_capacity",
    *(f"{name}_error" for name in SCALAR_COLUMNS),
    "version",
}
# A row that version 0.2.0 added to such a file has its version at the end of its key.
_OLD_KEY = re.compile(r"(v1(?:-[0-9a-f]{16}){4})(?:-(\d[\w.+]*)-end)?")


def migrated(lines: list[bytes], columns: Sequence[str]) -> list[bytes]:
    """Add the columns that such a file lacks, and keep the text of its cells and other lines."""
    found = headings(lines[0])
    names = max(found.values(), key=len)
    missing = [name for name in columns if name not in names]
    old = ResultsFormat.of(lines[0], [name for name in columns if name not in missing])
    if old is None or not missing or not _LATER_COLUMNS.issuperset(missing):
        return lines

    def widened(line: bytes, added: list[str], key: str) -> bytes:
        inputs = line[: line.rindex(old.cells(line)[-1].encode())].removesuffix(b'"')
        return inputs + (old.delimiter.join([*added, key]) + old.newline).encode()

    rows = [widened(lines[0], missing, "key")]
    for line in lines[1:]:
        cells = old.cells(line)
        key = _OLD_KEY.fullmatch(cells[-1]) if len(cells) == len(names) else None
        if key is not None:
            version = key[2] or "0.1.0"
            rows.append(widened(line, [version * (name == "version") for name in missing], key[1]))
        elif line.endswith((b"\n", b"\r")) or not old.is_cut_row(line) or line.startswith(b"#"):
            rows.append(line)
    return rows
