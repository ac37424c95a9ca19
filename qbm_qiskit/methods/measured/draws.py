"""Which bit strings a sampler runs, and how much each one counts.

A sampler can run far fewer strings than shots. Where the likely ones are few, all are listed.
Otherwise they are drawn, and weighted so that the products of their bits on the measured qubits
have the distribution's own means (Deville and Sarndal's calibration). Only what those products do
not explain is then noise, and there are enough draws to keep that below the shot noise.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._numerics import JACKKNIFE_GROUPS, group_starts, systematic_draws
from ..._runtime import Array
from ...core import PauliStrings, bit_rows
from ...files import stored_as
from .experiment import Experiment
from .preparation import Distribution, Table

_USUAL_DRAWS = 1000
# Listed strings leave out so much probability.
_NEGLIGIBLE = 1e-5
# Their error bars come from the repeats of each row.
FEWEST_REPEATS = 16
# Uneven weights then add a tenth to the variance of the shots.
_DRAWS_PER_FEATURE = 10
_MOST_FEATURES = 600
# The variance that the draws may add, as a share of the shots'.
_ALLOWED_SHARE = 0.25
# These take 800 MB.
_MOST_ANGLES = 10**8


@stored_as("features")
class Features(NamedTuple):
    """Functions of a bit string whose means are known.

    Attributes:
        supports: The qubits of each product of spins.
        shares: The weights of some sums of spins, whose second to fourth powers follow those.
        means: A row for each jackknife group. Rows differ if the means were sampled.
    """

    supports: PauliStrings
    shares: Array
    means: Array

    @classmethod
    def of(cls, experiment: Experiment, most: int, rng: np.random.Generator) -> Features:
        """Take the supports of the measured strings, and find the means."""
        strings = experiment.strings
        supports, ranks = replace(strings, axes=0 * strings.axes).distinct()
        in_order = np.argsort(np.unique(ranks, return_index=True)[1])
        shares = np.array([order.shares for order in experiment.request.orders])
        shares = shares.reshape(-1, strings.num_qubits)
        features = cls(supports.select(in_order[:most]), shares, np.zeros(0))
        distribution = experiment.gibbs.distribution
        assert distribution is not None
        if isinstance(distribution, Table):
            every = features.at(bit_rows(strings.num_qubits))
            means = np.tile(distribution.probabilities.ravel() @ every, (JACKKNIFE_GROUPS, 1))
        else:
            # Three times the shots that see any one spin.
            pool = distribution.sample(9 * experiment.shots, rng)
            groups = np.split(pool, group_starts(len(pool), JACKKNIFE_GROUPS)[1:])
            means = np.array([features.at(group).mean(axis=0) for group in groups])
        return features._replace(means=means)

    def at(self, bits: Array) -> Array:
        """Return shape (strings, features)."""
        letters = bits[:, self.supports.qubits]
        products = 1 - 2.0 * np.bitwise_xor.reduceat(letters, self.supports.boundaries[:-1], axis=1)
        sums = (1 - 2.0 * bits) @ self.shares.T / np.linalg.norm(self.shares, axis=1)
        return np.hstack([products, sums**2, sums**3, sums**4])

    def _fit(self, bits: Array) -> tuple[Array, Array, Array]:
        """Return the features' average, an orthonormal basis of the rest, and the map onto that."""
        values = self.at(bits)
        average = values.mean(axis=0)
        basis, sizes, axes = np.linalg.svd(values - average, full_matrices=False)
        is_seen = sizes > 1e-6
        return average, basis[:, is_seen], axes[is_seen].T / sizes[is_seen]

    def unexplained(self, bits: Array, values: Array) -> Array:
        """Return the variance of each column of the strings' values that a linear fit leaves."""
        return np.asarray(np.mean(_residuals(values, self._fit(bits)[1]) ** 2, axis=0))

    def group_weights(self, bits: Array, groups: Array) -> Array:
        """Return each string's weight in each jackknife group, given the group that it is in.

        A group's mean is then the weighted mean of all, plus its own share of the noise.
        """
        average, basis, onto_basis = self._fit(bits)
        by_group = 1 / len(bits) + (self.means - average) @ onto_basis @ basis.T
        own = by_group.mean(axis=0) * (groups == np.arange(len(by_group))[:, None])
        return np.asarray(by_group / len(by_group) + _residuals(own.T, basis).T)


