"""Product states: each qubit alone in a local field b.

With a = |b| and t = tanh a, the magnetisation is m = b t / a. The susceptibility dm/db is
L = 1 - t^2 along b and T = t / a across it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from .._numerics import slices
from .._runtime import Array, largest, threaded_map

Result = TypeVar("Result")

# Past this field a spin is within 1e-10 of saturation, and 1 / L is held at its value here.
SATURATED = 12.0
SMALLEST_L = 1 / np.cosh(SATURATED) ** 2
# A spin this long is taken to be held in place.
POLARIZED = 0.8
_PIECE = 2**14


def in_pieces(work: Callable[[slice], Result], rows: int) -> list[Result]:
    """Map over pieces of (n, 3) arrays whose temporaries stay in cache, on all cores if many."""
    if rows <= _PIECE:
        return [work(slice(None))]
    pieces = slices(rows, _PIECE)
    tasks = threaded_map(lambda some: list(map(work, pieces[some])), slices(len(pieces), 8))
    return [result for results in tasks for result in results]


def row_dot(left: Array, right: Array) -> Array:
    """Return the dot product of each row of three."""
    terms = left * right
    products: Array = terms[:, 0] + terms[:, 1]
    products += terms[:, 2]
    return products


def _row_multiples(vectors: Array, factors: Any, out: Array) -> Array:
    # Running down the columns is twice as fast as NumPy's own order, a loop of three for each row.
    multiples: Array = np.multiply(vectors, factors[:, None], out=out, order="F")
    return multiples


def frame_along(x: Any, y: Any, z: Any) -> Any:
    """Return right-handed axes, the last of which is this unit vector. Takes numbers or arrays."""
    sign = np.copysign(1.0, z)
    scale = -1 / (sign + z)
    skew = x * y * scale
    return (
        (1 + sign * x * x * scale, sign * skew, -sign * x),
        (skew, sign + y * y * scale, -y),
        (x, y, z),
    )


class ProductState:
    """The product state with the local fields `b`, shape (n, 3)."""

    def __init__(self, b: Array) -> None:
        self.b, self.m = b, np.empty(b.shape)
        self.a, self.t, self.T = np.empty((3, len(b)))

        def fill(rows: slice) -> None:
            a = np.maximum(np.sqrt(row_dot(b[rows], b[rows])), 1e-150, out=self.a[rows])
            T = np.divide(np.tanh(a, out=self.t[rows]), a, out=self.T[rows])
            _row_multiples(b[rows], T, self.m[rows])

        in_pieces(fill, len(b))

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
        odds, values = self.odds, np.empty(len(self.a))

        def fill(rows: slice) -> None:
            against = np.minimum(self.a[rows], 150) * odds[rows] * (1 + self.t[rows])
            np.add(np.log1p(odds[rows]), against, out=values[rows])

        in_pieces(fill, len(values))
        return values

    @cached_property
    def direction(self) -> Array:
        """b / a, which is zero where b is."""
        direction: Array = self.b / self.a[:, None]
        return direction

    def scaled(
        self, vectors: Array, along: Array, across: Array | None = None, power: float = 1.0
    ) -> Array:
        """Scale the part of each vector along its field, and that across it, by powers of these."""
        result = np.empty(vectors.shape)

        def fill(rows: slice) -> None:
            b, v, a = self.b[rows], vectors[rows], self.a[rows]
            own, rest = along[rows], 1.0 if across is None else across[rows]
            if power != 1:
                own, rest = own**power, rest**power
            part = _row_multiples(b, row_dot(b, v) / a / a * (own - rest), result[rows])
            part += v if across is None else _row_multiples(v, rest, np.empty(v.shape))

        in_pieces(fill, len(result))
        return result

    def susceptibility(self, vectors: Array, power: float = 1.0) -> Array:
        """Apply a power of each qubit's own susceptibility."""
        along = self.L if power > 0 else np.maximum(self.L, SMALLEST_L)
        return self.scaled(vectors, along, self.T, power)

    def relative_size(self, fields: Array) -> float:
        """Return the largest of these changes in b, each in units of 1 + a."""

        def size(rows: slice) -> float:
            return largest(np.divide(fields[rows], 1 + self.a[rows, None], order="F"))

        return max(in_pieces(size, len(fields)))

    def frames(self) -> Array:
        """Return rotations, shape (n, 3, 3), whose rows are right-handed axes with z along b."""
        axis = np.where(self.a > 1e-150, self.direction.T, [[0.0], [0.0], [1.0]])
        return np.array(frame_along(*axis)).transpose(2, 0, 1)
