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

from timing import best_time, parser, table

# Seeds and qubits. Each seed has ten temperatures.
SIZES = (100, 8), (20, 10), (600, 8), (60, 10)
# A shorter sweep is repeated for so many seconds, and its best time counts.
PATIENCE = 25
Timed = tuple[float, list[dict[str, object]]]


def chain(qubits: int, seed: int) -> qq.QBM:
    return models.random_generic(models.chain(qubits), seed=seed)


def study(seeds: int, qubits: int = 8, **options: object) -> list[dict[str, object]]:
    grid = {"qubits": qubits, "beta": np.linspace(0.2, 2, 10)}
    return [
        {**row, "seconds": None} for row in qq.sweep(chain, grid, "exact", seeds=seeds, **options)
    ]


def gain(serial: Timed, size: tuple[int, int], **where: object) -> float:
    seconds, rows = best_time(partial(study, *size, **where), PATIENCE)
    assert rows == serial[1]
    return serial[0] / seconds


def speed_ups() -> list[dict[str, object]]:
    """Print the gains, and return the rows of the sweep that is to be killed."""
    import dask
    from distributed import Client, LocalCluster

    for _, qubits in SIZES:
        study(1, qubits, workers=1)
    serial = {size: best_time(partial(study, *size, workers=1), PATIENCE) for size in SIZES}
    # These include the workers' start. They come first, as an idle cluster takes CPU time too.
    local = [gain(serial[size], size, workers=2) for size in SIZES]

    # This default makes every temporary array a fresh memory map, which halves the speed.
    dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        executor = client.get_executor()
        for _, qubits in SIZES:
            study(4, qubits, executor=executor)
        rows = [
            [
                10 * size[0],
                size[1],
                serial[size][0],
                own,
                gain(serial[size], size, executor=executor),
            ]
            for size, own in zip(SIZES, local, strict=True)
        ]
        header = ["points", "qubits", "seconds on one", "gain of two local workers"]
        table([*header, "of two Dask workers"], rows)
        threading.Timer(1, os.kill, (min(client.run(os.getpid).values()), signal.SIGKILL)).start()
        is_equal = study(100, executor=executor) == serial[100, 8][1]
        print(f"With a Dask worker killed on the way, equal: {is_equal}")
    return serial[100, 8][1]


def with_kills(seeds: int, serial: list[dict[str, object]]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, rng, kept = Path(folder, "out.csv"), np.random.default_rng(0), b""
        path.touch()
        for delay in rng.uniform(0, 0.15, 10):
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
        with_kills(100, speed_ups())


if __name__ == "__main__":
    main()
