"""Order parameters, and the moments that describe them."""

from __future__ import annotations

from dataclasses import astuple, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import Array, checks, read_only
from .terms import AXES


@dataclass(frozen=True, eq=False)
class OrderParameter:
    """The observable M = sum_i weights[i] sigma[i, axis] / n, whose result is an `OrderMoments`.

    Args:
        axis: "X", "Y" or "Z".
        weights: One number for each qubit. The default is all ones, and +-1 gives staggered order.

    Raises:
        ValueError: The axis is no such letter, or the weights are not finite or are all zero.
    """

    axis: str = "Z"
    weights: ArrayLike | None = None

    def __post_init__(self) -> None:
        checks.choice("axis", self.axis, tuple(AXES))
        if self.weights is not None:
            weights = checks.real_array("weights", self.weights, (None,))
            if not weights.any():
                raise ValueError("weights must have an entry that is not zero")
            object.__setattr__(self, "weights", read_only(weights.copy()))


class Order(NamedTuple):
    """An order parameter on a known register: M = sum_i shares[i] sigma[i, axis]."""

    axis: int
    shares: Array

    @property
    def fields(self) -> Array:
        """The coefficients of M, shape (n, 3)."""
        return np.outer(self.shares, np.eye(3)[self.axis])


@dataclass(frozen=True)
class OrderMoments:
    """The result for an `OrderParameter` M, or its errors. What a method cannot give is None.

    Attributes:
        mean: <M>.
        square: <M^2>.
        third: <M^3>.
        fourth: <M^4>.
        binder: Binder's cumulant, 1 - fourth / (3 square^2). It is None where the square is zero
            within two errors.
        susceptibility: d mean / d field, where H gains -field n M. That is beta n times the
            Kubo-Mori variance of M.
    """

    mean: float | None = None
    square: float | None = None
    third: float | None = None
    fourth: float | None = None
    binder: float | None = None
    susceptibility: float | None = None

    @classmethod
    def from_row(cls, row: Array) -> OrderMoments:
        """Take the six values in this order, with NaN for what is unknown."""
        return cls(*(float(value) if np.isfinite(value) else None for value in row))

    def to_row(self) -> Array:
        """Undo `from_row`."""
        return np.array(astuple(self), dtype=float)


def moment_rows(powers: Array, susceptibility: Array | float, free_square: Array | float) -> Array:
    """Join <M> to <M^4>, along the last axis, with Binder's cumulant and the susceptibility.

    `free_square` is <M^2> at infinite temperature. Far below it, M is zero to rounding.
    """
    square = powers[..., 1]
    divisor = np.where(square > 1e-10 * free_square, square, np.nan)
    extras = np.broadcast_arrays(1 - powers[..., 3] / divisor / divisor / 3, susceptibility)
    return np.concatenate([powers, np.stack(extras, axis=-1)], axis=-1)


def cumulants_of(powers: Array) -> Array:
    """Turn four moments, along the last axis, into cumulants, which add over independent parts."""
    a, b, c, d = np.moveaxis(powers, -1, 0)
    fourth = d - 4 * c * a - 3 * b**2 + 12 * b * a**2 - 6 * a**4
    return np.stack([a, b - a**2, c - 3 * a * b + 2 * a**3, fourth], axis=-1)


def powers_of(cumulants: Array) -> Array:
    """Undo `cumulants_of`."""
    a, b, c, d = np.moveaxis(cumulants, -1, 0)
    fourth = d + 4 * c * a + 3 * b**2 + 6 * b * a**2 + a**4
    return np.stack([a, b + a**2, c + 3 * a * b + a**3, fourth], axis=-1)
