"""Diagonal operators, by summing over every bit string in bounded memory.

A bit string is split into a high and a low half. The table of levels over both halves is then a
product of three small matrices, and so is the table of expectations.
"""

from __future__ import annotations

import numpy as np

from ..._numerics import Averages, PartialTrace, PauliSum, depths, merge, signs, slices
from ..._runtime import Array, threaded_map

MAX_QUBITS = 31
_LOW_QUBITS = 10
_ROWS = 128


def enumeration_cost(num_qubits: int) -> float:
    """Predict the seconds that a two-local operator takes."""
    return 3e-4 + 6e-9 * 2.0**num_qubits


def enumerate_averages(operator: PauliSum, observables: PauliSum) -> Averages:
    """Return the thermal averages for a K that has only Z letters."""
    low_qubits = min(operator.num_qubits, _LOW_QUBITS)
    diagonal = observables.x == 0
    masks = np.append(operator.z, observables.z[diagonal])
    high_masks, high = np.unique(masks >> low_qubits, return_inverse=True)
    low_masks, low = np.unique(masks & (2**low_qubits - 1), return_inverse=True)
    count = len(operator.z)
    table = np.zeros((len(high_masks), len(low_masks)))
    table[high[:count], low[:count]] = operator.coefficients
    low_signs = signs(low_masks, np.arange(2**low_qubits))

    def trace_rows(rows: slice) -> PartialTrace:
        high_signs = signs(high_masks, np.arange(rows.start, rows.stop))
        levels = high_signs.T @ table @ low_signs
        top = levels.max()
        # Denormal weights would slow the products below a hundredfold.
        gaps = np.minimum(depths(levels, top, operator.norm_bound), 200)
        weights = np.exp(-gaps)
        sums: Array = high_signs @ (weights @ low_signs.T)
        depth = float(np.vdot(weights, gaps))
        return PartialTrace(top, weights.sum(), depth, sums[high[count:], low[count:]])

    rows = slices(2 ** (operator.num_qubits - low_qubits), _ROWS)
    averages = merge(threaded_map(trace_rows, rows, "enumerating"), operator.norm_bound)
    values = np.zeros(len(diagonal))
    values[diagonal] = averages.values * observables.coefficients[diagonal]
    return averages._replace(values=values)
