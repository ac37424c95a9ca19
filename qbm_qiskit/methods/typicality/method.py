"""The `Typicality` method."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..._numerics import jackknife_error
from ..._runtime import Array, TooLargeError, checks, require_budget, require_memory, thread_count
from ...core import (
    QBM,
    Control,
    Estimate,
    Goal,
    Observables,
    ObservingMethod,
    Offer,
    Outcome,
    Symmetries,
    energy_scale,
    estimate_at,
    moment_rows,
    rounding_errors,
    with_observables,
)
from ..exact import Exact
from .matrix_free import SMALLEST_QUBITS
from .sampling import FEWEST_VECTORS, THREADED_PRODUCTS_FROM, TraceSampler, storable_vectors
from .thermal_vectors import ThermalVectors

MAX_QUBITS = 30
_USUAL_BUDGET = 50.0
_LARGEST_DEFAULT_BUDGET = 1800.0
_SETUP_VECTORS = 4
_ADVICE = "use Auto"


@dataclass(frozen=True)
class Typicality(ObservingMethod):
    """True values with error bars, from random vectors r cooled by exp(K/2).

    Tr(O exp K) is the mean of <r|exp(K/2) O exp(K/2)|r> (Sugiura and Shimizu, arXiv:1302.3138).
    When few states carry the weight, those are treated exactly. It takes terms and observables of
    any length, and `solve` raises `TooLargeError` past 30 qubits.

    It samples until every magnetisation's standard error is below `error`, and that of any
    observable below three times that, or until the budget is spent. `details["reached"]` says
    which.

    Args:
        error: The standard error to aim for.
        seed: Seeds the vectors.
        budget: The most predicted seconds to spend. The default is 50, or what the fewest usable
            number of vectors takes, up to half an hour.
    """

    takes_long_terms: ClassVar[bool] = True
    control: ClassVar[Control] = Control.CONTROLLED
    error: float = 3e-3
    seed: int | None = 0
    _: KW_ONLY
    budget: float | None = None

    def __post_init__(self) -> None:
        checks.positive("error", self.error)
        checks.seed(self.seed)
        if self.budget is not None:
            checks.positive("budget", self.budget)

    @property
    def name(self) -> str:
        return "typicality"

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes at most, which is when the model is hot."""
        if model.num_qubits < SMALLEST_QUBITS:
            return Exact().cost(model)
        job = _Job(model, Observables.read(None, model.num_qubits), self.error, self.seed)
        # With the low states set aside, a vector's noise stays below a tenth.
        most_vectors = 200 + min(0.1, 2 ** (-model.num_qubits / 4)) ** 2 / self.error**2
        return min(self._budget_for(job), most_vectors * job.vectors.seconds)

    def offer(self, model: QBM, goal: Goal) -> Offer | None:
        """Say what this model would cost, for `Auto`."""
        if model.num_qubits < SMALLEST_QUBITS:
            return None
        job = _Job(model, goal.observables, goal.sampling_tolerance, goal.seed, binds_all=True)
        return Offer(job.least_seconds, job.run)

    def _budget_for(self, job: _Job) -> float:
        require_budget(job.least_seconds, self.budget or _LARGEST_DEFAULT_BUDGET, job.name, _ADVICE)
        return self.budget or max(_USUAL_BUDGET, job.least_seconds)

    def _observe(self, model: QBM, observables: Observables) -> Estimate:
        if model.num_qubits >= SMALLEST_QUBITS:
            job = _Job(model, observables, self.error, self.seed)
            return job.run(self._budget_for(job)).estimate
        # The whole basis is no more work than a few random vectors.
        details = {
            "vectors": 0,
            "low_states": 2**model.num_qubits,
            "largest_standard_error": 0.0,
            "reached": True,
        }
        exact = Exact().observe(model, observables)
        return replace(exact, standard_error=np.zeros_like(model.h), details=details)


class _Rows(NamedTuple):
    """Every result from all samples, and then without each group of them."""

    means: Array
    operators: Array
    moments: Array
    scalars: dict[str, Array]


