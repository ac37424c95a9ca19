"""Compiled loops that apply Pauli sums to one vector with no matrix. See `matrix_free`."""

from __future__ import annotations

import numpy as np

from ..checks import Array
from ..compiling import compiled


@compiled
def _sign(bits: int) -> float:
    bits ^= bits >> 16
    bits ^= bits >> 8
    bits ^= bits >> 4
    return 1.0 - 2.0 * (0x6996 >> (bits & 15) & 1)


@compiled
def _flipped(vector: Array, chunk: int, high: int, low: int, scratch: Array) -> Array:
    """Return vector[r ^ flip] for the states r of one chunk."""
    source = vector[chunk ^ high]
    if low == 0:
        return source  # type: ignore[no-any-return]
    for i in range(len(scratch)):
        scratch[i] = source[np.uint32(i ^ low)]
    return scratch


@compiled
def add_product(
    layout: tuple[Array, ...],
    weights: Array,
    tables: Array,
    vector: Array,
    out: Array,
    first: int,
    last: int,
) -> None:
    """Set out = A vector - out, on the chunks from `first` up to `last`."""
    high, low, plain_starts, plain_z, table_starts, table_z = layout
    scratch, total, factor = (
        np.empty_like(vector[0]),
        np.empty_like(vector[0]),
        np.empty_like(vector[0, :1]),
    )
    for chunk in range(first, last):
        for i in range(len(total)):
            total[i] = -out[chunk, i]
        for flip in range(len(high)):
            source = _flipped(vector, chunk, high[flip], low[flip], scratch)
            factor[0] = 0
            for term in range(plain_starts[flip], plain_starts[flip + 1]):
                factor[0] += weights[term] * _sign(chunk & plain_z[term])
            scalar = factor[0]
            if scalar != 0:
                for i in range(len(total)):
                    total[i] += scalar * source[i]
            for group in range(table_starts[flip], table_starts[flip + 1]):
                if _sign(chunk & table_z[group]) > 0:
                    for i in range(len(total)):
                        total[i] += tables[group, i] * source[i]
                else:
                    for i in range(len(total)):
                        total[i] -= tables[group, i] * source[i]
        for i in range(len(total)):
            out[chunk, i] = total[i]


@compiled
def add_overlaps(
    layout: tuple[Array, ...], sums: Array, tables: Array, vector: Array, first: int, last: int
) -> None:
    """Add conj(vector[r]) vector[r ^ flip], with the high bits' signs, to `sums` and `tables`."""
    high, low, plain_starts, plain_z, table_starts, table_z = layout
    scratch, band, zero = (
        np.empty_like(vector[0]),
        np.empty_like(vector[0]),
        np.zeros_like(vector[0, :1]),
    )
    for chunk in range(first, last):
        for flip in range(len(high)):
            source = _flipped(vector, chunk, high[flip], low[flip], scratch)
            total = zero[0]
            for i in range(len(band)):
                band[i] = np.conj(vector[chunk, i]) * source[i]
                total += band[i]
            for term in range(plain_starts[flip], plain_starts[flip + 1]):
                sums[term] += total * _sign(chunk & plain_z[term])
            for group in range(table_starts[flip], table_starts[flip + 1]):
                if _sign(chunk & table_z[group]) > 0:
                    for i in range(len(band)):
                        tables[group, i] += band[i]
                else:
                    for i in range(len(band)):
                        tables[group, i] -= band[i]
