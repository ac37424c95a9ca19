"""Each method's curve, against dense matrices or `Exact`."""

from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import SparsePauliOp

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.methods.exact import planning

import slow

BETAS = np.linspace(0.05, 2, 40)
ORDER = {"m": qq.OrderParameter("Z")}


def ring(n):
    return models.chain(n, periodic=True)


def on_ring(n, *terms):
    listed = [
        (letters, [(q + k) % n for k in range(len(letters))], size * sign**q)
        for letters, size, sign in terms
        for q in range(n)
    ]
    return qq.QBM.from_hamiltonian(SparsePauliOp.from_sparse_list(listed, n))


def assert_curve_within_errors(scan, factor):
    truth = qq.temperature_scan(scan.model, scan.betas, "exact", scan.observables)
    for estimate, true in zip(scan, truth, strict=True):
        slow.assert_within_errors(estimate, true, factor)
    for name in scan.quantities:
        gaps = np.abs(scan[name] - truth[name])
        assert (gaps <= factor * scan[f"{name}_error"] + 1e-10).all(), name


SYMMETRIC = {
    "heisenberg": models.xyz(ring(8), -1, -1, -1),
    "ferromagnet": models.xyz(ring(7), 1, 1, 1, hz=0.01),
    "torus": models.transverse_ising(models.lattice(2, 4, periodic=True), 1, 2.5),
    "complete": models.xyz(list(combinations(range(7), 2)), 0.3, -0.2, 0.1),
    "staggered": on_ring(8, ("ZZ", 1, 1), ("X", 0.7, 1), ("Z", 0.3, -1)),
    "chiral": on_ring(7, ("XY", 0.5, 1), ("YX", -0.5, 1), ("ZZ", 1, 1), ("Y", 0.2, 1)),
    "cluster": on_ring(8, ("ZXZ", -1, 1), ("YY", 0.5, 1)),
    "generic": models.random_generic(models.chain(7), seed=0),
    "classical": models.transverse_ising(ring(7), -1, 0, 0.3),
    "tiny": models.transverse_ising(ring(4), 1, 1, 0.3),
}


@pytest.mark.long
@pytest.mark.parametrize("algorithm", ["chebyshev", "diagonalization"])
@pytest.mark.parametrize("name", SYMMETRIC)
def test_exact_with_symmetries_against_dense_matrices(name, algorithm, monkeypatch):
    monkeypatch.setattr(planning, "_WORTH_A_SEARCH_SECONDS", 0)
    model = SYMMETRIC[name]
    n = model.num_qubits
    string = SparsePauliOp("I" * (n - 4) + "XXIZ")
    orders = {"z": qq.OrderParameter("Z", (-1) ** np.arange(n)), "x": qq.OrderParameter("X")}
    method = qq.Exact(algorithm=algorithm)
    observables = {"string": string, **orders}
    scan = qq.temperature_scan(model, [1e-6, 0.4, 6], method, observables)
    alone = qq.solve(model.with_beta(0.4), method, observables)
    for beta, estimate in [*zip(scan.betas, scan, strict=True), (0.4, alone)]:
        truth = slow.Dense(model.to_hamiltonian(), beta)
        for quantity in ("magnetization", "energy", "entropy", "heat_capacity", "log_partition"):
            assert_allclose(getattr(estimate, quantity), getattr(truth, quantity), atol=1e-10)
        assert estimate.observables["string"] == pytest.approx(truth.mean(string.to_matrix()))
        if beta == 0.4:
            for key, order in orders.items():
                found = slow.row_of(estimate.observables[key])
                assert_allclose(found, truth.moments(order), atol=1e-7)


def test_exact_on_a_chain_of_12_against_free_fermions():
    coupling, transverse = np.ones(11), np.full(12, 0.9)
    model = models.transverse_ising(models.chain(12), coupling, transverse)
    for beta, estimate in zip(BETAS, qq.temperature_scan(model, BETAS, "exact"), strict=True):
        x, zz, psi = slow.free_fermions(coupling, transverse, beta)
        found = estimate.magnetization[:, 0], estimate.correlations[:, 2, 2], estimate.log_partition
        assert_allclose(np.hstack(found), np.hstack([x, zz, psi]), atol=1e-10, rtol=0)


