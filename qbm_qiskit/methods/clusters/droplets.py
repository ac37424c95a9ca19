"""Regions that would rather be reversed, where a field opposes the order that surrounds them.

No step between sizes shows one that is larger than a cluster, and mean field's search may miss it.
Minimum cuts find them, exactly where no bond is frustrated.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse, special
from scipy.sparse import csgraph

from ..._runtime import Array
from ...core import QBM, ProductState, part_labels, row_dot
from ..meanfield import Landscape
from .branches import Mixture, switching_costs
from .errors import Errors
from .expansions import mean_field_messages
from .states import received_fields

POLARIZED = 0.8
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
    pulls = mean_field_messages(model, m)
    pulls *= np.sign(np.einsum("eks,eks->ek", pulls, m[model.edges]))[:, :, None]
    return ProductState(model.h - received_fields(model, pulls)).m


class Droplets:
    """What it costs to reverse regions of the best branch.

    Args:
        landscape: Mean field's.
        mixture: The branches.
        is_forest: On a tree the clusters' own solution allows for reversing a whole part.
    """

    def __init__(self, landscape: Landscape, mixture: Mixture, is_forest: bool) -> None:
        self._model = landscape.model
        m = mixture.branches[0].m
        lengths = np.sqrt(row_dot(m, m))
        image = _reversed(self._model, m)
        self._can_turn = (lengths > POLARIZED) & (row_dot(m, image) < 0)
        image = np.where(self._can_turn[:, None], image, m)
        bulk, walls = switching_costs(landscape, m, image)
        self._bulk = bulk * self._can_turn
        self._walls = np.maximum(walls, 0)
        self._gains = np.minimum(walls, 0)
        self._change = np.abs(image - m)
        # As much as the average falls short of the branch, or of a full spin, is seen already.
        along = row_dot(mixture.average.m, m) / np.maximum(lengths, POLARIZED)
        self._seen_of_droplets = 1 - along
        self._seen_of_parts = 1 - along if is_forest else lengths - along

    def errors(self, size: int, wall_share: float) -> Errors:
        """Size up those of `size` qubits or more, if a wall costs this share of a sharp one."""
        edges = self._model.edges
        # A cut cannot gain from a wall that is there already, so both of its ends get the gain.
        gains = np.bincount(edges.ravel(), np.repeat(self._gains, 2), len(self._bulk))
        hopes = self._bulk + gains
        sets = [self._can_turn]
        if hopes.min() < -_LEAST_GAIN:
            cuts = (_cheapest_set(hopes, edges, share * self._walls) for share in _WALL_SHARES)
            sets += [self._can_turn & is_inside for is_inside in cuts]
        found = [self._errors_of(is_inside, size, wall_share) for is_inside in sets]
        return Errors(*(np.max(each, axis=0) for each in zip(*found, strict=True)))

    def _errors_of(self, is_inside: Array, size: int, wall_share: float) -> Errors:
        """Take each connected piece of these qubits as a droplet."""
        edges = self._model.edges
        n = len(is_inside)
        walls = wall_share * self._walls + self._gains
        ends = is_inside[edges]
        labels = part_labels(edges[ends.all(axis=1) & (walls != 0)], n)
        is_rim = ends.sum(axis=1) == 1
        rims = np.bincount(labels[edges[is_rim][ends[is_rim]]], walls[is_rim], n)
        costs = np.bincount(labels, self._bulk * is_inside, n) + rims
        costs[np.bincount(labels, is_inside, n) < size] = np.inf
        chances = special.expit(-costs)[labels]
        chances *= chances > np.where(
            rims[labels] == 0, self._seen_of_parts, self._seen_of_droplets
        )
        is_unseen = np.bincount(labels, chances, n) > 0
        psi = np.logaddexp(0, -costs[is_unseen]).sum()
        mean = psi + special.expit(-costs[is_unseen]) @ (np.abs(costs) + np.abs(rims))[is_unseen]
        on_edges = 2 * chances[edges].max(axis=1)[:, None, None]
        return Errors.of(self._model, chances[:, None] * self._change, on_edges, psi, mean)
