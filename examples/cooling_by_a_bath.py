"""Cool an Ising chain of 3 by a bath on the device, and find where more gates stop paying."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from qiskit_aer.noise import NoiseModel, depolarizing_error

import qbm_qiskit as qq

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="one noise level and one depth")
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
options = parser.parse_args()

model = qq.models.transverse_ising(qq.models.chain(3), 1, 1, 0.3, beta=0.5)
truth = qq.solve(model).magnetization


def rms_error(estimate: qq.Estimate) -> float:
    return float(np.sqrt(np.mean((estimate.magnetization - truth) ** 2)))


def point(noise: NoiseModel, cycles: int | None) -> tuple[int, float]:
    method = qq.Measured(noise, preparation="bath", layers=cycles, shots=200_000)
    estimate = qq.solve(model, method)
    return estimate.details["two_qubit_gates"], rms_error(estimate)


figure, axes = plt.subplots(figsize=(6.4, 4.4), layout="constrained")
for number, error in enumerate([3e-3] if options.quick else [0, 1e-3, 3e-3]):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(4 / 3 * error, 2), "cz")
    curve = [point(noise, cycles) for cycles in ([3] if options.quick else [3, 6, 12, 24, 48, 96])]
    axes.loglog(*zip(*curve, strict=True), "o-", markersize=4, label=f"CZ error {error:g}")
    gates, found = point(noise, None)
    axes.plot(gates, found, "*", markersize=13, color=f"C{number}")
    print(f"CZ error {error:g}: the default takes {gates} gates, and m is off by {found:.4f}")
axes.plot([], [], "*", markersize=13, color="0.3", label="its own choice")
for name, style in (("mean-field", "--"), ("plefka2", "-."), ("plefka3", ":")):
    axes.axhline(rms_error(qq.solve(model, name)), color="0.3", linestyle=style, label=name)
axes.set(xlabel="CZ gates in the circuit", ylabel="RMS error of the magnetisations")
figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=9)
figure.savefig(options.out / "cooling_by_a_bath.png", dpi=110)
