"""The formulas of `edge_terms`, compiled into one pass over the edges of a large graph."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba.extending import register_jitable

from ..._numerics import slices
from ..._numerics.compiled import compiled
from ..._runtime import Array, threaded_map
from ...core import ProductState, frame_along
from .edge_terms import (
    Rows,
    dot,
    local_reaction,
    opposite_flips,
    scaled_sinhc,
    second_order,
    site_terms,
    tilts,
)

_EDGES_PER_TASK = 2**18
# So many edges are laid side by side, so that their arithmetic runs in vector registers.
_BATCH = 64
Function = TypeVar("Function", bound=Callable[..., Any])


def _in_loop(function: Function) -> Function:
    """Let a kernel use this plain function. It is inlined, since a call would stop the vectors."""
    register_jitable(forceinline=True, error_model="numpy", fastmath={"contract"})(function)
    return function


for _formula in (
    dot,
    frame_along,
    local_reaction,
    opposite_flips,
    scaled_sinhc,
    second_order,
    site_terms,
    tilts,
):
    _in_loop(_formula)


@_in_loop
def _times(matrix: Rows, vector: Rows) -> Rows:
    return dot(matrix[0], vector), dot(matrix[1], vector), dot(matrix[2], vector)


@_in_loop
def _row_products(left: Rows, right: Rows) -> Rows:
    return _times(right, left[0]), _times(right, left[1]), _times(right, left[2])


@_in_loop
def _transposed(matrix: Rows) -> Rows:
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = matrix
    return (xx, yx, zx), (xy, yy, zy), (xz, yz, zz)


@_in_loop
def _three(batch: Array, row: int, place: int) -> Rows:
    first = row * _BATCH + place
    return batch[first], batch[first + _BATCH], batch[first + 2 * _BATCH]


@_in_loop
def _site(batch: Array, row: int, place: int) -> tuple[Rows, Rows]:
    x, y, z = _three(batch, row, place)
    a, t, odds = _three(batch, row + 3, place)
    inverse = 1 / a
    return frame_along(x * inverse, y * inverse, z * inverse), site_terms(a, t, odds)


@_in_loop
def _store(batch: Array, row: int, place: int, frame: Rows, reaction: Rows) -> None:
    first = row * _BATCH + place
    x, y, z = _times(_transposed(frame), reaction[0])
    batch[first] = x
    batch[first + _BATCH] = y
    batch[first + 2 * _BATCH] = z
    batch[first + 3 * _BATCH] = reaction[1]


@compiled
def _add_edges(
    edges: Array, w: Array, sites: tuple[Array, ...], lowest: int, reaction: Array, steep: Array
) -> float:
    """Return G2 of these edges, and add to the sums of the qubits from `lowest` on."""
    b, a, t, odds = sites
    # Six rows for either end, and nine for w. The results overwrite the first rows of each.
    batch = np.ones(21 * _BATCH)
    value = 0.0
    for start in range(0, len(edges), _BATCH):
        count = min(_BATCH, len(edges) - start)
        for place in range(count):
            edge = np.uint64(start + place)
            for end in range(2):
                site = np.uint64(edges[edge, end])
                first = 6 * end * _BATCH + place
                for s in range(3):
                    batch[first + s * _BATCH] = b[site, s]
                batch[first + 3 * _BATCH] = a[site]
                batch[first + 4 * _BATCH] = t[site]
                batch[first + 5 * _BATCH] = odds[site]
            for s in range(3):
                for u in range(3):
                    batch[(12 + 3 * s + u) * _BATCH + place] = w[edge, s, u]

        for place in range(_BATCH):
            left, one = _site(batch, 0, place)
            right, other = _site(batch, 6, place)
            plain = _three(batch, 12, place), _three(batch, 15, place), _three(batch, 18, place)
            rotated = _row_products(left, _row_products(right, plain))
            by_w, by_t, by_a = second_order(rotated, one, other)
            tilt = tilts(rotated, by_w)
            _store(batch, 0, place, left, local_reaction(tilt, by_t[0], by_a[0], one))
            tilt = tilts(_transposed(rotated), _transposed(by_w))
            _store(batch, 6, place, right, local_reaction(tilt, by_t[1], by_a[1], other))
            twice = dot(rotated[0], by_w[0]) + dot(rotated[1], by_w[1]) + dot(rotated[2], by_w[2])
            batch[12 * _BATCH + place] = twice / 2

        for place in range(count):
            for end in range(2):
                site = np.uint64(edges[np.uint64(start + place), end] - lowest)
                first = 6 * end * _BATCH + place
                for s in range(3):
                    reaction[site, s] += batch[first + s * _BATCH]
                steep[site] += batch[first + 3 * _BATCH]
            value += batch[12 * _BATCH + place]
    return value


def second_order_sums(edges: Array, w: Array, state: ProductState) -> tuple[float, Array, Array]:
    """Return G2, its derivative by m, and the steep part of that."""
    n = len(state.a)
    sites = np.ascontiguousarray(state.b), state.a, state.t, state.odds

    def work(rows: slice) -> tuple[float, Array, Array]:
        lowest = int(edges[rows].min()) if rows.start else 0
        sums = np.zeros((n - lowest, 3)), np.zeros(n - lowest)
        return _add_edges(edges[rows], w[rows], sites, lowest, *sums), *sums

    # Each task has sums of its own, which should cost less than its edges.
    count = math.ceil(len(edges) / max(n, _EDGES_PER_TASK))
    parts = threaded_map(work, slices(len(edges), math.ceil(len(edges) / count)))
    value, reaction, steep = next(parts)
    for its_value, its_reaction, its_steep in parts:
        value += its_value
        reaction[-len(its_steep) :] += its_reaction
        steep[-len(its_steep) :] += its_steep
    return value, reaction, steep
