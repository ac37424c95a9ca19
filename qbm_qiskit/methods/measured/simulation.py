"""Running a plan in Aer, under a device's noise.

The classical mixture is loaded as the initial density matrix, so that every shot has a bit string
of its own at the price of one simulation. A large circuit is cut to the light cone of each edge.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Instruction

from ..._numerics import group_starts, slices
from ..._runtime import (
    Array,
    TooLargeError,
    density_gate_seconds,
    progress,
    shot_seconds,
    thread_count,
)
from ...core import QBM, Estimate, bit_rows, require_two_local
from .analysis import GROUPS, Tally, group_sums
from .device import Device
from .plan import MeasurementPlan
from .preparation import Trainer

MAX_CONE_QUBITS = 12
_WHOLE_UP_TO = 10
_SECONDS_PER_JOB = 3.0


class _Cone(NamedTuple):
    """The `bits` to read, and the physical qubits and instructions that they depend on."""

    bits: list[int]
    qubits: list[int]
    instructions: list[int]


def _cone_seconds(qubits: int, gates: int, bits: int, shots: int) -> float:
    if qubits > MAX_CONE_QUBITS:
        raise TooLargeError(
            f"a light cone holds {qubits} qubits, and at most {MAX_CONE_QUBITS} can be simulated "
            "under noise; use fewer layers, or a layout that needs no swaps"
        )
    return gates * density_gate_seconds(qubits) + shot_seconds(shots, bits)


def _uses_cones(model: QBM, light_cones: bool | None) -> bool:
    if light_cones:
        require_two_local(model, "simulating by light cones", "leave `light_cones` unset")
    return model.num_qubits > _WHOLE_UP_TO if light_cones is None else light_cones


def setting_seconds(trainer: Trainer, layers: int, shots: int, light_cones: bool | None) -> float:
    """Predict the seconds to simulate one setting, before there is a circuit."""
    n = trainer.model.num_qubits
    gates = 10 + 25 * layers
    if not _uses_cones(trainer.model, light_cones):
        return _cone_seconds(n, n * gates, n, shots)
    shapes = [qubits.shape for qubits in trainer.cones(layers)]
    return sum(count * _cone_seconds(size, size * gates // 2, 2, shots) for count, size in shapes)


class _Wiring:
    """Which qubits each instruction of a circuit touches."""

    def __init__(self, circuit: QuantumCircuit) -> None:
        self._qubits = [[circuit.find_bit(q).index for q in item.qubits] for item in circuit.data]
        self._readout = {
            circuit.find_bit(item.clbits[0]).index: self._qubits[place][0]
            for place, item in enumerate(circuit.data)
            if item.name == "measure"
        }
        self._gates = [
            p for p, item in enumerate(circuit.data) if item.name not in ("measure", "barrier")
        ]

    def cone(self, bits: list[int]) -> _Cone:
        reached = {self._readout[bit] for bit in bits}
        kept = []
        for place in reversed(self._gates):
            if not reached.isdisjoint(self._qubits[place]):
                reached.update(self._qubits[place])
                kept.append(place)
        return _Cone(bits, sorted(reached), kept[::-1])

    def sources(self, bits: list[int]) -> list[int]:
        return [self._readout[bit] for bit in bits]


class Simulation:
    """The Aer circuits that stand for a plan.

    Attributes:
        seconds: The predicted work.
    """

    def __init__(self, plan: MeasurementPlan, light_cones: bool | None) -> None:
        self._plan = plan
        model = plan.gibbs.model
        n = model.num_qubits
        self._by_cones = _uses_cones(model, light_cones)
        self._readings = [list(range(n))]
        if self._by_cones:
            lone = np.setdiff1d(np.arange(n), model.edges)
            self._readings = model.edges.tolist() + lone[:, None].tolist()
        self._wirings = [_Wiring(circuit) for circuit in plan.templates.circuits]
        self._cones = [[wiring.cone(bits) for bits in self._readings] for wiring in self._wirings]
        self.seconds = len(plan.bases) * sum(
            _cone_seconds(len(cone.qubits), len(cone.instructions), len(cone.bits), plan.shots)
            for row in self._cones
            for cone in row
        )

    def _circuit(
        self, bound: QuantumCircuit, wiring: _Wiring, cone: _Cone, mixed: bool
    ) -> QuantumCircuit:
        circuit = QuantumCircuit(bound.num_qubits, len(cone.bits))
        if mixed:
            state = np.diag(self._initial_probabilities(cone.qubits)).astype(complex)
            circuit.append(
                Instruction("set_density_matrix", len(cone.qubits), 0, [state]), cone.qubits
            )
        for place in cone.instructions:
            item = bound.data[place]
            qubits = tuple(circuit.qubits[bound.find_bit(q).index] for q in item.qubits)
            circuit._append(CircuitInstruction(item.operation, qubits))
        circuit.measure(wiring.sources(cone.bits), range(len(cone.bits)))
        return circuit

    def _initial_probabilities(self, qubits: list[int]) -> Array:
        """Aer drops idle qubits and numbers the rest in rising order. Spare ones start at 0."""
        owner = {qubit: index for index, qubit in enumerate(self._plan.templates.initial_qubits)}
        held = np.array([place for place, qubit in enumerate(qubits) if qubit in owner])
        probabilities = np.zeros(2 ** len(qubits))
        marginal = self._plan.gibbs.distribution.marginal([owner[qubits[place]] for place in held])
        probabilities[bit_rows(len(held)) @ (1 << held)] = marginal
        return probabilities

    def run(self, device: Device, rng: np.random.Generator) -> Estimate:
        """Sample every circuit and analyse the shots."""
        from qiskit_aer import AerSimulator

        plan = self._plan
        templates = plan.templates
        n = plan.gibbs.model.num_qubits
        zeros = np.zeros((1, n))
        jobs = []
        for template, wiring, cones in zip(
            templates.circuits, self._wirings, self._cones, strict=True
        ):
            for basis in plan.bases:
                bound = template.assign_parameters(templates.angles(zeros, basis)[0])
                jobs += [(bound, wiring, cone, True) for cone in cones]
        singly = [[qubit] for qubit in range(n)] if self._by_cones else self._readings
        measured = len(jobs)
        for circuit in templates.calibration:
            wiring = _Wiring(circuit)
            jobs += [(circuit, wiring, wiring.cone(bits), False) for bits in singly]

        noise = device.noise_model({qubit for _, _, cone, _ in jobs for qubit in cone.qubits})
        simulator = AerSimulator(
            method="density_matrix", noise_model=noise, max_parallel_threads=thread_count()
        )
        counts = []
        per_job = max(1, int(len(jobs) * _SECONDS_PER_JOB / self.seconds))
        for rows in progress(slices(len(jobs), per_job), "sampling"):
            circuits = [self._circuit(*job) for job in jobs[rows]]
            seed = int(rng.integers(2**62))
            result = simulator.run(circuits, shots=plan.shots, seed_simulator=seed).result()
            counts += [
                _histogram(result.data(k)["counts"], c.num_clbits) for k, c in enumerate(circuits)
            ]

        if self._by_cones:
            return plan.from_tally(self._tally(counts[:measured], counts[measured:], rng))
        strings = bit_rows(n)[:, ::-1].astype(np.uint8)
        shots = np.array([strings[rng.permutation(np.repeat(np.arange(2**n), c))] for c in counts])
        return plan.from_shots(
            shots[:measured].reshape(-1, len(plan.bases), plan.shots, n), shots[measured:]
        )

    def _tally(
        self, counts: list[Array], calibration: list[Array], rng: np.random.Generator
    ) -> Tally:
        plan = self._plan
        model = plan.gibbs.model

        def grouped(histogram: Array) -> Array:
            """Sum the first bit, the second bit and their parity."""
            outcomes = rng.permutation(
                np.repeat(np.arange(len(histogram), dtype=np.uint8), histogram)
            )
            return group_sums(
                np.array([outcomes & 1, outcomes >> 1, (outcomes ^ outcomes >> 1) & 1]).T
            )

        groups = len(group_starts(plan.shots, GROUPS))
        sums = np.stack([grouped(c) for c in counts], axis=1)
        sums = sums.reshape(groups, -1, len(plan.bases), len(self._readings), 3)
        # A device reads each qubit once a shot, so each takes its value from one cone only.
        source = {
            q: (cone, end) for cone, bits in enumerate(self._readings) for end, q in enumerate(bits)
        }
        cone, end = np.array([source[qubit] for qubit in range(model.num_qubits)]).T
        on_edges = sums[..., : len(model.edges), :]
        readout = np.array([grouped(c)[:, 0] for c in calibration]).T.reshape(
            groups, -1, model.num_qubits
        )
        return Tally(sums[..., cone, end], on_edges[..., 2], on_edges[..., :2], readout)


def _histogram(counts: dict[str, Any], width: int) -> Array:
    histogram = np.zeros(2**width, dtype=np.int64)
    histogram[[int(key, 16) for key in counts]] = list(counts.values())
    return histogram
