"""QUBO and Ising problems, as dimod writes them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .._runtime import Array, checks, require_memory
from ..core import QBM, BinaryModel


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
    if variables is None:
        indices = [int(name) for name in names if isinstance(name, Integral) and int(name) >= 0]
        if len(indices) == len(names):
            require_memory(
                200.0 * max(indices, default=0), "a qubit for each index", "give `variables`"
            )
            variables = range(max(indices, default=-1) + 1)
        elif len(set(map(type, names))) == 1:
            variables = sorted(names)  # type: ignore[type-var]
        else:
            raise ValueError(
                "the variables are of several types, so give their order in `variables`"
            )
    variables = list(variables)
    place = {name: qubit for qubit, name in enumerate(variables)}
    if not variables or len(place) < len(variables) or not place.keys() >= names.keys():
        raise ValueError("there must be a variable, and `variables` must name each one once")
    pairs = np.array([(place[u], place[v]) for u, v in quadratic], dtype=int).reshape(-1, 2)
    values, biases = (
        checks.real_array("the couplings", list(quadratic.values())),
        np.zeros(len(place)),
    )
    biases[[place[name] for name in linear]] = checks.real_array("h", list(linear.values()))
    same = pairs[:, 0] == pairs[:, 1]
    return (
        biases,
        np.bincount(pairs[same, 0], values[same], len(place)),
        pairs[~same],
        values[~same],
    )


def from_qubo(
    Q: Mapping[Any, float],
    offset: float = 0.0,
    *,
    beta: float = 1.0,
    variables: Iterable[Hashable] | None = None,
) -> QBM:
    """Return H = offset + sum Q[u, v] x_u x_v, where x is the measured bit: x = (1 - Z) / 2.

    `from_qubo(*bqm.to_qubo())` reads a dimod model. Variables that are whole numbers are qubit
    indices. Others take the qubits in sorted order, or in that of `variables`.
    """
    _, diagonal, edges, values = _read_dictionaries({}, Q, variables)
    return BinaryModel(-diagonal, edges, -values, -offset).to_qbm().with_beta(beta)


def from_ising(
    h: Mapping[Hashable, float] | Sequence[float],
    J: Mapping[Any, float],
    offset: float = 0.0,
    *,
    beta: float = 1.0,
    variables: Iterable[Hashable] | None = None,
) -> QBM:
    """Return H = offset + sum h[u] s_u + sum J[u, v] s_u s_v, where s is the value of Z.

    `from_ising(*bqm.to_ising())` reads a dimod model. dimod itself takes s = 2x - 1, so its Ising
    form of a QUBO gives the opposite Z to `from_qubo`. Variables are placed as there.
    """
    linear: Mapping[Hashable, float] = h if isinstance(h, Mapping) else dict(enumerate(h))
    biases, diagonal, edges, values = _read_dictionaries(linear, J, variables)
    z = np.array([0, 0, -1.0])
    return QBM(
        np.outer(biases, z), edges, values[:, None, None] * np.diag(z), -offset - diagonal.sum()
    ).with_beta(beta)
