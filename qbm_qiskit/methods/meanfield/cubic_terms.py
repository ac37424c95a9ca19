"""The part of Plefka's G3 that belongs to single edges, with its derivatives.

The symbols are those of `edge_terms`, and the last axis runs over edges.

    G3 = 1/6 w_zz^3 k_i k_j + 1/2 w_zz [|u|^2 T'_i k_j + |v|^2 k_i T'_j + sum |M|^2 R]
         + u.(M- Q- - M+ Q+).v

    k = -2 t L,    E and F are as D, from sinhc' and sinhc''
    R = (t_i t_j +- 1) D - (t_j +- t_i) E
    Q+ = (t_i T_i L_j + L_i t_j T_j) / (a_i + a_j),    Q- = 2 D+ D- - Q+

Factors of k go to the derivative by t, as those of L do.
"""

from __future__ import annotations

import numpy as np

from ..._runtime import Array
from .edge_terms import EdgeSlopes, opposite_flips, scaled_sinhc

_COFACTOR_SIGNS = np.array([[1.0, -1.0], [-1.0, 1.0]])[:, :, None]
# The derivatives of y = a_i +- a_j by the field at either end.
_ENDS = np.array([[1.0], [1.0]]), np.array([[1.0], [-1.0]])


def with_curvature(sites: Array) -> Array:
    """Add T'' to the rows of `site_terms`, and make T' as accurate as this order needs."""
    a, t, rest, L, T, slope = sites
    curvature = -2 * (t * L + slope) / a
    # Those forms cancel in weak fields, and these in strong ones.
    if (is_weak := a < 0.1).any():
        ratio = scaled_sinhc(a, np.sqrt(L), t, 1.0)[1]
        slope = np.where(is_weak, a * ratio - t * T, slope)
        curvature = np.where(is_weak, 2 * (t * t * T - (1 + t * a) * ratio), curvature)
    return np.array([a, t, rest, L, T, slope, curvature])


def third_order(w: Array, sites: Array) -> EdgeSlopes:
    """Return the derivatives of G3.

    Args:
        w: The rotated couplings, shape (3, 3, E).
        sites: The columns of `with_curvature` at both ends, shape (7, 2, E).
    """
    a, t, _, L, T, dT, ddT = sites
    zz = w[2, 2]
    mixed = np.array([w[:2, 2], w[2, :2]])
    mixed_squares = (mixed**2).sum(axis=1)
    cofactors = w[1::-1, 1::-1] * _COFACTOR_SIGNS
    halves = (w[:2, :2] - cofactors) / 2, (w[:2, :2] + cofactors) / 2
    half_squares = [2 * (half[0] ** 2).sum(axis=0) for half in halves]

    total = a[0] + a[1]
    flips = (
        (total, *scaled_sinhc(total, np.sqrt(L[0] * L[1]), t[0] + t[1], 1 + t[0] * t[1])),
        (a[0] - a[1], *opposite_flips(sites[:, 0], sites[:, 1])),
    )
    kernels = [(value, y * ratio, value - 2 * ratio) for y, value, ratio in flips]
    D = [kernel[0] for kernel in kernels]
    dD = [end * kernel[1] - t * kernel[0] for end, kernel in zip(_ENDS, kernels, strict=True)]

    k = -2 * t * L
    dk = 4 - 6 * L
    by_zz = (zz**2 * k[0] * k[1] + (mixed_squares * dT * k[::-1]).sum(axis=0)) / 2
    by_mixed = zz * mixed * (dT * k[::-1])[:, None]
    by_block = np.zeros_like(cofactors)
    by_t = dk * zz * (zz**2 * k[::-1] / 6 + (mixed_squares * dT)[::-1] / 2)
    by_a = zz * mixed_squares * ddT * k[::-1] / 2

    Q = (t * T * L[::-1]).sum(axis=0) / total
    dQ_by_t = -2 * t * (t * T)[::-1] / total
    dQ_by_a = ((L * T + t * dT) * L[::-1] - Q) / total
    weights = -Q, 2 * D[0] * D[1] - Q
    weights_by_a = -dQ_by_a, 2 * (dD[0] * D[1] + D[0] * dD[1]) - dQ_by_a
    for index, sign in enumerate((1, -1)):
        half = halves[index]
        d, e, f = kernels[index]
        end = _ENDS[index]
        even = t[0] * t[1] + sign
        odd = t[1] + sign * t[0]
        R = even * d - odd * e
        by_zz += half_squares[index] * R / 2
        by_t += zz * half_squares[index] * (t[::-1] * d - sign * end * e) / 2
        by_a += zz * half_squares[index] * (even * dD[index] - odd * (end * f - t * e)) / 2

        Mv = (half * mixed[1]).sum(axis=1)
        uM = (half * mixed[0, :, None]).sum(axis=0)
        uMv = (mixed[0] * Mv).sum(axis=0)
        outer = mixed[0, :, None] * mixed[1]
        by_mixed += np.array([Mv, uM]) * weights[index]
        by_block += zz * R * half
        by_block += weights[index] * (outer - sign * outer[::-1, ::-1] * _COFACTOR_SIGNS) / 2
        by_t -= uMv * dQ_by_t
        by_a += uMv * weights_by_a[index]
    by_w = np.empty(w.shape)
    by_w[2, 2] = by_zz
    by_w[:2, 2], by_w[2, :2] = by_mixed
    by_w[:2, :2] = by_block
    return EdgeSlopes(by_w, by_t, by_a)
