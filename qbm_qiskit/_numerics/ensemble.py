"""Boltzmann weights, and the merging of partial traces, without overflow or cancellation."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import special

from .._runtime import Array

_ROUNDING = 32 * np.finfo(float).eps
# Denormal weights would slow the products a hundredfold.
_DEEPEST = 200


class Averages(NamedTuple):
    """The expectations of some operators, with psi, the entropy and the variance of K."""

    values: Array
    log_partition: float
    entropy: float
    heat_capacity: float


class PartialTrace(NamedTuple):
    """Sums over some levels k of K, each with the weight exp(k - top).

    Attributes:
        top: The reference level, at or near the highest.
        weight: The sum of the weights.
        depth: The weighted sum of top - k.
        depth_square: That of (top - k)^2.
        values: The weighted sums of the operators.
    """

    top: float
    weight: float
    depth: float
    depth_square: float
    values: Array


class Spectrum(NamedTuple):
    """Sums over some levels of K, kept level by level so that they serve any multiple of K.

    Attributes:
        top: The reference level, at or near the highest.
        gaps: How far each level lies below it.
        counts: The trace of the identity at each level.
        values: The traces of the operators, with a row for each level.
    """

    top: float
    gaps: Array
    counts: Array
    values: Array

    def at(self, factors: Array) -> list[PartialTrace]:
        """Return the sums for each of these factors of K."""
        gaps = np.outer(factors, self.gaps)
        weights = np.exp(-np.minimum(gaps, _DEEPEST))
        weights[gaps > _DEEPEST] = 0
        sums = (weights * gaps**power @ self.counts for power in range(3))
        rows = zip(factors * self.top, *sums, weights @ self.values, strict=True)
        return [PartialTrace(*row) for row in rows]


def log_2cosh(values: Array) -> Array:
    """Return ln 2cosh, with no overflow."""
    return np.asarray(np.abs(values) + np.log1p(np.exp(-2 * np.abs(values))))


def depths(levels: Array, top: Array | float, scale: Array | float) -> Array:
    """Return top - levels, with gaps that are only rounding at this `scale` set to zero.

    When very cold, such a gap would otherwise pick one of several equal ground states.
    """
    gaps: Array = top - levels
    gaps[gaps < _ROUNDING * scale] = 0
    return gaps


def merge(parts: Iterable[PartialTrace], scale: float) -> Averages:
    """Add up partial traces that together cover every level."""
    tops, weights, firsts, seconds, values = map(np.array, zip(*parts, strict=True))
    gaps = depths(tops, tops.max(), scale)
    shares = np.exp(-gaps)
    total = shares @ weights
    shares /= total
    mean = shares @ (firsts + gaps * weights)
    square = shares @ (seconds + 2 * gaps * firsts) + (shares * gaps) @ (gaps * weights)
    return Averages(
        shares @ values,
        tops.max() + np.log(total),
        max(np.log(total) + mean, 0.0),
        max(square - mean**2, 0.0),
    )


def boltzmann_weights(levels: Array) -> tuple[Array, Array, Array]:
    """Return the probabilities, psi and entropy of each whole spectrum along the last axis."""
    top = levels.max(axis=-1, keepdims=True)
    gaps = depths(levels, top, np.abs(levels).max(axis=-1, keepdims=True))
    weights = np.exp(-gaps)
    total = weights.sum(axis=-1)
    weights /= total[..., None]
    return weights, top[..., 0] + np.log(total), np.log(total) + (weights * gaps).sum(axis=-1)


def level_variance(levels: Array, probabilities: Array) -> Array:
    """Return the variance of each whole spectrum along the last axis."""
    top = levels.max(axis=-1, keepdims=True)
    gaps = depths(levels, top, np.abs(levels).max(axis=-1, keepdims=True))
    gaps -= (probabilities * gaps).sum(axis=-1, keepdims=True)
    variance: Array = (probabilities * gaps * gaps).sum(axis=-1)
    return variance


def kubo_mori_weights(levels: Array, probabilities: Array) -> Array:
    """Return the logarithmic mean of each pair of probabilities, which go as exp(level)."""
    gaps = np.abs(levels[..., :, None] - levels[..., None, :])
    larger = np.maximum(probabilities[..., :, None], probabilities[..., None, :])
    return np.asarray(larger * special.exprel(-gaps))
