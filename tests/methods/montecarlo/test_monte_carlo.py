import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit._runtime import single_threaded

import slow

ROUGH = qq.MonteCarlo(error=0.01)
LADDER = models.lattice(2, 3)
RNG = np.random.default_rng(0)
HOPS = RNG.uniform(0, 1, 7) * (np.arange(7) != 2)
SIGN_FREE = {
    "ferromagnet": slow.with_far_pairs(models.transverse_ising(LADDER, 1, 1.5, beta=0.8), (0, 5)),
    "glass in fields": models.transverse_ising(
        LADDER, RNG.normal(size=7), [1, 0.4, 0, -0.7, 0.2, 1], RNG.normal(0, 0.3, 6), beta=1.5
    ),
    "dense": models.transverse_ising(models.complete(6), RNG.normal(size=15), 0.5, 0.1),
    "heisenberg": slow.with_far_pairs(models.xyz(LADDER, -1, -1, -1), (0, 5), (0, 2)),
    "cold ferromagnet": models.xyz(LADDER, hz=0.05, beta=6),
    "xxz in a field": slow.with_far_pairs(models.xyz(LADDER, -1, -1, -0.5, hz=1.2), (0, 5)),
    "random xxz": models.xyz(
        LADDER, HOPS, HOPS, RNG.normal(size=7), hz=RNG.normal(size=7), num_qubits=7
    ),
    "frustrated along z": models.xyz(models.triangular(2, 3), 1, 1, -1, hz=0.1),
    "cold chain": models.transverse_ising(models.chain(5), 1, 0.8, 0.05, beta=8),
    "hot": models.xyz(LADDER, 1, 1, 0.3, hz=0.5, beta=0.02),
}


@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize("name", SIGN_FREE)
def test_everything_agrees_with_exact(name, is_turned):
    model = slow.turned(SIGN_FREE[name]) if is_turned else SIGN_FREE[name]
    estimate = qq.solve(model, ROUGH)
    slow.assert_within_errors(estimate, qq.solve(model, "exact"), 4)
    assert estimate.details["reached"]
    assert estimate.details["largest_standard_error"] <= 0.01
    assert estimate.other_errors["correlations"].max() < 0.013


@pytest.mark.parametrize("name", ["glass in fields", "heisenberg", "xxz in a field"])
def test_observables_agree_with_exact(name):
    wanted = {
        "order": qq.OrderParameter("Z", np.linspace(-1, 2, 6)),
        "far": "IXIIIX",
        "string": "ZIZZIZ",
    }
    estimate = qq.solve(SIGN_FREE[name], ROUGH, wanted)
    truth = qq.solve(SIGN_FREE[name], "exact", wanted).observables
    errors = estimate.other_errors["observables"]
    gaps = np.abs(slow.row_of(estimate.observables["order"]) - slow.row_of(truth["order"]))
    assert (gaps < 4.5 * slow.row_of(errors["order"]) + 1e-9).all()
    for key in ("far", "string"):
        assert estimate.observables[key] == pytest.approx(truth[key], abs=4.5 * errors[key])


@pytest.mark.long
def test_a_long_critical_chain_against_free_fermions():
    x, zz, psi = slow.free_fermions(np.ones(59), np.ones(60), 3)
    estimate = qq.solve(models.transverse_ising(models.chain(60), beta=3), ROUGH)
    assert slow.rms((estimate.magnetization[:, 0] - x) / estimate.error[:, 0]) < 1.6
    assert_allclose(estimate.correlations[:, 2, 2], zz, atol=0.02)
    assert estimate.log_partition == pytest.approx(
        psi, abs=4 * estimate.other_errors["log_partition"]
    )


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "error"),
    [("glass in fields", 0.004), ("dense", 0.004), ("heisenberg", 0.03), ("xxz in a field", 0.03)],
)
def test_error_bars_are_the_spread_between_seeds(name, error):
    # The runs are so long that the noise outweighs the allowance for unseen events.
    model = SIGN_FREE[name]
    truth = qq.solve(model, "exact")
    runs = [qq.MonteCarlo(error=error, seed=seed).solve(model) for seed in range(24)]
    for key in ("energy", "log_partition", "heat_capacity"):
        ratios = [(getattr(e, key) - getattr(truth, key)) / e.other_errors[key] for e in runs]
        assert 0.55 < slow.rms(ratios) < 1.5, key


