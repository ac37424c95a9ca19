"""The `MeanField` method, and what `Plefka` shares with it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from ..._runtime import Array, ConvergenceError, checks, costs, or_refusal, progress, require_memory
from ...core import (
    QBM,
    Curve,
    Estimate,
    OwnTermsMethod,
    Request,
    Responder,
    Result,
    Values,
    product_means,
    require_held,
    require_model,
)
from . import search
from .ascent import Solution, respond, settle, strongest_feedback
from .expansion import CoupledLandscape
from .landscape import Landscape


@dataclass(frozen=True, kw_only=True)
class Iterated(OwnTermsMethod):
    """A method that climbs from several starts to a stable solution."""

    takes_long_terms: ClassVar[bool] = True
    starts: int | None = None
    seed: int | None = 0
    tolerance: float = 1e-10
    max_iterations: int = 5000
    initial: Estimate | Array | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.starts is not None:
            checks.integer("starts", self.starts, 1)
        checks.integer("max_iterations", self.max_iterations, 1)

    @abstractmethod
    def fixed_point(self, model: QBM) -> tuple[Landscape, Solution]:
        """Return the landscape and the solution on it."""

    def _landscape(self, plain: Landscape) -> Landscape:
        return plain

    def starting_from(self, estimate: Estimate) -> Self:
        """Return the same method, set to continue from this estimate."""
        return replace(self, initial=estimate)

    def scan(self, model: QBM, betas: Sequence[float], observables: Request) -> Curve:
        """Solve at rising betas. Users call `qq.temperature_scan` for this.

        Each temperature has its own search, and also continues from the solutions on either side.
        The highest psi wins, and a tie goes to the neighbour, so a curve keeps to one of two twins.
        """
        self.require_applicable(model)
        require_held(model.layout, observables.strings)
        starts = self._starts_along(model, betas) if self.initial is None else {}

        def solve(beta: float) -> Estimate:
            method = replace(self, initial=starts.get(beta, self.initial))
            return method.observe(model.with_beta(beta), observables)

        return [or_refusal(solve, beta) for beta in progress(betas, "scan")]

    def _starts_along(self, model: QBM, betas: Sequence[float]) -> dict[float, Array]:
        starts = {}
        for beta in progress(betas, "searching"):
            with suppress(ConvergenceError):
                landscape = mean_field_landscape(model.with_beta(beta))
                starts[beta] = self._mean_field(landscape, 1e-6).point.state.m
        for before, beta in (*pairwise(starts), *pairwise(reversed(starts))):
            landscape = mean_field_landscape(model.with_beta(beta))
            steps = min(self.max_iterations, 200)
            starts[beta] = search.followed(landscape, starts[beta], starts[before], steps)
        return starts

    def responder(self, model: QBM) -> tuple[Array, Responder] | None:
        """Return m and the map from small extra fields to the change in m, if that is analytic."""
        self.require_applicable(model)
        landscape, solution = self.fixed_point(model)
        if isinstance(landscape, CoupledLandscape):
            return None
        return solution.point.state.m, partial(respond, landscape, solution.point)

    def stability(self, model: QBM, magnetization: ArrayLike) -> float:
        """Return the stability figure at a stationary point, such as a paramagnet.

        It is negative where that state is unstable, and so would never be returned by `solve`.

        Args:
            model: What is being solved.
            magnetization: The stationary point, shape (n, 3).
        """
        self.require_applicable(model)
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
class MeanField(Iterated):
    """The product state closest to the true one: b_i = h_i + d<V>/dm_i, with V the interaction.

    For two-qubit terms that is b_i = h_i + sum_j W_ij m_j, and terms may have any length. The
    result is a stable solution, the best found from several starts, and its psi is a lower bound.
    `solve` raises `ConvergenceError` if there is none within `max_iterations`.

    Args:
        starts: How many starts to try. The default is 20, falling to 3 for large models.
        seed: Seeds the random starts.
        tolerance: The largest change in any m that one more undamped update may make.
        max_iterations: The limit for one start.
        initial: An estimate, or magnetisations, to continue from in place of the starts.
    """

    name = "mean-field"

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes, if there is only one solution."""
        return costs.mean_field_seconds(
            model.h.size + model.w.size + 3 * len(model.long_terms.strings.qubits)
        )

    def fixed_point(self, model: QBM) -> tuple[Landscape, Solution]:
        landscape = mean_field_landscape(model)
        return landscape, self._mean_field(landscape, self.tolerance)

    def _solve(self, model: QBM) -> Result:
        return mean_field_result(model, self.fixed_point(model)[1])


def mean_field_solutions(
    model: QBM, starts: int | None = None, seed: int | None = 0
) -> list[Estimate]:
    """Find the distinct stable solutions of the mean-field equations.

    Args:
        model: What to solve.
        starts: How many starts to try, as for `MeanField`.
        seed: Seeds the random starts.

    Returns:
        The solutions, highest psi first. `details["stability"]` is the lowest stability eigenvalue.

    Raises:
        ConvergenceError: Not even the best start leads to a stable solution.
    """
    require_model(model)
    options = MeanField(starts=starts, seed=seed)
    solutions = search.distinct_solutions(
        mean_field_landscape(model), starts, seed, options.tolerance, options.max_iterations
    )
    ranked = sorted(solutions, key=lambda solution: -round(solution.point.value, 9))
    nothing = Request.read(None, model.num_qubits)
    return [mean_field_result(model, s).estimate(nothing, method=options.name) for s in ranked]


def mean_field_landscape(model: QBM) -> Landscape:
    """Build the landscape, if a climb on it fits in memory."""
    size = 700.0 * model.num_qubits + 300.0 * len(model.edges)
    size += 100.0 * len(model.long_terms.strings.qubits)
    require_memory(size, f"mean field on {model.num_qubits} qubits", "use a smaller model")
    return Landscape(model)


def solution_details(solution: Solution) -> dict[str, Any]:
    """Return what an estimate tells of its solution."""
    return {
        "stability": solution.stability,
        "residual": solution.residual,
        "iterations": solution.iterations,
    }


def mean_field_result(model: QBM, solution: Solution) -> Result:
    """Return the values of a solution's product state."""
    state = solution.point.state
    means = product_means(model.layout, state.m)
    return Result(
        model,
        Values.of(model, means, solution.point.value, state.entropies.sum()),
        details=solution_details(solution),
        fields={"log_partition_is_bound": True},
    )
