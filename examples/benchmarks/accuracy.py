"""The accuracy of every approximation on small models, and whether `Auto` knows its own error."""

from __future__ import annotations

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import qbm_qiskit as qq
from qbm_qiskit import models

from timing import parser, rms, table

METHODS = {
    "mean field": qq.MeanField(),
    "Plefka 2": qq.Plefka(2),
    "Plefka 3": qq.Plefka(3),
    "clusters 2": qq.Clusters(2),
    "clusters 4": qq.Clusters(4),
    "linked 4": qq.LinkedClusters(4),
    "auto": qq.Auto(exact=False, max_size=4),
}
GRAPHS = {
    "chain of 8": models.chain(8),
    "3 x 3": models.lattice(3, 3),
    "complete on 7": models.complete(7),
}
DRAWS = {"generic": models.random_generic, "Ising": models.random_transverse_ising}


def cell(draws: list[qq.QBM], ratios: list[float]) -> np.ndarray:
    """Return each method's median error, with a failure counted as infinite."""
    errors = []
    for model in draws:
        report = qq.compare(model, {"exact": qq.Exact(), **METHODS})
        errors.append(
            [np.inf if report[name].reason else report[name].rms_error for name in METHODS]
        )
        if report["auto"].estimate is not None:
            ratios.append(2 * rms(report["auto"].estimate.error) / errors[-1][-1])
    return np.median(errors, axis=0)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument(
        "--hydrogen", type=Path, nargs="*", default=[], help="QED-C hydrogen files"
    )
    arguments.add_argument("--draws", type=int, default=3)
    options = arguments.parse_args()
    betas, seeds = ([0.5], [0]) if options.quick else ([0.5, 1, 2, 4], range(options.draws))
    families = {
        f"{shape}, {kind}": {
            beta: [draw(graph, beta=beta, seed=seed) for seed in seeds] for beta in betas
        }
        for kind, draw in DRAWS.items()
        for shape, graph in list(GRAPHS.items())[: 1 if options.quick else None]
    }
    for path in options.hydrogen:
        H = qq.read_hamiltonian(path, "paired_hamiltonian")
        families[f"hydrogen, {H.num_qubits} atoms"] = {
            beta: [qq.QBM.from_hamiltonian(H, beta)] for beta in (0.5, 2, 5, 20)
        }

    rows, ratios = [], []
    figure, panels = plt.subplots(
        -(-len(families) // 3), 3, figsize=(11, 8.5), sharey=True, layout="constrained"
    )
    for axes, (name, cells) in zip(panels.flat, families.items(), strict=False):
        medians = np.array([cell(draws, ratios) for draws in cells.values()])
        for beta, errors in zip(cells, medians, strict=True):
            cells_text = [f"{e:.0e}" if e < np.inf else "-" for e in errors]
            gain = f"{errors[0] / errors[-1]:.3g}" if errors[-1] < np.inf else "-"
            rows.append([name, beta, *cells_text, gain])
        for label, errors in zip(METHODS, medians.T, strict=True):
            style = (
                {"color": "black", "linestyle": ":", "marker": "x"}
                if label == "auto"
                else {"marker": "o"}
            )
            axes.loglog(list(cells), errors, markersize=4, label=label, **style)
        axes.set_xticks(list(cells), [f"{beta:g}" for beta in cells])
        axes.minorticks_off()
        axes.set(title=name, xlabel="beta", ylim=(1e-7, 1))
    for axes in panels.flat[len(families) :]:
        axes.remove()
    figure.supylabel("median RMS error")
    figure.legend(
        *panels.flat[0].get_legend_handles_labels(),
        loc="lower right",
        bbox_to_anchor=(0.92, 0.08),
        frameon=False,
    )
    figure.savefig(options.out / "accuracy.png", dpi=90)
    table(["model", "beta", *METHODS, "gain of auto"], rows)
    print(
        f"Twice Auto's error covers the true one in {np.mean(np.array(ratios) >= 1):.1%} of "
        f"{len(ratios)} models. The median of that ratio is {np.median(ratios):.2f}."
    )


if __name__ == "__main__":
    main()
