"""Lines of terms, from the ways in which tables and printed objects lay them out."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .grammar import ONLY_A_NUMBER, ONLY_AN_OPERATOR, parse
from .tokens import Line, has_blank_heading, plain, without_comments

YAML_DASH = "its dash may be a minus sign or mark a YAML list; save the terms as JSON or CSV"
_PRINTED_PAULI_OP = re.compile(
    r"(.*)SparsePauliOp\(\s*\[(.*?)\],\s*coeffs=\[(.*)\]\)\s*", re.DOTALL
)
_PRINTED_OBSERVABLE = re.compile(
    r"(?s:(.*))<SparseObservable\s+with\s+(\d+)\s+terms?\s+on\s+(\d+)\s+qubits?:(.*)>\s*"
)
_COMPLEX_HEADINGS = re.compile(
    r"(?<![a-z])re(?:al)?(?![a-z]).*[\s,;_\"]im(?:ag(?:inary)?)?\W*$", re.I
)
_COMPLEX_CELLS = re.compile(
    r"(?<![^\s,;])([-+]?[\d.][-+\d.eE]*+)[\s,;]++([-+]?)([\d.][-+\d.eE]*+)$"
)


def term_lines(text: str) -> list[Line]:
    """Return the lines that hold more than punctuation, each with whole terms or a title.

    Raises:
        ValueError: The text is cut short, holds several lists, or is YAML.
    """
    text = without_comments(text)
    _require_closed(text)
    if printed := _printed_lines(text):
        return printed
    lines = _lines(text)
    _require_one_list(lines)
    for line in lines:
        if re.match(r"\.\.\.?(?:\s+\.\.\.)+$", line.text):
            raise ValueError(f"{line.where}: this printed table leaves rows out; use its to_csv()")
        if re.match(r"- +-[\d.]", line.text):
            raise ValueError(f"{line.where}: {YAML_DASH}")
    return _paired(_with_complex_cells(_without_index(_content(lines))))


def _lines(text: str) -> list[Line]:
    numbered = enumerate(text.split("\n"), 1)
    return [Line.of(f"line {number}", plain(line).strip()) for number, line in numbered]


def _content(lines: list[Line]) -> list[Line]:
    kept = (line for line in lines if line.kinds.strip(",()[]") or "[]" in line.kinds)
    return [line for line in kept if not re.fullmatch("-{3,}", line.text)]


def _require_closed(text: str) -> None:
    """A printed list that was cut short shows it only by its brackets."""
    if sum(map(text.count, "([{")) > sum(map(text.count, ")]}")):
        last = text.rstrip().count("\n") + 1
        raise ValueError(f"line {last}: a bracket is not closed, so the file seems to be cut short")


@dataclass
class _Bracket:
    """An open bracket, the kinds of the tokens right inside it, and the terms further in."""

    where: str
    text: str
    kinds: str = ""
    holds_pairs: bool = False
    holds_a_list: bool = False


def _require_one_list(lines: list[Line]) -> None:
    """Refuse a second bracketed list of terms, such as a loop over Hamiltonians prints."""
    opened = [_Bracket("", "")]
    lists = 0
    for line in lines:
        for token in line.tokens:
            if token.kind in "([":
                opened.append(_Bracket(line.where, token.text))
            elif token.kind not in ")]" and len(opened) > 1:
                opened[-1].kinds += token.kind
            elif len(opened) > 1:
                inner = opened.pop()
                numbers = 0 if "w" in inner.kinds else inner.kinds.count("n")
                has_operator = not {"L", "F"}.isdisjoint(inner.kinds)
                is_list = inner.holds_pairs or (has_operator and numbers > (inner.text != "{"))
                lists += is_list and not inner.holds_a_list
                if lists > 1:
                    raise ValueError(
                        f"{inner.where} opens a second list of terms; keep one Hamiltonian, or "
                        "save them as JSON and pick one with --key"
                    )
                opened[-1].holds_a_list |= is_list or inner.holds_a_list
                opened[-1].holds_pairs |= has_operator and numbers > 0
                opened[-1].kinds += "F" * (has_operator and not numbers)


def _without_index(lines: list[Line]) -> list[Line]:
    """Drop the row numbers of pandas and R. Under a blank heading they may be in any order."""
    body = [line for line in lines if re.match(r'"?\d+"?[,;\s]', line.text)]
    if not (body and len(body) < len(lines) and body == lines[-len(body) :]):
        return lines
    indices, rests = zip(
        *(re.split(r"[,;\s]", each.text, maxsplit=1) for each in body), strict=True
    )
    stripped = [Line.of(line.where, rest) for line, rest in zip(body, rests, strict=True)]
    is_unnamed = has_blank_heading(lines[-len(body) - 1].text)
    numbers = [int(index.strip('"')[:18]) for index in indices]
    is_counting = numbers in (list(range(len(body))), list(range(1, len(body) + 1)))
    is_unreadable = not all(parse(line.where, line.tokens) for line in body)
    is_index = is_counting + is_unnamed + is_unreadable >= 2
    return lines[: -len(body)] + stripped if is_index else lines


def _with_complex_cells(lines: list[Line]) -> list[Line]:
    """Join the last two columns, if their headings call them the real and imaginary parts."""
    if not (lines and _COMPLEX_HEADINGS.search(lines[0].text)):
        return lines

    def joined(cells: re.Match[str]) -> str:
        return f"({cells[1]}{cells[2] or '+'}{cells[3]}j)"

    return [Line.of(line.where, _COMPLEX_CELLS.sub(joined, line.text)) for line in lines]


def _paired(lines: list[Line]) -> list[Line]:
    """Join operators and numbers that stand on alternate lines."""
    shapes = "".join(
        "o"
        if ONLY_AN_OPERATOR.fullmatch(line.kinds)
        else "n"
        if ONLY_A_NUMBER.fullmatch(line.kinds)
        else "?"
        for line in lines
    )
    found = re.fullmatch(r"\?*+n?((?:on)++)", shapes) or re.fullmatch(r"\?*+((?:no)++)", shapes)
    if found is None:
        return lines
    first = found.start(1)
    pairs = zip(lines[first::2], lines[first + 1 :: 2], strict=True)
    return lines[:first] + [Line.of(a.where, f"{a.text}\t{b.text}") for a, b in pairs]


def _printed_lines(text: str) -> list[Line] | None:
    """Return a line for each term, if this is how Python prints one of Qiskit's operators."""
    if text.count("<SparseObservable") + text.count("coeffs=[") != 1:
        return None
    if match := _PRINTED_OBSERVABLE.fullmatch(text):
        *titles, own = _lines(match[1])
        counts = f"{match[3]} {match[2]}"
        printed = [Line.of(own.where, counts), Line.of(own.where, match[4].strip())]
        return _content([*titles, own]) + printed
    if not (match := _PRINTED_PAULI_OP.fullmatch(text)):
        return None
    labels, numbers = (re.sub(r"\s+", " ", part).split(",") for part in match.group(2, 3))
    if "..." in match[2] + match[3] or len(labels) != len(numbers):
        raise ValueError("this printed SparsePauliOp leaves terms out; print its to_list() instead")
    pairs = enumerate(zip(labels, numbers, strict=True), 1)
    return _content(_lines(match[1])) + [Line.of(f"term {k}", f"{a}\t{b}") for k, (a, b) in pairs]
