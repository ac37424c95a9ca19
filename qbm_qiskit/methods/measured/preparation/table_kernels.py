"""Sums of table entries that are looked up by bit strings, and a heat bath on such sums.

Bits have the shape (n, strings), so that the inner loops run over the strings.
"""

from __future__ import annotations

import numpy as np

from ...._numerics.compiled import compiled, inlined
from ...._runtime import Array

_STRINGS_IN_CACHE = 512


@inlined
def _add_terms(
    total: Array,
    bits: Array,
    start: int,
    terms: tuple[int, int],
    sites: Array,
    offsets: Array,
    counts: Array,
    table: Array,
) -> None:
    size = len(total)
    places = np.empty(size, dtype=np.uint8)
    for term in range(terms[0], terms[1]):
        places[:] = 0
        for slot in range(sites.shape[1] - 1, -1, -1):
            site = sites[term, slot]
            if site >= 0:
                # Bytes that only add stay bytes, and unsigned indices need no check for a sign.
                for string in range(size):
                    bit = bits[site, np.uint64(start + string)]
                    places[string] = 2 * places[string] + bit
        offset = np.uint64(offsets[term])
        count = counts[term]
        for string in range(size):
            total[string] += count * table[offset + places[string]]


@compiled
def table_sums(
    bits: Array,
    outputs: Array,
    starts: Array,
    sites: Array,
    offsets: Array,
    counts: Array,
    table: Array,
) -> Array:
    """Return these outputs of a `TableSum`, shape (outputs, strings)."""
    sums = np.zeros((len(outputs), bits.shape[1]), dtype=table.dtype)
    for start in range(0, bits.shape[1], _STRINGS_IN_CACHE):
        for row, output in enumerate(outputs):
            total = sums[row, start : start + _STRINGS_IN_CACHE]
            terms = starts[output], starts[output + 1]
            _add_terms(total, bits, start, terms, sites, offsets, counts, table)
    return sums


@compiled
def redraw_bits(
    bits: Array,
    thresholds: Array,
    starts: Array,
    sites: Array,
    offsets: Array,
    counts: Array,
    table: Array,
) -> None:
    """Set each bit in turn to whether its log odds, a `TableSum`, are above its threshold."""
    log_odds = np.empty(bits.shape[1])
    for qubit in range(len(bits)):
        log_odds[:] = 0
        terms = starts[qubit], starts[qubit + 1]
        _add_terms(log_odds, bits, 0, terms, sites, offsets, counts, table)
        for chain in range(len(log_odds)):
            bits[qubit, chain] = log_odds[chain] > thresholds[qubit, chain]
