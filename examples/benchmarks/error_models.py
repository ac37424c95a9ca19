"""Models on which a local series goes wrong in each known way, and ordinary ones beside them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

import qbm_qiskit as qq
from qbm_qiskit import models as M

Family = Iterator[qq.QBM]


def _with_far_pairs(model: qq.QBM, distances: list[int]) -> qq.QBM:
    pairs = [(0, distance) for distance in distances]
    return qq.QBM(model.h, [*model.edges, *pairs], [*model.w, *np.zeros((len(pairs), 3, 3))])


def random_small(rng: np.random.Generator) -> Family:
    graphs = M.chain(9), M.lattice(3, 3), M.complete(7), M.lattice(2, 5)
    draws = M.random_generic, M.random_transverse_ising
    for graph, draw, beta in product(graphs, draws, (0.3, 0.7, 1.5, 4)):
        yield draw(graph, beta=beta, seed=int(rng.integers(2**31)))


def frustrated_quantum(rng: np.random.Generator) -> Family:
    ring = M.chain(12, periodic=True)
    zigzag = [*ring, *((site, (site + 2) % 12) for site in range(12))]
    graphs = M.triangular(3, 4), M.kagome(2, 2, periodic=True), M.complete(8), zigzag
    for graph, beta, field in product(graphs, (0.1, 0.4, 3), (0, 2)):
        yield M.xyz(graph, -1, -1, -1, hz=field, beta=_near(beta, rng))


def spin_waves(rng: np.random.Generator) -> Family:
    graphs = M.chain(14, periodic=True), M.lattice(3, 4, periodic=True)
    for graph, beta, field in product(graphs, (0.2, 1, 5, 40), (0, 0.02, 0.3)):
        yield M.xyz(graph, hz=field, beta=_near(beta, rng))
    for beta, field, jz in product((0.3, 2, 20), (0.5, 1.9, 2.1), (0, -0.7)):
        yield M.xyz(M.chain(14), 1, 1, jz, hz=field - 2 * jz, beta=_near(beta, rng))


def classical_ferromagnets(rng: np.random.Generator) -> Family:
    graphs = M.lattice(12, 12), M.honeycomb(8, 8), M.lattice(3, 80), M.heavy_hex(3, 3)
    for graph, beta, field in product(graphs, (0.12, 0.3, 0.45, 0.7, 1.5), (0, 0.005, 0.3)):
        yield M.transverse_ising(graph, 1, 0, field, beta=_near(beta, rng))


def classical_frustration(rng: np.random.Generator) -> Family:
    graphs = M.triangular(8, 8), M.kagome(5, 5), M.chain(25, periodic=True)
    for graph, beta, field in product(graphs, (0.15, 0.5, 2, 8), (0, 0.7)):
        yield M.transverse_ising(graph, -1, 0, field, beta=_near(beta, rng))
    for graph, beta, field in product((M.lattice(8, 8), M.heavy_hex(3, 3)), (0.3, 1, 3), (0, 0.2)):
        couplings = rng.choice([-1, 1], len(graph))
        yield M.transverse_ising(graph, couplings, 0, field, beta=_near(beta, rng))


def distant_pairs(rng: np.random.Generator) -> Family:
    for beta in (0.3, 1, 3):
        near = _near(beta, rng)
        yield _with_far_pairs(M.transverse_ising(M.chain(60), 1, 0, 0.01, beta=near), [4, 9, 30])
        yield _with_far_pairs(M.transverse_ising(M.chain(12), 1, 1.2, beta=near), [3, 6, 11])
        yield _with_far_pairs(M.transverse_ising(M.lattice(9, 9), 0.3, 0, beta=near), [3, 6, 40])


def large_quantum(rng: np.random.Generator) -> Family:
    """Their truth is sampled."""
    square = M.lattice(8, 8, periodic=True)
    for beta, field in product((0.2, 0.5, 2), (1.5, 3, 4.5)):
        yield M.transverse_ising(square, 1, field, 0.02, beta=_near(beta, rng))
    for beta, field in product((1, 5), (0.5, 1, 1.5)):
        yield M.transverse_ising(M.chain(60), 1, field, beta=_near(beta, rng))
    for beta in (0.15, 0.4, 1.5):
        near = _near(beta, rng)
        yield M.xyz(square, hz=0.05, beta=near)
        yield M.xyz(square, -1, -1, -1, hz=1, beta=near)
        yield M.xyz(M.chain(50), hz=0.1, beta=3 * near)
        yield M.transverse_ising(M.complete(20), 0.25, 2, 0.05, beta=near)
        yield M.edwards_anderson(M.lattice(6, 6), 1, beta=2 * near, seed=int(rng.integers(2**31)))


def _near(beta: float, rng: np.random.Generator) -> float:
    return beta * rng.uniform(0.8, 1.25)


FAMILIES = (
    random_small,
    frustrated_quantum,
    spin_waves,
    classical_ferromagnets,
    classical_frustration,
    distant_pairs,
    large_quantum,
)
