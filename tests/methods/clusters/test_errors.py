"""Each kind of model on which a local series looks converged and is wrong."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import gammaln, softmax

import qbm_qiskit as qq
from qbm_qiskit import models

import slow


def ring(n):
    return models.chain(n, periodic=True)


MISLEADING = {
    "soft magnons": models.xyz(ring(8), hz=0.01, beta=100),
    "a singlet in a field": models.xyz(ring(8), -1, -1, -1, hz=1, beta=2),
    "near saturation": models.xyz(models.chain(10), 1, 1, 0, hz=2.02, beta=30),
    "all frustrated": models.xyz(models.complete(6), -1, -1, -1, beta=100),
    "a long frustrated loop": models.transverse_ising(ring(33), -1, 0, beta=10),
    "walls": models.transverse_ising(models.lattice(3, 100), 0.8, 0, 0.001),
    "a far pair": slow.with_far_pairs(models.transverse_ising(models.chain(60), 1.5, 0), (5, 15)),
    "a ring that turns as a whole": models.xyz(ring(12), 0.2, 0.2, 1, hz=[0.1, -0.07] * 6, beta=6),
    "critical": models.transverse_ising(models.lattice(8, 8), 0.44, 0),
    "a glass": models.transverse_ising(
        models.heavy_hex(2, 2), np.random.default_rng(0).choice([-1, 1], 38), 0, 0.2, beta=3
    ),
}
SERIES = qq.Auto(exact=False, max_size=4, budget=2)
METHODS = [qq.Clusters(starts=5), qq.LinkedClusters(starts=5), SERIES]
# The words in the note of Clusters, or in its refusal.
DOUBTS = {
    "soft magnons": "spin waves",
    "near saturation": "spin waves",
    "a long frustrated loop": "loops longer",
    "walls": "do not shrink",
    "a far pair": "reach further",
    "a ring that turns as a whole": "do not shrink",
    "critical": "do not shrink",
    "a glass": "loops longer",
}
REFUSALS = {"a singlet in a field": "negative entropy", "all frustrated": "do not come to agree"}


@pytest.mark.long
@pytest.mark.parametrize("name", MISLEADING)
def test_an_expansion_that_is_misled_states_no_error_and_says_why(name):
    model = MISLEADING[name]
    linked = qq.LinkedClusters(starts=5).solve(model)
    assert (linked.error, linked.other_errors, len(linked.notes)) == (None, {}, 1)
    assert np.linalg.norm(linked.magnetization, axis=1).max() <= 1 + 1e-12
    if name == "all frustrated":
        # Its six qubits are one block.
        assert SERIES.solve(model).energy == pytest.approx(qq.solve(model, "exact").energy)
    else:
        with pytest.raises(qq.ConvergenceError, match="has no error, since"):
            SERIES.solve(model)
    if name in REFUSALS:
        with pytest.raises(qq.ConvergenceError, match=REFUSALS[name]):
            qq.Clusters(starts=5).solve(model)
    else:
        estimate = qq.Clusters(starts=5).solve(model)
        assert estimate.error is None
        assert DOUBTS[name] in estimate.notes[0]


def test_the_errors_do_not_depend_on_the_axes():
    model = models.transverse_ising(models.lattice(4, 4), 0.2, 0.4, 0.1)
    plain, turned = (qq.Clusters().solve(each) for each in (model, slow.turned(model)))
    assert slow.rms(turned.error) == pytest.approx(slow.rms(plain.error), rel=0.2)


@pytest.mark.parametrize("size", [2, 3, 4])
def test_an_energy_below_the_ground_state_has_no_error(size):
    kagome = models.xyz(models.kagome(3, 3, periodic=True), -0.25, -0.25, -0.25, beta=1 / 0.3)
    assert qq.LinkedClusters(size, starts=3).solve(kagome).error is None


@pytest.mark.long
def test_a_weak_link_that_no_step_has_crossed_is_in_the_error():
    model = models.transverse_ising(models.chain(12), [1] * 5 + [1e-3] + [1] * 5, 1, 0.1)
    estimate = qq.Clusters(6).solve(model)
    slow.assert_within_errors(estimate, qq.solve(model, "exact"), 3)


@pytest.mark.long
@pytest.mark.parametrize("kind", [qq.Clusters, qq.LinkedClusters])
def test_classical_trees_with_domains_at_any_temperature(kind):
    rng = np.random.default_rng(0)
    stated = 0
    for beta in np.geomspace(0.1, 40, 16):
        edges = [(int(rng.integers(max(0, qubit - 2), qubit)), qubit) for qubit in range(1, 30)]
        fields = np.repeat(rng.normal(0, 0.3, 6), 5)
        model = models.transverse_ising(edges, 1, 0, fields, beta=beta)
        row = qq.compare(model, ["exact", kind(starts=3)])[kind().name]
        if row.estimate is not None and row.estimate.error is not None:
            stated += 1
            slow.assert_within_errors(row.estimate, qq.solve(model, "exact"), 3)
    assert stated >= 3


def test_a_hot_model_keeps_its_digits():
    model = models.transverse_ising(models.chain(400), 0.3, 0.3)
    estimate = qq.solve(model)
    assert estimate.details["chosen"].endswith("clusters(4)")
    assert estimate.error.max() < 1e-5
    x = slow.free_fermions(np.full(399, 0.3), np.full(400, 0.3), 1)[0]
    assert_allclose(estimate.magnetization[:, 0], x, atol=1e-7)


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_a_susceptibility_that_the_series_cannot_know_is_refused(method):
    with pytest.raises(qq.ConvergenceError):
        qq.susceptibility(MISLEADING["soft magnons"], method, sites=[0])


@pytest.mark.long
@pytest.mark.parametrize("size", [3, 4])
def test_a_susceptibility_near_a_transition_is_refused(size):
    hot, critical = (models.transverse_ising(models.lattice(10, 10), j, 0) for j in (0.12, 0.4))
    pairs = [(44, 45)]
    truth = qq.solve(hot, "exact").correlations[hot.edges.tolist().index([44, 45]), 2, 2]
    found = qq.pair_correlations(hot, qq.Clusters(size), pairs)[0, 2, 2]
    assert found == pytest.approx(truth, rel=0.01)
    with pytest.raises(qq.ConvergenceError, match="cannot be trusted"):
        qq.pair_correlations(critical, qq.Clusters(size), pairs)


def opposed_patch(opposed, exchange):
    fields = [0.5] * 12 + [-opposed] * 6 + [0.5] * 12
    return models.xyz(models.chain(30), exchange, exchange, 1, hz=fields, beta=20)


@pytest.mark.parametrize("method", METHODS[:2], ids=lambda method: method.name)
@pytest.mark.parametrize("opposed", [0.25, 0.3, 0.34])
@pytest.mark.parametrize("exchange", [0, 0.01])
def test_a_patch_of_opposed_field_may_be_reversed_as_a_whole(method, opposed, exchange):
    estimate = qq.solve(opposed_patch(opposed, exchange), method)
    assert estimate.error is None
    assert "may be reversed" in estimate.notes[0]


def test_a_patch_that_is_firmly_reversed_is_found():
    model = opposed_patch(0.5, 0)
    slow.assert_within_errors(SERIES.solve(model), qq.solve(model, "exact"), 3)


def total_spins(n):
    """Return each total spin of n qubits, and the logarithm of its number of multiplets."""
    downs = np.arange(n // 2 + 1)
    spins = n / 2 - downs
    log_choices = gammaln(n + 1) - gammaln(downs + 1) - gammaln(n - downs + 1)
    return spins, log_choices + np.log((2 * spins + 1) / (n - downs + 1))


@pytest.mark.parametrize("kind", [qq.Clusters, qq.LinkedClusters])
def test_the_loops_of_a_dense_antiferromagnet_add_up(kind):
    n = 100
    spins, log_multiplets = total_spins(n)
    levels = (2 * spins * (spins + 1) - 1.5 * n) / n
    truth = levels @ softmax(log_multiplets + np.log(2 * spins + 1) - 0.3 * levels)
    estimate = kind(2).solve(models.xyz(models.complete(n), -1 / n, -1 / n, -1 / n, beta=0.3))
    assert estimate.energy == pytest.approx(truth, abs=2 * estimate.other_errors["energy"])
    assert estimate.other_errors["energy"] < abs(truth)


@pytest.mark.parametrize("kind", [qq.Clusters, qq.LinkedClusters])
def test_the_hub_of_a_star_sets_the_rate_of_the_series(kind):
    spins, log_multiplets = total_spins(1000)
    levels = np.append(2 * spins, -2 * spins - 2)
    counts = np.append(2 * spins + 2, np.maximum(2 * spins, 1e-300))
    truth = levels @ softmax(np.tile(log_multiplets, 2) + np.log(counts) - 0.01 * levels)
    star = [(0, leaf) for leaf in range(1, 1001)]
    estimate = kind(2).solve(models.xyz(star, -1, -1, -1, beta=0.01))
    assert truth == pytest.approx(-28.439, abs=1e-3)
    assert estimate.energy == pytest.approx(truth, abs=2 * estimate.other_errors["energy"])


def test_an_error_reaches_past_the_clusters_that_show_it():
    model = models.xyz(models.chain(12), 1, 1, 0, hz=[-3] * 4 + [3] * 8, beta=10)
    estimate, truth = (qq.solve(model, method) for method in (qq.LinkedClusters(4), "exact"))
    assert (np.abs(estimate.magnetization - truth.magnetization) < 3 * estimate.error).all()
