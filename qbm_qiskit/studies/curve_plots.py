"""Pictures of temperature scans. Matplotlib is imported only when one is drawn."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._runtime import Array, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_COLUMNS = 4
_MOST_MARKERS = 100
_LOGARITHMIC_RANGE = 15
_STYLES = ("o", "-"), ("s", "--"), ("^", "-."), ("D", ":")


class Line(NamedTuple):
    """One scan: its label, its places on the axis, and each quantity's values and errors."""

    label: str
    places: Array
    quantities: dict[str, tuple[Array, Array]]


def scan_figure(x: str, names: Sequence[str], lines: Sequence[Line]) -> Figure:
    """Draw a panel for each name, with every line in it."""
    rows = math.ceil(len(names) / _MOST_COLUMNS)
    figure, panels = new_figure(math.ceil(len(names) / rows), 3.8, 3.2, rows)
    handles = {}
    for number, (label, places, quantities) in enumerate(lines):
        order = np.argsort(places)[: np.count_nonzero(np.isfinite(places))]
        marker, dashes = _STYLES[number % len(_STYLES)]
        for axes, name in zip(panels, names, strict=False):
            values, errors = quantities.get(name, (places * np.nan, places * np.nan))
            drawn = axes.errorbar(
                places[order],
                values[order],
                np.nan_to_num(errors[order]),
                color=f"C{number}",
                marker=marker if len(order) <= _MOST_MARKERS else "",
                markersize=2.5,
                linestyle=dashes,
                linewidth=1,
            )
            handles[number] = drawn, literal(label)
    finite = np.concatenate([line.places[np.isfinite(line.places)] for line in lines])
    is_wide = (
        x == "temperature" and len(finite) and finite.max() > _LOGARITHMIC_RANGE * finite.min()
    )
    for axes, name in zip(panels, names, strict=False):
        axes.set(xlabel=x, ylabel=literal(name), xscale="log" if is_wide else "linear")
    for axes in panels[len(names) :]:
        axes.remove()
    figure.legend(
        *zip(*handles.values(), strict=True),
        loc="outside upper center",
        ncols=min(len(lines), 2 * len(panels) // rows),
        frameon=False,
    )
    return figure
