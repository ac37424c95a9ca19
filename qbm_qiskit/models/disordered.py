"""Seeded random models."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core import QBM, read_graph
from .lattices import complete
from .standard import transverse_ising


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
