"""The `qbm-qiskit` command."""

from __future__ import annotations

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import NoReturn

import numpy as np

from ._runtime import TooLargeError, failure_reason, or_refusal
from .core import AXES, QBM, OrderParameter
from .files import FORMATS, read_hamiltonian, require_folder, require_writable
from .methods import METHOD_NAMES, named_methods
from .studies import (
    DEFAULT_METHODS,
    MAX_TEMPERATURES,
    compare,
    picture_format,
    printable,
    read_betas,
    save_figure,
    temperature_scan,
)
from .studies.sweeps import REDO_CHOICES, dask_cluster, sweep

_NO_RESULT = 1
_BAD_INPUT = 2
_INTERRUPTED = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="qbm-qiskit", description="Thermal expectations of qubit Hamiltonians.")
    parser.add_argument("--version", action="version", version=version("qbm-qiskit"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    summary = "solve one Hamiltonian by several methods and print a table"
    command = commands.add_parser("compare", help=summary, description=summary)
    command.set_defaults(run=_compare)
    command.add_argument(
        "--beta",
        type=float,
        required=True,
        metavar="B",
        help="inverse temperature, in the inverse units of H",
    )
    _add_shared_options(command, ", ".join(DEFAULT_METHODS))
    command.add_argument(
        "--per-qubit",
        action="store_true",
        help="also print every magnetisation, and write those to --csv",
    )
    command.add_argument("--json", action="store_true", help="print JSON in place of the table")
    command.add_argument("--csv", metavar="OUT", help="write the table as CSV")
    command.add_argument(
        "--time-limit",
        type=float,
        default=60.0,
        metavar="SECONDS",
        help="skip a method that would take longer (default: 60)",
    )

    summary = "solve one Hamiltonian along a temperature curve, by one method or several"
    command = commands.add_parser("scan", help=summary, description=summary)
    command.set_defaults(run=_scan)
    _add_betas(command)
    _add_shared_options(command, "auto")
    command.add_argument(
        "--order",
        nargs="+",
        choices=tuple(AXES),
        default=(),
        help="also give the moments, Binder cumulant and susceptibility of these mean spins",
    )
    command.add_argument("--csv", metavar="OUT", help="write every method's rows as CSV")

    summary = "solve one Hamiltonian at many temperatures, resuming from the results file"
    command = commands.add_parser("sweep", help=summary, description=summary)
    command.set_defaults(run=_sweep)
    _add_betas(command)
    _add_shared_options(command, "auto")
    command.add_argument(
        "--out", required=True, metavar="RESULTS.csv", help="takes each result as it comes"
    )
    command.add_argument(
        "--redo",
        choices=REDO_CHOICES,
        help="solve again the rows that failed, or whose method was since corrected",
    )
    command.add_argument(
        "--workers", type=int, metavar="N", help="local processes (default: all cores)"
    )
    return parser


def _add_betas(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--beta",
        type=_betas,
        nargs="+",
        required=True,
        metavar="B",
        help="inverse temperatures, each a number or START:STOP:COUNT",
    )


def _betas(text: str) -> list[float]:
    with suppress(ValueError):
        if ":" not in text:
            return [float(text)]
        start, stop, count = text.split(":")
        if 0 < int(count) <= MAX_TEMPERATURES:
            return list(np.linspace(float(start), float(stop), int(count)).tolist())
    raise argparse.ArgumentTypeError(
        f"{text!r} is neither a number nor START:STOP:COUNT with a COUNT up to {MAX_TEMPERATURES}"
    )


def _add_shared_options(command: argparse.ArgumentParser, default_methods: str) -> None:
    command.add_argument("file", metavar="FILE", help="the Hamiltonian, as text, JSON or HDF5")
    command.add_argument(
        "--key", metavar="K", help="the entry of a JSON or HDF5 file, as outer/inner"
    )
    command.add_argument("--format", choices=FORMATS, help="what a list of `i j value` stands for")
    command.add_argument(
        "--ignore",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="leave out these numbers, columns or entries of the file",
    )
    command.add_argument(
        "--methods",
        nargs="+",
        choices=METHOD_NAMES,
        metavar="NAME",
        help=f"any of {', '.join(METHOD_NAMES)} (default: {default_methods})",
    )
    command.add_argument("--seed", type=int, metavar="S", help="seeds every random choice")
    command.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask scheduler")
    command.add_argument("--plot", metavar="OUT", help="draw the result, as PNG, PDF or SVG")


def _check_outputs(source: str, table: str | None, plot: str | None, resumes: bool = False) -> None:
    if plot is not None:
        picture_format(plot)
        require_writable(plot)
    if table is not None:
        (require_folder if resumes else require_writable)(table)
    taken = {Path(source).resolve()}
    for path in (table, plot):
        if path is not None:
            if Path(path).resolve() in taken:
                raise ValueError(f"cannot write {path}: this command already uses that file")
            taken.add(Path(path).resolve())


def _model(options: argparse.Namespace, beta: float) -> QBM:
    hamiltonian = read_hamiltonian(
        options.file, options.key, format=options.format, ignore=options.ignore
    )
    return QBM.from_hamiltonian(hamiltonian, beta)


def _compare(options: argparse.Namespace) -> int:
    _check_outputs(options.file, options.csv, options.plot)
    model = _model(options, options.beta)
    with dask_cluster(options.scheduler) as executor:
        report = compare(
            model,
            options.methods,
            seed=options.seed,
            time_limit=options.time_limit,
            executor=executor,
        )
    print(report.to_json() if options.json else report.to_text(options.per_qubit), flush=True)
    if options.csv is not None:
        report.to_csv(options.csv, per_qubit=options.per_qubit)
    if options.plot is not None and report.estimates:
        save_figure(report.plot(), options.plot)
    return 0 if report.estimates else _NO_RESULT


def _scan(options: argparse.Namespace) -> int:
    _check_outputs(options.file, options.csv, options.plot)
    betas = read_betas(list(chain(*options.beta)))
    model = _model(options, betas.max())
    observables = {axis.lower(): OrderParameter(axis) for axis in options.order}
    methods = named_methods(list(dict.fromkeys(options.methods or ["auto"])), options.seed)
    scans = []
    for name, method in methods.items():
        with dask_cluster(options.scheduler) as executor:
            scanning = partial(temperature_scan, executor=executor)
            scan = or_refusal(scanning, model, betas, method, observables)
        if isinstance(scan, Exception):
            print(f"{name}: no result: {printable(failure_reason(scan))}", end="\n\n", flush=True)
        else:
            print(scan, end="\n\n", flush=True)
            scans.append(scan)
    if not scans:
        return _NO_RESULT
    if options.csv is not None:
        scans[0].to_csv(options.csv, others=scans[1:])
    if options.plot is not None:
        save_figure(scans[0].plot(*scans[1:]), options.plot)
    return 0


def _sweep(options: argparse.Namespace) -> int:
    if options.workers is not None and options.scheduler is not None:
        raise ValueError("--workers is not allowed with --scheduler")
    _check_outputs(options.file, options.out, options.plot, resumes=True)
    betas = list(chain(*options.beta))
    model = _model(options, max(betas))
    with dask_cluster(options.scheduler) as executor:
        seeds = None if options.seed is None else [options.seed]
        table = sweep(
            model,
            {"beta": betas},
            list(dict.fromkeys(options.methods or ["auto"])),
            seeds=seeds,
            out=options.out,
            redo=options.redo,
            executor=executor,
            workers=options.workers,
        )
    print(table, flush=True)
    if options.plot is not None:
        save_figure(table.plot(), options.plot)
    return 0 if any(row["reason"] is None for row in table) else _NO_RESULT


def _show_warning(message: object, *_: object, **__: object) -> None:
    print(f"qbm-qiskit: {printable(str(message))}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    try:
        options = _parser().parse_args(arguments)
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return int(options.run(options))
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _NO_RESULT
    except BrokenExecutor:
        print(
            "qbm-qiskit: a worker died, perhaps out of memory; run again to resume", file=sys.stderr
        )
        return _NO_RESULT
    except (ValueError, TypeError, OSError, ImportError, TooLargeError) as error:
        named = isinstance(error, OSError) and error.filename is not None
        message = f"{error.filename}: {error.strerror}" if named else str(error)  # type: ignore[union-attr]
        print(f"qbm-qiskit: {printable(message)}", file=sys.stderr)
        return _BAD_INPUT
