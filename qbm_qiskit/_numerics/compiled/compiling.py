"""Numba, for the few loops where it is at least twice as fast as NumPy and SciPy.

Only modules of kernels import this, and they are imported only when a model needs them.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import codegen, compiler, event
from numba.extending import register_jitable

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


class _CollectionPause(event.Listener):  # type: ignore[misc]
    """Holds off the garbage collector, which would search the whole heap many times a kernel."""

    def __init__(self) -> None:
        self._were_enabled: list[bool] = []

    def on_start(self, _: event.Event) -> None:
        self._were_enabled.append(gc.isenabled())
        gc.disable()

    def on_end(self, _: event.Event) -> None:
        if self._were_enabled and self._were_enabled.pop():
            gc.enable()


event.register("numba:run_pass", _Interrupter())
event.register("numba:compile", _CollectionPause())

_OPTIONS = {
    "fastmath": {"contract", "reassoc", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def compiled(function: Function) -> Function:
    """Compile on first use, and keep the result on disk where some cache folder can be written."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # Numba's answer when no folder is writable.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """Compile into each kernel that calls it, which saves counting references to its arrays."""
    return cast(Function, numba.njit(inline="always")(function))


class _InlineOnly(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Leaves optimising and assembling to the kernel, where Numba would do both at every level.

    Should Numba rename this step, compiling only gets slower.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if not function.is_declaration and b"alwaysinline" in b" ".join(function.attributes):
                function.linkage = "available_externally"


class _SubroutineCompiler(compiler.Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.library = _InlineOnly(self.state.targetctx.codegen(), "subroutine")
        return super().define_pipelines()


def subroutine(function: Function) -> Function:
    """Compile as a part of each kernel that calls it. It may neither make arrays nor return any.

    It then needs no wrapper for Python and counts no references, which are most of the code that
    Numba would write. This compiles several times as fast as `compiled` or `inlined`.
    """
    options = {
        "no_cpython_wrapper": True,
        "_nrt": False,
        "forceinline": True,
        "pipeline_class": _SubroutineCompiler,
    }
    return cast(Function, register_jitable(**options, **_OPTIONS)(function))
