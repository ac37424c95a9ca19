"""Curves against temperature, from their values at a few stops.

A temperature is given by its factor f of the coldest K. Thermal means are smooth in
asinh(f / unit), which follows f while the model is hot and ln f beyond.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import scipy  # Its submodules then load on first use, which keeps the package's import short.

from .._runtime import Array

_LEAST_PLACE = 0.03
_LEAST_SPAN = 0.3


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

    def interpolated(
        self, stops: Array, values: Array, factors: Array, nearest: int
    ) -> tuple[Array, Array]:
        """Lay polynomials through the values at the nearest stops.

        Args:
            stops: A row of one or more close factors for each stop.
            values: With the two axes of `stops` first, and one more.
            factors: Where the values are wanted.
            nearest: How many stops each polynomial passes through.

        Returns:
            The values, and their derivatives by the factor.
        """
        nodes = self._places(stops)
        places = self._places(factors)
        # Counting stops keeps a polynomial from leaning toward the side where they are denser.
        positions = np.interp(places, nodes[:, 0], np.arange(len(nodes)))
        firsts = np.floor(positions - nearest / 2 + 1).astype(int).clip(0, len(nodes) - nearest)
        results = np.empty((2, len(factors), values.shape[-1]))
        for first in np.unique(firsts).tolist():
            used = slice(first, first + nearest)
            known = values[used].reshape(-1, values.shape[-1])
            polynomial = scipy.interpolate.KroghInterpolator(nodes[used].ravel(), known)
            results[:, firsts == first] = polynomial.derivatives(places[firsts == first], 2)
        return results[0], results[1] / np.hypot(factors, self.unit)[:, None]


def neighbouring_stops(stops: Array, factor: float) -> tuple[int, int]:
    """Return the places of the stops on either side of a factor, or twice the only one."""
    colder = int(np.searchsorted(stops, factor))
    return max(colder - int(stops[colder] > factor), 0), colder
