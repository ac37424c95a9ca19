"""The three ways in which a method declines to answer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar


class ConvergenceError(RuntimeError):
    """A method did not reach an answer that it can trust.

    Attributes:
        last_iterate: Where it stopped. For a method, the magnetisations, shape (n, 3).
    """

    def __init__(self, message: str, last_iterate: Any = None) -> None:
        super().__init__(message)
        self.last_iterate = last_iterate


class TooLargeError(RuntimeError):
    """A job would not fit in memory or in its work budget. Raised before the work starts."""


class UnsupportedError(ValueError):
    """A method or function does not apply to this model or observable.

    The message names the obstacle, such as a term on three qubits, and a method that does apply.
    """


REFUSALS = (ConvergenceError, TooLargeError, UnsupportedError)
_Result = TypeVar("_Result")


def or_refusal(work: Callable[..., _Result], *arguments: object) -> _Result | Exception:
    """Return what `work` gives, or the error by which it declines."""
    try:
        return work(*arguments)
    except REFUSALS as error:
        # A traceback would keep all the work's arrays alive.
        return error.with_traceback(None)


def failure_reason(error: Exception) -> str:
    """Say on one line why a method gave no result."""
    message = str(error) if isinstance(error, REFUSALS) else f"{type(error).__name__}: {error}"
    return " ".join(message.split())
