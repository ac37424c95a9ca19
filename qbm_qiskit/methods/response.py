"""Susceptibilities, and correlations between any two qubits, by linear response."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import Array, ConvergenceError, UnsupportedError, checks, progress, require_memory
from ..core import (
    QBM,
    Estimate,
    Method,
    Responder,
    Responding,
    WarmStarting,
    edge_array,
    method_name,
    product_correlations,
    require_model,
    with_fields,
    worst_error,
)
from .dispatch import MethodLike, as_method, solve

_STEP = 1e-4
_LARGEST_ERROR = 0.01


def _smooth_estimate(model: QBM, method: Method) -> Estimate:
    """Solve, and refuse a result that is too rough to differentiate."""
    estimate = solve(model, method)
    if estimate.standard_error is not None:
        raise UnsupportedError(
            f"{method_name(method)} samples this model, or the same in a small extra field, and is "
            "too noisy to differentiate; ask `solve` for the susceptibility of an OrderParameter, "
            "or for pairs as observables"
        )
    is_unchecked = estimate.is_truncated and not isinstance(method, Responding)
    if is_unchecked and (error := worst_error(estimate, model)) > _LARGEST_ERROR:
        raise ConvergenceError(
            f"{method_name(method)} may be off by {error:.2g} RMS, which is too much to "
            "differentiate; use Exact, or the susceptibility of an OrderParameter",
            estimate.magnetization,
        )
    return estimate


def _responder(model: QBM, method: MethodLike) -> tuple[Array, Responder]:
    """Use the method's own linear response, or else central differences on the same branch."""
    chosen = as_method(method)
    own = chosen.responder(model) if isinstance(chosen, Responding) else None
    if own is not None:
        return own
    estimate = _smooth_estimate(model, chosen)
    if isinstance(chosen, WarmStarting):
        chosen = chosen.starting_from(estimate)

    def magnetization_at(h: Array) -> Array:
        # A field across its axis makes a classical model quantum, so the choice may change.
        return _smooth_estimate(with_fields(model, h), chosen).magnetization

    def respond(fields: Array) -> Array:
        ahead = magnetization_at(model.h + _STEP * fields)
        behind = magnetization_at(model.h - _STEP * fields)
        return np.asarray((ahead - behind) / (2 * _STEP))

    return estimate.magnetization, respond


def _columns(respond: Responder, num_qubits: int, site: int) -> Array:
    """Return dm[i, s] / dh[site, t], shape (n, 3, 3)."""
    fields = np.zeros((3, num_qubits, 3))
    fields[:, site] = np.eye(3)
    return np.stack([respond(field) for field in fields], axis=-1)


def susceptibility(model: QBM, method: MethodLike, sites: ArrayLike | None = None) -> Array:
    """Return the linear response chi[i, s, k, t] = dm[i, s] / dh[sites[k], t].

    h belongs to K, so the response to a field in H is beta times this.

    Args:
        model: What to solve.
        method: A deterministic method, or its name.
        sites: The qubits to push on. The default is all.

    Raises:
        UnsupportedError: The method is sampled, or does not apply to the model.
        ConvergenceError: The method is a cluster expansion that cannot be trusted on this model.
        TooLargeError: The result would not fit in memory.
    """
    require_model(model)
    n = model.num_qubits
    chosen = range(n) if sites is None else [checks.integer("a site", q) for q in np.ravel(sites)]
    if not chosen or max(chosen) >= n:
        raise ValueError(f"sites must name at least one qubit, all from 0 to {n - 1}")
    require_memory(144.0 * n * len(chosen), "this susceptibility", "ask for fewer `sites`")
    respond = _responder(model, method)[1]
    return np.stack([_columns(respond, n, site) for site in progress(chosen, "response")], axis=2)


def pair_correlations(model: QBM, method: MethodLike, pairs: ArrayLike) -> Array:
    """Return chi + m m for any pairs of qubits, shape (pairs, 3, 3).

    This is the Kubo-Mori correlation, an average over imaginary time. It is the plain <sigma sigma>
    where either operator commutes with K, as in a classical model.

    Args:
        model: What to solve.
        method: A deterministic method, or its name.
        pairs: Pairs of distinct qubits, which need not be edges.

    Raises:
        UnsupportedError: The method is sampled, or does not apply to the model.
        ConvergenceError: The method is a cluster expansion that cannot be trusted on this model.
    """
    require_model(model)
    pairs = edge_array(pairs, model.num_qubits)
    m, respond = _responder(model, method)
    values = product_correlations(m, pairs)
    # chi is symmetric, so push on whichever end has fewer distinct qubits.
    end = int(len(np.unique(pairs[:, 1])) <= len(np.unique(pairs[:, 0])))
    for site in progress(np.unique(pairs[:, end]), "response"):
        rows = pairs[:, end] == site
        blocks = _columns(respond, model.num_qubits, site)[pairs[rows, 1 - end]]
        values[rows] += blocks if end else blocks.swapaxes(1, 2)
    return values
