"""Memory, cores and progress bars.

Work is counted in *nominal seconds*: a formula's prediction for a two-core machine. It never reads
a clock, so the same input takes the same path everywhere.
"""

from __future__ import annotations

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psutil
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

from .checks import Array
from .errors import TooLargeError

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()
_NEGLIGIBLE_BYTES = 2**25
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def available_memory() -> float:
    """Return the bytes that this process can still use, given `ulimit -v` and a container's cap."""
    process = psutil.Process()
    limits = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(cap - process.memory_info().vms)
    if _CONTAINER_LIMIT.exists() and (text := _CONTAINER_LIMIT.read_text().strip()).isdigit():
        limits.append(int(text) - process.memory_info().rss)
    return float(min(limits))


def fits_in_memory(size: float) -> bool:
    """Tell whether `size` more bytes can be allocated."""
    return size < _NEGLIGIBLE_BYTES or size <= available_memory()


def require_memory(size: float, job: str, advice: str) -> None:
    """Raise `TooLargeError` unless `size` more bytes can be allocated."""
    if not fits_in_memory(size):
        raise TooLargeError(
            f"{job} needs {size / 2**30:.3g} GiB of memory and "
            f"{available_memory() / 2**30:.3g} GiB is free; {advice}"
        )


def require_budget(seconds: float, budget: float, job: str, advice: str) -> None:
    """Raise `TooLargeError` if the predicted work is over the budget."""
    if seconds > budget:
        raise TooLargeError(
            f"{job} would take about {duration(seconds)}, over its budget of "
            f"{duration(budget)}; raise `budget` or {advice}"
        )


def duration(seconds: float) -> str:
    """Spell a time span in its most natural unit."""
    for unit, length in (("years", 3.156e7), ("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds:.3g} s"


def thread_count() -> int:
    """Return the cores that this process may use. `OMP_NUM_THREADS` lowers the number."""
    if getattr(_worker, "alone", False):
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(wanted))) if wanted.isdigit() else cores or 1


@cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def single_threaded_blas() -> Any:
    """Return a context in which BLAS keeps to one thread, as small or threaded work wants."""
    return _thread_pools().limit(limits=1, user_api="blas")


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep all work of this thread on one core, and quiet."""
    before, _worker.alone = getattr(_worker, "alone", False), True
    try:
        with single_threaded_blas():
            yield
    finally:
        _worker.alone = before


def progress(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Iterate, with a bar on standard error in a terminal or notebook, if the work lasts."""
    if getattr(_worker, "alone", False):
        return iter(items)
    hidden = False if "ipykernel" in sys.modules else None
    bar: Iterable[Item] = tqdm(
        items, desc=label, total=total, delay=1.5, leave=False, disable=hidden
    )
    return iter(bar)


def threaded_map(
    function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
) -> Iterator[Result]:
    """Yield `function` of each item, in order, computed on all cores.

    Only a few items are in flight, which bounds memory and lets Ctrl-C stop the work promptly.
    """
    if len(items) < 2 or getattr(_worker, "alone", False):
        return map(function, items)
    results = _run_ahead(function, items)
    return progress(results, label, len(items)) if label else results


def _run_ahead(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    workers, stop = thread_count(), threading.Event()
    pending: deque[Future[Result]] = deque()
    with single_threaded_blas():
        pool = ThreadPoolExecutor(
            workers, initializer=lambda: vars(_worker).update(stop=stop, alone=True)
        )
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


def checkpoint() -> None:
    """End a long task of `threaded_map` early if its result is no longer wanted."""
    if (stop := getattr(_worker, "stop", None)) is not None and stop.is_set():
        raise CancelledError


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


def slices(length: int, step: int) -> list[slice]:
    """Cut range(length) into consecutive slices of at most `step`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def in_cache(rows: int) -> list[slice]:
    """Cut the rows of a large (n, 3) array into pieces whose temporaries stay in cache."""
    return slices(rows, 2**13)


def aligned_zeros(count: int, dtype: Any) -> Array:
    """Return zeros that start on a cache line, which vector loads are twice as fast from."""
    memory = np.zeros(count * np.dtype(dtype).itemsize + 64, dtype=np.uint8)
    skip = -memory.ctypes.data % 64
    return np.asarray(memory[skip : skip - 64].view(dtype))
