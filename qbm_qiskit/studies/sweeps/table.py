"""The tidy table that a sweep gives."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._runtime import Array, checks, literal, new_figure
from ...files import PathLike, also_write
from .. import tables
from .points import QUANTITIES, Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_ROWS = 60
_SHOWN = ("mean_x", "mean_y", "mean_z", "energy", "log_partition", "error")


@dataclass(frozen=True, repr=False)
class SweepTable:
    """One row for each point, seed and method. `pandas.DataFrame(table.rows)` converts it.

    Index it by a column's name for an array, in which a missing number is NaN.
    """

    parameters: tuple[str, ...]
    rows: list[Row]

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, column: str) -> Array:
        values = [row[column] for row in self.rows]
        textual = column == "reason" or any(isinstance(value, str) for value in values)
        return np.array(values, dtype=object if textual else float)

    def where(self, **wanted: Any) -> SweepTable:
        """Return the rows that have these values."""
        for name in wanted:
            checks.choice("a column", name, tuple(self.rows[0]))
        if not (rows := [row for row in self.rows if all(row[k] == v for k, v in wanted.items())]):
            raise ValueError(f"no row has {wanted}")
        return SweepTable(self.parameters, rows)

    def _groups(self, names: list[str]) -> dict[tuple[Any, ...], SweepTable]:
        groups: dict[tuple[Any, ...], list[Row]] = {}
        for row in self.rows:
            groups.setdefault(tuple(row[name] for name in names), []).append(row)
        return {values: SweepTable(self.parameters, rows) for values, rows in groups.items()}

    def average(self) -> SweepTable:
        """Average over the seeds. Each quantity gets a standard error, in `<name>_sem`.

        `count` and `failed` tell how many seeds gave a result, and how many did not.
        """
        if "seed" not in self.rows[0]:
            return self
        names, rows = [*self.parameters, "method"], []
        for values, group in self._groups(names).items():
            failures = sum(row["reason"] is not None for row in group)
            row = dict(zip(names, values, strict=True)) | {
                "count": len(group) - failures,
                "failed": failures,
            }
            for name in QUANTITIES:
                known = group[name][~np.isnan(group[name])]
                row[name] = float(known.mean()) if len(known) else None
                row[f"{name}_sem"] = (
                    float(known.std(ddof=1) / math.sqrt(len(known))) if len(known) > 1 else None
                )
            rows.append(row)
        return SweepTable(self.parameters, rows)

    def to_csv(self, path: PathLike | None = None) -> str:
        """Return the table as CSV, and write it to `path` if one is given."""
        return also_write(
            tables.csv_text([list(self.rows[0]), *(list(row.values()) for row in self.rows)]), path
        )

    def _cells(self) -> tuple[list[str], list[list[str]], str]:
        first = self.rows[0]
        lead = [
            name
            for name in (*self.parameters, "seed", "method", "count", "failed")
            if first.get(name) is not None
        ]

        def text(row: Row, name: str) -> str:
            value, spread = row[name], row.get(f"{name}_sem")
            if name in lead or value is None:
                return (
                    "-"
                    if value is None
                    else f"{value:g}"
                    if isinstance(value, float)
                    else str(value)
                )
            return (f"{value:.1e}" if name == "error" else f"{value:z.6f}") + (
                f" ± {spread:.6f}" if spread is not None and name != "error" else ""
            )

        rows = [
            [text(row, name) for name in lead]
            + (
                [f"no result: {row['reason']}"]
                if row.get("reason")
                else [text(row, name) for name in _SHOWN]
            )
            for row in self.rows[:_SHOWN_ROWS]
        ]
        return (
            [*lead, *_SHOWN],
            rows,
            f"{len(self)} rows"
            + f", of which the first {_SHOWN_ROWS} are shown" * (len(self) > _SHOWN_ROWS),
        )

    def __repr__(self) -> str:
        header, rows, caption = self._cells()
        return f"{tables.text_table(header, rows)}\n\n{caption}"

    def _repr_html_(self) -> str:
        return tables.html_table(*self._cells())

    def _check(self, axes: list[str], quantities: list[str]) -> SweepTable:
        for name in axes:
            checks.choice("an axis", name, self.parameters)
        for name in quantities:
            checks.choice("a quantity", name, QUANTITIES)
        return self.average()

    def plot(self, x: str | None = None, y: str | list[str] | None = None) -> Figure:
        """Draw disorder averages against the parameter `x`, by default the first.

        There is one panel for each quantity in `y`, and one curve for each method and each value
        of the other parameters.
        """
        x, quantities = (
            x or next(iter(self.parameters), ""),
            [y] if isinstance(y, str) else y or ["mean_x", "mean_z", "energy"],
        )
        table = self._check([x], quantities)
        others = [name for name in self.parameters if name != x and len(self._groups([name])) > 1]
        figure, panels = new_figure(len(quantities), 4.2, 3.6)
        for (method, *values), curve in table._groups(["method", *others]).items():
            label = ", ".join(
                [method, *(f"{name} = {value}" for name, value in zip(others, values, strict=True))]
            )
            order = np.argsort(places := _axis_values(curve[x]), kind="stable")
            for axes, name in zip(panels, quantities, strict=True):
                errors = np.nan_to_num(curve[f"{name}_sem"][order])
                axes.errorbar(
                    places[order],
                    curve[name][order],
                    errors,
                    marker="o",
                    markersize=3,
                    label=literal(label),
                )
                axes.set(xlabel=x, ylabel=name)
        panels[0].legend(frameon=False, fontsize=8)
        return figure

    def phase_diagram(self, x: str, y: str, color: str = "q") -> Figure:
        """Draw a disorder average over two parameters, with one panel for each method."""
        table = self._check([x, y], [color])
        for name in (
            name for name in self.parameters if name not in (x, y) and len(self._groups([name])) > 1
        ):
            raise ValueError(f"{name} also varies; pick one value with where({name}=...)")
        if np.isnan(values := table[color]).all():
            raise ValueError(f"no row has a value of {color}")
        groups = table._groups(["method"])
        figure, panels = new_figure(len(groups), 4.2, 3.6)
        for axes, ((method,), group) in zip(panels, groups.items(), strict=True):
            (xs, column), (ys, row) = (
                np.unique(_axis_values(group[name]), return_inverse=True) for name in (x, y)
            )
            cells = np.full((len(ys), len(xs)), np.nan)
            cells[row, column] = group[color]
            mesh = axes.pcolormesh(
                xs, ys, cells, shading="nearest", vmin=np.nanmin(values), vmax=np.nanmax(values)
            )
            axes.set(xlabel=x, ylabel=y, title=literal(method))
        figure.colorbar(mesh, ax=panels, label=color)
        return figure


def _axis_values(values: Array) -> Array:
    return np.array([literal(str(value)) for value in values]) if values.dtype == object else values
