import numpy as np
import pytest
import scipy.linalg

import qbm_qiskit as qq
from qbm_qiskit import models

import slow


@pytest.mark.long
@pytest.mark.parametrize(
    "model",
    [
        models.random_generic(models.chain(7), seed=0),
        models.random_generic(models.complete(4), beta=5, seed=1),
        models.xyz(models.complete(3), -1, -1, -1, hx=0.2, beta=60, num_qubits=4),
    ],
    ids=["chain", "cold", "frustrated and very cold"],
)
def test_is_right_without_diagonalising(model, monkeypatch):
    truth = slow.thermal(model)
    for module in (np.linalg, scipy.linalg):
        for name in ("eig", "eigh", "eigvalsh", "svd"):
            monkeypatch.setattr(module, name, None)
    estimate = qq.solve(model, "aer")
    slow.assert_same(estimate, truth, 1e-8)
    assert np.abs(estimate.magnetization - truth.magnetization).max() <= estimate.error.max()


@pytest.mark.parametrize(("n", "beta"), [(13, 1), (10, 1e5)])
def test_too_large_or_too_cold_is_refused(n, beta):
    with pytest.raises(qq.TooLargeError, match="Exact"):
        qq.solve(models.transverse_ising(models.chain(n), beta=beta), "aer")
