"""From sampled traces to values with errors."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ..._runtime import Array, largest
from ...core import QBM, Group, Request, Result, Symmetries, Values, moment_rows, pauli_sum_of
from .thermal_vectors import ThermalVectors


class Evaluator:
    """Reads the traces of one model and its request.

    Attributes:
        strings: What the vectors are to be measured in.
    """

    def __init__(self, model: QBM, request: Request) -> None:
        self._model = model
        self._request = request
        others, self._places = request.beside(model.layout)
        self.strings = model.layout.strings.followed_by(others)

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

    def result(self, model: QBM, vectors: ThermalVectors, traces: Array, factor: float) -> Result:
        """Evaluate jackknife rows of the traces, for the model at this factor of the coldest K."""
        layout = model.layout
        sums = vectors.split(traces / traces[:, :1])
        strings = self._averaged(sums.strings)
        means = strings[:, : len(layout)]

        variances = sums.orders[..., 4] - sums.orders[..., 0] ** 2
        responses = model.beta * model.num_qubits * variances
        moments = moment_rows(sums.orders[..., :4], responses, self._request.free_squares)
        m = layout.split(means)[0]
        for number, (axis, shares) in enumerate(self._request.orders):
            moments[:, number, 0] = m[:, :, axis] @ shares

        psi = factor * vectors.top + np.log(traces[:, 0])
        energy = model.mean_terms(means)
        capacity = sums.depths[:, 1] - sums.depths[:, 0] ** 2
        scalars = np.column_stack([psi, energy, psi + model.beta * energy, capacity])
        rows = Values(means, scalars, strings[:, self._places], moments)
        rounding = Values.uniform(model, vectors.rounding, rows.map(lambda each: each[0]))
        return Result.sampled(model, rows, rounding)

    def largest_error(self, result: Result, binds_all: bool) -> float:
        """Return that of m, or with `binds_all` of the correlations and the energy too.

        If symmetry fixes m, the correlations stand in.
        """
        assert result.noise is not None
        of_means = largest(result.noise.means)
        if binds_all:
            of_means = result.error(largest)
        elif result.magnetization.any():
            of_means = largest(result.model.layout.split(result.noise.means)[0])
        return max(of_means, result.observed_error(self._request))
