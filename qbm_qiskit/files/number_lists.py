"""Texts with lines of `i j value`."""

from __future__ import annotations

import re

from .edges import END_NAME, edge_terms, read_edges
from .extras import Extras, whole_number
from .tables import cells_of, column_names, headings_of, records_of
from .titles import judge_titles, take_footer
from .tokens import Line, lines_of, require_one_reading
from .written_terms import WrittenTerm

_NETWORKX_DATA = re.compile(r"\{(?:'weight': ([^,{}]*+))?\}")
_QBSOLV = re.compile(r"^[ \t]*+p[ \t]+qubo[ \t]+\S+[ \t]+(\d+)[ \t]+(\d+)[ \t]+(\d+)", re.I | re.M)
_QBSOLV_COMMENT = re.compile(r"^[ \t]*+c(?!\S).*", re.I | re.M)
_QBSOLV_ENTRY = re.compile(r"^c ++(\w++) *+[:=] *+(\S++) *+$", re.M)
_VARTYPE = re.compile(r"^[ \t]*+#.*vartype *+[=:] *+(spin|binary)", re.I | re.M)
# Over the kinds of tokens: a count, or two numbers after any remark.
_OPENS_THE_LIST = re.compile(r",*+n,*+$|,*+(?:w++,++)?[nm],*+[nm]")


def declared_domain(text: str) -> str | None:
    """Return the kind of variables in qbsolv's files and dimod's COO text, which declare it."""
    vartype = _VARTYPE.search(text)
    return "binary" if _QBSOLV.search(text) else vartype[1] if vartype else None


def _cells(line: Line) -> list[str]:
    """Part a line. Between plain numbers, any mix of spaces and separators will do."""
    if line.kinds == "n":
        return line.tokens[0].split(",")
    if line.kinds.strip("nm,"):
        return cells_of(line)
    return [token for token, kind in zip(line.tokens, line.kinds, strict=True) if kind != ","]


def _counts(first: Line, rows: list[list[str]]) -> list[int]:
    """Return the numbers of variables and of other lines, if the first line gives them."""
    counts = [number for number in map(whole_number, rows[0]) if number is not None]
    if len(rows) == 1 or not len(counts) == len(rows[0]) <= 2:
        return []
    if len(counts) == len(rows[1]) == 2:
        size, promised = counts
        highest = max(whole_number(cell) or 0 for row in rows[1:] for cell in row)
        seems_cut_short = size > 2 and promised > max(size, len(rows) - 1)
        if size < highest or not (promised == len(rows) - 1 or seems_cut_short):
            return []
        if promised <= size:
            raise first.refusal("it may be an edge or the counts, so give each edge a weight")
    return counts


def read_number_list(text: str, format: str, extras: Extras) -> list[WrittenTerm]:
    """Read a list in one of the `FORMATS`."""
    if "%%matrixmarket" in text[:10_000].lower():
        raise ValueError("read Matrix Market by scipy.io.mmread, for from_ising or from_qubo")
    lines = list(
        lines_of(_QBSOLV_COMMENT.sub("", _QBSOLV.sub("", _NETWORKX_DATA.sub(r"\1", text))))
    )
    footer = take_footer(lines)
    start = next((k for k, line in enumerate(lines) if _OPENS_THE_LIST.match(line.kinds)), None)
    if start is None:
        raise ValueError(f"there are no lines of numbers, as the format {format} has")
    titles, lines = lines[:start], lines[start:]
    judge_titles(titles + footer, None, extras)
    # Converters to qbsolv's format keep a scale and an offset in its comments.
    for name, value in _QBSOLV_ENTRY.findall(text):
        extras.entry("in a comment", name, value)
    rows = list(map(_cells, lines))
    if header := _QBSOLV.search(text):
        counts = [int(header[1]), int(header[2]) + int(header[3])]
    elif titles and sum(map(bool, map(END_NAME.fullmatch, cells_of(titles[-1])))) > 1:
        counts = []  # Under its headings, a short first row has lost a cell.
    elif counts := _counts(lines[0], rows):
        del lines[0], rows[0]
    if counts[1:] not in ([], [len(rows)]):
        found = f"counts {counts[1]} lines, but {len(rows)} follow"
        raise ValueError(f"the first line {found}; if it is an entry, give its value")
    if counts:
        extras.least_qubits = counts[0]
        extras.entry("the first line", "variables", str(counts[0]))
    require_one_reading([line for line in lines if line.kinds != "n"])
    headings = headings_of(titles, lines[0], rows)
    may_be_ends = [each for each in headings if len(each) < 3 or END_NAME.fullmatch(each)]
    if headings and len(may_be_ends) < 2 and not re.search("[,;|\t]", titles[-1].text):
        headings = []  # A title of three words
    has_row_numbers = headings[:1] == [""] and (
        len(headings) > 3 or all(map(END_NAME.fullmatch, headings[1:]))
    )
    entries = read_edges(
        records_of(lines, rows, column_names(headings, rows), has_row_numbers), format, extras
    )
    extras.rows(entries)
    return list(edge_terms(format, entries, 0 if declared_domain(text) else None))
