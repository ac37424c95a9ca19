"""Cutting text into lines, and lines into numbers, Pauli operators and punctuation.

Each token has a one-letter kind, and the grammar sees only the kinds of a line:

    n  a number          m  one that opens with its sign      b  one like (1.5)
    L  a label, as ZZI   F  numbered factors, as Z0           w  any other word
    ,  a separator       =  a colon or an equals sign         *  a product sign
    @  a tensor product  + - ( ) [ ] { }  themselves
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from .caching import cached_per_file

MAX_DEPTH = 32
# A comma is decimal only if no other one stands at either end of the number.
_WITH_COMMA = r"(?<!,)(?<!,[-+ ])(?<!, [-+])\d++,\d++(?!\.|(?:[eE][-+]?\d++)?,)"
_REAL = rf"(?:{_WITH_COMMA}|\d++(?:\.\d*+)?|\.\d++)(?:[eEdD][-+]?\d++)?"
_PLUS = r"\s*+(?:\+-?|-)\s*+"
_COMPLEX = rf"{_REAL}(?:(?:{_PLUS}{_REAL})?(?:[jJ]|im))?"
_END = r"(?![^\WIXYZixyzP]|\.)"
_LETTER = r"(?:qml\.)?(?:Pauli[IXYZ]|Identity|[IXYZixyz])"
_QUBIT = r"(?:_?\d++|_\{\d++\}|q?\[\d++\]|\(q\(\d++\)\)|\( *+(?:wires=)?(?:\d++|\[[\d, ]++\]) *+\))"
# The x of 1.5x10-3 and the i of 0.25i belong to numbers in other notations.
_IN_NO_NUMBER = r"(?!x10[-+]\d|(?<=[\d.])i\b)"
_ADDS_UP = r"[\w.]{0,40}(?i:sum|summedop|list|operator|observable|hamiltonian|array|dict)"
_TOKENS = (
    (",", r"[,;|\t]"),
    ("w", r"\d++x\d++"),  # A lattice of 4x4
    ("m", rf"(?<![\w)\]])[-+]{_COMPLEX}{_END}"),
    ("n", rf"{_COMPLEX}{_END}"),
    ("F", rf"{_IN_NO_NUMBER}{_LETTER}{_QUBIT}{_END}"),
    ("F", r"""(?<=["'])[IXYZ]*+["'],\s*+\[[\d,\s]*+\]"""),  # Qiskit's 'ZX', [0, 2]
    ("F", r"""\((?:\(\d++,\s*+["'][XYZ]["']\),?\s*+)++\)(?=:)"""),  # OpenFermion's ((0, 'Z'),)
    ("F", r"\{(?:'?\d++'?: '[IXYZ]'(?:, )?)++\}"),  # {0: 'Z', 2: 'X'}
    ("L", rf"{_IN_NO_NUMBER}[IXYZixyz]++(?:\(\))?(?!\w)"),
    ("b", rf"\(\s*+{_REAL}\s*+\)"),
    ("n", rf"(?:np\.\w++)?\(\s*+[-+]?\s*+(?:{_COMPLEX}|{_REAL}{_PLUS}{_REAL}i)\s*+\)"),
    ("(", rf"(?:{_ADDS_UP})?\("),
    ("*", r"[*·\N{MULTIPLICATION SIGN}]"),
    ("@", "[@⊗]"),
    ("=", r"[:=]"),
    *((mark, re.escape(mark)) for mark in "+-)[]{}"),
    ("w", r"""\w++|[^\s"']"""),
)
# An empty group after each pattern tells which one matched, and costs nothing in those that fail.
_TOKEN = re.compile("(?! )(?:" + "|".join(f"(?:{pattern})()" for _, pattern in _TOKENS) + ")")
_KIND_OF_GROUP = {group: kind for group, (kind, _) in enumerate(_TOKENS, 1)}
_NO_PAULI = re.compile("Pauli|dentity|wires|[^IXYZixyz]")
_DIGITS = re.compile(r"\d+")
_BRACKET = re.compile(r"[][(){}]")
_PLAIN_MARKS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}₀₁₂₃₄₅₆₇₈₉", "--0123456789")
_PLAIN_MARKS |= {0xFEE0 + code: code for code in range(0x21, 0x7F)}  # Full-width forms
_NO_CONTENT = re.compile(r"""[\s,;|"`]*+|(?=.*(?:---|===))[-=+|:\s]*+""")
# A spreadsheet's #DIV/0!, #N/A or #### stands where a number should be, in any language.
_ERROR_CELL = r"[A-Z/0]{3,}+[!?]|N/?[AV]\b|N/[A-Z]\b|[¡¿]|[^\W\d_a-z]{3,}+[!?]"
_NARROW_CELL = r'"?[,;\t]"?[IXYZixyz\[][IXYZixyz\d\] ]*+"?(?:[,;\t]|$)'
_COMMENT = re.compile(rf"(?<!#)#++(?!{_ERROR_CELL}|{_NARROW_CELL}).*", re.MULTILINE)
_GROUPED_DIGITS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


