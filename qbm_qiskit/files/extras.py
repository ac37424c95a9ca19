"""The one rule for what stands beside the terms: no number is left out unless it is harmless.

Most lists here name what may pass, so that a gap in one causes a refusal and not a wrong
Hamiltonian. The others find what can matter in words and in prose, where no number stands out.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable
from itertools import pairwise

from qiskit.quantum_info import SparseObservable

from .caching import cached_per_file
from .tokens import number_in, plain
from .written_terms import WrittenTerm, operator_of

UNIT = r"(?i:[mµμuk]?ev|m?ha|hartrees?|e_?h|ry|[kmgt]?hz|m?k|k(?:j|cal)(?:/mol)?|cm\^?-1|a\.?u\.?)"
_SIGN = re.compile(r"[-+±]\S*|minus|plus|neg(?:ativ\w*)?|pos(?:itiv\w*)?|true|false|h\.c\.", re.I)
_SI_PREFIXES = "mµμukMG\u043c\u043a\u041c\u0413"
# What is done to a Hamiltonian with a number.
ALTERS = re.compile(
    r"(?i)offset|[ck]onstant|shift|scal(?:e|ing)|factor|multipl(?:y|ie)|divid|\badd|subtr"
)
# A factor that is written as part of a word, as in x1000, 2pi or 1000x.
FACTOR = re.compile(r"(?<![^\W_])[x\u00d7] ?10|(?<![^\W\d])(?<!/2)(?:\u03c0|pi\b)|0x\b|[¼½¾]")
_NUMBER_OF = "(?:n|num|number|total) ?(?:of )?"
_QUBIT_COUNT = re.compile(f"(?:{_NUMBER_OF})?qubits?|{_NUMBER_OF}wires|qubit count")
COUNT = re.compile(
    rf"(?:\w+ ){{0,6}}(?:{_NUMBER_OF})?(?:(?P<terms>terms?|edges|couplings)"
    r"|qubits?|wires|sites?|spins|nodes|vertices|variables|size|length|n|nq|l)(?: in [\w ]+)?"
)
_ROW_NUMBER = re.compile(r"(?:\w+ )?(?:id|index|row)")
_HARMLESS = re.compile(
    r"(?:\w+ )?(?:date|time|timestamp|version|distance|geometry|coordinates|positions|temperature)"
    r"|(?:\w+ ){0,6}bond (?:length|distance)s?(?: angstroms?)?|r|beta|spin|lattice constant"
    r"|charge|coupling map|(?:one|1) ?norm|pos|qiskit|ar ?xiv|doi"
)
_HARMLESS_IF_WHOLE = re.compile(
    rf"{_ROW_NUMBER.pattern}|(?:\w+ )?(?:seed|run|year|shots|multiplicity)"
    r"|(?:\w+ ){0,6}(?:table|fig|figure|eq|equation|ref)"
    rf"|(?:{_NUMBER_OF})?(?:\w+ ){{0,2}}(?:electrons|orbitals|particles|atoms|cores)"
)
_ORDER = re.compile(r"endian|(?:qubit|bit|label|pauli|wire) ?order|reversed? (?:qu)?bits")
_QISKITS_ORDER = re.compile(r"little(?!.*false)|qiskit|right to left|(?:big|reverse).*false")
_NAMES_QUBITS = re.compile(r"\b(?:q|qubits?|sites?|wires?|spins?) ?\d|\d \d")
DATE = re.compile(r"(?<![\d.,])(?:\d++([-./])\d++\1\d[\w:.+-]*+|\d++(?::\d\d)++|v\d[\d.]*+)")
_DECIMAL_OR_SIGNED = re.compile(r"\d[.,]\d|(?<!\w)-\d")
# Numbers with no words but a name before them and one such as a unit after them.
_NUMERIC = re.compile(
    rf"(?:[^=:]{{1,40}}[=:])?\W*+\d(?:[\W\d]|(?<=\d)[eEdDj](?![^\W\d]))*+(?:{UNIT}|(?<=\s)\w++)?\W*+"
)


def _words(name: str) -> str:
    """Write numQubits, num_qubits and "Num. qubits" in one way."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name[:200])
    return " ".join(re.findall(r"[^\W_]+", spaced)).lower() or name


