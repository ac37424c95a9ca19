"""Models whose connected parts are each small enough to trace over all states."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

import numpy as np

from ..._numerics import groups_by_size
from ...core import (
    QBM,
    Request,
    Result,
    Terms,
    Values,
    connected_parts,
    curve_points,
    moment_rows,
    powers_of,
    product_correlations,
)
from . import batches
from .equal_parts import EqualParts, Solved
from .planning import Route, require_size

_ROUNDING = 1e-12


class SmallParts:
    """A model and its observables, shared out among the connected parts.

    With `hotter`, the rising betas below the model's own, `scan` solves it at those too.
    """

    def __init__(
        self, model: QBM, request: Request, algorithm: str, hotter: Sequence[float] = ()
    ) -> None:
        self._model = model
        self._models, of_exponent = curve_points(model, hotter)
        route = Route(algorithm, of_exponent.clip(min=1e-300))
        self._request = request
        labels = connected_parts(model)
        require_size(np.bincount(labels).max())
        # A string that spans several parts is the product of its factors on each.
        factors, self._factor_owners = request.strings.factors(labels)
        long = model.long_terms
        weights = np.append(long.coefficients, np.zeros(len(factors)))
        self._probes = Terms(long.strings.followed_by(factors), weights)
        self._groups = [
            EqualParts(model, sites, self._probes, request.orders, route)
            for sites in groups_by_size(labels)
        ]
        self.seconds = sum(group.seconds for group in self._groups)
        self.algorithms = set[str]().union(*(group.routes for group in self._groups))
        self._rounding = _ROUNDING + max(group.rounding for group in self._groups)

    def run(self) -> Result:
        """Return the result at the model's own temperature."""
        return self.scan()[-1]

    def scan(self) -> list[Result]:
        """Return the result at each temperature."""
        results = zip(*(group.solve() for group in self._groups), strict=True)
        return list(map(self._result, self._models, results))

    def _result(self, model: QBM, results: Sequence[Solved]) -> Result:
        layout = model.layout
        means = np.empty(len(layout))
        m, correlations, long = layout.split(means)
        probe_means = np.empty(len(self._probes))
        is_inside = np.zeros(len(correlations), dtype=bool)
        for group, solved in zip(self._groups, results, strict=True):
            m[group.sites], pairs = batches.split_rows(solved.rows, group.sites.shape[1])
            probe_means[group.probe_index] = solved.probes
            is_edge = group.edge_index >= 0
            edges = group.edge_index[is_edge]
            correlations[edges], is_inside[edges] = pairs[is_edge], True
        if np.count_nonzero(is_inside) < len(is_inside):
            correlations[~is_inside] = product_correlations(m, model.edges[~is_inside])
        long[:] = probe_means[: len(long)]

        strings = np.ones(len(self._request.strings))
        np.multiply.at(strings, self._factor_owners, probe_means[len(long) :])
        totals = reduce(np.add, [solved.totals for solved in results])
        values = Values.of(model, means, *totals.tolist())._replace(strings=strings)
        if self._request.orders:
            orders = np.sum([solved.orders for solved in results], axis=0)
            responses = model.beta * model.num_qubits * orders[:, 4]
            moments = moment_rows(powers_of(orders[:, :4]), responses, self._request.free_squares)
            values = values._replace(moments=moments)
        errors = Values.uniform(model, self._rounding, values)
        return Result(model, values, errors, details={"algorithms": sorted(self.algorithms)})
