"""From the branches of an approximation to the thermal average, and what stays unknown."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.sparse import csgraph

from ..._runtime import Array
from ...core import ProductState, Symmetries, part_labels, row_dot
from ..meanfield import SAME_SOLUTION, Landscape, site_gains
from .expansions import Branch

# A real wall is softer and rougher than a sharp cut between two product states.
WALL_DISCOUNT = 0.5
# Smaller droplets are what the clusters themselves sum over.
_SMALLEST_DROPLET = 12


class Switching(NamedTuple):
    """How readily regions of a model leave one branch for another.

    Attributes:
        chances: For each qubit, the chance that a region around it alone has switched.
        wall_odds: The Boltzmann factor of the cheapest such region.
    """

    chances: Array
    wall_odds: float


def switching_costs(landscape: Landscape, first: Array, second: Array) -> tuple[Array, Array]:
    """Return what each qubit costs in the `second` state, and each edge where it is a wall."""
    model = landscape.model
    gains = site_gains(landscape, *map(ProductState.with_magnetization, (first, second)))
    left, right = (second - first)[model.edges.T]
    return -gains, np.einsum("es,est,et->e", left, model.w, right) / 2


def switching(landscape: Landscape, first: Array, second: Array) -> Switching:
    """Grow regions of the `second` magnetisations within the `first`, along the stiffest bonds.

    Each costs its bulk free energy and its wall.
    """
    model = landscape.model
    n = model.num_qubits
    change = second - first
    size = np.sqrt(row_dot(change, change))
    differs = size > 0.05 * size.max()
    bulk, walls = switching_costs(landscape, first, second)
    bulk *= differs
    inside = differs[model.edges].all(axis=1) & (walls != 0)
    edges = model.edges[inside]
    walls = walls[inside]
    region = part_labels(edges, n)
    sizes = np.bincount(region)
    starts = np.cumsum(sizes) - sizes
    lengths = sparse.csr_array((1 / (np.abs(walls) + 1e-6) ** 2, edges.T), shape=(n, n))

    chance = np.zeros(len(sizes))
    if np.count_nonzero(np.bincount(region, differs)) > 1:
        chance = special.expit(-np.bincount(region, bulk))
    wall_odds = 0.0
    seeds = np.lexsort((bulk, region))[starts]
    for _ in range(3):
        order = np.lexsort((csgraph.dijkstra(lengths, False, seeds, min_only=True), region))
        ranks = np.sort(np.argsort(order)[edges], axis=1)
        owner = region[order]
        wall_changes = np.bincount(ranks[:, 0], walls, n) - np.bincount(ranks[:, 1], walls, n)
        steps = bulk[order] + WALL_DISCOUNT * wall_changes
        costs = np.cumsum(steps)
        costs -= (costs - steps)[starts][owner]
        factors = np.exp(-np.clip(costs, 0, 200))
        grown = np.arange(1, n + 1) - starts[owner]
        placements = np.minimum(grown, sizes[owner] - grown)
        odds = placements * factors * (placements >= _SMALLEST_DROPLET)
        chance = np.maximum(chance, np.bincount(owner, odds))
        is_unseen = placements >= np.clip(sizes[owner] // 2, 3, _SMALLEST_DROPLET)
        wall_odds = max(wall_odds, factors[is_unseen].max(initial=0))
        seeds = order[starts + sizes - 1]
    return Switching(np.minimum(chance, 1)[region] * differs, wall_odds)


def _overlap(first: Array, second: Array) -> float:
    """Return the fidelity of two product states."""
    mixedness = np.maximum(1 - row_dot(first, first), 0) * np.maximum(
        1 - row_dot(second, second), 0
    )
    return float(np.prod(np.clip((1 + row_dot(first, second) + np.sqrt(mixedness)) / 2, 0, 1)))


def are_equivalent(symmetries: Symmetries, first: Branch, second: Branch) -> bool:
    """Tell whether two branches are the same, or look like images under a symmetry."""
    gaps = (
        symmetries.average(first.m - second.m),
        symmetries.average_pairs(first.correlations - second.correlations),
    )
    return all(np.abs(gap).max(initial=0) < SAME_SOLUTION for gap in gaps)


class Mixture(NamedTuple):
    """The branches of one approximation, best first, and their thermal average.

    `switching_chances` holds, for each branch, the chance at each qubit that its share is
    misjudged. `wall_odds` is the largest toward any other branch.
    """

    branches: list[Branch]
    weights: Array
    switching_chances: list[Array]
    wall_odds: float
    average: Branch


def mix(landscape: Landscape, symmetries: Symmetries, found: list[Branch]) -> Mixture:
    """Weigh branches by exp(psi), with all their images under the symmetries."""
    branches: list[Branch] = []
    for branch in sorted(found, key=lambda branch: -round(branch.log_partition, 9)):
        if not any(are_equivalent(symmetries, branch, kept) for kept in branches):
            branches.append(branch)
    # Branches that overlap describe the same states, which must not be counted twice.
    images = [branch.m @ flip for branch in branches for flip in symmetries.flips]
    logs = np.array([branch.log_partition for branch in branches])
    odds = np.repeat(np.exp(logs - logs[0]), len(symmetries.flips))
    shared = [
        sum(max(o, 1e-300) * _overlap(b.m, m) for o, m in zip(odds, images, strict=True))
        for b in branches
    ]
    weights = len(symmetries.flips) * np.exp(2 * (logs - logs[0])) / np.maximum(shared, 1e-300)
    psi, weights = logs[0] + np.log(weights.sum()), weights / weights.sum()
    m = symmetries.average(np.tensordot(weights, [branch.m for branch in branches], 1))
    pairs = symmetries.average_pairs(np.tensordot(weights, [b.correlations for b in branches], 1))
    rivals = [switching(landscape, branches[0].m, branch.m) for branch in branches[1:]]
    chances = [rival.chances for rival in rivals]
    chances.insert(0, np.max(chances, axis=0) if chances else np.zeros(len(m)))
    wall_odds = max((rival.wall_odds for rival in rivals), default=0.0)
    average = Branch(m, pairs, psi, branches[0].messages, branches[0].stability)
    return Mixture(branches, weights, chances, wall_odds, average)
