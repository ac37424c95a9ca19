"""The `Clusters` and `LinkedClusters` methods."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from ..._runtime import Array, ConvergenceError, checks, largest
from ...core import (
    QBM,
    Control,
    Estimate,
    Goal,
    Offer,
    OwnTermsMethod,
    Responder,
    Result,
    in_words,
    require_held,
)
from ..meanfield import SAME_SOLUTION, MeanField
from .climbing import Climb
from .ladder import LINKED, RESUMMED, Ladder
from .results import branch_result, thermal_result


@dataclass(frozen=True)
class _Expansion(OwnTermsMethod):
    size: int = 4
    _: KW_ONLY
    starts: int | None = None
    seed: int | None = 0
    budget: float = 600.0
    initial: Estimate | Array | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.integer("size", self.size, 1)
        self._mean_field()

    def _mean_field(self) -> MeanField:
        return MeanField(starts=self.starts, seed=self.seed, initial=self.initial, tolerance=1e-11)

    def _ladder(self, model: QBM) -> Ladder:
        return Ladder(model, self._mean_field())

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes."""
        self.require_applicable(model)
        return self._ladder(model).total_cost(self.name, self.size)

    def starting_from(self, estimate: Estimate) -> Self:
        """Return the same method, set to follow this estimate's branch alone."""
        return replace(self, initial=estimate)

    def _checked_ladder(self, model: QBM) -> Ladder:
        self.require_applicable(model)
        ladder = self._ladder(model)
        ladder.require_affordable(self.name, max(self.size, 2), self.budget)
        return ladder

    def _solve(self, model: QBM) -> Result:
        return branch_result(self._checked_ladder(model), self.name, self.size)


@dataclass(frozen=True)
class LinkedClusters(_Expansion):
    """Each connected set of up to `size` qubits, solved once among its mean-field neighbours.

    It needs no iteration and suits low temperatures. The result is one branch. It has an `error`
    only if the series was seen to converge, and that covers the distance to the thermal average.

    Attributes:
        size: The most qubits in a cluster, up to 12. Size 1 is mean field.
        starts: The starts of the mean-field search, as for `MeanField`.
        seed: Seeds those starts.
        budget: Work that is predicted to take more seconds than this is refused.
        initial: An estimate, or magnetisations, whose branch alone is to be followed.
    """

    name = LINKED


@dataclass(frozen=True)
class Clusters(_Expansion):
    """Plefka's series summed to all orders inside each connected set of up to `size` qubits.

    Size 1 is free spins and size 2 the quantum Bethe approximation. It suits high and middle
    temperatures. The other options and the result are as for `LinkedClusters`.

    Attributes:
        tolerance: How closely the clusters must agree on m.
        max_iterations: The most Newton steps for one solution.
    """

    name = RESUMMED
    control: ClassVar[Control] = Control.SERIES
    _: KW_ONLY
    tolerance: float = 1e-9
    max_iterations: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.integer("max_iterations", self.max_iterations, 1)

    def _ladder(self, model: QBM) -> Ladder:
        return Ladder(model, self._mean_field(), self.tolerance, self.max_iterations)

    def responder(self, model: QBM) -> tuple[Array, Responder]:
        """Return m and the map from small extra fields to its change, held against a larger size.

        Raises:
            ConvergenceError: The series does not converge, or its best branch is not the state.
        """
        ladder = self._checked_ladder(model)
        size = max(self.size, 3) + 1
        ladder.require_affordable(self.name, size, self.budget)
        judge = thermal_result(ladder, self.name, size)
        m, respond = ladder.responder(self.size)
        advice = "use Exact, or the susceptibility of an OrderParameter"
        if judge.bias is None:
            cause = f"the response of {self.name} cannot be trusted: {in_words(judge.doubts)[0]}"
            raise ConvergenceError(cause, m, advice=advice)
        finer_m, finer = ladder.responder(size)
        of_branches = largest(finer_m - judge.magnetization) if self.initial is None else 0
        if of_branches > SAME_SOLUTION:
            cause = "the best branch is not the thermal state, and none is named by `initial`"
            raise ConvergenceError(cause, m, advice=advice)
        # A soft mode amplifies what the larger clusters still miss, once at either end.
        stability = max(ladder.rung(self.name, size).average.stability or 1, 1e-9)
        # A field also shifts the weights of the branches, by twice their share in m.
        missed = largest(judge.bias.means) / stability**2 + 2 * of_branches

        def with_error(fields: Array) -> tuple[Array, Array | None]:
            change, better = respond(fields), finer(fields)
            return change, np.abs(change - better) + missed * max(largest(better), largest(fields))

        return m, with_error

    def offer(self, model: QBM, goal: Goal) -> Offer:
        """Say what the better of both expansions would cost, for `Auto`."""
        require_held(model.layout, goal.request.strings)
        ladder = Ladder(model, MeanField(seed=goal.seed))
        return Offer(ladder.cost(LINKED, 2), Climb(ladder, goal).outcome, is_complete=False)
