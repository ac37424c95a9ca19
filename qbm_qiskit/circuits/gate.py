"""The `GibbsState` gate."""

from __future__ import annotations

from typing import Any

import numpy as np
from qiskit.circuit import Gate

from .._runtime import checks
from ..core import QBM, require_model
from .purification import DEFAULT_FIDELITY, require_checkable, shallow_purification

_FORMAT = 1
_CHOOSE_DEPTH = -1


class GibbsState(Gate):  # type: ignore[misc]
    """A gate that takes |0...0> to a purification of a model's thermal state.

    The system is qubits 0 to n-1, and the ancillas are n to 2n-1.

    Args:
        model: Whose state to prepare.
        layers: The depth of the shallow circuit. Without it, the circuit deepens until its
            fidelity is 0.99, which needs a model of at most 10 qubits.
        label: The gate's label in drawings.
    """

    def __init__(self, model: QBM, layers: int | None = None, label: str | None = None) -> None:
        require_model(model)
        if layers is None:
            require_checkable(model)
        depth = _CHOOSE_DEPTH if layers is None else checks.integer("layers", layers)
        # QPY keeps nothing of a custom gate but its name and parameters, so the model goes there.
        edges = np.column_stack([model.edges, model.w.reshape(-1, 9)])
        numbers = np.concatenate([[_FORMAT, depth], model.h, edges], axis=None)
        super().__init__("gibbs_state", 2 * model.num_qubits, numbers.tolist(), label)

    def _define(self) -> None:
        found = read_gate(self)
        assert found is not None
        self.definition = shallow_purification(*found, DEFAULT_FIDELITY).copy()


def read_gate(gate: Any) -> tuple[QBM, int | None] | None:
    """Return the model and depth in a gate's parameters, or None if it is someone else's gate."""
    n, odd = divmod(gate.num_qubits, 2)
    on_edges = len(gate.params) - 2 - 3 * n
    if odd or on_edges < 0 or on_edges % 11 or gate.params[0] != _FORMAT:
        return None
    (_, depth), h, edges = np.split(np.array(gate.params, dtype=float), [2, 2 + 3 * n])
    edges = edges.reshape(-1, 11)
    model = QBM(h.reshape(n, 3), edges[:, :2], edges[:, 2:].reshape(-1, 3, 3))
    return model, None if depth == _CHOOSE_DEPTH else int(depth)
