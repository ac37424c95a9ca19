"""Observables read off an estimate, for methods that measure none themselves."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._runtime import Array
from .estimate import Estimate, flat_errors, flat_means, held_layout, held_means
from .observables import Observables
from .order import Order, OrderMoments


def with_held_observables(estimate: Estimate, observables: Observables) -> Estimate:
    """Add the observables, as far as the estimate's own terms give them.

    Raises:
        UnsupportedError: An operator has a term that the estimate does not hold.
    """
    if not observables:
        return estimate
    means, errors = held_means(estimate, observables.strings)
    rows = [held_moments(estimate, order) for order in observables.orders.values()]
    return with_observables(
        estimate,
        observables.by_name(observables.values(means), [row[0] for row in rows]),
        observables.by_name(observables.errors(errors), [row[1] for row in rows]),
    )


def with_observables(
    estimate: Estimate, values: dict[Any, Any], errors: dict[Any, Any]
) -> Estimate:
    """Add the results for some observables, and their errors."""
    if not values:
        return estimate
    for name, result in values.items():
        # A ratio to a square that is not resolved from zero has no meaningful error bar.
        if (
            isinstance(result, OrderMoments)
            and (errors[name].square or 0) > (result.square or 0) / 2
        ):
            values = values | {name: replace(result, binder=None)}
            errors = errors | {name: replace(errors[name], binder=None)}
    other_errors = {**estimate.other_errors, "observables": errors}
    return replace(estimate, observables=values, other_errors=other_errors)


def held_moments(estimate: Estimate, order: Order) -> Array:
    """Return a row of moments and one of their errors, with NaN for what the estimate lacks.

    The mean is always known, and the square where all pairs in M are edges.
    """
    layout = held_layout(estimate)
    m, pairs, _ = layout.split(flat_means(estimate))
    m_errors, pair_errors, _ = layout.split(flat_errors(estimate))
    axis, shares = order
    rows = np.full((2, 6), np.nan)
    rows[:, 0] = shares @ m[:, axis], np.abs(shares) @ m_errors[:, axis]
    products = shares[layout.edges].prod(axis=1)
    if np.count_nonzero(products) == math.comb(int(np.count_nonzero(shares)), 2):
        rows[0, 1] = shares @ shares + 2 * products @ pairs[:, axis, axis]
        rows[1, 1] = 2 * np.abs(products) @ pair_errors[:, axis, axis]
    return rows
