"""Susceptibilities, and correlations between any two qubits, by linear response."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import Array, checks, progress, require_memory
from ..core import QBM, Method, edge_array, method_name, product_correlations, require_model
from .dispatch import as_method, solve

_STEP = 1e-4


def _responder(model: QBM, method: Method | str) -> tuple[Array, Callable[[Array], Array]]:
    """Use the method's own linear response, or else central differences on the same branch."""
    require_model(model)
    chosen: Any = as_method(method)
    if hasattr(chosen, "responder") and (own := chosen.responder(model)) is not None:
        return own[0], own[1]
    estimate = solve(model, chosen)
    if estimate.standard_error is not None:
        raise ValueError(f"{method_name(chosen)} is sampled, and too noisy to differentiate")
    if hasattr(chosen, "initial"):
        chosen = replace(chosen, initial=estimate)

    def respond(fields: Array) -> Array:
        ahead, behind = (
            solve(QBM(model.h + step * fields, model.edges, model.w), chosen).magnetization
            for step in (_STEP, -_STEP)
        )
        return np.asarray((ahead - behind) / (2 * _STEP))

    return estimate.magnetization, respond


def _columns(respond: Callable[[Array], Array], num_qubits: int, site: int) -> Array:
    """Return dm[i, s] / dh[site, t], shape (n, 3, 3)."""
    fields = np.zeros((3, num_qubits, 3))
    fields[:, site] = np.eye(3)
    return np.stack([respond(field) for field in fields], axis=-1)


def susceptibility(model: QBM, method: Method | str, sites: ArrayLike | None = None) -> Array:
    """Return chi[i, s, k, t] = dm[i, s] / dh[sites[k], t], for all qubits by default.

    h belongs to K, so the response to a field in H is beta times this.
    """
    require_model(model)
    n = model.num_qubits
    chosen = range(n) if sites is None else [checks.integer("a site", q) for q in np.ravel(sites)]
    if not chosen or max(chosen) >= n:
        raise ValueError(f"sites must name at least one qubit, all from 0 to {n - 1}")
    require_memory(144.0 * n * len(chosen), "this susceptibility", "ask for fewer `sites`")
    respond = _responder(model, method)[1]
    return np.stack([_columns(respond, n, site) for site in progress(chosen, "response")], axis=2)


def pair_correlations(model: QBM, method: Method | str, pairs: Any) -> Array:
    """Return chi + m m for any pairs of distinct qubits, shape (pairs, 3, 3).

    This is the Kubo-Mori correlation, an average over imaginary time. It is the plain
    <sigma sigma> where either operator commutes with K, as in a classical model.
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
