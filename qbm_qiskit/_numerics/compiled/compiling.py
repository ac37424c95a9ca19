"""Numba, for the few loops where it is at least twice as fast as NumPy and SciPy.

Only modules of kernels import this, and they are imported only when a model needs them.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use and keep the result on disk."""
    options = {"nogil": True, "cache": True, "fastmath": {"contract", "reassoc", "nsz"}}
    return cast(Function, numba.njit(**options)(function))
