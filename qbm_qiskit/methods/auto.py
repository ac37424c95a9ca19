"""The `Auto` method."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from .._runtime import Array, Refusal, TooLargeError, checks, or_refusal, progress
from ..core import (
    QBM,
    SAMPLING_TOLERANCE,
    SERIES_TOLERANCE,
    Goal,
    Outcome,
    Piece,
    Request,
    Result,
    Results,
    ScanningMethod,
    connected_parts,
    cut_out,
    join,
)
from .choice import FITS, Choice, Chosen, rms_error
from .exact import Exact

_ALWAYS_EXACT = 5
_TOO_SMALL_TO_WEIGH = 7
_MOST_GROUPS = 8
# Past this size only a narrow classical part is exact, and a series may be much quicker.
_LARGEST_SMALL_PART = 31
# A temperature that a shared run leaves rougher than this gets a choice of its own.
_POOR_SHARED_ERROR = 0.02
_EXACT = Exact(budget=np.inf)


@dataclass(frozen=True, kw_only=True)
class Auto(ScanningMethod):
    """The most trustworthy method that fits the budget, chosen for each connected part.

    A part is solved exactly where that is affordable, or else by an expansion if that is seen to
    converge. Otherwise it goes to a tensor network, to sampling or to `Cavity`, or is refused. In
    `details`, `chosen` and `why` give the choice, and `tried` what came of each method that ran.

    Args:
        tolerance: The error to aim for in every magnetisation and correlation, and in the energy.
            By default an expansion or a network aims for 1e-4, and sampling for 1.5e-3.
        budget: The predicted seconds to spend. If they run out, the estimate states the error that
            was reached.
        max_error: An RMS error above this, in the magnetisations, the correlations or the energy,
            raises `ConvergenceError`. If it is below `tolerance`, it is also the aim.
        exact: False keeps to the expansions even where the true values are in reach.
        max_size: The most qubits in a cluster of `Clusters` or `LinkedClusters`. It does not limit
            `BlockClusters`, whose clusters grow as far as the `budget` allows.
        seed: Seeds every random choice.
    """

    name = "auto"
    takes_long_terms: ClassVar[bool] = True
    tolerance: float | None = None
    budget: float = 60.0
    max_error: float = 0.05
    exact: bool = True
    max_size: int = 8
    seed: int | None = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("exact", self.exact, (True, False))
        checks.integer("max_size", self.max_size, 2)

    def _goal(self, request: Request, budget: float) -> Goal:
        tolerance = self.tolerance
        if self.max_error < (tolerance or SAMPLING_TOLERANCE):
            tolerance = min(self.max_error, tolerance or SERIES_TOLERANCE)
        return Goal(tolerance, budget, self.seed, self.max_size, request)

    def _is_plainly_exact(self, model: QBM) -> bool:
        """Tell whether solving the model takes less time than weighing it up would."""
        return self.exact and model.num_qubits <= _TOO_SMALL_TO_WEIGH

    def scans_exactly(self, model: QBM, request: Request) -> bool:
        """Tell whether a scan down to this model shares its work and gives what `solve` does."""
        is_exact = self._exact_parts(model, request, connected_parts(model))[0]
        return bool(is_exact.all()) and _EXACT.scans_exactly(model, request)

    def results(self, model: QBM, hotter: Sequence[float], request: Request) -> Results:
        if self._is_plainly_exact(model):
            whole = _EXACT.results(model, hotter, request)
            return [_labelled(Chosen(Outcome(each, "exact", 0), FITS)) for each in whole]
        labels = connected_parts(model)
        is_exact, budget = self._exact_parts(model, request, labels)
        pieces = []
        curves: list[Sequence[Chosen | Refusal]] = []
        if is_exact.any():
            piece = cut_out(model, is_exact[labels], request)
            pieces.append(piece)
            exact = _EXACT.results(piece.model, hotter, piece.request)
            curves.append([Chosen(Outcome(each, "exact", 0), FITS) for each in exact])
        others = np.flatnonzero(~is_exact)
        groups = np.array_split(others, min(len(others), _MOST_GROUPS)) if len(others) else []
        budget_per_qubit = budget / max(int((~is_exact[labels]).sum()), 1)
        for group in progress(groups, "parts") if len(groups) > 1 else groups:
            piece = cut_out(model, np.isin(labels, group), request)
            goal = self._goal(piece.request, budget_per_qubit * piece.model.num_qubits)
            pieces.append(piece)
            curves.append(self._curve(piece.model, [*hotter, model.beta], goal))
            if all(isinstance(each, Refusal) for each in curves[-1]):
                break
        models = [*map(model.with_beta, hotter), model]
        return [
            _joined(own, request, pieces, each) for own, *each in zip(models, *curves, strict=True)
        ]

    def _curve(self, model: QBM, betas: list[float], goal: Goal) -> list[Chosen | Refusal]:
        """Choose from the coldest up, until a method is chosen that serves all that are hotter."""
        choices: dict[float, Chosen | Refusal] = {}
        known: defaultdict[float, dict[str, Outcome]] = defaultdict(dict)
        is_shared = False
        for beta in progress(betas[::-1], "scan") if len(betas) > 1 else betas:
            if beta in choices:
                continue
            hotter = [] if is_shared else betas[: betas.index(beta)]
            own = model if beta == model.beta else model.with_beta(beta)
            choice = Choice(own, replace(goal, hotter=hotter), not self.exact, known[beta])
            choices[beta] = chosen = or_refusal(choice.best, self.max_error)
            # A series that fails here has its results for the hotter betas all the same.
            for name, outcome in choice.series_outcomes.items():
                if hotter and outcome.hotter is not None:
                    results = outcome.hotter()
                    for k, (other, each) in enumerate(zip(hotter, results, strict=True)):
                        if isinstance(each, Result):
                            above: Callable[[], Results] = partial(list, results[:k])
                            known[other][name] = Outcome(each, outcome.label, 0, above)
            if hotter and isinstance(chosen, Chosen) and chosen.outcome.hotter is not None:
                is_shared = True
                why = f"it was chosen at beta = {beta:g}, and shares its work"
                rough = max(_POOR_SHARED_ERROR, rms_error(chosen.outcome.result))
                for other, each in zip(hotter, chosen.outcome.hotter(), strict=True):
                    rivals = (rms_error(outcome.result) for outcome in known[other].values())
                    if isinstance(each, Result) and rms_error(each) <= min(
                        rough, self.max_error, *rivals
                    ):
                        choices[other] = Chosen(
                            chosen.outcome._replace(result=each, hotter=None), why
                        )
        return [choices[beta] for beta in betas]

    def _exact_parts(self, model: QBM, request: Request, labels: Array) -> tuple[Array, float]:
        """Mark the parts to solve exactly, smallest first, and return the budget that is left."""
        sizes = np.bincount(labels)
        is_exact = sizes <= (_ALWAYS_EXACT if self.exact else 1)
        left = self.budget
        may_be_exact = bool(self.exact) & ~is_exact & (sizes <= _LARGEST_SMALL_PART)
        for size in np.unique(sizes[may_be_exact]):
            parts = np.flatnonzero(sizes == size)
            # Cutting out a part takes a pass over the model, so many go together.
            for group in np.array_split(parts, min(len(parts), _MOST_GROUPS)):
                piece = cut_out(model, np.isin(labels, group), request)
                with suppress(TooLargeError):
                    goal = self._goal(piece.request, left)
                    seconds = _EXACT.offer(piece.model, goal).seconds
                    if seconds <= left:
                        is_exact[group] = True
                        left -= seconds
        return is_exact, max(left, self.budget / 10)


def _joined(
    model: QBM, request: Request, pieces: list[Piece], choices: list[Chosen | Refusal]
) -> Result | Refusal:
    """Join the pieces' results at one temperature and say what was chosen, or pass on a refusal."""
    chosen = []
    for choice in choices:
        if isinstance(choice, Refusal):
            return choice
        chosen.append(choice)
    if len(chosen) == 1:
        return _labelled(chosen[0])
    label = ", ".join(dict.fromkeys(each.outcome.label for each in chosen))
    pairs = list(zip(pieces, chosen, strict=True))
    result = join(model, request, [(piece, each.outcome.result) for piece, each in pairs])
    parts = [{"qubits": np.flatnonzero(piece.qubits), **each.details} for piece, each in pairs]
    details = {"parts": parts, "chosen": label, "why": "each part has its own reason"}
    return replace(result, details=details, fields={"notes": (f"chose {label}",)})


def _labelled(chosen: Chosen) -> Result:
    notes = (f"chose {chosen.outcome.label}",)
    return replace(chosen.outcome.result, details=chosen.details, fields={"notes": notes})
