"""The errors of an expansion that its own steps and branches show."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..._runtime import Array, largest
from ...core import QBM, Symmetries, product_correlations, rms, row_dot
from ..meanfield import SAME_SOLUTION
from .branches import Mixture
from .expansions import Branch, mean_exponent

_SETTLED = 1e-9
_GLASSY_BRANCHES = 3
_LARGEST_SHARE = 0.2
_FURTHEST_REACH = 10
# A sum's step counts as at least this share of what it would be if none of its terms cancelled.
_LEAST_SHARE = 0.2


class Errors(NamedTuple):
    """One non-negative array or number for each quantity. `mean_exponent` is <K>."""

    m: Array
    correlations: Array
    log_partition: Array
    mean_exponent: Array

    @classmethod
    def of(
        cls,
        model: QBM,
        m: ArrayLike = 0,
        correlations: ArrayLike = 0,
        psi: float = 0,
        mean: float = 0,
    ) -> Errors:
        """Spread the given errors over the model's shapes."""
        return cls(
            np.broadcast_to(m, model.h.shape),
            np.broadcast_to(correlations, model.w.shape),
            np.array(psi),
            np.array(mean),
        )

    def plus(self, other: Errors) -> Errors:
        """Add errors of another origin."""
        return Errors(*(a + b for a, b in zip(self, other, strict=True)))

    def times(self, factors: ArrayLike) -> Errors:
        """Scale them all, or each by its own factor."""
        return Errors(*(a * b for a, b in zip(self, np.broadcast_to(factors, 4), strict=True)))

    @property
    def sizes(self) -> Array:
        """The RMS of each array, and each sum for one qubit."""
        n = len(self.m)
        return np.array(
            [rms(self.m), rms(self.correlations), self.log_partition / n, self.mean_exponent / n]
        )

    @property
    def size(self) -> float:
        """The RMS of m and of the correlations, together."""
        return math.hypot(rms(self.m), rms(self.correlations))


def distance(model: QBM, first: Branch, second: Branch) -> Errors:
    """Return the absolute differences."""
    m = first.m - second.m
    pairs = first.correlations - second.correlations
    psi = abs(first.log_partition - second.log_partition)
    return Errors.of(model, np.abs(m), np.abs(pairs), psi, abs(mean_exponent(model, m, pairs)))


def spread(sizes: Array) -> Array:
    """Share half of a qubit's or edge's variance among its entries, which may be small by luck."""
    squares = sizes**2
    means = squares.mean(axis=tuple(range(1, sizes.ndim)), keepdims=True)
    return np.asarray(np.sqrt((squares + means) / 2))


def step_between(model: QBM, larger: Branch, smaller: Branch) -> Errors:
    """Return the change from one size to the next, without the cancellations that are luck."""
    step = distance(model, larger, smaller)
    m = spread(step.m)
    # psi cannot move while every bond stands still, so that would be luck.
    least = _LEAST_SHARE * step.log_partition / (np.abs(model.w).sum() + len(m))
    pairs = np.maximum(spread(step.correlations), _LEAST_SHARE * least)
    mean = _LEAST_SHARE * (np.vdot(np.abs(model.h), m) + np.vdot(np.abs(model.w), pairs))
    psi = max(float(step.log_partition), _LEAST_SHARE * mean)
    return Errors.of(model, m, pairs, psi, max(float(step.mean_exponent), mean, _LEAST_SHARE * psi))


def passed_on(model: QBM, errors: Errors, m: Array) -> Errors:
    """Let each qubit's error reach its neighbours, which a step may not have moved yet."""
    shares = np.minimum(np.sqrt(np.einsum("est,est->e", model.w, model.w)), _LARGEST_SHARE)
    own = np.minimum(np.sqrt(row_dot(errors.m, errors.m) / 3), 1)
    received = np.zeros(len(own))
    for _ in range(_FURTHEST_REACH):
        before = np.maximum(own, received)
        for giver, taker in (model.edges.T, model.edges.T[::-1]):
            np.maximum.at(received, taker, shares * before[giver])
        if (received <= before).all():
            break
    received *= received > own
    lengths = np.sqrt(row_dot(m, m))
    on_edges = (received[model.edges] * lengths[model.edges[:, ::-1]]).sum(axis=1)
    mean = _LEAST_SHARE * (np.abs(model.h).sum(axis=1) @ received + shares @ on_edges)
    floors = Errors.of(model, received[:, None], on_edges[:, None, None], _LEAST_SHARE * mean, mean)
    return Errors(*map(np.maximum, errors, floors))


def shrinking_rates(steps: list[Errors]) -> Array:
    """Return the factor by which each quantity's `steps`, latest first, shrink with each size.

    Every second step may vanish on a bipartite graph, so the rate over two sizes counts too. No
    quantity is taken to settle faster than all of them together.
    """
    last, *earlier = (np.append(step.sizes, step.sizes[:3].sum()) + _SETTLED for step in steps)
    over_gaps = [(last / sizes) ** (1 / gap) for gap, sizes in enumerate(earlier, 1)]
    rates = np.min(over_gaps, axis=0) * (last > 2 * _SETTLED)
    return np.asarray(np.clip(rates[:4], rates[4], 1))


def accelerated(last: Branch, before: Branch, earlier: Branch) -> Branch:
    """Sum the rest of the series for m by Aitken's rule, if its last two steps are opposed."""
    step = last.m - before.m
    previous = before.m - earlier.m
    if not np.vdot(step, previous) < -0.5 * np.linalg.norm(step) * np.linalg.norm(previous):
        return last
    ratio = max(np.vdot(step, previous) / np.vdot(previous, previous), -0.6)
    return last._replace(m=last.m + ratio / (1 - ratio) * step)


def branch_errors(model: QBM, symmetries: Symmetries, mixture: Mixture) -> Errors:
    """Span the branches, as far as regions of the model may switch between them."""
    total = Errors.of(model)
    for branch, chances in zip(mixture.branches, mixture.switching_chances, strict=True):
        image = branch._replace(
            m=symmetries.average(branch.m),
            correlations=symmetries.average_pairs(branch.correlations),
        )
        gaps = distance(model, image, mixture.average)
        spans = (
            gaps.m * chances[:, None],
            gaps.correlations * chances[model.edges].max(axis=1)[:, None, None],
            np.array(chances.max()),
            gaps.mean_exponent * chances.max(),
        )
        total = Errors(*map(np.maximum, total, spans))
    if breaks_a_rotation(symmetries, mixture.branches[0].m):
        # A continuum of branches adds about ln(n) / 2 to psi for each free angle.
        total = total._replace(log_partition=total.log_partition + np.log(model.num_qubits))
    return total


def glass_errors(model: QBM, best: Branch, found: list[Branch]) -> Errors:
    """Span mean field's branches if `best` is frozen against some bonds, as in a glass.

    A glass has more branches than any search finds, so their weights say little.
    """
    total = Errors.of(model)
    bonds = np.einsum("est,est->e", product_correlations(best.m, model.edges), model.w)
    is_frustrated = (bonds < -0.5 * np.linalg.norm(model.w, axis=(1, 2))).any()
    if not is_frustrated or len(found) < _GLASSY_BRANCHES:
        return total
    for branch in found[1:]:
        total = Errors(*map(np.maximum, total, distance(model, branch, found[0]).times(0.5)))
    return total


def breaks_a_rotation(symmetries: Symmetries, m: Array) -> bool:
    """Tell whether a continuous symmetry of the model turns these magnetisations."""
    return largest(m @ symmetries.generators) > SAME_SOLUTION
