"""Cutting arrays into pieces and groups, and placing them to suit the cache."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._runtime import Array

# Longer pieces would wake the threads of BLAS, which costs more than it gains.
_PIECE = 2**13


def slices(length: int, step: int) -> list[slice]:
    """Cut range(length) into consecutive slices of at most `step`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def in_cache(rows: int) -> list[slice]:
    """Cut the rows of a large (n, 3) array into pieces whose temporaries stay in cache."""
    return slices(rows, 2**13)


def aligned_zeros(count: int, dtype: Any) -> Array:
    """Return zeros that start on a cache line, which vector loads are twice as fast from."""
    memory = np.zeros(count * np.dtype(dtype).itemsize + 64, dtype=np.uint8)
    skip = -memory.ctypes.data % 64
    return np.asarray(memory[skip : skip - 64].view(dtype))


def aligned(array: Array) -> Array:
    """Return a flat array, or a copy of it if it does not start on a cache line."""
    if array.ctypes.data % 64 == 0:
        return array
    copy = aligned_zeros(array.size, array.dtype)
    copy[:] = array
    return copy


def ragged_arange(starts: Array, counts: Array) -> Array:
    """Concatenate arange(start, start + count) over all starts and counts."""
    ends = np.cumsum(counts)
    values: Array = np.repeat(starts - ends + counts, counts)
    values += np.arange(len(values))
    return values


def distinct_sorted(values: Array) -> Array:
    """Do as `np.unique`, which for integers takes several times as long."""
    rising = np.sort(values)
    is_new = np.ones(len(rising), dtype=bool)
    is_new[1:] = rising[1:] != rising[:-1]
    return np.asarray(rising[is_new])


def groups_by_size(labels: Array) -> list[Array]:
    """Gather the items of each label: for each size of group an array (groups, size), rising."""
    order, sizes = labels.argsort(kind="stable"), np.bincount(labels)
    starts = sizes.cumsum() - sizes
    present = np.bincount(sizes).nonzero()[0].tolist()
    return [order[starts[sizes == size, None] + np.arange(size)] for size in present]


def dot(left: Array, right: Array) -> Any:
    """Return <left|right>, summed in pieces so that single precision stays accurate."""
    left = left.ravel()
    right = right.ravel()
    return sum(np.vdot(left[rows], right[rows]).item() for rows in slices(left.size, _PIECE))


def add_multiple(vector: Array, factor: complex, other: Array) -> None:
    """Add `factor` times `other` in place, in pieces that stay in cache."""
    row_size = vector.size // len(vector)
    for rows in slices(len(vector), _PIECE // row_size):
        vector[rows] += factor * other[rows]
