"""Measure a 100-qubit chain under the noise of IBM's Boston. Needs the `ibm` extra."""

import argparse
from pathlib import Path

from qiskit_ibm_runtime.fake_provider import FakeBoston

import qbm_qiskit as qq

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="a short chain and few shots")
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
options = parser.parse_args()

n, shots = (3, 500) if options.quick else (100, 100_000)
model = qq.models.transverse_ising(qq.models.chain(n), 1, 1, 0.3, beta=2)
# Past 10 qubits a simulated device runs one light cone at a time.
measured = qq.Measured(FakeBoston(), shots=shots)
report = qq.compare(model, ["auto", measured, "mean-field", "plefka2"], time_limit=600)
print(report)
report.plot().savefig(options.out / "hundred_qubits.png", dpi=80)
