"""The points of a sweep: what each is, and the row that solving it gives."""

from __future__ import annotations

import inspect
import math
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..._runtime import checks, failure_reason, single_threaded
from ...core import QBM, Estimate, Method, ObservableLike, flat_errors, require_model, rms
from ...files import save
from ..quantities import SCALAR_COLUMNS, ObservableColumns, Row, mean_cells, scalar_cells
from ..scanning import curve_of

MAX_POINTS = 10_000_000
QUANTITIES = (
    "mean_x",
    "mean_y",
    "mean_z",
    "q",
    "energy",
    "entropy",
    "log_partition",
    "heat_capacity",
    "error",
    "standard_error",
    "correlation_error",
    *(f"{name}_error" for name in SCALAR_COLUMNS),
)
RESULTS = ("num_qubits", *QUANTITIES, "seconds", "reason", "version")
RESERVED = ("seed", "method", *RESULTS, "key", "count", "failed")


class Grid:
    """The parameter values and seeds to run, and the model at each."""

    def __init__(
        self,
        source: QBM | Callable[..., QBM],
        grid: Mapping[str, Any],
        seeds: int | Iterable[int] | None,
    ) -> None:
        if not isinstance(grid, Mapping):
            raise TypeError('grid must map names to values, as in {"beta": [0.5, 1]}')
        self._source = source
        self._values = {name: _plain_values(name, values) for name, values in grid.items()}
        self.parameters = tuple(self._values)
        self._seeds: list[int | None] = [None]
        if seeds is not None:
            listed = (
                seeds if isinstance(seeds, Iterable) else range(checks.integer("seeds", seeds, 1))
            )
            self._seeds = [
                *dict.fromkeys(checks.integer("a seed", seed) for seed in _few("seeds", listed))
            ]
        self._takes: set[str] = set()
        self._may_ignore_beta = False
        if callable(source):
            signature = inspect.signature(source).parameters
            takes_all = any(p.kind == p.VAR_KEYWORD for p in signature.values())
            self._takes = {*self.parameters, "seed"} if takes_all else set(signature)
            self._may_ignore_beta = takes_all and "beta" not in signature
        else:
            require_model(source)
        if untaken := [name for name in self.parameters if name not in {*self._takes, "beta"}]:
            raise ValueError(
                f"the grid has {untaken[0]!r}, which needs a function that takes it and "
                "returns a model"
            )
        count = len(self._seeds) * math.prod(map(len, self._values.values()))
        if not count:
            raise ValueError("the grid has no points")
        if count > MAX_POINTS:
            raise ValueError(f"the grid has {count:,} points; the limit is {MAX_POINTS:,}")
        self._count = count
        self._last_built: tuple[Row, QBM] | None = None

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[Row]:
        for values in product(*self._values.values(), self._seeds):
            yield dict(zip((*self.parameters, "seed"), values, strict=True))

    def curves(self) -> Iterator[list[tuple[int, Row]]]:
        """Yield the points that differ only in beta together, each with its place in the grid."""
        names = *self.parameters, "seed"
        columns = [*self._values.values(), self._seeds]
        count = len(self._values.get("beta", [None]))
        after = names.index("beta") + 1 if "beta" in names else len(names)
        stride = math.prod(map(len, columns[after:]))
        for start in range(0, len(self), count * stride):
            for first in range(start, start + stride):
                places = range(first, first + count * stride, stride)
                yield [(place, _point_at(place, names, columns)) for place in places]

    def _built(self, point: Row) -> QBM:
        """Call the function, but only once for a run of points that differ only in their beta."""
        if not callable(self._source):
            return self._source
        arguments = {k: v for k, v in point.items() if k in self._takes and v is not None}
        # The seeds of a function that takes none are repeats, and it may draw afresh for each.
        inputs = {**arguments, "seed": point["seed"]}
        if self._last_built is None or self._last_built[0] != inputs:
            model = self._source(**arguments)
            require_model(model)
            self._last_built = inputs, model
        return self._last_built[1]

    def first_size(self) -> int:
        """Return the number of qubits at the first point."""
        return self._built(next(iter(self))).num_qubits

    def _ignores_beta(self, point: Row, model: QBM) -> bool:
        """Tell whether a function has let beta vanish in its `**kwargs`."""
        if self._may_ignore_beta and model.beta != point["beta"]:
            with suppress(Exception):  # One that fails at another beta does read it.
                return self._built({**point, "beta": 2 * point["beta"] + 1}) == model
        return False

    def model(self, point: Row) -> QBM:
        """Build the model of one point."""
        model = self._built(point)
        if "beta" in point and ("beta" not in self._takes or self._ignores_beta(point, model)):
            return model.with_beta(point["beta"])
        return model


