"""The `BlockClusters` method."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from ..._runtime import LONGEST_BUDGET, Refusal, checks, costs, largest, require_budget
from ...core import (
    FEWEST_SUMS,
    QBM,
    SERIES_TOLERANCE,
    Control,
    Goal,
    Offer,
    Outcome,
    Request,
    Result,
    ScanningMethod,
    require_held,
)
from ..clusters import LONG_WAIT
from ..exact import MAX_QUANTUM_QUBITS
from .expansion import Expansion, Jobs
from .family import Level
from .results import Reading, hotter_rungs

_USUAL_BUDGET = 60.0


class _Job:
    """An expansion that grows until it is told to stop, and can be taken up again.

    Attributes:
        spent: The predicted seconds so far.
    """

    def __init__(
        self, model: QBM, hotter: Sequence[float], request: Request, size: int | None = None
    ) -> None:
        require_held(model.layout, request.strings)
        self._model = model
        self._betas = [*hotter, model.beta]
        self._request = request
        self._rungs = hotter_rungs(model)
        betas = np.union1d(self._rungs, self._betas).tolist()
        self.expansion = Expansion(model, betas, request.orders, size or MAX_QUANTUM_QUBITS)
        self._levels: list[Level] = []
        self.spent = 0.0

    def level(self, number: int, budget: float) -> Level | None:
        """Return one order, or None past the last.

        Raises:
            Refusal: It cannot be listed, or not within the budget.
        """
        family = self.expansion.family
        while len(self._levels) <= number:
            seconds = family.next_seconds()
            require_budget(self.spent + seconds, budget, "listing the clusters", "use Clusters")
            self.spent += seconds
            if (level := family.next_level()) is None:
                return None
            self._levels.append(level)
        return self._levels[number]

    def planned_up_to(self, size: int, budget: float) -> list[tuple[int, Jobs]]:
        """Plan the orders whose clusters have at most this size, and count their work as spent.

        Raises:
            Refusal: They cannot be listed, or are over the budget.
        """
        plans: list[tuple[int, Jobs]] = []
        while (level := self.level(len(plans), budget)) is not None and level.size <= size:
            plans.append((level.order, self._planned(level, budget - self.spent)))
        return plans

    def _planned(self, level: Level, allowed: float) -> Jobs:
        jobs, seconds = self.expansion.planned(level, allowed)
        job = f"solving its clusters of up to {level.size} qubits"
        require_budget(self.spent + seconds, self.spent + allowed, job, "use a smaller size")
        self.spent += seconds
        return jobs

    def results(self) -> list[Result]:
        """Return those of the orders so far, at each beta."""
        return list(map(self._reading().result, self._betas))

    def _reading(self) -> Reading:
        return Reading(self._model, self.expansion, self._rungs, self._request)

    def climb(self, budget: float, tolerance: float, enough: float) -> None:
        """Add orders until the tolerance is met, or the next is out of reach or not worth a wait.

        Raises:
            Refusal: The first few orders, which an error needs, are out of reach.
        """
        expansion = self.expansion
        self.level(FEWEST_SUMS - 1, budget)
        while not (expansion.partial_sums and expansion.partial_sums[-1].is_whole):
            count = len(expansion.partial_sums)
            allowed = budget - self.spent
            if count >= FEWEST_SUMS:
                reading = self._reading()
                error = reading.result(self._betas[-1]).error(largest)
                if error <= tolerance:
                    return
                if error <= enough or reading.result(self._betas[0]).bias is None:
                    allowed = min(allowed, LONG_WAIT)
            try:
                level = self.level(count, self.spent + allowed)
                assert level is not None
                jobs = self._planned(level, allowed)
            except Refusal:
                if count < FEWEST_SUMS:
                    raise
                return
            expansion.add(level.order, jobs)


@dataclass(frozen=True)
class BlockClusters(ScanningMethod):
    """The linked-cluster expansion in whole triangles or convex windows of a regular lattice.

    Each distinct cluster is solved once, for all temperatures. It has no sign problem, and so
    suits frustrated magnets. It breaks no symmetry, and has an `error` only where it is seen to
    converge, which is above any ordering transition. `details` has the `size` and `order` reached.

    Attributes:
        size: The most qubits in a cluster, up to 20. By default the clusters grow until the
            `tolerance` is met or the `budget` is spent.
        tolerance: Without a `size`, the error to aim for in every magnetisation and correlation.
        budget: The most predicted seconds. The default is 60, or 1800 with a `size`.
    """

    name = "block-clusters"
    control: ClassVar[Control] = Control.SERIES
    size: int | None = None
    _: KW_ONLY
    tolerance: float = SERIES_TOLERANCE
    budget: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size is not None and checks.integer("size", self.size, 1) > MAX_QUANTUM_QUBITS:
            raise ValueError(f"size must be at most {MAX_QUANTUM_QUBITS}, not {self.size}")

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes. Without a `size`, this is an upper limit."""
        self.require_applicable(model)
        job = _Job(model, (), Request.read(None, model.num_qubits), self.size)
        if self.size is not None:
            job.planned_up_to(self.size, math.inf)
            return job.spent
        budget = self.budget or _USUAL_BUDGET
        job.level(FEWEST_SUMS - 1, budget)
        return budget

    def results(self, model: QBM, hotter: Sequence[float], request: Request) -> list[Result]:
        job = _Job(model, hotter, request, self.size)
        if self.size is None:
            job.climb(self.budget or _USUAL_BUDGET, self.tolerance, self.tolerance)
        else:
            for order, jobs in job.planned_up_to(self.size, self.budget or LONGEST_BUDGET):
                job.expansion.add(order, jobs)
        return job.results()

    def offer(self, model: QBM, goal: Goal) -> Offer | None:
        """Say what the first orders would cost, for `Auto`. Trees and rings are left to others."""
        if len(model.edges) <= model.num_qubits:
            return None
        job = _Job(model, goal.hotter, goal.request)

        def run(seconds: float) -> Outcome:
            # A whole curve is worth a longer wait than one point.
            enough = goal.series_tolerance if goal.hotter else goal.sampling_tolerance
            job.climb(seconds, goal.series_tolerance, enough)
            *hotter, coldest = job.results()
            label = f"{self.name}({coldest.details['size']})"
            return Outcome(coldest, label, job.spent, hotter=lambda: hotter)

        # It counts as complete, since no other series gives a heat capacity or a susceptibility.
        return Offer(costs.first_blocks_seconds(len(model.edges)), run)
