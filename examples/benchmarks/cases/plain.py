"""What a user would write with NumPy, SciPy and Qiskit. It shares no code with the package.

As a script, it takes a JSON file of terms and some betas, and prints the energy at each.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from qiskit.quantum_info import DensityMatrix, PauliList, SparsePauliOp


def spectrum(H: SparsePauliOp) -> tuple[np.ndarray, np.ndarray]:
    matrix = H.to_matrix()
    return np.linalg.eigh(matrix if matrix.imag.any() else matrix.real)


def chances_of(levels: np.ndarray, beta: float = 1.0) -> np.ndarray:
    weights = np.exp(-beta * (levels - levels[0]))
    return weights / weights.sum()


def thermal(H: SparsePauliOp, beta: float = 1.0) -> tuple[np.ndarray, float]:
    """Return rho and psi."""
    levels, vectors = spectrum(H)
    chances = chances_of(levels, beta)
    return (vectors * chances) @ vectors.conj().T, -beta * levels[0] - np.log(chances[0])


def means(rho: np.ndarray, paulis: PauliList) -> np.ndarray:
    state = DensityMatrix(rho)
    return np.array([state.expectation_value(pauli).real for pauli in paulis])


def thermal_means(H: SparsePauliOp, beta: float = 1.0) -> np.ndarray:
    return means(thermal(H, beta)[0], H.paulis)


def energy(H: SparsePauliOp) -> float:
    """Return it from the mean of every term."""
    return thermal_means(H) @ H.coeffs.real


def curve(H: SparsePauliOp, betas: Any) -> np.ndarray:
    """Return the energy at each beta, from the mean of every term."""
    levels, vectors = spectrum(H)
    terms = H.paulis.to_matrix(sparse=True)
    by_level = np.array([(vectors.conj() * (term @ vectors)).sum(axis=0).real for term in terms])
    return np.array([H.coeffs.real @ by_level @ chances_of(levels, beta) for beta in betas])


def bkm(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    return q * scipy.special.exprel(np.log(p / q))


def bures(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    return 2 * bkm(p, q) ** 2 / (p + q)


def wigner_yanase(p: np.ndarray, q: np.ndarray) -> np.ndarray:
    return (2 * bkm(p, q) / (np.sqrt(p) + np.sqrt(q))) ** 2


def metric(H: SparsePauliOp, paulis: PauliList, kernel: Callable[..., np.ndarray] = bkm) -> Any:
    levels, vectors = spectrum(H)
    p = chances_of(levels)
    terms = np.array([vectors.conj().T @ (term @ vectors) for term in paulis.to_matrix(True)])
    mean = np.einsum("kaa,a->k", terms, p).real
    rows = (terms * np.sqrt(kernel(p[:, None], p))).reshape(len(terms), -1)
    return (rows @ rows.conj().T).real - np.outer(mean, mean)


def metric_product(H: SparsePauliOp, push: SparsePauliOp) -> np.ndarray:
    """Return how the means of the terms of `push` move when it is added to K."""
    levels, vectors = spectrum(H)
    p = chances_of(levels)
    turned = vectors.conj().T @ push.to_matrix() @ vectors
    turned -= np.eye(len(p)) * (turned.diagonal() @ p)
    return means(vectors @ (turned * bkm(p[:, None], p)) @ vectors.conj().T, push.paulis)


def minimum(loss: Callable[[np.ndarray], tuple[float, np.ndarray]], size: int) -> np.ndarray:
    options = {"gtol": 1e-7, "ftol": 0}
    start = np.zeros(size)
    return scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x


def fit(paulis: PauliList, target: np.ndarray) -> np.ndarray:
    """Return the coefficients in K that give these means."""

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        rho, psi = thermal(SparsePauliOp(paulis, -theta))
        return psi - theta @ target, means(rho, paulis) - target

    return minimum(loss, len(paulis))


def ising_score(bits: np.ndarray) -> float:
    """Fit fields and all couplings to the rows, and return their mean log-likelihood."""
    n = bits.shape[1]
    first, second = np.triu_indices(n, 1)

    def features(rows: np.ndarray) -> np.ndarray:
        spins = 1 - 2.0 * rows
        return np.hstack([spins, spins[:, first] * spins[:, second]])

    target = features(bits).mean(axis=0)
    listed = features(np.arange(2**n)[:, None] >> np.arange(n) & 1)

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        logs = listed @ theta
        psi = scipy.special.logsumexp(logs)
        return psi - theta @ target, np.exp(logs - psi) @ listed - target

    return -loss(minimum(loss, len(target)))[0]


def coupling_matrix(n: int, edges: np.ndarray, w: np.ndarray) -> Any:
    """Return the symmetric matrix of shape (3n, 3n)."""
    rows = 3 * edges[:, 0, None, None] + np.arange(3)[:, None] + np.zeros(3, int)
    columns = 3 * edges[:, 1, None, None] + np.arange(3) + np.zeros((3, 1), int)
    half = scipy.sparse.csr_array((w.ravel(), (rows.ravel(), columns.ravel())), (3 * n, 3 * n))
    return half + half.T


def mean_field(h: np.ndarray, edges: np.ndarray, w: np.ndarray, start: Any = 0) -> np.ndarray:
    """Iterate m = tanh(b) with damping, where the model is warm enough for that to converge."""
    matrix = coupling_matrix(len(h), edges, w)
    m = np.zeros_like(h) + start
    while True:
        b = h + (matrix @ m.ravel()).reshape(-1, 3)
        size = np.linalg.norm(b, axis=1, keepdims=True) + 1e-300
        step = b * np.tanh(size) / size - m
        if np.abs(step).max() < 1e-10:
            return m
        m += 0.7 * step


def gibbs_on_a_square(h: np.ndarray, couplings: Any, sweeps: int, chains: int) -> np.ndarray:
    """Return each <Z> of an open square lattice, by updating the two colours in turn."""
    rng = np.random.default_rng(0)
    side = round(len(h) ** 0.5)
    colour = np.indices((side, side)).sum(axis=0).ravel() % 2
    halves = [(own, couplings[own]) for own in map(np.flatnonzero, (colour, 1 - colour))]
    spins = rng.choice([-1.0, 1.0], (len(h), chains))
    total = np.zeros(len(h))
    for sweep in range(-sweeps // 2, sweeps):
        for own, rows in halves:
            mean = np.tanh(h[own, None] + rows @ spins)
            spins[own] = np.sign(mean - rng.uniform(-1, 1, mean.shape))
        total += (sweep >= 0) * spins.mean(axis=1)
    return total / sweeps


if __name__ == "__main__":
    terms = json.loads(Path(sys.argv[1]).read_text())
    print(*curve(SparsePauliOp.from_list(terms.items()), map(float, sys.argv[2:])))
