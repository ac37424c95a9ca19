import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import entropy, state_fidelity
from scipy.linalg import logm

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.methods.measured.preparation.training import Trainer, _Angles, _Problem

import slow


@pytest.mark.long
@pytest.mark.parametrize("table", [True, False], ids=["table", "chains"])
@pytest.mark.parametrize(
    "graph", [models.complete(4), models.lattice(3, 3)], ids=["whole", "cones"]
)
def test_bound_and_gradient_at_random_angles(graph, table):
    model, rng = models.random_generic(graph, seed=1), np.random.default_rng(0)
    problem, n = _Problem(Trainer(model, table=table), 1), model.num_qubits
    shapes = (n, 4), (len(problem.bonds), 16), (0 if table else 2 * n,)
    angles, step = ([rng.normal(size=shape) for shape in shapes] for _ in range(2))

    def moved(size):
        return _Angles(*(a + size * s for a, s in zip(angles, step, strict=True)))

    slope = sum(map(np.vdot, problem._evaluate(moved(0))[1], step))
    rise = problem.result(moved(1e-6)).log_partition - problem.result(moved(-1e-6)).log_partition
    assert rise / 2e-6 == pytest.approx(slope, rel=1e-6)
    gibbs = problem.result(moved(0))
    rho = gibbs.density_matrix()
    energy = rho.expectation_value(model.to_hamiltonian()).real
    assert gibbs.log_partition == pytest.approx(entropy(rho, np.e) - energy)
    assert model.energy(gibbs.magnetization, gibbs.correlations) == pytest.approx(energy)


def test_depth_raises_the_bound_and_the_gap_is_the_relative_entropy():
    model = models.random_generic(models.chain(4), seed=2)
    trained = [qq.train_gibbs_circuit(model, layers, starts=2) for layers in range(3)]
    bounds = [qq.solve(model, "mean-field"), *trained, slow.thermal(model)]
    assert (np.diff([item.log_partition for item in bounds]) > 0).all()
    state = trained[1].density_matrix().data
    divergence = np.trace(state @ (logm(state) - logm(slow.thermal(model).rho))).real
    assert trained[1].relative_entropy() == pytest.approx(divergence)


@pytest.mark.long
def test_the_cold_xx_ring_is_no_trap():
    model = models.xyz(models.chain(6, periodic=True), 1, 0, 0, hz=0.5, beta=5)
    gibbs = qq.train_gibbs_circuit(model, 2, starts=4)
    assert state_fidelity(gibbs.density_matrix(), qq.thermal_state(model)) > 0.99
    assert_allclose(gibbs.magnetization[:, :2], 0, atol=1e-9)


def test_markov_chains_make_a_long_classical_chain_exact():
    coupling = np.linspace(0.2, 1.2, 39)
    gibbs = qq.train_gibbs_circuit(models.transverse_ising(models.chain(40), coupling, 0), 0)
    assert_allclose(gibbs.correlations[:, 2, 2], np.tanh(coupling), atol=1e-3)
    spins = 1 - 2.0 * gibbs.distribution.sample(20_000, np.random.default_rng(0))
    assert_allclose((spins[:, 1:] * spins[:, :-1]).mean(axis=0), np.tanh(coupling), atol=0.03)
    far = gibbs.distribution.marginal([37, 33]) @ [1, -1, -1, 1]
    assert far == pytest.approx(np.tanh(coupling[33:37]).prod(), abs=2e-3)


def test_a_cone_that_is_too_large_is_refused_with_its_size():
    with pytest.raises(qq.TooLargeError, match=r"light cone of \d+ qubits"):
        qq.train_gibbs_circuit(models.xyz(models.chain(60)), 8)
