"""The transpiled circuits of a measurement, with the bit string and the basis left as angles."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import ParameterVector

from ..._runtime import Array, UnsupportedError
from ...files import stored_as
from .hardware import ENTANGLERS, Device
from .preparation import Preparation, TypicalStates


@stored_as("templates")
@dataclass(frozen=True, eq=False)
class Templates:
    """A preparation compiled for a device. Classical bit i holds the model's qubit i.

    Attributes:
        circuits: One circuit for each noise scale.
        calibration: Circuits that should give all zeros and all ones, or none.
        calibration_angles: A row of parameters for each of those.
        initial_qubits: The physical qubit on which each of the model's qubits starts.
    """

    circuits: list[QuantumCircuit]
    calibration: list[QuantumCircuit]
    calibration_angles: Array
    initial_qubits: list[int]


def compile_templates(
    gibbs: Preparation, device: Device, layout: list[int], mitigation: str | None, seed: int
) -> Templates:
    """Transpile once. Every bit string then runs the same pulses, with other virtual phases."""
    compiled = device.compile(_measuring(gibbs.template()), layout, seed)
    circuits = [compiled, _tripled(compiled)] if mitigation == "zne" else [compiled]
    if mitigation == "rescale":
        assert isinstance(gibbs, TypicalStates)
        return Templates(circuits, [compiled] * 2, gibbs.echo_angles(), layout)
    if not mitigation:
        return Templates(circuits, [], np.zeros((0, 1)), layout)
    calibration = []
    for bit in (0, 1):
        plain = QuantumCircuit(len(layout))
        # All pubs of a job take the same shots. A parameter lets this one have many rows instead.
        plain.rz(ParameterVector("angle", 1)[0], 0)
        if bit:
            plain.x(plain.qubits)
        read = measured_qubits(compiled)
        calibration.append(device.compile(_measuring(plain), read, seed, optimize=False))
    return Templates(circuits, calibration, np.zeros((len(calibration), 1)), layout)


def _measuring(circuit: QuantumCircuit) -> QuantumCircuit:
    circuit.add_register(ClassicalRegister(circuit.num_qubits, "bits"))
    circuit.measure(circuit.qubits, circuit.clbits)
    return circuit


def parameter_places(circuit: QuantumCircuit) -> list[int]:
    """Return the place in the template of each parameter that transpiling has left."""
    return [parameter.index for parameter in circuit.parameters]


def measured_qubits(circuit: QuantumCircuit) -> list[int]:
    """Return the qubit that each classical bit is read from."""
    sources = {
        circuit.find_bit(item.clbits[0]).index: circuit.find_bit(item.qubits[0]).index
        for item in circuit.data
        if item.name == "measure"
    }
    return [sources[bit] for bit in sorted(sources)]


def _tripled(circuit: QuantumCircuit) -> QuantumCircuit:
    """Follow each noisy gate by its inverse and itself, which triples its noise."""
    folded = circuit.copy_empty_like()
    has_x = "x" in circuit.count_ops() or "sx" in circuit.count_ops()
    for item in circuit.data:
        folded.append(item)
        if item.name == "sx":
            for _ in range(2):
                folded.rz(np.pi, item.qubits[0])
                folded.append(item)
        elif item.name in (*ENTANGLERS, "x", "h"):
            folded.append(item)
            folded.append(item)
        elif item.name == "rzz" and has_x:
            # A fractional gate takes no negative angle, but X on either side reverses it.
            for _ in range(2):
                folded.x(item.qubits[0])
                folded.append(item)
        elif len(item.qubits) == 2 or item.name in ("u", "u3", "u2", "r", "rx", "ry"):
            if (inverse := item.operation.inverse()).name != item.name:
                raise UnsupportedError(
                    f'mitigation="zne" cannot undo the gate {item.name} with itself'
                )
            folded.append(inverse, item.qubits)
            folded.append(item)
    return folded
