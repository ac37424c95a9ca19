"""The jobs of a sweep, and those of them that an executor holds."""

from __future__ import annotations

import math
import sys
import uuid
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple, TypeAlias

from ..._runtime import failure_reason, is_closed, thread_count
from ..quantities import Row
from .points import Work, failed, solve_points

_MOST_IN_FLIGHT = 1024
_BYTES_IN_FLIGHT = 2**30
# No fault of the point, so a rerun solves it.
CANCELLED = RuntimeError("its task was cancelled")

Filed: TypeAlias = tuple[Any, Row]


class Job(NamedTuple):
    """Some work, and what the result at each of its betas is to be filed under, or None."""

    tags: list[Any]
    work: Work

    def filed(self, rows: list[Row]) -> list[Filed]:
        """Pair the rows that are wanted with their tags."""
        return [(tag, row) for tag, row in zip(self.tags, rows, strict=True) if tag is not None]

    def solved(self) -> list[Filed]:
        """Do the work in this process."""
        return self.filed(solve_points(self.work))

    def lost(self, error: Exception) -> list[Filed]:
        """Give every point this reason."""
        return self.filed([failed(error)] * len(self.tags))

    @property
    def most_in_flight(self) -> int:
        """How many jobs of this size may wait for a worker."""
        model = self.work.model
        fitting = _BYTES_IN_FLIGHT // (model.w.nbytes + model.h.nbytes)
        return min(_MOST_IN_FLIGHT, max(2 * thread_count(), fitting))


def _solve_once(work: Work, ticket: str) -> list[Row]:
    """Take a ticket, without which Dask would give equal tasks one result, even unseeded ones."""
    return solve_points(work)


def _results_of(future: Future[list[Row]], job: Job) -> list[Filed]:
    """Return a job's rows. One that is cancelled, or keeps killing Dask's workers, has failed."""
    distributed = sys.modules.get("distributed")
    try:
        return job.filed(future.result())
    except CancelledError:
        return job.lost(CANCELLED)
    except Exception as error:
        if distributed is None or not isinstance(error, distributed.KilledWorker):
            raise
        return job.lost(error)


@contextmanager
def _as_breakdown() -> Iterator[None]:
    """Blame the executor for any error, since a point's own would be in its row."""
    try:
        yield
    except BrokenExecutor:
        raise
    except Exception as error:
        raise BrokenExecutor(failure_reason(error)) from error


class InFlight:
    """The jobs that were given to an executor and have no rows yet, oldest first.

    Attributes:
        has_answered: Whether the executor has finished any.
    """

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._jobs: dict[str, Job] = {}
        self._tickets: dict[Future[list[Row]], str] = {}
        self._done: SimpleQueue[Future[list[Row]]] = SimpleQueue()
        self.has_answered = False

    def __len__(self) -> int:
        return len(self._jobs)

    def __iter__(self) -> Iterator[Job]:
        return iter(self._jobs.values())

    def submit(self, job: Job) -> None:
        """Hand a job over. If the executor has broken down, the job still counts as in flight."""
        ticket = uuid.uuid4().hex
        self._jobs[ticket] = job
        with _as_breakdown():
            future = self._executor.submit(_solve_once, job.work, ticket)
        self._tickets[future] = ticket
        future.add_done_callback(self._done.put)

    def take_back(self) -> Job:
        """Return the newest job, whose result is no longer wanted from the executor."""
        return self._jobs.popitem()[1]

    def _next_done(self) -> Future[list[Row]]:
        while True:
            with suppress(Empty):
                return self._done.get(timeout=1)
            if is_closed(self._executor):
                raise BrokenExecutor("the Dask client is closed")

    def finished(self, most_left: float = math.inf) -> Iterator[Filed]:
        """Yield the rows that have come, and wait for more until at most so many jobs are left."""
        while len(self) > most_left or not self._done.empty():
            future = self._next_done()
            ticket = self._tickets.pop(future)
            if ticket in self._jobs:
                with _as_breakdown():
                    rows = _results_of(future, self._jobs[ticket])
                del self._jobs[ticket]
                self.has_answered = True
                yield from rows

    def run(self, jobs: Iterator[Job]) -> Iterator[Filed]:
        """Have the executor do all of these."""
        for job in jobs:
            self.submit(job)
            yield from self.finished(job.most_in_flight)
        yield from self.finished(0)

    def cancel(self) -> None:
        """Withdraw the jobs that have not begun."""
        for future in self._tickets:
            future.cancel()
