"""Blank figures. Matplotlib is imported only when one is drawn."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def new_figure(
    columns: int, width: float = 4.8, height: float = 4.2, rows: int = 1
) -> tuple[Figure, Any]:
    """Return a figure that needs no display and is not kept by pyplot, and its axes in one row."""
    from matplotlib.figure import Figure

    class NotebookFigure(Figure):
        def _repr_png_(self) -> bytes:
            self.savefig(buffer := io.BytesIO(), format="png")
            return buffer.getvalue()

    figure = NotebookFigure(figsize=(width * columns, height * rows), dpi=120, layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False).ravel()


def literal(text: str) -> str:
    """Keep Matplotlib from reading a name as mathematics, or hiding it from a legend."""
    return " " * text.startswith("_") + text.replace("$", r"\$")
