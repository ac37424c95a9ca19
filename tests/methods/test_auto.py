import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import SparsePauliOp
from scipy.spatial.transform import Rotation

import qbm_qiskit as qq
from qbm_qiskit import models

import slow

APPROXIMATE = qq.Auto(exact=False, max_size=4)


def test_each_part_gets_the_method_that_fits_it():
    edges = [(0, 1), *(models.chain(80) + 3)]
    model = models.transverse_ising(edges, 0.6, 1, beta=0.8)
    model = qq.QBM(model.h, [*model.edges, (0, 50)], [*model.w, np.zeros((3, 3))], offset=2)
    estimate = qq.solve(model)
    x, _, psi = slow.free_fermions(np.array([0.6, 0, 0, *[0.6] * 79]), np.ones(83), 0.8)
    assert estimate.details["chosen"].startswith("exact, clusters(")
    assert_allclose(estimate.magnetization[:3, 0], x[:3], atol=1e-12)
    assert (np.abs(estimate.magnetization[:, 0] - x) < 2 * estimate.error[:, 0]).all()
    assert estimate.log_partition == pytest.approx(
        psi + 2, abs=2 * estimate.other_errors["log_partition"]
    )
    assert estimate.correlations[1, 0, 0] == pytest.approx(x[0] * x[50], abs=1e-5)


@pytest.mark.parametrize("beta", [0.25, 0.5])
@pytest.mark.parametrize("draw", [models.random_generic, models.random_transverse_ising])
def test_beats_mean_field_and_knows_its_error(draw, beta):
    model = draw(models.lattice(2, 4), beta=beta, seed=11)
    report = qq.compare(model, ["exact", "mean-field", APPROXIMATE])
    assert report["auto"].rms_error < report["mean-field"].rms_error / 50
    assert report["auto"].rms_error < 2 * slow.rms(report["auto"].estimate.error)


@pytest.mark.long
def test_a_tighter_tolerance_takes_larger_clusters_and_too_small_a_budget_is_refused():
    model = models.transverse_ising(models.chain(50))
    sizes = [
        qq.Auto(exact=False, tolerance=tolerance).solve(model.with_beta(0.6)).details["size"]
        for tolerance in (1e-2, 1e-6)
    ]
    assert sizes[0] < sizes[1]
    with pytest.raises(qq.ConvergenceError, match="three steps"):
        qq.Auto(exact=False, max_error=2, budget=0.2).solve(model)


CHOICES = [
    ("exact", models.random_generic(models.complete(8), seed=0)),
    ("exact", models.transverse_ising(models.lattice(8, 200), 0.6, 0, 0.1)),
    ("typicality", models.random_generic(models.complete(15), beta=1.5, seed=0)),
    ("tensor-network", models.xyz(models.chain(60), -1, -1, -1, beta=2)),
    ("clusters", models.random_generic(models.lattice(30, 30), beta=0.1, seed=0)),
    ("block-clusters", models.heisenberg(models.kagome(6, 6, periodic=True), beta=1.5)),
    ("monte-carlo", models.transverse_ising(models.lattice(6, 6, periodic=True), 1, 3, beta=1)),
    ("plefka2", slow.cluster_ising(3000, beta=0.05)),
]


@pytest.mark.long
@pytest.mark.parametrize(("expected", "model"), CHOICES, ids=[name for name, _ in CHOICES])
def test_each_kind_of_model_gets_the_method_that_suits_it(expected, model):
    estimate = qq.Auto(tolerance=3e-3, budget=20).solve(model)
    assert estimate.details["chosen"].partition("(")[0] == expected


def test_a_dense_graph_drops_to_a_size_that_fits():
    model = models.sherrington_kirkpatrick(100, beta=0.3, seed=0)
    assert qq.Auto(budget=1).solve(model).details["size"] == 2
    assert qq.Auto(budget=1e-3).solve(model).details["chosen"] == "plefka2"


@pytest.mark.long
def test_averages_over_a_spin_flip_in_any_frame():
    plain = models.transverse_ising(models.lattice(8, 8, periodic=True), 1.3, 0.5)
    turn = Rotation.random(random_state=0).as_matrix()
    estimate = APPROXIMATE.solve(qq.QBM(plain.h @ turn.T, plain.edges, turn @ plain.w @ turn.T))
    truth = qq.MonteCarlo(error=3e-3, log_partition=False).solve(plain)
    assert_allclose((estimate.magnetization @ turn).mean(axis=0), truth.magnetization[0], atol=5e-3)
    assert np.abs(estimate.details["branches"][0]["magnetization"] @ turn)[:, 2].min() > 0.8


