"""Which rows of a results file a sweep can use."""

from __future__ import annotations

import math
import warnings
from collections import Counter
from collections.abc import Collection
from decimal import Decimal
from functools import cache

from ...core import Method
from ...methods import Auto
from ...methods.clusters import Clusters, LinkedClusters
from ...methods.measured import Measured
from ...methods.montecarlo import GibbsSampler, MonteCarlo
from ...methods.tensors import TensorNetwork
from ..quantities import Row
from .agenda import Agenda, built_at, model_print
from .identity import fingerprint
from .jobs import CANCELLED
from .journal import Journal
from .points import Grid, failed

REDO_CHOICES = ("failed", "outdated")
# Up to this size, `Auto` has always been exact.
_ALWAYS_EXACT = 12
# The methods whose results in each release may be wrong.
_CORRECTED = {
    "0.1.0": (Auto, Clusters, LinkedClusters, GibbsSampler, Measured),
    "0.2.0": (Auto, Clusters, LinkedClusters, GibbsSampler, Measured, MonteCarlo, TensorNetwork),
}


def _is_outdated(row: Row, method: Method) -> bool:
    """Tell whether the row's method has been corrected since it was written."""
    if isinstance(method, Auto) and method.exact and (row["num_qubits"] or 0) <= _ALWAYS_EXACT:
        return False
    return isinstance(method, _CORRECTED.get(row["version"], ()))


def _could_stand_for(cell: object, value: object) -> bool:
    """Tell whether a cell is this value, perhaps as a spreadsheet has rounded it."""
    if cell == value:
        return True
    if not (
        isinstance(cell, int | float) and isinstance(value, int | float) and math.isfinite(cell)
    ):
        return False
    last_digit = 10.0 ** int(Decimal(repr(float(cell))).normalize().as_tuple().exponent)
    return abs(cell - value) <= 0.6 * last_digit + 1e-14 * abs(cell)


def _require_own_keys(journal: Journal, points: dict[str, Row], labels: Collection[str]) -> None:
    """Refuse rows that have lost their keys, as when a spreadsheet sorts only some columns."""
    label_of = {fingerprint(label): label for label in labels}

    @cache
    def values_of(name: str) -> Collection[object]:
        return labels if name == "method" else {point[name] for point in points.values()}

    for key, row in journal.rows.items():
        inputs = {**points.get(key.point, {}), "method": label_of.get(key.label, row["method"])}
        for name, value in inputs.items():
            if _could_stand_for(row[name], value):
                continue
            if any(_could_stand_for(row[name], other) for other in values_of(name)):
                raise ValueError(
                    f"{journal.path} has a row with {name} = {row[name]} and the key of another "
                    f"row, with {value}, as if only some columns had been sorted; restore the "
                    "file, or choose a new one"
                )


def _models_now(journal: Journal, grid: Grid, points: dict[str, Row]) -> dict[str, tuple[Row, str]]:
    """Return the values and the model's fingerprint for each point that the file holds."""
    models = {}
    for key, row in journal.rows.items():
        point = points.get(key.point) or {name: row[name] for name in (*grid.parameters, "seed")}
        # A spreadsheet may have rounded a point that is no longer on the grid.
        if key.point not in models and fingerprint(point) == key.point:
            models[key.point] = point, model_print(built_at(grid, point))
    return models


def resume(
    journal: Journal, agenda: Agenda, grid: Grid, methods: dict[str, Method], redo: str | None
) -> None:
    """Give the agenda the rows that stand, and drop from the file those to be done again.

    Raises:
        ValueError: Today's models or methods would not have given the file's rows.
    """
    by_label = {fingerprint(label): method for label, method in methods.items()}
    options = dict(agenda.prints.values())
    planned = {fingerprint(point): point for point in grid} if journal.rows else {}
    _require_own_keys(journal, planned, methods)
    models = _models_now(journal, grid, planned)
    no_model = model_print(Exception())
    dropped = set()
    outdated: Counter[str] = Counter()
    for stored, row in journal.rows.items():
        method = by_label.get(stored.label)
        # The same program may have written the row in a release with other defaults.
        is_former = stored.options == agenda.former_prints.get(stored.label, {}).get(row["version"])
        key = stored._replace(options=options[stored.label]) if is_former else stored
        point, model = models.get(key.point, ({}, key.model))
        if key.model not in (model, no_model):
            cause = "fails now" if model == no_model else "gives another model"
            raise ValueError(
                f"{journal.path} has results at {point}, where the function {cause}; "
                "choose a new file, or seed the model if it is random"
            )
        if options.get(key.label, key.options) != key.options:
            raise ValueError(
                f"{journal.path} has results of {row['method']!r} with other options or "
                "observables; choose a new file, or give the method a new label"
            )
        if method is None or key.point not in planned:
            continue
        is_outdated = _is_outdated(row, method)
        is_wanted = {"failed": row["reason"] is not None, "outdated": is_outdated}.get(redo or "")
        is_cleared = row["reason"] is None and row["mean_x"] is None
        is_cancelled = row["reason"] == failed(CANCELLED)["reason"]
        if is_wanted or is_cleared or is_cancelled or key.model != model:
            dropped.add(stored)
        else:
            agenda.done[key] = row
            outdated[row["method"]] += is_outdated
    journal.begin(dropped)
    agenda.journal = journal
    if outdated.total():
        counts = ", ".join(f"{count} of {label}" for label, count in (+outdated).items())
        warnings.warn(
            f"{journal.path} has rows from an earlier version whose method has since been "
            f'corrected ({counts}); pass redo="outdated", or --redo outdated, to solve them again',
            stacklevel=3,
        )
