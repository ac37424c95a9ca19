"""The `Auto` method."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from .._runtime import Array, ConvergenceError, TooLargeError, checks, or_refusal, progress
from ..core import (
    QBM,
    SAMPLING_TOLERANCE,
    SERIES_TOLERANCE,
    Curve,
    Estimate,
    Goal,
    Observables,
    Outcome,
    Piece,
    ScanningMethod,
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
# A temperature that a shared run leaves rougher than this gets a choice of its own.
_POOR_SHARED_ERROR = 0.02


@dataclass(frozen=True, kw_only=True)
class Auto(ScanningMethod):
    """The most trustworthy method that fits the budget, chosen for each connected part.

    A part is solved exactly where that is affordable. An expansion is taken on its own word only
    where it is seen to converge and correlations are short. Otherwise it goes to a tensor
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

    def scans_exactly(self, model: QBM, observables: Observables) -> bool:
        """Tell whether a scan down to this model shares its work and gives what `solve` does."""
        is_exact = self._exact_parts(model, observables, connected_parts(model))[0]
        return bool(is_exact.all()) and Exact(budget=np.inf).scans_exactly(model, observables)

    def _observe(self, model: QBM, observables: Observables) -> Estimate:
        result = self._scan(model, (), observables)[0]
        if isinstance(result, Exception):
            raise result
        return result

    def _scan(self, model: QBM, hotter: Sequence[float], observables: Observables) -> Curve:
        labels = connected_parts(model)
        is_exact, budget = self._exact_parts(model, observables, labels)
        betas = [*hotter, model.beta]
        pieces = []
        curves: list[Curve] = []
        if is_exact.any():
            piece = cut_out(model, is_exact[labels], observables)
            pieces.append(piece)
            curve = Exact(budget=np.inf).scan(piece.model, betas, piece.observables)
            curves.append([_labelled(each, "exact", "it fits the budget") for each in curve])
        others = np.flatnonzero(~is_exact)
        groups = np.array_split(others, min(len(others), _MOST_GROUPS)) if len(others) else []
        budget_per_qubit = budget / max(int((~is_exact[labels]).sum()), 1)
        for group in progress(groups, "parts") if len(groups) > 1 else groups:
            piece = cut_out(model, np.isin(labels, group), observables)
            goal = self._goal(piece.observables, budget_per_qubit * piece.model.num_qubits)
            pieces.append(piece)
            curves.append(self._curve(piece.model, betas, goal))
            if all(isinstance(each, Exception) for each in curves[-1]):
                return curves[-1]
        if len(pieces) == 1:
            return curves[0]
        return [
            _joined(model.with_beta(beta), observables, pieces, results)
            for beta, *results in zip(betas, *curves, strict=True)
        ]

    def _curve(self, model: QBM, betas: list[float], goal: Goal) -> Curve:
        """Choose from the coldest up, until a method is chosen that serves all that are hotter."""
        results: dict[float, Estimate | Exception] = {}
        is_shared = False
        for beta in progress(betas[::-1], "scan") if len(betas) > 1 else betas:
            if beta in results:
                continue
            hotter = [] if is_shared else betas[: betas.index(beta)]
            own = model if beta == model.beta else model.with_beta(beta)
            outcome = or_refusal(self._choose, own, replace(goal, hotter=hotter))
            if isinstance(outcome, Exception):
                results[beta] = outcome
                continue
            results[beta] = outcome.estimate
            if hotter and outcome.hotter is not None:
                is_shared = True
                why = f"it was chosen at beta = {beta:g}, and shares its work"
                allowed = max(_POOR_SHARED_ERROR, refusal_error(outcome.estimate, model))
                results |= {
                    other: labelled(each, outcome.label, why)
                    for other, each in zip(hotter, outcome.hotter(), strict=True)
                    if isinstance(each, Estimate)
                    and refusal_error(each, model) <= min(allowed, self.max_error)
                }
        return [results[beta] for beta in betas]

    def _choose(self, model: QBM, goal: Goal) -> Outcome:
        choice = Choice(model, goal, series_only=not self.exact)
        outcome = choice.best()
        error = refusal_error(outcome.estimate, model)
        if not error <= self.max_error:
            amount = f"{error:.2g} RMS" if error < 1 else "any amount"
            raise ConvergenceError(
                f"the best estimate may be off by {amount}, and `max_error` is {self.max_error:g} "
                f"({choice.account()}); raise `budget` if a method ran out of it, or `max_error` "
                "to get the estimate anyway, or see mean_field_solutions",
                outcome.estimate.magnetization,
            )
        return outcome

    def _exact_parts(
        self, model: QBM, observables: Observables, labels: Array
    ) -> tuple[Array, float]:
        """Mark the parts to solve exactly, smallest first, and return the budget that is left."""
        sizes = np.bincount(labels)
        is_exact = sizes <= (_ALWAYS_EXACT if self.exact else 1)
        left = self.budget
        may_be_exact = bool(self.exact) & ~is_exact & (sizes <= _LARGEST_SMALL_PART)
        for size in np.unique(sizes[may_be_exact]):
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


def _labelled(result: Estimate | Exception, label: str, why: str) -> Estimate | Exception:
    return labelled(result, label, why) if isinstance(result, Estimate) else result


def _joined(
    model: QBM, observables: Observables, pieces: list[Piece], results: Curve
) -> Estimate | Exception:
    """Join the pieces' estimates at one temperature, or pass on the first refusal."""
    solved = []
    for piece, result in zip(pieces, results, strict=True):
        if isinstance(result, Exception):
            return result
        solved.append((piece, result))
    parts = [{"qubits": np.flatnonzero(piece.qubits), **each.details} for piece, each in solved]
    chosen = ", ".join(dict.fromkeys(str(part["chosen"]) for part in parts))
    notes = dict.fromkeys(note for _, each in solved for note in each.notes[1:])
    whole = replace(join(model, observables, solved), notes=tuple(notes), details={"parts": parts})
    return labelled(whole, chosen, "each part has its own reason")
