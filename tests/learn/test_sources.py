"""The sources for large models, against the density matrix of small ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import comb, logsumexp

import qbm_qiskit as qq
from qbm_qiskit import learn, models
from qbm_qiskit.core import BinaryModel
from qbm_qiskit.learn.ising import marginals
from qbm_qiskit.learn.scoring import log_likelihood
from qbm_qiskit.learn.sources import IsingSource, NetworkSource

import slow

RNG = np.random.default_rng(0)
EDGES = models.complete(6)[:-1]
COUPLINGS = RNG.normal(0, 0.7, len(EDGES))
FIELDS = RNG.normal(0, 0.4, 6)
HIDDEN = models.transverse_ising(EDGES, COUPLINGS, [0, 0, 0, 0, 2, -0.7], FIELDS)
ALL = qq.QBM.from_hamiltonian(
    models.transverse_ising(EDGES, COUPLINGS, 1.3, FIELDS).to_hamiltonian()
    + slow.SparsePauliOp(["IIZZIZ", "IIIIII", "IIIIYI"], [0.8, 3, 0.5])
)
GENERIC = models.random_generic(models.chain(6), seed=0)
CASES = {
    "listed": (IsingSource, HIDDEN, "Z"),
    "annealed": (IsingSource, HIDDEN, "Z"),
    "worldlines": (IsingSource, ALL, "Z"),
    "network": (NetworkSource, GENERIC, list("XZYZXY")),
}


@pytest.fixture(params=CASES)
def case(request, monkeypatch):
    if request.param == "annealed":
        monkeypatch.setattr(marginals, "_LISTING_WORK", 0)
    kind, model, bases = CASES[request.param]
    axes = np.broadcast_to(["XYZ".index(letter) for letter in bases], 6)
    return kind(model, np.random.default_rng(1)), model, np.broadcast_to(bases, 6), axes


@pytest.mark.parametrize("inputs", [[], [1]])
@pytest.mark.long
def test_scores(case, inputs):
    source, model, bases, axes = case
    bits = learn.sample(model, 200, bases, seed=0)[:, :4]
    data = learn.read_samples("samples", bits)
    score = log_likelihood(source, data, axes[:4], np.array(inputs, dtype=int))
    exact = learn.score(model, bits, bases[:4], inputs=inputs)
    assert abs(score - exact) < 4 * score.standard_error + 1e-4 < 0.06
    assert (exact.standard_error, exact.data_error) == (0, pytest.approx(score.data_error, rel=0.1))


@pytest.mark.long
@pytest.mark.parametrize("given", [{0: 1, 3: 0}, {5: 1}])
def test_conditional_samples(case, given):
    source, model, bases, axes = case
    drawn = source.draw(
        np.array(list(given)), np.array(list(given.values())), np.tile(axes, (4000, 1)), 4000
    )
    assert (drawn[:, list(given)] == list(given.values())).all()
    shares = np.bincount(drawn[:, [1, 2, 4]] @ [4, 2, 1], minlength=8) / 4000
    assert_allclose(shares, learn.probabilities(model, [1, 2, 4], bases, given).ravel(), atol=0.035)


@pytest.mark.long
def test_a_narrow_phase_that_holds_most_of_the_weight_is_found():
    # Sparse bits that excite each other: all-on wins, behind a barrier that no anneal crosses.
    n, bias, weight = 60, -3.0, 0.11
    edges = models.complete(n)
    model = BinaryModel(np.full(n, bias), edges, np.full(len(edges), weight)).to_qbm()
    on = np.arange(n + 1)
    logs = np.log(comb(n, on)) + bias * on + weight * on * (on - 1) / 2
    score = learn.score(model, np.zeros((1, n)))
    assert abs(score + logsumexp(logs)) < 4 * score.standard_error < 0.2
    assert learn.sample(model, 200, seed=0).mean() > 0.9


def test_what_no_method_serves_is_refused():
    model = models.random_generic(models.lattice(8, 8), seed=0)
    with pytest.raises(qq.TooLargeError, match="narrow graph"):
        learn.score(model, np.zeros((1, 64)))


@pytest.mark.long
def test_conditioning_a_ferromagnet_past_dense_sizes():
    part = models.transverse_ising(models.complete(8), 0.8, 1, 0.05)
    whole = models.transverse_ising(np.vstack([part.edges, part.edges + 8]), 0.8, 1, 0.05)
    expected = np.outer(
        learn.probabilities(part, [1], given={0: 1}), learn.probabilities(part, [0])
    )
    assert_allclose(learn.probabilities(whole, [1, 8], given={0: 1}), expected, atol=0.015)
