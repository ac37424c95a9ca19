"""An Aer noise model, as a channel after each gate and a confusion matrix for each readout."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import numpy as np
from qiskit.quantum_info import PTM

from ...._runtime import Array, UnsupportedError

if TYPE_CHECKING:
    from qiskit_aer.noise import NoiseModel

Qubits = tuple[int, ...]


def is_noise_model(backend: object) -> bool:
    """Tell whether this is an Aer `NoiseModel`, without importing Aer to ask."""
    noise = sys.modules.get("qiskit_aer.noise")
    return noise is not None and isinstance(backend, noise.NoiseModel)


class Noise:
    """Looks errors up as Aer does: those on given qubits, in their order, before the general ones.

    Aer has no public way to ask for them, short of serialising the whole model.
    """

    def __init__(self, model: NoiseModel | None) -> None:
        from qiskit_aer.noise import NoiseModel

        self._model = model or NoiseModel()
        self._transfers: dict[int, Array] = {}
        self.gates: set[str] = set(self._model.noise_instructions)

    def places(self, gate: str) -> list[Qubits]:
        """Return the qubits to which a gate's noise is confined, or none if it is not."""
        if gate in self._model._default_quantum_errors:
            return []
        return list(self._model._local_quantum_errors.get(gate, {}))

    def after(self, gate: str, qubits: Qubits) -> Array:
        """Return the Pauli transfer matrix of a gate's error. Its first qubit is the low digit."""
        local = self._model._local_quantum_errors.get(gate, {})
        error = local.get(qubits, self._model._default_quantum_errors.get(gate))
        if error is None:
            return np.eye(4 ** len(qubits))
        if id(error) not in self._transfers:
            self._transfers[id(error)] = PTM(error.to_quantumchannel()).data.real
        return self._transfers[id(error)]

    def infidelity(self, gate: str, qubits: Qubits) -> float:
        """Return one less the average fidelity of a gate."""
        size: int = 2 ** len(qubits)
        return float(size - np.trace(self.after(gate, qubits)) / size) / (size + 1)

    def readout(self, qubit: int) -> Array:
        """Return the chance of each recorded bit (columns) for each true one (rows)."""
        local = self._model._local_readout_errors
        if any(len(place) > 1 and qubit in place for place in local):
            raise UnsupportedError("readout errors on several qubits at once cannot be simulated")
        error = local.get((qubit,), self._model._default_readout_error)
        return np.eye(2) if error is None else np.asarray(error.probabilities)
