"""The `TensorNetwork` method."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ..._runtime import (
    LONGEST_BUDGET,
    Array,
    ConvergenceError,
    UnsupportedError,
    checks,
    or_refusal,
    require_memory,
)
from ...core import (
    PSI,
    QBM,
    SAMPLING_TOLERANCE,
    SERIES_TOLERANCE,
    WHOLE_ENERGY_UNITS,
    Control,
    Goal,
    Offer,
    Outcome,
    Request,
    Results,
    ScanningMethod,
    coupled_edges,
    in_words,
    is_forest,
    read_bases,
    require_model,
)
from .planning import SHAPES, Plan
from .refinement import Aims
from .sampling import Measurement

_SAMPLE_ERROR = 3e-3
_USUAL_BUDGET = 50.0
_BUDGET_FOR_A_NAMED_ERROR = 300.0


@dataclass(frozen=True, kw_only=True)
class TensorNetwork(ScanningMethod):
    """exp(K / 2) as a tensor network, for any couplings on a narrow graph or a warm lattice.

    It is cooled several times, with a rising bond dimension and a shrinking time step. The errors
    come from the change between the last two coolings, and from summing the graph's loops.

    Args:
        error: It refines until every magnetisation and correlation has a smaller error, and any
            observable one below three times this. `details["reached"]` says if it did. The
            default is 1e-4. If none of `error`, `bond` and `budget` is given, a wide lattice also
            stops at an RMS error of 1.5e-3 once the next cooling would be slow.
        bond: The largest bond dimension to use. By default only the budget limits it.
        shape: "chain" lines the qubits up, and takes rings, strips, power laws and terms of any
            length. "graph" follows the couplings, and suits chains, trees and wide lattices. By
            default it is chosen for the model.
        budget: The most predicted seconds to spend. The default is 50, or 300 if `error` or `bond`
            is named. For a model that needs more, it is up to half an hour.
        seed: Seeds `sample`. `solve` draws nothing.
    """

    name = "tensor-network"
    takes_long_terms: ClassVar[bool] = True
    control: ClassVar[Control] = Control.CONTROLLED
    error: float | None = None
    bond: int | None = None
    shape: str | None = None
    budget: float | None = None
    seed: int | None = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bond is not None:
            checks.integer("bond", self.bond, 2)
        checks.choice("shape", self.shape, (None, *SHAPES))

    def _plan(
        self, model: QBM, request: Request | None = None, hotter: Sequence[float] = ()
    ) -> tuple[Plan, float]:
        """Return the plan and its budget."""
        self.require_applicable(model)
        good_rms = 0 if self.error or self.bond or self.budget else SAMPLING_TOLERANCE
        plan = Plan(
            model,
            request or Request.read(None, model.num_qubits),
            SHAPES if self.shape is None else (self.shape,),
            Aims(self.error or SERIES_TOLERANCE, self.bond, good_rms=good_rms),
            self.budget or LONGEST_BUDGET,
            hotter,
        )
        usual = _BUDGET_FOR_A_NAMED_ERROR if self.error or self.bond else _USUAL_BUDGET
        budget = min(max(usual, 4 * plan.least_seconds), LONGEST_BUDGET)
        return plan, self.budget or budget

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes for three or four digits."""
        plan, budget = self._plan(model)
        return min(plan.likely_seconds, budget)

    def offer(self, model: QBM, goal: Goal) -> Offer:
        """Say what this model would cost, for `Auto`."""
        aims = Aims(SERIES_TOLERANCE, good_error=SAMPLING_TOLERANCE, good_rms=SAMPLING_TOLERANCE)
        if goal.tolerance is not None:
            # A tolerance binds the energy more tightly than `error` does.
            aims = Aims(goal.tolerance / WHOLE_ENERGY_UNITS)
        plan = Plan(model, goal.request, SHAPES, aims, goal.budget, goal.hotter)

        def run(seconds: float) -> Outcome:
            *hotter, coldest = plan.refined(seconds).results
            return Outcome(plan.usable(coldest), self.name, plan.spent, hotter=lambda: hotter)

        return Offer(
            plan.least_seconds,
            run,
            likely_seconds=plan.likely_seconds,
            can_resume=True,
            is_coarse=plan.is_coarse,
        )

    def results(self, model: QBM, hotter: Sequence[float], request: Request) -> Results:
        plan, budget = self._plan(model, request, hotter)
        return [or_refusal(plan.usable, each) for each in plan.refined(budget).results]

    def sample(self, model: QBM, shots: int, bases: str | Sequence[str] = "Z") -> Array:
        """Draw independent bit strings from the thermal state, in the chain shape.

        Args:
            model: What to sample.
            shots: How many to draw.
            bases: "X", "Y" or "Z", or one such letter for each qubit, qubit 0 first.

        Returns:
            Bits of shape (shots, n). Column i is qubit i, and 0 stands for the value +1.

        Raises:
            UnsupportedError: The shape is "graph", and the graph is not a line.
            TooLargeError: The graph is too wide for a chain.
            ConvergenceError: The network's means may be off by more than the shots could show.
        """
        require_model(model)
        shots = checks.integer("shots", shots, 1)
        axes = read_bases(bases, model.num_qubits)
        require_memory(1.0 * shots * len(axes), f"{shots} shots", "draw fewer at a time")
        # Bits carry no error, so the network's must hide in their noise.
        measurement = self.measurement(model, max(_SAMPLE_ERROR, 0.5 / math.sqrt(shots)))
        rng = np.random.default_rng(self.seed)
        return measurement.draw(np.broadcast_to(axes, (shots, len(axes))), rng, {})

    def measurement(self, model: QBM, most_error: float = _SAMPLE_ERROR) -> Measurement:
        """Cool a network in a line, for `sample` and for `learn`, which users call instead."""
        method = self
        if not is_made_of_lines(model):
            if self.shape == "graph":
                raise UnsupportedError(
                    "only a line of qubits can be sampled", advice='use shape="chain"'
                )
            method = replace(self, shape="chain")
        plan, budget = method._plan(model)
        (result,), error, network = plan.refined(budget)
        errors = plan.usable(result).errors
        if errors is None or error > max(self.error or 0, most_error):
            raise ConvergenceError(
                ": ".join(
                    [f"these samples' means may be off by {error:.2g}", *in_words(result.doubts)]
                ),
                advice="raise `budget`, or name a larger `error`",
            )
        return Measurement(network, errors.scalars[PSI])


def is_made_of_lines(model: QBM) -> bool:
    """Tell whether the coupled edges form open chains."""
    edges = coupled_edges(model)
    has_junctions = np.bincount(edges.ravel()).max(initial=0) > 2
    return is_forest(edges, model.num_qubits) and not has_junctions
