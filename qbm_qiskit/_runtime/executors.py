"""Spreading one job over a user's executor, with the result of one machine."""

from __future__ import annotations

import io
import pickle
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from itertools import pairwise
from typing import Any, Protocol, TypeAlias, runtime_checkable

import cloudpickle

from .errors import failure_reason
from .progress_bars import progress
from .thread_state import works_alone
from .threads import (
    Item,
    Result,
    run_ahead,
    single_threaded,
    single_threaded_blas,
    thread_count,
    threaded_map,
)

# Several shares for each worker even out their loads, and every share costs a copy of the function.
_SHARES_PER_WORKER = 4
_ASSUMED_WORKERS = 8
_BYTES_IN_FLIGHT = 2**31
# Dask replaces a dead worker in less time than this, if it ever does.
_PATIENT_SECONDS = 10.0

_current: ContextVar[Executor | None] = ContextVar("executor", default=None)


@runtime_checkable
class Client(Protocol):
    """Dask's `Client`."""

    def get_executor(self, *, pure: bool) -> Executor: ...


ExecutorLike: TypeAlias = Executor | Client


def as_executor(executor: ExecutorLike | None) -> Executor | None:
    """Check a user's executor."""
    if executor is None or isinstance(executor, Executor):
        return executor
    if isinstance(executor, Client):
        return executor.get_executor(pure=False)
    raise TypeError(
        f"executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r}"
    )


@contextmanager
def spreading_over(executor: ExecutorLike | None) -> Iterator[None]:
    """Have `spread_map` use this executor. None keeps that of an enclosing call."""
    if executor is None:  # A reset would bring back an executor that has failed meanwhile.
        yield
        return
    token = _current.set(as_executor(executor))
    try:
        yield
    finally:
        _current.reset(token)


def is_spreading() -> bool:
    """Tell whether `spread_map` would use an executor."""
    return _current.get() is not None and not works_alone()


def spread_width() -> int:
    """Return how many items `spread_map` would work on at a time."""
    executor = _current.get()
    return thread_count() if executor is None or works_alone() else _worker_count(executor)


def spread_map(
    function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None
) -> Iterator[Result]:
    """Do what `threaded_map` does, on the user's executor if there is one.

    Its workers get copies, so `function` may change nothing but its item, which it then returns.
    """
    executor = _current.get()
    if executor is None or len(items) < 2 or works_alone():
        return threaded_map(function, items, label)
    results = _on_executor(executor, function, items)
    return progress(results, label, len(items)) if label else results


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # Numba sends a kernel by value, and each worker would compile it without the disk's cache.
        if type(value).__module__.startswith("numba.") and hasattr(value, "py_func"):
            return value.__qualname__
        return super().reducer_override(value)


def _packed(value: object) -> bytes:
    stream = io.BytesIO()
    _Pickler(stream).dump(value)
    return stream.getvalue()


@cache
def _release() -> str:
    return version("qbm-qiskit")


def _work_on_share(release: str, function: bytes, share: bytes) -> bytes:
    if release != _release():
        raise ImportError(f"a worker has qbm-qiskit {_release()}, and the caller {release}")
    with single_threaded():
        return _packed(list(map(pickle.loads(function), pickle.loads(share))))


def _dask_client(executor: Executor) -> Any:
    client = getattr(executor, "_client", None)
    return client if isinstance(client, Client) else None


def is_closed(executor: Executor) -> bool:
    """Tell a closed Dask client, some of whose futures may never end."""
    return getattr(_dask_client(executor), "status", None) == "closed"


def _worker_count(executor: Executor) -> int:
    """Ask Dask or a standard pool. A cluster may still be waiting for its workers."""
    count = getattr(executor, "_max_workers", 0)
    if client := _dask_client(executor):
        with suppress(Exception):  # The first task then fails too, and that is reported.
            count = sum(client.nthreads().values())
    return count or _ASSUMED_WORKERS


def _sent_ahead(executor: Executor, function: bytes) -> Any:
    """Return what stands for the function in a task. Dask can pass it among its workers."""
    if client := _dask_client(executor):
        with suppress(Exception), _without_size_warning():
            return client.submit(bytes, function, pure=False)
    return function


@contextmanager
def _without_size_warning() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield


def _awaited(future: Future[bytes], executor: Executor) -> bytes:
    """Wait for a result, but not on a cluster that stays without workers."""
    client = _dask_client(executor)
    was_empty = False
    while client is not None:
        with suppress(TimeoutError):
            future.exception(_PATIENT_SECONDS / 2)
            break
        is_empty = not client.nthreads()
        if is_empty and was_empty:
            raise RuntimeError("the cluster has no workers")
        was_empty = is_empty
    return future.result()


def warn_of_lost_work(error: Exception) -> None:
    """Say that the rest of a job runs on this machine."""
    cause = failure_reason(error)
    warnings.warn(f"the executor failed, so its work is done here: {cause}", stacklevel=1)


def _on_executor(
    executor: Executor, function: Callable[[Item], Result], items: Sequence[Item]
) -> Iterator[Result]:
    packed = _packed(function)
    sent = _sent_ahead(executor, packed)
    count = min(len(items), _SHARES_PER_WORKER * _worker_count(executor))
    cuts = (len(items) * number // count for number in range(count + 1))
    shares = [items[start:stop] for start, stop in pairwise(cuts)]

    def submit(share: Sequence[Item]) -> Future[bytes]:
        arguments = _release(), sent, _packed(share)
        try:
            with _without_size_warning():
                return executor.submit(_work_on_share, *arguments)
        except Exception as error:  # A pool takes no more work once one of its workers has died.
            refused: Future[bytes] = Future()
            refused.set_exception(error)
            return refused

    futures = run_ahead(submit, shares, max(2, _BYTES_IN_FLIGHT // len(packed)))
    # Workers that are threads share this process's BLAS.
    with single_threaded_blas(), closing(futures):
        for number, future in enumerate(futures):
            try:
                results = pickle.loads(_awaited(future, executor))
            except Exception as error:  # If the fault is the function's own, it shows again here.
                futures.close()
                _current.set(None)
                yield from threaded_map(function, [i for share in shares[number:] for i in share])
                warn_of_lost_work(error)
                return
            yield from results