def _residuals(values: Array, basis: Array) -> Array:
    """Take the mean and the fit off each column, and allow for the freedom that this used."""
    rest = values - values.mean(axis=0) - basis @ (basis.T @ values)
    return np.asarray(rest * math.sqrt(len(basis) / (len(basis) - 1 - basis.shape[1])))


class Draws(NamedTuple):
    """The strings for a sampler.

    Attributes:
        bits: Shape (settings, strings, n).
        weights: Each string's share, if they were listed.
        features: What drawn ones are weighted by.
        noise_factor: The predicted noise, as a multiple of that with a string for each shot.
    """

    bits: Array
    weights: Array | None = None
    features: Features | None = None
    noise_factor: float = 1.0


def choose_draws(
    experiment: Experiment,
    most: int | None,
    pilot: Callable[[Array], Array] | None,
    rng: np.random.Generator,
) -> Draws:
    """List the strings if they are few, and otherwise draw as many as are needed.

    Args:
        experiment: What they are for.
        most: A limit to their number in each setting.
        pilot: Takes strings to their means of some measured products, if those can be simulated.
        rng: Draws them.
    """
    distribution = experiment.gibbs.distribution
    settings, n = experiment.bases.shape
    shots = experiment.shots
    if distribution is None:
        return Draws(np.zeros((settings, 1, n), dtype=np.uint8), np.ones(1))
    if isinstance(distribution, Table):
        listed = _listed(distribution, min(most or _USUAL_DRAWS, shots // FEWEST_REPEATS))
        if listed is not None:
            return Draws(np.tile(listed[0], (settings, 1, 1)), listed[1])

    angles = settings * experiment.gibbs.num_frames * experiment.templates.most_parameters
    most = min(most or max(_MOST_ANGLES // angles, _USUAL_DRAWS), shots)
    count = most
    features = None
    factor = 1.0
    if shots > min(most, _USUAL_DRAWS):
        features = Features.of(experiment, min(most // _DRAWS_PER_FEATURE, _MOST_FEATURES), rng)
        count = min(max(_USUAL_DRAWS, _DRAWS_PER_FEATURE * features.means.shape[1]), most)
        if pilot is not None:
            trial = _drawn(distribution, count, rng)
            values = pilot(trial)
            of_shot = np.mean(1 - values.mean(axis=0) ** 2) + 1e-12
            unexplained = features.unexplained(trial, values).mean() / of_shot
            count = int(np.clip(unexplained * shots / _ALLOWED_SHARE, count, most))
            within = max(1 - values.var(axis=0).mean() / of_shot, 0)
            unevenness = 1 + features.means.shape[1] / count
            factor = math.sqrt((within + unexplained * shots / count) * unevenness)
    bits = np.array([_drawn(distribution, count, rng) for _ in range(settings)])
    return Draws(bits, None, features, factor)


def _drawn(distribution: Distribution, count: int, rng: np.random.Generator) -> Array:
    if not isinstance(distribution, Table):
        return distribution.sample(count, rng)
    chances = distribution.probabilities
    return bit_rows(chances.ndim).astype(np.uint8)[systematic_draws(chances.ravel(), count, rng)]


def _listed(table: Table, most_rows: int) -> tuple[Array, Array] | None:
    """Give each likely string rows in proportion, and return them with their weights."""
    chances = table.probabilities.ravel()
    order = np.argsort(chances)
    likely = order[np.cumsum(chances[order]) > _NEGLIGIBLE]
    chances = chances[likely] / chances[likely].sum()
    spare = min(most_rows - len(likely), 3 * len(likely))
    if spare < len(likely) / 2:
        return None
    rows = np.ceil(chances * spare - 1e-9).astype(int).clip(1)
    strings = bit_rows(table.probabilities.ndim)[likely].astype(np.uint8)
    return strings.repeat(rows, axis=0), (chances / rows).repeat(rows)