@pytest.mark.long
def test_exact_keeps_a_degenerate_ground_state_whole_when_very_cold():
    scan = qq.temperature_scan(models.xyz(ring(12), 1, 1, 1), [1e3, 1e9], "exact", ORDER)
    assert_allclose(scan["entropy"], np.log(13), atol=1e-9)
    # The multiplet has S = 6, so <M^2> = 4 S (S + 1) / 3 over n^2.
    assert_allclose(scan["m_susceptibility"], scan.betas * 12 * 56 / 144, rtol=1e-9)


def test_symmetries_cut_the_predicted_work():
    torus = models.transverse_ising(models.lattice(4, 4, periodic=True))
    fields = torus.h * np.linspace(1, 1.001, 16)[:, None] ** 2
    assert qq.Exact().cost(qq.QBM(fields, torus.edges, torus.w)) > 50 * qq.Exact().cost(torus)


def test_exact_scans_parts_of_every_kind():
    edges = [*models.chain(30), *(30 + ring(6)), (36, 37)]
    model = models.transverse_ising(edges, 1, np.arange(38) >= 30, 0.1)
    for beta, estimate in zip([0.3, 1], qq.temperature_scan(model, [0.3, 1]), strict=True):
        slow.assert_same(estimate, qq.solve(model.with_beta(beta), "exact"), 1e-10)


@pytest.mark.long
@pytest.mark.parametrize("betas", [BETAS, [0.3, 3, 1]], ids=["many", "few"])
@pytest.mark.parametrize("name", ["generic", "staggered"])
def test_typicality(name, betas):
    scan = qq.temperature_scan(SYMMETRIC[name], betas, qq.Typicality(error=5e-3), ORDER)
    assert_curve_within_errors(scan, 4.5)
    for each in scan:
        assert each.error.max() < (0.015 if "interpolated" in each.details else 0.01)


@pytest.mark.parametrize(
    ("model", "betas", "error"),
    [
        (
            models.transverse_ising(models.complete(8), 1, 0.3, 0.5),
            1 / np.linspace(0.05, 4, 60),
            3e-3,
        ),
        (models.transverse_ising(ring(8), 1, 0.2, 1e-7), np.linspace(0.1, 30, 60), 0.01),
    ],
    ids=["peak at the hot end", "peak between stops"],
)
def test_interpolation_states_its_error_at_a_sharp_peak(model, betas, error):
    scan = qq.temperature_scan(model, betas, qq.Typicality(error))
    truth = qq.temperature_scan(model, betas, "exact")["heat_capacity"]
    assert (abs(scan["heat_capacity"] - truth) < 4 * scan["heat_capacity_error"] + 1e-9).all()


def test_typicality_averages_over_a_translation_with_a_flip():
    m = qq.solve(SYMMETRIC["staggered"], qq.Typicality(error=0.02)).magnetization
    assert_allclose(m[1:], m[:-1] * [1, 1, -1], atol=1e-14)


@pytest.mark.long
@pytest.mark.parametrize(
    ("model", "betas", "shape", "observables"),
    [
        (models.random_generic(models.chain(8), seed=1), BETAS, "graph", ORDER),
        (models.xyz(models.chain(8), 1, 1, 1, hz=0.3), [0.2, 1, 2], "graph", None),
        (models.transverse_ising(ring(12), 1, 1, 0.1), BETAS, "graph", None),
        (models.transverse_ising([(0, 1), (1, 3)], 1, 1, 0.4), BETAS, "graph", None),
        (slow.cluster_ising(7, 1), BETAS, "chain", None),
        (
            models.transverse_ising(models.chain(6), 1, 1, 0.1),
            np.geomspace(0.1, 200, 40),
            "chain",
            None,
        ),
    ],
    ids=["generic", "ferromagnet", "ring", "lone qubit", "long terms", "squared"],
)
def test_tensor_network(model, betas, shape, observables):
    scan = qq.temperature_scan(model, betas, qq.TensorNetwork(error=3e-4, shape=shape), observables)
    assert_curve_within_errors(scan, 3)
    assert all(each.details["reached"] for each in scan)


@pytest.mark.long
def test_monte_carlo():
    model = models.transverse_ising(models.lattice(3, 3, periodic=True), 1, 2.5)
    scan = qq.temperature_scan(model, np.linspace(0.4, 1, 25), qq.MonteCarlo(error=0.02), ORDER)
    assert_curve_within_errors(scan, 4.5)
    assert 0 < sum("interpolated" in each.details for each in scan) <= 16


