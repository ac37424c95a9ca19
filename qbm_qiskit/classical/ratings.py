"""Collaborative filtering with a restricted Boltzmann machine."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._numerics import Adam, slices
from .._runtime import Array, checks, progress
from .rating_biases import Biases
from .units import RandomStateLike, bernoulli, generator, logistic

_RATINGS_PER_UPDATE = 50_000
_CHECK_EVERY = 10
_PATIENCE = 6
_FEWEST_TO_VALIDATE = 200


class _Checkpoint(NamedTuple):
    """How much the hidden units help on held-back ratings. Checkpoints compare by `gain`."""

    gain: float
    epoch: int
    trust: float


class _Tastes:
    """One RBM for each user, over the items that they rated, all with the same weights."""

    def __init__(
        self,
        pairs: Array,
        ratings: Array,
        sizes: tuple[int, int],
        components: int,
        rng: np.random.Generator,
    ) -> None:
        self.biases = Biases(pairs, ratings, sizes)
        self._rng = rng
        residuals = (ratings - self.biases.predict(pairs)) / self.biases.noise
        # The spare last user and item have no ratings, and stand for unknown ids.
        self.residuals = sparse.csr_array((residuals, pairs.T), shape=(sizes[0] + 1, sizes[1] + 1))
        self.weights = rng.normal(0, 0.01, (sizes[1] + 1, components))
        self.weights[np.bincount(pairs[:, 1], minlength=sizes[1] + 1) == 0] = 0

    def epochs(self, l2: float) -> Iterator[int]:
        """Train by contrastive divergence, yielding the count after each pass."""
        optimizer = Adam(self.weights.shape, 0.8)
        users = self.residuals.shape[0]
        batches = slices(users, max(1, users * _RATINGS_PER_UPDATE // self.residuals.nnz))
        for epoch in itertools.count(1):
            order = self._rng.permutation(users)
            for rows in batches:
                gradient = self._contrastive_gradient(self.residuals[order[rows]])
                gradient -= l2 / len(batches) * self.weights
                self.weights += 0.01 * optimizer.direction(gradient)
            yield epoch

    def _contrastive_gradient(self, data: sparse.csr_array) -> Array:
        """Compare some users' ratings with a reconstruction of the same ratings."""
        hidden = logistic(data @ self.weights)
        drawn = bernoulli(hidden, self._rng) - 0.5
        by_rating = drawn.repeat(np.diff(data.indptr), axis=0)
        reconstruction = data.copy()
        reconstruction.data = np.vecdot(by_rating, self.weights.take(data.indices, axis=0))
        reconstruction.data += self._rng.normal(size=data.nnz)
        hidden_again = logistic(reconstruction @ self.weights)
        return np.asarray(data.T @ (hidden - 0.5) - reconstruction.T @ (hidden_again - 0.5))

    def tastes(self, pairs: Array) -> Array:
        """Return what the hidden units add to the biases."""
        users, user_of_pair = np.unique(pairs[:, 0], return_inverse=True)
        hidden = logistic(self.residuals[users] @ self.weights) - 0.5
        overlaps = np.einsum("rk,rk->r", hidden[user_of_pair], self.weights[pairs[:, 1]])
        return np.asarray(self.biases.noise * overlaps)


