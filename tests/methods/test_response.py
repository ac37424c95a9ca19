import numpy as np
import pytest
from numpy.testing import assert_allclose

import qbm_qiskit as qq
from qbm_qiskit import models

import slow

MODEL = models.random_generic([(0, 1), (1, 2), (0, 2), (2, 3)], beta=0.25, seed=0)


@pytest.mark.parametrize(
    "method",
    [
        qq.MeanField(),
        qq.Plefka(2),
        qq.Plefka(3),
        qq.Plefka(constrain="coupled"),
        qq.Clusters(2),
        qq.Clusters(4),
        qq.LinkedClusters(3),
    ],
    ids=lambda method: method.name,
)
def test_susceptibility_is_the_derivative_of_m(method):
    push = np.zeros((4, 3))
    push[3] = [1e-3, -2e-3, 1.5e-3]
    ahead, behind = (
        method.solve(qq.QBM(MODEL.h + s * push, MODEL.edges, MODEL.w)).magnetization
        for s in (1, -1)
    )
    chi = qq.susceptibility(MODEL, method, [3], return_error=True)[0]
    tolerance = 1e-5 if isinstance(method, qq.LinkedClusters) else 1e-8
    assert_allclose(chi[:, :, 0] @ push[3], (ahead - behind) / 2, atol=tolerance)


@pytest.mark.parametrize("method", [qq.Clusters(2), qq.Clusters(3), qq.LinkedClusters(4)])
def test_the_error_of_a_response_covers_it(method):
    model = models.transverse_ising(models.chain(8), 1, 0.7, 0.2, beta=0.3)
    chi, error = qq.susceptibility(model, method, [3], return_error=True)
    assert (np.abs(chi - qq.susceptibility(model, "exact", [3])) < 3 * error).all()
    assert error.max() < 0.1


def test_a_response_that_may_be_off_by_a_percent_comes_only_with_its_error():
    with pytest.raises(qq.ConvergenceError, match="over 1%"):
        qq.susceptibility(MODEL.with_beta(0.5), qq.Clusters(2), [3])


def test_the_whole_matrix_is_symmetric():
    chi = qq.susceptibility(MODEL, "mean-field").reshape(12, 12)
    assert_allclose(chi, chi.T, atol=1e-9)


def test_distant_correlations_of_a_classical_chain():
    coupling = np.linspace(0.5, 1.5, 29)
    model, pairs = (
        models.transverse_ising(models.chain(30), coupling, 0),
        [(3, 20), (3, 9), (29, 0)],
    )
    expected = [np.tanh(coupling[min(pair) : max(pair)]).prod() for pair in pairs]
    assert_allclose(
        qq.pair_correlations(model, qq.Clusters(2), pairs)[:, 2, 2], expected, atol=1e-6
    )


def test_pairs_keep_their_orientation():
    chi, m = qq.susceptibility(MODEL, "exact"), qq.solve(MODEL).magnetization
    for pairs in ([(0, 3), (0, 1)], [(3, 0), (1, 0)]):
        expected = [chi[i, :, j] + np.outer(m[i], m[j]) for i, j in pairs]
        assert_allclose(qq.pair_correlations(MODEL, qq.Clusters(4), pairs), expected, atol=1e-6)


def test_bad_sites():
    with pytest.raises(ValueError, match="from 0 to 3"):
        qq.susceptibility(MODEL, "mean-field", [4])


@pytest.mark.long
def test_a_push_that_makes_auto_sample_is_measured():
    frustrated_ring = models.transverse_ising(models.chain(33, periodic=True), -1, 0, beta=2)
    auto = qq.Auto(tolerance=0.05, budget=5)
    chi, error = qq.susceptibility(frustrated_ring, auto, [0], return_error=True)
    # A spin is free if one of its bonds is broken, and else in a field of 4.
    t = np.tanh(2)
    aligned = (t**2 - t**31) / (1 - t**33)
    truth = (1 - aligned) / 2 + (1 + aligned) / 2 * np.tanh(4) / 4
    assert abs(chi[0, 0, 0, 0] - truth) < 4 * error[0, 0, 0, 0] < 0.05


@pytest.mark.long
@pytest.mark.parametrize(
    "method", [pytest.param(qq.MonteCarlo(error=5e-3), marks=pytest.mark.long), qq.Typicality()]
)
def test_a_sampler_measures_the_susceptibility(method):
    model = slow.turned(models.transverse_ising(models.chain(7), 1, 0.7, 0.2, beta=0.8))
    chi, error = qq.susceptibility(model, method, [3], return_error=True)
    assert (np.abs(chi - qq.susceptibility(model, "exact", [3])) < 5 * error + 1e-4).all()
    assert error.max() < 0.02


@pytest.mark.parametrize("beta", [0, 1, 30])
def test_the_exact_susceptibility_is_the_derivative_of_m(beta):
    model = MODEL.with_beta(beta)
    push = np.random.default_rng(0).normal(0, 1e-5, (4, 3))
    ahead, behind = (
        qq.Exact().solve(qq.QBM(model.h + s * push, model.edges, model.w)).magnetization
        for s in (1, -1)
    )
    chi, error = qq.susceptibility(model, "exact", return_error=True)
    assert_allclose(np.tensordot(chi, push), (ahead - behind) / 2, atol=1e-13)
    assert 0 < error.max() < 1e-11


def test_a_susceptibility_that_rounding_decides_is_refused():
    with pytest.raises(qq.ConvergenceError, match="off by"):
        qq.susceptibility(models.xyz(models.chain(3), beta=1e15), "exact")
