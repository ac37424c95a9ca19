"""The one grammar of all text forms: a line is a sum of coefficients and Pauli operators.

    operator = label | factor {[*] factor} | the same in brackets | []
    sum      = {signs [number [* or ,]] operator}       -1*Z0Z1 + 0.5 X0      -1;ZZ
    pairs    = {operator [* or ,] signs number}         ZZ,-1       [('ZZ', -1), ('IX', 0.5)]

The patterns below are over the kinds of `tokens`.
"""

from __future__ import annotations

import re
from itertools import pairwise
from typing import NamedTuple

from .tokens import Token, factor, kinds_of, number, plain, tokens
from .written_terms import WrittenTerm

_PRODUCT = r"F(?:\*?F)*+"
_LISTED = r"F(?:[*,]?F)*+"
_OPERATOR = rf"(?:L|{_PRODUCT}|\((?:L|{_LISTED},?|)\)|\[(?:L|{_LISTED}|)\])"
_SUMMAND = re.compile(
    rf",*+(?P<signs>s*+)(?:(?P<number>n)(?P<link>[*,]*+))?(?P<operator>{_OPERATOR})?"
)
_PAIR = re.compile(
    rf"[,(\[]*?(?P<operator>{_OPERATOR})(?P<link>[*,]*+)(?P<signs>s?)(?P<number>n)[)\]]*+"
)
_TURNED_PAIR = re.compile(
    rf"[,(\[]*+(?P<signs>s?)(?P<number>n)(?P<link>,)(?P<operator>{_OPERATOR})[)\]]*+"
)
_END = re.compile(r",*+(s?),*+$")
ONLY_AN_OPERATOR = re.compile(rf",*+{_OPERATOR},*+")
ONLY_A_NUMBER = re.compile(r",*+s?n,*+")


class Parsed(NamedTuple):
    """The terms of a line.

    Attributes:
        terms: In order.
        numbers: The token of each coefficient that was written out.
        starts_with_sign: Whether it could continue a sum.
        starts_whole: Whether its first term has both a coefficient and an operator.
        last_sign: A sign at its end, which belongs to the next line's first term.
    """

    terms: list[WrittenTerm]
    numbers: list[Token]
    starts_with_sign: bool
    starts_whole: bool
    last_sign: str


def _matches(
    pattern: re.Pattern[str], kinds: str
) -> tuple[list[re.Match[str]], re.Match[str]] | None:
    """Cover all the kinds with this pattern, but for separators and a sign at the end."""
    found = []
    position = 0
    while not (end := _END.match(kinds, position)):
        match = pattern.match(kinds, position)
        if match is None or not (match["number"] or match["operator"]):
            return None
        found.append(match)
        position = match.end()
    return (found, end) if found else None


def _is_whole(match: re.Match[str]) -> bool:
    return bool(match["number"] and match["operator"])


def _is_sum(matches: list[re.Match[str]]) -> bool:
    """Require a sign, or else a whole term on both sides, wherever two summands meet."""
    for before, after in pairwise(matches):
        are_whole = _is_whole(before) and _is_whole(after)
        if not (after["signs"] or are_whole):
            return False
    constants = [match for match in matches if not match["operator"]]
    return len(constants) < len(matches) and not any(match["link"] for match in constants)


def _term(where: str, found: list[Token], match: re.Match[str]) -> WrittenTerm:
    def part(name: str) -> list[Token]:
        return found[slice(*match.span(name))]

    signs = [token.text for token in part("signs")]
    value = 1 + 0j
    for token in part("number"):
        is_in_a_table = "," in match["link"] or match.re is _PAIR
        if is_in_a_table and re.fullmatch(r"\([^-+jJ]*\)", token.text):
            raise ValueError(
                f"{where}: {token.text} may be a negative number; write it without brackets"
            )
        # In -1+2j the sign belongs to the real part alone.
        is_bare = bool(signs) and not token.text.endswith(")")
        value = number(signs.pop() + token.text if is_bare else token.text)
    value *= (-1) ** signs.count("-")
    for token in part("operator"):
        if token.kind == "L":
            return WrittenTerm(where, value, token.text.upper().removesuffix("()"))
    factors = [factor(token.text) for token in part("operator") if token.kind == "F"]
    return WrittenTerm(
        where, value, "".join(letter for letter, _ in factors), [q for _, q in factors]
    )


def parse(where: str, found: list[Token]) -> Parsed | None:
    """Read a line, or return None if it is no sum of terms.

    Raises:
        ValueError: It can be read in two ways.
    """
    kinds = kinds_of(found)
    for pattern in (_PAIR, _SUMMAND, _TURNED_PAIR):
        covered = _matches(pattern, kinds)
        if covered is None or (pattern is _SUMMAND and not _is_sum(covered[0])):
            continue
        matches, end = covered
        if pattern is _PAIR:
            if end[1]:
                return None  # Some spreadsheets write a negative number as 1.5-.
            for match in matches:
                _require_attached_sign(where, found, match)
        numbers = [found[match.start("number")] for match in matches if match["number"]]
        last_sign = found[end.start(1)].text if end[1] else ""
        terms = [_term(where, found, match) for match in matches]
        starts_with_sign = kinds.lstrip(",").startswith("s")
        return Parsed(terms, numbers, starts_with_sign, _is_whole(matches[0]), last_sign)
    return None


def lone_operator(text: str) -> WrittenTerm | None:
    """Read a label or a product of factors that has no coefficient."""
    found = tokens(plain(text))
    parsed = parse("", found) if ONLY_AN_OPERATOR.fullmatch(kinds_of(found)) else None
    return parsed.terms[0] if parsed else None


def lone_term(where: str, text: str) -> WrittenTerm | None:
    """Read a text that is one coefficient and one operator."""
    parsed = parse(where, tokens(plain(text))) if starts_as_a_sum(text) else None
    is_one = parsed and len(parsed.terms) == 1 and parsed.starts_whole and "," not in text
    return parsed.terms[0] if parsed and is_one and not parsed.last_sign else None


def starts_as_a_sum(text: str) -> bool:
    """Tell from its start whether a text is likely to be a sum of Pauli terms."""
    start = text[:200]
    kinds = kinds_of(tokens(plain(start)))
    has_term = re.search(r"n\*?[(\[]?[LF]|[LF]s[LF]|n\[\]", kinds)
    is_fermionic = "^" in start
    return bool(has_term and re.search(r"[IXYZ\[]", start)) and not is_fermionic


def _require_attached_sign(where: str, found: list[Token], match: re.Match[str]) -> None:
    if match["signs"] and not match["link"]:
        sign, value = found[match.start("signs") : match.end("number")]
        if sign.end < value.end - len(value.text):
            raise ValueError(
                f"{where}: {sign.text} {value.text} may be a coefficient or a constant; "
                "put a coefficient before its operator"
            )
