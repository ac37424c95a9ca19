"""Choosing the axes and the cluster size of typical states, and predicting their bias."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from ...._numerics import JACKKNIFE_GROUPS, slices
from ...._runtime import (
    Array,
    ConvergenceError,
    TooLargeError,
    costs,
    or_refusal,
    single_threaded_blas,
    threaded_map,
)
from ....core import (
    QBM,
    ProductState,
    bit_rows,
    connected_parts,
    coupling_axes,
    edge_layers,
    require_two_local,
)
from ...clusters import ClusterFamily
from ...meanfield import MeanField
from .cluster_tables import LARGEST_CLUSTER, ClusterTables
from .distributions import LARGEST_TABLE, Table
from .heat_bath import HeatBath
from .pair_flips import bit_signs, dense_moments, tilt_rotations, tree_means
from .typical_states import TypicalStates

_SECONDS_FOR_TABLES = 12.0
_SIZE_FOR_AXES = 3
_SETTLED_CHANGE = 2e-4
# What larger clusters would still change, as a share of the last change.
_REMAINDER = 0.6
# Past this change, the next may as well be larger.
_CONVERGED = 0.03
_TRIAL_DRAWS = 10 * JACKKNIFE_GROUPS
_MOST_DRAWS = 200 * JACKKNIFE_GROUPS
_MOMENTS_TO_DRAW = 4e6
_DENSE_UP_TO = 8
_BATCH_ENTRIES = 2**18


class Moments(NamedTuple):
    """Values for each qubit, shape (n, 3), and for each edge, shape (E, 3, 3)."""

    sites: Array
    pairs: Array

    def less(self, other: Moments) -> Moments:
        """Subtract other values."""
        return Moments(self.sites - other.sites, self.pairs - other.pairs)

    @property
    def size(self) -> float:
        """The RMS in which m and the correlations count equally."""
        return float(np.sqrt(np.mean([np.mean(part**2) for part in self if part.size])))


class Predicted(NamedTuple):
    """Typical states, with what the expansion says about them.

    Attributes:
        states: The circuits.
        bias: Their predicted RMS bias, that of the clusters included.
        corrected: Their values less the bias that the form of the circuits causes.
        uncertainty: The change from clusters one smaller, in the values and in psi.
    """

    states: TypicalStates
    bias: float
    corrected: Moments
    uncertainty: float

    @property
    def has_converged(self) -> bool:
        """Whether the expansion can be believed, and so can judge other circuits."""
        return self.uncertainty < _CONVERGED


class _Change(NamedTuple):
    """How far an expansion moves from one size to the next: as an uncertainty, and in psi."""

    uncertainty: float
    log_partition: float


@dataclass(eq=False)
class _Level:
    """The expansion at one size, in the frames of the bits."""

    tables: ClusterTables
    size: int
    rng: np.random.Generator

    def __post_init__(self) -> None:
        self.log_weight = self.tables.log_weight()
        self.tilts = self.tables.tilts()
        self.flips = self.tables.flips()

    @cached_property
    def distribution(self) -> Table | HeatBath:
        n = self.tables.model.num_qubits
        if n > LARGEST_TABLE:
            return HeatBath.settled(self.log_weight, self.tables.log_odds(), self.rng)
        return Table(special.softmax(self.log_weight.at(bit_rows(n).T)).reshape((2,) * n))

    def strings(self, count: int) -> tuple[Array, Array]:
        """Return all strings, or else so many drawn ones, shape (n, strings), and their weights."""
        if isinstance(self.distribution, Table):
            chances = self.distribution.probabilities
            return bit_rows(chances.ndim).T, chances.ravel()
        return self.distribution.sample(count, self.rng).T, np.full(count, 1 / count)

    def log_sum(self) -> tuple[float, float]:
        if isinstance(self.distribution, Table):
            return float(special.logsumexp(self.log_weight.at(self.strings(0)[0]))), 0.0
        return self.distribution.log_sum(self.rng)

    def moments(self, bits: Array, weights: Array, edges: Array, gated: Array) -> Moments:
        """Average the noiseless circuits of these strings, on `edges` that start with the bonds."""
        dense = len(bits) <= _DENSE_UP_TO

        def means(batch: slice) -> tuple[Array, ...]:
            own = bits[:, batch]
            rotations = bit_signs(own)[..., None] * tilt_rotations(self.tilts.at(own))
            flips = self.flips.at(own, gated)
            if not dense:
                return tree_means(rotations, flips, gated, edges, weights[batch])
            each = dense_moments(rotations, flips, edges[gated], edges)
            return tuple(np.tensordot(part, weights[batch], (1, 0)) for part in each)

        width = 2 ** len(bits) * len(bits) if dense else len(bits) + len(edges)
        batches = threaded_map(means, slices(len(weights), max(1, _BATCH_ENTRIES // width)))
        return Moments(*(np.sum(parts, axis=0) for parts in zip(*batches, strict=True)))

    def change_from(self, smaller: _Level) -> _Change:
        """Return how far the values lie from those of smaller clusters, on the same strings."""
        bits, weights = self.strings(_TRIAL_DRAWS)
        logs = smaller.log_weight.at(bits)[0]
        own = self.log_weight.at(bits)[0]
        if isinstance(self.distribution, Table):
            others = special.softmax(logs)
            shift = special.logsumexp(logs) - special.logsumexp(own)
        else:
            # To first order, which stays accurate where the exponential of a sum over n would not.
            shift = (logs - own).mean()
            others = weights * (1 + logs - own - shift)
        edges = self.tables.model.edges
        gated = np.arange(len(edges))
        values = self.moments(bits, weights, edges, gated)
        change = values.less(smaller.moments(bits, others, edges, gated)).size
        # The values saturate when the model is cold, and then only psi shows a divergence.
        return _Change(float(np.hypot(change, shift / len(bits) / 2)), abs(float(shift)))


def _candidate_frames(model: QBM) -> list[Array]:
    """Return frames along the couplings, along the fields, and along each axis."""
    uniform = [np.tile(axis, (model.num_qubits, 1)) for axis in np.eye(3)[::-1]]
    distinct: list[Array] = []
    for axes in (coupling_axes(model), model.h, *uniform):
        frames = ProductState(axes).frames()
        overlaps = (np.abs(np.sum(frames[:, 2] * known[:, 2], axis=1)) for known in distinct)
        if not any(overlap.min() > 0.999 for overlap in overlaps):
            distinct.append(frames)
    return distinct


def _cluster_seconds(model: QBM, family: ClusterFamily) -> list[float]:
    """Predict the work of each cluster size."""
    counts = family.counts(LARGEST_CLUSTER)
    variety = len(np.unique(model.h, axis=0)) * max(1, len(np.unique(model.w, axis=0)))
    is_drawn = model.num_qubits > LARGEST_TABLE
    seconds = []
    for size, count in enumerate(np.cumsum(counts), 1):
        # On a uniform lattice a cluster recurs at nearly every site.
        distinct = min(count, 10 * count / model.num_qubits * float(variety) ** size)
        seconds.append(costs.typical_table_seconds(size, count, distinct, is_drawn))
    return seconds


class TypicalExpansion:
    """The typical states of one model, from the cluster size at which they change least.

    Attributes:
        bonds: The coupled edges, which may each have a pair flip.
        seconds: The predicted work.

    Raises:
        UnsupportedError: The model has long terms.
        TooLargeError: Not even clusters of three can be afforded.
    """

    def __init__(self, model: QBM, seed: int | None) -> None:
        require_two_local(model, "a typical-state circuit", 'use preparation="unitary"')
        self._model = model
        self._rng = np.random.default_rng(seed)
        self._is_coupled = model.w.any(axis=(1, 2))
        self.bonds = model.edges[self._is_coupled]
        self._coupled_first = np.argsort(~self._is_coupled, kind="stable")
        self._family = ClusterFamily(self.bonds, model.num_qubits)
        self._largest_part = int(np.bincount(connected_parts(model)).max())
        seconds = np.cumsum(_cluster_seconds(model, self._family)[: self._largest_part])
        self._largest_size = int(np.searchsorted(seconds, _SECONDS_FOR_TABLES))
        self._largest_size = max(self._largest_size, min(2, self._largest_part))
        self.seconds = float(seconds[self._largest_size - 1])
        if self.seconds > 10 * _SECONDS_FOR_TABLES:
            raise TooLargeError(
                "typical states need a sparser graph", advice='use preparation="unitary"'
            )

    def _level(self, frames: Array, size: int) -> _Level:
        model = self._model
        first, second = frames[self.bonds.T]
        w = first @ model.w[self._is_coupled] @ second.swapaxes(1, 2)
        turned = QBM(np.einsum("ist,it->is", frames, model.h), self.bonds, w)
        return _Level(ClusterTables.of(turned, self._family, size), size, self._rng)

    def _change(self, level: _Level, smaller: _Level) -> _Change:
        if level.size == self._largest_part:
            return _Change(0.0, 0.0)
        try:
            return level.change_from(smaller)
        except ConvergenceError:
            return _Change(np.inf, np.inf)

    @cached_property
    def _frames(self) -> Array:
        def doubt(frames: Array) -> float:
            size = min(_SIZE_FOR_AXES, self._largest_size)
            level = self._level(frames, size)
            bias = Moments(*level.tables.circuit_bias(np.arange(len(self.bonds)))).size
            change = self._change(level, self._level(frames, max(size - 1, 1)))
            # Rounding must not decide between axes that serve equally.
            return round(float(np.hypot(bias, change.uncertainty)), 6)

        return min(_candidate_frames(self._model), key=doubt)

    @cached_property
    def _best(self) -> tuple[_Change, _Level]:
        """The least change from one size to the next, and the level that it leads to."""
        with single_threaded_blas():
            level = self._level(self._frames, 1)
            first = 0.0 if self._largest_part == 1 else np.inf
            found = [(_Change(first, first), level)]
            for size in range(2, self._largest_size + 1):
                smaller = level
                level = self._level(self._frames, size)
                found.append((self._change(level, smaller), level))
                # Without triangles, size 3 can add next to nothing before the squares come in.
                if size > 3 and found[-1][0].uncertainty < _SETTLED_CHANGE:
                    break
        return min(reversed(found), key=lambda pair: pair[0])

    @cached_property
    def _strings(self) -> tuple[Array, Array]:
        size = self._model.num_qubits + len(self.bonds)
        return self._best[1].strings(int(np.clip(_MOMENTS_TO_DRAW / size, 1000, _MOST_DRAWS)))

    @cached_property
    def _log_sum(self) -> tuple[float, float]:
        return self._best[1].log_sum()

    @cached_property
    def _lower_bound(self) -> float:
        product = or_refusal(MeanField(tolerance=1e-6).solve, self._model)
        return -np.inf if isinstance(product, Exception) else float(product.log_partition or 0)

    def flip_sizes(self) -> Array:
        """Return the RMS angle of the RXX that each of `bonds` would get."""
        bits, weights = self._best[1].strings(_TRIAL_DRAWS)
        return np.asarray(2 * np.sqrt(np.abs(self._best[1].flips.at(bits)) ** 2 @ weights))

    def _in_model_axes(self, moments: Moments) -> Moments:
        """Undo the frames, and the order of the edges."""
        pairs = moments.pairs[np.argsort(self._coupled_first)]
        first, second = self._frames[self._model.edges.T]
        sites = np.einsum("ist,is->it", self._frames, moments.sites)
        return Moments(sites, first.swapaxes(1, 2) @ pairs @ second)

    def states(self, has_gate: Array) -> Predicted:
        """Return the states with a pair flip on each of `bonds` that a mask marks.

        Raises:
            ConvergenceError: Their bit strings cannot be drawn.
        """
        model = self._model
        change, level = self._best
        chosen = np.flatnonzero(has_gate)
        layers = edge_layers(self.bonds[chosen], model.num_qubits)
        gated = np.concatenate([chosen[:0], *(chosen[layer] for layer in layers)])
        bits, weights = self._strings
        is_listed = isinstance(level.distribution, Table)
        with single_threaded_blas():
            values = level.moments(bits, weights, model.edges[self._coupled_first], gated)
            bias = Moments(*level.tables.circuit_bias(gated))
        padding = [(0, len(model.edges) - len(self.bonds)), (0, 0), (0, 0)]
        bias = bias._replace(pairs=np.pad(bias.pairs, padding))
        noise = (
            0.0 if is_listed else np.sqrt(np.mean(1 - values.sites[:, 2] ** 2) / 3 / len(weights))
        )
        log_sum, log_sum_error = self._log_sum
        # Mean field bounds psi from below, so falling short of it proves the expansion wrong.
        shortfall = max(self._lower_bound - model.offset - log_sum - 3 * log_sum_error, 0.0)
        uncertainty = max(change.uncertainty, shortfall / model.num_qubits)
        remainder = _REMAINDER * uncertainty
        log_doubt = max(_REMAINDER * change.log_partition, shortfall)
        if uncertainty >= _CONVERGED:
            remainder = 2 * uncertainty
            log_doubt = max(log_doubt, remainder * model.num_qubits)
        bias = self._in_model_axes(bias)
        values = self._in_model_axes(values)
        states = TypicalStates(
            model,
            level.size,
            self._frames,
            level.distribution,
            level.tilts,
            level.flips,
            gated,
            self.bonds[gated],
            model.offset + log_sum,
            math.hypot(log_sum_error, log_doubt),
            abs(float(np.vdot(model.h, bias.sites) + np.vdot(model.w, bias.pairs))),
            *values,
            float(noise),
        )
        return Predicted(states, math.hypot(bias.size, remainder), values.less(bias), uncertainty)
