"""`Auto`'s choice among the methods' offers, for one part of a model."""

from __future__ import annotations

import math
from dataclasses import replace

from .._runtime import REFUSALS, ConvergenceError, TooLargeError, UnsupportedError, require_budget
from ..core import (
    QBM,
    SAMPLING_TOLERANCE,
    Candidate,
    Control,
    Estimate,
    Goal,
    Offer,
    Outcome,
    disagreement,
    largest_error,
    worst_error,
)
from .presets import registered_methods

_QUICK_SECONDS = 3.0
_SHORTEST_TRIAL = 1.5
# A trial takes about a quarter of what sampling needs for its default tolerance.
_TRIAL_FACTOR = 10
_SERIES_MARGIN = 6.0
_GOOD_ERROR = 2 * SAMPLING_TOLERANCE
# What a series that converges may gain from its trial to the rest of the budget.
_LIKELY_GAIN = 4.0
_FIRST_LOOK_SHARE = 0.08
_POOR_ERROR = 0.02
_FEWEST_TO_SHARE = 3


class Choice:
    """Runs offers until one can be trusted, and keeps the account of what was tried.

    Args:
        model: What to solve.
        goal: The tolerance, the budget and the observables.
        series_only: Whether to leave out the methods whose error is controlled.
    """

    def __init__(self, model: QBM, goal: Goal, series_only: bool) -> None:
        self._model = model
        self._goal = goal
        self._spent: dict[str, float] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._refusals: dict[str, Exception] = {}
        self._offers: dict[str, Offer] = {}
        self._controls: dict[str, Control] = {}
        for method in registered_methods():
            if isinstance(method, Candidate) and (
                method.control == Control.SERIES or not series_only
            ):
                self._ask(method.name, method)

    def _ask(self, name: str, method: Candidate) -> None:
        try:
            method.require_applicable(self._model)
            offer = method.offer(self._model, self._goal)
            if offer is not None:
                allowed = self._goal.budget
                if method.control == Control.SERIES:
                    allowed = max(allowed, _QUICK_SECONDS)
                require_budget(offer.seconds, allowed, name, "use MeanField")
                self._offers[name] = offer
                self._controls[name] = method.control
        except REFUSALS as error:
            self._refusals[name] = error

    @property
    def _left(self) -> float:
        return self._goal.budget - sum(self._spent.values())

    def _with_control(self, *controls: Control) -> list[str]:
        """Name the offers of these kinds, those that give all that is asked first."""

        def rank(name: str) -> tuple[bool, Control, float]:
            offer = self._offers[name]
            return not offer.is_complete, self._controls[name], offer.expected_seconds

        return sorted((name for name in self._offers if self._controls[name] in controls), key=rank)

    def _run(self, name: str, seconds: float) -> Outcome | None:
        """Give an offer so many seconds more. Return None if it fails."""
        offer = self._offers[name]
        allowed = self._spent.get(name, 0) + seconds
        try:
            outcome = offer.run(allowed)
        except REFUSALS as error:
            self._refusals[name] = error
            is_series = self._controls[name] == Control.SERIES
            self._spent[name] = min(allowed, offer.seconds) if is_series else allowed
            return None
        self._outcomes[name] = outcome
        self._spent[name] = outcome.seconds
        return outcome

    def _is_within(self, outcome: Outcome | None, tolerance: float) -> bool:
        if outcome is None or outcome.doubts:
            return False
        return largest_error(outcome.estimate, self._model) <= tolerance

    def _error_to_beat(self, fallback: Offer, seconds: float) -> float:
        """Return the stated error at which a series is as good as so much sampling would be.

        A series overstates its error. That counts in full only where sampling would fall well
        short.
        """
        reach = fallback.first_error * math.sqrt(fallback.seconds / max(seconds, 1e-9))
        margin = min(max(reach / _GOOD_ERROR, 1), _SERIES_MARGIN)
        return max(margin * reach, self._goal.tolerance or _GOOD_ERROR)

    def _converged_series(self, name: str, fallback: Offer | None) -> bool:
        """Try a series for a short while, and let it go on if it promises to beat sampling."""
        goal = self._goal
        if fallback is None:
            return self._is_within(self._run(name, self._left), goal.series_tolerance)
        if not fallback.first_error:
            return self._series_before_a_solver(name, fallback)
        trial = min(goal.budget / 4, _SHORTEST_TRIAL + _TRIAL_FACTOR * fallback.seconds)
        if self._offers[name].seconds > trial:
            return False
        outcome = self._run(name, trial)
        if self._is_within(outcome, goal.series_tolerance):
            return True
        to_beat = max(self._error_to_beat(fallback, self._left), SAMPLING_TOLERANCE)
        if outcome is None or outcome.doubts or self._error_of(name) > _LIKELY_GAIN * to_beat:
            return False
        outcome = self._run(name, self._left / 2)
        return self._is_within(outcome, self._error_to_beat(fallback, self._left))

    def _series_before_a_solver(self, name: str, fallback: Offer) -> bool:
        """Do the same where the fallback has no noise: brief if that is in reach, and else long."""
        goal = self._goal
        seconds = self._left / 2
        tolerance = goal.tolerance or _GOOD_ERROR
        if fallback.expected_seconds <= self._left:
            seconds = min(goal.budget / 4, _SHORTEST_TRIAL + fallback.expected_seconds / 3)
            tolerance = goal.series_tolerance
        if self._offers[name].seconds > seconds:
            return False
        return self._is_within(self._run(name, seconds), tolerance)

    def _first_looks(self, names: list[str]) -> dict[str, float]:
        """Run briefly each solver that a sampler rivals, and return the errors that they reach.

        No formula knows how entangled a model is, and such a run shows it.
        """
        errors = {}
        seconds = _FIRST_LOOK_SHARE * self._goal.budget
        if any(self._offers[name].first_error for name in names):
            for name in names:
                offer = self._offers[name]
                if offer.can_resume and offer.seconds <= seconds:
                    errors[name] = self._error_of(name) if self._run(name, seconds) else math.inf
        return errors

    def _best_controlled(self, names: list[str]) -> str | None:
        """Run these in turn until one does well, and name the best."""
        good_error = max(self._goal.sampling_tolerance, _GOOD_ERROR)
        is_exact = bool(names) and self._controls[names[0]] == Control.EXACT
        looks = {} if is_exact else self._first_looks(names)
        promising = [name for name, error in looks.items() if error <= good_error]
        poor = [name for name, error in looks.items() if error > _POOR_ERROR]
        hopeful = promising + [name for name in names if name not in promising + poor]
        finished: list[str] = []
        for name in hopeful + poor:
            # If this one fails after all its time, the next is still to have a turn.
            share = 2 / 3 if name in hopeful[:-1] else 1
            least = self._offers[name].seconds
            available = self._left if finished else max(self._left, self._goal.budget / 2)
            if least <= available and self._run(name, max(least, share * self._left)):
                finished.append(name)
                if self._error_of(name) <= good_error:
                    break
        return min(finished, key=self._error_of, default=None)

    def _beats_any_series(self, name: str) -> bool:
        """Tell whether an offer is exact and quick, serves a whole curve, or gives more moments."""
        offer = self._offers[name]
        is_scan = len(self._goal.hotter) >= _FEWEST_TO_SHARE
        if is_scan and offer.expected_seconds <= self._goal.budget:
            return True
        if self._controls[name] == Control.EXACT and offer.seconds < _QUICK_SECONDS:
            return True
        return bool(self._goal.observables.orders) and offer.is_complete

    def best(self) -> Outcome:
        """Return the chosen outcome, with the choice and its reason in `details`."""
        series = self._with_control(Control.SERIES)
        controlled = self._with_control(Control.EXACT, Control.CONTROLLED)
        fallback = self._offers[controlled[0]] if controlled else None
        if not (controlled and self._beats_any_series(controlled[0])):
            for name in series:
                if self._converged_series(name, fallback):
                    return self._labelled(name, "it converges, and the correlations are short")
        if (chosen := self._best_controlled(controlled)) is not None:
            return self._controlled_or_sharper(chosen)
        for name in series:
            if name not in self._spent:
                self._run(name, self._left)
        if not self._outcomes:
            raise self._refusal()
        name = min(self._outcomes, key=self._error_of)
        return self._labelled(
            name, "it has the smallest error, and no controlled method is in reach"
        )

    def _error_of(self, name: str) -> float:
        return worst_error(self._outcomes[name].estimate, self._model)

    def _controlled_or_sharper(self, name: str) -> Outcome:
        """Take the controlled result, unless it bears out a sharper series that is not in doubt."""
        checked = self._outcomes[name].estimate
        for other, outcome in self._outcomes.items():
            is_sharper = self._error_of(other) < self._error_of(name)
            if is_sharper and not outcome.doubts and disagreement(outcome.estimate, checked) <= 1:
                return self._labelled(other, f"it is sharper than {name}, which agrees with it")
        if self._controls[name] == Control.EXACT:
            return self._labelled(name, "it fits the budget")
        return self._labelled(name, "its error is controlled, and no series was seen to do as well")

    def _reasons(self) -> dict[str, str]:
        """Say what came of each method, without the advice that is meant for its own users."""
        reasons = {name: str(error).split(";")[0] for name, error in self._refusals.items()}
        for name, outcome in self._outcomes.items():
            error = f"{outcome.label} has an error of {self._error_of(name):.1e}"
            reasons[name] = ", and ".join([error, *outcome.doubts])
        return reasons

    def account(self) -> str:
        """Return what came of each method, those that ran first, as one line."""
        reasons = reversed(self._reasons().items())
        return "; ".join(f"{name}: {reason}" for name, reason in reasons)

    def _refusal(self) -> Exception:
        message = f"no method can solve these {self._model.num_qubits} qubits ({self.account()})"
        for error in self._refusals.values():
            if isinstance(error, ConvergenceError):
                return ConvergenceError(
                    f"{message}; raise `budget`, or see mean_field_solutions", error.last_iterate
                )
        if (self._model.layout.find(self._goal.observables.strings) < 0).any():
            advice = "an expansion gives only the model's own terms and edges, of zero weight too"
            return UnsupportedError(f"{message}; {advice}")
        return TooLargeError(f"{message}; raise `budget`, or use MeanField")

    def _labelled(self, name: str, why: str) -> Outcome:
        outcome = self._outcomes[name]
        estimate = labelled(outcome.estimate, outcome.label, why)
        details = {**estimate.details, "tried": self._reasons()}
        return outcome._replace(estimate=replace(estimate, details=details))


def labelled(estimate: Estimate, label: str, why: str) -> Estimate:
    """Note what was chosen, and why."""
    details = {**estimate.details, "chosen": label, "why": why}
    return replace(estimate, notes=(f"chose {label}", *estimate.notes), details=details)
