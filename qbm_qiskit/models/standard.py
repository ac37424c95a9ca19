"""Spin models from their couplings and fields."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import Array, checks
from ..core import QBM, read_graph


def _each(name: str, values: ArrayLike, count: int, item: str) -> Array:
    array = checks.real_array(name, values)
    if array.shape not in ((), (count,)):
        raise ValueError(
            f"{name} must be one number or one for each {item} ({count}), not shape {array.shape}"
        )
    return np.broadcast_to(array, count)


def _diagonal_model(
    graph: Any, num_qubits: int | None, couplings: dict[str, Any], fields: dict[str, Any]
) -> QBM:
    n, edges = read_graph(graph, num_qubits)
    w = np.zeros((len(edges), 3, 3))
    for axis, (name, values) in enumerate(couplings.items()):
        w[:, axis, axis] = _each(name, values, len(edges), "edge")
    h = np.stack([_each(name, values, n, "qubit") for name, values in fields.items()], axis=1)
    return QBM(h, edges, w)


def transverse_ising(
    graph: Any,
    coupling: ArrayLike = 1.0,
    transverse: ArrayLike = 1.0,
    longitudinal: ArrayLike = 0.0,
    *,
    beta: float = 1.0,
    num_qubits: int | None = None,
) -> QBM:
    """Return H = -sum coupling ZZ - sum transverse X - sum longitudinal Z."""
    couplings = {"xx": 0, "yy": 0, "coupling": coupling}
    fields = {"transverse": transverse, "y": 0, "longitudinal": longitudinal}
    return _diagonal_model(graph, num_qubits, couplings, fields).with_beta(beta)


def xyz(
    graph: Any,
    jx: ArrayLike = 1.0,
    jy: ArrayLike = 1.0,
    jz: ArrayLike = 1.0,
    *,
    hx: ArrayLike = 0.0,
    hy: ArrayLike = 0.0,
    hz: ArrayLike = 0.0,
    beta: float = 1.0,
    num_qubits: int | None = None,
) -> QBM:
    """Return H = -sum (jx XX + jy YY + jz ZZ) - sum (hx X + hy Y + hz Z)."""
    couplings, fields = {"jx": jx, "jy": jy, "jz": jz}, {"hx": hx, "hy": hy, "hz": hz}
    return _diagonal_model(graph, num_qubits, couplings, fields).with_beta(beta)


def boltzmann_machine(h: ArrayLike, w: ArrayLike, *, beta: float = 1.0) -> QBM:
    """Return the classical H = -sum h[i] Z_i - sum over i < j of w[i,j] Z_i Z_j.

    `w` is an (n, n) matrix with a zero diagonal, either symmetric or filled on one side only.
    """
    fields = checks.real_array("h", h, (None,))
    matrix = checks.real_array("w", w, (len(fields), len(fields)))
    if matrix.diagonal().any():
        raise ValueError("w must have a zero diagonal, because Z_i Z_i is a constant")
    upper, lower = np.triu(matrix), np.triu(matrix.T)
    if upper.any() and lower.any() and not np.allclose(upper, lower, rtol=1e-12, atol=0):
        raise ValueError("w must be symmetric, or filled on one side of the diagonal only")
    pairs = upper if upper.any() else lower
    return transverse_ising(
        np.argwhere(pairs), pairs[pairs != 0], 0, fields, beta=beta, num_qubits=len(fields)
    )
