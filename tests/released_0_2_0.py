"""What the files in promises/stored_0_2_0 were made from.

Run with version 0.2.0 installed, this script writes them again.
"""

import pickle
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qpy
from qiskit.quantum_info import SparsePauliOp
from qiskit_aer.primitives import SamplerV2

import qbm_qiskit as qq

STORED = Path(__file__).parent / "promises" / "stored_0_2_0"
MODEL = qq.models.transverse_ising(qq.models.chain(3), 1, 0.8, 0.2, beta=0.5)
LONG_MODEL = qq.QBM.from_hamiltonian(SparsePauliOp(["ZXZ", "IIX"], [-1, 0.5]), 0.7)
OBSERVABLES = {
    "sum": SparsePauliOp(["ZIZ", "III", "XXX"], [2, 0.5, -1]),
    "order": qq.OrderParameter("Z", [1, -1, 2]),
    "far": "ZIZ",
}
ESTIMATES = {
    "exact": qq.Exact(),
    "tensor-network": qq.TensorNetwork(),
    "measured": qq.Measured(shots=200),
}
SWEEP_GRID = {"beta": [0.25, 0.5]}
SWEEP_METHODS = {
    **{name: name for name in ("auto", "exact", "plefka2", "clusters", "tensor-network")},
    "monte-carlo": qq.MonteCarlo(error=0.02),
    "own options": qq.Auto(max_error=0.1, exact=False),
}


def sweep(path, **options):
    wanted = {"order": qq.OrderParameter(), "bond": "IZZ"}
    return qq.sweep(
        MODEL, SWEEP_GRID, SWEEP_METHODS, observables=wanted, out=path, workers=1, **options
    )


def write():
    for name, method in ESTIMATES.items():
        qq.save(STORED / f"{name}.npz", qq.solve(MODEL, method, OBSERVABLES))
    sweep(STORED / "sweep.csv")

    plan = qq.Measured(shots=200, draws=200).plan(MODEL, OBSERVABLES)
    result = SamplerV2(seed=1).run(plan.pubs).result()
    estimate = plan.analyze(result)
    qq.save(STORED / "plan.npz", plan)
    (STORED / "plan.pickle").write_bytes(pickle.dumps(plan))
    qq.save(STORED / "plan_estimate.npz", estimate)
    arrays = {name: item.data[name].array for item in result for name in item.data}
    np.savez_compressed(STORED / "plan_shots.npz", **arrays)

    circuit = QuantumCircuit(6)
    circuit.append(qq.GibbsState(LONG_MODEL, layers=1), range(6))
    with (STORED / "gate.qpy").open("wb") as file:
        qpy.dump(circuit, file, version=13)


if __name__ == "__main__":
    write()
