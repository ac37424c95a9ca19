"""What the files in promises/stored_0_1_0 were made from.

Run with version 0.1.0 installed, this script writes them again.
"""

import pickle
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qpy
from qiskit_aer.primitives import SamplerV2

import qbm_qiskit as qq

STORED = Path(__file__).parent / "promises" / "stored_0_1_0"
MODEL = qq.models.random_generic(qq.models.chain(3), beta=0.5, seed=4)
CLASSICAL = qq.models.transverse_ising(qq.models.chain(3), 0.7, 0, 0.2)
TWO_PARTS = qq.models.transverse_ising([(0, 1), *(qq.models.chain(40) + 2)], 0.2, 1, 0.3)
ESTIMATES = {
    "exact": (MODEL, qq.Exact()),
    "aer": (MODEL, qq.AerDensityMatrix()),
    "measured": (MODEL, qq.Measured(shots=200, layers=1)),
    "mean-field": (MODEL, qq.MeanField()),
    "plefka3": (MODEL, qq.Plefka(3)),
    "clusters": (MODEL, qq.Clusters(2)),
    "linked-clusters": (MODEL, qq.LinkedClusters(2)),
    "typicality": (qq.models.random_generic(qq.models.chain(6), seed=0), qq.Typicality(0.05)),
    "gibbs": (CLASSICAL, qq.GibbsSampler(sweeps=50)),
    "auto": (TWO_PARTS, qq.Auto()),
}
SWEEP_GRID = {"field": [0, 0.5], "beta": [0.25]}
SWEEP_METHODS = {
    **{name: name for name in [*ESTIMATES, "plefka2"]},
    "own options": qq.Auto(tolerance=1e-3, exact=False, max_size=2),
    "defaults spelled out": qq.Auto(tolerance=1e-4, budget=60, max_error=0.2),
}


def swept_model(field, seed):
    return qq.models.sherrington_kirkpatrick(2, field, seed=seed)


def sweep(path, methods=SWEEP_METHODS):
    return qq.sweep(swept_model, SWEEP_GRID, methods, seeds=[3], out=path, workers=1)


def write_plan(name, plan, submitted):
    """Pickle a plan before or after its pubs were asked for, beside its shots and their result."""
    early = pickle.dumps(plan)
    result = SamplerV2(seed=1).run(plan.pubs).result()
    (STORED / f"{name}.pickle").write_bytes(pickle.dumps(plan) if submitted else early)
    (register,) = result[0].data
    np.savez_compressed(
        STORED / f"{name}_shots.npz",
        *(item.data[register].array for item in result),
        register=register,
        angles=plan.pubs[0][1],
        magnetization=plan.analyze(result).magnetization,
    )


def write():
    for name, (model, method) in ESTIMATES.items():
        qq.save(STORED / f"{name}.npz", qq.solve(model, method))
    qq.save(STORED / "model.npz", MODEL)
    sweep(STORED / "sweep.csv")

    method = qq.Measured(shots=400, layers=1, mitigation="zne")
    write_plan("submitted_plan", method.plan(MODEL), submitted=True)
    write_plan("fresh_plan", method.plan(MODEL), submitted=False)

    circuit = QuantumCircuit(6)
    circuit.append(qq.GibbsState(MODEL, layers=1), range(6))
    with (STORED / "gate.qpy").open("wb") as file:
        qpy.dump(circuit, file, version=13)


if __name__ == "__main__":
    write()
