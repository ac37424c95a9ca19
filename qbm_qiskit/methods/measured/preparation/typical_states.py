"""Circuits for minimally entangled typical states, whose angles depend on the bit string."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy  # Its submodules then load on first use, which keeps the package's import short.
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from ...._runtime import Array
from ....core import QBM
from ....files import stored_as
from .distributions import Table
from .heat_bath import HeatBath
from .pair_flips import bit_signs, flip_angles, tilt_rotations
from .protocol import Thermodynamics, turning_to_z
from .table_sums import TableSum

# psi and the entropy are withheld past this error for each qubit.
_LARGEST_DOUBT = 0.05


@stored_as("typical_states")
@dataclass(frozen=True, eq=False, repr=False)
class TypicalStates:
    """The state sum_x p(x) |phi_x><phi_x|, with phi_x ~ e^(K/2)|x> and p(x) ~ <x|e^K|x>.

    See White, arXiv:0902.4475. Each phi_x is approximated by a pair flip on each of some edges and
    then a rotation of each qubit, with angles from clusters of a few qubits.

    Attributes:
        model: Whose thermal state this is.
        cluster_size: The most qubits that were solved together.
        frames: For each qubit, rows of axes, of which the last is that of its bit.
        distribution: p.
        tilts: The angle of each qubit's rotation.
        flips: The angle of each coupled edge's flip.
        gated: Which of those have a gate, first gate first.
        bonds: Their qubits, shape (G, 2).
        log_partition: The psi that normalises p. It is no bound.
        log_partition_error: Its error, from sampling and from the size of the clusters.
        exponent_bias: The predicted size of the circuits' bias in <K>.
        magnetization: What the circuits give without noise, shape (n, 3).
        correlations: The same on the model's edges, shape (E, 3, 3).
        magnetization_noise: The RMS sampling error of `magnetization`.
    """

    kind: ClassVar[str] = "typical"
    bounds_log_partition: ClassVar[bool] = False
    long_correlations: ClassVar[None] = None
    num_frames: ClassVar[int] = 1
    model: QBM
    cluster_size: int
    frames: Array
    distribution: Table | HeatBath
    tilts: TableSum
    flips: TableSum
    gated: Array
    bonds: Array
    log_partition: float
    log_partition_error: float
    exponent_bias: float
    magnetization: Array
    correlations: Array
    magnetization_noise: float

    @property
    def layers(self) -> int:
        """1 with pair flips, and 0 without."""
        return int(len(self.bonds) > 0)

    @cached_property
    def _wiring(self) -> tuple[Array, Array]:
        """The gate before each end of each gate, and each qubit's last gate, or -1 for none."""
        last = np.full(self.model.num_qubits, -1)
        before = np.empty_like(self.bonds)
        for gate, ends in enumerate(self.bonds):
            before[gate] = last[ends]
            last[ends] = gate
        return before, last

    def _flipping(self, angle: Sequence[object]) -> QuantumCircuit:
        """Return the pair flips. Each takes its angle and then a phase for each qubit."""
        circuit = QuantumCircuit(self.model.num_qubits, name="typical")
        for gate, (ends, before) in enumerate(zip(self.bonds, self._wiring[0], strict=True)):
            for end in np.flatnonzero(before >= 0).tolist():
                circuit.rz(angle[3 * gate + 1 + end], ends[end])
            control, target = ends[np.argsort(before)].tolist()
            # A control that is still |0> needs no first CNOT.
            if before.min() >= 0:
                circuit.cx(control, target)
            circuit.rx(angle[3 * gate], control)
            circuit.cx(control, target)
        return circuit

    def _flip_angles(self, bits: Array, gates: Array) -> tuple[Array, Array]:
        """Do as `flip_angles` for these gates, where -1 gives zeros."""
        angles = np.zeros((2, len(gates), bits.shape[1]))
        angles[:, gates >= 0] = flip_angles(self.flips.at(bits, self.gated[gates[gates >= 0]]))
        return angles[0], angles[1]

    def _gate_parameters(self, bits: Array, gates: Array) -> Array:
        """Return the three parameters of these gates, shape (gates, 3, strings).

        Each qubit stays turned to the axis of its last flip, so a phase is a change of axis.
        """
        angles, azimuths = self._flip_angles(bits, gates)
        earlier = [self._flip_angles(bits, before)[1] for before in self._wiring[0][gates].T]
        return np.stack([angles, earlier[0] - azimuths, earlier[1] - azimuths], axis=1)

    def _last_rotations(self, bits: Array, qubits: Array) -> Array:
        """Return what follows the flips on these qubits, shape (qubits, strings, 3, 3)."""
        tilted = bit_signs(bits[qubits])[..., None] * tilt_rotations(self.tilts.at(bits, qubits))
        azimuths = self._flip_angles(bits, self._wiring[1][qubits])[1]
        plane = (tilted[..., 0] + 1j * tilted[..., 1]) * np.exp(-1j * azimuths)[..., None]
        turned = np.stack([plane.real, plane.imag, tilted[..., 2]], axis=-1)
        return np.asarray(self.frames[qubits, None].swapaxes(2, 3) @ turned)

    def templates(self) -> list[QuantumCircuit]:
        """Return one circuit whose parameters set the bit string and the measured axes.

        With all of them zero, it leaves |0...0> as it is.
        """
        first = 3 * len(self.bonds)
        angle = ParameterVector("angle", first + 2 * self.model.num_qubits)
        circuit = self._flipping(angle)
        for qubit in range(self.model.num_qubits):
            circuit.u(angle[first + 2 * qubit], 0, angle[first + 2 * qubit + 1], qubit)
        return [circuit]

    def echo_angles(self) -> Array:
        """Return the template's parameters that run all its gates, and give all 0 and all 1."""
        first = 3 * len(self.bonds)
        angles = np.zeros((2, first + 2 * self.model.num_qubits))
        angles[1, first::2] = np.pi
        return angles

    def angles(self, bits: Array, bases: Array, wanted: Sequence[int]) -> Array:
        """Return parameters of `templates`, shape (wanted, strings, settings)."""
        columns = np.ascontiguousarray(bits.T)
        places = np.array(wanted, dtype=int)
        first = 3 * len(self.bonds)
        in_gates = places < first
        angles = np.empty((len(places), len(bits), len(bases)))

        gates, gate = np.unique(places[in_gates] // 3, return_inverse=True)
        parameters = self._gate_parameters(columns, gates)
        angles[in_gates] = parameters[gate, places[in_gates] % 3, :, None]

        rest = places[~in_gates] - first
        qubits, qubit = np.unique(rest // 2, return_inverse=True)
        by_axis = turning_to_z(self._last_rotations(columns, qubits))[rest % 2, qubit]
        angles[~in_gates] = np.take_along_axis(by_axis, bases.T[rest // 2, None], axis=2)
        return angles

    def circuits(self, count: int, seed: int | None = None) -> list[QuantumCircuit]:
        """Return the circuits of bit strings drawn from p."""
        rng = np.random.default_rng(seed)
        # In a random order any part of the list is a fair sample, though neighbours share a chain.
        columns = rng.permutation(self.distribution.sample(count, rng)).T
        in_gates = self._gate_parameters(columns, np.arange(len(self.bonds))).reshape(-1, count)
        rotations = self._last_rotations(columns, np.arange(self.model.num_qubits))
        turns = scipy.spatial.transform.Rotation.from_matrix(rotations.reshape(-1, 3, 3))
        x, y, z, w = turns.as_quat().T
        half_sum = np.arctan2(z, w)
        half_difference = np.arctan2(-x, y)
        thetas = 2 * np.arctan2(np.hypot(x, y), np.hypot(z, w))
        euler = np.array([thetas, half_sum + half_difference, half_sum - half_difference])
        circuits = []
        for gates, last in zip(in_gates.T, euler.reshape(3, -1, count).T, strict=True):
            circuit = self._flipping(gates.tolist())
            for qubit, angles in enumerate(last.tolist()):
                circuit.u(*angles, qubit)
            circuits.append(circuit)
        return circuits

    def thermodynamics(self, mean_exponents: Array) -> Thermodynamics:
        """Return psi, and the entropy psi - <K> at each measured <K>, if they can be believed."""
        n = self.model.num_qubits
        logs = np.full_like(mean_exponents, self.log_partition)
        entropies = logs - mean_exponents
        impossible = max(-entropies[0], entropies[0] - n * np.log(2))
        doubt = max(self.log_partition_error + self.exponent_bias, impossible)
        return Thermodynamics(
            logs if self.log_partition_error < _LARGEST_DOUBT * n else None,
            entropies if doubt < _LARGEST_DOUBT * n else None,
        )

    def __repr__(self) -> str:
        return (
            f"<TypicalStates: {self.model.num_qubits} qubits, {len(self.bonds)} pair flips, "
            f"from clusters of {self.cluster_size}>"
        )
