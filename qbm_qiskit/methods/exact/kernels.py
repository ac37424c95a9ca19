"""Compiled inner loops over blocks of vectors. Imported only when a model is large enough.

A block has one line for each state: `width` real vectors, or half as many complex ones seen as
pairs. A kernel is made for one width and one kind of number.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from ..._numerics.compiled import (
    SUM_BYTES,
    add_product,
    compiled_for,
    filled,
    is_odd,
    lane_sum,
    load,
    negated,
    store,
    sum_of,
    turned,
)
from ..._runtime import Array

_NARROWEST = 16
_RUN = 64
_CACHED_BLOCK_BYTES = 2**21


def block_width(size: int) -> int:
    """Return the widest line whose two sums fit in registers, unless the block leaves the cache."""
    widest = SUM_BYTES // 16
    return widest if 8 * widest * size <= _CACHED_BLOCK_BYTES else _NARROWEST


@cache
def product(width: int, is_complex: bool) -> Callable[..., None]:
    """Return the kernel that sets out = A block - out + factor S, for a CSR matrix A.

    Vector x of S has `amounts[x]` at the state `starts[x]`, and is zero elsewhere.
    """
    parts = 1 + is_complex

    @compiled_for(width, is_complex)
    def step(
        bounds: Array,
        columns: Array,
        entries: Array,
        starts: Array,
        amounts: Array,
        block: Array,
        out: Array,
        factor: float,
    ) -> None:
        for row in range(len(out)):
            by_real, by_imaginary = negated(load(out, row, width)), filled(0.0, width)
            for k in range(bounds[row], bounds[row + 1]):
                source = load(block, columns[k], width)
                by_real = add_product(by_real, filled(entries[k].real, width), source)
                if is_complex:
                    by_imaginary = add_product(by_imaginary, filled(entries[k].imag, width), source)
            store(out, row, sum_of(by_real, turned(by_imaginary)) if is_complex else by_real)
        for x in range(len(starts)):
            out[starts[x], parts * x] += factor * amounts[x]

    return step


@cache
def string_sums(width: int, is_complex: bool) -> Callable[..., Array]:
    """Return the kernel that sums signed entries of rho = block block^+ for each Pauli string.

    The strings from `bounds[f]` up to `bounds[f + 1]` have flip number f. A string's sum is over
    (-1)^|mask & states[r]| rho[r, partners[f, r]], leaving out the entries below the diagonal. It
    takes their real parts if its `parts` is 0, and their imaginary ones if it is 1.
    """

    @compiled_for(width, is_complex)
    def sums(
        bounds: Array, masks: Array, parts: Array, partners: Array, states: Array, block: Array
    ) -> Array:
        totals = np.zeros(len(masks))
        band = np.zeros((2, _RUN))
        run = np.empty(_RUN, dtype=np.int64)
        zero = filled(0.0, width)
        for first in range(0, len(block), _RUN):
            for flip in range(len(partners)):
                count = 0
                for row in range(first, min(first + _RUN, len(block))):
                    if partners[flip, row] >= row:
                        own, other = (
                            load(block, row, width),
                            load(block, partners[flip, row], width),
                        )
                        band[0, count] = lane_sum(add_product(zero, own, other))
                        if is_complex:
                            band[1, count] = lane_sum(add_product(zero, own, turned(other)))
                        run[count] = states[row]
                        count += 1
                for k in range(bounds[flip], bounds[flip + 1]):
                    total = 0.0
                    for place in range(count):
                        entry = band[parts[k], place]
                        total += -entry if is_odd(run[place] & masks[k]) else entry
                    totals[k] += total
        return totals

    return sums
