"""Expansions of rising size, for as long as they gain and the budget lasts."""

from __future__ import annotations

from ..._runtime import ConvergenceError, Refusal, TooLargeError, largest
from ...core import Doubt, Goal, Outcome, Result, rms, with_held
from .ladder import LINKED, MAX_SIZE, RESUMMED, Ladder
from .results import thermal_result

# From this size on, there are enough steps to stop on, or to give up on.
_TELLING_SIZE = 4
LONG_WAIT = 4.0
# These may pass as the clusters grow.
_PASSING = {Doubt.LONG_LOOPS, Doubt.LONG_CORRELATIONS, Doubt.TOO_FEW_STEPS}
# An expansion is dropped once the other one's error is this many times smaller.
_LEAD = 4


class Climb:
    """The search for the expansion and size with the smallest error. It can be taken up again."""

    def __init__(self, ladder: Ladder, goal: Goal) -> None:
        self._ladder = ladder
        self._goal = goal
        self._results: dict[tuple[str, int], Result] = {}
        self._refusals: list[Refusal] = []

    def _try(self, kind: str, size: int, budget: float) -> bool:
        """Solve one expansion at one size, and tell whether a larger size is worth trying."""
        ladder = self._ladder
        if (kind, size) in self._results:
            return True
        try:
            for_each = (budget - ladder.spent) / ladder.branch_count(kind, size)
            ladder.require_affordable(kind, size, for_each, from_size=size)
            self._results[kind, size] = thermal_result(ladder, kind, size)
        except (TooLargeError, ConvergenceError) as refusal:
            self._refusals.append(refusal)
            # Odd sizes often fail where the next even one succeeds.
            return isinstance(refusal, ConvergenceError) and (size == 2 or size % 2 == 1)
        return True

    def _latest(self) -> dict[str, Result]:
        """Return the largest solved size of each kind."""
        return {kind: result for (kind, _), result in sorted(self._results.items())}

    def _leader(self) -> tuple[str, int]:
        """Return the smallest error. A size with two in doubt above it has shown nothing."""
        ends = dict(sorted(self._results))
        recent = [key for key in self._results if key[1] >= ends[key[0]] - 1]
        return min(recent, key=lambda key: (self._results[key].error(), -key[1]))

    def _is_over(self) -> bool:
        kind, size = self._leader()
        result = self._results[kind, size]
        if result.bias is None:
            # Until the next size, the rate still rests on the first step, which may be odd.
            passing = _PASSING | {Doubt.DIVERGING} if size <= _TELLING_SIZE else _PASSING
            return not any(passing & each.doubts.keys() for each in self._latest().values())
        error = result.error(largest)
        if error <= self._goal.series_tolerance:
            return True
        # Unless they were asked for, the last digits of the correlations are not worth a long wait.
        of_m = rms(result.model.layout.split(result.bias.means)[0])
        is_good = error <= self._goal.sampling_tolerance and of_m <= self._goal.series_tolerance
        return is_good and self._ladder.cost(kind, size + 1) > LONG_WAIT

    def _cannot_tell(self, budget: float) -> bool:
        """Tell whether only a size that is over the budget could show convergence."""
        ladder = self._ladder
        wants_more = [Doubt.TOO_FEW_STEPS in each.doubts for each in self._results.values()]
        return any(wants_more) and ladder.cost(LINKED, _TELLING_SIZE) > budget - ladder.spent

    def outcome(self, budget: float) -> Outcome:
        """Return the thermal average by the best expansion that so many seconds in all afford."""
        ladder = self._ladder
        ladder.allowance = budget
        # The linked one is cheap, so it goes first and is sure of its turn.
        kinds = [LINKED, RESUMMED]
        largest_size = min(self._goal.max_size, MAX_SIZE)
        for size in range(2, min(largest_size, ladder.largest_part) + 1):
            kinds = [kind for kind in kinds if self._try(kind, size, budget)]
            if size < _TELLING_SIZE and self._cannot_tell(budget):
                break
            if size >= _TELLING_SIZE and self._results:
                if self._is_over():
                    break
                errors = {kind: result.error() for kind, result in self._latest().items()}
                kinds = [k for k in kinds if errors.get(k, 0) <= _LEAD * min(errors.values())]
        least = min((result.error() for result in self._results.values()), default=1)
        if least > self._goal.series_tolerance and ladder.largest_part <= largest_size:
            # However badly the smaller sizes did, one cluster for each part is exact.
            self._try(LINKED, ladder.largest_part, budget)
        if not self._results:
            raise self._refusals[0]
        kind, size = self._leader()
        result = with_held(self._results[kind, size], self._goal.request)
        return Outcome(result, f"{kind}({size})", ladder.spent)
