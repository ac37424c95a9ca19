"""Kubo-Mori covariances, from each cooled vector and its exact slope along a push."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ..._numerics import aligned_zeros, jackknife_error
from ..._runtime import Array, largest, require_memory
from ...core import QBM, pauli_sum_of
from ..exact import batches
from .job import ADVICE
from .matrix_free import MatrixFree
from .sampling import TraceSampler, empty_store, held_bytes
from .thermal_vectors import ThermalVectors

# A vector and its slope take three products with each step, and three measurements.
_WORK = 3
_WORKING_VECTORS = 9


class PushedVectors(ThermalVectors):
    """Measures the weight and each row of `readings`, and then the slopes of all those."""

    def __init__(self, model: QBM, push: Array, readings: sparse.csr_array, error: float) -> None:
        strings = model.layout.strings
        used = np.unique(readings.indices)
        operator = strings.pauli_sum(push).pruned()
        super().__init__(model, strings.select(used), (), error, operator)
        self._push_step = MatrixFree(operator.with_axes(self._axes), self.dtype).doubling_step()
        self._readings = readings[:, used]
        self._reach = operator.norm_bound
        self.seconds *= _WORK
        require_memory(held_bytes(self, _WORKING_VECTORS), "this response", ADVICE)

    def _read(self, vector: Array) -> Array:
        sums = self._observables.expectations(vector)
        return np.append(sums[-1], self._readings @ sums[:-1])

    def measure(self, start: Array, factors: Array) -> tuple[Array, Array]:
        vector, slope = self._cooling.cooled_with_slope(start, self._push_step)
        both = np.add(vector, slope, out=aligned_zeros(self.size, self.dtype))
        # A mean is quadratic in the vector, so this difference is its exact slope.
        values, of_slope, of_both = map(self._read, (vector, slope, both))
        return np.append(values, of_both - values - of_slope)[None], vector

    def _covariances(self, sampler: TraceSampler) -> tuple[Array, Array]:
        traces = sampler.traces(0)
        means, slopes = np.split(traces / traces[:, :1], 2, axis=1)
        rows = (slopes - means * slopes[:, :1])[:, 1:]
        return rows[0], jackknife_error(rows) + self.rounding * self._reach

    def covariances(self, rng: np.random.Generator, budget: float) -> Iterator[tuple[Array, Array]]:
        """Yield the covariances and their errors from ever more vectors, for thrice the budget."""
        store = empty_store(self)
        likely = self.prepare(rng, store)
        affordable = min(_WORK * budget / self.seconds, 1e9)
        sampler = TraceSampler(self, store, np.ones(1), rng, affordable)
        sampler.start(likely)
        sampler.deflate(np.array([largest(self._covariances(sampler)[1]) / self._error]))
        yield self._covariances(sampler)
        while sampler.left >= 1:
            sampler.sample(min(len(sampler.samples[0]) // 2, int(sampler.left)), np.arange(1))
            yield self._covariances(sampler)


def exact_covariances(
    model: QBM, push: Array, readings: sparse.csr_array
) -> Iterator[tuple[Array, Array]]:
    """Do the same in the whole basis, which for a few qubits is no more work."""
    strings = model.layout.strings.pauli_sum()
    states = batches.spectra_of(pauli_sum_of(model).matrix()[None])
    changes = batches.flat_changes(states, model.layout.strings.pauli_sum(push).matrix()[None])
    slopes = readings @ (batches.string_basis(strings) @ changes[0]).real
    yield slopes, np.zeros_like(slopes)
