"""The moments of an order parameter M, and its Kubo-Mori square.

The axes are turned so that M is diagonal. It then keeps to the sectors of K, and its powers need
only the diagonal of rho. The Kubo-Mori square is d Tr(M exp(K + f M)) / df at f = 0.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from ..._numerics import Averages, PartialTrace, PauliSum, kubo_mori_weights, signs, slices
from ..._runtime import Array, threaded_map
from ...core import Order
from . import enumeration
from .diagonalization import sector_spectra
from .planning import Plan
from .series_traces import BlockSeries, matrix_interval, sector_matrix

_POWERS = np.arange(1, 5)


class OrderPlan(Plan):
    """The thermal means of M, M^2, M^3 and M^4, and the Kubo-Mori square of M.

    Attributes:
        centre: Is taken off M. At the mean of M, no digits cancel in a variance.
    """

    def __init__(self, operator: PauliSum, order: Order, route: str = "auto") -> None:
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
        super().__init__(turned, 1, route, effort=2.5)

    def _values(self, states: Array) -> Array:
        values: Array = self._order.coefficients @ signs(self._order.z, states) - self.centre
        return values

    def _enumerate(self) -> Averages:
        order = enumeration.SplitStrings(self._order)

        def measure(rows: slice, weights: Array) -> Array:
            values = order.values(rows) - self.centre
            sums = []
            for _ in _POWERS:
                weights = weights * values
                sums.append(weights.sum())
            return np.append(sums, sums[1])

        return enumeration.enumerate_sums(self.operator, measure)

    def _trace_by_diagonalizing(self, group: Array) -> PartialTrace:
        spectra = sector_spectra(self.operator, self.sectors, group)
        vectors = spectra.vectors
        values = self._values(group.ravel()).reshape(*group.shape, 1)
        diagonal = np.abs(vectors) ** 2 @ spectra.weights[:, :, None]
        powers = (diagonal * values**_POWERS).sum(axis=(0, 1))
        rotated = vectors.conj().swapaxes(1, 2) @ (values * vectors)
        square = np.vdot(np.abs(rotated) ** 2, kubo_mori_weights(-spectra.gaps, spectra.weights))
        return spectra.partial_trace(np.append(powers, square))

    def _trace_by_series(self, states: Array) -> PartialTrace:
        matrix = sector_matrix(self.operator, self.sectors, states)
        values = self._values(states)
        size = len(states)
        # A function of this matrix holds that of K, and below it the derivative along M.
        both = sparse.block_array([[matrix, None], [sparse.diags_array(values), matrix]])
        cooling = BlockSeries(both.tocsr(), matrix_interval(matrix))

        def sums_over(columns: slice) -> Array:
            vectors, slopes = cooling.apply(columns)[0].view(float).reshape(2, size, -1)
            diagonal = np.einsum("rk,rk->r", vectors, vectors)
            square = 2 * values @ np.einsum("rk,rk->r", vectors, slopes)
            return np.append(diagonal @ values[:, None] ** np.arange(5), square)

        sums = sum(threaded_map(sums_over, slices(size, cooling.width), "exact"), np.zeros(6))
        return PartialTrace(cooling.top, sums[0], 0.0, 0.0, sums[1:])
