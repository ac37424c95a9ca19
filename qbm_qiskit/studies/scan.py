"""The curve that `temperature_scan` gives, in each of its forms."""

from __future__ import annotations

import html
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from .._runtime import Array, checks
from ..core import QBM, Estimate, ObservableLike, describe_size
from ..files import PathLike, also_write
from . import curve_plots, tables
from .quantities import (
    MEANS,
    SCALAR_COLUMNS,
    ObservableColumns,
    Row,
    mean_cells,
    scalar_cells,
    with_errors,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LABELS = "beta", "temperature", "method", "notes", "reason"
_SHOWN_NOTES = 8
_MOST_ARRAYS = 9
_ROUNDING = 1e-11


@dataclass(frozen=True, eq=False, repr=False)
class Scan(Sequence[Estimate | None]):
    """The estimates of one method at many temperatures, as a sequence in the order of `betas`.

    `scan[name]` is a column as an array, in which a missing number is NaN. Each of `quantities` has
    one, and so has its error, as in `scan["heat_capacity_error"]`. An observable that is an
    array has a column for each entry, and its name gives all its results, stacked.

    Attributes:
        model: What was solved.
        betas: The inverse temperatures.
        method: The method's name.
        estimates: One for each beta, or None where the method declined.
        reasons: Why it declined, or None where it did not.
        observables: What `temperature_scan` was given.
    """

    model: QBM
    betas: Array
    method: str
    estimates: tuple[Estimate | None, ...]
    reasons: tuple[str | None, ...]
    observables: dict[Any, ObservableLike]

    def __len__(self) -> int:
        return len(self.estimates)

    @overload
    def __getitem__(self, key: int) -> Estimate | None: ...

    @overload
    def __getitem__(self, key: slice | list[int] | Array) -> Scan: ...

    @overload
    def __getitem__(self, key: str) -> Array: ...

    def __getitem__(
        self, key: int | slice | list[int] | Array | str
    ) -> Estimate | Scan | Array | None:
        if isinstance(key, str):
            if key in with_errors(self._observable_columns.arrays):
                return self._stacked(key)
            self._require("a column", key, {"beta", "temperature", *with_errors(self.quantities)})
            return np.array([row[key] for row in self.rows], dtype=float)
        if isinstance(key, slice | list | np.ndarray):
            places = np.arange(len(self))[key]
            estimates = tuple(self.estimates[place] for place in places)
            reasons = tuple(self.reasons[place] for place in places)
            return replace(self, betas=self.betas[places], estimates=estimates, reasons=reasons)
        return self.estimates[key]

    def _stacked(self, name: str) -> Array:
        arrays = self._observable_columns.arrays
        key = arrays[name if name in arrays else name.removesuffix("_error")][0]
        results: list[Any] = [None] * len(self)
        for place, each in enumerate(self):
            if each is not None:
                found = each.observables if name in arrays else each.other_errors["observables"]
                results[place] = found[key]
        return np.array(np.broadcast_arrays(*(np.nan if r is None else r for r in results)))

    def _require(self, kind: str, name: str, known: Collection[str]) -> None:
        if name not in known:
            columns = self._observable_columns
            listed = ", ".join(
                map(repr, (*SCALAR_COLUMNS, *MEANS, *columns.numbers, *columns.arrays))
            )
            raise ValueError(f"{kind} must be one of {listed}, or the like, not {name!r}")

    @cached_property
    def _observable_columns(self) -> ObservableColumns:
        return ObservableColumns(
            self.observables,
            lambda: self.model.num_qubits,
            (*_LABELS, *with_errors((*SCALAR_COLUMNS, *MEANS))),
        )

    @property
    def quantities(self) -> tuple[str, ...]:
        """The names of the computed columns, each of which also has its `<name>_error`."""
        return (*SCALAR_COLUMNS, *MEANS, *self._observable_columns.names)

    @cached_property
    def rows(self) -> list[Row]:
        """A dictionary for each temperature, which `pandas.DataFrame` takes."""
        rows = []
        for beta, estimate, reason in zip(self.betas.tolist(), self, self.reasons, strict=True):
            row: Row = {"beta": beta, "temperature": 1 / beta if beta else math.inf}
            row |= {"method": self.method, **dict.fromkeys(with_errors(self.quantities))}
            row |= {"notes": None, "reason": reason}
            if estimate is not None:
                row |= scalar_cells(estimate) | mean_cells(estimate)
                row |= self._observable_columns.cells(estimate)
                row["notes"] = "; ".join(estimate.notes) or None
            rows.append(row)
        return rows

    def _informative(self) -> list[str]:
        """Return the single numbers that are known, and are not zero throughout."""

        def rounding(name: str) -> Array:
            # The energy and the observables have the user's units, in which anything may be small.
            unstated = _ROUNDING if name in MEANS else 0
            errors = np.nan_to_num(self[f"{name}_error"], nan=unstated)
            return np.asarray(np.minimum(errors, 10 * _ROUNDING))

        numbers = *SCALAR_COLUMNS, *MEANS, *self._observable_columns.numbers
        return [name for name in numbers if (np.abs(self[name]) > rounding(name)).any()]

    @property
    def notes(self) -> list[str]:
        """The estimates' notes, each with the betas at which it stands."""
        betas: dict[str, list[float]] = {}
        for beta, estimate in zip(self.betas.tolist(), self, strict=True):
            if estimate is None:
                continue
            for note in estimate.notes:
                betas.setdefault(note, []).append(beta)
            if estimate.is_truncated and estimate.heat_capacity is None:
                betas.setdefault("the expansion gives no heat capacity", []).append(beta)
        return [f"{_span(where)}: {note}." for note, where in betas.items()]

    def _shown_notes(self) -> list[str]:
        notes = self.notes
        if len(notes) <= _SHOWN_NOTES + 1:
            return notes
        return [*notes[:_SHOWN_NOTES], f"The CSV has {len(notes) - _SHOWN_NOTES} more notes."]

    def _cells(self) -> tuple[list[str], list[list[str]], str]:
        """Return the header, rows and caption to display."""
        names = self._informative()
        units = {name: _unit(self[name]) for name in names}
        header = [name if unit == 1 else f"{name} / {unit:.0e}" for name, unit in units.items()]
        lines = []
        for row in self.rows:
            cells = [_number_text(row[name], row[f"{name}_error"], units[name]) for name in names]
            labels = f"{row['beta']:.6g}", f"{row['temperature']:.4g}"
            lines.append([*labels, *([f"no result: {row['reason']}"] if row["reason"] else cells)])
        return (
            ["beta", "temperature", *header],
            lines,
            f"{self.method}: {describe_size(self.model)}",
        )

    def to_text(self) -> str:
        """Return the table. A bracket holds the error in the last digits, as in 1.234(12)."""
        header, lines, caption = self._cells()
        notes = "\n".join(map(tables.printable, self._shown_notes()))
        blocks = tables.printable(caption), tables.text_table(header, lines), notes
        return "\n\n".join(filter(None, blocks))

    def __repr__(self) -> str:
        return self.to_text()

    def to_html(self) -> str:
        """Return the table as HTML, which is how a notebook shows it."""
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self._shown_notes())
        return tables.html_table(*self._cells()) + notes

    _repr_html_ = to_html

    def to_csv(self, path: PathLike | None = None, *, others: Scan | Iterable[Scan] = ()) -> str:
        """Return `rows` as CSV, followed by those of any `others`, and write it to any `path`."""
        rows = [row for scan in (self, *_scans([others])) for row in scan.rows]
        header = list(dict.fromkeys(name for row in rows for name in row))
        lines = ([row.get(name) for name in header] for row in rows)
        return also_write(tables.csv_text([header, *lines]), path)

    def plot(
        self,
        *others: Scan,
        x: str = "temperature",
        y: str | Sequence[str] | None = None,
        labels: Sequence[str] | None = None,
    ) -> Figure:
        """Draw a panel for each quantity, with its error bars.

        Args:
            *others: Scans to draw beside this one, such as other methods' or other sizes'.
            x: "temperature" or "beta".
            y: One quantity or several. The default is all that are not zero throughout. The name
                of a `StructureFactor` draws that at each temperature.
            labels: One for each scan, this one first. The default names the methods and sizes.

        Raises:
            ValueError: No scan has such a quantity, or the labels are too few or too many.
        """
        checks.choice("x", x, ("temperature", "beta"))
        scans = self, *_scans(others)
        if isinstance(y, str) and y in self._observable_columns.arrays:
            return _array_figure(scans, x, y)
        known = tuple(dict.fromkeys(name for scan in scans for name in scan.quantities))
        informative = {name for scan in scans for name in scan._informative()}
        names = [name for name in known if name in informative]
        if y is not None and len(y):
            names = [y] if isinstance(y, str) else list(y)
        for name in names:
            self._require("a quantity", name, known)
        labels = (
            _labels(scans) if labels is None else [labels] if isinstance(labels, str) else labels
        )
        if len(labels) != len(scans):
            raise ValueError(f"there are {len(labels)} labels for {len(scans)} scans")
        lines = [
            curve_plots.Line(
                str(label),
                scan[x],
                {n: (scan[n], scan[f"{n}_error"]) for n in names if n in scan.quantities},
            )
            for scan, label in zip(scans, labels, strict=True)
        ]
        return curve_plots.scan_figure(x, names, lines)


