"""How much memory is free, and refusing jobs that need more."""

from __future__ import annotations

from pathlib import Path

import psutil

from .errors import TooLargeError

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
