"""Where the points of a sweep run."""

from __future__ import annotations

import sys
import time
import uuid
from collections.abc import Generator, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from itertools import chain
from queue import SimpleQueue
from typing import Any, NamedTuple

from ..._runtime import require_extra, single_threaded_blas, thread_count
from ...core import Costed
from ..quantities import Row
from .points import Work, failed, solve_points

# Starting workers takes about this long, so a shorter sweep stays in this process.
_START_SECONDS = 2.0
_ALWAYS_QUICK_QUBITS = 12
_MOST_IN_FLIGHT = 1024
_BYTES_IN_FLIGHT = 2**30
_THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "RAYON_NUM_THREADS",
)


class Job(NamedTuple):
    """Some work, and what the result at each of its betas is to be filed under, or None."""

    tags: list[Any]
    work: Work

    def filed(self, rows: list[Row]) -> list[tuple[Any, Row]]:
        """Pair the rows that are wanted with their tags."""
        return [(tag, row) for tag, row in zip(self.tags, rows, strict=True) if tag is not None]


@contextmanager
def local_processes(workers: int) -> Iterator[Executor]:
    """Start single-threaded processes. Unlike the standard pool, loky's needs no main guard."""
    from loky import ProcessPoolExecutor

    # The time-out ends workers whose parent was killed.
    pool = ProcessPoolExecutor(workers, timeout=30, env=dict.fromkeys(_THREAD_SETTINGS, "1"))
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


@contextmanager
def dask_cluster(address: str) -> Iterator[Executor]:
    """Connect to a Dask scheduler."""
    require_extra("dask", "--scheduler", "distributed")
    from distributed import Client

    with Client(address, timeout=10, set_as_default=False) as client:
        yield client.get_executor()


def _looks_long(work: Work) -> bool:
    if not isinstance(work.method, Costed):
        return work.model.num_qubits > _ALWAYS_QUICK_QUBITS
    with suppress(Exception):  # A refusal is quick, and solving reports it.
        return work.method.cost(work.model) > _START_SECONDS
    return False


def results(
    jobs: Iterator[Job], executor: Executor | None, workers: int | None
) -> Generator[tuple[Any, Row], None, None]:
    """Yield each tag and row as soon as its job is finished."""
    if executor is None and (workers is None or workers == 1):
        start = time.perf_counter()
        may_spread = workers is None and thread_count() > 1
        for job in jobs:
            if may_spread and (
                time.perf_counter() - start > _START_SECONDS or _looks_long(job.work)
            ):
                jobs = chain([job], jobs)
                break
            yield from job.filed(solve_points(job.work))
        else:
            return
    # Workers that are threads share this process's BLAS.
    with single_threaded_blas():
        if executor is None:
            yield from _spread_locally(jobs, workers or thread_count())
        else:
            yield from _spread(jobs, executor, {})


def _spread_locally(jobs: Iterator[Job], workers: int) -> Iterator[tuple[Any, Row]]:
    """Run on new processes. If one dies, the jobs that were running are tried one at a time."""
    from loky.process_executor import TerminatedWorkerError

    while True:
        unfinished: dict[str, Job] = {}
        with suppress(TerminatedWorkerError), local_processes(workers) as pool:
            yield from _spread(jobs, pool, unfinished)
            return
        left = list(unfinished.values())
        for job in left[:workers]:
            try:
                with local_processes(1) as pool:
                    rows = pool.submit(solve_points, job.work).result()
            except TerminatedWorkerError:
                death = RuntimeError("its worker died, as by a crash or for lack of memory")
                rows = [failed(death)] * len(job.tags)
            yield from job.filed(rows)
        jobs = chain(left[workers:], jobs)


def _solve_once(work: Work, ticket: str) -> list[Row]:
    """Take a ticket, without which Dask would give equal tasks one result, even unseeded ones."""
    return solve_points(work)


def _rows_of(future: Future[list[Row]], job: Job) -> list[Row]:
    """Return a job's rows. One that keeps killing Dask's workers has failed like any other."""
    distributed = sys.modules.get("distributed")
    try:
        return future.result()
    except Exception as error:
        if distributed is None or not isinstance(error, distributed.KilledWorker):
            raise
        return [failed(error)] * len(job.tags)


def _spread(
    jobs: Iterator[Job], executor: Executor, unfinished: dict[str, Job]
) -> Iterator[tuple[Any, Row]]:
    """Run jobs on an executor. `unfinished` holds those that were taken and have no rows yet."""
    pending: dict[Future[list[Row]], str] = {}
    done: SimpleQueue[Future[list[Row]]] = SimpleQueue()

    def finished(most_pending: int) -> Iterator[tuple[Any, Row]]:
        while len(pending) > most_pending or not done.empty():
            future = done.get()
            ticket = pending.pop(future)
            rows = _rows_of(future, unfinished[ticket])
            yield from unfinished.pop(ticket).filed(rows)

    try:
        for job in jobs:
            model = job.work.model
            ticket = uuid.uuid4().hex
            unfinished[ticket] = job
            future = executor.submit(_solve_once, job.work, ticket)
            pending[future] = ticket
            future.add_done_callback(done.put)
            fitting = _BYTES_IN_FLIGHT // (model.w.nbytes + model.h.nbytes)
            yield from finished(min(_MOST_IN_FLIGHT, max(2 * thread_count(), fitting)))
        yield from finished(0)
    finally:
        for future in pending:
            future.cancel()
