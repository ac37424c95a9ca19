"""Models whose connected parts are each small enough to trace over all states."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._numerics import groups_by_size
from ..._runtime import Array
from ...core import (
    QBM,
    Estimate,
    Observables,
    Terms,
    connected_parts,
    curve_points,
    estimate_at,
    moment_rows,
    powers_of,
    product_means,
    rounding_errors,
    with_observables,
)
from . import batches
from .equal_parts import EqualParts, Solved
from .planning import Request, require_size

_ROUNDING = 1e-12


class SmallParts:
    """A model and its observables, shared out among the connected parts.

    With `hotter`, the rising betas below the model's own, `scan` solves it at those too.
    """

    def __init__(
        self, model: QBM, observables: Observables, route: str, hotter: Sequence[float] = ()
    ) -> None:
        self._model = model
        self._models, of_exponent = curve_points(model, hotter)
        request = Request(route, of_exponent.clip(min=1e-300))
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
            EqualParts(model, sites, self._probes, orders, request)
            for sites in groups_by_size(labels)
        ]
        self.seconds = sum(group.seconds for group in self._groups)
        self.algorithms = set[str]().union(*(group.routes for group in self._groups))
        self._rounding = _ROUNDING + max(group.rounding for group in self._groups)

    def run(self) -> Estimate:
        """Return the estimate at the model's own temperature."""
        return self.scan()[-1]

    def scan(self) -> list[Estimate]:
        """Return the estimate at each temperature."""
        results = zip(*(group.solve() for group in self._groups), strict=True)
        return list(map(self._estimate, self._models, results))

    def _estimate(self, model: QBM, results: Sequence[Solved]) -> Estimate:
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
            np.broadcast_to(self._rounding, means.shape),
            log_partition=model.offset + log_partition,
            entropy=entropy,
            heat_capacity=heat_capacity,
            other_errors=rounding_errors(model, self._rounding),
            details={"algorithms": sorted(self.algorithms)},
        )
        if not self._observables:
            return estimate
        orders = np.sum([solved.orders for solved in results], axis=0)
        return self._with_observables(estimate, model.beta, factor_means, orders)

    def _with_observables(
        self, estimate: Estimate, beta: float, factor_means: Array, orders: Array
    ) -> Estimate:
        observables = self._observables
        string_means = np.ones(len(observables.strings))
        np.multiply.at(string_means, self._factor_owners, factor_means)
        response = beta * self._model.num_qubits
        moments = moment_rows(
            powers_of(orders[:, :4]), response * orders[:, 4], observables.free_squares
        )
        moment_errors = 100 * self._rounding * (np.abs(moments) + 1)
        moment_errors[:, 4] *= 1 + 1e-4 / np.maximum(moments[:, 1], 1e-300)
        return with_observables(
            estimate,
            observables.by_name(observables.values(string_means), moments),
            observables.by_name(self._rounding * observables.norms, moment_errors),
        )
