"""Find the square transverse Ising model's transition from the crossing of Binder cumulants."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.polynomial import Polynomial

import qbm_qiskit as qq

# At a field of 2.5, from Hesselmann and Wessel.
PUBLISHED = 1.2737

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="tiny lattices and rough sampling")
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
options = parser.parse_args()
# The crossing drifts down as the lattices grow, and that of 12 and 24 is over 1% too high.
sides, count, error = ((3, 4), 4, 0.05) if options.quick else ((12, 24, 48), 7, 3e-3)

order = {"m": qq.OrderParameter("Z")}
sampler = qq.MonteCarlo(error=error, log_partition=False)


def torus(side: int) -> qq.QBM:
    return qq.models.transverse_ising(qq.models.lattice(side, side, periodic=True), transverse=2.5)


def crossing(small: qq.Scan, large: qq.Scan, rng: np.random.Generator) -> float:
    """Return where a parabola through the difference is zero, with its errors added as noise."""
    temperatures = small["temperature"]
    errors = np.hypot(small["m_binder_error"], large["m_binder_error"])
    difference = large["m_binder"] - small["m_binder"] + rng.normal(0, errors)
    roots = Polynomial.fit(temperatures, difference, 2, w=1 / errors).roots()
    return roots[np.abs(roots - temperatures.mean()).argmin()].real


figure = Figure(figsize=(9.6, 3.8), layout="constrained")
left, right = figure.subplots(1, 2)

betas = 1 / np.linspace(1.22, 1.34, count)
scans = [qq.temperature_scan(torus(side), betas, sampler, order) for side in sides]
rng = np.random.default_rng(0)
draws = [crossing(*scans[-2:], rng) for _ in range(400)]
found = f"T = {np.mean(draws):.4f} ± {np.std(draws):.4f}"
print(f"Sides {sides[-2]} and {sides[-1]} cross at {found}; published: {PUBLISHED}")
for side, scan in zip(sides, scans, strict=True):
    curve = scan["temperature"], scan["m_binder"], scan["m_binder_error"]
    left.errorbar(*curve, marker="o", markersize=3, label=f"{side} x {side}")
left.set(xlabel="temperature", ylabel="Binder cumulant", title=f"Crossing at {found}")

betas = 1 / np.linspace(0.6, 3.8, 4 * count)
scan = qq.temperature_scan(torus(sides[0]), betas, sampler, order)
label = f"Monte Carlo, root of <m²>, {sides[0]} x {sides[0]}"
right.plot(scan["temperature"], np.sqrt(scan["m_square"]), "o-", markersize=3, label=label)
for label, method in {"mean field": "mean-field", "Plefka 2": "plefka2"}.items():
    scan = qq.temperature_scan(torus(sides[0]), betas, method)
    right.plot(scan["temperature"], np.abs(scan["mean_z"]), "s--", markersize=3, label=label)
right.set(
    xlabel="temperature",
    ylabel="order along Z",
    title="Beside the approximations",
    ylim=(-0.03, 1.1),
)

for axes in (left, right):
    axes.axvline(PUBLISHED, color="0.6", linestyle=":", label="published transition")
    axes.legend(frameon=False, fontsize=8, loc="upper right")
figure.savefig(options.out / "binder_crossing.png", dpi=100)
