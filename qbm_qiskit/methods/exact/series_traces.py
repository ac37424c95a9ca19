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

from ..._numerics import PartialTrace, PauliSum, Spectrum, aligned_zeros, chebyshev, signs, slices
from ..._runtime import Array, checkpoint, costs, spread_map, thread_count
from ...core import Sectors

_MOMENT_TOLERANCE = 1e-13
ROUNDING_PER_STATE = 5e-16
Reader: TypeAlias = Callable[[Array], Callable[[Array], Array]]


def chebyshev_cost(
    operator: PauliSum, size: int, vectors: int, observed_flips: int, is_scan: bool
) -> float:
    """Predict the seconds for so many start vectors in one sector."""
    steps = chebyshev.degree(chebyshev.typical_radius(operator) * (2.5 if is_scan else 1))
    products = steps * (len(operator.flips) + 2) + (0 if is_scan else observed_flips)
    return costs.series_seconds(steps, products, float(size), float(vectors), operator.is_real)


def chebyshev_memory(operator: PauliSum, size: int, observed_flips: int) -> float:
    """Return the bytes for one sector: the matrix, the partners of its states, and the blocks."""
    return 16.0 * size * (6 * len(operator.flips) + 3 * observed_flips + 24 * thread_count())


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
        self._series = chebyshev.series(self._radius)
        twice = (matrix - (self.top + bottom) / 2 * sparse.eye_array(self._size)) / self._radius
        self._arrays = twice.indptr.astype(np.uint64), twice.indices.astype(np.uint32), twice.data
        self._width = kernels.block_width(self._size)
        self._is_complex = matrix.dtype.kind == "c"

    def total(self, weights: Array, sums_over: Callable[[Array], Array]) -> Array:
        """Share out the basis vectors that have a weight among blocks, and add up their sums."""
        starts = np.flatnonzero(weights)
        per_block = self._width // (1 + self._is_complex)
        blocks = [starts[lanes] for lanes in slices(len(starts), per_block)]
        return reduce(np.add, spread_map(sums_over, blocks, "exact"))

    def _step(self, starts: Array, amounts: Array) -> Callable[[Array, Array, float], None]:
        """Return the step of a Chebyshev recurrence from these multiples of basis vectors."""
        from . import kernels

        kernel = partial(kernels.product(self._width, self._is_complex), *self._arrays)

        def step(vectors: Array, older: Array, coefficient: float) -> None:
            checkpoint()
            kernel(starts, amounts, vectors, older, coefficient)

        return step

    def _started(self, starts: Array, amounts: Array) -> tuple[Callable[..., None], Array, Array]:
        """Return `_step`, the block of its start vectors, and a block of zeros."""
        block, spare = aligned_zeros(2 * self._size * self._width, float).reshape(2, self._size, -1)
        block.view(self._dtype)[starts, np.arange(len(starts))] = amounts
        return self._step(starts, amounts), block, spare

    def cooled(self, starts: Array, weights: Array) -> tuple[Array, Array]:
        """Return exp((A - top) / 2) on these vectors times their weights' roots, and scratch.

        Both hold any complex numbers as pairs.
        """
        return chebyshev.clenshaw(self._series, *self._started(starts, np.sqrt(weights[starts])))

    def string_traces(
        self, strings: PauliSum, partners: Array, states: Array, weights: Array
    ) -> tuple[Array, Array]:
        """Return the traces with exp(A - top) of each string, and of top - A and its square.

        Row f of `partners` has the places of the `states` that `strings.flips[f]` leads to.
        """
        from . import kernels

        order = np.argsort(strings.x, kind="stable")
        bounds = np.append(np.searchsorted(strings.x[order], strings.flips), len(order))
        parts = (strings.phases.imag != 0).astype(np.uint8)
        layout = bounds, strings.z[order], parts[order], partners, states

        def sums_over(starts: Array) -> Array:
            block, scratch = self.cooled(starts, weights)
            sums = kernels.string_sums(self._width, self._is_complex)(*layout, block)
            np.multiply(block, 2, out=scratch)
            self._step(starts, weights[starts])(block, scratch, 0.0)
            return np.append(sums, [np.vdot(block, scratch), np.vdot(scratch, scratch)])

        sums = self.total(weights, sums_over)
        # The entries below the diagonal add as much as those above it.
        factors = np.where(strings.x == 0, 1, 2) * (strings.phases.real - strings.phases.imag)
        traces = strings.coefficients * factors * sums[np.argsort(order)]
        return traces, sums[-2:] * [-self._radius, self._radius**2]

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
            read = reader(starts)
            return np.array([read(block.view(self._dtype)) for block in islice(blocks, count)])

        return chebyshev.spectrum_of(self.total(weights, moments), self._interval)


def matrix_interval(matrix: sparse.csr_array) -> tuple[float, float]:
    """Enclose the spectrum of a Hermitian matrix."""
    start = np.random.default_rng(0).normal(size=matrix.shape[0]).astype(matrix.dtype)
    return chebyshev.interval_around(chebyshev.spectral_ends(matrix.dot, start))


def _after_identity(strings: PauliSum) -> PauliSum:
    zero = np.zeros(1, dtype=np.int64)
    return PauliSum(strings.num_qubits, zero, zero, np.ones(1)).followed_by(strings)


def trace_by_series(
    operator: PauliSum, observables: PauliSum, sectors: Sectors, states: Array, weights: Array
) -> PartialTrace:
    """Sum over the `states` of one sector, with these weights."""
    matrix = sector_matrix(operator, sectors, states)
    cooling = BlockSeries(matrix, matrix_interval(matrix))
    strings = _after_identity(observables)
    partners = sectors.partners(strings.flips, states).astype(np.int32)
    traces, (depth, depth_square) = cooling.string_traces(strings, partners, states, weights)
    return PartialTrace(cooling.top, traces[0], depth, depth_square, traces[1:])


def spectrum_by_moments(
    operator: PauliSum, observables: PauliSum, sectors: Sectors, states: Array, weights: Array
) -> Spectrum:
    """Do as `trace_by_series`, for every temperature up to that of `operator`."""
    matrix = sector_matrix(operator, sectors, states)
    strings = _after_identity(observables)

    def reader(starts: Array) -> Callable[[Array], Array]:
        """A string joins a start vector to one entry of its image."""
        rows = sectors.partners(strings.x, states[starts])
        factors = signs(strings.z, states[starts]) * weights[starts] * (rows >= 0)
        factors = factors * (strings.coefficients * strings.phases.conj())[:, None]
        lanes = np.arange(len(starts))
        return lambda block: np.einsum("sx,sx->s", factors, block[rows, lanes]).real

    return BlockSeries(matrix, matrix_interval(matrix)).spectrum(weights, reader)
