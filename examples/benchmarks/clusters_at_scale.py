"""`Auto` against known values on about 1,000 qubits, and the speed of `Clusters(4)`."""

from __future__ import annotations

from functools import partial

import numpy as np

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.methods.clusters.enumeration import ClusterFamily
from qbm_qiskit.methods.exact import batches

from timing import best_time, free_fermions, parser, table

# Transverse field, beta and <X> of the periodic 32 x 32 Ising model with J = 1, by quantum Monte
# Carlo, from the finite-temperature sample of the TeNeS project, converted to Pauli units.
MONTE_CARLO = [(1.6, 0.25, 0.3504), (1.6, 1, 0.41225), (4, 0.25, 0.72860), (4, 1, 0.95696)]


def one_eigh(model: qq.QBM) -> float:
    """Time one batched eigh of the counted clusters, in real arithmetic where that serves."""
    total = 0.0
    for sites, _ in ClusterFamily(model.edges, model.num_qubits).weighted(4):
        size = sites.shape[1]
        rows = batches.parameter_rows(model.h[sites], model.w, batches.inner_edges(model, sites))
        matrices = (rows @ batches.operator_basis(size)).reshape(-1, 2**size, 2**size)
        matrices = np.ascontiguousarray(matrices if matrices.imag.any() else matrices.real)
        total += best_time(partial(np.linalg.eigh, matrices))[0]
    return total


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    length, side, larger = (40, 3, 4) if quick else (1000, 32, 101)
    coupling, transverse = np.random.default_rng(0).uniform(0.5, 1.5, (2, length))
    cases = [
        (
            f"disordered chain of {length}",
            models.transverse_ising(models.chain(length), coupling[1:], transverse),
            free_fermions(coupling[1:], transverse, 1)[0],
        )
    ]
    for field, beta, x in [] if quick else MONTE_CARLO:
        model = models.transverse_ising(models.lattice(32, 32, periodic=True), 1, field, beta=beta)
        cases.append((f"32 x 32, field {field}, beta {beta}", model, np.array([x, 0, 0])))
    rows = []
    for name, model, truth in cases:
        estimate = qq.solve(model)
        gap = np.abs(estimate.magnetization - truth).max()
        rows.append([name, estimate.details["chosen"], gap, estimate.error.max(), estimate.seconds])
    table(["model", "Auto chose", "largest error", "its own estimate", "seconds"], rows)

    rows = []
    for name, draw, beta in (
        ("generic", models.random_generic, 0.5),
        ("Ising", models.random_transverse_ising, 1),
    ):
        small, large = (draw(models.lattice(k, k), beta=beta, seed=0) for k in (side, larger))
        seconds = [qq.Clusters(4).solve(model).seconds for model in (small, large)]
        rows.append(
            [
                f"{name}, beta {beta}",
                seconds[0],
                seconds[0] / one_eigh(small),
                seconds[1] / seconds[0],
            ]
        )
    table(
        [
            f"Clusters(4), {side} x {side}",
            "seconds",
            "in batched eighs",
            f"{larger} x {larger} takes",
        ],
        rows,
    )


if __name__ == "__main__":
    main()