def _is_numeric(text: str) -> bool:
    undated = DATE.sub("", text)
    is_wrapped = re.match(r"-?\d++\.\d++ |[\w.]++\(-?\d", undated)
    return bool(is_wrapped or _NUMERIC.fullmatch(undated)) or number_in(text) is not None


@cached_per_file
def whole_number(text: str) -> int | None:
    """Read a count or an index, also as 1.0e+00."""
    value = number_in(text)
    is_whole = value is not None and value.real >= 0 and value.real.is_integer() and not value.imag
    return int(value.real) if value is not None and is_whole else None


def may_need_qubits(labels: list[str]) -> bool:
    """Tell whether numbers beside these labels could say where they act, whatever their name."""
    return len(labels[0]) == 1 or len(set(labels)) < len(labels)


def _has_units(texts: set[str]) -> bool:
    """Tell whether some are known units, or short words that differ by a prefix such as milli."""
    short = [text for text in texts if 0 < len(text) < 5]
    stems = [text[1:] if text[0] in _SI_PREFIXES and text[1:] else text for text in short]
    return len(set(stems)) < len(stems) or any(re.fullmatch(UNIT, text) for text in texts)


def _doubt_about(name: str, cells: list[tuple[WrittenTerm, str]]) -> str | None:
    """Say how a further column could change the terms, if it could."""
    texts = {plain(text).strip("()[] ") for _, text in cells}
    if any(_is_numeric(text) or _DECIMAL_OR_SIGNED.search(DATE.sub("", text)) for text in texts):
        return (
            f"is a further column of numbers, with {cells[0][1]:.30} beside the coefficient "
            f"{cells[0][0].coefficient.real:g} (a column of qubits needs the heading `qubits`)"
        )
    if any(map(FACTOR.search, texts)) or ALTERS.search(name):
        return "may hold factors"
    if any(map(_SIGN.fullmatch, texts)) or re.search(r"\bsign|negat", _words(name)):
        return "may hold the signs"
    if len(texts) > 1 and (_words(name) in ("unit", "units") or _has_units(texts)):
        return "holds units that differ"
    remarks: dict[object, str] = {}
    for term, text in cells:
        if term.qubits is None and _NAMES_QUBITS.search(_words(DATE.sub("", text))):
            return f"may name the qubits, in {text!r:.40}"
        if text and remarks.setdefault((term.letters, frozenset(term.qubits or ())), text) != text:
            return f"may part several Hamiltonians, as {term.where} repeats an operator"
    return None


