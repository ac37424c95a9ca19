"""A trained Gibbs circuit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix

from ...._runtime import Array, TooLargeError
from ....core import QBM
from ...exact import Exact
from .distributions import MarkovChains, Table

MAX_DENSE_QUBITS = 12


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
    """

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
        draws = self.distribution.sample(count, np.random.default_rng(seed))
        return [self.circuit(bits) for bits in draws]

    def density_matrix(self) -> DensityMatrix:
        """Return the state, for up to 12 qubits."""
        if (n := self.model.num_qubits) > MAX_DENSE_QUBITS:
            raise TooLargeError(
                f"a density matrix is limited to {MAX_DENSE_QUBITS} qubits, not {n}"
            )
        probabilities = self.distribution.marginal(list(reversed(range(n))))
        return DensityMatrix(np.diag(probabilities)).evolve(self.circuit())

    def relative_entropy(self) -> float:
        """Return D(this state || true state), which needs a model that `Exact` can solve.

        Where a coin restores a symmetry, this is an upper bound, high by at most ln 2.
        """
        truth = Exact().solve(self.model).log_partition
        assert truth is not None
        return max(truth - self.log_partition, 0.0)

    def __repr__(self) -> str:
        return (
            f"<GibbsCircuit: {self.model.num_qubits} qubits, {self.layers} layers, "
            f"log_partition>={self.log_partition:.8g}>"
        )
