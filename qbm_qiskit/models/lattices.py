"""Graphs, as edge lists."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from .._runtime import Array, checks, require_memory

Periodic: TypeAlias = bool | Sequence[bool]


def _wraps(periodic: Periodic, axes: int) -> list[bool]:
    """Return a flag for each axis, from one for all or one for each."""
    flags = np.asarray(periodic)
    if (
        flags.shape not in ((), (axes,))
        or flags.dtype.kind not in "biu"
        or not np.isin(flags, (0, 1)).all()
    ):
        raise ValueError(
            f"periodic must be True, False or one such for each of {axes} axes, not {periodic!r}"
        )
    return [bool(flag) for flag in np.broadcast_to(flags, axes)]


def chain(num_qubits: int, *, periodic: Periodic = False) -> Array:
    """Return the edges (0, 1), (1, 2), ... of a chain.

    Args:
        num_qubits: Its length.
        periodic: Whether to close it into a ring.
    """
    return lattice(checks.integer("num_qubits", num_qubits, 1), periodic=periodic)


def lattice(*shape: int | Sequence[int], periodic: Periodic = False) -> Array:
    """Return the edges of a hypercubic lattice, numbered row by row.

    Args:
        shape: Its sides, as in `lattice(32, 32)`.
        periodic: Whether to join opposite faces, or one flag for each side, as for a cylinder. A
            side of 2 still has one bond, not two.

    Raises:
        TooLargeError: The list would not fit in memory.
    """
    sides = [checks.integer("a side", side, 1) for side in np.ravel(np.array(shape, dtype=object))]
    if not sides:
        raise ValueError("a lattice needs at least one side, as in lattice(4, 4)")
    require_memory(64.0 * len(sides) * math.prod(sides), f"a lattice of sides {sides}", "shrink it")
    sites = np.arange(math.prod(sides)).reshape(sides)
    wraps = _wraps(periodic, len(sides))
    bonds = []
    for axis, side in reversed(list(enumerate(sides))):
        pairs = np.stack([sites, np.roll(sites, -1, axis)], axis=-1)
        count = side if wraps[axis] and side > 2 else side - 1
        bonds.append(pairs.take(np.arange(count), axis).reshape(-1, 2))
    return np.concatenate(bonds)


def complete(num_qubits: int) -> Array:
    """Return the edges between all pairs.

    Args:
        num_qubits: The number of qubits.

    Raises:
        TooLargeError: The list would not fit in memory.
    """
    n = checks.integer("num_qubits", num_qubits, 1)
    require_memory(20.0 * n * n, f"a complete graph of {n} qubits", "use a sparse graph")
    return np.stack(np.triu_indices(n, 1), axis=1)


def _tiled(
    rows: int, columns: int, periodic: Periodic, bonds: list[tuple[int, int, int, int]]
) -> Array:
    """Repeat bonds (a, b, down, right), from site a of each cell to site b of a cell further on."""
    shape = checks.integer("rows", rows, 1), checks.integer("columns", columns, 1)
    per_cell = 1 + max(max(a, b) for a, b, _, _ in bonds)
    shortest = 3 if per_cell == 1 else 2
    wraps = _wraps(periodic, 2)
    if any(wrap and side < shortest for wrap, side in zip(wraps, shape, strict=True)):
        raise ValueError(
            f"a periodic axis needs sides of {shortest} or more, not {rows} x {columns}"
        )
    require_memory(64.0 * len(bonds) * rows * columns, f"{rows} x {columns} cells", "take fewer")
    row, column = np.indices(shape).reshape(2, -1)
    edges = []
    for a, b, down, right in bonds:
        far = np.ravel_multi_index((row + down, column + right), shape, mode="wrap")
        in_rows = (row + down < rows) | wraps[0]
        in_columns = (column + right >= 0) & (column + right < columns) | wraps[1]
        pairs = per_cell * np.column_stack([row * columns + column, far]) + [a, b]
        edges.append(pairs[in_rows & in_columns])
    return np.concatenate(edges)


def triangular(rows: int, columns: int, *, periodic: Periodic = False) -> Array:
    """Return the edges of a triangular lattice, numbered row by row.

    It is the square lattice with one diagonal, from (row, column) to (row + 1, column + 1).

    Args:
        rows: The number of rows.
        columns: The qubits in each.
        periodic: Whether to close it, or one flag for each axis. That needs a side of 3 or more.
    """
    return _tiled(rows, columns, periodic, [(0, 0, 0, 1), (0, 0, 1, 0), (0, 0, 1, 1)])


def honeycomb(rows: int, columns: int, *, periodic: Periodic = False) -> Array:
    """Return the edges of a honeycomb lattice. Even and odd qubits are its two sublattices.

    Args:
        rows: The rows of unit cells.
        columns: The cells in each row. Cell k, counted row by row, has the qubits 2k and 2k + 1.
        periodic: Whether to close it, or one flag for each axis. That needs a side of 2 or more.
    """
    return _tiled(rows, columns, periodic, [(0, 1, 0, 0), (1, 0, 0, 1), (1, 0, 1, 0)])


def kagome(rows: int, columns: int, *, periodic: Periodic = False) -> Array:
    """Return the edges of a kagome lattice, whose triangles share their corners.

    Args:
        rows: The rows of unit cells.
        columns: The cells in each row. Cell k, counted row by row, is the triangle 3k to 3k + 2.
        periodic: Whether to close it, or one flag for each axis. That needs a side of 2 or more.
    """
    within = [(0, 1, 0, 0), (0, 2, 0, 0), (1, 2, 0, 0)]
    return _tiled(rows, columns, periodic, [*within, (1, 0, 0, 1), (2, 0, 1, 0), (2, 1, 1, -1)])


def heavy_hex(rows: int, columns: int) -> Array:
    """Return the edges of a heavy-hex patch: hexagons with one more qubit on every side.

    Qubits are numbered as on IBM's devices: along a line, then the bridges to the next line.
    `heavy_hex(6, 3)` is the 127-qubit graph without its two loose ends.

    Args:
        rows: The rows of hexagons.
        columns: The hexagons in each row.
    """
    checks.integer("rows", rows, 1)
    checks.integer("columns", columns, 1)
    require_memory(2000.0 * rows * columns, f"{rows} x {columns} hexagons", "take fewer")
    # Lines and bridges take turns in a grid, and each row of hexagons is shifted by half of one.
    is_qubit = np.zeros((2 * rows + 1, 4 * columns + 3), dtype=bool)
    for row in range(rows):
        span = slice(2 * (row % 2), 2 * (row % 2) + 4 * columns + 1)
        is_qubit[[2 * row, 2 * row + 2], span] = True
        is_qubit[2 * row + 1, span][::4] = True
    grid = lattice(is_qubit.shape)
    edges: Array = (np.cumsum(is_qubit) - 1)[grid[is_qubit.ravel()[grid].all(axis=1)]]
    return edges
