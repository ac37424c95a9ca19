"""From sampled traces to values with errors."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..._numerics import jackknife_error
from ..._runtime import Array
from ...core import (
    QBM,
    SCALARS,
    Estimate,
    Group,
    Observables,
    Symmetries,
    energy_scale,
    estimate_at,
    moment_rows,
    pauli_sum_of,
    rounding_errors,
    with_observables,
)
from .thermal_vectors import ThermalVectors


class Values(NamedTuple):
    """Every result, or its error.

    Attributes:
        means: In the order of the model's parameters.
        operators: The observables that are operators.
        moments: A row for each order parameter, as in `OrderMoments`.
        scalars: psi without the offset, the energy, the entropy and the heat capacity.
    """

    means: Array
    operators: Array
    moments: Array
    scalars: Array


class Result(NamedTuple):
    """The `values` at one temperature, and their standard `errors`."""

    values: Values
    errors: Values


class Evaluator:
    """Reads the traces of one model and its observables.

    Attributes:
        strings: What the vectors are to be measured in.
    """

    def __init__(self, model: QBM, observables: Observables) -> None:
        self._model = model
        self._observables = observables
        layout = model.layout
        self._places = layout.find(observables.strings)
        extra = np.flatnonzero(self._places < 0)
        self._places[extra] = len(layout) + np.arange(len(extra))
        self.strings = layout.strings.followed_by(observables.strings.select(extra))

    @cached_property
    def _averaged(self) -> Callable[[Array], Array]:
        """Average rows of the strings' means over the symmetries."""
        layout = self._model.layout
        rotations = Symmetries(self._model)
        strings = self.strings.pauli_sum()
        averaging = Group.of(pauli_sum_of(self._model).pruned()).averaging(strings, strings)

        def averaged(rows: Array) -> Array:
            rows = averaging.apply(rows[:, averaging.sources])
            rows[:, : len(layout)] = rotations.average_means(layout, rows[:, : len(layout)])
            return rows

        return averaged

    def result(self, vectors: ThermalVectors, traces: Array, factor: float) -> Result:
        """Evaluate jackknife rows of the traces at this factor of K."""
        model = self._model
        layout = model.layout
        sums = vectors.split(traces / traces[:, :1])
        strings = self._averaged(sums.strings)
        means = strings[:, : len(layout)]

        variances = sums.orders[..., 4] - sums.orders[..., 0] ** 2
        response = factor * model.beta * model.num_qubits * variances
        moments = moment_rows(sums.orders[..., :4], response, self._observables.free_squares)
        m = layout.split(means)[0]
        for number, (axis, shares) in enumerate(self._observables.orders.values()):
            moments[:, number, 0] = m[:, :, axis] @ shares

        psi = factor * vectors.top + np.log(traces[:, 0])
        energy = -means @ model.with_beta(1).parameters
        entropy = psi + factor * model.beta * energy
        capacity = sums.depths[:, 1] - sums.depths[:, 0] ** 2
        operators = self._observables.values(strings[:, self._places])
        rows = means, operators, moments, np.column_stack([psi, energy, entropy, capacity])
        return Result(Values(*(each[0] for each in rows)), Values(*map(jackknife_error, rows)))

    def largest_error(self, result: Result, binds_all: bool) -> float:
        """Return that of m, or with `binds_all` of the correlations and the energy too.

        If symmetry fixes m, the correlations stand in.
        """
        layout = self._model.layout
        values, errors = result
        has_m = layout.split(values.means)[0].any()
        of_means = (
            layout.split(errors.means)[0] if has_m and not binds_all else errors.means
        ).max()
        if binds_all:
            of_means = max(of_means, errors.scalars[1] / (energy_scale(self._model) or 1))
        of_observables = self._observables.scaled_error(
            errors.operators, values.moments, errors.moments
        )
        return float(max(of_means, of_observables))

    def estimate(self, model: QBM, result: Result, rounding: float, **others: Any) -> Estimate:
        """Describe a result, for the model at its temperature."""
        observables = self._observables
        values, errors = result
        site_noise = model.layout.split(errors.means)[0]
        floors = rounding_errors(model, rounding)
        psi, _, entropy, capacity = values.scalars
        estimate = estimate_at(
            model,
            values.means,
            np.hypot(errors.means, rounding),
            log_partition=model.offset + psi,
            entropy=max(entropy, 0.0),
            heat_capacity=max(capacity, 0.0),
            standard_error=np.maximum(site_noise, 1e-13) * (site_noise > 0),
            other_errors={
                name: math.hypot(error, floors[name])
                for name, error in zip(SCALARS, errors.scalars, strict=True)
            },
            **others,
        )
        operator_errors = np.hypot(errors.operators, rounding * observables.norms)
        moment_floors = rounding * (1 + np.abs(values.moments))
        moment_floors[:, 5] += rounding * model.beta * model.num_qubits * values.moments[:, 1]
        return with_observables(
            estimate,
            observables.by_name(values.operators, values.moments),
            observables.by_name(operator_errors, np.hypot(errors.moments, moment_floors)),
        )
