"""`Cavity` against exact values, closed forms and a plain adaptive TAP."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp
from scipy import special
from scipy.optimize import root

import qbm_qiskit as qq
from qbm_qiskit.methods.cavity.one_spin import Noise
from qbm_qiskit.methods.cavity.rings import Equations, settle

import slow

M = qq.models


def ising(couplings, transverse=0.0, longitudinal=0.0, beta=1.0):
    edges = np.array(M.complete(len(couplings)))
    return M.transverse_ising(edges, couplings[tuple(edges.T)], transverse, longitudinal, beta=beta)


def random_couplings(n, seed):
    upper = np.triu(np.random.default_rng(seed).normal(0, n**-0.5, (n, n)), 1)
    return upper + upper.T


def hebbian(n, count, seed):
    patterns = np.random.default_rng(seed).choice([-1, 1], (n, count))
    return patterns @ patterns.T / n


def generic(n, beta=1.0, seed=0):
    return M.random_generic(M.complete(n), beta=beta, seed=seed)


def assert_honest(estimate, truth, near):
    """Each quantity is within three errors, and m and the correlations are within `near`."""
    stated = {"magnetization": estimate.error, **estimate.other_errors}
    for name in ("magnetization", "correlations", "energy", "log_partition", "entropy"):
        distance = slow.rms(getattr(estimate, name), getattr(truth, name))
        assert distance <= 3 * slow.rms(stated[name]), name
        assert distance <= near or np.ndim(stated[name]) == 0, name


def thermal_average(model):
    """What `Auto` would be given."""
    nothing = qq.core.Request.read(None, model.num_qubits)
    offer = qq.Cavity().offer(model, qq.core.Goal(None, 60, 0, 8, nothing))
    return offer.run(60).result.estimate(nothing)


@pytest.mark.long
def test_for_z_terms_the_equations_are_adaptive_tap():
    n = 8
    couplings = 0.7 * random_couplings(n, 0)
    fields = np.linspace(-0.5, 0.8, n)

    def covariance(m, delta):
        return np.linalg.inv(np.diag(1 / (1 - m**2) + delta) - couplings)

    def residual(x):
        m, delta = x.reshape(2, n)
        of_m = np.tanh(fields + couplings @ m - delta * m) - m
        return np.append(of_m, covariance(m, delta).diagonal() - (1 - m**2))

    m, delta = root(residual, np.append(0 * fields, np.full(n, 0.4)), tol=1e-12).x.reshape(2, n)
    model = ising(couplings, 0, fields)
    equations = Equations(model, Noise(2, 16384, np.random.SeedSequence(0)))
    point = settle(equations, equations.start(0 * model.h), 1e-8, np.zeros((0, 3, 3)))
    assert_allclose(point.state.m[:, 2], m, atol=2e-4)
    expected = covariance(m, delta) + np.outer(m, m)
    pairs = np.triu_indices(n, 1)
    assert_allclose(point.correlations[pairs][:, 2, 2], expected[pairs], atol=2e-4)


@pytest.mark.long
@pytest.mark.parametrize(("beta", "near"), [(0.3, 3e-4), (1, 8e-3), (2, 3e-2)])
def test_generic_couplings(beta, near):
    model = generic(8, beta, seed=4)
    assert_honest(qq.solve(model, "cavity"), qq.solve(model, "exact"), near)


@pytest.mark.long
@pytest.mark.parametrize("seed", [0, 1, 7])
def test_mean_fields_false_minima_all_lead_to_one_solution(seed):
    estimate = qq.solve(generic(12, 2, seed), "cavity")
    assert len(estimate.details["branches"]) == 1
    assert slow.rms(estimate.error) < 0.2


@pytest.mark.long
def test_the_ladders_undo_what_the_pairs_overshoot_near_a_soft_mode():
    n = 60
    estimate = qq.solve(ising(np.full((n, n), 1 / n), 0, 0.02, 1.1), "cavity")
    # The pairs alone are off by 0.16.
    assert estimate.magnetization[0, 2] == pytest.approx(curie_weiss(n, 1.1, 0.02)[0], abs=0.03)


@pytest.mark.long
def test_the_correction_leaves_an_error_of_the_fifth_order():
    couplings = random_couplings(8, 1)
    models = [ising(share * couplings, 0, np.linspace(0.2, 1, 8)) for share in (0.4, 0.2)]
    method = qq.Cavity(samples=2**15)
    strong, weak = (
        slow.rms(method.solve(each).magnetization, qq.solve(each, "exact").magnetization)
        for each in models
    )
    assert strong / weak > 20


@pytest.mark.long
@pytest.mark.parametrize("beta", [3, 10])
def test_a_cold_paramagnet_counts_the_frequencies_that_the_correction_lacks(beta):
    model = ising(random_couplings(8, 2), 3, 0.1, beta)
    assert_honest(qq.solve(model, "cavity"), qq.solve(model, "exact"), 3e-3)


def test_layers_have_correlations_within_a_layer_too():
    edges = [(i, j) for i in range(5) for j in range(5, 9)]
    model = M.random_generic(edges, beta=0.6, seed=1)
    asked = {
        "pairs": qq.Correlations("XZ"),
        "state": qq.ReducedState([1, 0]),
        "order": qq.OrderParameter("Y", np.linspace(-1, 2, 9)),
    }
    estimate, truth = (qq.solve(model, method, asked) for method in ("cavity", "exact"))
    found, errors, true = (
        estimate.observables,
        estimate.other_errors["observables"],
        truth.observables,
    )
    assert (np.abs(found["pairs"] - true["pairs"]) <= 5 * errors["pairs"]).all()
    assert slow.rms(found["pairs"], true["pairs"]) < 3e-3
    assert (np.abs(found["state"].data - true["state"].data) <= errors["state"]).all()
    for name in ("mean", "square", "susceptibility"):
        value, error, exact = (getattr(each["order"], name) for each in (found, errors, true))
        assert abs(value - exact) < 3 * error < 0.1 * abs(exact) + 0.01
    assert found["order"].binder is None


def test_the_linear_response():
    model = generic(8, 0.6)
    chi, error = qq.susceptibility(model, "cavity", [0, 5], return_error=True)
    gaps = chi - qq.susceptibility(model, "exact", [0, 5])
    assert slow.rms(gaps) < min(2 * slow.rms(error), 2e-3)
    assert (np.abs(gaps) < 6 * error).all()


@pytest.mark.long
def test_gradients_have_errors_of_their_own():
    H = generic(8).to_hamiltonian()
    scaled = H.paulis, H.coeffs.real * np.array(ParameterVector("x", len(H)))
    outputs = ["IIIIIIXZ", "IIYIIIII", "energy"]
    at, cotangent = np.ones(len(H)), [1, -2, 0.1]
    exact, cavity = (
        qq.ThermalMap(SparsePauliOp(*scaled), outputs, 0.4, method, tolerance=0.05)
        for method in ("exact", "cavity")
    )
    gradient, error = cavity.vjp(at, cotangent, return_error=True)
    truth = exact.vjp(at, cotangent)
    assert slow.rms(gradient, truth) < 2 * slow.rms(error) < 0.2 * slow.rms(truth)
    assert slow.rms(gradient, truth) < 0.02 * slow.rms(truth)
    assert_array_equal(cavity.vjp(at, cotangent), gradient)


def curie_weiss(n, beta, field):
    """Return <Z>, <ZZ> and psi by a sum over the total spin."""
    total = n - 2.0 * np.arange(n + 1)
    logs = np.log(special.comb(n, np.arange(n + 1))) + beta * (
        (total**2 - n) / 2 / n + field * total
    )
    p = special.softmax(logs)
    return p @ total / n, p @ (total**2 - n) / n / (n - 1), special.logsumexp(logs)


@pytest.mark.long
@pytest.mark.parametrize(("beta", "field"), [(0.9, 0.02), (2, 0), (2, 0.01), (8, 0.002)])
def test_uniform_couplings_on_either_side_of_their_transition(beta, field):
    n = 30
    estimate = thermal_average(ising(np.full((n, n), 1 / n), 0, field, beta))
    z, zz, psi = curie_weiss(n, beta, field)
    errors = estimate.other_errors
    assert abs(estimate.magnetization[0, 2] - z) < 3 * estimate.error[0, 2] < 0.02
    assert abs(estimate.correlations[0, 2, 2] - zz) < 3 * errors["correlations"][0, 2, 2] < 0.02
    assert abs(estimate.log_partition - psi) < 3 * errors["log_partition"]


@pytest.mark.long
def test_an_ordered_model_gives_its_best_branch_and_the_distance_to_the_average():
    n = 30
    model = ising(np.full((n, n), 1 / n), 0, 0.01, beta=2)
    estimate = qq.solve(model, "cavity")
    z = estimate.magnetization[0, 2]
    assert z > 0.9
    assert estimate.error[0, 2] == pytest.approx(z - curie_weiss(n, 2, 0.01)[0], abs=5e-3)
    assert [np.sign(each["magnetization"][0, 2]) for each in estimate.details["branches"]] == [
        1,
        -1,
    ]
    assert qq.Cavity(initial=-estimate.magnetization).solve(model).magnetization[0, 2] < -0.9


@pytest.mark.long
@pytest.mark.parametrize("beta", [0.8, 4])
def test_hopfield_couplings(beta):
    model = ising(hebbian(20, 3, seed=2), 0, 0.03, beta)
    assert_honest(thermal_average(model), qq.solve(model, "exact"), 0.01)


@pytest.mark.long
def test_an_order_that_turns_freely():
    n, beta, field = 40, 2.5, 0.2
    logs, rows = [], []
    for down in range(n // 2 + 1):
        spin = n - 2 * down
        z = np.arange(-spin, spin + 1, 2.0)
        xx = (spin * (spin + 2) - z**2) / 2 - n
        count = special.comb(n, down) * (spin + 1) / (n - down + 1)
        logs.append(np.log(count) + beta * (xx / n + field * z))
        rows.append([z / n, xx / n / (n - 1)])
    z, xx = np.hstack(rows) @ special.softmax(np.hstack(logs))
    estimate = thermal_average(M.xyz(M.complete(n), 1 / n, 1 / n, 0, hz=field, beta=beta))
    assert_allclose(estimate.magnetization[0], [0, 0, z], atol=5e-3)
    assert_allclose(estimate.correlations[0].diagonal()[:2], xx, atol=8e-3)
    assert abs(estimate.magnetization[0, 2] - z) < estimate.error[0, 2]


@pytest.mark.long
@pytest.mark.parametrize("strength", [0.7, 1.5, 3, -6])
@pytest.mark.parametrize("field", [0, 0.5])
def test_one_strong_coupling_widens_the_error(strength, field):
    couplings = random_couplings(14, 5) / 2
    couplings[0, 1] = strength
    model = ising(couplings, 0, field)
    assert_honest(qq.solve(model, "cavity"), qq.solve(model, "exact"), 1)


@pytest.mark.long
@pytest.mark.parametrize(("size", "penalty"), [(3, 0.7), (3, 1.5), (6, 1.5), (7, 0.8), (16, 1)])
def test_a_penalty_widens_the_error_of_its_own_spins(size, penalty):
    couplings = random_couplings(16, 5) / 4
    couplings[:size, :size] = -penalty
    model = ising(np.pad(couplings, (0, 2)), 0, 0.1)
    estimate = qq.solve(model, "cavity")
    assert_honest(estimate, qq.solve(model, "exact"), 1)
    assert estimate.error[-1].max() < 0.01


@pytest.mark.long
@pytest.mark.parametrize("seed", [2, 3, 4])
def test_spins_that_turn_over_together_count_in_the_error(seed):
    model = ising(random_couplings(20, seed), 0, 2, beta=4)
    assert_honest(qq.solve(model, "cavity"), qq.solve(model, "exact"), 5e-3)


@pytest.mark.parametrize(
    "model",
    [
        ising(random_couplings(24, 1), 0, 0, 1.4),
        ising(random_couplings(24, 1), 0.3, 0, 5),
        pytest.param(ising(random_couplings(40, 1), 0, 0.3, 3), marks=pytest.mark.long),
        pytest.param(ising(hebbian(100, 10, 1), beta=1), marks=pytest.mark.long),
    ],
)
def test_a_glass_is_refused(model):
    with pytest.raises(qq.ConvergenceError, match="glass") as refusal:
        qq.solve(model, "cavity")
    assert refusal.value.last_iterate.shape == model.h.shape


@pytest.mark.long
def test_a_long_ordered_band_allows_for_its_domain_walls():
    n = 40
    edges = [(i, j) for i in range(n) for j in range(i + 1, min(i + 5, n))]
    model = M.transverse_ising(edges, 1 / 8, 0, beta=3.6)
    asked = {"far": SparsePauliOp.from_sparse_list([("ZZ", [0, n - 1], 1)], n)}
    estimate, truth = (qq.solve(model, method, asked) for method in ("cavity", "exact"))
    gap = abs(estimate.observables["far"] - truth.observables["far"])
    assert 1e-4 < gap < 3 * estimate.other_errors["observables"]["far"]


@pytest.mark.long
def test_the_same_seed_gives_results_that_are_smooth_in_the_parameters():
    model = generic(6)
    models = [model.with_beta(0.8 + step) for step in (-1e-3, 0, 1e-3)]
    before, here, after = (qq.solve(each, "cavity").magnetization for each in models)
    assert np.abs(before - 2 * here + after).max() < 1e-5 < np.abs(after - before).max() / 50
    assert_array_equal(qq.Cavity().solve(models[1]).magnetization, here)
    other = qq.Cavity(seed=1).solve(models[1])
    assert 0 < slow.rms(other.magnetization, here) < slow.rms(other.error) / 3


@pytest.mark.long
def test_a_scan_gives_what_single_solves_do():
    model = generic(6)
    betas = [0.3, 0.6, 0.7]
    curve = qq.Cavity().scan(model, betas, qq.core.Request.read(None, 6))
    for beta, estimate in zip(betas, curve, strict=True):
        alone = qq.solve(model.with_beta(beta), "cavity")
        assert_allclose(estimate.correlations, alone.correlations, atol=1e-5)


@pytest.mark.long
def test_auto_takes_it_only_where_no_controlled_method_applies():
    assert qq.solve(generic(32, 0.7)).details["chosen"] == "cavity"
    glass = ising(random_couplings(32, 0), 1, 0.3, beta=0.5)
    assert "cavity" not in qq.solve(glass, qq.Auto(tolerance=3e-3, budget=12)).details["tried"]


@pytest.mark.long
def test_auto_goes_on_to_the_clusters_for_an_error_that_the_cavity_cannot_reach():
    estimate = qq.solve(generic(22, 0.1), qq.Auto(exact=False, max_error=1e-5, budget=30))
    assert "clusters" in estimate.details["chosen"]


@pytest.mark.long
def test_compare_shows_it_on_a_dense_graph_and_may_take_it_as_the_reference():
    report = qq.compare(generic(32, 0.7), time_limit=10)
    assert report.reference == "cavity"
    assert [row.name for row in report][-3:] == ["plefka2", "plefka3", "cavity"]
    assert "auto" not in [row.name for row in report]
    assert report["plefka2"].rms_error < report["mean-field"].rms_error
    sparse = qq.compare(M.random_generic(M.chain(8), beta=0.3, seed=0), time_limit=0.1)
    assert "cavity" not in [row.name for row in sparse]


@pytest.mark.long
def test_learning_through_it_beats_plefka():
    model = generic(7, 0.7)
    state = qq.thermal_state(model)
    fits = (qq.learn.from_state(state, method=m, tolerance=3e-4) for m in ("cavity", "plefka2"))
    cavity, plefka = (slow.rms(fit.model.w, model.w) for fit in fits)
    assert cavity < plefka / 5


def test_a_lost_sign_is_refused():
    model = qq.QBM([[0, 0, 13]] * 2, [(0, 1)], [np.diag([-12, -12, 0])])
    with pytest.raises(qq.ConvergenceError, match="lost its sign"):
        qq.solve(model, "cavity")


def test_bad_input():
    with pytest.raises(qq.UnsupportedError, match="lower beta"):
        qq.solve(generic(3, beta=1e20), "cavity")
    with pytest.raises(ValueError, match="power of 2"):
        qq.Cavity(samples=5000)
    with pytest.raises(ValueError, match="initial"):
        qq.Cavity(initial=np.zeros(3)).solve(generic(3))
    with pytest.raises(qq.UnsupportedError, match="three or more"):
        qq.solve(generic(3), "cavity", {"three": "XYZ"})
    with pytest.raises(qq.UnsupportedError, match="8 couplings"):
        qq.solve(M.transverse_ising(M.chain(20_000)), "cavity")
    with pytest.raises(qq.TooLargeError, match="budget"):
        qq.Cavity(budget=1).solve(generic(300))
