"""Axes for each qubit in which a model takes one of two simple forms.

A frame is a rotation whose rows are the qubit's new x, y and z, in the axes of the model.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._runtime import Array, largest, require_memory
from .graphs import find_edges, spanning_forest
from .model import QBM
from .product_state import ProductState, row_dot

# Relative to its own edge or field, a term this small is what rotating leaves of a zero.
_ROUNDING = 1e-10


class SpinForm(NamedTuple):
    """K = sum transverse X + longitudinal Z + exchange (XX + YY) + ising ZZ, in the `frames`.

    `transverse` and `exchange` are not negative, and at least one of the two is zero everywhere.
    """

    frames: Array
    edges: Array
    transverse: Array
    longitudinal: Array
    exchange: Array
    ising: Array

    def to_model_axes(self, sites: Array, pairs: Array) -> tuple[Array, Array]:
        """Rotate rows of means, of shapes (rows, n, 3) and (rows, E, 3, 3), out of the frames."""
        first, second = self.frames[self.edges.T]
        # One 9 by 9 product for all rows of an edge is far quicker than two small ones for each.
        turns = np.einsum("esa,etb->estab", first, second).reshape(-1, 9, 9)
        by_edge = pairs.reshape(len(pairs), -1, 9).swapaxes(0, 1) @ turns
        by_site = sites.swapaxes(0, 1) @ self.frames
        return by_site.swapaxes(0, 1), by_edge.swapaxes(0, 1).reshape(pairs.shape)


def _sizes(blocks: Array) -> Array:
    return np.asarray(np.abs(blocks).max(axis=tuple(range(1, blocks.ndim)), initial=0))


def _end_products(model: QBM) -> tuple[Array, Array]:
    """Return each end of each coupled edge, and W W^T as it is seen from there, scaled to 1."""
    sizes = _sizes(model.w)
    w = model.w[sizes > 0] / sizes[sizes > 0, None, None]
    products = np.concatenate([w @ w.swapaxes(1, 2), w.swapaxes(1, 2) @ w])
    return model.edges[sizes > 0].T.ravel(), products


def _main_axes(matrices: Array) -> Array:
    """Return each matrix's top eigenvector, with its largest entry positive. Zero gives z."""
    axes = np.linalg.eigh(matrices)[1][:, :, -1]
    axes[_sizes(matrices) == 0] = [0, 0, 1]
    leading = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
    return np.asarray(axes * np.sign(leading))


def _form_in(model: QBM, frames: Array, has_exchange: bool) -> SpinForm | None:
    """Read the form off in these frames, or return None if any other term is left."""
    first, second = frames[model.edges.T]
    w = first @ model.w @ second.swapaxes(1, 2)
    h = np.einsum("ist,it->is", frames, model.h)
    w[np.abs(w) <= _ROUNDING * _sizes(w)[:, None, None]] = 0
    h[np.abs(h) <= _ROUNDING * _sizes(h)[:, None]] = 0
    exchange = np.abs(w[:, 0, 0]) * has_exchange
    transverse = np.abs(h[:, 0]) * (not has_exchange)
    form = SpinForm(frames, model.edges, transverse, h[:, 2].copy(), exchange, w[:, 2, 2].copy())
    rest = w - np.stack([exchange, exchange, form.ising], axis=1)[:, :, None] * np.eye(3)
    h[:, 0] -= transverse
    is_exact = (_sizes(rest) <= _ROUNDING * _sizes(w)).all() and not h[:, :2].any()
    return form if is_exact else None


def _require_room(model: QBM) -> None:
    size = 600.0 * (model.num_qubits + len(model.edges))
    require_memory(size, f"finding the axes of {model.num_qubits} qubits", "use MeanField")


def coupling_axes(model: QBM) -> Array:
    """Return the axis along which each qubit is coupled most."""
    return _summed_axes(model.num_qubits, *_end_products(model))


def _summed_axes(num_qubits: int, ends: Array, products: Array) -> Array:
    totals = np.zeros((num_qubits, 3, 3))
    np.add.at(totals, ends, products)
    return _main_axes(totals)


def ising_form(model: QBM) -> SpinForm | None:
    """Find axes in which every coupling is ZZ, and every field has only X and Z parts."""
    _require_room(model)
    ends, products = _end_products(model)
    traces = np.einsum("ess->e", products)
    if model.long_terms or (traces**2 - (products**2).sum(axis=(1, 2)) > 1e-9).any():
        return None
    z = _summed_axes(model.num_qubits, ends, products)
    across = model.h - z * row_dot(z, model.h)[:, None]
    is_tilted = _sizes(across) > _ROUNDING * _sizes(model.h)
    x = ProductState(z).frames()[:, 0]
    across = across[is_tilted] / _sizes(across[is_tilted])[:, None]
    x[is_tilted] = across / np.linalg.norm(across, axis=1, keepdims=True)
    return _form_in(model, np.stack([x, np.cross(z, x), z], axis=1), has_exchange=False)


def _special_axes(model: QBM) -> tuple[Array, Array]:
    """Return the axis that each qubit's field or anisotropy singles out, and how clearly."""
    ends, products = _end_products(model)
    traceless = products - np.einsum("ess->e", products)[:, None, None] * np.eye(3) / 3
    traceless[_sizes(traceless) < _ROUNDING] = 0
    directions = model.h / np.maximum(_sizes(model.h), 1e-300)[:, None]
    totals = directions[:, :, None] * directions[:, None, :]
    np.add.at(totals, ends, traceless @ traceless)
    return _main_axes(totals), _sizes(totals)


def xxz_form(model: QBM) -> SpinForm | None:
    """Find axes in which the model is XXZ in a Z field, with no negative XY coupling."""
    _require_room(model)
    values = np.linalg.svd(model.w, compute_uv=False)
    has_a_pair = np.abs(np.diff(values)).min(axis=1, initial=np.inf) <= 1e-9 * values[:, 0]
    if model.long_terms or not has_a_pair.all():
        return None
    hops = np.flatnonzero(values[:, 1] > _ROUNDING * values[:, 0])
    axes, certainty = _special_axes(model)
    order, parents = spanning_forest(model.edges[hops], certainty)
    children = order[parents[order] >= 0]
    pairs = np.column_stack([parents[children], children])
    blocks = model.w[find_edges(model.edges, pairs, model.num_qubits)]
    blocks = np.where((pairs[:, 0] < pairs[:, 1])[:, None, None], blocks, blocks.swapaxes(1, 2))
    blocks /= _sizes(blocks)[:, None, None]

    # Where nothing singles an axis out, a loop of isotropic bonds may still need a certain one.
    for free_axis in np.eye(3)[::-1]:
        frames = ProductState(np.where(certainty[:, None] > 0, axes, free_axis)).frames()
        # Each child's x and y follow its parent's, which makes their XY coupling positive.
        for (parent, child), block in zip(pairs.tolist(), blocks, strict=True):
            plane = frames[parent, :2] @ block
            if certainty[child] > 0:
                plane -= np.outer(plane @ axes[child], axes[child])
            frames[child, :2] = plane / max(math.hypot(*plane[0]), _ROUNDING)
        frames[:, 2] = np.cross(frames[:, 0], frames[:, 1])
        are_rotations = largest(frames @ frames.swapaxes(1, 2) - np.eye(3)) < 1e-9
        form = _form_in(model, frames, has_exchange=True) if are_rotations else None
        if form is not None or certainty.all():
            break
    return form
