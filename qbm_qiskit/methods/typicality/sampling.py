"""Traces as an exact part over some low states, and samples of the rest."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..._numerics import group_starts, jackknife_means
from ..._runtime import Array, progress, threaded_map
from .thermal_vectors import ThermalVectors, orthonormalized, overlaps, without

# Error bars from fewer vectors are themselves too uncertain.
FEWEST_VECTORS = 8
# Where they take no longer than this, more are taken, since their scatter is skewed.
_CHEAP_SECONDS = 0.2
THREADED_PRODUCTS_FROM = 2**23
_MOST_LOW_STATES = 96
_LOW_STATE_BYTES = 3 * 2**30
_MOST_GROUPS = 200
_FEW_STATES = 0.5


def storable_vectors(vectors: ThermalVectors) -> int:
    """Return how many low states may be kept in memory."""
    fitting = _LOW_STATE_BYTES // (vectors.size * vectors.dtype.itemsize)
    return min(_MOST_LOW_STATES, vectors.size // 2, fitting)


class TraceSampler:
    """Measures vectors until told to stop, at each of some rising factors of K that end with 1.

    Attributes:
        left: How many more vectors the budget pays for.
        samples: For each factor, the measurements of each random vector.
        low_states: Orthonormal rows, over which the trace is exact.
    """

    def __init__(
        self, vectors: ThermalVectors, factors: Array, rng: np.random.Generator, left: float
    ) -> None:
        self._vectors = vectors
        self._rng = rng
        self._exact: dict[int, Array] = {}
        self.factors = factors
        self.left = left
        self.samples: list[list[Array]] = [[] for _ in factors]
        self.low_states = np.zeros((0, vectors.size), vectors.dtype)

    def _each(self, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """Share out vectors among the cores, unless each product is large enough to share."""
        self.left -= len(items)
        if self._vectors.size < THREADED_PRODUCTS_FROM:
            return list(threaded_map(work, items, "typicality"))
        return list(map(work, progress(items, "typicality")))

    def _seeds(self, count: int) -> list[int]:
        return [int(seed) for seed in self._rng.integers(2**62, size=count)]

    def sample(self, count: int, wanted: Array | None = None, store: Array | None = None) -> None:
        """Measure more random vectors.

        Args:
            count: How many.
            wanted: The places of the factors to measure them at, if not all.
            store: Takes the first ones, cooled, as its rows.
        """
        vectors = self._vectors
        seeds = self._seeds(count)
        places = np.arange(len(self.factors)) if wanted is None else wanted

        def work(number: int) -> Array:
            start = without(self.low_states, vectors.random(seeds[number]))
            keep = store[number] if store is not None and number < len(store) else None
            return vectors.measure(start, self.factors[places], keep)

        for rows in self._each(work, range(count)):
            for place, row in zip(places, rows, strict=True):
                self.samples[place].append(row)

    def start(self) -> Array:
        """Take the first samples, and return a store that begins with their cooled vectors."""
        vectors = self._vectors
        store = np.empty((storable_vectors(vectors), vectors.size), vectors.dtype)
        usual = np.clip(_CHEAP_SECONDS / vectors.seconds, 2 * FEWEST_VECTORS, 8 * FEWEST_VECTORS)
        self.sample(int(np.clip(self.left / 8, FEWEST_VECTORS, usual)), store=store)
        return store

    def deflate(self, store: Array, shortfalls: Array) -> None:
        """Set the lowest states aside if few of them matter.

        Args:
            store: From `start`.
            shortfalls: At each factor, the present error over the wanted one.
        """
        vectors = self._vectors
        first = len(self.samples[-1])
        kept = min(first, len(store))
        if kept < 2:
            return
        # Two thermal vectors overlap by the state's purity, the inverse of its effective rank.
        gram = overlaps(store[:kept])
        apart = ~np.eye(kept, dtype=bool)
        norms = np.outer(gram.diagonal(), gram.diagonal()).real
        rank = norms[apart].sum() / (np.abs(gram[apart]) ** 2).sum()
        needed = first * shortfalls.max() ** 2
        count = int(min(len(store), max(kept, 4 * rank + 4), (self.left - first + kept) / 3))
        if count < 2 or rank > 2 * count or (rank > 4 and needed < 4 * count):
            return

        def refresh(row: int) -> None:
            store[row] = vectors.cooled(store[row])

        for row, seed in zip(range(kept, count), self._seeds(count), strict=False):
            store[row] = vectors.random(seed)
        self._each(refresh, range(kept, count))
        count = len(orthonormalized(store[:count]))
        self._each(refresh, range(count))
        # A weight that scatters widely also shows that few states carry it.
        weights: Array = np.array(self.samples)[:, :, 0]
        is_helped = (shortfalls > 1) | (weights.std(axis=1) > _FEW_STATES * weights.mean(axis=1))
        is_helped[-1] = True
        self._use_low_states(orthonormalized(store[:count]), first, np.flatnonzero(is_helped))

    def _use_low_states(self, basis: Array, samples: int, places: Array) -> None:
        """Trace exactly over orthonormal rows, and sample the rest afresh, at some of the factors.

        Any rows leave the estimate unbiased. The nearer they are to the lowest states, the less
        noise remains.
        """
        vectors = self._vectors
        traces = self._each(lambda row: vectors.measure(row, self.factors[places]), list(basis))
        self._exact = dict(zip(places.tolist(), np.sum(traces, axis=0), strict=True))
        self.low_states = basis
        for place in places:
            self.samples[place] = []
        self.sample(samples, places)

    def traces(self, place: int) -> Array:
        """Return the traces at one factor from all samples, and then without each group of them."""
        samples = self.samples[place]
        starts = group_starts(len(samples), _MOST_GROUPS)
        sizes = np.diff(starts, append=len(samples))
        sampled = jackknife_means(np.add.reduceat(samples, starts), sizes)
        return np.asarray(self._exact.get(place, 0) + sampled)
