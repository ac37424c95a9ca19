"""Collaborative filtering with a restricted Boltzmann machine."""

from __future__ import annotations

import itertools
from collections.abc import Hashable, Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .._numerics import Adam, slices
from .._runtime import Array, checks, progress
from .rating_biases import Biases
from .units import bernoulli, generator

_RATINGS_PER_UPDATE = 50_000
_CHECK_EVERY, _PATIENCE = 10, 6
_FEWEST_TO_VALIDATE = 200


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
        self.biases, self._rng = Biases(pairs, ratings, sizes), rng
        residuals = (ratings - self.biases.predict(pairs)) / self.biases.noise
        # The spare last user and item have no ratings, and stand for unknown ids.
        self.residuals = sparse.csr_array((residuals, pairs.T), shape=(sizes[0] + 1, sizes[1] + 1))
        self.weights = rng.normal(0, 0.01, (sizes[1] + 1, components))
        self.weights[np.bincount(pairs[:, 1], minlength=sizes[1] + 1) == 0] = 0

    def epochs(self, l2: float) -> Iterator[int]:
        """Train by contrastive divergence, yielding the count after each pass."""
        rng, optimizer, users = self._rng, Adam(self.weights.shape, 0.8), self.residuals.shape[0]
        batches = slices(users, max(1, users * _RATINGS_PER_UPDATE // self.residuals.nnz))
        for epoch in itertools.count(1):
            order = rng.permutation(users)
            for rows in batches:
                data = self.residuals[order[rows]]
                hidden, owner = (
                    expit(data @ self.weights),
                    np.repeat(np.arange(data.shape[0]), np.diff(data.indptr)),
                )
                dream = data.copy()
                dream.data = np.einsum(
                    "rk,rk->r", (bernoulli(hidden, rng) - 0.5)[owner], self.weights[data.indices]
                )
                dream.data += rng.normal(size=data.nnz)
                gradient = data.T @ (hidden - 0.5) - dream.T @ (expit(dream @ self.weights) - 0.5)
                self.weights += 0.01 * optimizer.direction(
                    gradient - l2 / len(batches) * self.weights
                )
            yield epoch

    def tastes(self, pairs: Array) -> Array:
        """Return what the hidden units add to the biases."""
        users, which = np.unique(pairs[:, 0], return_inverse=True)
        hidden = expit(self.residuals[users] @ self.weights) - 0.5
        return np.asarray(
            self.biases.noise * np.einsum("rk,rk->r", hidden[which], self.weights[pairs[:, 1]])
        )


class RatingsRBM(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Predicts ratings, after Salakhutdinov, Mnih and Hinton: a missing rating is no unit at all.

    The visible units are Gaussian, centred on user and item biases. A tenth of the ratings is held
    back once, to choose how long to train and how far to trust the hidden units.

    Args:
        random_state: Seeds everything.
        n_components: The number of hidden units. 0 leaves the biases alone.
        max_iter: The most passes over the ratings.
        l2: The penalty on each item's weights.

    Attributes:
        users_: The known users, each with its row.
        items_: The known items, likewise.
        components_: The weights, shape (n_components, items).
        trust_: The factor, from 0 up, on what the hidden units add.
    """

    def __init__(
        self,
        random_state: Any = None,
        *,
        n_components: int = 16,
        max_iter: int = 300,
        l2: float = 4.0,
    ) -> None:
        self.random_state, self.n_components, self.max_iter, self.l2 = (
            random_state,
            n_components,
            max_iter,
            l2,
        )

    def _numbered(self, pairs: Array) -> Array:
        tables = self.users_, self.items_
        return np.column_stack(
            [
                [table.get(name, -1) for name in names]
                for table, names in zip(tables, pairs.T, strict=True)
            ]
        ).astype(int)

    def fit(self, pairs: Any, ratings: Any) -> Self:
        """Train on (user, item) ids and ratings. NaN is no rating, and repeats are averaged."""
        components, l2 = (
            checks.integer("n_components", self.n_components),
            checks.non_negative("l2", self.l2),
        )
        pairs, values = _read_pairs(pairs), np.asarray(ratings, dtype=float)
        if values.shape != (len(pairs),):
            raise ValueError(
                f"ratings must have one value for each of the {len(pairs)} pairs, "
                f"not shape {values.shape}"
            )
        pairs, values = (
            pairs[~np.isnan(values)],
            checks.real_array("ratings", values[~np.isnan(values)]),
        )
        if len(values) == 0:
            raise ValueError("there are no ratings")
        self.users_, self.items_ = (
            {name: row for row, name in enumerate(dict.fromkeys(names))} for names in pairs.T
        )
        numbered, which = np.unique(self._numbered(pairs), axis=0, return_inverse=True)
        values = np.bincount(which.ravel(), values) / np.bincount(which.ravel())
        sizes, rng = (len(self.users_), len(self.items_)), generator(self.random_state)

        self.n_iter_, self.trust_ = 0, 0.0
        if components and len(values) >= _FEWEST_TO_VALIDATE:
            held = rng.permutation(len(values)) % 10 == 0
            trial = _Tastes(numbered[~held], values[~held], sizes, components, rng)
            self.n_iter_, self.trust_ = self._validate(trial, numbered[held], values[held], l2)
        self._tastes, self._range = (
            _Tastes(numbered, values, sizes, components, rng),
            (values.min(), values.max()),
        )
        for _ in progress(
            itertools.islice(self._tastes.epochs(l2), self.n_iter_), "training", self.n_iter_
        ):
            pass
        self.components_ = self._tastes.weights[:-1].T
        return self

    def _validate(
        self, trial: _Tastes, pairs: Array, ratings: Array, l2: float
    ) -> tuple[int, float]:
        """Return the number of passes, and the trust, that predict held-back ratings best."""
        misses, best = ratings - trial.biases.predict(pairs), (0.0, 0, 0.0)
        for epoch in progress(
            itertools.islice(trial.epochs(l2), checks.integer("max_iter", self.max_iter, 1)),
            "validating",
        ):
            if epoch % _CHECK_EVERY == 0 or epoch == self.max_iter:
                tastes = trial.tastes(pairs)
                # One standard error is taken off, so that luck earns no trust.
                agreement = max(0.0, float(tastes @ misses - np.linalg.norm(tastes * misses)))
                trust = min(1.5, agreement / (float(tastes @ tastes) + 1e-300))
                best = max(best, (trust * agreement, epoch, trust)) if trust else best
                if epoch - max(best[1], 4 * _CHECK_EVERY) >= _PATIENCE * _CHECK_EVERY:
                    break
        return best[1:]

    def _predict(self, numbered: Array) -> Array:
        return np.asarray(
            self._tastes.biases.predict(numbered) + self.trust_ * self._tastes.tastes(numbered)
        )

    def predict(self, pairs: Any) -> Array:
        """Return the expected rating of each (user, item). An unknown id gets a newcomer's bias."""
        check_is_fitted(self)
        return np.asarray(np.clip(self._predict(self._numbered(_read_pairs(pairs))), *self._range))

    def recommend(self, user: Hashable, count: int = 10) -> list[Any]:
        """Return the items that the user has not rated, best first."""
        check_is_fitted(self)
        row = self.users_.get(user, -1)
        items = np.setdiff1d(np.arange(len(self.items_)), self._tastes.residuals[[row]].indices)
        scores = self._predict(np.column_stack([np.full(len(items), row), items]))
        names = list(self.items_)
        return [
            names[item]
            for item in items[
                np.argsort(-scores, kind="stable")[: checks.integer("count", count, 1)]
            ]
        ]


def _read_pairs(pairs: Any) -> Array:
    # As objects, a number beside a string stays a number.
    array = np.asarray(pairs, dtype=object)
    if array.ndim != 2 or array.shape[1] != 2:
        raise ValueError(f"pairs must be rows of (user, item), not of shape {array.shape}")
    if any(name is None or name != name for name in array.flat):
        raise ValueError("pairs has a missing id")
    return array
