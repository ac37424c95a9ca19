"""Kubo-Mori covariances, measured along the worldlines.

As K moves along a push, the logarithm of a configuration's weight changes by its *score*. The slope
of a mean is then the covariance of its estimator with the score, plus the mean slope of the
estimator itself. A kernel sums three rows: the estimators, the score, and their product with that
slope added.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ..._numerics import jackknife_error, jackknife_means
from ..._runtime import Array, UnsupportedError, largest
from ...core import Layout
from .arrays import IsingPush, Lines, Probes, Replicas, Schedule, XxzPush
from .chains import Chains
from .engine import Engine
from .ising import IsingEngine
from .xxz import XxzEngine

# The estimators are smooth, so the step only has to lie far from both rounding and the noise.
_STEP = 1e-5
_ROUNDING = 1e-9
_FEWEST_SAMPLES = 32


class _Ising:
    """Responses among any fields and the couplings. Lines are summed, so no field is too weak."""

    def __init__(self, engine: IsingEngine, fields: Array, pairs: Array) -> None:
        self._engine = engine
        model = engine.lines
        x, self._y, z = np.ascontiguousarray(fields.T)
        zz = pairs[:, 2, 2].copy()
        self._transverse = np.maximum(model.transverse, 2 * _STEP)

        self._has_field = bool(model.has_field or z.any())

        def moved(step: float) -> Lines:
            near = model.neighbours
            return model._replace(
                transverse=self._transverse + step * x,
                longitudinal=model.longitudinal + step * z,
                neighbours=near._replace(couplings=near.couplings + step * zz[near.ends // 2]),
                has_field=self._has_field,
            )

        edges = engine.form.edges.astype(np.uint32, order="C")
        per_kink = np.divide(x, model.transverse, out=0 * x, where=model.transverse > 0)
        self._push = IsingPush(moved(0), moved(_STEP), _STEP, edges, zz, z, per_kink)
        self.event_sizes = np.full(2 * len(z) + len(zz), 2.0)
        self.score_event = 2.0

    def sample(
        self,
        probes: Probes,
        replicas: Replicas,
        schedule: Schedule,
        rng: np.random.Generator,
        count: int,
    ) -> Array:
        from .ising_kernels import sample_response

        model = self._engine.kernel_arguments()
        return sample_response(*model, self._push, probes, replicas, schedule, rng, count)

    def in_frames(self, slopes: Array, means: Array) -> tuple[Array, Array]:
        n = len(self._y)
        z, x, zz = np.split(slopes, [n, 2 * n], axis=1)
        # A field along y only turns the qubit about z.
        y = self._y * means[:, n : 2 * n] / self._transverse
        sites = np.stack([x, y, z * self._has_field], axis=-1)
        return sites, zz[..., None, None] * np.diag([0, 0, 1])

    @staticmethod
    def strays(fields: Array, pairs: Array) -> list[tuple[Array, Array]]:
        """Return the parts whose response is unknown, and those that break a symmetry."""
        return [(0 * fields, pairs * (1 - np.diag([0, 0, 1]))), (0 * fields, 0 * pairs)]


class _Xxz:
    """Responses among the Z fields and both couplings."""

    def __init__(self, engine: XxzEngine, fields: Array, pairs: Array) -> None:
        self._engine = engine
        exchange = engine.form.exchange
        self._has_hops = exchange > 0
        hop_weights = np.divide(0.5, exchange, out=0 * exchange, where=self._has_hops)
        per_hop = (pairs[:, 0, 0] + pairs[:, 1, 1]) * hop_weights
        self._push = XxzPush(fields[:, 2].copy(), pairs[:, 2, 2].copy(), per_hop, hop_weights)
        # Hops may come only in pairs.
        self.event_sizes = np.append(np.full(len(fields) + len(pairs), 2.0), 2 * hop_weights)
        self.score_event = max(2.0, 2 * largest(per_hop))

    def sample(
        self,
        probes: Probes,
        replicas: Replicas,
        schedule: Schedule,
        rng: np.random.Generator,
        count: int,
    ) -> Array:
        from .xxz_kernels import sample_response

        engine = self._engine
        model = engine.arrays, engine.thresholds, engine.turns, engine.new_vertices()
        return sample_response(*model, self._push, probes, replicas, schedule, rng, count)

    def in_frames(self, slopes: Array, means: Array) -> tuple[Array, Array]:
        edges = len(self._has_hops)
        z, zz, xx = np.split(slopes, slopes.shape[1] - np.array([2 * edges, edges]), axis=1)
        return z[..., None] * [0, 0, 1], np.stack([xx, xx, zz], axis=-1)[..., None] * np.eye(3)

    def strays(self, fields: Array, pairs: Array) -> list[tuple[Array, Array]]:
        """Return the parts whose response is unknown, and those that break a symmetry."""
        hops = (pairs[:, 0, 0] + pairs[:, 1, 1])[:, None, None] / 2 * np.diag([1, 1, 0])
        return [
            (0 * fields, hops * ~self._has_hops[:, None, None]),
            (fields * [1, 1, 0], pairs * (1 - np.diag([0, 0, 1])) - hops),
        ]


class Covariances:
    """The covariance of a push with each row of `readings`, of which the last is the push.

    Raises:
        UnsupportedError: They lead out of the engine's class.
    """

    def __init__(
        self, engine: Engine, layout: Layout, push: Array, readings: sparse.csr_array
    ) -> None:
        self._form = form = engine.form
        self._layout = layout
        self._readings = readings
        inverse = form._replace(frames=form.frames.swapaxes(1, 2))
        fields, pairs = (each[0] for each in inverse.to_model_axes(*layout.split(push[None])[:2]))
        assert isinstance(engine, IsingEngine | XxzEngine)
        self._terms = (
            _Ising(engine, fields, pairs)
            if isinstance(engine, IsingEngine)
            else _Xxz(engine, fields, pairs)
        )
        # An operator has a part of some kind if it overlaps a random operator of that kind.
        generic = layout.split(np.random.default_rng(0).normal(size=len(layout)))[:2]
        unknown, asymmetric = (
            np.abs(readings @ self._flat(sites[None], bonds[None])[0]) > _ROUNDING
            for sites, bonds in self._terms.strays(*generic)
        )
        # A part that breaks a symmetry covaries only with another such part.
        if unknown.any() or (asymmetric[-1] and asymmetric[:-1].any()):
            raise UnsupportedError(
                "this derivative leads outside the model's class: monte-carlo has responses only "
                "among fields and Ising couplings, or among Z fields and XXZ couplings",
                advice="use Exact, Typicality or TensorNetwork",
            )

    def _flat(self, sites: Array, pairs: Array) -> Array:
        return self._layout.join(*self._form.to_model_axes(sites, pairs))

    def refined(self, chains: Chains, budget: float) -> Iterator[tuple[Array, Array]]:
        """Yield the covariances and their errors from ever more samples of mixed chains."""
        terms = self._terms
        # A sample has two measurements, and an even gap lets every pair of temperatures swap.
        gap = 2 * chains.engine.interval
        events = terms.event_sizes[None] * terms.score_event
        unseen = abs(self._readings) @ np.abs(self._flat(*terms.in_frames(events, 0 * events))[0])
        unseen = np.maximum(unseen, 2 * terms.score_event * abs(self._readings).sum(axis=1))
        # The first samples take as long as the chains have so far, at twice a plain sweep's cost.
        count = max(_FEWEST_SAMPLES, int(chains.spent / chains.seconds_for(2 * gap)))
        sums = chains.sums_of(terms.sample, gap, count)
        while True:
            rows = jackknife_means(sums, np.full(chains.count, count))
            means, scores, products = rows.swapaxes(0, 1)
            slopes = self._flat(*terms.in_frames(products - means * scores, means))
            read = slopes @ self._readings.T
            # An event that was never seen may still be as likely as one sample.
            yield read[0], np.hypot(jackknife_error(read), unseen / (count * chains.count))
            more = count // 2
            if chains.spent + chains.seconds_for(gap * more) > 2 * budget:
                return
            sums += chains.sums_of(terms.sample, gap, more)
            count += more
