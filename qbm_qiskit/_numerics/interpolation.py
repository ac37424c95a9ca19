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

        The stops keep clear of each other and of zero, where slopes drown in rounding. So they may
        begin below the first factor, or a little above it.
        """
        hottest, last = self._places(factors[[0, -1]])
        first = np.clip(hottest, min(_LEAST_PLACE, last / 10), max(last - _LEAST_SPAN, last / 2))
        count = max(math.ceil((last - first) / spacing) + 1, fewest)
        if count >= len(factors):
            return factors
        # A polynomial strays most near its ends, so the stops are a little closer there.
        even = np.linspace(0, 1, count)
        shares = even - 0.06 * np.sin(2 * np.pi * even)
        stops = self.unit * np.sinh(first + (last - first) * shares)
        stops[0] = factors[0] if first == hottest else stops[0]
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
        values: A row of weights for the value, and a row for each of two rougher polynomials.
        slopes: The same for the derivative by the factor.
        nodes: How many each stop has.
    """

    sides: tuple[int, int]
    values: Array
    slopes: Array
    nodes: int

    @classmethod
    def of(cls, axis: TemperatureAxis, stops: Array, factor: float) -> Stencil:
        """Use the nearest stops, and leave out the furthest one or two for the rougher rows."""
        nearest = min(len(stops), NEAREST_STOPS)
        rows = np.array([axis.weights(stops, factor, nearest - fewer) for fewer in range(3)])
        colder = int(np.searchsorted(stops[:, 0], factor))
        hotter = max(colder - int(stops[colder, 0] > factor), 0)
        return cls((hotter, colder), rows[:, 0], rows[:, 1], stops.shape[1])

    def bias(self, best: Array, rougher: Array, roughest: Array) -> Array:
        """Return the last change, or the one before it if that shows the last to be luck.

        Between evenly spaced stops, each further node gains a factor of 2 to 4.
        """
        return np.asarray(
            np.maximum(np.abs(best - rougher), np.abs(best - roughest) / 3**self.nodes)
        )
