"""A text of terms: its titles, remarks and counts, and the checks that span its lines.

A title may stand above the terms. A line that holds a term, or could be a damaged one, is never
skipped.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from qiskit.quantum_info import SparseObservable

from .grammar import Parsed, parse
from .layouts import YAML_DASH, term_lines
from .number_lists import FORMATS, is_number_list
from .titles import Counts, counts_in, holds_a_term, require_titles
from .tokens import Line, Token, kinds_of, require_one_reading
from .written_terms import WrittenTerm, is_label, operator_of

_COUNTS = re.compile(r"(\d{1,18})(?:[\s,;]+(\d{1,18}))?[\s,;]*")
_ALTERED_NAME = re.compile(r"^[-+.\d]|[*/]|-$")


def _name_of(line: Line) -> str:
    """Return the H of "H = ..." or of "H += ..."."""
    return line.text.partition("=")[0].strip(" +")


def _read(line: Line, first: Line | None) -> Parsed | None:
    """Read a line whole, or after a name such as "H =", or before a column of remarks.

    `first` is the earliest line above that held terms.
    """
    found = line.tokens
    if parsed := parse(line.where, found):
        return parsed
    for place, token in enumerate(found):
        before = found[:place]
        after = found[place + 1 :]
        if token.text in "=:" and "w" in kinds_of(before) and "w" not in kinds_of(after):
            name = line.text[: token.end - 1].strip()
            is_name = not (holds_a_term(before, None) or _ALTERED_NAME.search(name))
            parsed = parse(line.where, after) if is_name else None
            if parsed and first and not (name.endswith("+") and _name_of(line) == _name_of(first)):
                raise ValueError(
                    f"{line.where}: {name.strip(' +'):.30} may be another operator; keep one"
                )
            return parsed
        if token.text in ",;\t" and _starts_a_remark(kinds_of(before[-1:]), kinds_of(after[:2])):
            return _before_a_remark(line, before, after, line.text[token.end :].replace('"', ""))
    return None


def _starts_a_remark(before: str, after: str) -> bool:
    """Tell from the kinds of tokens. A label may open one, as in "ZZ,-1,ZZ coupling"."""
    return after.startswith("w") or (before.endswith("n") and after.startswith("Lw"))


def _before_a_remark(
    line: Line, before: list[Token], after: list[Token], remark: str
) -> Parsed | None:
    cells = re.split(r"[,;\t]", remark)
    is_data = any(is_label(cell) or re.match(r"\s*[-+(.]*\d", cell) for cell in cells)
    parsed = None if is_data or holds_a_term(after, None) else parse(line.where, before)
    if not (parsed and parsed.numbers):
        return None
    return parsed._replace(terms=[term._replace(remark=remark.strip()) for term in parsed.terms])


def _require_paulis(read: list[tuple[Line, Parsed]]) -> None:
    letters = {token.text[0] for line, _ in read for token in line.tokens if token.kind == "F"}
    if letters == {"x"}:
        raise ValueError(
            f"{read[0][0].where}: its x may be binary variables; write X for Pauli operators, or "
            "give a QUBO as lines of i j value"
        )


def _require_one_block(read: list[tuple[Line, Parsed]]) -> None:
    """Refuse the same operators again after a gap, as a scan over some parameter writes them."""
    blocks: list[tuple[Line, list[WrittenTerm]]] = []
    number = -1
    for line, parsed in read:
        previous, number = number, int(line.where.split()[1])
        if number > previous + 1:
            blocks.append((line, []))
        blocks[-1][1].extend(parsed.terms)
    if len(blocks) == 1:
        return
    seen: set[object] = set()
    for line, terms in blocks:
        operators = {term.factors for term in terms}
        if len(operators & seen) >= max(2, min(len(operators), len(seen)) / 2):
            raise ValueError(
                f"{line.where}: the same operators start again, so this may be another "
                "Hamiltonian; keep one, or close the gap if they are to be added up"
            )
        seen |= operators


def _check_decimal_marks(read: list[tuple[Line, Parsed]]) -> None:
    numbers = [(line, value) for line, parsed in read for value in parsed.numbers]
    for line, value in numbers:
        is_bare_comma = "," in value.text and line.text[value.end : value.end + 1] not in ('"', "'")
        if is_bare_comma and any(token.text == "," for token in line.tokens):
            raise line.refusal()
    has_semicolons = any(";" in line.text for line, _ in read)
    require_one_reading([(line.where, value.text) for line, value in numbers], has_semicolons)


def _joined_terms(read: list[tuple[Line, Parsed]]) -> Iterator[WrittenTerm]:
    """Carry a sign from one line to the next, and refuse a term that is not all on one."""
    sign = ""
    for place, (line, parsed) in enumerate(read):
        first, *others = parsed.terms
        continues = place + 1 < len(read) and read[place + 1][1].starts_with_sign
        is_in_a_sum = sign or parsed.starts_with_sign or parsed.last_sign or others or continues
        if not (parsed.numbers or is_in_a_sum or "[" in line.kinds):
            raise line.refusal("; it has no coefficient")
        if place and not (sign or parsed.starts_with_sign or parsed.starts_whole):
            raise ValueError(
                f"{line.where} may continue the last term of the line above; "
                "join the two, or start it with a sign"
            )
        yield first._replace(coefficient=-first.coefficient) if sign == "-" else first
        yield from others
        sign = parsed.last_sign
    if sign:
        raise ValueError(
            f"{line.where}: the last term ends in {sign}, so the file seems to be cut short"
        )


def _counted(line: Line, terms: list[WrittenTerm]) -> SparseObservable:
    """Build the operator, and hold it to a line that counts its qubits and terms."""
    qubits, *count = (int(token) for token in re.findall(r"\d+", line.text))
    is_term_count = not count and qubits == len(terms)
    operator = operator_of(terms, 1 if is_term_count else qubits)
    if not is_term_count and (operator.num_qubits != qubits or count not in ([], [len(terms)])):
        raise ValueError(
            f"{line.where}: {line.text} should count the qubits and the terms, "
            f"which are {operator.num_qubits} and {len(terms)}"
        )
    return operator


def _require_counts(stated: Counts, operator: SparseObservable) -> None:
    # A count of terms may leave out the constant.
    is_short = operator.num_terms < (stated.terms or 0)
    if is_short or stated.qubits not in (None, operator.num_qubits):
        raise ValueError(
            f"{stated.line.where} says {stated.line.text!r:.60}, but there are "
            f"{operator.num_qubits} qubits and {operator.num_terms} terms"
        )


def _could_be_a_constant(counts: Line, read: list[tuple[Line, Parsed]]) -> bool:
    """Tell whether a line of counts could as well begin the sum below it."""
    first, parsed = read[0]
    is_signed_sum = all(each.starts_with_sign for _, each in read) and parsed.terms[0].qubits
    return counts.text.isdigit() and bool(is_signed_sum or first.text[:2] in ("+ ", "- "))


def _titles_and_terms(lines: list[Line]) -> tuple[list[Line], list[tuple[Line, Parsed]]]:
    """Part the lines at the first that holds terms. Every line below it has to hold terms too."""
    titles = []
    read: list[tuple[Line, Parsed]] = []
    for line in lines:
        if parsed := _read(line, read[0][0] if read else None):
            read.append((line, parsed))
        elif read:
            is_prose = "w" in line.kinds and not {"L", "F"} & set(line.kinds)
            raise line.refusal("; if it is a remark, put # before it" if is_prose else "")
        else:
            titles.append(line)
    return titles, read


def _without_terms(text: str, lines: list[Line]) -> ValueError:
    if not lines:
        return ValueError("there are no terms")
    if is_number_list(text):
        return ValueError(
            f"this is a list of numbers; give its format, one of {', '.join(FORMATS)}"
        )
    return next((line for line in lines if "n" in line.kinds), lines[-1]).refusal()


def read_text(text: str, least_qubits: int = 1) -> SparseObservable:
    """Read terms in any of the text forms."""
    titles, read = _titles_and_terms(term_lines(text))
    if not read:
        raise _without_terms(text, titles)
    _check_decimal_marks(read)
    _require_paulis(read)
    _require_one_block(read)
    first = read[0][0]
    if titles and titles[-1].text.endswith(":") and all(each.text[:2] == "- " for each, _ in read):
        raise ValueError(f"{first.where}: {YAML_DASH}")
    terms = list(_joined_terms(read))
    counts = titles.pop() if titles and _COUNTS.fullmatch(titles[-1].text) else None
    if counts and _could_be_a_constant(counts, read):
        raise ValueError(
            f"{counts.where} may be a constant or a count; if a count, put # before it"
        )
    stated = list(filter(None, map(counts_in, titles)))
    titles = [line for line in titles if not counts_in(line)]
    require_titles(titles, first, len(terms[0].letters) if terms[0].qubits is None else 0)
    size = max([least_qubits, *(each.qubits or 1 for each in stated)])
    operator = _counted(counts, terms) if counts else operator_of(terms, size)
    for each in stated:
        _require_counts(each, operator)
    return operator
