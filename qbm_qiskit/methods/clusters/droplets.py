"""Regions that would rather be reversed, where a field opposes the order that surrounds them.

No step between sizes shows one that is larger than a cluster, and mean field's search may miss it.
Minimum cuts find them all.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse, special
from scipy.sparse import csgraph

from ..._runtime import Array
from ...core import QBM, ProductState, part_labels, row_dot
from ..meanfield import Landscape
from .branches import switching_costs
from .errors import Errors
from .expansions import Branch

_POLARIZED = 0.8
# Each is a share of the walls' cost. The lower ones find droplets that are rare but not absent.
_WALL_SHARES = (1.0, 0.5, 0.2)
_LEAST_GAIN = 1e-6
_CAPACITY = 2**30


def _cheapest_set(bulk: Array, edges: Array, walls: Array) -> Array:
    """Mark the qubits whose `bulk` and surrounding `walls` have the smallest sum."""
    n = len(bulk)
    source, sink = n, n + 1
    sites = np.arange(n)
    tails = np.concatenate([*edges.T, np.where(bulk < 0, source, sites)])
    heads = np.concatenate([*edges.T[::-1], np.where(bulk < 0, sites, sink)])
    costs = np.concatenate([walls, walls, np.abs(bulk)]) / (1 - 2 * bulk[bulk < 0].sum())
    capacities = (np.clip(costs, 0, 0.75) * _CAPACITY).astype(np.int32)
    graph = sparse.csr_array((capacities, (tails, heads)), shape=(n + 2, n + 2))
    spare = graph - csgraph.maximum_flow(graph, source, sink).flow
    reached = csgraph.breadth_first_order(spare > 0, source, return_predecessors=False)
    return np.isin(sites, reached)


def _reversed(model: QBM, m: Array) -> Array:
    """Return each qubit's magnetisation if every neighbour pulled it the other way."""
    left, right = m[model.edges.T]
    pulls = np.concatenate(
        [np.einsum("est,et->es", model.w, right), np.einsum("es,est->et", left, model.w)]
    )
    sites = model.edges.T.ravel()
    pulls *= np.sign(row_dot(pulls, m[sites]))[:, None]
    totals = np.stack([np.bincount(sites, column, len(m)) for column in pulls.T], axis=1)
    return ProductState(model.h - totals).m


def droplet_errors(landscape: Landscape, branch: Branch, size: int, wall_share: float) -> Errors:
    """Size up the droplets of `size` qubits or more, whose walls cost this share of a sharp one."""
    model = landscape.model
    n = model.num_qubits
    m = branch.m
    total = Errors.of(model)
    if row_dot(m, m).max() < _POLARIZED**2:
        return total
    image = _reversed(model, m)
    can_turn = (row_dot(m, m) > _POLARIZED**2) & (row_dot(m, image) < 0)
    image = np.where(can_turn[:, None], image, m)
    bulk, walls = switching_costs(landscape, m, image)
    bulk *= can_turn
    change = np.abs(image - m)
    # A cut cannot gain from a wall that is there already, so that gain goes to both of its ends.
    gains = np.minimum(walls, 0)
    walls -= gains
    hopes = bulk + np.bincount(model.edges.ravel(), np.repeat(gains, 2), n)
    for share in _WALL_SHARES if hopes.min() < -_LEAST_GAIN else ():
        is_inside = _cheapest_set(hopes, model.edges, share * walls) & can_turn
        ends = is_inside[model.edges]
        labels = part_labels(model.edges[ends.all(axis=1) & (walls + gains != 0)], n)
        is_rim = ends.sum(axis=1) == 1
        rim_labels = labels[model.edges[is_rim][ends[is_rim]]]
        rims = np.bincount(rim_labels, (wall_share * walls + gains)[is_rim], n)
        costs = np.bincount(labels, bulk * is_inside, n) + rims
        costs[np.bincount(labels, is_inside, n) < size] = np.inf
        # With no rim it is a whole part, and so another branch.
        costs[rims == 0] = np.inf
        chances = special.expit(-costs)[labels]
        # As much as the spins already fall short of full length may be this very droplet.
        chances *= chances > 1 - np.sqrt(row_dot(m, m))
        counts = np.bincount(labels, chances > 0, n) > 0
        psi = np.logaddexp(0, -costs[counts])
        mean = psi.sum() + special.expit(-costs[counts]) @ np.abs(rims[counts])
        on_edges = 2 * chances[model.edges].max(axis=1)[:, None, None]
        found = Errors.of(model, chances[:, None] * change, on_edges, psi.sum(), mean)
        total = Errors(*map(np.maximum, total, found))
    return total
