"""The points of a sweep: what each is, and the row that solving it gives."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from typing import Any

import numpy as np

from ..._runtime import checks, failure_reason, single_threaded
from ...core import QBM, Method, flat_errors, require_model, rms
from ...methods import solve

Row = dict[str, Any]
QUANTITIES = (
    "mean_x",
    "mean_y",
    "mean_z",
    "q",
    "energy",
    "entropy",
    "log_partition",
    "error",
    "standard_error",
    "correlation_error",
)
RESULTS = ("num_qubits", *QUANTITIES, "seconds", "reason")
_RESERVED = ("seed", "method", *RESULTS, "key", "count", "failed")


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
            self._seeds = [*dict.fromkeys(checks.integer("a seed", seed) for seed in listed)]
        self._takes: set[str] = set()
        if callable(source):
            signature = inspect.signature(source).parameters
            takes_all = any(p.kind == p.VAR_KEYWORD for p in signature.values())
            self._takes = {*self.parameters, "seed"} if takes_all else set(signature)
        else:
            require_model(source)
        for name in set(self.parameters) - self._takes - {"beta"}:
            raise ValueError(
                f"the grid has {name!r}, which needs a function that takes it and returns a model"
            )
        if not len(self):
            raise ValueError("the grid has no points")

    def __len__(self) -> int:
        return len(self._seeds) * int(np.prod([len(values) for values in self._values.values()]))

    def __iter__(self) -> Iterator[Row]:
        for values in product(*self._values.values(), self._seeds):
            yield dict(zip((*self.parameters, "seed"), values, strict=True))

    def model(self, point: Row) -> QBM:
        """Build the model of one point."""
        model = self._source
        if callable(model):
            model = model(**{k: v for k, v in point.items() if k in self._takes and v is not None})
            require_model(model)
        sets_beta = "beta" in point and "beta" not in self._takes
        return model.with_beta(point["beta"]) if sets_beta else model


def _plain_values(name: str, values: Any) -> list[Any]:
    if not isinstance(name, str) or not name.isidentifier() or name in _RESERVED:
        raise ValueError(
            f"a parameter cannot be called {name!r}" + "; give `seeds`" * (name == "seed")
        )
    listed = (
        [values] if isinstance(values, str) or not isinstance(values, Iterable) else list(values)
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
    return dict.fromkeys(RESULTS) | {"reason": failure_reason(error)}


def solve_point(model: QBM, method: Method) -> Row:
    """Solve on one thread, so that neither the digits nor the load depend on the workers."""
    start = time.perf_counter()
    try:
        with single_threaded():
            estimate = solve(model, method)
    except Exception as error:  # One point's failure must not end the night's work.
        row = failed(error)
    else:
        on_pairs = flat_errors(estimate)[estimate.magnetization.size :]
        is_stated = len(on_pairs) > 0 and np.isfinite(on_pairs).all()
        stated = estimate.error, estimate.standard_error, on_pairs if is_stated else None
        errors = (None if each is None else rms(each) for each in stated)
        scalars = (
            estimate.spin_glass_order(),
            estimate.energy,
            estimate.entropy,
            estimate.log_partition,
        )
        values = *estimate.magnetization.mean(axis=0).tolist(), *scalars, *errors
        row = dict(zip(QUANTITIES, values, strict=True)) | {"reason": None}
    return row | {"num_qubits": model.num_qubits, "seconds": time.perf_counter() - start}
