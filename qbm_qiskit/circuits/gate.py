"""The `GibbsState` gate."""

from __future__ import annotations

import numpy as np
from qiskit.circuit import AnnotatedOperation, Gate, InverseModifier

from .._runtime import Array, checks
from ..core import QBM, PauliStrings, Terms, require_model
from ..methods.measured.preparation import require_trainable
from .purification import DEFAULT_FIDELITY, require_checkable, shallow_purification

# Format 2 puts the long terms between the depth and the fields.
_TWO_LOCAL_FORMAT = 1
_LONG_FORMAT = 2
_CHOOSE_DEPTH = -1


class GibbsState(Gate):  # type: ignore[misc]
    """A gate that takes |0...0> to a purification of a model's thermal state.

    The system is qubits 0 to n-1, and the ancillas are n to 2n-1.

    Args:
        model: Whose state to prepare. Up to 10 qubits, its terms may have any length.
        layers: The depth of the shallow circuit. Without it, the circuit deepens until its
            fidelity is 0.99, which needs a model of at most 10 qubits.
        label: The gate's label in drawings.

    Raises:
        TooLargeError: A model of over 10 qubits comes without `layers`.
        UnsupportedError: A model of over 10 qubits has long terms.
    """

    def __init__(self, model: QBM, layers: int | None = None, label: str | None = None) -> None:
        require_model(model)
        require_trainable(model)
        if layers is None:
            require_checkable(model)
        depth = _CHOOSE_DEPTH if layers is None else checks.integer("layers", layers)
        # QPY keeps nothing of a custom gate but its name and parameters, so the model goes there.
        head = np.array([_TWO_LOCAL_FORMAT, depth])
        if model.long_terms:
            head = np.append([_LONG_FORMAT, depth, len(model.long_terms)], _rows(model.long_terms))
        edges = np.column_stack([model.edges, model.w.reshape(-1, 9)])
        numbers = np.concatenate([head, model.h, edges], axis=None)
        super().__init__("gibbs_state", 2 * model.num_qubits, numbers.tolist(), label)

    def inverse(self, annotated: bool = False) -> AnnotatedOperation:
        """Return the inverse of whichever circuit the transpiler chooses for this gate.

        Args:
            annotated: Has no effect, since only an annotated inverse can follow that choice.
        """
        return AnnotatedOperation(self, InverseModifier())

    def _define(self) -> None:
        found = read_gate(self)
        assert found is not None
        self.definition = shallow_purification(*found, DEFAULT_FIDELITY).copy()


def _rows(terms: Terms) -> Array:
    """Write each term as its coefficient, then each qubit's letter: 0 to 3 for I, X, Y, Z."""
    strings = terms.strings
    letters = np.zeros((len(terms), strings.num_qubits))
    letters[strings.owners, strings.qubits] = strings.axes + 1
    return np.column_stack([terms.coefficients, letters])


def _terms(rows: Array) -> Terms:
    letters = rows[:, 1:].astype(int)
    owners, qubits = np.nonzero(letters)
    weights = np.count_nonzero(letters, axis=1)
    numbered = 3 * qubits + letters[owners, qubits] - 1
    return Terms(PauliStrings.from_letters(letters.shape[1], weights, numbered), rows[:, 0])


def read_gate(gate: Gate) -> tuple[QBM, int | None] | None:
    """Return the model and depth in a gate's parameters, or None if it is someone else's gate."""
    n, odd = divmod(gate.num_qubits, 2)
    if odd or len(gate.params) < 3 or gate.params[0] not in (_TWO_LOCAL_FORMAT, _LONG_FORMAT):
        return None
    numbers = np.array(gate.params, dtype=float)
    head = 3 if numbers[0] == _LONG_FORMAT else 2
    long_size = int(numbers[2]) * (n + 1) if numbers[0] == _LONG_FORMAT else 0
    on_edges = len(numbers) - head - long_size - 3 * n
    if on_edges < 0 or on_edges % 11:
        return None
    long, h, edges = np.split(numbers[head:], [long_size, long_size + 3 * n])
    edges = edges.reshape(-1, 11)
    w = edges[:, 2:].reshape(-1, 3, 3)
    model = QBM(h.reshape(n, 3), edges[:, :2], w, long_terms=_terms(long.reshape(-1, n + 1)))
    return model, None if numbers[1] == _CHOOSE_DEPTH else int(numbers[1])
