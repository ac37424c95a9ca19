import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeNighthawk

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.methods.clusters import ClusterFamily
from qbm_qiskit.methods.measured.preparation import Moments, TypicalExpansion
from qbm_qiskit.methods.measured.preparation.cluster_tables import ClusterTables
from qbm_qiskit.methods.measured.preparation.heat_bath import HeatBath

import slow

TREE = [(0, 1), (1, 2), (1, 3), (3, 5), (4, 5), (5, 6)]


def ising(graph, beta, longitudinal=0.3):
    return models.transverse_ising(graph, 1, 1, longitudinal, beta=beta)


def gap(found, truth):
    values = (Moments(each.magnetization, each.correlations) for each in (found, truth))
    return next(values).less(next(values)).size


def with_all_flips(model):
    expansion = TypicalExpansion(model, 0)
    return expansion.states(np.ones(len(expansion.bonds), dtype=bool))


@pytest.mark.parametrize(
    ("model", "most"),
    [
        (ising(models.lattice(3, 3), 0.5), 1e-4),
        (models.xyz(models.chain(8), 1, 0, 0, hz=1, beta=0.7), 1e-3),
        (models.xyz(TREE, -0.5, -0.5, -0.5, hx=1, hz=0.3, beta=0.5), 5e-3),
        (models.random_generic(models.complete(5), beta=0.3, seed=2), 3e-3),
        (models.transverse_ising(models.chain(7), -1, 0, 0.5, beta=200), 1e-6),
    ],
    ids=["grid", "turned", "heisenberg", "dense", "frozen"],
)
def test_the_bias_is_small_and_predicted(model, most):
    typical = with_all_flips(model)
    truth = slow.thermal(model)
    assert gap(typical.states, truth) < min(most, 2 * typical.bias + 1e-6)
    assert typical.states.log_partition == pytest.approx(truth.log_partition, abs=1e-3)


@pytest.mark.parametrize("beta", [0.5, 2])
def test_drawn_strings_give_the_free_fermion_chain(beta):
    model = ising(models.chain(24), beta, longitudinal=0)
    states = with_all_flips(model).states
    u, levels, vt = np.linalg.svd(beta * (np.eye(24) + np.eye(24, k=1)))
    exact = (u * np.tanh(levels)) @ vt
    assert_allclose(states.magnetization[:, 0], np.diag(exact), atol=0.02)
    assert_allclose(states.magnetization[:, 2], 0, atol=0.025)
    assert_allclose(states.correlations[:, 2, 2], np.diag(exact, 1), atol=0.025)
    assert states.log_partition == pytest.approx(np.log(2 * np.cosh(levels)).sum(), abs=0.08)


def test_chains_that_stick_are_refused():
    couplings = np.random.default_rng(0).choice([-1, 1], 72)
    glass = models.transverse_ising(models.lattice(6, 6, periodic=True), couplings, 0, beta=30)
    tables = ClusterTables.of(glass, ClusterFamily(glass.edges, 36), 2)
    with pytest.raises(qq.ConvergenceError, match="stick"):
        HeatBath.settled(tables.log_weight(), tables.log_odds(), np.random.default_rng(0))


@pytest.mark.long
def test_the_default_beats_plefka_on_a_hot_grid_and_says_how():
    model = ising(models.lattice(3, 3), 0.5)
    with pytest.warns(UserWarning, match="nighthawk"):
        measured = qq.Measured(FakeNighthawk(), shots=100_000)
    report = qq.compare(model, ["exact", measured, "plefka2"])
    row = report["measured"]
    assert max(row.rms_error, row.correlation_error) < 0.005 < report["plefka2"].rms_error
    gates = row.estimate.details["two_qubit_gates"]
    assert f"typical states, 1 layer, {gates} two-qubit gates, mitigation rescale" in str(report)
    assert "is no bound" in str(report)
    assert not row.estimate.log_partition_is_bound
    assert row.estimate.entropy == pytest.approx(report["exact"].estimate.entropy, abs=0.04)


@pytest.mark.long
def test_a_cold_model_gets_the_unitary():
    model = models.random_generic(models.chain(4), beta=4, seed=1)
    estimate = qq.Measured(NoiseModel()).solve(model)
    assert estimate.details["preparation"] == "unitary"
    assert gap(estimate, slow.thermal(model)) < 0.01


def test_the_unitary_forms_singlets_where_all_three_parities_hold():
    pair = models.xyz(models.chain(2), -1, -1, -1, beta=4)
    assert_allclose(qq.train_gibbs_circuit(pair).correlations[0], -np.eye(3), atol=1e-3)


@pytest.mark.parametrize("cones", [False, True])
def test_rescaling_removes_most_of_the_gates_loss(cones):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(0.02, 2), "cz")
    noise.add_all_qubit_readout_error(ReadoutError([[0.98, 0.02], [0.07, 0.93]]))
    model = ising(models.chain(6), 1)
    options = {"preparation": "typical", "layers": 1, "shots": 100_000, "light_cones": cones}
    plain, rescaled = (
        gap(qq.Measured(noise, mitigation=name, **options).solve(model), slow.thermal(model))
        for name in ("readout", "rescale")
    )
    assert rescaled < 0.006 < 0.02 < plain


