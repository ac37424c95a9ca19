"""Ranking preparations, depths and mitigations by their predicted error."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._runtime import Refusal, TooLargeError
from ...core import QBM, Estimate, Symmetries, is_product, rms
from .noise_forecast import NoiseForecast
from .preparation import (
    GibbsCircuit,
    Moments,
    Predicted,
    Preparation,
    Trainer,
    TypicalExpansion,
    bond_strengths,
    distances_from_branches,
)

STARTS = 4
_MAX_LAYERS = 4
_TRAINING_SECONDS = 12.0
_SETTLED_GAIN = 3e-4
# No unitary is trained where typical states come this near to the least possible error.
_GOOD_ENOUGH = 1.3
_NEGLIGIBLE_BIAS = 1e-3
# A costlier choice has to promise so much more.
_MARGIN = 1.03
_PAIR_FLIP_GATES = 1.7


class Candidate(NamedTuple):
    """A way to measure, with its circuits' predicted RMS bias and its whole predicted error.

    Where nothing could judge the bias, it is a guess, and often far too small.
    """

    gibbs: Preparation
    mitigation: str | None
    bias: float
    error: float
    is_guess: bool


@dataclass
class Chooser:
    """The options of `Measured` that leave room for a choice, on one model and device.

    Attributes:
        model: What to measure.
        forecast: The device.
        preparation: As in `Measured`.
        layers: As in `Measured`.
        mitigation: As in `Measured`.
        may_swap: Whether a bond may have a gate although it lies on no coupler.
        seed: Seeds the training and the bit strings.
    """

    model: QBM
    forecast: NoiseForecast
    preparation: str | None
    layers: int | None
    mitigation: str | None
    may_swap: bool
    seed: int

    def ranked(self) -> list[Candidate]:
        """Return the candidates, best first."""
        candidates = []
        if self.preparation != "unitary":
            for typical in self._typical:
                candidates += self._mitigated(typical.states, typical.bias, _PAIR_FLIP_GATES)
        if self.preparation != "typical" and not self._cannot_be_beaten(candidates):
            gates = 2 if self._trainer.symmetry.is_real else 3
            for gibbs, bias in self._unitaries():
                is_guess = self._judge is None and not is_product(self.model)
                found = self._mitigated(gibbs, bias, gates)
                candidates += [each._replace(is_guess=is_guess) for each in found]

        def rank(candidate: Candidate) -> float:
            extras = candidate.gibbs.layers + (candidate.mitigation in ("rescale", "zne"))
            return float(candidate.error * _MARGIN**extras)

        return sorted(candidates, key=rank)

    def _mitigated(self, gibbs: Preparation, bias: float, gates_per_bond: float) -> list[Candidate]:
        errors = self.forecast.errors(gibbs, gates_per_bond)
        names = [self.mitigation]
        if self.mitigation == "auto":
            names = (
                ["readout", "zne"]
                if isinstance(gibbs, GibbsCircuit)
                else ["readout", "zne", "rescale"]
            )
        return [
            Candidate(gibbs, name, bias, float(np.hypot(bias, errors[name])), False)
            for name in names
        ]

    def _cannot_be_beaten(self, typical: list[Candidate]) -> bool:
        if not typical:
            return False
        best = min(typical, key=lambda candidate: candidate.error)
        floor = min(self.forecast.errors(best.gibbs, 0).values())
        return best.error <= _GOOD_ENOUGH * math.hypot(floor, _NEGLIGIBLE_BIAS)

    def _is_coupled(self, i: int, j: int) -> bool:
        layout = self.forecast.layout
        return self.may_swap or self.forecast.device.are_coupled(layout[i], layout[j])

    @cached_property
    def _typical(self) -> list[Predicted]:
        """Typical states at each allowed depth, or none if they cannot serve and need not."""
        try:
            expansion = TypicalExpansion(self.model, self.seed)
            is_coupled = np.array([self._is_coupled(*bond) for bond in expansion.bonds], dtype=bool)
            if self.preparation == "typical" and self.layers is not None:
                return [expansion.states(is_coupled & bool(self.layers))]
            # A flip that is smaller than its gates' noise would do more harm than good.
            noise = self.forecast.coupler_errors(expansion.bonds)
            is_worth_it = is_coupled & (expansion.flip_sizes() > 2 * noise + _NEGLIGIBLE_BIAS)
            masks = [is_worth_it & False, is_worth_it] if is_worth_it.any() else [is_worth_it]
            return [expansion.states(mask) for mask in masks]
        except Refusal:
            if self.preparation == "typical":
                raise
            return []

    @property
    def _judge(self) -> Predicted | None:
        """Typical states whose expansion has converged. A unitary of a given depth needs none."""
        if self.layers is not None or not self._typical or not self._typical[-1].has_converged:
            return None
        return self._typical[-1]

    @cached_property
    def _trainer(self) -> Trainer:
        bonds = bond_strengths(self.model)
        return Trainer(self.model, rings=False, couplers={b for b in bonds if self._is_coupled(*b)})

    def _trained(self) -> Iterator[GibbsCircuit]:
        """Train deeper circuits while that is quick and gains something."""
        trainer = self._trainer
        bound = -np.inf
        for gibbs in trainer.circuits(STARTS, self.seed):
            yield gibbs
            is_settled = gibbs.log_partition - bound < _SETTLED_GAIN * self.model.num_qubits
            # A long term gains nothing until the light cone spans it.
            is_settled &= 2 * gibbs.layers >= self.model.locality
            if is_settled or gibbs.layers == _MAX_LAYERS or not trainer.layer:
                return
            try:
                if gibbs.layers and trainer.cost(gibbs.layers + 1, STARTS) > _TRAINING_SECONDS:
                    return
            except TooLargeError:
                return
            bound = gibbs.log_partition

    def _unitaries(self) -> list[tuple[GibbsCircuit, float]]:
        """Return each depth with its predicted bias, which is left at 0 for a given depth."""
        if self.layers is not None:
            return [(self._trainer.train(self.layers, STARTS, self.seed), 0.0)]
        trained = list(self._trained())
        values = [all_moments(gibbs) for gibbs in trained]
        # The deepest circuit is no truth either: allow half of what its last layer changed.
        rest = values[-1].less(values[-2]).size / 2 if len(values) > 1 else 0.0
        biases = [math.hypot(each.less(values[-1]).size, rest) for each in values]
        if (judge := self._judge) is not None:
            biases = [_judged(*each, judge) for each in zip(values, biases, strict=True)]
        symmetries = Symmetries(self.model)
        broken = [rms(m - symmetries.average(m)) / math.sqrt(2) for m, _ in values]
        floors = np.maximum(broken, distances_from_branches(trained))
        return list(zip(trained, np.maximum(biases, floors).tolist(), strict=True))


def all_moments(state: Preparation | Estimate) -> Moments:
    """Return m, and the correlations on the edges and of any long terms, end to end."""
    parts = state.correlations, state.long_correlations
    return Moments(
        state.magnetization, np.concatenate([p for p in parts if p is not None], axis=None)
    )


def _judged(values: Moments, guess: float, judge: Predicted) -> float:
    """Move a guess at a bias toward the distance from typical states, if that is resolved."""
    doubt = judge.uncertainty**2 / 4 + judge.states.magnetization_noise**2 / 2
    sites, pairs = judge.corrected
    square = values.less(Moments(sites, pairs.ravel())).size ** 2
    trust = square / (square + 4 * doubt) if doubt else 1.0
    return math.sqrt(trust * max(square - doubt, 0) + (1 - trust) * guess**2)
