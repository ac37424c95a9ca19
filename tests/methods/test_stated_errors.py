"""Errors cover the truth where a method sees least: frozen, saturated and weakly tied models."""

import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp
from scipy import special
from scipy.spatial.transform import Rotation

import qbm_qiskit as qq
from qbm_qiskit import models as M

import error_models
import slow
import stated_errors

ORDER = {"m": qq.OrderParameter()}
QUICK = ["linked-clusters", "typicality"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "count"),
    [
        *((name, 14) for name in QUICK),
        *(pytest.param(name, 28, marks=pytest.mark.long) for name in stated_errors.METHODS),
    ],
)
def test_a_slice_of_the_benchmark(name, count):
    found = [stated_errors.attempts(number, [name], count, 7) for number in range(count)]
    score = stated_errors.scores(found, [name])[name]
    assert score.answered > 0
    assert score.worst < 4
    assert score.entries_within_five > 0.999


@pytest.mark.long
@pytest.mark.parametrize(
    ("sizes", "penalty", "gains", "method"),
    [
        ([30, 12, 4, 25], 10, [1, 3, 8, 1], qq.Auto(budget=10)),
        ([50, 12, 14], 6, [1, 4.5, 1], qq.MonteCarlo(error=0.01, budget=10)),
    ],
)
def test_a_deep_and_narrow_minimum_is_found(sizes, penalty, gains, method):
    estimate = method.solve(error_models.blocks(sizes, penalty, gains).with_beta(10))
    # Only one block is ever on, and its bits are then independent.
    logs = np.multiply(sizes, np.logaddexp(0, np.multiply(10, gains)))
    gained = np.multiply(sizes, gains) * special.expit(np.multiply(10, gains))
    energy = -special.softmax(logs) @ gained
    errors = estimate.other_errors
    assert abs(estimate.energy - energy) < 4 * errors["energy"] < 1
    assert abs(estimate.log_partition - special.logsumexp(logs)) < 4 * errors["log_partition"] < 10


@pytest.mark.long
def test_a_rival_minimum_of_middling_width_is_weighed():
    model, energy, psi = error_models.large_qubo(7)
    estimate = qq.solve(model)
    errors = estimate.other_errors
    assert abs(estimate.energy - energy) < 4 * errors["energy"] < 1
    assert abs(estimate.log_partition - psi) < 4 * errors["log_partition"] < 10


@pytest.mark.parametrize("method", [qq.Clusters(2), qq.LinkedClusters(3)])
def test_an_expansion_about_one_minimum_of_many_states_no_error(method):
    model = error_models.blocks([14, 6, 2, 12], 10, [1, 3, 8, 1]).with_beta(10)
    assert method.solve(model).error is None


@pytest.mark.parametrize(
    ("model", "truth"),
    [
        (M.xyz(M.chain(8, periodic=True), 0.25, 0.25, 0.25, hz=1, beta=4), 1.114e-3),
        (M.transverse_ising(M.lattice(4, 4, 4, periodic=True), 0.1, 0, 0.05, beta=10), 9.05e-5),
    ],
)
def test_an_event_that_was_not_seen_might_have_been(model, truth):
    estimate = qq.solve(model, qq.MonteCarlo(seed=1, log_partition=False), ORDER)
    error = estimate.other_errors["observables"]["m"].susceptibility
    assert abs(estimate.observables["m"].susceptibility - truth) < 3 * error < 0.01


@pytest.mark.long
def test_weak_links_in_a_cold_chain():
    couplings = np.where(np.arange(39) % 5 == 4, 0.002, 1)
    model = M.transverse_ising(M.chain(40), couplings, 0.3, beta=30)
    estimate = qq.solve(model)
    truth = slow.free_fermions(couplings, np.full(40, 0.3), 30)[1]
    gaps = np.abs(estimate.correlations[:, 2, 2] - truth)
    assert (gaps < 4 * estimate.other_errors["correlations"][:, 2, 2]).all()


def test_no_response_from_a_series_that_did_not_converge():
    model = M.transverse_ising(M.chain(12), 1, 0, beta=0.5)
    with pytest.raises(qq.ConvergenceError, match="may be off"):
        qq.susceptibility(model, "linked-clusters", sites=[5])
    found = qq.susceptibility(model, "exact", sites=[5])[5:8, 2, 0, 2]
    assert found == pytest.approx(np.tanh(0.5) ** np.arange(3))


@pytest.mark.long
def test_a_frustrated_series_that_does_not_converge_is_refused():
    model = M.xyz(M.triangular(9, 9, periodic=True), -0.25, -0.25, -0.25, beta=1 / 0.2)
    with pytest.raises(qq.ConvergenceError, match="has no error"):
        qq.Auto(budget=3).solve(model)


@pytest.mark.long
@pytest.mark.parametrize("field", [1.9, 2, 2.1])
def test_a_turned_chain_near_saturation(field):
    plain = M.xyz(M.chain(10), 1, 1, 0, hz=field, beta=8)
    turns = Rotation.random(10, rng=np.random.default_rng(0)).as_matrix()
    model, truth = stated_errors.turned(plain, qq.solve(plain, "exact"), turns)
    slow.assert_within_errors(qq.TensorNetwork(budget=4).solve(model), truth, 4)


