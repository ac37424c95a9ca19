"""The `Exact` method."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import ClassVar, Protocol

import numpy as np

from ..._runtime import LONGEST_BUDGET, TooLargeError, checks, progress, require_budget
from ...core import (
    QBM,
    Control,
    Goal,
    Offer,
    Outcome,
    Piece,
    Request,
    Result,
    ScanningMethod,
    connected_parts,
    cut_out,
    join,
)
from .dense_parts import SmallParts
from .elimination import Elimination, classical_terms, is_hopeless
from .planning import ADVICE, MAX_QUANTUM_QUBITS

_ALWAYS_CHEAP_SECONDS = 0.5
_MOST_QUBITS_TO_SHARE = 1000


@dataclass(frozen=True, kw_only=True)
class Exact(ScanningMethod):
    """The true thermal state, Tr(O exp K) / Tr exp K, one connected part at a time.

    It takes terms and observables of any length. `solve` raises `TooLargeError` past 20 coupled
    qubits. A part whose terms are all of X alone, Y alone or Z alone may have 31 on any graph. A
    classical part, in which each qubit has one axis, may have any number if its treewidth is at
    most 24. The work falls by about the number of permutations and spin flips that leave the part
    unchanged.

    Args:
        algorithm: "chebyshev" or "diagonalization" overrides the choice by predicted cost, in
            parts of more than five qubits that are not classical.
        budget: Work that is predicted to take more seconds than this is refused.
    """

    name = "exact"
    takes_long_terms: ClassVar[bool] = True
    control: ClassVar[Control] = Control.EXACT
    algorithm: str = "auto"
    budget: float = LONGEST_BUDGET

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("algorithm", self.algorithm, ("auto", "chebyshev", "diagonalization"))

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes."""
        return _plan(model, Request.read(None, model.num_qubits), self.algorithm).seconds

    def offer(self, model: QBM, goal: Goal) -> Offer:
        """Say what this model would cost, for `Auto`."""
        job = _plan(model, goal.request, self.algorithm)

        def run(seconds: float) -> Outcome:
            *hotter, coldest = self._curve(job, model, goal.hotter, goal.request)
            return Outcome(coldest, self.name, job.seconds, hotter=lambda: hotter)

        return Offer(job.seconds, run)

    def scans_exactly(self, model: QBM, request: Request) -> bool:
        """Tell whether a scan down to this model shares its work and gives what `solve` does."""
        with suppress(TooLargeError):
            # Many small parts, or classical ones, cost as much again for each temperature.
            if model.num_qubits <= _MOST_QUBITS_TO_SHARE:
                job = self._affordable(model, request)
                return isinstance(job, SmallParts) and "enumeration" not in job.algorithms
        return False

    def _affordable(self, model: QBM, request: Request) -> _Job:
        job = _plan(model, request, self.algorithm)
        require_budget(
            job.seconds, self.budget, f"solving {model.num_qubits} qubits exactly", ADVICE
        )
        return job

    def results(self, model: QBM, hotter: Sequence[float], request: Request) -> list[Result]:
        return self._curve(self._affordable(model, request), model, hotter, request)

    def _curve(
        self, coldest: _Job, model: QBM, hotter: Sequence[float], request: Request
    ) -> list[Result]:
        if not hotter:
            return [coldest.run()]
        if isinstance(coldest, SmallParts):
            return SmallParts(model, request, self.algorithm, hotter).scan()
        # Elimination has no work to share.
        jobs = (_plan(model.with_beta(beta), request, self.algorithm) for beta in hotter)
        return [job.run() for job in progress(chain(jobs, [coldest]), "scan", len(hotter) + 1)]


class _Job(Protocol):
    seconds: float
    algorithms: set[str]

    def run(self) -> Result: ...


class _Pieces:
    """Jobs for pieces that together make up a model."""

    def __init__(self, model: QBM, request: Request, jobs: list[tuple[Piece, _Job]]) -> None:
        self._model = model
        self._request = request
        self._jobs = jobs
        self.seconds = sum(job.seconds for _, job in jobs)
        self.algorithms = set[str]().union(*(job.algorithms for _, job in jobs))

    def run(self) -> Result:
        solved = [(piece, job.run()) for piece, job in self._jobs]
        whole = join(self._model, self._request, solved)
        return replace(whole, details={"algorithms": sorted(self.algorithms)})


def _elimination(piece: Piece) -> Elimination | None:
    found = None if is_hopeless(piece.model) else classical_terms(piece.model)
    return None if found is None else Elimination(piece.model, piece.request, *found)


def _plan(model: QBM, request: Request, route: str) -> _Job:
    """Eliminate the large parts if they are classical and that is cheaper, and trace the rest."""
    if model.num_qubits <= MAX_QUANTUM_QUBITS:
        return SmallParts(model, request, route)
    labels = connected_parts(model)
    is_large = np.bincount(labels)[labels] > MAX_QUANTUM_QUBITS
    plans: list[_Job] = []
    refusals = []
    try:
        plans.append(SmallParts(model, request, route))
        if plans[0].seconds < _ALWAYS_CHEAP_SECONDS or not is_large.any():
            return plans[0]
    except TooLargeError as error:
        if not is_large.any():
            raise
        refusals.append(error)
    large = cut_out(model, is_large, request)
    try:
        elimination = _elimination(large)
        if elimination is not None and is_large.all():
            plans.append(elimination)
        elif elimination is not None:
            small = cut_out(model, ~is_large, request)
            rest = SmallParts(small.model, small.request, route)
            plans.append(_Pieces(model, request, [(large, elimination), (small, rest)]))
    except TooLargeError as error:
        refusals.append(error)
    if not plans:
        raise refusals[-1]
    return min(plans, key=lambda plan: plan.seconds)
