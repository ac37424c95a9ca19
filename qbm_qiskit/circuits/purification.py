"""Circuits on 2n qubits whose first n hold a thermal state.

The ancillas take the amplitudes sqrt(p(x)), each is copied to its system qubit, and U follows.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import StatePreparation
from qiskit.quantum_info import state_fidelity

from .._numerics import boltzmann_weights
from .._runtime import Array, ConvergenceError, TooLargeError
from ..core import QBM
from ..methods.exact import dense_spectrum, thermal_state
from ..methods.measured.preparation import GibbsCircuit, MarkovChains, Trainer

DEFAULT_FIDELITY = 0.99
MAX_CHECKED_QUBITS = 10
MAX_EXACT_QUBITS = 8
# Loading a table takes 2^n gates, where Markov chains take n.
_LARGEST_LOADED_TABLE = 6
_MAX_LAYERS = 10
_TRAINING_SECONDS = 150.0
_STARTS = 8


def require_checkable(model: QBM) -> None:
    """Refuse a model whose fidelity cannot be computed."""
    if model.num_qubits > MAX_CHECKED_QUBITS:
        raise TooLargeError(
            f"choosing the depth by fidelity is limited to {MAX_CHECKED_QUBITS} qubits, "
            f"not {model.num_qubits}",
            advice="give `layers`",
        )


def _load_table(probabilities: Array) -> QuantumCircuit:
    loader = QuantumCircuit(len(probabilities).bit_length() - 1)
    loader.append(StatePreparation(np.sqrt(probabilities), normalize=True), loader.qubits)
    return loader


def _load_chains(chains: MarkovChains) -> QuantumCircuit:
    loader = QuantumCircuit(len(chains.order))
    angles = 2 * np.arcsin(np.sqrt(chains.chances))
    for qubit in chains.order.tolist():
        zero, one = angles[qubit]
        parent = int(chains.parents[qubit])
        if parent < 0:
            loader.ry(zero, qubit)
        else:
            # The CZ reverses the first rotation when the parent is 1.
            loader.ry((zero - one) / 2, qubit)
            loader.cz(parent, qubit)
            loader.ry((zero + one) / 2, qubit)
    return loader


def _assemble(loader: QuantumCircuit, unitary: QuantumCircuit) -> QuantumCircuit:
    n = unitary.num_qubits
    circuit = QuantumCircuit(2 * n).compose(loader, range(n, 2 * n))
    circuit.cx(range(n, 2 * n), range(n))
    circuit.compose(unitary, range(n), inplace=True)
    # Standard gates survive every export, whatever basis the user then asks for.
    return transpile(
        circuit, basis_gates=["u", "cz"], optimization_level=1, qubits_initially_zero=False
    )


def _purify(gibbs: GibbsCircuit) -> QuantumCircuit:
    distribution = gibbs.distribution
    n = gibbs.model.num_qubits
    if isinstance(distribution, MarkovChains):
        return _assemble(_load_chains(distribution), gibbs.circuit())
    return _assemble(_load_table(distribution.marginal(list(reversed(range(n))))), gibbs.circuit())


def _by_gate_count(model: QBM) -> Iterator[GibbsCircuit]:
    """Train circuits with tables and with chains, fewest CZ first, while the work allows."""
    n = model.num_qubits
    queue = []
    spent = 0.0
    for table in (False, True):
        trainer = Trainer(model, table=table, restore_symmetry=False)
        per_layer = len(trainer.layer) * (2 if trainer.symmetry.is_real else 3)
        circuits = trainer.circuits(_STARTS, 0)
        loading = 2**n - n - 1 if table else n - 1
        depths = islice(range(_MAX_LAYERS + 1), None if per_layer else 1)
        queue.append([(loading + k * per_layer, table, k, trainer, circuits) for k in depths])
    for _, _, layers, trainer, circuits in heapq.merge(*queue):
        try:
            spent += trainer.cost(layers, _STARTS)
        except TooLargeError:
            continue
        if spent > _TRAINING_SECONDS:
            return
        yield next(circuits)


@lru_cache(maxsize=16)
def shallow_purification(model: QBM, layers: int | None, fidelity: float) -> QuantumCircuit:
    """Return the circuit of the given depth, or else the cheapest that reaches `fidelity`."""
    if layers is not None:
        table = model.num_qubits <= _LARGEST_LOADED_TABLE
        return _purify(
            Trainer(model, table=table, restore_symmetry=False).train(layers, _STARTS, 0)
        )
    if not 0 < fidelity <= 1:
        raise ValueError(f"fidelity must be above 0 and at most 1, not {fidelity}")
    require_checkable(model)
    truth = thermal_state(model)
    best = 0.0, np.zeros(0)
    for gibbs in _by_gate_count(model):
        reached = state_fidelity(gibbs.density_matrix(), truth, validate=False)
        if reached >= fidelity:
            return _purify(gibbs)
        best = max(best, (reached, gibbs.magnetization), key=lambda pair: pair[0])
    raise ConvergenceError(
        f"no shallow circuit reached a fidelity of {fidelity} (the best has {best[0]:.4f})",
        best[1],
        advice="give `layers` to accept less, or choose HLSConfig(gibbs_state=['exact'])",
    )


def exact_purification(model: QBM) -> QuantumCircuit:
    """Return the circuit whose U is the eigenbasis of K."""
    if model.num_qubits > MAX_EXACT_QUBITS:
        raise TooLargeError(
            f"exact synthesis is limited to {MAX_EXACT_QUBITS} qubits, not {model.num_qubits}",
            advice="use the default plugin",
        )
    levels, vectors = dense_spectrum(model)
    unitary = QuantumCircuit(model.num_qubits)
    unitary.unitary(vectors, unitary.qubits)
    return _assemble(_load_table(boltzmann_weights(levels)[0]), unitary)
