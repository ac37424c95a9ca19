"""Choosing the preparation and the mitigation, by rehearsing each on the device's known noise."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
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

    def among_shallow(self, circuits: ShallowCircuits) -> Choice:
        """Try typical states, and then deeper unitaries while those may gain something."""
        predicted: Iterable[Predicted] = circuits.typical()
        unitaries: Iterable[GibbsCircuit] = circuits.unitaries()
        goal = self.truth
        if goal is None:
            # A converged expansion stands in for the truth, or else the deepest unitary.
            predicted = list(predicted)
            if predicted and (predicted[0].has_converged or circuits.kind == "typical"):
                # The fewer the gates, the better the expansion knows their bias.
                plainest = min(predicted, key=lambda each: len(each.states.bonds))
                goal = self._listed(self.model.layout.join(*plainest.corrected))
            else:
                unitaries = list(unitaries)
                goal = self._listed(noiseless_means(unitaries[-1]))
        for typical in predicted:
            self._try_shallow(typical.states, goal)
            if self._is_good_enough():
                return self._best()
        for unitary in unitaries:
            harm = self._try_shallow(unitary, goal)
            if self._is_good_enough() or harm > self._least_rank:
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

    def _try_shallow(self, gibbs: Shallow, goal: Quantities) -> float:
        """Rehearse circuits that may win, and return the least harm that the device does them."""
        means = noiseless_means(gibbs)
        ideal = self._listed(means)
        if self._distance(ideal, goal).size > self._least_rank:
            return 0.0
        experiment_with = self.bench.compiled(gibbs)
        simulation = or_refusal(self.bench.simulated, experiment_with(None))
        rehearsals = self._try(experiment_with, simulation, means, goal)
        return min((self._distance(each, ideal).size for each in rehearsals), default=0.0)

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
        for mitigation in self._mitigations(experiment_with(None).gibbs):
            if found:
                first = found[0]
                if first.values[0] @ ideal < _LEAST_SURVIVING * ideal @ ideal:
                    break
                least_noise = _NOISE_OF_ZNE * rms(self._distance(first, goal).noise)
                if mitigation == "zne" and least_noise > self._least_rank:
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

    def _best(self) -> Choice:
        """Return the best choice, with what is known of its errors."""
        best = min(self._choices, key=lambda choice: choice.rank)
        if self.truth is None:
            return best._replace(distance=None)
        outlook = Outlook(self.truth, best.rehearsal)
        error = best.distance and best.distance.of_terms()
        experiment = replace(best.experiment, outlook=outlook, predicted_error=error)
        return best._replace(experiment=experiment)
