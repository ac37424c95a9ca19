"""The three ways in which a method declines to answer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar


class Refusal(Exception):
    """A method declines to answer.

    Attributes:
        cause: Why.
        advice: What to try instead.
    """

    def __init__(self, cause: str = "", *, advice: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.advice = advice

    def __str__(self) -> str:
        return f"{self.cause}; {self.advice}" if self.advice else str(self.cause)


class ConvergenceError(Refusal, RuntimeError):
    """A method did not reach an answer that it can trust.

    Attributes:
        last_iterate: Where it stopped. For a method, the magnetisations, shape (n, 3).
    """

    def __init__(self, cause: str = "", last_iterate: Any = None, *, advice: str = "") -> None:
        super().__init__(cause, advice=advice)
        self.last_iterate = last_iterate


class TooLargeError(Refusal, RuntimeError):
    """A job would not fit in memory or in its work budget. Raised before the work starts."""


class UnsupportedError(Refusal, ValueError):
    """A method or function does not apply to this model or observable.

    The message names the obstacle, such as a term on three qubits, and a method that does apply.
    """


_Result = TypeVar("_Result")


def or_refusal(work: Callable[..., _Result], *arguments: object) -> _Result | Refusal:
    """Return what `work` gives, or the error by which it declines."""
    try:
        return work(*arguments)
    except Refusal as refusal:
        # A traceback would keep all the work's arrays alive.
        return refusal.with_traceback(None)


def failure_reason(error: Exception) -> str:
    """Say on one line why a method gave no result."""
    message = str(error) if isinstance(error, Refusal) else f"{type(error).__name__}: {error}"
    return " ".join(message.split())
