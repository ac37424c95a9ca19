"""Several methods on one model, side by side."""

from __future__ import annotations

import html
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._runtime import Array, checks, duration, failure_reason, progress
from ..core import AXES, QBM, Estimate, Method, Symmetries, require_model, rms
from ..files import PathLike, also_write
from ..methods import Auto, named_methods, solve
from ..methods.meanfield import mean_field_solutions
from . import plots, tables

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT_METHODS = ("exact", "aer", "measured", "mean-field", "plefka2", "plefka3")
_APPROXIMATE_ABOVE = 1e-7
_RAW_SHOTS = ("outcomes", "bases")
_HEADER = ("method", "RMS error", "max error", "log partition", "time")


@dataclass(frozen=True)
class Row:
    """One method's outcome: an `estimate`, or the `reason` why there is none.

    The errors are of the magnetisations, against the comparison's reference. For a measurement,
    `error_budget` splits the RMS error into circuit bias, device bias and shot noise. `note`
    explains an error that comes from a broken symmetry.
    """

    name: str
    estimate: Estimate | None = None
    reason: str | None = None
    rms_error: float | None = None
    max_error: float | None = None
    error_budget: dict[str, float] | None = None
    note: str | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """The result of `compare`. Index it by a method's name to get that `Row`.

    Attributes:
        model: What was solved.
        rows: One for each method, in order.
        reference: The name of the method with the smallest `error`, or None if none has one.
    """

    model: QBM
    rows: tuple[Row, ...]
    reference: str | None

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
        chosen = self.estimates[self.reference].details.get("chosen", "exact")
        return chosen != "exact" or _own_error(self[self.reference]) > _APPROXIMATE_ABOVE

    @property
    def notes(self) -> list[str]:
        """What a reader of the table should know."""
        notes = []
        if self.reference is None:
            notes.append("No method that knows its own error ran, so there are no errors to show.")
        elif self.reference_is_approximate:
            notes.append(
                f"The reference is approximate: {self.reference} puts its own RMS error at "
                f"{_own_error(self[self.reference]):.1e}."
            )
        if any(e.details.get("log_partition_is_bound") for e in self.estimates.values()):
            notes.append("A log partition marked > is a lower bound on the true one.")
        for row in self.rows:
            if row.error_budget:
                parts = (
                    f"{part.replace('_', ' ')} {size:.1e}"
                    for part, size in row.error_budget.items()
                )
                notes.append(f"{row.name}: {', '.join(parts)}.")
            details = row.estimate.details if row.estimate is not None else {}
            chosen = f"chose {details['chosen']}" if "chosen" in details else None
            notes += [
                f"{row.name}: {note}." for note in (chosen, details.get("note"), row.note) if note
            ]
        return notes

    def _title(self) -> str:
        model = self.model
        counts = {"qubit": model.num_qubits, "edge": len(model.edges)}
        sizes = ", ".join(f"{count} {noun}{'s' * (count != 1)}" for noun, count in counts.items())
        return f"{sizes}, beta = {model.beta:g}"

    def _cells(self, row: Row) -> list[str]:
        if (estimate := row.estimate) is None:
            return [row.name, f"no result: {row.reason}"]
        errors = [
            "-" if value is None else f"{value:.2e}" for value in (row.rms_error, row.max_error)
        ]
        if row.name == self.reference:
            errors = ["reference", "(approx.)" if self.reference_is_approximate else ""]
        psi = "-"
        if (value := estimate.log_partition) is not None:
            mark = "> " if estimate.details.get("log_partition_is_bound") else ""
            psi = mark + format(value, ".6f" if abs(value) < 1e9 else ".9e")
        return [row.name, *errors, psi, f"{estimate.seconds:.3f} s"]

    def _per_qubit(self) -> Iterator[list[Any]]:
        estimates = self.estimates.values()
        for qubit, axis in np.ndindex(self.model.num_qubits, 3):
            yield [qubit, AXES[axis], *(float(e.magnetization[qubit, axis]) for e in estimates)]

    def to_text(self, per_qubit: bool = False) -> str:
        """Return the table, followed by every magnetisation if `per_qubit`."""
        blocks = [self._title(), tables.text_table(_HEADER, list(map(self._cells, self.rows)))]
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
        return table + "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)

    _repr_html_ = to_html

    def to_dict(self) -> dict[str, Any]:
        """Return everything but raw shots as plain data."""
        methods = {}
        for row in self.rows:
            values: dict[str, Any] = {"magnetization": None}
            if row.estimate is not None:
                details = {k: v for k, v in row.estimate.details.items() if k not in _RAW_SHOTS}
                values = replace(row.estimate, details=details).to_dict()
            extras = ("reason", "rms_error", "max_error", "error_budget")
            methods[row.name] = values | {name: getattr(row, name) for name in extras}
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
        scalars = ("log_partition", "energy", "entropy", "seconds")
        lines: list[list[Any]] = [
            ["method", "rms_error", "max_error", *scalars, "reference", "reason"]
        ]
        for row in self.rows:
            values = (getattr(row.estimate, name, None) for name in scalars)
            lines.append(
                [row.name, row.rms_error, row.max_error, *values, self.reference, row.reason]
            )
        return also_write(tables.csv_text(lines), path)

    def plot(self) -> Figure:
        """Draw the estimates against the reference, or against the first row if there is none."""
        if not (estimates := self.estimates):
            raise ValueError("no method gave a result, so there is nothing to plot")
        base = self.reference or next(iter(estimates))
        others = {n: (e.magnetization, e.standard_error) for n, e in estimates.items() if n != base}
        budgets = {row.name: row.error_budget for row in self.rows if row.error_budget}
        label = base + " (approximate)" * (self.reference is None or self.reference_is_approximate)
        return plots.comparison_figure(
            self._title(), label, estimates[base].magnetization, others, budgets
        )


