"""What no quantum state can give, and how far an expansion has strayed past it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._numerics import all_pairs, slices
from ..._runtime import Array
from ...core import QBM, adjacency, coupled_edges, product_correlations, row_dot
from ..exact import batches
from .expansions import mean_exponent

_MOST_STARS = 400
_MOST_LEAVES = 6
_MOST_TRIANGLES = 30_000
_SURE_SHARE = 0.15


def pair_excess(m: Array, correlations: Array, edges: Array) -> Array:
    """Return how far below zero each edge's density matrix reaches, times 4."""
    slack = np.maximum(1 - np.sqrt(row_dot(m, m)), 0)[edges].prod(axis=1)
    connected = correlations - product_correlations(m, edges)
    suspects = np.flatnonzero(3 * np.einsum("est,est->e", connected, connected) > slack**2)
    excess = np.zeros(len(edges))
    for rows in slices(len(suspects), 2**14):
        chosen = suspects[rows]
        means = batches.system_layout(2).join(m[edges[chosen]], correlations[chosen, None])
        excess[chosen] = -1 - np.linalg.eigvalsh(batches.matrices_of(means, 2))[:, 0]
    return np.maximum(excess, 0)


class _Cover(NamedTuple):
    """Clusters of one size that share out K: their sites, their edges, and their part of each."""

    sites: Array
    edge_index: Array
    shares: Array


def _sample(count: int, most: int) -> Array:
    return np.random.default_rng(0).permutation(count)[:most]


def _stars(model: QBM, graph: sparse.csr_array) -> Iterator[_Cover]:
    """Give half of each edge to a star about either end. A high degree takes several stars."""
    by_size: dict[int, list[Array]] = defaultdict(list)
    count = 0
    for centre in _sample(model.num_qubits, _MOST_STARS):
        if count >= _MOST_STARS:
            break
        leaves = graph.indices[graph.indptr[centre] : graph.indptr[centre + 1]]
        for rows in slices(len(leaves), _MOST_LEAVES):
            by_size[len(leaves[rows])].append(np.append(centre, leaves[rows]))
            count += 1
    for stars in map(np.array, by_size.values()):
        sites = np.sort(stars, axis=1)
        pairs = sites[:, all_pairs(sites.shape[1])]
        is_spoke = (pairs == stars[:, :1, None]).any(axis=2)
        yield _Cover(sites, batches.inner_edges(model, sites), is_spoke / 2)


def _triangles(model: QBM, graph: sparse.csr_array) -> Iterator[_Cover]:
    """Share each edge equally among its triangles, or leave it alone if it is in none."""

    def common_neighbours(pairs: Array) -> sparse.csr_array:
        return graph[pairs[:, 0]] * graph[pairs[:, 1]]

    edges = coupled_edges(model)
    widest = np.diff(graph.indptr).max()
    edges = edges[_sample(len(edges), max(1, _MOST_TRIANGLES // widest))]
    common = common_neighbours(edges)
    rows, thirds = common.nonzero()
    if not len(rows):
        return
    sites = np.sort(np.column_stack([edges[rows], thirds]), axis=1)
    counts = np.diff(common_neighbours(sites[:, all_pairs(3)].reshape(-1, 2)).indptr)
    # Each triangle is met from all three of its edges.
    yield _Cover(sites, batches.inner_edges(model, sites), 1 / (3 * counts.reshape(-1, 3)))
    lone = edges[np.diff(common.indptr) == 0]
    if len(lone):
        yield _Cover(lone, batches.inner_edges(model, lone), np.ones((len(lone), 1)))


class AndersonBounds:
    """K is shared out among stars, or triangles, and <K> is at most the sum of their top levels.

    A large model is judged by a fixed sample of its clusters. See Anderson (1951),
    doi:10.1103/PhysRev.83.1260.
    """

    def __init__(self, model: QBM) -> None:
        self._model = model
        # Both bounds lie above this, so a hot model needs no test.
        self._surely_possible = _SURE_SHARE * np.linalg.norm(model.w, axis=(1, 2)).sum()

    @cached_property
    def _bounds(self) -> list[tuple[float, list[tuple[_Cover, Array]]]]:
        """Return each bound, with its clusters and their rows of parameters."""
        model = self._model
        graph = adjacency(coupled_edges(model), model.num_qubits)
        fields_per_edge = model.h / np.maximum(np.diff(graph.indptr), 1)[:, None]
        bounds = []
        for covers in (_stars(model, graph), _triangles(model, graph)):
            top = 0.0
            clusters = []
            for cover in covers:
                size = cover.sites.shape[1]
                touches = (all_pairs(size)[:, :, None] == np.arange(size)).any(axis=1)
                fields = fields_per_edge[cover.sites] * (cover.shares @ touches)[:, :, None]
                couplings = model.w[cover.edge_index] * cover.shares[:, :, None, None]
                rows = batches.system_layout(size).join(fields, couplings)
                distinct, counts = np.unique(rows, axis=0, return_counts=True)
                levels = np.linalg.eigvalsh(batches.matrices_of(distinct, size))
                top += float(counts @ levels[:, -1])
                clusters.append((cover, rows))
            bounds.append((top, clusters))
        return bounds

    def overshoot(self, m: Array, correlations: Array) -> float:
        """Return <K> as a multiple of its tightest bound, or 1 if it keeps to them."""
        worst = 1.0
        if not 0 < self._surely_possible < mean_exponent(self._model, m, correlations):
            return worst
        for top, clusters in self._bounds:
            mean = 0.0
            for cover, rows in clusters:
                layout = batches.system_layout(cover.sites.shape[1])
                means = layout.join(m[cover.sites], correlations[cover.edge_index])
                mean += float(np.vdot(rows, means))
            worst = max(worst, mean / (top + 1e-300))
        return worst
