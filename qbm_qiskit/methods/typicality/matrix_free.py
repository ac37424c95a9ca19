"""A Pauli sum acting on state vectors, with no matrix.

A vector is cut into lines, each of which fills a few registers. Terms with the same flip form a
group, as long as their signs depend on only a few parities of the line's number, and a small table
holds the group's line of coefficients for each value of those parities. A group is *varied* if it
touches a qubit inside a line. For all others one number serves the whole line.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..._numerics import PauliSum, aligned, aligned_zeros, signs, slices
from ..._runtime import Array, checkpoint, costs, threaded_map

SMALLEST_QUBITS = 6
_TABLE_BITS = 4
_LINES_PER_TASK = 2**13
# Places that lie a power of 2 apart compete for one set of the cache, which holds about so many.
_PLACES_PER_BATCH = 8


def product_seconds(operator: PauliSum, dtype: np.dtype[Any]) -> float:
    """Predict the seconds for one product with a vector."""
    groups = max(len(operator.flips) + 4, len(operator.patterns) / 8)
    size = float(2**operator.num_qubits * dtype.itemsize)
    return costs.vector_product_seconds(size, groups)


class _Group(NamedTuple):
    """Terms of one flip. `span[k]` is the sign mask that combines the parities in the bits of k."""

    flip: int
    span: list[int]
    terms: list[int]

    @property
    def parities(self) -> list[int]:
        return [self.span[1 << bit] for bit in range(len(self.span).bit_length() - 1)]


def _grouped(flips: Array, high_signs: Array) -> list[_Group]:
    """Gather the terms into groups, by rising flip."""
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
    return [group for groups in by_flip.values() for group in groups]


def _batched(groups: list[_Group], run_length: int) -> list[list[_Group]]:
    """Cut groups of rising flip into batches that each read only a few runs of the vector."""
    by_run = [list(same) for _, same in groupby(groups, lambda group: group.flip // run_length)]
    shares = slices(len(by_run), _PLACES_PER_BATCH)
    return [[group for same in by_run[share] for group in same] for share in shares]


class MatrixFree:
    """The terms of `operator`, on at least six qubits, laid out for vectors of this `dtype`."""

    def __init__(self, operator: PauliSum, dtype: DTypeLike) -> None:
        from . import kernels

        self._dtype = np.dtype(dtype)
        self._real = np.zeros(0, dtype).real.dtype
        self._is_complex = self._dtype.kind == "c"
        self._parts = 1 + self._is_complex
        length = self._parts * 2**operator.num_qubits
        self._width = width = min(kernels.line_width(self._dtype), length)
        self._tasks = slices(length // width, _LINES_PER_TASK)
        # The last term is the identity, for shifts and norms.
        self._entries = np.append(operator.coefficients * operator.phases.conj(), 1)
        x, z = (self._parts * np.append(masks, 0) for masks in (operator.x, operator.z))
        self._counts = np.where(x < width, 1, 2)

        groups: list[_Group] = []
        bounds = []
        for batch in _batched(_grouped(x, z // width), kernels.RUN * width):
            is_varied = [((x | z)[group.terms] % width).any() for group in batch]
            bounds.append(len(groups) + np.array([0, sum(is_varied), len(batch)]))
            groups += [batch[k] for k in np.argsort(np.logical_not(is_varied), kind="stable")]

        masks = np.zeros((len(groups), 3 + _TABLE_BITS), dtype=np.int64)
        offsets = np.zeros((kernels.RUN, len(groups)), dtype=np.uint8)
        self._layout = masks, offsets, np.array(bounds, dtype=np.uint64)
        row_signs = []
        rows = 0
        for number, group in enumerate(groups):
            # The kernels rely on each table's starting at a multiple of its length.
            start = rows + -rows % len(group.span)
            rows = start + len(group.span)
            parities = np.array(group.parities, dtype=np.int64)
            masks[number, : 3 + len(parities)] = *divmod(group.flip, width), start, *parities
            is_minus = signs(parities, np.arange(kernels.RUN)) < 0
            offsets[:, number] = (1 << np.arange(len(parities))) @ is_minus
            mixes = np.array([group.span.index(mask) for mask in z[group.terms] // width])
            table = signs(mixes, np.arange(len(group.span)))
            term, row = np.indices(table.shape).reshape(2, -1)
            row_signs.append((table.ravel(), np.take(group.terms, term), start + row))
        values, *places = map(np.concatenate, zip(*row_signs, strict=True))
        # A term's sign is that in the row of its group's table times that in the lane of the line.
        self._by_row = sparse.csr_array((values, tuple(places)))
        self._by_lane = signs(z % width, np.arange(width))

    def _zero_tables(self) -> Array:
        return aligned_zeros(self._by_row.shape[1] * self._parts * self._width, self._real)

    def _in_parts(self, entries: Array) -> Array:
        return np.column_stack([entries.real, entries.imag])[:, : self._parts]

    def doubling_step(self, shift: float = 0.0, scale: float = 1.0) -> Callable[..., None]:
        """Return step(v, out, c, u), which sets out = scale (A - shift) v - out + c u."""
        from . import kernels

        entries = self._in_parts(scale * np.append(self._entries[:-1], -shift))
        lines = (entries[:, :, None] * self._by_lane[:, None]).reshape(len(entries), -1)
        tables = (self._by_row.T @ lines).astype(self._real).ravel()
        numbers = tables[:: self._width].copy().view(self._dtype)

        def step(
            vector: Array, out: Array, factor: float = 0.0, extra: Array | None = None
        ) -> None:
            nonlocal tables
            tables = aligned(tables)
            arrays = vector, out, vector if extra is None else extra
            v, o, e = (array.view(self._real) for array in arrays)
            kernel = kernels.product(self._width, self._is_complex)
            apply = partial(
                kernel, *self._layout, tables, numbers, v, o, self._real.type(factor), e
            )
            checkpoint()
            list(threaded_map(lambda task: apply(task.start, task.stop), self._tasks))

        return step

    def expectations(self, vector: Array) -> Array:
        """Return <vector|term|vector> for each term and, last, <vector|vector>."""
        from . import kernels

        add = partial(kernels.overlaps(self._width, self._is_complex), *self._layout)

        def overlaps(task: slice) -> Array:
            tables = self._zero_tables()
            add(tables, vector.view(self._real), task.start, task.stop)
            return tables.astype(float).reshape(self._by_row.shape[1], -1)

        sums = reduce(np.add, threaded_map(overlaps, self._tasks))
        lines = (self._by_row @ sums).reshape(-1, self._parts, self._width)
        entries = self._in_parts(self._counts * self._entries)
        return np.asarray((entries * np.einsum("tpl,tl->tp", lines, self._by_lane)).sum(axis=1))