def _own_error(row: Row) -> float:
    if row.estimate is None or row.estimate.error is None:
        return math.inf
    return rms(row.estimate.error)


def _run(model: QBM, name: str, method: Method, time_limit: float) -> Row:
    try:
        if hasattr(method, "cost") and (seconds := method.cost(model)) > time_limit:
            return Row(
                name,
                reason=f"would take about {duration(seconds)}, "
                f"over the time limit of {duration(time_limit)}",
            )
        return Row(name, solve(model, method))
    except Exception as error:  # One method's failure must not lose the others' results.
        return Row(name, reason=failure_reason(error))


def _symmetry_note(model: QBM, estimate: Estimate, truth: Array) -> str | None:
    """Say so if an average over symmetric copies of the estimate removes much of its error."""
    m = estimate.magnetization
    if estimate.standard_error is not None or (error := rms(m - truth)) < 1e-3:
        return None
    averaged = Symmetries(model).average(m)
    # Symmetries that permute the qubits show up as solutions of equal psi.
    if (
        "stability" in estimate.details
        and rms(m - averaged) < error / 2
        and model.num_qubits <= 200
    ):
        best, *others = mean_field_solutions(model)
        twins = [
            s.magnetization
            for s in others
            if np.isclose(s.log_partition or 0, best.log_partition or 0, rtol=1e-12, atol=1e-8)
        ]
        if twins:
            averaged = np.mean([best.magnetization, *twins], axis=0)
    if rms(m - averaged) < error / 2 or rms(averaged - truth) > 0.9 * error:
        return None
    return (
        "breaks a symmetry that the true state keeps; averaged over it, the RMS error is "
        f"{rms(averaged - truth):.1e}"
    )


def _scored(model: QBM, row: Row, truth: Array) -> Row:
    if (estimate := row.estimate) is None:
        return row
    gaps, budget = estimate.magnetization - truth, None
    ideal = estimate.details.get("noiseless_magnetization")
    if ideal is not None and estimate.standard_error is not None:
        noise, drift = rms(estimate.standard_error), rms(estimate.magnetization - ideal)
        budget = {
            "circuit_bias": rms(ideal - truth),
            "device_bias": math.sqrt(max(drift**2 - noise**2, 0)),
            "shot_noise": noise,
        }
    return replace(
        row,
        rms_error=rms(gaps),
        max_error=float(np.abs(gaps).max()),
        error_budget=budget,
        note=_symmetry_note(model, estimate, truth),
    )


def compare(
    model: QBM,
    methods: Iterable[Method | str] | Mapping[str, Method | str] | None = None,
    *,
    seed: int | None = None,
    time_limit: float = 60.0,
) -> Comparison:
    """Run several methods and score each against the best reference among them.

    Args:
        model: What to solve.
        methods: Methods or their names, or a mapping from your own labels to them. The default is
            exact, Aer, measured, mean field, and Plefka of orders 2 and 3, with `Auto` as the
            reference where the true values are out of reach.
        seed: Replaces the default seed of the methods that are given by name.
        time_limit: A method that is predicted to take more seconds than this is skipped.
    """
    require_model(model)
    checks.positive("time_limit", time_limit)
    chosen = named_methods(DEFAULT_METHODS if methods is None else methods, seed)
    rows = [_run(model, *item, time_limit) for item in progress(chosen.items(), "methods")]
    if methods is None and min(map(_own_error, rows)) == math.inf:
        auto = Auto(budget=min(time_limit, Auto.budget), seed=seed or 0)
        rows.insert(0, _run(model, auto.name, auto, time_limit))
    best = min(rows, key=_own_error)
    if best.estimate is None or best.estimate.error is None:
        return Comparison(model, tuple(rows), None)
    return Comparison(
        model, tuple(_scored(model, row, best.estimate.magnetization) for row in rows), best.name
    )
