"""The type of all arrays, and two things that every layer does with them."""

from __future__ import annotations

from typing import Any, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def read_only(array: Array) -> Array:
    """Return a view of `array` that cannot be written to."""
    view = array.view()
    view.setflags(write=False)
    return view


def largest(array: Array) -> float:
    """Return the largest absolute value, with no temporary array. It is 0 for no values."""
    if not array.size:
        return 0.0
    return float(max(array.max(initial=0), -array.min(initial=0)))
