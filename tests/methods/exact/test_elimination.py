import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import SparsePauliOp

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.core import Request
from qbm_qiskit.methods.exact.elimination import Elimination, classical_terms

import slow


def eliminated(model, wanted=None):
    request = Request.read(wanted, model.num_qubits)
    return Elimination(model, request, *classical_terms(model)).run().estimate(request)


@pytest.mark.parametrize("is_turned", [False, True])
@pytest.mark.parametrize("beta", [0, 0.7, 40])
def test_agrees_with_the_trace(beta, is_turned):
    rng = np.random.default_rng(0)
    edges = models.triangular(2, 4)
    model = models.transverse_ising(
        edges, rng.choice([-1, 1], len(edges)), [0] * 8 + [1], rng.normal(0, 0.2, 9), num_qubits=9
    )
    model = slow.with_far_pairs(model, (0, 7), (2, 8))
    model = (slow.turned(model) if is_turned else model).with_beta(beta)
    wanted = {"order": qq.OrderParameter("Z", np.arange(9) - 3), "string": "IZZIXIZIZ"}
    estimate, truth = eliminated(model, wanted), qq.solve(model, "exact", wanted)
    slow.assert_same(estimate, truth, 1e-9)
    assert estimate.heat_capacity == pytest.approx(truth.heat_capacity, abs=1e-8)
    assert estimate.observables["string"] == pytest.approx(truth.observables["string"], abs=1e-10)
    moments = (slow.row_of(each.observables["order"])[:5] for each in (estimate, truth))
    assert_allclose(*moments, atol=1e-9)


def test_a_frustrated_ring_in_closed_form():
    n, beta = 333, 4
    estimate = qq.solve(models.transverse_ising(models.chain(n, periodic=True), -1, 0, beta=beta))
    t = np.tanh(beta)
    assert estimate.details["algorithms"] == ["elimination"]
    assert estimate.log_partition == pytest.approx(
        n * np.log(2 * np.cosh(beta)) + np.log1p(-(t**n))
    )
    assert_allclose(estimate.correlations[:, 2, 2], -(t - t ** (n - 1)) / (1 - t**n), atol=1e-10)


def test_a_far_pair_and_the_susceptibility_of_a_long_chain():
    model = slow.with_far_pairs(models.transverse_ising(models.chain(500), 1.5, 0), (3, 40))
    estimate = qq.solve(model, "exact", {"m": qq.OrderParameter()})
    t = np.tanh(1.5)
    assert estimate.correlations[4, 2, 2] == pytest.approx(t**37)
    total = (t ** np.abs(np.arange(500)[:, None] - np.arange(500))).sum()
    assert estimate.observables["m"].susceptibility == pytest.approx(total / 500)


def test_long_terms_on_a_narrow_graph():
    terms = [("Z" * 11, range(start, start + 11), -1) for start in range(30)]
    model = qq.QBM.from_hamiltonian(SparsePauliOp.from_sparse_list(terms, 40), 0.5)
    assert_allclose(qq.solve(model).long_correlations, np.tanh(0.5), atol=1e-12)


@pytest.mark.long
def test_shuffled_labels_do_not_widen_a_strip():
    strip = models.lattice(4, 60)
    shuffled = np.random.default_rng(0).permutation(240)[strip]
    first, second = (
        qq.solve(models.transverse_ising(g, 0.6, 0, 0.1), "exact") for g in (strip, shuffled)
    )
    assert first.log_partition == pytest.approx(second.log_partition, abs=1e-9)


def test_a_wide_graph_is_refused():
    with pytest.raises(qq.TooLargeError, match="too wide"):
        qq.solve(models.transverse_ising(models.lattice(40, 40), 1, 0), "exact")
