"""Sharing work among the cores, in such a way that Ctrl-C is heard."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from .progress_bars import progress
from .thread_state import worker, works_alone

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count() -> int:
    """Return the cores that this process may use, within any container's quota.

    `OMP_NUM_THREADS` lowers the number.
    """
    if works_alone():
        return 1
    from loky import cpu_count

    cores: int = cpu_count()
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores, int(wanted))) if wanted.isdigit() else cores


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def single_threaded_blas() -> Any:
    """Return a context in which BLAS keeps to one thread, as small or threaded work wants."""
    return _thread_pools().limit(limits=1, user_api="blas")


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep all work of this thread on one core, and quiet."""
    before, worker.alone = works_alone(), True
    try:
        with single_threaded_blas():
            yield
    finally:
        worker.alone = before


def threaded_map(
    function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
) -> Iterator[Result]:
    """Yield `function` of each item, in order, computed on all cores.

    Only a few items are in flight, which bounds memory and lets Ctrl-C stop the work promptly.
    """
    if len(items) < 2 or works_alone():
        return map(function, items)
    results = _run_ahead(function, items)
    return progress(results, label, len(items)) if label else results


def _start_worker(stop: threading.Event) -> None:
    vars(worker).update(stop=stop, alone=True)
    # A BLAS that is built on OpenMP has a limit for each thread.
    single_threaded_blas()


def _run_ahead(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    workers, stop = thread_count(), threading.Event()
    pending: deque[Future[Result]] = deque()
    with single_threaded_blas():
        pool = ThreadPoolExecutor(workers, initializer=_start_worker, initargs=(stop,))
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


class _Unwanted(BaseException):
    """No `Exception`, which Numba would remember as a kernel's failure to compile."""


def checkpoint() -> None:
    """End a long task of `threaded_map` early if its result is no longer wanted."""
    if (stop := getattr(worker, "stop", None)) is not None and stop.is_set():
        raise _Unwanted


def interruptible(function: Callable[[], Result]) -> Result:
    """Wait for one long library call in such a way that Ctrl-C is heard.

    The call cannot be stopped, and runs on unheeded until it or the process ends.
    """
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return outcome.result()
