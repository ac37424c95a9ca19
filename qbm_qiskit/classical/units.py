"""What the machines of 0/1 units share: checking data, and annealed importance sampling."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._numerics import annealing
from .._runtime import Array
from ..learn import read_samples, require_better_than_independent

# Data as a user gives them, and as `read_units` returns them.
MatrixLike: TypeAlias = ArrayLike | sparse.sparray | sparse.spmatrix
Matrix: TypeAlias = Array | sparse.csr_array
RandomStateLike: TypeAlias = int | np.random.RandomState | None

# The TAP equations hold only for weak couplings, and training would otherwise leave those.
TAP_PENALTY = 0.01
_ANNEALED_CHAINS = 200
# Scaling data in single precision can leave this much outside [0, 1].
_ROUNDING = 1e-6


class LogPartition(NamedTuple):
    """The logarithm of a partition function.

    Attributes:
        value: ln Z.
        standard_error: That of `value`, or 0 if the sum was exact.
    """

    value: float
    standard_error: float


def read_units(
    estimator: BaseEstimator,
    X: MatrixLike,
    *,
    fitting: bool = False,
    bits: bool = False,
    missing: bool = False,
    accept_sparse: bool = False,
) -> Matrix:
    """Check data by scikit-learn's rules, and that it lies in [0, 1] or is all `bits`."""
    if not fitting:
        check_is_fitted(estimator)
    data = validate_data(
        estimator,
        X,
        reset=fitting,
        dtype=np.float64,
        accept_sparse="csr" if accept_sparse else False,
        ensure_all_finite="allow-nan" if missing else True,
    )
    if sparse.issparse(data):
        data = sparse.csr_array(data, copy=not data.has_canonical_format)
        data.sum_duplicates()
    values = stored_values(data)
    wrong = (values < -_ROUNDING) | (values > 1 + _ROUNDING)
    if bits:
        wrong |= (values > _ROUNDING) & (values < 1 - _ROUNDING)
    if wrong.any():
        rule = "hold only 0 and 1" if bits else "lie in [0, 1]"
        raise ValueError(f"X must {rule}, but has {values[wrong][0]:.9g}; scale or binarise it")
    if ((values < 0) | (values > 1)).any() or (bits and not is_binary(data)):
        data = data.copy()
        stored_values(data)[...] = values.round() if bits else values.clip(0, 1)
    return data


def stored_values(X: Matrix) -> Array:
    """Return a dense array itself, or the stored entries of a sparse one, without a copy."""
    return X if isinstance(X, np.ndarray) else X.data


def as_dense(X: Matrix) -> Array:
    """Return a dense array itself, or a dense copy of a sparse one."""
    return X if isinstance(X, np.ndarray) else X.toarray()


def generator(random_state: RandomStateLike) -> np.random.Generator:
    """Return a NumPy generator for any of scikit-learn's kinds of `random_state`."""
    return np.random.default_rng(check_random_state(random_state).randint(2**31, size=4))


def logistic(x: Array) -> Array:
    """Return 1 / (1 + e^-x), several times as fast as SciPy's `expit`."""
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-x)))


def softplus(x: Array) -> Array:
    """Return ln(1 + e^x)."""
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def bernoulli(probabilities: Array, rng: np.random.Generator) -> Array:
    """Draw a 0 or 1 for each probability."""
    return (rng.random(probabilities.shape) < probabilities).astype(float)


def is_binary(X: Matrix) -> bool:
    """Tell whether data, dense or sparse, hold only 0 and 1."""
    values = stored_values(X)
    return bool(((values == 0) | (values == 1)).all())


def base_rates(X: Matrix) -> Array:
    """Return each unit's mean, with half a count added to either side."""
    return np.asarray((np.ravel(X.sum(axis=0)) + 0.5) / (X.shape[0] + 1))


def distinct_rows(X: Array) -> tuple[Array, Array]:
    """Return the distinct rows and their frequencies."""
    packed = np.ascontiguousarray(np.packbits(X > 0, axis=1) if is_binary(X) else X)
    # Rows sort much faster as single strings of bytes.
    keys = packed.view(f"V{packed.strides[0]}").ravel()
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    return X[first], counts / len(X)


def annealed_log_partition(
    target: annealing.Annealable, rng: np.random.Generator, steps: int = 2000
) -> LogPartition:
    """Estimate ln Z by annealed importance sampling, from each phase that can be found."""
    population = annealing.anneal_freely(target, np.ones(target.size), _ANNEALED_CHAINS, steps, rng)
    return LogPartition(population.log_sum, population.error)


def require_useful(
    estimator: BaseEstimator, X: Array, pairs: Array, score: float, error: float
) -> None:
    """Raise a `ConvergenceError` if a machine scores no better than independent units.

    That is only if some of the `pairs`, which it could correlate, are correlated in X.
    """
    data = read_samples("X", X)
    require_better_than_independent(data, np.arange(X.shape[1]), pairs, score, error, estimator)
