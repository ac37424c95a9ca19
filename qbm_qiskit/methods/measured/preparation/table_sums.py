"""Functions of a bit string that are sums over clusters, each looked up by its own few bits."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...._runtime import Array
from ....files import stored_as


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
