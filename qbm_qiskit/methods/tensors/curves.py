"""Readings at many temperatures from one cooling.

A stop costs about as much as a time step, and a few steps reach the lowest temperature. So a long
curve is read at a few stops, with its slopes, and interpolated. Each level has stops of its own.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._numerics import Stencil
from ..._runtime import Array
from ...core import PSI, QBM, Values, curve_points, moment_rows, temperature_axis
from .cooling import Level
from .network import Network
from .readings import Reader, Reading

_FEWEST_STOPS = 4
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
        nodes = np.array([[1, 1 + stop.share] for stop in stops]) * np.array(level.stops)[:, None]
        known = np.array([_smooth(each) for s in stops for each in (s.reading.values, s.colder)])
        readings = []
        for factor, model in zip(self._factors, self._models, strict=True):
            stencil = Stencil.of(self._axis, nodes, factor)
            hotter, colder = (stops[place].reading for place in stencil.sides)
            if factor not in level.stops:
                rows = zip(stencil.values @ known, factor * stencil.slopes @ known, strict=True)
                values, *rivals = (self._values(model, *row) for row in rows)
                colder = colder._replace(
                    values=values,
                    errors=hotter.errors.map(np.maximum, colder.errors),
                    of_modes=max(hotter.of_modes, colder.of_modes),
                    may_lack_a_branch=hotter.may_lack_a_branch or colder.may_lack_a_branch,
                    gaps=values.map(stencil.bias, *rivals),
                )
            readings.append(colder._replace(model=model))
        return readings

    def _values(self, model: QBM, row: Array, slopes: Array) -> Values:
        """Undo `_smooth`. The slopes are by ln beta."""
        request = self.reader.request
        sections = np.cumsum([1, len(model.layout), len(request.strings)])
        (psi,), means, strings, orders = np.split(row, sections)
        orders = orders.reshape(-1, 5)
        moments = moment_rows(orders[:, :4], orders[:, 4], request.free_squares)
        capacity = model.parameters @ np.split(slopes, sections)[1]
        values = Values.of(model, means, psi, psi - model.parameters @ means, capacity)
        return values._replace(strings=strings, moments=moments)


def _smooth(values: Values) -> Array:
    """Lay end to end what is interpolated. The rest follows from it."""
    orders = np.delete(values.moments, 4, axis=1)
    return np.concatenate([values.scalars[PSI], values.means, values.strings, orders], axis=None)
