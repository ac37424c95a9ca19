"""The `Typicality` method."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np

from ..._numerics import jackknife_error
from ..._runtime import (
    Array,
    TooLargeError,
    checks,
    progress,
    require_budget,
    require_memory,
    thread_count,
    threaded_map,
)
from ...core import QBM, BuiltInMethod, Estimate, Symmetries
from ..exact import Exact
from .matrix_free import SMALLEST_QUBITS
from .thermal_vectors import ThermalVectors, orthonormalized, overlaps, without

MAX_QUBITS = 30
_USUAL_BUDGET, _LARGEST_DEFAULT_BUDGET = 50.0, 1800.0
# Error bars from fewer vectors are themselves too uncertain.
_FEWEST_VECTORS = 8
_SETUP_VECTORS = 4
_MOST_LOW_STATES = 96
_LOW_STATE_BYTES = 3 * 2**30
_THREADED_PRODUCTS_FROM = 2**23
_ADVICE = "use Auto, Clusters or Plefka"


@dataclass(frozen=True)
class Typicality(BuiltInMethod):
    """True values with error bars, from random vectors cooled by exp(K/2).

    It samples until every magnetisation's standard error is below `error`, or the budget is spent.
    `details["reached"]` says which. When few states carry the weight, those are treated exactly.

    Attributes:
        error: The standard error to aim for.
        seed: Seeds the vectors.
        budget: The predicted seconds to spend. The default is 50, or what the fewest usable
            number of vectors takes, up to half an hour.
    """

    error: float = 3e-3
    seed: int | None = 0
    _: KW_ONLY
    budget: float | None = None

    def __post_init__(self) -> None:
        checks.positive("error", self.error)
        checks.seed(self.seed)
        if self.budget is not None:
            checks.positive("budget", self.budget)

    @property
    def name(self) -> str:
        return "typicality"

    def _plan(self, model: QBM) -> tuple[ThermalVectors, float]:
        """Return the vectors and the seconds to spend, or refuse."""
        job = f"typicality on {model.num_qubits} qubits"
        if model.num_qubits > MAX_QUBITS:
            raise TooLargeError(f"{job} is past the limit of {MAX_QUBITS}; {_ADVICE}")
        vectors = ThermalVectors(model, self.error)
        least = (_FEWEST_VECTORS + _SETUP_VECTORS) * vectors.seconds
        require_budget(least, self.budget or _LARGEST_DEFAULT_BUDGET, job, _ADVICE)
        working = 5 if vectors.size >= _THREADED_PRODUCTS_FROM else 5 * thread_count()
        require_memory(
            (working + _storable(vectors)) * vectors.size * vectors.dtype.itemsize, job, _ADVICE
        )
        return vectors, self.budget or max(_USUAL_BUDGET, least)

    def cost(self, model: QBM) -> float:
        """Predict the most seconds that `solve` takes."""
        return self._plan(model)[1]

    def affordable_vectors(self, model: QBM) -> float:
        """Return how many vectors the budget pays for."""
        vectors, budget = self._plan(model)
        return budget / vectors.seconds - _SETUP_VECTORS

    def _solve(self, model: QBM) -> Estimate:
        if model.num_qubits < SMALLEST_QUBITS:
            # The whole basis is no more work than a few random vectors.
            details = {
                "vectors": 0,
                "low_states": 2**model.num_qubits,
                "largest_standard_error": 0.0,
                "reached": True,
            }
            return replace(
                Exact().solve(model), standard_error=np.zeros_like(model.h), details=details
            )
        vectors, budget = self._plan(model)
        run = _Run(
            model,
            vectors,
            np.random.default_rng(self.seed),
            min(budget / vectors.seconds, 1e9) - _SETUP_VECTORS,
        )
        run.start(self.error)
        while (shortfall := run.largest_error() / self.error) > 1 and run.left >= 1:
            wanted = len(run.samples) * min(shortfall**2 - 1, 1.0)
            run.sample(min(max(math.ceil(wanted), 2), int(run.left)))
        return run.estimate(self.error)


def _storable(vectors: ThermalVectors) -> int:
    return min(
        _MOST_LOW_STATES,
        vectors.size // 2,
        _LOW_STATE_BYTES // (vectors.size * vectors.dtype.itemsize),
    )


class _Run:
    """The traces gathered so far: an exact part over some low states, and samples of the rest."""

    def __init__(
        self, model: QBM, vectors: ThermalVectors, rng: np.random.Generator, left: float
    ) -> None:
        vectors.prepare(rng)
        self._model, self._vectors, self._rng, self.left = model, vectors, rng, left
        self._symmetries = Symmetries(model)
        self._basis = np.zeros((0, vectors.size), vectors.dtype)
        self._exact = np.zeros(model.h.size + model.w.size + 1)
        self.samples: list[Array] = []

    def _each(self, work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        """Share out vectors among the cores, unless each product is large enough to share."""
        self.left -= len(items)
        if self._vectors.size < _THREADED_PRODUCTS_FROM:
            return threaded_map(work, items, "typicality")
        return map(work, progress(items, "typicality"))

    def _seeds(self, count: int) -> list[int]:
        return [int(seed) for seed in self._rng.integers(2**62, size=count)]

    def sample(self, count: int, store: Array | None = None) -> None:
        """Measure more random vectors, keeping the first ones in the rows of `store`."""
        vectors = self._vectors

        def work(item: tuple[int, int]) -> Array:
            vector = vectors.cooled(without(self._basis, vectors.random(item[1])))
            if store is not None and item[0] < len(store):
                store[item[0]] = vector
            return vectors.measure(vector)

        self.samples += self._each(work, list(enumerate(self._seeds(count))))

    def start(self, error: float) -> None:
        """Take the first samples, and set the lowest states aside if few of them matter."""
        vectors, first = (
            self._vectors,
            int(np.clip(self.left / 8, _FEWEST_VECTORS, 2 * _FEWEST_VECTORS)),
        )
        store = np.empty((_storable(vectors), vectors.size), vectors.dtype)
        kept = min(first, len(store))
        self.sample(first, store)
        if kept < 2:
            return
        # Two thermal vectors overlap by the state's purity, the inverse of its effective rank.
        gram = overlaps(store[:kept])
        apart = ~np.eye(kept, dtype=bool)
        rank = (
            np.outer(gram.diagonal(), gram.diagonal()).real[apart].sum()
            / (np.abs(gram[apart]) ** 2).sum()
        )
        needed = first * (self.largest_error() / error) ** 2
        count = int(min(len(store), max(kept, 4 * rank + 4), (self.left - first + kept) / 3))
        if count < 2 or rank > 2 * count or (rank > 4 and needed < 4 * count):
            return

        def refresh(row: int) -> None:
            store[row] = vectors.cooled(store[row])

        for row, seed in zip(range(kept, count), self._seeds(count), strict=False):
            store[row] = vectors.random(seed)
        list(self._each(refresh, range(kept, count)))
        count = len(orthonormalized(store[:count]))
        list(self._each(refresh, range(count)))
        self._use_low_states(orthonormalized(store[:count]), first)

    def _use_low_states(self, basis: Array, samples: int) -> None:
        """Trace exactly over orthonormal rows, and start sampling what is left afresh.

        Any rows leave the estimate unbiased. The nearer they are to the lowest states, the less
        noise remains.
        """
        vectors = self._vectors
        self._exact = np.sum(
            list(
                self._each(
                    lambda row: vectors.measure(vectors.cooled(basis[row])), range(len(basis))
                )
            ),
            axis=0,
        )
        self._basis, self.samples = basis, []
        self.sample(samples)

    def _jackknife(self) -> tuple[Array, Array, Array]:
        """Return m, the correlations and psi: from all samples, then without each group of them."""
        model, samples = self._model, np.array(self.samples)
        groups = np.array_split(samples, min(len(samples), 200))
        total = samples.sum(axis=0)
        means = [
            total / len(samples),
            *((total - g.sum(axis=0)) / (len(samples) - len(g)) for g in groups),
        ]
        traces = self._exact + np.array(means)
        values, count = traces[:, :-1] / traces[:, -1:], len(traces)
        m = self._symmetries.average(values[:, : model.h.size].reshape(count, -1, 3))
        pairs = self._symmetries.average_pairs(values[:, model.h.size :]).reshape(
            count, *model.w.shape
        )
        return m, pairs, self._vectors.top + np.log(traces[:, -1])

    def largest_error(self) -> float:
        """Return the largest standard error of m or, if symmetry fixes that, of a correlation."""
        m, pairs, _ = self._jackknife()
        return float(jackknife_error(m if m.any() else pairs).max(initial=0))

    def estimate(self, error: float) -> Estimate:
        """Return the result so far."""
        model, (m, pairs, psi) = self._model, self._jackknife()
        energy = np.array([model.energy(*pair) for pair in zip(m, pairs, strict=True)])
        entropy = psi - np.tensordot(m, model.h) - np.tensordot(pairs, model.w, 3)
        scalars = {"log_partition": psi, "energy": energy, "entropy": entropy}
        reached, noise = self.largest_error(), jackknife_error(m)
        details: dict[str, Any] = {
            "vectors": len(self.samples),
            "low_states": len(self._basis),
            "precision": self._vectors.dtype.name,
            "largest_standard_error": reached,
            "reached": reached <= error,
        }
        if reached > error:
            details["note"] = f"the budget ran out at a standard error of {reached:.1e}"
        return Estimate(
            m[0],
            correlations=pairs[0],
            edges=model.edges,
            log_partition=model.offset + psi[0],
            energy=energy[0],
            entropy=max(entropy[0], 0.0),
            error=np.hypot(noise, self._vectors.rounding),
            standard_error=np.maximum(noise, 1e-13) * (noise > 0),
            other_errors={"correlations": jackknife_error(pairs)}
            | {name: float(jackknife_error(v)) for name, v in scalars.items()},
            details=details,
        )
