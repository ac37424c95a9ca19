"""Cutting a model into independent pieces, and joining their estimates."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._runtime import Array
from .estimate import Estimate, estimate_at, flat_errors, flat_means, product_means
from .graphs import part_labels
from .held import with_observables
from .model import QBM
from .observables import Observables
from .order import Order, cumulants_of, moment_rows, powers_of
from .terms import Terms


class Piece(NamedTuple):
    """Whole connected parts of a model, as a model of their own.

    Attributes:
        model: Their Hamiltonian, without its constant, at the same temperature.
        qubits: The mask of their qubits in the whole.
        observables: The factors on them of the whole's strings, and their share of each order
            parameter.
    """

    model: QBM
    qubits: Array
    observables: Observables


def coupled_edges(model: QBM) -> Array:
    """Return the edges whose weight is not zero."""
    edges: Array = model.edges[model.w.any(axis=(1, 2))]
    return edges


def is_product(model: QBM) -> bool:
    """Tell whether K has only fields, so that its qubits are independent."""
    return not (model.w.any() or model.long_terms.coefficients.any())


def linked_pairs(model: QBM) -> Array:
    """Return the coupled edges, and pairs that chain each long term together."""
    return np.concatenate([coupled_edges(model), model.long_terms.strings.links()])


def connected_parts(model: QBM) -> Array:
    """Label each qubit with the part that couplings and long terms join it to."""
    return part_labels(linked_pairs(model), model.num_qubits)


def cut_out(model: QBM, keep: Array, observables: Observables) -> Piece:
    """Return the piece on the qubits of the mask `keep`."""
    if keep.all():
        return Piece(model, keep, observables)
    unit = model.with_beta(1)
    inside = keep[model.edges].all(axis=1)
    edges = (np.cumsum(keep) - 1)[model.edges[inside]]
    long_strings, terms = unit.long_terms.strings.factors_on(keep)
    long_terms = Terms(long_strings, unit.long_terms.coefficients[terms])
    part = QBM(unit.h[keep], edges, unit.w[inside], long_terms=long_terms)

    strings = observables.strings.factors_on(keep)[0]
    orders: dict[Hashable, Order] = {
        ("order", number): Order(axis, shares[keep])
        for number, (axis, shares) in enumerate(observables.orders.values())
    }
    identity = sparse.eye_array(len(strings), format="csr")
    names = (*range(len(strings)), *orders)
    wanted = Observables(names, strings, identity, np.zeros(len(strings)), orders)
    return Piece(part.with_beta(model.beta), keep, wanted)


def join(model: QBM, observables: Observables, solved: list[tuple[Piece, Estimate]]) -> Estimate:
    """Join the estimates, with errors, of pieces that together cover the model."""
    m, error, noise = np.zeros((3, model.num_qubits, 3))
    for piece, estimate in solved:
        m[piece.qubits] = estimate.magnetization
        error[piece.qubits] = estimate.error
        if estimate.standard_error is not None:
            noise[piece.qubits] = estimate.standard_error

    # Only an edge of zero weight can lie between two pieces, and its ends are independent.
    layout = model.layout
    means = product_means(layout, m)
    errors = product_means(layout, np.abs(m) + error) - np.abs(means)
    sites, pairs, long = layout.places()
    long_starts = layout.long_strings.qubits[layout.long_strings.boundaries[:-1]]
    for piece, estimate in solved:
        keep = piece.qubits
        inside = sites[keep], pairs[keep[model.edges].all(axis=1)], long[keep[long_starts]]
        places = piece.model.layout.join(*inside)
        means[places] = flat_means(estimate)
        errors[places] = flat_errors(estimate)

    estimates = [estimate for _, estimate in solved]
    totals: dict[str, Any] = {}
    other_errors = {"energy": sum(each.other_errors["energy"] for each in estimates)}
    for name in ("log_partition", "entropy", "heat_capacity"):
        values = [getattr(each, name) for each in estimates]
        if None not in values:
            totals[name] = sum(values) + (model.offset if name == "log_partition" else 0)
            other_errors[name] = sum(each.other_errors[name] for each in estimates)
    whole = estimate_at(
        model,
        means,
        errors,
        standard_error=noise if noise.any() else None,
        other_errors=other_errors,
        is_truncated=any(each.is_truncated for each in estimates),
        **totals,
    )
    return _with_joined_observables(whole, observables, solved)


def _with_joined_observables(
    whole: Estimate, observables: Observables, solved: list[tuple[Piece, Estimate]]
) -> Estimate:
    """Multiply the factors of each string, and add the cumulants of each order parameter."""
    if not observables:
        return whole
    means, widest = np.ones((2, len(observables.strings)))
    for piece, estimate in solved:
        owners = observables.strings.factors_on(piece.qubits)[1]
        values = np.array([estimate.observables[k] for k in range(len(owners))])
        errors = np.array([estimate.other_errors["observables"][k] for k in range(len(owners))])
        means[owners] *= values
        widest[owners] *= np.abs(values) + errors

    shares = np.array([piece.model.num_qubits for piece, _ in solved]) / len(whole.magnetization)
    moments = []
    for number, free_square in enumerate(observables.free_squares):
        key = "order", number
        rows = [estimate.observables[key].to_row() for _, estimate in solved]
        row_errors = [estimate.other_errors["observables"][key].to_row() for _, estimate in solved]
        moments.append(_joined_moments(np.array(rows), np.array(row_errors), shares, free_square))
    return with_observables(
        whole,
        observables.by_name(observables.values(means), [row for row, _ in moments]),
        observables.by_name(observables.errors(widest - np.abs(means)), [e for _, e in moments]),
    )


def _joined_moments(
    rows: Array, errors: Array, qubit_shares: Array, free_square: float
) -> tuple[Array, Array]:
    """Return the moments of a sum of independent order parameters, and their errors."""

    def joined(rows: Array) -> Array:
        powers = powers_of(cumulants_of(rows[:, :4]).sum(axis=0))
        return moment_rows(powers, (rows[:, 5] / qubit_shares).sum(), free_square)

    total = joined(rows)
    total_error = 0 * total
    for place in np.argwhere(errors > 0):
        moved = rows.copy()
        moved[tuple(place)] += errors[tuple(place)]
        total_error += np.nan_to_num(np.abs(joined(moved) - total))
    return total, total_error
