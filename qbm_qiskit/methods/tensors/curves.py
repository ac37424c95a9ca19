"""Readings at many temperatures from one cooling.

A stop costs about as much as a time step, and a few steps reach the lowest temperature. So a long
curve is read at a few stops, with its slopes, and interpolated. Each level has stops of its own.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._numerics import neighbouring_stops
from ..._runtime import Array
from ...core import curve_points, moment_rows, temperature_axis
from .cooling import Level
from .network import Network
from .readings import Reader, Reading, Stop, Values

_FEWEST_STOPS = 4
_MOST_NEAREST = 7
# One change may be small by luck, so the one before it counts with this share.
_GAIN_OF_A_STOP = 0.1
# The spacing of the stops that suits this precision.
_USUAL_SPACING = 0.44
_USUAL_PRECISION = 1e-4


class CurveReader:
    """Reads a model at its own temperature, and at the rising betas `hotter`."""

    def __init__(self, reader: Reader, hotter: Sequence[float]) -> None:
        self.reader = reader
        model = reader.model
        self._models, self._factors = curve_points(model, hotter)
        self._axis = temperature_axis(model)

    def _with_stops(self, level: Level) -> Level:
        spacing = _USUAL_SPACING * (level.precision / _USUAL_PRECISION) ** (1 / 9)
        stops = self._axis.stops(self._factors, spacing, _FEWEST_STOPS)
        return level._replace(stops=tuple(stops.tolist()))

    def seconds(self, level: Level, before: Reading | None = None) -> float:
        """Predict `read`, as a share of the budget, which counts double in a scan."""
        seconds = self.reader.seconds(self._with_stops(level), before)
        return seconds if len(self._factors) == 1 else seconds / 2

    def memory(self, level: Level, before: Network | None = None) -> float:
        """Predict the bytes that `read` takes."""
        return self.reader.shape.memory(self._with_stops(level), before)

    def read(self, level: Level) -> list[Reading]:
        """Cool at this level, and return a reading for each temperature."""
        level = self._with_stops(level)
        stops = self.reader.read(level)
        if len(stops) == len(self._factors):
            pairs = zip(stops, self._models, strict=True)
            return [stop.reading._replace(model=model) for stop, model in pairs]
        nearest = min(len(stops), _MOST_NEAREST)
        polynomials = (self._interpolated(level, stops, nearest - fewer) for fewer in range(3))
        readings = []
        for factor, model, values, rougher, roughest in zip(
            self._factors, self._models, *polynomials, strict=True
        ):
            places = neighbouring_stops(np.array(level.stops), factor)
            hotter, colder = (stops[place].reading for place in places)
            if factor not in level.stops:
                colder = colder._replace(
                    values=values,
                    errors=Values(*map(np.maximum, hotter.errors, colder.errors)),
                    may_lack_a_branch=hotter.may_lack_a_branch or colder.may_lack_a_branch,
                    gaps=Values(
                        *map(
                            np.maximum,
                            values.distance(rougher),
                            values.distance(roughest, _GAIN_OF_A_STOP),
                        )
                    ),
                )
            readings.append(colder._replace(model=model))
        return readings

    def _interpolated(self, level: Level, stops: list[Stop], nearest: int) -> list[Values]:
        nodes = np.array([[1, 1 + stop.share] for stop in stops]) * np.array(level.stops)[:, None]
        known = np.array([[_smooth(stop.reading.values), _smooth(stop.colder)] for stop in stops])
        rows, slopes = self._axis.interpolated(nodes, known, self._factors, nearest)
        parameters = self.reader.model.parameters
        observables = self.reader.observables
        sections = np.cumsum([1, len(parameters), len(observables.strings)])
        results = []
        for factor, row, slope in zip(self._factors, rows, slopes, strict=True):
            psi, means, strings, orders = np.split(row, sections)
            orders = orders.reshape(-1, 5)
            moments = moment_rows(orders[:, :4], orders[:, 4], observables.free_squares)
            capacity = factor**2 * parameters @ np.split(slope, sections)[1]
            sums = np.array([psi[0], factor * parameters @ means, capacity])
            results.append(Values(means, strings, moments, sums))
        return results


def _smooth(values: Values) -> Array:
    """Lay end to end what is interpolated. The rest follows from it."""
    orders = np.delete(values.moments, 4, axis=1)
    return np.concatenate([values.sums[:1], values.means, values.strings, orders], axis=None)
