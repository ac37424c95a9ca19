"""Vectors e^(K/2) r, whose expectations sum to thermal traces."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from ..._numerics import PauliSum, aligned_zeros, chebyshev, dot, lanczos, slices
from ..._runtime import Array
from ...core import QBM, Layout, Order, PauliStrings, best_axes, pauli_sum_of
from .cooling import KEPT_POLYNOMIALS, Cooling, Step
from .matrix_free import MatrixFree, product_seconds
from .subspaces import mixed, orthonormalized

_COLDEST = np.ones(1)
_BYTES_AT_ONCE = 2**31
# A Lanczos run resolves about one state at its end for so many steps.
_STEPS_PER_STATE = 6
_MOST_STORED = 96
_STORED_BYTES = 3 * 2**30


class Sums(NamedTuple):
    """The parts of a vector's measurements, or of their means, along the last axis.

    Attributes:
        weight: Of the identity.
        depths: Of top - K and its square.
        orders: For each order parameter, of four powers and the Kubo-Mori square.
        strings: Of each Pauli string.
    """

    weight: Array
    depths: Array
    orders: Array
    strings: Array


class ThermalVectors:
    """Applies exp((K - top) / 2) to vectors and measures them, accurately enough for `error`.

    Args:
        model: What to solve.
        strings: The Pauli strings to measure.
        orders: The order parameters to measure.
        error: The standard error that is aimed for.
        push: An operator by which K is to change, which the axes have to suit too.

    Attributes:
        seconds: The predicted work for one vector.
        storable: How many low states may be kept in memory.
        rounding: The error that precision and the cut series may leave in an expectation.
    """

    def __init__(
        self,
        model: QBM,
        strings: PauliStrings,
        orders: Sequence[Order],
        error: float,
        push: PauliSum | None = None,
    ) -> None:
        n = model.num_qubits
        operator = pauli_sum_of(model).pruned()
        sites = Layout.of_graph(n, model.edges[:0]).strings
        order_sums = [sites.pauli_sum(order.fields.ravel()).pruned() for order in orders]
        everything = reduce(PauliSum.followed_by, order_sums, operator)
        if push is not None:
            everything = everything.followed_by(push)
        self._axes = axes = best_axes(everything)
        self._operator = operator.with_axes(axes)
        self._strings = strings.pauli_sum().with_axes(axes)
        self._orders = [order.with_axes(axes) for order in order_sums]
        self.size: int = 2**n
        self.top = 0.0

        radius = chebyshev.typical_radius(self._operator)
        # When cold the error bars come out far below `error`, and double precision keeps them true.
        single_rounding = 1e-6 + 2e-7 * radius + 1e-13 * self.size
        single = single_rounding < error / 50 and n > 12 and (radius < 1.5 * n or n > 24)
        self.rounding = single_rounding if single else 1e-11 + 1e-15 * radius
        real = np.float32 if single else np.float64
        is_real = everything.with_axes(axes).is_real
        self.dtype = np.dtype(real) if is_real else np.promote_types(real, np.complex64)
        self._tolerance = 2e-7 if single else 1e-13
        self._error = error
        fitting = _STORED_BYTES // (self.size * self.dtype.itemsize)
        self.storable: int = min(_MOST_STORED, self.size // 2, fitting)

        products = chebyshev.degree(radius) * (0.65 if single else 1)
        cooling = products * product_seconds(self._operator, self.dtype)
        measuring = 2 * product_seconds(self._strings, self.dtype)
        self.seconds = (1 + 3 * len(orders)) * cooling + measuring

    def _factors_at_once(self) -> int:
        fitting = _BYTES_AT_ONCE // (self.size * self.dtype.itemsize)
        return fitting if fitting >= 4 else 1

    def working_vectors(self, factors: int) -> int:
        """Return how many vectors a measurement at so many temperatures holds at a time."""
        results = min(factors, self._factors_at_once())
        shared = 0 if results == 1 else KEPT_POLYNOMIALS + results * (2 if self._orders else 1)
        return shared + (9 if self._orders else 5)

    def _zeros(self) -> Array:
        return aligned_zeros(self.size, self.dtype)

    def _product(self, step: Callable[..., None], vector: Array) -> Array:
        out = self._zeros()
        step(vector, out)
        return out

    def prepare(self, rng: np.random.Generator, store: Array) -> int:
        """Find the spectrum's ends, and with them the series.

        The first rows of `store` become the `_likely_states`, whose number is returned.
        """
        matrix = MatrixFree(self._operator, self.dtype)
        self._observables = MatrixFree(self._strings, self.dtype)
        start = (rng.random(self.size, dtype=np.float32) - 0.5).astype(self.dtype)
        step = matrix.doubling_step()
        free_rows = iter(store[: self.storable])

        def product(vector: Array) -> Array:
            if (row := next(free_rows, None)) is not None:
                row[:] = vector
            return self._product(step, vector)

        ends = chebyshev.spectral_ends(product, start)
        interval = chebyshev.interval_around(ends)
        self.top = interval[1]
        self._cooling = Cooling(matrix, interval, start, self._tolerance)
        self._depth_step = matrix.doubling_step(self.top, -1)
        self._order_steps = [
            MatrixFree(order, self.dtype).doubling_step() for order in self._orders
        ]
        return self._likely_states(ends, store[: min(ends.steps, self.storable)])

    def _likely_states(self, run: lanczos.Extremes, krylov: Array) -> int:
        """Turn the first rows into the Ritz vectors that are worth tracing over. Count them.

        A state of probability p adds somewhat less than p^2 to a sample's variance. Setting it
        aside costs one vector, and spares up to (p / error)^2 of them.
        """
        # Random signs are exact on the diagonal, which is nearly all of rho if K hardly flips.
        if np.linalg.norm(self._operator.coefficients[self._operator.x != 0]) < 1:
            return 0
        steps = len(krylov)
        if steps < _STEPS_PER_STATE:
            return 0
        levels, mixes = eigh_tridiagonal(run.alphas[:steps], run.betas[: steps - 1])
        weights = np.exp(levels - levels[-1])
        partition = self.size * mixes[0] ** 2 @ weights
        count = min(np.sum(weights > 2 * self._error * partition), steps // _STEPS_PER_STATE)
        amounts = mixes.T[::-1][:count].astype(self.dtype)
        return len(orthonormalized(mixed(amounts, krylov))) if count else 0

    def random(self, seed: int) -> Array:
        """Return a vector of random signs."""
        octets = np.random.default_rng(seed).integers(
            256, size=math.ceil(self.size / 8), dtype=np.uint8
        )
        return 1 - 2 * np.unpackbits(octets)[: self.size].view(np.int8)

    def cooled(self, start: Array) -> Array:
        """Return exp((K - top) / 2) start."""
        return np.asarray(self._cooling.cooled(start, _COLDEST)[0])

    def _order_sums(self, vector: Array, slope: Array, step: Step) -> list[Any]:
        once = self._product(step, vector)
        twice = self._product(step, once)
        pairs = (vector, once), (once, once), (once, twice), (twice, twice)
        return [*(dot(*pair) for pair in pairs), 2 * dot(slope, once)]

    def _sums(self, vector: Array, factor: float, orders: Sequence[list[Any]]) -> Array:
        strings = self._observables.expectations(vector)
        below = self._product(self._depth_step, vector)
        depths = factor * dot(vector, below), factor**2 * dot(below, below)
        return np.concatenate([strings[-1], depths, orders, strings[:-1]], axis=None).real

    def measure(self, start: Array, factors: Array) -> tuple[Array, Array]:
        """Cool `start` by some rising factors of K. Return a row of sums each, and the coldest."""
        rows = []
        for batch in slices(len(factors), self._factors_at_once()):
            vectors = self._cooling.cooled(start, factors[batch])
            orders: list[list[list[Any]]] = [[] for _ in vectors]
            for step in self._order_steps:
                slopes = self._cooling.slopes(start, factors[batch], step)
                for sums, vector, slope in zip(orders, vectors, slopes, strict=True):
                    sums.append(self._order_sums(vector, slope, step))
            rows += list(map(self._sums, vectors, factors[batch], orders))
        return np.array(rows), vectors[-1]

    def split(self, sums: Array) -> Sums:
        """Name the parts of rows that `measure` returned."""
        weight, depths, orders, strings = np.split(sums, [1, 3, 3 + 5 * len(self._orders)], axis=1)
        return Sums(weight, depths, orders.reshape(len(sums), len(self._orders), 5), strings)