def _point_at(place: int, names: Sequence[str], columns: Sequence[list[Any]]) -> Row:
    indices = np.unravel_index(place, [len(values) for values in columns])
    return {name: values[k] for name, values, k in zip(names, columns, indices, strict=True)}


def _few(name: str, values: Iterable[Any]) -> list[Any]:
    """List some values, unless they alone are more than a sweep may have."""
    is_short = (
        not isinstance(values, range | np.ndarray) or len(values[: MAX_POINTS + 1]) <= MAX_POINTS
    )
    listed = list(islice(values, MAX_POINTS + 1)) if is_short else None
    if listed is None or len(listed) > MAX_POINTS:
        raise ValueError(f"{name} has over {MAX_POINTS:,} values, the limit for a sweep's points")
    return listed


def _plain_values(name: str, values: Any) -> list[Any]:
    if not isinstance(name, str) or not name.isidentifier() or name in RESERVED:
        raise ValueError(
            f"a parameter cannot be called {name!r}" + "; give `seeds`" * (name == "seed")
        )
    listed = (
        [values]
        if isinstance(values, str) or not isinstance(values, Iterable)
        else _few(name, values)
    )
    listed = [value.item() if isinstance(value, np.generic) else value for value in listed]
    for value in listed:
        if not isinstance(value, str | int | float) or value != value:
            raise ValueError(f"the values of {name!r} must be numbers or text, not {value!r:.40}")
        if name == "beta":
            checks.non_negative("beta", value)
    return list(dict.fromkeys(listed))


def failed(error: Exception) -> Row:
    """Return the results of a point that has none."""
    return {"reason": failure_reason(error) + _way_to_paid_shots(error)}


def _way_to_paid_shots(error: Any) -> str:
    """Save the plan of a measurement that failed after submitting, which a row cannot hold."""
    if not hasattr(error, "plan"):
        return ""
    ids = [str(job.job_id()) for job in error.jobs if hasattr(job, "job_id")]
    jobs = f"its submitted jobs are [{', '.join(ids)}]"
    path = Path(f"plan-{uuid.uuid4().hex[:8]}.npz").resolve()
    try:
        save(path, error.plan)
    except OSError as refusal:
        return f"; {jobs}, and its plan could not be saved: {refusal}"
    return f"; {jobs}, and its plan is saved in {path}"


class Work(NamedTuple):
    """One model to solve at these betas, by one method."""

    model: QBM
    betas: list[float]
    method: Method
    observables: Mapping[Any, ObservableLike] | None
    columns: ObservableColumns


def _results(estimate: Estimate, columns: ObservableColumns) -> Row:
    on_pairs = flat_errors(estimate)[estimate.magnetization.size :]
    is_stated = len(on_pairs) > 0 and math.isfinite(on_pairs.sum())
    stated = {
        "error": estimate.error,
        "standard_error": estimate.standard_error,
        "correlation_error": on_pairs if is_stated else None,
    }
    row: Row = {name: None if each is None else rms(each) for name, each in stated.items()}
    row["q"] = estimate.spin_glass_order()
    return mean_cells(estimate) | row | scalar_cells(estimate) | columns.cells(estimate)


def solve_points(work: Work) -> list[Row]:
    """Solve on one thread, so that neither the digits nor the load depend on the workers."""
    model, betas, method, observables, columns = work
    start = time.perf_counter()
    try:
        columns.require_fit(model.num_qubits)
        with single_threaded():
            curve = curve_of(model, betas, method, observables)
    except Exception as error:  # One point's failure must not end the night's work.
        curve = [error] * len(betas)
    except SystemExit as stop:
        curve = [RuntimeError(f"its method called sys.exit({stop.code!r})")] * len(betas)
    shared = {"num_qubits": model.num_qubits, "seconds": (time.perf_counter() - start) / len(betas)}
    return [
        (failed(each) if isinstance(each, Exception) else _results(each, columns)) | shared
        for each in curve
    ]
