"""A text of terms: its titles, remarks and counts, and the checks that span its lines.

A title may stand above the terms. A line that holds a term, or could be a damaged one, is never
skipped.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from qiskit.quantum_info import SparseObservable

from .grammar import ONLY_A_NUMBER, ONLY_AN_OPERATOR, Parsed, parse
from .number_lists import FORMATS, is_number_list
from .titles import holds_a_term, require_titles
from .tokens import Line, kinds_of, plain, require_one_reading, without_comments
from .written_terms import WrittenTerm, is_label, operator_of

_COUNTS = re.compile(r"(\d{1,18})(?:[\s,;]+(\d{1,18}))?[\s,;]*")
_ALTERED_NAME = re.compile(r"^[-+.\d]|[*/]|-$")
_PRINTED_PAULI_OP = re.compile(
    r"(.*)SparsePauliOp\(\s*\[(.*?)\],\s*coeffs=\[(.*)\]\)\s*", re.DOTALL
)
_PRINTED_OBSERVABLE = re.compile(
    r"\s*<SparseObservable with (\d+) terms? on (\d+) qubits?: (.*)>\s*"
)


def _content(text: str) -> list[Line]:
    """Return the lines that hold more than punctuation and comments."""
    contents = [plain(line).strip() for line in without_comments(text).split("\n")]
    lines = [Line.of(f"line {number}", line) for number, line in enumerate(contents, 1)]
    return [line for line in lines if line.kinds.strip(",()[]") or "[]" in line.kinds]


def _require_closed(text: str) -> None:
    """A printed list that was cut short shows it only by its brackets."""
    content = without_comments(text)
    if sum(map(content.count, "([{")) > sum(map(content.count, ")]}")):
        last = text.rstrip().count("\n") + 1
        raise ValueError(f"line {last}: a bracket is not closed, so the file seems to be cut short")


def _without_index(lines: list[Line]) -> list[Line]:
    """Drop the row numbers that pandas writes."""
    body = [line for line in lines if re.match(r"\d+[,;\t ]", line.text)]
    rests = [re.split(r"[,;\t ]", line.text, maxsplit=1) for line in body]
    is_indexed = [index for index, _ in rests] == list(map(str, range(len(body))))
    if not (is_indexed and body and len(body) < len(lines) and body == lines[-len(body) :]):
        return lines
    stripped = [Line.of(line.where, rest) for line, (_, rest) in zip(body, rests, strict=True)]
    has_blank_heading = lines[-len(body) - 1].text.startswith((",", ";", '"",', '"";'))
    is_unreadable = not all(parse(line.where, line.tokens) for line in body)
    return lines[: -len(body)] + stripped if has_blank_heading or is_unreadable else lines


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


def _read(line: Line, is_first: bool) -> Parsed | None:
    """Read a line whole, or after a name such as "H =", or before a column of remarks."""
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
            if parsed and not (is_first or name.endswith("+")):
                raise ValueError(f"{line.where}: {name:.30} may be another operator; keep one")
            return parsed
        if token.text in ",;\t" and after and after[0].kind == "w":
            cells = re.split(r"[,;\t]", line.text[token.end :].replace('"', ""))
            is_data = any(is_label(cell) or re.match(r"\s*[-+(.]*\d", cell) for cell in cells)
            parsed = None if is_data or holds_a_term(after, None) else parse(line.where, before)
            return parsed if parsed and parsed.numbers else None
    return None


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


def _printed_lines(text: str) -> list[Line] | None:
    """Return a line for each term, if this is how Python prints one of Qiskit's operators."""
    if match := _PRINTED_OBSERVABLE.fullmatch(text):
        return [Line.of("line 1", f"{match[2]} {match[1]}"), Line.of("line 1", match[3])]
    if "SparsePauliOp" not in text or not (match := _PRINTED_PAULI_OP.fullmatch(text)):
        return None
    labels, numbers = (re.sub(r"\s+", " ", part).split(",") for part in match.group(2, 3))
    if "..." in match[2] + match[3] or len(labels) != len(numbers):
        raise ValueError("this printed SparsePauliOp leaves terms out; print its to_list() instead")
    pairs = enumerate(zip(labels, numbers, strict=True), 1)
    return _content(match[1]) + [Line.of(f"term {k}", f"{a}\t{b}") for k, (a, b) in pairs]


def read_text(text: str) -> SparseObservable:
    """Read terms in any of the text forms."""
    _require_closed(text)
    lines = _printed_lines(text) or _paired(_without_index(_content(text)))
    if not lines:
        raise ValueError("there are no terms")
    parsed: list[Parsed | None] = []
    has_begun = False
    for line in lines:
        parsed.append(_read(line, not has_begun))
        has_begun = has_begun or parsed[-1] is not None
    read = [(line, each) for line, each in zip(lines, parsed, strict=True) if each]
    if not read:
        if is_number_list(text):
            raise ValueError(
                f"this is a list of numbers; give its format, one of {', '.join(FORMATS)}"
            )
        raise next((line for line in lines if "n" in line.kinds), lines[-1]).refusal()
    first = parsed.index(read[0][1])
    for line, each in zip(lines[first:], parsed[first:], strict=True):
        if each is None:
            raise line.refusal()
    _check_decimal_marks(read)
    terms = list(_joined_terms(read))
    has_counts = first > 0 and bool(_COUNTS.fullmatch(lines[first - 1].text))
    if has_counts and lines[first - 1].text.isdigit() and lines[first].text[:2] in ("+ ", "- "):
        raise ValueError(f"{lines[first - 1].where} may be a constant or a count")
    width = len(terms[0].letters) if terms[0].qubits is None else 0
    require_titles(lines[: first - has_counts], lines[first], width)
    return _counted(lines[first - 1], terms) if has_counts else operator_of(terms)
