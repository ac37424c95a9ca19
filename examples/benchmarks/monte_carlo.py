"""Monte Carlo beside ALPS, its scaling, and two hard models."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit._runtime import single_threaded

from timing import parser, publish, rms, table


def square(side: int) -> np.ndarray:
    return models.lattice(side, side, periodic=True)


def peers(side: int) -> dict[str, tuple[qq.QBM, str, dict[str, float]]]:
    """Return each model, and ALPS's program and parameters for it, which are for spins of 1/2."""
    return {
        "Ising, field 3, beta 4": (
            models.transverse_ising(square(side), 1, 3, beta=4),
            "loop",
            {"Jz": -4, "Jxy": 0, "Gamma": 6, "T": 0.25},
        ),
        "Heisenberg, beta 2": (
            models.xyz(square(side), -1, -1, -1, beta=2),
            "loop",
            {"J": 4, "T": 0.5},
        ),
        "XXZ in a field, beta 1": (
            models.xyz(square(side), -1, -1, -0.5, hz=2),
            "dirloop_sse",
            {"Jz": 2, "Jxy": 4, "h": 4, "T": 1},
        ),
    }


def by_alps(program: str, parameters: dict[str, Any]) -> tuple[float, float, float]:
    """Return the energy, its error and the CPU seconds."""
    import pyalps

    folders = [Path(sys.executable).parent, *os.get_exec_path()]
    environment = os.environ | {"PATH": os.pathsep.join(map(str, folders))}
    fixed = {"LATTICE": "square lattice", "MODEL": "spin", "local_S": 0.5, "ALGORITHM": "loop"}
    with TemporaryDirectory() as folder, chdir(folder):
        job = pyalps.writeInputFiles("run", [fixed | parameters])
        before = os.times().children_user
        subprocess.run(
            [program, "--Tmin", "1", job], env=environment, capture_output=True, check=True
        )
        seconds = os.times().children_user - before
        energy = pyalps.loadMeasurements(pyalps.getResultFiles(prefix="run"), ["Energy"])[0][0].y[0]
    return energy.mean, energy.error, seconds


def timed(model: qq.QBM, budget: float, seed: int = 0) -> tuple[qq.Estimate, float]:
    """Sample for the whole budget, and return the estimate and its CPU seconds."""
    method = qq.MonteCarlo(error=1e-9, log_partition=False, budget=budget, seed=seed)
    before = time.process_time()
    estimate = method.solve(model)
    return estimate, time.process_time() - before


def beside_alps(side: int, budget: float, repeats: int) -> str:
    rows = []
    for name, (model, program, parameters) in peers(side).items():
        runs = [timed(model, budget, seed) for seed in range(repeats)]
        ours = np.mean(
            [each.other_standard_errors["energy"] ** 2 * seconds for each, seconds in runs]
        )
        row = [name, f"{np.mean([each.energy for each, _ in runs]):.2f}", ours]
        if find_spec("pyalps") and side > 4:
            length = {"L": side, "THERMALIZATION": 500, "SWEEPS": 16384}
            theirs = np.array(
                [by_alps(program, parameters | length | {"SEED": seed}) for seed in range(repeats)]
            )
            work = np.mean(theirs[:, 1] ** 2 * theirs[:, 2])
            row += [f"{theirs[:, 0].mean():.2f}", work, work / ours]
        rows.append(row)
    return table(["model", "energy", "variance x CPU s", "ALPS's energy", "ALPS's", "gain"], rows)


def scaling(side: int, budget: float) -> None:
    rows = []
    larger = peers(2 * round(side * 10**0.5 / 2))
    for name, (model, *_) in peers(side).items():
        small, small_seconds = timed(model, budget)
        with single_threaded():
            alone, _ = timed(model, budget)
        large, large_seconds = timed(larger[name][0], 4 * budget)
        growth = large_seconds / large.details["sweeps"] / (small_seconds / small.details["sweeps"])
        rows.append(
            [
                name,
                alone.seconds / small.seconds,
                len(large.magnetization) / model.num_qubits,
                growth,
            ]
        )
    table(["model", "gain of all cores", "times the qubits", "times the cost of a sweep"], rows)


def hard_models(side: int) -> None:
    atoms = np.indices((side, side)).reshape(2, -1).T
    tested = {
        "Rydberg array": models.rydberg(atoms, 1, 1.1, 1.2, beta=2),
        "+-J glass": models.edwards_anderson(
            models.lattice(side, side), 1, bimodal=True, beta=2, seed=0
        ),
    }
    rows = []
    for name, model in tested.items():
        estimate = qq.solve(model)
        pairs = estimate.other_errors["correlations"]
        errors = estimate.error.max(), rms(pairs[:, 2, 2]), pairs.max()
        rows.append([name, estimate.details["chosen"], *errors, estimate.seconds])
    header = "Auto chose", "largest error of m", "RMS error of ZZ", "largest of any pair", "seconds"
    table([f"{side} x {side}", *header], rows)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--peer-only", action="store_true", help="only the comparison with ALPS")
    options = arguments.parse_args()
    if options.quick:
        beside_alps(side=4, budget=0.2, repeats=1)
        hard_models(side=2)
        return
    for model, *_ in peers(4).values():
        timed(model, 1)  # The first call compiles.
    publish(options.out / "performance.md", "alps", beside_alps(side=16, budget=5, repeats=3))
    if not options.peer_only:
        scaling(side=16, budget=5)
        hard_models(side=8)


if __name__ == "__main__":
    main()
