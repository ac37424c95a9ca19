"""What a curve costs beside its coldest point, `Exact` beside QuSpin, and two known curves."""

from __future__ import annotations

import time
from functools import partial
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
from scipy.special import softmax

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.core import Sectors, best_axes, pauli_sum_of
from qbm_qiskit.methods.exact.series_traces import sector_matrix

from timing import best_time, parser, table

BETAS = np.linspace(0.05, 2, 40)


def ring(length: int) -> np.ndarray:
    return models.chain(length, periodic=True)


def torus(rows: int, columns: int) -> np.ndarray:
    return models.lattice(rows, columns, periodic=True)


def spin_half_heisenberg(graph: np.ndarray) -> qq.QBM:
    return models.xyz(graph, -0.25, -0.25, -0.25)


def beside_the_coldest(cases: list[tuple[str, str, qq.QBM]]) -> None:
    rows = []
    for method, name, model in cases:
        alone = best_time(partial(qq.solve, model.with_beta(BETAS[-1]), method))[0]
        curve = best_time(partial(qq.temperature_scan, model, BETAS, method))[0]
        rows.append([method, name, alone, curve, curve / alone])
    table(["method", "model", "coldest alone, s", "40 temperatures, s", "ratio"], rows)


def beside_each_block(cases: dict[str, qq.QBM]) -> None:
    """Time a scan against NumPy's `eigh` on the blocks of the conserved quantities."""
    rows = []
    for (name, model), scale in product(cases.items(), (1, 1e4)):
        operator = pauli_sum_of(model).pruned()
        operator = operator.with_axes(best_axes(operator))
        sectors = Sectors.of(operator)
        states = [each for group in sectors.groups for each in group]
        blocks = [sector_matrix(operator, sectors, each).toarray() for each in states]
        plain, spectra = best_time(lambda blocks=blocks: [np.linalg.eigh(b)[0] for b in blocks])
        seconds, scan = best_time(partial(qq.temperature_scan, model, scale * BETAS, "exact"))
        error = np.abs(scan["energy"] - energies(-np.concatenate(spectra), scale * BETAS)).max()
        rows.append([name, f"{2 * scale:g}", seconds, seconds / plain, error])
    table(["model", "to beta", "seconds", "times `eigh` of each block", "error of energy"], rows)


def energies(levels: np.ndarray, betas: np.ndarray) -> np.ndarray:
    return softmax(-np.outer(betas, levels), axis=1) @ levels


