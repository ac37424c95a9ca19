"""The Hopfield network."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._runtime import Array, ConvergenceError, checks, progress
from ..core import QBM, require_classical
from ..models import boltzmann_machine
from .units import generator, read_units


def _hebb(spins: Array) -> Array:
    return np.asarray(spins.T @ spins / spins.shape[1])


def _storkey(spins: Array) -> Array:
    n = spins.shape[1]
    weights = np.zeros((n, n))
    for pattern in progress(spins, "storing"):
        # The field on i from all units but i and j is fields[i] - weights[i, j] pattern[j].
        crosstalk = np.outer(pattern, weights @ pattern)
        weights += (np.outer(pattern, pattern) - crosstalk - crosstalk.T + 2 * weights) / n
        np.fill_diagonal(weights, 0)
    return weights


def _projection(spins: Array) -> Array:
    weights = np.linalg.pinv(spins) @ spins
    return np.asarray((weights + weights.T) / 2)


_RULES = {"hebb": _hebb, "storkey": _storkey, "pseudo-inverse": _projection}


class Hopfield(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """An associative memory, with the energy offset - fields.s - s.weights.s / 2 for s = 1 - 2x.

    Args:
        rule: "hebb", "storkey" or "pseudo-inverse".
        max_iter: The most sweeps of a recall.
        random_state: Seeds the order of the updates.

    Attributes:
        weights_: Symmetric, with a zero diagonal.
        fields_: Zero, unless the network came from a model.
        offset_: The same.
    """

    def __init__(
        self, rule: str = "hebb", *, max_iter: int = 1000, random_state: Any = None
    ) -> None:
        self.rule, self.max_iter, self.random_state = rule, max_iter, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Store the rows of X, which are patterns of 0 and 1."""
        checks.choice("rule", self.rule, tuple(_RULES))
        self.weights_ = _RULES[self.rule](1 - 2 * read_units(self, X, fitting=True, bits=True))
        np.fill_diagonal(self.weights_, 0)
        self.fields_, self.offset_, self.n_iter_ = np.zeros(len(self.weights_)), 0.0, 1
        return self

    def energy(self, X: Any) -> Array:
        """Return the energy of each row."""
        spins = 1 - 2 * read_units(self, X, bits=True)
        return np.asarray(
            self.offset_ - (spins * (self.fields_ + spins @ self.weights_ / 2)).sum(axis=1)
        )

    def recall(self, X: Any) -> Array:
        """Update one unit at a time until each row is a local minimum. NaN is an unknown unit."""
        spins, rng = (
            np.nan_to_num(1 - 2 * read_units(self, X, bits=True, missing=True)),
            generator(self.random_state),
        )
        moving, tie = np.arange(len(spins)), 1e-12 * np.abs(self.weights_).max()
        for _ in range(checks.integer("max_iter", self.max_iter, 1)):
            rows = spins[moving]
            for unit in rng.permutation(len(self.weights_)):
                field = rows @ self.weights_[unit] + self.fields_[unit]
                rows[:, unit] = np.where(
                    np.abs(field) > tie, np.sign(field), np.where(rows[:, unit] < 0, -1, 1)
                )
            changed = (rows != spins[moving]).any(axis=1)
            spins[moving], moving = rows, moving[changed]
            if len(moving) == 0:
                return np.asarray(spins < 0, dtype=int)
        raise ConvergenceError(
            f"{len(moving)} rows still move after {self.max_iter} sweeps", (spins < 0).astype(int)
        )

    def transform(self, X: Any) -> Array:
        """The same as `recall`."""
        return self.recall(X)

    def to_qbm(self, beta: float = 1.0) -> QBM:
        """Return the model whose Hamiltonian is this energy."""
        check_is_fitted(self)
        model = boltzmann_machine(self.fields_, self.weights_)
        return QBM(model.h, model.edges, model.w, -self.offset_).with_beta(beta)

    @classmethod
    def from_qbm(cls, model: QBM) -> Self:
        """Return the network whose energy is -K, for a model of Z terms."""
        require_classical(model)
        network, upper = cls(), np.zeros((model.num_qubits,) * 2)
        upper[tuple(model.edges.T)] = model.w[:, 2, 2]
        network.weights_, network.fields_, network.offset_ = (
            upper + upper.T,
            model.h[:, 2].copy(),
            -model.offset,
        )
        network.n_features_in_ = model.num_qubits
        return network

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        tags.input_tags.positive_only = True
        return tags
