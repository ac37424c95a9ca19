import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.quantum_info import SparsePauliOp

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit._runtime import single_threaded

import slow

TREE = [(0, 1), (1, 2), (1, 3), (3, 4), (3, 5), (5, 6)]
RING = models.chain(6, periodic=True)
SMALL = {
    "generic tree": models.random_generic(TREE, beta=2, seed=0),
    "generic ring": models.random_generic(RING, beta=0.7, seed=1),
    "frustrated ring": slow.turned(
        models.transverse_ising(models.chain(5, periodic=True), -1, 0.4)
    ),
    "heisenberg": models.xyz(models.chain(6), -1, -1, -1, beta=1.5),
    "ferromagnet in a field": models.xyz(models.chain(6), hz=0.05, beta=3),
    "far pair and lone qubit": slow.with_far_pairs(
        models.random_generic([(0, 1), (1, 2), (4, 5)], seed=2), (0, 2), (2, 5), (1, 3)
    ),
}


def largest_gap(estimate, truth):
    of_m = np.abs(estimate.magnetization - truth.magnetization).max()
    return max(of_m, np.abs(estimate.correlations - truth.correlations).max())


@pytest.mark.parametrize("shape", ["chain", "graph"])
@pytest.mark.parametrize("name", SMALL)
def test_small_models_are_right_within_their_errors(name, shape):
    estimate = qq.TensorNetwork(shape=shape, budget=1.5).solve(SMALL[name])
    truth = qq.solve(SMALL[name], "exact")
    assert estimate.details["shape"] == shape
    assert largest_gap(estimate, truth) < 5e-4
    slow.assert_within_errors(estimate, truth, 3)


@pytest.mark.long
@pytest.mark.parametrize("shape", ["chain", "graph"])
def test_strings_and_every_moment_of_an_order_parameter(shape):
    model = SMALL["generic ring"]
    observables = {
        "pair": "ZIIXII",
        "sum": SparsePauliOp(["XYZIIY", "IIIIIZ", "IIIIII"], [2, -1, 3]),
        "neel": qq.OrderParameter("Y", weights=[1, -1, 1, -1, 0, -1]),
    }
    method = qq.TensorNetwork(shape=shape, error=1e-3)
    found = qq.solve(model, method, observables).observables
    truth = qq.solve(model, "exact", observables).observables
    assert_allclose([found["pair"], found["sum"]], [truth["pair"], truth["sum"]], atol=2e-3)
    assert_allclose(slow.row_of(found["neel"]), slow.row_of(truth["neel"]), atol=2e-3)


@pytest.mark.long
def test_a_long_cold_chain_against_free_fermions():
    coupling, transverse = np.random.default_rng(0).uniform(0.5, 1.5, (2, 40))
    order = np.random.default_rng(1).permutation(40)
    edges = order[models.chain(40)]
    model = models.transverse_ising(edges, coupling[1:], transverse[np.argsort(order)], beta=4)
    estimate = qq.TensorNetwork(error=1e-5).solve(model)
    x, _, psi = slow.free_fermions(coupling[1:], transverse, 4)
    assert estimate.details["reached"]
    assert_allclose(estimate.magnetization[order, 0], x, atol=1e-5)
    assert abs(estimate.log_partition - psi) < 2 * estimate.other_errors["log_partition"] < 1e-2


@pytest.mark.parametrize("seed", range(3))
def test_terms_of_any_length(seed):
    model = qq.QBM.from_hamiltonian(slow.random_operator(6, 8, seed, weights=(2, 3, 6)))
    estimate = qq.solve(model, "tensor-network")
    truth = qq.solve(model, "exact")
    assert_allclose(estimate.long_correlations, truth.long_correlations, atol=1e-4)
    slow.assert_within_errors(estimate, truth, 3)


def test_a_term_that_spans_the_whole_chain_is_not_missed():
    n = 40
    terms = [("X" * n, range(n), -1), *(("ZZ", [q, q + 1], -0.5) for q in range(n - 1))]
    model = qq.QBM.from_hamiltonian(SparsePauliOp.from_sparse_list(terms, n))
    estimate = qq.TensorNetwork(error=1e-3).solve(model)
    assert estimate.long_correlations[0] == pytest.approx(np.tanh(1), abs=1e-3)
    assert_allclose(estimate.correlations[:, 2, 2], np.tanh(0.5), atol=1e-3)


@pytest.mark.long
@pytest.mark.parametrize("field", [0, 0.05])
def test_a_very_cold_model_is_squared(field):
    model = slow.turned(models.xyz(models.chain(6), 1, 1, 1 if field else -2, hz=field, beta=40))
    estimate = qq.TensorNetwork(shape="chain", error=1e-3).solve(model)
    truth = qq.solve(model, "exact")
    assert largest_gap(estimate, truth) < 1e-3
    assert estimate.log_partition == pytest.approx(truth.log_partition, abs=0.02)


