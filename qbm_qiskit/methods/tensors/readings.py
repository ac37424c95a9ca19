"""Everything that is measured on one cooled network."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._runtime import Array, single_threaded_blas
from ...core import QBM, Observables, Order, PauliStrings, Symmetries, moment_rows
from .branches import lost_branch_errors
from .cooling import Cooled, Level, Shape
from .messages import Contraction, Factors, PathContraction, Signed

_FACTORIALS = np.array([1, 1, 2, 6, 24])
_ROUNDING = 3e-17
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
    """The `values` at one level, and the `errors` that no comparison of levels would show."""

    level: Level
    cooled: Cooled
    values: Values
    errors: Values
    may_lack_a_branch: bool


def string_means(contraction: Contraction, strings: PauliStrings) -> Array:
    """Return the mean of each string."""
    means = np.empty(len(strings))
    for places, letters in strings.by_weight():
        qubits, axes = np.divmod(letters, 3)
        if len(letters) == 1:
            means[places] = contraction.magnetization()[qubits[0], axes[0]]
        elif len(letters) == 2:
            pairs, rows = np.unique(qubits.T, axis=0, return_inverse=True)
            means[places] = contraction.correlations(pairs)[rows, axes[0], axes[1]]
        else:
            for place, sites, paulis in zip(places, qubits.T, np.eye(4)[1 + axes.T], strict=True):
                factors = dict(zip(sites.tolist(), paulis[:, None], strict=True))
                means[place] = contraction.product(factors)[0]
    return means


def generating_factors(fields: Array) -> Factors:
    """Return exp(t M) to fourth order in t, where M has these fields of shape (n, 3)."""
    factors = {}
    for site in np.flatnonzero(fields.any(axis=1)).tolist():
        size = np.linalg.norm(fields[site])
        series = np.zeros((5, 4))
        series[::2, 0] = 1
        series[1::2, 1:] = fields[site] / size
        factors[site] = series * (size ** np.arange(5) / _FACTORIALS)[:, None]
    return factors


def _powers(contraction: Contraction, order: Order) -> Array:
    """Return <M> to <M^4>."""
    if not order.shares.any():
        return np.zeros(4)
    return np.asarray(contraction.product(generating_factors(order.fields)) * _FACTORIALS)[1:]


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

    def _linear_values(self, signed: Signed) -> Array:
        """Return ln of the norm, the strings' means and the orders' powers, end to end."""
        total = np.zeros(1 + len(self._strings) + 4 * len(self.observables.orders))
        for sign, contraction in signed:
            powers = [_powers(contraction, order) for order in self.observables.orders.values()]
            means = string_means(contraction, self._strings)
            total += sign * np.concatenate([[contraction.log_norm], means, *powers])
        return total

    def _mean_exponent(self, signed: Signed) -> float:
        used = np.flatnonzero(self.model.parameters)
        strings = self.model.layout.strings.select(used)
        means = sum((sign * string_means(each, strings) for sign, each in signed), 0.0 * used)
        return float(self.model.parameters[used] @ means)

    def read(self, level: Level) -> Reading:
        """Cool at this level and measure."""
        model = self.model
        shape = self.shape
        cooled = shape.cool(model, level)
        with single_threaded_blas():
            paths = PathContraction(cooled.network)
            plain = self._linear_values([(1, paths)])
            corrections = shape.corrections(cooled.network, level)
            linear = plain + np.array(
                [self._linear_values(signed) for signed in (*corrections, [])]
            )
            exponents = linear[:, 1 : 1 + len(model.layout)] @ model.parameters
            # Where the loops nearly cancel, as round a frustrated ring, rounding grows as they do.
            rounding = _ROUNDING * model.num_qubits * math.exp(min(-linear[0, 0], 50))
            # The heat capacity is a slope, whose step balances its bias against the loops' noise.
            noise = abs(exponents[0] - exponents[1]) / model.num_qubits + rounding
            share = float(np.clip(math.sqrt(noise), _SMALLEST_SHARE, _LARGEST_SHARE))
            colder = cooled.colder(share)
            changes = [self._mean_exponent(signed) for signed in shape.corrections(colder, level)]
            colder_exponents = self._mean_exponent([(1, PathContraction(colder))]) + np.append(
                changes, 0
            )
        capacities = (colder_exponents - exponents) / share
        responses = self._susceptibilities(level, linear[0])
        values, rougher, uncorrected = (
            self._values(cooled, row, capacity, responses)
            for row, capacity in zip(linear, capacities, strict=True)
        )
        errors = values.distance(rougher)
        errors.means[:] += rounding
        errors.sums[:] += rounding * np.array([1, abs(exponents[0]), abs(exponents[0]) / share])
        errors.moments[:, 5] += 4 * level.precision * np.abs(responses)
        errors.sums[2] += 3 * share * abs(values.sums[2])
        has_junctions = max(map(len, cooled.network.neighbours)) > 2
        if shape.is_banded or (shape.has_short_loops and has_junctions and not cooled.is_whole):
            errors = errors.plus(values.distance(uncorrected, _UNKNOWN_SHARE))
        if not shape.has_loops or (cooled.is_whole and not shape.is_banded):
            return Reading(level, cooled, values, errors, False)
        of_branches = self._branch_errors(paths, values)
        may_lack_a_branch = bool(of_branches.means.max() > errors.means.max())
        return Reading(level, cooled, values, errors.plus(of_branches), may_lack_a_branch)

    def _values(self, cooled: Cooled, linear: Array, capacity: float, responses: Array) -> Values:
        model = self.model
        sections = np.cumsum([1, len(model.layout), len(self.observables.strings)])
        log_norm, means, strings, powers = np.split(linear, sections)
        moments = moment_rows(powers.reshape(-1, 4), responses, self.observables.free_squares)
        psi = 2 * cooled.network.log_norm + log_norm[0]
        means = self._symmetries.average_means(model.layout, means)
        return Values(means, strings, moments, np.array([psi, model.parameters @ means, capacity]))

    def _susceptibilities(self, level: Level, linear: Array) -> Array:
        """Cool again in a small field along each order parameter, and in its reverse."""
        model = self.model
        powers = linear[1 + len(self._strings) :].reshape(-1, 4)
        variances = np.maximum(powers[:, 1] - powers[:, 0] ** 2, self.observables.free_squares)
        responses = np.zeros(len(powers))
        for number, order in enumerate(self.observables.orders.values()):
            push = 2 * math.sqrt(level.precision) / math.sqrt(variances[number] or 1)
            for sign in (1, -1):
                fields = model.h + sign * push * order.fields
                pushed = QBM(fields, model.edges, model.w, long_terms=model.long_terms)
                network = self.shape.cool(pushed, level).network
                signed = [(1, PathContraction(network)), *self.shape.corrections(network, level)[0]]
                m = sum(each_sign * each.magnetization() for each_sign, each in signed)
                responses[number] += sign * np.vdot(order.fields, m) / (2 * push)
        return model.beta * model.num_qubits * responses

    def _branch_errors(self, paths: PathContraction, values: Values) -> Values:
        """Widen everything that a branch would move, which the truncation may have lost."""
        model = self.model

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
