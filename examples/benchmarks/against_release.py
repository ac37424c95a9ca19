"""The same programs on this source and on an earlier release, each in a process of its own."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

import qbm_qiskit as qq
from qbm_qiskit import models

from timing import best_time, parser, publish, table

ROOT = Path(__file__).parents[2]
RELEASE = "49aff2a"
TURNS = 3
# A job's seconds, or its ratio to a plain loop, and the largest error that it states.
Figures = tuple[float, float | None]


def small_solves(seed: int) -> Figures:
    chains = (models.random_generic(models.chain(n), seed=seed) for n in range(2, 7))
    operators = [model.to_hamiltonian() for model in chains]

    def solve_all() -> None:
        for _ in range(100):
            for H in operators:
                qq.solve(qq.QBM.from_hamiltonian(H, 1.0))

    return best_time(solve_all, 3)[0] / (100 * len(operators)), None


def small_sweep(qubits: int, seed: int) -> Figures:
    fields = np.random.default_rng(seed).uniform(0, 2, 500)

    def chain(field: float) -> qq.QBM:
        return models.transverse_ising(models.chain(qubits), 1.0, field)

    def loop() -> None:
        for field in fields:
            np.linalg.eigh(chain(field).to_hamiltonian().to_matrix())

    sweep = partial(qq.sweep, chain, {"field": fields}, "exact")
    return best_time(sweep, 3)[0] / best_time(loop, 3)[0], None


def compilation(make: Callable[..., qq.QBM], seed: int) -> Figures:
    model, method = make(models.lattice(4, 4)), qq.MonteCarlo(error=0.02, seed=seed)
    start = time.perf_counter()
    qq.solve(model, method)
    return time.perf_counter() - start - qq.solve(model, method).seconds, None


def plefka(seed: int) -> Figures:
    model = models.random_generic(models.complete(300), seed=seed).with_beta(0.3)
    return best_time(partial(qq.solve, model, qq.Plefka(2)), 6)[0], None


def stated_error(estimate: qq.Estimate) -> float:
    return float(max(estimate.error.max(), np.max(estimate.other_errors["correlations"])))


def warm_up(model: qq.QBM) -> None:
    """Compile the kernels that a default solve needs."""
    qq.solve(model, qq.MonteCarlo(error=0.03))
    with suppress(qq.ConvergenceError):
        qq.solve(model, qq.Auto(exact=False, budget=1))


def default_solve(make: Callable[[int, int], qq.QBM], size: int, seed: int) -> Figures:
    warm_up(make(size // 2, seed))
    estimate = qq.solve(make(size, seed))
    return estimate.seconds, stated_error(estimate)


def torus(side: int, seed: int) -> qq.QBM:
    return models.transverse_ising(models.lattice(side, side, periodic=True), 1.0, 3.0)


def glass(size: int, seed: int) -> qq.QBM:
    return models.sherrington_kirkpatrick(size, seed=seed)


def default_compare(seed: int) -> Figures:
    def generic(*sides: int) -> qq.QBM:
        return models.random_generic(models.lattice(*sides), seed=seed).with_beta(0.3)

    qq.compare(generic(5, 5))  # This compiles.
    seconds, report = best_time(partial(qq.compare, generic(10, 10)), 0)
    return seconds, stated_error(report.estimates["auto"])


JOBS: dict[str, Callable[[int], Figures]] = {
    "`from_hamiltonian` and `solve`, mean of 2 to 6 qubits": small_solves,
    "Sweep of 500 chains of 4, over a loop of `eigh`": partial(small_sweep, 4),
    "The same of 6": partial(small_sweep, 6),
    "First compilation of `MonteCarlo`, Ising": partial(compilation, models.transverse_ising),
    "First compilation of `MonteCarlo`, Heisenberg": partial(compilation, models.xyz),
    "`Plefka(2)`, generic complete graph of 300, beta 0.3": plefka,
    "`solve`, Ising 8 x 8 torus at field 3": partial(default_solve, torus, 8),
    "`solve`, SK glass of 100 at field 1": partial(default_solve, glass, 100),
    "`compare`, generic 10 x 10 at beta 0.3": default_compare,
}


def measured(source: Path, cache: Path, job: str, seed: int) -> Figures:
    settings = {"PYTHONPATH": str(source)}
    if "compilation" in job:
        settings["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=cache)
    command = [sys.executable, __file__, "--job", job, "--seed", str(seed)]
    output = subprocess.check_output(command, env=os.environ | settings)
    return tuple(json.loads(output))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--seed", type=int, default=1)
    arguments.add_argument("--only", default="", help="the jobs whose names hold this text")
    arguments.add_argument("--job", choices=JOBS, help="print one job's figures, on this source")
    options = arguments.parse_args()
    if options.job or options.quick:
        print(json.dumps(JOBS.get(options.job, small_solves)(options.seed)))
        return
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE, "qbm_qiskit"], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        for job in (name for name in JOBS if options.only in name):
            run = partial(measured, cache=Path(folder), job=job, seed=options.seed)
            # The versions take turns, so that both meet the same load on the machine.
            turns = [(run(Path(folder)), run(ROOT)) for _ in range(TURNS)]
            (before, old_error), (now, error) = map(min, zip(*turns, strict=True))
            errors = "" if error is None else f"{old_error:.1e}, {error:.1e}"
            rows.append([job, before, now, before / now, errors])
            print(*rows[-1], sep=" | ", file=sys.stderr)
    text = table(["job", "0.2.0", "now", "gain", "largest stated errors"], rows)
    if not options.only:
        publish(options.out / "performance.md", "released", text)


if __name__ == "__main__":
    main()