@pytest.mark.long
def test_a_long_strip_with_bonds_to_spare_stays_stable():
    model = models.transverse_ising(models.lattice(60, 3), 1, 0, 0.003, beta=0.8)
    estimate = qq.TensorNetwork(shape="chain", bond=14, error=1e-3).solve(model)
    assert largest_gap(estimate, qq.solve(model, "exact")) < 1e-3


@pytest.mark.long
@pytest.mark.parametrize("field", [0, 0.004])
def test_loops_restore_the_other_branch_of_a_classical_ferromagnet(field):
    model = slow.turned(models.transverse_ising(models.heavy_hex(3, 2), 1, 0, field, beta=2))
    estimate = qq.TensorNetwork(shape="graph").solve(model)
    assert largest_gap(estimate, qq.solve(model, "exact")) < 1e-5


@pytest.mark.long
@pytest.mark.parametrize(("transverse", "beta"), [(0, 12), (0.5, 5)])
def test_one_branch_is_never_passed_off_as_the_thermal_state(transverse, beta):
    graph = models.heavy_hex(2, 2)
    model = models.transverse_ising(graph, 1, transverse, 0.3 / beta / 35, beta=beta)
    with pytest.raises(qq.ConvergenceError, match="only one branch"):
        qq.TensorNetwork(shape="graph", bond=6).solve(model)


@pytest.mark.long
def test_a_wide_heavy_hex_against_elimination():
    graph = models.heavy_hex(8, 7)
    couplings = np.random.default_rng(0).normal(size=len(graph))
    model = models.transverse_ising(graph, couplings, 0, 0.2, beta=1)
    estimate = qq.TensorNetwork(error=0.02).solve(model)
    truth = qq.solve(model, "exact")
    assert largest_gap(estimate, truth) < 3e-3
    slow.assert_within_errors(estimate, truth, 2)


@pytest.mark.long
@pytest.mark.parametrize(
    ("graph", "cause"),
    [(models.lattice(17, 17, 17), "too wide"), (models.complete(40), "too dense")],
)
def test_a_graph_past_both_shapes_is_refused(graph, cause):
    with pytest.raises(qq.TooLargeError, match=cause):
        qq.solve(models.random_generic(graph, seed=0), "tensor-network")


def test_a_named_bond_is_a_limit_and_the_errors_say_what_it_costs():
    model = models.xyz(models.chain(8), -1, -1, -1)
    estimate = qq.TensorNetwork(bond=16, error=1e-8).solve(model)
    assert estimate.details["bond"] == 16
    assert not estimate.details["reached"]
    assert "`bond`" in estimate.notes[0]
    slow.assert_within_errors(estimate, qq.solve(model, "exact"), 2)


def test_the_result_does_not_depend_on_the_cores():
    model = models.random_generic(models.chain(40), seed=0)
    method = qq.TensorNetwork(error=1e-3)
    with single_threaded():
        alone = method.solve(model)
    assert_array_equal(alone.magnetization, method.solve(model).magnetization)


@pytest.mark.parametrize("graph", [[(2, 0), (0, 3)], [(0, 1), (1, 2), (1, 3)]])
def test_samples_follow_the_thermal_state_in_any_bases(graph):
    model = models.random_generic(graph, seed=3)
    bases = "XYZY"
    bits = qq.TensorNetwork().sample(model, 40_000, bases)
    state = np.asarray(qq.thermal_state(model))
    counts = np.bincount(bits @ 2 ** np.arange(4), minlength=16)
    for outcome, count in enumerate(counts):
        projector = np.eye(16)
        for qubit, letter in enumerate(bases):
            spin = (-1) ** (outcome >> qubit) * slow.pauli(4, {qubit: "XYZ".index(letter)})
            projector = projector @ (np.eye(16) + spin) / 2
        expected = len(bits) * np.trace(state @ projector).real
        assert abs(count - expected) < 4 * np.sqrt(expected) + 1


def test_bad_options_name_their_cause():
    with pytest.raises(ValueError, match="shape"):
        qq.TensorNetwork(shape="tree")
    with pytest.raises(ValueError, match="bond"):
        qq.TensorNetwork(bond=1)
    with pytest.raises(qq.UnsupportedError, match='shape="chain"'):
        qq.TensorNetwork(shape="graph").solve(slow.cluster_ising(6, 1))
    with pytest.raises(qq.UnsupportedError, match="to hold every term"):
        qq.TensorNetwork(bond=3).solve(slow.cluster_ising(6, 1))
    with pytest.raises(qq.UnsupportedError, match="only a line"):
        qq.TensorNetwork(shape="graph").sample(SMALL["generic tree"], 1)
    with pytest.raises(ValueError, match="bases"):
        qq.TensorNetwork().sample(SMALL["heisenberg"], 1, "XY")


@pytest.mark.long
def test_auto_and_compare_use_it_past_exact_sizes():
    model = models.random_generic(models.chain(40), beta=3, seed=0)
    estimate = qq.solve(model)
    assert estimate.details["chosen"] == "tensor-network"
    assert estimate.error.max() < 1e-4
    assert qq.compare(model, ["linked-clusters", "tensor-network"]).reference == "tensor-network"


