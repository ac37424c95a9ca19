"""Circuits, and measuring them."""

from __future__ import annotations

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import Statevector, partial_trace
from qiskit.transpiler import CouplingMap
from qiskit.transpiler.passes import HLSConfig

import qbm_qiskit as qq
from qbm_qiskit import models

from . import plain
from .case import Inputs, Race, Work, case, largest_gap

GATES = ["cz", "rz", "sx", "x"]


def transpiling_unit(n: int) -> dict[str, Work]:
    """Transpile one layer of gates for a line of qubits."""
    layer, line = efficient_su2(n, reps=1), CouplingMap.from_line(n)
    return {"`transpile`": lambda: transpile(layer, basis_gates=GATES, coupling_map=line)}


@case("`Measured`", "Ising chain of {}", 2, 4, 20)
def measured(n: int, inputs: Inputs) -> Race:
    model = inputs.ising(models.chain(n), 0.5)
    return Race(lambda: qq.Measured().solve(model), unit=transpiling_unit(n))


@case("`Measured.plan`", "Ising chain of {}", 2, 4, 20)
def plan(n: int, inputs: Inputs) -> Race:
    model = inputs.ising(models.chain(n), 0.5)
    return Race(lambda: qq.Measured().plan(model).jobs, unit=transpiling_unit(n))


@case("100 `thermal_circuits`", "Ising chain of {}", 2, 4, 30)
def thermal_circuits(n: int, inputs: Inputs) -> Race:
    model = inputs.ising(models.chain(n), 0.5)
    return Race(lambda: qq.thermal_circuits(model, 100), unit=transpiling_unit(n))


@case("`train_gibbs_circuit`", "Ising chain of {}", 2, 4, 20)
def training(n: int, inputs: Inputs) -> Race:
    model = inputs.ising(models.chain(n), 0.5)
    return Race(lambda: qq.train_gibbs_circuit(model), unit=transpiling_unit(n))


@case("exact `GibbsState`", "chain of {}", 2, 3, 5)
def gibbs_state(n: int, inputs: Inputs) -> Race:
    model = inputs.chain(n)
    H = model.to_hamiltonian()

    def ours() -> QuantumCircuit:
        circuit = QuantumCircuit(2 * n)
        circuit.append(qq.GibbsState(model), circuit.qubits)
        return transpile(circuit, basis_gates=GATES, hls_config=HLSConfig(gibbs_state=["exact"]))

    def by_qiskit() -> QuantumCircuit:
        levels, vectors = plain.spectrum(H)
        circuit = QuantumCircuit(2 * n)
        circuit.prepare_state((vectors * np.sqrt(plain.chances_of(levels))).T.ravel())
        return transpile(circuit, basis_gates=GATES)

    def gap(*circuits: QuantumCircuit) -> float:
        ancillas = list(range(n, 2 * n))
        return largest_gap(*(partial_trace(Statevector(each), ancillas).data for each in circuits))

    return Race(ours, {"Qiskit": by_qiskit}, gap=gap, tolerance=1e-4)
