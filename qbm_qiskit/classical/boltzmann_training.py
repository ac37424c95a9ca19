"""Four gradients for a Boltzmann machine on any graph."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logsumexp

from .._numerics import Adam
from .._runtime import Array, TooLargeError, progress, require_memory, single_threaded_blas
from ..core import BinaryModel, bit_rows, colors
from ..methods.exact import Exact
from .units import bernoulli, distinct_rows, softplus

_MOST_COUPLED_HIDDEN = 16
_BATCH = 128


class Graph:
    """The units, visible ones first, and their edges. Values are the biases, then the weights."""

    def __init__(self, edges: Array, visible: int, hidden: int) -> None:
        self.edges, self.visible, self.units = edges, visible, visible + hidden
        self._dense = len(edges) > self.units**2 / 20
        self.hidden_are_coupled = bool((edges.min(axis=1, initial=self.units) >= visible).any())
        color = colors(edges, self.units)
        self._classes = [np.flatnonzero(color == c) for c in range(color.max() + 1)]

    def matrix(self, weights: Array) -> Array:
        """Return the symmetric matrix of weights, sparse if the graph is."""
        upper = sparse.csr_array((weights, self.edges.T), shape=(self.units,) * 2)
        matrix: Array = (upper + upper.T).toarray() if self._dense else (upper + upper.T).tocsr()
        return matrix

    def pair_sums(self, left: Array, right: Array) -> Array:
        """Return the sum over rows of left_i right_j, for each edge."""
        i, j = self.edges.T
        return np.asarray(
            (left.T @ right)[i, j]
            if self._dense
            else np.einsum("re,re->e", left[:, i], right[:, j])
        )

    def moments(self, x: Array, shares: Array) -> Array:
        """Return the weighted means of the units and of their products."""
        return np.append(shares @ x, self.pair_sums(x * shares[:, None], x))

    def log_weights(self, values: Array, x: Array) -> Array:
        """Return the unnormalised log-probability of each row of all units."""
        return np.asarray(
            (x * (values[: self.units] + x @ self.matrix(values[self.units :]) / 2)).sum(axis=1)
        )

    def sweep(
        self, values: Array, x: Array, rng: np.random.Generator | None, clamped: bool = False
    ) -> Array:
        """Update the free units in place: by sampling, or by the TAP equations if `rng` is None."""
        matrix = self.matrix(values[self.units :])
        for units in self._classes:
            units = units[units >= self.visible] if clamped else units
            fields = values[units] + (matrix[units] @ x.T).T
            if rng is None:
                fields -= (x[:, units] - 0.5) * (matrix[units] ** 2 @ (x - x * x).T).T
            x[:, units] = (
                (x[:, units] + expit(fields)) / 2 if rng is None else bernoulli(expit(fields), rng)
            )
        return x

    def clamped(self, values: Array, rows: Array, shares: Array) -> tuple[Array, Array]:
        """Sum over the hidden units exactly. Return each row's log-weight, and the mean moments."""
        hidden = self.units - self.visible
        x = np.hstack([rows, np.zeros((len(rows), hidden))])
        fields = (values[: self.units] + x @ self.matrix(values[self.units :]))[:, self.visible :]
        logs = self.log_weights(values, x)
        if not self.hidden_are_coupled:
            x[:, self.visible :] = expit(fields)
            return logs + softplus(fields).sum(axis=1), self.moments(x, shares)
        if hidden > _MOST_COUPLED_HIDDEN:
            raise TooLargeError(
                f"at most {_MOST_COUPLED_HIDDEN} coupled hidden units are summed exactly, "
                f"not {hidden}"
            )
        require_memory(32.0 * len(rows) * 2**hidden, "summing the hidden units", "use fewer rows")
        states = np.hstack([np.zeros((2**hidden, self.visible)), bit_rows(hidden)])
        table = (fields - values[self.visible : self.units]) @ states[
            :, self.visible :
        ].T + self.log_weights(values, states)
        totals = logsumexp(table, axis=1)
        chances = np.exp(table - totals[:, None])
        x += chances @ states
        inner = np.append(np.zeros(self.units, dtype=bool), self.edges.min(axis=1) >= self.visible)
        return logs + totals, np.where(
            inner, self.moments(states, shares @ chances), self.moments(x, shares)
        )


