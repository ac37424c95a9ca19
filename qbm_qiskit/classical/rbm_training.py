"""Training a restricted Boltzmann machine: exactly if one layer is small, or else by chains."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit, logsumexp

from .._numerics import Adam, slices
from .._runtime import Array, progress, single_threaded_blas
from ..core import bit_rows
from .units import base_rates, bernoulli, distinct_rows, is_binary, softplus

# Longer rows of weights cut grey levels to 0 or 1, which makes poorer features.
_LONGEST_GREY_FILTER = 4.0


class Layers(NamedTuple):
    """log p(v, h) = visible.v + hidden.h + h.weights.v, up to a constant."""

    weights: Array
    visible: Array
    hidden: Array

    def up(self, v: Any) -> Array:
        """Return P(h = 1 | v)."""
        return np.asarray(expit(v @ self.weights.T + self.hidden))

    def down(self, h: Array) -> Array:
        """Return P(v = 1 | h)."""
        return np.asarray(expit(h @ self.weights + self.visible))

    def gibbs(self, v: Any, rng: np.random.Generator) -> Array:
        """Draw the hidden layer, and the visible one from it."""
        return bernoulli(self.down(bernoulli(self.up(v), rng)), rng)

    def log_weights(self, v: Any) -> Array:
        """Return the unnormalised log p(v), summed over the hidden layer."""
        return np.asarray(v @ self.visible + softplus(v @ self.weights.T + self.hidden).sum(axis=1))

    def swapped(self) -> Layers:
        """Return the same machine with its layers exchanged."""
        return Layers(self.weights.T, self.hidden, self.visible)

    def moments(self, v: Any, shares: Array) -> Layers:
        """Return the mean derivatives of `log_weights` over weighted rows."""
        h = self.up(v) * shares[:, None]
        return Layers((v.T @ h).T, v.T @ shares, h.sum(axis=0))

    def exact_log_partition(self) -> float:
        """Sum over the smaller layer."""
        side = self if len(self.visible) <= len(self.hidden) else self.swapped()
        bits = np.arange(len(side.visible))
        pieces = slices(2 ** len(bits), max(1, 2**20 // len(side.hidden)))
        states = (
            np.arange(rows.start, rows.stop)[:, None] >> bits & 1
            for rows in progress(pieces, "summing")
        )
        return float(logsumexp([logsumexp(side.log_weights(1.0 * v)) for v in states]))


def first_guess(X: Any, components: int, spread: float, rng: np.random.Generator) -> Layers:
    """Start at the data's independent units, with every hidden unit half on."""
    rates, weights = base_rates(X), rng.normal(0, spread, (components, X.shape[1]))
    return Layers(weights, logit(rates) - weights.sum(axis=0) / 2, -weights @ rates)


def train_exactly(
    X: Any, components: int, l2: float, steps: int, rng: np.random.Generator
) -> tuple[Layers, int]:
    """Maximise the likelihood by L-BFGS, and return the machine and the steps taken."""
    rows, shares = distinct_rows(X.toarray() if sparse.issparse(X) else X)
    start, small_hidden = first_guess(X, components, 0.3, rng), components < X.shape[1]
    states, rates = 1.0 * bit_rows(min(components, X.shape[1])), base_rates(X)
    # Centring and scaling the units brings the curvature near 1, which saves most of the steps.
    scale, cut = (
        1 / np.sqrt(rates * (1 - rates) + 1e-3),
        np.cumsum([part.size for part in start])[:-1],
    )

    def unpack(values: Array) -> Layers:
        weights, visible, hidden = np.split(values, cut)
        weights = weights.reshape(components, -1) * scale
        return Layers(
            start.weights + weights,
            start.visible + visible * scale / 4 - weights.sum(axis=0) / 2,
            start.hidden + hidden - weights @ rates,
        )

    def loss(values: Array) -> tuple[float, Array]:
        layers = unpack(values)
        side = layers.swapped() if small_hidden else layers
        logs = side.log_weights(states)
        weights = np.exp(logs - logs.max())
        model = side.moments(states, weights / weights.sum())
        pairs = zip(
            model.swapped() if small_hidden else model, layers.moments(rows, shares), strict=True
        )
        by_weights, by_visible, by_hidden = (a - b for a, b in pairs)
        by_weights += l2 * layers.weights - by_visible / 2 - np.outer(by_hidden, rates)
        value = (
            logs.max()
            + np.log(weights.sum())
            - shares @ layers.log_weights(rows)
            + l2 * np.sum(layers.weights**2) / 2
        )
        return value, np.concatenate(
            [by_weights * scale, by_visible * scale / 4, by_hidden], axis=None
        )

    with single_threaded_blas():
        options = {"maxiter": steps, "ftol": 2e-7, "maxcor": 20}
        result = minimize(
            loss,
            np.zeros(sum(part.size for part in start)),
            jac=True,
            method="L-BFGS-B",
            options=options,
        )
    return unpack(result.x), result.nit