@pytest.mark.long
@pytest.mark.parametrize("beta", [1, 4])
def test_a_binder_cumulant_on_a_small_budget(beta):
    model = M.transverse_ising(M.lattice(2, 5), 1, 2, beta=beta)
    estimate = qq.solve(model, qq.TensorNetwork(budget=1.5), ORDER)
    gap = estimate.observables["m"].binder - qq.solve(model, "exact", ORDER).observables["m"].binder
    assert abs(gap) < 4 * estimate.other_errors["observables"]["m"].binder


def plaquettes(side, beta):
    corners = np.arange(side**2).reshape(side, side)[:-1, :-1].ravel()
    terms = [("ZZZZ", [q, q + 1, q + side, q + side + 1], -1) for q in corners]
    terms += [("X", [q], -1) for q in range(side**2)]
    return qq.QBM.from_hamiltonian(SparsePauliOp.from_sparse_list(terms, side**2), beta)


@pytest.mark.long
@pytest.mark.parametrize(
    "model",
    [M.random_generic(M.complete(60), beta=0.3, seed=0), plaquettes(10, 0.1)],
    ids=["dense", "plaquettes"],
)
def test_a_hot_model_is_answered_from_the_orders_that_it_can_afford(model):
    estimate = qq.Auto(budget=10).solve(model)
    rough = qq.Plefka(2).solve(model)
    assert estimate.magnetization == pytest.approx(rough.magnetization, abs=0.01)
    assert slow.rms(estimate.error) < 0.01


@pytest.mark.long
def test_a_chain_whose_terms_cross_many_bonds():
    n, beta = 50, 1.5
    estimate = qq.TensorNetwork(budget=8).solve(
        M.transverse_ising(M.complete(n), 1 / n, 0.6, beta=beta)
    )
    # The total spin is conserved.
    logs, means = [], []
    for k in range(n // 2 + 1):
        spin = n / 2 - k
        z = np.arange(-spin, spin + 1)
        ladder = np.diag(np.sqrt(spin * (spin + 1) - z[:-1] * z[1:]), 1)
        pairs = 2 * z**2 - n / 2
        energies, states = np.linalg.eigh(-np.diag(pairs) / n - 0.6 * (ladder + ladder.T))
        logs.extend(np.log(special.binom(n, k) - special.binom(n, k - 1)) - beta * energies)
        means.extend(pairs @ states**2 / special.binom(n, 2))
    gaps = estimate.correlations[:, 2, 2] - special.softmax(logs) @ means
    assert (np.abs(gaps) < 4 * estimate.other_errors["correlations"][:, 2, 2]).all()


def test_a_mean_that_first_appears_at_third_order():
    n = 60
    terms = [("ZZ", [q, (q + 1) % n], -1) for q in range(n)]
    terms += [("ZZZ", [q, (q + 2) % n, (q + 4) % n], -1) for q in range(n)]
    model = qq.QBM.from_hamiltonian(SparsePauliOp.from_sparse_list(terms, n), 0.1)
    estimate, truth = qq.Auto(exact=False).solve(model), qq.solve(model, "exact")
    assert estimate.details["chosen"] == "plefka2"
    assert truth.magnetization[0, 2] > 1e-3
    slow.assert_within_errors(estimate, truth, 2)


@pytest.mark.parametrize("field", [0.07, 0.09])
def test_a_response_counts_a_branch_of_little_weight(field):
    model = M.transverse_ising(M.lattice(3, 3, periodic=True), 1, 0, field, beta=7)
    chi, errors = qq.susceptibility(model, qq.Clusters(4), sites=[0], return_error=True)
    gaps = np.abs(chi - qq.susceptibility(model, "exact", sites=[0]))
    assert (gaps[:, 2, 0, 2] < 2 * errors[:, 2, 0, 2]).all()


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_rare_minima_behind_barriers(seed):
    rng = np.random.default_rng(seed)
    conflicts = np.triu(rng.random((16, 16)) < 0.3, 1)
    model = M.from_qubo(4 * conflicts - np.diag(rng.integers(1, 3, 16))).with_beta(5)
    estimate = qq.MonteCarlo(error=5e-3, budget=8).solve(model)
    gaps = np.abs(estimate.correlations - qq.solve(model, "exact").correlations)
    assert (gaps <= 5 * estimate.other_errors["correlations"]).all()


def test_a_branch_that_the_clusters_lose_leaves_no_error():
    _, model, _ = error_models.drawn(129)
    estimate = qq.Clusters(4).solve(model)
    assert estimate.error is None
    assert "may be reversed" in estimate.notes[0]


def test_small_steps_after_a_large_one_prove_little_under_strong_couplings():
    model = M.xyz(M.chain(11), hz=0.0015, beta=3.3)
    slow.assert_within_errors(qq.Clusters(4).solve(model), qq.solve(model, "exact"), 3)
