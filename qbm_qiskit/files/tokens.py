"""Cutting a line of text into signs, numbers, Pauli factors and punctuation.

Each token has a one-letter kind, so that a grammar can be a regular expression over the kinds:

    s  a sign            n  a number         L  a label, as ZZI     F  a factor, as Z0 or Z(0)
    *  a product sign    ,  a separator      ( ) [ ]  brackets      w  any other word
"""

from __future__ import annotations

import re
from typing import NamedTuple

_REAL = r"(?:\d++(?:\.\d*+|,\d++)?|\.\d++)(?:[eEdD][-+]?\d++)?"
_UNIT = r"(?:[jJ]|im)"
_COMPLEX = rf"{_REAL}(?:{_UNIT}|\s*+(?:\+-?|-)\s*+{_REAL}{_UNIT})?"
# Only here can an i not be the identity.
_BRACKETED_COMPLEX = rf"\(\s*+[-+]?\s*+{_REAL}\s*+(?:\+-?|-)\s*+{_REAL}i\s*+\)"
_NAME = r"(?:(?:qml\.)?Pauli)?[IXYZixyz]|(?:qml\.)?Identity"
_QUBIT = r"_?\d++|_\{\d++\}|q?\[\d++\]|\(q\(\d++\)\)|\(\s*+(?:wires=)?\[?\d++\]?\s*+\)"
# The x of 1.5x10-3 and the i of 0.25i belong to numbers in other notations.
_NO_OPERATOR = r"(?!x10[-+]\d|(?<=[\d.])i\b)"
_TOKEN = re.compile(
    rf"""
      (?P<space>[^\S\t]++|["'])
    | (?P<n>{_BRACKETED_COMPLEX}
        |(?:np\.\w++)?\(\s*+[-+]?\s*+{_COMPLEX}\s*+\)|{_COMPLEX}(?![\d._]|[^\WIXYZixyzP]))
    | (?P<F>{_NO_OPERATOR}(?:{_NAME})(?:{_QUBIT})(?![^\WIXYZixyzP]|\.\d))
    | (?P<L>{_NO_OPERATOR}[IXYZixyz]++(?:\(\))?(?!\w))
    | (?P<s>[-+])
    | (?P<product>[*@·\N{{MULTIPLICATION SIGN}}⊗])
    | (?P<separator>[,;|:=\t])
    | (?P<bracket>[][(){{}}])
    | (?P<w>\w++|.)
    """,
    re.VERBOSE,
)
_GROUPED_DIGITS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_KINDS = {"product": "*", "separator": ",", "{": "[", "}": "]"}
# Qiskit's sparse lists write Z0 X2 as 'ZX', [0, 2].
_SPARSE_ENTRY = re.compile(r"""["']([IXYZ]*)["'],\s*\[([\d,\s]*)\]""")
# OpenFermion's `terms` write Z0 as (0, 'Z').
_NUMBERED_LETTER = re.compile(r"""\((\d+),\s*["']([XYZ])["']\)""")
_KEY_OF_NUMBERED_LETTERS = re.compile(r"""\((?:\(\d+,\s*+["'][XYZ]["']\),?\s*+)++\)(?=:)""")
# PennyLane writes a constant as I([0, 1, 2]), where only the highest qubit matters.
_WIDE_IDENTITY = re.compile(r"\bI(?:dentity)?\((?:wires=)?\[(\d{1,18}(?:,\s*+\d{1,18})++)\]\)")
_PLAIN_MARKS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}₀₁₂₃₄₅₆₇₈₉", "--0123456789")
# A spreadsheet's #DIV/0!, #N/A or #### stands where a number should be, in any language.
_ERROR_CELL = r"[A-Z/0]{3,}[!?]|N/?[AV]\b|N/[A-Z]\b|[¡¿]|[^\W\d_a-z]{3,}[!?]"
_NARROW_CELL = r'#*+"?[,;\t]"?[IXYZixyz\[][IXYZixyz\d\] ]*+"?(?:[,;\t]|$)'
_COMMENT = re.compile(rf"#(?!{_ERROR_CELL}|{_NARROW_CELL}).*", re.MULTILINE)


