"""Plot each method's error as the couplings of a random ring of five qubits grow."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import qbm_qiskit as qq

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="two points only")
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
options = parser.parse_args()

base = qq.models.random_generic(qq.models.chain(5, periodic=True), seed=3)
strengths = np.geomspace(0.02, 1.5, 2 if options.quick else 12)
methods = ["exact", "mean-field", "plefka2", "plefka3", "measured"]
reports = [qq.compare(qq.QBM(base.h, base.edges, s * base.w), methods) for s in strengths]

figure, axes = plt.subplots(figsize=(6, 4.2), layout="constrained")
for name in [row.name for row in reports[0]][1:]:
    errors = np.array([report[name].rms_error for report in reports], dtype=float)
    axes.loglog(strengths, errors, "o-", markersize=4, label=name)
axes.set(xlabel="coupling strength", ylabel="RMS error of the magnetisations")
axes.legend(frameon=False)
figure.savefig(options.out / "error_against_coupling.png", dpi=110)
print(reports[len(reports) // 2])
