"""One distinct cluster, and how its values are laid over its copies."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._numerics import all_pairs, slices
from ..._runtime import Array
from ...core import QBM, adjacency, find_edges

# The columns of `Sums.totals`. Two more follow for each order parameter.
LOG_PARTITION, HEAT_CAPACITY, PAIR_SQUARES, ORDERS = range(4)


class Sums(NamedTuple):
    """What adds up over independent parts, and so over clusters.

    Attributes:
        means: Shape (sites + edges, temperatures, 9): m in the first three places of each site,
            and then the correlations.
        totals: For each temperature: psi, the heat capacity, the summed squares of all connected
            correlations, and the plain and Kubo-Mori variances of each order parameter.
    """

    means: Array
    totals: Array

    def plus(self, other: Sums, factor: float = 1.0) -> Sums:
        """Add a multiple of others."""
        return Sums(self.means + factor * other.means, self.totals + factor * other.totals)


class Shape:
    """A cluster and all its `copies`, which are rows of the model's sites.

    Args:
        model: The whole, at its lowest temperature.
        is_nearest: Marks the model's edges between nearest neighbours.
        copies: As in a `Level`.

    Attributes:
        edges: The pairs of its columns that the model has an edge on.
        graph: Its nearest neighbours.
        sites: Those of its first copy.
        model: The cluster alone, with an edge on every pair.
        is_edge: Marks those pairs that are among `edges`.
    """

    def __init__(self, model: QBM, is_nearest: Array, copies: Array) -> None:
        self.copies = copies
        self._num_qubits = model.num_qubits
        self.size = size = copies.shape[1]
        self.sites = sites = copies[0].astype(np.int64)
        pairs = all_pairs(size)
        found = find_edges(model.edges, sites[pairs], model.num_qubits)
        self.is_edge = found >= 0
        self.edges, found = pairs[self.is_edge], found[self.is_edge]
        self.graph = adjacency(self.edges[is_nearest[found]], size)
        _, fields, _, couplings = model.per_beta
        # Edges of zero weight make `Exact` give the correlations of all pairs.
        w = np.zeros((len(pairs), 3, 3))
        w[self.is_edge] = couplings[found]
        is_reversed = sites[pairs[:, 0]] > sites[pairs[:, 1]]
        w[is_reversed] = w[is_reversed].swapaxes(1, 2)
        self.model = QBM(fields[sites], pairs, w).with_beta(model.beta)

    def within(self, other: Shape) -> Array:
        """Return the copies that lie in a larger cluster, in the numbering of that one."""
        place = np.full(self._num_qubits, -1)
        place[other.sites] = np.arange(other.size)
        rows = place[self.copies[place[self.copies[:, 0]] >= 0]]
        return np.asarray(rows[(rows >= 0).all(axis=1)])

    def spread(self, sums: Sums, copies: Array, edges: Array, num_sites: int) -> tuple[Sums, Array]:
        """Add up `sums` over some copies in a graph, and mark its sorted edges that they reach."""
        on_edges = sums.means[self.size :]
        backwards = on_edges.reshape(*on_edges.shape[:2], 3, 3).swapaxes(2, 3)
        own = np.concatenate([sums.means, backwards.reshape(on_edges.shape)])
        own = own.reshape(len(own), -1)
        # A symmetry makes most components zero.
        used = np.flatnonzero(own.any(axis=0))
        means = np.zeros((num_sites + len(edges), own.shape[1]))
        is_reached = np.zeros(len(means), dtype=bool)
        for chunk in slices(len(copies), 2**15):
            sites = copies[chunk].astype(np.int64)
            ends = sites[:, self.edges]
            targets = np.hstack([sites, num_sites + find_edges(edges, ends, num_sites)])
            is_reached[targets] = True
            is_reversed = np.hstack([0 * sites, ends[..., 0] > ends[..., 1]])
            sources = np.arange(len(sums.means)) + len(self.edges) * is_reversed
            entries = np.ones(targets.size), (targets.ravel(), sources.ravel())
            means[:, used] += sparse.coo_array(entries, (len(means), len(own))) @ own[:, used]
        return Sums(means.reshape(len(means), -1, 9), len(copies) * sums.totals), is_reached[
            num_sites:
        ]
