"""Error bars by the jackknife, for any smooth function of means."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._runtime import Array

# How many groups a measurement cuts its shots into.
JACKKNIFE_GROUPS = 200


def jackknife_means(sums: Array, sizes: Array) -> Array:
    """Return the mean of all samples, followed by the means without each group of them.

    Args:
        sums: The sum over each group, with the groups along the first axis.
        sizes: The number of samples in each group.
    """
    total = sums.sum(axis=0, keepdims=True)
    counts = np.append(sizes.sum(), sizes.sum() - sizes)
    means: Array = (np.concatenate([total, total - sums]).T / counts).T
    return means


def jackknife_error(values: Array) -> Any:
    """Return the standard error of `values[0]`, from a function of each `jackknife_means` row."""
    return np.sqrt((len(values) - 2) * values[1:].var(axis=0))


def jackknife_shifts(values: Array) -> Array:
    """Return a row for each group, such that their squares add up to that of `jackknife_error`."""
    groups = len(values) - 1
    return np.asarray((values[1:] - values[1:].mean(axis=0)) * np.sqrt((groups - 1) / groups))


def group_starts(count: int, most_groups: int) -> Array:
    """Cut `count` samples into nearly equal groups, and return the first sample of each."""
    groups = min(most_groups, count)
    return -(-np.arange(groups) * count // groups)


def systematic_draws(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Draw indices, in random order, each as nearly as can be in proportion to its weight."""
    marks = (np.arange(count) + rng.random()) / count
    return rng.permutation(np.searchsorted(np.cumsum(weights)[:-1], marks))
