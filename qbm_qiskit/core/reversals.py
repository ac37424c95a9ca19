"""Regions of spins that may be reversed together, and the proof that none would gain by it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from .._runtime import Array
from .graphs import adjacency, banded_order, part_labels

_CAPACITY = 2**30


class Reversals(NamedTuple):
    """What K loses as a region is reversed: the `bulk` of its qubits, and the `walls` on its rim.

    The wall on a frustrated edge is negative.
    """

    bulk: Array
    edges: Array
    walls: Array

    def pieces(self, is_inside: Array, is_joined: Array) -> tuple[Array, Array]:
        """Label the regions that some edges join these qubits into, and return each one's cost."""
        n = len(self.bulk)
        labels = part_labels(self.edges[is_joined & is_inside[self.edges].all(axis=1)], n)
        ends = labels[self.edges]
        rims = np.repeat(self.walls * (ends[:, 0] != ends[:, 1]), 2)
        costs = np.bincount(labels, self.bulk, n) + np.bincount(ends.ravel(), rims, n)
        return labels, costs

    def tight_groups(self) -> Iterator[tuple[Array, Array]]:
        """Yield the `pieces` that the stiffest walls hold together, and then ever softer ones."""
        everyone = np.full(len(self.bulk), True)
        octaves = np.floor(np.log2(np.maximum(self.walls, 1e-6)))
        for octave in np.unique(octaves[self.walls > 0])[::-1]:
            yield self.pieces(everyone, (octaves >= octave) & (self.walls > 0))

    def fronts(self) -> tuple[Array, Array]:
        """Order the qubits along the graph, and return the cost of a wall after each but the last.

        The cheaper of its two sides is the one that is reversed.
        """
        n = len(self.bulk)
        order = banded_order(adjacency(self.edges, n))
        first, last = np.sort(np.argsort(order)[self.edges], axis=1).T
        rims = np.cumsum(np.bincount(first, self.walls, n) - np.bincount(last, self.walls, n))
        behind = np.cumsum(self.bulk[order])
        return order, (rims + np.minimum(behind, behind[-1] - behind))[:-1]

    @property
    def _hopes(self) -> Array:
        """A cut cannot gain from a frustrated edge, so both of its ends get the gain in advance."""
        gains = np.repeat(np.minimum(self.walls, 0), 2)
        return np.asarray(self.bulk + np.bincount(self.edges.ravel(), gains, len(self.bulk)))

    def cheapest(self, wall_share: float = 1.0) -> Array:
        """Mark the qubits of a minimum cut. With no frustrated edge, no region gains more."""
        hopes = self._hopes
        n = len(hopes)
        if hopes.min() >= 0:
            return np.full(n, False)
        source, sink, sites = n, n + 1, np.arange(n)
        tails = np.concatenate([*self.edges.T, np.where(hopes < 0, source, sites)])
        heads = np.concatenate([*self.edges.T[::-1], np.where(hopes < 0, sites, sink)])
        walls = wall_share * np.maximum(self.walls, 0)
        costs = np.concatenate([walls, walls, np.abs(hopes)]) / (1 - 2 * hopes[hopes < 0].sum())
        capacities = (np.minimum(costs, 0.75) * _CAPACITY).astype(np.int32)
        graph = sparse.csr_array((capacities, (tails, heads)), shape=(n + 2, n + 2))
        spare = graph - csgraph.maximum_flow(graph, source, sink).flow
        reached = csgraph.breadth_first_order(spare > 0, source, return_predecessors=False)
        return np.isin(sites, reached)

    def most_gain(self) -> float:
        """Bound from above what any region gains. Zero is a certificate of the lowest state."""
        is_inside = self.cheapest()
        is_rim = is_inside[self.edges].sum(axis=1) == 1
        return max(-float(self._hopes @ is_inside + np.maximum(self.walls, 0) @ is_rim), 0.0)
