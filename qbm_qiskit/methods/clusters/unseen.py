"""What is longer than any cluster, so that no step between sizes shows it.

An expansion looks converged while it misses long loops, soft spin waves, domain walls, and the
correlations of distant qubits. Each is sized here from the branch itself.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.sparse import csgraph

from ..._numerics import lanczos
from ..._runtime import Array
from ...core import (
    QBM,
    ProductState,
    adjacency,
    coupled_edges,
    part_labels,
    product_correlations,
    row_dot,
)
from ..meanfield import LARGE, Landscape
from .errors import Errors, spread
from .expansions import Branch

_LOOP_REACH = 8
_DENSE_DEGREE = 8
_LONGEST_WALK = 400
_WIDEST_LOOP = 0.5
_SOFTEST = 0.05
_DILUTE = 0.01
_SURE_STIFFNESS = 0.5
_NOTHING = 1e-20
_MOST_WINDINGS = 300
_MOST_DISTANCES = 2e7


def _bond_weights(model: QBM, branch: Branch) -> tuple[Array, Array]:
    """Return each bond's squared correlation coefficient along its coupling, and its direction."""
    unit = model.w / np.sqrt(np.einsum("est,est->e", model.w, model.w) + 1e-300)[:, None, None]
    left, right = branch.m[model.edges.T]
    seen = np.einsum("es,est->et", left, unit), np.einsum("est,et->es", unit, right)
    variances = np.prod([np.maximum(1 - row_dot(each, each), 1e-6) for each in seen], axis=0)
    connected = branch.correlations - product_correlations(branch.m, model.edges)
    along = np.einsum("est,est->e", connected, unit) ** 2 / variances
    # A correlation that is shared among several axes goes round a loop in each on its own.
    purity = ((unit @ unit.swapaxes(1, 2)) ** 2).sum(axis=(1, 2))
    return np.minimum(along * purity, 1), np.abs(unit) * np.sqrt(variances)[:, None, None]


def _arrows(model: QBM) -> tuple[Array, sparse.csr_array]:
    """Return the tail of each edge, forward and then reversed, and the sum over each head."""
    heads = model.edges[:, ::-1].T.ravel()
    entries = np.ones(len(heads)), (heads, np.arange(len(heads)))
    return model.edges.T.ravel(), sparse.csr_array(entries, (model.num_qubits, len(heads)))


