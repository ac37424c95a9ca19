"""QUBO and Ising problems, as dimod writes them."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._runtime import Array, checks, require_memory
from ..core import QBM, BinaryModel


def _default_order(names: Collection[Any]) -> Iterable[Hashable]:
    """Take whole numbers as qubit indices, and sort any other variables."""
    indices = [int(name) for name in names if isinstance(name, Integral) and int(name) >= 0]
    if len(indices) == len(names):
        needed_bytes = 200.0 * max(indices, default=0)
        require_memory(needed_bytes, "a qubit for each index", "give `variables`")
        return range(max(indices, default=-1) + 1)
    if len(set(map(type, names))) > 1:
        raise ValueError("the variables are of several types, so give their order in `variables`")
    return sorted(names)


def _as_dictionary(name: str, entries: Mapping[Any, float] | ArrayLike) -> Mapping[Any, float]:
    """Take a square matrix as the dictionary of its diagonal and its other non-zero entries."""
    if isinstance(entries, Mapping):
        return entries
    matrix = sparse.coo_array(
        entries if sparse.issparse(entries) else checks.real_array(name, entries, (None, None))
    )
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"{name} must be a dictionary or a square matrix, not of shape {matrix.shape}"
        )
    matrix.sum_duplicates()
    pairs = zip(matrix.row.tolist(), matrix.col.tolist(), strict=True)
    return {(i, i): 0.0 for i in range(matrix.shape[0])} | dict(
        zip(pairs, matrix.data, strict=True)
    )


def _read_dictionaries(
    linear: Mapping[Hashable, float],
    quadratic: Mapping[Any, float],
    variables: Iterable[Hashable] | None,
) -> tuple[Array, Array, Array, Array]:
    """Return the linear biases, the diagonal, and the other pairs with their values."""
    for pair in quadratic:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise ValueError(f"a key must be a pair of variables, not {pair!r}")
    names = dict.fromkeys([*linear, *(name for pair in quadratic for name in pair)])
    variables = list(_default_order(names) if variables is None else variables)
    qubit_of = {name: qubit for qubit, name in enumerate(variables)}
    has_repeats = len(qubit_of) < len(variables)
    if not variables or has_repeats or any(name not in qubit_of for name in names):
        raise ValueError("there must be a variable, and `variables` must name each one once")
    pairs = np.array([(qubit_of[u], qubit_of[v]) for u, v in quadratic], dtype=int).reshape(-1, 2)
    values = checks.real_array("the couplings", list(quadratic.values()))
    biases = np.zeros(len(variables))
    biases[[qubit_of[name] for name in linear]] = checks.real_array("h", list(linear.values()))
    on_diagonal = pairs[:, 0] == pairs[:, 1]
    diagonal = np.bincount(pairs[on_diagonal, 0], values[on_diagonal], len(variables))
    return biases, diagonal, pairs[~on_diagonal], values[~on_diagonal]


def from_qubo(
    Q: Mapping[Any, float] | ArrayLike,
    offset: float = 0.0,
    *,
    beta: float = 1.0,
    variables: Iterable[Hashable] | None = None,
) -> QBM:
    """Build a model from a quadratic unconstrained binary optimisation (QUBO) problem.

        H = offset + sum Q[u, v] x_u x_v,    x = (1 - Z) / 2

    so x is the measured bit. `from_qubo(*bqm.to_qubo())` reads a dimod model.

    Args:
        Q: The coefficient of each pair of variables. A pair (u, u) is a linear term. A
            matrix, dense or sparse, gives x.Q.x.
        offset: The constant in the energy.
        beta: The inverse temperature.
        variables: The variables in the order of their qubits. By default, whole numbers are qubit
            indices, and other variables are sorted.

    Returns:
        The model, with K = -beta H.

    Raises:
        ValueError: If a key is not a pair, `variables` omits or repeats a variable, or it is not
            given and the variables are of several types.
    """
    _, diagonal, edges, values = _read_dictionaries({}, _as_dictionary("Q", Q), variables)
    return BinaryModel(-diagonal, edges, -values, -offset).to_qbm().with_beta(beta)


def from_ising(
    h: Mapping[Hashable, float] | Sequence[float],
    J: Mapping[Any, float] | ArrayLike,
    offset: float = 0.0,
    *,
    beta: float = 1.0,
    variables: Iterable[Hashable] | None = None,
) -> QBM:
    """Build a model from the dictionaries of an Ising problem.

        H = offset + sum h[u] s_u + sum J[u, v] s_u s_v,    s = Z

    so a positive J is antiferromagnetic. `from_ising(*bqm.to_ising())` reads a dimod model. dimod
    itself takes s = 2x - 1, so its Ising form of a QUBO gives the opposite Z to `from_qubo`.

    Args:
        h: The field on each variable, or a sequence of fields on the variables 0, 1, 2 and so on.
        J: The coupling of each pair of variables. A pair (u, u) is a constant. A matrix
            gives s.J.s, so a symmetric one counts each pair twice.
        offset: The constant in the energy.
        beta: The inverse temperature.
        variables: The variables in the order of their qubits, as for `from_qubo`.

    Returns:
        The model, with K = -beta H.

    Raises:
        ValueError: If a key of `J` is not a pair, `variables` omits or repeats a variable, or it
            is not given and the variables are of several types.
    """
    linear: Mapping[Hashable, float] = h if isinstance(h, Mapping) else dict(enumerate(h))
    biases, diagonal, edges, values = _read_dictionaries(linear, _as_dictionary("J", J), variables)
    minus_z = np.array([0, 0, -1.0])
    fields = np.outer(biases, minus_z)
    couplings = values[:, None, None] * np.diag(minus_z)
    return QBM(fields, edges, couplings, -offset - diagonal.sum()).with_beta(beta)
