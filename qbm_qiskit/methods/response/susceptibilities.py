"""Susceptibilities, and correlations between any two qubits, by linear response."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..._runtime import Array, ConvergenceError, checks, largest, progress, require_memory
from ...core import QBM, Responder, Responding, edge_array, product_correlations, require_model
from ..dispatch import MethodLike, as_method
from .differences import ALLOWED_SHARE, RESOLUTION
from .eigenbasis import eigenbasis_responder, suits_an_eigenbasis
from .solution import Solution


def _responder(model: QBM, method: MethodLike) -> tuple[Array, Responder]:
    """Use the method's own equations for the response to a field, if it has any."""
    chosen = as_method(method)
    if suits_an_eigenbasis(chosen, model.num_qubits):
        return eigenbasis_responder(model)
    own = chosen.responder(model) if isinstance(chosen, Responding) else None
    if own is not None:
        return own
    solution = Solution(model, chosen)
    m = solution.estimate.magnetization
    readings = sparse.eye_array(m.size, len(model.layout), format="csr")

    def respond(fields: Array) -> tuple[Array, Array | None]:
        response = solution.respond(model.layout.join(fields, 0), readings)
        change, error = response.change.reshape(m.shape), response.error.reshape(m.shape)
        if solution.errors is None:
            _require_accurate(change, error, m)
            return change, None
        return change, error

    return m, respond


def _columns(respond: Responder, num_qubits: int, site: int) -> Array:
    """Return dm[i, s] / dh[site, t] and its error or NaN, shape (2, n, 3, 3)."""
    columns = np.full((2, num_qubits, 3, 3), np.nan)
    for axis in range(3):
        fields = np.zeros((num_qubits, 3))
        fields[site, axis] = 1
        answer = respond(fields)
        change, error = answer if isinstance(answer, tuple) else (answer, None)
        columns[..., axis] = change, np.nan * change if error is None else error
    return columns


def _require_accurate(chi: Array, errors: Array, m: Array) -> None:
    if np.max(errors) > ALLOWED_SHARE * largest(chi) + RESOLUTION:
        raise ConvergenceError(
            f"this response may be off by {np.max(errors):.2g}, which is over 1% of its largest "
            f"entry, {largest(chi):.2g}",
            m,
            advice="ask `susceptibility` to `return_error`, or use Exact",
        )


def susceptibility(
    model: QBM, method: MethodLike, sites: ArrayLike | None = None, *, return_error: bool = False
) -> Any:
    """Return the linear response chi[i, s, k, t] = dm[i, s] / dh[sites[k], t].

    h belongs to K, so the response to a field in H is beta times this.

    Args:
        model: What to solve.
        method: A method or its name.
        sites: The qubits on which the field acts. The default is all.
        return_error: Whether to return the array and its error. That is None for `MeanField` and
            `Plefka`, which give their own linear response.

    Raises:
        UnsupportedError: The method does not apply to the model in a further field.
        ConvergenceError: The method does not converge, or, without `return_error`, the array may
            be off by over 1% of its largest entry.
        TooLargeError: The result would not fit in memory.
    """
    require_model(model)
    n = model.num_qubits
    chosen = range(n) if sites is None else [checks.integer("a site", q) for q in np.ravel(sites)]
    if not chosen or max(chosen) >= n:
        raise ValueError(f"sites must name at least one qubit, all from 0 to {n - 1}")
    require_memory(288.0 * n * len(chosen), "this susceptibility", "ask for fewer `sites`")
    m, respond = _responder(model, method)
    columns = [_columns(respond, n, site) for site in progress(chosen, "response")]
    chi, errors = np.stack(columns, axis=3)
    if return_error:
        return chi, None if np.isnan(errors).any() else errors
    _require_accurate(chi, errors, m)
    return chi


def pair_correlations(model: QBM, method: MethodLike, pairs: ArrayLike) -> Array:
    """Return chi + m m for any pairs of qubits, shape (pairs, 3, 3).

    This is the Kubo-Mori correlation, an average over imaginary time. It is the plain <sigma sigma>
    only where either operator commutes with K, as in a classical model. For the plain one, ask
    `solve` for `Correlations`.

    Args:
        model: What to solve.
        method: A method or its name.
        pairs: Pairs of distinct qubits, which need not be edges.

    Raises:
        UnsupportedError: The method does not apply to the model in a further field.
        ConvergenceError: The response may be off by over 1% of its largest entry.
    """
    require_model(model)
    pairs = edge_array(pairs, model.num_qubits)
    m, respond = _responder(model, method)
    values = product_correlations(m, pairs)
    # chi is symmetric, so push on whichever end has fewer distinct qubits.
    end = int(len(np.unique(pairs[:, 1])) <= len(np.unique(pairs[:, 0])))
    for site in progress(np.unique(pairs[:, end]), "response"):
        rows = pairs[:, end] == site
        chi, errors = _columns(respond, model.num_qubits, site)
        _require_accurate(chi, errors, m)
        blocks = chi[pairs[rows, 1 - end]]
        values[rows] += blocks if end else blocks.swapaxes(1, 2)
    return values
