"""The moments of an order parameter M, and its Kubo-Mori square.

The axes are turned so that M is diagonal. It then keeps to the sectors of K, and its powers need
only the diagonal of rho. The Kubo-Mori square is d Tr(M exp(K + f M)) / df at f = 0.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import groupby

import numpy as np
from scipy import sparse

from ..._numerics import Averages, PartialTrace, PauliSum, Spectrum, signs
from ..._runtime import Array
from ...core import Group, Order
from . import enumeration
from .diagonalization import Eigensystems, eigensystems
from .planning import Plan, Route
from .series_traces import BlockSeries, matrix_interval, sector_matrix

_POWERS = np.arange(1, 5)
# Between levels that are closer, a difference of weights is taken from its series.
_NEAR = 1e-3
# Which levels are near is decided afresh for temperatures that lie further apart than this.
_DECADES = 2


class OrderPlan(Plan):
    """The thermal means of M, M^2, M^3 and M^4, and the Kubo-Mori square of M.

    Attributes:
        centre: Is taken off M. At the mean of M, no digits cancel in a variance.
    """

    def __init__(self, operator: PauliSum, order: Order, route: Route) -> None:
        operator = operator.pruned()
        first, second = (order.axis + 1) % 3, (order.axis + 2) % 3
        turned = operator.with_axes((first, second, order.axis))
        if not turned.is_real:
            # This swap also reverses every spin, M included.
            turned = operator.with_axes((second, first, order.axis))
            order = order._replace(shares=-order.shares)
        masks = 1 << np.arange(operator.num_qubits)
        self._order = PauliSum(operator.num_qubits, 0 * masks, masks, order.shares)
        self.centre = 0.0
        self._is_reversed = False
        super().__init__(turned, route, effort=2.5)

    @property
    def _observed_flips(self) -> int:
        return 1

    def _adopt_symmetries(self) -> Group:
        group = Group.of(self.operator, self._order)
        self._is_reversed = group.reverses_order
        return group

    def _averaged(self, values: Array) -> Array:
        if self._is_reversed:
            values[:, [0, 2]] = 0
        return values

    def _values(self, states: Array) -> Array:
        values: Array = self._order.coefficients @ signs(self._order.z, states) - self.centre
        return values

    def _enumerate(self, operator: PauliSum) -> Averages:
        order = enumeration.SplitStrings(self._order)
        centre = self.centre

        def measure(rows: slice, weights: Array) -> Array:
            values = order.values(rows) - centre
            sums = []
            for _ in _POWERS:
                weights = weights * values
                sums.append(weights.sum())
            return np.append(sums, sums[1])

        return enumeration.enumerate_sums(operator, measure)

    def _at_each_factor(
        self, spectrum: Spectrum, factors: Array, scales: Array
    ) -> list[PartialTrace]:
        """Add up the columns after the powers, each times this power of the factor."""
        return [
            trace._replace(values=np.append(trace.values[:4], trace.values[4:] @ factor**scales))
            for trace, factor in zip(spectrum.at(factors), factors, strict=True)
        ]

    def _trace_by_diagonalizing(self, group: Array, weights: Array) -> list[PartialTrace]:
        systems = eigensystems(self.operator, self.sectors, group)
        vectors = systems.vectors
        values = self._values(group.ravel()).reshape(group.shape)
        powers = systems.diagonal_sums(weights[:, None] * values[:, None] ** _POWERS[:, None])
        adjoints = vectors.conj().swapaxes(1, 2)
        rotated = weighted = adjoints @ (values[:, :, None] * vectors)
        if (weights != 1).any():
            weighted = adjoints @ ((weights * values)[:, :, None] * vectors)
        squares = (weighted * rotated.conj()).real
        traces = []
        for _, band in groupby(self.route.factors, lambda f: -math.log10(f) // _DECADES):
            factors = np.array(list(band))
            scaled = Eigensystems(factors[-1] * systems.top, factors[-1] * systems.gaps, vectors)
            columns = np.concatenate([powers, _square_by_level(squares, scaled.gaps)], axis=1)
            spectrum = scaled.spectrum(weights, columns)
            traces += self._at_each_factor(spectrum, factors / factors[-1], np.array([0.0, 2, -1]))
        return traces

    def _trace_by_series(self, states: Array, weights: Array) -> list[PartialTrace]:
        matrix = sector_matrix(self.operator, self.sectors, states)
        values = self._values(states)
        size = len(states)
        # A function of this matrix holds that of K, and below it the derivative along M.
        both = sparse.block_array([[matrix, None], [sparse.diags_array(values), matrix]])
        cooling = BlockSeries(both.tocsr(), matrix_interval(matrix))

        def reader(starts: Array) -> Callable[[Array], Array]:
            factors = weights[starts] * values[starts] ** np.append(range(5), 1)[:, None]
            rows = starts + size * (np.arange(6) == 5)[:, None]
            lanes = np.arange(len(starts))
            return lambda block: np.einsum("sx,sx->s", factors, block[rows, lanes].real)

        if self.route.is_scan:
            return self._at_each_factor(
                cooling.spectrum(weights, reader), self.route.factors, np.array([-1.0])
            )

        def sums_over(starts: Array) -> Array:
            vectors, slopes = cooling.cooled(starts, weights)[0].reshape(2, size, -1)
            diagonal = np.einsum("rk,rk->r", vectors, vectors)
            square = 2 * values @ np.einsum("rk,rk->r", vectors, slopes)
            return np.append(diagonal @ values[:, None] ** np.arange(5), square)

        sums = cooling.total(weights, sums_over)
        return [PartialTrace(cooling.top, sums[0], 0.0, 0.0, sums[1:])]


def _square_by_level(squares: Array, gaps: Array) -> Array:
    """Share out the sum of squares[i, j] (p_i - p_j) / (level i - level j) among the levels.

    Returns:
        For each sector three rows, which go as the powers 0, 2 and -1 of the factor of K.
    """
    steps = gaps[:, None] - gaps[:, :, None]
    is_near = np.abs(steps) < _NEAR
    near = squares * is_near
    far = np.divide(2 * squares, steps, out=np.zeros_like(steps), where=~is_near)
    return np.stack([each.sum(axis=2) for each in (near, -near * steps**2 / 12, far)], axis=1)
