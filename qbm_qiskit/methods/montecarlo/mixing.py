"""Whether chains have mixed, judged from their means over consecutive blocks.

Chains that have mixed differ no more than one chain's blocks do, have forgotten whether they
started hot or ordered, and do not drift.
"""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from ..._runtime import Array

# Each test is passed by chance this often, which costs only one more block.
_CHANCE = 0.995
# Past this multiple of a test's limit, chance is no explanation.
UNMIXED = 2.0
_NOTICEABLE_ERROR = 0.01
_FROZEN_RATIO = 5.0


def _squared_t(first: Array, second: Array) -> tuple[Array, Array]:
    """Return the squared difference of two groups' means, and its variance."""
    variance = first.var(axis=0, ddof=1) / len(first) + second.var(axis=0, ddof=1) / len(second)
    return (first.mean(axis=0) - second.mean(axis=0)) ** 2, variance


def _differences(blocks: Array) -> list[tuple[Array, Array]]:
    """Return the squared differences between the kinds of start, and from early to late."""
    means = blocks.mean(axis=1)
    change = blocks[:, 0] - blocks[:, 1:].mean(axis=1)
    return [_squared_t(means[::2], means[1::2]), _squared_t(change, np.zeros_like(change))]


def unmixedness(blocks: Array, resolution: float) -> float:
    """Return the worst test on these quantities together, as a multiple of its limit.

    Args:
        blocks: Shape (chains, blocks, quantities).
        resolution: A difference of this size is no cause for doubt.
    """
    chains, count, _ = blocks.shape
    between = count * blocks.mean(axis=1).var(axis=0, ddof=1)
    within = blocks.var(axis=1, ddof=1).mean(axis=0)
    limit = special.fdtri(chains - 1, chains * (count - 1), _CHANCE)
    tests = [between.sum() / (within.sum() + chains * resolution**2) / limit]
    for square, variance in _differences(blocks):
        tests.append(
            square.sum() / (variance.sum() + resolution**2) / special.fdtri(1, chains - 2, _CHANCE)
        )
    return float(max(tests))


def frozenness(blocks: Array) -> float:
    """Do as `unmixedness` for single spins or bonds, whose freezing the sum over all would hide."""
    chains, count, _ = blocks.shape
    between = count * blocks.mean(axis=1).var(axis=0, ddof=1)
    within = blocks.var(axis=1, ddof=1).mean(axis=0) + chains * _NOTICEABLE_ERROR**2 / _FROZEN_RATIO
    limit = special.fdtri(chains - 1, chains * (count - 1), 1 - 1e-4 / max(blocks.shape[2], 1))
    return float((between / within).max(initial=0) / limit)


def remaining_bias(blocks: Array) -> float:
    """Return what the start may still add to one quantity's mean, beyond what noise explains."""
    excess = [square - 9 * variance for square, variance in _differences(blocks)]
    return math.sqrt(max(*excess, 0.0)) / 2
