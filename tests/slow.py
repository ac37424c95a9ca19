"""Plain versions that read like the formulas and share no code with the package."""

import json
from functools import reduce
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp
from scipy.optimize import root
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


def assert_same(estimate, truth, atol):
    for name in ("magnetization", "correlations", "log_partition", "entropy", "energy"):
        actual, expected = getattr(estimate, name), getattr(truth, name)
        np.testing.assert_allclose(actual, expected, atol=atol, rtol=atol, err_msg=name)
