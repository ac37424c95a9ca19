"""The transpiled circuits of a measurement, with the bit string and the basis left as angles."""

from __future__ import annotations

import zlib
from dataclasses import dataclass

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import ParameterVector
from qiskit.synthesis import OneQubitEulerDecomposer

from ..._runtime import Array
from .device import ENTANGLERS, Device
from .preparation import GibbsCircuit

# u(theta, 0, lambda) turns X, Y and Z into Z.
_BASIS_ANGLES = np.array([[-np.pi / 2, 0], [-np.pi / 2, -np.pi / 2], [0, 0]])


@dataclass(frozen=True)
class Templates:
    """A Gibbs circuit compiled for a device.

    Attributes:
        circuits: One circuit for each noise scale. Classical bit i holds the model's qubit i.
        calibration: Circuits that read out all zeros and all ones, or none.
        initial_qubits: The physical qubit on which each of the model's qubits starts.
        tilts: The first angle of each qubit when its bit is 0.
    """

    circuits: list[QuantumCircuit]
    calibration: list[QuantumCircuit]
    initial_qubits: list[int]
    tilts: Array

    def angles(self, bits: Array, basis: Array) -> Array:
        """Return the parameter values for rows of `bits`, all measured along `basis`."""
        turns = np.tile(_BASIS_ANGLES[basis].T.ravel(), (len(bits), 1))
        return np.hstack([self.tilts + np.pi * bits, turns])


def compile_templates(
    gibbs: GibbsCircuit, device: Device, layout: list[int] | None, mitigation: str | None, seed: int
) -> Templates:
    """Transpile once. Every bit string then runs the same pulses, with other virtual phases."""
    n = gibbs.model.num_qubits
    # The name of the register ties a result to the plan whose bit strings it ran.
    tag = zlib.crc32(repr((seed, layout, round(gibbs.log_partition, 9))).encode())
    angle = ParameterVector("angle", 3 * n)
    tilts, turns, _ = np.array([OneQubitEulerDecomposer("U").angles(u) for u in gibbs.rotations]).T
    circuit = QuantumCircuit(QuantumRegister(n, "q"), ClassicalRegister(n, f"bits_{tag:08x}"))
    for qubit in range(n):
        circuit.u(angle[qubit], turns[qubit], 0, qubit)
    for instruction in gibbs.circuit().data[n:]:
        circuit.append(instruction)
    for qubit in range(n):
        circuit.u(angle[n + qubit], 0, angle[2 * n + qubit], qubit)
    circuit.measure(range(n), range(n))

    compiled = device.compile(circuit, layout, seed)
    initial = layout or list(range(n))
    if compiled.layout is not None:
        initial = compiled.layout.initial_index_layout(filter_ancillas=True)
    circuits = [compiled, _tripled(compiled)] if mitigation == "zne" else [compiled]
    calibration = []
    for bit in (0, 1) if mitigation else ():
        plain = circuit.copy_empty_like()
        if bit:
            plain.x(range(n))
        plain.measure(range(n), range(n))
        calibration.append(device.compile(plain, measured_qubits(compiled), seed))
    return Templates(circuits, calibration, initial, tilts)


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
    for item in circuit.data:
        folded.append(item)
        if item.name == "sx":
            for _ in range(2):
                folded.rz(np.pi, item.qubits[0])
                folded.append(item)
        elif item.name in (*ENTANGLERS, "x", "h"):
            folded.append(item)
            folded.append(item)
        elif len(item.qubits) == 2 or item.name in ("u", "u3", "u2", "r", "rx", "ry"):
            if (inverse := item.operation.inverse()).name != item.name:
                raise ValueError(f'mitigation="zne" cannot undo the gate {item.name} with itself')
            folded.append(inverse, item.qubits)
            folded.append(item)
    return folded
