"""Sharing work among the cores, in such a way that Ctrl-C is heard."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from .progress_bars import progress
from .thread_state import worker, works_alone

Item = TypeVar("Item")
Result = TypeVar("Result")

_LARGEST_UNTHREADED = 128


def thread_count() -> int:
    """Return the cores that this process may use, within any container's quota.

    `OMP_NUM_THREADS` lowers the number.
    """
    if works_alone():
        return 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(_cores(), int(wanted))) if wanted.isdigit() else _cores()


@cache
def _cores() -> int:
    from loky import cpu_count

    return int(cpu_count())


@cache
def _blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def single_threaded_blas() -> ExitStack:
    """Keep BLAS to one thread, as small or threaded work wants, until the result is closed."""
    undoing = ExitStack()
    for library in _blas_libraries():
        if (before := library.num_threads) != 1:
            library.set_num_threads(1)
            undoing.callback(library.set_num_threads, before)
    return undoing


def blas_threads_for(size: int) -> ExitStack:
    """Keep BLAS to one thread if the matrices have few rows.

    More threads gain nothing there, and on a busy machine each call waits for all of them.
    """
    return single_threaded_blas() if size <= _LARGEST_UNTHREADED else ExitStack()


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
    results = _on_threads(function, items)
    return progress(results, label, len(items)) if label else results


def _start_worker(stop: threading.Event) -> None:
    vars(worker).update(stop=stop, alone=True)
    # A BLAS that is built on OpenMP has a limit for each thread.
    single_threaded_blas()


def _on_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    workers, stop = thread_count(), threading.Event()
    with single_threaded_blas():
        pool = ThreadPoolExecutor(workers, initializer=_start_worker, initargs=(stop,))
        try:
            futures = run_ahead(lambda item: pool.submit(function, item), items, 2 * workers + 1)
            for future in futures:
                yield future.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def run_ahead(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], in_flight: int
) -> Generator[Future[Result], None, None]:
    """Yield each item's future in order, with so many submitted. Closing cancels the rest."""
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(submit(item))
            if len(pending) >= in_flight:
                yield pending[0]
                pending.popleft()
        while pending:
            yield pending[0]
            pending.popleft()
    finally:
        for future in pending:
            future.cancel()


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
