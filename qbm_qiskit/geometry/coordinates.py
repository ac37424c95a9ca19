"""The natural coordinates theta = (h, w), their duals eta = (m, <s s>), and the ways back."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import Array, ConvergenceError, checks, progress
from ..core import QBM, Estimate, ProductState, distinct_edges, edge_array, require_model
from ..methods.exact import Exact
from ..methods.meanfield import Landscape
from .eigenbasis import Eigenbasis

_TOLERANCE = 1e-13
_LOOSE_TOLERANCE = 1e-9
_MAX_STEPS = 300


def natural_coordinates(model: QBM) -> Array:
    """Return theta: `h.ravel()`, then `w.ravel()`."""
    require_model(model)
    return np.append(model.h, model.w)


def from_natural(theta: ArrayLike, num_qubits: int, edges: Any) -> QBM:
    """Return the model with these natural coordinates on these edges."""
    n = checks.integer("num_qubits", num_qubits, 1)
    pairs = edge_array(edges, n)
    values = checks.real_array("theta", theta, (3 * n + 9 * len(pairs),))
    return QBM(values[: 3 * n].reshape(n, 3), pairs, values[3 * n :].reshape(-1, 3, 3))


def exact_state(model: QBM) -> Estimate:
    """Solve a model exactly, without its offset."""
    require_model(model)
    return Exact().solve(QBM(model.h, model.edges, model.w))


def expectation_coordinates(model: QBM) -> Array:
    """Return eta = dpsi/dtheta: the magnetisations, then the correlations."""
    state = exact_state(model)
    return np.append(state.magnetization, np.asarray(state.correlations))


def potential(model: QBM) -> float:
    """Return psi(theta) = ln Tr exp K."""
    return exact_state(model).log_partition or 0.0


def dual_potential(model: QBM) -> float:
    """Return phi(eta) = theta.eta - psi = Tr rho ln rho."""
    return -(exact_state(model).entropy or 0.0)


def mixed_potential(model: QBM) -> float:
    """Return h.m - psi, the potential of the coordinates (m, w). Plefka expands its negative, G."""
    state = exact_state(model)
    return float(np.vdot(model.h, state.magnetization) - (state.log_partition or 0.0))


def product_fields(magnetization: ArrayLike) -> Array:
    """Return the fields of the product state with these magnetisations, which must be mixed."""
    m = checks.real_array("magnetization", magnetization, (None, 3))
    lengths = np.linalg.norm(m, axis=1)
    for qubit in np.flatnonzero(lengths >= 1)[:1]:
        cause = (
            "no state has" if lengths[qubit] > 1 + 1e-12 else "no state with finite parameters has"
        )
        raise ValueError(
            f"{cause} a magnetisation of length {lengths[qubit]:.6g}, as on qubit {qubit}"
        )
    return ProductState.with_magnetization(m).b


def match(start: QBM, targets: Array) -> QBM:
    """Move the first `len(targets)` parameters of a model until their expectations are `targets`.

    This is Newton's method on the convex psi - theta.targets.
    """
    n, terms = start.num_qubits, np.arange(len(targets))

    def at(theta: Array) -> tuple[Array, Eigenbasis, float, Array]:
        basis = Eigenbasis(from_natural(theta, n, start.edges))
        return (
            theta,
            basis,
            basis.log_partition - theta[terms] @ targets,
            basis.expectations[terms] - targets,
        )

    theta, basis, value, slope = at(natural_coordinates(start))
    for _ in progress(iter(range(_MAX_STEPS)), "matching"):
        if np.abs(slope).max() < _TOLERANCE:
            break
        # At every theta, the value is at least the entropy of any state with these expectations.
        if len(terms) == len(theta) and value < -1e-12 * (1 + np.abs(theta).sum()):
            raise ValueError("no state has these expectations: they would need a negative entropy")
        sizes, modes = np.linalg.eigh(basis.metric(terms))
        step = np.zeros_like(theta)
        step[terms] = -modes @ (modes.T @ slope / np.maximum(sizes, 1e-15))
        step /= max(1, np.abs(step).max() / (1 + 0.5 * np.abs(theta).max()))
        for _ in range(30):
            trial = at(theta + step)
            level = abs(trial[2] - value) < 1e-14 * (1 + np.abs(theta).sum())
            if np.abs(trial[3]).max() < 0.9 * np.abs(slope).max() if level else trial[2] < value:
                theta, basis, value, slope = trial
                break
            step /= 2
        else:
            break
    if (gap := np.abs(slope).max()) > _LOOSE_TOLERANCE:
        raise ConvergenceError(
            f"the expectations stay {gap:.1e} away: they lie at or past the edge of what states "
            "allow; qq.learn.from_expectations gives a finite model near them",
            basis.expectations[: 3 * n].reshape(n, 3),
        )
    return from_natural(theta, n, start.edges)


def from_expectations(magnetization: ArrayLike, edges: Any, correlations: ArrayLike) -> QBM:
    """Return the one model on `edges` with these expectations, or say that no state has them."""
    b = product_fields(magnetization)
    pairs = distinct_edges(edges, len(b))
    values = checks.real_array("correlations", correlations, (len(pairs), 3, 3))
    start, in_order = QBM(b, pairs, 0 * values), QBM(b, pairs, values).w
    return match(start, np.append(np.asarray(magnetization), in_order)) if len(pairs) else start


def from_mixed(magnetization: ArrayLike, edges: Any, w: ArrayLike) -> QBM:
    """Return the one model that has the couplings `w` and these magnetisations."""
    free = QBM(product_fields(magnetization), edges, w)
    if not free.w.any():
        return free
    m = np.asarray(magnetization, dtype=float)
    return match(QBM(free.h - Landscape(free).fields_from(m), free.edges, free.w), m.ravel())
