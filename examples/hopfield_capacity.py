"""Draw how recall fails as a Hopfield network stores more patterns. Needs the `ml` extra."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from qbm_qiskit.classical import Hopfield

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="a small network")
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
options = parser.parse_args()

units, rng = 50 if options.quick else 1000, np.random.default_rng(0)
loads = np.append(np.arange(0.06, 0.21, 0.01), np.arange(0.25, 0.66, 0.05))
figure, axes = plt.subplots(figsize=(6, 4), layout="constrained")
for rule in ("hebb", "storkey", "pseudo-inverse"):
    recalled = []
    for load in loads:
        patterns = rng.integers(2, size=(round(load * units), units))
        asked = patterns[:60]
        answers = (
            Hopfield(rule, random_state=0)
            .fit(patterns)
            .recall(asked ^ (rng.random(asked.shape) < 0.1))
        )
        recalled.append(np.mean((answers != asked).mean(axis=1) < 0.02))
    axes.plot(loads, recalled, "o-", markersize=3, label=rule)
    print(
        f"{rule}: fewer than half come back from "
        f"{loads[np.argmax(np.array(recalled) < 0.5)]:.2f} patterns a unit"
    )
axes.axvline(0.138, color="0.6", linestyle=":", label="Hebb's limit, 0.138")
axes.set(xlabel="patterns per unit", ylabel="share recalled from 10% damage")
figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize=9)
figure.savefig(options.out / "hopfield_capacity.png", dpi=100)
