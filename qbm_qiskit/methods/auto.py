"""The `Auto` method."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from .._runtime import Array, ConvergenceError, TooLargeError, UnsupportedError, checks, progress
from ..core import (
    QBM,
    Candidate,
    Control,
    Estimate,
    Goal,
    Observables,
    ObservingMethod,
    Outcome,
    connected_parts,
    cut_out,
    join,
    rms,
)
from .exact import Exact
from .presets import registered_methods

_ALWAYS_EXACT = 5
_MOST_GROUPS = 8
_REFUSALS = (UnsupportedError, TooLargeError, ConvergenceError)


@dataclass(frozen=True, kw_only=True)
class Auto(ObservingMethod):
    """The best method that fits the budget, chosen for each connected part.

    A part is solved exactly where that is affordable. Otherwise each method that applies is tried,
    cheapest first, until one meets the tolerance. `details["chosen"]` says which was taken.

    Args:
        tolerance: The error to aim for.
        budget: The predicted seconds to spend.
        max_error: An estimated RMS error above this raises `ConvergenceError`.
        exact: False keeps to the expansions even where the true values are in reach.
        max_size: The most qubits in a cluster.
        seed: Seeds every random choice.
    """

    takes_long_terms: ClassVar[bool] = True
    tolerance: float = 1e-4
    budget: float = 60.0
    max_error: float = 0.2
    exact: bool = True
    max_size: int = 8
    seed: int | None = 0

    def __post_init__(self) -> None:
        for name in ("tolerance", "budget", "max_error"):
            checks.positive(name, getattr(self, name))
        checks.integer("max_size", self.max_size, 2)
        checks.seed(self.seed)

    @property
    def name(self) -> str:
        return "auto"

    def _goal(self, observables: Observables, budget: float) -> Goal:
        return Goal(self.tolerance, budget, self.seed, self.max_size, observables)

    def _observe(self, model: QBM, observables: Observables) -> Estimate:
        labels = connected_parts(model)
        sizes = np.bincount(labels)
        is_exact, budget = self._exact_parts(model, observables, labels)
        groups = [is_exact[labels]] if is_exact.any() else []
        groups += [labels == label for label in np.flatnonzero(~is_exact)]
        solved = []
        for number, keep in enumerate(progress(groups, "parts") if len(groups) > 1 else groups):
            piece = cut_out(model, keep, observables)
            if number == 0 and is_exact.any():
                estimate = Exact(budget=np.inf).observe(piece.model, piece.observables)
                solved.append((piece, _labelled(estimate, "exact")))
            else:
                goal = self._goal(piece.observables, budget * keep.sum() / sizes[~is_exact].sum())
                solved.append((piece, self._choose(piece.model, goal)))
        if len(solved) == 1:
            return solved[0][1]
        parts = [{"qubits": np.flatnonzero(p.qubits), **e.details} for p, e in solved]
        chosen = ", ".join(dict.fromkeys(str(part["chosen"]) for part in parts))
        whole = replace(join(model, observables, solved), details={"parts": parts})
        return _labelled(whole, chosen)

    def _exact_parts(
        self, model: QBM, observables: Observables, labels: Array
    ) -> tuple[Array, float]:
        """Mark the parts to solve exactly, smallest first, and return the budget that is left."""
        sizes = np.bincount(labels)
        is_exact = sizes <= (_ALWAYS_EXACT if self.exact else 1)
        left = self.budget
        for size in np.unique(sizes[~is_exact]) if self.exact else ():
            parts = np.flatnonzero(sizes == size)
            # Cutting out a part takes a pass over the model, so many go together.
            for group in np.array_split(parts, min(len(parts), _MOST_GROUPS)):
                piece = cut_out(model, np.isin(labels, group), observables)
                with suppress(TooLargeError):
                    seconds = (
                        Exact().offer(piece.model, self._goal(piece.observables, left)).seconds
                    )
                    if seconds <= left:
                        is_exact[group] = True
                        left -= seconds
        return is_exact, max(left, self.budget / 2)

    def _choose(self, model: QBM, goal: Goal) -> Estimate:
        offers = []
        failures: list[Exception] = []
        for method in registered_methods():
            if isinstance(method, Candidate):
                try:
                    offers.append(method.offer(model, goal))
                except _REFUSALS as error:
                    failures.append(error)
        series = [offer for offer in offers if offer.control == Control.SERIES]
        controlled = [
            offer
            for offer in offers
            if offer.control == Control.CONTROLLED
            and self.exact
            and offer.seconds < 0.75 * goal.budget
        ]
        outcomes: list[Outcome] = []
        left = goal.budget
        for offer in (*series, *sorted(controlled, key=lambda offer: offer.seconds)):
            is_trial = offer.control == Control.SERIES and controlled
            try:
                outcomes.append(offer.run(left / 4 if is_trial else left))
            except _REFUSALS as error:
                failures.append(error)
                continue
            left = max(left - outcomes[-1].seconds, 0.75 * goal.budget)
            if _size(outcomes[-1].estimate) <= goal.series_tolerance / 3:
                break
        if not outcomes:
            raise failures[-1]
        best = min(outcomes, key=lambda outcome: _size(outcome.estimate))
        if _size(best.estimate) > self.max_error:
            raise ConvergenceError(
                f"the best estimate ({best.label}) may be off by {_size(best.estimate):.2g} RMS, "
                f"because {'; '.join(best.estimate.notes) or 'the expansions have not settled'}; "
                "raise `max_error` to get it anyway, or see mean_field_solutions",
                best.estimate.magnetization,
            )
        return _labelled(best.estimate, best.label)


def _labelled(estimate: Estimate, label: str) -> Estimate:
    notes = (f"chose {label}", *estimate.notes)
    return replace(estimate, notes=notes, details={**estimate.details, "chosen": label})


def _size(estimate: Estimate) -> float:
    """Rank by the error of m. The correlations decide where symmetry makes that vanish."""
    assert estimate.error is not None
    return max(rms(estimate.error), 0.05 * rms(estimate.other_errors["correlations"]))
