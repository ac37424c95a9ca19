"""How much memory is free, and refusing jobs that need more."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from .errors import TooLargeError

_NEGLIGIBLE_BYTES = 2**25
# The files with a group's limit and usage, and the entries for its cache in memory.stat.
_VERSION_1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_(in)?active_file"
_VERSION_2 = "memory.max", "memory.current", "(in)?active_file"


def _group_room(folder: Path, files: tuple[str, str, str]) -> int:
    """Return a control group's limit, less what its processes hold. Cached files give way."""
    limit, usage, cache = files
    room = int((folder / limit).read_text())
    # A sandbox may show only some of the files.
    with suppress(OSError):
        room -= int((folder / usage).read_text())
        entries = map(str.split, (folder / "memory.stat").read_text().splitlines())
        room += sum(int(size) for name, size in entries if re.fullmatch(cache, name))
    return room


def _group_rooms(root: Path) -> Iterator[int]:
    """Yield the bytes left in this process's control groups, and in all groups above them."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers:
            mount, files = "sys/fs/cgroup", _VERSION_2
        elif "memory" in controllers.split(","):
            mount, files = f"sys/fs/cgroup/{controllers}", _VERSION_1
        else:
            continue
        # A container may see its own group at the mount, under a path that names the host's.
        own = PurePosixPath(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):
                yield _group_room(root / mount / folder, files)


def available_memory(root: Path = Path("/")) -> float:
    """Return the bytes that this process can still use, given `ulimit -v` and its cgroups' caps."""
    process = psutil.Process()
    limits = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS") and (cap := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        limits.append(cap - process.memory_info().vms)
    return float(min(limits + list(_group_rooms(root))))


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
