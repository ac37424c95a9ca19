"""Expansions of rising size, for as long as they gain and the budget lasts."""

from __future__ import annotations

from ..._runtime import ConvergenceError, TooLargeError
from ...core import Estimate, Goal, Outcome, rms, with_held_observables
from .ladder import LINKED, MAX_SIZE, PLEFKA, RESUMMED, Ladder

_SMALLEST_TRUSTED_SIZE = 4


def _size(estimate: Estimate) -> float:
    assert estimate.error is not None
    return max(rms(estimate.error), 0.05 * rms(estimate.other_errors["correlations"]))


def best_expansion(ladder: Ladder, goal: Goal, budget: float) -> Outcome:
    """Return the thermal average by the expansion and size with the smallest estimated error."""
    latest: dict[str, Outcome] = {}
    kinds = [RESUMMED, LINKED]
    ladder.allowance = budget
    for size in range(2, min(goal.max_size, ladder.largest_part, MAX_SIZE) + 1):
        # The linked one is cheap, so it goes first and is sure of its turn.
        for kind in kinds[::-1]:
            branches = len(ladder.rung(kind, 1).branches)
            try:
                ladder.require_affordable(
                    kind, size, (budget - ladder.spent) / branches, from_size=size
                )
                estimate = ladder.estimate(kind, size, averaged=True)
            except (ConvergenceError, TooLargeError) as error:
                # Odd sizes often fail where the next even one succeeds.
                if isinstance(error, TooLargeError) or (size > 2 and size % 2 == 0):
                    kinds.remove(kind)
                continue
            latest[kind] = Outcome(estimate, f"{kind}({size})", 0.0)
        if size >= _SMALLEST_TRUSTED_SIZE and latest:
            sizes = {kind: _size(outcome.estimate) for kind, outcome in latest.items()}
            leader = latest[min(sizes, key=sizes.__getitem__)].estimate
            if leader.error is not None and leader.error.max() <= goal.series_tolerance:
                break
            if leader.notes and _size(leader) > 0.4:
                break  # No cluster is large enough to hold a domain wall.
            kinds = [k for k in kinds if sizes.get(k, 0) < 4 * _size(leader)]
    if not latest:
        latest[PLEFKA] = Outcome(ladder.estimate(PLEFKA, 2, averaged=True), "plefka2", 0.0)
    best = min(latest.values(), key=lambda outcome: _size(outcome.estimate))
    return Outcome(with_held_observables(best.estimate, goal.observables), best.label, ladder.spent)
