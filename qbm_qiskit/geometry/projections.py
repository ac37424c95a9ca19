"""Projections onto the models of a graph, and the geodesics that they drop along."""

from __future__ import annotations

from functools import partial

import numpy as np
import scipy  # Its submodules then load on first use, which keeps the package's import short.
from numpy.typing import ArrayLike

from .._runtime import Array, ConvergenceError, checks, largest
from ..core import (
    QBM,
    Layout,
    ProductState,
    edge_array,
    is_product,
    model_at,
    on_layout,
    require_model,
    sorted_edges,
)
from ..methods.exact import Eigenbasis
from ..methods.meanfield import Landscape, MeanField, mean_field_solutions
from .coordinates import exact_state, expectation_coordinates, match

_STARTS = 4


def _target_layout(model: QBM, edges: ArrayLike | None) -> Layout:
    require_model(model)
    n = model.num_qubits
    return Layout.of_graph(n, sorted_edges(edge_array([] if edges is None else edges, n), n))


def _with_expectations(layout: Layout, eta: Array) -> QBM:
    b = ProductState.with_magnetization(layout.split(eta)[0]).b
    if len(layout) == b.size:
        return QBM(b, [], [])
    # Saturated fields would start Newton's method where its metric is singular.
    return match(model_at(layout, layout.join(np.clip(b, -3, 3), 0)), eta)


def m_projection(model: QBM, edges: ArrayLike | None = None) -> QBM:
    """Return the two-local model tau that minimises D(model || tau).

    It keeps every magnetisation, and every correlation on its edges.

    Args:
        model: What to project. Its terms may have any length.
        edges: The graph of tau. By default it has no edges, which gives a product state.

    Raises:
        TooLargeError: `Exact` cannot solve the model, or tau has edges and over 14 qubits.
    """
    target = _target_layout(model, edges)
    if len(target.edges) == 0 and is_product(model):
        return QBM(model.h, [], [])
    both = model.layout.union(target)
    eta = expectation_coordinates(on_layout(model, both))
    return _with_expectations(target, eta[both.find(target.strings)])


def e_projection(model: QBM, edges: ArrayLike | None = None, *, seed: int | None = 0) -> QBM:
    """Return the two-local model tau that minimises D(tau || model).

    There may be several minima, and this is the best found.

    Args:
        model: What to project. Its terms may have any length.
        edges: The graph of tau. By default it has no edges, which gives mean field.
        seed: Seeds the starts.

    Raises:
        TooLargeError: tau has edges and over 14 qubits.
        ConvergenceError: The search did not settle.
    """
    target = _target_layout(model, edges)
    landscape = Landscape(model)
    if len(target.edges) == 0:
        m = MeanField(seed=seed, tolerance=1e-13).solve(model).magnetization
        return QBM(landscape.fields_for(m), [], [])

    both = model.layout.union(target)
    goal = on_layout(model, both).parameters
    terms = both.find(target.strings)

    def basis_at(values: Array) -> tuple[Eigenbasis, Array]:
        theta = np.zeros_like(goal)
        theta[terms] = values
        return Eigenbasis(model_at(both, theta)), theta - goal

    def free_energy(values: Array) -> tuple[float, Array]:
        basis, excess = basis_at(values)
        return -basis.entropy - goal @ basis.expectations, basis.metric_product(excess)[terms]

    def natural_slope(values: Array) -> Array:
        basis, excess = basis_at(values)
        metric = basis.metric(terms) + 1e-12 * np.eye(len(terms))
        return np.linalg.solve(metric, basis.metric_product(excess)[terms])

    # Each start keeps the subgraph's couplings, and freezes the others at a mean-field solution.
    kept = on_layout(model, target)
    inside = Landscape(kept)
    solutions = [s.magnetization for s in mean_field_solutions(model, seed=seed)[:_STARTS]]
    starts = [
        target.join(landscape.fields_for(m) - inside.fields_from(m), kept.w)
        for m in (*solutions, 0 * model.h)
    ]
    descend = partial(
        scipy.optimize.minimize, free_energy, jac=True, method="BFGS", options={"gtol": 1e-7}
    )
    best = min(map(descend, starts), key=lambda result: result.fun)
    # The free energy's rounding stops that early. Its slope goes on to full precision.
    options = {"fatol": 1e-12, "ftol": 0, "maxfev": 60}
    polished = scipy.optimize.root(natural_slope, best.x, method="df-sane", options=options).x

    def defect(values: Array) -> float:
        value, slope = free_energy(values)
        return float(largest(slope) + max(value - best.fun - 1e-10, 0))

    values = min((best.x, polished), key=defect)
    result = model_at(target, values)
    if defect(values) > 1e-5:
        raise ConvergenceError("the e-projection did not settle", exact_state(result).magnetization)
    return result


def _on_one_layout(a: QBM, b: QBM, t: float) -> tuple[QBM, QBM, float]:
    require_model(a)
    require_model(b)
    if a.num_qubits != b.num_qubits:
        raise ValueError(f"the models have {a.num_qubits} and {b.num_qubits} qubits")
    both = a.layout.union(b.layout)
    return on_layout(a, both), on_layout(b, both), float(checks.real_array("t", t, ()))


def e_geodesic(a: QBM, b: QBM, t: float) -> QBM:
    """Return the model whose parameters are (1 - t) a + t b, over the terms of both.

    Args:
        a: The point at t = 0.
        b: The point at t = 1, on as many qubits.
        t: Any real number.
    """
    a, b, t = _on_one_layout(a, b, t)
    return model_at(a.layout, (1 - t) * a.parameters + t * b.parameters)


def m_geodesic(a: QBM, b: QBM, t: float) -> QBM:
    """Return the model whose expectations are (1 - t) a + t b, over the terms of both.

    Args:
        a: The point at t = 0.
        b: The point at t = 1, on as many qubits.
        t: Usually from 0 to 1.

    Raises:
        ValueError: No state has those expectations.
    """
    a, b, t = _on_one_layout(a, b, t)
    eta = (1 - t) * expectation_coordinates(a) + t * expectation_coordinates(b)
    if (np.linalg.norm(a.layout.split(eta)[0], axis=1) > 1 + 1e-12).any():
        raise ValueError(f"no state has the expectations at t = {t}")
    return _with_expectations(a.layout, eta)
