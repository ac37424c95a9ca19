"""A classifier network whose hidden layers start as stacked RBMs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neural_network import MLPClassifier
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import column_or_1d

from .._runtime import Array, checks
from .rbm import RBM
from .units import generator, read_units


class StackedRBMClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Trains one RBM on the features of the last, then tunes them all as one logistic network.

    Args:
        hidden_layer_sizes: The hidden units of each RBM.
        random_state: Seeds everything.
        n_iter: The passes of each RBM, as for `RBM`.
        max_iter: The passes of the supervised tuning.

    Attributes:
        rbms_: The trained RBMs.
        network_: The tuned `MLPClassifier`.
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (128, 64),
        random_state: Any = None,
        *,
        n_iter: int | None = None,
        max_iter: int = 300,
    ) -> None:
        self.hidden_layer_sizes, self.random_state = hidden_layer_sizes, random_state
        self.n_iter, self.max_iter = n_iter, max_iter

    def fit(self, X: Any, y: Any) -> Self:
        """Pre-train on X, and tune on X and the labels y."""
        X = features = read_units(self, X, fitting=True, accept_sparse=True)
        if y is None:
            raise ValueError(
                "StackedRBMClassifier requires y to be passed, but the target y is None"
            )
        check_classification_targets(y := column_or_1d(y, warn=True))
        sizes, rng = (
            [checks.integer("a layer's size", size, 1) for size in self.hidden_layer_sizes],
            generator(self.random_state),
        )
        network = MLPClassifier(
            sizes,
            "logistic",
            learning_rate_init=0.01,
            max_iter=self.max_iter,
            random_state=int(rng.integers(2**31)),
        )
        # One pass makes the network's arrays, and checks y before the long part.
        network.partial_fit(X, y, classes=unique_labels(y))
        self.rbms_ = []
        for layer, size in enumerate(sizes):
            self.rbms_.append(
                rbm := RBM(size, int(rng.integers(2**31)), n_iter=self.n_iter).fit(features)
            )
            network.coefs_[layer][:], network.intercepts_[layer][:] = (
                rbm.components_.T,
                rbm.intercept_hidden_,
            )
            features = rbm.transform(features)
        self.network_ = network.set_params(warm_start=True).fit(X, y)
        self.classes_, self.n_iter_ = network.classes_, network.n_iter_
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class."""
        X = read_units(self, X, accept_sparse=True)
        return np.asarray(self.network_.predict_proba(X))

    def predict(self, X: Any) -> Array:
        """Return the likeliest class."""
        X = read_units(self, X, accept_sparse=True)
        return np.asarray(self.network_.predict(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags
