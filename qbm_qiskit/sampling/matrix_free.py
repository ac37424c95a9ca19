"""A Pauli sum acting on state vectors, with no matrix.

A vector is cut into chunks by the high bits of the state. Within a chunk, a term whose Z letters
are all on high qubits is a plain number. The others are gathered into short tables over the low
bits, one for each flip and pattern of high Z letters.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ..checks import Array
from ..exact.pauli_sum import PauliSum, signs
from ..resources import checkpoint, slices, threaded_map

_LOW_QUBITS = 8
_CHUNKS_PER_TASK = 512


def product_seconds(operator: PauliSum, item_size: int) -> float:
    """Predict the seconds for one product with a vector."""
    return 4e-5 + 2.0**operator.num_qubits * (len(operator.flips) + 4) * 3e-11 * item_size


class MatrixFree:
    """The terms of `operator`, laid out for vectors of the given `dtype`."""

    def __init__(self, operator: PauliSum, dtype: Any) -> None:
        self.dtype, bits = np.dtype(dtype), min(_LOW_QUBITS, operator.num_qubits)
        self._shape = 2 ** (operator.num_qubits - bits), 2**bits
        self._tasks = slices(self._shape[0], _CHUNKS_PER_TASK)
        flips, low = operator.flips, 2**bits - 1
        order = np.argsort(operator.x, kind="stable")
        is_plain = operator.z[order] & low == 0
        self._plain, self._tabled = order[is_plain], order[~is_plain]
        keys, self._group = np.unique(
            operator.x[self._tabled] << 31 | operator.z[self._tabled] >> bits, return_inverse=True
        )
        bounds = np.append(flips, 2**31)
        self._layout = (
            flips >> bits,
            flips & low,
            np.searchsorted(operator.x[self._plain], bounds),
            operator.z[self._plain] >> bits,
            np.searchsorted(keys >> 31, bounds),
            keys & (2**31 - 1),
        )
        self._entries = operator.coefficients * operator.phases.conj()
        self._patterns = signs(operator.z[self._tabled] & low, np.arange(low + 1))

    def doubling_step(
        self, shift: float = 0.0, scale: float = 1.0
    ) -> Callable[[Array, Array], None]:
        """Return a function of (vector, out) that sets out = scale (A - shift) vector - out."""
        from . import kernels

        entries, layout = scale * self._entries, list(self._layout)
        tables = np.zeros((len(layout[5]), self._shape[1]), dtype=entries.dtype)
        np.add.at(tables, self._group, entries[self._tabled, None] * self._patterns)
        # The shift joins the plain terms of the first flip, which is the diagonal.
        layout[2], layout[3] = layout[2] + (np.arange(len(layout[2])) > 0), np.append(0, layout[3])
        weights = np.append(-scale * shift, entries[self._plain]).astype(self.dtype)
        arguments = tuple(layout), weights, tables.astype(self.dtype)

        def step(vector: Array, out: Array) -> None:
            arrays = vector.reshape(self._shape), out.reshape(self._shape)
            checkpoint()
            for _ in threaded_map(
                lambda rows: kernels.add_product(*arguments, *arrays, rows.start, rows.stop),
                self._tasks,
            ):
                pass

        return step

    def expectations(self, vector: Array) -> Array:
        """Return <vector|term|vector> for each term."""
        from . import kernels

        wide = np.promote_types(self.dtype, float)

        def overlaps(rows: slice) -> Array:
            sums = np.zeros(len(self._plain), wide)
            tables = np.zeros((len(self._layout[5]), self._shape[1]), self.dtype)
            kernels.add_overlaps(
                self._layout, sums, tables, vector.reshape(self._shape), rows.start, rows.stop
            )
            values = np.empty(len(self._entries), wide)
            values[self._plain], values[self._tabled] = (
                sums,
                (tables[self._group] * self._patterns).sum(axis=1),
            )
            return values

        values: Array = (self._entries * sum(threaded_map(overlaps, self._tasks))).real
        return values
