"""The Boltzmann machine on any graph."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils.validation import check_is_fitted

from .. import learn
from .._numerics import annealing
from .._runtime import Array, checks, progress
from ..core import QBM, BinaryModel, GraphLike
from ..learn import training_edges
from ..learn.ising import BitChains, Machine
from ..methods.exact import Exact
from ..models import complete
from . import boltzmann_training as training
from .units import (
    TAP_PENALTY,
    LogPartition,
    RandomStateLike,
    annealed_log_partition,
    base_rates,
    generator,
    read_units,
    require_useful,
)

_ALGORITHMS = ("auto", "exact", "sampled", "pseudolikelihood", "tap")
_EXACT_TRAINING_UP_TO = 20
_EXACT_COUPLED_HIDDEN_UP_TO = 8
_EXACT_SUM_UP_TO = 28
_MOST_CHAINS = 1024
_DEFAULT_STEPS = 1000


def _default_algorithm(graph: training.Graph) -> str:
    hidden = graph.units - graph.visible
    hidden_sum_is_cheap = hidden <= _EXACT_COUPLED_HIDDEN_UP_TO or not graph.hidden_are_coupled
    if graph.units <= _EXACT_TRAINING_UP_TO and hidden_sum_is_cheap:
        return "exact"
    return "sampled"


class BoltzmannMachine(DensityMixin, BaseEstimator):  # type: ignore[misc]
    """A Boltzmann machine of 0/1 units on any graph, with the visible units first.

        ln p(x) = offset + sum_i intercept[i] x_i + sum_e weights[e] x_i x_j - ln Z

    where edge e joins units i and j. See Ackley, Hinton and Sejnowski (1985),
    doi:10.1207/s15516709cog0901_7.

    Args:
        n_hidden: The number of hidden units.
        random_state: Seeds training, sampling and the estimate of ln Z.
        edges: The graph over all units: an edge list, a `CouplingMap` or a rustworkx graph. The
            default is all pairs.
        algorithm: "exact" maximises the likelihood, and "pseudolikelihood" (no hidden units) the
            sum of ln p(x_i | the rest). "sampled" follows persistent Gibbs chains, and "tap" the
            Thouless-Anderson-Palmer equations. "auto" is exact up to 20 units, unless there are
            over 8 hidden ones with edges among them. Otherwise it is sampled.
        max_iter: The most steps of training. A sampled step is three minibatches.
        l2: Adds this times sum weights^2 / 2 to the loss, and a hundredth of it for the biases.
            The default is 0.1 / rows, plus 0.01 for "tap". For "sampled" it is that of
            `learn.from_bitstrings`.

    Attributes:
        intercept_: The biases of all units.
        edges_: The pairs of units, sorted, shape (E, 2).
        weights_: The weight of each edge.
        offset_: Zero, unless the machine came from a model.
        n_iter_: The steps that training took.
    """

    def __init__(
        self,
        n_hidden: int = 0,
        random_state: RandomStateLike = None,
        *,
        edges: GraphLike | None = None,
        algorithm: str = "auto",
        max_iter: int = _DEFAULT_STEPS,
        l2: float | None = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.random_state = random_state
        self.edges = edges
        self.algorithm = algorithm
        self.max_iter = max_iter
        self.l2 = l2

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Train the machine.

        Args:
            X: Zeros and ones, shape (rows, visible units).
            y: Ignored.

        Returns:
            The machine itself.

        Raises:
            ValueError: If X holds other values, or pseudolikelihood is asked to train hidden units.
            TooLargeError: If "exact" would have to sum over too many units.
            ConvergenceError: If on correlated data it ends no better than independent units,
                unless `max_iter` or `l2` was changed.
        """
        hidden = checks.integer("n_hidden", self.n_hidden)
        steps = checks.integer("max_iter", self.max_iter, 1)
        checks.choice("algorithm", self.algorithm, _ALGORITHMS)
        data = read_units(self, X, fitting=True, bits=True)
        rng = generator(self.random_state)
        visible = data.shape[1]
        graph = training.Graph(training_edges(self.edges, visible + hidden), visible, hidden)
        algorithm = _default_algorithm(graph) if self.algorithm == "auto" else self.algorithm
        if algorithm == "pseudolikelihood" and hidden:
            raise ValueError('pseudolikelihood cannot train hidden units; use algorithm="sampled"')

        if algorithm == "sampled":
            return self._fit_by_sampling(data, graph, int(rng.integers(2**62)))

        # Hidden units with no weights would stay so.
        spread = 0.5 if algorithm == "exact" else 0.1
        reaches_hidden = graph.edges[:, 1] >= visible
        weights = rng.normal(0, spread, len(graph.edges)) * reaches_hidden
        rates = np.append(base_rates(data), np.full(hidden, 0.5))
        start = np.append(logit(rates) - graph.matrix(weights) @ rates, weights)
        l2 = self._weight_penalty(algorithm, len(data))
        penalty = np.repeat([l2 / 100, l2], [graph.units, len(weights)])

        problem = (graph, data, start, penalty, steps)
        if algorithm == "exact":
            values, self.n_iter_ = training.train_exactly(*problem)
        elif algorithm == "pseudolikelihood":
            values, self.n_iter_ = training.train_by_pseudolikelihood(*problem)
        else:
            values, self.n_iter_ = training.train_by_tap(*problem, rng)
        self.intercept_, self.weights_ = np.split(values, [graph.units])
        self.edges_ = graph.edges
        self.offset_ = 0.0
        if steps == _DEFAULT_STEPS and self.l2 is None:
            score = learn.score(self.to_qbm(), data)
            pairs = (
                complete(visible) if hidden and self.edges is None else graph.edges[~reaches_hidden]
            )
            require_useful(self, data, pairs, score, score.standard_error)
        return self

    def _fit_by_sampling(self, data: Array, graph: training.Graph, seed: int) -> Self:
        fit = learn.from_bitstrings(
            data,
            graph.units - graph.visible,
            graph.edges,
            quantum=False,
            algorithm="sampled",
            seed=seed,
            max_steps=None if self.max_iter == _DEFAULT_STEPS else -(-3 * self.max_iter // 100),
            # A weight between units is four times the coupling of their spins.
            l2=None if self.l2 is None else 16 * checks.non_negative("l2", self.l2),
        )
        self.intercept_, self.edges_, self.weights_, _ = BinaryModel.from_qbm(fit.model)
        self.offset_ = 0.0
        self.n_iter_ = self.max_iter
        return self

    def _weight_penalty(self, algorithm: str, rows: int) -> float:
        if self.l2 is not None:
            return checks.non_negative("l2", self.l2)
        return 0.1 / rows + (TAP_PENALTY if algorithm == "tap" else 0)

    def _graph_and_values(self) -> tuple[training.Graph, Array]:
        check_is_fitted(self)
        visible = self.n_features_in_
        graph = training.Graph(self.edges_, visible, len(self.intercept_) - visible)
        return graph, np.append(self.intercept_, self.weights_)

    def log_partition(self, *, exact: bool | None = None) -> LogPartition:
        """Compute ln Z, exactly or by annealed importance sampling.

        For the latter see Neal (1998), arXiv:physics/9803008.

        Args:
            exact: Whether to sum over all states. The default does so up to 28 units.

        Returns:
            The `value` of ln Z and its `standard_error`, which is 0 if the sum is exact.

        Raises:
            TooLargeError: If an exact sum is asked of too many units.
        """
        graph, _ = self._graph_and_values()
        if exact is None:
            exact = graph.units <= _EXACT_SUM_UP_TO
        if exact:
            return LogPartition(Exact().solve(self.to_qbm()).log_partition or 0.0, 0.0)
        value, error = annealed_log_partition(self._chains(), generator(self.random_state))
        return LogPartition(value + self.to_qbm().offset, error)

    def _chains(self) -> BitChains:
        machine = Machine.of(self.to_qbm())
        assert machine is not None
        return BitChains(machine, np.zeros(0, dtype=int), np.arange(machine.num_qubits))

    def score_samples(self, X: ArrayLike) -> Array:
        """Compute the log-likelihood of each row, summed over the hidden units.

        Args:
            X: Zeros and ones, shape (rows, visible units).

        Returns:
            ln p(x) for each row. Its error is that of `log_partition`.

        Raises:
            TooLargeError: If there are over 16 hidden units with edges among them.
        """
        graph, values = self._graph_and_values()
        data = read_units(self, X, bits=True)
        log_weights, _ = graph.clamped(values, data, np.zeros(len(data)))
        return np.asarray(log_weights + self.offset_ - self.log_partition().value)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Compute the mean log-likelihood.

        Args:
            X: Zeros and ones, shape (rows, visible units).
            y: Ignored.

        Returns:
            The mean of `score_samples`.
        """
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, *, burn_in: int = 500, thinning: int = 10) -> Array:
        """Draw visible units by Gibbs sampling, from annealed and resampled chains.

        Args:
            n_samples: The number of rows.
            burn_in: The sweeps over which the chains are annealed.
            thinning: The sweeps between two rows from the same chain.

        Returns:
            Zeros and ones, shape (n_samples, visible units).
        """
        count = checks.integer("n_samples", n_samples, 1)
        thinning = checks.integer("thinning", thinning, 1)
        burn_in = checks.integer("burn_in", burn_in)
        rng = generator(self.random_state)
        chains = self._chains()
        population = annealing.anneal_freely(
            chains, np.ones(chains.size), _MOST_CHAINS, max(burn_in, 1), rng
        )
        spins = population.resampled(min(count, _MOST_CHAINS), rng)
        draws = []
        for _ in progress(range(-(-count // _MOST_CHAINS)), "sampling"):
            for _ in range(thinning):
                chains.sweep(spins, rng)
            draws.append(spins[: self.n_features_in_].T < 0)
        return np.concatenate(draws)[:count].astype(int)

    def to_qbm(self) -> QBM:
        """Convert the machine to a model of Z terms, by x = (1 - Z) / 2.

        Returns:
            A model with the same probabilities and ln Z: the visible qubits, then the hidden ones.
        """
        check_is_fitted(self)
        return BinaryModel(self.intercept_, self.edges_, self.weights_, self.offset_).to_qbm()

    @classmethod
    def from_qbm(cls, model: QBM, n_hidden: int = 0) -> Self:
        """Convert a model of Z terms to a machine, by x = (1 - Z) / 2.

        Args:
            model: A model with only Z fields and ZZ couplings.
            n_hidden: How many of the last qubits are hidden units.

        Returns:
            A fitted machine with the same probabilities and ln Z.

        Raises:
            UnsupportedError: If the model has X or Y terms, or terms on three or more qubits.
            ValueError: If `n_hidden` leaves no visible unit.
        """
        parameters = BinaryModel.from_qbm(model)
        if checks.integer("n_hidden", n_hidden) >= model.num_qubits:
            raise ValueError(f"n_hidden must be below the model's {model.num_qubits} qubits")
        machine = cls(n_hidden, edges=model.edges)
        machine.intercept_, machine.edges_, machine.weights_, machine.offset_ = parameters
        machine.n_features_in_ = model.num_qubits - n_hidden
        return machine

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
