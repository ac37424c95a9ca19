"""Everything that is measured on one cooled network."""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._runtime import Array, single_threaded_blas
from ...core import QBM, Observables, PauliStrings, Symmetries, moment_rows, rms
from .branches import lost_branch_errors
from .cooling import Cooled, Level, Shape
from .expectations import generating_factors, order_powers, string_means
from .messages import PathContraction, Signed
from .network import Network
from .responses import BIAS_PER_PRECISION, susceptibilities

_ROUNDING = 3e-17
_NOISE_PER_CORRECTION = 1e-5
_SMALLEST_SHARE = 1e-6
_LARGEST_SHARE = 1e-2
# Of a correction that leaves out the longest loops, or whose loops are too short for a few modes
# to carry, this share is taken to be unknown.
_UNKNOWN_SHARE = 0.3


class Values(NamedTuple):
    """A network's results, or their errors.

    Attributes:
        means: In the order of the model's parameters.
        strings: The means of the observables' strings.
        moments: A row for each order parameter, as in `OrderMoments`.
        sums: psi without the offset, <K>, and the heat capacity.
    """

    means: Array
    strings: Array
    moments: Array
    sums: Array

    def plus(self, other: Values) -> Values:
        """Add errors of another origin."""
        return Values(*(a + b for a, b in zip(self, other, strict=True)))

    def distance(self, other: Values, factor: float = 1.0) -> Values:
        """Return a multiple of the absolute differences."""
        return Values(*(factor * np.abs(a - b) for a, b in zip(self, other, strict=True)))


class Reading(NamedTuple):
    """The `values` at one level, and the `errors` that no comparison of levels would show.

    Attributes:
        model: At the temperature of this reading.
        gaps: Between the stops of a scan, the errors of the interpolation.
    """

    model: QBM
    level: Level
    cooled: Cooled
    values: Values
    errors: Values
    may_lack_a_branch: bool
    gaps: Values | None = None


class Stop(NamedTuple):
    """A reading, and the values a small `share` colder, which give their slopes."""

    reading: Reading
    share: float
    colder: Values


def _exponents(model: QBM, linear: Array) -> Array:
    return np.asarray(linear[:, 1 : 1 + len(model.layout)] @ model.parameters)


def _rounding(model: QBM, linear: Array) -> float:
    """Where the loops nearly cancel, as round a frustrated ring, rounding grows as they do."""
    return _ROUNDING * model.num_qubits * math.exp(min(-linear[0, 0], 50))


def _slope_share(model: QBM, linear: Array) -> float:
    """Return the step for a slope such as the heat capacity, which weighs bias against noise."""
    best, rougher, plain = linear[:, 1 : 1 + len(model.layout)]
    noise = (
        rms(best - rougher) + _NOISE_PER_CORRECTION * rms(best - plain) + _rounding(model, linear)
    )
    return float(np.clip(math.sqrt(noise), _SMALLEST_SHARE, _LARGEST_SHARE))


