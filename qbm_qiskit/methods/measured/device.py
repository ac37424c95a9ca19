"""A backend as the measurement sees it: where to put qubits, how to compile, and its noise."""

from __future__ import annotations

import heapq
import math
import sys
from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.providers import BackendV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Operator, average_gate_fidelity
from qiskit.transpiler import CouplingMap, Target

from ..._runtime import TooLargeError

if TYPE_CHECKING:
    from qiskit_aer.noise import NoiseModel

# Gates that are their own inverse, so that zero-noise extrapolation can repeat them.
ENTANGLERS = ("cz", "ecr", "cx")
_UNIVERSAL_WITH_RZ = ("sx", "u", "u3", "u2", "r", "rx", "ry", "h")
_OTHER_TWO_QUBIT_GATES = ("iswap", "rzz", "rxx", "ryy", "rzx")
_SIMULATED_RUNS = ("AerBackend.run", "GenericBackendV2.run", "FakeBackendV2.run")
_BEAM_WIDTH = 2000

# The cost and qubits of the best line, by the bit mask of its qubits and its last one.
# Lines that agree in those two have the same future.
_Beam = dict[tuple[int, int], tuple[float, tuple[int, ...]]]


def is_noise_model(backend: object) -> bool:
    """Tell whether this is an Aer `NoiseModel`, without importing Aer to ask."""
    noise = sys.modules.get("qiskit_aer.noise")
    return noise is not None and isinstance(backend, noise.NoiseModel)


def default_backend(num_qubits: int) -> BackendV2:
    """Return a simulated line of qubits with seeded gate, relaxation and readout noise."""
    size = max(num_qubits, 2)
    gates = ["cz", "id", "rz", "sx", "x"]
    return GenericBackendV2(size, gates, coupling_map=CouplingMap.from_line(size), seed=7)


