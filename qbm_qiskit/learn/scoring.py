"""The mean log-likelihood of data, with its errors."""

from __future__ import annotations

import math
from typing import Self

import numpy as np

from .._runtime import Array
from .data import Data, distinct_rows
from .sources import Source


class Score(float):
    """A mean log-likelihood: a float that also knows its errors.

    Attributes:
        standard_error: That of the computation, which is 0 if it was exact.
        data_error: That of the mean over a finite number of samples.
    """

    standard_error: float
    data_error: float

    def __new__(cls, value: float, standard_error: float = 0.0, data_error: float = 0.0) -> Self:
        score = super().__new__(cls, value)
        score.standard_error = standard_error
        score.data_error = data_error
        return score


def log_likelihood(source: Source, data: Data, axes: Array, inputs: Array) -> Score:
    """Return the mean ln P(each row | its bits on `inputs`), for rows on the first qubits."""
    axes = np.broadcast_to(axes, data.rows.shape)
    inputs = np.sort(inputs)
    joint = source.log_sums(np.arange(data.rows.shape[1]), data.rows, axes)
    # Rows that agree on the inputs, in bits and in bases, share their normalisation.
    letters = axes[:, inputs]
    places = distinct_rows(np.hstack([data.rows[:, inputs], letters == 0, letters == 1]))[1]
    first = np.unique(places, return_index=True)[1]
    given = source.log_sums(inputs, data.rows[first][:, inputs], letters[first])

    weights = data.frequencies
    logs = joint.logs - given.logs[places]
    mean = float(weights @ logs)
    variance = weights**2 @ joint.variances + np.bincount(places, weights) ** 2 @ given.variances
    error = math.hypot(math.sqrt(variance), joint.shared_error, given.shared_error)
    return Score(mean, error, math.sqrt(weights @ (logs - mean) ** 2 / data.shots))
