"""Pictures of a function of the wavevector. Matplotlib is imported only when one is drawn."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from .._runtime import Array, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def wavevector_figure(
    q: Array, values: Array, errors: Array, labels: Sequence[str], name: str
) -> Figure:
    """Draw each row of `values` as a map if q is a grid in a plane, and otherwise as a curve."""
    flat = q.reshape(-1, q.shape[-1])
    values, errors = (each.reshape(len(each), -1) for each in (values, errors))
    sides = [len(np.unique(component)) for component in flat.T]
    if len(sides) == 2 and min(sides) > 1:
        if q.ndim == 3:
            return _maps(q, values.reshape(-1, *q.shape[:2]), labels, name)
        if math.prod(sides) == len(flat):
            order = np.lexsort(flat.T[::-1]).reshape(sides)
            return _maps(flat[order], values[:, order], labels, name)
    figure, (axes,) = new_figure(1, 6.0)
    steps = np.linalg.norm(np.diff(flat, axis=0), axis=1)
    places = flat[:, 0] if len(sides) == 1 else np.append(0, np.cumsum(steps))
    order = np.argsort(places)
    for row, bars, label in zip_longest(values, errors, map(literal, labels)):
        axes.errorbar(places[order], row[order], bars[order], marker=".", label=label)
    axes.set(xlabel="q" if len(sides) == 1 else "distance along the path of q", ylabel=name)
    if labels:
        figure.legend(loc="outside right center", frameon=False)
    return figure


def _maps(q: Array, values: Array, labels: Sequence[str], name: str) -> Figure:
    columns = math.ceil(math.sqrt(len(values)))
    figure, panels = new_figure(columns, 4.2, 3.4, math.ceil(len(values) / columns))
    for axes, grid, label in zip_longest(panels, values, map(literal, labels)):
        if grid is None:
            axes.remove()
            continue
        figure.colorbar(axes.pcolormesh(q[..., 0], q[..., 1], grid, shading="nearest"), label=name)
        axes.set(xlabel="$q_x$", ylabel="$q_y$", title=label, aspect="equal")
    return figure
