"""The Boltzmann machine on any graph."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from .._runtime import Array, checks, progress
from ..core import QBM, BinaryModel
from ..learn import training_edges
from ..methods.exact import Exact
from ..methods.montecarlo import TemperedChains
from . import boltzmann_training as training
from .units import (
    TAP_PENALTY,
    LogPartition,
    annealed_log_partition,
    base_rates,
    generator,
    read_units,
)

_EXACT_TRAINING_UP_TO = 20
_EXACT_SUM_UP_TO = 28
_MOST_CHAINS = 256


class BoltzmannMachine(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """log p(x) = offset + intercept.x + sum weights[e] x_i x_j - ln Z, with visible units first.

    Args:
        n_hidden: The number of hidden units.
        random_state: Seeds everything.
        edges: The graph over all units. The default is all pairs.
        algorithm: "exact", "sampled", "pseudolikelihood" (no hidden units) or "tap". "auto" is
            exact up to 20 units, and beyond that pseudolikelihood, or sampled with hidden units.
        max_iter: The most steps.
        l2: The penalty on the weights. The default is 0.1 / rows, plus 0.01 for "tap".

    Attributes:
        intercept_: The biases of all units.
        edges_: The pairs, sorted.
        weights_: The weight of each.
        offset_: Zero, unless the machine came from a model.
    """

    def __init__(
        self,
        n_hidden: int = 0,
        random_state: Any = None,
        *,
        edges: Any = None,
        algorithm: str = "auto",
        max_iter: int = 1000,
        l2: float | None = None,
    ) -> None:
        self.n_hidden, self.random_state, self.edges = n_hidden, random_state, edges
        self.algorithm, self.max_iter, self.l2 = algorithm, max_iter, l2

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on rows of 0 and 1."""
        hidden, steps = (
            checks.integer("n_hidden", self.n_hidden),
            checks.integer("max_iter", self.max_iter, 1),
        )
        checks.choice(
            "algorithm",
            algorithm := self.algorithm,
            ("auto", "exact", "sampled", "pseudolikelihood", "tap"),
        )
        X, rng = read_units(self, X, fitting=True, bits=True), generator(self.random_state)
        visible = X.shape[1]
        graph = training.Graph(training_edges(self.edges, visible + hidden), visible, hidden)
        if algorithm == "auto":
            small = graph.units <= _EXACT_TRAINING_UP_TO and (
                hidden <= 8 or not graph.hidden_are_coupled
            )
            algorithm = "exact" if small else "sampled" if hidden else "pseudolikelihood"
        if algorithm == "pseudolikelihood" and hidden:
            raise ValueError('pseudolikelihood cannot train hidden units; use algorithm="sampled"')

        # Hidden units with no weights would stay so.
        weights = rng.normal(0, 0.5 if algorithm == "exact" else 0.1, len(graph.edges)) * (
            graph.edges[:, 1] >= visible
        )
        rates = np.append(base_rates(X), np.full(hidden, 0.5))
        start = np.append(logit(rates) - graph.matrix(weights) @ rates, weights)
        l2 = 0.1 / len(X) + TAP_PENALTY * (algorithm == "tap")
        l2 = l2 if self.l2 is None else checks.non_negative("l2", self.l2)
        arguments = graph, X, start, np.repeat([l2 / 100, l2], [graph.units, len(weights)]), steps
        if algorithm == "exact":
            values, self.n_iter_ = training.train_exactly(*arguments)
        elif algorithm == "pseudolikelihood":
            values, self.n_iter_ = training.train_by_pseudolikelihood(*arguments)
        else:
            values, self.n_iter_ = training.train_by_chains(*arguments, algorithm == "tap", rng)
        self.intercept_, self.weights_ = np.split(values, [graph.units])
        self.edges_, self.offset_, self._base = graph.edges, 0.0, logit(rates)
        return self

    def _graph(self) -> tuple[training.Graph, Array]:
        check_is_fitted(self)
        graph = training.Graph(
            self.edges_, self.n_features_in_, len(self.intercept_) - self.n_features_in_
        )
        return graph, np.append(self.intercept_, self.weights_)

    def log_partition(self, *, exact: bool | None = None) -> LogPartition:
        """Return ln Z: exact up to 28 units, else by annealed importance sampling."""
        graph, values = self._graph()
        if graph.units <= _EXACT_SUM_UP_TO if exact is None else exact:
            return LogPartition(Exact().solve(self.to_qbm()).log_partition or 0.0, 0.0)
        rng, base = generator(self.random_state), np.append(self._base, 0 * self.weights_)
        value, error = annealed_log_partition(
            self._base,
            lambda x, share: graph.log_weights(base + share * (values - base), x),
            lambda x, share: graph.sweep(base + share * (values - base), x, rng),
            rng,
        )
        return LogPartition(value + self.offset_, error)

    def score_samples(self, X: Any) -> Array:
        """Return each row's true log-likelihood. Its error is that of `log_partition`."""
        (graph, values), X = self._graph(), read_units(self, X, bits=True)
        return np.asarray(
            graph.clamped(values, X, np.zeros(len(X)))[0]
            + self.offset_
            - self.log_partition().value
        )

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log-likelihood."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, *, burn_in: int = 500, thinning: int = 10) -> Array:
        """Draw visible rows by Gibbs sampling with parallel tempering, from up to 256 chains."""
        count, thinning = (
            checks.integer("n_samples", n_samples, 1),
            checks.integer("thinning", thinning, 1),
        )
        chains, rows = (
            TemperedChains(self.to_qbm(), min(count, _MOST_CHAINS), generator(self.random_state)),
            [],
        )
        for sweep in progress(
            range(-checks.integer("burn_in", burn_in), (count - 1) // _MOST_CHAINS * thinning + 1),
            "sampling",
        ):
            spins = chains.sweep()
            if sweep >= 0 and sweep % thinning == 0:
                rows.append(spins[: self.n_features_in_].T < 0)
        return np.concatenate(rows)[:count].astype(int)

    def to_qbm(self) -> QBM:
        """Return the model with the same weights: the visible qubits, then the hidden ones."""
        check_is_fitted(self)
        return BinaryModel(self.intercept_, self.edges_, self.weights_, self.offset_).to_qbm()

    @classmethod
    def from_qbm(cls, model: QBM, n_hidden: int = 0) -> Self:
        """Read a model of Z terms, whose last `n_hidden` qubits are hidden."""
        parameters = BinaryModel.from_qbm(model)
        if checks.integer("n_hidden", n_hidden) >= model.num_qubits:
            raise ValueError(f"n_hidden must be below the model's {model.num_qubits} qubits")
        machine = cls(n_hidden, edges=model.edges)
        machine.intercept_, machine.edges_, machine.weights_, machine.offset_ = parameters
        machine.n_features_in_, machine._base = (
            model.num_qubits - n_hidden,
            np.zeros(model.num_qubits),
        )
        return machine

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
