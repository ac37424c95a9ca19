"""The restricted Boltzmann machine."""

from __future__ import annotations

import math
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._runtime import Array, checks, progress, require_memory
from ..core import QBM, BinaryModel
from .rbm_training import Layers, train_by_chains, train_exactly
from .units import (
    TAP_PENALTY,
    LogPartition,
    annealed_log_partition,
    base_rates,
    bernoulli,
    generator,
    is_binary,
    read_units,
)

_EXACT_TRAINING_UP_TO = 12
_EXACT_TRAINING_LIMIT = 20
_EXACT_SUM_ENTRIES = 2**27
_UPDATES = 4000


class RBM(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A restricted Boltzmann machine. Data lie in [0, 1], and may be sparse.

    Args:
        n_components: The number of hidden units.
        random_state: Seeds everything.
        algorithm: "exact" maximises the true likelihood, summing over the smaller layer. "cd" is
            contrastive divergence, "pcd" uses persistent chains, and "tap" the TAP equations.
            "auto" is exact if a layer has at most 12 units, and otherwise "pcd", or "cd" for
            data with values between 0 and 1.
        n_iter: Passes over the data. The default gives 4,000 updates, or 300 steps if exact.
        learning_rate: Adam's step size, which falls to zero over the second half.
        batch_size: The rows in an update, and the number of persistent chains.
        l2: The penalty on the weights. The default falls with the rows per feature.

    Attributes:
        components_: The weights, shape (n_components, n_features).
        intercept_visible_: The visible biases.
        intercept_hidden_: The hidden biases.
        offset_: A constant in the log-weight: zero, unless the machine came from a model.
    """

    def __init__(
        self,
        n_components: int = 256,
        random_state: Any = None,
        *,
        algorithm: str = "auto",
        n_iter: int | None = None,
        learning_rate: float = 0.05,
        batch_size: int = 64,
        l2: float | None = None,
    ) -> None:
        self.n_components, self.random_state, self.algorithm = n_components, random_state, algorithm
        self.n_iter, self.learning_rate, self.batch_size, self.l2 = (
            n_iter,
            learning_rate,
            batch_size,
            l2,
        )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the rows of X."""
        components, batch_size = (
            checks.integer("n_components", self.n_components, 1),
            checks.integer("batch_size", self.batch_size, 1),
        )
        checks.choice("algorithm", self.algorithm, ("auto", "exact", "cd", "pcd", "tap"))
        rate = checks.positive("learning_rate", self.learning_rate)
        passes = None if self.n_iter is None else checks.integer("n_iter", self.n_iter, 1)
        X, rng = read_units(self, X, fitting=True, accept_sparse=True), generator(self.random_state)
        (count, features), algorithm = X.shape, self.algorithm
        rates, smaller = base_rates(X), min(components, features)
        if algorithm == "auto":
            small = (
                smaller <= _EXACT_TRAINING_UP_TO
                and (count + 2**smaller) * (features + components) <= 2e7
            )
            algorithm = "exact" if small else "pcd" if is_binary(X) else "cd"
        # Chance correlations grow with the features per row, and would otherwise be memorised.
        chance = rates @ (1 - rates) / 4 * min(1, features / count)
        l2 = (chance + (1 if algorithm == "exact" else 0.05)) / count + TAP_PENALTY * (
            algorithm == "tap"
        )
        l2 = l2 if self.l2 is None else checks.non_negative("l2", self.l2)
        if algorithm == "exact":
            if smaller > _EXACT_TRAINING_LIMIT:
                raise ValueError(
                    f"exact training needs a layer of at most {_EXACT_TRAINING_LIMIT} units, "
                    f"not {smaller}"
                )
            require_memory(
                48.0 * (count + 2**smaller) * (features + components),
                "exact training",
                'use algorithm="pcd"',
            )
            layers, self.n_iter_ = train_exactly(X, components, l2, passes or 300, rng)
        else:
            self.n_iter_ = passes or int(
                np.clip(math.ceil(_UPDATES / math.ceil(count / batch_size)), 5, 400)
            )
            layers = train_by_chains(
                X, components, algorithm, l2, self.n_iter_, batch_size, rate, rng
            )
        return self._hold(layers, 0.0, special.logit(rates))

    def _hold(self, layers: Layers, offset: float, base: Array) -> Self:
        self.components_, self.intercept_visible_, self.intercept_hidden_ = layers
        self.offset_, self._base, self._n_features_out = offset, base, len(layers.hidden)
        self._known: dict[bytes, LogPartition] = {}
        return self

    def _layers(self) -> Layers:
        check_is_fitted(self)
        return Layers(self.components_, self.intercept_visible_, self.intercept_hidden_)

    def transform(self, X: Any) -> Array:
        """Return P(h = 1 | v) for each row."""
        return self._layers().up(read_units(self, X, accept_sparse=True))

    def _annealed(self, share: float) -> Layers:
        layers = self._layers()
        return Layers(
            share * layers.weights,
            self._base + share * (layers.visible - self._base),
            share * layers.hidden,
        )

    def log_partition(self, *, exact: bool | None = None) -> LogPartition:
        """Return ln Z: exact if a layer is small, else by annealed importance sampling."""
        layers = self._layers()
        small, large = sorted(layers.weights.shape)
        if exact and small > 30:
            raise ValueError(f"an exact sum needs a layer of at most 30 units, not {small}")
        exact = 2**small * large <= _EXACT_SUM_ENTRIES if exact is None else exact
        key = np.concatenate([*layers, exact], axis=None).tobytes()
        if key not in self._known:
            rng = generator(self.random_state)
            self._known.clear()
            self._known[key] = (
                LogPartition(layers.exact_log_partition(), 0.0)
                if exact
                else annealed_log_partition(
                    self._base,
                    lambda v, s: self._annealed(s).log_weights(v),
                    lambda v, s: self._annealed(s).gibbs(v, rng),
                    rng,
                )
            )
        return self._known[key]._replace(value=self._known[key].value + self.offset_)

    def score_samples(self, X: Any) -> Array:
        """Return each row's true log-likelihood. Its error is that of `log_partition`."""
        logs = self._layers().log_weights(read_units(self, X, accept_sparse=True))
        return np.asarray(logs + self.offset_ - self.log_partition().value)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log-likelihood."""
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, *, steps: int = 1000) -> Array:
        """Draw visible rows, each from its own chain, annealed over half of its `steps`."""
        self._layers()
        rng, steps = generator(self.random_state), checks.integer("steps", steps, 2)
        v = bernoulli(
            np.tile(special.expit(self._base), (checks.integer("n_samples", n_samples, 1), 1)), rng
        )
        for step in progress(range(1, steps + 1), "sampling"):
            v = self._annealed(min(1, 2 * step / steps)).gibbs(v, rng)
        return v.astype(int)

    def fill_missing(self, X: Any, *, steps: int = 500) -> Array:
        """Replace each NaN by the probability that the unit is 1, given the rest of its row."""
        layers, X = self._layers(), read_units(self, X, missing=True)
        rng, missing, steps = (
            generator(self.random_state),
            np.isnan(X),
            checks.integer("steps", steps, 2),
        )
        v, total = np.where(missing, special.expit(self._base), X), np.zeros(X.shape)
        for step in progress(range(-(steps // 5), steps), "filling in"):
            chances = layers.down(bernoulli(layers.up(v), rng))
            v = np.where(missing, bernoulli(chances, rng), X)
            total += chances * (step >= 0)
        return np.where(missing, total / steps, X)

    def to_qbm(self) -> QBM:
        """Return the model with the same weights: the visible qubits, then the hidden ones."""
        weights, visible, hidden = self._layers()
        edges = np.argwhere(np.ones(weights.T.shape)) + np.array([0, len(visible)])
        return BinaryModel(
            np.append(visible, hidden), edges, weights.T.ravel(), self.offset_
        ).to_qbm()

    @classmethod
    def from_qbm(cls, model: QBM, n_visible: int) -> Self:
        """Read a model of Z terms that couples the first `n_visible` qubits only to the rest."""
        bias, edges, values, offset = BinaryModel.from_qbm(model)
        if checks.integer("n_visible", n_visible, 1) >= len(bias):
            raise ValueError(f"n_visible must be below the model's {len(bias)} qubits")
        (i, j), values = edges[values != 0].T, values[values != 0]
        for bad in np.flatnonzero((i < n_visible) == (j < n_visible))[:1]:
            raise ValueError(f"edge ({i[bad]}, {j[bad]}) lies within one layer")
        machine, weights = cls(len(bias) - n_visible), np.zeros((len(bias) - n_visible, n_visible))
        weights[j - n_visible, i], machine.n_features_in_ = values, n_visible
        return machine._hold(
            Layers(weights, bias[:n_visible], bias[n_visible:]), offset, np.zeros(n_visible)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags
