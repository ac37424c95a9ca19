"""Three ways down. Each reports every step to a `Record`, and returns why it stopped."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy  # Its submodules then load on first use, which keeps the package's import short.

from .._numerics import Adam
from .._runtime import Array, ConvergenceError

Smooth = Callable[[Array], tuple[float, Array]]
Record = Callable[[Array, float, Array], None]


class Stop(NamedTuple):
    """Why training ended, and whether that was at a minimum."""

    reason: str
    converged: bool


class _Point(NamedTuple):
    """Parameters, with the smooth part of the loss and its gradient there."""

    values: Array
    loss: float
    gradient: Array


CONVERGED = Stop("the gradient is below the tolerance", True)
LEVELLED = Stop("the loss no longer falls", True)
STUCK = Stop("the method gave no usable step, and the gradient is not small", False)
OUT_OF_STEPS = Stop("max_steps was reached", False)
_SMALL_GRADIENT = 1e-3


def steepest(values: Array, gradient: Array, l1: float) -> Array:
    """Return the smallest subgradient of the loss with its L1 penalty."""
    return np.where(values != 0, gradient + l1 * np.sign(values), soft_threshold(gradient, l1))


def soft_threshold(values: Array, amount: Array | float) -> Array:
    """Move each value toward zero by this amount, and no further."""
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
    count = len(start)
    last = _Point(start, *smooth(start))
    accepted = last

    def evaluate(values: Array) -> _Point:
        try:
            return _Point(values, *smooth(values))
        except ConvergenceError:
            # A steep wall sends the line search back to where the method works.
            away = values - accepted.values
            return _Point(values, accepted.loss + 10 * np.abs(away).sum(), 10 * np.sign(away))

    def loss(x: Array) -> tuple[float, Array]:
        nonlocal last
        values = x[:count] - x[count:] if l1 else x.copy()
        if not np.array_equal(values, last.values):
            last = evaluate(values)
        if not l1:
            return last.loss, last.gradient
        return last.loss + l1 * x.sum(), np.append(last.gradient, -last.gradient) + l1

    def step_taken(x: Array) -> None:
        nonlocal accepted
        loss(x)
        accepted = last
        record(*accepted)

    result = scipy.optimize.minimize(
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
    slope = steepest(accepted.values, accepted.gradient, l1)
    if np.abs(slope).max() <= tolerance:
        return CONVERGED
    if result.status == 0 and least_gain:
        return LEVELLED
    return OUT_OF_STEPS if result.nit >= steps else _stalled(slope)


def _is_better(trial: _Point, current: _Point) -> bool:
    """Compare the losses, or the gradients where the loss is unknown or level to rounding."""
    is_level = abs(trial.loss - current.loss) < 1e-13 * abs(current.loss)
    if is_level or math.isnan(trial.loss):
        return bool(np.abs(trial.gradient).max() < np.abs(current.gradient).max())
    return trial.loss < current.loss


def natural(
    smooth: Smooth,
    start: Array,
    record: Record,
    inverse_metric: Callable[[Array], Array],
    steps: int,
    tolerance: float,
) -> Stop:
    """Step along the inverse metric times the gradient, halving until the loss falls."""
    current = _Point(start, *smooth(start))
    for _ in range(steps):
        if np.abs(current.gradient).max() <= tolerance:
            return CONVERGED
        step = -(inverse_metric(current.values) @ current.gradient)
        step /= max(1, np.abs(step).max())
        for _ in range(20):
            values = current.values + step
            try:
                trial = _Point(values, *smooth(values))
            except ConvergenceError:
                trial = _Point(values, math.inf, current.gradient)
            if _is_better(trial, current):
                break
            step /= 2
        else:
            return _stalled(current.gradient)
        current = trial
        record(*current)
    return CONVERGED if np.abs(current.gradient).max() <= tolerance else OUT_OF_STEPS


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
    values = start
    _, gradient = smooth(start)
    optimizer = Adam(start.shape, 0.8, 0.99)
    slopes = []
    for step in range(steps):
        step_size = rate * (1 + math.cos(math.pi * step / steps)) / 2
        moved = values - step_size * optimizer.direction(gradient)
        values = soft_threshold(moved, step_size * l1 * optimizer.scales)
        loss, gradient = smooth(values)
        record(values, loss, gradient)
        slopes.append(steepest(values, gradient, l1))
    if np.abs(np.mean(slopes[-5:], axis=0)).max() <= tolerance:
        return Stop("Adam ran its steps, and the gradient is within the noise", True)
    return Stop("Adam ran its steps, and the gradient is not yet within the noise", False)
