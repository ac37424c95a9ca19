"""The thermal averages of Pauli strings."""

from __future__ import annotations

from ..._numerics import Averages, PartialTrace, PauliSum
from ..._runtime import Array
from ...core import Averaging, Axes, Group, best_axes, sparsest_axes
from . import diagonalization, enumeration, series_traces
from .planning import Plan, Route

_WORTH_OTHER_AXES_SECONDS = 0.3
# A symmetry is left unused if it would add many more images than this to the strings.
_SPARE_STRINGS = 1000


class StringPlan(Plan):
    """The plan for the strings `observables`, in these axes."""

    def __init__(self, operator: PauliSum, observables: PauliSum, route: Route, axes: Axes) -> None:
        self._wanted = observables.with_axes(axes)
        self._measured = self._wanted
        self._averaging: Averaging | None = None
        super().__init__(operator.with_axes(axes), route, effort=1)

    @classmethod
    def cheapest(cls, operator: PauliSum, observables: PauliSum, route: Route) -> StringPlan:
        """Try the axes with the smallest blocks, and those with the fewest entries."""
        operator = operator.pruned()
        axes = best_axes(operator)
        plans = [cls(operator, observables, route, axes)]
        if plans[0].seconds > _WORTH_OTHER_AXES_SECONDS:
            others = sparsest_axes(operator)
            if len(operator.with_axes(others).flips) < len(plans[0].operator.flips):
                plans.append(cls(operator, observables, route, others))
        return min(plans, key=lambda plan: plan.seconds)

    @property
    def _observed_flips(self) -> int:
        return len(self._measured.flips)

    def _adopt_symmetries(self) -> Group:
        most = 2 * len(self._wanted.x) + _SPARE_STRINGS
        group, images = Group.of(self.operator).closed_over(self._wanted, most)
        self._averaging = group.averaging(self._wanted, images)
        self._measured = self._averaging.measured
        return group

    def _averaged(self, values: Array) -> Array:
        if self._averaging is None:
            return values
        return self._averaging.apply(values)

    def _enumerate(self, operator: PauliSum) -> Averages:
        return enumeration.enumerate_averages(operator, self._wanted)

    def _trace_by_series(self, states: Array, weights: Array) -> list[PartialTrace]:
        inputs = self.operator, self._measured, self.sectors, states, weights
        if self.route.is_scan:
            return series_traces.spectrum_by_moments(*inputs).at(self.route.factors)
        return [series_traces.trace_by_series(*inputs)]

    def _trace_by_diagonalizing(self, group: Array, weights: Array) -> list[PartialTrace]:
        inputs = self.operator, self._measured, self.sectors, group, weights
        if self.route.is_scan:
            factors = self.route.factors
            return diagonalization.spectrum_by_diagonalizing(*inputs, factors[0]).at(factors)
        return [diagonalization.trace_by_diagonalizing(*inputs)]