class Extras:
    """Takes in what is no term, and builds the operator if all of that may be left out.

    Attributes:
        least_qubits: The size that the file states.
        num_entries: What a count of terms has to match, if not the number of Pauli terms.
    """

    def __init__(self, ignore: Iterable[str]) -> None:
        self._ignored = set(map(_words, ignore))
        self._doubts: dict[str, str] = {}
        self._counts: list[tuple[str, str, int, bool]] = []
        self.least_qubits = 1
        self.num_entries: int | None = None

    def ignores(self, name: str) -> bool:
        return bool(self._ignored) and _words(name) in self._ignored

    def doubt(self, where: str, name: str, reason: str) -> None:
        """Refuse the file, unless the user has named this."""
        if not self.ignores(name):
            self._doubts.setdefault(name[:200], f"{where}: {name!r:.60} {reason}")

    def size(self, name: str, value: str) -> None:
        """Keep the idle qubits, if this entry counts the qubits."""
        if counts_qubits(name) and not self.ignores(name):
            self.least_qubits = max(self.least_qubits, whole_number(value) or 1)

    def order(self, where: str, name: str, text: str) -> None:
        """Doubt a text that speaks of the order of the qubits, and not of Qiskit's."""
        if _ORDER.search(words := _words(text)) and not _QISKITS_ORDER.search(words):
            self.doubt(where, name, "may give another order of the qubits")

    def entry(self, where: str, name: str, value: str) -> None:
        """Judge a name and its value."""
        words, whole = _words(name), whole_number(value)
        is_factor = re.search("scal|factor", words)
        if not _is_numeric(value):
            has_amount = FACTOR.search(value) or _SIGN.fullmatch(value) or re.search(r"\d", value)
            if (
                has_amount
                and value != "False"
                and re.search(rf"{ALTERS.pattern}|^sign$|^negat", words)
            ):
                self.doubt(where, name, f"is {value:.30}, which may be part of the Hamiltonian")
            return
        if (whole == 0 and not is_factor) or (_HARMLESS.fullmatch(words) and is_harmless(name)):
            return
        if whole and (count := COUNT.fullmatch(words)):
            self._counts.append((where, name, whole, bool(count["terms"])))
        elif not (whole and is_harmless(name)):
            self.doubt(where, name, f"is {value:.30}, which may be part of the Hamiltonian")

    def column(self, name: str, cells: list[tuple[WrittenTerm, str]]) -> None:
        """Judge a further column, given as the terms and their cells."""
        (first, value), words = cells[0], _words(name)
        is_constant = all(text == value for _, text in cells)
        may_be_qubits = first.qubits is None and may_need_qubits(
            [term.letters for term, _ in cells]
        )
        are_whole = all(whole_number(text) is not None for _, text in cells)
        is_row_number = _ROW_NUMBER.fullmatch(words)
        if is_row_number and are_whole and not may_be_qubits:
            return
        if is_constant and (is_harmless(name) or COUNT.fullmatch(words)) and not is_row_number:
            self.size(name, value)
            self.entry(first.where, name, value)
        elif reason := _doubt_about(name, cells):
            self.doubt(first.where, name, reason)

    def rows(self, terms: list[WrittenTerm]) -> None:
        """Doubt rows in which mostly the same operators start again."""
        blocks: list[tuple[str, set[object]]] = []
        for where, _, letters, qubits in terms:
            operator = letters if qubits is None else (letters, qubits)
            if not blocks or operator in blocks[-1][1]:
                blocks.append((where, set()))
            blocks[-1][1].add(operator)
        for (_, above), (where, below) in pairwise(blocks):
            if len(above & below) >= max(2, min(len(above), len(below)) / 2):
                self.doubt(where, "repeats", "of the operators above may be another Hamiltonian")

    def operator(self, terms: list[WrittenTerm]) -> SparseObservable:
        """Add up the terms, or raise an error that names all that could be more than a remark."""
        operator = operator_of(terms, self.least_qubits)
        qubits, entries = operator.num_qubits, self.num_entries or len(terms)
        # A count of terms may leave out the constant.
        constants = any(not term.letters.strip("I") for term in terms) and not self.num_entries
        for where, name, stated, counts_terms in self._counts:
            if stated not in ((entries, entries - constants) if counts_terms else (qubits,)):
                found = f"there are {qubits} qubits and {entries} terms"
                self.doubt(where, name, f"is {stated}, but {found}")
        if names := list(self._doubts)[:20]:
            advice = f"give ignore={names} or --ignore {shlex.join(names)}"
            raise ValueError(f"{self._doubts[names[0]]}; if that does not matter, {advice}")
        return operator


def counts_qubits(name: str) -> bool:
    """Tell whether an entry of this name sets the size."""
    return bool(_QUBIT_COUNT.fullmatch(_words(name)))


def is_harmless(name: str) -> bool:
    """Tell whether this is the name of something other than a coefficient."""
    words = _words(name)
    is_listed = _HARMLESS.fullmatch(words) or _HARMLESS_IF_WHOLE.fullmatch(words)
    # An energy "at this bond length" is none, and Id is also the identity.
    return bool(is_listed) and not re.search(
        r"(?i:energ|^constant|offset|shift)|(?:^|\d )Id$", name
    )
