"""The natural coordinates theta = (h, w), their duals eta = (m, <s s>), and the ways back."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import Array, ConvergenceError, checks, largest, progress
from ..core import (
    QBM,
    Estimate,
    Layout,
    PauliStrings,
    ProductState,
    distinct_edges,
    edge_array,
    flat_means,
    model_at,
    require_model,
)
from ..methods.exact import Eigenbasis, Exact
from ..methods.meanfield import Landscape

_TOLERANCE = 1e-13
_LOOSE_TOLERANCE = 1e-9
_MAX_STEPS = 300


def natural_coordinates(model: QBM) -> Array:
    """Return theta: `h.ravel()`, then `w.ravel()`, then the coefficients of any long terms.

    Args:
        model: A point of the manifold.
    """
    require_model(model)
    return model.parameters


def from_natural(
    theta: ArrayLike, num_qubits: int, edges: ArrayLike, long_strings: PauliStrings | None = None
) -> QBM:
    """Return the model with these natural coordinates.

    Args:
        theta: Ordered as by `natural_coordinates`.
        num_qubits: The number of qubits.
        edges: The pairs that the couplings belong to.
        long_strings: The `long_terms.strings` of a model, if theta has their coefficients.

    Raises:
        ValueError: theta has another length.
    """
    n = checks.integer("num_qubits", num_qubits, 1)
    long = PauliStrings.empty(n) if long_strings is None else long_strings
    layout = Layout(edge_array(edges, n), long)
    return model_at(layout, checks.real_array("theta", theta, (len(layout),)))


def exact_state(model: QBM) -> Estimate:
    """Solve a model exactly, without its offset."""
    require_model(model)
    return Exact().solve(model_at(model.layout, model.parameters))


def expectation_coordinates(model: QBM) -> Array:
    """Return eta = dpsi/dtheta: the mean of the operator of each natural coordinate.

    Args:
        model: Of any size that `Exact` solves.

    Raises:
        TooLargeError: It is larger.
    """
    return flat_means(exact_state(model))


def potential(model: QBM) -> float:
    """Return psi(theta) = ln Tr exp K.

    Args:
        model: Of any size that `Exact` solves.

    Raises:
        TooLargeError: It is larger.
    """
    return exact_state(model).log_partition or 0.0


def dual_potential(model: QBM) -> float:
    """Return phi(eta) = theta.eta - psi = Tr rho ln rho.

    Args:
        model: Of any size that `Exact` solves.

    Raises:
        TooLargeError: It is larger.
    """
    return -(exact_state(model).entropy or 0.0)


def mixed_potential(model: QBM) -> float:
    """Return h.m - psi, the potential of the coordinates (m, w). Plefka expands its negative, G.

    Args:
        model: Of any size that `Exact` solves.

    Raises:
        TooLargeError: It is larger.
    """
    state = exact_state(model)
    return float(np.vdot(model.h, state.magnetization) - (state.log_partition or 0.0))


def product_fields(magnetization: ArrayLike) -> Array:
    """Return the fields of the product state with these magnetisations, which must be mixed."""
    m = checks.real_array("magnetization", magnetization, (None, 3))
    lengths = np.linalg.norm(m, axis=1)
    if (lengths >= 1).any():
        qubit = lengths.argmax()
        which = "state" if lengths[qubit] > 1 + 1e-12 else "state with finite parameters"
        raise ValueError(
            f"no {which} has a magnetisation of length {lengths[qubit]:.6g}, as on qubit {qubit}"
        )
    return ProductState.with_magnetization(m).b


class _Point(NamedTuple):
    theta: Array
    basis: Eigenbasis
    value: float
    slope: Array


def match(start: QBM, targets: Array) -> QBM:
    """Move the first `len(targets)` parameters of a model until their expectations are `targets`.

    This is Newton's method on the convex psi - theta.targets.
    """
    layout = start.layout
    terms = np.arange(len(targets))

    def at(theta: Array) -> _Point:
        basis = Eigenbasis(model_at(layout, theta))
        value = basis.log_partition - theta[terms] @ targets
        return _Point(theta, basis, value, basis.expectations[terms] - targets)

    point = at(start.parameters)
    for _ in progress(iter(range(_MAX_STEPS)), "matching"):
        if largest(point.slope) < _TOLERANCE:
            break
        scale = 1 + np.abs(point.theta).sum()
        # At every theta, the value is at least the entropy of any state with these expectations.
        if len(terms) == len(layout) and point.value < -1e-12 * scale:
            raise ValueError("no state has these expectations: they would need a negative entropy")
        sizes, modes = np.linalg.eigh(point.basis.metric(terms))
        step = np.zeros(len(layout))
        step[terms] = -modes @ (modes.T @ point.slope / np.maximum(sizes, 1e-15))
        step /= max(1, largest(step) / (1 + 0.5 * largest(point.theta)))
        for _ in range(30):
            trial = at(point.theta + step)
            is_level = abs(trial.value - point.value) < 1e-14 * scale
            is_flatter = largest(trial.slope) < 0.9 * largest(point.slope)
            if is_flatter if is_level else trial.value < point.value:
                point = trial
                break
            step /= 2
        else:
            break
    if largest(point.slope) > _LOOSE_TOLERANCE:
        raise ConvergenceError(
            f"the expectations stay {largest(point.slope):.1e} away: they lie at or past "
            "the edge of what states allow",
            layout.split(point.basis.expectations)[0],
            advice="qq.learn.from_expectations gives a finite model near them",
        )
    return model_at(layout, point.theta)


def from_expectations(magnetization: ArrayLike, edges: ArrayLike, correlations: ArrayLike) -> QBM:
    """Return the one two-local model that has these expectations.

    Args:
        magnetization: Shape (n, 3).
        edges: The graph, shape (E, 2).
        correlations: On those edges, shape (E, 3, 3).

    Raises:
        ValueError: No state has them.
        ConvergenceError: They lie at the edge of what states allow.
    """
    b = product_fields(magnetization)
    pairs = distinct_edges(edges, len(b))
    values = checks.real_array("correlations", correlations, (len(pairs), 3, 3))
    start = QBM(b, pairs, 0 * values)
    return match(start, QBM(magnetization, pairs, values).parameters) if len(pairs) else start


def from_mixed(magnetization: ArrayLike, edges: ArrayLike, w: ArrayLike) -> QBM:
    """Return the one two-local model that has the couplings `w` and these magnetisations.

    Args:
        magnetization: Shape (n, 3), each shorter than 1.
        edges: The graph, shape (E, 2).
        w: The couplings of K, shape (E, 3, 3).

    Raises:
        ValueError: A magnetisation is too long.
    """
    free = QBM(product_fields(magnetization), edges, w)
    if not free.w.any():
        return free
    m = np.asarray(magnetization, dtype=float)
    return match(QBM(free.h - Landscape(free).fields_from(m), free.edges, free.w), m.ravel())
