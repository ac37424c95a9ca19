"""From shots to expectations: readout correction, gate mitigation and error bars.

Shots are summed in groups, each of whole bit-string draws and with a share of the calibration.
Leaving out one group at a time then gives standard errors that count every source of noise. Results
are *jackknife rows*: the value from all shots, and then the value without each group.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from ..._numerics import group_starts, jackknife_error, jackknife_means, slices
from ..._runtime import Array, ConvergenceError
from ...core import Order, PauliStrings, bit_rows, powers_of
from .settings import measures

# Readings at noise scales 1 and 3, taken linearly to 0.
_EXTRAPOLATION = {1: [1.0], 2: [1.5, -0.5]}
_BATCH_ENTRIES = 2**21


class Sample(NamedTuple):
    """The shots of one circuit in one setting.

    Attributes:
        bits: Shape (shots, qubits).
        groups: The weight of each shot in each group, shape (groups, shots). It may be sparse.
        sizes: The weight of each group.
        weights: Each shot's share of the mean.
    """

    bits: Array
    groups: Any
    sizes: Array
    weights: Array

    @classmethod
    def weighted(cls, bits: Array, groups: Any) -> Sample:
        """Take the weight of each shot in each group."""
        sizes = groups @ np.ones(len(bits))
        return cls(bits, groups, sizes, np.ones(len(sizes)) @ groups / sizes.sum())

    @classmethod
    def of(cls, bits: Array, group: Array, weights: Array, num_groups: int) -> Sample:
        """Take each shot's group and weight."""
        places = group, np.arange(len(bits))
        return cls.weighted(bits, sparse.csr_array((weights, places), (num_groups, len(bits))))

    def mixed(self, mixing: Array) -> Sample:
        """Form new groups, given the weight of each old one in each."""
        return self.weighted(self.bits, aslinearoperator(mixing) @ aslinearoperator(self.groups))

    @classmethod
    def expected(
        cls, chances: Array, shots: int, num_groups: int, rng: np.random.Generator
    ) -> Sample:
        """List all outcomes, in groups that have these chances and the scatter of so many shots."""
        scatter = rng.standard_normal((num_groups, len(chances)))
        scatter = (scatter - scatter.mean(axis=0)) * np.sqrt(chances * num_groups / shots)
        bits = bit_rows(len(chances).bit_length() - 1)
        return cls.weighted(bits, chances + scatter)

    @classmethod
    def in_order(cls, bits: Array, num_groups: int) -> Sample:
        """Cut shots of equal weight into groups of neighbours."""
        bounds = np.append(group_starts(len(bits), num_groups), len(bits))
        groups = sparse.csr_array((np.ones(len(bits)), np.arange(len(bits)), bounds))
        return cls.weighted(bits, groups)

    @classmethod
    def counted(cls, outcomes: Array, width: int, num_groups: int) -> Sample:
        """Do as `in_order` for shots of few qubits, with one row for all of the same outcome."""
        groups = np.arange(len(outcomes)) * num_groups // len(outcomes)
        counts = np.bincount(groups << width | outcomes, minlength=num_groups << width)
        return cls.weighted(bit_rows(width), counts.reshape(num_groups, -1).astype(float))

    def jackknife(self, values: Array) -> Array:
        """Return the jackknife rows of the mean of values of shape (shots, count)."""
        return jackknife_means(self.groups @ values, self.sizes)


class Reading(NamedTuple):
    """Joint shots of some qubits.

    Attributes:
        qubits: Those, rising.
        bases: Their axes in each setting that was run.
        samples: For each noise scale and each of those settings.
        calibration: Of all zeros and all ones, or none.
    """

    qubits: Array
    bases: Array
    samples: Sequence[Sequence[Sample]]
    calibration: Sequence[Sample]


# Maps corrected spins, shape (shots, qubits), to the values for each shot and their slopes by the
# spins. The slopes are averaged with the given weights, and once more times those spins.
_Statistic = Callable[[Array, Array], tuple[Array, Array, Array]]


