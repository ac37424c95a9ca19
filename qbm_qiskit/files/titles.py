"""The lines around the terms: telling prose from a named number, or from a damaged term."""

from __future__ import annotations

import re

from .extras import ALTERS, COUNT, DATE, FACTOR, UNIT, Extras
from .tokens import Line
from .written_terms import WrittenTerm

_LETTER = r"[^\W\d_]"
_WORD = re.compile(rf"\b{_LETTER}++\b")
# Dates, sizes, lengths, temperatures, geometries and references, whose numbers need no name.
_KNOWN_FIGURE = re.compile(
    rf"{DATE.pattern}|(?<=\w)  ?\d\d?,? (?:[\d:]{{5,8}} )?(?:19|20)\d\d\b"
    r"|(?<![\d.,])\d++(?: ?[x\N{MULTIPLICATION SIGN}] ?\d++\b(?!\^|-\d))++"
    r"|(?<![\d.,])\d[\d.,]*+ ?(?:[\u00c5\u212b]|A\b|(?i:angstr|bohr))"
    r"|\b\d\d?\.? \w{3,10}\.? (?:19|20)\d\d\b|\bT ?= ?[\d.]++ ?m?K\b|\bS ?= ?\d/2\b|cm\^?-1\b"
    r"|^(?i:geometry) ?[:=]\W*+(?=[A-Z])(?:[^\w=:]|\d|\b[A-Z][a-z]?\b)*+$"
    r"|https?://\S++|(?i:doi: ?)\S++|^Out ?\[\d++\]"
)
# Whole numbers inside a word, as in STO-3G, are part of it. Chinese and Japanese have no spaces.
_NUMBER = re.compile(
    r"[-+]?(?<!\d)(?:\d++[.,]\d++|(?<!\w)\.\d++|(?<!\w)\d++(?=[eE][-+]?\d))(?:[eEdD][-+]?\d++)?"
    rf"|(?<![^\W\u3040-\u9fff])(?<!\w-)[-+]?\d++(?:/\d++)?(?:(?!-?\w)|(?=(?:j|{UNIT})\b))"
)
_SENTENCE_GOES_ON = re.compile(rf"[.:)]? ++(?!(?:{UNIT}|[IXYZ]++\d*+)(?!\w))({_LETTER}++)(?!\d)")
_YEAR_OR_CITATION = re.compile(r"(?:19|20)\d\d\b|(?<= [(\[])\d++[)\]]")
# A heading or a left side such as -J or 2H.
_ALTERED_HEADING = re.compile(
    rf"(?:^|[,;|\t]) *+(?:-{_LETTER}\w*+|\d++[^\W\dDd]) *+(?:[,;|\t=:]|$)"
)
_UNFINISHED = re.compile(r"(?<![-*,;])[-+*]$|^\d[!-~]*+$")
# Cyrillic and Greek have letters that look like Pauli's.
_AS_LATIN = str.maketrans("\u0406\u0425\u0423\u0445\u0443\u0399\u03a7\u03a5\u0396", "IXYxyIXYZ")
_MODEL = re.compile(r"\b(?:mod[eè]l|модель|chain|ring|ladder|lattice|theory|symmetry)", re.I)
_ONLY_PAULIS = re.compile(r"[\W\d]*+[IXYZixyz][\W\dIXYZixyz]*+")


def _could_be_a_term(title: Line, first: WrittenTerm) -> bool:
    """Tell whether a title has an operator like the first term's, and little else."""
    text = title.text.translate(_AS_LATIN)
    width = len(first.letters)
    label = rf"[IXYZ{'ixyz' * (width > 1)}]{{{width}}}(?!{_LETTER})"
    operator = label if first.qubits is None else r"[IXYZ][_(q\[]*+\d"
    if not (found := re.search(rf"(?<!{_LETTER}){operator}", text)):
        return False
    words = [word for word in _WORD.findall(text) if len(word) > 1 and word != found[0]]
    is_within = text[: found.start()].strip() and text[found.end() :].strip()
    is_prose = len(words) > (1 if is_within else 2) or _MODEL.search(text)
    fills_a_cell = any(map(_ONLY_PAULIS.fullmatch, re.split("[,;|\t]", text)))
    return not is_prose or fills_a_cell or "*" in text.strip("* ")


def _judge_numbers(title: Line, extras: Extras) -> None:
    """Pass on each number under its name, unless it is a whole one within a sentence."""
    text = _KNOWN_FIGURE.sub(";", title.text)
    words = [word for word in _WORD.findall(text) if not COUNT.fullmatch(word.lower())]
    is_prose = len(words) > 1 and len("".join(words)) > 4 and not ALTERS.search(text)
    if FACTOR.search(text) or _ALTERED_HEADING.search(text):
        extras.doubt(title.where, title.text[:60].strip(), "may give the terms a sign or a factor")
    end = 0
    for number in _NUMBER.finditer(text):
        before, end = text[end : number.start()], number.end()
        clauses = [clause.strip(" =:\"'.)") for clause in re.split(r"[,;|\t(]", before)]
        name = next(filter(None, reversed(clauses)), title.text[:60].strip())
        is_in_prose = is_prose and not before.rstrip().endswith(("=", ":"))
        if number[0].replace("/", "").isdecimal():
            goes_on = _SENTENCE_GOES_ON.match(text, end)
            noun = goes_on[1].lower() if goes_on else ""
            is_idle = is_in_prose and (noun or _YEAR_OR_CITATION.match(text, number.start()))
            if is_idle and noun.removesuffix("s") not in ("qubit", "term"):
                continue
            name = noun if COUNT.fullmatch(noun) else name
        # In a sentence, "4 qubits" may speak of something else, so it has to match as it is.
        if not is_in_prose:
            extras.size(name, number[0])
        extras.entry(title.where, name, number[0])


def take_footer(lines: list[Line]) -> list[Line]:
    """Remove the last lines that give a name a number. Other words there may be a broken term."""
    footer = []
    while lines and re.fullmatch("w++=[nm]w*+", lines[-1].kinds):
        footer.append(lines.pop())
    return footer[::-1]


def judge_titles(titles: list[Line], first: WrittenTerm | None, extras: Extras) -> None:
    """Refuse a title that could be a damaged term like `first`, and hand on its numbers."""
    for title in titles:
        undated = _KNOWN_FIGURE.sub("", title.text.strip())
        if _UNFINISHED.search(undated) or (first and _could_be_a_term(title, first)):
            raise title.refusal("it may be a damaged term; if it is a title, put # before it")
        if first and first.qubits is None:
            extras.order(title.where, re.split("[:=]", title.text)[0].strip(), title.text)
        _judge_numbers(title, extras)
