"""The table of several methods on one model, in each of its forms."""

from __future__ import annotations

import html
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._runtime import number_cell
from ..core import AXES, QBM, Estimate, Observable, Result, describe_size
from ..files import PathLike, also_write
from . import plots, tables
from .quantities import ObservableColumns, scalar_cells

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_APPROXIMATE_ABOVE = 1e-7
_HEADER = (
    "method",
    "RMS error",
    "max error",
    "correlations",
    "energy",
    "±",
    "log partition",
    "time",
)

_SCORES = (
    "reason",
    "rms_error",
    "max_error",
    "correlation_error",
    "energy_error",
    "observable_errors",
    "error_budget",
)
_CSV_HEADER = (
    "method",
    "rms_error",
    "max_error",
    "log_partition",
    "energy",
    "entropy",
    "seconds",
    "reference",
    "reason",
    "correlation_error",
    "energy_error",
    "energy_stated_error",
)
_STATED = "_stated_error"


@dataclass(frozen=True)
class Row:
    """One method's outcome: an `estimate`, or the `reason` why there is none.

    The errors are against the comparison's reference.

    Attributes:
        name: The method's label.
        estimate: Its result.
        reason: Why there is none.
        rms_error: Of the magnetisations.
        max_error: Of the magnetisations.
        error_budget: For a measurement, `rms_error` as circuit bias, device bias and shot noise.
        note: Explains an error that comes from a broken symmetry.
        correlation_error: The RMS error of the correlations on all edges and long terms.
        energy_error: The distance of the energy.
        observable_errors: The distance of each observable, as an RMS if it has several numbers.
        failure: The exception of a measurement that failed after it had submitted jobs.
    """

    name: str
    estimate: Estimate | None = None
    reason: str | None = None
    rms_error: float | None = None
    max_error: float | None = None
    error_budget: dict[str, float] | None = None
    note: str | None = None
    correlation_error: float | None = None
    energy_error: float | None = None
    observable_errors: dict[Any, float] = field(default_factory=dict)
    failure: Exception | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. Index it by a method's name to get that method's row.

    A row has the method's `name`, and its `estimate` or the `reason` why there is none. Its errors
    are distances from the reference, and are None where they cannot be computed:

    - `rms_error` and `max_error` are those of the magnetisations.
    - `correlation_error` is the RMS over all edges and long terms.
    - `energy_error` is that of the energy.
    - `observable_errors` has one for each observable by name, as an RMS if it has several numbers.
    - `error_budget` splits a measurement's `rms_error` into circuit bias, device bias and noise.

    Its `note` explains an error that comes from a broken symmetry. Its `failure` is the exception
    of a measurement that failed after it had submitted jobs.

    Attributes:
        model: What was solved.
        rows: One for each method, in order.
        reference: The name of the method whose worst stated error is smallest, if any states one.
            It is never a measurement.
        observables: What was asked for, by name.
    """

    model: QBM
    rows: tuple[Row, ...]
    reference: str | None
    observables: Mapping[Any, Observable] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Row:
        return {row.name: row for row in self.rows}[name]

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The estimates of the methods that ran, by name."""
        return {row.name: row.estimate for row in self.rows if row.estimate is not None}

    @property
    def reference_is_approximate(self) -> bool:
        """Whether the errors are measured against something short of the true values."""
        if self.reference is None:
            return False
        is_truncated = self.estimates[self.reference].is_truncated
        return is_truncated or own_error(self[self.reference], self.model) > _APPROXIMATE_ABOVE

    @property
    def notes(self) -> list[str]:
        """What a reader of the table should know."""
        notes = []
        if self.reference is None:
            notes.append(
                "No classical method that knows its own error ran, so there are no errors to show."
            )
        elif self.reference_is_approximate:
            notes.append(
                f"The reference is approximate: {self.reference} puts its own RMS error at "
                f"{own_error(self[self.reference], self.model):.1e}."
            )
        if any(e.log_partition_is_bound for e in self.estimates.values()):
            notes.append("A log partition marked > is a lower bound on the true one.")
        if any(e.is_measured and e.log_partition is not None for e in self.estimates.values()):
            notes.append("A value marked * rests on a classical computation, not on shots alone.")
        for row in self.rows:
            if row.error_budget:
                parts = (
                    f"{part.replace('_', ' ')} {size:.1e}"
                    for part, size in row.error_budget.items()
                )
                notes.append(f"{row.name}: {', '.join(parts)}.")
            own = () if row.estimate is None else row.estimate.notes
            notes += [f"{row.name}: {note}." for note in (*own, row.note) if note]
        return notes

    def _title(self) -> str:
        return f"{describe_size(self.model)}, beta = {self.model.beta:g}"

    def _cells(self, row: Row) -> list[str]:
        estimate = row.estimate
        if estimate is None:
            return [row.name, f"no result: {row.reason}"]
        values = row.rms_error, row.max_error, row.correlation_error
        errors = ["-" if value is None else f"{value:.2e}" for value in values]
        if row.name == self.reference:
            errors = ["reference", "(approx.)" if self.reference_is_approximate else "", ""]
        psi = _figure(estimate.log_partition)
        if estimate.log_partition is not None:
            psi = "* " * estimate.is_measured + "> " * estimate.log_partition_is_bound + psi
        stated = estimate.other_errors.get("energy") or 0
        energy = _figure(estimate.energy), f"{stated:.1e}" if stated > _APPROXIMATE_ABOVE else ""
        return [row.name, *errors, *energy, psi, f"{estimate.seconds:.3f} s"]

    @property
    def _columns(self) -> ObservableColumns:
        return ObservableColumns(self.observables, lambda: self.model.num_qubits, _CSV_HEADER)

    def _observed(self) -> tuple[list[str], list[list[str]]]:
        """Return a table with each number and its stated error, and each array's RMS error."""
        columns = self._columns
        found = {name: columns.cells(estimate) for name, estimate in self.estimates.items()}
        lines = []
        for column in columns.numbers:
            pairs = [(cells[column], cells[f"{column}_error"]) for cells in found.values()]
            if any(value is not None for value, _ in pairs):
                lines.append([column, *(_with_error(*pair) for pair in pairs)])
        for stem, (key, *_) in columns.arrays.items():
            gaps = [self[name].observable_errors.get(key) for name in found]
            lines.append([f"{stem}, RMS error", *("-" if x is None else f"{x:.2e}" for x in gaps)])
        return ["observable", *found], lines

    def _per_qubit(self) -> Iterator[list[Any]]:
        estimates = self.estimates.values()
        for qubit, axis in np.ndindex(self.model.num_qubits, 3):
            yield [qubit, AXES[axis], *(float(e.magnetization[qubit, axis]) for e in estimates)]

    def to_text(self, per_qubit: bool = False) -> str:
        """Return the table, followed by every magnetisation if `per_qubit`."""
        blocks = [self._title(), tables.text_table(_HEADER, list(map(self._cells, self.rows)))]
        if self.observables:
            blocks.append(tables.text_table(*self._observed()))
        blocks.append("\n".join(map(tables.printable, self.notes)))
        if per_qubit:
            rows = [
                [f"<{axis}{q}>", *(f"{v:z.6f}" for v in values)]
                for q, axis, *values in self._per_qubit()
            ]
            blocks.append(tables.text_table(["", *self.estimates], rows))
        return "\n\n".join(filter(None, blocks))

    def __repr__(self) -> str:
        return self.to_text()

    def to_html(self) -> str:
        """Return the table as HTML, which is how a notebook shows it."""
        table = tables.html_table(_HEADER, list(map(self._cells, self.rows)), self._title())
        if self.observables:
            table += tables.html_table(*self._observed(), "observables")
        return table + "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)

    _repr_html_ = to_html

    def to_dict(self) -> dict[str, Any]:
        """Return everything but raw shots as plain data."""
        methods = {}
        for row in self.rows:
            values: dict[str, Any] = {"magnetization": None}
            if row.estimate is not None:
                values = replace(row.estimate, shots=None).to_dict()
            methods[row.name] = values | {name: getattr(row, name) for name in _SCORES}
        return {
            "methods": methods,
            "reference": self.reference,
            "reference_is_approximate": self.reference_is_approximate,
            "num_qubits": self.model.num_qubits,
            "beta": self.model.beta,
            "notes": self.notes,
        }

    def to_json(self, path: PathLike | None = None) -> str:
        """Return `to_dict` as JSON, and write it to `path` if one is given."""
        return also_write(json.dumps(self.to_dict(), default=str), path)

    def to_csv(self, path: PathLike | None = None, *, per_qubit: bool = False) -> str:
        """Return a line for each method, or for each qubit and axis, and write it to any `path`."""
        if per_qubit:
            return also_write(
                tables.csv_text([["qubit", "axis", *self.estimates], *self._per_qubit()]), path
            )
        columns = self._columns
        header = [*_CSV_HEADER, *(name + end for name in columns.numbers for end in ("", _STATED))]
        lines: list[list[Any]] = [header]
        for row in self.rows:
            cells = (
                {}
                if row.estimate is None
                else scalar_cells(row.estimate) | columns.cells(row.estimate)
            )
            # Here an error is a distance from the reference, unless it is called stated.
            cells |= {name + _STATED: cells.get(f"{name}_error") for name in cells}
            cells |= {name: getattr(row, name) for name in _SCORES}
            cells |= {"method": row.name, "reference": self.reference}
            cells["seconds"] = row.estimate and row.estimate.seconds
            lines.append([cells.get(name) for name in header])
        return also_write(tables.csv_text(lines), path)

    def plot(self) -> Figure:
        """Draw the estimates against the reference, or against the first row if there is none."""
        if not (estimates := self.estimates):
            raise ValueError("no method gave a result, so there is nothing to plot")
        base = self.reference or next(iter(estimates))
        others = {n: (e.magnetization, e.standard_error) for n, e in estimates.items() if n != base}
        budgets = {row.name: row.error_budget for row in self.rows if row.error_budget}
        is_true = self.reference is not None and not self.reference_is_approximate
        label = base if is_true else f"{base} (approximate)"
        return plots.comparison_figure(
            self._title(), label, estimates[base].magnetization, others, budgets
        )


def _figure(value: float | None) -> str:
    return "-" if value is None else format(value, ".6f" if abs(value) < 1e9 else ".9e")


def _with_error(value: float | None, error: float | None) -> str:
    if value is None:
        return "-"
    return number_cell(round(value, 12), error if error and error > _APPROXIMATE_ABOVE else None)


def own_error(row: Row, model: QBM) -> float:
    """Return the worst error that a row states for itself, or infinity if it is no reference."""
    # A measurement's error comes from another method's solution.
    if row.estimate is None or row.estimate.is_measured:
        return math.inf
    return Result.of_estimate(model, row.estimate).error()
