"""Independent bits, which any model of correlated data has to beat."""

from __future__ import annotations

import numpy as np
from scipy import special

from .._runtime import Array, ConvergenceError
from .data import Data

# Chance alone gives a pair about sqrt(2 ln pairs) standard errors.
_SIGNIFICANT = 6.0


def independent_score(data: Data, outputs: Array) -> float:
    """Return the mean log-likelihood of these columns under their own independent rates."""
    rates = (data.frequencies @ data.rows[:, outputs]).clip(0, 1)
    return -float((special.entr(rates) + special.entr(1 - rates)).sum())


def _promised_gain(data: Data, pairs: Array) -> float:
    """Return the mutual information of the most correlated of these pairs, if it is significant."""
    rates = data.frequencies @ data.rows
    both = ((data.rows.T * data.frequencies) @ data.rows)[tuple(pairs.T)]
    first, second = rates[pairs.T]
    joint = np.array([both, first - both, second - both, 1 - first - second + both]).clip(0)
    alone = np.array([first, 1 - first, second, 1 - second]).clip(0)
    information = (special.entr(alone).sum(axis=0) - special.entr(joint).sum(axis=0)).max(initial=0)
    is_significant = information > max(_SIGNIFICANT**2 / 2 / data.shots, 1e-4)
    return float(information) if is_significant else 0.0


def require_better_than_independent(
    data: Data, outputs: Array, pairs: Array, score: float, error: float, trained: object
) -> None:
    """Refuse a model that gains nothing, although it could correlate some of these `pairs`.

    Raises:
        ConvergenceError: Its `last_iterate` is what was `trained`.
    """
    baseline = independent_score(data, outputs)
    promised = _promised_gain(data, pairs)
    if promised and not score + 3 * error > baseline + promised / 10:
        raise ConvergenceError(
            f"training ended at a log-likelihood of {score:.4g} on correlated data, where "
            f"independent bits have {baseline:.4g}",
            trained,
            advice="try the default options or another seed",
        )
