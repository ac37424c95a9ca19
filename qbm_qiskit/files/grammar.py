"""The one grammar of all text forms, written over the kinds of `tokens`.

The inside of each bracket is read first, and then stands as one token of the kind that it makes:

    F  a product of factors     T  one term     S  a sum     p  one pair     P  a list of terms

A whole line is read like the inside of a bracket.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from .caching import cached_per_file
from .tokens import MAX_DEPTH, Line, cell_of, factors_of, value_of
from .written_terms import WrittenTerm

_NUMBER = "[nmb]"
_OPERATOR = r"(?:L|F(?:[*@]?F)*+)"
_OPERAND = rf"(?:S|(?:{_OPERATOR}|T)(?:[*@](?:{_OPERATOR}|T))*+)"
# Only a product sign multiplies a bracket that has numbers of its own.
_PRODUCT = rf"(?:{_NUMBER}(?:\*|(?=[LF])))?{_OPERAND}(?:\*{_NUMBER})?"
# A last number such as the -1 of "2 Z0 -1" may be a further column.
_CONSTANT = rf"(?!(?<=[^-+])m$){_NUMBER}"
_SUMMAND = rf"[-+]{{0,2}}(?:{_PRODUCT}|{_CONSTANT})"
# Each form is one pattern, repeated: the kind that one of them makes, and that of several.
_FORMS = (
    ("F", "F", r"^F(?:[*@,]?F)*+$"),  # Z0 Z1, or Zq[0], Zq[1]
    ("p", "P", rf"{_OPERATOR}(?:[,=]++[-+]?)?[nm],*+"),  # ZZ, -1
    ("p", "P", rf"[-+]?[nm][,=]++{_OPERATOR},*+"),  # -1; ZZ
    ("p", "P", r"p,*+"),  # ('ZZ', -1), ('IX', 0.5)
    ("P", "P", r"^P$"),
    ("T", "S", rf"(?:^(?=.*[LFTS])|(?!^)(?=[-+m])){_SUMMAND}"),  # -1 ZZ + 0.5 * IX
    ("T", "P", rf"[-+]{{0,2}}{_NUMBER}\*?{_OPERATOR}(?:,++|$)"),  # -1 * ZZ, 0.5 * IX
)
_PATTERNS = [(one, several, re.compile(pattern)) for one, several, pattern in _FORMS]


class Parsed(NamedTuple):
    """What some tokens make.

    Attributes:
        kind: One of those above, or ? if they make nothing.
        start: The place of the first token, or of the one at which the reading stopped.
        terms: For each term, the places of the tokens whose product it is.
    """

    kind: str
    start: int
    terms: list[list[int]]


def _multiplied(parts: list[Parsed]) -> list[list[int]]:
    """Multiply out parts of which one at most has several terms."""
    shared = [place for part in parts if len(part.terms) == 1 for place in part.terms[0]]
    several: list[list[int]] = next((part.terms for part in parts if len(part.terms) > 1), [[]])
    return [shared + term for term in several]


def _reduced(parts: list[Parsed], start: int) -> Parsed:
    """Read parts that hold no brackets, by the first form that covers them."""
    all_kinds = "".join(part.kind for part in parts)
    kinds = all_kinds.strip(",")
    parts = parts[len(all_kinds) - len(all_kinds.lstrip(",")) :]
    if kinds in ("", "L"):
        return Parsed(kinds or "F", start, _multiplied(parts))
    furthest = 0
    for one, several, pattern in _PATTERNS:
        terms = []
        end = 0
        while match := pattern.match(kinds, end):
            terms += _multiplied(parts[end : match.end()])
            end = match.end()
        if end == len(kinds):
            return Parsed(one if len(terms) == 1 else several, start, terms)
        furthest = max(furthest, end)
    return Parsed("?", parts[furthest].start, [])


@cached_per_file
def parse(kinds: str) -> Parsed:
    """Read a line from its kinds alone, so that lines of one shape need only one reading."""
    levels: list[list[Parsed]] = [[]]
    for place, kind in enumerate(kinds):
        part = Parsed(kind, place, [[place]] if kind in "-nmbLF" else [])
        if kind in "([{":
            levels.append([part])
            if len(levels) > MAX_DEPTH:
                break
            continue
        if len(levels) > 1 and levels[-1][0].kind + kind in ("()", "[]", "{}"):
            opening, *inside = levels.pop()
            part = _reduced(inside, opening.start)
            if part.kind == "?":
                return part
            # A dictionary or a list of a single pair is a whole Hamiltonian.
            if part.kind == "p" and (kind == "}" or inside[0].kind == "p"):
                part = part._replace(kind="P")
        levels[-1].append(part)
    return _reduced(levels[0], 0) if len(levels) == 1 else levels[-1][0]._replace(kind="?")


def term_of(where: str, line: Line, places: list[int]) -> WrittenTerm:
    """Multiply these tokens of a line."""
    coefficient = 1 + 0j
    labels = []
    letters = ""
    qubits: list[int] = []
    for place in places:
        kind, token = line.kinds[place], line.tokens[place]
        if kind == "L":
            labels.append(token.upper().removesuffix("()"))
        elif kind == "F":
            own_letters, own_qubits = factors_of(token)
            letters += own_letters
            qubits += own_qubits
        else:
            coefficient *= -1 if kind == "-" else value_of(token)
    if not labels:
        return WrittenTerm(where, coefficient, letters, tuple(qubits))
    if letters or len(labels) > 1:
        raise ValueError(f"{where}: the label {labels[0]:.60} is multiplied by another operator")
    return WrittenTerm(where, coefficient, labels[0])


def starts_as_a_sum(text: str) -> bool:
    """Tell from its start whether a text is likely to be a sum of Pauli terms."""
    start = text[:200]
    has_term = re.search(r"[nmb]\*?[(\[]?[LF]|[LF][-+][LF]|[nmb]\[\]", cell_of(start).kinds)
    is_fermionic = "^" in start
    return bool(has_term and re.search(r"[IXYZ\[]", start)) and not is_fermionic
