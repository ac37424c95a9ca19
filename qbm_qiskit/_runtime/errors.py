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
        cause: Why, which is the first part of the message.
        advice: What to try instead, which is the rest of the message.
        last_iterate: Where it stopped, if that is known. For a method it is the magnetisations,
            shape (n, 3), and for `learn.from_bitstrings` the fit.
    """

    def __init__(self, cause: str = "", last_iterate: Any = None, *, advice: str = "") -> None:
        super().__init__(cause, advice=advice)
        self.last_iterate = last_iterate


class TooLargeError(Refusal, RuntimeError):
    """A job would not fit in memory or in its work budget. Raised before the work starts.

    Attributes:
        cause: Why, which is the first part of the message.
        advice: What to try instead, which is the rest of the message.
    """


class UnsupportedError(Refusal, ValueError):
    """A method or function does not apply to this model or observable.

    It is a kind of `ValueError`.

    Attributes:
        cause: The obstacle, such as a term on three qubits. It is the first part of the message.
        advice: What to try instead, such as another method. It is the rest of the message.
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
