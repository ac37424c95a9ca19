"""Choosing the preparation and the mitigation, by rehearsing each on the device's known noise."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._runtime import Array, Refusal, UnsupportedError, or_refusal
from ...core import QBM, Request, rms
from .bench import Bench
from .experiment import Experiment
from .outlook import Distance, Outlook, Quantities
from .preparation import (
    GibbsCircuit,
    GivenCircuits,
    Predicted,
    Preparation,
    Shallow,
    ShallowCircuits,
    TypicalStates,
    noiseless_means,
)
from .simulation import Simulation

# Nothing more is tried once the error is this near to its noise.
_GOOD_ENOUGH = 1.2
_NEGLIGIBLE_BIAS = 1e-3
# A costlier choice has to promise so much more.
_MARGIN = 1.03
# Gate mitigation holds to first order. With less of the signal left, it would hide a broken state.
_LEAST_SURVIVING = 2 / 3
# Extrapolation adds two readings with the weights 1.5 and -0.5.
_NOISE_OF_ZNE = math.hypot(1.5, 0.5)


class Choice(NamedTuple):
    """A way to measure. If it can be simulated, it has a rehearsal and a distance from the goal."""

    experiment: Experiment
    simulation: Simulation | Refusal
    rehearsal: Quantities | None = None
    distance: Distance | None = None

    @property
    def rank(self) -> float:
        """The smaller, the better."""
        if self.distance is None:
            return math.inf
        is_gate_mitigation = self.experiment.mitigation in ("rescale", "zne")
        is_deep = self.experiment.two_qubit_gates > 0
        return float(self.distance.size * _MARGIN ** (is_deep + is_gate_mitigation))


@dataclass
class Chooser:
    """Finds the way of measuring one model whose rehearsal comes nearest to the truth.

    Attributes:
        model: What to measure.
        request: The observables, which count as much as m, the correlations and the energy.
        truth: A classical solution, if there is one.
        mitigation: As in `Measured`.
        bench: Compiles and simulates the circuits.
    """

    model: QBM
    request: Request
    truth: Quantities | None
    mitigation: str | None
    bench: Bench
    _choices: list[Choice] = field(default_factory=list)
    _harms: dict[Shallow, float] = field(default_factory=dict)

    def among_shallow(self, circuits: ShallowCircuits) -> Choice:
        """Try typical states, and then deeper unitaries while those may gain something."""
        predicted: Iterable[Predicted] = circuits.typical()
        trained: list[GibbsCircuit] = []
        goal = self.truth
        if goal is None:
            # A converged expansion stands in for the truth, or else the deepest unitary.
            predicted = list(predicted)
            if predicted and (predicted[0].has_converged or circuits.kind == "typical"):
                # The fewer the gates, the better the expansion knows their bias.
                plainest = min(predicted, key=lambda each: len(each.states.bonds))
                goal = self._listed(self.model.layout.join(*plainest.corrected))
            else:
                trained = list(circuits.unitaries())
                goal = self._listed(noiseless_means(trained[-1]))
        is_warm = False
        for typical in predicted:
            is_warm = typical.has_converged
            self._try_shallow(typical.states, goal)
            if self._is_good_enough():
                return self._best()
        if is_warm and self._loss_of_cutting(circuits.unlinked_edges(), goal) > self._least_rank:
            return self._best()
        for unitary in trained or circuits.unitaries(partial(self._is_too_deep, goal=goal)):
            self._try_shallow(unitary, goal)
            if self._is_good_enough() or self._harms.get(unitary, 0.0) > self._least_rank:
                break
        return self._best()

    def for_given(self, circuits: GivenCircuits) -> Choice:
        """Choose only the mitigation."""
        experiment_with = self.bench.compiled(circuits)
        plain = experiment_with(None)
        simulation = or_refusal(self.bench.simulated, plain)
        ideal = np.full(len(self.model.layout), np.nan)
        if isinstance(simulation, Simulation):
            ideal = simulation.without_noise().rehearsal(plain).values.means
            circuits = replace(circuits, magnetization=self.model.layout.split(ideal)[0])
        self._try(
            lambda mitigation: replace(experiment_with(mitigation), gibbs=circuits),
            simulation,
            ideal,
            self.truth or self._listed(ideal),
        )
        return self._best()

    def _listed(self, means: Array) -> Quantities:
        return Quantities.of_means(self.model, means, self.request)

    def _distance(self, found: Quantities, goal: Quantities) -> Distance:
        return Distance.between(found, goal, self.model, self.request)

    @property
    def _least_rank(self) -> float:
        return min((choice.rank for choice in self._choices), default=math.inf)

    def _is_good_enough(self) -> bool:
        best = min(self._choices, key=lambda choice: choice.rank, default=None)
        if best is None or best.distance is None:
            return False
        floor = math.hypot(rms(best.distance.noise), _NEGLIGIBLE_BIAS)
        return best.distance.size <= _GOOD_ENOUGH * floor

    def _loss_of_cutting(self, edges: Array, goal: Quantities) -> float:
        """Return how far the goal moves if the two ends of each of these edges are independent."""
        m, correlations, long = self.model.layout.split(goal.values[0].copy())
        first, second = m[self.model.edges[edges].T]
        correlations[edges] = first[:, :, None] * second[:, None, :]
        return self._distance(
            self._listed(self.model.layout.join(m, correlations, long)), goal
        ).size

    def _try_shallow(self, gibbs: Shallow, goal: Quantities) -> None:
        """Rehearse circuits that may win."""
        if self._distance(self._listed(noiseless_means(gibbs)), goal).size <= self._least_rank:
            self._rehearse(gibbs, goal)

    def _is_too_deep(self, gibbs: GibbsCircuit, seconds: float, goal: Quantities) -> bool:
        """Tell whether the noise alone rules these gates out, if that takes fewer seconds."""
        if gibbs not in self._harms:
            self._rehearse(gibbs, goal, seconds)
        return self._harms.get(gibbs, 0.0) > self._least_rank

    def _rehearse(self, gibbs: Shallow, goal: Quantities, seconds: float = math.inf) -> None:
        """Add the circuits' choices, and note the least harm that the device does them."""
        means = noiseless_means(gibbs)
        experiment_with = self.bench.compiled(gibbs)
        simulation = or_refusal(self.bench.simulated, experiment_with(None))
        if isinstance(simulation, Refusal) or simulation.chances.seconds <= seconds:
            rehearsals = self._try(experiment_with, simulation, means, goal)
            harms = (self._distance(each, self._listed(means)).size for each in rehearsals)
            self._harms[gibbs] = min(harms, default=0.0)

    def _mitigations(self, gibbs: Preparation) -> Iterator[str | None]:
        if self.mitigation != "auto":
            yield self.mitigation
            return
        yield "readout"
        if isinstance(gibbs, TypicalStates):
            yield "rescale"
        yield "zne"

    def _try(
        self,
        experiment_with: Callable[[str | None], Experiment],
        simulation: Simulation | Refusal,
        ideal: Array,
        goal: Quantities,
    ) -> list[Quantities]:
        """Add a choice for each mitigation that may win, and return their rehearsals."""
        found: list[Quantities] = []
        gibbs = experiment_with(None).gibbs
        for mitigation in self._mitigations(gibbs):
            if found:
                first = found[0]
                if first.values[0] @ ideal < _LEAST_SURVIVING * ideal @ ideal:
                    break
                if mitigation == "zne" and not self._needs_zne(gibbs, first, ideal, goal):
                    break
            try:
                experiment = experiment_with(mitigation)
            except UnsupportedError:
                # Not every vendor's gates can be folded.
                if mitigation == "zne" != self.mitigation:
                    break
                raise
            result = (
                simulation
                if isinstance(simulation, Refusal)
                else or_refusal(simulation.rehearsal, experiment)
            )
            if isinstance(result, Refusal):
                self._choices.append(Choice(experiment, result))
                break
            rehearsal = Quantities.of(result, self.request)
            found.append(rehearsal)
            distance = self._distance(rehearsal, goal)
            self._choices.append(Choice(experiment, simulation, rehearsal, distance))
        return found

    def _needs_zne(
        self, gibbs: Preparation, plain: Quantities, ideal: Array, goal: Quantities
    ) -> bool:
        """Tell whether a flawless extrapolation would win, by a margin for its further circuits."""
        noise = _NOISE_OF_ZNE * rms(self._distance(plain, goal).noise)
        if isinstance(gibbs, GibbsCircuit):
            # What it does for this depth also tells whether a deeper one can win.
            return noise <= self._least_rank
        bias = self._distance(self._listed(ideal), goal).size
        return math.hypot(noise, bias) * _MARGIN**3 <= self._least_rank

    def _best(self) -> Choice:
        """Return the best choice, with what is known of its errors."""
        best = min(self._choices, key=lambda choice: choice.rank)
        if self.truth is None:
            return best._replace(distance=None)
        outlook = Outlook(self.truth, best.rehearsal)
        error = best.distance and best.distance.of_terms()
        experiment = replace(best.experiment, outlook=outlook, predicted_error=error)
        return best._replace(experiment=experiment)
