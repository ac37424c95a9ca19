"""Sampling one model until its errors are small, at one temperature or along a curve."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._numerics import NEAREST_STOPS
from ..._runtime import Array, TooLargeError, largest, require_memory
from ...core import (
    CAPACITY,
    QBM,
    Doubt,
    Outcome,
    Request,
    Result,
    curve_points,
    interpolated,
    temperature_axis,
)
from .results import Evaluator
from .sampling import FEWEST_VECTORS, TraceSampler, empty_store, held_bytes
from .thermal_vectors import ThermalVectors

MAX_QUBITS = 30
ADVICE = "use Auto"
_SETUP_VECTORS = 4
# The spacing of the stops that usually suffices for this error.
_USUAL_SPACING = 0.3
_USUAL_ERROR = 3e-3


class Job:
    """One model and its observables, checked against the limits.

    Measuring a vector costs more than cooling it further, so a long curve is measured at a few
    stops and interpolated.

    Args:
        model: At its lowest temperature.
        request: What else to measure.
        error: The standard error to aim for.
        seed: Seeds the vectors.
        hotter: The rising betas of any other temperatures.
        binds_all: Whether `error` is for the correlations and the energy as well as m.
    """

    def __init__(
        self,
        model: QBM,
        request: Request,
        error: float,
        seed: int | None,
        hotter: Sequence[float] = (),
        binds_all: bool = False,
    ) -> None:
        self.name = f"typicality on {model.num_qubits} qubits"
        if model.num_qubits > MAX_QUBITS:
            raise TooLargeError(f"{self.name} is past the limit of {MAX_QUBITS}", advice=ADVICE)
        self._models, self._factors = curve_points(model, hotter)
        self._axis = temperature_axis(model)
        self._error = error
        self._seed = seed
        self._evaluator = Evaluator(model, request)
        self._binds_all = binds_all
        self.vectors = vectors = ThermalVectors(
            model, self._evaluator.strings, request.orders, error
        )
        working = vectors.working_vectors(len(self._factors))
        require_memory(held_bytes(vectors, working), self.name, ADVICE)
        self.least_seconds = (FEWEST_VECTORS + _SETUP_VECTORS) * vectors.seconds
        self._spent = 0.0

    def _measured(self, sampler: TraceSampler) -> list[Result]:
        models = dict(zip(self._factors.tolist(), self._models, strict=True))
        coldest = self._models[-1]
        results = []
        for place, factor in enumerate(sampler.factors.tolist()):
            model = models.get(factor) or coldest.with_beta(factor * coldest.beta)
            results.append(
                self._evaluator.result(model, self.vectors, sampler.traces(place), factor)
            )
        return results

    def _largest_error(self, result: Result) -> float:
        return self._evaluator.largest_error(result, self._binds_all)

    def _shortfalls(self, sampler: TraceSampler) -> Array:
        """Return each stop's present error over the wanted one."""
        errors = list(map(self._largest_error, self._measured(sampler)))
        return np.asarray(np.divide(errors, self._error))

    def _curve(self, sampler: TraceSampler) -> tuple[list[Result], float]:
        """Return the result at each temperature, and the largest bias of any interpolation."""
        known = {
            result.model.beta: self._described(result, len(samples), len(sampler.low_states))
            for result, samples in zip(self._measured(sampler), sampler.samples, strict=True)
        }
        between = {m.beta: interpolated(m, known) for m in self._models if m.beta not in known}
        known |= {beta: result for beta, (result, _) in between.items()}
        n = self._models[0].num_qubits
        biases = (max(largest(gap.means), gap.scalars[CAPACITY] / n) for _, gap in between.values())
        return [known[model.beta] for model in self._models], max(biases, default=0.0)

    def _started(self, affordable: float) -> TraceSampler:
        """Take the first samples, and again at closer stops while the curve bends between them."""
        rng = np.random.default_rng(self._seed)
        store = empty_store(self.vectors)
        likely = self.vectors.prepare(rng, store)
        spacing = _USUAL_SPACING * min(self._error / _USUAL_ERROR, 1) ** (1 / NEAREST_STOPS)
        fewest = NEAREST_STOPS
        while True:
            stops = self._axis.stops(self._factors, spacing, fewest)
            sampler = TraceSampler(self.vectors, store, stops, rng, affordable)
            sampler.start(likely)
            if len(stops) == len(self._factors) or self._curve(sampler)[1] <= self._error:
                sampler.deflate(self._shortfalls(sampler))
                return sampler
            fewest = 2 * len(stops)

    def results(self, budget: float) -> list[Result]:
        """Sample until the error is reached, or the budget for the coldest alone is spent."""
        affordable = min(budget / self.vectors.seconds, 1e9)
        sampler = self._started(affordable - _SETUP_VECTORS)
        while (ratios := self._shortfalls(sampler)).max() > 1 and sampler.left >= 1:
            rough = np.flatnonzero(ratios > 1)
            wanted = min(len(sampler.samples[k]) for k in rough) * min(ratios.max() ** 2 - 1, 1.0)
            sampler.sample(min(max(math.ceil(wanted), 2), int(sampler.left)), rough)
        self._spent = (affordable - sampler.left) * self.vectors.seconds
        return self._curve(sampler)[0]

    def run(self, budget: float) -> Outcome:
        """Do as `results`, for `Auto`."""
        *hotter, coldest = self.results(budget)
        return Outcome(coldest, "typicality", self._spent, hotter=lambda: hotter)

    def _described(self, result: Result, vectors: int, low_states: int) -> Result:
        reached = self._largest_error(result)
        details = {
            "vectors": vectors,
            "low_states": low_states,
            "precision": self.vectors.dtype.name,
            "largest_standard_error": reached,
            "reached": reached <= self._error,
        }
        doubts = {Doubt.BUDGET: reached} if reached > self._error else {}
        return replace(result.with_student_coverage(), doubts=doubts, details=details)
