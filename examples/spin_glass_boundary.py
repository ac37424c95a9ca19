"""Draw the phase boundary of the Sherrington-Kirkpatrick model in a transverse field."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import qbm_qiskit as qq

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="a small model and few points")
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
options = parser.parse_args()

n, rays = (20, 2) if options.quick else (150, 9)
glass = qq.models.sherrington_kirkpatrick(n, seed=0)
# The top of the couplings' spectrum is 2 only for infinite n, and sets the scale of the boundary.
matrix = np.zeros((n, n))
matrix[tuple(glass.edges.T)] = glass.w[:, 2, 2]
print(f"largest eigenvalue of the couplings: {np.linalg.eigvalsh(matrix + matrix.T)[-1]:.3f}")


def stability(method: qq.MeanField | qq.Plefka, field: float, temperature: float) -> float:
    model = qq.QBM(field * glass.h, glass.edges, glass.w).with_beta(1 / temperature)
    return method.stability(model, np.tile([np.tanh(field / temperature), 0, 0], (n, 1)))


def boundary(method: qq.MeanField | qq.Plefka, angle: float, radius: float) -> np.ndarray:
    """Come in along a ray until the stability reaches 0, or has its minimum just short of it."""
    ray, step = np.array([np.cos(angle), np.sin(angle)]), 0.1
    here = stability(method, *radius * ray)
    while True:
        ahead = stability(method, *(radius - step) * ray)
        if ahead <= 0:
            return (radius - step * here / (here - ahead)) * ray
        if ahead >= here:
            return radius * ray
        radius, here = radius - step, ahead


figure, axes = plt.subplots(figsize=(6, 4.4), layout="constrained")
methods = {
    "mean field": (qq.MeanField(), 2),
    "Plefka 2, coupled": (qq.Plefka(constrain="coupled"), 1 + np.sqrt(3 / 8)),
}
for name, (method, at_zero) in methods.items():
    points = np.array(
        [boundary(method, angle, at_zero + 0.1) for angle in np.linspace(0.01, np.pi / 2, rays)]
    )
    (line,) = axes.plot(*points.T, "o-", markersize=4, label=f"{name}, n = {n}")
    axes.plot(
        at_zero,
        0,
        "^",
        color=line.get_color(),
        markersize=9,
        clip_on=False,
        label=f"its T = 0 limit, {at_zero:.3f}",
    )
    print(f"{name}: critical field {points[0, 0]:.3f} near T = 0, against {at_zero:.3f}")
axes.plot(1.5, 0, "k*", markersize=10, clip_on=False, label="best estimates, near 1.5")
axes.set(xlabel="transverse field", ylabel="temperature", xlim=(0, 2.6), ylim=(0, 2.6))
axes.text(0.3, 0.4, "spin glass")
axes.legend(frameon=False, fontsize=8)
figure.savefig(options.out / "spin_glass_boundary.png", dpi=110)
