"""Sweep a quantum spin glass over field, temperature and disorder. Run it again to resume."""

import argparse
from pathlib import Path

import numpy as np

import qbm_qiskit as qq

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="a tiny grid")
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the results")
options = parser.parse_args()
size, steps, seeds = (6, 2, 1) if options.quick else (40, 9, 3)


def glass(field: float, temperature: float, seed: int) -> qq.QBM:
    return qq.models.sherrington_kirkpatrick(size, field, beta=1 / temperature, seed=seed)


grid = {"field": np.linspace(0.2, 2.2, steps), "temperature": np.linspace(0.2, 2.2, steps)}
methods = {
    "mean field": qq.MeanField(starts=4),
    "Plefka 2": qq.Plefka(constrain="coupled", starts=4),
}
table = qq.sweep(glass, grid, methods, seeds=seeds, out=options.out / f"glass_{size}.csv")
print(table.average().where(temperature=0.2))
table.phase_diagram("field", "temperature", "q").savefig(options.out / "phase_diagram.png", dpi=100)
