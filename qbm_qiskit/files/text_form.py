"""A text of terms: its titles, remarks and counts, and the checks that span its lines.

A title may stand above the terms. A line that holds a term, or could be a damaged one, is never
skipped.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from qiskit.quantum_info import SparseObservable

from .grammar import ONLY_A_NUMBER, ONLY_AN_OPERATOR, Parsed, parse
from .number_lists import FORMATS, is_number_list
from .tokens import Token, kinds_of, plain, require_one_reading, tokens
from .written_terms import WrittenTerm, is_label, operator_of

_COUNTS = re.compile(r"(\d{1,18})(?:[\s,;]+(\d{1,18}))?[\s,;]*")
_PRINTED_PAULI_OP = re.compile(
    r"(.*)SparsePauliOp\(\s*\[(.*?)\],\s*coeffs=\[(.*)\]\)\s*", re.DOTALL
)
_PRINTED_OBSERVABLE = re.compile(
    r"\s*<SparseObservable with (\d+) terms? on (\d+) qubits?: (.*)>\s*"
)
_NUMBER_BY_OPERATOR = re.compile(r"n[*,(\[]*+([LF])|([LF])[*,)\]s]*+n|\[(F)|n,*+\[\]()")


class _Line(NamedTuple):
    where: str
    text: str
    tokens: list[Token]

    @classmethod
    def of(cls, where: str, text: str) -> _Line:
        return cls(where, text, tokens(text))

    @property
    def kinds(self) -> str:
        return kinds_of(self.tokens)

    def refusal(self, advice: str = "") -> ValueError:
        expected = "expected Pauli operators and their coefficients"
        return ValueError(f"{self.where}: {expected}, not {self.text!r:.60}{advice}")


def _content(text: str) -> list[_Line]:
    """Return the lines that hold more than punctuation and comments."""
    contents = [plain(line.partition("#")[0]).strip() for line in text.split("\n")]
    lines = [_Line.of(f"line {number}", line) for number, line in enumerate(contents, 1)]
    return [line for line in lines if line.kinds.strip(",()[]") or "[]" in line.kinds]


def _require_closed(text: str) -> None:
    """A printed list that was cut short shows it only by its brackets."""
    content = re.sub(r"#.*", "", text).strip()
    is_list = content.startswith(("[", "{", "(\n"))
    if is_list and sum(map(content.count, "([{")) != sum(map(content.count, ")]}")):
        last = text.rstrip().count("\n") + 1
        raise ValueError(f"line {last}: a bracket is not closed, so the file seems to be cut short")


def _without_index(lines: list[_Line]) -> list[_Line]:
    """Drop the row numbers that pandas writes."""
    body = [line for line in lines if re.match(r"\d+[,;\t]", line.text)]
    rests = [re.split(r"[,;\t]", line.text, maxsplit=1) for line in body]
    is_indexed = [index for index, _ in rests] == list(map(str, range(len(body))))
    if not (is_indexed and body and len(body) < len(lines) and body == lines[-len(body) :]):
        return lines
    stripped = [_Line.of(line.where, rest) for line, (_, rest) in zip(body, rests, strict=True)]
    has_blank_heading = lines[-len(body) - 1].text.startswith((",", ";", '"",', '"";'))
    is_unreadable = not any(parse(line.where, line.tokens) for line in body)
    return lines[: -len(body)] + stripped if has_blank_heading or is_unreadable else lines


def _paired(lines: list[_Line]) -> list[_Line]:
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
    return lines[:first] + [_Line.of(a.where, f"{a.text}\t{b.text}") for a, b in pairs]


def _holds_a_term(found: list[Token], width: int | None) -> bool:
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


def _could_be_damaged(line: _Line, width: int, first_term: _Line | None) -> bool:
    """Tell whether a title looks like a term. `first_term` is given if it comes right after."""
    words = [token for token in line.tokens if token.kind in "wLF"]
    if len(words) <= 2 and any(word.kind == "L" and len(word.text) == width for word in words):
        return True
    for delimiter in set(",;\t") & set(line.text) & set(first_term.text if first_term else ""):
        cells = line.text.strip(delimiter).split(delimiter)
        for cell in cells[0].strip('" '), cells[-1].strip('" '):
            is_number = ONLY_A_NUMBER.fullmatch(kinds_of(tokens(cell)))
            if is_number or (is_label(cell) and len(cell) == width):
                return True
    letters = "".join(word.text for word in words)
    resembles_paulis = 2 * len(re.findall(r"[IXYZixyz\d]", letters)) >= len(letters)
    return ("n" in line.kinds or "F" in line.kinds) and resembles_paulis


def _read(line: _Line) -> Parsed | None:
    """Read a line whole, or after a name such as "H =", or before a column of remarks."""
    found = line.tokens
    if parsed := parse(line.where, found):
        return parsed
    for place, token in enumerate(found):
        before = found[:place]
        after = found[place + 1 :]
        if token.text in "=:" and "w" in kinds_of(before) and "w" not in kinds_of(after):
            is_name = not _holds_a_term(before, None) and before[0].kind not in "sn"
            return parse(line.where, after) if is_name else None
        if token.text in ",;\t" and after and after[0].kind == "w":
            cells = re.split(r"[,;\t]", line.text[token.end :].replace('"', ""))
            is_data = any(is_label(cell) or re.match(r"\s*[-+(.]*\d", cell) for cell in cells)
            parsed = None if is_data or _holds_a_term(after, None) else parse(line.where, before)
            return parsed if parsed and parsed.numbers else None
    return None


def _check_decimal_marks(read: list[tuple[_Line, Parsed]]) -> None:
    numbers = [(line, value) for line, parsed in read for value in parsed.numbers]
    for line, value in numbers:
        is_bare_comma = "," in value.text and line.text[value.end : value.end + 1] not in ('"', "'")
        if is_bare_comma and any(token.text == "," for token in line.tokens):
            raise line.refusal()
    has_semicolons = any(";" in line.text for line, _ in read)
    require_one_reading([(line.where, value.text) for line, value in numbers], has_semicolons)


def _joined_terms(read: list[tuple[_Line, Parsed]]) -> Iterator[WrittenTerm]:
    """Carry a sign from one line to the next, and refuse an operator that stands alone."""
    sign = ""
    for place, (line, parsed) in enumerate(read):
        first, *others = parsed.terms
        continues = place + 1 < len(read) and read[place + 1][1].starts_with_sign
        is_in_a_sum = sign or parsed.starts_with_sign or parsed.last_sign or others or continues
        if not (parsed.numbers or is_in_a_sum or "[" in line.kinds):
            raise line.refusal("; it has no coefficient")
        yield first._replace(coefficient=-first.coefficient) if sign == "-" else first
        yield from others
        sign = parsed.last_sign
    if sign:
        raise ValueError(
            f"{line.where}: the last term ends in {sign}, so the file seems to be cut short"
        )


def _counted(line: _Line, terms: list[WrittenTerm]) -> SparseObservable:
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


def _printed_lines(text: str) -> list[_Line] | None:
    """Return a line for each term, if this is how Python prints one of Qiskit's operators."""
    if match := _PRINTED_OBSERVABLE.fullmatch(text):
        return [_Line.of("line 1", f"{match[2]} {match[1]}"), _Line.of("line 1", match[3])]
    if "SparsePauliOp" not in text or not (match := _PRINTED_PAULI_OP.fullmatch(text)):
        return None
    labels, numbers = (re.sub(r"\s+", " ", part).split(",") for part in match.group(2, 3))
    if "..." in match[2] + match[3] or len(labels) != len(numbers):
        raise ValueError("this printed SparsePauliOp leaves terms out; print its to_list() instead")
    pairs = enumerate(zip(labels, numbers, strict=True), 1)
    return _content(match[1]) + [_Line.of(f"term {k}", f"{a}\t{b}") for k, (a, b) in pairs]


def read_text(text: str) -> SparseObservable:
    """Read terms in any of the text forms."""
    _require_closed(text)
    lines = _printed_lines(text) or _paired(_without_index(_content(text)))
    if not lines:
        raise ValueError("there are no terms")
    parsed = [_read(line) for line in lines]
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
    width = len(terms[0].letters) if terms[0].qubits is None else 0
    for place, line in enumerate(lines[: first - has_counts]):
        next_term = lines[first] if place == first - 1 else None
        if _holds_a_term(line.tokens, width) or _could_be_damaged(line, width, next_term):
            raise line.refusal("; if it is a title, put # before it")
    return _counted(lines[first - 1], terms) if has_counts else operator_of(terms)