@pytest.mark.long
@pytest.mark.parametrize("route", [{}, {"light_cones": True}, {"sampler": True}])
def test_strings_distant_pairs_and_order_parameters(route):
    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[0.98, 0.02], [0.1, 0.9]]))
    if "sampler" in route:
        route = {"sampler": SamplerV2(seed=0, options={"backend_options": {"noise_model": noise}})}
    model = ising(models.chain(5), 0.6)
    wanted = {
        "far": "ZIIIZ",
        "string": SparsePauliOp(["XXZXX", "IIIII", "IZZZI"], [2, 1, -1]),
        "m": qq.OrderParameter("Z", [1, -1, 2, 1, 0]),
    }
    estimate = qq.solve(model, qq.Measured(noise, **route), wanted)
    truth = qq.solve(model, "exact", wanted).observables
    errors = estimate.other_standard_errors["observables"]
    for name in ("far", "string"):
        assert abs(estimate.observables[name] - truth[name]) < 4 * errors[name] < 0.12
    known = 1 if "light_cones" in route else 5
    gaps = slow.row_of(estimate.observables["m"]) - slow.row_of(truth["m"])
    assert (abs(gaps[:known]) < 4 * slow.row_of(errors["m"])[:known]).all()
    assert np.isnan(gaps[known:]).all()


@pytest.mark.parametrize(
    "model",
    [models.random_generic(models.chain(4), beta=0.4, seed=3), ising(models.chain(3), 5)],
    ids=["hot", "cold"],
)
@pytest.mark.long
def test_thermal_circuits_mix_to_the_thermal_state(model):
    circuits = qq.thermal_circuits(model, 1500, seed=1)
    assert {(c.num_qubits, c.num_clbits, c.num_parameters) for c in circuits} == {
        (model.num_qubits, 0, 0)
    }
    vectors = np.array([Statevector(circuit).data for circuit in circuits])
    assert_allclose(vectors.T @ vectors.conj() / 1500, slow.thermal(model).rho, atol=0.025)


def test_thermal_circuits_refuse_a_large_bias():
    model = models.xyz(models.complete(5), -1, -0.8, -0.5, beta=0.5)
    with pytest.raises(qq.ConvergenceError, match="predicted bias"):
        qq.thermal_circuits(model, 5, preparation="typical", max_bias=1e-3)


@pytest.mark.long
def test_a_divergent_expansion_gives_no_psi_and_loses_the_choice():
    ring = models.xyz(models.chain(8, periodic=True), -1, -1, -1, beta=4)
    forced = qq.Measured(preparation="typical", shots=100).solve(ring)
    assert (forced.log_partition, forced.entropy) == (None, None)
    assert "biased" in forced.notes[1]
    dense = models.transverse_ising(models.complete(8), transverse=3)
    assert not with_all_flips(dense).has_converged


def test_a_long_term_counts_in_the_depth():
    model = slow.from_terms([("ZZZZ", -1), ("XXXX", -1)], beta=2)
    estimate = qq.Measured(NoiseModel()).solve(model)
    assert_allclose(estimate.long_correlations, np.tanh(2), atol=0.02)


def test_a_circuit_that_holds_one_of_many_modes_is_refused():
    patterns = np.random.default_rng(0).choice([-1, 1], (2, 14))
    edges = models.complete(14)
    model = models.transverse_ising(edges, patterns[:, edges].prod(axis=2).sum(axis=0), 0.1, 1e-3)
    with pytest.raises(qq.ConvergenceError, match="several modes"):
        qq.train_gibbs_circuit(model, 0, starts=1)


@pytest.mark.parametrize("graph", [models.lattice(4, 4), models.complete(5), [(0, 9)]])
def test_merged_tables_give_the_same_sums(graph):
    model = models.random_generic(graph, seed=0)
    tables = ClusterTables.of(model, ClusterFamily(model.edges, model.num_qubits), 4)
    bits = np.random.default_rng(0).integers(2, size=(model.num_qubits, 50))
    weight, odds = tables.log_weight(), tables.log_odds()
    assert odds.merged.at(bits) == pytest.approx(odds.at(bits))
    assert weight.merged.at(bits) == pytest.approx(weight.at(bits))
    assert weight.flip_gain().at(bits) == pytest.approx(weight.at(1 - bits) - weight.at(bits))


@pytest.mark.long
def test_a_depth_that_only_extrapolation_makes_worthwhile_is_reached():
    estimate = qq.Measured().solve(models.xyz(models.chain(4), -1, -1, -1))
    assert (estimate.details["layers"], estimate.details["mitigation"]) == (3, "zne")
