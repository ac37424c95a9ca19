"""The names under which files keep what belongs to a Hamiltonian, but is none of its terms."""

import re

CONSTANT_NAME = re.compile(
    r"identity|offset|(?<!lattice.)(?<!coupling.)const|shift|nuclear|repulsion|inactive|e_?nuc"
    r"|nuc_?rep|e_?core|core[ _]?energ|^core\W|^id\W*\d*\.\d",
    re.I,
)
FACTOR_NAME = re.compile(r"(?<![a-z])(?:scal(?:e|ing)|(?:pre)?factor|multiplier)\b", re.I)
_NUMBER_OF = r"(?:n|num|number|total)[ _]?(?:of[ _])?"
QUBIT_COUNT_NAME = re.compile(rf"{_NUMBER_OF}(?:qubits?|wires)|qubits", re.I)
TERM_COUNT_NAME = re.compile(rf"(?:{_NUMBER_OF})?(?:pauli[ _])?terms", re.I)
_ORDER_NAME = re.compile(
    r"endian|(?:qubit|bit|label|pauli|wire)[ _]?order|reversed?[ _](?:qu)?bits", re.I
)
_QISKITS_ORDER = re.compile(r"little|qiskit|right.to.left", re.I)


def names_another_order(text: str) -> bool:
    """Tell whether a text speaks of the order of the qubits, and not of Qiskit's."""
    return bool(_ORDER_NAME.search(text)) and not _QISKITS_ORDER.search(text)
