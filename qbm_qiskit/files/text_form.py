"""A text of terms: some titles, and then a term in each row, or else one expression."""

from __future__ import annotations

import re
from bisect import bisect
from itertools import pairwise

from .extras import Extras
from .grammar import parse, term_of
from .tables import is_row, read_table
from .titles import judge_titles, take_footer
from .tokens import Line, lines_of, require_one_reading
from .written_terms import WrittenTerm

YAML_DASH = "its dash may be a minus sign or mark a YAML list; write -1 for - 1, or save it as CSV"
_NOT_JOINED = 'it may start another Hamiltonian; keep one, or join the lines by "+ " or "- "'
_PRINTED_PAULI_OP = re.compile(r"SparsePauliOp\(\s*+\[([^][]*+)\],\s*+coeffs=\[([^][]*+)\]\)")
_PRINTED_OBSERVABLE = re.compile(r"<SparseObservable with (\d+ terms?) on (\d+ qubits?):([^<>]*+)>")
_ALTERED_NAME = re.compile(r"^[-+.\d]|[*/]|-$")
_COUNTS = re.compile(r"\s*+(\d{1,18})(?:[\s,;]++(\d{1,18}))?[\s,;]*+")
# The headings that pandas gives columns with no names.
_NUMBERED_COLUMNS = re.compile(r"[\s,;]*+0[\s,;]++1(?:[\s,;]++2)?\s*+")
# These patterns are over the kinds of tokens.
_NAME = re.compile(r"[^=w,]*+w[^=,]*+=")
_LAST_SIGN = re.compile(r"(?<=[^-+,=])(?<![,=][nm])[-+]$")
_ALTERNATE = re.compile(r"\?*+(?:n?((?:on)++)|((?:no)++))")


def _as_pairs(printed: re.Match[str]) -> str:
    labels, numbers = printed[1].split(","), printed[2].split(",")
    if "..." in printed[0] or len(labels) != len(numbers):
        raise ValueError("this printed SparsePauliOp leaves terms out; print its to_list() instead")
    return f"[{','.join(map('({}, {})'.format, labels, numbers))}]"


def _lone_kind(kinds: str) -> str:
    return "n" if kinds.strip(",") in ("n", "m") else "o" if parse(kinds).kind in "LF" else "?"


def _paired(lines: list[Line]) -> list[Line]:
    """Join operators and numbers that stand on alternate lines."""
    found = _ALTERNATE.fullmatch("".join([_lone_kind(line.kinds) for line in lines]))
    first = found.start(found.lastindex or 0) if found else len(lines)
    pairs = zip(lines[first::2], lines[first + 1 :: 2], strict=True)
    return lines[:first] + [Line.of(f"{a.text}\t{b.text}", a.number) for a, b in pairs]


def _named(line: Line) -> tuple[str, Line]:
    """Part a line into a name such as the H of "H = ..." and the rest. "H +=" leaves its sign."""
    if not (match := _NAME.match(line.kinds)):
        return "", line
    end = line.starts()[match.end() - 1]
    name = line.text[:end].strip()
    return name, Line.of("+ " * name.endswith("+") + line.text[end + 1 :].lstrip(" "), line.number)


def _holds_terms(line: Line) -> bool:
    kinds = _named(line)[1].kinds
    completed = kinds + "n" if _LAST_SIGN.search(kinds) else kinds
    return parse(completed).kind in "TSpP" or is_row(line)


def _signs_join(above: Line, line: Line) -> bool:
    return bool(_LAST_SIGN.search(above.kinds)) or line.kinds.startswith(("+", "-"))


def _unreadable(line: Line) -> ValueError:
    advice = "expected Pauli operators and their coefficients, or # before a remark"
    if re.search("b,|,b|[LF]b", line.kinds):
        advice = "a number in brackets may be a negative number"
    elif "..." in line.text:
        advice = "a printed table leaves rows out, so save it in full"
    return line.refusal(advice, parse(line.kinds).start)


def _first_with_terms(lines: list[Line]) -> int:
    start = next((place for place, line in enumerate(lines) if _holds_terms(line)), None)
    if start is None:
        for line in lines:
            if re.search("[LF]", line.kinds):
                raise _unreadable(_named(line)[1])
        raise ValueError(
            "the file holds no qubit operator, as it has no terms with X, Y or Z; map a fermionic "
            "one to qubits first, or for lines of i j value give a format: ising, qubo, maxcut"
        )
    # A sum may open with operators that have no coefficient.
    while start and _signs_join(above := lines[start - 1], lines[start]):
        if re.search("[nmb]", above.kinds) or ("w" in above.kinds and "=" not in above.text[:-1]):
            break
        start -= 1
    return start


def _require_no_yaml(text: str, titles: list[Line], body: list[Line]) -> None:
    above = titles[-1].text if titles else ""
    is_list = len(body) > 1 or above.endswith(":") or re.search("(?m)^---", text)
    if is_list and above[-1:] != "=" and all(line.text.lstrip()[:2] == "- " for line in body):
        raise ValueError(f"{body[0].where}: {YAML_DASH}")


