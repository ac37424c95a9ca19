"""Diagonal operators, by summing over every bit string in bounded memory.

A bit string is split into a high and a low half. The table of levels over both halves is then a
product of three small matrices, and so is the table of expectations.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._numerics import Averages, PartialTrace, PauliSum, depths, merge, signs, slices
from ..._runtime import Array, costs, spread_map

MAX_QUBITS = 31
_LOW_QUBITS = 10
_ROWS = 128


def enumeration_cost(operator: PauliSum) -> float:
    """Predict the seconds that an operator of Z letters takes."""
    return costs.enumeration_seconds(
        operator.num_qubits, len(np.unique(operator.z % 2**_LOW_QUBITS))
    )


class SplitStrings:
    """Strings of Z letters, each as a mask on the high half and a mask on the low half."""

    def __init__(self, strings: PauliSum) -> None:
        low_qubits = min(strings.num_qubits, _LOW_QUBITS)
        self._high_masks, high = np.unique(strings.z >> low_qubits, return_inverse=True)
        low_masks, low = np.unique(strings.z % 2**low_qubits, return_inverse=True)
        self._places = high, low
        self._low_signs = signs(low_masks, np.arange(2**low_qubits))
        self._table = np.zeros((len(self._high_masks), len(low_masks)))
        np.add.at(self._table, self._places, strings.coefficients)

    def _high_signs(self, rows: slice) -> Array:
        return signs(self._high_masks, np.arange(rows.start, rows.stop))

    def values(self, rows: slice) -> Array:
        """Return the sum of the strings on these high halves, with a column for each low half."""
        table: Array = self._high_signs(rows).T @ self._table @ self._low_signs
        return table

    def sums(self, rows: slice, weights: Array) -> Array:
        """Return each string's weighted sum over the same table of bit strings."""
        sums: Array = (self._high_signs(rows) @ (weights @ self._low_signs.T))[self._places]
        return sums


def enumerate_sums(operator: PauliSum, measure: Callable[[slice, Array], Array]) -> Averages:
    """Average over all bit strings. `measure` sums its values over some rows, given the weights."""
    strings = SplitStrings(operator)

    def trace_rows(rows: slice) -> PartialTrace:
        levels = strings.values(rows)
        top = levels.max()
        # Denormal weights would slow the products below a hundredfold.
        gaps = np.minimum(depths(levels, top, operator.norm_bound), 200)
        weights = np.exp(-gaps)
        weighted = np.multiply(weights, gaps, out=levels)
        square = float(np.vdot(weighted, gaps))
        return PartialTrace(top, weights.sum(), weighted.sum(), square, measure(rows, weights))

    rows = slices(2 ** max(operator.num_qubits - _LOW_QUBITS, 0), _ROWS)
    return merge(spread_map(trace_rows, rows, "enumerating"), operator.norm_bound)


def enumerate_averages(operator: PauliSum, observables: PauliSum) -> Averages:
    """Return the thermal averages for a K that has only Z letters."""
    diagonal = observables.x == 0
    averages = enumerate_sums(operator, SplitStrings(observables.select(diagonal)).sums)
    values = np.zeros(len(diagonal))
    values[diagonal] = averages.values * observables.coefficients[diagonal]
    return averages._replace(values=values)
