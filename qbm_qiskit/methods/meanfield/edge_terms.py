"""The part of Plefka's G2 that belongs to one edge, with its derivatives.

Everything is in frames with z along each qubit's field. An edge's coupling splits into w_zz,
u = w[:2, z], v = w[z, :2], and the halves M+ and M- of its transverse block, which flip two spins
the same way and opposite ways. With y = a_i +- a_j,

    G2 = 1/2 [w_zz^2 L_i L_j + |u|^2 T_i L_j + |v|^2 L_i T_j + sum |M|^2 D]
    D = sinhc(y) / (cosh a_i cosh a_j) = (t_i +- t_j) / y

A derivative along the field is kept in two parts, by t and by a, that add up as d/dt + d/da / L.
Factors of L go to the first, which is then exact however saturated the spin.

These functions are arithmetic without branches, so each number may be an array over edges. NumPy
runs them in that way, and `edge_kernels` compiles the same ones for large graphs.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ...core import SMALLEST_L

# A number or an array of them, and rows of those.
Number: TypeAlias = Any
Rows: TypeAlias = Any


class EdgeSlopes(NamedTuple):
    """The derivatives of a part of G. `by_t` and `by_a` have a row for each end of the edge."""

    by_w: Rows
    by_t: Rows
    by_a: Rows


def site_terms(a: Number, t: Number, odds: Number) -> Rows:
    """Return a, t, 1 - t, L, T and T' of one qubit."""
    rest = odds * (1 + t)
    L = rest * (1 + t)
    inverse = 1 / a
    T = t * inverse
    return a, t, rest, L, T, (L - T) * inverse


def scaled_sinhc(y: Number, scale: Number, sinh: Number, cosh: Number) -> tuple[Number, Number]:
    """Return `scale` times sinhc(y) and sinhc'(y) / y, given it times sinh y and cosh y."""
    near = 1.0 * (np.abs(y) < 0.15)
    square = (near * y) * y
    series = 1 / 3 + square * (
        1 / 30 + square * (1 / 840 + square * (1 / 45360 + square / 3991680))
    )
    series = series * scale * near
    inverse = (1 - near) / (y + near)
    value = sinh * inverse + near * cosh - square * series
    return value, (cosh - value) * inverse * inverse + series


def opposite_flips(first: Rows, second: Rows) -> tuple[Number, Number]:
    """Return `scaled_sinhc` of a_i - a_j, over cosh a_i cosh a_j, from two `site_terms`."""
    scale = np.sqrt(first[3] * second[3])
    sinh = second[2] - first[2]
    cosh = first[2] + first[1] * second[2]
    return scaled_sinhc(first[0] - second[0], scale, sinh, cosh)


def second_order(w: Rows, first: Rows, second: Rows) -> tuple[Rows, Rows, Rows]:
    """Return the `EdgeSlopes` of G2, from a rotated coupling and the `site_terms` at its ends."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = w
    a_i, t_i, _, L_i, T_i, dT_i = first
    a_j, t_j, _, L_j, T_j, dT_j = second
    inverse = 1 / (a_i + a_j)
    same = (t_i + t_j) * inverse
    opposite, slope = opposite_flips(first, second)
    slope = slope * (a_i - a_j)

    # The first rows of M+ and M-, which fix their second rows.
    p, q = (xx - yy) * 0.5, (xy + yx) * 0.5
    r, s = xx - p, xy - q
    by_p, by_q, by_r, by_s = p * same, q * same, r * opposite, s * opposite
    of_u, of_v = T_i * L_j, L_i * T_j
    by_w = (
        (by_r + by_p, by_q + by_s, xz * of_u),
        (by_q - by_s, by_r - by_p, yz * of_u),
        (zx * of_v, zy * of_v, zz * L_i * L_j),
    )

    uu, vv, along = xz * xz + yz * yz, zx * zx + zy * zy, zz * zz
    of_same, of_opposite = (p * p + q * q) * inverse, r * r + s * s
    by_t = -t_i * (along * L_j + vv * T_j), -t_j * (along * L_i + uu * T_i)
    by_a = (
        0.5 * uu * dT_i * L_j + of_same * (L_i - same) + of_opposite * (slope - t_i * opposite),
        0.5 * vv * dT_j * L_i + of_same * (L_j - same) - of_opposite * (slope + t_j * opposite),
    )
    return by_w, by_t, by_a


def dot(u: Rows, v: Rows) -> Number:
    """Return the product of two vectors of three numbers."""
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


def tilts(w: Rows, by_w: Rows) -> tuple[Number, Number]:
    """Return the slopes of G as the first end's field tilts to x and to y, which only rotates w."""
    return dot(by_w[2], w[0]) - dot(by_w[0], w[2]), dot(by_w[2], w[1]) - dot(by_w[1], w[2])


def local_reaction(tilt: Rows, by_t: Number, by_a: Number, site: Rows) -> tuple[Rows, Number]:
    """Return dG/dm in a qubit's frame, and its part along z that grows as cosh^2 a."""
    steep = by_a / np.maximum(site[3], SMALLEST_L)
    inverse = 1 / site[1]
    return (tilt[0] * inverse, tilt[1] * inverse, by_t + steep), steep
