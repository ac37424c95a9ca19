import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.core import Limit
from qbm_qiskit.methods.blocks.solving import ClusterJob

import slow

ORDER = {"m": qq.OrderParameter("Z")}
KAGOME = models.heisenberg(models.kagome(5, 5, periodic=True))


def assert_covers(estimate, truth, factor=1.5):
    """Hold every quantity that has a value against the truth, within its stated error."""
    errors = estimate.other_errors
    assert (np.abs(estimate.magnetization - truth.magnetization) <= factor * estimate.error).all()
    for name in "correlations", "log_partition", "energy", "entropy", "heat_capacity":
        if (value := getattr(estimate, name)) is not None:
            assert np.all(np.abs(value - getattr(truth, name)) <= factor * errors[name]), name
    for key, moments in estimate.observables.items():
        found = slow.row_of(moments)
        gaps = np.abs(found - slow.row_of(truth.observables[key]))[~np.isnan(found)]
        assert (gaps <= factor * slow.row_of(errors["observables"][key])[~np.isnan(found)]).all()


def twisted(edges, beta):
    """XXZ with a Dzyaloshinskii-Moriya term along each listed edge, in a field, renumbered."""
    n = edges.max() + 1
    bond = np.array([[-1, 0.4, 0], [-0.4, -1, 0], [0, 0, -0.7]]) / 4
    label = np.random.default_rng(1).permutation(n)
    return qq.QBM(np.tile([0, 0, 0.1], (n, 1)), label[edges], [bond] * len(edges)).with_beta(beta)


@pytest.mark.long
@pytest.mark.parametrize(
    "model",
    [
        twisted(models.kagome(2, 2), 0.6),
        twisted(models.triangular(3, 4), 0.5),
        twisted(np.vstack([models.lattice(3, 4, neighbours=k) for k in (1, 2)]), 0.25),
        models.kitaev(2, 3, 1, 0.8, 0.6, hx=0.2, hy=0.2, hz=0.2, beta=0.2),
    ],
    ids=["kagome", "triangular", "crossed", "kitaev"],
)
def test_every_quantity_is_within_its_error_of_exact(model):
    orders = ORDER | {"across": qq.OrderParameter("X")}
    estimate = qq.solve(model, qq.BlockClusters(10), orders)
    assert estimate.is_truncated
    assert estimate.other_errors["correlations"].max() < 0.01
    assert estimate.heat_capacity and estimate.observables["across"].susceptibility
    assert_covers(estimate, qq.solve(model, "exact", orders))


@pytest.mark.parametrize(
    "edges",
    [
        models.triangular(3, 3, periodic=True),
        models.lattice(2, 5, periodic=True),
        np.vstack([models.chain(6, periodic=True), models.complete(4) + 6]),
    ],
)
def test_it_is_exact_once_the_clusters_have_wrapped_round_a_small_model(edges):
    model = twisted(edges, beta=3)
    estimate, truth = (qq.solve(model, each, ORDER) for each in (qq.BlockClusters(10), "exact"))
    assert not estimate.is_truncated
    assert estimate.error.max() < 1e-8
    assert_covers(estimate, truth)


def test_the_triangular_antiferromagnet_follows_its_high_temperature_series():
    # ln Z a site is ln 2 + the sum of e_n x^n / n!, with x = -J / 4T.
    beta, coefficients = 0.3, np.array([9, 18, -306, -3240, 49176, 1466640, -13626000])
    powers = np.arange(2, 9)
    psi = np.log(2) + coefficients @ ((-beta / 4) ** powers / special.factorial(powers))
    model = models.heisenberg(models.triangular(10, 10, periodic=True), beta=beta)
    estimate = qq.solve(model, qq.BlockClusters(12))
    assert estimate.log_partition / 100 == pytest.approx(psi, abs=3e-7)
    assert estimate.other_errors["log_partition"] / 100 < 1e-6


def test_a_staggered_order_on_the_square_lattice_has_onsagers_energy_and_a_larger_response():
    beta = 0.2
    model = models.transverse_ising(models.lattice(16, 16, periodic=True), -1, 0, beta=beta)
    signs = (-1) ** np.indices((16, 16)).sum(axis=0).ravel()
    estimate = qq.solve(model, qq.BlockClusters(16), {"s": qq.OrderParameter("Z", signs)})
    modulus = 2 * np.tanh(2 * beta) / np.cosh(2 * beta)
    factor = 2 / np.pi * (2 * np.tanh(2 * beta) ** 2 - 1) * special.ellipk(modulus**2)
    gap = abs(estimate.energy / 256 + (1 + factor) / np.tanh(2 * beta))
    assert gap < estimate.other_errors["energy"] / 256 < 2e-4
    # The counts of the susceptibility's series in tanh(beta).
    counts = [1, 4, 12, 36, 100, 276, 740, 1972, 5172, 13492, 34876, 89764]
    expected = beta * np.polyval(counts[::-1], np.tanh(beta))
    error = estimate.other_errors["observables"]["s"].susceptibility
    assert abs(estimate.observables["s"].susceptibility - expected) < error < 0.01


@pytest.mark.parametrize("field", [0, 1e-3])
@pytest.mark.parametrize("size", [9, 13])
@pytest.mark.parametrize(
    ("edges", "critical"),
    [
        (models.lattice(12, 12, periodic=True), np.log(1 + 2**0.5) / 2),
        (models.triangular(12, 12), np.log(3) / 4),
        (models.honeycomb(8, 8, periodic=True), np.log(2 + 3**0.5) / 2),
        (models.kagome(6, 6, periodic=True), np.log(3 + 12**0.5) / 4),
    ],
    ids=["square", "triangular", "honeycomb", "kagome"],
)
def test_no_error_is_stated_at_an_ising_transition_or_below(edges, critical, size, field):
    model = models.transverse_ising(edges, 1, 0, field)
    betas = critical * np.array([0.25, 1, 1.2, 3, 30])
    hot, *cold = qq.temperature_scan(model, betas, qq.BlockClusters(size), ORDER)
    assert hot.error is not None
    for each in cold:
        assert each.error is each.heat_capacity is each.observables["m"].susceptibility is None
        assert "converges only down to" in each.notes[0]