class _Job:
    """One model and its observables, checked against the limits.

    The error to aim for is that of m, or with `binds_all` of the correlations and energy too.
    """

    def __init__(
        self,
        model: QBM,
        observables: Observables,
        error: float,
        seed: int | None,
        binds_all: bool = False,
    ) -> None:
        self.name = f"typicality on {model.num_qubits} qubits"
        if model.num_qubits > MAX_QUBITS:
            raise TooLargeError(f"{self.name} is past the limit of {MAX_QUBITS}; {_ADVICE}")
        self._model = model
        self._observables = observables
        self._error = error
        self._seed = seed
        self._binds_all = binds_all
        self._symmetries = Symmetries(model)

        layout = model.layout
        self._places = layout.find(observables.strings)
        extra = np.flatnonzero(self._places < 0)
        self._places[extra] = len(layout) + np.arange(len(extra))
        strings = layout.strings.followed_by(observables.strings.select(extra))
        vectors = ThermalVectors(model, strings, list(observables.orders.values()), error)
        threads = 1 if vectors.size >= THREADED_PRODUCTS_FROM else thread_count()
        held = threads * vectors.working_vectors + storable_vectors(vectors)
        require_memory(held * vectors.size * vectors.dtype.itemsize, self.name, _ADVICE)
        self.vectors = vectors
        self.least_seconds = (FEWEST_VECTORS + _SETUP_VECTORS) * vectors.seconds

    def run(self, budget: float) -> Outcome:
        """Sample until the error is reached or the budget is spent."""
        affordable = min(budget / self.vectors.seconds, 1e9)
        rng = np.random.default_rng(self._seed)
        sampler = TraceSampler(self.vectors, rng, affordable - _SETUP_VECTORS)

        def shortfall() -> float:
            return self._largest_error(self._rows(sampler)) / self._error

        sampler.start(shortfall)
        while (ratio := shortfall()) > 1 and sampler.left >= 1:
            wanted = len(sampler.samples) * min(ratio**2 - 1, 1.0)
            sampler.sample(min(max(math.ceil(wanted), 2), int(sampler.left)))
        seconds = (affordable - sampler.left) * self.vectors.seconds
        return Outcome(self._estimate(sampler), "typicality", seconds)

    def _rows(self, sampler: TraceSampler) -> _Rows:
        model = self._model
        layout = model.layout
        traces = sampler.traces()
        sums = self.vectors.split(traces / traces[:, :1])
        means = self._symmetries.average_means(layout, sums.strings[:, : len(layout)])
        strings = np.hstack([means, sums.strings[:, len(layout) :]])

        variances = sums.orders[..., 4] - sums.orders[..., 0] ** 2
        response = model.beta * model.num_qubits * variances
        moments = moment_rows(sums.orders[..., :4], response, self._observables.free_squares)
        m = layout.split(means)[0]
        for number, (axis, shares) in enumerate(self._observables.orders.values()):
            moments[:, number, 0] = m[:, :, axis] @ shares

        psi = self.vectors.top + np.log(traces[:, 0])
        scalars = {
            "log_partition": psi,
            "energy": np.array([model.energy(*layout.split(row)) for row in means]),
            "entropy": psi - means @ model.parameters,
            "heat_capacity": sums.depths[:, 1] - sums.depths[:, 0] ** 2,
        }
        return _Rows(means, self._observables.values(strings[:, self._places]), moments, scalars)

    def _largest_error(self, rows: _Rows) -> float:
        """Return the largest that is aimed for. If symmetry fixes m, the correlations stand in."""
        m = self._model.layout.split(rows.means)[0]
        of_means = jackknife_error(m if m.any() and not self._binds_all else rows.means).max()
        if self._binds_all:
            of_energy = jackknife_error(rows.scalars["energy"]) / (energy_scale(self._model) or 1)
            of_means = max(of_means, of_energy)
        of_observables = self._observables.scaled_error(
            jackknife_error(rows.operators), rows.moments[0], jackknife_error(rows.moments)
        )
        return float(max(of_means, of_observables))

    def _estimate(self, sampler: TraceSampler) -> Estimate:
        model = self._model
        observables = self._observables
        rows = self._rows(sampler)
        rounding = self.vectors.rounding
        reached = self._largest_error(rows)
        details: dict[str, Any] = {
            "vectors": len(sampler.samples),
            "low_states": len(sampler.low_states),
            "precision": self.vectors.dtype.name,
            "largest_standard_error": reached,
            "reached": reached <= self._error,
        }
        notes = []
        if reached > self._error:
            notes.append(f"the budget ran out at a standard error of {reached:.1e}")
            details["note"] = notes[0]

        noise = jackknife_error(rows.means)
        site_noise = model.layout.split(noise)[0]
        floors = rounding_errors(model, rounding)
        estimate = estimate_at(
            model,
            rows.means[0],
            np.hypot(noise, rounding),
            log_partition=model.offset + rows.scalars["log_partition"][0],
            entropy=max(rows.scalars["entropy"][0], 0.0),
            heat_capacity=max(rows.scalars["heat_capacity"][0], 0.0),
            standard_error=np.maximum(site_noise, 1e-13) * (site_noise > 0),
            other_errors={
                name: math.hypot(jackknife_error(values), floors[name])
                for name, values in rows.scalars.items()
            },
            notes=tuple(notes),
            details=details,
        )
        operator_errors = np.hypot(jackknife_error(rows.operators), rounding * observables.norms)
        moment_floors = rounding * (1 + np.abs(rows.moments[0]))
        moment_floors[:, 5] += rounding * model.beta * model.num_qubits * rows.moments[0, :, 1]
        moment_errors = np.hypot(jackknife_error(rows.moments), moment_floors)
        return with_observables(
            estimate,
            observables.by_name(rows.operators[0], rows.moments[0]),
            observables.by_name(operator_errors, moment_errors),
        )
