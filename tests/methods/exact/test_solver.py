import numpy as np
import pytest
from numpy.testing import assert_allclose

import qbm_qiskit as qq
from qbm_qiskit import models

import slow

RNG = np.random.default_rng(0)
RING = models.chain(6, periodic=True)
MODELS = {
    "generic": models.random_generic(models.complete(6), seed=1),
    "real": models.random_transverse_ising(RING, seed=1),
    "X parity": models.transverse_ising(RING, RNG.normal(size=6), 0.7),
    "real after a rotation": models.xyz(RING, 1, 0.3, -0.5, hy=0.4, hx=0.2),
    "total Z": models.xyz(RING, -1, -1, 0.5, hz=RNG.normal(size=6)),
    "total Y": models.xyz(RING, 1, 0.4, 1),
    "total Z, complex": qq.QBM(
        np.zeros((6, 3)), RING, [[[1, 0.6, 0], [-0.6, 1, 0], [0, 0, 0.3]]] * 6
    ),
    "one quantum spin": models.transverse_ising(RING, 1, [1, 0, 0, 0, 0, 0], 0.2),
    "classical": models.transverse_ising(RING, RNG.normal(size=6), 0, RNG.normal(size=6)),
    "classical in Y": models.xyz(RING, 0, -1, 0, hy=0.3),
    "parts": models.xyz([(0, 5), (1, 2), (2, 4), (0, 1)], [1, 2, 1, 0], 0, 0, hx=0.2, hy=1),
}


@pytest.mark.parametrize("algorithm", ["chebyshev", "diagonalization"])
@pytest.mark.parametrize("name", MODELS)
def test_against_dense_diagonalization(name, algorithm):
    for beta in (1e-9, 1, 60):
        model = MODELS[name].with_beta(beta)
        estimate, truth = qq.solve(model, qq.Exact(algorithm=algorithm)), slow.thermal(model)
        truth.energy = truth.energy if beta >= 1 else estimate.energy
        slow.assert_same(estimate, truth, 1e-10)


@pytest.mark.parametrize("beta", [1, 8, 1e4])
def test_free_fermion_chain(beta):
    coupling, transverse = np.random.default_rng(1).uniform(0.5, 1.5, (2, 11))
    estimate = qq.solve(
        models.transverse_ising(models.chain(11), coupling[1:], transverse, beta=beta), "exact"
    )
    x, zz, psi = slow.free_fermions(coupling[1:], transverse, beta)
    assert_allclose(estimate.magnetization, np.outer(x, [1, 0, 0]), atol=1e-11)
    assert_allclose(estimate.correlations[:, 2, 2], zz, atol=1e-11)
    assert estimate.log_partition == pytest.approx(psi, rel=1e-13)


@pytest.mark.parametrize("n", [3, 7])
def test_equal_ground_states_keep_equal_weights_when_very_cold(n):
    estimate = qq.solve(models.xyz(models.chain(n), beta=1e14), "exact")
    assert_allclose(estimate.magnetization, 0, atol=1e-12)
    assert_allclose(
        estimate.correlations, np.broadcast_to(np.eye(3) / 3, (n - 1, 3, 3)), atol=1e-12
    )
    assert estimate.entropy == pytest.approx(np.log(n + 1))


@pytest.mark.long
def test_the_series_keeps_its_digits_when_very_cold():
    coupling, transverse = np.random.default_rng(1).uniform(0.5, 1.5, (2, 8))
    model = models.transverse_ising(models.chain(8), coupling[1:], transverse, beta=1e4)
    x, _, psi = slow.free_fermions(coupling[1:], transverse, 1e4)
    estimate = qq.Exact(algorithm="chebyshev").solve(model)
    assert_allclose(estimate.magnetization[:, 0], x, atol=1e-10, rtol=0)
    assert estimate.log_partition == pytest.approx(psi, rel=1e-14)


def test_classical_chain_of_22_against_its_closed_form():
    coupling = np.linspace(-2, 2, 21) + 0.05
    estimate = qq.solve(models.transverse_ising(models.chain(22), coupling, 0), "exact")
    assert estimate.details["algorithms"] == ["enumeration"]
    assert_allclose(estimate.correlations[:, 2, 2], np.tanh(coupling), atol=1e-12)
    assert estimate.log_partition == pytest.approx(np.log(2 * np.prod(2 * np.cosh(coupling))))


def test_many_small_parts():
    estimate = qq.solve(models.xyz(np.arange(20_000).reshape(-1, 2), hz=0.3), "exact")
    pair = slow.thermal(models.xyz([(0, 1)], hz=0.3))
    assert_allclose(estimate.magnetization[-2:], pair.magnetization, atol=1e-13)
    assert estimate.log_partition == pytest.approx(10_000 * pair.log_partition)


def test_reference_values():
    for model, entry in slow.reference_models():
        for name, value in entry["exact"].items():
            if name == "correlations":
                value = qq.QBM(model.h, entry["edges"], value).w  # Into sorted order.
            assert_allclose(getattr(qq.solve(model, "exact"), name), value, atol=1e-10)


def test_cold_hydrogen_has_the_published_ground_energy():
    assert qq.solve(slow.hydrogen(6, 1e3), "exact").energy == pytest.approx(
        -3.170861321033618, abs=1e-10
    )


@pytest.mark.parametrize(("n", "message"), [(40, "too many"), (25, "too many"), (19, "budget")])
def test_too_large_is_refused_and_names_another_method(n, message):
    with pytest.raises(qq.TooLargeError, match=f"{message}.*Plefka"):
        qq.solve(models.random_generic(models.chain(n), seed=0), "exact")
