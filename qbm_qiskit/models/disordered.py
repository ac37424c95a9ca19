"""Seeded random models."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from ..core import QBM, GraphLike, read_graph
from .lattices import complete
from .standard import transverse_ising


def random_generic(
    graph: GraphLike, *, beta: float = 1.0, seed: int | None = None, num_qubits: int | None = None
) -> QBM:
    """Draw a model with every one- and two-qubit Pauli term on a graph.

        H = -sum_i sum_s h[i, s] σ_i^s - sum_ij sum_st w[ij, s, t] σ_i^s σ_j^t

    where s and t run over X, Y and Z. All coefficients are normal with mean 0. The fields have
    variance 1/3 and the couplings 1/(3 z), where z is the graph's mean degree.

    Args:
        graph: An edge list, a `CouplingMap` or a rustworkx graph.
        beta: The inverse temperature.
        seed: Seeds the draws.
        num_qubits: The size, if there are qubits beyond those of the graph.

    Returns:
        The model, with K = -beta H.
    """
    n, edges = read_graph(graph, num_qubits)
    rng = np.random.default_rng(seed)
    h = rng.normal(0, math.sqrt(1 / 3), (n, 3))
    w = rng.normal(0, math.sqrt(n / (6 * max(len(edges), 1))), (len(edges), 3, 3))
    return QBM(h, edges, w).with_beta(beta)


def random_transverse_ising(
    graph: GraphLike, *, beta: float = 1.0, seed: int | None = None, num_qubits: int | None = None
) -> QBM:
    """Draw a transverse-field Ising model with random couplings and longitudinal fields.

        H = -sum_ij J_ij Z_i Z_j - sum_i X_i - sum_i h_i Z_i

    J and h are normal with mean 0. h has variance 0.09, and J has 1/z, where z is the graph's
    mean degree.

    Args:
        graph: An edge list, a `CouplingMap` or a rustworkx graph.
        beta: The inverse temperature.
        seed: Seeds the draws.
        num_qubits: The size, if there are qubits beyond those of the graph.

    Returns:
        The model, with K = -beta H.
    """
    n, edges = read_graph(graph, num_qubits)
    rng = np.random.default_rng(seed)
    longitudinal = rng.normal(0, 0.3, n)
    coupling = rng.normal(0, math.sqrt(n / (2 * max(len(edges), 1))), len(edges))
    return transverse_ising(edges, coupling, 1.0, longitudinal, beta=beta, num_qubits=n)


def sherrington_kirkpatrick(
    num_qubits: int, transverse: ArrayLike = 1.0, *, beta: float = 1.0, seed: int | None = None
) -> QBM:
    """Draw the Ising spin glass on all pairs of n qubits, in a transverse field.

        H = -sum_{i<j} J_ij Z_i Z_j - sum_i transverse X_i

    J is normal with mean 0 and variance 1/n. See Sherrington and Kirkpatrick (1975),
    doi:10.1103/PhysRevLett.35.1792.

    Args:
        num_qubits: The size n.
        transverse: The X field: one number, or one for each qubit. 0 gives the classical model.
        beta: The inverse temperature.
        seed: Seeds the couplings.

    Returns:
        The model, with K = -beta H.
    """
    edges = complete(num_qubits)
    coupling = np.random.default_rng(seed).normal(0, num_qubits**-0.5, len(edges))
    return transverse_ising(edges, coupling, transverse, beta=beta)


def edwards_anderson(
    graph: GraphLike,
    transverse: ArrayLike = 1.0,
    *,
    bimodal: bool = False,
    beta: float = 1.0,
    seed: int | None = None,
    num_qubits: int | None = None,
) -> QBM:
    """Draw the Ising spin glass on a graph, in a transverse field.

        H = -sum_ij J_ij Z_i Z_j - sum_i transverse X_i

    See Edwards and Anderson (1975), doi:10.1088/0305-4608/5/5/017.

    Args:
        graph: An edge list, a `CouplingMap` or a rustworkx graph.
        transverse: The X field: one number, or one for each qubit. 0 gives the classical model.
        bimodal: Whether J is +1 or -1 with equal probability, in place of standard normal.
        beta: The inverse temperature.
        seed: Seeds the couplings.
        num_qubits: The size, if there are qubits beyond those of the graph.

    Returns:
        The model, with K = -beta H.
    """
    n, edges = read_graph(graph, num_qubits)
    coupling = np.random.default_rng(seed).normal(size=len(edges))
    if bimodal:
        coupling = np.sign(coupling)
    return transverse_ising(edges, coupling, transverse, beta=beta, num_qubits=n)