class Line(NamedTuple):
    """A line of a file, together with those that its open brackets take in."""

    number: int
    text: str
    kinds: str
    tokens: tuple[str, ...]

    @classmethod
    def of(cls, text: str, number: int = 1) -> Line:
        found = list(_TOKEN.finditer(text))
        kinds = "".join([_KIND_OF_GROUP[match.lastindex or 0] for match in found])
        return cls(number, text, kinds, tuple(map(re.Match.group, found)))

    @property
    def where(self) -> str:
        return f"line {self.number}"

    def starts(self) -> list[int]:
        """Return where in the text each token starts."""
        return [match.start() for match in _TOKEN.finditer(self.text)]

    def refusal(self, advice: str, token: int = 0) -> ValueError:
        """Return an error that quotes the file's line on which this token stands."""
        breaks = self.text.count("\n", 0, self.starts()[token] if token else 0)
        text = self.text.split("\n")[breaks].strip()
        return ValueError(f"line {self.number + breaks}: cannot read {text!r:.60}; {advice}")


def plain(text: str) -> str:
    """Write minus signs, subscripts and full-width forms as ASCII."""
    return text if text.isascii() else text.translate(_PLAIN_MARKS)


def lines_of(text: str) -> Iterator[Line]:
    """Yield the lines that hold more than comments, rules and separators."""
    held: list[str] = []
    depth = 0
    for number, line in enumerate(_COMMENT.sub("", plain(text)).split("\n"), 1):
        if not held and _NO_CONTENT.fullmatch(line):
            continue
        held.append(line)
        for bracket in _BRACKET.findall(line):
            depth = depth + 1 if bracket in "([{" else max(depth - 1, 0)
            if depth > MAX_DEPTH:
                raise ValueError(f"line {number}: more than {MAX_DEPTH} brackets are open")
        if not depth:
            yield Line.of("\n".join(held).rstrip(), number + 1 - len(held))
            held.clear()
    if held:
        first = number + 1 - len(held)
        raise ValueError(f"line {first}: a bracket is not closed, so the file may be cut short")


def value_of(token: str) -> complex:
    """Return the value of a number's token."""
    try:
        return complex(token)
    except ValueError:
        digits = re.sub(r"^np\.\w+|[()\s]", "", token).lower().replace("+-", "-")
        return complex(digits.translate(str.maketrans("id,", "je.", "m")))


@cached_per_file
def cell_of(text: str) -> Line:
    """Cut up a table's cell, or a value in JSON."""
    return Line.of(plain(text).strip())


@cached_per_file
def number_in(text: str) -> complex | None:
    """Return the value of a text that is one number."""
    cell = cell_of(text)
    return value_of(cell.tokens[0]) if cell.kinds in ("n", "m") else None


def factors_of(token: str) -> tuple[str, list[int]]:
    """Return the letters and the qubits of a token of factors."""
    letters = _NO_PAULI.sub("", token).upper()
    qubits = [int(digits[:20]) for digits in _DIGITS.findall(token)]
    # PennyLane writes a constant as I([0, 1, 2]).
    return "I" * len(qubits) if letters == "I" else letters, qubits


def require_one_reading(lines: list[Line]) -> None:
    """Refuse numbers whose points or commas could also group thousands."""
    numbers = [
        (line, token)
        for line in lines
        for kind, token in zip(line.kinds, line.tokens, strict=True)
        if kind in "nmb"
    ]
    commas = [(line, token) for line, token in numbers if "," in token]
    points = [(line, token) for line, token in numbers if "." in token]
    for line, token in commas:
        if points:
            raise line.refusal(f"it has a decimal comma, and {points[0][0].where} a point")
        if re.fullmatch(r"\([^jJi]*\)", token):
            raise line.refusal(f"{token} may be a decimal or a complex number")
    # Where semicolons part the cells, it is the point that groups thousands.
    doubtful = points if points and ";" in points[0][0].text else commas
    if doubtful and all(_GROUPED_DIGITS.fullmatch(token) for _, token in doubtful):
        line, token = doubtful[0]
        raise line.refusal(f"{token} may be a decimal or a thousand, so give it another digit")
