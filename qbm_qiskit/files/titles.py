"""Telling a title, which may be skipped, from a line that could be part of the Hamiltonian."""

from __future__ import annotations

import re
from typing import NamedTuple

from .grammar import ONLY_A_NUMBER
from .names import (
    CONSTANT_NAME,
    FACTOR_NAME,
    QUBIT_COUNT_NAME,
    TERM_COUNT_NAME,
    names_another_order,
)
from .tokens import Line, Token, kinds_of, tokens
from .written_terms import is_label

_NUMBER_BY_OPERATOR = re.compile(r"n[*,(\[]*+([LF])|([LF])[*,)\]s]*+n|\[(F)|n,*+\[\]()")
_RULE = re.compile(r"[-*=]{2,}")
_HAMILTONIAN_IS = re.compile(r"(?:\bH|\bH_\w+|(?i:ham\w*|op\w*))\s*+[=:](.*)")
# A product with an operator, or a sign or factor that waits for the next line.
_ARITHMETIC = re.compile(r"\*[LF]|[LF]\*|[s*](?:w?[(\[]++)?$|n[(\[]++$")
_COUNT = re.compile(
    rf"(?:{QUBIT_COUNT_NAME.pattern})\s*[=:]\s*(?P<qubits>\d{{1,18}})"
    rf"|(?:{TERM_COUNT_NAME.pattern})\s*[=:]\s*(?P<terms>\d{{1,18}})"
    r"|(?P<qubits_first>\d{1,18}) qubits?|(?P<terms_first>\d{1,18}) (?:pauli )?terms?",
    re.I,
)
_AROUND_COUNTS = re.compile(r"(?:[\s,;:.]|hamiltonian|with|and|on|of)*+", re.I)
_NAMES_A_MODEL = re.compile(r"\b(?:model|chain|ring|ladder|lattice|theory|symmetry)\b", re.I)
_NO_NUMBER = re.compile(r"(?:nan|inf)j?|none|null", re.I)
_OPENS_A_CALL = re.compile(r"(\w++)\(\W*+$")
_ADDS_UP = re.compile(r"sum|list$|operator|observable|hamiltonian|pauli|array|dict", re.I)
_OPENS_WITH_A_COEFFICIENT = re.compile(r"[-+]\S|[-+]? ?\d*[.,]\d|[-+] \d")


def holds_a_term(found: list[Token], width: int | None) -> bool:
    """Tell whether words that would be skipped have an operator beside a number."""
    kinds = kinds_of(found)
    for start in range(len(kinds)):
        if match := _NUMBER_BY_OPERATOR.match(kinds, start):
            labels = [t.text for t in found[start : match.end()] if t.kind == "L"]
            numbers = [t.text for t in found[start : match.end()] if t.kind == "n"]
            is_plain_count = (
                all(map(str.isdigit, numbers)) and "s" not in kinds[max(start - 1, 0) : match.end()]
            )
            # The x of "3 x 3" and the XY of "XY 2024" are no terms, unless labels are so short.
            if not labels or width in (None, len(labels[0])) or not is_plain_count:
                return True
    return False


def _could_be_damaged(line: Line, width: int, first_term: Line | None) -> bool:
    """Tell whether a title looks like a term. `first_term` is given if it comes right after."""
    if _NAMES_A_MODEL.search(line.text) and "n" not in line.kinds:
        return False
    words = [token for token in line.tokens if token.kind in "wLF"]
    others = sum(word.kind == "w" and not _NO_NUMBER.fullmatch(word.text) for word in words)
    if others <= 1 and any(word.kind == "L" and len(word.text) == width for word in words):
        return True
    if others <= 2 and "F" in line.kinds and not width:
        return True
    for delimiter in set(",;\t") & set(line.text) & set(first_term.text if first_term else ""):
        cells = line.text.strip(delimiter).split(delimiter)
        for cell in cells[0].strip('" '), cells[-1].strip('" '):
            is_number = ONLY_A_NUMBER.fullmatch(kinds_of(tokens(cell)))
            is_product = set(kinds_of(tokens(cell))) == {"F"} and cell.isupper()
            if is_number or is_product or (is_label(cell) and len(cell) == width):
                return True
    letters = "".join(word.text for word in words)
    resembles_paulis = 2 * len(re.findall(r"[IXYZixyz\d]", letters)) >= len(letters)
    return ("n" in line.kinds or "F" in line.kinds) and resembles_paulis


def _could_open_the_sum(line: Line, first_term: Line | None) -> bool:
    """Tell whether a title could be a constant, a factor, or a term in another notation."""
    text = _RULE.sub(" ", line.text).strip()
    kinds = kinds_of(tokens(text))
    if _ARITHMETIC.search(kinds) or _OPENS_WITH_A_COEFFICIENT.match(text):
        return True
    if (call := _OPENS_A_CALL.search(text)) and not _ADDS_UP.search(call[1]):
        return True
    is_continued = first_term is not None and first_term.text.startswith(("+", "- "))
    if named := _HAMILTONIAN_IS.search(text):
        value = kinds_of(tokens(named[1])).lstrip("([")
        return value.startswith(("s", "n")) or (is_continued and value == "w")
    is_named = CONSTANT_NAME.search(text) or FACTOR_NAME.search(text)
    return "n" in kinds and bool(is_named or (is_continued and kinds[-1] == "n"))


class Counts(NamedTuple):
    """What a title says of the size."""

    line: Line
    qubits: int | None
    terms: int | None


def counts_in(line: Line) -> Counts | None:
    """Read a title that only counts, as "num_qubits = 6" or "3 qubits, 5 terms" do."""
    rest, found = _COUNT.subn("", line.text)
    if not (found and _AROUND_COUNTS.fullmatch(rest)):
        return None
    numbers = {
        str(match.lastgroup).removesuffix("_first"): int(match[str(match.lastgroup)])
        for match in _COUNT.finditer(line.text)
    }
    return Counts(line, numbers.get("qubits"), numbers.get("terms"))


def require_titles(titles: list[Line], first_term: Line, width: int) -> None:
    """Refuse a line above the terms that may be more than a title. Labels have this width."""
    for line in titles:
        following = first_term if line is titles[-1] else None
        if (
            holds_a_term(line.tokens, width)
            or _could_be_damaged(line, width, following)
            or _could_open_the_sum(line, following)
            or (width and names_another_order(line.text))
        ):
            raise line.refusal("; if it is a title, put # before it")
