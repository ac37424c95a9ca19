"""A model's operators in the eigenbasis of its state, where every tensor is a weighted sum."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special

from ..._numerics import PauliSum, boltzmann_weights, signs
from ..._runtime import Array, blas_threads_for, progress, require_memory
from ...core import QBM
from . import batches
from .functions import dense_spectrum

Kernel = Callable[[Array], Array]


def bkm_kernel(gaps: Array) -> Array:
    """The logarithmic mean of two probabilities, over the larger, given the log of their ratio."""
    return np.asarray(special.exprel(-gaps))


def pair_weights(log_probabilities: Array, kernel: Kernel = bkm_kernel) -> Array:
    """Return the weight of each pair of levels in a metric."""
    logs = log_probabilities
    larger = np.maximum.outer(np.exp(logs), np.exp(logs))
    return np.asarray(larger * kernel(np.abs(logs[:, None] - logs)))


class Eigenbasis:
    """The spectrum of one model."""

    def __init__(self, model: QBM) -> None:
        self.levels, self.vectors = dense_spectrum(model)
        self.probabilities, psi, entropy = boltzmann_weights(self.levels)
        self.log_partition = float(psi)
        self.entropy = float(entropy)
        self.log_probabilities = self.levels - self.levels[-1] + np.log(self.probabilities[-1])
        self.strings = model.layout.strings.pauli_sum()
        self._states = np.arange(len(self.levels))

    def traces(self, matrix: Array) -> Array:
        """Return Tr(matrix O) for each parameter's operator O."""
        return self.strings.matrix_traces(matrix)

    @cached_property
    def expectations(self) -> Array:
        """The mean of each parameter's operator."""
        return self.traces((self.vectors * self.probabilities) @ self.vectors.conj().T)

    def weights(self, kernel: Kernel) -> Array:
        """Return the weight of each pair of levels in a metric."""
        return pair_weights(self.log_probabilities, kernel)

    def _centered(self, image: Array) -> Array:
        rotated: Array = self.vectors.conj().T @ image
        rotated[self._states, self._states] -= self.probabilities @ rotated.diagonal()
        return rotated

    def operator(self, term: int, packed: bool = False) -> Array:
        """Return O - <O> for one parameter. `packed` gives its real plus its imaginary part.

        One part is symmetric and the other antisymmetric, so the sum keeps all inner products.
        """
        strings = self.strings
        values = strings.phases[term].conj() * signs(strings.z[[term]], self._states).T
        images = self.vectors[self._states ^ strings.x[term]]
        if packed and not np.iscomplexobj(self.vectors):
            return self._centered((values.real + values.imag) * images)
        rotated = self._centered(values * images)
        return rotated.real + rotated.imag if packed else rotated

    def metric(self, terms: Array, kernel: Kernel = bkm_kernel) -> Array:
        """Return the metric over these parameters."""
        size = len(self.levels) ** 2
        require_memory(
            8.0 * size * (len(terms) + 12),
            f"the metric of {len(terms)} parameters on {self.strings.num_qubits} qubits",
            "choose fewer `terms`, or use bkm_metric_product",
        )
        roots = np.sqrt(self.weights(kernel)).ravel()
        rows = np.empty((len(terms), size))
        roots[roots < 1e-150] = 0
        with blas_threads_for(len(self.levels)):
            for row, term in zip(rows, progress(terms, "metric"), strict=True):
                np.multiply(self.operator(term, packed=True).ravel(), roots, out=row)
        return np.asarray(rows @ rows.T)

    def metric_product(self, direction: Array) -> Array:
        """Return the BKM metric times a direction over all parameters."""
        strings = self.strings
        change = PauliSum(strings.num_qubits, strings.x, strings.z, direction).pruned().matrix()
        return self.covariances(change @ self.vectors)

    def covariances(self, image: Array) -> Array:
        """Return each parameter's BKM covariance with the operator A, given A times the vectors."""
        change = batches.state_changes(self.levels, self.probabilities, self.vectors, image)
        return self.traces(change)
