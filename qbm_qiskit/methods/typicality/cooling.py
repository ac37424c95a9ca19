"""Chebyshev series for exp(f (K - top) / 2) on one vector, for one factor f or for several."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from itertools import count, zip_longest
from typing import TypeAlias

import numpy as np

from ..._numerics import aligned_zeros, chebyshev, slices
from ..._runtime import Array
from .matrix_free import MatrixFree

Step: TypeAlias = Callable[..., None]
# So many polynomials are kept at a time, and added to all the results in one pass.
KEPT_POLYNOMIALS = 8


class Cooling:
    """Cools vectors, and differentiates that along an order parameter M.

    Args:
        matrix: K.
        interval: Encloses its spectrum.
        template: A vector of the size and type to work in.
        tolerance: Where to cut the series.
    """

    def __init__(
        self, matrix: MatrixFree, interval: tuple[float, float], template: Array, tolerance: float
    ) -> None:
        bottom, top = interval
        self._radius = (top - bottom) / 4
        self._step = matrix.doubling_step((top + bottom) / 2, 1 / self._radius)
        self._size = template.size
        self._dtype = template.dtype
        self._tolerance = tolerance

    def _zeros(self, rows: int) -> Array:
        return aligned_zeros(rows * self._size, self._dtype).reshape(rows, -1)

    def _series(self, factor: float) -> list[float]:
        return list(chebyshev.series(factor * self._radius, self._tolerance).tolist())

    def cooled(self, start: Array, factors: Array) -> Array:
        """Return a row for each factor."""
        if len(factors) == 1:
            return deque(self._clenshaw(start, self._series(factors[0])), maxlen=1)[0][None]
        return self._summed(self._polynomials(start), factors)

    def slopes(self, start: Array, factors: Array, order_step: Step) -> Array:
        """Return the derivatives of `cooled` as f K gains a multiple of M."""
        if len(factors) == 1:
            sums = self._clenshaw_slope(start, self._series(factors[0]), order_step)[None]
        else:
            sums = self._summed(self._polynomial_slopes(start, order_step), factors)
        sums /= factors[:, None]
        return sums

    def _clenshaw(self, start: Array, series: list[float]) -> Iterator[Array]:
        """Yield each vector that K is applied to in Clenshaw's recurrence, and last the result."""
        source, vector, older = (self._zeros(1)[0] for _ in range(3))
        source[:] = start
        np.multiply(source, series[-1], out=vector)
        for order in range(len(series) - 2, -1, -1):
            if order == 0:
                vector *= 0.5
            yield vector
            self._step(vector, older, series[order], source)
            vector, older = older, vector
        yield vector

    def _slope_step(self, vector: Array, slope: Array, older: Array, order_step: Step) -> None:
        """Do to the derivatives what one step of a recurrence does to the vectors."""
        push = self._zeros(1)[0]
        order_step(vector, push)
        self._step(slope, older, 1 / self._radius, push)

    def _clenshaw_slope(self, start: Array, series: list[float], order_step: Step) -> Array:
        slope, older = (self._zeros(1)[0] for _ in range(2))
        orders = range(len(series) - 2, -1, -1)
        for order, vector in zip(orders, self._clenshaw(start, series), strict=False):
            if order == 0:
                slope *= 0.5
            self._slope_step(vector, slope, older, order_step)
            slope, older = older, slope
        return np.asarray(slope)

    def _polynomials(self, start: Array) -> Iterator[Array]:
        """Yield T_0 start, T_1 start and so on. Each is overwritten two steps later."""
        vector, older = self._zeros(2)
        vector[:] = start
        for order in count():
            yield vector
            self._step(vector, older)
            if order == 0:
                older *= 0.5
            vector, older = older, vector

    def _polynomial_slopes(self, start: Array, order_step: Step) -> Iterator[Array]:
        slope, older = self._zeros(2)
        for order, vector in enumerate(self._polynomials(start)):
            yield slope
            self._slope_step(vector, slope, older, order_step)
            if order == 0:
                older *= 0.5
            slope, older = older, slope

    def _summed(self, polynomials: Iterator[Array], factors: Array) -> Array:
        from . import kernels

        real = np.zeros(0, self._dtype).real.dtype
        series = zip_longest(*map(self._series, factors), fillvalue=0.0)
        table = np.array(list(series), dtype=real).T
        sums = self._zeros(len(factors))
        kept = self._zeros(KEPT_POLYNOMIALS)
        for orders in slices(table.shape[1], KEPT_POLYNOMIALS):
            for row in kept[: orders.stop - orders.start]:
                row[:] = next(polynomials)
            # The series of the hotter factors end sooner.
            first = table[:, orders].any(axis=1).argmax()
            amounts = np.ascontiguousarray(table[first:, orders])
            kernels.add_mixtures(amounts, kept.view(real), sums[first:].view(real))
        return sums
