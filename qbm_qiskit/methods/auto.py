"""The `Auto` method."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from .._runtime import Array, ConvergenceError, TooLargeError, checks, progress
from ..core import (
    QBM,
    SAMPLING_TOLERANCE,
    SERIES_TOLERANCE,
    Estimate,
    Goal,
    Observables,
    ObservingMethod,
    connected_parts,
    cut_out,
    join,
    refusal_error,
)
from .choice import Choice, labelled
from .exact import Exact

_ALWAYS_EXACT = 5
_MOST_GROUPS = 8
# Past this size only a narrow classical part is exact, and a series may be much quicker.
_LARGEST_SMALL_PART = 31


@dataclass(frozen=True, kw_only=True)
class Auto(ObservingMethod):
    """The most trustworthy method that fits the budget, chosen for each connected part.

    A part is solved exactly where that is affordable. An expansion is taken on its own word only
    where it is seen to converge and no length exceeds its clusters. Otherwise it goes to a tensor
    network or to sampling, or gets an error as wide as what is unknown. `details` has
    `chosen`, `why` and `tried`.

    Args:
        tolerance: The error to aim for in every magnetisation and correlation, and in the energy.
            By default an expansion or a network aims for 1e-4, and sampling for 1.5e-3.
        budget: The predicted seconds to spend.
        max_error: An RMS error above this, in any of the three, raises `ConvergenceError`.
        exact: False keeps to the expansions even where the true values are in reach.
        max_size: The most qubits in a cluster.
        seed: Seeds every random choice.
    """

    takes_long_terms: ClassVar[bool] = True
    tolerance: float | None = None
    budget: float = 60.0
    max_error: float = 0.2
    exact: bool = True
    max_size: int = 8
    seed: int | None = 0

    def __post_init__(self) -> None:
        if self.tolerance is not None:
            checks.positive("tolerance", self.tolerance)
        checks.positive("budget", self.budget)
        checks.positive("max_error", self.max_error)
        checks.choice("exact", self.exact, (True, False))
        checks.integer("max_size", self.max_size, 2)
        checks.seed(self.seed)

    @property
    def name(self) -> str:
        return "auto"

    def _goal(self, observables: Observables, budget: float) -> Goal:
        tolerance = self.tolerance
        if self.max_error < (tolerance or SAMPLING_TOLERANCE):
            tolerance = min(self.max_error, tolerance or SERIES_TOLERANCE)
        return Goal(tolerance, budget, self.seed, self.max_size, observables)

    def _observe(self, model: QBM, observables: Observables) -> Estimate:
        labels = connected_parts(model)
        is_exact, budget = self._exact_parts(model, observables, labels)
        solved = []
        if is_exact.any():
            piece = cut_out(model, is_exact[labels], observables)
            estimate = Exact(budget=np.inf).observe(piece.model, piece.observables)
            solved.append((piece, labelled(estimate, "exact", "it fits the budget")))
        others = np.flatnonzero(~is_exact)
        groups = np.array_split(others, min(len(others), _MOST_GROUPS)) if len(others) else []
        budget_per_qubit = budget / max(int((~is_exact[labels]).sum()), 1)
        for group in progress(groups, "parts") if len(groups) > 1 else groups:
            piece = cut_out(model, np.isin(labels, group), observables)
            goal = self._goal(piece.observables, budget_per_qubit * piece.model.num_qubits)
            solved.append((piece, self._choose(piece.model, goal)))
        if len(solved) == 1:
            return solved[0][1]
        parts = [{"qubits": np.flatnonzero(piece.qubits), **each.details} for piece, each in solved]
        chosen = ", ".join(dict.fromkeys(str(part["chosen"]) for part in parts))
        notes = dict.fromkeys(note for _, each in solved for note in each.notes[1:])
        whole = replace(
            join(model, observables, solved), notes=tuple(notes), details={"parts": parts}
        )
        return labelled(whole, chosen, "each part has its own reason")

    def _choose(self, model: QBM, goal: Goal) -> Estimate:
        choice = Choice(model, goal, series_only=not self.exact)
        estimate = choice.best()
        error = refusal_error(estimate, model)
        if not error <= self.max_error:
            amount = f"{error:.2g} RMS" if error < 1 else "any amount"
            raise ConvergenceError(
                f"the best estimate may be off by {amount}, and `max_error` is {self.max_error:g} "
                f"({choice.account()}); raise `budget` if a method ran out of it, or `max_error` "
                "to get the estimate anyway, or see mean_field_solutions",
                estimate.magnetization,
            )
        return estimate

    def _exact_parts(
        self, model: QBM, observables: Observables, labels: Array
    ) -> tuple[Array, float]:
        """Mark the parts to solve exactly, smallest first, and return the budget that is left."""
        sizes = np.bincount(labels)
        is_exact = sizes <= (_ALWAYS_EXACT if self.exact else 1)
        left = self.budget
        for size in (
            np.unique(sizes[~is_exact & (sizes <= _LARGEST_SMALL_PART)]) if self.exact else ()
        ):
            parts = np.flatnonzero(sizes == size)
            # Cutting out a part takes a pass over the model, so many go together.
            for group in np.array_split(parts, min(len(parts), _MOST_GROUPS)):
                piece = cut_out(model, np.isin(labels, group), observables)
                with suppress(TooLargeError):
                    goal = self._goal(piece.observables, left)
                    seconds = Exact().offer(piece.model, goal).seconds
                    if seconds <= left:
                        is_exact[group] = True
                        left -= seconds
        return is_exact, max(left, self.budget / 10)
