"""Three ways down. Each reports every step to a `Record`, and returns why it stopped."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from .._numerics import Adam
from .._runtime import Array, ConvergenceError

Smooth = Callable[[Array], tuple[float, Array]]
Record = Callable[[Array, float, Array], None]


class Stop(NamedTuple):
    """Why training ended, and whether that was at a minimum."""

    reason: str
    converged: bool


CONVERGED = Stop("the gradient is below the tolerance", True)
LEVELLED = Stop("the loss no longer falls", True)
STUCK = Stop("the method gave no usable step, and the gradient is not small", False)
OUT_OF_STEPS = Stop("max_steps was reached", False)
_SMALL_GRADIENT = 1e-3


def steepest(values: Array, gradient: Array, l1: float) -> Array:
    """Return the smallest subgradient of the loss with its L1 penalty."""
    return np.where(values != 0, gradient + l1 * np.sign(values), _shrunk(gradient, l1))


def _shrunk(values: Array, amount: Array | float) -> Array:
    return np.asarray(np.sign(values) * np.maximum(np.abs(values) - amount, 0))


def _stalled(gradient: Array) -> Stop:
    return LEVELLED if np.abs(gradient).max() < _SMALL_GRADIENT else STUCK


def lbfgs(
    smooth: Smooth,
    start: Array,
    record: Record,
    l1: float,
    steps: int,
    tolerance: float,
    least_gain: float,
) -> Stop:
    """Run SciPy's L-BFGS-B. With an L1 penalty, each value is a difference of two positive ones."""
    count, last = len(start), (start, *smooth(start))
    accepted = last

    def loss(x: Array) -> tuple[float, Array]:
        nonlocal last
        values = x[:count] - x[count:] if l1 else x.copy()
        try:
            last = last if np.array_equal(values, last[0]) else (values, *smooth(values))
        except ConvergenceError:
            # A steep wall sends the line search back to where the method works.
            away = values - accepted[0]
            last = values, accepted[1] + 10 * np.abs(away).sum(), 10 * np.sign(away)
        if not l1:
            return last[1], last[2]
        return last[1] + l1 * x.sum(), np.append(last[2], -last[2]) + l1

    def step_taken(x: Array) -> None:
        nonlocal accepted
        loss(x)
        record(*(accepted := last))

    result = minimize(
        loss,
        np.append(np.maximum(start, 0), np.maximum(-start, 0)) if l1 else start,
        jac=True,
        method="L-BFGS-B",
        bounds=[(0, None)] * (2 * count) if l1 else None,
        callback=step_taken,
        options={
            "maxiter": steps,
            "maxfun": 25 * steps,
            "gtol": tolerance,
            "ftol": least_gain,
            "maxcor": 40,
            "maxls": 12,
        },
    )
    slope = steepest(accepted[0], accepted[2], l1)
    if np.abs(slope).max() <= tolerance:
        return CONVERGED
    if result.status == 0 and least_gain:
        return LEVELLED
    return OUT_OF_STEPS if result.nit >= steps else _stalled(slope)


def natural(
    smooth: Smooth,
    start: Array,
    record: Record,
    inverse_metric: Callable[[Array], Array],
    steps: int,
    tolerance: float,
) -> Stop:
    """Step along the inverse metric times the gradient, halving until the loss falls."""
    values, (loss, gradient) = start, smooth(start)
    for _ in range(steps):
        if np.abs(gradient).max() <= tolerance:
            return CONVERGED
        step = -(inverse_metric(values) @ gradient)
        step /= max(1, np.abs(step).max())
        for _ in range(20):
            try:
                trial = smooth(values + step)
            except ConvergenceError:
                trial = math.inf, gradient
            level = abs(trial[0] - loss) < 1e-13 * abs(loss) or math.isnan(trial[0])
            if np.abs(trial[1]).max() < np.abs(gradient).max() if level else trial[0] < loss:
                break
            step /= 2
        else:
            return _stalled(gradient)
        values, (loss, gradient) = values + step, trial
        record(values, loss, gradient)
    return CONVERGED if np.abs(gradient).max() <= tolerance else OUT_OF_STEPS


def adam(
    smooth: Smooth,
    start: Array,
    record: Record,
    l1: float,
    steps: int,
    tolerance: float,
    rate: float,
) -> Stop:
    """Run Adam with a step size that decays to zero, which averages the noise away."""
    values, gradient, optimizer, recent = start, smooth(start)[1], Adam(start.shape, 0.8, 0.99), []
    for step in range(steps):
        size = rate * (1 + math.cos(math.pi * step / steps)) / 2
        values = _shrunk(
            values - size * optimizer.direction(gradient), size * l1 * optimizer.scales
        )
        loss, gradient = smooth(values)
        record(values, loss, gradient)
        recent.append(steepest(values, gradient, l1))
    settled = bool(np.abs(np.mean(recent[-5:], axis=0)).max() <= tolerance)
    return Stop(
        "Adam ran its steps, and the gradient is "
        + "not yet " * (not settled)
        + "within the noise",
        settled,
    )
