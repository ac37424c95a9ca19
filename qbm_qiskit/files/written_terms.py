"""Terms as a file has them, and the operator that they add up to."""

from __future__ import annotations

import cmath
import re
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from qiskit.quantum_info import SparseObservable

MAX_QUBITS = 10_000_000
_NAMES_QUBITS = re.compile(
    r"(?<![a-z])(?:q|qubits?|sites?|wires?|spins?)\W?_?\d|\d\W*[-, ]\W*\d", re.I
)
_LABEL = re.compile(r"[IXYZixyz]+")


class WrittenTerm(NamedTuple):
    """A coefficient times either a label, or letters on the given `qubits`.

    `remark` is any other text that the file has for this term.
    """

    where: str
    coefficient: complex
    letters: str
    qubits: Sequence[int] | None = None
    remark: str = ""

    @property
    def factors(self) -> frozenset[tuple[int, str]]:
        """What two terms with the same operator have in common."""
        return frozenset(zip(self.qubits or count(), self.letters, strict=False))


def is_label(value: object) -> bool:
    """Tell whether this is a Pauli label, in either case."""
    return isinstance(value, str) and bool(_LABEL.fullmatch(value.strip()))


def operator_of(terms: Sequence[WrittenTerm], least_qubits: int = 1) -> SparseObservable:
    """Add up terms that all have labels, or all have numbered qubits."""
    if not terms:
        raise ValueError("there are no terms")
    for term in terms:
        if not cmath.isfinite(term.coefficient):
            raise ValueError(f"{term.where}: the coefficient is not a finite number")
    _require_idle_remarks(terms)
    constants = [term for term in terms if not term.letters]
    if constants and any(term.qubits is None and term.letters.strip("I") for term in terms):
        raise ValueError(f"{constants[0].where}: among labels, a constant needs a label of all I")
    if any(term.qubits is not None for term in terms):
        return _from_numbered(terms, least_qubits)
    width = len(terms[0].letters)
    for where, _, label, *_ in terms:
        if len(label) != width:
            raise ValueError(
                f"{where}: {label:.60} has {len(label)} letters, but the first label has {width}"
            )
    return SparseObservable.from_list([(term.letters, term.coefficient) for term in terms])


def _require_idle_remarks(terms: Sequence[WrittenTerm]) -> None:
    """Refuse remarks that could put a term on other qubits, or into another Hamiltonian."""
    if not any(term.remark for term in terms):
        return
    first: dict[object, WrittenTerm] = {}
    for term in terms:
        if term.qubits is None and _NAMES_QUBITS.search(term.remark):
            raise ValueError(
                f"{term.where}: {term.remark!r:.60} may name the qubits of {term.letters:.30}; "
                "write them into the operator, as Z0 Z1, or remove the remark"
            )
        twin = first.setdefault(term.factors, term)
        if term.letters and term.remark and twin.remark and twin.remark != term.remark:
            raise ValueError(
                f"{term.where} repeats the operator of {twin.where} under another remark, "
                f"{term.remark!r:.60}; if they are to be added up, remove the remarks"
            )


def _from_numbered(terms: Sequence[WrittenTerm], size: int) -> SparseObservable:
    entries = []
    for where, coefficient, letters, qubits, _ in terms:
        if qubits is None:
            if letters.strip("I"):
                raise ValueError(
                    f"{where}: {letters:.60} lacks the qubit numbers that other terms have"
                )
            letters, qubits = "", []
        if len(set(qubits)) < len(qubits) or max(qubits, default=0) >= MAX_QUBITS:
            raise ValueError(f"{where}: a term must name different qubits below {MAX_QUBITS:,}")
        size = max(size, 1 + max(qubits, default=0))
        entries.append((letters, qubits, coefficient))
    if size > MAX_QUBITS:
        raise ValueError(f"there are {size:,} qubits; the limit is {MAX_QUBITS:,}")
    return SparseObservable.from_sparse_list(entries, size)
