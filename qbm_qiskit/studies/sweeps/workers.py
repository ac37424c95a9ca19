"""Where the points of a sweep run."""

from __future__ import annotations

import os
import random
import threading
import time
from collections.abc import Generator, Iterator, Mapping
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain

import numpy as np
import psutil

from ..._runtime import require_extra, single_threaded_blas, thread_count, warn_of_lost_work
from ...core import Costed, Method
from ...methods import Auto
from ...methods.exact import Exact
from ...methods.measured import Measured
from .identity import is_built_in
from .jobs import Filed, InFlight, Job
from .points import Work

# Starting workers takes about this long, so a shorter sweep stays in this process.
_START_SECONDS = 2.0
_ALWAYS_QUICK_QUBITS = 12
_TINY_QUBITS = 7
_THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "RAYON_NUM_THREADS",
)


def _end_with(parent: int) -> None:
    """Have this worker exit once its parent is killed, whatever it is doing or waiting for."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def local_processes(workers: int) -> Iterator[Executor]:
    """Start single-threaded processes. Unlike the standard pool, loky's needs no main guard."""
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        workers,
        initializer=_end_with,
        initargs=(os.getpid(),),
        env=dict.fromkeys(_THREAD_SETTINGS, "1"),
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def dask_cluster(address: str | None) -> Iterator[Executor | None]:
    """Connect to a Dask scheduler, if an address is given."""
    if address is None:
        yield None
        return
    require_extra("dask", "--scheduler", "distributed")
    from distributed import Client

    with Client(address, timeout=10, set_as_default=False) as client:
        yield client.get_executor()


def _looks_long(work: Work) -> bool:
    # Predicting such a solve would take half as long as doing it.
    if isinstance(work.method, Exact | Auto) and work.model.num_qubits <= _TINY_QUBITS:
        return False
    if not isinstance(work.method, Costed):
        return work.model.num_qubits > _ALWAYS_QUICK_QUBITS
    with suppress(Exception):  # A refusal is quick, and solving reports it.
        return work.method.cost(work.model) > _START_SECONDS
    return False


def _is_light(work: Work) -> bool:
    """Tell whether this process can do it, with no risk of a crash or a long wait."""
    is_safe = is_built_in(type(work.method)) and not isinstance(work.method, Measured)
    return is_safe and not _looks_long(work)


def _obstacle(method: Method) -> str | None:
    """Say why copies of a user's method cannot run in other processes, if they cannot."""
    from loky.backend.reduction import dumps

    generators = np.random.Generator, np.random.RandomState, random.Random
    if any(isinstance(each, generators) for each in getattr(method, "__dict__", {}).values()):
        return "it holds a random generator, and every copy would draw the same numbers"
    try:
        dumps(method)
    except Exception as error:  # Pickling raises whatever the object's own code does.
        return f"it cannot be pickled ({error})"
    return None


def worker_count(
    methods: Mapping[str, Method], executor: Executor | None, workers: int | None
) -> int | None:
    """Return `workers`, or by default 1 if some method has to stay in this process.

    Raises:
        ValueError: Such a method was asked to run elsewhere.
    """
    if isinstance(executor, ThreadPoolExecutor) or (executor is None and workers == 1):
        return workers
    for label, method in methods.items():
        if not is_built_in(type(method)) and (obstacle := _obstacle(method)):
            if executor is None and workers is None:
                return 1
            raise ValueError(f"{label} cannot run on workers, since {obstacle}; use workers=1")
    return workers


def results(
    jobs: Iterator[Job], executor: Executor | None, workers: int | None
) -> Generator[Filed, None, None]:
    """Yield each tag and row as soon as its job is finished."""
    count = workers or thread_count()
    if executor is None and count == 1:
        for job in jobs:
            yield from job.solved()
        return
    if executor is None and workers is None:
        left = yield from _while_short(jobs)
        if not left:
            return
        jobs = chain(left, jobs)
    # Workers that are threads share this process's BLAS.
    with single_threaded_blas():
        if executor is not None:
            yield from _on_executor(jobs, executor, count)
        elif left := (yield from _while_light(jobs, count - 1)):
            yield from _on_processes(chain(left, jobs), count)


def _on_executor(jobs: Iterator[Job], executor: Executor, local_workers: int) -> Iterator[Filed]:
    in_flight = InFlight(executor)
    try:
        yield from in_flight.run(jobs)
    except BrokenExecutor as error:
        warn_of_lost_work(error)
        left = chain(list(in_flight), jobs)
        # What ran on threads may not be fit for another process.
        if isinstance(executor, ThreadPoolExecutor):
            yield from results(left, None, 1)
        else:
            yield from _on_processes(left, local_workers)
    finally:
        in_flight.cancel()


def _while_short(jobs: Iterator[Job]) -> Generator[Filed, None, list[Job]]:
    """Work alone until workers seem worth starting. Return the job that was taken and not done."""
    start = time.perf_counter()
    for job in jobs:
        if time.perf_counter() - start > _START_SECONDS or _looks_long(job.work):
            return [job]
        yield from job.solved()
    return []


def _while_light(jobs: Iterator[Job], others: int) -> Generator[Filed, None, list[Job]]:
    """Work beside so many other processes, which spares one start and any wait for the others.

    Returns:
        The jobs that were taken and not done, when a heavy one came or a worker died.
    """
    from loky.process_executor import TerminatedWorkerError

    with local_processes(others) as pool, suppress(TerminatedWorkerError):
        in_flight = InFlight(pool)
        for job in jobs:
            if not _is_light(job.work):
                return [*in_flight, job]
            if len(in_flight) < job.most_in_flight:
                in_flight.submit(job)
            else:
                yield from job.solved()
            yield from in_flight.finished()
        # The others go on from the oldest job, and this process meets them from the newest.
        while len(in_flight) > (others if in_flight.has_answered else 0):
            yield from in_flight.take_back().solved()
            yield from in_flight.finished()
        yield from in_flight.finished(0)
    return list(in_flight)


def _on_processes(jobs: Iterator[Job], workers: int) -> Iterator[Filed]:
    """Run on new processes. If one dies, the jobs that were running are tried one at a time."""
    from loky.process_executor import TerminatedWorkerError

    while True:
        with local_processes(workers) as pool, suppress(TerminatedWorkerError):
            in_flight = InFlight(pool)
            yield from in_flight.run(jobs)
            return
        left = list(in_flight)
        for job in left[:workers]:
            try:
                with local_processes(1) as pool:
                    yield from InFlight(pool).run(iter([job]))
            except TerminatedWorkerError:
                death = RuntimeError("its worker died, as by a crash or for lack of memory")
                yield from job.lost(death)
        jobs = chain(left[workers:], jobs)
