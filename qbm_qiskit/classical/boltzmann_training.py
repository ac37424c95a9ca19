"""Three gradients for a Boltzmann machine on any graph."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import logsumexp

from .._numerics import Adam
from .._runtime import Array, TooLargeError, progress, require_memory, single_threaded_blas
from ..core import BinaryModel, bit_rows, colors
from ..methods.exact import Exact
from .units import bernoulli, distinct_rows, logistic, softplus

_MOST_COUPLED_HIDDEN = 16
_BATCH = 128


class Graph:
    """The units, visible ones first, and their edges. Values are the biases, then the weights."""

    def __init__(self, edges: Array, visible: int, hidden: int) -> None:
        self.edges = edges
        self.visible = visible
        self.units = visible + hidden
        self._dense = len(edges) > self.units**2 / 20
        self.hidden_are_coupled = bool((edges.min(axis=1, initial=self.units) >= visible).any())
        # Units of one colour share no edge, so they can be updated together.
        color = colors(edges, self.units)
        self._color_classes = [np.flatnonzero(color == c) for c in range(color.max() + 1)]

    def matrix(self, weights: Array) -> Array:
        """Return the symmetric matrix of weights, sparse if the graph is."""
        if self._dense:
            upper = np.zeros((self.units,) * 2)
            np.add.at(upper, tuple(self.edges.T), weights)
        else:
            upper = sparse.csr_array((weights, self.edges.T), shape=(self.units,) * 2)
        return upper + upper.T

    def pair_sums(self, left: Array, right: Array) -> Array:
        """Return the sum over rows of left_i right_j, for each edge."""
        i, j = self.edges.T
        if self._dense:
            return np.asarray((left.T @ right)[i, j])
        return np.asarray(np.einsum("re,re->e", left[:, i], right[:, j]))

    def moments(self, x: Array, shares: Array) -> Array:
        """Return the weighted means of the units and of their products."""
        return np.append(shares @ x, self.pair_sums(x * shares[:, None], x))

    def log_weights(self, values: Array, x: Array) -> Array:
        """Return the unnormalised log-probability of each row of all units."""
        biases = values[: self.units]
        matrix = self.matrix(values[self.units :])
        return np.asarray((x * (biases + x @ matrix / 2)).sum(axis=1))

    def sweep(self, values: Array, x: Array, clamped: bool = False) -> None:
        """Move the free units' means toward a solution of the TAP equations, in place."""
        matrix = self.matrix(values[self.units :])
        for units in self._color_classes:
            if clamped:
                units = units[units >= self.visible]
            fields = values[units] + (matrix[units] @ x.T).T
            reaction = (x[:, units] - 0.5) * (matrix[units] ** 2 @ (x - x * x).T).T
            x[:, units] = (x[:, units] + logistic(fields - reaction)) / 2

    def clamped(self, values: Array, rows: Array, shares: Array) -> tuple[Array, Array]:
        """Sum over the hidden units exactly. Return each row's log-weight, and the mean moments."""
        hidden = self.units - self.visible
        x = np.hstack([rows, np.zeros((len(rows), hidden))])
        fields = values[: self.units] + x @ self.matrix(values[self.units :])
        hidden_fields = fields[:, self.visible :]
        visible_logs = self.log_weights(values, x)
        if not self.hidden_are_coupled:
            x[:, self.visible :] = logistic(hidden_fields)
            return visible_logs + softplus(hidden_fields).sum(axis=1), self.moments(x, shares)
        if hidden > _MOST_COUPLED_HIDDEN:
            raise TooLargeError(
                f"at most {_MOST_COUPLED_HIDDEN} coupled hidden units are summed exactly, "
                f"not {hidden}"
            )
        require_memory(32.0 * len(rows) * 2**hidden, "summing the hidden units", "use fewer rows")
        states = np.hstack([np.zeros((2**hidden, self.visible)), bit_rows(hidden)])
        from_visible = hidden_fields - values[self.visible : self.units]
        state_logs = from_visible @ states[:, self.visible :].T + self.log_weights(values, states)
        hidden_logs = logsumexp(state_logs, axis=1)
        posterior = np.exp(state_logs - hidden_logs[:, None])
        x += posterior @ states
        # Coupled hidden units are correlated, so their products do not follow from their means.
        joins_hidden = np.append(
            np.zeros(self.units, dtype=bool), self.edges.min(axis=1) >= self.visible
        )
        hidden_moments = self.moments(states, shares @ posterior)
        moments = np.where(joins_hidden, hidden_moments, self.moments(x, shares))
        return visible_logs + hidden_logs, moments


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
    rows, shares = distinct_rows(X)
    n = graph.units
    i, j = graph.edges.T

    def loss(values: Array) -> tuple[float, Array]:
        state = Exact().solve(BinaryModel(values[:n], graph.edges, values[n:]).to_qbm())
        z = state.magnetization[:, 2]
        zz = np.asarray(state.correlations)[:, 2, 2]
        model_moments = np.append((1 - z) / 2, (1 - z[i] - z[j] + zz) / 4)
        log_weights, data_moments = graph.clamped(values, rows, shares)
        value = (state.log_partition or 0) - shares @ log_weights
        return value, model_moments - data_moments

    return _minimize(loss, start, penalty, steps)


def train_by_pseudolikelihood(
    graph: Graph, X: Array, start: Array, penalty: Array, steps: int
) -> tuple[Array, int]:
    """Maximise the sum over units of log p(x_i | the rest)."""
    rows, shares = distinct_rows(X)
    n = graph.units

    def loss(values: Array) -> tuple[float, Array]:
        fields = values[:n] + rows @ graph.matrix(values[n:])
        value = shares @ (softplus(fields) - rows * fields).sum(axis=1)
        residuals = (logistic(fields) - rows) * shares[:, None]
        by_weights = graph.pair_sums(residuals, rows) + graph.pair_sums(rows, residuals)
        return value, np.append(residuals.sum(axis=0), by_weights)

    return _minimize(loss, start, penalty, steps)


def train_by_tap(
    graph: Graph,
    X: Array,
    start: Array,
    penalty: Array,
    steps: int,
    rng: np.random.Generator,
) -> tuple[Array, int]:
    """Follow persistent solutions of the TAP equations, with Adam."""
    values = start.copy()
    n = graph.units
    optimizer = Adam(start.shape, 0.8)
    shares = np.full(_BATCH, 1 / _BATCH)
    hidden_states = bernoulli(np.full((len(X), n - graph.visible), 0.5), rng)
    data = np.hstack([X, hidden_states])
    chains = data[rng.integers(len(X), size=_BATCH)]
    centre = data.mean(axis=0)

    def moments(x: Array) -> Array:
        means = graph.moments(x, shares)
        means[n:] += values[n:] * graph.pair_sums(x - x * x, x - x * x) / _BATCH
        return means

    for step in progress(range(steps), "training"):
        rows = rng.integers(len(X), size=_BATCH)
        batch = data[rows]
        for _ in range(3):
            graph.sweep(values, chains)
            if n > graph.visible:
                graph.sweep(values, batch, clamped=True)
        data[rows] = batch
        gradient = moments(batch) - moments(chains) - penalty * values
        # The step is taken for centred units, so that weights do not stand in for biases.
        gradient[n:] -= (gradient[graph.edges] * centre[graph.edges[:, ::-1]]).sum(axis=1)
        rate = 0.03 * min(1, 2 - 2 * step / steps)
        change = rate * optimizer.direction(gradient)
        values += change
        values[:n] -= graph.matrix(change[n:]) @ centre
    return values, steps