class Device:
    """A `BackendV2`, an Aer noise model, or None for the default, to hold `num_qubits`."""

    def __init__(self, backend: BackendV2 | NoiseModel | None, num_qubits: int) -> None:
        from qiskit_aer import AerSimulator

        if backend is None:
            backend = default_backend(num_qubits)
        elif is_noise_model(backend):
            backend = AerSimulator(noise_model=backend)
        self.backend = backend
        self.num_qubits = num_qubits
        # Only these are known to be Aer under a noise model. Any other `run` has to be called.
        self.is_simulated = getattr(backend.run, "__qualname__", "") in _SIMULATED_RUNS
        self._own_noise = getattr(backend.options, "noise_model", None)
        self._is_aer = isinstance(backend, AerSimulator)
        self.target: Target | None = backend.target
        # A bare simulator's target lists every gate, noisy or not, and no real number of qubits.
        if self._is_aer and not self._entangler_errors():
            self.target = None
        self.is_bounded = self.target is not None or backend.coupling_map is not None
        if self.is_bounded and backend.num_qubits < num_qubits:
            raise TooLargeError(
                f"the model has {num_qubits} qubits and {backend.name} only {backend.num_qubits}"
            )

    def _noisy_basis(self) -> list[str]:
        """Choose gates that the noise model acts on, or a circuit would slip past it."""
        noisy = set(self._own_noise.noise_instructions) if self._own_noise else set()
        one_qubit = next((gate for gate in _UNIVERSAL_WITH_RZ if gate in noisy), "sx")
        two_qubit = next(
            (gate for gate in ENTANGLERS + _OTHER_TWO_QUBIT_GATES if gate in noisy), "cz"
        )
        basis = [one_qubit, two_qubit]
        if one_qubit == "sx" or "x" in noisy:
            basis.append("x")
        if one_qubit not in ("u", "u3"):
            basis.append("rz")
        return basis

    def compile(
        self, circuit: QuantumCircuit, layout: list[int] | None, seed: int
    ) -> QuantumCircuit:
        """Transpile a circuit that may start in any basis state."""
        options: dict[str, Any] = {"basis_gates": self._noisy_basis()}
        if self.target is not None:
            options = {"target": self.target}
        elif self.is_bounded:
            options["coupling_map"] = self.backend.coupling_map
        elif layout is not None:
            wide = QuantumCircuit(max(layout) + 1)
            wide.add_register(*circuit.cregs)
            circuit = wide.compose(circuit, layout)
            layout = None
        return transpile(
            circuit,
            initial_layout=layout,
            optimization_level=2,
            seed_transpiler=seed,
            qubits_initially_zero=False,
            **options,
        )

    def _errors(self, names: tuple[str, ...]) -> dict[tuple[int, ...], float]:
        target = self.backend.target
        return {
            qubits: properties.error
            for name in names
            if name in target
            for qubits, properties in target[name].items()
            if qubits and properties is not None and properties.error is not None
        }

    def _entangler_errors(self) -> dict[tuple[int, ...], float]:
        errors = self._errors(ENTANGLERS)
        return {pair[::-1]: error for pair, error in errors.items()} | errors

    def best_line(self, readout_weight: float) -> list[int] | None:
        """Return a line of neighbouring qubits with low errors, or None to leave it to Qiskit."""
        bond_errors = self._entangler_errors()
        readout_errors = self._errors(("measure",))
        rotation_errors = self._errors(("sx",))
        if self.target is None or not bond_errors:
            return None
        qubit_costs = [
            readout_weight * readout_errors.get((q,), 0) + 8 * rotation_errors.get((q,), 0)
            for q in range(self.target.num_qubits)
        ]
        steps_from: list[list[tuple[int, float]]] = [[] for _ in qubit_costs]
        for (here, there), error in bond_errors.items():
            steps_from[here].append((there, 4 * error + qubit_costs[there]))
        largest_degree = max(map(len, steps_from))
        width = min(_BEAM_WIDTH, 10**6 // (self.num_qubits * largest_degree) + 1)
        beam: _Beam = {(1 << q, q): (cost, (q,)) for q, cost in enumerate(qubit_costs)}
        for _ in range(self.num_qubits - 1):
            longer: _Beam = {}
            for (used, end), (cost, line) in beam.items():
                for there, step_cost in steps_from[end]:
                    now_used = used | (1 << there)
                    if now_used == used:
                        continue
                    key = (now_used, there)
                    lowest_cost, _ = longer.get(key, (math.inf, ()))
                    if cost + step_cost < lowest_cost:
                        longer[key] = (cost + step_cost, (*line, there))
            beam = dict(heapq.nsmallest(width, longer.items(), key=lambda item: item[1][0]))
        if not beam:
            return None
        _, line = min(beam.values())
        return list(line)

    def entangler_error(self, qubits: list[int] | None) -> float:
        """Return the mean infidelity of a two-qubit gate among these qubits."""
        errors = self._entangler_errors()
        if errors:
            among = [e for pair, e in errors.items() if qubits and set(pair) <= set(qubits)]
            return float(np.mean(among) if among else np.median(list(errors.values())))
        if self._own_noise is None:
            return 0.0
        from qiskit_aer import AerSimulator

        probe = QuantumCircuit(2)
        probe.cz(0, 1)
        probe = transpile(probe, basis_gates=self._noisy_basis())
        ideal = Operator(probe)
        probe.save_superop()
        result = AerSimulator(method="superop", noise_model=self._own_noise).run(probe).result()
        return float(1 - average_gate_fidelity(result.data()["superop"], ideal))

    def noise_model(self, qubits: set[int]) -> NoiseModel | None:
        """Return the noise on these qubits. Building it for a whole device takes seconds."""
        from qiskit_aer.noise import NoiseModel
        from qiskit_aer.noise.device import basic_device_gate_errors, basic_device_readout_errors

        if self._own_noise is not None or self._is_aer:
            return self._own_noise
        whole = self.backend.target
        part = Target(num_qubits=whole.num_qubits, qubit_properties=whole.qubit_properties)
        for name, places in whole.items():
            kept = {
                place: properties
                for place, properties in places.items()
                if place and properties is not None and qubits.issuperset(place)
            }
            if kept and name not in ("delay", "id", "reset"):
                part.add_instruction(whole.operation_from_name(name), kept, name=name)
        noise = NoiseModel()
        for place, error in basic_device_readout_errors(target=whole):
            if place[0] in qubits:
                noise.add_readout_error(error, place)
        relaxation = bool(whole.qubit_properties)
        gate_errors = basic_device_gate_errors(target=part, thermal_relaxation=relaxation)
        for name, place, error in gate_errors:
            noise.add_quantum_error(error, name, place)
        return noise
