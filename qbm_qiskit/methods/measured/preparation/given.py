"""Circuits that prepare a state with no classical bit string: a user's, or those of a bath."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import ParameterVector
from qiskit.exceptions import QiskitError

from ...._runtime import Array, UnsupportedError
from ....core import QBM
from ....files import stored_as
from .protocol import Thermodynamics, turning_to_z


def checked_circuits(given: Any) -> tuple[QuantumCircuit, ...]:
    """Return copies of a user's circuit, or of each in a list."""
    is_list = isinstance(given, Iterable) and not isinstance(given, QuantumCircuit)
    circuits = list(given) if is_list else [given]
    if not circuits:
        raise ValueError("preparation is an empty list of circuits")
    for circuit in circuits:
        if not isinstance(circuit, QuantumCircuit):
            raise TypeError(
                "preparation must be a name, a QuantumCircuit or a list of circuits, "
                f"not {type(circuit).__name__}"
            )
        _require_preparation(circuit)
    return tuple(circuit.copy() for circuit in circuits)


def _require_preparation(circuit: QuantumCircuit) -> None:
    if circuit.parameters:
        raise ValueError(
            f"the preparation has the unbound parameter {circuit.parameters[0]}; "
            "use assign_parameters"
        )
    for item in circuit.data:
        if item.clbits or item.is_control_flow() or item.name == "delay":
            raise ValueError(
                f"the preparation holds {item.name}, and may have only gates, resets and barriers; "
                "Measured adds the measurements, and a reset discards an ancilla"
            )
    places = [] if circuit.layout is None else circuit.layout.final_index_layout()
    if places != list(range(len(places))):
        raise ValueError(
            "the preparation was transpiled, which has moved its qubits; "
            "give the original circuit, and any `initial_layout`"
        )


def in_plain_gates(circuit: QuantumCircuit) -> QuantumCircuit:
    """Write a circuit in u and cx on bare qubits, which any device takes and any file keeps."""
    try:
        plain = transpile(
            circuit, basis_gates=["u", "cx"], optimization_level=0, qubits_initially_zero=False
        )
    except QiskitError as error:
        raise UnsupportedError(
            f"the preparation has an operation that is no gate: {error.message.splitlines()[0]}"
        ) from error
    bare = QuantumCircuit(plain.num_qubits)
    for item in plain.data:
        bare.append(item.operation, [plain.find_bit(qubit).index for qubit in item.qubits])
    return bare


@stored_as("given_circuits")
@dataclass(frozen=True, eq=False, repr=False)
class GivenCircuits:
    """An even mixture of circuits, whose first qubits stand for the model's.

    Attributes:
        model: Whose thermal state they are meant to prepare.
        circuits: In plain gates.
        kind: "circuits" or "bath".
        layers: A bath's cycles.
        options: A bath's other choices, by name.
        magnetization: What the circuits give without noise, if they could be simulated.
    """

    bounds_log_partition: ClassVar[bool] = False
    distribution: ClassVar[None] = None
    log_partition: ClassVar[None] = None
    magnetization_noise: ClassVar[float] = 0.0
    num_frames: ClassVar[int] = 1
    model: QBM
    circuits: list[QuantumCircuit]
    kind: str = "circuits"
    layers: int | None = None
    options: dict[str, float] | None = None
    magnetization: Array | None = None

    def templates(self) -> list[QuantumCircuit]:
        """Return each circuit, followed by rotations whose parameters set the measured axes."""
        n = self.model.num_qubits
        angle = ParameterVector("angle", 2 * n)
        turns = QuantumCircuit(max(circuit.num_qubits for circuit in self.circuits))
        for qubit in range(n):
            turns.u(angle[qubit], 0, angle[n + qubit], qubit)
        return [turns.compose(circuit, front=True) for circuit in self.circuits]

    def angles(self, bits: Array, bases: Array, wanted: Sequence[int]) -> Array:
        """Return parameters of `templates`, shape (wanted, strings, settings)."""
        turns = turning_to_z(np.eye(3)[bases.T]).reshape(-1, 1, len(bases))
        return np.repeat(turns[list(wanted)], len(bits), axis=1)

    def thermodynamics(self, mean_exponents: Array) -> Thermodynamics:
        """Return nothing, since no shots give an entropy."""
        return Thermodynamics(None, None)
