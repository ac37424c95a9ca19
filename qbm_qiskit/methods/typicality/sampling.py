"""Traces as an exact part over some low states, and samples of the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from ..._numerics import group_starts, jackknife_means, slices
from ..._runtime import Array, is_spreading, progress, spread_map, thread_count
from .subspaces import orthonormalized, overlaps, project_out, whitened
from .thermal_vectors import ThermalVectors

# Error bars from fewer vectors are themselves too uncertain.
FEWEST_VECTORS = 8
# Where they take no longer than this, more are taken, since their scatter is skewed.
_CHEAP_SECONDS = 0.2
_THREADED_PRODUCTS_FROM = 2**23
_MOST_GROUPS = 200
_FEW_STATES = 0.5
# So many low states are less to send to a worker than the random vectors that it would get.
_MOST_SENT = 8


def _projected_at_once(vectors: ThermalVectors) -> int:
    """Return how many random vectors share one pass over the low states."""
    return max(vectors.storable // 3, 2)


def empty_store(vectors: ThermalVectors) -> Array:
    """Return room for the low states, and after them for a batch of random vectors."""
    return np.empty((vectors.storable + _projected_at_once(vectors), vectors.size), vectors.dtype)


def held_bytes(vectors: ThermalVectors, working: int) -> int:
    """Return the most memory that sampling takes, if measuring a vector takes so many."""
    threads = thread_count() if vectors.size < _THREADED_PRODUCTS_FROM else 1
    held = threads * working + vectors.storable + _projected_at_once(vectors)
    return held * vectors.size * vectors.dtype.itemsize


class TraceSampler:
    """Measures vectors until told to stop, at each of some rising factors of K that end with 1.

    Attributes:
        left: How many more vectors the budget pays for.
        samples: For each factor, the measurements of each random vector.
        low_states: Orthonormal rows, over which the trace is exact.
    """

    def __init__(
        self,
        vectors: ThermalVectors,
        store: Array,
        factors: Array,
        rng: np.random.Generator,
        left: float,
    ) -> None:
        self._vectors = vectors
        self._store = store
        self._rng = rng
        self._exact: list[Array | float] = [0.0] * len(factors)
        self._low_weights: list[float] = []
        self.factors = factors
        self.left = left
        self.samples: list[list[Array]] = [[] for _ in factors]
        self.low_states = store[:0]

    def _each(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Share out vectors among workers or cores, unless the cores can share each product."""
        self.left -= len(items)
        if self._vectors.size < _THREADED_PRODUCTS_FROM or is_spreading():
            return spread_map(work, items, "typicality")
        return map(work, progress(items, "typicality"))

    def _seeds(self, count: int) -> list[int]:
        return [int(seed) for seed in self._rng.integers(2**62, size=count)]

    def _projected(self, seeds: list[int], first_row: int) -> list[Array]:
        """Put random vectors into the store, less their parts along the low states.

        They share one pass over the low states, and the workers need no copy of those.
        """
        starts = self._store[first_row : first_row + len(seeds)]
        for start, seed in zip(starts, seeds, strict=True):
            start[:] = self._vectors.random(seed)
        project_out(self.low_states, starts)
        return list(starts)

    def _measured(
        self, starts: Sequence[int | Array], places: Array, kept: int = 0
    ) -> Iterator[tuple[Array, Array | None]]:
        """Yield the sums of each vector or seed, and with the first `kept` their cooled vectors."""
        vectors, factors = self._vectors, self.factors[places]
        has_seeds = any(isinstance(start, int) for start in starts)
        low_states = self.low_states if has_seeds else self.low_states[:0]

        def work(item: tuple[int, int | Array]) -> tuple[Array, Array | None]:
            number, vector = item
            if isinstance(vector, int):
                vector = vectors.random(vector)
                if len(low_states):
                    vector = vector.astype(vectors.dtype)
                    project_out(low_states, vector[None])
            rows, cooled = vectors.measure(vector, factors)
            return rows, cooled if number < kept else None

        return self._each(work, list(enumerate(starts)))

    def sample(self, count: int, places: Array, keeps: bool = False) -> None:
        """Measure more random vectors.

        Args:
            count: How many.
            places: Of the factors to measure them at.
            keeps: Whether to store them after the low states, cooled, as far as they fit.
        """
        seeds = self._seeds(count)
        free = len(self.low_states)
        has_many = free > _MOST_SENT
        for share in slices(count, _projected_at_once(self._vectors) if has_many else count):
            starts = self._projected(seeds[share], free) if has_many else seeds
            room = self._vectors.storable - free if keeps else 0
            for rows, cooled in self._measured(starts, places, room):
                for place, row in zip(places, rows, strict=True):
                    self.samples[place].append(row)
                if cooled is not None:
                    self._store[free] = cooled
                    free += 1

    def start(self, likely: int) -> None:
        """Set the store's first `likely` rows aside if the budget allows, and take some samples."""
        cheap = _CHEAP_SECONDS / self._vectors.seconds
        usual = np.clip(cheap, 2 * FEWEST_VECTORS, 8 * FEWEST_VECTORS)
        count = int(np.clip(self.left / 8, FEWEST_VECTORS, usual))
        known = int(np.clip((self.left - count) / 8, 0, likely))
        everywhere = np.arange(len(self.factors))
        self._use_low_states(self._store[:known], everywhere)
        self.sample(count, everywhere, keeps=True)

    def _cool(self, rows: Array) -> None:
        for number, cooled in enumerate(self._each(self._vectors.cooled, list(rows))):
            rows[number] = cooled

    def deflate(self, shortfalls: Array) -> None:
        """After `start`, set more of the lowest states aside if few of those that remain matter.

        Args:
            shortfalls: At each factor, the present error over the wanted one.
        """
        vectors = self._vectors
        store = self._store[: vectors.storable]
        first = len(self.samples[-1])
        known = len(self.low_states)
        kept = min(known + first, len(store))
        if kept < known + 2:
            return
        # Two thermal vectors overlap by the state's purity, the inverse of its effective rank.
        gram = overlaps(store[known:kept])
        apart = ~np.eye(len(gram), dtype=bool)
        norms = np.outer(gram.diagonal(), gram.diagonal()).real
        rank = norms[apart].sum() / (np.abs(gram[apart]) ** 2).sum()
        needed = first * shortfalls.max() ** 2
        count = int(min(len(store), max(kept, 4 * rank + 4), (self.left - first + kept) / 3))
        is_cold = rank <= 4 or np.linalg.norm(self._low_weights) > self.traces(-1)[0, 0] / 2
        if count < known + 2 or rank > 2 * count or (needed < 4 * count and not is_cold):
            return

        for row, seed in zip(range(kept, count), self._seeds(count), strict=False):
            store[row] = vectors.random(seed)
        self._cool(store[kept:count])
        basis = whitened(store[:count])
        self._cool(basis)
        # A weight that scatters widely also shows that few states carry it.
        weights: Array = np.array(self.samples)[:, :, 0]
        is_helped = (shortfalls > 1) | (weights.std(axis=1) > _FEW_STATES * weights.mean(axis=1))
        is_helped[-1] = True
        places = np.flatnonzero(is_helped)
        self._use_low_states(orthonormalized(basis), places)
        self.sample(first, places)

    def _use_low_states(self, basis: Array, places: Array) -> None:
        """Trace exactly over orthonormal rows, and forget the samples, at some of the factors.

        Any rows leave the estimate unbiased. The nearer they are to the lowest states, the less
        noise remains.
        """
        traces = [rows for rows, _ in self._measured(list(basis), places)]
        self.low_states = basis
        self._low_weights = [rows[-1, 0] for rows in traces]
        for number, place in enumerate(places):
            self._exact[place] = sum(rows[number] for rows in traces)
            self.samples[place] = []

    def traces(self, place: int) -> Array:
        """Return the traces at one factor from all samples, and then without each group of them."""
        samples = self.samples[place]
        starts = group_starts(len(samples), _MOST_GROUPS)
        sizes = np.diff(starts, append=len(samples))
        sampled = jackknife_means(np.add.reduceat(samples, starts), sizes)
        return np.asarray(self._exact[place] + sampled)
