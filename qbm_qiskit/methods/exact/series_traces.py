"""One sector without diagonalising: Tr(e^K O) = sum_x <v_x|O|v_x>, with v_x = e^(K/2) |x>.

A Chebyshev series gives e^(K/2) on one cache-sized block of basis vectors at a time.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..._numerics import (
    PartialTrace,
    PauliSum,
    Sectors,
    aligned_zeros,
    degree,
    series,
    slices,
    spectral_interval,
    typical_radius,
)
from ..._runtime import Array, checkpoint, thread_count, threaded_map

_LINE_BYTES = 512


def chebyshev_cost(operator: PauliSum, size: int, observed_flips: int) -> float:
    """Predict the seconds for one sector."""
    products = degree(typical_radius(operator)) * (len(operator.flips) + 2) + 2 * observed_flips
    return 0.04 + (4.5e-11 if operator.is_real else 8e-11) * products * float(size) ** 2


def chebyshev_memory(operator: PauliSum, size: int, observed_flips: int) -> float:
    """Return the bytes for one sector: the matrix, and the blocks and bands in flight."""
    in_flight = thread_count() * (3 * _LINE_BYTES // 16 + 4 * observed_flips)
    return 16.0 * size * (6 * len(operator.flips) + in_flight)


def sector_matrix(operator: PauliSum, sectors: Sectors, states: Array) -> sparse.csr_array:
    """Return the operator inside one sector."""
    columns, entries = sectors.partners(operator.flips, states).T, operator.bands(states).T
    keep = (columns >= 0) & (entries != 0)
    starts = np.append(0, np.cumsum(keep.sum(axis=1)))
    return sparse.csr_array((entries[keep], columns[keep], starts), shape=(len(states),) * 2)


def trace_by_series(
    operator: PauliSum, observables: PauliSum, sectors: Sectors, states: Array
) -> PartialTrace:
    """Trace over the sector of `states`."""
    from . import kernels

    size = len(states)
    matrix = sector_matrix(operator, sectors, states)
    start = np.random.default_rng(0).normal(size=size).astype(matrix.dtype)
    bottom, top = spectral_interval(matrix.dot, start)
    coefficients = series((top - bottom) / 4)
    doubled = (matrix - (top + bottom) / 2 * sparse.eye_array(size)) * (4 / (top - bottom))
    arrays = doubled.indptr.astype(np.int64), doubled.indices.astype(np.uint32), doubled.data
    flips = np.union1d(observables.flips, operator.flips)
    partners = sectors.partners(flips, states).astype(np.int32)
    step = kernels.step_real if operator.is_real else kernels.step_complex
    width = _LINE_BYTES // matrix.dtype.itemsize

    def bands_of(columns: slice) -> Array:
        # Clenshaw's recurrence needs only two blocks, because the start vectors are sparse.
        block, older = aligned_zeros(2 * size * width, matrix.dtype).reshape(2, size, width)
        ones = np.arange(columns.start, columns.stop), np.arange(columns.stop - columns.start)
        block[ones] = coefficients[-1]
        for order in range(len(coefficients) - 2, -1, -1):
            checkpoint()
            if order == 0:
                block *= 0.5
            step(*arrays, block.view(float), older.view(float))
            older[ones] += coefficients[order]
            block, older = older, block
        bands = np.zeros(partners.shape, dtype=matrix.dtype)
        kernels.bands(partners, block, bands)
        return bands

    bands = np.zeros(partners.shape, dtype=matrix.dtype)
    for part in threaded_map(bands_of, slices(size, width), "exact"):
        bands += part
    values, terms = (
        strings.traces(bands[np.searchsorted(flips, strings.flips)], states)
        for strings in (observables, operator)
    )
    weight = float(bands[0].real.sum())
    return PartialTrace(top, weight, top * weight - terms.sum(), values)
