"""Blank figures. Matplotlib is imported only when one is drawn."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(columns: int, width: float = 4.8, height: float = 4.2) -> tuple[Figure, Any]:
    """Return a figure that needs no display and is not kept by pyplot, with its row of axes."""
    from matplotlib.figure import Figure

    class NotebookFigure(Figure):
        def _repr_png_(self) -> bytes:
            self.savefig(buffer := io.BytesIO(), format="png")
            return buffer.getvalue()

    figure = NotebookFigure(figsize=(width * columns, height), dpi=120, layout="constrained")
    return figure, figure.subplots(1, columns, squeeze=False)[0]


def literal(text: str) -> str:
    """Keep Matplotlib from reading a name as mathematics, or hiding it from a legend."""
    return " " * text.startswith("_") + text.replace("$", r"\$")
