"""Training a restricted Boltzmann machine: exactly if one layer is small, or else by chains."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import logit, logsumexp

from .._numerics import Adam, slices
from .._runtime import Array, progress, single_threaded_blas
from ..core import bit_rows
from .units import (
    Matrix,
    as_dense,
    base_rates,
    bernoulli,
    distinct_rows,
    is_binary,
    logistic,
    softplus,
    stored_values,
)

# Longer rows of weights cut grey levels to 0 or 1, which makes poorer features.
_LONGEST_GREY_FILTER = 4.0


class Layers(NamedTuple):
    """log p(v, h) = visible.v + hidden.h + h.weights.v, up to a constant."""

    weights: Array
    visible: Array
    hidden: Array

    def up(self, v: Matrix) -> Array:
        """Return P(h = 1 | v)."""
        return logistic(v @ self.weights.T + self.hidden)

    def down(self, h: Array) -> Array:
        """Return P(v = 1 | h)."""
        return logistic(h @ self.weights + self.visible)

    def gibbs(self, v: Matrix, rng: np.random.Generator) -> Array:
        """Draw the hidden layer, and the visible one from it."""
        return bernoulli(self.down(bernoulli(self.up(v), rng)), rng)

    def log_weights(self, v: Matrix) -> Array:
        """Return the unnormalised log p(v), summed over the hidden layer."""
        return np.asarray(v @ self.visible + softplus(v @ self.weights.T + self.hidden).sum(axis=1))

    def swapped(self) -> Layers:
        """Return the same machine with its layers exchanged."""
        return Layers(self.weights.T, self.hidden, self.visible)

    def moments(self, v: Matrix, shares: Array) -> Layers:
        """Return the mean derivatives of `log_weights` over weighted rows."""
        h = self.up(v) * shares[:, None]
        return Layers((v.T @ h).T, v.T @ shares, h.sum(axis=0))

    def exact_log_partition(self) -> float:
        """Sum over the smaller layer."""
        side = self if len(self.visible) <= len(self.hidden) else self.swapped()
        shifts = np.arange(len(side.visible))
        pieces = slices(2 ** len(shifts), max(1, 2**20 // len(side.hidden)))
        partial_sums = []
        for rows in progress(pieces, "summing"):
            states = (np.arange(rows.start, rows.stop)[:, None] >> shifts) & 1
            partial_sums.append(logsumexp(side.log_weights(states.astype(float))))
        return float(logsumexp(partial_sums))


@dataclass(frozen=True)
class AnnealedLayers:
    """An RBM as annealing sees it: its visible units as spins 1 - 2v, of shape (units, chains)."""

    layers: Layers

    @property
    def size(self) -> int:
        """The number of visible units."""
        return len(self.layers.visible)

    @property
    def free(self) -> Array:
        """All of them."""
        return np.arange(self.size)

    def log_weights(self, spins: Array, fractions: Sequence[float]) -> Array:
        """Return each chain's log weight, with all parameters scaled by each fraction."""
        v = (1 - spins.T) / 2
        inputs = v @ self.layers.weights.T + self.layers.hidden
        own = v @ self.layers.visible
        return np.array([t * own + softplus(t * inputs).sum(axis=1) for t in fractions])

    def sweep(
        self,
        spins: Array,
        rng: np.random.Generator,
        fraction: float = 1.0,
        fields: Array | None = None,
    ) -> None:
        """Take one Gibbs step of the scaled machine, in further fields on the spins."""
        weights, visible, hidden = (fraction * part for part in self.layers)
        biases = visible if fields is None else visible - 2 * fields
        spins[:] = 1 - 2 * Layers(weights, biases, hidden).gibbs((1 - spins.T) / 2, rng).T


def _difference(left: Layers, right: Layers) -> Layers:
    return Layers(
        left.weights - right.weights, left.visible - right.visible, left.hidden - right.hidden
    )


def first_guess(X: Matrix, components: int, spread: float, rng: np.random.Generator) -> Layers:
    """Start at the data's independent units, with every hidden unit half on."""
    rates = base_rates(X)
    weights = rng.normal(0, spread, (components, X.shape[1]))
    return Layers(weights, logit(rates) - weights.sum(axis=0) / 2, -weights @ rates)