@pytest.mark.long
def test_a_strip_with_cheap_domain_walls_has_no_series():
    strip = models.transverse_ising(models.lattice(3, 400), 0.8, 0, 0.001)
    with pytest.raises(qq.ConvergenceError, match="has no error"):
        qq.Auto(max_size=4, max_error=2, exact=False).solve(strip)


@pytest.mark.long
def test_branches_are_weighed_where_walls_cost_too_much():
    model = models.transverse_ising(models.lattice(12, 12, periodic=True), 1, 0, 0.003)
    estimate, spontaneous = (
        APPROXIMATE.solve(model),
        (1 - np.sinh(2.0) ** -4) ** 0.125,
    )
    assert_allclose(
        estimate.magnetization[:, 2], spontaneous * np.tanh(144 * 0.003 * spontaneous), atol=1e-3
    )
    assert estimate.error.max() < 1e-3


@pytest.mark.long
def test_is_the_labelled_reference_beyond_exact_sizes():
    report = qq.compare(models.transverse_ising(models.chain(2100), 0.2, 1, 0.3))
    assert report.reference == "auto"
    assert "reference is approximate" in str(report)
    assert report["plefka3"].rms_error < report["mean-field"].rms_error / 10


@pytest.mark.parametrize(
    "terms", [[("ZZ", -2), ("XI", 0.3)], [("ZZ", 2), ("ZI", -0.1), ("IZ", -0.1)]]
)
def test_compare_says_when_a_broken_symmetry_is_the_cause(terms):
    assert "breaks a symmetry" in str(qq.compare(slow.from_terms(terms), ["exact", "mean-field"]))
    assert "symmetry" not in str(
        qq.compare(slow.from_terms([*terms, ("IZ", 1)]), ["exact", "mean-field"])
    )


@pytest.mark.long
def test_soft_magnons_go_to_a_controlled_method_and_the_details_say_why():
    cold = models.xyz(models.chain(32, periodic=True), hz=0.02, beta=10)
    estimate = qq.solve(cold, qq.Auto(tolerance=0.02))
    assert "controlled" in estimate.details["why"]
    assert "has no error" in estimate.details["tried"]["clusters"]
    sampled = qq.MonteCarlo(error=0.005, log_partition=False).solve(cold)
    gaps = np.abs(estimate.magnetization - sampled.magnetization)
    assert (gaps <= 3 * (estimate.error + sampled.error)).all()


@pytest.mark.long
def test_a_frustrated_magnet_takes_typicality_where_exact_is_too_slow():
    model = models.xyz(models.triangular(3, 4), -1, -1, -0.7, hx=0.3, hy=0.2, beta=0.6)
    model = slow.turned(model)
    estimate = qq.Auto(tolerance=0.02, budget=qq.Exact().cost(model) / 2).solve(model)
    assert estimate.details["chosen"] == "typicality"
    assert estimate.other_errors["correlations"].max() < 0.02


@pytest.mark.long
def test_max_error_binds_the_correlations_where_m_is_zero():
    kagome = models.xyz(models.kagome(4, 4, periodic=True), -0.25, -0.25, -0.25, beta=1 / 0.1)
    with pytest.raises(qq.ConvergenceError, match="no method solves") as caught:
        qq.Auto(budget=1).solve(kagome)
    assert "sign problem" in caught.value.tried["monte-carlo"]


def test_an_order_parameter_gets_all_its_moments_on_a_hot_model_too():
    model = models.transverse_ising(models.chain(40), 0.3, 0.3)
    moments = qq.solve(model, qq.Auto(tolerance=0.01), {"m": qq.OrderParameter()}).observables["m"]
    assert moments.binder == pytest.approx(0, abs=0.1)
    assert moments.square == pytest.approx(1.78 / 40, rel=0.05)


def test_an_observable_that_no_method_gives_is_named():
    far = SparsePauliOp.from_sparse_list([("ZZ", [0, 9], 1)], 40)
    with pytest.raises(qq.UnsupportedError, match="qubits 0 and 9"):
        qq.solve(slow.cluster_ising(40, 0.2), qq.Auto(exact=False), {"far": far})


