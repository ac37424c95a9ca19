"""Order parameters, and the moments that describe them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._runtime import Array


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


def moment_rows(powers: Array, susceptibility: Array | float, free_square: Array | float) -> Array:
    """Join <M> to <M^4>, along the last axis, with Binder's cumulant and the susceptibility.

    `free_square` is <M^2> at infinite temperature. Far below it, M is zero to rounding.
    """
    square = powers[..., 1]
    divisor = np.where(square > 1e-10 * free_square, square, np.nan)
    extras = np.broadcast_arrays(1 - powers[..., 3] / divisor / divisor / 3, susceptibility)
    return np.concatenate([powers, np.stack(extras, axis=-1)], axis=-1)


def moment_errors(moments: Array, of_powers: Array, of_susceptibility: Array | float) -> Array:
    """Return the errors of rows of moments, with that of Binder's cumulant in the worst case."""
    square, fourth = np.maximum(moments[..., 1], 1e-100), np.abs(moments[..., 3])
    of_binder = (of_powers[..., 3] + 2 * fourth / square * of_powers[..., 1]) / square**2 / 3
    extras = np.broadcast_arrays(of_binder, of_susceptibility)
    return np.concatenate([of_powers, np.stack(extras, axis=-1)], axis=-1)


def without_vague_binder(moments: Array, errors: Array) -> Array:
    """Drop the error of a ratio to a square that is not resolved from zero, as it means nothing."""
    is_vague = errors[:, [1]] > moments[:, [1]] / 2
    return np.where(is_vague & (np.arange(6) == 4), np.nan, errors)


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
