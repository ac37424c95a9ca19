"""Pictures. Matplotlib is imported only when one is drawn."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .._runtime import Array, literal, new_figure
from ..files import PathLike, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = ("png", "pdf", "svg", "eps", "jpg", "jpeg")
_MARKERS = "os^Dv<>Ph*"
_MOST_POINTS = 3000
_SMALLEST_ERROR = 1e-16


def picture_format(path: PathLike) -> str:
    """Return the format that the file's ending asks for."""
    if (ending := Path(path).suffix[1:].lower()) not in _FORMATS:
        raise ValueError(f"cannot write {path}: a plot's name ends in .{', .'.join(_FORMATS)}")
    return ending


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a figure whole or not at all."""
    with replacing(path) as file:
        figure.savefig(file, format=picture_format(path))


def comparison_figure(
    title: str,
    reference_name: str,
    reference: Array,
    values: dict[str, tuple[Array, Array | None]],
    budgets: dict[str, dict[str, float]],
) -> Figure:
    """Draw each method's magnetisations, with any standard errors, against the reference."""
    figure, (scatter, errors, *rest) = new_figure(3 if budgets else 2)
    figure.suptitle(literal(title))
    stride = -(-len(reference) * 3 // _MOST_POINTS)
    for index, (name, (m, noise)) in enumerate(values.items()):
        style = {"color": f"C{index}", "marker": _MARKERS[index % len(_MARKERS)], "linestyle": ""}
        scatter.errorbar(
            reference[::stride].ravel(),
            m[::stride].ravel(),
            None if noise is None else noise[::stride].ravel(),
            label=literal(name),
            markerfacecolor="none",
            markersize=6 if reference.size < 100 else 3,
            **style,
        )
        gaps = np.abs(m - reference)
        span = np.maximum([np.sqrt(np.mean(gaps**2)), gaps.max()], _SMALLEST_ERROR)
        errors.plot(span, [index, index], color=f"C{index}", marker="|", markersize=10)
        errors.plot(span[0], index, markersize=8, **style)
        errors.annotate(
            f"{span[0]:.1e}",
            (span[0], index),
            (0, 9),
            textcoords="offset points",
            ha="center",
            fontsize=8,
        )
    scatter.axline((0, 0), slope=1, color="0.7", linewidth=0.8, zorder=0)
    scatter.set(
        xlabel=literal(f"{reference_name} ⟨σ⟩"), ylabel="estimated ⟨σ⟩", title="Magnetisations"
    )
    if values:
        scatter.legend(frameon=False, fontsize=9)
    errors.set(xscale="log", xlabel="RMS (marker) to largest (tick)", title="Error")
    errors.set_yticks(range(len(values)), map(literal, values))
    errors.set_ylim(len(values) - 0.5, -0.7)
    errors.margins(x=0.1)
    # Whole decades, since the labels of minor ticks run into each other.
    low, high = np.log10(errors.get_xlim())
    errors.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))
    errors.tick_params("x", which="minor", labelbottom=False)
    errors.grid(axis="x", color="0.9")
    for axes in rest:
        _draw_budgets(axes, budgets)
    return figure


def _draw_budgets(axes: Any, budgets: dict[str, dict[str, float]]) -> None:
    for index, (name, parts) in enumerate(budgets.items()):
        places = np.arange(len(parts)) + (index - (len(budgets) - 1) / 2) * 0.8 / len(budgets)
        bars = axes.bar(
            places,
            list(parts.values()),
            0.75 / len(budgets),
            label=literal(name),
            color=str(0.35 + 0.5 * index / len(budgets)),
        )
        axes.bar_label(bars, fmt="%.2g", fontsize=8)
        axes.set_xticks(range(len(parts)), [part.replace("_", " ") for part in parts])
    axes.set(ylabel="RMS", title="Error budget of the measurement")
    axes.margins(y=0.2)
    axes.legend(frameon=False, fontsize=9)
