"""The part of Plefka's G3 that belongs to triangles: 1/6 sum over omega of Tr (chi(omega) W)^3.

The Matsubara sum converges too slowly to cut off. Its terms are rational in omega, with poles at
the fields, so a Gauss rule built from the continued fraction of coth sums it to rounding with
about 3 sqrt(a) frequencies.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
from scipy.linalg import eigh_tridiagonal

from ..._numerics import ragged_arange, slices
from ..._runtime import Array, TooLargeError
from ...core import find_edges
from .edge_terms import EdgeSlopes

_MAX_FREQUENCIES = 200
_MAX_WEDGES = 5e7


@cache
def matsubara_rule(count: int) -> tuple[Array, Array]:
    """Return x and weights for which coth a = 1/a + sum 2 weight a / (a^2 + x^2)."""
    odd = 2.0 * np.arange(2 * count) + 3
    values, vectors = eigh_tridiagonal(np.zeros(2 * count), (odd[1:] * odd[:-1]) ** -0.5)
    return 1 / values[count:], (vectors[0, count:] / values[count:]) ** 2 / 3


def _product(left: Array, right: Array) -> Array:
    product: Array = np.einsum("ste,tue->sue", left, right)
    return product


class Triangles:
    """The triangles of a graph, as a list or, where they are dense, as matrix products."""

    def __init__(self, edges: Array, num_qubits: int) -> None:
        self._edges = edges
        self._num_qubits = num_qubits
        # Pointing each edge at its end of higher degree leaves few wedges to test, even at a hub.
        degrees = np.bincount(edges.ravel(), minlength=num_qubits)
        rank = np.argsort(np.argsort(degrees, kind="stable"))
        points_up = rank[edges[:, 0]] < rank[edges[:, 1]]
        arrows = np.where(points_up[:, None], edges, edges[:, ::-1])
        arrows = arrows[np.argsort(arrows[:, 0], kind="stable")]
        # An arrow makes a wedge with each later arrow from the same qubit.
        later = np.searchsorted(arrows[:, 0], arrows[:, 0], "right") - np.arange(len(edges)) - 1
        num_wedges = later.sum()
        self.is_dense = num_wedges > num_qubits**3 / 200
        self.corners = self._sides = np.zeros((0, 3), dtype=np.int64)
        if self.is_dense:
            # Where each coupling stands in the whole matrix, above and below the diagonal.
            rows, columns = 3 * edges.T[:, None] + np.arange(3)[:, None]
            pairs = rows[:, None], columns[None]
            self._places = np.array([3 * num_qubits * s + t for s, t in (pairs, pairs[::-1])])
            return
        if num_wedges > _MAX_WEDGES:
            raise TooLargeError(
                f"the graph has up to {num_wedges:.3g} triangles, too many for order 3",
                advice="use Plefka(order=2)",
            )
        first = np.repeat(np.arange(len(edges)), later)
        second = ragged_arange(np.arange(len(edges)) + 1, later)
        wedges = np.column_stack([arrows[first], arrows[second, 1]])
        is_closed = find_edges(edges, wedges[:, 1:], num_qubits) >= 0
        self.corners = np.sort(wedges[is_closed], axis=1)
        self._sides = find_edges(edges, self.corners[:, [[0, 1], [1, 2], [0, 2]]], num_qubits)

    def __bool__(self) -> bool:
        return bool(self.is_dense or len(self.corners))

    def _dense_detours(self, w: Array) -> Callable[[Array], Array]:
        n = self._num_qubits
        matrix = np.zeros((3 * n, 3 * n))
        matrix.ravel()[self._places] = w

        def detours(chi: Array) -> Array:
            scaled = chi.transpose(2, 0, 1) @ matrix.reshape(n, 3, -1)
            paths: Array = matrix @ scaled.reshape(matrix.shape)
            return paths.take(self._places)

        return detours

    def _listed_detours(self, w: Array, chi: Array) -> Array:
        total = np.zeros((2, *w.shape))
        for rows in slices(len(self.corners), 2**14):
            sides = self._sides[rows].T
            corners = self.corners[rows].T
            ab, bc, ac = (w.take(side, axis=2) for side in sides)
            # Each side's detour is a first leg, the opposite corner, and a second leg.
            routes = [(ac, 2, bc.swapaxes(0, 1)), (ab.swapaxes(0, 1), 0, ac), (ab, 1, bc)]
            for side, (out, via, back) in zip(sides, routes, strict=True):
                middle = chi.take(corners[via], axis=2)
                for paths, chi_k in zip(total, (middle, middle.swapaxes(0, 1)), strict=True):
                    values = _product(_product(out, chi_k), back)
                    for row, value in zip(paths.reshape(9, -1), values.reshape(9, -1), strict=True):
                        np.add.at(row, side, value)
        return total

    def terms(self, w: Array, sites: Array) -> EdgeSlopes:
        """Return the derivatives, as `third_order` does, from the terms of all sites.

        The detours of an edge are the sum over k of W_ik chi_k W_kj, at omega and at -omega.
        """
        detours = self._dense_detours(w) if self.is_dense else partial(self._listed_detours, w)
        by_w = np.zeros_like(w)
        by_field = np.zeros((2, 2, w.shape[-1]))
        i, j = self._edges.T
        for weight, chi, slopes in _susceptibilities(sites, dynamic=bool(w[:2, :2].any())):
            forward, backward = detours(chi)
            chi_i, chi_j = chi.take(i, axis=2), chi.take(j, axis=2)
            onward = _product(forward, chi_j)
            # At -omega each chi is transposed. That is the same loop, walked from its other end.
            back = _product(chi_i.swapaxes(0, 1), backward)
            by_w += weight * (_product(chi_i, onward) + _product(back, chi_j.swapaxes(0, 1)))
            cofactors = _product(w, onward.swapaxes(0, 1)), _product(w.swapaxes(0, 1), back)
            for end, site in enumerate((i, j)):
                changes = np.einsum("kste,ste->ke", slopes.take(site, axis=3), cofactors[end])
                by_field[:, end] += weight * changes
        return EdgeSlopes(by_w, *by_field)


def _susceptibilities(sites: Array, dynamic: bool) -> Iterator[tuple[float, Array, Array]]:
    """Yield a weight, chi(omega), and its derivatives by t and by a, for omega >= 0."""
    a, t, _, L, T, dT, _ = sites
    tables = np.zeros((3, 3, 3, len(a)))
    tables[:, 0, 0] = tables[:, 1, 1] = T, np.zeros_like(a), dT
    tables[:2, 2, 2] = L, -2 * t
    yield 0.5, tables[0], tables[1:]
    if dynamic:
        count = min(math.ceil(2.8 * math.sqrt(a.max()) + 2.5), _MAX_FREQUENCIES)
        for x, weight in zip(*matsubara_rule(count), strict=True):
            pole = 1 / (a - 1j * x)
            parts = np.array([t * pole, pole, -t * pole**2])
            tables = np.zeros(tables.shape)
            tables[:, 0, 0] = tables[:, 1, 1] = parts.real
            tables[:, 0, 1], tables[:, 1, 0] = parts.imag, -parts.imag
            yield weight, tables[0], tables[1:]
