from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.methods.meanfield.expansion import PlefkaLandscape

import slow


def test_reference_values():
    methods = {
        "mean_field": qq.MeanField(),
        "plefka_2": qq.Plefka(2),
        "plefka_3": qq.Plefka(3),
        "plefka_2_coupled": qq.Plefka(constrain="coupled"),
    }
    for model, entry in slow.reference_models():
        for key in methods.keys() & entry.keys():
            for name, value in entry[key].items():
                assert_allclose(getattr(qq.solve(model, methods[key]), name), value, atol=1e-7)


@pytest.mark.parametrize("beta", [0.3, 2, 50, 1e7, 1e14])
@pytest.mark.parametrize("draw", [models.random_generic, models.random_transverse_ising])
def test_mean_field_is_a_stable_fixed_point_below_psi(draw, beta):
    model = draw(models.complete(6), beta=beta, seed=int(beta))
    estimate, (i, j) = qq.solve(model, qq.MeanField()), model.edges.T
    m, b = estimate.magnetization, model.h.copy()
    np.add.at(b, i, np.einsum("est,et->es", model.w, m[j]))
    np.add.at(b, j, np.einsum("est,es->et", model.w, m[i]))
    a = np.linalg.norm(b, axis=1, keepdims=True)
    assert_allclose(m, b * np.tanh(a) / a, atol=1e-6 if beta > 100 else 1e-9)
    assert estimate.details["stability"] > 0
    assert estimate.log_partition <= qq.solve(model, "exact").log_partition * (1 + 1e-15)
    assert estimate.error is None


@pytest.mark.parametrize("starts", [1, None])
def test_a_symmetric_start_does_not_stay_on_the_saddle(starts):
    estimate = qq.solve(models.transverse_ising([(0, 1)], -2, 0), qq.MeanField(starts=starts))
    m = brentq(lambda m: np.tanh(2 * m) - m, 0.1, 1)
    assert_allclose(np.sort(estimate.magnetization[:, 2]), [-m, m], atol=1e-9)


def test_a_ferromagnet_in_disguise_has_no_domain_walls():
    edges, gauge = models.lattice(30, 30), np.random.default_rng(0).choice([-1, 1], 900)
    hidden = models.transverse_ising(edges, gauge[edges].prod(axis=1), beta=2)
    plain = qq.MeanField(initial=np.tile([0, 0, 1], (900, 1))).solve(
        models.transverse_ising(edges, beta=2)
    )
    assert qq.MeanField(starts=2).solve(hidden).log_partition == pytest.approx(plain.log_partition)


def test_each_part_gets_its_own_best_solution():
    def pairs(signs):
        fields = np.outer(signs, [0.3, -0.2]).ravel()
        return models.transverse_ising(np.arange(len(fields)).reshape(-1, 2), 3, 0, fields)

    signs = np.random.default_rng(0).choice([-1, 1], 100)
    assert_allclose(np.sign(qq.solve(pairs(signs), "mean-field").magnetization[::2, 2]), signs)


def test_order_2_of_a_classical_model_solves_the_tap_equations():
    rng = np.random.default_rng(0)
    w, h = np.triu(rng.normal(0, 0.25, (8, 8)), 1), np.append(rng.normal(size=7), 40)
    m, w = qq.solve(models.boltzmann_machine(h, w), "plefka2").magnetization[:, 2], w + w.T
    assert_allclose(m, np.tanh(h + w @ m - m * (w**2 @ (1 - m**2))), atol=1e-9)


@pytest.mark.parametrize("order", [2, 3])
def test_the_false_maximum_of_a_cold_ferromagnet_is_avoided(order):
    model = models.transverse_ising(models.lattice(3, 3), 1, 0, 0.1, beta=4)
    estimate = qq.solve(model, qq.Plefka(order))
    assert estimate.log_partition == pytest.approx(qq.solve(model, "exact").log_partition, abs=0.01)


@pytest.mark.parametrize("beta", [6, 1e6])
@pytest.mark.parametrize("order", [2, 3])
def test_a_negative_entropy_is_refused(order, beta):
    with pytest.raises(qq.ConvergenceError, match="entropy") as caught:
        qq.solve(models.random_generic(models.chain(6), beta=beta, seed=0), qq.Plefka(order))
    assert caught.value.last_iterate.shape == (6, 3)


