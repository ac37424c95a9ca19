"""Classical models of any size on narrow graphs.

A model is classical if each qubit has one axis along which all of its terms lie. The mean of any
Pauli string is then that of the product of its spins, times each letter's part along its axis.
"""

from __future__ import annotations

import numpy as np

from ..._runtime import Array, TooLargeError, costs, largest, progress, require_memory
from ...core import (
    QBM,
    Doubt,
    Order,
    PauliStrings,
    ProductState,
    Request,
    Result,
    Terms,
    Values,
    coupled_edges,
    ising_form,
    moment_rows,
    powers_of,
    product_means,
    row_dot,
)
from .elimination_order import MAX_WIDTH, narrow_tree
from .spin_tables import SpinTables, cliques

_ROUNDING = 1e-12
_FIRST_QUBITS = 20_000
# A spin opposes this field with a chance below rounding.
_SURE_FIELD = 20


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

    def __init__(self, model: QBM, request: Request, axes: Array, terms: Terms) -> None:
        n = model.num_qubits
        self._model = model
        self._request = request
        self._axes = axes
        self.algorithms = {"elimination"}
        others = model.long_terms.strings.followed_by(request.strings)
        self._wanted = _site_and_edge_spins(model).followed_by(_as_spins(others))
        distinct = self._wanted.distinct()[0]
        extra = distinct.select(np.flatnonzero(terms.strings.find(distinct) < 0))

        # A pair that no term couples either widens the tables, or shares a further pass with all
        # pairs of its first qubit.
        firsts = np.unique(extra.qubits[extra.boundaries[:-1][extra.weights == 2]])
        plans = []
        for longest in (1, 2) if (extra.weights == 2).any() else (1,):
            joined = extra.select(np.flatnonzero(extra.weights <= longest))
            strings = terms.strings.followed_by(joined)
            tree = narrow_tree(cliques(strings), n) if strings.weights.max() <= MAX_WIDTH else None
            if tree is not None:
                passes = 4 + 4 * len(request.orders) + np.count_nonzero(extra.weights > 2) / 2
                passes += 3 * len(firsts) * (longest == 1)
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
                f"{n} coupled classical qubits are too many to enumerate, and their graph is "
                f"too wide to eliminate (the limit is a width of {MAX_WIDTH})",
                advice="use Auto or MonteCarlo",
            )
        self.seconds, self._tree, self._terms = min(plans, key=lambda plan: plan[0])
        per_entry = 24 if request.orders else 16
        widest = 2.0 ** np.diff(self._tree.starts).max()
        memory = per_entry * self._tree.entries + 64 * widest + 300.0 * n
        require_memory(memory, f"eliminating {n} classical qubits", "use Auto or MonteCarlo")

    def run(self) -> Result:
        """Do the work."""
        model = self._model
        n = model.num_qubits
        request = self._request
        tables = SpinTables(self._tree, self._terms)
        distinct, ranks = self._wanted.distinct()
        places = self._terms.strings.find(distinct)
        means = tables.means[places]
        pairs = np.flatnonzero((places < 0) & (distinct.weights == 2))
        means[pairs] = self._pair_means(means[:n], distinct.select(pairs).links())
        for string in np.flatnonzero((places < 0) & (distinct.weights > 2)):
            means[string] = tables.product_mean(distinct.select(np.array([string])).qubits)
        cuts = np.cumsum([n, len(model.edges), len(model.long_terms)])
        spins, bonds, long, observed = np.split(means[ranks], cuts)

        layout = model.layout
        values = product_means(layout, self._axes) * layout.join(
            spins[:, None], bonds[:, None, None], long
        )
        moments = np.reshape(
            [self._moments(tables, spins, each) for each in request.orders], (-1, 6)
        )
        found = Values.of(
            model, values + 0.0, tables.log_partition, tables.entropy, tables.variance()
        )
        found = found._replace(
            strings=observed * request.strings.products(self._axes), moments=moments
        )
        # Log-weights are added as they are, so a huge beta costs digits.
        errors = Values.uniform(model, _ROUNDING + 1e-14 * largest(model.parameters), found)
        doubts = {Doubt.NO_RESPONSE_ACROSS: None} if np.isnan(moments[:, 5]).any() else {}
        details = {"algorithms": sorted(self.algorithms)}
        return Result(model, found, errors, doubts=doubts, details=details)

    def _pair_means(self, spins: Array, pairs: Array) -> Array:
        """Pin each first spin the likelier way. The others' means then give its pairs with them."""
        strings, coefficients = self._terms.strings, self._terms.coefficients
        sites = np.flatnonzero(strings.weights == 1)
        sites = sites[np.argsort(strings.select(sites).qubits)]
        pulls = np.bincount(strings.qubits, np.abs(coefficients)[strings.owners])
        means = np.empty(len(pairs))
        for first in progress(np.unique(pairs[:, 0]), "pairs"):
            sign = np.copysign(1, spins[first])
            pinned = coefficients.copy()
            pinned[sites[first]] += sign * (pulls[first] + _SURE_FIELD)
            given = SpinTables(self._tree, Terms(strings, pinned)).means[sites]
            rows = pairs[:, 0] == first
            means[rows] = ((sign + spins[first]) * given - sign * spins)[pairs[rows, 1]]
        return means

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