def train_exactly(
    X: Matrix, components: int, l2: float, steps: int, rng: np.random.Generator
) -> tuple[Layers, int]:
    """Maximise the likelihood by L-BFGS, and return the machine and the steps taken."""
    rows, shares = distinct_rows(as_dense(X))
    start = first_guess(X, components, 0.3, rng)
    hidden_is_smaller = components < X.shape[1]
    states = bit_rows(min(components, X.shape[1])).astype(float)
    rates = base_rates(X)
    # Centring and scaling the units brings the curvature near 1, which saves most of the steps.
    scale = 1 / np.sqrt(rates * (1 - rates) + 1e-3)
    ends = np.cumsum([part.size for part in start])

    def unpack(values: Array) -> Layers:
        weights, visible, hidden = np.split(values, ends[:-1])
        weights = weights.reshape(components, -1) * scale
        return Layers(
            start.weights + weights,
            start.visible + visible * scale / 4 - weights.sum(axis=0) / 2,
            start.hidden + hidden - weights @ rates,
        )

    def loss(values: Array) -> tuple[float, Array]:
        layers = unpack(values)
        side = layers.swapped() if hidden_is_smaller else layers
        logs = side.log_weights(states)
        state_weights = np.exp(logs - logs.max())
        log_partition = logs.max() + np.log(state_weights.sum())
        penalty = l2 * np.sum(layers.weights**2) / 2
        value = log_partition - shares @ layers.log_weights(rows) + penalty

        model = side.moments(states, state_weights / state_weights.sum())
        if hidden_is_smaller:
            model = model.swapped()
        by_weights, by_visible, by_hidden = _difference(model, layers.moments(rows, shares))
        by_weights += l2 * layers.weights - by_visible / 2 - np.outer(by_hidden, rates)
        gradient = [by_weights * scale, by_visible * scale / 4, by_hidden]
        return value, np.concatenate(gradient, axis=None)

    options = {"maxiter": steps, "ftol": 2e-7, "maxcor": 20}
    with single_threaded_blas():
        result = minimize(loss, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options=options)
    return unpack(result.x), result.nit


def _tap_moments(layers: Layers, v: Array) -> tuple[Array, Layers]:
    """Move visible means towards solutions of the TAP equations; return them and the moments."""
    weights = layers.weights
    squares = weights**2
    h = layers.up(v)
    for _ in range(3):
        reaction = (h - 0.5) * ((v - v * v) @ squares.T)
        h = (h + logistic(v @ weights.T + layers.hidden - reaction)) / 2
        reaction = (v - 0.5) * ((h - h * h) @ squares)
        v = (v + logistic(h @ weights + layers.visible - reaction)) / 2
    pairs = h.T @ v + weights * ((h - h * h).T @ (v - v * v))
    return v, Layers(pairs / len(v), v.mean(axis=0), h.mean(axis=0))


def _binarize(batch: Matrix, rng: np.random.Generator) -> None:
    """Replace grey values by draws of 0 or 1. Used as they are, they let most hidden units die."""
    values = stored_values(batch)
    grey = (values > 0) & (values < 1)
    values[grey] = bernoulli(values[grey], rng)


def _capped_step(weights: Array, step: Array) -> Array:
    """Return the step after which no hidden unit's row of weights is too long."""
    moved = weights + step
    lengths = np.linalg.norm(moved, axis=1, keepdims=True)
    return np.asarray(moved / np.maximum(1, lengths / _LONGEST_GREY_FILTER) - weights)


def train_by_chains(
    X: Matrix,
    components: int,
    algorithm: str,
    l2: float,
    epochs: int,
    batch_size: int,
    rate: float,
    rng: np.random.Generator,
) -> Layers:
    """Follow a noisy gradient with Adam. `algorithm` is "cd", "pcd" or "tap"."""
    layers = first_guess(X, components, 0.01, rng)
    rates = base_rates(X)
    optimizers = [Adam(part.shape, 0.8) for part in layers]
    batches = slices(X.shape[0], batch_size)
    full_batch = batches[0].stop
    v = bernoulli(np.tile(rates, (max(batch_size, 16), 1)), rng)
    activity = np.full(components, 0.5)
    is_grey = not is_binary(X)
    # Adam moves every weight alike, so the rate has to fall as more inputs add up in a hidden unit.
    rate /= max(1, math.sqrt(np.sum(rates * (1 - rates)) / 16))
    with single_threaded_blas():
        for epoch in progress(range(epochs), "training"):
            order = rng.permutation(X.shape[0])
            for number, rows in enumerate(batches):
                batch = X[order[rows]]
                if is_grey:
                    _binarize(batch, rng)
                count = batch.shape[0]
                data = layers.moments(batch, np.full(count, 1 / count))
                if algorithm == "tap":
                    # Restarting from data keeps the solutions from all merging into one.
                    v[: count // 4] = as_dense(batch)[: count // 4]
                    v, model = _tap_moments(layers, v)
                else:
                    v = layers.gibbs(batch if algorithm == "cd" else v, rng)
                    model = layers.moments(v, np.full(len(v), 1 / len(v)))

                # The step is taken for centred units, so that weights do not stand in for biases.
                activity += 0.05 * (data.hidden - activity)
                gradient = _difference(data, model)
                gradient.weights[...] -= (
                    l2 * layers.weights
                    + np.outer(gradient.hidden, rates)
                    + np.outer(activity, gradient.visible)
                )
                decay = min(1, 2 - 2 * (epoch + number / len(batches)) / epochs)
                step_size = rate * decay * count / full_batch
                weight_step, visible_step, hidden_step = (
                    step_size * optimizer.direction(part)
                    for optimizer, part in zip(optimizers, gradient, strict=True)
                )
                if is_grey:
                    weight_step = _capped_step(layers.weights, weight_step)
                layers = Layers(
                    layers.weights + weight_step,
                    layers.visible + visible_step - activity @ weight_step,
                    layers.hidden + hidden_step - weight_step @ rates,
                )
    return layers
