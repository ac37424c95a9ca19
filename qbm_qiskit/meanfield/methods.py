"""The `MeanField` and `Plefka` methods."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .. import checks
from ..checks import Array
from ..estimate import Estimate, product_correlations
from ..method import BuiltInMethod
from ..model import QBM, require_model
from ..product_state import ProductState
from ..resources import require_memory
from . import search
from .ascent import Solution, settle
from .expansion import LOWEST_ENTROPY, CoupledLandscape, PlefkaLandscape, too_cold
from .landscape import Landscape

_LARGEST_CORRELATION = 1.1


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

    def _initial_magnetization(self, model: QBM) -> Array:
        given = self.initial.magnetization if isinstance(self.initial, Estimate) else self.initial
        assert given is not None
        return checks.real_array("initial", given, (model.num_qubits, 3))

    def _mean_field(self, landscape: Landscape, tolerance: float) -> Solution:
        if self.initial is None:
            return search.best_solution(
                landscape, self.starts, self.seed, tolerance, self.max_iterations
            )
        model = landscape.model
        b = model.h + landscape.fields_from(self._initial_magnetization(model))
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

    def _solve(self, model: QBM) -> Estimate:
        solution = self._mean_field(mean_field_landscape(model), self.tolerance)
        return _mean_field_estimate(model, solution)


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
    return [replace(_mean_field_estimate(model, s), method=options.name) for s in solutions]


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

    def fixed_point(self, model: QBM) -> tuple[PlefkaLandscape, Solution]:
        """Return the landscape and the solution on it."""
        plain = mean_field_landscape(model)
        size = 500.0 * model.num_qubits + 250.0 * (self.order - 1) ** 2 * len(model.edges)
        require_memory(size, f"{self.name} on {model.num_qubits} qubits", "use MeanField")
        kind = PlefkaLandscape if self.constrain == "all" else CoupledLandscape
        landscape = kind(plain, int(self.order))
        if self.initial is not None and self.constrain == "all":
            b = ProductState.with_magnetization(self._initial_magnetization(model)).b
        else:
            m = self._mean_field(plain, max(self.tolerance, 1e-6)).point.state.m
            b = model.h + plain.fields_from(m)
        return landscape, settle(landscape, b, self.tolerance, min(self.max_iterations, 1000))

    def _solve(self, model: QBM) -> Estimate:
        landscape, solution = self.fixed_point(model)
        state = solution.point.state
        correction = landscape.expansion.at(state, correlations=True)
        m, correlations = landscape.magnetization(state, correction), correction.correlations
        entropy = state.entropies.sum() + correction.entropy - np.vdot(model.h, m - state.m)
        correlations += product_correlations(state.m, model.edges)
        if entropy < LOWEST_ENTROPY * len(m):
            raise too_cold(m)
        estimate = Estimate(
            m,
            correlations=correlations,
            edges=model.edges,
            log_partition=model.offset + solution.point.value,
            energy=model.energy(m, correlations),
            entropy=max(entropy, 0.0),
            details=_details(solution),
        )
        largest = max(correlations.max(initial=0), -correlations.min(initial=0))
        if largest > _LARGEST_CORRELATION:
            estimate.details["note"] = (
                f"correlations withheld: the series gives one of {largest:.3g}"
            )
            return replace(estimate, correlations=None, energy=None, entropy=None)
        if entropy < -1e-9:
            estimate.details["note"] = f"entropy withheld: the series gives {entropy:.2g}"
            return replace(estimate, entropy=None)
        return estimate
