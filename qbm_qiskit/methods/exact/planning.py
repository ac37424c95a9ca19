"""The cheapest route to the thermal averages of one operator."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass

from ..._numerics import Averages, PartialTrace, PauliSum, merge, slices
from ..._runtime import (
    Array,
    TooLargeError,
    band_seconds,
    diagonalization_seconds,
    fits_in_memory,
    require_memory,
)
from ...core import Sectors, best_axes
from . import diagonalization, enumeration, series_traces

MAX_QUANTUM_QUBITS = 20
DEFAULT_BUDGET = 1800.0
ADVICE = "use Auto, Typicality or Plefka"


def require_size(num_qubits: int, is_diagonal: bool = True) -> None:
    """Refuse an operator that no route can hold."""
    if num_qubits > (enumeration.MAX_QUBITS if is_diagonal else MAX_QUANTUM_QUBITS):
        raise TooLargeError(
            f"{num_qubits} coupled qubits are too many to solve exactly (the limit is "
            f"{MAX_QUANTUM_QUBITS}, or more if they are classical and their graph is "
            f"narrow); {ADVICE}"
        )


@dataclass(frozen=True)
class _Task:
    route: str
    group: Array
    seconds: float
    memory: float


class Plan(ABC):
    """How to trace over all states under K = `operator`, sector by sector.

    Args:
        operator: K without its constant, in the axes to work in.
        observed_flips: The distinct X masks of what is measured.
        route: "auto", or the route to take in every sector.
        effort: The work and memory for what is measured, in units of a plain trace.

    Attributes:
        seconds: The predicted work.
        routes: The algorithms chosen.
    """

    def __init__(self, operator: PauliSum, observed_flips: int, route: str, effort: float) -> None:
        self.operator = operator
        self._effort = effort
        is_diagonal = not operator.x.any()
        require_size(operator.num_qubits, is_diagonal)
        self._tasks: list[_Task] = []
        if is_diagonal:
            self.seconds = effort * enumeration.enumeration_cost(operator)
            self.routes = {"enumeration"}
            return
        self.sectors = Sectors.of(operator)
        flips = observed_flips + len(operator.flips)
        self._tasks = [self._choose(group, flips, route) for group in self.sectors.groups]
        self.seconds = effort * sum(task.seconds for task in self._tasks)
        self.routes = {task.route for task in self._tasks}

    def _choose(self, group: Array, flips: int, route: str) -> _Task:
        count, size = group.shape
        operator = self.operator
        patterns = len(operator.patterns)
        entry_seconds = band_seconds(len(operator.flips), patterns, size)
        sign_memory = 16.0 * patterns * size
        dense = _Task(
            "diagonalization",
            group,
            count * (diagonalization_seconds(size, operator.is_real) + entry_seconds),
            diagonalization.diagonalization_memory(size, operator.is_real)
            + 64.0 * flips * size
            + sign_memory,
        )
        series = _Task(
            "chebyshev",
            group,
            count * (series_traces.chebyshev_cost(operator, size, flips) + entry_seconds),
            series_traces.chebyshev_memory(operator, size, flips) + sign_memory,
        )
        if route != "auto":
            return series if route == "chebyshev" else dense
        fits = fits_in_memory(self._effort * dense.memory)
        return dense if dense.seconds < series.seconds and fits else series

    @abstractmethod
    def _enumerate(self) -> Averages: ...

    @abstractmethod
    def _trace_by_series(self, states: Array) -> PartialTrace: ...

    @abstractmethod
    def _trace_by_diagonalizing(self, group: Array) -> PartialTrace: ...

    def run(self) -> Averages:
        """Do the work, or refuse it if it does not fit in memory."""
        if not self._tasks:
            return self._enumerate()
        job = f"solving {self.operator.num_qubits} coupled qubits exactly"
        require_memory(self._effort * max(task.memory for task in self._tasks), job, ADVICE)
        return merge(self._partial_traces(), self.operator.norm_bound)

    def _partial_traces(self) -> Iterator[PartialTrace]:
        for task in self._tasks:
            if task.route == "chebyshev":
                yield from map(self._trace_by_series, task.group)
                continue
            count, size = task.group.shape
            for rows in slices(count, max(1, 2**18 // (size * max(size, 64)))):
                yield self._trace_by_diagonalizing(task.group[rows])


class StringPlan(Plan):
    """The thermal averages of the Pauli strings `observables`."""

    def __init__(self, operator: PauliSum, observables: PauliSum, route: str = "auto") -> None:
        operator = operator.pruned()
        axes = best_axes(operator)
        self._observables = observables.with_axes(axes)
        super().__init__(operator.with_axes(axes), len(self._observables.flips), route, effort=1)

    def _enumerate(self) -> Averages:
        return enumeration.enumerate_averages(self.operator, self._observables)

    def _trace_by_series(self, states: Array) -> PartialTrace:
        return series_traces.trace_by_series(self.operator, self._observables, self.sectors, states)

    def _trace_by_diagonalizing(self, group: Array) -> PartialTrace:
        return diagonalization.trace_by_diagonalizing(
            self.operator, self._observables, self.sectors, group
        )
