"""A classifier network whose hidden layers start as stacked RBMs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neural_network import MLPClassifier
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import column_or_1d

from .._runtime import Array, checks
from .rbm import RBM
from .units import MatrixLike, RandomStateLike, generator, read_units


class StackedRBMClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A neural network classifier whose hidden layers are pre-trained as RBMs.

    Each RBM is trained on the features of the one before. Their weights then start a network of
    logistic units, which is tuned on the labels by back-propagation. The pre-training follows
    Hinton, Osindero and Teh (2006), doi:10.1162/neco.2006.18.7.1527.

    Args:
        hidden_layer_sizes: The hidden units of each RBM.
        random_state: Seeds both stages.
        n_iter: The passes of each RBM over the data, as for `RBM`.
        max_iter: The most passes of the supervised tuning.

    Attributes:
        rbms_: The trained RBMs.
        network_: The tuned `MLPClassifier`.
        classes_: The labels, in the order of the columns of `predict_proba`.
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] = (128, 64),
        random_state: RandomStateLike = None,
        *,
        n_iter: int | None = None,
        max_iter: int = 300,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.random_state = random_state
        self.n_iter = n_iter
        self.max_iter = max_iter

    def fit(self, X: MatrixLike, y: ArrayLike) -> Self:
        """Pre-train the layers on X, and tune them on X and y.

        Args:
            X: Values in [0, 1], dense or sparse, shape (rows, features).
            y: The class of each row.

        Returns:
            The classifier itself.

        Raises:
            ValueError: If X leaves [0, 1], or y is missing or does not hold classes.
        """
        data = read_units(self, X, fitting=True, accept_sparse=True)
        if y is None:
            raise ValueError(
                "StackedRBMClassifier requires y to be passed, but the target y is None"
            )
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        sizes = [checks.integer("a layer's size", size, 1) for size in self.hidden_layer_sizes]
        rng = generator(self.random_state)
        network = MLPClassifier(
            sizes,
            "logistic",
            learning_rate_init=0.01,
            max_iter=self.max_iter,
            random_state=int(rng.integers(2**31)),
        )
        # One pass makes the network's arrays, and checks y before the long part.
        network.partial_fit(data, labels, classes=unique_labels(labels))
        self.rbms_ = []
        features = data
        for layer, size in enumerate(sizes):
            rbm = RBM(size, int(rng.integers(2**31)), n_iter=self.n_iter).fit(features)
            self.rbms_.append(rbm)
            network.coefs_[layer][:] = rbm.components_.T
            network.intercepts_[layer][:] = rbm.intercept_hidden_
            features = rbm.transform(features)
        self.network_ = network.set_params(warm_start=True).fit(data, labels)
        self.classes_ = network.classes_
        self.n_iter_ = network.n_iter_
        return self

    def predict_proba(self, X: MatrixLike) -> Array:
        """Compute the probability of each class.

        Args:
            X: Values in [0, 1], dense or sparse, shape (rows, features).

        Returns:
            Probabilities of shape (rows, classes), in the order of `classes_`.
        """
        data = read_units(self, X, accept_sparse=True)
        return np.asarray(self.network_.predict_proba(data))

    def predict(self, X: MatrixLike) -> Array:
        """Classify rows.

        Args:
            X: Values in [0, 1], dense or sparse, shape (rows, features).

        Returns:
            The likeliest class of each row.
        """
        data = read_units(self, X, accept_sparse=True)
        return np.asarray(self.network_.predict(data))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags
