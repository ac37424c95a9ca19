"""One long solve on one and on two Dask workers of one core each. Needs the `dask` extra."""

from __future__ import annotations

import numpy as np
from distributed import Client

import qbm_qiskit as qq
from qbm_qiskit import models

from timing import parser, publish, table


def jobs(is_long: bool) -> dict[str, tuple[qq.QBM, qq.Method]]:
    """Return jobs of about a minute on one core, or short ones that compile the same kernels."""
    exact, typical, side, error, size = (14, 20, 8, 2e-4, 17) if is_long else (9, 14, 4, 0.005, 13)
    torus = models.lattice(side, side, periodic=True)
    return {
        f"`Exact`, generic ring of {exact}": (
            models.random_generic(models.chain(exact, periodic=True), seed=1).with_beta(2),
            qq.Exact(algorithm="chebyshev"),
        ),
        f"`Typicality`, generic chain of {typical}": (
            models.random_generic(models.chain(typical), seed=1),
            qq.Typicality(15 * error, budget=600),
        ),
        f"`MonteCarlo`, Ising {side} x {side} torus": (
            models.transverse_ising(torus, 1.0, 3.0),
            qq.MonteCarlo(error=error, budget=600),
        ),
        f"`BlockClusters({size})`, kagome": (
            models.heisenberg(models.kagome(6, 6, periodic=True)),
            qq.BlockClusters(size),
        ),
    }


def solved(workers: int, names: list[str], quick: bool) -> list[qq.Estimate]:
    options = {
        "host": "127.0.0.1",
        "protocol": "tcp",
        "dashboard_address": None,
        "processes": not quick,
    }
    with Client(n_workers=workers, threads_per_worker=1, **options) as client:
        estimates = []
        for warm_up, (name, job) in zip(jobs(False).values(), jobs(True).items(), strict=True):
            if name in names:
                estimate = qq.solve(*warm_up, executor=client)
                estimates.append(estimate if quick else qq.solve(*job, executor=client))
        return estimates


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", default="", help="the jobs whose names hold this text")
    options = arguments.parse_args()
    names = [name for name in jobs(True) if options.only in name][: 1 if options.quick else None]
    rows = []
    for name, one, two in zip(
        names, *(solved(count, names, options.quick) for count in (1, 2)), strict=True
    ):
        assert np.allclose(one.correlations, two.correlations, rtol=0, atol=1e-12)
        rows.append([name, one.seconds, two.seconds, one.seconds / two.seconds])
    text = table(["job", "one worker", "two workers", "gain"], rows)
    if not (options.quick or options.only):
        publish(options.out / "performance.md", "workers", text)


if __name__ == "__main__":
    main()
