"""Product states: each qubit alone in a local field b.

With a = |b| and t = tanh a, the magnetisation is m = b t / a. The susceptibility dm/db is
L = 1 - t^2 along b and T = t / a across it.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._numerics import in_cache
from .._runtime import Array

# Past this field a spin is within 1e-10 of saturation, and 1 / L is held at its value here.
SATURATED = 12.0
SMALLEST_L = 1 / np.cosh(SATURATED) ** 2
# A spin this long is taken to be held in place.
POLARIZED = 0.8


def row_dot(left: Array, right: Array) -> Array:
    """Return the dot product of each row."""
    products: Array = np.einsum("is,is->i", left, right)
    return products


class ProductState:
    """The product state with the local fields `b`, shape (n, 3)."""

    def __init__(self, b: Array) -> None:
        self.b, self.m = b, np.empty(b.shape)
        self.a, self.t, self.T = np.empty((3, len(b)))
        for rows in in_cache(len(b)):
            a = np.maximum(np.sqrt(row_dot(b[rows], b[rows])), 1e-150, out=self.a[rows])
            T = np.divide(np.tanh(a, out=self.t[rows]), a, out=self.T[rows])
            np.multiply(b[rows], T[:, None], out=self.m[rows])

    @classmethod
    def with_magnetization(cls, m: Array) -> ProductState:
        """Return the state with these magnetisations. Lengths of 1 or more give saturated spins."""
        length = np.maximum(np.sqrt(row_dot(m, m)), 1e-150)
        return cls(m * (np.arctanh(np.minimum(length, 1 - 1e-16)) / length)[:, None])

    @cached_property
    def odds(self) -> Array:
        """exp(-2a), the odds against a spin being along its field."""
        odds: Array = np.exp(-2 * np.minimum(self.a, 150))
        return odds

    @cached_property
    def L(self) -> Array:
        """1 - t^2, without cancellation."""
        values: Array = self.odds * (1 + self.t) ** 2
        return values

    @cached_property
    def entropies(self) -> Array:
        """ln 2 cosh a - a t, without cancellation."""
        odds = self.odds
        values: Array = np.log1p(odds) + np.minimum(self.a, 150) * odds * (1 + self.t)
        return values

    @cached_property
    def direction(self) -> Array:
        """b / a, which is zero where b is."""
        direction: Array = self.b / self.a[:, None]
        return direction

    def scaled(self, vectors: Array, along: Array, across: Array | None = None) -> Array:
        """Scale the part of each vector along its field, and the part across it."""
        result = np.empty(vectors.shape)
        for rows in in_cache(len(result)):
            b, v, a = self.b[rows], vectors[rows], self.a[rows]
            rest = 1.0 if across is None else across[rows]
            np.multiply(
                b, (row_dot(b, v) / a / a * (along[rows] - rest))[:, None], out=result[rows]
            )
            result[rows] += v if across is None else v * across[rows, None]
        return result

    def susceptibility(self, vectors: Array, power: float = 1.0) -> Array:
        """Apply a power of each qubit's own susceptibility."""
        along = self.L if power > 0 else np.maximum(self.L, SMALLEST_L)
        return self.scaled(vectors, along**power, self.T**power)

    def frames(self) -> Array:
        """Return rotations, shape (n, 3, 3), whose rows are right-handed axes with z along b."""
        x, y, z = np.where(self.a > 1e-150, self.direction.T, [[0.0], [0.0], [1.0]])
        sign = np.copysign(1.0, z)
        scale = 1 / (sign + z)
        rows = [
            [1 - sign * x * x * scale, -sign * x * y * scale, -sign * x],
            [-x * y * scale, sign - y * y * scale, -y],
            [x, y, z],
        ]
        return np.moveaxis(np.array(rows), -1, 0)
