"""Vectors e^(K/2) r, whose expectations sum to thermal traces."""

from __future__ import annotations

import math

import numpy as np

from ..._numerics import aligned_zeros, best_axes, chebyshev, lanczos, slices, unit_strings
from ..._runtime import Array
from ...core import QBM, pauli_sum_of
from .matrix_free import MatrixFree, product_seconds

_PIECE = 2**16


class ThermalVectors:
    """Applies exp((K - top) / 2) to vectors and measures them, accurately enough for `error`.

    Attributes:
        seconds: The predicted work for one vector.
        rounding: The error that precision and the cut series may leave in an expectation.
    """

    def __init__(self, model: QBM, error: float) -> None:
        operator, n = pauli_sum_of(model).pruned(), model.num_qubits
        axes = best_axes(operator)
        self._operator, strings = (
            operator.with_axes(axes),
            unit_strings(n, model.edges).with_axes(axes),
        )
        self._strings = strings
        self.size, radius = 2**n, chebyshev.typical_radius(self._operator)
        # When cold the error bars come out far below `error`, and double precision keeps them true.
        single_rounding = 1e-6 + 2e-7 * radius + 1e-13 * self.size
        single = single_rounding < error / 50 and n > 12 and (radius < 1.5 * n or n > 24)
        self.rounding = single_rounding if single else 1e-11 + 1e-15 * radius
        kinds = (
            (np.float32, np.float64) if self._operator.is_real else (np.complex64, np.complex128)
        )
        self.dtype = np.dtype(kinds[not single])
        self._tolerance = 2e-7 if single else 1e-13
        terms = chebyshev.degree(radius) * (0.65 if single else 1)
        self.seconds = terms * product_seconds(self._operator, self.dtype) + 2 * product_seconds(
            strings, self.dtype
        )
        self.top = 0.0

    def prepare(self, rng: np.random.Generator) -> None:
        """Find the spectrum's ends, and with them the series."""
        matrix = MatrixFree(self._operator, self.dtype)
        self._observables, step = MatrixFree(self._strings, self.dtype), matrix.doubling_step()

        def product(vector: Array) -> Array:
            out = aligned_zeros(self.size, self.dtype)
            step(vector, out)
            return out

        start = (rng.random(self.size, dtype=np.float32) - 0.5).astype(self.dtype)
        bottom, self.top = chebyshev.spectral_interval(product, start)
        self._series = chebyshev.series((self.top - bottom) / 4, self._tolerance).tolist()
        self._step = matrix.doubling_step((self.top + bottom) / 2, 4 / (self.top - bottom))

    def random(self, seed: int) -> Array:
        """Return a vector of random signs."""
        octets = np.random.default_rng(seed).integers(
            256, size=math.ceil(self.size / 8), dtype=np.uint8
        )
        return 1 - 2 * np.unpackbits(octets)[: self.size].view(np.int8)

    def cooled(self, start: Array) -> Array:
        """Return exp((K - top) / 2) start, by Clenshaw's recurrence."""
        source, vector, older = (aligned_zeros(self.size, self.dtype) for _ in range(3))
        source[:] = start
        np.multiply(source, self._series[-1], out=vector)
        for order in range(len(self._series) - 2, -1, -1):
            if order == 0:
                vector *= 0.5
            self._step(vector, older, self._series[order], source)
            vector, older = older, vector
        return np.asarray(vector)

    def measure(self, vector: Array) -> Array:
        """Return the unnormalised expectations of `h.ravel()`, `w.ravel()` and, last, of 1."""
        return self._observables.expectations(vector)


def overlaps(vectors: Array) -> Array:
    """Return the Gram matrix of the rows, summed in double precision."""
    wide = np.promote_types(vectors.dtype, float)
    pieces = (vectors[:, rows].astype(wide) for rows in slices(vectors.shape[1], _PIECE // 4))
    gram: Array = np.sum([piece.conj() @ piece.T for piece in pieces], axis=0)
    return gram


def orthonormalized(vectors: Array) -> Array:
    """Overwrite the rows with an orthonormal basis of what they span, and return that."""
    for _ in range(2):
        sizes, mixes = np.linalg.eigh(overlaps(vectors))
        keep = sizes > sizes[-1] * max(1e4 * np.finfo(vectors.dtype).eps ** 2, 1e-14)
        mixes = (mixes[:, keep] / np.sqrt(sizes[keep])).T
        for rows in slices(vectors.shape[1], _PIECE // 4):
            vectors[: len(mixes), rows] = mixes @ vectors[:, rows]
        vectors = vectors[: len(mixes)]
    return vectors


def without(basis: Array, vector: Array) -> Array:
    """Project the orthonormal rows of `basis` out of a vector."""
    if len(basis) == 0:
        return vector
    vector = vector.astype(basis.dtype)
    for row in basis:
        lanczos.add_multiple(vector, -lanczos.dot(row, vector), row)
    return vector
