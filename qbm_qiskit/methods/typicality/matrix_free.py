"""A Pauli sum acting on state vectors, with no matrix.

A complex vector is a real one with one more bit, on which i acts as a flip with a sign. That
vector is cut into lines of 64 numbers. Terms with the same flip form a group, as long as their
signs depend on only a few parities of the line's number, and a small table holds the group's line
of coefficients for each value of those parities.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..._numerics import LINE, LINE_BITS, PauliSum, aligned_zeros, signs, slices
from ..._runtime import Array, checkpoint, costs, threaded_map

SMALLEST_QUBITS = 6
_TABLE_BITS = 4
_LINES_PER_TASK = 2**13


def product_seconds(operator: PauliSum, dtype: np.dtype[Any]) -> float:
    """Predict the seconds for one product with a vector."""
    groups = max(len(operator.flips) + 4, len(operator.patterns) / 8)
    size = float(2**operator.num_qubits * dtype.itemsize)
    return costs.vector_product_seconds(size, groups * (2 if dtype.kind == "c" else 1))


class _Group(NamedTuple):
    """Terms of one flip. `span[k]` is the sign mask that combines the parities in the bits of k."""

    flip: int
    span: list[int]
    terms: list[int]

    @property
    def parities(self) -> list[int]:
        return [self.span[1 << bit] for bit in range(len(self.span).bit_length() - 1)]


def _grouped(flips: Array, high_signs: Array) -> list[_Group]:
    """Gather the terms into groups, those with the largest tables first."""
    by_flip: dict[int, list[_Group]] = {}
    for term in np.lexsort((high_signs, flips)).tolist():
        flip = int(flips[term])
        mask = int(high_signs[term])
        groups = by_flip.setdefault(flip, [])
        home = next((group for group in reversed(groups) if mask in group.span), None)
        if home is None:
            if not groups or len(groups[-1].span) == 2**_TABLE_BITS:
                groups.append(_Group(flip, [0], []))
            home = groups[-1]
            if mask:
                home.span.extend([mask ^ known for known in home.span])
        home.terms.append(term)
    # In this order each table starts at a multiple of its length, which the kernels rely on.
    everything = [group for groups in by_flip.values() for group in groups]
    return sorted(everything, key=lambda group: -len(group.span))


class MatrixFree:
    """The terms of `operator`, on at least six qubits, laid out for vectors of this `dtype`."""

    def __init__(self, operator: PauliSum, dtype: DTypeLike) -> None:
        self._real = np.zeros(0, dtype).real.dtype
        extra = int(np.dtype(dtype).kind == "c")
        self._tasks = slices(2 ** (operator.num_qubits + extra - LINE_BITS), _LINES_PER_TASK)
        # The last term is the identity, for shifts and norms.
        entries = np.append(operator.coefficients * operator.phases.conj(), 1)
        is_odd = (entries.imag != 0) * extra
        x, z = (np.append(masks, 0) << extra | is_odd for masks in (operator.x, operator.z))
        self._entries = entries.real - is_odd * entries.imag

        groups = _grouped(x, z >> LINE_BITS)
        self._groups = np.zeros((len(groups), 3 + _TABLE_BITS), dtype=np.int64)
        self._offsets = np.zeros((LINE, len(groups)), dtype=np.uint8)
        self._members = []
        self._rows = 0
        for number, group in enumerate(groups):
            parities = np.array(group.parities, dtype=np.int64)
            self._groups[number, :3] = group.flip >> LINE_BITS, group.flip % LINE, self._rows
            self._groups[number, 3 : 3 + len(parities)] = parities
            is_minus = signs(parities, np.arange(LINE)) < 0
            self._offsets[:, number] = (1 << np.arange(len(parities))) @ is_minus
            masks = z[group.terms]
            mixes = np.array([group.span.index(mask) for mask in masks >> LINE_BITS])
            table_size = len(group.span) * LINE
            patterns = signs(mixes * LINE + masks % LINE, np.arange(table_size))
            place = slice(self._rows * LINE, self._rows * LINE + table_size)
            self._members.append((group.terms, place, patterns))
            self._rows += len(group.span)

    def _tables(self) -> Array:
        return aligned_zeros(self._rows * LINE, self._real)

    def doubling_step(self, shift: float = 0.0, scale: float = 1.0) -> Callable[..., None]:
        """Return step(v, out, c, u), which sets out = scale (A - shift) v - out + c u."""
        from . import kernels

        tables = self._tables()
        entries = scale * np.append(self._entries[:-1], -shift)
        for terms, place, patterns in self._members:
            tables[place] = entries[terms] @ patterns

        def step(
            vector: Array, out: Array, factor: float = 0.0, extra: Array | None = None
        ) -> None:
            factors = np.full(LINE, factor, self._real)
            arrays = vector, out, factors, vector if extra is None else extra
            v, o, f, e = (array.view(self._real) for array in arrays)
            apply = partial(kernels.apply, self._groups, self._offsets, tables, v, o, f, e)
            checkpoint()
            list(threaded_map(lambda lines: apply(lines.start, lines.stop), self._tasks))

        return step

    def expectations(self, vector: Array) -> Array:
        """Return <vector|term|vector> for each term and, last, <vector|vector>."""
        from . import kernels

        def overlaps(lines: slice) -> Array:
            tables = self._tables()
            real = vector.view(self._real)
            kernels.add_overlaps(self._groups, self._offsets, tables, real, lines.start, lines.stop)
            return tables.astype(float)

        sums = reduce(np.add, threaded_map(overlaps, self._tasks))
        values = self._entries.copy()
        for terms, place, patterns in self._members:
            values[terms] *= patterns @ sums[place]
        return np.asarray(values)
