"""Observables read off the model's own terms, for methods that measure nothing else."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from .._runtime import Array, UnsupportedError
from .doubts import in_words
from .estimate import Estimate, require_held
from .layout import Layout
from .model import QBM
from .order import Order
from .request import Request
from .result import Result, Values


def with_held(result: Result, request: Request) -> Result:
    """Add the request's means, as far as the model's terms give them.

    Raises:
        UnsupportedError: A string is not among those terms, or its mean was withheld.
    """
    if not request:
        return result
    layout = result.model.layout
    places = require_held(layout, request.strings)
    if np.isnan(result.values.means[places]).any():
        cause = "; ".join(["the method gives no correlations here", *in_words(result.doubts)])
        raise UnsupportedError(cause, advice="use Auto")

    def completed(values: Values | None, is_error: bool = True) -> Values | None:
        if values is None:
            return None
        rows = [_moments(layout, values.means, order, is_error) for order in request.orders]
        return values._replace(strings=values.means[places], moments=np.reshape(rows, (-1, 6)))

    values = completed(result.values, is_error=False)
    assert values is not None
    return replace(
        result, values=values, bias=completed(result.bias), noise=completed(result.noise)
    )


def with_held_observables(model: QBM, estimate: Estimate, request: Request) -> Estimate:
    """Do the same for the estimate of a user's method."""
    if not request:
        return estimate
    values, errors = with_held(Result.of_estimate(model, estimate), request).observables(request)
    other_errors = {**estimate.other_errors, "observables": errors}
    return replace(estimate, observables=values, other_errors=other_errors)


def _moments(layout: Layout, means: Array, order: Order, is_error: bool) -> Array:
    """Return the mean, and the square if all pairs in M are edges. Errors add up."""
    m, pairs, _ = layout.split(means)
    shares = np.abs(order.shares) if is_error else order.shares
    row = np.full(6, np.nan)
    row[0] = shares @ m[:, order.axis]
    products = shares[layout.edges].prod(axis=1)
    if np.count_nonzero(products) == math.comb(int(np.count_nonzero(shares)), 2):
        row[1] = (not is_error) * shares @ shares + 2 * products @ pairs[:, order.axis, order.axis]
    return row
