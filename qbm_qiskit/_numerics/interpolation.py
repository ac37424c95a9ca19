"""Curves against temperature, from their values at a few stops.

A temperature is given by its factor f of the coldest K. Thermal means are smooth in
asinh(f / unit), which follows f while the model is hot and ln f beyond.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._runtime import Array

NEAREST_STOPS = 7
_RIVAL_NODES = 3
_LEAST_PLACE = 0.03
_LEAST_SPAN = 0.3
_TINY = 1e-100


class TemperatureAxis(NamedTuple):
    """The variable to interpolate in. `unit` is the factor at which the model stops being hot."""

    unit: float

    def _places(self, factors: Array) -> Array:
        return np.asarray(np.arcsinh(factors / self.unit))

    def stops(self, factors: Array, spacing: float, fewest: int) -> Array:
        """Return stops for these rising factors, or the factors themselves if they are no more.

        Other polynomials say least of the error in an end interval, so the stops begin one before
        the first factor. But they keep clear of each other and of zero, where slopes drown in
        rounding.
        """
        hottest, last = self._places(factors[[0, -1]])
        bounds = min(_LEAST_PLACE, last / 10), max(last - _LEAST_SPAN, last / 2)
        first = np.clip(hottest - spacing, *bounds)
        count = max(math.ceil((last - first) / spacing) + 1, fewest)
        if count >= len(factors):
            return factors
        # A polynomial strays most near its ends, so the stops are a little closer there.
        even = np.linspace(0, 1, count)
        shares = even - 0.06 * np.sin(2 * np.pi * even)
        stops = self.unit * np.sinh(first + (last - first) * shares)
        stops[-1] = factors[-1]
        return np.asarray(stops)

    def weights(self, stops: Array, factor: float, nearest: int) -> Array:
        """Return what each node adds to the polynomial through the nearest stops, and to its slope.

        `stops` has a row of one or more close factors, its nodes, for each stop.
        """
        nodes = self._places(stops)
        place = self._places(np.array(factor))
        # Counting stops keeps a polynomial from leaning toward the side where they are denser.
        position = np.interp(place, nodes[:, 0], np.arange(len(nodes)))
        first = min(max(math.floor(position - nearest / 2 + 1), 0), len(nodes) - nearest)
        used = np.arange(stops.size).reshape(stops.shape)[first : first + nearest].ravel()
        own = nodes.ravel()[used]
        apart = ~np.eye(len(used), dtype=bool)
        # Lagrange's products stay accurate for close nodes. An imaginary step gives their slopes.
        ratios = (place + _TINY * 1j - own) / np.where(apart, own[:, None] - own, 1)
        products = ratios.prod(axis=1, where=apart)
        weights = np.zeros((2, stops.size))
        weights[:, used] = products.real, products.imag / _TINY
        weights[1] /= math.hypot(factor, self.unit)
        return weights


class Stencil(NamedTuple):
    """How the nodes of some stops give the value at one factor, and the evidence of its bias.

    Attributes:
        sides: The stops on either side.
        values: A row of weights for the value, and a row for each rival polynomial.
        slopes: The same for the derivative by the factor.
    """

    sides: tuple[int, int]
    values: Array
    slopes: Array

    @classmethod
    def of(cls, axis: TemperatureAxis, stops: Array, factor: float) -> Stencil:
        """Use the nearest stops, and a few less or more for the rivals."""
        count, nodes = stops.shape
        nearest = min(count, NEAREST_STOPS)
        reach = math.ceil(_RIVAL_NODES / nodes)
        rivals = set(range(nearest - reach, min(nearest + reach, count) + 1)) - {nearest}
        rows = np.array([axis.weights(stops, factor, used) for used in [nearest, *rivals]])
        colder = int(np.searchsorted(stops[:, 0], factor))
        hotter = max(colder - int(stops[colder, 0] > factor), 0)
        return cls((hotter, colder), rows[:, 0], rows[:, 1])

    @staticmethod
    def bias(best: Array, *rivals: Array) -> Array:
        """Return the distance of the furthest rival.

        Near a peak, further nodes need not change the value less and less, and several changes in
        a row can be small by luck.
        """
        return np.asarray(np.abs(np.subtract(rivals, best)).max(axis=0))