@pytest.mark.long
def test_a_cold_glass_is_tempered():
    model = models.edwards_anderson(models.lattice(7, 7, periodic=True), 0, beta=4, seed=1)
    model = qq.QBM(model.h + np.array([0, 0, 0.05]), model.edges, model.w)
    estimate = qq.solve(model, ROUGH)
    assert estimate.details["temperatures"] > 1
    slow.assert_within_errors(estimate, qq.solve(model, "exact"), 4)


@pytest.mark.long
def test_chains_that_cannot_mix_in_the_budget_are_refused():
    model = models.edwards_anderson(models.lattice(8, 8, 8), 0, beta=10, seed=0)
    with pytest.raises(qq.ConvergenceError, match="not mixed"):
        qq.MonteCarlo(budget=1, log_partition=False).solve(model)


@pytest.mark.long
@pytest.mark.parametrize("name", ["glass in fields", "xxz in a field"])
def test_the_result_does_not_depend_on_the_cores(name):
    with single_threaded():
        alone = ROUGH.solve(SIGN_FREE[name])
    slow.assert_same(ROUGH.solve(SIGN_FREE[name]), alone, 1e-13)


@pytest.mark.long
@pytest.mark.parametrize("name", ["glass in fields", "xxz in a field"])
def test_an_executor_gives_the_same_bits(name):
    method = qq.MonteCarlo(error=0.03)
    with slow.Counting(2) as executor:
        spread = qq.solve(SIGN_FREE[name], method, executor=executor)
    assert executor.tasks
    slow.assert_same(spread, qq.solve(SIGN_FREE[name], method), 0)


@pytest.mark.parametrize(
    "model",
    [
        models.xyz(models.complete(3), -1, -1, -1),
        models.xyz(LADDER, 1, 0.5, 0.2),
        models.xyz(LADDER, 1, 1, 0.5, hx=0.3),
        models.xyz(LADDER, hz=[1, 0, 0, 0, 0, 0], hx=[0, 1, 0, 0, 0, 0]),
        qq.QBM(np.zeros((3, 3)), models.chain(3), [np.diag([1, 0, 0]), np.diag([0, 0, 1])]),
        models.random_generic(LADDER, seed=0),
    ],
)
def test_other_models_are_refused(model):
    with pytest.raises(qq.UnsupportedError, match="sign problem"):
        qq.solve(model, "monte-carlo")


def test_psi_can_be_skipped():
    estimate = qq.MonteCarlo(error=0.01, log_partition=False).solve(SIGN_FREE["dense"])
    assert (estimate.log_partition, estimate.entropy) == (None, None)


@pytest.mark.long
@pytest.mark.parametrize("name", ["glass in fields", "xxz in a field"])
def test_samples_follow_the_diagonal_of_the_state(name):
    model = SIGN_FREE[name]
    bits = qq.MonteCarlo().sample(model, 8000)
    counts = np.bincount(bits @ 2 ** np.arange(6), minlength=64)
    expected = 8000 * qq.thermal_state(model).probabilities()
    assert ((counts - expected) ** 2 / (expected + 1)).sum() < 110


@pytest.mark.long
def test_samples_come_only_along_the_coupled_axis():
    model = models.xyz(LADDER, 1, 0, 0, hx=-0.5, hz=1)
    assert qq.MonteCarlo().sample(model, 500, "X").mean() > 0.7
    with pytest.raises(qq.UnsupportedError, match="coupled axis"):
        qq.MonteCarlo().sample(model, 10)


def test_spins_hop_round_odd_loops_at_the_isotropic_point():
    model = models.xyz(models.triangular(2, 3), 1, 1, -1)
    slow.assert_within_errors(qq.solve(model, ROUGH), qq.solve(model, "exact"), 4)


@pytest.mark.long
def test_a_loop_that_is_trapped_between_two_domains_is_noticed():
    ring = models.chain(9, periodic=True)
    model = models.xyz(ring, 1, 1, 10, hz=[7.26] * 3 + [-3.3] * 6, beta=3)
    with pytest.raises(qq.ConvergenceError, match="not mixed"):
        qq.MonteCarlo(budget=1, log_partition=False).solve(model)


@pytest.mark.long
def test_an_isotropic_model_is_sampled_along_any_axis():
    model = models.xyz(models.chain(4), -1, -1, -1)
    spins = 1 - 2.0 * qq.MonteCarlo().sample(model, 4000, "X")
    truth = qq.solve(model, "exact").correlations[0, 0, 0]
    assert (spins[:, 0] * spins[:, 1]).mean() == pytest.approx(truth, abs=0.04)


