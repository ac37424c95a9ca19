"""How much memory is free, and refusing jobs that need more."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from .errors import TooLargeError

_NEGLIGIBLE_BYTES = 2**25


def _group_limits(root: Path) -> Iterator[int]:
    """Yield the memory limits of this process's control groups and of all groups above them."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            mount, name = "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            mount, name = f"sys/fs/cgroup/{controllers}", "memory.limit_in_bytes"
        else:
            continue
        # A container may see its own group at the mount, under a path that names the host's.
        own = PurePosixPath(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):
                yield int((root / mount / folder / name).read_text())


def available_memory(root: Path = Path("/")) -> float:
    """Return the bytes that this process can still use, given `ulimit -v` and its cgroups' caps."""
    process = psutil.Process()
    used = process.memory_info()
    limits = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(cap - used.vms)
    limits += [limit - used.rss for limit in _group_limits(root)]
    return float(min(limits))


def fits_in_memory(size: float) -> bool:
    """Tell whether `size` more bytes can be allocated."""
    return size < _NEGLIGIBLE_BYTES or size <= available_memory()


def require_memory(size: float, job: str, advice: str) -> None:
    """Raise `TooLargeError` unless `size` more bytes can be allocated."""
    if not fits_in_memory(size):
        raise TooLargeError(
            f"{job} needs {size / 2**30:.3g} GiB of memory and "
            f"{available_memory() / 2**30:.3g} GiB is free",
            advice=advice,
        )
