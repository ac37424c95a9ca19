"""How far an expansion is from the truth: by truncation, by unseen loops, and between branches."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._runtime import Array
from ...core import QBM, Symmetries, product_correlations, rms
from .branches import Mixture
from .expansions import Branch

_LOOP_REACH = 8


class Errors(NamedTuple):
    """One non-negative array for each quantity. `mean_exponent` is <K>."""

    m: Array
    correlations: Array
    log_partition: Array
    mean_exponent: Array

    def plus(self, other: Errors) -> Errors:
        """Add errors of another origin."""
        return Errors(*(a + b for a, b in zip(self, other, strict=True)))


def distance(model: QBM, first: Branch, second: Branch) -> Errors:
    """Return the absolute differences."""
    m, pairs = first.m - second.m, first.correlations - second.correlations
    mean = np.vdot(model.h, m) + np.vdot(model.w, pairs)
    return Errors(
        *map(np.abs, (m, pairs, np.array(first.log_partition - second.log_partition), mean))
    )


def truncation_errors(steps: list[Errors], geometric: bool) -> Errors:
    """Extrapolate from the last one or two `steps` between sizes, latest first.

    The resummed expansion converges geometrically, so its next step is taken as a ratio of the
    last. The linked one is erratic, and a small last step may be luck. The constants are fitted
    to random models of 7 to 12 qubits, so that twice the estimate nearly always covers the error.
    """

    def extrapolated(last: Array, before: Array | None = None) -> Array:
        if before is None:
            return _spread(0.6 * last)
        if not geometric:
            return _spread(np.hypot(0.85 * last, 0.35 * before))
        ratio = min(0.6, 1.5 * (rms(last) / (rms(before) + 1e-300)) ** 0.8)
        return _spread(np.hypot(ratio * last, ratio * ratio * 0.2 * before))

    return Errors(*(extrapolated(*values) for values in zip(*steps, strict=True)))


def _spread(sizes: Array) -> Array:
    """Share half of a qubit's or edge's variance among its entries, which may be small by luck."""
    if sizes.ndim < 2:
        return sizes
    squares = sizes**2
    shared: Array = np.sqrt(
        (squares + squares.mean(axis=tuple(range(1, sizes.ndim)), keepdims=True)) / 2
    )
    return shared


def loop_errors(model: QBM, branch: Branch, size: int) -> tuple[Errors, int]:
    """Size up the loops that are too long for any cluster, and return the shortest loop's length.

    A loop weighs about the product of its bonds' correlation coefficients. The squares are summed
    over closed walks that never turn back, from a sample of qubits. No loop gives the length 0.
    """
    n, m, count = model.num_qubits, branch.m, len(model.edges)
    spreads = np.sqrt(product_correlations(np.maximum(1 - m**2, 1e-6), model.edges))
    bonds = np.clip((branch.correlations - product_correlations(m, model.edges)) / spreads, -1, 1)
    # Only the part along a coupling carries on round the loop.
    along = np.einsum("est,est->e", bonds, model.w) ** 2 / (
        np.einsum("est,est->e", model.w, model.w) + 1e-300
    )
    channels = (model.w**2).sum(axis=(1, 2)) ** 2 / (
        ((model.w @ model.w.swapaxes(1, 2)) ** 2).sum(axis=(1, 2)) + 1e-300
    )
    weights = np.tile(np.minimum(along / np.maximum(channels, 1) ** 2, 1), 2)[:, None]
    tails, heads = model.edges.T.ravel(), model.edges[:, ::-1].T.ravel()
    arrive = sparse.csr_array((np.ones(2 * count), (heads, np.arange(2 * count))), (n, 2 * count))
    origins = np.random.default_rng(0).permutation(n)[: int(np.clip(2e6 // (count + 1), 1, 16))]
    walks = weights * (tails[:, None] == origins)
    loops = []
    for _ in range(size + _LOOP_REACH):
        reached = arrive @ walks
        loops.append(reached[origins, np.arange(len(origins))].mean() / 2)
        reached[origins, np.arange(len(origins))] = 0
        walks = (
            weights
            * np.maximum(reached[tails] - np.roll(walks, count, axis=0), 0)
            * ~(tails[:, None] == origins)
        )
    # The shortest loops stand for the rest, whose walks are more and more overcounted.
    seen, unseen = sum(loops[:size]), loops[size:]
    weight = np.sqrt(next((loop for loop in unseen if loop > 1e-3 * max(unseen)), 0.0))
    if seen < weight**2:
        # No step has shown what a loop does here: it moves its qubits, and they their neighbours.
        weight *= 2 * (1 + np.sqrt(weights).sum() / n)
    weight = min(0.5, weight)
    freedom = np.maximum(1 - (m**2).sum(axis=1, keepdims=True), 0)
    total = np.array(weight * n / (size + 1))
    on_edges = weight * _spread(spreads * (model.w != 0))
    errors = Errors(weight * _spread(np.abs(m)) * freedom, on_edges, total, (size + 1) * total)
    return errors, next((length for length, loop in enumerate(loops, 1) if loop > 1e-20), 0)


def accelerated(last: Branch, before: Branch, earlier: Branch) -> Branch:
    """Sum the rest of the series for m by Aitken's rule, if its last two steps are opposed."""
    step, previous = last.m - before.m, before.m - earlier.m
    if not np.vdot(step, previous) < -0.5 * np.linalg.norm(step) * np.linalg.norm(previous):
        return last
    ratio = max(np.vdot(step, previous) / np.vdot(previous, previous), -0.6)
    return last._replace(m=last.m + ratio / (1 - ratio) * step)


def branch_errors(model: QBM, symmetries: Symmetries, mixture: Mixture) -> Errors:
    """Span the branches, as far as regions of the model may switch between them."""
    average = mixture.average
    total = distance(model, average, average)
    for branch, doubt in zip(mixture.branches, mixture.doubts, strict=True):
        image = branch._replace(
            m=symmetries.average(branch.m),
            correlations=symmetries.average_pairs(branch.correlations),
        )
        gaps = distance(model, image, average)
        on_edges = doubt[model.edges].max(axis=1)[:, None, None]
        spans = (
            gaps.m * doubt[:, None],
            gaps.correlations * on_edges,
            np.array(doubt.max()),
            gaps.mean_exponent * doubt.max(),
        )
        total = Errors(*map(np.maximum, total, spans))
    if (
        len(symmetries.generators)
        and np.abs(symmetries.average(mixture.branches[0].m) - mixture.branches[0].m).max() > 1e-3
    ):
        # A continuum of branches adds about ln(n) / 2 to psi for each free angle.
        total = total._replace(log_partition=total.log_partition + np.log(model.num_qubits))
    return total
