import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.circuit import Parameter
from qiskit.quantum_info import SparseObservable, SparsePauliOp

import qbm_qiskit as qq

import slow


def test_matches_qiskits_matrix_on_an_asymmetric_operator():
    H = SparsePauliOp(["XIY", "IZY", "YII", "III", "ZXI"], [0.3, -1.2, 0.7, 2.0, 0.4])
    model = qq.QBM.from_hamiltonian(H, beta=0.7)
    K = np.tensordot(np.append(model.h, model.w), slow.operators(3, model.edges), 1)
    assert_allclose(K + model.offset * np.eye(8), -0.7 * H.to_matrix(), atol=1e-15)
    assert model.to_hamiltonian().equiv(H)
    assert qq.QBM.from_hamiltonian(model.to_sparse_observable(), 0.7) == model


def test_edges_are_sorted_turned_added_and_kept_at_zero_weight():
    w = np.arange(27.0).reshape(3, 3, 3)
    model = qq.QBM(np.zeros((3, 3)), [(2, 1), (0, 2), (1, 2)], [w[0], 0 * w[1], w[2]])
    assert model.edges.tolist() == [[0, 2], [1, 2]]
    assert_array_equal(model.w, [0 * w[1], w[0].T + w[2]])


def test_is_immutable_and_detached_from_its_inputs():
    h = np.ones((1, 3))
    model = qq.QBM(h, [], [])
    h[:] = 5
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert copy == model
        assert hash(copy) == hash(model)
        assert (copy.h == 1).all()
        with pytest.raises(ValueError, match="read-only"):
            copy.h[0, 0] = 2
    with pytest.raises(AttributeError):
        model.beta = 2


def test_beta_zero_and_tiny_terms_lose_nothing():
    model = slow.from_terms([("ZZ", 1e-12), ("IX", 2.0)], beta=0)
    assert not model.h.any()
    assert model.with_beta(1e12).w[0, 2, 2] == -1
    assert model.with_beta(1).to_hamiltonian().coeffs.tolist() == [2.0, 1e-12]


def test_projectors_are_expanded():
    model = qq.QBM.from_hamiltonian(SparseObservable.from_list([("0r", 4.0)]))
    assert model.to_hamiltonian().equiv(SparsePauliOp(["II", "ZI", "IY", "ZY"]))


def test_repeats_add_before_anything_is_judged():
    terms = [("ZZZ", 0.1), ("ZZZ", 0.2), ("ZZZ", -0.3), ("IIZ", 1 + 1j), ("IIZ", 1 - 1j)]
    assert slow.from_terms(terms).h[0].tolist() == [0, 0, -2]


def test_large_operators_are_never_made_dense():
    model = qq.models.transverse_ising(qq.models.chain(400_000))
    assert qq.QBM.from_hamiltonian(model.to_sparse_observable()) == model
    with pytest.raises(qq.TooLargeError, match="to_sparse_observable"):
        model.to_hamiltonian()


@pytest.mark.parametrize(
    ("labels", "coefficients", "message"),
    [
        (["IZ"], [0.2 + 0.7j], "term IZ has the complex"),
        (["II", "IZ"], [1e20, 1e-3j], "term IZ has the complex"),
        (["XZ"], [np.nan], "term XZ .* NaN"),
        (["XZ"], [np.inf], "term XZ .* infinite"),
        (["YZ"], np.array([Parameter("J")]), "term YZ has the unbound parameter .*J"),
        (["ZZZ"], [1e-3j], "term ZZZ has the complex"),
    ],
)
def test_bad_terms_are_named(labels, coefficients, message):
    with np.errstate(invalid="ignore"), pytest.raises(ValueError, match=message):
        qq.QBM.from_hamiltonian(SparsePauliOp(labels, coefficients))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros(3), [], []), "h must have shape"),
        (([[0, 0, np.nan]], [], []), r"h\[0, 2\] is nan"),
        (([[0, 0, 1j]], [], []), "must be real"),
        ((np.zeros((2, 3)), [(0, 2)], np.zeros((1, 3, 3))), r"\(0, 2\) names a qubit outside"),
        ((np.zeros((2, 3)), [(1, 1)], np.zeros((1, 3, 3))), "to itself"),
        ((np.zeros((2, 3)), [(0, 0.5)], np.zeros((1, 3, 3))), "whole numbers"),
        ((np.zeros((2, 3)), [(0, 1)], []), "w must have shape"),
    ],
)
def test_bad_arrays_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        qq.QBM(*arguments)


@pytest.mark.parametrize("beta", [-1, np.inf, np.nan, 1e200, "1"])
def test_bad_beta(beta):
    with pytest.raises((ValueError, TypeError), match="beta"):
        slow.from_terms([("Z", 1)], beta)


def test_long_terms_are_added_sorted_and_kept_however_small():
    H = SparsePauliOp(["XYZI", "ZZZZ", "IXYZ", "XYZI", "IIZZ", "ZIZZ"], [1, 1e-30, 2, 3, 1, 0])
    model = qq.QBM.from_hamiltonian(H, beta=0.5)
    assert model.locality == 4
    assert model.edges.tolist() == [[0, 1]]
    assert model.long_terms.strings.labels() == ["Z0 Y1 X2", "Z1 Y2 X3", "Z0 Z1 Z2 Z3"]
    assert model.long_terms.coefficients.tolist() == [-1, -2, -5e-31]
    assert model.to_hamiltonian().equiv(H)
    assert qq.QBM.from_hamiltonian(model.to_sparse_observable(), 0.5) == model
    assert model != qq.QBM.from_hamiltonian(H + SparsePauliOp("XXXX"), beta=0.5)
    assert [slow.from_terms([(label, 1)]).locality for label in ("II", "IZ", "XZ")] == [0, 1, 2]