@pytest.mark.long
def test_a_series_that_is_over_the_budget_is_not_started():
    model = qq.QBM.from_hamiltonian(
        slow.random_operator(40, 20_000, seed=0, weights=(4,), scale=1e-3)
    )
    with pytest.raises(qq.TooLargeError, match="plefka2 would take"):
        qq.Auto(budget=5).solve(model)


def test_a_very_long_term_still_has_an_error():
    terms = [("XZ" * 10, range(start, start + 20), -1) for start in range(0, 20, 2)]
    operator = SparsePauliOp.from_sparse_list([*terms, ("Y", [0], 1e-9)], 38)
    estimate = qq.Auto(exact=False).solve(qq.QBM.from_hamiltonian(operator, 0.2))
    gaps = np.abs(estimate.long_correlations - np.tanh(0.2))
    assert (gaps < estimate.other_errors["long_correlations"]).all()


def test_a_method_without_long_terms_is_never_asked_about_them(monkeypatch):
    def offer(self, model, goal):
        raise AssertionError("it would drop them")

    monkeypatch.setattr(qq.Clusters, "offer", offer)
    assert qq.Auto(exact=False).solve(slow.cluster_ising(40, 0.1)).details["chosen"] == "plefka2"


@pytest.mark.long
def test_compare_ranks_by_every_error_and_shows_that_of_the_correlations():
    strip = models.transverse_ising(models.triangular(3, 12), -1, 0, beta=0.6)
    report = qq.compare(strip, ["gibbs", "clusters"])
    assert report.reference == "gibbs"
    truth = qq.solve(strip).correlations
    error = slow.rms(report["clusters"].estimate.correlations, truth)
    assert report["clusters"].correlation_error == pytest.approx(error, rel=0.2)
    assert "correlations" in str(report)


def test_the_symmetry_note_follows_each_methods_own_twins():
    model = models.transverse_ising(models.lattice(2, 4), -1, 1, 0.3, beta=1.5)
    assert "5.3e-03" in qq.compare(model, ["exact", "plefka2"])["plefka2"].note


def test_a_time_limit_lets_a_small_sampling_run():
    model = models.transverse_ising(models.chain(3))
    assert qq.compare(model, ["typicality"], time_limit=30)["typicality"].reason is None


@pytest.mark.parametrize("side", [12, 40])
@pytest.mark.long
def test_a_hot_lattice_keeps_its_series_and_its_digits(side):
    model = models.transverse_ising(models.lattice(side, side), 1, 1, 0.3, beta=0.1)
    estimate = qq.solve(model)
    corner = qq.solve(models.transverse_ising(models.lattice(3, 4), 1, 1, 0.3, beta=0.1), "exact")
    assert "clusters" in estimate.details["chosen"]
    assert slow.rms(estimate.error) < 1e-4
    assert_allclose(estimate.magnetization[0], corner.magnetization[0], atol=2e-4)


@pytest.mark.long
@pytest.mark.parametrize(
    "model",
    [
        models.xyz(models.complete(6), -1, -1, -1, beta=100),
        models.xyz(models.chain(8, periodic=True), -1, -1, -1, hz=1, beta=2),
    ],
)
def test_a_series_that_fails_goes_on_to_the_whole_model_if_a_cluster_holds_it(model):
    estimate, truth = qq.Auto(exact=False).solve(model), slow.thermal(model)
    assert_allclose(estimate.magnetization, truth.magnetization, atol=1e-9)
    assert_allclose(estimate.correlations, truth.correlations, atol=1e-9)


def test_it_aims_for_max_error_where_that_is_below_the_tolerance():
    model = models.transverse_ising(models.chain(40))
    estimate = qq.Auto(tolerance=0.5, max_error=1e-3, exact=False).solve(model)
    assert slow.rms(estimate.other_errors["correlations"]) < 1e-3


def test_a_warm_dense_model_is_not_refused_for_its_energy():
    model = models.random_generic(models.complete(7), beta=0.5, seed=0)
    estimate = APPROXIMATE.solve(model)
    assert slow.rms(estimate.magnetization, slow.thermal(model).magnetization) < 1e-3