def _closed_walks(model: QBM, weights: Array, size: int) -> list[float]:
    """Sum the weights of walks that never turn back, and close, by their length from 1 on.

    If they find no loop longer than `size`, those that are still under way count as closing.
    """
    n = model.num_qubits
    count = len(model.edges)
    tails, arrive = _arrows(model)
    origins = np.random.default_rng(0).permutation(n)[: int(np.clip(5e5 // count, 1, 128))]
    home = origins, np.arange(len(origins))
    both_ways = np.tile(weights, 2)[:, None]
    onward = both_ways * (tails[:, None] != origins)
    walks = both_ways - onward
    loops: list[float] = []
    affordable = min(int(1e8 / walks.size), _LONGEST_WALK)
    while len(loops) < max(size + _LOOP_REACH, affordable):
        reached = arrive @ walks
        loops.append(reached[home].mean() / 2)
        is_found = max(loops[size:], default=0) > _NOTHING
        if walks.max() < _NOTHING or (is_found and len(loops) >= size + _LOOP_REACH):
            return loops
        walks = onward * np.clip(reached[tails] - np.roll(walks, count, axis=0), 0, 1e6)
    return [*loops, walks.max()]


def loop_errors(model: QBM, branch: Branch, size: int) -> tuple[Errors, int]:
    """Size up the loops that are too long for any cluster, and return the shortest loop's length.

    A loop weighs about the product of its bonds' correlation coefficients.
    """
    n = model.num_qubits
    edges = coupled_edges(model)
    weights, directions = _bond_weights(model, branch)
    loops = _closed_walks(model, weights, size)
    girth = next((length for length, loop in enumerate(loops, 1) if loop > _NOTHING), 0)
    # The shortest loops stand for the rest, whose walks are more and more overcounted.
    unseen = np.array([*loops[size:], 0.0])
    first = int(np.argmax(unseen > 1e-3 * min(unseen.max(), 1)))
    length = size + 1 + first
    weight = math.sqrt(unseen[first])
    if sum(loops[:size]) < weight**2:
        # No step has shown what a loop does here: it moves its qubits, and they their neighbours.
        weight *= 2 * (1 + 2 * math.sqrt(2 * weights.sum() / n))
    weight = min(_WIDEST_LOOP, weight)
    # What a loop pushes, a soft mode amplifies.
    stability = float(np.clip(branch.stability or 0, _SOFTEST, 1))
    response = 1 / math.sqrt(stability)
    pulls = spread(branch.m) + weight * spread(np.tanh(model.h))
    on_sites = weight * response * pulls
    # A bond's correlation is the slope of psi by its coupling, which takes one factor out.
    on_edges = weight ** (1 - 1 / length) * spread(directions)
    # On a dense graph, a qubit's loops are shared out among many bonds.
    on_edges *= min(1, math.sqrt(3 * n / len(edges)))
    on_edges += weight * response * spread(product_correlations(branch.m, model.edges))
    mean = weight * max(n, np.vdot(np.abs(model.w), on_edges))
    # On a dense graph, all loops that follow the softest mode have one sign.
    collective = len(edges) / n**2 * (1 - stability) ** length / stability
    mean += collective
    on_edges += collective / np.abs(model.w).sum() * spread(directions)
    return Errors.of(model, on_sites, on_edges, mean * (1 / length + weight**2), mean), girth


def dense_loop_errors(landscape: Landscape, branch: Branch, size: int) -> Errors:
    """Add up the shortest unseen loops with their signs, which on a dense graph may all agree."""
    model = landscape.model
    n = model.num_qubits
    count = len(model.edges)
    if 2 * np.count_nonzero(model.w.any(axis=(1, 2))) <= _DENSE_DEGREE * n:
        return Errors.of(model)
    state = ProductState(landscape.fields_for(branch.m))
    chi = np.stack([state.susceptibility(np.tile(axis, (n, 1))) for axis in np.eye(3)], axis=1)
    tails, arrive = _arrows(model)
    # Each takes the field on an arrow's tail to the one that it causes on its head.
    transfers = np.concatenate([model.w.swapaxes(1, 2), model.w]) @ chi[tails]
    origins = np.random.default_rng(0).permutation(n)[: int(np.clip(2e5 // count, 1, 8))]
    sums = np.zeros((len(origins), size + 2))
    for row, origin in zip(sums, origins, strict=True):
        is_first = (tails == origin)[:, None, None]
        walks = transfers * is_first
        for length in range(size + 2):
            reached = (arrive @ walks.reshape(-1, 9)).reshape(n, 3, 3)
            row[length] = np.trace(reached[origin]) / 2
            onward = np.clip(reached[tails] - np.roll(walks, count, axis=0), -1e6, 1e6)
            walks = transfers @ (onward * ~is_first)
    mean = n * float(np.abs(sums[:, size:].mean(axis=0)).sum())
    strengths = np.abs(model.w)
    on_edges = mean * spread(strengths) / np.vdot(strengths, strengths)
    return Errors.of(model, mean / n * spread(np.abs(branch.m)), on_edges, mean / (size + 1), mean)


class SpinWaves(NamedTuple):
    """The lowest band of small turns of a branch's spins, in the units of K.

    Attributes:
        gap: The energy of the softest wave.
        width: Half the width of the band.
        polarization: The length of the spins that it turns.
    """

    gap: float
    width: float
    polarization: float

    @classmethod
    def of(cls, landscape: Landscape, branch: Branch) -> SpinWaves:
        """Find the softest wave by linear theory."""
        state = ProductState(landscape.fields_for(branch.m))
        lengths = np.minimum(np.sqrt(row_dot(branch.m, branch.m)), state.t)
        across = np.sqrt(lengths / state.a)

        def feedback(turns: Array) -> Array:
            fields = landscape.pair_fields(state.scaled(turns, 0 * across, across))
            return state.scaled(fields, 0 * across, across)

        def done(found: lanczos.Extremes) -> bool:
            return found.steps >= 12 and found.highest_residual < 1e-3

        probe = np.random.default_rng(0).random(branch.m.shape) - 0.5
        found = lanczos.extremes(feedback, probe, done, 80 if probe.size < LARGE else 24)
        mode = lanczos.highest_vector(feedback, probe, found)
        mode /= np.linalg.norm(mode)
        # A wave swings between a turn and the one at right angles, and feels both stiffnesses.
        conjugate = np.cross(state.direction, mode)
        # Linear theory may call a wave soft that the clusters themselves find stiff.
        least = _SURE_STIFFNESS * np.clip(branch.stability or 0, 0, 1) ** 2
        softest = np.clip(1 - found.highest - found.highest_residual, least, 1)
        stiffness = max(1 - np.vdot(conjugate, feedback(conjugate)), softest)
        shares = row_dot(mode, mode)
        flip = 2 * shares @ state.a
        width = flip * (1 - softest + max(1 - stiffness, 0)) / 2
        return cls(flip * math.sqrt(softest * stiffness), width, float(shares @ lengths))

    def unseen_density(self, size: int, num_qubits: int) -> float:
        """Return the thermal waves for each qubit that travel further than a cluster reaches.

        A wave that winds k times round imaginary time is a random walk of k `width` steps. The
        walk is taken on a line, where it returns more often than on any other graph.
        """
        windings = np.arange(1, _MOST_WINDINGS)
        steps = np.minimum(windings * self.width, 1e8)
        odds = np.exp(-windings * self.gap) * self.polarization ** (windings - 1)
        far = special.ive(2 * size, steps) * (1 + 1 / (num_qubits * special.ive(0, steps)))
        return float(odds @ far)


def wave_errors(model: QBM, waves: SpinWaves, size: int, is_goldstone: bool) -> Errors:
    """Size up the spin waves that no cluster holds. `is_goldstone` if symmetry makes them soft."""
    density = min(waves.unseen_density(size, model.num_qubits), 1.0)
    # Each of a few waves lowers the total spin by a full 2. Many get in each other's way.
    density = float(np.clip(_DILUTE, density, 2 * density))
    if is_goldstone:
        # The longest waves only turn the whole branch, over which the result is averaged anyway.
        density = min(density, 1 / math.sqrt(1 + 4 * waves.width))
    return _of_density(model, density * waves.polarization, waves.gap)


def wall_errors(model: QBM, odds: float) -> Errors:
    """Size up domain walls whose discounted Boltzmann factor is `odds`."""
    density = odds**1.5
    return _of_density(model, density, -math.log(density + 1e-300))


def _of_density(model: QBM, density: float, energy: float) -> Errors:
    """Return what so many excitations for each qubit, of about this energy, change."""
    count = density * model.num_qubits
    return Errors.of(model, density, 2 * density, count, count * (1 + energy))


def far_pair_errors(model: QBM, branch: Branch, size: int, wall_odds: float) -> Errors:
    """Bound the correlations on edges of zero weight, by how fast they must fall with distance."""
    far = np.flatnonzero(~model.w.any(axis=(1, 2)))
    if not len(far):
        return Errors.of(model)
    n = model.num_qubits
    first, second = model.edges[far].T
    if len(np.unique(first)) > len(np.unique(second)):
        first, second = second, first
    edges = coupled_edges(model)
    labels = part_labels(edges, n)
    origins, rows = np.unique(first, return_inverse=True)
    distances = np.full(len(far), size)
    if len(origins) * n <= _MOST_DISTANCES:
        table = csgraph.dijkstra(adjacency(edges, n), indices=origins, unweighted=True)
        distances = np.clip(table[rows, second], size, n)
    # The entries of a banded matrix's inverse fall at a rate that its condition number sets.
    stability = np.clip(branch.stability or 0, 0, 1)
    root = 0.8 * min(stability, math.sqrt(stability / (4 - 3 * stability)))
    bounds = ((1 - root) / (1 + root)) ** distances + 2 * wall_odds * distances
    on_edges = np.zeros(len(model.edges))
    on_edges[far] = np.minimum(bounds, 1) * (labels[first] == labels[second])
    return Errors.of(model, correlations=on_edges[:, None, None])