@pytest.mark.parametrize(
    ("edges", "size"),
    [(models.lattice(6, 9, periodic=(True, False)), 9), (models.kagome(3, 3), 11)],
    ids=["way round", "hexagons"],
)
def test_the_error_covers_loops_that_no_cluster_holds(edges, size):
    model = models.transverse_ising(edges, 1, 0, beta=0.1)
    assert_covers(qq.solve(model, qq.BlockClusters(size), ORDER), qq.solve(model, "exact", ORDER))


def test_clusters_that_are_all_saturated_do_not_pass_for_converged():
    # Just below the saturation field, only a long cluster holds a magnon.
    model = models.heisenberg(models.lattice(8, 8, periodic=True), field=3.9, beta=40)
    estimate = qq.solve(model, qq.BlockClusters(9))
    assert_allclose(estimate.magnetization[:, 2], 1, atol=1e-4)
    assert estimate.error is None


@pytest.mark.long
def test_a_quantum_ferromagnet_in_a_field_agrees_with_monte_carlo():
    model = models.heisenberg(models.honeycomb(5, 5, periodic=True), -1, field=0.2)
    estimate = qq.solve(model, qq.BlockClusters(10))
    sampled = qq.solve(model, qq.MonteCarlo(error=3e-3, log_partition=False))
    gap = np.abs(estimate.magnetization - sampled.magnetization)[:, 2].mean()
    assert gap < (estimate.error + 3 * sampled.error)[:, 2].mean() < 0.02


def test_a_scan_solves_each_cluster_once_and_gives_what_solve_does(monkeypatch):
    solved, solve = [], ClusterJob.run
    monkeypatch.setattr(
        ClusterJob, "run", lambda job: solved.append(job._model.num_qubits) or solve(job)
    )
    scan = qq.temperature_scan(KAGOME, [0, 0.5, 1, 1.5], qq.BlockClusters(11), ORDER)
    assert sorted(solved) == sorted(2 * [1, 3, 5, 7, 9, 9, 11, 11])
    alone = qq.solve(KAGOME, qq.BlockClusters(11), ORDER)
    assert scan[2].energy == pytest.approx(alone.energy, rel=1e-9)
    assert scan["energy_error"][2] == pytest.approx(alone.other_errors["energy"], rel=1e-5)
    assert scan["m_square"][0] == pytest.approx(1 / 75)


@pytest.mark.long
def test_auto_scans_with_one_expansion_and_says_how_far_it_reaches(monkeypatch):
    offers, offer = [], qq.BlockClusters.offer
    monkeypatch.setattr(qq.BlockClusters, "offer", lambda *a: offers.append(a) or offer(*a))
    scan = qq.temperature_scan(KAGOME, [0.3, 1, 20, 30], qq.Auto(budget=3, exact=False, max_size=2))
    assert len(offers) == 1
    assert scan[0].details["chosen"] == scan[1].details["chosen"] == "block-clusters(13)"
    assert scan[1].heat_capacity / 75 == pytest.approx(0.1645, abs=1e-3)
    assert all("converges only down to about T = 0." in reason for reason in scan.reasons[2:])


@pytest.mark.long
def test_a_smaller_tolerance_takes_larger_clusters():
    rough, fine = (qq.BlockClusters(tolerance=t).solve(KAGOME.with_beta(0.5)) for t in (1e-2, 1e-4))
    assert rough.details["size"] < fine.details["size"]
    assert fine.other_errors["correlations"].max() < 1e-4


def test_an_edge_between_distant_qubits_is_named():
    estimate = qq.solve(slow.with_far_pairs(KAGOME, (0, 37)), qq.BlockClusters(9))
    assert estimate.error is None
    assert "too far apart" in estimate.notes[0]


@pytest.mark.parametrize(
    ("model", "method", "refusal", "cause"),
    [
        (models.random_generic(models.lattice(8, 8)), {}, qq.UnsupportedError, "do not repeat"),
        (
            models.edwards_anderson(models.lattice(8, 8), bimodal=True, seed=0),
            {},
            qq.UnsupportedError,
            "do not repeat",
        ),
        (models.xyz(models.complete(30)), {}, qq.UnsupportedError, "29 neighbours"),
        (KAGOME, {"size": 17, "budget": 5}, qq.TooLargeError, "over its budget"),
        (KAGOME, {"size": 21}, ValueError, "at most 20"),
    ],
)
def test_refusals_come_before_any_cluster_is_solved(model, method, refusal, cause, monkeypatch):
    monkeypatch.delattr(ClusterJob, "run")
    with pytest.raises(refusal, match=cause):
        qq.BlockClusters(**method).solve(model)


@pytest.mark.parametrize(
    ("ratio", "converges"), [(0.3, True), (0.6, True), (-0.9, True), (0.8, False), (-1.5, False)]
)
def test_the_limit_of_a_geometric_series(ratio, converges):
    limit = Limit.of(np.cumsum(ratio ** np.arange(8)), rounding=1e-12)
    assert limit.converges == converges
    assert not converges or abs(limit.value - 1 / (1 - ratio)) <= limit.error * (1 + 1e-9) < 0.05
