"""A trained Gibbs circuit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import scipy  # Its submodules then load on first use, which keeps the package's import short.
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import DensityMatrix
from qiskit.synthesis import OneQubitEulerDecomposer

from ...._runtime import Array, TooLargeError
from ....core import QBM
from ....files import stored_as
from ...exact import Exact
from .distributions import MarkovChains, Table
from .protocol import Thermodynamics, turning_to_z

MAX_DENSE_QUBITS = 12


@stored_as("gibbs_circuit")
@dataclass(frozen=True, eq=False, repr=False)
class GibbsCircuit:
    """The state sum_x p(x) U|x><x|U^+: draw a bit string x classically, then apply U.

    Attributes:
        model: The model that it was trained for.
        layers: The layers of two-qubit gates in U.
        distribution: p, with `sample(count, rng)` and `marginal(qubits)`.
        rotations: The first gate on each qubit, shape (n, 2, 2).
        bonds: The qubits of each two-qubit gate, first gate first, shape (G, 2).
        gates: Their matrices, shape (G, 4, 4), with the first qubit as the high bit.
        paths: The paths of qubits that the bonds run along.
        log_partition: <K> + entropy, a lower bound on psi.
        entropy: The entropy of p.
        magnetization: What the circuit gives without noise, shape (n, 3).
        correlations: The same on the model's edges, shape (E, 3, 3).
        long_correlations: The same for its long terms, if it has any.
        frames: Orthogonal 3 x 3 matrices. One of them, at random, finally turns every Bloch vector.
    """

    kind: ClassVar[str] = "unitary"
    bounds_log_partition: ClassVar[bool] = True
    model: QBM
    layers: int
    distribution: Table | MarkovChains
    rotations: Array
    bonds: Array
    gates: Array
    paths: list[list[int]]
    log_partition: float
    entropy: float
    magnetization: Array
    correlations: Array
    long_correlations: Array | None = None
    frames: Array = field(default_factory=lambda: np.eye(3)[None])

    def circuit(self, bits: ArrayLike | None = None) -> QuantumCircuit:
        """Return U, after X on each qubit i with `bits[i]` = 1.

        Args:
            bits: One 0 or 1 for each qubit. The default is all zeros.
        """
        circuit = QuantumCircuit(self.model.num_qubits, name="gibbs")
        if bits is not None:
            if np.shape(bits) != (circuit.num_qubits,) or not np.isin(bits, (0, 1)).all():
                raise ValueError(f"bits must be {circuit.num_qubits} values, each 0 or 1")
            for qubit in np.flatnonzero(bits).tolist():
                circuit.x(qubit)
        for qubit, rotation in enumerate(self.rotations):
            circuit.unitary(rotation, [qubit])
        for bond, gate in zip(self.bonds.tolist(), self.gates, strict=True):
            circuit.unitary(gate, bond[::-1])
        return circuit

    def circuits(self, count: int, seed: int | None = None) -> list[QuantumCircuit]:
        """Return the circuits of bit strings drawn from p. Their even mixture tends to the state.

        Args:
            count: How many to draw.
            seed: Seeds the draws.
        """
        rng = np.random.default_rng(seed)
        draws = self.distribution.sample(count, rng)
        frames = self.frames[rng.permutation(count) % self.num_frames]
        return [self._turned(*each) for each in zip(frames, draws, strict=True)]

    def _turned(self, frame: Array, bits: Array | None = None) -> QuantumCircuit:
        """Return the circuit, followed by one of the `frames`."""
        if np.linalg.det(frame) < 0:
            # Complex conjugation reverses Y alone.
            mirrored = replace(self, rotations=self.rotations.conj(), gates=self.gates.conj())
            return mirrored._turned(frame * [1, -1, 1], bits)
        circuit = self.circuit(bits)
        if (axis := scipy.spatial.transform.Rotation.from_matrix(frame).as_rotvec()).any():
            circuit.rv(*axis, circuit.qubits)
        return circuit

    @property
    def num_frames(self) -> int:
        """How many `frames` there are."""
        return len(self.frames)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Plans that were pickled before there were frames have none.
        vars(self).update({"frames": np.eye(3)[None]} | state)

    @property
    def magnetization_noise(self) -> float:
        """Zero, since `magnetization` is not sampled."""
        return 0.0

    @cached_property
    def _first_angles(self) -> Array:
        """Theta and phi of each qubit's rotation. Its lambda does nothing to a basis state."""
        decomposer = OneQubitEulerDecomposer("U")
        return np.array([decomposer.angles(rotation)[:2] for rotation in self.rotations]).T

    def templates(self) -> list[QuantumCircuit]:
        """Return U between rotations whose parameters set the bits and the measured axes."""
        n = self.model.num_qubits
        angle = ParameterVector("angle", 3 * n)
        circuit = QuantumCircuit(n)
        for qubit, turn in enumerate(self._first_angles[1]):
            circuit.u(angle[qubit], turn, 0, qubit)
        for instruction in self.circuit().data[n:]:
            circuit.append(instruction)
        for qubit in range(n):
            circuit.u(angle[n + qubit], 0, angle[2 * n + qubit], qubit)
        return [circuit]

    def angles(self, bits: Array, bases: Array, wanted: Sequence[int]) -> Array:
        """Return parameters of `templates`, shape (wanted, strings, settings x frames).

        Args:
            bits: The strings, shape (strings, n).
            bases: Each qubit's measured axis, as 0, 1 or 2, shape (settings, n).
            wanted: The parameters' places.
        """
        directions = self.frames.swapaxes(0, 1)[bases.T]
        turns = turning_to_z(directions.reshape(self.model.num_qubits, -1, 3))
        angles = np.empty((len(wanted), len(bits), turns.shape[2]))
        for row, place in zip(angles, wanted, strict=True):
            part, qubit = divmod(place, self.model.num_qubits)
            tilts = self._first_angles[0, qubit] + np.pi * bits[:, qubit, None]
            row[:] = turns[part - 1, qubit] if part else tilts
        return angles

    def thermodynamics(self, mean_exponents: Array) -> Thermodynamics:
        """Return psi and the entropy, which is that of p.

        Args:
            mean_exponents: Measured values of <K>.
        """
        entropies = np.full_like(mean_exponents, self.entropy)
        return Thermodynamics(mean_exponents + entropies, entropies)

    def density_matrix(self) -> DensityMatrix:
        """Return the state, for up to 12 qubits."""
        if (n := self.model.num_qubits) > MAX_DENSE_QUBITS:
            raise TooLargeError(
                f"a density matrix is limited to {MAX_DENSE_QUBITS} qubits, not {n}"
            )
        probabilities = self.distribution.marginal(list(reversed(range(n))))
        start = DensityMatrix(np.diag(probabilities))
        images = (start.evolve(self._turned(frame)).data for frame in self.frames)
        return DensityMatrix(sum(images) / self.num_frames)

    def relative_entropy(self) -> float:
        """Return D(this state || true state), which needs a model that `Exact` can solve.

        Where a random choice restores a symmetry, this is an upper bound, which is high by at most
        the entropy of that choice.
        """
        truth = Exact().solve(self.model).log_partition
        assert truth is not None
        return max(truth - self.log_partition, 0.0)

    def __repr__(self) -> str:
        return (
            f"<GibbsCircuit: {self.model.num_qubits} qubits, {self.layers} layers, "
            f"log_partition>={self.log_partition:.8g}>"
        )
