"""Spin models from their couplings and fields."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import Array, checks
from ..core import QBM, GraphLike, read_graph
from .lattices import Periodic, complete, honeycomb


def one_for_each(name: str, values: ArrayLike, count: int, item: str) -> Array:
    array = checks.real_array(name, values)
    if array.shape not in ((), (count,)):
        raise ValueError(
            f"{name} must be one number or one for each {item} ({count}), not shape {array.shape}"
        )
    return np.full(count, array)


def _diagonal_model(
    graph: GraphLike,
    num_qubits: int | None,
    couplings: Mapping[str, ArrayLike],
    fields: Mapping[str, ArrayLike],
) -> QBM:
    """Build a model from its XX, YY, ZZ couplings and X, Y, Z fields. Errors quote the keys."""
    n, edges = read_graph(graph, num_qubits)
    w = np.zeros((len(edges), 3, 3))
    for axis, (name, values) in enumerate(couplings.items()):
        w[:, axis, axis] = one_for_each(name, values, len(edges), "edge")
    h = np.stack(
        [one_for_each(name, values, n, "qubit") for name, values in fields.items()], axis=1
    )
    return QBM(h, edges, w)


def transverse_ising(
    graph: GraphLike,
    coupling: ArrayLike = 1.0,
    transverse: ArrayLike = 1.0,
    longitudinal: ArrayLike = 0.0,
    *,
    beta: float = 1.0,
    num_qubits: int | None = None,
) -> QBM:
    """Build the transverse-field Ising model on a graph.

        H = -sum_ij coupling Z_i Z_j - sum_i transverse X_i - sum_i longitudinal Z_i

    For the exact solution of the chain see Pfeuty (1970), doi:10.1016/0003-4916(70)90270-8.

    Args:
        graph: An edge list, a `CouplingMap` or a rustworkx graph.
        coupling: One number, or one for each edge. Positive is ferromagnetic.
        transverse: The X field: one number, or one for each qubit.
        longitudinal: The Z field: one number, or one for each qubit.
        beta: The inverse temperature.
        num_qubits: The size, if there are qubits beyond those of the graph.

    Returns:
        The model, with K = -beta H.

    Raises:
        ValueError: If an array does not have one value for each edge or qubit.
    """
    couplings = {"xx": 0, "yy": 0, "coupling": coupling}
    fields = {"transverse": transverse, "y": 0, "longitudinal": longitudinal}
    return _diagonal_model(graph, num_qubits, couplings, fields).with_beta(beta)


def xyz(
    graph: GraphLike,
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
    """Build the anisotropic Heisenberg model on a graph, in Pauli matrices.

        H = -sum_ij (jx X_i X_j + jy Y_i Y_j + jz Z_i Z_j) - sum_i (hx X_i + hy Y_i + hz Z_i)

    Args:
        graph: An edge list, a `CouplingMap` or a rustworkx graph.
        jx: The XX coupling: one number, or one for each edge. Positive is ferromagnetic.
        jy: The YY coupling, likewise.
        jz: The ZZ coupling, likewise.
        hx: The X field: one number, or one for each qubit.
        hy: The Y field, likewise.
        hz: The Z field, likewise.
        beta: The inverse temperature.
        num_qubits: The size, if there are qubits beyond those of the graph.

    Returns:
        The model, with K = -beta H.

    Raises:
        ValueError: If an array does not have one value for each edge or qubit.
    """
    couplings = {"jx": jx, "jy": jy, "jz": jz}
    fields = {"hx": hx, "hy": hy, "hz": hz}
    return _diagonal_model(graph, num_qubits, couplings, fields).with_beta(beta)


def heisenberg(
    graph: GraphLike,
    J: ArrayLike = 1.0,
    *,
    second: GraphLike | None = None,
    J2: ArrayLike | None = None,
    anisotropy: float = 1.0,
    field: ArrayLike = 0.0,
    beta: float = 1.0,
    num_qubits: int | None = None,
) -> QBM:
    """Build the Heisenberg model of spins S = sigma / 2, as the literature on magnets writes it.

        H = sum_ij J (Sx_i Sx_j + Sy_i Sy_j + anisotropy Sz_i Sz_j) - sum_i field Sz_i

    Args:
        graph: An edge list, a `CouplingMap` or a rustworkx graph.
        J: One number, or one for each edge. Positive is antiferromagnetic, unlike in `xyz`.
        second: Further pairs, such as `lattice(8, 8, neighbours=2)`.
        J2: Their coupling, likewise. On a pair that is in both graphs, J and J2 add up.
        anisotropy: The factor of every Sz Sz term.
        field: One number, or one for each qubit.
        beta: The inverse temperature.
        num_qubits: The size, if there are qubits beyond those of the graphs.

    Returns:
        The model, with K = -beta H.

    Raises:
        ValueError: If an array does not have one value for each edge or qubit, or only one of
            `second` and `J2` is given.
    """
    if (second is None) != (J2 is None):
        raise ValueError("give `second` and `J2` together: the pairs, and their coupling")
    n, edges = read_graph(graph, num_qubits)
    exchange = one_for_each("J", J, len(edges), "edge")
    if J2 is not None:
        reach, pairs = read_graph(second, num_qubits)
        n, edges = max(n, reach), np.concatenate([edges, pairs])
        exchange = np.append(exchange, one_for_each("J2", J2, len(pairs), "pair of `second`"))
    bond = np.diag([1, 1, float(checks.real_array("anisotropy", anisotropy, ()))]) / 4
    h = np.outer(one_for_each("field", field, n, "qubit"), [0, 0, 0.5])
    return QBM(h, edges, 0.0 - exchange[:, None, None] * bond).with_beta(beta)


def kitaev(
    rows: int,
    columns: int,
    jx: float = 1.0,
    jy: float = 1.0,
    jz: float = 1.0,
    *,
    hx: ArrayLike = 0.0,
    hy: ArrayLike = 0.0,
    hz: ArrayLike = 0.0,
    periodic: Periodic = False,
    beta: float = 1.0,
) -> QBM:
    """Build Kitaev's model on `honeycomb(rows, columns)`, in Pauli matrices.

        H = -sum_x jx X_i X_j - sum_y jy Y_i Y_j - sum_z jz Z_i Z_j - sum_i (hx X + hy Y + hz Z)

    An x bond lies within a cell, a y bond leads to the next column and a z bond to the next row.

    Args:
        rows: The rows of unit cells.
        columns: The cells in each row.
        jx: The coupling on the x bonds. Positive is ferromagnetic.
        jy: That on the y bonds.
        jz: That on the z bonds.
        hx: The X field: one number, or one for each qubit.
        hy: The Y field, likewise.
        hz: The Z field, likewise.
        periodic: Whether to close the lattice, or one flag for each axis.
        beta: The inverse temperature.

    Returns:
        The model, with K = -beta H.
    """
    edges = honeycomb(rows, columns, periodic=periodic)
    row, column = np.divmod(edges // 2, columns)
    kinds = (column[:, 0] != column[:, 1]) + 2 * (row[:, 0] != row[:, 1])
    couplings = {
        name: checks.real_array(name, value, ()) * (kinds == kind)
        for kind, (name, value) in enumerate({"jx": jx, "jy": jy, "jz": jz}.items())
    }
    return _diagonal_model(edges, None, couplings, {"hx": hx, "hy": hy, "hz": hz}).with_beta(beta)


def power_law(
    num_qubits: int,
    alpha: float,
    coupling: float = 1.0,
    transverse: ArrayLike = 1.0,
    longitudinal: ArrayLike = 0.0,
    *,
    periodic: bool = False,
    beta: float = 1.0,
) -> QBM:
    """Build the Ising chain of an ion trap, whose couplings fall as a power of the distance.

        H = -sum_{i<j} coupling / |i - j|^alpha Z_i Z_j - sum_i (transverse X_i + longitudinal Z_i)

    Args:
        num_qubits: The length of the chain.
        alpha: The power, 0 or more.
        coupling: That of nearest neighbours. Positive is ferromagnetic.
        transverse: The X field: one number, or one for each qubit.
        longitudinal: The Z field, likewise.
        periodic: Whether to take each distance the shorter way round a ring.
        beta: The inverse temperature.

    Returns:
        The model, with K = -beta H and an edge for every pair.
    """
    checks.choice("periodic", periodic, (True, False))
    edges = complete(num_qubits)
    distances = edges[:, 1] - edges[:, 0]
    if periodic:
        distances = np.minimum(distances, num_qubits - distances)
    decay = distances ** -float(checks.non_negative("alpha", alpha))
    couplings = checks.real_array("coupling", coupling, ()) * decay
    return transverse_ising(
        edges, couplings, transverse, longitudinal, beta=beta, num_qubits=num_qubits
    )


def boltzmann_machine(h: ArrayLike, w: ArrayLike, *, beta: float = 1.0) -> QBM:
    """Build a classical Ising model from its fields and its matrix of couplings.

        H = -sum_i h[i] Z_i - sum_{i<j} w[i, j] Z_i Z_j

    Args:
        h: The fields, shape (n,).
        w: The couplings, shape (n, n), with a zero diagonal. The matrix is either symmetric or
            filled on one side only.
        beta: The inverse temperature.

    Returns:
        The model, with K = -beta H and an edge for each coupling that is not zero.

    Raises:
        ValueError: If `w` has the wrong shape, a diagonal entry, or two sides that differ.
    """
    fields = checks.real_array("h", h, (None,))
    matrix = checks.real_array("w", w, (len(fields), len(fields)))
    if matrix.diagonal().any():
        raise ValueError("w must have a zero diagonal, because Z_i Z_i is a constant")
    upper = np.triu(matrix)
    lower = np.triu(matrix.T)
    if upper.any() and lower.any() and not np.allclose(upper, lower, rtol=1e-12, atol=0):
        raise ValueError("w must be symmetric, or filled on one side of the diagonal only")
    triangle = upper if upper.any() else lower
    edges = np.argwhere(triangle)
    couplings = triangle[triangle != 0]
    return transverse_ising(edges, couplings, 0, fields, beta=beta, num_qubits=len(fields))