class RatingsRBM(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts ratings, with one RBM for each user over the items that they rated.

    All users share the weights, so a missing rating contributes nothing. See Salakhutdinov, Mnih
    and Hinton (2007), doi:10.1145/1273496.1273596. Here the visible units are Gaussian, and centred
    on learned biases:

        rating = mean + user bias + item bias + trust sigma sum_k components[k, item] (p_k - 1/2)

    where p_k is the probability that the user's hidden unit k is on, and sigma the scatter of the
    ratings about the biases. A tenth of the ratings is held back once, to choose the trust and the
    length of training. With fewer than 200 ratings, only the biases are used.

    Args:
        random_state: Seeds the training and the choice of held-back ratings.
        n_components: The number of hidden units. With 0, only the biases are used.
        max_iter: The most passes over the ratings.
        l2: The penalty on each item's weights.

    Attributes:
        users_: The index of each known user, by id.
        items_: The index of each known item, by id.
        components_: The weights, shape (n_components, items).
        trust_: The factor, from 0 to 1.5, on what the hidden units add.
        n_iter_: The number of passes that was chosen, which is 0 if only the biases are used.
    """

    def __init__(
        self,
        random_state: RandomStateLike = None,
        *,
        n_components: int = 16,
        max_iter: int = 300,
        l2: float = 4.0,
    ) -> None:
        self.random_state = random_state
        self.n_components = n_components
        self.max_iter = max_iter
        self.l2 = l2

    def _read_pairs(self, X: ArrayLike, reset: bool) -> Array:
        # As objects, a number beside a string stays a number.
        given = np.asarray(X, dtype=object) if isinstance(X, list | tuple) else X
        ids = validate_data(self, given, reset=reset, dtype=object, ensure_all_finite=False)
        return _checked_pairs(ids)

    def _numbered(self, pairs: Array) -> Array:
        """Replace ids by indices, and unknown ids by -1."""
        users = [self.users_.get(user, -1) for user in pairs[:, 0]]
        items = [self.items_.get(item, -1) for item in pairs[:, 1]]
        return np.column_stack([users, items]).astype(int)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on known ratings.

        Args:
            X: Rows of (user, item). An id may be any hashable value.
            y: The ratings, one number for each pair. NaN is no rating, and repeats are averaged.

        Returns:
            The estimator itself.

        Raises:
            ValueError: If the shapes do not match, an id is missing, or there are no ratings.
        """
        components = checks.integer("n_components", self.n_components)
        l2 = checks.non_negative("l2", self.l2)
        ids, values = _with_ratings(self._read_pairs(X, reset=True), y)
        self.users_ = _index_by_id(ids[:, 0])
        self.items_ = _index_by_id(ids[:, 1])
        numbered, pair_of_rating = np.unique(self._numbered(ids), axis=0, return_inverse=True)
        values = np.bincount(pair_of_rating.ravel(), values) / np.bincount(pair_of_rating.ravel())
        sizes = (len(self.users_), len(self.items_))
        rng = generator(self.random_state)

        self.n_iter_ = 0
        self.trust_ = 0.0
        if components and len(values) >= _FEWEST_TO_VALIDATE:
            held = rng.permutation(len(values)) % 10 == 0
            trial = _Tastes(numbered[~held], values[~held], sizes, components, rng)
            self.n_iter_, self.trust_ = self._validate(trial, numbered[held], values[held], l2)
        self._tastes = _Tastes(numbered, values, sizes, components, rng)
        self._range = (values.min(), values.max())
        epochs = itertools.islice(self._tastes.epochs(l2), self.n_iter_)
        for _ in progress(epochs, "training", self.n_iter_):
            pass
        self.components_ = self._tastes.weights[:-1].T
        return self

    def _validate(
        self, trial: _Tastes, pairs: Array, ratings: Array, l2: float
    ) -> tuple[int, float]:
        """Return the number of passes, and the trust, that predict held-back ratings best."""
        max_epochs = checks.integer("max_iter", self.max_iter, 1)
        residuals = ratings - trial.biases.predict(pairs)
        best = _Checkpoint(gain=0.0, epoch=0, trust=0.0)
        for epoch in progress(itertools.islice(trial.epochs(l2), max_epochs), "validating"):
            if epoch % _CHECK_EVERY and epoch < max_epochs:
                continue
            tastes = trial.tastes(pairs)
            # One standard error is taken off, so that luck earns no trust.
            agreement = max(0.0, float(tastes @ residuals - np.linalg.norm(tastes * residuals)))
            trust = min(1.5, agreement / (float(tastes @ tastes) + 1e-300))
            if trust:
                best = max(best, _Checkpoint(trust * agreement, epoch, trust))
            if epoch - max(best.epoch, 4 * _CHECK_EVERY) >= _PATIENCE * _CHECK_EVERY:
                break
        return best.epoch, best.trust

    def _predict(self, numbered: Array) -> Array:
        return np.asarray(
            self._tastes.biases.predict(numbered) + self.trust_ * self._tastes.tastes(numbered)
        )

    def predict(self, X: ArrayLike) -> Array:
        """Predict ratings.

        Args:
            X: Rows of (user, item). An unknown id gets the bias expected of a newcomer.

        Returns:
            The expected rating of each pair, clipped to the range seen in training.
        """
        check_is_fitted(self)
        ratings = self._predict(self._numbered(self._read_pairs(X, reset=False)))
        return np.asarray(np.clip(ratings, *self._range))

    def recommend(self, user: Hashable, count: int = 10) -> list[Any]:
        """Rank the items that a user has not rated.

        Args:
            user: The user's id. For an unknown one, the items' biases decide.
            count: The most items to return.

        Returns:
            The items' ids, from the highest predicted rating down.
        """
        check_is_fitted(self)
        row = self.users_.get(user, -1)
        rated = self._tastes.residuals[[row]].indices
        unrated = np.setdiff1d(np.arange(len(self.items_)), rated)
        scores = self._predict(np.column_stack([np.full(len(unrated), row), unrated]))
        best = np.argsort(-scores, kind="stable")[: checks.integer("count", count, 1)]
        ids = list(self.items_)
        return [ids[item] for item in unrated[best]]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Compute R^2 on the pairs that have a rating.

        Args:
            X: Rows of (user, item).
            y: Their ratings. NaN is no rating.
            sample_weight: A weight for each.
        """
        predicted = self.predict(X)
        rows, ratings = _with_ratings(np.arange(len(predicted)), y)
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(r2_score(ratings, predicted[rows], sample_weight=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        # scikit-learn's test data never repeat an id, which leaves nothing to learn.
        tags.regressor_tags.poor_score = True
        return tags


def _index_by_id(ids: Array) -> dict[Hashable, int]:
    return {name: index for index, name in enumerate(dict.fromkeys(ids))}


def _with_ratings(pairs: Array, ratings: ArrayLike) -> tuple[Array, Array]:
    """Return the pairs that have a rating, and those ratings."""
    values = column_or_1d(ratings, dtype=float, warn=True)
    if len(values) != len(pairs):
        raise ValueError(
            f"y must have one value for each of the {len(pairs)} pairs, not {len(values)}"
        )
    is_rated = ~np.isnan(values)
    if not is_rated.any():
        raise ValueError("there are no ratings")
    return pairs[is_rated], checks.real_array("y", values[is_rated])


def _checked_pairs(ids: Array) -> Array:
    if ids.shape[1] != 2:
        raise ValueError(f"X must be rows of (user, item), but has {ids.shape[1]} feature(s)")
    if any(name in (None, np.inf) or name != name for name in ids.flat):
        raise ValueError("X has a missing id: None, NaN or inf")
    return ids
