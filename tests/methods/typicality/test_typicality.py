import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.core import pauli_sum_of
from qbm_qiskit.methods.typicality.matrix_free import MatrixFree

import slow


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_the_matrix_free_product_against_qiskits_matrix(dtype):
    model = models.random_generic(models.complete(11), seed=0)
    matrix, (real, imaginary) = (
        -model.to_hamiltonian().to_matrix(sparse=True),
        np.random.default_rng(0).normal(size=(2, 2048)),
    )
    vector, operator = (
        (real + 1j * imaginary).astype(dtype),
        MatrixFree(pauli_sum_of(model), dtype),
    )
    operator.doubling_step(shift=0.7, scale=2)(vector, out := np.ones_like(vector))
    assert_allclose(out, 2 * (matrix @ vector - 0.7 * vector) - 1, atol=1000 * np.finfo(dtype).eps)
    assert operator.expectations(vector)[:-1].sum() == pytest.approx(
        np.vdot(vector, matrix @ vector).real, rel=1e-4
    )


@pytest.mark.parametrize(("n", "beta"), [(13, 0.5), (10, 1.5), (10, 5)])
@pytest.mark.long
def test_error_bars_against_free_fermions(n, beta):
    coupling, transverse = np.random.default_rng(0).uniform(0.5, 1.5, (2, n))
    model = models.transverse_ising(models.chain(n), coupling[1:], transverse, beta=beta)
    x, zz, psi = slow.free_fermions(coupling[1:], transverse, beta)
    runs = [qq.Typicality(0.02, seed).solve(model) for seed in range(30)]
    assert all(e.standard_error.max() <= 0.02 and e.details["reached"] for e in runs)
    assert (
        0.7 < slow.rms([(e.magnetization[:, 0] - x) / e.standard_error[:, 0] for e in runs]) < 1.4
    )
    # When cold, the low states leave so little noise that the whole error is that of rounding.
    is_noisy = beta < 5
    assert (
        0.7 * is_noisy
        < slow.rms(
            [(e.correlations[:, 2, 2] - zz) / e.other_errors["correlations"][:, 2, 2] for e in runs]
        )
        < 1.4
    )
    assert (
        0.6 * is_noisy
        < slow.rms([(e.log_partition - psi) / e.other_errors["log_partition"] for e in runs])
        < 1.5
    )


@pytest.mark.parametrize("beta", [0.5, 300])
def test_a_complex_model_against_exact(beta):
    model = models.random_generic(models.complete(9), beta=beta, seed=1)
    estimate, truth = qq.solve(model, "typicality"), qq.solve(model, "exact")
    assert (np.abs(estimate.magnetization - truth.magnetization) < 4.5 * estimate.error).all()
    assert beta < 1 or (estimate.details["low_states"] > 0 and estimate.error.max() < 1e-8)


def test_a_spent_budget_is_reported_and_the_seed_fixes_the_result(monkeypatch):
    method, model = (
        qq.Typicality(1e-6, 5, budget=0.1),
        models.transverse_ising(models.chain(12), beta=0.3),
    )
    estimate = method.solve(model)
    assert not estimate.details["reached"]
    assert estimate.details["largest_standard_error"] == estimate.standard_error.max()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert_array_equal(method.solve(model).magnetization, estimate.magnetization)


@pytest.mark.long
def test_auto_takes_it_where_expansions_are_poor():
    model = models.random_generic(models.complete(13), beta=2, seed=0)
    estimate = qq.Auto(budget=4).solve(model)
    assert estimate.details["chosen"] == "typicality"
    assert estimate.error.max() < 3e-3
