"""The tidy table that a sweep gives."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._runtime import Array, checks, literal, new_figure
from ...files import PathLike, also_write
from .. import tables
from ..quantities import Row, with_errors
from .points import QUANTITIES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHOWN_ROWS = 60
_SHOWN_DIGIT = 5e-7
_SHOWN_QUANTITIES = (
    "mean_x",
    "mean_y",
    "mean_z",
    "energy",
    "heat_capacity",
    "log_partition",
    "error",
    "correlation_error",
)


@dataclass(frozen=True, repr=False)
class SweepTable:
    """The results of `sweep`, with one row for each point, seed and method.

    `table[name]` is a column as an array, in which a missing number is NaN. Iteration gives the
    rows, and `pandas.DataFrame(table.rows)` converts them.

    Attributes:
        parameters: The names of the grid's parameters.
        rows: Dictionaries of the parameters, `seed`, `method`, `num_qubits`, the quantities,
            `seconds`, the `reason` for a failure, and the package's `version`. Of the quantities,
            `mean_x`, `mean_y` and `mean_z` are the mean magnetisations, and `q` is the mean of
            <Z_i>^2. `energy`, `entropy`, `log_partition` and `heat_capacity` each have their
            `<name>_error`. `error`, `standard_error` and `correlation_error` are the RMS of the
            errors that the estimate states.
        observed: The further columns of the observables. Each also has its `<name>_error`.
        arrays: Those of them that make up each array. `table[name]` stacks the whole arrays.
    """

    parameters: tuple[str, ...]
    rows: list[Row]
    observed: tuple[str, ...] = ()
    arrays: dict[str, list[str]] = field(default_factory=dict)

    @property
    def _quantities(self) -> tuple[str, ...]:
        return (*QUANTITIES, *with_errors(self.observed))

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    def __getitem__(self, column: str) -> Array:
        stem = re.sub("(_error)?(_sem)?$", "", column, count=1)
        if stem in self.arrays and column not in self.rows[0]:
            return self._stacked(stem, column.removeprefix(stem))
        values = [row[column] for row in self.rows]
        textual = column == "reason" or any(isinstance(value, str) for value in values)
        return np.array(values, dtype=object if textual else float)

    def _stacked(self, name: str, ending: str) -> Array:
        columns = self.arrays[name]
        entries = np.column_stack([self[column + ending] for column in columns])
        if columns[-1].endswith("_im"):
            entries = entries[:, ::2] if ending else entries.view(complex)
        last = re.findall(r"\d+", columns[-1].removeprefix(name))
        return entries.reshape(len(self), *(int(index) + 1 for index in last))

    def where(self, **wanted: object) -> SweepTable:
        """Select rows, as in `table.where(method="exact", beta=2)`.

        Args:
            **wanted: The value that each named column must have.

        Returns:
            A table of the rows that have all these values.

        Raises:
            ValueError: If a column is unknown, or no row matches.
        """
        for name in wanted:
            checks.choice("a column", name, tuple(self.rows[0]))
        rows = [row for row in self.rows if all(row[name] == wanted[name] for name in wanted)]
        if not rows:
            raise ValueError(f"no row has {wanted}")
        return replace(self, rows=rows)

    def _groups(self, names: list[str]) -> dict[tuple[Any, ...], SweepTable]:
        groups: dict[tuple[Any, ...], list[Row]] = {}
        for row in self.rows:
            groups.setdefault(tuple(row[name] for name in names), []).append(row)
        return {values: replace(self, rows=rows) for values, rows in groups.items()}

    def _varying_besides(self, *excluded: str) -> list[str]:
        """Return the other parameters that take more than one value."""
        others = [name for name in self.parameters if name not in excluded]
        return [name for name in others if len(self._groups([name])) > 1]

    def average(self) -> SweepTable:
        """Take the disorder average: the mean over the seeds that gave a result.

        Returns:
            A table with one row for each point and method. Each quantity has the standard error
            of its mean in `<name>_sem`. `count` and `failed` tell how many seeds gave a result,
            and how many did not. A table that is already averaged is returned as it is.
        """
        if "seed" not in self.rows[0]:
            return self
        names = [*self.parameters, "method"]
        rows = []
        for values, group in self._groups(names).items():
            failures = sum(row["reason"] is not None for row in group)
            row = dict(zip(names, values, strict=True))
            row["count"] = len(group) - failures
            row["failed"] = failures
            for name in self._quantities:
                row[name], row[f"{name}_sem"] = _mean_and_standard_error(group[name])
            rows.append(row)
        return replace(self, rows=rows)

    def to_csv(self, path: PathLike | None = None) -> str:
        """Format the table as CSV. Text that a spreadsheet would run gets a leading apostrophe.

        Args:
            path: A file to write it to as well.

        Returns:
            The CSV text, with a header line.
        """
        header = list(self.rows[0])
        body = [list(row.values()) for row in self.rows]
        return also_write(tables.csv_text([header, *body]), path)

    def _cells(self) -> tuple[list[str], list[list[str]], str]:
        """Return the header, rows and caption to display."""
        candidates = (*self.parameters, "seed", "method", "count", "failed")
        labels = [name for name in candidates if self.rows[0].get(name) is not None]
        entries = {column for columns in self.arrays.values() for column in columns}
        shown = *_SHOWN_QUANTITIES, *(name for name in self.observed if name not in entries)
        rows = []
        for row in self.rows[:_SHOWN_ROWS]:
            cells = [_label_text(row[name]) for name in labels]
            if row.get("reason"):
                cells.append(f"no result: {row['reason']}")
            else:
                cells.extend(_quantity_text(row, name) for name in shown)
            rows.append(cells)
        caption = f"{len(self)} rows"
        if len(self) > _SHOWN_ROWS:
            caption += f", of which the first {_SHOWN_ROWS} are shown"
        return [*labels, *shown], rows, caption

    def __repr__(self) -> str:
        header, rows, caption = self._cells()
        return f"{tables.text_table(header, rows)}\n\n{caption}"

    def _repr_html_(self) -> str:
        return tables.html_table(*self._cells())

    def _check_names(self, axes: list[str], quantities: list[str]) -> None:
        for name in axes:
            checks.choice("an axis", name, self.parameters)
        for name in quantities:
            if name in self.arrays:
                raise ValueError(
                    f"{name!r} is an array; name an entry, as {self.arrays[name][0]!r}"
                )
            checks.choice("a quantity", name, self._quantities)

    def _error_bars(self, name: str) -> Array:
        """Return an average's standard errors, or for a single seed the errors that it states."""
        stated = self[f"{name}_error"] if f"{name}_error" in self.rows[0] else 0
        spreads = self[f"{name}_sem"]
        return np.asarray(np.nan_to_num(np.where(np.isnan(spreads), stated, spreads)))

    def plot(self, x: str | None = None, y: str | list[str] | None = None) -> Figure:
        """Draw disorder averages, with their standard errors, against one parameter.

        Args:
            x: The parameter on the horizontal axis. The default is the first.
            y: One quantity or a list. The default is `mean_x`, `mean_z` and `energy`.

        Returns:
            A figure with one panel for each quantity, and one curve for each method and each
            value of the other parameters.

        Raises:
            ValueError: If `x` is not a parameter, or `y` not a quantity.
        """
        x = x or next(iter(self.parameters), "")
        quantities = [y] if isinstance(y, str) else y or ["mean_x", "mean_z", "energy"]
        self._check_names([x], quantities)
        table = self.average()
        others = self._varying_besides(x)
        figure, panels = new_figure(len(quantities), 4.2, 3.6)
        for (method, *values), curve in table._groups(["method", *others]).items():
            if not curve["count"].any():
                continue
            settings = [f"{name} = {value}" for name, value in zip(others, values, strict=True)]
            label = ", ".join([method, *settings])
            places = _axis_values(curve[x])
            order = np.argsort(places, kind="stable")
            for axes, name in zip(panels, quantities, strict=True):
                errors = curve._error_bars(name)[order]
                axes.errorbar(
                    places[order],
                    curve[name][order],
                    errors,
                    marker="o",
                    markersize=3,
                    label=literal(label),
                )
                axes.set(xlabel=x, ylabel=literal(name))
        if panels[0].containers:
            panels[0].legend(frameon=False, fontsize=8)
        return figure

    def phase_diagram(self, x: str, y: str, color: str = "q") -> Figure:
        """Draw a disorder average as a colour map over two parameters.

        Args:
            x: The parameter on the horizontal axis.
            y: The parameter on the vertical axis.
            color: The quantity to show. The default is the Edwards-Anderson order parameter.

        Returns:
            A figure with one panel for each method. A cell is blank where every seed failed.

        Raises:
            ValueError: If a name is unknown, a third parameter varies, or no row has a value.
        """
        self._check_names([x, y], [color])
        table = self.average()
        others = self._varying_besides(x, y)
        if others:
            raise ValueError(f"{others[0]} also varies; pick one value with where({others[0]}=...)")
        values = table[color]
        if np.isnan(values).all():
            raise ValueError(f"no row has a value of {color}")
        groups = table._groups(["method"])
        figure, panels = new_figure(len(groups), 4.2, 3.6)
        for axes, ((method,), group) in zip(panels, groups.items(), strict=True):
            xs, column = np.unique(_axis_values(group[x]), return_inverse=True)
            ys, row = np.unique(_axis_values(group[y]), return_inverse=True)
            cells = np.full((len(ys), len(xs)), np.nan)
            cells[row, column] = group[color]
            mesh = axes.pcolormesh(
                xs, ys, cells, shading="nearest", vmin=np.nanmin(values), vmax=np.nanmax(values)
            )
            axes.set(xlabel=x, ylabel=y, title=literal(method))
        figure.colorbar(mesh, ax=panels, label=literal(color))
        return figure


def _mean_and_standard_error(values: Array) -> tuple[float | None, float | None]:
    """Leave out NaN, and return None for what too few values cannot give."""
    known = values[~np.isnan(values)]
    if len(known) == 0:
        return None, None
    if len(known) == 1:
        return float(known.mean()), None
    return float(known.mean()), float(known.std(ddof=1) / math.sqrt(len(known)))


def _label_text(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _quantity_text(row: Row, name: str) -> str:
    value = row[name]
    if value is None:
        return "-"
    if name.endswith("error"):
        return f"{value:.1e}"
    standard_error = row.get(f"{name}_sem", row.get(f"{name}_error"))
    if standard_error is None or (standard_error < _SHOWN_DIGIT and f"{name}_sem" not in row):
        return f"{value:z.6f}"
    return f"{value:z.6f} ± {standard_error:.6f}"


def _axis_values(values: Array) -> Array:
    return np.array([literal(str(value)) for value in values]) if values.dtype == object else values