class Reader:
    """Cools one model in one shape, and measures it."""

    def __init__(self, shape: Shape, model: QBM, observables: Observables) -> None:
        self.shape = shape
        self.model = model
        self.observables = observables
        self._strings = model.layout.strings.followed_by(observables.strings)
        self._symmetries = Symmetries(model)

    def seconds(self, level: Level, before: Reading | None = None) -> float:
        """Predict `read`."""
        n = self.model.num_qubits
        network = None if before is None else before.cooled.network
        orders = len(self.observables.orders)
        messages = 2 * self._messages(self.model.layout.strings) + 20 * orders * n
        messages += self._messages(self.observables.strings)
        if len(level.stops) > 1:
            messages *= 1.5 * len(level.stops)
        cooling = (1 + 2 * orders) * self.shape.seconds(level, network)
        return cooling + messages * self.shape.message_seconds(level, network)

    def _messages(self, strings: PauliStrings) -> float:
        """Count about how many messages the strings take. Pairs with one first qubit share six."""
        positions = self.shape.positions[strings.qubits]
        starts = strings.boundaries[:-1]
        if not len(starts):
            return 0.0
        spans = np.maximum.reduceat(positions, starts) - np.minimum.reduceat(positions, starts)
        is_pair = strings.weights == 2
        reaches = np.zeros(strings.num_qubits)
        np.maximum.at(reaches, strings.qubits[starts[is_pair]], spans[is_pair])
        return float(6 * reaches.sum() + 4 * spans[~is_pair].sum())

    def _linear_values(self, signed: Signed, has_observables: bool = True) -> Array:
        """Return ln of the norm, the strings' means and the orders' powers, end to end."""
        orders = self.observables.orders.values()
        total = np.zeros(1 + len(self._strings) + 4 * len(orders))
        strings = self._strings if has_observables else self.model.layout.strings
        for sign, contraction in signed:
            powers = [order_powers(contraction, order) for order in orders if has_observables]
            row = np.concatenate(
                [[contraction.log_norm], string_means(contraction, strings), *powers]
            )
            total[: len(row)] += sign * row
        return total

    def _corrected(self, network: Network, level: Level, has_observables: bool = True) -> Array:
        """Return linear values with the loop correction, with a rougher one, and without."""
        corrections: list[Signed] = [*self.shape.corrections(network, level), []]
        plain = self._linear_values([(1, PathContraction(network))], has_observables)
        changes = [self._linear_values(each, has_observables) for each in corrections]
        return np.asarray(plain + changes)

    def read(self, level: Level) -> list[Stop]:
        """Cool at this level, and measure at each of its stops."""
        with single_threaded_blas():
            cooled = self.shape.cool(self.model, level)
            linear = [self._corrected(each.network, level) for each in cooled]
            models = [self.model.with_beta(stop * self.model.beta) for stop in level.stops]
            shares = list(map(_slope_share, models, linear))
            powers = np.array([rows[0, 1 + len(self._strings) :].reshape(-1, 4) for rows in linear])
            responses = susceptibilities(
                self.shape, self.model, self.observables, level, powers, shares
            )
            return list(map(partial(self._stop, level), models, cooled, linear, responses))

    def _stop(
        self, level: Level, model: QBM, cooled: Cooled, linear: Array, responses: Array
    ) -> Stop:
        """Join one stop's linear values, and the susceptibilities there and a little colder."""
        shape = self.shape
        share = _slope_share(model, linear)
        colder = self._corrected(cooled.colder(share), level, has_observables=len(level.stops) > 1)
        exponents = _exponents(model, linear)
        capacities = (_exponents(model, colder) - exponents) / share
        log_norm = 2 * cooled.network.log_norm
        values, rougher, uncorrected = (
            self._values(model, log_norm + row[0], row, capacity, responses[0])
            for row, capacity in zip(linear, capacities, strict=True)
        )
        errors = values.distance(rougher)
        rounding = _rounding(model, linear)
        errors.means[:] += rounding
        errors.sums[:] += rounding * np.array([1, abs(exponents[0]), abs(exponents[0]) / share])
        errors.moments[:, 5] += BIAS_PER_PRECISION * level.precision * np.abs(responses[0])
        errors.sums[2] += 3 * share * abs(values.sums[2])
        has_junctions = max(map(len, cooled.network.neighbours)) > 2
        if shape.is_banded or (shape.has_short_loops and has_junctions and not cooled.is_whole):
            errors = errors.plus(values.distance(uncorrected, _UNKNOWN_SHARE))
        if cooled.winding_error:
            errors = errors.plus(self._of_each_mean(model, values, cooled.winding_error))
        may_lack_a_branch = False
        if shape.has_loops and (shape.is_banded or not cooled.is_whole):
            of_branches = self._branch_errors(model, PathContraction(cooled.network), values)
            may_lack_a_branch = bool(of_branches.means.max() > errors.means.max())
            errors = errors.plus(of_branches)
        psi = float(values.sums @ [1, share, share**2 / 2])
        colder_values = self._values(model, psi, colder[0], capacities[0], responses[1])
        reading = Reading(model, level, cooled, values, errors, may_lack_a_branch)
        return Stop(reading, share, colder_values)

    def _values(
        self, model: QBM, psi: float, linear: Array, capacity: float, responses: Array
    ) -> Values:
        sections = np.cumsum([1, len(model.layout), len(self.observables.strings)])
        _, means, strings, powers = np.split(linear, sections)
        moments = moment_rows(powers.reshape(-1, 4), responses, self.observables.free_squares)
        means = self._symmetries.average_means(model.layout, means)
        return Values(means, strings, moments, np.array([psi, model.parameters @ means, capacity]))

    def _of_each_mean(self, model: QBM, values: Values, error: float) -> Values:
        """Return the errors that go with this one in every spin and bond."""
        strings = error * self.observables.strings.weights**2.0
        moments = 4 * error * np.abs(values.moments)
        of_terms = _UNKNOWN_SHARE * error * np.abs(model.parameters).sum()
        return Values(np.full(len(values.means), error), strings, moments, np.full(3, of_terms))

    def _branch_errors(self, model: QBM, paths: PathContraction, values: Values) -> Values:
        """Widen everything that a branch would move, which the truncation may have lost."""

        def spread_of(fields: Array) -> float:
            _, mean, half_square, *_ = paths.product(generating_factors(fields))
            return float(2 * half_square - mean**2)

        corrected = model.layout.split(values.means)[0]
        on_sites, odds = lost_branch_errors(model, paths.magnetization(), corrected, spread_of)

        def on_strings(strings: PauliStrings) -> Array:
            return np.minimum(
                np.bincount(strings.owners, on_sites[strings.qubits], len(strings)), 2
            )

        moments = on_sites.max() * np.maximum(np.abs(values.moments), 1)
        moments[:, 5] *= model.beta * model.num_qubits
        surprise = 1 - math.log(min(odds, 1) + 1e-300)
        sums = odds * surprise ** np.arange(3)
        return Values(
            on_strings(model.layout.strings), on_strings(self.observables.strings), moments, sums
        )
