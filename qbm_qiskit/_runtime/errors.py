"""The two ways in which a method declines to answer."""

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


def failure_reason(error: Exception) -> str:
    """Say on one line why a method gave no result."""
    expected = isinstance(error, ConvergenceError | TooLargeError)
    return " ".join(f"{'' if expected else type(error).__name__ + ':'} {error}".split())
