"""The parts of Plefka's G2 and G3 that belong to single edges, with their derivatives.

Everything is in frames with z along each qubit's field, and the last axis runs over edges. An
edge's coupling splits into w_zz, u = w[:2, z], v = w[z, :2], and the halves M+ and M- of its
transverse block, which flip two spins the same way and opposite ways. With y = a_i +- a_j,

    G2 = 1/2 [w_zz^2 L_i L_j + |u|^2 T_i L_j + |v|^2 L_i T_j + sum |M|^2 D]
    G3 = 1/6 w_zz^3 k_i k_j + 1/2 w_zz [|u|^2 T'_i k_j + |v|^2 k_i T'_j + sum |M|^2 R]
         + u.(M- Q- - M+ Q+).v

    k = -2 t L,    D = sinhc(y) / (cosh a_i cosh a_j),    E and F likewise from sinhc' and sinhc''
    R = (t_i t_j +- 1) D - (t_j +- t_i) E
    Q+ = (t_i T_i L_j + L_i t_j T_j) / (a_i + a_j),    Q- = 2 D+ D- - Q+

A derivative along the field is kept in two parts, by t and by a, that add up as d/dt + d/da / L.
Factors of L and k go to the first, which is then exact however saturated the spin.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from ..._runtime import Array
from ...core import ProductState

_SINHC = [0 if k % 2 else 1 / math.factorial(k + 1) for k in range(12)]
_SINHC_SERIES = [polynomial.polyder(_SINHC, order)[order % 2 :: 2][::-1] for order in range(3)]
_COFACTOR_SIGNS = np.array([[1.0, -1.0], [-1.0, 1.0]])[:, :, None]


class EdgeSlopes(NamedTuple):
    """A part of G for each edge, and its derivatives. `by_t` and `by_a` have a row for each end."""

    by_w: Array
    by_t: Array
    by_a: Array


def _scaled_sinhc(y: Array, derivatives: int) -> list[Array]:
    """Return exp(-|y|) times sinh(y) / y and times each of its first derivatives."""
    size = np.abs(y)
    decay = np.exp(-np.minimum(size, 300))
    small = size < 0.15
    divisor = np.where(small, 1, y)
    near = y[small]
    sinh = np.copysign(1 - decay**2, y) / 2
    cosh = (1 + decay**2) / 2
    values: list[Array] = []
    for order in range(derivatives + 1):
        # Leibniz's rule on y f = sinh y gives each derivative from the one before.
        sinh_derivative = cosh if order % 2 else sinh
        previous = order * values[-1] if order else 0
        value = (sinh_derivative - previous) / divisor
        if near.size:
            series = np.polyval(_SINHC_SERIES[order], near**2)
            value[small] = (series * near if order % 2 else series) * decay[small]
        values.append(value)
    return values


def site_table(state: ProductState) -> Array:
    """Return the rows a, t, L, T, T' and T'' for all qubits."""
    a = state.a
    t = state.t
    L = state.L
    T = state.T
    slope = (L - T) / a
    curvature = -2 * (t * L + slope) / a
    # Those forms cancel in weak fields, and these in strong ones.
    weak = np.flatnonzero(a < 0.1)
    if len(weak):
        t0 = t[weak]
        T0 = T[weak]
        _, first, second = (value * (1 + t0) for value in _scaled_sinhc(a[weak], 2))
        slope[weak] = first - t0 * T0
        curvature[weak] = second - 2 * t0 * first + (2 * t0**2 - 1) * T0
    return np.array([a, t, L, T, slope, curvature])


def edge_terms(w: Array, sites: Array, order: int) -> list[EdgeSlopes]:
    """Return the derivatives of G2 and, at order 3, of G3. G_k itself is w.dG_k/dw / k.

    Args:
        w: The rotated couplings, shape (3, 3, E).
        sites: The columns of `site_table` at both ends, shape (6, 2, E).
        order: 2 or 3.
    """
    a, t, L, T, dT, ddT = sites
    zz = w[2, 2]
    mixed = np.array([w[:2, 2], w[2, :2]])
    mixed_squares = (mixed**2).sum(axis=1)
    cofactors = w[1::-1, 1::-1] * _COFACTOR_SIGNS
    halves = (w[:2, :2] - cofactors) / 2, (w[:2, :2] + cofactors) / 2
    half_squares = [2 * (half[0] ** 2).sum(axis=0) for half in halves]

    # 1 / cosh a = exp(-a) (1 + t), and the exponentials cancel against those of sinhc.
    scale = (1 + t[0]) * (1 + t[1])
    scales = scale, scale * np.exp(-2 * np.minimum(a.min(axis=0), 150))
    kernels = [
        [factor * value for value in _scaled_sinhc(a[0] + sign * a[1], order - 1)]
        for sign, factor in zip((1, -1), scales, strict=True)
    ]
    # The derivatives of y = a_i +- a_j by the field at either end.
    ends = np.array([[1.0], [1.0]]), np.array([[1.0], [-1.0]])
    D = [kernel[0] for kernel in kernels]
    dD = [end * kernel[1] - t * kernel[0] for end, kernel in zip(ends, kernels, strict=True)]

    second = EdgeSlopes(
        by_w=_assemble(
            zz=zz * L[0] * L[1],
            mixed=mixed * (T * L[::-1])[:, None],
            block=halves[0] * D[0] + halves[1] * D[1],
        ),
        by_t=-t * (zz**2 * L[::-1] + (mixed_squares * T)[::-1]),
        by_a=(mixed_squares * dT * L[::-1] + half_squares[0] * dD[0] + half_squares[1] * dD[1]) / 2,
    )
    if order == 2:
        return [second]

    k = -2 * t * L
    dk = 4 - 6 * L
    by_zz = (zz**2 * k[0] * k[1] + (mixed_squares * dT * k[::-1]).sum(axis=0)) / 2
    by_mixed = zz * mixed * (dT * k[::-1])[:, None]
    by_block = np.zeros_like(cofactors)
    by_t = dk * zz * (zz**2 * k[::-1] / 6 + (mixed_squares * dT)[::-1] / 2)
    by_a = zz * mixed_squares * ddT * k[::-1] / 2

    total = a.sum(axis=0)
    Q = (t * T * L[::-1]).sum(axis=0) / total
    dQ_by_t = -2 * t * (t * T)[::-1] / total
    dQ_by_a = ((L * T + t * dT) * L[::-1] - Q) / total
    weights = -Q, 2 * D[0] * D[1] - Q
    weights_by_a = -dQ_by_a, 2 * (dD[0] * D[1] + D[0] * dD[1]) - dQ_by_a
    for index, sign in enumerate((1, -1)):
        half = halves[index]
        d, e, f = kernels[index]
        end = ends[index]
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
    return [second, EdgeSlopes(_assemble(by_zz, by_mixed, by_block), by_t, by_a)]


def _assemble(zz: Array, mixed: Array, block: Array) -> Array:
    matrix = np.empty((3, 3, len(zz)))
    matrix[2, 2] = zz
    matrix[:2, 2] = mixed[0]
    matrix[2, :2] = mixed[1]
    matrix[:2, :2] = block
    return matrix
