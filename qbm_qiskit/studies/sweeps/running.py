"""`sweep`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from typing import Any

from ..._runtime import checks, progress
from ...core import QBM, Method, Observable, Observables
from ...files import PathLike
from ...methods import MethodLike, named_methods
from ..quantities import Row, with_errors
from .agenda import Agenda, built_at, model_print
from .identity import fingerprint, former_fingerprint
from .journal import Journal, Key
from .points import Grid
from .table import SweepTable
from .workers import results

MAX_POINTS = 10_000_000


def _under_todays_keys(rows: dict[Key, Row], methods: dict[str, Method]) -> dict[Key, Row]:
    """Keep the rows that the same program wrote, in a release whose defaults were others."""
    renewed = {
        (fingerprint(label), former_fingerprint(method)): fingerprint(method)
        for label, method in methods.items()
    }
    return {
        key._replace(options=renewed.get((key.label, key.options), key.options)): row
        for key, row in rows.items()
    }


def _require_same_study(journal: Journal, grid: Grid, options: dict[str, str]) -> None:
    """Refuse a file whose rows today's models or methods would not have given."""
    points = {fingerprint(point): point for point in grid}
    checked = {}
    for key, row in journal.rows.items():
        if key.point not in checked:
            point = points.get(key.point) or {
                name: row[name] for name in (*grid.parameters, "seed")
            }
            checked[key.point] = point, model_print(built_at(grid, point))
        point, model = checked[key.point]
        if model != key.model:
            raise ValueError(
                f"{journal.path} has results of another model at {point}; choose a new file, "
                "or seed the model if it is random"
            )
        if options.get(key.label, key.options) != key.options:
            raise ValueError(
                f"{journal.path} has results of {row['method']!r} with other options or "
                "observables; choose a new file, or give the method a new label"
            )


def sweep(
    model: QBM | Callable[..., QBM],
    grid: Mapping[str, Any],
    methods: MethodLike | Iterable[MethodLike] | Mapping[str, MethodLike] = "auto",
    *,
    observables: Mapping[Any, Observable] | None = None,
    seeds: int | Iterable[int] | None = None,
    out: PathLike | None = None,
    executor: Executor | None = None,
    workers: int | None = None,
) -> SweepTable:
    """Solve a model at every point of a grid, for every seed and by every method.

    Args:
        model: A model, or a function that takes the grid's parameters, and `seed` if it is random.
        grid: The values of each parameter. A "beta" that the function does not take sets the
            temperature of what it returns.
        methods: As for `compare`.
        observables: As for `solve`. Each gets columns for its results and their errors.
        seeds: The seeds, or how many. Each goes to the function and to the methods.
        out: A CSV that takes each result as it comes. A rerun does only what it lacks.
        executor: Any `concurrent.futures.Executor`, such as Dask's `client.get_executor()`.
        workers: The number of local processes. By default a long sweep uses all cores.

    Returns:
        A row for each point, seed and method. One without a result has a `reason`.

    Raises:
        ValueError: The grid is not valid, or `out` holds another study or is in use.
    """
    points = Grid(model, grid, seeds)
    chosen = named_methods(methods)
    if workers is not None:
        checks.integer("workers", workers, 1)
    if (total := len(points) * len(chosen)) > MAX_POINTS:
        raise ValueError(f"the sweep has {total:,} points; the limit is {MAX_POINTS:,}")
    if isinstance(model, QBM):
        Observables.read(observables, model.num_qubits)
    elif not isinstance(observables, Mapping | None):
        raise TypeError("observables must map names to observables, as for solve")
    agenda = Agenda(points, chosen, observables)
    with ExitStack() as stack:
        if out is not None:
            observed = with_errors(agenda.columns.names)
            journal = stack.enter_context(closing(Journal(out, points.parameters, observed)))
            journal.rows = _under_todays_keys(journal.rows, chosen)
            _require_same_study(journal, points, dict(agenda.prints.values()))
            journal.begin()
            agenda.journal = journal
        stream = stack.enter_context(closing(results(agenda.jobs(), executor, workers)))
        for (key, row), outcome in progress(stream, "sweep", max(total - len(agenda.done), 1)):
            agenda.file(key, row, outcome)
    rows = [agenda.rows[place] for place in range(total)]
    return SweepTable(points.parameters, rows, tuple(agenda.columns.names))