def _scans(given: Iterable[Scan | Iterable[Scan]]) -> Iterator[Scan]:
    """Yield the scans among some scans and lists of them."""
    for each in given:
        if isinstance(each, Scan):
            yield each
        elif isinstance(each, Iterable) and not isinstance(each, str):
            yield from _scans(each)
        else:
            raise TypeError(f"expected other scans, not {each!r:.40}; name quantities with y=")


def _array_figure(scans: Sequence[Scan], x: str, name: str) -> Figure:
    scan, *others = scans
    if others:
        raise ValueError(f"{name!r} is an array, so it is drawn for one scan at a time")
    solved = scan[[place for place, estimate in enumerate(scan) if estimate is not None]]
    if len(solved) > _MOST_ARRAYS:
        solved = solved[np.linspace(0, len(solved) - 1, _MOST_ARRAYS).round().astype(int)]
    labels = [f"{x} {place:.4g}" for place in solved[x]]
    observable = scan._observable_columns.arrays[name][1]
    return observable.plot(solved[name], solved[f"{name}_error"], labels)


def _labels(scans: Sequence[Scan]) -> list[str]:
    has_sizes = len({scan.model.num_qubits for scan in scans}) > 1
    names = [scan.method + f", {scan.model.num_qubits} qubits" * has_sizes for scan in scans]
    return [name + f" #{k}" * (names.count(name) > 1) for k, name in enumerate(names, 1)]


def _unit(values: Array) -> float:
    """Return the power of ten to show a column in, which is 1 unless all of it is small."""
    size = np.nanmax(np.abs(values))
    return 1.0 if size > 1e-3 else float(10.0 ** math.floor(math.log10(size)))


def _span(betas: list[float]) -> str:
    if len(set(betas)) == 1:
        return f"beta {betas[0]:g}"
    return f"{len(betas)} betas from {min(betas):g} to {max(betas):g}"


def _number_text(value: float | None, error: float | None, unit: float) -> str:
    """Write six decimals, or fewer with two digits of the error in a bracket."""
    if value is None:
        return "-"
    value /= unit
    error = (error or 0) / unit
    if error >= 1e6:
        return f"{value:z.2e}({error:.1e})"
    if abs(value) >= 1e9:
        return f"{value:.9e}"
    if not error >= 5e-7:
        return f"{value:z.6f}"
    decimals = min(max(1 - math.floor(math.log10(error)), 0), 6)
    if error >= 1:
        return f"{value:z.{decimals}f}({error:.{decimals}f})"
    return f"{value:z.{decimals}f}({round(error * 10**decimals)})"
