"""Learn a four-qubit Hamiltonian with a noisy simulated device supplying every gradient."""

import argparse
from pathlib import Path

import numpy as np

import qbm_qiskit as qq

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="two steps only")
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
options = parser.parse_args()

H = qq.models.transverse_ising(
    qq.models.chain(4), [0.6, -0.4, 0.5], [0.5, 0.7, 0.4, 0.6], 0.3
).to_hamiltonian()
values = qq.thermal_expectation(H, H.paulis, beta=1)
device = qq.Measured(shots=20_000, layers=1 if options.quick else 4, mitigation="zne")
fit = qq.learn.from_expectations(
    H.paulis, values, method=device, max_steps=2 if options.quick else 30
)

print(fit)
for term, learned, true in zip(fit.terms, fit.coefficients, -H.coeffs.real, strict=True):
    print(f"{term:6} learned {learned:6.3f}, true {true:6.3f}")
print(f"largest error: {np.abs(fit.coefficients + H.coeffs.real).max():.3f}")
fit.plot().savefig(options.out / "learning_on_a_device.png", dpi=90)
