"""The transpiled circuits of a measurement, with the bit string and the basis left as angles."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import ParameterVector

from ..._numerics import slices
from ..._runtime import Array, UnsupportedError
from ...files import stored_as
from .hardware import ENTANGLERS, Device
from .preparation import Preparation, TypicalStates


@stored_as("templates")
@dataclass(frozen=True, eq=False)
class Templates:
    """A preparation compiled for a device. Classical bit i holds the model's qubit i.

    Attributes:
        circuits: Those that are mixed evenly, for one noise scale after the other.
        calibration: Circuits that should give all zeros and all ones, or none.
        calibration_angles: A row of parameters for each of those.
        initial_qubits: The physical qubit on which each of the model's qubits starts,
            and then each ancilla.
        mixed: How many circuits each noise scale has.
    """

    circuits: list[QuantumCircuit]
    calibration: list[QuantumCircuit]
    calibration_angles: Array
    initial_qubits: list[int]
    mixed: int = 1

    @property
    def by_scale(self) -> list[list[QuantumCircuit]]:
        """The `circuits` of each noise scale."""
        return [self.circuits[own] for own in slices(len(self.circuits), self.mixed)]

    @property
    def most_parameters(self) -> int:
        """Those of any one circuit."""
        return int(max(circuit.num_parameters for circuit in self.circuits))


def compile_templates(
    gibbs: Preparation, device: Device, layout: list[int], seed: int
) -> Templates:
    """Transpile once. Every bit string then runs the same pulses, with other virtual phases."""
    n = gibbs.model.num_qubits
    circuits = [device.compile(_measuring(each, n), layout, seed) for each in gibbs.templates()]
    read = measured_qubits(circuits[0])
    circuits = [_read_from(read, circuit, device, seed) for circuit in circuits]
    return Templates(circuits, [], np.zeros((0, 1)), layout, len(circuits))


def mitigated(
    plain: Templates, gibbs: Preparation, device: Device, mitigation: str | None, seed: int
) -> Templates:
    """Add the circuits that a mitigation needs."""
    first = plain.circuits[0]
    if mitigation is None:
        return plain
    if mitigation == "rescale":
        assert isinstance(gibbs, TypicalStates)
        return replace(plain, calibration=[first] * 2, calibration_angles=gibbs.echo_angles())
    read = measured_qubits(first)
    calibration = []
    for bit in (0, 1):
        idle = QuantumCircuit(len(read))
        # All pubs of a job take the same shots. A parameter lets this one have many rows instead.
        idle.rz(ParameterVector("angle", 1)[0], 0)
        if bit:
            idle.x(idle.qubits)
        calibration.append(device.compile(_measuring(idle, len(read)), read, seed, optimize=False))
    folded = list(map(_tripled, plain.circuits)) if mitigation == "zne" else []
    return Templates(
        plain.circuits + folded, calibration, np.zeros((2, 1)), plain.initial_qubits, plain.mixed
    )


def _measuring(circuit: QuantumCircuit, count: int) -> QuantumCircuit:
    circuit.add_register(ClassicalRegister(count, "bits"))
    circuit.measure(range(count), range(count))
    return circuit


def _read_from(
    read: list[int], circuit: QuantumCircuit, device: Device, seed: int
) -> QuantumCircuit:
    """Swap the state onto the qubits whose readout is calibrated, if routing left it elsewhere."""
    if (own := measured_qubits(circuit)) == read:
        return circuit
    moved = QuantumCircuit(*circuit.qregs, *circuit.cregs)
    for item in circuit.data:
        if item.name != "measure":
            moved.append(item)
    for pair in device.swaps(own, read):
        moved.swap(*pair)
    moved.measure(read, moved.clbits)
    return device.compile(moved, list(range(moved.num_qubits)), seed, optimize=False)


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
