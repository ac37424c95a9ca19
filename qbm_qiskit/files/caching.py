"""What makes the reading of one file quick, and is undone when it ends."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
_CACHES: list[Any] = []


def cached_per_file(function: Function) -> Function:
    """Remember results until `one_file` ends, since they may be as large as the file."""
    _CACHES.append(cache(function))
    return cast(Function, _CACHES[-1])


@contextmanager
def one_file() -> Iterator[None]:
    """Pause the search for garbage, which would walk again and again through all the lines."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        for each in _CACHES:
            each.cache_clear()
        if was_enabled:
            gc.enable()
