"""The order in which to sum over classical spins, and the tree of tables that it leaves.

Summing over a spin joins its remaining neighbours in one table. The *width* is the most spins that
such a table keeps, and the work is about n 2^width.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..._runtime import Array
from ...core import adjacency, banded_order, smoothest_modes

MAX_WIDTH = 24
_CHEAP_ENTRIES_PER_SPIN = 64
_MOST_FOR_GREEDY = 20_000
_MOST_FOR_SPECTRAL = 1200


class Tree(NamedTuple):
    """One table for each spin, in the order of elimination, in which spins are numbered.

    Attributes:
        order: The qubit that each number stands for.
        starts: Table k is over the spins `scopes[starts[k]:starts[k + 1]]`.
        scopes: Rising, so that each begins with its own spin and then has its parent.
    """

    order: Array
    starts: Array
    scopes: Array

    @property
    def entries(self) -> float:
        """The size of all tables together."""
        return float((2.0 ** np.diff(self.starts)).sum())


class Tables(NamedTuple):
    """A tree as the kernels take it.

    Attributes:
        starts: Where each table's rest begins in an array over all rests.
        masks: The bits of each table's rest within its parent's scope.
        parents: Each table's parent, or -1.
        child_starts: Table k has the children `children[child_starts[k]:child_starts[k + 1]]`.
    """

    starts: Array
    masks: Array
    parents: Array
    child_starts: Array
    children: Array


class Products(NamedTuple):
    """Weighted spin products. Table k holds `starts[k]:starts[k + 1]`, as masks on its scope."""

    starts: Array
    masks: Array
    weights: Array


def _tree_for(order: Array, graph: sparse.csr_array, most_entries: float) -> Tree | None:
    """Follow one order, or give up once it is too wide or too long."""
    later = sparse.triu(graph[order][:, order], k=1, format="csr")
    starts = later.indptr.tolist()
    inherited: dict[int, set[int]] = {}
    scopes = []
    lengths = []
    for spin in range(len(order)):
        rest = inherited.pop(spin, set())
        rest.update(later.indices[starts[spin] : starts[spin + 1]].tolist())
        most_entries -= 2.0 ** (len(rest) + 1) if len(rest) <= MAX_WIDTH else math.inf
        if most_entries < 0:
            return None
        scope = sorted(rest)
        scopes += [spin, *scope]
        lengths.append(len(scope) + 1)
        if scope:
            inherited.setdefault(scope[0], set()).update(scope[1:])
    return Tree(order, np.append(0, np.cumsum(lengths)), np.array(scopes))


def _fewest_neighbours_first(graph: sparse.csr_array) -> Array | None:
    near = [set(graph.indices[a:b].tolist()) for a, b in pairwise(graph.indptr)]
    queue = [(len(others), spin) for spin, others in enumerate(near)]
    heapq.heapify(queue)
    order: dict[int, None] = {}
    while queue:
        degree, spin = heapq.heappop(queue)
        if spin in order or degree != len(near[spin]):
            continue
        if degree > MAX_WIDTH:
            return None
        order[spin] = None
        for other in near[spin]:
            near[other] |= near[spin]
            near[other] -= {spin, other}
            heapq.heappush(queue, (len(near[other]), other))
    return np.array(list(order))


def _orders(graph: sparse.csr_array) -> Iterator[Array | None]:
    """Yield orders that suit strips, trees and sparse graphs, and last any long shape."""
    n = graph.shape[0]
    yield np.arange(n)
    yield banded_order(graph)
    if n <= _MOST_FOR_GREEDY or graph.nnz < 3 * n:
        yield _fewest_neighbours_first(graph)
    if n <= _MOST_FOR_SPECTRAL:
        labels = csgraph.connected_components(graph, directed=False)[1]
        for mode in smoothest_modes(graph, 3):
            yield np.lexsort((mode, labels))


def narrow_tree(links: Array, num_qubits: int) -> Tree | None:
    """Return the smallest tree that a few orders give, or None if all are too wide."""
    graph = adjacency(links, num_qubits)
    if graph.nnz > 2 * MAX_WIDTH * num_qubits:
        return None
    best = None
    for order in _orders(graph):
        if order is not None:
            best = _tree_for(order, graph, 1e300 if best is None else best.entries) or best
        if best is not None and best.entries <= max(_CHEAP_ENTRIES_PER_SPIN * num_qubits, 1e6):
            break
    return best
