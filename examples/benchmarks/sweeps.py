"""A sweep's speed-up, and its survival of a lost worker and of kills. Needs the `dask` extra."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np

import qbm_qiskit as qq
from qbm_qiskit import models

from timing import best_time, parser


def ladder(seed: int) -> qq.QBM:
    return models.random_generic(models.lattice(2, 4), seed=seed)


def study(seeds: int, **options: object) -> list[dict[str, object]]:
    table = qq.sweep(ladder, {"beta": np.linspace(0.2, 2, 10)}, "exact", seeds=seeds, **options)
    return [{**row, "seconds": None} for row in table]


def on_dask(seeds: int, serial: list[dict[str, object]], seconds: float) -> None:
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        study(1, executor=client.get_executor(pure=False))
        parallel, rows = best_time(
            partial(study, seeds, executor=client.get_executor(pure=False)), 0
        )
        print(f"Two Dask workers: {seconds / parallel:.2f} times as fast. Equal: {rows == serial}")
        victim = min(client.run(os.getpid).values())
        threading.Timer(parallel / 3, os.kill, (victim, signal.SIGKILL)).start()
        print(
            "With one killed on the way, equal: "
            f"{study(seeds, executor=client.get_executor(pure=False)) == serial}"
        )


def with_kills(seeds: int, serial: list[dict[str, object]], seconds: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, rng, kept = Path(folder, "out.csv"), np.random.default_rng(0), b""
        path.touch()
        for delay in rng.uniform(0, seconds / 30, 10):
            with subprocess.Popen(
                [sys.executable, __file__, "--resume", str(seeds), path], start_new_session=True
            ) as process:
                while process.poll() is None and path.stat().st_size < len(kept) + 1000:
                    time.sleep(0.01)
                time.sleep(delay)
                os.killpg(process.pid, signal.SIGKILL)
            assert path.read_bytes().startswith(kept)
            kept = path.read_bytes().rpartition(b"\n")[0]
        equal, lines = study(seeds, out=path) == serial, path.read_bytes().count(b"\n") - 1
        print(
            f"Killed ten times: {lines} lines for {len(serial)} points. None lost: "
            f"{path.read_bytes().startswith(kept)}. Equal: {equal}"
        )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument(
        "--resume", nargs=2, metavar=("SEEDS", "CSV"), help="be the sweep that is killed"
    )
    options = arguments.parse_args()
    if options.resume:
        study(int(options.resume[0]), out=options.resume[1], workers=2)
        return
    seeds = 1 if options.quick else 100
    seconds, serial = best_time(partial(study, seeds, workers=1), 0)
    print(f"{len(serial)} points on one core: {seconds:.1f} s")
    if not options.quick:
        parallel, rows = best_time(partial(study, seeds, workers=2), 0)
        print(
            f"Two local workers, with their start: {seconds / parallel:.2f} times as fast. "
            f"Equal: {rows == serial}"
        )
        on_dask(seeds, serial, seconds)
        with_kills(seeds, serial, seconds)


if __name__ == "__main__":
    main()
