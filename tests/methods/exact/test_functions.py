import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import SparseObservable, SparsePauliOp, random_pauli_list
from scipy.linalg import expm

import qbm_qiskit as qq

import slow


def test_thermal_state():
    model = qq.models.random_generic(qq.models.chain(4), seed=0)
    assert_allclose(qq.thermal_state(model).data, slow.thermal(model).rho, atol=1e-13)
    assert qq.thermal_state(model.with_beta(1e9)).purity() == pytest.approx(1)
    with pytest.raises(qq.TooLargeError):
        qq.thermal_state(qq.models.xyz(qq.models.chain(40)))


@pytest.mark.long
@pytest.mark.parametrize(("n", "terms"), [(3, 20), (6, 4), (9, 25)])
def test_operators_of_any_locality(n, terms):
    paulis = random_pauli_list(n, terms, seed=n, phase=False)
    H = SparsePauliOp(paulis, np.random.default_rng(n).normal(size=terms))
    observables = [H, H @ H, SparsePauliOp(paulis[0]), SparsePauliOp("I" * n, 2)]
    weights = expm(-0.3 * H.to_matrix())
    expected = [np.vdot(o.to_matrix(), weights).real / weights.trace().real for o in observables]
    assert_allclose(qq.thermal_expectation(H, observables, 0.3), expected, atol=1e-10)


def test_one_observable_gives_one_number():
    H = SparsePauliOp("ZZZ", -1)
    assert qq.thermal_expectation(H, "ZZZ", 1) == pytest.approx(np.tanh(1))
    assert qq.thermal_expectation(H, SparseObservable("000"), 800) == pytest.approx(0.25)
    assert qq.thermal_expectation(H, H, 0) == 0


def test_bad_input():
    with pytest.raises(ValueError, match="term ZZZ has the complex"):
        qq.thermal_expectation(SparsePauliOp("ZZZ", 1j), "ZZZ", 1)
    with pytest.raises(ValueError, match="has 2 qubits"):
        qq.thermal_expectation(SparsePauliOp("ZZZ"), "ZZ", 1)
    with pytest.raises(qq.TooLargeError):
        qq.thermal_expectation(SparsePauliOp("X" * 70), "Z" * 70, 1)
