"""Predicted work, and budgets for it.

Work is counted in *nominal seconds*: a formula's prediction for a two-core machine. It never reads
a clock, so the same input takes the same path everywhere.
"""

from __future__ import annotations

from .errors import TooLargeError


def require_budget(seconds: float, budget: float, job: str, advice: str) -> None:
    """Raise `TooLargeError` if the predicted work is over the budget."""
    if seconds > budget:
        raise TooLargeError(
            f"{job} would take about {duration(seconds)}, over its budget of "
            f"{duration(budget)}; raise `budget` or {advice}"
        )


def duration(seconds: float) -> str:
    """Spell a time span in its most natural unit."""
    for unit, length in (("years", 3.156e7), ("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds:.3g} s"
