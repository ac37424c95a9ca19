"""Finding the mean-field solutions, from starts that between them cover the usual orders."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import cache, partial, reduce
from itertools import chain, islice

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from ..._numerics import lanczos
from ..._runtime import Array, ConvergenceError, largest, progress
from ...core import QBM, ProductState, find_edges, in_pieces, part_labels, row_dot
from .ascent import Solution, climb, settle
from .landscape import LARGE, Landscape
from .long_fields import satisfying_directions

SAME_SOLUTION = 1e-3
_gauss_rule = cache(np.polynomial.legendre.leggauss)


def default_starts(model: QBM) -> int:
    """Return as many starts as the model's size affords."""
    size = model.num_qubits + len(model.edges) + len(model.long_terms)
    return int(np.clip(200_000 // size, 6 if model.long_terms else 3, 20))


def concave_start(
    landscape: Landscape, tolerance: float, max_iterations: int
) -> tuple[Array, int] | None:
    """Return fields to climb from, and the steps to them, if psi_MF has only one maximum.

    It is concave if the couplings' Hessian stays below 1.
    """
    limit = 1.0 if landscape.long is None else 1 - landscape.long.largest_curvature()

    def decided(found: lanczos.Extremes) -> bool:
        clear = found.highest + 2 * found.highest_residual < limit
        return found.highest >= limit or (found.steps >= 8 and clear)

    start = np.random.default_rng(0).random(landscape.model.h.shape) - 0.5
    found = lanczos.extremes(landscape.pair_fields, start, decided, 40)
    if found.highest + 2 * found.highest_residual >= limit:
        return None
    if start.size < LARGE:
        return landscape.model.h, 0
    softest = limit - found.highest - found.highest_residual
    stiffest = 2 - limit - found.lowest + found.lowest_residual
    return _heavy_ball(landscape, softest, stiffest, tolerance, max_iterations)


def only_solution(landscape: Landscape, tolerance: float, max_iterations: int) -> Solution | None:
    """Return the solution if there is only one."""
    if (start := concave_start(landscape, tolerance, max_iterations)) is None:
        return None
    b, coasted = start
    solution = settle(landscape, b, tolerance, max_iterations)
    return solution._replace(iterations=solution.iterations + coasted)


def _heavy_ball(
    landscape: Landscape, softest: float, stiffest: float, tolerance: float, max_iterations: int
) -> tuple[Array, int]:
    """Iterate with momentum for as long as that gains. A step costs a third of one of `climb`."""
    low = math.sqrt(softest)
    high = math.sqrt(stiffest)
    step = 4 / (low + high) ** 2
    momentum = ((high - low) / (high + low)) ** 2
    h = landscape.model.h
    b = h.copy()
    m = ProductState(b).m
    velocity = np.zeros(h.shape)

    def advance(fields: Array, rows: slice) -> float:
        residual = fields[rows]
        residual += h[rows]
        residual -= b[rows]
        size = largest(residual)
        residual *= step
        velocity[rows] *= momentum
        velocity[rows] += residual
        b[rows] += velocity[rows]
        m[rows] = ProductState(b[rows]).m
        return size

    residuals = [math.inf] * 6
    for _ in progress(iter(range(max_iterations)), "iterating"):
        farthest = max(in_pieces(partial(advance, landscape.fields_from(m)), len(b)))
        if farthest < tolerance or farthest > 0.5 * residuals[-6]:
            break
        residuals.append(farthest)
    return b, len(residuals) - 5


def tree_order(model: QBM, rng: np.random.Generator) -> Array:
    """Return unit vectors that satisfy the bonds of a strongest spanning forest.

    In a model without frustration this is the ordered state, free of domain walls.
    """
    n = model.num_qubits
    strengths = np.einsum("est,est->e", model.w, model.w)
    ends = model.edges.T.astype(np.int32)  # Before SciPy 1.17.1 this routine takes no others.
    forest = csgraph.minimum_spanning_tree(sparse.csr_array((-strengths, ends), (n, n)))
    bonds = np.stack(forest.nonzero(), axis=1)
    roots = np.unique(part_labels(bonds, n), return_index=True)[1]
    parent = csgraph.dijkstra(
        abs(forest), directed=False, indices=roots, min_only=True, return_predecessors=True
    )[1].astype(np.int64)
    parent[roots] = roots
    child = np.flatnonzero(parent != np.arange(n))
    transfer = np.tile(np.eye(3), (n, 1, 1))
    blocks = model.w[find_edges(model.edges, np.stack([child, parent[child]], axis=1), n)]
    transfer[child] = np.where(
        (child < parent[child])[:, None, None], blocks, blocks.swapaxes(1, 2)
    )
    # Each pass doubles the stretch of the path to the root that `transfer` covers.
    while True:
        transfer /= np.sqrt(np.einsum("ist,ist->i", transfer, transfer) + 1e-200)[:, None, None]
        if np.array_equal(parent, parent[parent]):
            return ProductState(transfer @ rng.normal(size=3)).direction
        transfer = transfer @ transfer[parent]
        parent = parent[parent]


def _starts(model: QBM, rng: np.random.Generator) -> Iterator[Array]:
    """Yield magnetisations to start from, without end."""
    yield np.zeros_like(model.h)
    long = model.long_terms
    if long:
        # A long term exerts no field until all but one of its spins have ordered.
        yield satisfying_directions(long, model.h, one_axis=True)
        yield satisfying_directions(long, model.h, one_axis=False)
        axes = long.strings.axes
        for axis in np.unique(axes):
            is_along = np.bincount(long.strings.owners, axes != axis) == 0
            if 0 < np.count_nonzero(is_along) < len(long):
                yield satisfying_directions(long.select(is_along), model.h, one_axis=True)
    if model.w.any():
        order = tree_order(model, rng)
        yield from (order, -order)
    is_coupled = np.asarray(model.w.any(axis=(0, 1)) | model.w.any(axis=(0, 2)))
    is_coupled[long.strings.axes] = True
    for axis in np.eye(3)[is_coupled]:
        yield from (np.broadcast_to(sign * axis, model.h.shape) for sign in (1, -1))
    while True:
        yield ProductState(rng.normal(size=model.h.shape)).direction * rng.uniform(0.1, 1)


def rough_minima(
    landscape: Landscape,
    starts: int | None,
    seed: int | None,
    max_iterations: int,
    known: Iterable[Array] = (),
) -> Iterator[ProductState]:
    """Climb from the usual starts, and then from any `known`."""
    model = landscape.model
    rng = np.random.default_rng(seed)
    count = starts or default_starts(model)
    each = progress(chain(islice(_starts(model, rng), count), known), "mean-field starts", count)
    return climbed(landscape, each, max_iterations)


def climbed(
    landscape: Landscape, starts: Iterable[Array], max_iterations: int
) -> Iterator[ProductState]:
    """Yield a roughly converged state from each of these magnetisations."""
    for m in starts:
        b = landscape.fields_for(m)
        try:
            yield climb(landscape, b, 1e-6, min(max_iterations, 200)).point.state
        except ConvergenceError as error:
            yield ProductState(landscape.fields_for(error.last_iterate))


def site_gains(landscape: Landscape, first: ProductState, second: ProductState) -> Array:
    """Share out among the qubits what psi_MF gains from the first state to the second."""
    change = second.m - first.m
    # Along the straight way the fields are polynomials, which this rule integrates exactly.
    nodes, weights = _gauss_rule(max(1, (landscape.model.locality + 1) // 2))
    gains: Array = second.entropies - first.entropies + row_dot(change, landscape.model.h)
    for node, weight in zip(nodes, weights, strict=True):
        fields = landscape.fields_from(first.m + (1 + node) / 2 * change)
        gains += weight / 2 * row_dot(change, fields)
    return gains


def _best_of_both(landscape: Landscape, first: ProductState, second: ProductState) -> ProductState:
    """Take from `second` each connected region of disagreement in which it has the larger psi."""
    model = landscape.model
    change = second.m - first.m
    differs = row_dot(change, change) > SAME_SOLUTION**2
    if not differs.any():
        return first
    links = differs[model.edges].all(axis=1) & model.w.any(axis=(1, 2))
    factors = model.long_terms.strings.factors(differs.astype(int))[0].links()
    long_links = factors[differs[factors[:, 0]]]
    region = part_labels(np.concatenate([model.edges[links], long_links]), model.num_qubits)
    second = ProductState(np.where(differs[:, None], second.b, first.b))
    gains = np.bincount(region, site_gains(landscape, first, second))
    return ProductState(np.where((gains > 1e-9)[region, None], second.b, first.b))


def best_solution(
    landscape: Landscape,
    starts: int | None,
    seed: int | None,
    tolerance: float,
    max_iterations: int,
) -> Solution:
    """Return the stable solution with the largest psi that the starts lead to."""
    if (only := only_solution(landscape, tolerance, max_iterations)) is not None:
        return only
    return best_of_starts(landscape, starts, seed, tolerance, max_iterations)


def best_of_starts(
    landscape: Landscape,
    starts: int | None,
    seed: int | None,
    tolerance: float,
    max_iterations: int,
) -> Solution:
    """Do as `best_solution`, where there may be several."""
    candidates = rough_minima(landscape, starts, seed, max_iterations)
    best = reduce(partial(_best_of_both, landscape), candidates)
    return settle(landscape, best.b, tolerance, max_iterations)


def distinct_solutions(
    landscape: Landscape,
    starts: int | None,
    seed: int | None,
    tolerance: float,
    max_iterations: int,
    known: Iterable[Array] = (),
) -> Iterator[Solution]:
    """Yield the distinct stable solutions that the starts and any `known` lead to, best first."""
    if (only := only_solution(landscape, tolerance, max_iterations)) is not None:
        yield only
        return
    candidates = list(rough_minima(landscape, starts, seed, max_iterations, known))
    best = reduce(partial(_best_of_both, landscape), candidates)
    candidates.sort(key=lambda state: -landscape.at(state.b).value)
    seen: list[Array] = []

    def is_new(state: ProductState) -> bool:
        return all(np.abs(state.m - m).max() > SAME_SOLUTION for m in seen)

    for state in filter(is_new, [best, *candidates]):
        try:
            solution = settle(landscape, state.b, tolerance, max_iterations)
        except ConvergenceError:
            if state is best:
                raise
            continue
        if is_new(solution.point.state):
            seen.append(solution.point.state.m)
            yield solution


def followed(landscape: Landscape, m: Array, neighbour: Array, max_iterations: int) -> Array:
    """Continue from a neighbouring temperature's solution, except where `m` has the larger psi."""
    own = ProductState(landscape.fields_for(m))
    try:
        warm = climb(landscape, landscape.fields_for(neighbour), 1e-6, max_iterations).point.state
    except ConvergenceError:
        return m
    return _best_of_both(landscape, warm, own).m
