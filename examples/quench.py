"""Quench a thermal Ising chain: switch its couplings' sign, and follow <X> and <ZZ> in time."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp, Statevector
from scipy.linalg import expm

import qbm_qiskit as qq

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="a short chain and few circuits")
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
options = parser.parse_args()

n, count, steps = (3, 10, 2) if options.quick else (8, 400, 40)
dt = 0.05
before = qq.models.transverse_ising(qq.models.chain(n), 1, 1, 0.3, beta=0.6)
after = qq.models.transverse_ising(qq.models.chain(n), -1, 1, 0.3)
watched = {
    "X": SparsePauliOp.from_sparse_list([("X", [q], 1 / n) for q in range(n)], n),
    "ZZ": SparsePauliOp.from_sparse_list(
        [("ZZ", [q, q + 1], 1 / (n - 1)) for q in range(n - 1)], n
    ),
}

# One second-order Trotter step of the new Hamiltonian: your own circuit.
step = QuantumCircuit(n)
step.rx(-dt, range(n))
step.rz(-0.6 * dt, range(n))
for q in range(n - 1):
    step.rzz(2 * dt, q, q + 1)
step.rx(-dt, range(n))

states = [Statevector(circuit) for circuit in qq.thermal_circuits(before, count, seed=0)]
rho = qq.thermal_state(before)
exact_step = expm(-1j * dt * after.to_hamiltonian().to_matrix())
sampled = []
exact = []
for _ in range(steps + 1):
    sampled.append([[s.expectation_value(op).real for s in states] for op in watched.values()])
    exact.append([rho.expectation_value(op).real for op in watched.values()])
    states = [state.evolve(step) for state in states]
    rho = rho.evolve(exact_step)

times = dt * np.arange(steps + 1)
means = np.mean(sampled, axis=2)
errors = np.std(sampled, axis=2) / np.sqrt(count)
print(f"largest gap {np.abs(means - exact).max():.3f}, largest error bar {errors.max():.3f}")
figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
for k, name in enumerate(watched):
    axes.errorbar(
        times, means[:, k], errors[:, k], fmt="o", markersize=3, label=f"<{name}>, circuits"
    )
axes.plot(times, exact, color="0.3", linewidth=1, label=["exact", None])
axes.set(xlabel="time after the quench", ylabel="mean over the chain")
axes.legend(frameon=False)
figure.savefig(options.out / "quench.png", dpi=110)
