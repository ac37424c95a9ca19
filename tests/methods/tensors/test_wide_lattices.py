import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.quantum_info import SparsePauliOp

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit._runtime import single_threaded
from qbm_qiskit.methods.tensors.contraction import BoundaryContraction
from qbm_qiskit.methods.tensors.ordering import narrow_order
from qbm_qiskit.methods.tensors.sweep import Sweep
from qbm_qiskit.methods.tensors.topology import neighbour_lists

import slow

QUICK = qq.TensorNetwork(shape="graph", bond=7, error=5e-3)


def shuffled(edges, seed=0):
    return np.random.default_rng(seed).permutation(np.max(edges) + 1)[edges]


def sweep_of(edges, n):
    return Sweep.of(edges, narrow_order(edges, n))


def rms_gap(estimate, truth):
    return np.sqrt(np.mean((estimate.correlations - truth.correlations) ** 2))


@pytest.mark.parametrize(
    "builder", [models.lattice, models.triangular, models.honeycomb, models.kagome]
)
def test_a_planar_lattice_needs_no_swap_in_any_numbering(builder):
    edges = shuffled(builder(7, 6))
    assert sweep_of(edges, edges.max() + 1).swaps == 0


@pytest.mark.parametrize("seed", range(8))
def test_boundaries_with_room_to_spare_are_exact_on_any_graph(seed):
    rng = np.random.default_rng(seed)
    n = 8
    edges = rng.permutation(models.complete(n))[: 5 + seed]
    neighbours = neighbour_lists(edges, n)
    tensors = [rng.uniform(-0.5, 1, (7, *[2] * len(others))) for others in neighbours]
    for tensor in tensors:
        tensor[0] += 0.5
    bonds = {
        (i, j): number for number, pair in enumerate(edges.tolist()) for i, j in (pair, pair[::-1])
    }
    contraction = BoundaryContraction(
        neighbours, tensors, dict.fromkeys(bonds, 2), sweep_of(edges, n), 500
    )

    def whole(operators):
        operands = []
        for site, tensor in enumerate(tensors):
            one, *paulis = operators.get(site, [1, 0, 0, 0])
            amounts = np.r_[one, paulis, np.multiply(1j, paulis)]
            operands += [
                np.tensordot(amounts, tensor, 1),
                [bonds[site, k] for k in neighbours[site]],
            ]
        return np.einsum(*operands, [], optimize="greedy").real

    norm = whole({})
    assert contraction.log_norm == pytest.approx(np.log(norm))
    _, x, y, z = np.eye(4)
    pairs = shuffled(models.complete(n))
    m, correlations = contraction.means(pairs)
    assert_allclose(m[:, 2], [whole({site: z}) / norm for site in range(n)], atol=1e-10)
    assert_allclose(
        correlations[:, 0, 1], [whole({i: x, j: y}) / norm for i, j in pairs], atol=1e-10
    )
    string = {6: y, 1: x, 3: z}
    found = contraction.product({site: row[None] for site, row in string.items()})
    assert_allclose(found, whole(string) / norm, atol=1e-10)
    # The product of 1 + t Z over three qubits is a cubic.
    linear = np.array([[1, 0, 0, 0], z, 0 * z, 0 * z])
    series = contraction.product(dict.fromkeys((0, 4, 5), linear))
    value = whole(dict.fromkeys((0, 4, 5), (1, 0, 0, 0.7))) / norm
    assert series @ 0.7 ** np.arange(4) == pytest.approx(value)


SMALL = {
    "square": models.random_generic(shuffled(models.lattice(3, 3)), seed=0),
    "torus": models.random_generic(models.lattice(3, 3, periodic=True), beta=0.7, seed=1),
    "triangles": models.random_generic(models.triangular(2, 4), beta=0.7, seed=2),
    "cube": models.random_generic(models.lattice(2, 2, 2), seed=3),
    "heisenberg": models.heisenberg(models.lattice(3, 3)),
    "kitaev": models.kitaev(2, 2, hz=0.2, periodic=True, beta=0.5),
}


@pytest.mark.long
@pytest.mark.parametrize("name", SMALL)
def test_short_loops_against_exact(name):
    estimate = QUICK.solve(SMALL[name])
    truth = qq.solve(SMALL[name], "exact")
    assert rms_gap(estimate, truth) < 2e-3
    slow.assert_within_errors(estimate, truth, 2)


@pytest.mark.long
def test_what_the_truncation_loses_to_cold_loops_is_in_the_errors():
    model = models.transverse_ising(models.lattice(3, 3), 1, 2.5, beta=4)
    estimate = QUICK.solve(model)
    truth = qq.solve(model, "exact")
    # Every bond's weights have long died out, and psi is still short by this much.
    assert truth.log_partition - estimate.log_partition > 0.03
    slow.assert_within_errors(estimate, truth, 2)


