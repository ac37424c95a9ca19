import numpy as np
import pytest
from qiskit.quantum_info import SparsePauliOp

import qbm_qiskit as qq

import slow

MODEL = qq.models.random_generic(qq.models.chain(3), seed=0)


def test_expectation_of_terms_on_sites_and_edges():
    operator = SparsePauliOp(["IXY", "ZYI", "IIZ", "III"], [0.5, -2, 1, 3])
    expected = np.trace(slow.thermal(MODEL).rho @ operator.to_matrix()).real
    assert qq.solve(MODEL).expectation(operator) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("label", "message"), [("ZIZ", "share no edge"), ("ZZZ", "only pairs"), ("ZZ", "has 2 qubits")]
)
def test_expectation_refuses_what_it_does_not_know(label, message):
    with pytest.raises(ValueError, match=message):
        qq.solve(MODEL).expectation(SparsePauliOp(label))


def test_is_frozen():
    estimate = qq.solve(MODEL)
    with pytest.raises(AttributeError):
        estimate.energy = 0
    with pytest.raises(ValueError, match="read-only"):
        estimate.magnetization[0] = 0
