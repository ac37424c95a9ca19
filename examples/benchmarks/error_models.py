"""Seeded models of up to 14 qubits, of the kinds on which a stated error is most likely to fail."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import special
from scipy.spatial.transform import Rotation

import qbm_qiskit as qq
from qbm_qiskit import models as M

Rng = np.random.Generator


def _between(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _graph(rng: Rng, most: int, kinds: str = "chain ring ladder grid torus tree") -> np.ndarray:
    n = int(rng.integers(6, most + 1))
    graphs = {
        "chain": lambda: M.chain(n),
        "ring": lambda: M.chain(n, periodic=True),
        "ladder": lambda: M.lattice(2, n // 2),
        "grid": lambda: M.lattice(3, n // 3),
        "torus": lambda: M.lattice(3, n // 3, periodic=True),
        "tree": lambda: np.array([(rng.integers(child), child) for child in range(1, n)]),
        "triangular": lambda: M.triangular(3, n // 3),
        "complete": lambda: M.complete(min(n, 9)),
    }
    return graphs[rng.choice(kinds.split())]()


def _size(edges: np.ndarray) -> int:
    return int(edges.max()) + 1


def weak_links(rng: Rng, most: int) -> qq.QBM:
    """Stiff segments that are barely tied to each other."""
    edges = _graph(rng, most, "chain ring ladder tree")
    is_weak = np.arange(1, len(edges) + 1) % rng.integers(2, 7) == 0
    j = np.where(is_weak, _between(rng, 1e-3, 0.1), 1) * rng.choice([1, 1, -1])
    field = rng.choice([0, _between(rng, 1e-3, 0.5)])
    if rng.random() < 0.6:
        return M.transverse_ising(edges, j, _between(rng, 0.1, 1.5), field)
    return M.xyz(edges, j, j, j * rng.choice([0, 1, 2]), hz=field)


def saturated(rng: Rng, most: int) -> qq.QBM:
    """XXZ magnets near the field that polarises them."""
    edges = _graph(rng, most)
    jz = rng.choice([-1, 0, 0.5, 1, 1.5])
    degree = 2 * len(edges) / _size(edges)
    field = max(degree * (1 - jz), 0) * rng.uniform(0.85, 1.15) + _between(rng, 0.01, 1)
    return M.xyz(edges, 1, 1, jz, hz=field)


def frozen(rng: Rng, most: int) -> qq.QBM:
    """Ising magnets and glasses with little or no tunnelling."""
    edges = _graph(rng, most, "chain ring ladder grid torus triangular complete")
    j = [1, -1, rng.choice([-1, 1], len(edges)), rng.normal(size=len(edges))][rng.integers(4)]
    fields = [0, _between(rng, 0.01, 2), rng.normal(0, 0.5, _size(edges))][rng.integers(3)]
    return M.transverse_ising(edges, j, rng.choice([0, _between(rng, 0.02, 0.6)]), fields)


def blocks(sizes: list[int], penalty: float, gains: list[float]) -> qq.QBM:
    """A QUBO whose bits each gain by being on, but pay for any that is on in another block."""
    block = np.repeat(range(len(sizes)), sizes)
    return M.from_qubo(
        penalty * np.triu(block[:, None] != block, 1) - np.diag(np.take(gains, block))
    )


def penalty_qubos(rng: Rng, most: int) -> qq.QBM:
    """Blocks that exclude each other, a fixed number of ones, or independent sets."""
    n = int(rng.integers(6, most + 1))
    penalty = _between(rng, 1, 10)
    if rng.random() < 0.4:
        sizes = 1 + rng.multinomial(n - 3, rng.dirichlet(np.ones(3)))
        return blocks(sizes.tolist(), penalty, (rng.uniform(3, 4, 3) / sizes).tolist())
    gains = np.diag(rng.uniform(0.5, 1.5, n))
    if rng.random() < 0.5:
        return M.from_qubo(penalty * (1 - 2 * rng.integers(1, 4) * np.eye(n)) - gains)
    return M.from_qubo(penalty * np.triu(rng.random((n, n)) < 0.3, 1) - gains)


def near_degenerate(rng: Rng, most: int) -> qq.QBM:
    """Many ground states, which a small term barely splits."""
    small = _between(rng, 1e-3, 0.1)
    kind = rng.integers(4)
    if kind == 0:
        ring = M.chain(2 * int(rng.integers(3, (most + 1) // 2)) + 1, periodic=True)
        return M.transverse_ising(ring, -1 + small * rng.normal(size=len(ring)), 3 * small)
    if kind == 1:
        return M.xyz(_graph(rng, most), hz=small)
    if kind == 2:
        return M.xyz(_graph(rng, most, "ring triangular"), -1, -1, -1 - small, hz=small)
    edges = _graph(rng, most)
    fields = rng.uniform(0.1, 0.6) * np.sign(np.arange(_size(edges)) - _size(edges) / 2 + 0.25)
    return M.transverse_ising(edges, 1, 3 * small, fields + small)


def critical(rng: Rng, most: int) -> qq.QBM:
    """Gapless chains, and Ising lattices near their critical field."""
    if rng.random() < 0.4:
        jz = rng.uniform(-1, 1)
        return M.xyz(_graph(rng, most, "chain ring"), 1, 1, jz, hz=rng.choice([0, 1 - jz]))
    edges = _graph(rng, most)
    field = (2 * len(edges) / _size(edges) - 1) * rng.uniform(0.9, 1.2)
    return M.transverse_ising(edges, 1, field, rng.choice([0, 0.02]))


def disordered(rng: Rng, most: int) -> qq.QBM:
    """Random fields and couplings, with no structure at all."""
    draw = [M.random_generic, M.random_transverse_ising][rng.integers(2)]
    edges = _graph(rng, min(most, 11), "chain ring ladder grid triangular complete")
    return draw(edges, seed=int(rng.integers(2**31)))


FAMILIES: tuple[Callable[[Rng, int], qq.QBM], ...] = (
    weak_links,
    saturated,
    frozen,
    penalty_qubos,
    near_degenerate,
    critical,
    disordered,
)


def drawn(number: int, seed: int = 0, most: int = 14) -> tuple[str, qq.QBM, np.ndarray | None]:
    """Return a family's name, one of its models, and rotations to disguise every third one with."""
    rng = np.random.default_rng([seed, number])
    family = FAMILIES[number % len(FAMILIES)]
    # The largest sizes take most of the time, so they are drawn less often.
    model = family(rng, most if rng.random() < 0.25 else min(most, 11))
    model = model.with_beta(_between(rng, 0.05, 30))
    turns = Rotation.random(model.num_qubits, rng=rng).as_matrix()
    return family.__name__.replace("_", " "), model, turns if number % 3 == 2 else None


def large_qubo(number: int, seed: int = 0) -> tuple[qq.QBM, float, float]:
    """Return `blocks` of 50 to 100 bits, with the energy and psi that counting the ones gives."""
    rng = np.random.default_rng([seed, number])
    count = int(rng.integers(2, 5))
    sizes = 3 + rng.multinomial(rng.integers(50, 101) - 3 * count, rng.dirichlet(np.ones(count)))
    gains = rng.uniform(30, 40, count) / sizes
    penalty, beta = _between(rng, 2, 10), _between(rng, 0.3, 10)
    ones = np.indices(sizes + 1).reshape(count, -1).T
    energies = penalty * (ones.sum(axis=1) ** 2 - (ones**2).sum(axis=1)) / 2 - ones @ gains
    logs = np.log(special.binom(sizes, ones)).sum(axis=1) - beta * energies
    model = blocks(sizes.tolist(), penalty, gains.tolist()).with_beta(beta)
    return model, float(special.softmax(logs) @ energies), float(special.logsumexp(logs))
