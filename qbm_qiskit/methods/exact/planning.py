"""The cheapest route to the thermal averages of one operator."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..._numerics import Averages, PartialTrace, PauliSum, Sectors, best_axes, merge, slices
from ..._runtime import Array, TooLargeError, fits_in_memory, require_budget, require_memory
from . import diagonalization, enumeration, series_traces

MAX_QUANTUM_QUBITS = 20
DEFAULT_BUDGET = 1800.0
ADVICE = "use Auto, Typicality or Plefka"


def require_size(num_qubits: int, is_diagonal: bool = True) -> None:
    """Refuse an operator that no route can hold."""
    if num_qubits > (enumeration.MAX_QUBITS if is_diagonal else MAX_QUANTUM_QUBITS):
        raise TooLargeError(
            f"{num_qubits} coupled qubits are too many to solve exactly (the limit is "
            f"{MAX_QUANTUM_QUBITS}, or {enumeration.MAX_QUBITS} with Z terms only); {ADVICE}"
        )


@dataclass(frozen=True)
class _Task:
    route: str
    group: Array
    seconds: float
    memory: float


class Plan:
    """How to get the thermal averages of `observables` under K = `operator`, less its constant.

    Attributes:
        seconds: The predicted work.
        routes: The algorithms chosen.
    """

    def __init__(self, operator: PauliSum, observables: PauliSum, route: str = "auto") -> None:
        operator = operator.pruned()
        axes = best_axes(operator)
        self._operator, self._observables = operator.with_axes(axes), observables.with_axes(axes)
        is_diagonal = not self._operator.x.any()
        require_size(operator.num_qubits, is_diagonal)
        self._tasks: list[_Task] = []
        if is_diagonal:
            self.seconds = enumeration.enumeration_cost(operator.num_qubits)
            self.routes = {"enumeration"}
        else:
            self._sectors = Sectors.of(self._operator)
            self._tasks = [self._choose(group, route) for group in self._sectors.groups]
            self.seconds = sum(task.seconds for task in self._tasks)
            self.routes = {task.route for task in self._tasks}

    def _choose(self, group: Array, route: str) -> _Task:
        (count, size), operator = group.shape, self._operator
        flips = len(self._observables.flips) + len(operator.flips)
        dense = _Task(
            "diagonalization",
            group,
            count * diagonalization.diagonalization_cost(size, operator.is_real),
            diagonalization.diagonalization_memory(size, operator.is_real) + 64.0 * flips * size,
        )
        series = _Task(
            "chebyshev",
            group,
            count * series_traces.chebyshev_cost(operator, size, flips),
            series_traces.chebyshev_memory(operator, size, flips),
        )
        if route != "auto":
            return series if route == "chebyshev" else dense
        return dense if dense.seconds < series.seconds and fits_in_memory(dense.memory) else series

    def run(self, budget: float) -> Averages:
        """Do the work, or refuse it if it is over `budget` seconds or does not fit in memory."""
        job = f"solving {self._operator.num_qubits} coupled qubits exactly"
        require_budget(self.seconds, budget, job, ADVICE)
        if not self._tasks:
            return enumeration.enumerate_averages(self._operator, self._observables)
        require_memory(max(task.memory for task in self._tasks), job, ADVICE)
        return merge(self._partial_traces(), self._operator.norm_bound)

    def _partial_traces(self) -> Iterator[PartialTrace]:
        operator, observables, sectors = self._operator, self._observables, self._sectors
        for task in self._tasks:
            if task.route == "chebyshev":
                for states in task.group:
                    yield series_traces.trace_by_series(operator, observables, sectors, states)
                continue
            count, size = task.group.shape
            for rows in slices(count, max(1, 2**18 // (size * max(size, 64)))):
                yield diagonalization.diagonalize(operator, observables, sectors, task.group[rows])
