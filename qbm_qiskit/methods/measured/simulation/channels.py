"""A transpiled circuit's gates as Pauli transfer matrices, for many values of its angles."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, lru_cache, reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterExpression
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import PTM, Operator

from ...._runtime import Array

# A standard gate's transfer matrix has at most the second harmonic of each angle.
_NODES = 2 * np.pi * np.arange(5) / 5


class _Angle(NamedTuple):
    """A constant plus multiples of the template's parameters, by their places."""

    constant: float
    slopes: dict[int, float]


class Step(NamedTuple):
    """One gate on physical qubits."""

    name: str
    qubits: tuple[int, ...]
    angles: tuple[_Angle, ...]

    def transfer(self, values: Mapping[int, Array]) -> Array:
        """Return the noiseless matrix, after any axes that the parameters' values have."""
        if not any(angle.slopes for angle in self.angles):
            return _fixed_transfer(self.name, tuple(angle.constant for angle in self.angles))
        shares = np.ones(1)
        for constant, slopes in self.angles:
            angle = np.asarray(constant + sum(slope * values[k] for k, slope in slopes.items()))
            shares = shares[..., None] * _harmonics(angle)[..., None, :]
            shares = shares.reshape(*shares.shape[:-2], -1)
        parts = _harmonic_transfers(self.name, len(self.angles))
        flat = shares.reshape(-1, len(parts)) @ parts.reshape(len(parts), -1)
        return np.asarray(flat.reshape(*shares.shape[:-1], *parts.shape[1:]))


def _harmonics(angle: Array) -> Array:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([np.ones_like(cos), cos, sin, cos * cos, cos * sin], axis=-1)


def _transfer(name: str, angles: tuple[float, ...]) -> Array:
    if name == "reset":
        return np.outer([1.0, 0.0, 0.0, 1.0], np.eye(4)[0])
    gate = get_standard_gate_name_mapping()[name].base_class(*angles)
    return np.asarray(PTM(Operator(gate)).data.real)


_fixed_transfer = lru_cache(maxsize=2**14)(_transfer)


@cache
def _harmonic_transfers(name: str, angles: int) -> Array:
    """Return the matrix that goes with each product of the angles' `_harmonics`."""
    at_nodes = np.array([_transfer(name, nodes) for nodes in product(_NODES, repeat=angles)])
    inverses: list[Array] = [np.linalg.inv(_harmonics(_NODES))] * angles
    unmixing: Array = reduce(np.kron, inverses)
    return np.tensordot(unmixing, at_nodes, 1)


def _angle(value: ParameterExpression | float) -> _Angle:
    if not isinstance(value, ParameterExpression):
        return _Angle(float(value), {})
    zeros = dict.fromkeys(value.parameters, 0.0)
    constant = float(value.bind(zeros))
    return _Angle(
        constant, {p.index: float(value.bind(zeros | {p: 1.0})) - constant for p in zeros}
    )


class Cone(NamedTuple):
    """The physical qubits that are read, and the qubits and gates that their bits depend on."""

    read: list[int]
    qubits: list[int]
    steps: list[Step]

    @property
    def parameters(self) -> list[int]:
        """The places of the parameters in these gates."""
        return sorted({k for step in self.steps for angle in step.angles for k in angle.slopes})


class Wiring:
    """The gates of a circuit, to be cut into light cones."""

    def __init__(self, circuit: QuantumCircuit) -> None:
        self._steps: list[Step] = []
        self._sources: dict[int, int] = {}
        self._earlier: list[list[int]] = []
        self._last: dict[int, int] = {}
        for item in circuit.data:
            qubits = tuple(circuit.find_bit(qubit).index for qubit in item.qubits)
            if item.name == "measure":
                self._sources[circuit.find_bit(item.clbits[0]).index] = qubits[0]
            elif item.name != "barrier":
                kept = () if item.name == "reset" else qubits
                self._earlier.append([self._last[q] for q in kept if q in self._last])
                self._last |= dict.fromkeys(qubits, len(self._steps))
                self._steps.append(Step(item.name, qubits, tuple(map(_angle, item.params))))

    def __len__(self) -> int:
        return len(self._steps)

    def cone(self, bits: Array) -> Cone:
        """Return the light cone of these classical bits."""
        read = [self._sources[bit] for bit in bits]
        pending = [self._last[qubit] for qubit in read if qubit in self._last]
        reached = set()
        while pending:
            if (place := pending.pop()) not in reached:
                reached.add(place)
                pending += self._earlier[place]
        steps = [self._steps[place] for place in sorted(reached)]
        return Cone(read, sorted({*read, *(q for step in steps for q in step.qubits)}), steps)
