"""What a sweep has still to do, as jobs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from ...core import QBM, ExactlyScanning, Method, ObservableLike, Request, reseeded
from ..quantities import ObservableColumns, Row, with_errors
from .identity import fingerprint, former_fingerprints, with_observed
from .jobs import Job
from .journal import Journal
from .points import RESERVED, RESULTS, Grid, Work, failed
from .results_format import Key


def built_at(grid: Grid, point: Row) -> QBM | Exception:
    """Return the model of a point, or what its function raised."""
    try:
        return grid.model(point)
    except Exception as error:  # It becomes the point's reason.
        return error


def model_print(model: QBM | Exception) -> str:
    """Return the fingerprint of what `built_at` gave."""
    return fingerprint(None if isinstance(model, Exception) else model)


class Agenda:
    """Turns the points that have no result yet into jobs, and files the results.

    Attributes:
        done: The rows of the results file that stand.
    """

    def __init__(
        self,
        grid: Grid,
        methods: dict[str, Method],
        observables: Mapping[Any, ObservableLike] | None,
    ) -> None:
        self._version = version("qbm-qiskit")
        self._grid = grid
        self._methods = methods
        self._observables = observables
        self.columns = ObservableColumns(
            observables, grid.first_size, (*grid.parameters, *RESERVED)
        )
        self._results = *RESULTS, *with_errors(self.columns.names)
        self.prints = {
            label: (fingerprint(label), fingerprint(with_observed(method, observables)))
            for label, method in methods.items()
        }
        self.former_prints = {
            fingerprint(label): former_fingerprints(method, observables)
            for label, method in methods.items()
        }
        self.journal: Journal | None = None
        self.done: dict[Key, Row] = {}
        self.rows: dict[int, Row] = {}

    def file(self, key: Key, row: Row, outcome: Row) -> None:
        """Complete a row, and put it in the results file unless it came from there."""
        row.update({name: outcome.get(name) for name in self._results})
        row["version"] = row["version"] or self._version
        if self.journal is not None and key not in self.done:
            self.journal.append(key, row)

    def _job(self, model: QBM, method: Method, tags: dict[float, Any]) -> Job:
        work = Work(model, list(tags), method, self._observables, self.columns)
        return Job(list(tags.values()), work)

    def _scans_exactly(self, method: Method, model: QBM, beta: float) -> bool:
        if isinstance(method, ExactlyScanning):
            with suppress(ValueError):  # Each point then reports it.
                wanted = Request.read(self._observables, model.num_qubits)
                return method.scans_exactly(model.with_beta(beta), wanted)
        return False

    def jobs(self) -> Iterator[Job]:
        """Yield the work that is left, and file on the way what needs none."""
        for curve in self._grid.curves():
            yield from self._jobs_along(curve)

    def _jobs_along(self, curve: list[tuple[int, Row]]) -> Iterator[Job]:
        """Scan the points of one Hamiltonian together where that is exact, and solve the rest.

        A scan takes in the betas that are done too, so that a rerun repeats its digits.
        """
        seed = curve[0][1]["seed"]
        methods = {label: reseeded(method, seed) for label, method in self._methods.items()}
        coldest = max(point.get("beta", 0) for _, point in curve)
        first: QBM | None = None
        scans: dict[str, dict[float, Any]] = {label: {} for label in methods}
        is_exact: dict[str, bool] = {}
        for place, point in curve:
            built = built_at(self._grid, point)
            # Only a results file has keys.
            prints = ("", "") if self.journal is None else (fingerprint(point), model_print(built))
            is_on_curve = False
            if len(curve) > 1 and isinstance(built, QBM) and built.beta == point["beta"]:
                first = first or built
                is_on_curve = first.with_beta(built.beta) == built
            for number, (label, method) in enumerate(methods.items()):
                row = self.rows[place * len(methods) + number] = {**point, "method": label}
                key = Key(*prints, *self.prints[label])
                if isinstance(built, Exception):
                    self.file(key, row, self.done.get(key) or failed(built))
                    continue
                if is_on_curve:
                    scans[label][built.beta] = None
                if key in self.done:
                    self.file(key, row, self.done[key])
                    continue
                if is_on_curve and label not in is_exact:
                    is_exact[label] = self._scans_exactly(method, built, coldest)
                if is_on_curve and is_exact[label]:
                    scans[label][built.beta] = key, row
                else:
                    yield self._job(built, method, {built.beta: (key, row)})
        for label, tags in scans.items():
            if first is not None and any(tags.values()):
                yield self._job(first.with_beta(max(tags)), methods[label], tags)
