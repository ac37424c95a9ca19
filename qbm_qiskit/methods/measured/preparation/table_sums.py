"""Functions of a bit string that are sums over clusters, each looked up by its own few bits."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...._runtime import Array
from ....core import bit_rows
from ....files import stored_as

# The kernels hold a place in a table as one byte.
_WIDEST = 8
_OPEN_GROUPS = 32


class Addends(NamedTuple):
    """Terms on clusters of one size. A cluster's first site is the low bit of its table's place.

    Attributes:
        outputs: The function that each term belongs to.
        sites: Its qubits, shape (terms, size).
        counts: Its counting number.
        rows: Its row in `tables`.
        tables: Values, shape (rows, 2^size).
    """

    outputs: Array
    sites: Array
    counts: Array
    rows: Array
    tables: Array


@stored_as("table_sum")
@dataclass(frozen=True, eq=False)
class TableSum:
    """Several functions. Function k has the terms `starts[k]:starts[k + 1]`.

    Attributes:
        starts: See above.
        sites: Each term's qubits, padded with -1.
        offsets: Where its values start in `table`.
        counts: Its factor.
        table: All the values.
    """

    starts: Array
    sites: Array
    offsets: Array
    counts: Array
    table: Array

    @classmethod
    def of(cls, functions: int, addends: Iterable[Addends]) -> TableSum:
        """Gather the terms of so many functions."""
        parts = list(addends)
        width = max(part.sites.shape[1] for part in parts)
        sizes = [part.tables.size for part in parts]
        offsets = [
            first + part.rows * part.tables.shape[1]
            for first, part in zip(np.cumsum(sizes) - sizes, parts, strict=True)
        ]
        sites = [
            np.pad(part.sites, [(0, 0), (0, width - part.sites.shape[1])], constant_values=-1)
            for part in parts
        ]
        outputs = np.concatenate([part.outputs for part in parts])
        order = np.argsort(outputs, kind="stable")
        return cls(
            np.searchsorted(outputs[order], np.arange(functions + 1)),
            np.concatenate(sites)[order].astype(np.int32),
            np.concatenate(offsets)[order],
            np.concatenate([part.counts for part in parts])[order].astype(float),
            np.concatenate([part.tables.ravel() for part in parts]),
        )

    def flip_gain(self) -> TableSum:
        """Return what the functions gain when every bit is flipped."""
        own = self.merged
        tables = own.table.reshape(len(own.offsets), 2 ** own.sites.shape[1])
        return replace(own, table=(tables[:, ::-1] - tables).ravel())

    @cached_property
    def merged(self) -> TableSum:
        """The same functions with several times fewer terms, each in a full table of its own."""
        outputs = np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))
        order = np.lexsort((-(self.sites >= 0).sum(axis=1), self.sites[:, 0], outputs))
        groups, unions = _packed(outputs[order].tolist(), self.sites[order].tolist())
        order = order[np.argsort(groups, kind="stable")]
        groups = np.sort(groups)
        width = max(map(len, unions), default=1)
        sites = np.full((len(unions), width), -1, dtype=np.int32)
        for row, union in zip(sites, unions, strict=True):
            row[: len(union)] = sorted(union)

        bits = bit_rows(width).T[::-1].astype(np.uint8)
        places = np.zeros((len(order), 2**width), dtype=np.uint8)
        for slot, qubits in enumerate(self.sites[order].T):
            columns = (sites[groups] == qubits[:, None]).argmax(axis=1)
            places |= bits[columns] * (qubits[:, None] >= 0) << slot
        values = self.table[self.offsets[order, None] + places]
        firsts = np.searchsorted(groups, np.arange(len(unions) + 1))
        adding = sparse.csr_array(
            (self.counts[order], np.arange(len(order)), firsts), (len(unions), len(order))
        )
        return TableSum(
            np.searchsorted(outputs[order[firsts[:-1]]], np.arange(len(self.starts))),
            sites,
            np.arange(len(unions)) * 2**width,
            np.ones(len(unions)),
            (adding @ values).ravel(),
        )

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array, Array]:
        """The fields, as the kernels take them."""
        return self.starts, self.sites, self.offsets, self.counts, self.table

    def at(self, bits: Array, outputs: Array | None = None) -> Array:
        """Evaluate some or all functions on bits of shape (n, strings)."""
        from .table_kernels import table_sums

        wanted = np.arange(len(self.starts) - 1) if outputs is None else outputs
        columns = np.ascontiguousarray(bits, dtype=np.uint8)
        return table_sums(columns, np.ascontiguousarray(wanted, dtype=np.int64), *self.arrays)


def _packed(outputs: list[int], sites: list[list[int]]) -> tuple[Array, list[set[int]]]:
    """Put each term in the recent group that it enlarges least. Return those, and their qubits."""
    groups = []
    unions: list[set[int]] = []
    first = 0
    for term, row in enumerate(sites):
        if term and outputs[term] != outputs[term - 1]:
            first = len(unions)
        qubits = set(row) - {-1}
        best, least = len(unions), len(qubits)
        for group in range(max(first, len(unions) - _OPEN_GROUPS), len(unions)):
            growth = len(qubits - unions[group])
            if growth < least and len(unions[group]) + growth <= _WIDEST:
                best, least = group, growth
        if best == len(unions):
            unions.append(set())
        unions[best] |= qubits
        groups.append(best)
    return np.array(groups, dtype=int), unions
