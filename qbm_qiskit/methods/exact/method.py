"""The `Exact` method."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..._numerics import groups_by_size
from ..._runtime import Array, checks, require_budget
from ...core import (
    QBM,
    Control,
    Estimate,
    Goal,
    Observables,
    ObservingMethod,
    Offer,
    Outcome,
    Terms,
    connected_parts,
    estimate_at,
    moment_rows,
    powers_of,
    product_means,
    rounding_errors,
    with_observables,
)
from . import batches
from .equal_parts import EqualParts
from .planning import ADVICE, DEFAULT_BUDGET, require_size

_ROUNDING = 1e-12


@dataclass(frozen=True, kw_only=True)
class Exact(ObservingMethod):
    """The true thermal state, Tr(O exp K) / Tr exp K, one connected part at a time.

    It takes terms and observables of any length. `solve` raises `TooLargeError` past 20 coupled
    qubits, or 31 whose terms all lie along one axis.

    Args:
        algorithm: "chebyshev" or "diagonalization" overrides the choice by predicted cost, in
            parts of more than five qubits that are not classical.
        budget: Work that is predicted to take more seconds than this is refused.
    """

    takes_long_terms: ClassVar[bool] = True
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
        return _Job(model, Observables.read(None, model.num_qubits), self.algorithm).seconds

    def offer(self, model: QBM, goal: Goal) -> Offer:
        """Say what this model would cost, for `Auto`."""
        job = _Job(model, goal.observables, self.algorithm)
        return Offer(
            Control.EXACT, job.seconds, lambda _: Outcome(job.run(), self.name, job.seconds)
        )

    def _observe(self, model: QBM, observables: Observables) -> Estimate:
        job = _Job(model, observables, self.algorithm)
        require_budget(
            job.seconds, self.budget, f"solving {model.num_qubits} qubits exactly", ADVICE
        )
        return job.run()


class _Job:
    """A model and its observables, shared out among the connected parts."""

    def __init__(self, model: QBM, observables: Observables, route: str) -> None:
        self._model = model
        self._observables = observables
        labels = connected_parts(model)
        require_size(np.bincount(labels).max())
        # A string that spans several parts is the product of its factors on each.
        factors, self._factor_owners = observables.strings.factors(labels)
        long = model.long_terms
        weights = np.append(long.coefficients, np.zeros(len(factors)))
        self._probes = Terms(long.strings.followed_by(factors), weights)
        orders = list(observables.orders.values())
        self._groups = [
            EqualParts(model, sites, self._probes, orders, route)
            for sites in groups_by_size(labels)
        ]
        self.seconds = sum(group.seconds for group in self._groups)

    def run(self) -> Estimate:
        model = self._model
        results = [group.solve() for group in self._groups]
        m = np.empty((model.num_qubits, 3))
        probe_means = np.empty(len(self._probes))
        for group, solved in zip(self._groups, results, strict=True):
            m[group.sites] = batches.split_rows(solved.rows, group.sites.shape[1])[0]
            probe_means[group.probe_index] = solved.probes

        means = product_means(model.layout, m)
        _, correlations, long = model.layout.split(means)
        long[:], factor_means = np.split(probe_means, [len(long)])
        for group, solved in zip(self._groups, results, strict=True):
            is_edge = group.edge_index >= 0
            pairs = batches.split_rows(solved.rows, group.sites.shape[1])[1]
            correlations[group.edge_index[is_edge]] = pairs[is_edge]

        log_partition, entropy, heat_capacity = np.sum([solved.totals for solved in results], 0)
        estimate = estimate_at(
            model,
            means,
            np.broadcast_to(_ROUNDING, means.shape),
            log_partition=model.offset + log_partition,
            entropy=entropy,
            heat_capacity=heat_capacity,
            other_errors=rounding_errors(model, _ROUNDING),
            details={"algorithms": sorted(set().union(*(group.routes for group in self._groups)))},
        )
        if not self._observables:
            return estimate
        orders = np.sum([solved.orders for solved in results], axis=0)
        return self._with_observables(estimate, factor_means, orders)

    def _with_observables(self, estimate: Estimate, factor_means: Array, orders: Array) -> Estimate:
        observables = self._observables
        string_means = np.ones(len(observables.strings))
        np.multiply.at(string_means, self._factor_owners, factor_means)
        response = self._model.beta * self._model.num_qubits
        moments = moment_rows(powers_of(orders[:, :4]), response * orders[:, 4])
        moment_errors = 100 * _ROUNDING * (np.abs(moments) + 1)
        moment_errors[:, 4] *= 1 + 1e-4 / np.maximum(moments[:, 1], 1e-300)
        return with_observables(
            estimate,
            observables.by_name(observables.values(string_means), moments),
            observables.by_name(_ROUNDING * observables.norms, moment_errors),
        )
