"""Compiled passes over a tree of tables. See `elimination`.

Bit b of an index into a table is the b-th spin of its scope, and is set for the value -1. So an
index without its lowest bit is one into the table's *rest*: the spins that outlive its own.
"""

from __future__ import annotations

import math

import numpy as np

from ..._numerics.compiled import compiled, inlined
from ..._runtime import Array
from .elimination_order import Products, Tables


@compiled
def _projection(mask: int, size: int) -> Array:
    """Return each index below `size` with only the bits of the mask, packed together."""
    packed = np.zeros(size, np.uint32)
    half = bit = 1
    while half < size:
        step = bit if mask & half else 0
        for index in range(half):
            packed[half + index] = packed[index] + step
        bit += step
        half *= 2
    return packed


@compiled
def _transform(values: Array) -> None:
    """Turn coefficients by mask into values by index, or probabilities into means by mask."""
    half = 1
    while half < len(values):
        for start in range(0, len(values), 2 * half):
            for index in range(start, start + half):
                low = values[index]
                values[index] = low + values[index + half]
                values[index + half] = low - values[index + half]
        half *= 2


@compiled
def _values(products: Products, table: int, size: int) -> Array:
    values = np.zeros(size)
    for term in range(products.starts[table], products.starts[table + 1]):
        values[products.masks[term]] += products.weights[term]
    _transform(values)
    return values


@compiled
def forward(
    tables: Tables, terms: Products, odds: Array, work: Array, first: int, last: int
) -> float:
    """Sum out these spins, set each one's log-odds given the rest, and return their part of psi."""
    total = 0.0
    for table in range(first, last):
        start = tables.starts[table]
        count = tables.starts[table + 1] - start
        logs = _values(terms, table, 2 * count)
        for child in tables.children[tables.child_starts[table] : tables.child_starts[table + 1]]:
            message = work[tables.starts[child] :]
            for index, place in enumerate(_projection(tables.masks[child], 2 * count)):
                logs[index] += message[place]
        for rest in range(count):
            up = logs[2 * rest]
            down = logs[2 * rest + 1]
            odds[start + rest] = up - down
            work[start + rest] = max(up, down) + math.log1p(math.exp(-abs(up - down)))
        top = work[start : start + count].max()
        work[start : start + count] -= top
        total += top
    return total


@compiled
def backward(
    tables: Tables, terms: Products, odds: Array, work: Array, means: Array, first: int, last: int
) -> float:
    """Hand probabilities down. Set the terms' means, and return these spins' part of the entropy.

    `odds` become the chances of +1.
    """
    entropy = 0.0
    for table in range(last - 1, first - 1, -1):
        start = tables.starts[table]
        count = tables.starts[table + 1] - start
        joint = np.empty(2 * count)
        for rest in range(count):
            weight = work[start + rest] if tables.parents[table] >= 0 else 1.0
            gap = abs(odds[start + rest])
            ratio = math.exp(-gap)
            rare = ratio / (1 + ratio)
            entropy += weight * (math.log1p(ratio) + gap * rare)
            up = 1 - rare if odds[start + rest] > 0 else rare
            odds[start + rest] = up
            joint[2 * rest] = weight * up
            joint[2 * rest + 1] = weight * (1 - up)
        for child in tables.children[tables.child_starts[table] : tables.child_starts[table + 1]]:
            marginal = work[tables.starts[child] : tables.starts[child + 1]]
            marginal[:] = 0
            for index, place in enumerate(_projection(tables.masks[child], 2 * count)):
                marginal[place] += joint[index]
        _transform(joint)
        for term in range(terms.starts[table], terms.starts[table + 1]):
            means[term] = joint[terms.masks[term]]
    return entropy


@compiled
def series_pass(
    tables: Tables,
    chances: Array,
    terms: Products,
    local: Array,
    work: Array,
    chosen: Array,
    some: Array,
) -> None:
    """Average a product of short power series, one for each table, given each table's rest.

    A table's series is exp(x terms) times `local[table, bit]`. This call passes `some` of the
    tables that `chosen` marks. A child that is not marked counts as 1.
    """
    length = local.shape[2]
    for table in some:
        start = tables.starts[table]
        count = tables.starts[table + 1] - start
        values = _values(terms, table, 2 * count)
        series = np.empty((2 * count, length))
        factor = np.ones((1, length))
        for index in range(2 * count):
            for power in range(1, length):
                factor[0, power] = factor[0, power - 1] * values[index] / power
            for power in range(length):
                series[index, power] = local[table, index & 1, power]
            _multiply(series, index, factor, 0)
        for child in tables.children[tables.child_starts[table] : tables.child_starts[table + 1]]:
            if chosen[child]:
                for index, place in enumerate(_projection(tables.masks[child], 2 * count)):
                    _multiply(series, index, work, tables.starts[child] + place)
        for rest in range(count):
            up = chances[start + rest]
            for power in range(length):
                mean = up * series[2 * rest, power] + (1 - up) * series[2 * rest + 1, power]
                work[start + rest, power] = mean


@inlined
def _multiply(series: Array, row: int, factors: Array, factor_row: int) -> None:
    for power in range(series.shape[1] - 1, -1, -1):
        total = 0.0
        for lower in range(power + 1):
            total += series[row, lower] * factors[factor_row, power - lower]
        series[row, power] = total
