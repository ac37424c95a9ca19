"""The cheapest route to the thermal averages of one operator."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._numerics import Averages, PartialTrace, PauliSum, merge, slices
from ..._runtime import Array, TooLargeError, costs, fits_in_memory, require_memory
from ...core import Group, Sectors
from . import diagonalization, enumeration, series_traces

MAX_QUANTUM_QUBITS = 20
ADVICE = "use Auto, Typicality or Plefka"
_WORTH_A_SEARCH_SECONDS = 0.06


def require_size(num_qubits: int, is_diagonal: bool = True) -> None:
    """Refuse an operator that no route can hold."""
    if num_qubits > (enumeration.MAX_QUBITS if is_diagonal else MAX_QUANTUM_QUBITS):
        raise TooLargeError(
            f"{num_qubits} coupled qubits are too many to solve exactly (the limit is "
            f"{MAX_QUANTUM_QUBITS}, or more if they are classical and their graph is "
            "narrow)",
            advice=ADVICE,
        )


class Route(NamedTuple):
    """The `algorithm` for every sector or "auto", and the rising `factors` of K, up to 1."""

    algorithm: str
    factors: Array

    @property
    def is_scan(self) -> bool:
        """Whether there is more than one temperature."""
        return len(self.factors) > 1


@dataclass(frozen=True)
class _Task:
    route: str
    group: Array
    seconds: float
    memory: float


class Plan(ABC):
    """How to trace over all states under K = `operator`, sector by sector.

    Where the operator has symmetries, one state of each orbit stands for all of it.

    Args:
        operator: K without its constant, in the axes to work in.
        route: The algorithm and the temperatures.
        effort: The work and memory for what is measured, in units of a plain trace.

    Attributes:
        seconds: The predicted work.
        routes: The algorithms chosen.
        rounding: The error that cancellation may add to a mean.
    """

    def __init__(self, operator: PauliSum, route: Route, effort: float) -> None:
        self.operator = operator
        self.route = route
        self._effort = effort
        is_diagonal = not operator.x.any()
        require_size(operator.num_qubits, is_diagonal)
        self._tasks: list[_Task] = []
        self.rounding = 0.0
        if is_diagonal:
            self.seconds = effort * len(route.factors) * enumeration.enumeration_cost(operator)
            self.routes = {"enumeration"}
            return
        self.sectors = Sectors.of(operator)
        self._share_out(np.ones(2**operator.num_qubits))
        if self.seconds > _WORTH_A_SEARCH_SECONDS:
            self._share_out(self._adopt_symmetries().state_weights(self.sectors.label))
        self.routes = {task.route for task in self._tasks}
        if route.is_scan and "chebyshev" in self.routes:
            self.rounding = series_traces.ROUNDING_PER_STATE * 2**operator.num_qubits

    def _share_out(self, weights: Array) -> None:
        self._weights = weights
        groups = (group[weights[group].any(axis=1)] for group in self.sectors.groups)
        self._tasks = [self._choose(group) for group in groups if len(group)]
        self.seconds = self._effort * sum(task.seconds for task in self._tasks)

    def _choose(self, group: Array) -> _Task:
        count, size = group.shape
        operator = self.operator
        is_scan = self.route.is_scan
        flips = self._observed_flips + len(operator.flips)
        patterns = len(operator.patterns)
        entry_seconds = costs.band_seconds(len(operator.flips), patterns, size)
        sign_memory = 16.0 * patterns * size
        dense_seconds = costs.diagonalization_seconds(size, operator.is_real)
        dense_seconds += is_scan * costs.level_sum_seconds(
            self._observed_flips, size, operator.is_real
        )
        dense = _Task(
            "diagonalization",
            group,
            count * (dense_seconds + entry_seconds),
            diagonalization.diagonalization_memory(size, operator.is_real)
            + 64.0 * flips * size
            + sign_memory,
        )
        vectors = np.count_nonzero(self._weights[group]) // count
        series = _Task(
            "chebyshev",
            group,
            count
            * (
                series_traces.chebyshev_cost(operator, size, vectors, flips, is_scan)
                + entry_seconds
            ),
            series_traces.chebyshev_memory(operator, size, flips) + sign_memory,
        )
        if self.route.algorithm != "auto":
            return series if self.route.algorithm == "chebyshev" else dense
        is_better = dense.seconds < series.seconds and fits_in_memory(self._effort * dense.memory)
        return dense if is_better else series

    @property
    @abstractmethod
    def _observed_flips(self) -> int:
        """The number of distinct X masks in what is measured."""

    @abstractmethod
    def _adopt_symmetries(self) -> Group:
        """Return a group, and from now on measure only averages over it."""

    @abstractmethod
    def _enumerate(self, operator: PauliSum) -> Averages: ...

    @abstractmethod
    def _trace_by_series(self, states: Array, weights: Array) -> list[PartialTrace]: ...

    @abstractmethod
    def _trace_by_diagonalizing(self, group: Array, weights: Array) -> list[PartialTrace]: ...

    @abstractmethod
    def _averaged(self, values: Array) -> Array:
        """Turn rows of what was measured into what was asked for."""

    def run(self) -> list[Averages]:
        """Do the work for each factor of K, or refuse it if it does not fit in memory."""
        factors = self.route.factors
        if not self._tasks:
            return [self._enumerate(self.operator.scaled(factor)) for factor in factors]
        job = f"solving {self.operator.num_qubits} coupled qubits exactly"
        require_memory(self._effort * max(task.memory for task in self._tasks), job, ADVICE)
        by_factor = zip(*self._partial_traces(), strict=True)
        merged = list(map(merge, by_factor, factors * self.operator.norm_bound))
        rows = self._averaged(np.array([each.values for each in merged]))
        return [each._replace(values=row) for each, row in zip(merged, rows, strict=True)]

    def _partial_traces(self) -> Iterator[list[PartialTrace]]:
        for task in self._tasks:
            weights = self._weights[task.group]
            if task.route == "chebyshev":
                yield from map(self._trace_by_series, task.group, weights)
                continue
            count, size = task.group.shape
            for rows in slices(count, max(1, 2**18 // (size * max(size, 64)))):
                yield self._trace_by_diagonalizing(task.group[rows], weights[rows])
