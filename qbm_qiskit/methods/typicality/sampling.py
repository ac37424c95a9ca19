"""Traces as an exact part over some low states, and samples of the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._numerics import group_starts, jackknife_means, slices
from ..._runtime import Array, is_spreading, progress, spread_map, thread_count
from .subspaces import orthonormalized, overlaps, project_out
from .thermal_vectors import ThermalVectors

# Error bars from fewer vectors are themselves too uncertain.
FEWEST_VECTORS = 8
# Where they take no longer than this, more are taken, since their scatter is skewed.
_CHEAP_SECONDS = 0.2
_THREADED_PRODUCTS_FROM = 2**23
_MOST_LOW_STATES = 96
_LOW_STATE_BYTES = 3 * 2**30
_MOST_GROUPS = 200
_FEW_STATES = 0.5


def storable_vectors(vectors: ThermalVectors) -> int:
    """Return how many low states may be kept in memory."""
    fitting = _LOW_STATE_BYTES // (vectors.size * vectors.dtype.itemsize)
    return min(_MOST_LOW_STATES, vectors.size // 2, fitting)


def _projected_at_once(vectors: ThermalVectors) -> int:
    """Return how many random vectors share one pass over the low states."""
    return max(storable_vectors(vectors) // 3, 2)


def held_bytes(vectors: ThermalVectors, working: int) -> int:
    """Return the most memory that sampling takes, if measuring a vector takes so many."""
    threads = thread_count() if vectors.size < _THREADED_PRODUCTS_FROM else 1
    held = threads * working + storable_vectors(vectors) + _projected_at_once(vectors)
    return held * vectors.size * vectors.dtype.itemsize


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

    def _each(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Share out vectors among workers or cores, unless the cores can share each product."""
        self.left -= len(items)
        if self._vectors.size < _THREADED_PRODUCTS_FROM or is_spreading():
            return spread_map(work, items, "typicality")
        return map(work, progress(items, "typicality"))

    def _seeds(self, count: int) -> list[int]:
        return [int(seed) for seed in self._rng.integers(2**62, size=count)]

    def _measured(self, starts: Array, places: Array) -> list[Array]:
        vectors, factors = self._vectors, self.factors[places]
        return list(self._each(lambda start: vectors.measure(start, factors)[0], list(starts)))

    def _sampled(self, seeds: list[int], places: Array) -> Iterator[Array]:
        vectors, factors = self._vectors, self.factors[places]
        if len(self.low_states) == 0:
            yield from self._each(lambda s: vectors.measure(vectors.random(s), factors)[0], seeds)
            return
        # Projecting here spares the workers a copy of the low states.
        for share in slices(len(seeds), _projected_at_once(vectors)):
            starts = np.array(list(map(vectors.random, seeds[share])), vectors.dtype)
            project_out(self.low_states, starts)
            yield from self._measured(starts, places)
            del starts

    def _record(self, rows: Array, places: Array) -> None:
        for place, row in zip(places, rows, strict=True):
            self.samples[place].append(row)

    def sample(self, count: int, places: Array) -> None:
        """Measure so many more random vectors, at the factors in these places."""
        for rows in self._sampled(self._seeds(count), places):
            self._record(rows, places)

    def start(self) -> Array:
        """Take the first samples, and return a store that begins with their cooled vectors."""
        vectors, factors = self._vectors, self.factors
        store = np.empty((storable_vectors(vectors), vectors.size), vectors.dtype)
        usual = np.clip(_CHEAP_SECONDS / vectors.seconds, 2 * FEWEST_VECTORS, 8 * FEWEST_VECTORS)
        seeds = self._seeds(int(np.clip(self.left / 8, FEWEST_VECTORS, usual)))
        room = len(store)

        def work(number: int) -> tuple[Array, Array | None]:
            rows, cooled = vectors.measure(vectors.random(seeds[number]), factors)
            return rows, cooled.copy() if number < room else None

        for number, (rows, cooled) in enumerate(self._each(work, range(len(seeds)))):
            self._record(rows, np.arange(len(factors)))
            if cooled is not None:
                store[number] = cooled
        return store

    def _cool(self, rows: Array) -> None:
        for number, cooled in enumerate(self._each(self._vectors.cooled, list(rows))):
            rows[number] = cooled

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

        for row, seed in zip(range(kept, count), self._seeds(count), strict=False):
            store[row] = vectors.random(seed)
        self._cool(store[kept:count])
        count = len(orthonormalized(store[:count]))
        self._cool(store[:count])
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
        traces = self._measured(basis, places)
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