def test_impossible_correlations_are_withheld():
    estimate = qq.solve(models.transverse_ising([(0, 1)], 1.2, 0), "plefka2")
    assert (estimate.correlations, estimate.energy) == (None, None)
    assert "1.2" in estimate.notes[0]


def test_too_few_iterations_raise():
    with pytest.raises(qq.ConvergenceError, match="no fixed point"):
        qq.MeanField(max_iterations=2).solve(models.random_generic(models.chain(5), seed=0))


@pytest.mark.parametrize("options", [{"order": 4}, {"constrain": "z"}, {"starts": 0}, {"seed": -1}])
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        qq.Plefka(**options)


def test_solutions_are_distinct_stable_and_ranked():
    solutions = qq.mean_field_solutions(
        models.transverse_ising([(0, 1), (2, 3)], 2, 0, [0.2, 0, 0.1, 0]), starts=40
    )
    signs = [np.sign(s.magnetization[::2, 2]).tolist() for s in solutions]
    assert signs == [[1, 1], [1, -1], [-1, 1], [-1, -1]]
    assert all(s.details["stability"] > 0 for s in solutions)
    assert len(qq.mean_field_solutions(models.transverse_ising([(0, 1)], 0.5))) == 1


def test_coupled_plefka_puts_the_square_lattice_transition_at_3_225():
    def q(field):
        model = models.transverse_ising(models.lattice(4, 4, periodic=True), 1, field, beta=200)
        return qq.Plefka(constrain="coupled", starts=2).solve(model).spin_glass_order()

    assert q(3.23) < 1e-10
    assert q(3.22) > 1e-4


def test_a_spin_glass_orders_when_cold():
    hot, cold = (
        qq.Plefka(constrain="coupled").solve(
            models.sherrington_kirkpatrick(60, 0.5, beta=beta, seed=1)
        )
        for beta in (0.5, 4)
    )
    assert hot.spin_glass_order() < 1e-12
    assert 0.3 < cold.spin_glass_order() < 1
    assert set(models.edwards_anderson(models.lattice(4, 4), bimodal=True, seed=0).w[:, 2, 2]) == {
        -1,
        1,
    }


@pytest.mark.parametrize("method", [qq.MeanField(), qq.Plefka(2)], ids=lambda method: method.name)
def test_a_large_model_takes_its_own_route_to_the_same_answer(method):
    ring = models.random_generic(models.chain(10, periodic=True), beta=0.3, seed=0)
    edges = (ring.edges + 10 * np.arange(3500)[:, None, None]).reshape(-1, 2)
    copies = qq.QBM(np.tile(ring.h, (3500, 1)), edges, np.tile(ring.w, (3500, 1, 1)))
    small, large = method.solve(ring), method.solve(copies)
    assert_allclose(large.magnetization[-10:], small.magnetization, atol=1e-9)
    assert large.details["stability"] == pytest.approx(small.details["stability"], abs=0.05)
    assert replace(method, initial=large).solve(copies).details["iterations"] <= 1


@pytest.mark.parametrize("seed", range(3))
def test_the_coupled_variant_never_returns_an_impossible_spin(seed):
    model = models.sherrington_kirkpatrick(40, 0.2, beta=5, seed=seed)
    row = qq.compare(model, [qq.Plefka(constrain="coupled", starts=4)]).rows[0]
    assert "too cold" in row.reason if row.reason else row.estimate.magnetization[:, 0].mean() > 0


def test_the_paramagnet_of_a_cold_glass_is_refused():
    glass = models.sherrington_kirkpatrick(60, 0, beta=1.5, seed=0)
    with pytest.raises(qq.ConvergenceError, match="terms grow by 2"):
        qq.Plefka(initial=np.zeros((60, 3))).solve(glass)


@pytest.mark.long
def test_a_false_maximum_is_given_up_quickly(monkeypatch):
    calls = []
    at = PlefkaLandscape.at
    monkeypatch.setattr(PlefkaLandscape, "at", lambda *given: (calls.append(1), at(*given))[1])
    with pytest.raises(qq.ConvergenceError):
        qq.solve(models.sherrington_kirkpatrick(4, 0.5, seed=0, beta=9), "plefka3")
    assert len(calls) < 1000
