"""Standard models and the graphs that they live on.

A `graph` is an edge list, a `CouplingMap` or a rustworkx graph. A pair listed twice, as a
`CouplingMap` does, counts once. Values per edge follow the order in which the pairs first appear.
`num_qubits` adds qubits that no edge touches.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .binary import BinaryModel
from .checks import Array
from .graphs import read_graph
from .model import QBM
from .resources import require_memory

__all__ = [
    "boltzmann_machine",
    "chain",
    "complete",
    "edwards_anderson",
    "from_ising",
    "from_qubo",
    "lattice",
    "random_generic",
    "random_transverse_ising",
    "sherrington_kirkpatrick",
    "transverse_ising",
    "xyz",
]


def chain(num_qubits: int, *, periodic: bool = False) -> Array:
    """Return the edges (0, 1), (1, 2), ... of a chain, closed into a ring if `periodic`."""
    return lattice(checks.integer("num_qubits", num_qubits, 1), periodic=periodic)


def lattice(*shape: int | Sequence[int], periodic: bool = False) -> Array:
    """Return the edges of a hypercubic lattice, such as `lattice(32, 32)`, numbered row by row."""
    sides = [checks.integer("a side", side, 1) for side in np.ravel(np.array(shape, dtype=object))]
    if not sides:
        raise ValueError("a lattice needs at least one side, as in lattice(4, 4)")
    require_memory(64.0 * len(sides) * math.prod(sides), f"a lattice of sides {sides}", "shrink it")
    sites = np.arange(math.prod(sides)).reshape(sides)
    bonds = []
    for axis, side in reversed(list(enumerate(sides))):
        pairs = np.stack([sites, np.roll(sites, -1, axis)], axis=-1)
        count = side if periodic and side > 2 else side - 1
        bonds.append(pairs.take(np.arange(count), axis).reshape(-1, 2))
    return np.concatenate(bonds)


def complete(num_qubits: int) -> Array:
    """Return all pairs of `num_qubits` qubits."""
    n = checks.integer("num_qubits", num_qubits, 1)
    require_memory(20.0 * n * n, f"a complete graph of {n} qubits", "use a sparse graph")
    return np.stack(np.triu_indices(n, 1), axis=1)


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


def random_generic(
    graph: Any, *, beta: float = 1.0, seed: int | None = None, num_qubits: int | None = None
) -> QBM:
    """Draw all fields with variance 1/3 and all couplings with variance 1/(3 z).

    z is the graph's mean degree. These are the parameters of K at beta = 1.
    """
    n, edges = read_graph(graph, num_qubits)
    rng = np.random.default_rng(seed)
    h = rng.normal(0, math.sqrt(1 / 3), (n, 3))
    w = rng.normal(0, math.sqrt(n / (6 * max(len(edges), 1))), (len(edges), 3, 3))
    return QBM(h, edges, w).with_beta(beta)


def random_transverse_ising(
    graph: Any, *, beta: float = 1.0, seed: int | None = None, num_qubits: int | None = None
) -> QBM:
    """Draw Z fields with variance 0.09 and ZZ couplings with variance 1/z. The X fields are 1."""
    n, edges = read_graph(graph, num_qubits)
    rng = np.random.default_rng(seed)
    longitudinal = rng.normal(0, 0.3, n)
    coupling = rng.normal(0, math.sqrt(n / (2 * max(len(edges), 1))), len(edges))
    return transverse_ising(edges, coupling, 1.0, longitudinal, beta=beta, num_qubits=n)


def sherrington_kirkpatrick(
    num_qubits: int, transverse: ArrayLike = 1.0, *, beta: float = 1.0, seed: int | None = None
) -> QBM:
    """Return the Ising glass on all pairs, of coupling variance 1/n, in a transverse field."""
    edges = complete(num_qubits)
    coupling = np.random.default_rng(seed).normal(0, num_qubits**-0.5, len(edges))
    return transverse_ising(edges, coupling, transverse, beta=beta)


def edwards_anderson(
    graph: Any,
    transverse: ArrayLike = 1.0,
    *,
    bimodal: bool = False,
    beta: float = 1.0,
    seed: int | None = None,
    num_qubits: int | None = None,
) -> QBM:
    """Return the Ising glass on a graph, in a transverse field.

    The couplings are standard normal, or +-1 if `bimodal`.
    """
    n, edges = read_graph(graph, num_qubits)
    coupling = np.random.default_rng(seed).normal(size=len(edges))
    coupling = np.sign(coupling) if bimodal else coupling
    return transverse_ising(edges, coupling, transverse, beta=beta, num_qubits=n)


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
