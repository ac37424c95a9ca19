"""Projections onto the models of a graph, and the geodesics that they drop along."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import optimize

from .._runtime import Array, ConvergenceError, checks
from ..core import QBM, ProductState, edge_array, find_edges, on_edges, require_model
from ..methods.meanfield import Landscape, MeanField, mean_field_solutions
from .coordinates import (
    exact_state,
    expectation_coordinates,
    from_natural,
    match,
    natural_coordinates,
)
from .eigenbasis import Eigenbasis

_STARTS = 4


def _graph(model: QBM, edges: Any) -> Array:
    require_model(model)
    return on_edges(model, edge_array([] if edges is None else edges, model.num_qubits)).edges


def _with_expectations(eta: Array, num_qubits: int, edges: Array) -> QBM:
    b = ProductState.with_magnetization(eta[: 3 * num_qubits].reshape(-1, 3)).b
    if len(edges) == 0:
        return QBM(b, [], [])
    # Saturated fields would start Newton's method where its metric is singular.
    return match(QBM(np.clip(b, -3, 3), edges, np.zeros((len(edges), 3, 3))), eta)


def _shared_terms(whole: QBM, edges: Array) -> Array:
    """Return where the parameters of a model on some of its edges stand among those of `whole`."""
    places = find_edges(whole.edges, edges, whole.num_qubits)
    return np.append(np.arange(whole.h.size), whole.h.size + 9 * places[:, None] + np.arange(9))


def m_projection(model: QBM, edges: Any = None) -> QBM:
    """Return the model on `edges`, by default none, that minimises D(model || it).

    It keeps every magnetisation, and every correlation on those edges.
    """
    graph = _graph(model, edges)
    whole = on_edges(model, np.concatenate([model.edges, graph]))
    if len(graph) == 0 and not model.w.any():
        return QBM(model.h, [], [])
    return _with_expectations(
        expectation_coordinates(whole)[_shared_terms(whole, graph)], model.num_qubits, graph
    )


def e_projection(model: QBM, edges: Any = None, *, seed: int | None = 0) -> QBM:
    """Return the model on `edges`, by default none, that minimises D(it || model).

    With no edges this is mean field. There may be several minima, and this is the best found.
    """
    graph = _graph(model, edges)
    landscape = Landscape(model)
    if len(graph) == 0:
        return QBM(
            landscape.fields_for(MeanField(seed=seed, tolerance=1e-13).solve(model).magnetization),
            [],
            [],
        )

    whole, kept = on_edges(model, np.concatenate([model.edges, graph])), on_edges(model, graph)
    target, terms = natural_coordinates(whole), _shared_terms(whole, graph)

    def basis_at(values: Array) -> tuple[Eigenbasis, Array]:
        theta = np.zeros_like(target)
        theta[terms] = values
        return Eigenbasis(from_natural(theta, model.num_qubits, whole.edges)), theta - target

    def free_energy(values: Array) -> tuple[float, Array]:
        basis, excess = basis_at(values)
        return -basis.entropy - target @ basis.expectations, basis.metric_product(excess)[terms]

    def natural_slope(values: Array) -> Array:
        basis, excess = basis_at(values)
        metric = basis.metric(terms) + 1e-12 * np.eye(len(terms))
        return np.linalg.solve(metric, basis.metric_product(excess)[terms])

    # Each start keeps the subgraph's couplings, and freezes the others at a mean-field solution.
    solutions = [s.magnetization for s in mean_field_solutions(model, seed=seed)[:_STARTS]]
    inside = Landscape(kept)
    starts = [
        np.append(landscape.fields_for(m) - inside.fields_from(m), kept.w)
        for m in (*solutions, 0 * model.h)
    ]
    best = min(
        (
            optimize.minimize(free_energy, x, jac=True, method="BFGS", options={"gtol": 1e-7})
            for x in starts
        ),
        key=lambda r: r.fun,
    )
    # The free energy's rounding stops that early. Its slope goes on to full precision.
    polished = optimize.root(
        natural_slope, best.x, method="df-sane", options={"fatol": 1e-12, "ftol": 0, "maxfev": 60}
    ).x
    values = min(
        (best.x, polished),
        key=lambda x: (
            np.abs(free_energy(x)[1]).max() + max(free_energy(x)[0] - best.fun - 1e-10, 0)
        ),
    )
    result = from_natural(values, model.num_qubits, graph)
    if np.abs(free_energy(values)[1]).max() > 1e-5:
        raise ConvergenceError("the e-projection did not settle", exact_state(result).magnetization)
    return result


def _on_both_graphs(a: QBM, b: QBM, t: float) -> tuple[QBM, QBM, float]:
    require_model(a)
    require_model(b)
    if a.num_qubits != b.num_qubits:
        raise ValueError(f"the models have {a.num_qubits} and {b.num_qubits} qubits")
    edges = np.concatenate([a.edges, b.edges])
    return on_edges(a, edges), on_edges(b, edges), float(checks.real_array("t", t, ()))


def e_geodesic(a: QBM, b: QBM, t: float) -> QBM:
    """Return the point whose parameters are (1 - t) a + t b, on the edges of both."""
    a, b, t = _on_both_graphs(a, b, t)
    return QBM((1 - t) * a.h + t * b.h, a.edges, (1 - t) * a.w + t * b.w)


def m_geodesic(a: QBM, b: QBM, t: float) -> QBM:
    """Return the point whose expectations are (1 - t) a + t b, on the edges of both."""
    a, b, t = _on_both_graphs(a, b, t)
    eta = (1 - t) * expectation_coordinates(a) + t * expectation_coordinates(b)
    if (np.linalg.norm(eta[: a.h.size].reshape(-1, 3), axis=1) > 1 + 1e-12).any():
        raise ValueError(f"no state has the expectations at t = {t}")
    return _with_expectations(eta, a.num_qubits, a.edges)
