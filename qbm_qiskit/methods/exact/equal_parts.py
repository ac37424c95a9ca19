"""All connected parts of one size, solved together if they are small and else one by one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._numerics import PauliSum, boltzmann_weights, level_variance, slices
from ..._runtime import Array, blas_threads_for, costs, progress, threaded_map
from ...core import QBM, Order, Terms, cumulants_of
from . import batches
from .order_traces import OrderPlan
from .planning import Route
from .string_traces import StringPlan

# Up to the first size no other route is open, and up to the second none is worth its planning.
_ALWAYS_BATCHED, _LARGEST_BATCHED = 5, 6


class Solved(NamedTuple):
    """The results for some parts.

    Attributes:
        rows: Their fields' and couplings' means, laid out as in `batches`.
        probes: The means of their probes.
        totals: Their sums of psi, entropy and heat capacity.
        orders: For each order parameter, the sums of four cumulants and the Kubo-Mori variance.
    """

    rows: Array
    probes: Array
    totals: Array
    orders: Array


class EqualParts:
    """The parts whose qubits are the rows of `sites`.

    Args:
        model: The whole model, at its lowest temperature.
        sites: Rising qubits, shape (parts, size).
        probes: The long terms of K, and with zero weight other strings to measure. Each lies
            within one part.
        orders: The order parameters.
        route: The algorithm and the temperatures.

    Attributes:
        edge_index: The model's edge on each pair of each part, or -1.
        probe_index: Which probes lie in these parts, in the order of their results.
        seconds: The predicted work.
        routes: The algorithms chosen.
        rounding: The error that cancellation may add to a mean.
    """

    def __init__(
        self, model: QBM, sites: Array, probes: Terms, orders: Sequence[Order], route: Route
    ) -> None:
        count, size = sites.shape
        self.sites = sites
        self.edge_index = batches.inner_edges(model, sites)
        self._model = model
        self._orders = orders
        self._factors = route.factors
        self.rounding = 0.0
        self.probe_index = self._probe_parts = np.zeros(0, dtype=np.int64)
        self._probes = PauliSum(size, self.probe_index, self.probe_index, probes.coefficients[:0])
        if probes:
            self._place_probes(probes)
        self._plans: list[tuple[StringPlan, list[OrderPlan]]] = []
        if size <= (_LARGEST_BATCHED if route.algorithm == "auto" else _ALWAYS_BATCHED):
            solves = count * (1 + len(route.factors) * (0.3 + len(orders)))
            self.seconds = solves * costs.diagonalization_seconds(2**size, False)
            self.routes = {"diagonalization"}
            return
        self._plans = [self._plan(part, route) for part in range(count)]
        plans = [plan for first, others in self._plans for plan in (first, *others)]
        self.seconds = sum(plan.seconds for plan in plans)
        self.routes = set().union(*(plan.routes for plan in plans))
        self.rounding = max(plan.rounding for plan in plans)

    def _place_probes(self, probes: Terms) -> None:
        size = self.sites.shape[1]
        places = np.full(self._model.num_qubits, -1)
        places[self.sites.ravel()] = np.arange(self.sites.size)
        strings = probes.strings
        parts = places[strings.qubits[strings.boundaries[:-1]]] // size
        self.probe_index = np.argsort(parts, kind="stable")[np.count_nonzero(parts < 0) :]
        self._probe_parts = parts[self.probe_index]
        local = strings.select(self.probe_index).renumbered(places % size, size)
        self._probes = local.pauli_sum(probes.coefficients[self.probe_index])

    def _probes_in(self, parts: slice) -> tuple[PauliSum, Array]:
        """Return the probes of some parts, and the part of each, counted from the first."""
        start, stop = np.searchsorted(self._probe_parts, [parts.start, parts.stop])
        chosen = np.arange(start, stop)
        return self._probes.select(chosen), self._probe_parts[chosen] - parts.start

    def _parameters(self, parts: slice) -> Array:
        model = self._model
        return batches.parameter_rows(model.h[self.sites[parts]], model.w, self.edge_index[parts])

    def _measured(self, part: int) -> Array:
        """Mark the entries of a row that belong to a qubit or to one of the model's edges."""
        is_edge = self.edge_index[part, :, None, None] >= 0
        return batches.system_layout(self.sites.shape[1]).join(True, is_edge)

    def _plan(self, part: int, route: Route) -> tuple[StringPlan, list[OrderPlan]]:
        size = self.sites.shape[1]
        only = slice(part, part + 1)
        short = batches.system_layout(size).strings.pauli_sum(self._parameters(only)[0])
        operator = short.select(self._measured(part)).followed_by(self._probes_in(only)[0])
        units = replace(operator, coefficients=np.ones(len(operator.x)))
        own_orders = [Order(axis, shares[self.sites[part]]) for axis, shares in self._orders]
        order_plans = [OrderPlan(operator, order, route) for order in own_orders]
        return StringPlan.cheapest(operator, units, route), order_plans

    def solve(self) -> list[Solved]:
        """Do the work, for each temperature."""
        count, size = self.sites.shape
        with blas_threads_for(2**size):
            if self._plans:
                parts = progress(range(count), "exact") if count > 1 else range(count)
                solved: Iterator[list[Solved]] = map(self._solve_one, parts)
            else:
                chunks = slices(count, batches.batch_length(size))
                solved = threaded_map(self._solve_batch, chunks, "exact")
            return [_joined(each) for each in zip(*solved, strict=True)]

    def _solve_one(self, part: int) -> list[Solved]:
        plan, order_plans = self._plans[part]
        averages = plan.run()
        measured = self._measured(part)
        rows = np.zeros((len(averages), len(measured)))
        values = np.array([each.values for each in averages])
        rows[:, measured], probes = np.split(values, [np.count_nonzero(measured)], axis=1)
        coldest = batches.split_rows(rows, self.sites.shape[1])[0][-1]
        orders = np.zeros((len(averages), len(order_plans), 5))
        for number, (axis, shares) in enumerate(self._orders):
            order_plan = order_plans[number]
            order_plan.centre = shares[self.sites[part]] @ coldest[:, axis]
            moments = np.array([each.values for each in order_plan.run()])
            orders[:, number] = _cumulants(order_plan.centre, moments)
        totals = np.array([each[1:] for each in averages])
        return list(map(Solved, rows[:, None], probes, totals, orders))

    def _solve_batch(self, parts: slice) -> list[Solved]:
        size = self.sites.shape[1]
        matrices = batches.matrices_of(self._parameters(parts), size)
        probes = None
        if len(self.probe_index):
            probes = batches.Probes(*self._probes_in(parts))
            matrices = matrices.astype(complex, copy=False)
            probes.add_to(matrices)
        order_matrices = [self._order_matrices(order, parts) for order in self._orders]
        levels, vectors = batches.eigenpairs(matrices)

        def solved_at(factor: float) -> Solved:
            scaled = factor * levels
            states = batches.Spectra(scaled, vectors, *boltzmann_weights(scaled))
            rho = batches.flat_states(states)
            variances = level_variance(scaled, states.probabilities)
            totals = np.array([states.log_partition, states.entropy, variances]).sum(axis=1)
            orders = np.zeros((len(order_matrices), 5))
            for number, order in enumerate(order_matrices):
                orders[number] = _cumulants(*batches.central_moments(states, order)).sum(axis=0)
            probe_means = np.zeros(0) if probes is None else probes.means(rho)
            return Solved(batches.traces(rho, size), probe_means, totals, orders)

        return list(map(solved_at, self._factors))

    def _order_matrices(self, order: Order, parts: slice) -> Array:
        size = self.sites.shape[1]
        fields = order.shares[self.sites[parts], None] * np.eye(3)[order.axis]
        return batches.matrices_of(batches.system_layout(size).join(fields, 0), size)


def _joined(results: Sequence[Solved]) -> Solved:
    if len(results) == 1:
        return results[0]
    rows, probes, totals, orders = zip(*results, strict=True)
    return Solved(
        np.concatenate(rows), np.concatenate(probes), np.sum(totals, axis=0), np.sum(orders, axis=0)
    )


def _cumulants(centre: Array | float, moments: Array) -> Array:
    """Turn four moments and a Kubo-Mori square about a centre into what adds over parts."""
    cumulants = np.concatenate([cumulants_of(moments[..., :4]), moments[..., 4:]], axis=-1)
    cumulants[..., 4] -= moments[..., 0] ** 2
    cumulants[..., 0] += centre
    return cumulants
