"""One sector without diagonalising: Tr(e^K O) = sum_x <v_x|O|v_x>, with v_x = e^(K/2) |x>.

A Chebyshev series gives e^(K/2) on one cache-sized block of basis vectors at a time.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import sparse

from ..._numerics import (
    PartialTrace,
    PauliSum,
    aligned_zeros,
    degree,
    series,
    slices,
    spectral_interval,
    typical_radius,
)
from ..._runtime import Array, checkpoint, series_seconds, thread_count, threaded_map
from ...core import Sectors

_LINE_BYTES = 512


def chebyshev_cost(operator: PauliSum, size: int, observed_flips: int) -> float:
    """Predict the seconds for one sector."""
    products = degree(typical_radius(operator)) * (len(operator.flips) + 2) + 2 * observed_flips
    return series_seconds(products, float(size), operator.is_real)


def chebyshev_memory(operator: PauliSum, size: int, observed_flips: int) -> float:
    """Return the bytes for one sector: the matrix, and the blocks and bands in flight."""
    in_flight = thread_count() * (3 * _LINE_BYTES // 16 + 4 * observed_flips)
    return 16.0 * size * (6 * len(operator.flips) + in_flight)


def sector_matrix(operator: PauliSum, sectors: Sectors, states: Array) -> sparse.csr_array:
    """Return the operator inside one sector."""
    columns = sectors.partners(operator.flips, states).T
    entries = operator.bands(states).T
    keep = (columns >= 0) & (entries != 0)
    starts = np.append(0, np.cumsum(keep.sum(axis=1)))
    return sparse.csr_array((entries[keep], columns[keep], starts), shape=(len(states),) * 2)


class BlockSeries:
    """Applies exp((A - top) / 2) to basis vectors, for a matrix with its spectrum in an interval.

    Attributes:
        top: The upper end of the interval.
        width: The number of vectors in a block.
    """

    def __init__(self, matrix: sparse.csr_array, interval: tuple[float, float]) -> None:
        from . import kernels

        bottom, self.top = interval
        self._size = matrix.shape[0]
        self._dtype = matrix.dtype
        self._radius = (self.top - bottom) / 4
        self._coefficients = series(self._radius)
        doubled = (matrix - (self.top + bottom) / 2 * sparse.eye_array(self._size)) / self._radius
        arrays = doubled.indptr.astype(np.int64), doubled.indices.astype(np.uint32), doubled.data
        is_real = matrix.dtype.kind == "f"
        self._step = partial(kernels.step_real if is_real else kernels.step_complex, *arrays)
        self.width = _LINE_BYTES // matrix.dtype.itemsize

    def apply(self, columns: slice) -> tuple[Array, Array]:
        """Return the images of these basis vectors, and a block of scratch space."""
        # Clenshaw's recurrence needs only two blocks, because the start vectors are sparse.
        both = aligned_zeros(2 * self._size * self.width, self._dtype)
        block, older = both.reshape(2, self._size, self.width)
        ones = np.arange(columns.start, columns.stop), np.arange(columns.stop - columns.start)
        block[ones] = self._coefficients[-1]
        for order in range(len(self._coefficients) - 2, -1, -1):
            checkpoint()
            if order == 0:
                block *= 0.5
            self._step(block.view(float), older.view(float))
            older[ones] += self._coefficients[order]
            block, older = older, block
        return block, older

    def depth_sums(self, block: Array, scratch: Array) -> Array:
        """Return the sums over the vectors of <top - A> and <(top - A)^2>."""
        np.multiply(block, 2, out=scratch)
        self._step(block.view(float), scratch.view(float))
        first = -self._radius * np.vdot(block, scratch).real
        return np.array([first, self._radius**2 * np.vdot(scratch, scratch).real])


def matrix_interval(matrix: sparse.csr_array) -> tuple[float, float]:
    """Enclose the spectrum of a Hermitian matrix."""
    start = np.random.default_rng(0).normal(size=matrix.shape[0]).astype(matrix.dtype)
    return spectral_interval(matrix.dot, start)


def trace_by_series(
    operator: PauliSum, observables: PauliSum, sectors: Sectors, states: Array
) -> PartialTrace:
    """Trace over the sector of `states`."""
    from . import kernels

    matrix = sector_matrix(operator, sectors, states)
    cooling = BlockSeries(matrix, matrix_interval(matrix))
    partners = sectors.partners(observables.flips, states).astype(np.int32)

    def sums_over(columns: slice) -> tuple[Array, Array]:
        block, scratch = cooling.apply(columns)
        bands = np.zeros(partners.shape, dtype=matrix.dtype)
        kernels.bands(partners, block, bands)
        return bands, cooling.depth_sums(block, scratch)

    bands = np.zeros(partners.shape, dtype=matrix.dtype)
    depth_sums = np.zeros(2)
    for more_bands, more_depth in threaded_map(
        sums_over, slices(len(states), cooling.width), "exact"
    ):
        bands += more_bands
        depth_sums += more_depth
    weight = float(bands[0].real.sum())
    depth, depth_square = depth_sums
    return PartialTrace(cooling.top, weight, depth, depth_square, observables.traces(bands, states))
