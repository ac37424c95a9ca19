"""Expansions of rising size, for as long as they gain and the budget lasts."""

from __future__ import annotations

from dataclasses import replace

from ..._runtime import ConvergenceError, TooLargeError
from ...core import (
    Estimate,
    Goal,
    Outcome,
    disagreement,
    largest_error,
    rms,
    with_held_observables,
    worst_error,
)
from .estimates import estimate_of
from .ladder import LINKED, MAX_SIZE, PLEFKA, RESUMMED, Ladder

_SMALLEST_TRUSTED_SIZE = 4
_HOPELESS_ERROR = 0.4
_LONG_WAIT = 4.0


class Climb:
    """The search for the expansion and size with the smallest error. It can be taken up again."""

    def __init__(self, ladder: Ladder, goal: Goal) -> None:
        self._ladder = ladder
        self._goal = goal
        self._estimates: dict[tuple[str, int], Estimate] = {}
        self._failure: ConvergenceError | None = None

    def _error(self, key: tuple[str, int]) -> float:
        return worst_error(self._estimates[key], self._ladder.model)

    def _try(self, kind: str, size: int, budget: float) -> bool:
        """Solve one expansion at one size, and tell whether a larger size is worth trying."""
        ladder = self._ladder
        if (kind, size) in self._estimates:
            return True
        branches = ladder.branch_count(kind, size)
        try:
            ladder.require_affordable(
                kind, size, (budget - ladder.spent) / branches, from_size=size
            )
            self._estimates[kind, size] = estimate_of(ladder, kind, size, averaged=True)
        except TooLargeError:
            return False
        except ConvergenceError as error:
            self._failure = error
            # Odd sizes often fail where the next even one succeeds.
            return size == 2 or size % 2 == 1
        return True

    def _latest(self) -> list[tuple[str, int]]:
        """Return the largest solved size of each kind, the one with the smaller error first."""

        def rank(key: tuple[str, int]) -> float:
            # An error that rests on a single step counts for less.
            return self._error(key) * (2 if key[1] == 2 else 1)

        return sorted(dict(sorted(self._estimates)).items(), key=rank)

    def _is_over(self) -> bool:
        leader = kind, size = self._latest()[0]
        estimate = self._estimates[leader]
        if estimate.notes:
            return self._error(leader) > _HOPELESS_ERROR
        error = largest_error(estimate, self._ladder.model)
        if error <= self._goal.series_tolerance:
            return True
        # Unless they were asked for, the last digits of the correlations are not worth a long wait.
        assert estimate.error is not None
        is_good = error <= self._goal.sampling_tolerance
        is_good &= rms(estimate.error) <= self._goal.series_tolerance
        return is_good and self._ladder.cost(kind, size + 1) > _LONG_WAIT

    def _is_short(self) -> bool:
        return not self._estimates or self._error(self._latest()[0]) > self._goal.series_tolerance

    def outcome(self, budget: float) -> Outcome:
        """Return the thermal average by the best expansion that so many seconds in all afford."""
        ladder = self._ladder
        ladder.allowance = budget
        # The linked one is cheap, so it goes first and is sure of its turn.
        kinds = [LINKED, RESUMMED]
        largest_size = min(self._goal.max_size, MAX_SIZE)
        for size in range(2, min(largest_size, ladder.largest_part) + 1):
            kinds = [kind for kind in kinds if self._try(kind, size, budget)]
            if size >= _SMALLEST_TRUSTED_SIZE and self._estimates:
                if self._is_over():
                    break
                latest = self._latest()
                laggards = [
                    key[0] for key in latest if self._error(key) > 4 * self._error(latest[0])
                ]
                kinds = [kind for kind in kinds if kind not in laggards]
        if self._is_short() and ladder.largest_part <= largest_size:
            # However badly the smaller sizes did, one cluster for each part is exact.
            self._try(LINKED, ladder.largest_part, budget)
        if not self._estimates:
            if self._failure is not None:
                raise self._failure
            estimate = estimate_of(ladder, PLEFKA, 2, averaged=True)
            return self._outcome(estimate, "plefka2", size=2)
        leader, *others = self._latest()
        estimate = self._estimates[leader]
        if others and estimate.is_truncated:
            estimate = _reconciled(estimate, self._estimates[others[0]])
        return self._outcome(estimate, "{}({})".format(*leader), leader[1])

    def _outcome(self, estimate: Estimate, label: str, size: int) -> Outcome:
        doubts = estimate.notes
        if size < 3 and estimate.is_truncated:
            doubts += ("it has too few sizes to be seen to converge",)
        estimate = with_held_observables(estimate, self._goal.observables)
        return Outcome(estimate, label, self._ladder.spent, doubts)


def _reconciled(estimate: Estimate, other: Estimate) -> Estimate:
    """Widen the errors by the factor by which the two expansions disagree beyond them."""
    factor = disagreement(estimate, other)
    if factor <= 1:
        return estimate
    assert estimate.error is not None
    return replace(
        estimate,
        error=factor * estimate.error,
        other_errors={name: factor * error for name, error in estimate.other_errors.items()},
        notes=(*estimate.notes, "the two expansions disagree"),
    )
