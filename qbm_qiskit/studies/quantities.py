"""The numbers of an estimate as the columns of a table, each followed by its error."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from ..core import Estimate, Observable, OrderParameter
from .tables import printable

MEANS = "mean_x", "mean_y", "mean_z"
SCALAR_COLUMNS = "energy", "heat_capacity", "entropy", "log_partition"
_MOMENTS = "mean", "square", "fourth", "binder", "susceptibility"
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
    means = estimate.magnetization.mean(axis=0)
    errors = estimate.standard_error if estimate.error is None else estimate.error
    if errors is None:
        return _cells(MEANS, ((mean, None) for mean in means))
    errors = np.broadcast_to(errors, estimate.magnetization.shape)
    return _cells(MEANS, zip(means, errors.mean(axis=0), strict=True))


def _cells(names: Iterable[str], pairs: Iterable[tuple[float | None, float | None]]) -> Row:
    numbers = (None if number is None else float(number) for pair in pairs for number in pair)
    return dict(zip(with_errors(names), numbers, strict=True))


class ObservableColumns:
    """One column for each operator, and `<name>_binder` and so on for each order parameter.

    A name whose columns would repeat others gets `observable_` in front.

    Attributes:
        names: The columns, without those of the errors.
    """

    def __init__(self, observables: Mapping[Any, Observable] | None, taken: Iterable[str]) -> None:
        self._sources: list[tuple[Any, str | None]] = []
        self.names: list[str] = []
        used = set(taken)
        for key, observable in (observables or {}).items():
            is_order = isinstance(observable, OrderParameter)
            suffixes = [f"_{moment}" for moment in _MOMENTS] if is_order else [""]
            stem = printable(str(key)).strip()
            while not stem or used.intersection(with_errors(stem + each for each in suffixes)):
                stem = f"observable_{stem}"
            self.names += [stem + suffix for suffix in suffixes]
            self._sources += [(key, suffix[1:] or None) for suffix in suffixes]
            used.update(with_errors(self.names))

    def cells(self, estimate: Estimate) -> Row:
        """Return the observables' results with their errors."""
        errors = estimate.other_errors.get("observables", {})

        def read(results: Mapping[Any, Any], key: object, moment: str | None) -> Any:
            result = results.get(key)
            return result if moment is None or result is None else getattr(result, moment)

        pairs = ((read(estimate.observables, *s), read(errors, *s)) for s in self._sources)
        return _cells(self.names, pairs)
