"""Both ends of a spectrum from one short Lanczos run.

ARPACK would keep a basis of twenty vectors and, for complex matrices, need one run for each end.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from .._runtime import Array
from .blocks import add_multiple, dot

Operator = Callable[[Array], Array]


class Extremes(NamedTuple):
    """The lowest and highest Ritz values, each within its residual of an eigenvalue.

    `alphas` and `betas` are the diagonal and off-diagonal entries of the run that found them.
    """

    lowest: float
    highest: float
    lowest_residual: float
    highest_residual: float
    steps: int
    highest_weights: Array
    alphas: list[float]
    betas: list[float]


def _recurrence(operator: Operator, start: Array) -> Iterator[tuple[Array, float, float]]:
    """Yield each Lanczos vector, with its diagonal and off-diagonal entries alpha and beta."""
    vector = start / math.sqrt(dot(start, start).real)
    previous = start
    beta = 0.0
    scale = 0.0
    while True:
        image = operator(vector)
        add_multiple(image, -beta, previous)
        alpha = dot(vector, image).real
        add_multiple(image, -alpha, vector)
        beta = math.sqrt(dot(image, image).real)
        yield vector, alpha, beta
        scale = max(scale, abs(alpha), beta)
        if beta <= 1e-12 * scale:
            return
        image *= 1 / beta
        previous = vector
        vector = image


def extremes(
    operator: Operator, start: Array, done: Callable[[Extremes], bool], max_steps: int
) -> Extremes:
    """Iterate a Hermitian operator from `start` until `done`, which is asked every four steps."""
    alphas: list[float] = []
    betas: list[float] = []
    for _, alpha, beta in islice(_recurrence(operator, start), max_steps):
        alphas.append(alpha)
        betas.append(beta)
        if len(alphas) % 4 == 0:
            found = _ritz(alphas, betas)
            if done(found):
                return found
    return _ritz(alphas, betas)


def _ritz_pair(alphas: list[float], betas: list[float], index: int) -> tuple[float, Array]:
    values, vectors = eigh_tridiagonal(alphas, betas[:-1], select="i", select_range=(index, index))
    return float(values[0]), vectors[:, 0]


def _ritz(alphas: list[float], betas: list[float]) -> Extremes:
    lowest, lowest_weights = _ritz_pair(alphas, betas, 0)
    highest, highest_weights = _ritz_pair(alphas, betas, len(alphas) - 1)
    return Extremes(
        lowest,
        highest,
        lowest_residual=betas[-1] * abs(lowest_weights[-1]),
        highest_residual=betas[-1] * abs(highest_weights[-1]),
        steps=len(alphas),
        highest_weights=highest_weights,
        alphas=list(alphas),
        betas=betas[:-1],
    )


def highest_vector(operator: Operator, start: Array, found: Extremes) -> Array:
    """Repeat the run that gave `found`, to assemble its highest Ritz vector."""
    total = np.zeros_like(start)
    steps = zip(found.highest_weights, _recurrence(operator, start), strict=False)
    for weight, (vector, _, _) in steps:
        total += weight * vector
    total /= np.linalg.norm(total)
    return total
