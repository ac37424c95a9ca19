"""One sector without diagonalising, by Chebyshev series on cache-sized blocks of basis vectors.

For one temperature, Tr(e^K O) = sum_x <v_x|O|v_x>, with v_x = e^(K/2) |x>. For many, the moments
sum_x <x|O T_k(K)|x> give the trace with any function of K. That takes a longer series, and its sum
cancels down to about one rounding for each state.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from itertools import islice
from typing import TypeAlias

import numpy as np
from scipy import sparse

from ..._numerics import (
    BLOCK_WIDTH,
    PartialTrace,
    PauliSum,
    Spectrum,
    aligned_zeros,
    chebyshev,
    signs,
    slices,
)
from ..._runtime import Array, checkpoint, costs, thread_count, threaded_map
from ...core import Sectors

_LINE_BYTES = 8 * BLOCK_WIDTH
_MOMENT_TOLERANCE = 1e-13
ROUNDING_PER_STATE = 5e-16
Reader: TypeAlias = Callable[[Array], Callable[[Array], Array]]


def chebyshev_cost(
    operator: PauliSum, size: int, vectors: int, observed_flips: int, is_scan: bool
) -> float:
    """Predict the seconds for so many start vectors in one sector."""
    steps = chebyshev.degree(chebyshev.typical_radius(operator) * (2.5 if is_scan else 1))
    products = steps * (len(operator.flips) + 2) + (0 if is_scan else 2 * observed_flips)
    return costs.series_seconds(steps, products, float(size), float(vectors), operator.is_real)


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
    """Applies series in a matrix A, whose spectrum lies in `interval`, to basis vectors.

    Attributes:
        top: The upper end of the interval.
    """

    def __init__(self, matrix: sparse.csr_array, interval: tuple[float, float]) -> None:
        from . import kernels

        self._interval = interval
        bottom, self.top = interval
        self._size = matrix.shape[0]
        self._dtype = matrix.dtype
        self._radius = (self.top - bottom) / 4
        doubled = (matrix - (self.top + bottom) / 2 * sparse.eye_array(self._size)) / self._radius
        arrays = doubled.indptr.astype(np.uint64), doubled.indices.astype(np.uint32), doubled.data
        is_real = matrix.dtype.kind == "f"
        self._step = partial(kernels.step_real if is_real else kernels.step_complex, *arrays)
        self._width = _LINE_BYTES // matrix.dtype.itemsize

    def blocks(self, weights: Array) -> list[Array]:
        """Share out the basis vectors that have a weight among blocks."""
        starts = np.flatnonzero(weights)
        return [starts[lanes] for lanes in slices(len(starts), self._width)]

    def _started(self, starts: Array, amounts: Array) -> tuple[Callable[..., None], Array, Array]:
        """Return the arguments of a Chebyshev recurrence from these multiples of basis vectors."""
        both = aligned_zeros(2 * self._size * self._width, self._dtype)
        block, spare = both.reshape(2, self._size, self._width)
        ones = starts, np.arange(len(starts))
        block[ones] = amounts

        def step(vectors: Array, older: Array, coefficient: float) -> None:
            checkpoint()
            self._step(vectors.view(float), older.view(float))
            older[ones] += coefficient * amounts

        return step, block, spare

    def cooled(self, starts: Array, weights: Array) -> tuple[Array, Array]:
        """Return exp((A - top) / 2) on these vectors times their weights' roots, and scratch."""
        recurrence = self._started(starts, np.sqrt(weights[starts]))
        return chebyshev.clenshaw(chebyshev.series(self._radius), *recurrence)

    def depth_sums(self, block: Array, scratch: Array) -> Array:
        """Return the sums over the vectors of <top - A> and <(top - A)^2>."""
        np.multiply(block, 2, out=scratch)
        self._step(block.view(float), scratch.view(float))
        first = -self._radius * np.vdot(block, scratch).real
        return np.array([first, self._radius**2 * np.vdot(scratch, scratch).real])

    def spectrum(self, weights: Array, reader: Reader) -> Spectrum:
        """Sum the moments over the start vectors.

        Args:
            weights: Of the basis vectors.
            reader: For some start vectors, returns the function that takes a block of their
                images to the weighted sums for the identity and for each operator.
        """
        count = len(chebyshev.series(2 * self._radius, _MOMENT_TOLERANCE / weights.sum())) + 2

        def moments(starts: Array) -> Array:
            blocks = chebyshev.polynomials(*self._started(starts, np.ones(len(starts))))
            return np.array(list(map(reader(starts), islice(blocks, count))))

        total = reduce(np.add, threaded_map(moments, self.blocks(weights), "exact"))
        return chebyshev.spectrum_of(total, self._interval)


def matrix_interval(matrix: sparse.csr_array) -> tuple[float, float]:
    """Enclose the spectrum of a Hermitian matrix."""
    start = np.random.default_rng(0).normal(size=matrix.shape[0]).astype(matrix.dtype)
    return chebyshev.spectral_interval(matrix.dot, start)


def trace_by_series(
    operator: PauliSum, observables: PauliSum, sectors: Sectors, states: Array, weights: Array
) -> PartialTrace:
    """Sum over the `states` of one sector, with these weights."""
    from . import kernels

    matrix = sector_matrix(operator, sectors, states)
    cooling = BlockSeries(matrix, matrix_interval(matrix))
    partners = sectors.partners(observables.flips, states).astype(np.int32)

    def sums_over(starts: Array) -> tuple[Array, Array]:
        block, scratch = cooling.cooled(starts, weights)
        bands = np.zeros(partners.shape, dtype=matrix.dtype)
        kernels.bands(partners, block, bands)
        return bands, cooling.depth_sums(block, scratch)

    bands = np.zeros(partners.shape, dtype=matrix.dtype)
    depth_sums = np.zeros(2)
    for more_bands, more_depth in threaded_map(sums_over, cooling.blocks(weights), "exact"):
        bands += more_bands
        depth_sums += more_depth
    weight = float(bands[0].real.sum())
    depth, depth_square = depth_sums
    return PartialTrace(cooling.top, weight, depth, depth_square, observables.traces(bands, states))


def spectrum_by_moments(
    operator: PauliSum, observables: PauliSum, sectors: Sectors, states: Array, weights: Array
) -> Spectrum:
    """Do as `trace_by_series`, for every temperature up to that of `operator`."""
    matrix = sector_matrix(operator, sectors, states)
    zero = np.zeros(1, dtype=np.int64)
    strings = PauliSum(operator.num_qubits, zero, zero, np.ones(1)).followed_by(observables)

    def reader(starts: Array) -> Callable[[Array], Array]:
        """A string joins a start vector to one entry of its image."""
        rows = sectors.partners(strings.x, states[starts])
        factors = signs(strings.z, states[starts]) * weights[starts] * (rows >= 0)
        factors = factors * (strings.coefficients * strings.phases.conj())[:, None]
        lanes = np.arange(len(starts))
        return lambda block: np.einsum("sx,sx->s", factors, block[rows, lanes]).real

    return BlockSeries(matrix, matrix_interval(matrix)).spectrum(weights, reader)