def _minimize(
    loss: Callable[[Array], tuple[float, Array]], start: Array, penalty: Array, steps: int
) -> tuple[Array, int]:
    def penalized(values: Array) -> tuple[float, Array]:
        value, gradient = loss(values)
        return value + penalty @ values**2 / 2, gradient + penalty * values

    options = {"maxiter": steps, "ftol": 1e-10, "gtol": 1e-7, "maxcor": 30}
    with single_threaded_blas():
        result = minimize(penalized, start, jac=True, method="L-BFGS-B", options=options)
    return result.x, result.nit


def train_exactly(
    graph: Graph, X: Array, start: Array, penalty: Array, steps: int
) -> tuple[Array, int]:
    """Maximise the likelihood."""
    (rows, shares), n, (i, j) = distinct_rows(X), graph.units, graph.edges.T

    def loss(values: Array) -> tuple[float, Array]:
        state = Exact().solve(BinaryModel(values[:n], graph.edges, values[n:]).to_qbm())
        z, zz = state.magnetization[:, 2], np.asarray(state.correlations)[:, 2, 2]
        logs, moments = graph.clamped(values, rows, shares)
        return (state.log_partition or 0) - shares @ logs, np.append(
            (1 - z) / 2, (1 - z[i] - z[j] + zz) / 4
        ) - moments

    return _minimize(loss, start, penalty, steps)


def train_by_pseudolikelihood(
    graph: Graph, X: Array, start: Array, penalty: Array, steps: int
) -> tuple[Array, int]:
    """Maximise the sum over units of log p(x_i | the rest)."""
    (rows, shares), n = distinct_rows(X), graph.units

    def loss(values: Array) -> tuple[float, Array]:
        fields = values[:n] + rows @ graph.matrix(values[n:])
        misses = (expit(fields) - rows) * shares[:, None]
        by_weights = graph.pair_sums(misses, rows) + graph.pair_sums(rows, misses)
        return shares @ (softplus(fields) - rows * fields).sum(axis=1), np.append(
            misses.sum(axis=0), by_weights
        )

    return _minimize(loss, start, penalty, steps)


def train_by_chains(
    graph: Graph,
    X: Array,
    start: Array,
    penalty: Array,
    steps: int,
    tap: bool,
    rng: np.random.Generator,
) -> tuple[Array, int]:
    """Follow persistent Gibbs chains, or persistent solutions of the TAP equations, with Adam."""
    values, n, optimizer, shares = (
        start.copy(),
        graph.units,
        Adam(start.shape, 0.8),
        np.full(_BATCH, 1 / _BATCH),
    )
    data, mover = (
        np.hstack([X, bernoulli(np.full((len(X), n - graph.visible), 0.5), rng)]),
        None if tap else rng,
    )
    free, centre = data[rng.integers(len(X), size=_BATCH)], data.mean(axis=0)

    def moments(x: Array) -> Array:
        plain = graph.moments(x, shares)
        if tap:
            plain[n:] += values[n:] * graph.pair_sums(x - x * x, x - x * x) / _BATCH
        return plain

    for step in progress(range(steps), "training"):
        rows = rng.integers(len(X), size=_BATCH)
        batch = data[rows]
        for _ in range(3):
            graph.sweep(values, free, mover)
            if n > graph.visible:
                graph.sweep(values, batch, mover, clamped=True)
        data[rows] = batch
        gradient = moments(batch) - moments(free) - penalty * values
        # The step is taken for centred units, so that weights do not stand in for biases.
        gradient[n:] -= (gradient[graph.edges] * centre[graph.edges[:, ::-1]]).sum(axis=1)
        change = 0.03 * min(1, 2 - 2 * step / steps) * optimizer.direction(gradient)
        values += change
        values[:n] -= graph.matrix(change[n:]) @ centre
    return values, steps
