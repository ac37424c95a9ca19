"""Climbing a landscape to a stable solution.

The climb is L-BFGS in m, with each qubit's own susceptibility as the first guess of the inverse
Hessian, and with steps taken in b so that they cannot leave the Bloch ball. Its first step is the
plain mean-field update. SciPy's L-BFGS takes no such metric, and stalls as spins saturate.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, minres

from ..._numerics import lanczos
from ..._runtime import Array, ConvergenceError, largest, progress
from ...core import in_pieces
from .landscape import LARGE, Landscape, Point

UNSTABLE = -1e-6
_ESCAPES = 8
_PATIENCE = 10


class Solution(NamedTuple):
    """Where a climb ended. `stability` is the lowest eigenvalue of 1 - chi^1/2 J chi^1/2."""

    point: Point
    residual: float
    iterations: int
    stability: float = np.nan


class _History:
    """The last steps of a climb, in the compact form of L-BFGS (doi:10.1007/BF01582063).

    Each has a row for its change in b, its change in m, and the fall of the residual. The two loops
    of L-BFGS solve a triangular system of the products of the last two, whose inverse is kept.
    """

    def __init__(self, size: int) -> None:
        length = 12 if size < LARGE else 2
        self._b, self._m, self._falls = np.empty((3, length, size))
        self._curvatures = np.empty(length)
        self._inverse = np.zeros((length, length))
        self.steps = 0

    def add(self, before: Point, after: Point) -> None:
        """Replace the oldest step, or forget them all if psi does not curve down along this one."""
        row = self.steps % len(self._b)
        self.steps += 1
        b, m, fall = (each[row].reshape(-1, 3) for each in (self._b, self._m, self._falls))

        def fill(rows: slice) -> None:
            np.subtract(after.state.b[rows], before.state.b[rows], out=b[rows])
            np.subtract(after.state.m[rows], before.state.m[rows], out=m[rows])
            np.subtract(before.residual[rows], after.residual[rows], out=fall[rows])

        in_pieces(fill, len(b))
        products = self._m[: self.steps] @ self._falls[row]
        self._curvatures[row] = curvature = products[row]
        if not curvature > 1e-30:
            self.steps = 0
            return
        inverse = self._inverse[: self.steps, : self.steps]
        inverse[row] = inverse[:, row] = 0
        inverse[:, row] = inverse @ products / -curvature
        inverse[row, row] = 1 / curvature

    def direction(self, landscape: Landscape, point: Point) -> Array:
        """Return the next step in b."""
        known = slice(self.steps)
        inverse = self._inverse[known, known]
        weights = inverse @ (self._m[known] @ point.residual.ravel())
        direction: Array = (-weights @ self._falls[known]).reshape(-1, 3)
        direction += point.residual
        if point.damping is not None:
            direction = point.state.scaled(direction, point.damping)
        if self.steps:
            change = landscape.susceptibility(point.state, direction).ravel()
            weights = (self._curvatures[known] * weights - self._falls[known] @ change) @ inverse
            direction += (weights @ self._b[known]).reshape(-1, 3)
        return direction


def _residual(landscape: Landscape, point: Point) -> float:
    return largest(landscape.susceptibility(point.state, point.residual))


def climb(landscape: Landscape, b: Array, tolerance: float, max_iterations: int) -> Solution:
    """Climb from the fields `b` until an undamped update would move no m by over `tolerance`."""
    point = landscape.at(b)
    history = _History(b.size)
    farthest = largest(point.residual)
    crawling = 0
    for iteration in progress(iter(range(max_iterations + 1)), "iterating"):
        landscape.abandon_if_hopeless(point, iteration)
        state = point.state
        # m hides the field of a saturated spin, so that has to have settled too.
        loose = max(1e-6, tolerance)
        strongest = state.a.max()
        if farthest <= loose * (1 + strongest):
            residual = _residual(landscape, point)
            if (
                residual <= tolerance + min(1e-15 * strongest, 1e-7)
                and state.relative_size(point.residual) <= loose
            ):
                return Solution(point, residual, iteration)
        moved = _line_search(landscape, point, history.direction(landscape, point))
        if moved is None:
            if not history.steps:
                break
            history.steps = 0
            continue
        # Steps that gain nothing and barely shorten a long residual would go on for ever.
        before, farthest = farthest, largest(moved.residual)
        is_far = farthest > max(1, 0.99 * before)
        crawling = crawling + 1 if is_far and moved.value <= point.value else 0
        if crawling > _PATIENCE:
            break
        history.add(point, moved)
        point = moved
    raise ConvergenceError(
        f"no fixed point after {iteration} iterations (residual {_residual(landscape, point):.1e})",
        point.state.m,
    )


def _line_search(landscape: Landscape, point: Point, direction: Array) -> Point | None:
    rounding = 1e-12 * (abs(point.value) + len(direction))
    for _ in range(60):
        moved = landscape.at(point.state.b + direction)
        change = moved.state.m - point.state.m
        gain = moved.value - point.value
        slope = np.vdot(point.residual, change)
        size = largest(change)
        if slope < -rounding and size < 1e-2:
            return None  # The direction leads downhill, however short the step.
        if abs(gain) < rounding and size < 1e-3:
            # The slopes still resolve a gain that psi itself has lost in rounding.
            gain = float(slope + np.vdot(moved.residual, change)) / 2
            gain += 4e-16 * float(np.abs(point.residual).sum())
        if gain >= 1e-4 * abs(slope) and size <= landscape.largest_move:
            return moved
        direction = direction * 0.4
    return None


def _feedback_operator(landscape: Landscape, point: Point) -> lanczos.Operator:
    def apply(vectors: Array) -> Array:
        change = landscape.susceptibility(point.state, vectors, 0.5)
        return landscape.susceptibility(point.state, landscape.feedback(point, change), 0.5)

    return apply


def respond(landscape: Landscape, point: Point, fields: Array) -> Array:
    """Return the change in a solution's m that small extra `fields` cause."""
    feedback = _feedback_operator(landscape, point)
    operator = LinearOperator(
        (fields.size,) * 2, lambda v: v - feedback(v.reshape(-1, 3)).ravel(), dtype=float
    )
    source = landscape.susceptibility(point.state, fields, 0.5).ravel()
    scaled = minres(operator, source, rtol=1e-11, maxiter=2000)[0]
    return landscape.susceptibility(point.state, scaled.reshape(-1, 3), 0.5)


