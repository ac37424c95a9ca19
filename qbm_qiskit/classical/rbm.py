"""The restricted Boltzmann machine."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._numerics import annealing
from .._runtime import Array, checks, progress, require_memory
from ..core import QBM, BinaryModel
from ..models import complete
from .rbm_training import AnnealedLayers, Layers, train_by_chains, train_exactly
from .units import (
    TAP_PENALTY,
    LogPartition,
    Matrix,
    MatrixLike,
    RandomStateLike,
    annealed_log_partition,
    as_dense,
    base_rates,
    bernoulli,
    generator,
    is_binary,
    read_units,
    require_useful,
)

_EXACT_TRAINING_UP_TO = 12
_EXACT_TRAINING_LIMIT = 20
_EXACT_SUM_ENTRIES = 2**27
_UPDATES = 4000
_FEWEST_CHAINS = 64
_CHECKING_STEPS = 150
_MOST_CHECKED_FEATURES = 2000


def _exact_step_entries(shape: tuple[int, int], components: int) -> int:
    """Return the size of the arrays in one step of exact training, on data of this shape."""
    rows, features = shape
    states = 1 << min(components, features)
    return (rows + states) * (features + components)


def _default_algorithm(data: Matrix, components: int) -> str:
    has_small_layer = min(components, data.shape[1]) <= _EXACT_TRAINING_UP_TO
    if has_small_layer and _exact_step_entries(data.shape, components) <= 2e7:
        return "exact"
    return "pcd" if is_binary(data) else "cd"


def _default_l2(algorithm: str, rates: Array, rows: int) -> float:
    # Chance correlations grow with the features per row, and would otherwise be memorised.
    chance = rates @ (1 - rates) / 4 * min(1, len(rates) / rows)
    floor = 1 if algorithm == "exact" else 0.05
    return float((chance + floor) / rows + (TAP_PENALTY if algorithm == "tap" else 0))


def _default_passes(rows: int, batch_size: int) -> int:
    batches = math.ceil(rows / batch_size)
    return int(np.clip(math.ceil(_UPDATES / batches), 5, 400))


class RBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A restricted Boltzmann machine: visible units v and hidden units h, each 0 or 1.

        ln p(v, h) = offset + intercept_visible.v + intercept_hidden.h + h.components.v - ln Z

    Data lie in [0, 1], and may be sparse. The algorithms that approximate the likelihood are from:

    - "cd": Hinton (2002), doi:10.1162/089976602760128018.
    - "pcd": Tieleman (2008), doi:10.1145/1390156.1390290.
    - "tap": Gabrié, Tramel and Krzakala (2015), arXiv:1506.02914.

    Args:
        n_components: The number of hidden units.
        random_state: Seeds training, sampling and the estimate of ln Z.
        algorithm: "exact" maximises the true likelihood, summing over the smaller layer. "cd" is
            contrastive divergence, "pcd" uses persistent chains, and "tap" the
            Thouless-Anderson-Palmer equations. "auto" is exact if a layer has at most 12 units and
            the data are not too large, and otherwise "pcd", or "cd" for data with values between
            0 and 1.
        n_iter: Passes over the data. The default aims at 4,000 updates, within 5 to 400 passes, or
            allows 300 steps if exact.
        learning_rate: Adam's step size, which falls to zero over the second half.
        batch_size: The rows in an update, and the number of persistent chains (at least 16).
        l2: Adds this times sum components^2 / 2 to the loss. The default shrinks as the rows
            outnumber the features, and is 0.01 larger for "tap".

    Attributes:
        components_: The weights, shape (n_components, n_features).
        intercept_visible_: The visible biases.
        intercept_hidden_: The hidden biases.
        offset_: A constant in the log-weight: zero, unless the machine came from a model.
        n_iter_: The passes, or the exact steps, that training took.
    """

    def __init__(
        self,
        n_components: int = 256,
        random_state: RandomStateLike = None,
        *,
        algorithm: str = "auto",
        n_iter: int | None = None,
        learning_rate: float = 0.05,
        batch_size: int = 64,
        l2: float | None = None,
    ) -> None:
        self.n_components = n_components
        self.random_state = random_state
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.l2 = l2

    def fit(self, X: MatrixLike, y: object = None) -> Self:
        """Train the machine.

        Args:
            X: Values in [0, 1], dense or sparse, shape (rows, n_features).
            y: Ignored.

        Returns:
            The machine itself.

        Raises:
            ValueError: If X leaves [0, 1], or "exact" is asked for and both layers have over
                20 units.
            TooLargeError: If exact training would not fit in memory.
            ConvergenceError: If on correlated bits it ends no better than independent units,
                unless `n_iter` or `l2` was given.
        """
        components = checks.integer("n_components", self.n_components, 1)
        batch_size = checks.integer("batch_size", self.batch_size, 1)
        checks.choice("algorithm", self.algorithm, ("auto", "exact", "cd", "pcd", "tap"))
        rate = checks.positive("learning_rate", self.learning_rate)
        passes = None if self.n_iter is None else checks.integer("n_iter", self.n_iter, 1)
        data = read_units(self, X, fitting=True, accept_sparse=True)
        rng = generator(self.random_state)
        rows, features = data.shape
        rates = base_rates(data)
        algorithm = self.algorithm
        if algorithm == "auto":
            algorithm = _default_algorithm(data, components)
        if self.l2 is None:
            l2 = _default_l2(algorithm, rates, rows)
        else:
            l2 = checks.non_negative("l2", self.l2)

        if algorithm == "exact":
            smaller = min(components, features)
            if smaller > _EXACT_TRAINING_LIMIT:
                raise ValueError(
                    f"exact training needs a layer of at most {_EXACT_TRAINING_LIMIT} units, "
                    f"not {smaller}"
                )
            needed_bytes = 48.0 * _exact_step_entries(data.shape, components)
            require_memory(needed_bytes, "exact training", 'use algorithm="pcd"')
            layers, self.n_iter_ = train_exactly(data, components, l2, passes or 300, rng)
        else:
            self.n_iter_ = passes or _default_passes(rows, batch_size)
            layers = train_by_chains(
                data, components, algorithm, l2, self.n_iter_, batch_size, rate, rng
            )
        self._set_fitted(layers, 0.0, special.logit(rates))
        is_default = passes is None and self.l2 is None
        if is_default and is_binary(data) and features <= _MOST_CHECKED_FEATURES:
            self._require_useful(as_dense(data), algorithm == "exact", rng)
        return self

    def _require_useful(self, data: Array, is_exact: bool, rng: np.random.Generator) -> None:
        layers = self._layers()
        if is_exact:
            value, error = layers.exact_log_partition(), 0.0
        else:
            value, error = annealed_log_partition(AnnealedLayers(layers), rng, _CHECKING_STEPS)
        score = float(layers.log_weights(data).mean()) - value
        require_useful(self, data, complete(data.shape[1]), score, error)

    def _set_fitted(self, layers: Layers, offset: float, base: Array) -> Self:
        """Keep the parameters. `base` are the visible biases of independent units."""
        self.components_, self.intercept_visible_, self.intercept_hidden_ = layers
        self.offset_ = offset
        self._base = base
        self._n_features_out = len(layers.hidden)
        self._known: dict[bytes, LogPartition] = {}
        return self

    def _layers(self) -> Layers:
        check_is_fitted(self)
        return Layers(self.components_, self.intercept_visible_, self.intercept_hidden_)

    def transform(self, X: MatrixLike) -> Array:
        """Compute the hidden features of data.

        Args:
            X: Values in [0, 1], dense or sparse, shape (rows, n_features).

        Returns:
            P(h = 1 | v), shape (rows, n_components).
        """
        return self._layers().up(read_units(self, X, accept_sparse=True))

    def log_partition(self, *, exact: bool | None = None) -> LogPartition:
        """Compute ln Z, exactly or by annealed importance sampling.

        For the latter see Neal (1998), arXiv:physics/9803008.

        Args:
            exact: Whether to sum over the states of the smaller layer. The default does so if
                their number, times the units of the larger layer, is at most 2^27.

        Returns:
            The `value` of ln Z and its `standard_error`, which is 0 if the sum is exact.

        Raises:
            ValueError: If an exact sum is asked for and both layers have over 30 units.
        """
        layers = self._layers()
        small, large = sorted(layers.weights.shape)
        if exact and small > 30:
            raise ValueError(f"an exact sum needs a layer of at most 30 units, not {small}")
        if exact is None:
            exact = 2**small * large <= _EXACT_SUM_ENTRIES
        # The parameters are the key, because a user may change them in place.
        key = np.concatenate([*layers, exact], axis=None).tobytes()
        if key not in self._known:
            rng = generator(self.random_state)
            self._known.clear()
            if exact:
                self._known[key] = LogPartition(layers.exact_log_partition(), 0.0)
            else:
                self._known[key] = annealed_log_partition(AnnealedLayers(layers), rng)
        value, error = self._known[key]
        return LogPartition(value + self.offset_, error)

    def score_samples(self, X: MatrixLike) -> Array:
        """Compute the true log-likelihood of each row, not a pseudolikelihood.

        Args:
            X: Values in [0, 1], dense or sparse, shape (rows, n_features).

        Returns:
            ln p(v) for each row. Its error is that of `log_partition`.
        """
        log_weights = self._layers().log_weights(read_units(self, X, accept_sparse=True))
        return np.asarray(log_weights + self.offset_ - self.log_partition().value)

    def score(self, X: MatrixLike, y: object = None) -> float:
        """Compute the mean log-likelihood.

        Args:
            X: Values in [0, 1], dense or sparse, shape (rows, n_features).
            y: Ignored.

        Returns:
            The mean of `score_samples`.
        """
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, *, steps: int = 1000) -> Array:
        """Draw visible units, each row from a Gibbs chain of its own.

        Args:
            n_samples: The number of rows.
            steps: The length of each chain. Its first half anneals from independent units, and
                the chains are then resampled by their weights.

        Returns:
            Zeros and ones, shape (n_samples, n_features).
        """
        target = AnnealedLayers(self._layers())
        rng = generator(self.random_state)
        steps = checks.integer("steps", steps, 2)
        count = checks.integer("n_samples", n_samples, 1)
        chains = max(count, _FEWEST_CHAINS)
        population = annealing.anneal_freely(target, np.ones(target.size), chains, steps // 2, rng)
        spins = population.resampled(count, rng)
        for _ in progress(range(steps - steps // 2), "sampling"):
            target.sweep(spins, rng)
        return (spins.T < 0).astype(int)

    def fill_missing(self, X: ArrayLike, *, steps: int = 500) -> Array:
        """Infer missing values by Gibbs sampling, with the known ones held fixed.

        Args:
            X: Values in [0, 1], shape (rows, n_features), with NaN where one is missing.
            steps: The steps to average over, after a fifth as many that are discarded.

        Returns:
            A copy of X in which each NaN is P(the unit is 1 | the known units of its row).
        """
        layers = self._layers()
        data = read_units(self, X, missing=True)
        rng = generator(self.random_state)
        steps = checks.integer("steps", steps, 2)
        burn_in = steps // 5
        missing = np.isnan(data)
        v = np.where(missing, special.expit(self._base), data)
        total = np.zeros(data.shape)
        for step in progress(range(-burn_in, steps), "filling in"):
            probabilities = layers.down(bernoulli(layers.up(v), rng))
            v = np.where(missing, bernoulli(probabilities, rng), data)
            if step >= 0:
                total += probabilities
        return np.where(missing, total / steps, data)

    def to_qbm(self) -> QBM:
        """Convert the machine to a model of Z terms, in which a unit is (1 - Z) / 2.

        Returns:
            A model with the same probabilities and ln Z: the visible qubits, then the hidden ones.
        """
        weights, visible, hidden = self._layers()
        biases = np.append(visible, hidden)
        edges = np.argwhere(np.ones(weights.T.shape)) + np.array([0, len(visible)])
        return BinaryModel(biases, edges, weights.T.ravel(), self.offset_).to_qbm()

    @classmethod
    def from_qbm(cls, model: QBM, n_visible: int) -> Self:
        """Convert a bipartite model of Z terms to a machine, in which a unit is (1 - Z) / 2.

        Args:
            model: A model with only Z fields and ZZ couplings.
            n_visible: How many of the first qubits are visible units. The rest are hidden.

        Returns:
            A fitted machine with the same probabilities and ln Z.

        Raises:
            UnsupportedError: If the model has X or Y terms, or terms on three or more qubits.
            ValueError: If a layer would be empty, or a coupling lies within one layer.
        """
        bias, edges, couplings, offset = BinaryModel.from_qbm(model)
        if checks.integer("n_visible", n_visible, 1) >= len(bias):
            raise ValueError(f"n_visible must be below the model's {len(bias)} qubits")
        is_coupled = couplings != 0
        i, j = edges[is_coupled].T
        within_layer = (i < n_visible) == (j < n_visible)
        if within_layer.any():
            first = within_layer.argmax()
            raise ValueError(f"edge ({i[first]}, {j[first]}) lies within one layer")
        n_hidden = len(bias) - n_visible
        weights = np.zeros((n_hidden, n_visible))
        weights[j - n_visible, i] = couplings[is_coupled]
        layers = Layers(weights, bias[:n_visible], bias[n_visible:])
        machine = cls(n_hidden)
        machine.n_features_in_ = n_visible
        return machine._set_fitted(layers, offset, np.zeros(n_visible))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags
