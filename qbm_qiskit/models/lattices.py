"""Graphs, as edge lists."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .._runtime import Array, checks, require_memory


def chain(num_qubits: int, *, periodic: bool = False) -> Array:
    """Return the edges (0, 1), (1, 2), ... of a chain, closed into a ring if `periodic`."""
    return lattice(checks.integer("num_qubits", num_qubits, 1), periodic=periodic)


def lattice(*shape: int | Sequence[int], periodic: bool = False) -> Array:
    """Return the edges of a hypercubic lattice, such as `lattice(32, 32)`, numbered row by row."""
    sides = [checks.integer("a side", side, 1) for side in np.ravel(np.array(shape, dtype=object))]
    if not sides:
        raise ValueError("a lattice needs at least one side, as in lattice(4, 4)")
    require_memory(64.0 * len(sides) * math.prod(sides), f"a lattice of sides {sides}", "shrink it")
    sites = np.arange(math.prod(sides)).reshape(sides)
    bonds = []
    for axis, side in reversed(list(enumerate(sides))):
        pairs = np.stack([sites, np.roll(sites, -1, axis)], axis=-1)
        count = side if periodic and side > 2 else side - 1
        bonds.append(pairs.take(np.arange(count), axis).reshape(-1, 2))
    return np.concatenate(bonds)


def complete(num_qubits: int) -> Array:
    """Return all pairs of `num_qubits` qubits."""
    n = checks.integer("num_qubits", num_qubits, 1)
    require_memory(20.0 * n * n, f"a complete graph of {n} qubits", "use a sparse graph")
    return np.stack(np.triu_indices(n, 1), axis=1)
