"""A two-local Pauli sum acting on state vectors, with no matrix.

A complex vector is a real one with one more bit, on which i acts as a flip with a sign. That
vector is cut into lines of 64 numbers. Terms with the same flip form a group, as long as their
signs depend on only a few bits of the line's number, and a small table holds the group's line of
coefficients for each value of those bits.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from ..._numerics import LINE, LINE_BITS, PauliSum, aligned_zeros, signs, slices
from ..._runtime import Array, checkpoint, threaded_map

SMALLEST_QUBITS = 6
_TABLE_BITS = 4
_LINES_PER_TASK = 2**13


def product_seconds(operator: PauliSum, dtype: Any) -> float:
    """Predict the seconds for one product with a vector."""
    dtype = np.dtype(dtype)
    size = float(2**operator.num_qubits * dtype.itemsize)
    groups = (len(operator.flips) + 4) * (2 if dtype.kind == "c" else 1)
    # Past the cache, the time is that of streaming the vector from memory.
    return 2e-5 + size * (1e-11 * groups + (3e-10 if size > 2**24 else 0))


class MatrixFree:
    """The terms of `operator`, on at least six qubits, laid out for vectors of this `dtype`."""

    def __init__(self, operator: PauliSum, dtype: Any) -> None:
        self._real, extra = np.finfo(dtype).dtype, int(np.dtype(dtype).kind == "c")
        self._tasks = slices(2 ** (operator.num_qubits + extra - LINE_BITS), _LINES_PER_TASK)
        # The last term is the identity, for shifts and norms.
        entries = np.append(operator.coefficients * operator.phases.conj(), 1)
        is_odd = (entries.imag != 0) * extra
        x, z = (np.append(masks, 0) << extra | is_odd for masks in (operator.x, operator.z))
        self._entries = entries.real - is_odd * entries.imag

        groups, offsets, self._members, self._rows = [], [], [], 0
        for flip, seen, terms in _grouped(x, z >> LINE_BITS):
            bits = [1 << place for place in range(seen.bit_length()) if seen >> place & 1]
            groups.append(
                [
                    flip >> LINE_BITS,
                    flip % LINE,
                    self._rows,
                    *bits,
                    *[0] * (_TABLE_BITS - len(bits)),
                ]
            )
            offsets.append(
                [sum(1 << k for k, bit in enumerate(bits) if line & bit) for line in range(LINE)]
            )
            lines = np.array(
                [
                    sum(bit for k, bit in enumerate(bits) if row >> k & 1)
                    for row in range(2 ** len(bits))
                ]
            )
            patterns = signs(z[terms], (lines[:, None] * LINE + np.arange(LINE)).ravel())
            self._members.append(
                (terms, slice(self._rows * LINE, (self._rows + len(lines)) * LINE), patterns)
            )
            self._rows += len(lines)
        self._layout, self._line = (
            (np.array(groups), np.array(offsets, dtype=np.uint8).T.copy()),
            LINE,
        )

    def _tables(self) -> Array:
        return aligned_zeros(self._rows * self._line, self._real)

    def doubling_step(self, shift: float = 0.0, scale: float = 1.0) -> Callable[..., None]:
        """Return step(v, out, c, u), which sets out = scale (A - shift) v - out + c u."""
        from . import kernels

        tables, entries = self._tables(), scale * np.append(self._entries[:-1], -shift)
        for terms, span, patterns in self._members:
            tables[span] = entries[terms] @ patterns

        def step(
            vector: Array, out: Array, factor: float = 0.0, extra: Array | None = None
        ) -> None:
            factors = np.full(self._line, factor, self._real)
            groups, offsets = self._layout
            v, o, f, e = [
                a.view(self._real)
                for a in (vector, out, factors, vector if extra is None else extra)
            ]
            checkpoint()
            deque(
                threaded_map(
                    lambda r: kernels.apply(groups, offsets, tables, v, o, f, e, r.start, r.stop),
                    self._tasks,
                ),
                0,
            )

        return step

    def expectations(self, vector: Array) -> Array:
        """Return <vector|term|vector> for each term and, last, <vector|vector>."""
        from . import kernels

        def overlaps(rows: slice) -> Array:
            kernels.add_overlaps(
                *self._layout,
                tables := self._tables(),
                vector.view(self._real),
                rows.start,
                rows.stop,
            )
            return tables.astype(float)

        sums, values = (
            np.sum(list(threaded_map(overlaps, self._tasks)), axis=0),
            self._entries.copy(),
        )
        for terms, span, patterns in self._members:
            values[terms] *= patterns @ sums[span]
        return np.asarray(values)


def _grouped(flips: Array, high_signs: Array) -> list[tuple[int, int, list[int]]]:
    """Return each group's flip, the bits that its signs depend on, and its terms."""
    groups: list[tuple[int, int, list[int]]] = []
    for term in np.lexsort((high_signs, flips)).tolist():
        flip, needed = int(flips[term]), int(high_signs[term])
        for place in range(len(groups) - 1, -2, -1):
            if place < 0 or groups[place][0] != flip:
                groups.append((flip, needed, [term]))
                break
            _, seen, terms = groups[place]
            if (seen | needed).bit_count() <= _TABLE_BITS:
                groups[place] = flip, seen | needed, [*terms, term]
                break
    return groups
