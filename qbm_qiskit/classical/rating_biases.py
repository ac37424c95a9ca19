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
        self.mean, total = float(ratings.mean()), float(ratings.var()) + 1e-12
        counts = [
            np.bincount(ids, minlength=size + 1) for ids, size in zip(pairs.T, sizes, strict=True)
        ]
        self.tables, doubts = [np.zeros(len(c)) for c in counts], [np.zeros(len(c)) for c in counts]
        spreads, variance = [total / 4] * 2, total
        for _ in range(_ROUNDS):
            for side, (ids, count) in enumerate(zip(pairs.T, counts, strict=True)):
                rest = ratings - self.mean - self.tables[1 - side][pairs[:, 1 - side]]
                precision, pull = count / variance, np.bincount(ids, rest, len(count)) / variance
                trust = 1 / (1 + precision * spreads[side])
                features = np.column_stack([np.ones(len(count)), np.log(np.maximum(count, 1))])
                slopes = np.linalg.solve(
                    features.T * (precision * trust) @ features + 20 / total * np.eye(2),
                    features.T @ (pull * trust),
                )
                trend, doubts[side] = features @ slopes, spreads[side] * trust
                self.tables[side] = trend * trust + doubts[side] * pull
                spreads[side] = float(
                    np.mean(((self.tables[side] - trend) ** 2 + doubts[side])[count > 0])
                )
            squares = (
                (ratings - self.predict(pairs)) ** 2
                + doubts[0][pairs[:, 0]]
                + doubts[1][pairs[:, 1]]
            )
            variance = float(squares.mean()) + 1e-6 * total
        self.noise = variance**0.5

    def predict(self, pairs: Array) -> Array:
        """Return the rating of each (user, item), where -1 stands for an unknown id."""
        return np.asarray(self.mean + self.tables[0][pairs[:, 0]] + self.tables[1][pairs[:, 1]])
