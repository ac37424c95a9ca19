"""The `Clusters` and `LinkedClusters` methods."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import ClassVar, Self

from ..._runtime import Array, ConvergenceError, checks, largest
from ...core import QBM, BuiltInMethod, Control, Estimate, Goal, Offer, Responder, require_held
from ..meanfield import MeanField, Plefka
from .assessment import Assessment
from .climbing import Climb
from .estimates import estimate_of
from .ladder import LINKED, RESUMMED, Ladder

_SAME_STATE = 0.02


@dataclass(frozen=True)
class _Expansion(BuiltInMethod):
    size: int = 4
    _: KW_ONLY
    starts: int | None = None
    seed: int | None = 0
    budget: float = 600.0
    initial: Estimate | Array | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        checks.integer("size", self.size, 1)
        checks.positive("budget", self.budget)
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

    def _trusted_ladder(self, model: QBM) -> Ladder:
        """Refuse a response, which has no error to show, wherever the expansion is in doubt."""
        ladder = self._checked_ladder(model)
        if self.size == 1:
            return ladder
        assessment = Assessment(ladder, self.name, self.size)
        m = assessment.mixture.branches[0].m
        doubts = assessment.response_doubts
        if self.initial is None and largest(m - assessment.mixture.average.m) > _SAME_STATE:
            doubts += ("its best branch is not the thermal state, and none is named by `initial`",)
        if doubts:
            raise ConvergenceError(
                f"the response of {self.name} cannot be trusted, because {', and '.join(doubts)}; "
                "use Exact, or the susceptibility of an OrderParameter",
                m,
            )
        return ladder

    def _solve(self, model: QBM) -> Estimate:
        return estimate_of(self._checked_ladder(model), self.name, self.size, averaged=False)


@dataclass(frozen=True)
class LinkedClusters(_Expansion):
    """Each connected set of up to `size` qubits, solved once among its mean-field neighbours.

    It needs no iteration and suits low temperatures. The result is one branch, and its `error`
    is widened to cover the distance to the thermal average over all branches.

    Attributes:
        size: The most qubits in a cluster. Size 1 is mean field.
        starts: The starts of the mean-field search, as for `MeanField`.
        seed: Seeds those starts.
        budget: Work that is predicted to take more seconds than this is refused.
        initial: An estimate, or magnetisations, whose branch alone is to be followed.
    """

    @property
    def name(self) -> str:
        return LINKED

    def responder(self, model: QBM) -> None:
        """Leave the response to numerical differences, if the expansion can be trusted."""
        self._trusted_ladder(model)


@dataclass(frozen=True)
class Clusters(_Expansion):
    """Plefka's series summed to all orders inside each connected set of up to `size` qubits.

    Size 1 is free spins and size 2 the quantum Bethe approximation. It suits high and middle
    temperatures. The other options and the result are as for `LinkedClusters`.

    Attributes:
        tolerance: How closely the clusters must agree on m.
        max_iterations: The most Newton steps for one solution.
    """

    control: ClassVar[Control] = Control.SERIES
    _: KW_ONLY
    tolerance: float = 1e-9
    max_iterations: int = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.positive("tolerance", self.tolerance)
        checks.integer("max_iterations", self.max_iterations, 1)

    @property
    def name(self) -> str:
        return RESUMMED

    def _ladder(self, model: QBM) -> Ladder:
        return Ladder(model, self._mean_field(), self.tolerance, self.max_iterations)

    def responder(self, model: QBM) -> tuple[Array, Responder]:
        """Return m, and the map from small extra fields to the change in m."""
        return self._trusted_ladder(model).responder(self.size)

    def offer(self, model: QBM, goal: Goal) -> Offer:
        """Say what the better of both expansions would cost, for `Auto`."""
        require_held(model.layout, goal.observables.strings)
        ladder = Ladder(model, MeanField(seed=goal.seed))
        return Offer(Plefka().cost(model), Climb(ladder, goal).outcome, is_complete=False)
