"""The Hopfield network."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._runtime import Array, ConvergenceError, checks, progress
from ..core import QBM, require_classical
from ..models import boltzmann_machine
from .units import RandomStateLike, generator, read_units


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
    """An associative memory, which stores patterns as minima of an energy.

        E(s) = offset - fields.s - s.weights.s / 2,    s = 1 - 2x

    See Hopfield (1982), doi:10.1073/pnas.79.8.2554.

    Args:
        rule: How patterns set the weights. "hebb" sums s s^T / n over the patterns of n units.
            "storkey" also subtracts the crosstalk of earlier patterns (Storkey 1997,
            doi:10.1007/BFb0020196). "pseudo-inverse" projects onto the span of the patterns
            (Kanter and Sompolinsky 1987, doi:10.1103/PhysRevA.35.380).
        max_iter: The most sweeps of a recall.
        random_state: Seeds the order of the updates.

    Attributes:
        weights_: The couplings, shape (n, n), symmetric and with a zero diagonal.
        fields_: The fields, shape (n,). Zero, unless the network came from a model.
        offset_: The constant in the energy. Zero, unless the network came from a model.
    """

    def __init__(
        self, rule: str = "hebb", *, max_iter: int = 1000, random_state: RandomStateLike = None
    ) -> None:
        self.rule = rule
        self.max_iter = max_iter
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Store patterns, in place of any earlier ones.

        Args:
            X: Zeros and ones, shape (patterns, units).
            y: Ignored.

        Returns:
            The network itself.

        Raises:
            ValueError: If X holds other values, or the rule is unknown.
        """
        checks.choice("rule", self.rule, tuple(_RULES))
        spins = 1 - 2 * read_units(self, X, fitting=True, bits=True)
        self.weights_ = _RULES[self.rule](spins)
        np.fill_diagonal(self.weights_, 0)
        self.fields_ = np.zeros(len(self.weights_))
        self.offset_ = 0.0
        self.n_iter_ = 1
        return self

    def energy(self, X: ArrayLike) -> Array:
        """Compute the energy of states.

        Args:
            X: Zeros and ones, shape (rows, units).

        Returns:
            E(s) for each row.
        """
        spins = 1 - 2 * read_units(self, X, bits=True)
        terms = spins * (self.fields_ + spins @ self.weights_ / 2)
        return np.asarray(self.offset_ - terms.sum(axis=1))

    def recall(self, X: ArrayLike) -> Array:
        """Align one unit at a time with its field, until each row is a local minimum of the energy.

        Args:
            X: Zeros and ones, shape (rows, units). NaN marks an unknown unit.

        Returns:
            The minima, as zeros and ones of the same shape.

        Raises:
            ConvergenceError: If a row still changes after `max_iter` sweeps.
        """
        spins = np.nan_to_num(1 - 2 * read_units(self, X, bits=True, missing=True))
        rng = generator(self.random_state)
        moving = np.arange(len(spins))
        # A field that is only rounding error must not flip a unit back and forth.
        negligible = 1e-12 * np.abs(self.weights_).max()

        def aligned(current: Array, fields: Array) -> Array:
            return np.where(np.where(np.abs(fields) > negligible, fields, current) < 0, -1.0, 1.0)

        for _ in range(checks.integer("max_iter", self.max_iter, 1)):
            rows = spins[moving]
            for unit in rng.permutation(len(self.weights_)):
                field = rows @ self.weights_[unit] + self.fields_[unit]
                rows[:, unit] = aligned(rows[:, unit], field)
            spins[moving] = rows
            moving = moving[
                (aligned(rows, rows @ self.weights_ + self.fields_) != rows).any(axis=1)
            ]
            if len(moving) == 0:
                return np.asarray(spins < 0, dtype=int)
        raise ConvergenceError(
            f"{len(moving)} rows still move after {self.max_iter} sweeps", (spins < 0).astype(int)
        )

    def transform(self, X: ArrayLike) -> Array:
        """Do as `recall`, under the name that scikit-learn's pipelines call.

        Args:
            X: Zeros and ones, shape (rows, units). NaN marks an unknown unit.

        Returns:
            The recalled rows.
        """
        return self.recall(X)

    def to_qbm(self, beta: float = 1.0) -> QBM:
        """Convert the network to a model of Z terms, with Z = s.

        Args:
            beta: The inverse temperature.

        Returns:
            The model whose Hamiltonian is the network's energy.
        """
        check_is_fitted(self)
        model = boltzmann_machine(self.fields_, self.weights_)
        return QBM(model.h, model.edges, model.w, -self.offset_).with_beta(beta)

    @classmethod
    def from_qbm(cls, model: QBM) -> Self:
        """Convert a model of Z terms to a network, with s = Z.

        Args:
            model: A model with only Z fields and ZZ couplings.

        Returns:
            A fitted network whose energy is -K, which is beta H.

        Raises:
            UnsupportedError: If the model has X or Y terms, or terms on three or more qubits.
        """
        require_classical(model)
        upper = np.zeros((model.num_qubits, model.num_qubits))
        upper[tuple(model.edges.T)] = model.w[:, 2, 2]
        network = cls()
        network.weights_ = upper + upper.T
        network.fields_ = model.h[:, 2].copy()
        network.offset_ = -model.offset
        network.n_features_in_ = model.num_qubits
        return network

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        tags.input_tags.positive_only = True
        return tags
