"""Validation of arguments, with messages that name the argument."""

from __future__ import annotations

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array


def rectangular(name: str, values: ArrayLike) -> Array:
    """Return `values` as an array, unless its rows differ in length."""
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers") from error


def real_array(name: str, values: ArrayLike, shape: tuple[int | None, ...] | None = None) -> Array:
    """Return `values` as finite floats of the given shape, where None matches any length."""
    array = rectangular(name, values)
    if array.dtype.kind not in "biufc":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype.name} values")
    if array.dtype.kind == "c":
        if array.imag.any():
            raise ValueError(f"{name} must be real, but has an imaginary part")
        array = array.real
    if shape is not None:
        if array.size == 0 and shape[:1] in ((0,), (None,)):
            array = array.reshape([length or 0 for length in shape])
        if array.ndim != len(shape) or any(
            want not in (None, have) for want, have in zip(shape, array.shape, strict=True)
        ):
            wanted = ", ".join("n" if length is None else str(length) for length in shape)
            raise ValueError(f"{name} must have shape ({wanted}), not {array.shape}")
    array = array.astype(float, copy=False)
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise ValueError(f"{name}{index or ''} is {array[tuple(index)]}, but must be finite")
    return array


def integer(name: str, value: object, minimum: int = 0) -> int:
    """Return `value` as an int of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, (int, Integral)):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}")
    return int(value)


def _number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):
        raise TypeError(f"{name} must be a real number, not {value!r}")
    return float(value)


def positive(name: str, value: object) -> float:
    """Return `value` as a float above zero. Infinity is allowed."""
    if not (number := _number(name, value)) > 0:
        raise ValueError(f"{name} must be positive, not {value}")
    return number


def non_negative(name: str, value: object) -> float:
    """Return `value` as a finite float that is not below zero."""
    if not 0 <= (number := _number(name, value)) < math.inf:
        raise ValueError(f"{name} must be finite and not negative, not {value}")
    return number


def choice(name: str, value: object, options: tuple[object, ...]) -> None:
    """Require `value` to be one of `options`."""
    if value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")


def seed(value: object) -> None:
    """Require a seed: a non-negative integer, or None for fresh entropy."""
    if value is not None:
        integer("seed", value)
