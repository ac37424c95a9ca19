"""Information geometry."""

from __future__ import annotations

import numpy as np
from qiskit.quantum_info import SparsePauliOp

import qbm_qiskit as qq
from qbm_qiskit import geometry, models

import peers
from . import plain
from .case import Inputs, Race, case


def exponent(model: qq.QBM) -> SparsePauliOp:
    """Return K, with a term for each natural coordinate in their order."""
    n, edges = model.num_qubits, model.edges.tolist()
    terms = [("XYZ"[s], [i], value) for (i, s), value in np.ndenumerate(model.h)]
    terms += [("XYZ"[s] + "XYZ"[t], edges[e], x) for (e, s, t), x in np.ndenumerate(model.w)]
    return SparsePauliOp.from_sparse_list(terms, n)


@case("coordinates, potentials", "chain of {}", 3, 4, 9)
def coordinates(n: int, inputs: Inputs) -> Race:
    model = inputs.chain(n)
    K = exponent(model)

    def ours() -> np.ndarray:
        again = geometry.from_natural(geometry.natural_coordinates(model), n, model.edges)
        potentials = geometry.potential, geometry.dual_potential, geometry.mixed_potential
        return np.append(geometry.expectation_coordinates(again), [f(again) for f in potentials])

    def by_numpy() -> np.ndarray:
        rho, psi = plain.thermal(-K)
        eta = plain.means(rho, K.paulis)
        products = K.coeffs.real * eta
        return np.append(eta, [psi, products.sum() - psi, products[: 3 * n].sum() - psi])

    return Race(ours, {"NumPy": by_numpy})


@case("`relative_entropy`", "chain of {}", 3, 4, 9)
def relative_entropy(n: int, inputs: Inputs) -> Race:
    first, second = inputs.chain(n), inputs.chain(n)
    A, B = first.to_hamiltonian(), second.to_hamiltonian()

    def by_numpy() -> float:
        rho, psi = plain.thermal(A)
        other_psi = np.logaddexp.reduce(-np.linalg.eigvalsh(B.to_matrix()))
        return np.vdot((B - A).to_matrix(), rho).real - psi + other_psi

    return Race(lambda: geometry.relative_entropy(first, second), {"NumPy": by_numpy})


@case("`bkm_metric`", "{} coupled Ising qubits", 3, 4, 8)
def bkm_metric(n: int, inputs: Inputs) -> Race:
    model = inputs.ising(models.complete(n))
    H, used = model.to_hamiltonian(), model.parameters != 0
    others = {"NumPy": lambda: plain.metric(H, H.paulis)}
    if inputs.has("qbm"):
        from qbm.backends.dense import DenseBackend

        family, theta = peers.qbmkit_model(model)
        others["qbmkit"] = lambda: DenseBackend().thermal_state(family, theta).metric()
    return Race(lambda: geometry.bkm_metric(model, used), others)


@case("three other metrics", "chain of {}", 2, 3, 7)
def other_metrics(n: int, inputs: Inputs) -> Race:
    model = inputs.chain(n)
    K, kernels = exponent(model), (plain.bures, plain.wigner_yanase, plain.bkm)
    return Race(
        lambda: [
            geometry.bures_metric(model),
            geometry.wigner_yanase_metric(model),
            geometry.alpha_z_metric(model, 1),
        ],
        {"NumPy": lambda: [plain.metric(-K, K.paulis, kernel) for kernel in kernels]},
    )


@case("`bkm_metric_product`", "chain of {}", 3, 4, 9)
def metric_product(n: int, inputs: Inputs) -> Race:
    model, push = inputs.chain(n), inputs.chain(n)
    K, V = exponent(model), exponent(push)
    return Race(
        lambda: geometry.bkm_metric_product(model, push.parameters),
        {"NumPy": lambda: plain.metric_product(-K, V)},
    )


@case("five third-order tensors", "chain of {}", 2, 3, 5)
def tensors(n: int, inputs: Inputs) -> Race:
    model = inputs.chain(n)
    K = exponent(model)
    return Race(
        lambda: [
            geometry.third_order_tensor(model),
            geometry.e_connection(model),
            geometry.m_connection(model),
            geometry.alpha_connection(model, 0.5),
            geometry.plefka_tensors(model.h / 4, model.edges),
        ],
        unit={"NumPy's metric": lambda: plain.metric(-K, K.paulis)},
    )


@case("`geometry.from_expectations`", "chain of {}", 2, 3, 7)
def inversion(n: int, inputs: Inputs) -> Race:
    model = inputs.chain(n, 0.5)
    K = exponent(model)
    eta = plain.thermal_means(-K)
    m, correlations = eta[: 3 * n].reshape(n, 3), eta[3 * n :].reshape(-1, 3, 3)
    return Race(
        lambda: geometry.from_expectations(m, model.edges, correlations).parameters,
        {"SciPy": lambda: plain.fit(K.paulis, eta)},
        tolerance=1e-5,
    )


@case("projections, geodesics", "chain of {}", 2, 3, 6)
def projections(n: int, inputs: Inputs) -> Race:
    model, other = inputs.chain(n, 0.5), inputs.chain(n, 0.5)
    K = exponent(model)
    eta = plain.thermal_means(-K)
    return Race(
        lambda: [
            geometry.m_projection(model, model.edges[1:]),
            geometry.e_projection(model, model.edges[1:]),
            geometry.m_geodesic(model, other, 0.5),
            geometry.e_geodesic(model, other, 0.5),
            geometry.from_mixed(eta[: 3 * n].reshape(n, 3), other.edges, other.w),
        ],
        unit={"SciPy's fit": lambda: plain.fit(K.paulis, eta)},
    )
