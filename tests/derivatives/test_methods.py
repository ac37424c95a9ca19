"""Derivatives by each kind of method, past the sizes that have an eigenbasis."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparsePauliOp

import qbm_qiskit as qq
from qbm_qiskit import models

import parametric

J, G = Parameter("J"), Parameter("g")


class Counted:
    def __init__(self, method):
        self.method, self.solves = method, 0

    def solve(self, model):
        self.solves += 1
        return qq.solve(model, self.method)


def disordered_chain(n, beta):
    rng = np.random.default_rng(0)
    values, cotangent = beta * rng.uniform(0.5, 1.5, 2 * n - 1), rng.normal(size=2 * n - 1)
    truth = parametric.differences(
        lambda t: parametric.ising_chain_means(values + t * cotangent), np.zeros(1)
    )
    terms = parametric.ising_terms(models.chain(n), n)
    return parametric.free(terms, n), values, cotangent, truth[:, 0]


@pytest.mark.parametrize(
    ("n", "beta", "method", "solves"),
    [
        (10, 1, "exact", 2),
        (100, 1, "tensor-network", 3),
        (100, 0.4, qq.Clusters(4), 3),
        (100, 0.3, None, 3),
        pytest.param(100, 1, None, 3, marks=pytest.mark.long),
        pytest.param(100, 3, "tensor-network", 3, marks=pytest.mark.long),
    ],
)
def test_a_chain_matches_free_fermions_in_a_few_solves(n, beta, method, solves):
    arguments, values, cotangent, truth = disordered_chain(n, beta)
    counted = Counted(method)
    f = qq.ThermalMap(*arguments, method=counted)
    f(values)
    assert_allclose(f.vjp(values, cotangent), truth, atol=1e-4)
    assert counted.solves == 1 + solves


def test_a_weak_response_takes_no_more_solves():
    arguments, values, _, _ = disordered_chain(12, 1)
    levels, directions = np.linalg.eigh(
        parametric.differences(parametric.ising_chain_means, values)
    )
    counted = Counted("tensor-network")
    gradient = qq.ThermalMap(*arguments, method=counted).vjp(values, directions[:, 0])
    assert_allclose(gradient, levels[0] * directions[:, 0], atol=1e-4)
    assert counted.solves == 4


def test_the_error_covers_a_method_that_jumps():
    class Jumps:
        def solve(self, model):
            e = qq.solve(model, "exact")
            shift = 1e-4 * np.sign(model.h[0, 0] - values[0] - 1e-9)
            error = np.full((6, 3), 1e-4)
            return qq.Estimate(e.magnetization + shift, correlations=e.correlations, error=error)

    arguments, values, cotangent, truth = disordered_chain(6, 1)
    f = qq.ThermalMap(*arguments, method=Jumps())
    gradient, error = f.vjp(values, cotangent, return_error=True)
    assert (np.abs(gradient - truth) < error).all()
    assert_allclose(gradient, truth, atol=0.01)
    with pytest.raises(qq.ConvergenceError, match=r"over 0\.1%"):
        qq.ThermalMap(*arguments, method=Jumps(), tolerance=1e-3).vjp(values, cotangent)


def test_noise_that_a_method_does_not_state_is_seen():
    class Noisy:
        rng = np.random.default_rng(0)

        def solve(self, model):
            return qq.Estimate(np.tanh(model.h) + self.rng.normal(0, 0.01, model.h.shape))

    H, outputs = parametric.free([("Z", [q]) for q in range(4)], 4)
    with pytest.raises(qq.ConvergenceError, match="may be off"):
        qq.ThermalMap(H, outputs, method=Noisy()).vjp(np.ones(4), np.ones(4))


def test_a_method_that_gives_only_m():
    class FreeSpins:
        def solve(self, model):
            return qq.Estimate(np.tanh(model.h))

    def f(coupling, outputs):
        H = parametric.operator([("Z", [0], -G), ("ZZ", [0, 1], coupling)], 2)
        return qq.ThermalMap(H, outputs, method=FreeSpins())

    slope, error = f(0.1, "IZ").vjp([0.5], [1], return_error=True)
    assert slope == pytest.approx(np.cosh(0.5) ** -2) and np.isnan(error).all()
    assert_allclose(f(J, "IZ").vjp([0.1, 0.5], [1]), [0, np.cosh(0.5) ** -2], atol=1e-6)
    with pytest.raises(qq.UnsupportedError, match="no mean of ZZ"):
        f(J, "ZZ")([0.1, 0.5])
    with pytest.raises(qq.UnsupportedError, match="no entropy"):
        f(0.1, "entropy")([0.5])


def shared_ising(edges, n, field="X"):
    terms = [("ZZ", list(edge), -J) for edge in edges] + [(field, [q], -G) for q in range(n)]
    return parametric.operator(terms, n)


def total(axis, n):
    return SparsePauliOp.from_sparse_list([(axis, [q], 1 / n) for q in range(n)], n)


@pytest.mark.parametrize("coupling", [0, 1, 5])
def test_an_ordered_chain_at_zero_field(coupling):
    f = qq.ThermalMap(shared_ising(models.chain(200), 200, "Z"), total("Z", 200))
    truth = (np.tanh(coupling) ** np.abs(np.subtract.outer(*[range(200)] * 2))).sum() / 200
    assert_allclose(f.vjp([coupling, 0], [1]), [0, truth], rtol=1e-5, atol=1e-6)


@pytest.mark.long
def test_a_push_that_makes_a_classical_chain_quantum():
    f = qq.ThermalMap(shared_ising(models.chain(40), 40), total("X", 40))
    truth = parametric.ising_chain_means(np.repeat([1e-4, 1], [40, 39]))[:40].mean() / 1e-4
    assert_allclose(f.vjp([1, 0], [1]), [0, truth], atol=1e-4)


def test_mean_field_keeps_to_its_branch():
    ring = shared_ising(models.chain(10, periodic=True), 10, "Z")
    f = qq.ThermalMap(ring, total("Z", 10), method="mean-field")
    (m,) = f([1, 0])
    chi = (1 - m**2) / (1 - 2 * (1 - m**2))
    assert_allclose(f.vjp([1, 0], [1]), [2 * m * chi, chi], rtol=1e-4)


@pytest.mark.parametrize("method", [qq.Clusters(3), qq.LinkedClusters(3)], ids=lambda m: m.name)
@pytest.mark.parametrize("coupling", [0.42, 1])
def test_a_series_at_or_past_a_transition_is_refused(method, coupling):
    square = shared_ising(models.lattice(6, 6, periodic=True), 36, "Z")
    with pytest.raises(qq.ConvergenceError):
        qq.ThermalMap(square, total("Z", 36), method=method).vjp([coupling, 0], [1])


@pytest.mark.parametrize("method", ["exact", "tensor-network"])
def test_outputs_that_are_no_terms_of_the_model(method):
    H = shared_ising(models.chain(7), 7)
    outputs = ["ZIIIIIZ", "IIXXXII", "IIIIIYY"]
    truth = qq.ThermalMap(H, outputs).vjp([0.6, 0.5], [1, 2, 3])
    f = qq.ThermalMap(H, outputs, method=Counted(method))
    assert_allclose(f.vjp([0.6, 0.5], [1, 2, 3]), truth, atol=1e-3)


def assert_sampled(H, outputs, values, method, most=0.15):
    cotangent = np.random.default_rng(1).normal(size=len(outputs))
    truth = qq.ThermalMap(H, outputs).vjp(values, cotangent)
    f = qq.ThermalMap(H, outputs, method=method)
    gradient, error = f.vjp(values, cotangent, return_error=True)
    assert (np.abs(gradient - truth) <= 4.5 * error + 1e-4).all()
    assert error.max() < most * np.abs(truth).max()


FRUSTRATED = [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4), (2, 4), (4, 5)]
SAMPLERS = [qq.MonteCarlo(error=0.01), qq.Typicality()]


@pytest.mark.long
@pytest.mark.parametrize("method", SAMPLERS, ids=lambda method: method.name)
@pytest.mark.parametrize(
    "strengths",
    [(0.6, 0, 0.2, -0.7), (0, 0, 0, 0), (1e-3, 0, 0, 2), (-3, 2, 0, 4), (0, 0, 0.3, -1)],
    ids=["frustrated", "zero", "ordered", "cold", "classical"],
)
def test_sampled_derivatives_of_ising_models(method, strengths):
    H, outputs = parametric.free(parametric.ising_terms(FRUSTRATED, 6, "XYZ"), 6)
    assert_sampled(H, outputs, np.repeat(strengths, [6, 6, 6, 7]), method)


@pytest.mark.long
@pytest.mark.parametrize("method", SAMPLERS, ids=lambda method: method.name)
@pytest.mark.parametrize("values", [(0.4, 0), (0.6, 1.5), (-0.5, 0.2)])
def test_sampled_derivatives_of_a_heisenberg_ring(method, values):
    outputs = ["IIIIIZ", "IIZIIZ", "IIIIXX", "energy"]
    assert_sampled(parametric.heisenberg_ring(6), outputs, values, method)


@pytest.mark.long
def test_the_gibbs_sampler_measures_them_too():
    H, outputs = parametric.free(parametric.ising_terms(FRUSTRATED, 6, "Z"), 6)
    assert_sampled(H, outputs, np.repeat([0.2, -0.5], [6, 7]), qq.GibbsSampler(sweeps=200))


def test_a_derivative_outside_the_class_of_monte_carlo_is_refused():
    f = qq.ThermalMap(shared_ising(models.chain(4), 4), "IIXX", method=SAMPLERS[0])
    assert 0 < f([1, 1])[0] < 1
    with pytest.raises(qq.UnsupportedError, match="outside the model's class"):
        f.vjp([1, 1], [1])


@pytest.mark.long
def test_hops_that_are_too_rare_to_see_are_refused():
    H = parametric.operator([("XX", [0, 1], J), ("YY", [0, 1], J), ("ZZ", [0, 1], 1)], 2)
    f = qq.ThermalMap(H, "XX", method=qq.MonteCarlo(error=0.01, budget=0.2))
    with pytest.raises(qq.ConvergenceError, match="may be off"):
        f.vjp([1e-4], [1])


def test_shots_are_too_noisy_to_differentiate():
    class Shots:
        def solve(self, model):
            return qq.Estimate(np.tanh(model.h), standard_error=np.full((1, 3), 0.01))

    f = qq.ThermalMap(SparsePauliOp(["Z"], np.array([G])), "Z", method=Shots())
    with pytest.raises(qq.UnsupportedError, match="too noisy"):
        f.vjp([1], [1])
