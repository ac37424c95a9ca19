"""The names under which files keep what belongs to a Hamiltonian, but is none of its terms."""

import re

CONSTANT_NAME = re.compile(
    r"identity|offset|const|shift|nuclear|repulsion|inactive|\bid\b|e_?nuc|(?<![a-df-z])core", re.I
)
FACTOR_NAME = re.compile(r"(?<![a-z])(?:scal(?:e|ing)|(?:pre)?factor|multiplier)\b", re.I)
QUBIT_COUNT_NAME = re.compile(r"(?:n|num|number)[ _]?(?:of[ _])?(?:qubits?|wires)|qubits", re.I)
_ORDER_NAME = re.compile(r"endian|(?:qubit|bit|label|pauli|wire)[ _]?order", re.I)
_QISKITS_ORDER = re.compile(r"little|qiskit|right.to.left", re.I)


def names_another_order(text: str) -> bool:
    """Tell whether a text speaks of the order of the qubits, and not of Qiskit's."""
    return bool(_ORDER_NAME.search(text)) and not _QISKITS_ORDER.search(text)
