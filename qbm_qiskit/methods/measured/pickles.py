"""Reading the plans that version 0.1.0 pickled, whose classes have since moved."""

from __future__ import annotations

import pickle
from typing import Any

_MOVED = {
    "qbm_qiskit.circuits.distributions": "qbm_qiskit.methods.measured.preparation.distributions",
    "qbm_qiskit.circuits.gibbs_circuit": "qbm_qiskit.methods.measured.preparation.gibbs_circuit",
    "qbm_qiskit.hardware.plan": "qbm_qiskit.methods.measured.plan",
    "qbm_qiskit.hardware.templates": "qbm_qiskit.methods.measured.templates",
    "qbm_qiskit.model": "qbm_qiskit.core.model",
    "qbm_qiskit.operators": "qbm_qiskit.core.operators",
}


class MigratingUnpickler(pickle.Unpickler):
    """Finds each class where it lives today."""

    def find_class(self, module: str, name: str) -> Any:
        return super().find_class(_MOVED.get(module, module), name)