@pytest.mark.long
def test_mean_field_has_no_hysteresis_and_keeps_to_one_twin():
    # Three-spin couplings order by a jump, around which both branches are stable.
    model = on_ring(6, ("ZZZ", -1, 1), ("X", -0.3, 1))
    betas = np.linspace(0.5, 0.9, 15)
    scan = qq.temperature_scan(model, betas, "mean-field")
    alone = [qq.solve(model.with_beta(beta), "mean-field").log_partition for beta in betas]
    assert_allclose(scan["log_partition"], alone, atol=1e-8)
    assert abs(scan[0].magnetization[0, 2]) < 1e-6 < 0.9 < abs(scan[-1].magnetization[0, 2])

    glass = models.sherrington_kirkpatrick(30, 0.3, seed=2)
    scan = qq.temperature_scan(glass, np.linspace(2, 5, 10), qq.MeanField(starts=2))
    for beta, estimate in zip(scan.betas, scan, strict=True):
        alone = qq.MeanField(starts=2).solve(glass.with_beta(beta))
        assert estimate.log_partition > alone.log_partition - 1e-7
    spins = np.array([each.magnetization[:, 2] for each in scan])
    assert (np.sum(spins[1:] * spins[:-1], axis=1) > 0).all()


@pytest.mark.long
def test_auto_shares_one_network_along_a_chain():
    coupling, transverse = np.random.default_rng(0).uniform(0.5, 1.5, (2, 30))
    model = models.transverse_ising(models.chain(30), coupling[1:], transverse)
    scan = qq.temperature_scan(model, BETAS)
    assert {each.details["chosen"] for each in scan} == {"tensor-network"}
    for beta, estimate in zip(BETAS, scan, strict=True):
        x, _, psi = slow.free_fermions(coupling[1:], transverse, beta)
        assert slow.rms(estimate.magnetization[:, 0], x) < 2 * slow.rms(estimate.error) < 4e-4
        assert abs(estimate.log_partition - psi) < 2 * estimate.other_errors["log_partition"]


@pytest.mark.long
def test_auto_leaves_a_gap_where_it_refuses():
    model = models.xyz(models.triangular(4, 4), -1, -1, -1)
    scan = qq.temperature_scan(model, [20, 0.02], qq.Auto(exact=False, budget=1, max_size=3))
    assert scan[0] is None
    assert "raise `budget`" in scan.reasons[0]
    # To first order, each of a bond's three terms has the mean -beta.
    assert scan[1].energy == pytest.approx(-0.06 * len(model.edges), rel=0.1)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(2))
def test_typicality_resolves_a_sharp_crossover(seed):
    model = models.transverse_ising(list(combinations(range(10), 2)), 0.2, 0.3, 0.02)
    method = qq.Typicality(error=0.01, seed=seed)
    assert_curve_within_errors(qq.temperature_scan(model, np.geomspace(0.01, 50, 60), method), 4.5)


@pytest.mark.long
@pytest.mark.parametrize(
    "betas",
    [
        np.geomspace(1e-10, 2, 30),
        1 + 2.2e-16 * np.arange(25),
        1 + 1e-9 * np.arange(25),
        [1e-200, 1e-9, 1],
    ],
    ids=["from very hot", "rounding apart", "narrow", "few"],
)
@pytest.mark.parametrize(
    "method", [qq.TensorNetwork(error=1e-3), qq.Typicality(error=0.02)], ids=lambda m: m.name
)
def test_extreme_grids(method, betas):
    model = models.transverse_ising(models.chain(6), 1, 1, 0.1)
    # Error bars from 16 vectors have heavy tails.
    assert_curve_within_errors(qq.temperature_scan(model, betas, method, ORDER), 6)


def test_a_susceptibility_does_not_depend_on_how_cold_the_scan_goes():
    model = models.transverse_ising(ring(7), 1, 0.2)
    scan = qq.temperature_scan(model, [1e-300, 1, 1e12, 1e50], "exact", ORDER)
    alone = qq.solve(model, "exact", ORDER).observables["m"].susceptibility
    assert scan["m_susceptibility"][:2] == pytest.approx([0, alone], abs=1e-10)
