"""Compiled loops that apply Pauli sums to one vector with no matrix. See `matrix_free`.

A kernel is made for one `width` of line, and for real vectors or complex ones seen as pairs. A row
of a table has a line of real parts and, for complex vectors, one of imaginary parts.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..._numerics.compiled import (
    SUM_BYTES,
    add_product,
    compiled,
    compiled_for,
    filled,
    flipped,
    is_odd,
    load,
    negated,
    store,
    sum_of,
    turned,
)
from ..._runtime import Array

# So many lines stay in the first cache while one batch of groups after another is added to them.
RUN = 64
_MIXED_WIDTH = 64


def line_width(dtype: np.dtype[Any]) -> int:
    """Return the real numbers in a line. A complex line has two sums, and so half the bytes."""
    return SUM_BYTES // dtype.itemsize


@compiled
def _find_rows(groups: Array, line: int, rows: Array) -> None:
    """Set the table row of each group for the first line of a run."""
    for group in range(len(groups)):
        rows[group] = groups[group, 2]
        for place in range(3, groups.shape[1]):
            if is_odd(line & groups[group, place]):
                rows[group] += 1 << (place - 3)


@cache
def product(width: int, is_complex: bool) -> Callable[..., None]:
    """Return the kernel that sets out = A vector - out + factor extra, on a range of lines.

    `tables` holds the rows of the varied groups. A row of any other is one of the `numbers`.
    """
    parts = 1 + is_complex

    @compiled_for(width, is_complex)
    def apply(
        groups: Array,
        offsets: Array,
        batches: Array,
        tables: Array,
        numbers: Array,
        vector: Array,
        out: Array,
        factor: float,
        extra: Array,
        first: int,
        last: int,
    ) -> None:
        rows = np.empty(len(groups), dtype=np.uint64)
        for run in range(first, last, RUN):
            _find_rows(groups, run, rows)
            for batch in range(len(batches)):
                varied, uniform, end = batches[batch, 0], batches[batch, 1], batches[batch, 2]
                for line in range(run, min(run + RUN, last)):
                    place = np.uint64(line - run)
                    real, imaginary = load(out, line, width), filled(out.dtype.type(0), width)
                    if batch == 0:
                        added = load(extra, line, width)
                        real = add_product(negated(real), filled(factor, width), added)
                    for group in range(varied, uniform):
                        source = load(vector, line ^ groups[group, 0], width)
                        if groups[group, 1]:
                            source = flipped(source, groups[group, 1])
                        row = parts * np.int64(rows[group] ^ offsets[place, group])
                        real = add_product(real, load(tables, row, width), source)
                        if is_complex:
                            imaginary = add_product(imaginary, load(tables, row + 1, width), source)
                    for group in range(uniform, end):
                        source = load(vector, line ^ groups[group, 0], width)
                        number = numbers[rows[group] ^ offsets[place, group]]
                        real = add_product(real, filled(number.real, width), source)
                        if is_complex:
                            imaginary = add_product(imaginary, filled(number.imag, width), source)
                    store(out, line, sum_of(real, turned(imaginary)) if is_complex else real)

    return apply


@cache
def overlaps(width: int, is_complex: bool) -> Callable[..., None]:
    """Return the kernel that adds to each table entry what it is multiplied by in <v|A|v>.

    Of two lines that a flip joins it takes only the lower, since the other adds as much again.
    """
    parts = 1 + is_complex

    @compiled_for(width, is_complex)
    def add(
        groups: Array,
        offsets: Array,
        batches: Array,
        tables: Array,
        vector: Array,
        first: int,
        last: int,
    ) -> None:
        rows = np.empty(len(groups), dtype=np.uint64)
        for run in range(first, last, RUN):
            _find_rows(groups, run, rows)
            for batch in range(len(batches)):
                for line in range(run, min(run + RUN, last)):
                    own = load(vector, line, width)
                    crossed = negated(turned(own))
                    for group in range(batches[batch, 0], batches[batch, 2]):
                        if line ^ groups[group, 0] < line:
                            continue
                        source = load(vector, line ^ groups[group, 0], width)
                        if groups[group, 1]:
                            source = flipped(source, groups[group, 1])
                        row = parts * np.int64(rows[group] ^ offsets[np.uint64(line - run), group])
                        store(tables, row, add_product(load(tables, row, width), own, source))
                        if is_complex:
                            total = add_product(load(tables, row + 1, width), crossed, source)
                            store(tables, row + 1, total)

    return add


@compiled
def add_mixtures(amounts: Array, sources: Array, outs: Array) -> None:
    """Add amounts @ sources to outs, in one pass over vectors too large for the cache."""
    lines = sources.shape[1] // _MIXED_WIDTH
    for line in range(lines):
        for out in range(len(amounts)):
            total = load(outs, out * lines + line, _MIXED_WIDTH)
            for source in range(amounts.shape[1]):
                amount = filled(amounts[out, source], _MIXED_WIDTH)
                numbers = load(sources, source * lines + line, _MIXED_WIDTH)
                total = add_product(total, amount, numbers)
            store(outs, out * lines + line, total)
