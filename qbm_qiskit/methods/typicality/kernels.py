"""Compiled loops that apply Pauli sums to one vector with no matrix. See `matrix_free`."""

from __future__ import annotations

import numpy as np

from ..._numerics import LINE
from ..._numerics.compiled import add_product, compiled, filled, flipped, load, negated, store
from ..._runtime import Array


@compiled
def _find_rows(groups: Array, line: int, rows: Array) -> None:
    """Set the table row of each group for a line whose lowest bits are zero."""
    for group in range(len(groups)):
        rows[group] = groups[group, 2]
        for place in range(3, groups.shape[1]):
            parity = line & groups[group, place]
            for shift in (16, 8, 4, 2, 1):
                parity ^= parity >> shift
            rows[group] += (parity & 1) << (place - 3)


@compiled
def apply(
    groups: Array,
    offsets: Array,
    tables: Array,
    vector: Array,
    out: Array,
    factor: Array,
    extra: Array,
    first: int,
    last: int,
) -> None:
    """Set out = A vector - out + factor extra, on the lines from `first` up to `last`."""
    rows = np.empty(len(groups), dtype=np.int64)
    for line in range(first, last):
        if line % LINE == 0:
            _find_rows(groups, line, rows)
        total = add_product(
            negated(load(out, line, LINE)), load(factor, 0, LINE), load(extra, line, LINE)
        )
        for group in range(np.uint64(len(groups))):
            source = load(vector, line ^ groups[group, 0], LINE)
            if groups[group, 1]:
                source = flipped(source, groups[group, 1])
            row = rows[group] ^ offsets[np.uint64(line % LINE), group]
            total = add_product(total, load(tables, row, LINE), source)
        store(out, line, total)


@compiled
def add_overlaps(
    groups: Array, offsets: Array, tables: Array, vector: Array, first: int, last: int
) -> None:
    """Add vector[r] vector[r ^ flip] to the table entry that `apply` would multiply it by."""
    rows = np.empty(len(groups), dtype=np.int64)
    for line in range(first, last):
        if line % LINE == 0:
            _find_rows(groups, line, rows)
        own = load(vector, line, LINE)
        for group in range(np.uint64(len(groups))):
            source = load(vector, line ^ groups[group, 0], LINE)
            row = rows[group] ^ offsets[np.uint64(line % LINE), group]
            if groups[group, 1]:
                source = flipped(source, groups[group, 1])
            store(tables, row, add_product(load(tables, row, LINE), own, source))


@compiled
def add_mixtures(amounts: Array, sources: Array, outs: Array) -> None:
    """Add amounts @ sources to outs, in one pass over vectors too large for the cache."""
    lines = sources.shape[1] // LINE
    for line in range(lines):
        for out in range(len(amounts)):
            total = load(outs, out * lines + line, LINE)
            for source in range(amounts.shape[1]):
                amount = filled(amounts[out, source], LINE)
                total = add_product(total, amount, load(sources, source * lines + line, LINE))
            store(outs, out * lines + line, total)