class Analysis:
    """The corrected means of one reading.

    Attributes:
        gain: With `shift`, as jackknife rows: each qubit reads out as gain * Z + shift.
        shift: See `gain`.

    Raises:
        ConvergenceError: A qubit's readout is too poor to correct.
    """

    def __init__(self, reading: Reading, rescale: bool) -> None:
        self._reading = reading
        self._rescale = rescale and bool(reading.calibration)
        shape = len(reading.samples[0][0].sizes) + 1, len(reading.qubits)
        self.gain = np.ones(shape)
        self.shift = np.zeros(shape)
        if reading.calibration:
            zeros, ones = (1 - 2 * each.jackknife(each.bits) for each in reading.calibration)
            self.gain = (zeros - ones) / 2
            self.shift = (zeros + ones) / 2
        useless = np.flatnonzero(np.abs(self.gain[0]) <= 4 * jackknife_error(self.gain))
        if len(useless):
            raise ConvergenceError(
                f"the readout of qubit {reading.qubits[useless[0]]} cannot be told from a "
                "coin toss in so few shots, so it cannot be corrected",
                advice="take more shots, another layout or mitigation=None",
            )

    def _rows(self, sample: Sample, columns: Array, statistic: _Statistic) -> Array:
        """Return a statistic's jackknife rows. The calibration's noise enters to first order."""
        gain = self.gain[:, columns]
        shift = self.shift[:, columns]
        spins = (1 - shift[0] - 2.0 * sample.bits[:, columns]) / gain[0]
        values, slopes, spin_slopes = statistic(spins, sample.weights)
        by_shift = (shift - shift[0]) / gain[0] @ slopes
        by_gain = (gain - gain[0]) / gain[0] @ spin_slopes
        return np.asarray(sample.jackknife(values) - by_shift - by_gain)

    def _products(self, sample: Sample, letters: Array) -> Array:
        """Return the rows of the products over columns of shape (weight, strings)."""
        rows = []
        for batch in slices(letters.shape[1], max(1, _BATCH_ENTRIES // len(sample.bits))):
            columns = np.flatnonzero(np.bincount(letters[:, batch].ravel()))
            statistic = partial(_product, factors=columns.searchsorted(letters[:, batch]))
            rows.append(self._rows(sample, columns, statistic))
        return np.concatenate(rows, axis=1)

    def _extrapolated(self, setting: int, rows_of: Callable[[Sample], Array]) -> Array:
        scales = self._reading.samples
        weighted = zip(_EXTRAPOLATION[len(scales)], scales, strict=True)
        return np.asarray(sum(weight * rows_of(scale[setting]) for weight, scale in weighted))

    def string_means(self, strings: PauliStrings) -> Array:
        """Return the rows of strings on the reading's qubits, from each setting that sees them."""
        qubits = self._reading.qubits
        local = strings.renumbered(
            np.searchsorted(qubits, np.arange(strings.num_qubits)), len(qubits)
        )
        seen = measures(self._reading.bases, local)
        means = np.zeros((len(self.gain), len(strings)))
        for places, letters in local.by_weight():
            columns = letters // 3
            for setting in np.flatnonzero(seen[:, places].any(axis=1)).tolist():
                here = seen[setting, places]
                products = partial(self._products, letters=columns[:, here])
                means[:, places[here]] += self._extrapolated(setting, products)
            if self._rescale and len(columns) > 1:
                means[:, places] /= self._surviving(columns)
        return np.asarray(means / seen.sum(axis=0))

    def _surviving(self, columns: Array) -> Array:
        """Return what the calibration's gates leave of products, beyond their factors' gains."""
        supports, support = np.unique(columns, axis=1, return_inverse=True)
        zeros, ones = (self._products(each, supports) for each in self._reading.calibration)
        return np.asarray((zeros + (-1) ** len(columns) * ones)[:, support.ravel()] / 2)

    def order_powers(self, order: Order) -> Array:
        """Return the rows of <M> to <M^4>, from a reading of all qubits."""
        columns = np.flatnonzero(order.shares)
        settings = np.flatnonzero((self._reading.bases[:, columns] == order.axis).all(axis=1))
        statistic = partial(_powers, shares=order.shares[columns])
        powers = partial(self._rows, columns=columns, statistic=statistic)
        rows = [self._extrapolated(each, powers) for each in settings.tolist()]
        return np.asarray(np.mean(rows, axis=0))


def _product(spins: Array, weights: Array, factors: Array) -> tuple[Array, Array, Array]:
    values = spins[:, factors[0]]
    for factor in factors[1:]:
        values *= spins[:, factor]
    slopes, spin_slopes = np.zeros((2, spins.shape[1], values.shape[1]))
    strings = np.arange(values.shape[1])
    spin_slopes[factors, strings] = weights @ values
    for factor in factors:
        # A corrected spin is never zero, since a readout's shift is below 1.
        slopes[factor, strings] = weights @ (values / spins[:, factor])
    return values, slopes, spin_slopes


def _powers(spins: Array, weights: Array, shares: Array) -> tuple[Array, Array, Array]:
    """Treat each corrected spin as the mean of an independent +-1, which keeps Z^2 = 1."""
    variances = 1 - spins**2
    cumulants = [
        spins @ shares,
        variances @ shares**2,
        -2 * (spins * variances) @ shares**3,
        -2 * (variances * (3 * variances - 2)) @ shares**4,
    ]
    rest = cumulants[0][:, None] - spins * shares
    by_spin = [power * shares * rest ** (power - 1) for power in range(1, 5)]
    slopes = np.transpose([weights @ each for each in by_spin])
    spin_slopes = np.transpose([weights @ (each * spins) for each in by_spin])
    return powers_of(np.transpose(cumulants)), slopes, spin_slopes
