"""A part of K that is not trained, and the names of terms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import SparseObservable, SparsePauliOp

import qbm_qiskit as qq
from qbm_qiskit import geometry, learn, models
from qbm_qiskit.learn.curvature import inverse_curvature
from qbm_qiskit.learn.terms import read_family, with_fixed

import slow

FIXED = SparsePauliOp(["III", "IIX", "YIZ", "XZY"], [1.5, 0.7, -0.4, 0.3])
LABELS, COEFFICIENTS = ["IZZ", "ZII", "IYX"], [0.6, -0.3, 0.5]
K = FIXED + SparsePauliOp(LABELS, COEFFICIENTS)
TRUTH = qq.QBM.from_hamiltonian(-K)
RHO = qq.thermal_state(TRUTH)
VALUES = qq.thermal_expectation(-K, LABELS)


def chain_operator(letters, n, weights=1):
    starts = range(n + 1 - len(letters))
    weights = np.broadcast_to(weights, len(starts))
    terms = [(letters, range(q, q + len(letters)), weights[q]) for q in starts]
    return SparseObservable.from_sparse_list(terms, n)


@pytest.mark.parametrize("optimizer", ["lbfgs", "natural"])
def test_the_fixed_terms_need_no_data_and_stay_in_the_model(optimizer):
    fit = learn.from_expectations(LABELS, VALUES, fixed=FIXED, optimizer=optimizer)
    assert_allclose(fit.coefficients, COEFFICIENTS, atol=1e-6)
    assert fit.model.to_hamiltonian().equiv(-K, atol=1e-6)


def test_default_terms_give_way_and_named_ones_add():
    fit = learn.from_state(RHO, fixed=FIXED)
    assert "X0" not in fit.terms
    assert fit.loss == pytest.approx(0, abs=1e-10)
    wrong = learn.from_state(RHO, fixed="2 X0")
    assert wrong.model.h[0, 0] == 2
    assert wrong.loss == pytest.approx(geometry.relative_entropy(RHO, wrong.model))
    assert learn.from_state(RHO, fixed=SparsePauliOp("IIX", 0)).model.h[0, 0] == 0
    added = learn.from_state(RHO, terms=["IIX", "XII"], fixed=TRUTH, l2=0.1)
    assert_allclose(added.coefficients, 0, atol=1e-6)


def test_shots_give_errors_for_the_trained_terms():
    bases = np.random.default_rng(0).choice(list("XYZ"), (20_000, 3))
    outcomes = learn.sample(TRUTH, 20_000, bases, seed=1)
    fit = learn.from_measurements(outcomes, bases, terms=LABELS, fixed=FIXED)
    assert (np.abs(fit.coefficients - COEFFICIENTS) < 3 * fit.standard_errors).all()
    assert fit.standard_errors.max() < 0.05
    assert learn.from_measurements(outcomes, bases, fixed=FIXED).model.h[0, 0] == 0.7


@pytest.mark.parametrize(
    ("hidden", "options", "atol"),
    [
        (0, {}, 1e-3),
        (0, {"method": "exact"}, 1e-3),
        (1, {}, 1e-3),
        pytest.param(
            0, {"algorithm": "sampled", "max_steps": 6, "seed": 2}, 0.03, marks=pytest.mark.long
        ),
        pytest.param(
            1, {"algorithm": "sampled", "max_steps": 6, "seed": 2}, 0.03, marks=pytest.mark.long
        ),
    ],
)
def test_bit_strings_under_a_known_transverse_field(hidden, options, atol):
    field = SparsePauliOp(["XII"] if hidden else ["IIX", "IXI", "XII"])
    fixed = 0.9 * field + SparsePauliOp(["ZZI", "ZII", "III"], [-0.8, 0.5, 7])
    trained = SparsePauliOp(["IIZ", "IZZ"], [0.4, 0.7])
    truth = qq.QBM.from_hamiltonian(-fixed - trained)
    counts = qq.thermal_state(truth).probabilities_dict(range(3 - hidden))
    fit = learn.from_bitstrings(counts, hidden, terms=trained.paulis, fixed=fixed, **options)
    assert_allclose(fit.coefficients, [0.4, 0.7], atol=atol)
    assert fit.loss == pytest.approx(-learn.score(truth, counts), abs=atol)


@pytest.mark.parametrize("options", [{}, {"objective": "embedding"}, {"inputs": [0]}])
def test_default_terms_of_bit_strings_keep_a_fixed_field(options):
    counts = {"000": 40, "011": 25, "101": 25, "110": 10}
    fit = learn.from_bitstrings(counts, fixed="0.3 X1 + -0.2 Z0 Z2", **options)
    assert (fit.model.h[1, 0], fit.model.w[1, 2, 2]) == (0.3, -0.2)
    assert not {"X1", "Z0 Z2"} & set(fit.terms)


@pytest.mark.parametrize("is_tied", [False, True])
def test_patches_feel_the_fixed_part(is_tied, monkeypatch):
    n = 6
    bonds = chain_operator("ZZ", n)
    family = read_family([bonds] if is_tied else bonds, n)
    family = with_fixed(family, chain_operator("X", n, 1.2), is_default=False)
    arguments = family, np.full(len(family), 0.5), np.zeros(len(family))
    on_strings = geometry.bkm_metric(family.model(arguments[1]), family.places)
    metric = family.gather(family.gather(on_strings).T)
    for module in "curvature", "metric":
        monkeypatch.setattr(f"qbm_qiskit.learn.{module}.DENSE_UP_TO", 5)
    assert_allclose(inverse_curvature(*arguments) @ metric, np.eye(len(family)), atol=1e-4)


@pytest.mark.long
def test_the_couplings_of_a_long_chain_in_known_fields():
    n = 20
    coupling, transverse = np.random.default_rng(0).uniform(0.3, 0.9, (2, n))
    values = slow.free_fermions(coupling[1:], transverse, 1)[1]
    fit = learn.from_expectations(
        chain_operator("ZZ", n), values, fixed=chain_operator("X", n, transverse)
    )
    assert_allclose(fit.coefficients, coupling[1:], atol=1e-4)


def test_a_start_loses_no_term_in_silence():
    with pytest.raises(ValueError, match=r"IIX.*`fixed=`"):
        learn.from_expectations(LABELS, VALUES, initial=TRUTH)
    with pytest.raises(ValueError, match="`fixed=`"):
        learn.from_bitstrings([[0, 1]], quantum=False, initial=models.transverse_ising([(0, 1)]))
    fit = learn.from_expectations(LABELS, VALUES, initial=TRUTH, fixed=FIXED, max_steps=0)
    assert_allclose(fit.coefficients, COEFFICIENTS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": "XX"}, "fixed has 2 qubits"),
        ({"fixed": SparsePauliOp("XXI", 1j)}, "not Hermitian"),
        ({"fixed": K}, "leaves none to train"),
        ({"terms": ["Z0 Z3"]}, "qubits from 0 to 2"),
        ({"terms": ["Z0 X0"]}, "different qubits"),
        ({"terms": ["Z0 - X1"]}, "is not a term"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ValueError, match=message):
        learn.from_expectations(LABELS, VALUES, **options)


def test_a_fits_terms_can_be_trained_again():
    rho = qq.thermal_state(models.random_generic(models.chain(5), seed=0))
    field = chain_operator("X", 5, [1, -1 / 3, 2, 1e-7, 0.1])
    first = learn.from_state(rho, terms=[field, "IIZYX", chain_operator("ZZ", 5), "-1 Y3"])
    assert first.terms[1:] == ["X0 Y1 Z2", "Z0 Z1 + Z1 Z2 + Z2 Z3 + Z3 Z4", "-1 Y3"]
    again = learn.from_state(rho, terms=first.terms)
    assert again.terms == first.terms
    assert again.model == first.model


def test_a_long_term_that_is_trained_to_zero_keeps_its_coordinate(tmp_path):
    fit = learn.from_expectations(["ZZZ", "IIX"], [0.01, 0.5], l1=0.05)
    assert fit.coefficients[0] == 0
    fit.save(tmp_path / "model")
    for model in fit.model, qq.load(tmp_path / "model"), fit.model.with_beta(2):
        theta = geometry.natural_coordinates(model)
        assert len(theta) == len(geometry.expectation_coordinates(model)) == 10
        assert geometry.from_natural(theta, 3, [], model.long_terms.strings).layout.strings == (
            model.layout.strings
        )
