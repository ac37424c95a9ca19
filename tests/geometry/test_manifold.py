"""Coordinates, divergences and projections."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import DensityMatrix, Statevector, random_density_matrix
from scipy.linalg import logm
from scipy.special import rel_entr

import qbm_qiskit as qq
from qbm_qiskit import geometry as geo
from qbm_qiskit import models

import slow

D = geo.relative_entropy
seeds = pytest.mark.parametrize("seed", range(3))


def draw(seed, beta=0.8):
    return models.random_generic([(0, 1), (1, 2), (0, 2), (2, 3)], beta=beta, seed=seed)


@seeds
def test_coordinates_and_potentials_are_dual(seed):
    model, truth = draw(seed), slow.thermal(draw(seed))
    theta, eta = geo.natural_coordinates(model), geo.expectation_coordinates(model)
    assert_allclose(eta, np.append(truth.magnetization, truth.correlations), atol=1e-12)
    assert geo.potential(model) + geo.dual_potential(model) == pytest.approx(theta @ eta, abs=1e-11)
    assert geo.mixed_potential(model) == pytest.approx(
        -slow.legendre(truth.magnetization, model.edges, model.w), abs=1e-9
    )
    backwards = geo.from_expectations(
        truth.magnetization, model.edges[::-1, ::-1], truth.correlations[::-1].swapaxes(1, 2)
    )
    for found in (backwards, geo.from_mixed(truth.magnetization, model.edges, model.w)):
        assert_allclose(geo.natural_coordinates(found), theta, atol=1e-9)


@pytest.mark.parametrize(
    ("m", "edges", "correlations"),
    [
        ([[0.8, 0, 0.8]], [], []),
        ([[0, 0, 1]], [], []),
        (np.zeros((2, 3)), [(0, 1)], [0.5 * np.eye(3)]),
        (np.zeros((3, 3)), [(0, 1), (1, 2)], [-0.7 * np.eye(3)] * 2),
    ],
    ids=["too long", "pure", "no pair", "each pair exists, but not both"],
)
def test_expectations_that_no_state_has(m, edges, correlations):
    with pytest.raises(ValueError, match="no state"):
        geo.from_expectations(m, edges, correlations)


@seeds
def test_pythagoras_across_the_foliations(seed):
    a, b = draw(seed), draw(seed + 10)
    corner = geo.from_mixed(slow.thermal(a).magnetization, b.edges, b.w)
    assert D(a, b) == pytest.approx(D(a, corner) + D(corner, b), abs=1e-9)


@seeds
@pytest.mark.parametrize("edges", [None, [(1, 0), (1, 3)]])
def test_the_m_projection_keeps_its_expectations(seed, edges):
    model = draw(seed)
    shadow, other = (
        geo.m_projection(model, edges),
        models.random_generic(edges or [], seed=9, num_qubits=4),
    )
    assert shadow.edges.tolist() == ([[0, 1], [1, 3]] if edges else [])
    assert_allclose(
        slow.thermal(shadow).magnetization, slow.thermal(model).magnetization, atol=1e-9
    )
    assert D(model, other) == pytest.approx(D(model, shadow) + D(shadow, other), abs=1e-9)


@seeds
def test_the_e_projection_is_mean_field_and_improves_with_edges(seed):
    model = draw(seed, beta=1.5)
    gap = slow.thermal(model).log_partition - qq.solve(model, "mean-field").log_partition
    assert D(geo.e_projection(model), model) == pytest.approx(gap, abs=1e-9)
    shadow = geo.e_projection(model, [(0, 1), (2, 3)])
    assert 0 < D(shadow, model) < gap
    # The e-geodesic to the model meets the subgraph's models at right angles.
    other = geo.m_geodesic(shadow, models.random_generic(shadow.edges, seed=4), 1e-4)
    assert D(other, model) == pytest.approx(D(other, shadow) + D(shadow, model), abs=1e-7)
    assert_allclose(geo.e_projection(model, model.edges).w, model.w, atol=1e-9)


def test_geodesics_are_straight_in_their_own_coordinates():
    a, b = (
        models.random_generic([(0, 1)], seed=0, num_qubits=3),
        models.random_generic([(1, 2)], seed=1),
    )
    ends = [geo.e_geodesic(a, b, t) for t in (0, 1)]
    assert_allclose(geo.e_geodesic(a, b, 0.25).w, [0.75 * a.w[0], 0.25 * b.w[0]])
    expected = np.array([0.75, 0.25]) @ list(map(geo.expectation_coordinates, ends))
    assert_allclose(geo.expectation_coordinates(geo.m_geodesic(a, b, 0.25)), expected, atol=1e-10)


def test_relative_entropy_of_matrices():
    model, matrix = draw(0), random_density_matrix(16, seed=0)
    rho = slow.thermal(model).rho
    assert D(matrix, model) == pytest.approx(
        np.trace(matrix.data @ (logm(matrix.data) - logm(rho))).real, abs=1e-9
    )
    assert D(model, matrix) == pytest.approx(
        np.trace(rho @ (logm(rho) - logm(matrix.data))).real, abs=1e-9
    )
    assert D(model, Statevector.from_label("0000")) == np.inf
    assert D(Statevector.from_label("0"), DensityMatrix(np.diag([0.25, 0.75]))) == pytest.approx(
        np.log(4)
    )
    with pytest.raises(ValueError, match="no state"):
        D(DensityMatrix(np.eye(16)), model)


def test_relative_entropy_when_cold_and_large():
    up, down = (models.transverse_ising([(0, 1)], 1, 0, field, beta=1e4) for field in (1, -1))
    assert D(up, down) == pytest.approx(4e4, rel=1e-12)
    assert D(draw(0, 1e5), draw(0, 2e5)) < 1e-9
    h = np.random.default_rng(0).normal(size=(2, 3, 3)) * [[0], [1], [400]]
    small = D(qq.thermal_state(qq.QBM(h[0], [], [])), qq.QBM(h[1], [], []))
    assert D(*(qq.QBM(np.tile(x, (100_000, 1)), [], []) for x in h)) == pytest.approx(
        100_000 * small, rel=1e-10
    )


@pytest.mark.parametrize("n", [4, 12])
def test_classical_models_give_kullback_leibler(n):
    rng, spins = np.random.default_rng(n), 1 - 2 * (np.arange(2**n)[:, None] >> np.arange(n) & 1)
    draws = [(rng.normal(size=n), np.triu(rng.normal(0, 0.3, (n, n)), k)) for k in (1, 2)]
    p, q = (np.exp(spins @ h + np.einsum("xi,ij,xj->x", spins, w, spins)) for h, w in draws)
    expected = rel_entr(p / p.sum(), q / q.sum()).sum()
    assert D(*(models.boltzmann_machine(*pair) for pair in draws)) == pytest.approx(
        expected, abs=1e-9
    )


def test_long_terms_are_coordinates_like_any_other():
    model = qq.QBM.from_hamiltonian(slow.random_operator(4, 6, seed=0, weights=(2, 3, 4)))
    theta = geo.natural_coordinates(model)
    step = 1e-5 * np.random.default_rng(0).normal(size=len(theta))
    ahead, behind = (
        geo.from_natural(theta + sign * step, 4, model.edges, model.long_terms.strings)
        for sign in (1, -1)
    )
    change = geo.expectation_coordinates(ahead) - geo.expectation_coordinates(behind)
    assert_allclose(geo.bkm_metric(model) @ step, change / 2, atol=1e-12)
    truth = qq.solve(model)
    assert_allclose(qq.solve(geo.m_projection(model)).magnetization, truth.magnetization)
    gap = truth.log_partition - qq.solve(model, "mean-field").log_partition
    assert geo.relative_entropy(geo.e_projection(model), model) == pytest.approx(gap)