def _probe(point: Point) -> Array:
    return np.random.default_rng(0).random(point.residual.shape) - 0.5


def strongest_feedback(landscape: Landscape, point: Point) -> lanczos.Extremes:
    """Find the top of the spectrum of chi^1/2 J chi^1/2. Stability is 1 minus that."""
    size = point.residual.size
    # A large model's spectrum has a dense edge, which Lanczos approaches only slowly.
    precision, steps = (1e-4, 200) if size < 1000 else (1e-3, 60) if size < LARGE else (0.03, 12)

    def done(found: lanczos.Extremes) -> bool:
        return found.steps >= 12 and found.highest_residual < precision

    return lanczos.extremes(_feedback_operator(landscape, point), _probe(point), done, steps)


def settle(landscape: Landscape, b: Array, tolerance: float, max_iterations: int) -> Solution:
    """Climb to a solution, leaving any saddle along its unstable direction."""
    iterations = 0
    for _ in range(_ESCAPES):
        point, residual, count, _ = climb(landscape, b, tolerance, max_iterations)
        iterations += count
        found = strongest_feedback(landscape, point)
        if 1 - found.highest > UNSTABLE - 10 * tolerance:
            return Solution(point, residual, iterations, 1 - found.highest)
        mode = lanczos.highest_vector(_feedback_operator(landscape, point), _probe(point), found)
        kick = landscape.feedback(point, landscape.susceptibility(point.state, mode, 0.5))
        b = point.state.b + kick * (0.2 / largest(landscape.susceptibility(point.state, kick)))
    raise ConvergenceError(
        f"found only unstable solutions (stability {1 - found.highest:.2g})", point.state.m
    )
