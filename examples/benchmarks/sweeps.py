"""A sweep's speed-up, and its survival of a lost worker and of kills. Needs the `dask` extra."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import numpy as np

import qbm_qiskit as qq
from qbm_qiskit import models

from timing import best_time, parser, table


def chain(qubits: int, seed: int) -> qq.QBM:
    return models.random_generic(models.chain(qubits), seed=seed)


def study(seeds: int, qubits: int = 8, **options: object) -> list[dict[str, object]]:
    grid = {"qubits": qubits, "beta": np.linspace(0.2, 2, 10)}
    return [
        {**row, "seconds": None} for row in qq.sweep(chain, grid, "exact", seeds=seeds, **options)
    ]


def speed_up(
    seeds: int, qubits: int, cluster: Executor
) -> tuple[list[object], list[dict[str, object]]]:
    """Return a row of the table, and the serial results. Local workers include their start."""
    study(1, qubits, workers=1)
    study(1, qubits, executor=cluster)
    seconds, serial = best_time(partial(study, seeds, qubits, workers=1), 0)
    runs = [
        best_time(partial(study, seeds, qubits, **where), 0)
        for where in ({"workers": 2}, {"executor": cluster})
    ]
    assert all(rows == serial for _, rows in runs)
    return [
        len(serial),
        seconds / len(serial),
        *(seconds / parallel for parallel, _ in runs),
    ], serial


def on_dask() -> list[dict[str, object]]:
    import dask
    from distributed import Client, LocalCluster

    # This default makes every temporary array a fresh memory map, which halves the speed.
    dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        executor = client.get_executor(pure=False)
        (short, serial), (long, _) = speed_up(100, 8, executor), speed_up(20, 10, executor)
        table(
            ["points", "seconds each", "gain of two local workers", "of two Dask workers"],
            [short, long],
        )
        threading.Timer(4, os.kill, (min(client.run(os.getpid).values()), signal.SIGKILL)).start()
        print(
            "With a Dask worker killed on the way, equal: "
            f"{study(100, executor=executor) == serial}"
        )
    return serial


def with_kills(seeds: int, serial: list[dict[str, object]]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, rng, kept = Path(folder, "out.csv"), np.random.default_rng(0), b""
        path.touch()
        for delay in rng.uniform(0, 0.7, 10):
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
    if options.quick:
        print(f"{len(study(1, 3))} points")
    else:
        with_kills(100, on_dask())


if __name__ == "__main__":
    main()
