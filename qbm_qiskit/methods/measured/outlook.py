"""The whole error of a measurement, from a classical solution and a rehearsal of the device."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._runtime import Array, or_refusal
from ...core import ENERGY, QBM, Request, Result, Values, energy_scale, rms
from ...files import stored_as
from ..auto import Auto

# Shots that lie so many standard errors from the rehearsal show that it was wrong.
_SURPRISE = 3


@stored_as("quantities")
class Quantities(NamedTuple):
    """The means, the scalars and then each observable's result, with their errors."""

    values: list[Array]
    errors: list[Array]

    @classmethod
    def of(cls, result: Result, request: Request) -> Quantities:
        """List those of a result that has errors."""
        assert result.errors is not None
        pairs = [
            (result.values.means, result.errors.means),
            (result.values.scalars, result.errors.scalars),
            *(each[:2] for each in result.observed(request)),
        ]
        values, errors = (list(map(np.asarray, each)) for each in zip(*pairs, strict=True))
        return cls(values, errors)

    @classmethod
    def of_terms(cls, model: QBM, values: Values, errors: Values, request: Request) -> Quantities:
        """List what the model's own terms give. Any other observable is NaN."""
        places = model.layout.find(request.strings)

        def completed(own: Values) -> Values:
            strings = np.append(own.means, np.nan)[places]
            return own._replace(strings=strings, moments=np.full((len(request.orders), 6), np.nan))

        return cls.of(Result(model, completed(values), completed(errors)), request)

    @classmethod
    def of_means(cls, model: QBM, means: Array, request: Request) -> Quantities:
        """List what these means of the model's terms give, with no errors."""
        values = Values.of(model, means, np.nan, np.nan)
        return cls.of_terms(model, values, values.map(np.zeros_like), request)


def classical_solution(model: QBM, request: Request, solver: Auto) -> Quantities | None:
    """Return the true values as far as they are in reach."""
    if isinstance(result := or_refusal(solver.result, model, request), Result):
        return Quantities.of(result, request)
    if not request:
        return None
    result = or_refusal(solver.result, model, Request.read(None, model.num_qubits))
    if isinstance(result, Result) and result.errors is not None:
        return Quantities.of_terms(model, result.values, result.errors, request)
    return None


class Distance(NamedTuple):
    """RMS sizes in m, the correlations, the energy and each observable, on the scale of a spin."""

    bias: Array
    noise: Array

    @classmethod
    def between(cls, found: Quantities, goal: Quantities, model: QBM, request: Request) -> Distance:
        """Take the noise from the errors of `found`. What either leaves unknown counts as 0."""
        energy_unit = energy_scale(model) or 1
        units = [query.bound(np.ones(len(places))) for query, places in request.queries]

        def sizes(parts: list[Array]) -> Array:
            means, scalars, *observed = (np.nan_to_num(np.abs(part)) for part in parts)
            of_terms = map(rms, np.split(means, [3 * model.num_qubits]))
            shares = (part / (unit + 1e-300) for part, unit in zip(observed, units, strict=True))
            return np.array([*of_terms, scalars[ENERGY] / energy_unit, *map(rms, shares)])

        gaps = [own - true for own, true in zip(found.values, goal.values, strict=True)]
        return cls(sizes(gaps), sizes(found.errors))

    @property
    def size(self) -> float:
        """The whole, in which each part counts equally."""
        return rms(np.hypot(self.bias, self.noise))

    def of_terms(self, noise_factor: float = 1.0) -> float:
        """Return the same for m and the correlations alone. A model may have none of those."""
        parts = np.hypot(self.bias, noise_factor * self.noise)[:2]
        return rms(parts[parts > 0])


@stored_as("outlook")
class Outlook(NamedTuple):
    """What is known of a measurement before any shot.

    Attributes:
        truth: A classical solution.
        rehearsal: What endless shots would give under the device's known noise, if that could be
            simulated, with the noise of the planned ones.
    """

    truth: Quantities
    rehearsal: Quantities | None

    def surprising_share(self, measured: Result) -> float:
        """Return the share of the model's terms on which the device left its rehearsal."""
        if self.rehearsal is None or measured.noise is None:
            return 0.0
        gaps = np.abs(measured.values.means - self.rehearsal.values[0])
        noise = np.hypot(measured.noise.means, self.rehearsal.errors[0])
        return float(np.mean(gaps > _SURPRISE * noise + 1e-9))

    def with_bias(self, measured: Result, request: Request) -> Result:
        """Add the predicted bias, or the one that the shots show where they contradict that."""
        found = Quantities.of(measured, request)
        expected = (self.rehearsal or found).values
        means, scalars, *observed = map(_bias, *found, expected, *self.truth)
        unknown = measured.values.map(lambda part: part * np.nan)
        bias = unknown._replace(means=means, scalars=scalars)
        return replace(measured, bias=bias, observed_bias=observed)


def _bias(value: Array, noise: Array, expected: Array, true: Array, doubt: Array) -> Array:
    is_foreseen = np.abs(value - expected) <= _SURPRISE * noise
    return np.asarray(np.hypot(np.abs(np.where(is_foreseen, expected, value) - true), doubt))
