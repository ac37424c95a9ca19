"""Cooling by bath qubits that are reset (Lloyd and Abanin, arXiv:2506.21318).

Each qubit has a bath qubit of gap g. In a cycle both evolve, coupled by A Y under the envelope
exp(-a^2 t^2 / 2), and the bath is then reset. With a^2 = 4 g, in units of the temperature, the
rates of emission and absorption are in detailed balance to second order in the coupling. The axis
A takes X, Y and Z in turn, and the envelope is applied as a few kicks between Trotter steps.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from itertools import product
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import Pauli
from scipy import special

from ...._runtime import Array
from ....core import AXES, PAULIS, QBM, local_scale
from .ansatz import bond_strengths, pauli_strings
from .given import GivenCircuits, in_plain_gates
from .protocol import turning_to_z

# As multiples of the fewest.
_KICKS = (1, 1.5, 2.2, 3.3)
_COUPLINGS = (0.2, 0.3, 0.5, 0.7, 1.0)
_GAPS = 7
# The envelope is cut off at so many of its widths, where it is down to 4%.
_REACH = 2.5
# With fewer, some axis would never be cooled.
_CYCLES = np.arange(3, 61)
# No device runs many more, and their simulation would take minutes.
_MOST_KICKS = 600
# More gates have to promise so much less error.
_MARGIN = 1.1


class Cycle(NamedTuple):
    """The bath's `gap` in units of the temperature, and the total angle of its `kicks`."""

    gap: float
    kicks: int
    coupling: float

    @property
    def step(self) -> float:
        """The time between two kicks, in units of beta."""
        return float(2 * _REACH / (self.kicks - 1) / np.sqrt(4 * self.gap))

    @property
    def angles(self) -> Array:
        """That of each kick."""
        widths = np.linspace(-_REACH, _REACH, self.kicks)
        return np.asarray(self.coupling * special.softmax(-(widths**2) / 2))


def _evolving(exponent: Array) -> Callable[[Array | float], Array]:
    """Return exp(-i H t) as a function of t, given K = -H."""
    levels, vectors = np.linalg.eigh(exponent)
    return lambda time: vectors * np.exp(1j * time * levels) @ vectors.conj().T


def _evolution(exponent: Array, time: float) -> Array:
    return _evolving(exponent)(time)


def _on_pair(coupling: Array) -> Array:
    return np.tensordot(coupling, pauli_strings(2).reshape(4, 4, 4, 4)[1:, 1:])


def _start(model: QBM) -> QuantumCircuit:
    """Put each qubit in the thermal state of its own field, which leaves less to cool."""
    n = model.num_qubits
    circuit = QuantumCircuit(2 * n)
    excited = special.expit(-2 * np.linalg.norm(model.h, axis=1))
    for qubit, (theta, turn) in enumerate(turning_to_z(model.h).T):
        circuit.ry(2 * np.arcsin(np.sqrt(excited[qubit])), n + qubit)
        circuit.cx(n + qubit, qubit)
        circuit.u(-theta, -turn, 0, qubit)
    return circuit


def _steps(model: QBM, cycle: Cycle) -> list[QuantumCircuit]:
    """Return a Trotter step, and the same with its couplings in reverse order."""
    n = model.num_qubits
    fields = QuantumCircuit(2 * n)
    for qubit, field in enumerate(model.h):
        fields.unitary(_evolution(np.tensordot(field, PAULIS, 1), cycle.step / 2), qubit)
        fields.rz(-cycle.gap * cycle.step / 2, n + qubit)
    couplings = QuantumCircuit(2 * n)
    for (i, j), coupling in zip(model.edges.tolist(), model.w, strict=True):
        if coupling.any():
            couplings.unitary(_evolution(_on_pair(coupling), cycle.step), [j, i])
    long = model.long_terms
    for term in np.flatnonzero(long.coefficients):
        string = long.strings.select(np.array([term]))
        pauli = Pauli("".join(AXES[axis] for axis in string.axes[::-1]))
        gate = PauliEvolutionGate(pauli, -long.coefficients[term] * cycle.step)
        couplings.append(gate, string.qubits.tolist())
    orders = couplings, couplings.reverse_ops()
    return [in_plain_gates(fields.compose(each).compose(fields)) for each in orders]


def cooled(model: QBM, cycle: Cycle, count: int) -> GivenCircuits:
    """Return the circuit of so many cycles. Qubit n + i is the bath of qubit i."""
    n = model.num_qubits
    steps = _steps(model, cycle)
    by_axis = []
    for pauli in PAULIS:
        one = QuantumCircuit(2 * n)
        one.reset(range(n, 2 * n))
        for number, angle in enumerate(cycle.angles):
            if number:
                one.compose(steps[number % 2], inplace=True)
            for qubit in range(n):
                one.unitary(_evolution(np.kron(PAULIS[1], pauli), -angle), [qubit, n + qubit])
        by_axis.append(in_plain_gates(one))
    circuit = in_plain_gates(_start(model))
    for number in range(count):
        circuit.compose(by_axis[number % 3], inplace=True)
    options = {**cycle._asdict(), "step": cycle.step * model.beta}
    return GivenCircuits(model, [circuit], "bath", count, options)


