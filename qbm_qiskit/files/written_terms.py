"""Terms as a file has them, and the operator that they add up to."""

from __future__ import annotations

import cmath
from collections.abc import Sequence
from typing import NamedTuple

from qiskit.quantum_info import SparseObservable

MAX_QUBITS = 10_000_000


class WrittenTerm(NamedTuple):
    """A coefficient times either a label, or letters on the given `qubits`."""

    where: str
    coefficient: complex
    letters: str
    qubits: tuple[int, ...] | None = None


def operator_of(terms: Sequence[WrittenTerm], least_qubits: int) -> SparseObservable:
    """Add up terms that all have labels, or all have numbered qubits."""
    if not terms:
        raise ValueError("there are no terms")
    for term in terms:
        if not cmath.isfinite(term.coefficient):
            raise ValueError(f"{term.where}: the coefficient is not a finite number")
    if any(term.qubits is not None for term in terms):
        return _from_numbered(terms, least_qubits)
    width = len(terms[0].letters)
    for where, _, label, _ in terms:
        if len(label) != width:
            raise ValueError(
                f"{where}: {label:.60} has {len(label)} letters, but the first label has {width}"
            )
    return SparseObservable.from_list([(term.letters, term.coefficient) for term in terms])


def _from_numbered(terms: Sequence[WrittenTerm], size: int) -> SparseObservable:
    entries = []
    for where, coefficient, letters, qubits in terms:
        if qubits is None:
            if letters.strip("I"):
                raise ValueError(
                    f"{where}: {letters:.60} lacks the qubit numbers that other terms have; "
                    "among labels, a constant needs a label of all I"
                )
            letters, qubits = "", ()
        if not len(set(qubits)) == len(qubits) == len(letters):
            raise ValueError(f"{where}: the letters must act on different qubits, one each")
        if max(qubits, default=0) >= MAX_QUBITS:
            raise ValueError(f"{where}: the qubits must be numbered below {MAX_QUBITS:,}")
        size = max(size, 1 + max(qubits, default=0))
        entries.append((letters, qubits, coefficient))
    if size > MAX_QUBITS:
        raise ValueError(f"there are {size:,} qubits; the limit is {MAX_QUBITS:,}")
    return SparseObservable.from_sparse_list(entries, size)