def _without_names(lines: list[Line]) -> tuple[str, list[Line]]:
    """Take off the name of the sum, and any "H +=" below it."""
    first, rest = _named(lines[0])
    if _ALTERED_NAME.search(first):
        raise lines[0].refusal("its left side is more than a name")
    body = [rest]
    for line in lines[1:]:
        name, rest = _named(line)
        if name and not (name.endswith("+") and name.strip(" +") == first.strip(" +")):
            raise line.refusal(f"{name.strip(' +'):.30} may be another operator, or else needs #")
        body.append(rest)
    return first.strip(" +"), body


def _expression(body: list[Line]) -> list[WrittenTerm]:
    """Read lines that signs join into one expression."""
    text = [body[0].text]
    for above, line in pairwise(body):
        if not (_signs_join(above, line) or re.match(r"\s*\+|\s+-", line.text)):
            if damaged := next((each for each in body if not _holds_terms(each)), None):
                raise _unreadable(damaged)
            raise line.refusal(_NOT_JOINED)
        text += "\n" * (line.number - above.number - above.text.count("\n")), line.text
    whole = Line.of("".join(text), body[0].number)
    if _LAST_SIGN.search(whole.kinds):
        raise body[-1].refusal("it ends in a sign, so the file may be cut short")
    if re.fullmatch(r"[LF*@]++[-+]n", whole.kinds):
        raise whole.refusal("its number may be a coefficient or a constant")
    if (parsed := parse(whole.kinds)).kind in "?LF":
        raise _unreadable(whole)
    starts = whole.starts()
    breaks = [match.start() for match in re.finditer("\n", whole.text)]
    terms = []
    for places in parsed.terms:
        number = whole.number + bisect(breaks, starts[max(places, default=0)])
        terms.append(term_of(f"line {number}", whole, places))
    return terms


def _body_terms(titles: list[Line], body: list[Line], extras: Extras) -> list[WrittenTerm]:
    first = body[0].kinds
    shapes = {line.kinds for line in body}
    is_sum = any(kinds.startswith("+") for kinds in shapes) and not first.startswith(("+", "-"))
    are_terms = not is_sum and all(parse(kinds).kind in "Tp" for kinds in shapes)
    is_read = are_terms or (len(body) == 1 and parse(first).kind != "?")
    has_blank_heading = titles and re.match(r'(?:"")?[,;\t]\W*\w', titles[-1].text)
    if (has_blank_heading or not is_read) and all(map(is_row, body)):
        terms = read_table(titles, body, extras)
    elif are_terms:
        terms = [term_of(line.where, line, parse(line.kinds).terms[0]) for line in body]
    else:
        terms = _expression(body)
    # Lines that each add one term to a sum cannot start another Hamiltonian.
    adds_up = _LAST_SIGN.search(first) or (is_sum and parse(first).kind != "S")
    if len(body) > 1 and not adds_up:
        extras.rows(terms)
    return terms


def _judge_counts(line: Line, body: list[Line], terms: list[WrittenTerm], extras: Extras) -> None:
    """Judge a line that counts the qubits and the terms, or one of the two."""
    first, *second = re.findall(r"\d+", line.text)
    if second:
        extras.size("qubits", first)
        extras.entry(line.where, "terms", second[0])
    elif terms[0].qubits is not None and all(each.kinds[0] in "+-m" for each in body):
        raise line.refusal("it may be a constant or a count, so put # before a count")
    if second or int(first) != len(terms):
        extras.entry(line.where, "qubits", first)


def read_text(text: str, extras: Extras) -> list[WrittenTerm]:
    """Read terms in any of the text forms."""
    text = _PRINTED_OBSERVABLE.sub(r"\1, \2\n\3", _PRINTED_PAULI_OP.sub(_as_pairs, text))
    lines = list(lines_of(text))
    footer = take_footer(lines)
    lines = _paired(lines)
    start = _first_with_terms(lines)
    titles = lines[:start]
    if (
        titles
        and titles[-1].text.endswith("=")
        and _ALTERED_NAME.search(titles[-1].text[:-1].strip())
    ):
        raise titles[-1].refusal("its left side is more than a name")
    _require_no_yaml(text, titles, lines[start:])
    name, body = _without_names(lines[start:])
    require_one_reading(body)
    terms = _body_terms(titles, body, extras)
    factors = (
        each
        for line in body
        if "F" in line.kinds
        for each in zip(line.kinds, line.tokens, strict=True)
    )
    if {token[0] for kind, token in factors if kind == "F"} == {"x"}:
        raise body[0].refusal("x may be binary variables, so write X, or i j value for a QUBO")
    # Unless commas part the rows too, 0,1 may be a constant with a decimal comma.
    may_be_a_number = titles and titles[-1].kinds == "n" and "," not in body[0].tokens
    if titles and _NUMBERED_COLUMNS.fullmatch(titles[-1].text) and not may_be_a_number:
        titles.pop()
    if titles and _COUNTS.fullmatch(titles[-1].text):
        _judge_counts(titles.pop(), body, terms, extras)
    judge_titles([*titles, Line.of(name, body[0].number), *footer], terms[0], extras)
    return terms
