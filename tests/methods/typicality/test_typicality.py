from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.quantum_info import SparsePauliOp

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit._numerics import PauliSum
from qbm_qiskit.methods.typicality import kernels, matrix_free, sampling
from qbm_qiskit.methods.typicality.thermal_vectors import ThermalVectors

import slow

LONG = partial(pytest.param, marks=pytest.mark.long)


@pytest.mark.parametrize("sum_bytes", [256, LONG(512)])
@pytest.mark.parametrize("dtype", [np.complex64, np.float64, LONG(np.complex128), LONG(np.float32)])
def test_the_matrix_free_product_against_qiskits_matrix(dtype, sum_bytes, monkeypatch):
    # Any processor's lines, and as many batches and tasks as a long vector has.
    monkeypatch.setattr(kernels, "SUM_BYTES", sum_bytes)
    monkeypatch.setattr(matrix_free, "_PLACES_PER_BATCH", 1)
    monkeypatch.setattr(matrix_free, "_LINES_PER_TASK", kernels.RUN)
    rng, n = np.random.default_rng(0), 14
    labels = ["".join(rng.choice(list("IXYZ"), n, p=[0.76, 0.06, 0.06, 0.12])) for _ in range(90)]
    vector = rng.normal(size=2**n) + 1j * rng.normal(size=2**n)
    if np.dtype(dtype).kind == "f":
        labels, vector = [label for label in labels if label.count("Y") % 2 == 0], vector.real
    terms = SparsePauliOp(labels, rng.normal(size=len(labels)))
    x, z = (bits @ 2 ** np.arange(n) for bits in (terms.paulis.x, terms.paulis.z))
    operator = matrix_free.MatrixFree(PauliSum(n, x, z, terms.coeffs.real), dtype)
    vector, extra = vector.astype(dtype), rng.normal(size=2**n).astype(dtype)
    images = np.array([term.to_matrix(sparse=True) @ vector for term in terms])
    eps = np.finfo(dtype).eps

    operator.doubling_step(shift=0.7, scale=2)(vector, out := np.ones_like(vector), 0.25, extra)
    assert_allclose(out, 2 * (images.sum(axis=0) - 0.7 * vector) - 1 + extra / 4, atol=1000 * eps)
    means = np.vstack([images, vector]) @ vector.conj()
    assert_allclose(operator.expectations(vector), means.real, atol=30 * eps * 2**n)


def test_setting_the_likeliest_states_aside_lessens_the_noise(monkeypatch):
    model = models.random_generic(models.chain(11), seed=1)
    estimate, truth = qq.Typicality(0.02).solve(model), qq.Exact().solve(model)
    assert 0 < estimate.details["low_states"] < 8
    assert (np.abs(estimate.magnetization - truth.magnetization) < 4.5 * estimate.error).all()
    monkeypatch.setattr(ThermalVectors, "_likely_states", lambda *_: 0)
    monkeypatch.setattr(sampling.TraceSampler, "deflate", lambda *_: None)
    plain = qq.Typicality(0.02).solve(model)
    variances = [slow.rms(e.standard_error) ** 2 * e.details["vectors"] for e in (estimate, plain)]
    assert variances[0] < variances[1] / 2


def test_a_classical_model_has_no_noise_along_its_axis():
    model = models.sherrington_kirkpatrick(10, 0, beta=0.7, seed=0)
    estimate = qq.Typicality(0.01).solve(model)
    assert estimate.details["low_states"] == 0
    assert estimate.energy == pytest.approx(qq.Exact().solve(model).energy, abs=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("beta", "is_large"), [(0.1, False), (1, True), (20, False)])
def test_an_executor_gives_the_result_of_one_machine(beta, is_large, monkeypatch):
    monkeypatch.setattr(sampling, "_THREADED_PRODUCTS_FROM", 0 if is_large else 2**23)
    model = models.random_generic(models.chain(8), beta=beta, seed=1)
    with slow.Counting(3) as executor:
        spread = qq.solve(model, qq.Typicality(0.03), executor=executor)
    alone = qq.solve(model, qq.Typicality(0.03))
    assert executor.tasks > 1
    assert (spread.details["low_states"] > 0) == (beta > 0.1)
    assert_array_equal(spread.correlations, alone.correlations)
    assert_array_equal(spread.standard_error, alone.standard_error)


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