def by_quspin(side: int, field: float) -> tuple[np.ndarray, float, float]:
    """Return all levels, their seconds, and those of the blocks that no rotation makes equal."""
    from quspin.basis import spin_basis_general
    from quspin.operators import hamiltonian

    sites = np.arange(side**2).reshape(side, side)
    terms = [
        ["zz", [[-1.0, i, j] for i, j in torus(side, side).tolist()]],
        ["x", [[-field, i] for i in range(side**2)]],
    ]
    unchecked = dict.fromkeys(["check_herm", "check_symm", "check_pcon"], False)
    levels = []
    total = distinct = 0.0
    for kx, ky, parity in product(range(side), range(side), range(2)):
        start = time.perf_counter()
        basis = spin_basis_general(
            side**2,
            kx=(np.roll(sites, 1, axis=0).ravel(), kx),
            ky=(np.roll(sites, 1, axis=1).ravel(), ky),
            flip=(-1 - sites.ravel(), parity),
        )
        matrix = hamiltonian(terms, [], basis=basis, **unchecked).toarray()
        is_real = 2 * kx % side == 2 * ky % side == 0
        levels.append(np.linalg.eigvalsh(matrix.real if is_real else matrix))
        seconds = time.perf_counter() - start
        total += seconds
        distinct += seconds * (kx <= ky <= side // 2)
    return np.concatenate(levels), total, distinct


def beside_quspin(side: int, field: float = 3.0) -> None:
    model = models.transverse_ising(torus(side, side), 1, field)
    seconds, scan = best_time(partial(qq.temperature_scan, model, BETAS, "exact"), patience=5)
    row: list[object] = [f"{side} x {side}, field {field:g}", seconds]
    if find_spec("quspin"):
        levels, total, distinct = by_quspin(side, field)
        gap = np.abs(scan["energy"] - energies(levels, BETAS)).max()
        row += [total, total / seconds, distinct / seconds, gap]
    header = "QuSpin's", "gain", "gain on its distinct blocks", "largest difference of energy"
    table(["Ising torus", "seconds", *header], [row])


def monte_carlo(cases: dict[str, tuple[qq.QBM, dict[str, qq.OrderParameter]]], every: int) -> None:
    """The separate solves are timed at some of the temperatures, evenly spread, and scaled up."""
    rows = []
    for name, (model, observables) in cases.items():
        seconds, scan = best_time(
            partial(qq.temperature_scan, model, BETAS, "monte-carlo", observables), patience=0
        )
        chosen = BETAS[every // 2 :: every]
        solves = [qq.solve(model.with_beta(beta), "monte-carlo", observables) for beta in chosen]
        separate = every * sum(each.seconds for each in solves)
        sampled = sum("interpolated" not in each.details for each in scan)
        rows.append([name, separate, seconds, seconds / separate, sampled])
    table(["`MonteCarlo`", "40 solves, s", "scan, s", "ratio", "temperatures sampled"], rows)


def heisenberg_curves(length: int, lattice: tuple[int, int], out: Path) -> None:
    cases = {
        f"chain of {length}": (models.chain(length), np.geomspace(0.1, 4, 60), None),
        "{} x {} torus".format(*lattice): (torus(*lattice), np.geomspace(0.25, 4, 40), "exact"),
    }
    rows = []
    scans = []
    for name, (graph, temperatures, method) in cases.items():
        model = spin_half_heisenberg(graph)
        work = partial(qq.temperature_scan, model, 1 / temperatures, method)
        seconds, scan = best_time(work, patience=0)
        scans.append(scan)
        capacities = scan["heat_capacity"] / model.num_qubits
        top = slice(capacities.argmax() - 2, capacities.argmax() + 3)
        peak = np.polynomial.Polynomial.fit(temperatures[top], capacities[top], 4)
        places, heights = peak.linspace(1000)
        error = scan["heat_capacity_error"].max() / model.num_qubits
        chosen = ", ".join({each.details.get("chosen", each.method) for each in scan})
        found = f"{heights.max():.4f}", f"{places[heights.argmax()]:.3f}"
        rows.append([name, temperatures[0], chosen, seconds, *found, error])
    header = "down to T", "method", "seconds", "largest C a site", "at T", "largest error of C"
    table(["Heisenberg", *header], rows)
    scans[0].plot(y=["energy", "heat_capacity", "entropy"]).savefig(out / "scan.png", dpi=90)


def main() -> None:
    options = parser(__doc__).parse_args()
    if options.quick:
        beside_each_block({"ring of 6": models.transverse_ising(ring(6))})
        heisenberg_curves(6, (2, 3), options.out)
        return
    for method, size in product(("exact", "typicality"), (11, 13)):
        qq.temperature_scan(models.transverse_ising(ring(size)), BETAS / 9, method)  # Compiles.
    heisenberg = partial(models.xyz, jx=-1, jy=-1, jz=-1)
    generic = partial(models.random_generic, seed=0)
    ising = partial(models.transverse_ising, transverse=2.5)
    beside_the_coldest(
        [
            ("exact", "Heisenberg ring of 12", heisenberg(ring(12))),
            ("exact", "generic chain of 12", generic(models.chain(12))),
            ("exact", "Ising 4 x 4 torus", ising(torus(4, 4))),
            ("typicality", "generic chain of 16", generic(models.chain(16))),
            ("typicality", "Heisenberg ring of 18", heisenberg(ring(18))),
            ("typicality", "Ising 4 x 5 torus", ising(torus(4, 5))),
            ("tensor-network", "Ising chain of 100", models.transverse_ising(models.chain(100))),
            ("tensor-network", "Heisenberg chain of 64", heisenberg(models.chain(64))),
            ("tensor-network", "generic chain of 50", generic(models.chain(50))),
            ("tensor-network", "Ising ladder of 2 x 12", ising(models.lattice(2, 12))),
        ]
    )
    beside_each_block(
        {
            "Heisenberg ring of 12": heisenberg(ring(12)),
            "generic chain of 10": generic(models.chain(10)),
        }
    )
    beside_quspin(4)
    qq.solve(ising(torus(3, 3)), qq.MonteCarlo(error=0.1), {"m": qq.OrderParameter()})
    monte_carlo(
        {
            "Ising 8 x 8 torus": (ising(torus(8, 8)), {}),
            "Ising 6 x 6 torus, with an order parameter": (
                ising(torus(6, 6)),
                {"m": qq.OrderParameter()},
            ),
        },
        every=4,
    )
    heisenberg_curves(100, (4, 5), options.out)


if __name__ == "__main__":
    main()
