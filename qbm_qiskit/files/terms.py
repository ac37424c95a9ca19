"""The labels and numbers that every Hamiltonian format is made of."""

from __future__ import annotations

import cmath
import re
from typing import Any

from qiskit.quantum_info import SparseObservable

_LABEL = re.compile(r"[IXYZixyz]+")


def is_label(value: object) -> bool:
    """Tell whether this is a Pauli label, in either case."""
    return isinstance(value, str) and bool(_LABEL.fullmatch(value.strip()))


def as_number(value: Any) -> complex | None:
    """Read a number, or text such as `-0.5` or `(0.5+0j)`. Return None for anything else."""
    if isinstance(value, str):
        # Python would read 1_0 as ten.
        if "_" in value:
            return None
        value = value.replace("\N{MINUS SIGN}", "-")
        value = re.sub(r"\s*([-+])\s*", r"\1", value)
    try:
        return None if isinstance(value, bool) else complex(value)
    except (TypeError, ValueError, OverflowError):
        return None


def coefficient(value: object, where: str) -> complex:
    """Return a finite number, or raise with its place."""
    if isinstance(value, str) and re.fullmatch(r"\s*\([^jJ+-]*\)\s*", value):
        raise ValueError(f"{where}: {value} may be a negative number; write it without brackets")
    number = as_number(value)
    if number is None or not cmath.isfinite(number):
        raise ValueError(f"{where}: the coefficient {value!r:.60} is not a finite number")
    return number


def from_labels(terms: list[tuple[str, str, object]]) -> SparseObservable:
    """Build the operator from (place, label, coefficient) triples."""
    pairs = []
    width = len(terms[0][1].strip())
    for where, label, value in terms:
        label = label.strip().upper()
        if len(label) != width:
            raise ValueError(
                f"{where}: {label:.60} has {len(label)} letters, but the first label has {width}"
            )
        pairs.append((label, coefficient(value, where)))
    return SparseObservable.from_list(pairs)