UNEVEN = [-0.05, 1.35, 0.016, 0.01, 0.013, 1.08]
DECEPTIVE = {
    "strong dimers with weak links": (
        models.xyz(
            [(0, 1), (0, 2), (0, 5), (2, 3), (2, 4), (4, 6)], *[UNEVEN] * 3, hz=0.05, beta=5
        ),
        "IIIZIIZ",
    ),
    "degenerate ring": (models.xyz(models.chain(8, periodic=True), beta=30), "X" * 8),
    "degenerate chain": (models.xyz(models.chain(6), beta=30), "Z" * 6),
    "frozen ring": (
        models.transverse_ising(models.chain(8, periodic=True), 1, 0, 0.05, beta=1000),
        "Z" * 8,
    ),
}


@pytest.mark.long
@pytest.mark.parametrize("name", DECEPTIVE)
def test_errors_hold_where_the_levels_agree_too_well(name):
    model, label = DECEPTIVE[name]
    estimate = qq.solve(model, qq.TensorNetwork(budget=4), {"string": label})
    truth = qq.solve(model, "exact", {"string": label})
    gap = abs(estimate.observables["string"] - truth.observables["string"])
    assert gap < 3 * estimate.other_errors["observables"]["string"]
    slow.assert_within_errors(estimate, truth, 3)


def test_an_error_out_of_reach_gives_the_best_that_the_budget_allows():
    model = models.random_generic(models.chain(5, periodic=True), beta=2, seed=3)
    estimate = qq.TensorNetwork(error=1e-14, budget=1).solve(model)
    assert not estimate.details["reached"]
    assert largest_gap(estimate, qq.solve(model, "exact")) < 1e-6


def test_the_graph_shape_refuses_what_a_few_modes_cannot_carry():
    method = qq.TensorNetwork(shape="graph")
    model = models.transverse_ising(models.heavy_hex(1, 2))
    with pytest.raises(qq.UnsupportedError, match="covers a loop"):
        qq.solve(model, method, {"parity": "X" * model.num_qubits})


@pytest.mark.long
def test_a_loop_that_is_seen_only_through_the_measured_operator():
    model = models.transverse_ising(models.chain(12, periodic=True), 1, 1, 0.1, beta=1.6)
    estimate = qq.TensorNetwork(error=1e-6, shape="graph").solve(model)
    truth = qq.solve(model, "exact")
    slow.assert_within_errors(estimate, truth, 2)
    assert np.abs(estimate.correlations - truth.correlations).max() < 1e-6
    assert estimate.heat_capacity == pytest.approx(truth.heat_capacity, rel=1e-3)


@pytest.mark.long
@pytest.mark.parametrize("shape", [None, "graph"])
def test_tunnelling_round_a_cold_ring_is_held_or_admitted(shape):
    model = models.transverse_ising(models.chain(12, periodic=True), 1, 0.8, beta=40)
    estimate = qq.TensorNetwork(error=2e-3, shape=shape, budget=10).solve(model)
    assert estimate.details["shape"] == (shape or "chain")
    slow.assert_within_errors(estimate, qq.solve(model, "exact"), 2)


@pytest.mark.long
def test_no_binder_cumulant_where_the_square_is_not_resolved():
    model = models.xyz(models.chain(8), -1, -1, -1, beta=12)
    estimate = qq.solve(model, qq.TensorNetwork(error=0.01, bond=16), {"m": qq.OrderParameter()})
    assert estimate.observables["m"].binder is None


def test_couplings_that_fall_as_a_power_are_compressed_in_any_numbering():
    chain = models.power_law(18, 1.5, transverse=0, longitudinal=0.2, beta=0.3)
    shuffled = np.random.default_rng(0).permutation(18)
    model = qq.QBM(chain.h, shuffled[chain.edges], chain.w)
    estimate = qq.TensorNetwork(error=2e-3).solve(model)
    assert estimate.details["shape"] == "chain"
    assert estimate.details["bond"] < 30
    assert largest_gap(estimate, qq.solve(model, "exact")) < 1e-3


def test_the_couplings_that_a_chain_drops_count_in_its_errors():
    model = slow.turned(models.power_law(9, 1, transverse=1.5, longitudinal=0.1, beta=0.5))
    estimate = qq.TensorNetwork(shape="chain", error=5e-3).solve(model)
    truth = qq.solve(model, "exact")
    assert largest_gap(estimate, truth) < 1e-3
    slow.assert_within_errors(estimate, truth, 2)


@pytest.mark.parametrize("graph", [models.chain(8), models.lattice(2, 4)])
def test_weak_bonds_between_symmetric_dimers_are_not_dropped(graph):
    is_dimer = (graph[:, 0] % 2 == 0) & (graph[:, 1] == graph[:, 0] + 1)
    model = models.heisenberg(graph, np.where(is_dimer, 1, 0.1), beta=0.4)
    estimate = qq.TensorNetwork(shape="graph").solve(model)
    truth = qq.solve(model, "exact")
    assert largest_gap(estimate, truth) < 1e-5
    slow.assert_within_errors(estimate, truth, 2)
