"""Ratings as a mean plus a bias for each user and each item, with every shrinkage learned."""

from __future__ import annotations

import numpy as np

from .._runtime import Array

_ROUNDS = 25


class Biases:
    """Fitted by variational Bayes. A bias is drawn towards a trend in the log of its count.

    Attributes:
        tables: The users' and the items' biases. The last entry serves an id with no ratings.
        noise: The standard deviation of the residuals.
    """

    def __init__(self, pairs: Array, ratings: Array, sizes: tuple[int, int]) -> None:
        self.mean = float(ratings.mean())
        total_variance = float(ratings.var()) + 1e-12
        counts = [
            np.bincount(ids, minlength=size + 1) for ids, size in zip(pairs.T, sizes, strict=True)
        ]
        self.tables = [np.zeros(len(count)) for count in counts]
        posterior_variances = [np.zeros(len(count)) for count in counts]
        prior_variances = [total_variance / 4] * 2
        noise_variance = total_variance
        ridge = 20 / total_variance * np.eye(2)
        for _ in range(_ROUNDS):
            for side, (ids, count) in enumerate(zip(pairs.T, counts, strict=True)):
                other = 1 - side
                residuals = ratings - self.mean - self.tables[other][pairs[:, other]]
                precision = count / noise_variance
                evidence = np.bincount(ids, residuals, len(count)) / noise_variance
                shrinkage = 1 / (1 + precision * prior_variances[side])
                features = np.column_stack([np.ones(len(count)), np.log(np.maximum(count, 1))])
                normal_matrix = features.T * (precision * shrinkage) @ features + ridge
                slopes = np.linalg.solve(normal_matrix, features.T @ (evidence * shrinkage))
                trend = features @ slopes
                posterior_variances[side] = prior_variances[side] * shrinkage
                self.tables[side] = trend * shrinkage + posterior_variances[side] * evidence
                scatter = (self.tables[side] - trend) ** 2 + posterior_variances[side]
                prior_variances[side] = float(np.mean(scatter[count > 0]))
            squared_errors = (
                (ratings - self.predict(pairs)) ** 2
                + posterior_variances[0][pairs[:, 0]]
                + posterior_variances[1][pairs[:, 1]]
            )
            noise_variance = float(squared_errors.mean()) + 1e-6 * total_variance
        self.noise = noise_variance**0.5

    def predict(self, pairs: Array) -> Array:
        """Return the rating of each (user, item), where -1 stands for an unknown id."""
        return np.asarray(self.mean + self.tables[0][pairs[:, 0]] + self.tables[1][pairs[:, 1]])
