import numpy as np
import pytest
import rustworkx
from numpy.testing import assert_allclose

import qbm_qiskit as qq
from qbm_qiskit import models

import slow

both = pytest.mark.parametrize("kind", [qq.Clusters, qq.LinkedClusters])


def test_reference_values():
    methods = {
        "clusters_2": qq.Clusters(2),
        "clusters_3": qq.Clusters(3),
        "linked_clusters_2": qq.LinkedClusters(2),
    }
    for model, entry in slow.reference_models()[:2]:
        for key, method in methods.items():
            for name, value in entry[key].items():
                assert_allclose(getattr(qq.solve(model, method), name), value, atol=1e-8)


@both
@pytest.mark.parametrize("beta", [0.7, 30])
def test_size_n_is_exact(kind, beta):
    model = models.random_generic(models.complete(5), beta=beta, seed=1)
    estimate = qq.solve(model, kind(5))
    slow.assert_same(estimate, slow.thermal(model), 1e-10)
    assert estimate.error.max() < 1e-8


def test_size_one_is_free_spins_or_mean_field():
    model = models.random_generic(models.chain(4), seed=0)
    free = slow.thermal(qq.QBM(model.h, [], []))
    assert_allclose(qq.Clusters(1).solve(model).magnetization, free.magnetization, atol=1e-12)
    slow.assert_same(qq.LinkedClusters(1).solve(model), qq.MeanField().solve(model), 1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_size_two_is_exact_on_classical_trees(seed):
    rng = np.random.default_rng(seed)
    tree = [(child, rng.integers(child)) for child in range(1, 14)]
    model = models.transverse_ising(tree, rng.normal(0, 1.5, 13), 0, rng.normal(0, 0.3, 14))
    slow.assert_same(qq.Clusters(2).solve(model), qq.Exact().solve(model), 1e-7)


@pytest.mark.parametrize(
    ("method", "critical"),
    [(qq.MeanField(), 4), (qq.Plefka(3), 2.9507), (qq.Clusters(2, starts=2), 2.88539)],
)
def test_classical_critical_temperatures(method, critical):
    def order(temperature):
        model = models.transverse_ising(
            models.lattice(4, 4, periodic=True), 1, 0, beta=1 / temperature
        )
        return np.abs(qq.solve(model, method).magnetization).max()

    assert order(critical + 0.002) < 1e-5
    assert 0.01 < order(critical - 0.002) < 0.1


def test_order_2_only_touches_instability_on_the_square_lattice():
    for temperature in (1.5, 2, 3):
        model = models.transverse_ising(
            models.lattice(4, 4, periodic=True), 1, 0, beta=1 / temperature
        )
        expected = (temperature - 4 + 4 / temperature) / temperature
        assert qq.Plefka(2).stability(model, np.zeros((16, 3))) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("initial", [None, np.zeros((36, 3))])
def test_an_ordered_magnet_does_not_stay_on_its_symmetric_saddle(initial):
    model = models.transverse_ising(models.lattice(6, 6, periodic=True), 1, 1.6)
    estimate = qq.Clusters(4, starts=2, initial=initial).solve(model)
    assert_allclose(estimate.magnetization[:, 0], 0.41225, atol=2e-3)
    # It is one branch, and its error reaches to the symmetric truth.
    assert (estimate.error[:, 2] >= np.abs(estimate.magnetization[:, 2])).all()


@pytest.mark.long
def test_a_wrongly_ordered_mean_field_is_left_behind():
    model = models.transverse_ising(models.chain(60))
    assert np.abs(qq.solve(model, "mean-field").magnetization[30, 2]) > 0.5
    x, zz, _ = slow.free_fermions(np.ones(59), np.ones(60), 1)
    estimate = qq.Clusters(4).solve(model)
    assert_allclose(estimate.magnetization, np.outer(x, [1, 0, 0]), atol=1e-4)
    assert_allclose(estimate.correlations[:, 2, 2], zz, atol=1e-4)


@pytest.mark.long
def test_nearly_pure_states_give_no_confident_nonsense():
    model = slow.hydrogen(6, 20)
    assert qq.LinkedClusters().solve(model).error is None
    assert_allclose(
        qq.Auto(exact=False).solve(model).magnetization,
        slow.thermal(model).magnetization,
        atol=1e-9,
    )


@both
def test_an_edge_of_zero_weight_joins_no_cluster_but_gets_its_correlation(kind):
    base = models.random_generic(models.chain(6), beta=0.4, seed=3)
    model = qq.QBM(base.h, [*base.edges, (0, 2), (0, 5)], [*base.w, *np.zeros((2, 3, 3))])
    estimate = kind(4).solve(model)
    assert_allclose(estimate.magnetization, kind(4).solve(base).magnetization, atol=1e-9)
    assert_allclose(estimate.correlations, slow.thermal(model).correlations, atol=0.01)


def test_loops_that_matter_need_clusters_that_hold_them():
    model = models.transverse_ising(rustworkx.generators.hexagonal_lattice_graph(2, 2), 0.3, 0, 0.1)
    assert qq.Clusters(4).solve(model).notes == ("loops longer than its clusters matter",)
    slow.assert_within_errors(qq.Clusters(6).solve(model), qq.Exact().solve(model), 2)


def test_identical_clusters_are_solved_once(monkeypatch):
    shapes, eigh = [], np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda a: (shapes.append(a.shape), eigh(a))[1])
    qq.Clusters(4, starts=1).solve(models.transverse_ising(models.chain(3000), 0.3, 1, 0.2))
    assert 0 < sum(shape[0] for shape in shapes if shape[-1] >= 4) < 1000


@both
def test_too_many_clusters_are_refused_with_their_count(kind):
    with pytest.raises(qq.TooLargeError, match=r"about 3\.3\de\+08 clusters.*Auto"):
        kind(4).solve(models.sherrington_kirkpatrick(300, seed=0))
