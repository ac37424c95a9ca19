"""The numbers of an estimate as the columns of a table, each followed by its error."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ..core import Estimate, Observable, ObservableLike, as_observable
from .tables import printable

MEANS = "mean_x", "mean_y", "mean_z"
SCALAR_COLUMNS = "energy", "heat_capacity", "entropy", "log_partition"
Row: TypeAlias = dict[str, Any]


def with_errors(names: Iterable[str]) -> list[str]:
    """Follow each column by that of its error."""
    return [column for name in names for column in (name, f"{name}_error")]


def scalar_cells(estimate: Estimate) -> Row:
    """Return the `SCALAR_COLUMNS` with their errors."""
    pairs = ((getattr(estimate, name), estimate.other_errors.get(name)) for name in SCALAR_COLUMNS)
    return _cells(SCALAR_COLUMNS, pairs)


def mean_cells(estimate: Estimate) -> Row:
    """Return the `MEANS` over all qubits. Their errors take those of the qubits to add up."""
    count = len(estimate.magnetization)
    means = estimate.magnetization.sum(axis=0) / count
    # A measurement's noise is not its error. That of a user's sampling method may be.
    is_noise = estimate.error is None and not estimate.is_measured
    errors = estimate.standard_error if is_noise else estimate.error
    if errors is None:
        return _cells(MEANS, ((mean, None) for mean in means))
    errors = np.full((count, 3), errors)
    return _cells(MEANS, zip(means, errors.sum(axis=0) / count, strict=True))


def _cells(names: Iterable[str], pairs: Iterable[tuple[float | None, float | None]]) -> Row:
    numbers = (None if number is None else float(number) for pair in pairs for number in pair)
    return dict(zip(with_errors(names), numbers, strict=True))


class ObservableColumns:
    """The columns of each observable, such as `<name>_binder`, or `<name>_0_1` for an array.

    A name whose columns would repeat others gets `observable_` in front. Only an array asks for the
    `size` of the model.

    Attributes:
        names: The columns, without those of the errors.
        numbers: Those that are no entries of an array.
        arrays: The key, the observable and the columns behind the name of each array.
    """

    def __init__(
        self,
        observables: Mapping[Any, ObservableLike] | None,
        size: Callable[[], int],
        taken: Iterable[str],
    ) -> None:
        self._sources: list[tuple[Any, Observable, list[str]]] = []
        self.names: list[str] = []
        self.numbers: list[str] = []
        self.arrays: dict[str, tuple[Any, Observable, list[str]]] = {}
        used = set(taken)
        for key, given in (observables or {}).items():
            observable = as_observable(given)
            suffixes = observable.suffixes(size() if observable.is_array else 0)
            is_array = observable.is_array and suffixes != [""]
            endings = with_errors([*suffixes, ""] if is_array else suffixes)
            stem = printable(str(key)).strip()
            while not stem or used.intersection(stem + each for each in endings):
                stem = f"observable_{stem}"
            used.update(stem + each for each in endings)
            columns = [stem + suffix for suffix in suffixes]
            self._sources.append((key, observable, columns))
            self.names += columns
            if is_array:
                self.arrays[stem] = key, observable, columns
            else:
                self.numbers += columns

    def require_fit(self, num_qubits: int) -> None:
        """Raise `ValueError` if a model of this size would need other columns."""
        for key, observable, columns in self._sources:
            if len(observable.suffixes(num_qubits)) != len(columns):
                raise ValueError(f"{key!r} has columns for another size; sweep each size alone")

    def cells(self, estimate: Estimate) -> Row:
        """Return the observables' results with their errors."""
        row = dict.fromkeys(with_errors(self.names))
        errors = estimate.other_errors.get("observables", {})
        for key, observable, columns in self._sources:
            for ending, results in (("", estimate.observables), ("_error", errors)):
                if results.get(key) is not None:
                    numbers = zip(columns, observable.cells(results[key]).tolist(), strict=True)
                    row |= {name + ending: x for name, x in numbers if not math.isnan(x)}
        return row
