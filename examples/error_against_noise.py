"""Find the gate error at which a device stops beating mean field and Plefka."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error

import qbm_qiskit as qq

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="a small model and one point")
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
options = parser.parse_args()


def device(error: float) -> NoiseModel:
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(4 / 3 * error, 2), "cz")
    noise.add_all_qubit_quantum_error(depolarizing_error(error / 5, 1), ["sx", "x"])
    noise.add_all_qubit_readout_error(ReadoutError([[0.99, 0.01], [0.03, 0.97]]))
    return noise


n, errors = (2, [0.01]) if options.quick else (5, np.geomspace(3e-4, 0.2, 8))
model = qq.models.transverse_ising(qq.models.chain(n), 1, 1, 0.3, beta=0.7)
truth = qq.solve(model).magnetization


def rms_error(estimate: qq.Estimate) -> float:
    return float(np.sqrt(np.mean((estimate.magnetization - truth) ** 2)))


figure, axes = plt.subplots(figsize=(6, 4.2), layout="constrained")
for mitigation in ("readout", "zne", "rescale"):
    runs = [
        qq.solve(model, qq.Measured(device(e), mitigation=mitigation, shots=50_000)) for e in errors
    ]
    axes.loglog(
        errors, list(map(rms_error, runs)), "o-", markersize=4, label=f"measured, {mitigation}"
    )
    print(mitigation, "took the depths", [run.details["layers"] for run in runs])
for name, style in (("mean-field", "--"), ("plefka2", "-."), ("plefka3", ":")):
    axes.axhline(rms_error(qq.solve(model, name)), color="0.3", linestyle=style, label=name)
axes.set(xlabel="error of a CZ gate", ylabel="RMS error of the magnetisations")
figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
figure.savefig(options.out / "error_against_noise.png", dpi=110)