class Token(NamedTuple):
    """A piece of a line, and where it ends."""

    kind: str
    text: str
    end: int


class Line(NamedTuple):
    """A line of a file, with its place for error messages."""

    where: str
    text: str
    tokens: list[Token]
    kinds: str

    @classmethod
    def of(cls, where: str, text: str) -> Line:
        found = tokens(text)
        return cls(where, text, found, kinds_of(found))

    def refusal(self, advice: str = "") -> ValueError:
        expected = "expected Pauli operators and their coefficients"
        return ValueError(f"{self.where}: {expected}, not {self.text!r:.60}{advice}")


def _as_factors(entry: re.Match[str]) -> str:
    qubits = re.findall(r"\d+", entry[2])
    if len(qubits) != len(entry[1]):
        return entry[0]
    return " ".join(map(str.__add__, entry[1], qubits)) or "I"


def _as_one_identity(identity: re.Match[str]) -> str:
    return f"I{max(map(int, identity[1].split(',')))}"


def has_blank_heading(header: str) -> bool:
    """Tell whether the first column has no name, as pandas and R leave that of row numbers."""
    return header.startswith((",", ";", '"",', '"";'))


def without_comments(text: str) -> str:
    """Remove what follows # on each line."""
    return _COMMENT.sub("", text)


def plain(line: str) -> str:
    """Write a line's signs, subscripts and qubit lists in the one way that `tokens` knows."""
    line = _WIDE_IDENTITY.sub(_as_one_identity, line.translate(_PLAIN_MARKS))
    line = _KEY_OF_NUMBERED_LETTERS.sub(lambda key: _NUMBERED_LETTER.sub(r"\2\1", key[0]), line)
    return _SPARSE_ENTRY.sub(_as_factors, line)


def tokens(line: str) -> list[Token]:
    """Cut up a `plain` line. Quotation marks count as spaces."""
    found = []
    for match in _TOKEN.finditer(line):
        name = match[0] if match.lastgroup == "bracket" else str(match.lastgroup)
        if name != "space":
            found.append(Token(_KINDS.get(name, name), match[0], match.end()))
    return found


def kinds_of(found: list[Token]) -> str:
    """Return the tokens' kinds as one string."""
    return "".join(token.kind for token in found)


def number(text: str) -> complex:
    """Return the value of a number's token, after any sign."""
    digits = re.sub(r"^np\.\w+|[()\s]", "", text).replace("+-", "-")
    return complex(
        digits.lower().replace("im", "j").replace("i", "j").replace("d", "e").replace(",", ".")
    )


def factor(text: str) -> tuple[str, int]:
    """Return the letter and the qubit of a factor's token."""
    letter = text.removeprefix("qml.").removeprefix("Pauli")[0].upper()
    return letter, int(re.sub(r"\D", "", text)[:20])


def require_one_reading(numbers: list[tuple[str, str]], has_semicolons: bool) -> None:
    """Refuse (place, number) pairs whose points or commas could also group thousands."""
    for where, text in numbers:
        if re.fullmatch(r"\([^jJi]*,[^jJi]*\)", text):
            raise ValueError(f"{where}: {text} may be a decimal or a complex number; use a point")
    commas = [(where, text) for where, text in numbers if "," in text]
    points = [(where, text) for where, text in numbers if "." in text]
    if commas and points:
        raise ValueError(
            f"{commas[0][0]} has a comma in {commas[0][1]} and {points[0][0]} a point in "
            f"{points[0][1]}; use one decimal mark, and no thousands separators"
        )
    # Where semicolons part the cells, it is the point that groups thousands.
    doubtful = points if has_semicolons else commas
    if doubtful and all(_GROUPED_DIGITS.fullmatch(text) for _, text in doubtful):
        where, text = doubtful[0]
        raise ValueError(
            f"{where}: {text} may be a decimal or a thousand; give it more digits or fewer"
        )