def _tap_moments(layers: Layers, v: Array) -> tuple[Array, Layers]:
    """Move visible means towards solutions of the TAP equations; return them and the moments."""
    weights, squares, h = layers.weights, layers.weights**2, layers.up(v)
    for _ in range(3):
        h = (h + expit(v @ weights.T + layers.hidden - (h - 0.5) * ((v - v * v) @ squares.T))) / 2
        v = (v + expit(h @ weights + layers.visible - (v - 0.5) * ((h - h * h) @ squares))) / 2
    pairs = h.T @ v + weights * ((h - h * h).T @ (v - v * v))
    return v, Layers(pairs / len(v), v.mean(axis=0), h.mean(axis=0))


def _drawn(batch: Any, rng: np.random.Generator) -> Any:
    """Take values between 0 and 1 as chances. Used as they are, they let most hidden units die."""
    values = batch.data if sparse.issparse(batch) else batch
    grey = (values > 0) & (values < 1)
    values[grey] = bernoulli(values[grey], rng)
    return batch


def train_by_chains(
    X: Any,
    components: int,
    algorithm: str,
    l2: float,
    epochs: int,
    batch_size: int,
    rate: float,
    rng: np.random.Generator,
) -> Layers:
    """Follow a noisy gradient with Adam. `algorithm` is "cd", "pcd" or "tap"."""
    layers, rates, count = first_guess(X, components, 0.01, rng), base_rates(X), X.shape[0]
    optimizers, batches = [Adam(part.shape, 0.8) for part in layers], slices(count, batch_size)
    v = bernoulli(np.tile(rates, (max(batch_size, 16), 1)), rng)
    activity, longest = np.full(components, 0.5), np.inf if is_binary(X) else _LONGEST_GREY_FILTER
    # Adam moves every weight alike, so the rate has to fall as more inputs add up in a hidden unit.
    rate /= max(1, math.sqrt(np.sum(rates * (1 - rates)) / 16))
    with single_threaded_blas():
        for epoch in progress(range(epochs), "training"):
            order = rng.permutation(count)
            for number, rows in enumerate(batches):
                batch = _drawn(X[order[rows]], rng)
                data = layers.moments(batch, np.full(batch.shape[0], 1 / batch.shape[0]))
                if algorithm == "tap":
                    # Restarting from data keeps the solutions from all merging into one.
                    v[: batch.shape[0] // 4] = (
                        batch.toarray() if sparse.issparse(batch) else batch
                    )[: batch.shape[0] // 4]
                    v, model = _tap_moments(layers, v)
                else:
                    v = layers.gibbs(batch if algorithm == "cd" else v, rng)
                    model = layers.moments(v, np.full(len(v), 1 / len(v)))
                # The step is taken for centred units, so that weights do not stand in for biases.
                activity += 0.05 * (data.hidden - activity)
                by_weights, by_visible, by_hidden = (
                    a - b for a, b in zip(data, model, strict=True)
                )
                by_weights -= (
                    l2 * layers.weights
                    + np.outer(by_hidden, rates)
                    + np.outer(activity, by_visible)
                )
                size = (
                    rate
                    * min(1, 2 - 2 * (epoch + number / len(batches)) / epochs)
                    * batch.shape[0]
                    / batches[0].stop
                )
                weights, visible, hidden = (
                    size * o.direction(g)
                    for o, g in zip(optimizers, (by_weights, by_visible, by_hidden), strict=True)
                )
                lengths = np.linalg.norm(moved := layers.weights + weights, axis=1, keepdims=True)
                weights = moved / np.maximum(1, lengths / longest) - layers.weights
                layers = Layers(
                    layers.weights + weights,
                    layers.visible + visible - activity @ weights,
                    layers.hidden + hidden - weights @ rates,
                )
    return layers
