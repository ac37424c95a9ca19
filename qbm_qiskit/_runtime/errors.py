"""The three ways in which a method declines to answer."""

from __future__ import annotations

from typing import Any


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


def failure_reason(error: Exception) -> str:
    """Say on one line why a method gave no result."""
    expected = isinstance(error, ConvergenceError | TooLargeError | UnsupportedError)
    message = str(error) if expected else f"{type(error).__name__}: {error}"
    return " ".join(message.split())
