"""Comparisons, scans and sweeps, from Python and from the command."""

from __future__ import annotations

import csv
import io
import json
import runpy
import subprocess
import sys
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import qbm_qiskit as qq

from . import plain
from .case import Inputs, Race, Work, case

BETAS = np.linspace(0.1, 2, 20).tolist()


@case("`compare`", "chain of {}", 2, 3, 6)
def compare(length: int, inputs: Inputs) -> Race:
    model = inputs.ising(qq.models.chain(length), 0.5)
    H = model.to_hamiltonian()
    return Race(lambda: qq.compare(model), unit={"NumPy's solution": lambda: plain.energy(H)})


@case("`temperature_scan`", "chain of {}", 3, 4, 10)
def scan(length: int, inputs: Inputs) -> Race:
    model = inputs.chain(length)
    H = model.to_hamiltonian()
    return Race(
        lambda: qq.temperature_scan(model, BETAS)["energy"],
        {"NumPy": lambda: plain.curve(H, BETAS)},
    )


@case("`sweep`", "{} chains of 5", 2, 10, 300)
def sweep(count: int, inputs: Inputs) -> Race:
    seeds = inputs.rng.choice(10**6, count, replace=False).tolist()

    def chain(seed: int) -> qq.QBM:
        return qq.models.random_generic(qq.models.chain(5), seed=seed)

    return Race(
        lambda: [row["energy"] for row in qq.sweep(chain, {"beta": [1]}, "exact", seeds=seeds)],
        {"NumPy": lambda: [plain.energy(chain(seed).to_hamiltonian()) for seed in seeds]},
    )


def output_of(program: str, arguments: list[Any], inputs: Inputs) -> str:
    """Run a file in a new process. A quick run keeps to this one, whose imports are done."""
    words = [program, *map(str, arguments)]
    if not inputs.quick:
        return subprocess.check_output([sys.executable, "-P", *words], text=True)
    output = io.StringIO()
    with patch.object(sys, "argv", words), redirect_stdout(output), suppress(SystemExit):
        runpy.run_path(program, run_name="__main__")
    return output.getvalue()


def command_output(arguments: list[Any], inputs: Inputs) -> str:
    program = inputs.folder / "command.py"
    program.write_text("from qbm_qiskit.cli import main\n\nraise SystemExit(main())\n")
    return output_of(str(program), arguments, inputs)


def written(model: qq.QBM, inputs: Inputs) -> Path:
    path = inputs.folder / "hamiltonian.json"
    path.write_text(json.dumps({label: c.real for label, c in model.to_hamiltonian().to_list()}))
    return path


def script(path: Path, betas: list[float], inputs: Inputs) -> Work:
    return lambda: np.array(output_of(plain.__file__, [path, *betas], inputs).split(), float)


def curve_by(command: str, option: str, length: int, inputs: Inputs) -> Race:
    path, table = written(inputs.chain(length), inputs), inputs.folder / "curve.csv"

    def ours() -> list[float]:
        table.unlink(missing_ok=True)
        command_output([command, path, "--beta", *BETAS, option, table], inputs)
        rows = csv.DictReader(table.read_text().splitlines())
        return [float(row["energy"]) for row in sorted(rows, key=lambda row: float(row["beta"]))]

    return Race(ours, {"script": script(path, BETAS, inputs)})


@case("`qbm-qiskit scan`", "chain of {}", 3, 4, 9)
def scan_command(length: int, inputs: Inputs) -> Race:
    return curve_by("scan", "--csv", length, inputs)


@case("`qbm-qiskit sweep`", "chain of {}", 3, 4, 8)
def sweep_command(length: int, inputs: Inputs) -> Race:
    return curve_by("sweep", "--out", length, inputs)


@case("`qbm-qiskit compare`", "chain of {}", 2, 3, 6)
def compare_command(length: int, inputs: Inputs) -> Race:
    path = written(inputs.ising(qq.models.chain(length)), inputs)
    return Race(
        lambda: command_output(["compare", path, "--beta", 0.5], inputs),
        unit={"script's solution": script(path, [0.5], inputs)},
    )
