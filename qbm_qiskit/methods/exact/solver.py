"""The `Exact` method."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._numerics import PauliSum, all_pairs, groups_by_size, slices, unit_strings
from ..._runtime import Array, checks, progress, require_budget, threaded_map
from ...core import QBM, BuiltInMethod, Estimate, connected_parts, product_correlations
from . import batches
from .diagonalization import diagonalization_cost
from .planning import ADVICE, DEFAULT_BUDGET, Plan, require_size

_LARGEST_BATCHED = 5
_ROUNDING_ERROR = 1e-12


@dataclass(frozen=True, kw_only=True)
class Exact(BuiltInMethod):
    """The true thermal state, one connected part at a time.

    Attributes:
        algorithm: "chebyshev" or "diagonalization" overrides the choice by predicted cost, in
            parts of more than five qubits that are not classical.
        budget: Work that is predicted to take more seconds than this is refused.
    """

    algorithm: str = "auto"
    budget: float = DEFAULT_BUDGET

    def __post_init__(self) -> None:
        checks.choice("algorithm", self.algorithm, ("auto", "chebyshev", "diagonalization"))
        checks.positive("budget", self.budget)

    @property
    def name(self) -> str:
        return "exact"

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes."""
        return sum(parts.seconds for parts in self._plan(model))

    def _plan(self, model: QBM) -> list[_EqualParts]:
        labels = connected_parts(model)
        require_size(np.bincount(labels).max())
        return [_EqualParts(model, sites, self.algorithm) for sites in groups_by_size(labels)]

    def _solve(self, model: QBM) -> Estimate:
        plan = self._plan(model)
        job = f"solving {model.num_qubits} qubits exactly"
        require_budget(sum(parts.seconds for parts in plan), self.budget, job, ADVICE)

        m = np.empty((model.num_qubits, 3))
        inner = []
        log_partition, entropy = model.offset, 0.0
        for parts in plan:
            rows, logs, entropies = map(np.concatenate, zip(*parts.solve(), strict=True))
            m[parts.sites], pairs = batches.split_rows(rows, parts.sites.shape[1])
            inner.append((parts.edge_index[parts.edge_index >= 0], pairs[parts.edge_index >= 0]))
            log_partition += logs.sum()
            entropy += entropies.sum()
        correlations = product_correlations(m, model.edges)
        for index, values in inner:
            correlations[index] = values
        return Estimate(
            m,
            correlations=correlations,
            edges=model.edges,
            log_partition=log_partition,
            energy=model.energy(m, correlations),
            entropy=entropy,
            error=np.full_like(m, _ROUNDING_ERROR),
            details={"algorithms": sorted(set().union(*(parts.routes for parts in plan)))},
        )


class _EqualParts:
    """All connected parts of one size."""

    def __init__(self, model: QBM, sites: Array, route: str) -> None:
        self.sites, self.edge_index = sites, batches.inner_edges(model, sites)
        self._model = model
        count, size = sites.shape
        self._plans = []
        if size <= _LARGEST_BATCHED:
            self.seconds = count * diagonalization_cost(2**size, is_real=False)
            self.routes = {"diagonalization"}
            return
        for qubits, index in zip(sites, self.edge_index, strict=True):
            edges = all_pairs(size)[index >= 0]
            operator = PauliSum.from_arrays(model.h[qubits], edges, model.w[index[index >= 0]])
            self._plans.append(Plan(operator, unit_strings(size, edges), route))
        self.seconds = sum(plan.seconds for plan in self._plans)
        self.routes = set().union(*(plan.routes for plan in self._plans))

    def solve(self) -> Iterator[tuple[Array, Array, Array]]:
        """Yield rows of expectations, laid out as in `batches`, with their psi and entropy."""
        count, size = self.sites.shape
        if not self._plans:
            yield from threaded_map(self._batch, slices(count, batches.batch_length(size)), "exact")
            return
        plans = progress(self._plans, "exact") if count > 1 else self._plans
        for plan, index in zip(plans, self.edge_index, strict=True):
            values, log_partition, entropy = plan.run(np.inf)
            row = np.zeros((1, 3 * size + 9 * len(index)))
            row[0, np.append(np.full(3 * size, True), np.repeat(index >= 0, 9))] = values
            yield row, np.array([log_partition]), np.array([entropy])

    def _batch(self, rows: slice) -> tuple[Array, Array, Array]:
        model, size = self._model, self.sites.shape[1]
        parameters = batches.parameter_rows(
            model.h[self.sites[rows]], model.w, self.edge_index[rows]
        )
        states = batches.spectra(parameters, size)
        return batches.expectations(states, size), states.log_partition, states.entropy