class _Pair:
    """Two qubits that stand for a model: its strongest bond, as strong as all of a qubit's."""

    def __init__(self, model: QBM) -> None:
        strengths = np.array(list(bond_strengths(model).values()))
        ends = np.zeros(2, dtype=int)
        coupling = np.diag([0.0, 0.0, 1.0])
        if model.w.any():
            edge = np.linalg.norm(model.w, axis=(1, 2)).argmax()
            ends = model.edges[edge]
            coupling = model.w[edge] / np.linalg.norm(model.w[edge])
        bond = _on_pair(coupling * np.sqrt(2 * strengths @ strengths / model.num_qubits))
        fields = _on_both(*np.tensordot(model.h[ends], PAULIS, 1))
        self._strings = pauli_strings(2)
        self._start = self._thermal(fields)
        self._goal = self._thermal(fields + bond)
        self._fields = _evolving(fields)
        self._bond = _evolving(bond)
        self._bath = _evolving(_on_both(PAULIS[2], PAULIS[2]) / 2)
        y, one = PAULIS[1], np.eye(2)
        self._kicks = [
            _evolving(
                -reduce(np.kron, [y, one, pauli, one]) - reduce(np.kron, [one, y, one, pauli])
            )
            for pauli in PAULIS
        ]

    def _thermal(self, exponent: Array) -> Array:
        """Return the means of the 16 Pauli strings."""
        levels, vectors = np.linalg.eigh(exponent)
        state = vectors * special.softmax(levels) @ vectors.conj().T
        return np.asarray(np.einsum("kab,ba->k", self._strings, state).real)

    def _transfers(self, cycle: Cycle) -> list[Array]:
        """Return the Pauli transfer matrix of a cycle along each axis."""
        half = self._fields(cycle.step / 2)
        step = np.kron(self._bath(cycle.gap * cycle.step), half @ self._bond(cycle.step) @ half)
        angles = cycle.angles[:, None, None]
        transfers = []
        for kicks in self._kicks:
            whole = reduce(lambda done, kick: kick @ step @ done, kicks(angles))
            kraus = whole[:, :4].reshape(4, 1, 4, 4)
            images = (kraus @ self._strings @ kraus.conj().mT).sum(axis=0)
            transfers.append(np.einsum("aij,bji->ab", self._strings, images).real / 4)
        return transfers

    def errors(self, cycle: Cycle, loss: float, counts: Array) -> Array:
        """Return the RMS error after each count of cycles, if each kick loses so much of a spin."""
        half_kept = np.exp(-loss * cycle.kicks / 2 * np.array([0, 1, 1, 1]))
        kept = np.kron(half_kept, half_kept)
        transfers = [kept[:, None] * each * kept for each in self._transfers(cycle)]
        states = [self._start]
        for number in range(counts.max()):
            states.append(transfers[number % 3] @ states[-1])
        gaps = np.array(states)[counts] - self._goal
        squares = gaps.reshape(-1, 4, 4) ** 2
        of_spins = (squares[:, 0, 1:] + squares[:, 1:, 0]).mean(axis=1) / 2
        return np.asarray(np.sqrt((of_spins + squares[:, 1:, 1:].mean(axis=(1, 2))) / 2))


def _on_both(first: Array, second: Array) -> Array:
    return np.kron(first, np.eye(2)) + np.kron(np.eye(2), second)


def _fewest_kicks(model: QBM, gap: float) -> int:
    """Return the kicks with which no turn of a spin is in step, since that would heat it.

    Kicks of period T repeat the bath's window of energies, which reaches 2 a from the gap, at
    intervals of 2 pi / T.
    """
    energies = 2 * np.linalg.norm(model.h, axis=1)
    for bond, strength in bond_strengths(model).items():
        energies[list(bond)] += 2 * strength
    width = math.sqrt(4 * gap)
    return 1 + math.ceil(_REACH / math.pi * (2 + (gap + float(energies.max())) / width))


def tuned_bath(model: QBM, loss: float, noise: float, count: int | None) -> GivenCircuits:
    """Return the bath that cools a pair of qubits like the model's best. The model is not solved.

    Args:
        model: What to cool.
        loss: The share of a spin that the gates of one kick and one step destroy.
        noise: The shot noise, below which more gates gain nothing.
        count: The number of cycles, or None to choose it.
    """
    pair = _Pair(model)
    counts = _CYCLES if count is None else np.array([count])
    # The gap must exceed the temperature, and reach the energy of turning a spin.
    gaps = np.geomspace(1.5, max(8, 4 * local_scale(model)), _GAPS).tolist()
    cycles = [
        Cycle(gap, round(factor * _fewest_kicks(model, gap)), coupling)
        for gap, factor, coupling in product(gaps, _KICKS, _COUPLINGS)
    ]
    errors = np.hypot([pair.errors(cycle, loss, counts) for cycle in cycles], noise)
    kicks = np.outer([cycle.kicks for cycle in cycles], counts)
    if count is None:
        errors[kicks > max(_MOST_KICKS, kicks.min())] = np.inf
    is_good = errors <= _MARGIN * errors.min()
    best = np.lexsort((errors.ravel(), np.where(is_good, kicks, np.inf).ravel()))[0]
    cycle, column = divmod(best, len(counts))
    return cooled(model, cycles[cycle], int(counts[column]))
