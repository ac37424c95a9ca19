"""The `Plefka` method."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ..._runtime import (
    LONGEST_BUDGET,
    Array,
    ConvergenceError,
    TooLargeError,
    checks,
    costs,
    duration,
    largest,
    require_memory,
)
from ...core import (
    QBM,
    SLOWEST_RATE,
    Control,
    Doubt,
    Goal,
    Offer,
    Outcome,
    ProductState,
    Result,
    Unseen,
    Values,
    coupling_strength,
    dominant,
    product_means,
    require_held,
    require_model,
    require_two_local,
    with_held,
    with_series_error,
)
from . import search
from .ascent import Solution, climb, settle
from .expansion import LOWEST_ENTROPY, CoupledLandscape, PlefkaLandscape, too_cold
from .landscape import Landscape
from .loops import long_loops
from .methods import Iterated, MeanField, mean_field_landscape, mean_field_result, solution_details
from .overlap_terms import overlap_counts

_LARGEST_EXPECTATION = 1.1
# Plefka's condition is 1, around which the valid solutions of a finite glass scatter.
_DIVERGENT = 1.5
_MOST_ITERATIONS = 1000


@dataclass(frozen=True)
class Plefka(Iterated):
    """Mean field plus the terms of second, or second and third, order in the couplings.

    At fixed m, psi - h.m is expanded in the couplings (Plefka, doi:10.1088/0305-4470/15/6/035). It
    follows the best mean-field solution to the stable solution nearby, and `solve` raises
    `ConvergenceError` where the model is too cold for the series. Order 2 takes terms of any
    length. The other options are those of `MeanField`, but the series gets at most 1,000
    iterations.

    Args:
        order: 2, the quantum form of the TAP equations, or 3.
        constrain: "all" holds every component of m fixed in the expansion. "coupled" holds only
            those that occur in a coupling, which suits spin glasses in a transverse field.
    """

    control: ClassVar[Control] = Control.SERIES
    order: int = 2
    constrain: str = "all"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("order", self.order, (2, 3))
        checks.choice("constrain", self.constrain, ("all", "coupled"))

    @property
    def name(self) -> str:
        return f"plefka{self.order}" + ("-coupled" if self.constrain == "coupled" else "")

    @classmethod
    def presets(cls) -> Sequence[Self]:
        return [cls(2), cls(3)]

    def require_applicable(self, model: QBM) -> None:
        require_model(model)
        if self.order == 3:
            require_two_local(model, self.name, "use Plefka(order=2)")

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes."""
        self.require_applicable(model)
        degrees = np.bincount(model.edges.ravel(), minlength=model.num_qubits).astype(float)
        wedges = float(degrees @ np.maximum(degrees - 4, 0))
        on_edges = costs.plefka_seconds(model.num_qubits, len(model.edges), self.order, wedges)
        return on_edges + costs.overlap_seconds(*overlap_counts(model))

    def offer(self, model: QBM, goal: Goal) -> Offer | None:
        """Say what order 2 would cost, for `Auto`, which takes it where no clusters fit."""
        if self.order == 3:
            return None
        require_held(model.layout, goal.request.strings)
        seconds = self.cost(model) + MeanField().cost(model)
        method = replace(self, seed=goal.seed, tolerance=1e-8)

        def run(budget: float) -> Outcome:
            return Outcome(with_held(method._with_error(model), goal.request), self.name, seconds)

        return Offer(seconds, run, is_complete=False, is_last_resort=True)

    def _with_error(self, model: QBM) -> Result:
        """Take the step from mean field as evidence, where the terms are so weak that it is."""
        plain = mean_field_landscape(model)
        if coupling_strength(model) > SLOWEST_RATE:
            raise ConvergenceError("the terms are too strong for one order to show convergence")
        best, *others = search.distinct_solutions(plain, None, self.seed, 1e-8, self.max_iterations)
        m = best.point.state.m
        if others:
            raise ConvergenceError(f"mean field has {1 + len(others)} branches", m)
        result = replace(replace(self, initial=m)._solve(model), is_truncated=True)
        if result.doubts:
            return result
        lower = mean_field_result(model, best).values
        unseen = [long_loops(plain, m, 2)]
        if model.long_terms:
            # Any three terms may multiply to a string that no two give, so its step was zero.
            strength = coupling_strength(model)
            pairs = strength * dominant(result.values.distance(lower).means)
            unseen.append(Unseen(Doubt.LONG_LOOPS, strength * pairs, pairs, 0))
        return with_series_error(result, [lower], unseen)

    def _landscape(self, plain: Landscape) -> PlefkaLandscape:
        model = plain.model
        job = f"{self.name} on {model.num_qubits} qubits"
        size = 500.0 * model.num_qubits + 250.0 * (self.order - 1) ** 2 * len(model.edges)
        if model.long_terms:
            pairs, shared_qubits = overlap_counts(model)
            if costs.overlap_seconds(pairs, shared_qubits) > LONGEST_BUDGET:
                raise TooLargeError(
                    f"{job} would sum {pairs:.2g} overlapping pairs of terms, which takes about "
                    f"{duration(costs.overlap_seconds(pairs, shared_qubits))}",
                    advice="use MeanField",
                )
            size += 100.0 * pairs + 3000.0 * model.num_qubits + 800.0 * len(model.edges)
        require_memory(size, job, "use MeanField")
        kind = PlefkaLandscape if self.constrain == "all" else CoupledLandscape
        return kind(plain, int(self.order))

    def _best_mean_field(self, plain: Landscape) -> Solution:
        rough = max(self.tolerance, 1e-3), self.max_iterations
        if (start := search.concave_start(plain, *rough)) is not None:
            # There is neither a saddle to check for, nor another branch to tell this one from.
            return climb(plain, start[0], *rough)
        limits = max(self.tolerance, 1e-6), self.max_iterations
        return search.best_of_starts(plain, self.starts, self.seed, *limits)

    def fixed_point(self, model: QBM) -> tuple[PlefkaLandscape, Solution]:
        plain = mean_field_landscape(model)
        landscape = self._landscape(plain)
        if self.initial is not None:
            b = landscape.fields_for(self._initial_magnetization(model))
        else:
            b = plain.fields_for(self._best_mean_field(plain).point.state.m)
        return landscape, settle(
            landscape, b, self.tolerance, min(self.max_iterations, _MOST_ITERATIONS)
        )

    def _solve(self, model: QBM) -> Result:
        landscape, solution = self.fixed_point(model)
        state = solution.point.state
        correction = landscape.expansion.at(state, correlations=True)
        m = landscape.magnetization(state, correction)
        entropy = state.entropies.sum() + solution.point.entropy_change
        if entropy < LOWEST_ENTROPY * len(m):
            raise too_cold(m)
        _require_convergent(landscape, state, m)
        means = product_means(model.layout, state.m)
        sites, pairs, long = model.layout.split(means)
        sites[:] = m
        pairs += correction.correlations
        long += correction.long_correlations
        doubts: dict[Doubt, float] = {}
        strongest = max(largest(pairs), largest(long))
        if strongest > _LARGEST_EXPECTATION:
            doubts[Doubt.NO_CORRELATIONS] = strongest
            pairs[:] = long[:] = np.nan
        elif entropy < -1e-9:
            doubts[Doubt.NO_ENTROPY] = entropy
        values = Values.of(model, means, solution.point.value, np.nan if doubts else entropy)
        return Result(model, values, doubts=doubts, details=solution_details(solution))


def _require_convergent(landscape: PlefkaLandscape, state: ProductState, m: Array) -> None:
    ratio = landscape.series_ratio(state, _DIVERGENT)
    if ratio > _DIVERGENT:
        raise ConvergenceError(
            f"too cold for this series: its terms grow by {ratio:.2g} at this solution", m
        )
    # Only the coupled variant corrects m itself, and so can overshoot.
    longest = np.linalg.norm(m, axis=1).max()
    if longest > _LARGEST_EXPECTATION or largest(m - state.m) > 1:
        raise ConvergenceError(
            f"too cold for this series: it moves a spin by {largest(m - state.m):.2g}, "
            f"and the longest has the length {longest:.2g}",
            m,
        )
