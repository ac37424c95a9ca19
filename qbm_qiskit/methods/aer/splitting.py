"""K as a sum of blocks whose exponentials Aer can apply, and the Trotter products of those."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit.circuit.library import CXGate, HGate, SXGate
from scipy.linalg import expm

from ..._numerics import PauliSum, all_pairs, slices
from ..._runtime import Array, TooLargeError, costs, thread_count
from ...core import QBM, Layout, bit_rows, pauli_sum_of

MAX_QUBITS = 12
# One Aer job changes the trace by at most exp(2 * this), well inside the range of a double.
_LARGEST_EXPONENT = 100.0

Gates: TypeAlias = list[tuple[Instruction, list[int]]]


class _Block(NamedTuple):
    """A part B of K. `gates(t)` applies rho -> exp(t B) rho exp(t B)."""

    qubits: list[int]
    norm: float
    seconds: float
    gates: Callable[[float], Gates]


def _dense_block(qubits: list[int], fields: Array, couplings: Array, register: int) -> _Block:
    """Return the block of one qubit, or of one edge with its share of the fields."""
    layout = Layout.of_graph(len(qubits), all_pairs(len(qubits)))
    matrix = layout.strings.pauli_sum(layout.join(fields, couplings)).matrix()

    def gates(time: float) -> Gates:
        # Qiskit's Kraus class refuses a map that changes the trace, but Aer takes the instruction.
        return [(Instruction("kraus", len(qubits), 0, [expm(matrix * time) + 0j]), qubits)]

    return _Block(qubits, float(np.linalg.norm(matrix, 1)), costs.kraus_seconds(register), gates)


def _commuting_block(terms: PauliSum) -> _Block:
    """Return the block of strings that flip the same qubits, and are all real or all imaginary.

    CX gates gather the flips on one qubit, and a rotation of that one makes the block diagonal.
    """
    flip = int(terms.x[0])
    support = int(np.bitwise_or.reduce(terms.z)) | flip
    qubits = [q for q in range(terms.num_qubits) if support >> q & 1]
    flipped = [q for q in qubits if flip >> q & 1]
    states = bit_rows(len(qubits))[:, ::-1] @ (1 << np.array(qubits))
    turn: Gates = []
    sides = np.ones(len(states))
    if flipped:
        pivot, *others = flipped
        turn = [(CXGate(), [pivot, other]) for other in others]
        turn.append((HGate() if terms.is_real else SXGate(), [pivot]))
        sides = 1 - 2.0 * (states >> pivot & 1)
        states = states & ~(1 << pivot)
    entries = terms.bands(states)[-1]
    diagonal = sides * (entries.real - entries.imag)
    turn_back = [(gate.inverse(), places) for gate, places in reversed(turn)]

    def gates(time: float) -> Gates:
        factors = np.exp(time * diagonal).astype(complex).tolist()
        return [*turn, (Instruction("diagonal", len(qubits), 0, factors), qubits), *turn_back]

    seconds = (2 * len(turn) + 10) * costs.density_gate_seconds(terms.num_qubits)
    return _Block(qubits, float(np.abs(diagonal).max()), seconds, gates)


def _blocks(model: QBM) -> list[_Block]:
    n = model.num_qubits
    coupled = model.w.any(axis=(1, 2))
    degree = np.bincount(model.edges[coupled].ravel(), minlength=n)
    shares = model.h / np.maximum(degree, 1)[:, None]
    blocks = [
        _dense_block(edge.tolist(), shares[edge], w, n)
        for edge, w in zip(model.edges[coupled], model.w[coupled], strict=True)
    ]
    for qubit in np.flatnonzero(degree == 0).tolist():
        blocks.append(_dense_block([qubit], shares[[qubit]], np.zeros(3), n))
    long = model.long_terms.strings.pauli_sum(model.long_terms.coefficients)
    kinds = 2 * long.x + (long.phases.imag != 0)
    return blocks + [_commuting_block(long.select(kinds == kind)) for kind in np.unique(kinds)]


class Splitting:
    """The Trotter products of one model.

    Attributes:
        norm: The sum of the blocks' norms.
        steps: The fewest steps that are worth taking.
        step_seconds: The predicted work for one step.
        seconds: That for a whole extrapolation.
    """

    def __init__(self, model: QBM) -> None:
        n = model.num_qubits
        if n > MAX_QUBITS:
            raise TooLargeError(
                f"Aer's density matrix is limited to {MAX_QUBITS} qubits, not {n}",
                advice="use Exact, MeanField or Plefka",
            )
        self._strings = model.layout.strings.pauli_sum()
        self._blocks = _blocks(model)
        self.norm = sum(block.norm for block in self._blocks)
        crowding = np.zeros(n)
        for block in self._blocks:
            crowding[block.qubits] += block.norm**2
        are_disjoint = sum(len(block.qubits) for block in self._blocks) == n
        commuting = are_disjoint or not pauli_sum_of(model).pruned().x.any()
        needed = 0 if commuting else math.sqrt(crowding.max()) / 3
        self.steps = max(1, math.ceil(needed), math.ceil(self.norm / _LARGEST_EXPONENT))
        self.step_seconds = 2 * sum(block.seconds for block in self._blocks)
        self.seconds = 0.05 + (3 if commuting else 30) * self.steps * self.step_seconds

    def _product(self, steps: int, count: int) -> Iterator[tuple[Instruction, list[int]]]:
        """Yield `count` steps rho -> M rho M^+, with M = exp(K / (2 steps)) as a palindrome."""
        half = [block.gates(0.25 / steps) for block in self._blocks]
        first, last = (self._blocks[end].gates(0.5 / steps) for end in (0, -1))
        there_and_back = [*half[1:-1], last, *half[-2:0:-1]]
        factors = [half[0], *[*there_and_back, first] * (count - 1), *there_and_back, half[0]]
        return chain.from_iterable(factors if len(half) > 1 else [first] * count)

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
        # Short jobs keep the trace in range, and let Ctrl-C through.
        per_job = min(_LARGEST_EXPONENT * steps / max(self.norm, 1), 0.6 / self.step_seconds)
        rho = np.eye(2**n, dtype=complex) / 2**n
        log_partition = n * math.log(2)
        for job in slices(steps, max(1, int(per_job))):
            circuit = QuantumCircuit(n)
            circuit.append(Instruction("set_density_matrix", n, 0, [rho]), range(n))
            for instruction, qubits in self._product(steps, job.stop - job.start):
                circuit.append(instruction, qubits, copy=False)
            circuit.save_density_matrix()
            rho = simulator.run(circuit, shots=1).result().data()["density_matrix"].data
            trace = rho.trace().real
            rho = rho / trace
            log_partition += math.log(trace)
        return np.append(self._strings.matrix_traces(rho), log_partition)
