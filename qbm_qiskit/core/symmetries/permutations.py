"""Permutations of the qubits that leave a labelled graph unchanged.

Qubits are coloured by their surroundings, and ties are broken at random until none is left. Two
such colourings suggest a permutation, which counts only once it has been checked on every edge. So
a symmetry may be missed, but none is ever invented.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..._runtime import Array
from ..graphs import adjacency, find_edges, part_labels

# Values that agree to this share of their size differ only by the rounding of sums.
_ROUNDING = 1e-11
_FAILURES = 4
_MOST_WORK = 3e7


def value_labels(*columns: Array) -> Array:
    """Number the rows of these columns, so that rows that are equal to rounding share a number."""
    labels = np.zeros(len(columns[0]), dtype=np.int64)
    for values in columns:
        order = np.argsort(values)
        ranked = values[order]
        is_new = np.diff(ranked, prepend=ranked[:1]) > _ROUNDING * np.abs(ranked)
        ranks = np.empty_like(labels)
        ranks[order] = np.cumsum(is_new)
        labels = np.unique(labels * len(values) + ranks, return_inverse=True)[1]
    return labels


def _scrambled(values: Array) -> Array:
    mixed = (values.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray((mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9))


class _Colouring:
    """Refines the colours of one graph, within a limit on the work."""

    def __init__(self, site_labels: Array, edges: Array, edge_labels: Array) -> None:
        n = len(site_labels)
        self._site_labels = site_labels
        self._edges = edges
        self._edge_labels = edge_labels
        self._links = adjacency(edges, n).astype(float)
        weights = np.tile(_scrambled(edge_labels) | np.uint64(1), 2)
        ends = np.concatenate([edges, edges[:, ::-1]]).T
        self._matrix = sparse.csr_array((weights, ends), shape=(n, n))
        self.work = 0.0

    def refined(self, colours: Array) -> Array:
        """Split colours by their neighbours', for a few rounds."""
        for _ in range(4):
            self.work += 2000 + 5 * len(colours) + len(self._edges)
            codes = _scrambled(colours)
            colours = np.unique(_scrambled(codes) + self._matrix @ codes, return_inverse=True)[1]
        return colours

    def singled_out(self, colours: Array, qubit: int) -> Array:
        """Split colours by the distance from one qubit."""
        steps = csgraph.dijkstra(self._links, indices=qubit, unweighted=True)
        steps = np.minimum(steps, len(colours)).astype(np.int64)
        return self.refined(colours * (len(colours) + 1) + steps)

    def random_symmetry(self, colours: Array, rng: np.random.Generator) -> Array | None:
        """Return the image of each qubit under some symmetry, or None if this try fails."""
        first = second = colours
        while self.work < _MOST_WORK:
            counts = np.bincount(first)
            if not np.array_equal(counts, np.bincount(second)):
                return None
            # Breaking all ties at once already works where tied qubits are interchangeable.
            images = np.empty(len(first), dtype=np.int64)
            images[np.argsort(first)] = np.lexsort((rng.random(len(second)), second))
            if self._keeps_labels(images):
                return images
            if counts.max() == 1:
                return None
            tied = rng.choice(len(counts), p=(counts - 1) / (counts - 1).sum())
            first = self.singled_out(first, rng.choice(np.flatnonzero(first == tied)))
            second = self.singled_out(second, rng.choice(np.flatnonzero(second == tied)))
        return None

    def _keeps_labels(self, images: Array) -> bool:
        self.work += 5 * len(self._edges)
        moved = find_edges(self._edges, images[self._edges], len(images))
        keeps_sites = np.array_equal(self._site_labels[images], self._site_labels)
        keeps_edges = (moved >= 0).all() and (self._edge_labels[moved] == self._edge_labels).all()
        return bool(keeps_sites and keeps_edges)


def random_symmetries(
    site_labels: Array, edges: Array, edge_labels: Array
) -> Iterator[Array | None]:
    """Yield the image of each node under one symmetry after another, or None where a try fails.

    The edges are sorted, as a model has them. It ends when the work is spent, and at once if all
    nodes differ.
    """
    colouring = _Colouring(site_labels, edges, edge_labels)
    colours = colouring.refined(site_labels)
    rng = np.random.default_rng(0)
    while colours.max() < len(colours) - 1 and colouring.work < _MOST_WORK:
        yield colouring.random_symmetry(colours, rng)


def orbits(
    site_labels: Array, edges: Array, edge_labels: Array, is_coupled: Array
) -> tuple[Array, Array]:
    """Number the qubits, and the edges' ends, so that images under a symmetry share a number.

    Args:
        site_labels: What a symmetry must keep on each qubit.
        edges: Sorted, as a model has them.
        edge_labels: What it must keep on each edge, in either direction.
        is_coupled: The edges that it must keep. The others are only carried along.

    Returns:
        The qubits' numbers, and those of the ends, shape (E, 2).
    """
    n = len(site_labels)
    labels = np.arange(n + edges.size)
    failures = 0
    for images in random_symmetries(site_labels, edges[is_coupled], edge_labels[is_coupled]):
        count = labels.max()
        if images is not None:
            moved = images[edges]
            edge = find_edges(edges, moved, n)[:, None]
            ends = n + 2 * edge + (moved > moved[:, ::-1])
            ends = np.where(edge >= 0, ends, n + np.arange(edges.size).reshape(-1, 2))
            joined = np.column_stack([labels, labels[np.append(images, ends)]])
            labels = part_labels(joined, count + 1)[labels].astype(np.int64)
        failures = failures + 1 if labels.max() == count else 0
        if failures == _FAILURES:
            break
    return labels[:n], labels[n:].reshape(-1, 2)