@pytest.mark.long
def test_observables_on_a_lattice():
    model = SMALL["square"]
    plaquette = shuffled(np.array([[0, 1, 3, 4], [8, 8, 8, 8]]))[0]
    observables = {
        "plaquette": SparsePauliOp.from_sparse_list([("YYZX", plaquette, 1)], 9),
        "string": "XIIIYIIZI",
        "pairs": qq.Correlations("XY"),
        "order": qq.OrderParameter("Y"),
    }
    found = qq.solve(model, QUICK, observables).observables
    truth = qq.solve(model, "exact", observables).observables
    for name in ("plaquette", "string", "pairs"):
        assert_allclose(found[name], truth[name], atol=5e-3)
    assert_allclose(slow.row_of(found["order"]), slow.row_of(truth["order"]), atol=5e-3)


@pytest.mark.long
def test_a_correlation_that_goes_the_long_way_round_a_loop():
    edges = [(0, 1), (0, 3), (1, 2), (1, 4), (2, 5), (3, 4), (4, 5)]
    model = models.transverse_ising(edges, [1, 1, 0.02, 0.02, 1, 1, 1], 2, 0.02)
    observables = {"pairs": qq.Correlations()}
    estimate = qq.solve(model, qq.TensorNetwork(shape="graph"), observables)
    truth = qq.solve(model, "exact", observables)
    assert_allclose(estimate.observables["pairs"], truth.observables["pairs"], atol=1e-4)


@pytest.mark.long
def test_a_state_that_frustrated_loops_froze_out_is_not_passed_over():
    # Belief propagation drops the reversed state of this glass, which has a chance of 6%.
    edges = models.kagome(3, 3)
    rng = np.random.default_rng(10)
    couplings = rng.choice([3, 0.3, -0.3], len(edges))
    model = models.transverse_ising(edges, couplings, 0, 0.2 * rng.normal(size=27), beta=4)
    with pytest.raises(qq.ConvergenceError, match="only one branch"):
        qq.TensorNetwork(shape="graph").solve(model)


@pytest.mark.long
def test_a_scan_on_a_lattice():
    model = models.random_generic(models.lattice(3, 3), seed=4)
    betas = np.linspace(0.2, 1, 9)
    scan = qq.temperature_scan(model, betas, QUICK)
    for estimate, truth in zip(
        scan.estimates, qq.temperature_scan(model, betas, "exact").estimates, strict=True
    ):
        assert rms_gap(estimate, truth) < 2e-3
        slow.assert_within_errors(estimate, truth, 2)


@pytest.mark.long
def test_a_scan_that_gets_too_cold_says_how_far_it_reached():
    scan = qq.temperature_scan(models.heisenberg(models.lattice(2, 4)), [0.5, 1, 8], QUICK)
    assert scan.estimates[2] is None
    assert "the lowest temperature in reach was 1;" in str(scan)


@pytest.mark.long
def test_a_false_order_with_a_soft_mode_is_not_passed_off():
    # Belief propagation holds this rotor along its weak field: m is 0.70, and truly 0.51.
    model = models.xyz(models.lattice(3, 3), 1, 1, 0, hx=0.1, beta=1.5)
    with pytest.raises(qq.ConvergenceError, match="too rough"):
        qq.TensorNetwork(shape="graph", bond=10, error=5e-3).solve(model)


@pytest.mark.long
@pytest.mark.parametrize("periodic", [False, True])
def test_a_critical_ising_model_has_none_of_the_false_order_of_belief_propagation(periodic):
    edges = shuffled(models.lattice(6, 6, periodic=periodic))
    model = slow.turned(models.transverse_ising(edges, 1, 0, 0.002, beta=0.44))
    estimate = qq.TensorNetwork(shape="graph", error=1e-3).solve(model)
    truth = qq.solve(model, "exact")
    assert_allclose(estimate.magnetization, truth.magnetization, atol=1e-3)
    slow.assert_within_errors(estimate, truth, 2)


@pytest.mark.long
def test_a_wide_quantum_lattice_near_its_transition_against_monte_carlo():
    model = models.transverse_ising(models.lattice(6, 6), 1, 2.5, 0.02, beta=0.75)
    estimate = qq.TensorNetwork(shape="graph", error=1e-2).solve(model)
    truth = qq.solve(model, qq.MonteCarlo(error=2e-3, seed=0))
    assert_allclose(estimate.magnetization, truth.magnetization, atol=8e-3)


@pytest.mark.long
def test_the_result_does_not_depend_on_the_cores():
    with single_threaded():
        alone = QUICK.solve(SMALL["square"])
    assert_array_equal(alone.correlations, QUICK.solve(SMALL["square"]).correlations)
