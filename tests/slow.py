"""Plain versions that read like the formulas and share no code with the package."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from qiskit.quantum_info import SparseObservable, SparsePauliOp
from scipy.optimize import root
from scipy.spatial.transform import Rotation
from scipy.special import entr, logsumexp

import qbm_qiskit as qq

ROOT = Path(__file__).resolve().parents[1]
SIGMA = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def shared(name):
    """Return a file of the optional data folder beside the checkout, or skip the test."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"{name} is not available")
    return path


def reference_models():
    entries = json.loads(shared("reference/small_models.json").read_text())
    return [(qq.QBM(entry["h"], entry["edges"], entry["w"]), entry) for entry in entries]


def hydrogen(atoms, beta):
    path = shared(f"data/hydrogen/h{atoms:03}_chain_001_00.json")
    return qq.QBM.from_hamiltonian(qq.read_hamiltonian(path, "paired_hamiltonian"), beta)


def from_terms(terms, beta=1.0):
    return qq.QBM.from_hamiltonian(SparsePauliOp.from_list(terms), beta)


def rms(a, b=0):
    return np.sqrt(np.mean((np.asarray(a) - b) ** 2))


def pauli(n, letters):
    return reduce(
        np.kron, [SIGMA[letters[q]] if q in letters else np.eye(2) for q in range(n)][::-1]
    )


def operators(n, edges):
    """The operators of h.ravel() and w.ravel()."""
    sites = [pauli(n, {i: s}) for i in range(n) for s in range(3)]
    pairs = [pauli(n, {i: s, j: t}) for i, j in edges for s in range(3) for t in range(3)]
    return np.array(sites + pairs)


def thermal(model):
    n, basis = model.num_qubits, operators(model.num_qubits, model.edges)
    levels, vectors = np.linalg.eigh(np.tensordot(np.append(model.h, model.w), basis, 1))
    p = np.exp(levels - logsumexp(levels))
    rho = (vectors * p) @ vectors.conj().T
    values = np.einsum("kab,ba->k", basis, rho).real
    return SimpleNamespace(
        rho=rho,
        magnetization=values[: 3 * n].reshape(n, 3),
        correlations=values[3 * n :].reshape(-1, 3, 3),
        log_partition=logsumexp(levels) + model.offset,
        entropy=entr(p).sum(),
        energy=-(p @ levels + model.offset) / (model.beta or np.nan),
    )


def legendre(m, edges, w):
    """The exact G(m, w) = psi - h.m, at the h that gives m."""

    def state(h):
        return thermal(qq.QBM(h.reshape(-1, 3), edges, w))

    h = root(lambda h: (state(h).magnetization - m).ravel(), m.ravel(), tol=1e-13).x
    return state(h).log_partition - h @ m.ravel()


def free_fermions(coupling, transverse, beta):
    """<X>, <ZZ> and psi of the open transverse Ising chain."""
    u, s, vt = np.linalg.svd(beta * (np.diag(transverse) + np.diag(coupling, 1)))
    matrix = (u * np.tanh(s)) @ vt
    return np.diag(matrix), np.diag(matrix, 1), np.logaddexp(s, -s).sum()


class Counting(ThreadPoolExecutor):
    """Its tasks come as bytes, so they share no more with the caller than a process would."""

    tasks = 0

    def submit(self, *arguments):
        self.tasks += 1
        return super().submit(*arguments)


def assert_same(estimate, truth, atol):
    for name in ("magnetization", "correlations", "log_partition", "entropy", "energy"):
        actual, expected = getattr(estimate, name), getattr(truth, name)
        np.testing.assert_allclose(actual, expected, atol=atol, rtol=atol, err_msg=name)


def random_operator(n, count, seed, weights=(1, 2, 3, 4), scale=0.4):
    """A sum of random Pauli strings, with a field on every qubit."""
    rng = np.random.default_rng(seed)
    terms = [(axis, [q], rng.normal(0, 0.4)) for q in range(n) for axis in "XYZ"]
    for weight in rng.choice(weights, count):
        letters = "".join(rng.choice(list("XYZ"), weight))
        terms.append((letters, rng.permutation(n)[:weight].tolist(), rng.normal(0, scale)))
    return SparsePauliOp.from_sparse_list(terms, n)


def cluster_ising(n, beta):
    """H = -sum ZXZ + 0.5 sum YY - 0.3 sum X, on an open chain."""
    terms = [("ZXZ", [q, q + 1, q + 2], -1) for q in range(n - 2)]
    terms += [("YY", [q, q + 1], 0.5) for q in range(n - 1)]
    terms += [("X", [q], -0.3) for q in range(n)]
    return qq.QBM.from_hamiltonian(SparseObservable.from_sparse_list(terms, n), beta)


class Dense:
    """The thermal state of any Qiskit operator, from its matrix."""

    def __init__(self, H, beta):
        self.n = H.num_qubits
        self.beta = beta
        self.matrix = H.to_matrix()
        energies, vectors = np.linalg.eigh(self.matrix)
        self.log_partition = logsumexp(-beta * energies)
        p = np.exp(-beta * energies - self.log_partition)
        self.rho = (vectors * p) @ vectors.conj().T
        self.energy = p @ energies
        self.entropy = entr(p).sum()
        self.heat_capacity = beta**2 * p @ (energies - self.energy) ** 2
        self.magnetization = np.array(
            [[self.mean(pauli(self.n, {q: s})) for s in range(3)] for q in range(self.n)]
        )

    def mean(self, matrix):
        return np.sum(self.rho.T * matrix).real

    def moments(self, order):
        """The fields of `OrderMoments`, with the susceptibility by a finite difference."""
        weights = np.ones(self.n) if order.weights is None else order.weights
        axis = "XYZ".index(order.axis)
        M = sum(weight * pauli(self.n, {q: axis}) for q, weight in enumerate(weights)) / self.n
        powers = [self.mean(np.linalg.matrix_power(M, k)) for k in range(1, 5)]

        def mean_at(field):
            energies, vectors = np.linalg.eigh(self.matrix - field * self.n * M)
            p = np.exp(-self.beta * (energies - energies[0]))
            return p @ np.einsum("ka,ka->a", vectors.conj(), M @ vectors).real / p.sum()

        step = 1e-5 / max(self.beta, 1)
        slope = (mean_at(step) - mean_at(-step)) / (2 * step)
        return np.array([*powers, 1 - powers[3] / (3 * powers[1] ** 2), slope])


def turned(model, seed=0):
    """Rotate each qubit at random."""
    turns = Rotation.random(model.num_qubits, random_state=seed).as_matrix()
    i, j = model.edges.T
    h = np.einsum("ist,it->is", turns, model.h)
    return qq.QBM(h, model.edges, turns[i] @ model.w @ turns[j].swapaxes(1, 2))


def with_far_pairs(model, *pairs):
    return qq.QBM(model.h, [*model.edges, *pairs], [*model.w, *np.zeros((len(pairs), 3, 3))])


def assert_within_errors(estimate, truth, factor):
    """Each quantity's RMS distance is within so many times its stated RMS error."""
    stated = {"magnetization": estimate.error, **estimate.other_errors}
    for name in (
        "magnetization",
        "correlations",
        "energy",
        "log_partition",
        "entropy",
        "heat_capacity",
    ):
        value, true = getattr(estimate, name), getattr(truth, name)
        if value is not None and true is not None:
            assert rms(value, true) <= factor * rms(stated[name]) + 1e-10, name


def row_of(moments):
    """The six numbers of an `OrderMoments`, with NaN for None."""
    return np.array(list(vars(moments).values()), dtype=float)
