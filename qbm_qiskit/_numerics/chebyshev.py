"""The Chebyshev series of an exponential, and the interval that it needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np
from scipy import fft, special

from .._runtime import Array
from . import lanczos
from .ensemble import Spectrum
from .pauli_sum import PauliSum

_TOLERANCE = 1e-14


def series(radius: float, tolerance: float = _TOLERANCE) -> Array:
    """Return the Chebyshev coefficients of exp(radius (x - 1)) on [-1, 1]."""
    coefficients = 2 * special.ive(np.arange(2 * degree(radius) + 10), radius)
    coefficients[0] /= 2
    tails = np.cumsum(coefficients[::-1])[::-1]
    kept: Array = coefficients[: max(2, np.count_nonzero(tails > tolerance))]
    return kept


def degree(radius: float) -> int:
    """Estimate the length of `series`."""
    return math.ceil(7.7 * math.sqrt(radius) + 8)


def clenshaw(
    coefficients: Array, step: Callable[[Array, Array, float], None], vector: Array, spare: Array
) -> tuple[Array, Array]:
    """Sum a series in T_k(A) on a start s, by Clenshaw's recurrence. Return it, and the spare.

    Args:
        coefficients: Of the series.
        step: Takes v, u and c, and sets u = 2 A v - u + c s.
        vector: Holds s, and is overwritten.
        spare: Zeros of the same shape.
    """
    *rest, last = coefficients.tolist()
    vector *= last
    for order in reversed(range(len(rest))):
        if order == 0:
            vector *= 0.5
        step(vector, spare, rest[order])
        vector, spare = spare, vector
    return vector, spare


def polynomials(
    step: Callable[[Array, Array, float], None], vector: Array, spare: Array
) -> Iterator[Array]:
    """Yield T_0(A) s, T_1(A) s and so on, as in `clenshaw`. Each is overwritten two steps later."""
    for order in count():
        yield vector
        step(vector, spare, 0.0)
        if order == 0:
            spare *= 0.5
        vector, spare = spare, vector


def spectrum_of(moments: Array, interval: tuple[float, float]) -> Spectrum:
    """Turn Chebyshev moments into weights on as many levels, which give the same traces.

    Args:
        moments: Row k has Tr T_k, and then Tr O T_k for each operator O.
        interval: What the polynomials' argument maps onto [-1, 1].
    """
    bottom, top = interval
    levels = len(moments)
    weights = fft.dct(moments, type=3, axis=0) / levels
    gaps = (top - bottom) * np.sin(np.pi * (np.arange(levels) + 0.5) / (2 * levels)) ** 2
    return Spectrum(top, gaps, weights[:, 0], weights[:, 1:])


def typical_radius(operator: PauliSum) -> float:
    """Guess a quarter of the width of the spectrum, which is the radius for e^(K/2)."""
    typical = 1.1 * math.sqrt(operator.num_qubits) * float(np.linalg.norm(operator.coefficients))
    return min(operator.norm_bound, typical) / 2


def spectral_ends(operator: lanczos.Operator, start: Array) -> lanczos.Extremes:
    """Find the ends of the spectrum as well as `interval_around` needs them."""

    def done(found: lanczos.Extremes) -> bool:
        # A level that this many steps have missed is too close to upset a series of that degree.
        enough = found.steps >= degree((found.highest - found.lowest) / 4)
        return enough and found.highest_residual < 0.2

    return lanczos.extremes(operator, start, done, max_steps=100_000)


def interval_around(found: lanczos.Extremes) -> tuple[float, float]:
    """Enclose the spectrum. Slack at the top costs digits, so that end is tight."""
    slack = 0.01 * (found.highest - found.lowest) + found.lowest_residual + 1e-3
    return found.lowest - slack, found.highest + found.highest_residual + 1e-3
