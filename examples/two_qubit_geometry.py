"""Draw the geometry of one two-qubit model: its projections, the foliations and the divergence."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import qbm_qiskit as qq
from qbm_qiskit import geometry as geo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--quick", action="store_true", help="coarse grids")
parser.add_argument("--out", type=Path, default=Path(), help="the folder for the picture")
options = parser.parse_args()
points = 4 if options.quick else 41


def pair(field: float, coupling: float) -> qq.QBM:
    return qq.models.transverse_ising([(0, 1)], coupling, 0.6, field)


def place(model: qq.QBM) -> tuple[float, float]:
    eta = geo.expectation_coordinates(model)
    return eta[2], eta[-1]


model = pair(0.08, 1.6)
shadows = {"m-projection": geo.m_projection(model), "e-projection": geo.e_projection(model)}
figure, (leaves, land) = plt.subplots(1, 2, figsize=(11, 4.6), layout="constrained")

# The leaves F(w) keep the couplings and the leaves A(m) the magnetisations.
for number, coupling in enumerate((0, -0.8, -0.4, 0.4, 0.8, 1.2, 1.6)):
    curve = [place(pair(field, coupling)) for field in np.sinh(np.linspace(-2, 2, points))]
    label = ["product states, F(0)", "F(w)", *[None] * 5][number]
    leaves.plot(
        *np.transpose(curve), color="0.75" if coupling else "black", linewidth=1, label=label
    )
for z in np.linspace(-0.75, 0.75, 7):
    curve = [place(geo.from_mixed([[0.2, 0, z]] * 2, [(0, 1)], pair(0, w).w)) for w in (-0.8, 1.6)]
    leaves.plot(*np.transpose(curve), ":", color="0.5", linewidth=1, label=None if z else "A(m)")
for color, (name, shadow), geodesic in zip(
    ("C0", "C3"), shadows.items(), (geo.m_geodesic, geo.e_geodesic), strict=True
):
    path = [place(geodesic(model, shadow, t)) for t in np.linspace(0, 1, points)]
    leaves.plot(
        *np.transpose(path),
        color=color,
        marker="o",
        markevery=[-1],
        label=f"{name}, and its geodesic",
    )
leaves.plot(*place(model), "k*", markersize=13, label="the model")
leaves.set(xlabel="⟨Z⟩ of each qubit", ylabel="⟨ZZ⟩", title="Foliations and projections")
leaves.legend(frameon=False, fontsize=8, loc="lower center", ncols=2)
leaves.set_ylim(-1.05, 1.05)


def divergence(first: float, second: float) -> float:
    """D(product state || model) at these <Z>, with the best <X> for them."""
    # An uncoupled component keeps its bare field, so only the Z fields have to be found.
    fields = np.linspace(-12, 12, 4001)
    lengths = np.hypot(0.6, fields)
    z = np.interp([first, second], fields * np.tanh(lengths) / lengths, fields)
    return geo.relative_entropy(qq.QBM([[0.6, 0, z[0]], [0.6, 0, z[1]]], [], []), model)


grid = np.linspace(-0.97, 0.97, points)
heights = [[divergence(first, second) for first in grid] for second in grid]
figure.colorbar(
    land.contourf(
        grid, grid, heights, np.geomspace(0.4, 4.5, 22), cmap="Greys_r", norm="log", extend="both"
    ),
    ticks=[0.5, 1, 2, 4],
    format="%g",
).minorticks_off()
minima = np.array([s.magnetization[:, 2] for s in qq.mean_field_solutions(model)])
land.plot(*minima.T, "o", color="gold", markersize=11, label="mean-field minima")
for color, (name, shadow) in zip(("C0", "C3"), shadows.items(), strict=True):
    land.plot(*qq.solve(shadow).magnetization[:, 2], "o", color=color, label=name)
    print(f"{name}: D(it || model) = {geo.relative_entropy(shadow, model):.4f}")
land.set(xlabel="⟨Z⟩ of qubit 0", ylabel="⟨Z⟩ of qubit 1", title="D(product state ‖ model)")
land.legend(fontsize=8, loc="upper left")
figure.savefig(options.out / "two_qubit_geometry.png", dpi=100)
