"""Classical models of any size on narrow graphs.

A model is classical if each qubit has one axis along which all of its terms lie. The mean of any
Pauli string is then that of the product of its spins, times each letter's part along its axis.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..._runtime import Array, TooLargeError, costs, largest, require_memory
from ...core import (
    QBM,
    Estimate,
    Observables,
    Order,
    PauliStrings,
    ProductState,
    Terms,
    coupled_edges,
    estimate_at,
    ising_form,
    moment_rows,
    powers_of,
    product_means,
    rounding_errors,
    row_dot,
    with_observables,
)
from .elimination_order import MAX_WIDTH, narrow_tree
from .spin_tables import SpinTables, cliques

_ROUNDING = 1e-12
_FIRST_QUBITS = 20_000


def classical_terms(model: QBM) -> tuple[Array, Terms] | None:
    """Return each qubit's axis and K as products of spins, or None for a quantum model."""
    layout = model.layout
    if model.long_terms:
        strings = layout.strings.select(np.flatnonzero(model.parameters))
        is_used = np.bincount(strings.letters, minlength=model.h.size).reshape(-1, 3) > 0
        if is_used.sum(axis=1).max() > 1:
            return None
        return 1.0 * is_used, Terms(_as_spins(strings), model.parameters[model.parameters != 0])
    form = ising_form(model)
    if form is None:
        return None
    is_lone = np.bincount(coupled_edges(model).ravel(), minlength=model.num_qubits) == 0
    if form.transverse[~is_lone].any():
        return None
    axes = np.where(is_lone[:, None], ProductState(model.h).direction, form.frames[:, 2])
    z = np.eye(3)[2]
    turned = layout.join(
        np.outer(row_dot(axes, model.h), z), form.ising[:, None, None] * np.diag(z)
    )
    strings = _site_and_edge_spins(model)
    coefficients = turned[layout.find(strings)]
    return axes, Terms(strings, coefficients).select(coefficients != 0)


def is_hopeless(model: QBM) -> bool:
    """Tell quickly that a huge model is quantum in its first qubits, or has too wide a graph."""
    if model.num_qubits <= _FIRST_QUBITS:
        return False
    inside = model.edges[:, 1] < _FIRST_QUBITS
    first = QBM(model.h[:_FIRST_QUBITS], model.edges[inside], model.w[inside])
    if classical_terms(first) is None:
        return True
    return narrow_tree(coupled_edges(model), model.num_qubits) is None


def _as_spins(strings: PauliStrings) -> PauliStrings:
    return PauliStrings.from_letters(strings.num_qubits, strings.weights, 3 * strings.qubits + 2)


def _site_and_edge_spins(model: QBM) -> PauliStrings:
    n = model.num_qubits
    weights = np.repeat([1, 2], [n, len(model.edges)])
    return PauliStrings.from_letters(n, weights, 3 * np.append(np.arange(n), model.edges) + 2)


class Elimination:
    """The plan for one classical model.

    Attributes:
        seconds: The predicted work.

    Raises:
        TooLargeError: The graph is too wide.
    """

    def __init__(self, model: QBM, observables: Observables, axes: Array, terms: Terms) -> None:
        n = model.num_qubits
        self._model = model
        self._observables = observables
        self._axes = axes
        self.algorithms = {"elimination"}
        others = model.long_terms.strings.followed_by(observables.strings)
        self._wanted = _site_and_edge_spins(model).followed_by(_as_spins(others))
        distinct = self._wanted.distinct()[0]
        extra = distinct.select(np.flatnonzero(terms.strings.find(distinct) < 0))

        # A pair that no term couples either widens the tables, or takes a pass of its own.
        plans = []
        for longest in (1, 2) if (extra.weights == 2).any() else (1,):
            joined = extra.select(np.flatnonzero(extra.weights <= longest))
            strings = terms.strings.followed_by(joined)
            tree = narrow_tree(cliques(strings), n) if strings.weights.max() <= MAX_WIDTH else None
            if tree is not None:
                passes = 4 + 4 * len(observables.orders) + (len(extra) - len(joined)) / 2
                coefficients = np.append(terms.coefficients, np.zeros(len(joined)))
                plans.append(
                    (
                        costs.elimination_seconds(tree.entries, n, passes),
                        tree,
                        Terms(strings, coefficients),
                    )
                )
        if not plans:
            raise TooLargeError(
                f"{n} coupled classical qubits are too many to enumerate, and their graph is too "
                f"wide to eliminate (the limit is a width of {MAX_WIDTH}); use Auto or MonteCarlo"
            )
        self.seconds, self._tree, self._terms = min(plans, key=lambda plan: plan[0])
        per_entry = 24 if observables.orders else 16
        widest = 2.0 ** np.diff(self._tree.starts).max()
        memory = per_entry * self._tree.entries + 64 * widest + 300.0 * n
        require_memory(memory, f"eliminating {n} classical qubits", "use Auto or MonteCarlo")

    def run(self) -> Estimate:
        """Do the work."""
        model = self._model
        n = model.num_qubits
        observables = self._observables
        tables = SpinTables(self._tree, self._terms)
        distinct, ranks = self._wanted.distinct()
        places = self._terms.strings.find(distinct)
        means = tables.means[places]
        for string in np.flatnonzero(places < 0):
            means[string] = tables.product_mean(distinct.select(np.array([string])).qubits)
        cuts = np.cumsum([n, len(model.edges), len(model.long_terms)])
        spins, bonds, long, observed = np.split(means[ranks], cuts)

        layout = model.layout
        values = product_means(layout, self._axes) * layout.join(
            spins[:, None], bonds[:, None, None], long
        )
        # Log-weights are added as they are, so a huge beta costs digits.
        rounding = _ROUNDING + 1e-14 * largest(model.parameters)
        estimate = estimate_at(
            model,
            values + 0.0,
            np.broadcast_to(rounding, values.shape),
            log_partition=model.offset + tables.log_partition,
            entropy=tables.entropy,
            heat_capacity=tables.variance(),
            other_errors=rounding_errors(model, _ROUNDING)
            | {"heat_capacity": n * rounding * (1 + largest(model.parameters))},
            details={"algorithms": sorted(self.algorithms)},
        )
        moments = [self._moments(tables, spins, order) for order in observables.orders.values()]
        if any(np.isnan(row[-1]) for row in moments):
            note = "elimination gives a susceptibility only along the spins' own axes"
            estimate = replace(estimate, notes=(note,))
        return with_observables(
            estimate,
            observables.by_name(
                observables.values(observed * observables.strings.products(self._axes)), moments
            ),
            observables.by_name(
                rounding * observables.norms,
                [100 * rounding * (1 + np.abs(row)) for row in moments],
            ),
        )

    def _moments(self, tables: SpinTables, spins: Array, order: Order) -> Array:
        """Given its spin, a qubit's share of M is +-1 with a known mean, whatever the rest are."""
        along = self._axes[:, order.axis]
        centres = order.shares * along * spins
        outcomes = (order.shares[:, None] * [1, -1] - centres[:, None])[:, :, None] ** np.arange(5)
        agreement = np.array([[1, -1], [-1, 1]])
        cumulants = tables.cumulants((1 + along[:, None, None] * agreement) / 2 @ outcomes)
        cumulants[0] = centres.sum()
        # The response across the axes would need each qubit's field, and not just its spin.
        commutes = (np.abs(along[order.shares != 0]) > 1 - _ROUNDING).all()
        response = self._model.beta * len(spins) * cumulants[1] if commutes else np.nan
        return moment_rows(powers_of(cumulants), response, order.shares @ order.shares)
