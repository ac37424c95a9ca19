"""Prepare a thermal state by variational imaginary-time evolution, and score it on a device.

This is the quantum Boltzmann machine of Zoufal, Lucchi and Woerner, arXiv:2006.06004. Each qubit
starts in a Bell pair with an ancilla, and McLachlan's principle carries the angles to beta / 2.
"""

import argparse
from pathlib import Path

import numpy as np
from qiskit.circuit.library import real_amplitudes
from qiskit.quantum_info import Statevector
from qiskit_aer.noise import NoiseModel

import qbm_qiskit as qq

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="a few steps only")
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
options = parser.parse_args()

model = qq.models.transverse_ising(qq.models.chain(2), 1, 0.7, 0.3, beta=1)
H = np.kron(np.eye(4), model.to_hamiltonian().to_matrix().real)
ansatz = real_amplitudes(4, reps=3)
ansatz.h([2, 3])
ansatz.cx([2, 3], [0, 1])


def state(angles: np.ndarray) -> np.ndarray:
    return Statevector(ansatz.assign_parameters(angles)).data.real


steps = 3 if options.quick else 100
angles = np.zeros(ansatz.num_parameters)
for _ in range(steps):
    # Turning one angle by pi gives twice the state's derivative by it.
    slopes = np.array([state(angles + np.pi * shift) / 2 for shift in np.eye(len(angles))])
    metric = slopes @ slopes.T + 1e-4 * np.eye(len(angles))
    angles -= model.beta / 2 / steps * np.linalg.solve(metric, slopes @ H @ state(angles))

circuit = ansatz.assign_parameters(angles)
methods = {
    "exact": "exact",
    "VarQITE, no noise": qq.Measured(NoiseModel(), preparation=circuit),
    "VarQITE": qq.Measured(preparation=circuit),
    "built-in circuits": "measured",
    "mean field": "mean-field",
}
report = qq.compare(model, methods, observables={"XX": "XX"})
print(report)
report.plot().savefig(options.out / "own_circuit.png", dpi=90)
