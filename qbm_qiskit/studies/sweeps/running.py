"""`sweep`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing
from typing import Any

from ..._runtime import ExecutorLike, as_executor, checks, progress
from ...core import QBM, ObservableLike, Request
from ...files import PathLike
from ...methods import MethodLike, named_methods
from ..quantities import with_errors
from .agenda import Agenda
from .journal import Journal
from .points import MAX_POINTS, Grid
from .resuming import REDO_CHOICES, resume
from .table import SweepTable
from .workers import results, worker_count


def sweep(
    model: QBM | Callable[..., QBM],
    grid: Mapping[str, Any],
    methods: MethodLike | Iterable[MethodLike] | Mapping[str, MethodLike] = "auto",
    *,
    observables: Mapping[Any, ObservableLike] | None = None,
    seeds: int | Iterable[int] | None = None,
    out: PathLike | None = None,
    redo: str | None = None,
    executor: ExecutorLike | None = None,
    workers: int | None = None,
) -> SweepTable:
    """Solve a model at every point of a grid, for every seed and by every method.

    Args:
        model: A model, or a function that takes the grid's parameters, and `seed` if it is random.
        grid: The values of each parameter. A "beta" that the function does not take sets the
            temperature of what it returns.
        methods: One method or name, a list of them, or a mapping from your own labels to them.
        observables: As for `solve`. Each gets columns for its results and their errors.
        seeds: The seeds, or how many. Each goes to the function and to the methods.
        out: A CSV that takes each result as it comes. A rerun does only what it lacks.
        redo: "failed" solves again the rows of `out` that have a `reason`, and "outdated" those of
            an earlier version whose method has since been corrected.
        executor: A `concurrent.futures.Executor` or a Dask `Client`, which takes whole points.
        workers: How many points to solve at a time on this machine. By default a sweep that
            lasts over two seconds uses all cores.

    Returns:
        A row for each point, seed and method. One without a result has a `reason`.

    Raises:
        ValueError: The grid is not valid, or `out` holds another study or is in use.
    """
    points = Grid(model, grid, seeds)
    chosen = named_methods(methods)
    checks.choice("redo", redo, (None, *REDO_CHOICES))
    if workers is not None:
        checks.integer("workers", workers, 1)
    if (total := len(points) * len(chosen)) > MAX_POINTS:
        raise ValueError(f"the sweep has {total:,} points; the limit is {MAX_POINTS:,}")
    if isinstance(model, QBM):
        Request.read(observables, model.num_qubits)
    elif not isinstance(observables, Mapping | None):
        raise TypeError("observables must map names to observables, as for solve")
    executor = as_executor(executor)
    workers = worker_count(chosen, executor, workers)
    agenda = Agenda(points, chosen, observables)
    with ExitStack() as stack:
        if out is not None:
            observed = with_errors(agenda.columns.names)

            def planned() -> Iterator[list[object]]:
                return ([*point.values(), label] for point in points for label in chosen)

            journal = stack.enter_context(
                closing(Journal(out, points.parameters, observed, planned))
            )
            resume(journal, agenda, points, chosen, redo)
        stream = stack.enter_context(closing(results(agenda.jobs(), executor, workers)))
        for (key, row), outcome in progress(stream, "sweep", max(total - len(agenda.done), 1)):
            agenda.file(key, row, outcome)
    rows = [agenda.rows[place] for place in range(total)]
    arrays = {name: columns for name, (*_, columns) in agenda.columns.arrays.items()}
    return SweepTable(points.parameters, rows, tuple(agenda.columns.names), arrays)