def cylinder(length, width, steps):
    sites = [(row, column) for row in range(length) for column in range(width)]
    return [
        (row * width + column, (row + down) * width + (column + right) % width)
        for row, column in sites
        for down, right in steps
        if row + down < length
    ]


@pytest.mark.long
@pytest.mark.parametrize("seed", [1, 3])
def test_a_ground_state_that_cooling_misses_is_not_overlooked(seed):
    # Cooling ends in a sector of high entropy at E = -56, and the truth is near -60.
    model = qq.models.transverse_ising(cylinder(10, 6, [(0, 1), (1, 0), (1, 1)]), -1, 0, beta=5)
    with pytest.raises(qq.ConvergenceError, match="not mixed"):
        qq.MonteCarlo(seed=seed, budget=1.5, log_partition=False).solve(model)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.long
def test_error_bars_allow_for_the_rare_phase_of_a_metamagnet(seed):
    sides = cylinder(10, 6, [(0, 1), (1, 0)])
    diagonals = cylinder(10, 6, [(1, 1), (1, -1)])
    couplings = [-1] * len(sides) + [0.5] * len(diagonals)
    model = qq.models.transverse_ising(sides + diagonals, couplings, 0, 3.95, beta=1.5)
    found = qq.MonteCarlo(seed=seed, log_partition=False).solve(model)
    truth = qq.solve(model, "exact")
    assert (np.abs(found.magnetization - truth.magnetization) <= 4 * found.error).all()
    assert abs(found.energy - truth.energy) <= 4 * found.other_errors["energy"]


@pytest.mark.parametrize("beta", [4.7, 5.8])
def test_the_error_allows_for_a_flipped_spin_that_was_never_sampled(beta):
    n = 40
    edges = np.column_stack(np.triu_indices(n, 1))
    model = models.transverse_ising(edges, 1 / n, 0, 0.01, beta=beta)
    total = np.arange(-n, n + 1, 2)
    energies = -(total**2 - n) / (2 * n) - 0.01 * total
    weights = special.binom(n, np.arange(n + 1)) * np.exp(-beta * energies)
    for seed in range(3):
        estimate = qq.MonteCarlo(error=0.01, seed=seed, log_partition=False).solve(model)
        gap = estimate.energy - np.average(energies, weights=weights)
        assert abs(gap) < 4 * estimate.other_errors["energy"]


@pytest.mark.parametrize(("length", "beta", "periodic"), [(64, 5.5, False), (60, 3.7, True)])
def test_a_domain_wall_that_is_too_rare_to_be_seen_is_in_the_errors(length, beta, periodic):
    chain = models.chain(length, periodic=periodic)
    model = models.transverse_ising(chain, transverse=0, beta=beta)
    wanted = {"m": qq.OrderParameter()}
    truth = qq.solve(model, "exact", wanted).observables["m"]
    for seed in range(6):
        estimate = qq.solve(model, qq.MonteCarlo(seed=seed, log_partition=False), wanted)
        found, errors = estimate.observables["m"], estimate.other_errors["observables"]["m"]
        for name in ("square", "fourth", "susceptibility"):
            gap = abs(getattr(found, name) - getattr(truth, name))
            assert gap < 4 * getattr(errors, name) < 0.03 * getattr(truth, name)


@pytest.mark.parametrize("seed", [3, 11, 17])
def test_hops_that_are_too_rare_to_be_seen_are_in_the_error_of_xx(seed):
    model = models.xyz(models.chain(4), -0.001, -0.001, -1)
    estimate = qq.MonteCarlo(error=0.01, seed=seed, log_partition=False).solve(model)
    gaps = np.abs(estimate.correlations - qq.solve(model).correlations)
    assert (gaps <= 4 * estimate.other_errors["correlations"]).all()


@pytest.mark.parametrize("seed", [0, 3])
def test_swaps_that_cost_nothing_and_are_never_seen_are_in_the_errors(seed):
    model = models.xyz(models.complete(3), 0.001, 0.001, -1, beta=10)
    method = qq.MonteCarlo(error=0.005, budget=0.3, seed=seed, log_partition=False)
    estimate, truth = method.solve(model), qq.solve(model)
    errors = estimate.other_errors
    assert (np.abs(estimate.correlations - truth.correlations) <= 3 * errors["correlations"]).all()
    assert abs(estimate.energy - truth.energy) < 3 * errors["energy"] < 1e-3
