"""The `MeanField` and `Plefka` methods."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._runtime import Array, ConvergenceError, checks, largest, require_memory
from ...core import QBM, BuiltInMethod, Estimate, product_correlations, require_model
from . import search
from .ascent import Solution, respond, settle, strongest_feedback
from .expansion import LOWEST_ENTROPY, CoupledLandscape, PlefkaLandscape, too_cold
from .landscape import Landscape

_LARGEST_EXPECTATION = 1.1
# Plefka's condition is 1, around which the valid solutions of a finite glass scatter.
_DIVERGENT = 1.5


@dataclass(frozen=True, kw_only=True)
class _Iterated(BuiltInMethod):
    starts: int | None = None
    seed: int | None = 0
    tolerance: float = 1e-10
    max_iterations: int = 5000
    initial: Estimate | Array | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.starts is not None:
            checks.integer("starts", self.starts, 1)
        checks.seed(self.seed)
        checks.positive("tolerance", self.tolerance)
        checks.integer("max_iterations", self.max_iterations, 1)

    @abstractmethod
    def fixed_point(self, model: QBM) -> tuple[Landscape, Solution]:
        """Return the landscape and the solution on it."""

    def _landscape(self, plain: Landscape) -> Landscape:
        return plain

    def responder(self, model: QBM) -> tuple[Array, Callable[[Array], Array]] | None:
        """Return m and the map from small extra fields to the change in m, if that is analytic."""
        landscape, (point, *_) = self.fixed_point(model)
        if isinstance(landscape, CoupledLandscape):
            return None
        return point.state.m, partial(respond, landscape, point)

    def stability(self, model: QBM, magnetization: ArrayLike) -> float:
        """Return the stability figure at a stationary point, such as a paramagnet.

        It is negative where that state is unstable, and so would never be returned by `solve`.
        """
        require_model(model)
        m = checks.real_array("magnetization", magnetization, (model.num_qubits, 3))
        landscape = self._landscape(mean_field_landscape(model))
        return 1 - strongest_feedback(landscape, landscape.at(landscape.fields_for(m))).highest

    def _initial_magnetization(self, model: QBM) -> Array:
        given = self.initial.magnetization if isinstance(self.initial, Estimate) else self.initial
        assert given is not None
        return checks.real_array("initial", given, (model.num_qubits, 3))

    def _mean_field(self, landscape: Landscape, tolerance: float) -> Solution:
        if self.initial is None:
            return search.best_solution(
                landscape, self.starts, self.seed, tolerance, self.max_iterations
            )
        b = landscape.fields_for(self._initial_magnetization(landscape.model))
        return settle(landscape, b, tolerance, self.max_iterations)


@dataclass(frozen=True, kw_only=True)
class MeanField(_Iterated):
    """The product state closest to the true one: b_i = h_i + sum_j W_ij m_j.

    The result is a stable solution, the best found from several starts. Its psi is a lower bound.

    Attributes:
        starts: How many starts to try. The default is 20, falling to 3 for large models.
        seed: Seeds the random starts.
        tolerance: The largest change in any m that one more undamped update may make.
        max_iterations: The limit for one start.
        initial: An estimate, or magnetisations, to continue from in place of the starts.
    """

    @property
    def name(self) -> str:
        return "mean-field"

    def fixed_point(self, model: QBM) -> tuple[Landscape, Solution]:
        landscape = mean_field_landscape(model)
        return landscape, self._mean_field(landscape, self.tolerance)

    def _solve(self, model: QBM) -> Estimate:
        return _mean_field_estimate(model, self.fixed_point(model)[1])


def mean_field_solutions(
    model: QBM, starts: int | None = None, seed: int | None = 0
) -> list[Estimate]:
    """Return the distinct stable mean-field solutions that `starts` starts find, best first.

    Each has its psi, and its lowest stability eigenvalue in `details["stability"]`.
    """
    require_model(model)
    options = MeanField(starts=starts, seed=seed)
    solutions = search.distinct_solutions(
        mean_field_landscape(model), starts, seed, options.tolerance, options.max_iterations
    )
    ranked = sorted(solutions, key=lambda solution: -round(solution.point.value, 9))
    return [replace(_mean_field_estimate(model, s), method=options.name) for s in ranked]


def mean_field_landscape(model: QBM) -> Landscape:
    """Build the landscape, if a climb on it fits in memory."""
    size = 700.0 * model.num_qubits + 300.0 * len(model.edges)
    require_memory(size, f"mean field on {model.num_qubits} qubits", "use a smaller model")
    return Landscape(model)


def _details(solution: Solution) -> dict[str, Any]:
    return {
        "stability": solution.stability,
        "residual": solution.residual,
        "iterations": solution.iterations,
    }


def _mean_field_estimate(model: QBM, solution: Solution) -> Estimate:
    state = solution.point.state
    correlations = product_correlations(state.m, model.edges)
    return Estimate(
        state.m,
        correlations=correlations,
        edges=model.edges,
        log_partition=model.offset + solution.point.value,
        energy=model.energy(state.m, correlations),
        entropy=state.entropies.sum(),
        details={**_details(solution), "log_partition_is_bound": True},
    )


@dataclass(frozen=True)
class Plefka(_Iterated):
    """Mean field plus the terms of second, or second and third, order in the couplings.

    It follows the best mean-field solution to the stable solution nearby. The other options are
    those of `MeanField`.

    Attributes:
        order: 2, the quantum form of the TAP equations, or 3.
        constrain: "all" holds every component of m fixed in the expansion. "coupled" holds only
            those that occur in a coupling, which suits spin glasses in a transverse field.
    """

    order: int = 2
    constrain: str = "all"

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("order", self.order, (2, 3))
        checks.choice("constrain", self.constrain, ("all", "coupled"))

    @property
    def name(self) -> str:
        return f"plefka{self.order}" + ("-coupled" if self.constrain == "coupled" else "")

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes."""
        loops = 0.0
        if self.order == 3:
            degrees = np.bincount(model.edges.ravel(), minlength=model.num_qubits).astype(float)
            loops = min(
                3e-8 * float(model.num_qubits) ** 3,
                1e-6 * float(degrees @ np.maximum(degrees - 4, 0)),
            )
        return 35 * (
            loops + 2.5e-7 * (2 * self.order - 3) * len(model.edges) + 1.5e-7 * model.num_qubits
        )

    def _landscape(self, plain: Landscape) -> PlefkaLandscape:
        n, edges = plain.model.num_qubits, len(plain.model.edges)
        size = 500.0 * n + 250.0 * (self.order - 1) ** 2 * edges
        require_memory(size, f"{self.name} on {n} qubits", "use MeanField")
        kind = PlefkaLandscape if self.constrain == "all" else CoupledLandscape
        return kind(plain, int(self.order))

    def fixed_point(self, model: QBM) -> tuple[PlefkaLandscape, Solution]:
        plain = mean_field_landscape(model)
        landscape = self._landscape(plain)
        if self.initial is not None:
            b = landscape.fields_for(self._initial_magnetization(model))
        else:
            m = self._mean_field(plain, max(self.tolerance, 1e-6)).point.state.m
            b = plain.fields_for(m)
        return landscape, settle(landscape, b, self.tolerance, min(self.max_iterations, 1000))

    def _solve(self, model: QBM) -> Estimate:
        landscape, solution = self.fixed_point(model)
        state = solution.point.state
        correction = landscape.expansion.at(state, correlations=True)
        m, correlations = landscape.magnetization(state, correction), correction.correlations
        entropy = state.entropies.sum() + solution.point.entropy_change
        correlations += product_correlations(state.m, model.edges)
        if entropy < LOWEST_ENTROPY * len(m):
            raise too_cold(m)
        if (ratio := landscape.series_ratio(state, _DIVERGENT)) > _DIVERGENT:
            raise ConvergenceError(
                f"too cold for this series: its terms grow by {ratio:.2g} at this solution", m
            )
        # Only the coupled variant corrects m itself, and so can overshoot.
        if (size := np.linalg.norm(m, axis=1).max()) > _LARGEST_EXPECTATION or largest(
            m - state.m
        ) > 1:
            raise ConvergenceError(
                f"too cold for this series: it moves a spin by {largest(m - state.m):.2g}, "
                f"and the longest has the length {size:.2g}",
                m,
            )
        estimate = Estimate(
            m,
            correlations=correlations,
            edges=model.edges,
            log_partition=model.offset + solution.point.value,
            energy=model.energy(m, correlations),
            entropy=max(entropy, 0.0),
            details=_details(solution),
        )
        if (size := largest(correlations)) > _LARGEST_EXPECTATION:
            estimate.details["note"] = f"correlations withheld: the series gives one of {size:.3g}"
            return replace(estimate, correlations=None, energy=None, entropy=None)
        if entropy < -1e-9:
            estimate.details["note"] = f"entropy withheld: the series gives {entropy:.2g}"
            return replace(estimate, entropy=None)
        return estimate
