"""Numba, for the few loops where it is at least twice as fast as NumPy and SciPy.

Only modules of kernels import this, and they are imported only when a model needs them.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from ..._runtime import checkpoint

Function = TypeVar("Function", bound=Callable[..., Any])
# In a kernel `int` keeps an unsigned type, which then mixes badly with signed ones.
as_int = cast(Callable[[Any], int], np.int64)


class _Interrupter(event.Listener):  # type: ignore[misc]
    """Lets a worker thread give up a compilation between two passes, since it hears no Ctrl-C."""

    def on_start(self, _: event.Event) -> None:
        checkpoint()

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:run_pass", _Interrupter())


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the result on disk where some cache folder can be written."""
    fastmath = {"contract", "reassoc", "nsz"}
    dispatcher = numba.njit(nogil=True, fastmath=fastmath, error_model="numpy")(function)
    with suppress(RuntimeError):  # Numba's answer when no folder is writable.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile into each kernel that calls it, which saves counting references to its arrays."""
    return cast(Function, numba.njit(inline="always")(function))
