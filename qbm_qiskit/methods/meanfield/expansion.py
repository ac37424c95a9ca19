"""Plefka's corrections G2 and G3 on a whole graph, and the landscape that they make."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._numerics import slices
from ..._runtime import Array, ConvergenceError, threaded_map
from ...core import QBM, SATURATED, SMALLEST_L, ProductState, row_dot
from .cubic_terms import third_order, with_curvature
from .edge_terms import local_reaction, second_order, site_terms, tilts
from .landscape import LARGE, Landscape, Point
from .overlap_terms import Overlaps
from .triangle_terms import Triangles

_CHUNK = 16384
# With fewer edges, NumPy has finished before Numba is loaded.
_MANY_EDGES = 4096
_SMALL_FIELD = 5e-4
# Per qubit. Above this the magnetisations of random models still beat those of mean field.
LOWEST_ENTROPY = -0.25


def too_cold(m: Array) -> ConvergenceError:
    """Return the error for a series that has run into one of its false maxima."""
    return ConvergenceError("too cold for this series: it makes the entropy negative", m)


class Correction(NamedTuple):
    """G2 + G3 at one product state.

    Attributes:
        value: The sum itself.
        entropy: What it adds to the entropy, -G2 - 2 G3.
        reaction: Its derivative by m, shape (n, 3).
        steep_part: The part of the reaction along b that grows as cosh^2 a, shape (n,).
        correlations: Its derivative by w, shape (E, 3, 3), if asked for.
        long_correlations: Its derivative by the coefficient of each long term.
    """

    value: float
    entropy: float
    reaction: Array
    steep_part: Array
    correlations: Array
    long_correlations: Array


class Expansion:
    """The terms of G beyond mean field, up to `order`, for fixed couplings on edges."""

    def __init__(self, edges: Array, w: Array, num_qubits: int, order: int) -> None:
        self._edges = edges
        self._w = w
        self._order = order
        self._triangles = Triangles(edges, num_qubits) if order == 3 else None

    def at(self, state: ProductState, correlations: bool = False) -> Correction:
        """Evaluate the correction and its derivatives."""
        small = state.a < _SMALL_FIELD
        if not small.any():
            return self._away_from_zero(state, correlations)
        # The formulas are 0/0 at b = 0, but G is smooth: interpolate along a line through it.
        line = 2 * _SMALL_FIELD * small[:, None] * state.frames()[:, 2]
        parts = [
            self._away_from_zero(ProductState(state.b + step * line), correlations)
            for step in (-1, 1, -2, 2)
        ]
        return Correction(*((4 * (p + q) - (r + s)) / 6 for p, q, r, s in zip(*parts, strict=True)))

    def _away_from_zero(self, state: ProductState, correlations: bool) -> Correction:
        if correlations or self._order == 3 or len(self._edges) < _MANY_EDGES:
            return self._in_arrays(state, correlations)
        from .edge_kernels import second_order_sums

        value, reaction, steep = second_order_sums(self._edges, self._w, state)
        return Correction(value, -value, reaction, steep, np.zeros((0, 3, 3)), np.zeros(0))

    def _in_arrays(self, state: ProductState, correlations: bool) -> Correction:
        sites = np.array(site_terms(state.a, state.t, state.odds))
        if self._order == 3:
            sites = with_curvature(sites)
        frames = state.frames().transpose(1, 2, 0)
        ends = self._edges.T
        count = len(self._edges)
        by_w = np.empty((count if correlations else 0, 3, 3))
        slopes = np.empty((4, 2, count))

        def rotated(rows: slice) -> tuple[Array, Array, Array]:
            left, right = (frames.take(end, axis=2) for end in ends[:, rows])
            half = np.einsum("sue,uve->sve", left, self._w[rows].transpose(1, 2, 0).copy())
            return np.einsum("sve,tve->ste", half, right), left, right

        loops = self._triangles.terms(rotated(slice(None))[0], sites) if self._triangles else None

        def evaluate(rows: slice) -> Array:
            w, left, right = rotated(rows)
            at_ends = sites.take(ends[:, rows], axis=1)
            parts = [np.array(part) for part in second_order(w, at_ends[:6, 0], at_ends[:6, 1])]
            # G_k is w.dG_k/dw / k.
            second = np.vdot(w, parts[0])
            if self._order == 3:
                parts = list(map(np.add, parts, third_order(w, at_ends)))
            if loops is not None:
                parts = [part + more[..., rows] for part, more in zip(parts, loops, strict=True)]
            slope, slopes[2, :, rows], slopes[3, :, rows] = parts
            slopes[:2, 0, rows] = tilts(w, slope)
            slopes[:2, 1, rows] = tilts(w.swapaxes(0, 1), slope.swapaxes(0, 1))
            if correlations:
                half = np.einsum("use,uve->sve", left, slope)
                by_w[rows] = np.einsum("sve,vte->ste", half, right).transpose(2, 0, 1)
            return np.array([second, np.vdot(w, slope)])

        second, both = sum(threaded_map(evaluate, slices(count, _CHUNK)), np.zeros(2))
        value = second / 2 + (both - second) / 3
        owners = ends.ravel()
        x, y, by_t, by_a = (np.bincount(owners, s.ravel(), len(state.a)) for s in slopes)
        local, steep = local_reaction((x, y), by_t, by_a, sites)
        reaction = np.einsum("si,sti->it", np.array(local), frames)
        return Correction(value, value - both, reaction, steep, by_w, np.zeros(0))


class LongExpansion(Expansion):
    """G2 of a model that has long terms."""

    def __init__(self, model: QBM) -> None:
        super().__init__(model.edges, model.w, model.num_qubits, order=2)
        self._layout = model.layout
        self._parameters = model.parameters
        self._overlaps = Overlaps(model)

    def _away_from_zero(self, state: ProductState, correlations: bool) -> Correction:
        on_edges = super()._away_from_zero(state, correlations)
        by_parameter, reaction, by_a = self._overlaps.slopes(state, correlations)
        _, by_w, by_long = self._layout.split(by_parameter)
        value = on_edges.value + by_parameter @ self._parameters / 2
        steep = by_a / np.maximum(state.L, SMALLEST_L)
        return Correction(
            value,
            -value,
            on_edges.reaction + reaction + steep[:, None] * state.direction,
            on_edges.steep_part + steep,
            on_edges.correlations + by_w if correlations else on_edges.correlations,
            by_long,
        )


def coupled_components(model: QBM) -> Array:
    """Mark the components of m that occur in a coupling, shape (n, 3)."""
    marks = np.zeros(model.h.shape, dtype=bool)
    marks.flat[model.long_terms.strings.letters] = True
    used = model.w != 0
    for end, (x, y, z) in zip(model.edges.T, (used.T, used.transpose(1, 2, 0)), strict=True):
        for axis in range(3):
            marks[end[x[axis] | y[axis] | z[axis]], axis] = True
    return marks


class PlefkaLandscape(Landscape):
    """psi_MF + G2 (+ G3), with every component of m held fixed in the expansion."""

    # A truncated G has false maxima, which a long step could land on.
    largest_move = 0.25

    def __init__(self, mean_field: Landscape, order: int) -> None:
        model: QBM = mean_field.model
        self.model = model
        self.matrices = mean_field.matrices
        self.long = mean_field.long
        self.expansion = (
            LongExpansion(model)
            if model.long_terms
            else Expansion(model.edges, model.w, model.num_qubits, order)
        )

    def fields_for(self, m: Array) -> Array:
        state = ProductState.with_magnetization(m)
        # A saturated m has lost the size of its field, which is then close to the mean field.
        return np.where(state.a[:, None] > SATURATED, super().fields_for(m), state.b)

    def reaction(self, state: ProductState, correction: Correction) -> Array:
        """Return what the correction adds to the local fields."""
        return correction.reaction

    def magnetization(self, state: ProductState, correction: Correction) -> Array:
        """Return dpsi/dh at a solution."""
        return state.m

    def at(self, b: Array) -> Point:
        plain = super().at(b)
        state = plain.state
        correction = self.expansion.at(state)
        reaction = self.reaction(state, correction)
        residual = plain.residual
        residual += reaction
        damping = self.damping(state, correction, residual)
        entropy = correction.entropy
        if (m := self.magnetization(state, correction)) is not state.m:
            entropy -= float(np.vdot(self.model.h, m - state.m))
        return Point(state, plain.value + correction.value, residual, reaction, damping, entropy)

    def series_ratio(self, state: ProductState, threshold: float) -> float:
        """Return the mean over coupled components of sum_j (chi^1/2 W chi^1/2)_ij^2.

        Above 1 the series diverges, as on the paramagnet of a cold glass. Where even chi = 1
        would stay below `threshold`, that bound is returned.
        """
        w = self.model.w
        i, j = self.model.edges.T
        count = int(coupled_components(self.model).sum()) or 1
        if (bound := 2 * float(np.vdot(w, w)) / count) <= threshold:
            return bound
        chi = np.stack(
            [self.susceptibility(state, np.tile(axis, (len(state.a), 1))) for axis in np.eye(3)], 1
        )
        return 2 * float(np.vdot(chi[i] @ w, w @ chi[j])) / count

    def abandon_if_hopeless(self, point: Point, iteration: int) -> None:
        # The start may lie lower than the solution will, so the allowance begins wide.
        entropy = (point.state.entropies.sum() + point.entropy_change) / len(point.residual)
        if entropy < LOWEST_ENTROPY - 2 * 0.95**iteration:
            raise too_cold(point.state.m)

    def damping(self, state: ProductState, correction: Correction, residual: Array) -> Array:
        """Take Newton steps where the reaction is exponential in a, and do not jump past there."""
        factors: Array = 1 / (1 + 2 * np.abs(correction.steep_part))
        if len(saturated := np.flatnonzero(state.a > SATURATED)):
            a = state.a[saturated]
            fall = -row_dot(residual[saturated], state.b[saturated]) / a
            factors[saturated] = np.minimum(1, (a - SATURATED + 0.5) / np.maximum(fall, 0.5))
        return factors

    def feedback(self, point: Point, change: Array) -> Array:
        step = self.susceptibility(point.state, change, -1)
        scale = 1 / max(point.state.relative_size(step), 1e-100)

        def moved(size: float) -> tuple[Array, Array | float]:
            state = ProductState(point.state.b + size * step)
            return state.m, self.reaction(state, self.expansion.at(state))

        # A one-sided difference is half the work, and ample for a large model's rough figure.
        ahead, behind = (1e-6 * scale, 0) if step.size >= LARGE else (1e-4 * scale, -1e-4 * scale)
        m, reaction = moved(ahead)
        m_behind, reaction_behind = moved(behind) if behind else (point.state.m, point.reaction)
        fields = super().feedback(point, m - m_behind)
        fields += reaction
        fields -= reaction_behind
        fields /= ahead - behind
        return fields


class CoupledLandscape(PlefkaLandscape):
    """The variant that holds only the components of m that occur in a coupling.

    The other components of b stay equal to h.
    """

    def __init__(self, mean_field: Landscape, order: int) -> None:
        super().__init__(mean_field, order)
        self.held = coupled_components(self.model)
        self._whole = self.held.all(axis=1)

    def susceptibility(self, state: ProductState, vectors: Array, power: float = 1.0) -> Array:
        # Within the held components dm/db still has one special direction: that of b's held part.
        part = ProductState(state.b * self.held)
        share = (part.a / state.a) ** 2
        free = row_dot(state.direction * ~self.held, state.direction)
        along = state.T * free + np.maximum(state.L, SMALLEST_L * (power < 0)) * share
        along = np.where(state.a > 1e-150, along, 1.0)
        return part.scaled(vectors * self.held, along**power, state.T**power)

    def fields_for(self, m: Array) -> Array:
        # The free components pin the length of b, which a nearly saturated m cannot tell.
        free_fields, free_m = (np.linalg.norm(v * ~self.held, axis=1) for v in (self.model.h, m))
        pinned = m * (free_fields / np.maximum(free_m, 1e-300))[:, None]
        b = np.where((free_m > 0.1)[:, None], pinned, super().fields_for(m))
        return np.where(self.held, b, self.model.h)

    def _slope_by_b(self, state: ProductState, correction: Correction) -> Array:
        return state.scaled(correction.reaction, np.maximum(state.L, SMALLEST_L), state.T)

    def reaction(self, state: ProductState, correction: Correction) -> Array:
        return self.susceptibility(state, self._slope_by_b(state, correction), -1)

    def magnetization(self, state: ProductState, correction: Correction) -> Array:
        excess = correction.reaction - self.reaction(state, correction)
        m: Array = (
            state.m + state.scaled(excess, np.maximum(state.L, SMALLEST_L), state.T) * ~self.held
        )
        return m

    def damping(self, state: ProductState, correction: Correction, residual: Array) -> Array:
        return np.where(self._whole, super().damping(state, correction, residual), 1.0)
