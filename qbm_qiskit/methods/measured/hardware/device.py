"""A backend as the measurement sees it: its live qubits and couplers, and how to compile for it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import rustworkx
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.exceptions import QiskitError
from qiskit.providers import BackendV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap, Target

from ...._runtime import TooLargeError, UnsupportedError
from ....core import part_labels
from .calibration import CalibratedNoise
from .limits import JobLimits
from .noise import Noise, Qubits, is_noise_model

if TYPE_CHECKING:
    from qiskit_aer.noise import NoiseModel

# Gates that are their own inverse, so that zero-noise extrapolation can repeat them.
ENTANGLERS = ("cz", "ecr", "cx")
_UNIVERSAL_WITH_RZ = ("sx", "u", "u3", "u2", "r", "rx", "ry", "h")
_OTHER_TWO_QUBIT_GATES = ("iswap", "rzz", "rxx", "ryy", "rzx")
_SIMULATED_RUNS = ("AerBackend.run", "GenericBackendV2.run", "FakeBackendV2.run")
# A dead gate is reported with an error of 1, and simulated as one that leaves nothing.
_DEAD_COUPLER = 0.7
_DEAD_QUBIT = 0.45


def default_backend(num_qubits: int) -> BackendV2:
    """Return a simulated line of qubits with seeded gate, relaxation and readout noise."""
    size = max(num_qubits, 2)
    gates = ["cz", "id", "rz", "sx", "x"]
    return GenericBackendV2(size, gates, coupling_map=CouplingMap.from_line(size), seed=7)


def _two_qubit_gates(target: Target) -> list[str]:
    """Name the gates that join qubits. Fractional ones cannot be twirled, so they come last."""
    if entanglers := [name for name in ENTANGLERS if name in target]:
        return entanglers
    return [
        name for name in target if getattr(target.operation_from_name(name), "num_qubits", 0) == 2
    ]


class Device:
    """A `BackendV2` or an Aer noise model. Without either, it has no noise.

    A sampler's `noise` replaces that of the backend.

    Attributes:
        backend: It, or a simulator with that noise.
        is_simulated: Whether `run` is known to be Aer under a noise model.
        size: The number of qubits, or None for any number.
        limits: What one job may hold.
    """

    def __init__(
        self, backend: BackendV2 | NoiseModel | None, noise: NoiseModel | None = None
    ) -> None:
        from qiskit_aer import AerSimulator

        if backend is None or is_noise_model(backend):
            backend = AerSimulator(noise_model=backend)
        self.backend: BackendV2 = backend
        self.is_simulated = getattr(self.backend.run, "__qualname__", "") in _SIMULATED_RUNS
        self.limits = JobLimits.of(self.backend)
        self._is_aer = isinstance(self.backend, AerSimulator)
        own_noise = noise or getattr(self.backend.options, "noise_model", None)
        self._has_own_noise = is_noise_model(own_noise)
        self._noise = Noise(own_noise if self._has_own_noise else None)

        # A bare simulator's target lists every gate, noisy or not, and no real number of qubits.
        self._target: Target | None = self.backend.target
        if self.backend.num_qubits is None or (self._is_aer and not self._states_errors()):
            self._target = None
        self.size: int | None = None
        if self._target is not None:
            self.size = self.backend.num_qubits
        elif self._directed_pairs is not None:
            self.size = 1 + max(map(max, self._directed_pairs))
        if noise is not None and self._target is not None:
            self._require_noisy(_two_qubit_gates(self._target))

    def _require_noisy(self, entanglers: list[str]) -> None:
        """Refuse noise on two-qubit gates that the circuits would all escape."""
        noisy = self._noise.gates.intersection(ENTANGLERS + _OTHER_TWO_QUBIT_GATES)
        if noisy and noisy.isdisjoint(entanglers):
            raise UnsupportedError(
                f"the sampler's noise model acts on {', '.join(sorted(noisy))}, "
                f"and {self.backend.name} runs {', '.join(entanglers)}",
                advice="put the noise on that gate",
            )

    def _states_errors(self) -> bool:
        target = self.backend.target
        places = (item for name in _two_qubit_gates(target) for item in target[name].values())
        return any(item is not None and item.error is not None for item in places)

    @cached_property
    def _basis(self) -> list[str]:
        """A one-qubit gate, a two-qubit gate and others, such that none slips past the noise."""
        noisy = self._noise.gates
        one_qubit = next((gate for gate in _UNIVERSAL_WITH_RZ if gate in noisy), "sx")
        two_qubit = next((g for g in ENTANGLERS + _OTHER_TWO_QUBIT_GATES if g in noisy), "cz")
        basis = [one_qubit, two_qubit, "measure", "reset"]
        if one_qubit == "sx" or "x" in noisy:
            basis.append("x")
        if one_qubit not in ("u", "u3"):
            basis.append("rz")
        return basis

    @cached_property
    def _directed_pairs(self) -> list[Qubits] | None:
        """Where a two-qubit gate may act, or None for anywhere."""
        if self._target is not None:
            names = _two_qubit_gates(self._target)
            pairs = [pair for name in names for pair in self._target[name]]
            return None if None in pairs else pairs
        if self._is_aer and self.backend.coupling_map is not None:
            return list(self.backend.coupling_map.get_edges())
        # Noise that is tied to the pairs of one connected graph describes a device.
        pairs = self._noise.places(self._basis[1])
        is_device = len({frozenset(pair) for pair in pairs}) > 1
        if is_device and not part_labels(np.array(pairs), np.max(pairs) + 1)[np.ravel(pairs)].any():
            return pairs
        return None

    def _error(self, names: Iterable[str], qubits: Qubits) -> float:
        """Return the least error of these gates, on these qubits in either order."""
        target = self._target
        errors = []
        for name in names:
            for place in {qubits, qubits[::-1]}:
                if target is None:
                    errors.append(-self._noise.infidelity(name, place))
                elif name in target and (item := target[name].get(place, target[name].get(None))):
                    errors.append(item.error or 0.0)
        # Under a noise model it is the noisy order that is used, hence the sign.
        return abs(min(errors, default=0.0))

    def coupler_error(self, first: int, second: int) -> float:
        """Return the infidelity of one two-qubit gate."""
        names = self._basis[1:2] if self._target is None else _two_qubit_gates(self._target)
        return self._error(names, (first, second))

    def rotation_error(self, qubit: int) -> float:
        """Return the infidelity of one pulse."""
        if self._target is None:
            return self._error(self._basis[:1], (qubit,))
        return self._error([g for g in _UNIVERSAL_WITH_RZ if g in self._target][:1], (qubit,))

    def circuit_error(self, compiled: QuantumCircuit) -> float:
        """Return the sum of the errors of a compiled circuit's gates."""
        total = 0.0
        for item in compiled.data:
            qubits = [compiled.find_bit(qubit).index for qubit in item.qubits]
            if len(qubits) == 2:
                total += self.coupler_error(*qubits)
            elif item.name in _UNIVERSAL_WITH_RZ:
                total += self.rotation_error(*qubits)
        return total

    def readout_error(self, qubit: int) -> float:
        """Return the mean chance of a wrong bit."""
        if self._target is None:
            return float(1 - np.trace(self._noise.readout(qubit)) / 2)
        return self._error(["measure"], (qubit,))

    def live_qubits(self, needed: int) -> list[int]:
        """Return the qubits that work.

        Raises:
            TooLargeError: They are too few.
        """
        if self.size is None:
            return list(range(needed))
        live = [
            qubit
            for qubit in range(self.size)
            if max(self.rotation_error(qubit), self.readout_error(qubit)) < _DEAD_QUBIT
        ]
        if len(live) < needed:
            working = " that work" if len(live) < self.size else ""
            raise TooLargeError(
                f"the circuits have {needed} qubits and {self.backend.name} "
                f"only {len(live)}{working}"
            )
        return live

    @cached_property
    def couplers(self) -> dict[Qubits, float] | None:
        """The error of each live coupler, in both orders, or None if all qubits are coupled."""
        if self._directed_pairs is None:
            return None
        errors = {pair: self.coupler_error(*pair) for pair in self._directed_pairs}
        live = {pair: error for pair, error in errors.items() if error < _DEAD_COUPLER}
        return {pair[::-1]: error for pair, error in live.items()} | live

    def are_coupled(self, first: int, second: int) -> bool:
        """Tell whether a gate can join two qubits with no swap."""
        return self.couplers is None or (first, second) in self.couplers

    @cached_property
    def _live_target(self) -> Target:
        """The backend's target without its dead couplers and fractional gates."""
        whole = self._target
        assert whole is not None
        unused = {"rzz"} - set(_two_qubit_gates(whole)) | ({"rx"} if "sx" in whole else set())
        live = Target(num_qubits=whole.num_qubits, dt=whole.dt)
        for name in whole.keys() - unused:
            operation = whole.operation_from_name(name)
            kept = {
                place: properties
                for place, properties in whole[name].items()
                if place is None or len(place) != 2 or self.are_coupled(*place)
            }
            if kept and not isinstance(operation, type):
                live.add_instruction(operation, kept, name=name)
        return live

    def _noisy_target(self, circuit: QuantumCircuit, layout: list[int] | None) -> Target:
        """Return a target in which each gate has the order of qubits that its noise is tied to."""
        layout = layout or list(range(circuit.num_qubits))
        if self._directed_pairs is not None:
            pairs = {pair for pair in self._directed_pairs if self.are_coupled(*pair)}
        else:
            gates = (item.qubits for item in circuit.data if len(item.qubits) == 2)
            pairs = {tuple(layout[circuit.find_bit(q).index] for q in ends) for ends in gates}
        noisy = set(self._noise.places(self._basis[1]))
        pairs = {
            pair[::-1] if pair not in noisy and pair[::-1] in noisy else pair for pair in pairs
        }
        target = Target(num_qubits=self.size or max(layout) + 1)
        singles = [(qubit,) for qubit in range(target.num_qubits)]
        for name in self._basis:
            operation = get_standard_gate_name_mapping()[name]
            if places := sorted(pairs) if operation.num_qubits == 2 else singles:
                target.add_instruction(operation, dict.fromkeys(places))
        return target

    def compile(
        self, circuit: QuantumCircuit, layout: list[int] | None, seed: int, optimize: bool = True
    ) -> QuantumCircuit:
        """Transpile a circuit that may start in any basis state. Qiskit finds a missing layout.

        Raises:
            UnsupportedError: Qiskit cannot express it in the backend's gates.
        """
        options: dict[str, Any] = {"backend": self.backend}
        if self._target is None:
            options = {"target": self._noisy_target(circuit, layout)}
        elif any(name in self._target for name in ENTANGLERS):
            options = {"target": self._live_target}
        try:
            return transpile(
                circuit,
                initial_layout=layout,
                optimization_level=2 if optimize else 0,
                seed_transpiler=seed,
                qubits_initially_zero=False,
                **options,
            )
        except QiskitError as error:
            cause = error.message.strip().splitlines()[0].split(". ")[0]
            raise UnsupportedError(
                f"the circuits cannot be transpiled for {self.backend.name}: {cause}"
            ) from error

    def swaps(self, sources: list[int], goals: list[int]) -> list[tuple[int, int]]:
        """Return swaps on live couplers that take each of the `sources` to its goal."""
        graph: rustworkx.PyGraph[None, None] = rustworkx.PyGraph(multigraph=False)
        graph.extend_from_edge_list([(a, b) for a, b in self.couplers or ()])
        moves = dict(zip(sources, goals, strict=True))
        return list(rustworkx.graph_token_swapper(graph, moves, seed=0))

    @cached_property
    def noise(self) -> Noise:
        """That with which a backend runs, by its calibration unless it has a noise model."""
        is_given = self._has_own_noise or self._is_aer or self._target is None
        return self._noise if is_given else CalibratedNoise(self.backend)
