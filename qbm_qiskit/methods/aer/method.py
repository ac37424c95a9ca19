"""The thermal state as Aer computes it, by evolving the maximally mixed state in imaginary time."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from scipy.linalg import expm

from ..._numerics import PauliSum, unit_strings
from ..._runtime import (
    Array,
    ConvergenceError,
    TooLargeError,
    checks,
    progress,
    require_budget,
    require_memory,
    thread_count,
)
from ...core import QBM, BuiltInMethod, Estimate, pauli_sum_of

MAX_QUBITS = 12
_REFINEMENTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 26, 32, 40, 50, 64, 80, 100, 128)
_EXTRAPOLATED = 7
# One Aer job changes the trace by at most exp(2 * this), well inside the range of a double.
_LARGEST_EXPONENT = 100.0


@dataclass(frozen=True, kw_only=True)
class AerDensityMatrix(BuiltInMethod):
    """The true state from Aer's density-matrix simulator, with no diagonalisation anywhere.

    Second-order Trotter products are extrapolated over the number of steps. It shares no
    algorithm with `Exact`, so each checks the other.

    Attributes:
        tolerance: Steps are refined until two extrapolations agree to this.
        budget: Work that is predicted to take more seconds than this is refused.
    """

    tolerance: float = 2e-9
    budget: float = 1800.0

    def __post_init__(self) -> None:
        checks.positive("tolerance", self.tolerance)
        checks.positive("budget", self.budget)

    @property
    def name(self) -> str:
        return "aer"

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes."""
        return _Splitting(model).seconds

    def _solve(self, model: QBM) -> Estimate:
        splitting = _Splitting(model)
        job = f"evolving {model.num_qubits} qubits to this temperature in Aer"
        require_budget(splitting.seconds, self.budget, job, "use Exact")
        require_memory(8 * 16 * 4.0**model.num_qubits, job, "use Exact")
        n, counts = model.num_qubits, splitting.steps * np.array(_REFINEMENTS)
        scales = np.append(np.ones(3 * n + model.w.size), max(1, splitting.norm / 100))
        results, best, error = [], np.zeros(0), math.inf
        for count in progress(iter(counts), "aer"):
            results.append(splitting.evolve(int(count)))
            previous = best
            best = _extrapolate(counts[: len(results)][-_EXTRAPOLATED:], results[-_EXTRAPOLATED:])
            if len(results) > 1:
                error = np.abs((best - previous) / scales).max()
            if error < (self.tolerance if len(results) > 2 else 1e-13):
                break
            # Degenerate ground states need more steps than predicted, so watch the budget.
            if counts[: len(results) + 1].sum() * splitting.step_seconds > self.budget:
                break
        m, correlations = best[: 3 * n].reshape(n, 3), best[3 * n : -1].reshape(-1, 3, 3)
        if not error < self.tolerance:
            raise ConvergenceError(
                f"{count} Trotter steps still leave an error of {error:.1e}; use Exact", m
            )
        entropy = best[-1] - np.vdot(model.h, m) - np.vdot(model.w, correlations)
        return Estimate(
            m,
            correlations=correlations,
            edges=model.edges,
            log_partition=model.offset + best[-1],
            energy=model.energy(m, correlations),
            entropy=max(entropy, 0.0),
            error=np.full_like(m, max(error, 1e-11)),
            details={"trotter_steps": counts[: len(results)].tolist()},
        )


def _extrapolate(counts: Array, results: list[Array]) -> Array:
    """Take the polynomial in 1 / count^2 through the results to zero."""
    squares = counts.astype(float) ** 2
    weights = [np.prod(own / (own - squares[squares != own])) for own in squares]
    limit: Array = np.array(weights) @ np.array(results)
    return limit


class _Splitting:
    """K as a sum of blocks: each coupled edge with its share of the fields, and each lone qubit."""

    def __init__(self, model: QBM) -> None:
        n = model.num_qubits
        if n > MAX_QUBITS:
            raise TooLargeError(
                f"Aer's density matrix is limited to {MAX_QUBITS} qubits, not {n}; "
                "use Exact, MeanField or Plefka"
            )
        self._strings = unit_strings(n, model.edges)
        coupled = model.w.any(axis=(1, 2))
        degree = np.bincount(model.edges[coupled].ravel(), minlength=n)
        shares = model.h / np.maximum(degree, 1)[:, None]
        pair, none = np.array([[0, 1]]), np.zeros((0, 2), dtype=int)
        self._blocks = [
            (edge.tolist(), PauliSum.from_arrays(shares[edge], pair, w).matrix())
            for edge, w in zip(model.edges[coupled], model.w[coupled], strict=True)
        ] + [
            ([qubit], PauliSum.from_arrays(shares[[qubit]], none, np.zeros(0)).matrix())
            for qubit in np.flatnonzero(degree == 0).tolist()
        ]
        sizes = [np.linalg.norm(block, 1) for _, block in self._blocks]
        self.norm = float(sum(sizes))
        commuting = degree.max() <= 1 or not pauli_sum_of(model).pruned().x.any()
        crowding = np.zeros(n)
        for (qubits, _), size in zip(self._blocks, sizes, strict=True):
            crowding[qubits] += size**2
        needed = 0 if commuting else math.sqrt(crowding.max()) / 3
        self.steps = max(1, math.ceil(needed), math.ceil(self.norm / _LARGEST_EXPONENT))
        self.step_seconds = 2 * len(self._blocks) * (5e-5 + 1.4e-8 * 4.0**n)
        self.seconds = 0.05 + (3 if commuting else 30) * self.steps * self.step_seconds

    def evolve(self, steps: int) -> Array:
        """Return all expectations and, last, psi, from a product of `steps` Trotter steps."""
        from qiskit_aer import AerSimulator

        n = self._strings.num_qubits
        simulator = AerSimulator(
            method="density_matrix",
            fusion_enable=False,
            enable_truncation=False,
            max_parallel_threads=thread_count(),
        )
        # A step is rho -> M rho M^+ with M = exp(K / (2 steps)), split as a palindrome. Qiskit's
        # Kraus class refuses a map that changes the trace, but Aer applies the bare instruction.
        half, whole = (
            [
                (Instruction("kraus", len(qubits), 0, [expm(block * part / steps) + 0j]), qubits)
                for qubits, block in self._blocks
            ]
            for part in (0.25, 0.5)
        )
        there_and_back = [*half[1:-1], whole[-1], *half[-2:0:-1]]
        # Short jobs keep the trace in range, and let Ctrl-C through.
        per_job = min(_LARGEST_EXPONENT * steps / max(self.norm, 1), 2e7 / 4**n / len(half))
        rho, log_partition, left = np.eye(2**n, dtype=complex) / 2**n, n * math.log(2), steps
        while left:
            count = min(left, max(1, int(per_job)))
            factors = [
                half[0],
                *[*there_and_back, whole[0]] * (count - 1),
                *there_and_back,
                half[0],
            ]
            circuit = QuantumCircuit(n)
            circuit.append(Instruction("set_density_matrix", n, 0, [rho]), range(n))
            for instruction, qubits in factors if len(half) > 1 else whole * count:
                circuit.append(instruction, qubits, copy=False)
            circuit.save_density_matrix()
            rho = simulator.run(circuit, shots=1).result().data()["density_matrix"].data
            trace = rho.trace().real
            rho, log_partition, left = rho / trace, log_partition + math.log(trace), left - count
        return np.append(self._strings.matrix_traces(rho), log_partition)
