"""`Auto`'s choice among the methods' offers, for one part of a model."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from .._runtime import (
    ConvergenceError,
    Refusal,
    TooLargeError,
    UnsupportedError,
    largest,
    require_budget,
)
from ..core import (
    QBM,
    SAMPLING_TOLERANCE,
    WHOLE_ENERGY_UNITS,
    Candidate,
    Control,
    Goal,
    Offer,
    Outcome,
    Result,
    disagreement,
    in_words,
    rms,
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


FITS = "it fits the budget"


def rms_error(result: Result) -> float:
    """Return the error that `max_error` binds."""
    return result.error(energy_units=WHOLE_ENERGY_UNITS)


class Chosen(NamedTuple):
    """An outcome, the reason for taking it, and what came of each method that was asked."""

    outcome: Outcome
    why: str
    tried: dict[str, str] | None = None

    @property
    def details(self) -> dict[str, Any]:
        """The method's own, and the choice."""
        details = {**self.outcome.result.details, "chosen": self.outcome.label, "why": self.why}
        return details if self.tried is None else details | {"tried": self.tried}


class Choice:
    """Runs offers until one can be trusted, and keeps the account of what was tried.

    Args:
        model: What to solve.
        goal: The tolerance, the budget and the observables.
        series_only: Whether to leave out the methods whose error is controlled.
        known: What the series that ran at a lower temperature have to show at this one.
    """

    def __init__(
        self, model: QBM, goal: Goal, series_only: bool, known: dict[str, Outcome]
    ) -> None:
        self._known = known
        self._model = model
        self._goal = goal
        self._spent: dict[str, float] = {}
        self._outcomes: dict[str, Outcome] = {}
        self._refusals: dict[str, Refusal] = {}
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
            self._controls[name] = method.control
            if name in self._known:
                self._offers[name] = Offer(0.0, lambda _: self._known[name])
                return
            offer = method.offer(self._model, self._goal)
            if offer is not None:
                allowed = self._goal.budget
                if method.control == Control.SERIES:
                    allowed = max(allowed, _QUICK_SECONDS)
                require_budget(offer.seconds, allowed, name, "use MeanField")
                self._offers[name] = offer
        except Refusal as error:
            self._refusals[name] = error

    @property
    def series_outcomes(self) -> dict[str, Outcome]:
        """What each series that ran has to show, whether or not it was chosen."""
        return {
            n: each for n, each in self._outcomes.items() if self._controls[n] == Control.SERIES
        }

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
        except Refusal as error:
            self._refusals[name] = error
            is_series = self._controls[name] == Control.SERIES
            self._spent[name] = min(allowed, offer.seconds) if is_series else allowed
            return None
        self._outcomes[name] = outcome
        self._spent[name] = outcome.seconds
        return outcome

    def _is_within(self, outcome: Outcome | None, tolerance: float) -> bool:
        return outcome is not None and outcome.result.error(largest) <= tolerance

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
        if outcome is None or self._error_of(name) > _LIKELY_GAIN * to_beat:
            return False
        outcome = self._run(name, self._left / 2)
        return self._is_within(outcome, self._error_to_beat(fallback, self._left))

    def _rivals(self, series: str, solver: Offer) -> bool:
        """Tell whether a series gives all that a solver does, and may well have as many digits."""
        return solver.is_coarse and self._offers[series].is_complete

    def _series_before_a_solver(self, name: str, fallback: Offer) -> bool:
        """Do the same where the fallback has no noise: brief if that is in reach, and else long."""
        goal = self._goal
        seconds = self._left / 2
        tolerance = goal.tolerance or _GOOD_ERROR
        if fallback.expected_seconds <= self._left and not self._rivals(name, fallback):
            seconds = min(goal.budget / 4, _SHORTEST_TRIAL + fallback.expected_seconds / 3)
            tolerance = goal.series_tolerance
        if self._offers[name].seconds > seconds:
            return False
        outcome = self._run(name, seconds)
        if self._is_within(outcome, tolerance):
            return True
        # A series that has the digits which a coarse solver promises makes better use of its time.
        if fallback.is_coarse and self._is_within(outcome, goal.sampling_tolerance):
            outcome = self._run(name, min(fallback.expected_seconds, self._left))
            return self._is_within(outcome, goal.sampling_tolerance)
        return False

    def _first_looks(self, names: list[str]) -> dict[str, float]:
        """Run briefly each solver that a sampler or a series rivals, and return their errors.

        No formula knows how entangled a model is, and such a run shows it.
        """
        errors = {}
        has_sampler = any(self._offers[name].first_error for name in names)
        for name in names:
            offer = self._offers[name]
            seconds = _FIRST_LOOK_SHARE * self._goal.budget
            is_rivalled = any(self._rivals(series, offer) for series in self.series_outcomes)
            if offer.can_resume and (offer.seconds <= seconds if has_sampler else is_rivalled):
                has_run = self._run(name, max(seconds, offer.seconds))
                errors[name] = self._error_of(name) if has_run else math.inf
        return errors

    def _most_promising_first(self, series: list[str]) -> list[str]:
        """Run rival series briefly, since the first may then be taken, or spend the budget."""
        seconds = _FIRST_LOOK_SHARE * self._goal.budget
        tolerance = self._goal.series_tolerance
        ranks = dict.fromkeys(series, (True, math.inf))
        for name in series if len(series) > 1 else ():
            outcome = self._run(name, seconds) if self._offers[name].seconds <= seconds else None
            if outcome is not None and (bias := outcome.result.bias) is not None:
                # An expansion owes the magnetisations its full tolerance.
                of_m = rms(self._model.layout.split(bias.means)[0])
                ranks[name] = of_m > tolerance, outcome.result.error(largest)
            if self._is_within(outcome, tolerance):
                break
        return sorted(series, key=ranks.__getitem__)

    def _best_controlled(self, names: list[str]) -> str | None:
        """Run these in turn until one does well, and name the best."""
        good_error = max(self._goal.sampling_tolerance, _GOOD_ERROR)
        is_exact = bool(names) and self._controls[names[0]] == Control.EXACT
        looks = {} if is_exact else self._first_looks(names)
        promising = [name for name, error in looks.items() if error <= good_error]
        poor = [name for name, error in looks.items() if error > _POOR_ERROR]
        hopeful = promising + [name for name in names if name not in promising + poor]
        finished: list[str] = []
        to_beat = min([_POOR_ERROR, *map(self._error_of, self.series_outcomes)])
        for name in hopeful + poor:
            if self._offers[name].is_coarse and looks.get(name, 0) > _LIKELY_GAIN**2 * to_beat:
                continue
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
        return bool(self._goal.request.orders) and offer.is_complete

    def best(self, max_error: float) -> Chosen:
        """Run offers until one is good enough, and return it.

        Raises:
            Refusal: No method shows an error within `max_error`.
        """
        name, why = self._chosen()
        if name is None or not rms_error(self._outcomes[name].result) <= max_error:
            raise self._refusal(name, max_error)
        return Chosen(self._outcomes[name], why, self._reasons())

    def _sums_suffice(self, summed: list[str], others: list[str]) -> bool:
        """Run the summed series. If one does as well as asked, give the others only as long."""
        outcomes = [each for name in summed if (each := self._run(name, self._left))]
        if not any(each.result.error() <= _POOR_ERROR for each in outcomes):
            return False
        if not any(self._is_within(each, self._goal.series_tolerance) for each in outcomes):
            if self._goal.tolerance is not None:
                return False
            seconds = min(max(outcomes[0].seconds, _SHORTEST_TRIAL), self._left)
            for name in others:
                if self._offers[name].seconds <= seconds:
                    self._run(name, seconds)
        return True

    def _chosen(self) -> tuple[str | None, str]:
        series = self._with_control(Control.SERIES)
        controlled = self._with_control(Control.EXACT, Control.CONTROLLED)
        fallback = self._offers[controlled[0]] if controlled else None
        converges = "it converges, and the correlations are short"
        summed = [name for name in series if self._offers[name].is_summed]
        hopeful = [n for n in series if n not in summed and not self._offers[n].is_last_resort]
        if fallback is None and self._sums_suffice(summed, hopeful):
            return min(self._outcomes, key=self._error_of), converges
        if fallback is not None and self._beats_any_series(controlled[0]):
            hopeful = [name for name in hopeful if self._rivals(name, fallback)]
        # For a curve or an order parameter, the series that gives the most stays first.
        if not (self._goal.hotter or self._goal.request.orders):
            hopeful = self._most_promising_first(hopeful)
        for name in hopeful:
            if self._converged_series(name, fallback):
                return name, converges
        if (chosen := self._best_controlled(controlled)) is not None:
            for name in summed if self._error_of(chosen) > _GOOD_ERROR else ():
                self._run(name, self._left)
            return self._controlled_or_sharper(chosen)
        for name in series:
            if name not in self._spent and not (
                self._offers[name].is_last_resort and self._outcomes
            ):
                self._run(name, self._left)
        return min(self._outcomes, key=self._error_of, default=None), converges

    def _error_of(self, name: str) -> float:
        return self._outcomes[name].result.error()

    def _controlled_or_sharper(self, name: str) -> tuple[str, str]:
        """Take the controlled result, unless it bears out a sharper series."""
        checked = self._outcomes[name].result
        for other, outcome in self._outcomes.items():
            is_sharper = self._error_of(other) < self._error_of(name)
            if is_sharper and disagreement(outcome.result, checked) <= 1:
                return other, f"it is sharper than {name}, which agrees with it"
        if self._controls[name] == Control.EXACT:
            return name, FITS
        return name, "its error is controlled, and no series was seen to do as well"

    def _reasons(self) -> dict[str, str]:
        """Say what came of each method, without the advice that is meant for its own users."""
        reasons = {name: refusal.cause for name, refusal in self._refusals.items()}
        for name, (result, label, *_) in self._outcomes.items():
            error = "no error" if result.bias is None else f"an error of {rms_error(result):.2g}"
            reasons[name] = ", since ".join([f"{label} has {error}", *in_words(result.doubts)[:1]])
        return reasons

    def _refusal(self, nearest: str | None, max_error: float) -> Refusal:
        """Name the methods that ran, or else why no series could. `tried` has them all."""
        model = self._model
        reasons = self._reasons()
        stuck = [r for r in self._refusals.values() if isinstance(r, ConvergenceError)]
        series = [name for name in reasons if self._controls.get(name) == Control.SERIES]
        named = [name for name in reasons if name in self._spent] or series[-1:]
        account = "; ".join(
            reasons[n] if n in self._outcomes else f"{n}: {reasons[n]}" for n in named
        )
        cause = f"no method solves these {model.num_qubits} qubits within {max_error:g} ({account})"
        advice = "raise `budget`, or use MeanField or LinkedClusters for values without an error"
        refusal: Refusal
        if nearest is not None:
            result = self._outcomes[nearest].result
            advice = advice if result.bias is None else "raise `budget` or `max_error`"
            refusal = ConvergenceError(cause, result.magnetization, advice=advice)
        elif stuck:
            refusal = ConvergenceError(cause, stuck[0].last_iterate, advice=advice)
        elif (model.layout.find(self._goal.request.strings) < 0).any():
            advice = "ask for fewer pairs, and give the model an edge of zero weight under each"
            refusal = UnsupportedError(cause, advice=advice)
        else:
            refusal = TooLargeError(cause, advice="raise `budget`, or use MeanField")
        vars(refusal)["tried"] = reasons
        return refusal
