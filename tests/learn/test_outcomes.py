import numpy as np
import pytest
from numpy.testing import assert_allclose

from qbm_qiskit import learn, models

import slow

MODEL = models.random_generic(models.chain(3), seed=3)
RHO = slow.thermal(MODEL).rho


def chance(outcomes):
    projector = np.eye(8)
    for qubit, (axis, bit) in outcomes.items():
        projector = projector @ (np.eye(8) + (-1) ** bit * slow.pauli(3, {qubit: axis})) / 2
    return np.trace(RHO @ projector).real


def test_marginals_and_conditionals_in_any_basis():
    bases = ["Y", "X", "Z"]
    expected = [[chance({2: (2, a), 0: (1, b)}) for b in (0, 1)] for a in (0, 1)]
    assert_allclose(learn.probabilities(MODEL, [2, 0], bases), expected, atol=1e-12)
    conditional = chance({0: (1, 1), 1: (0, 0)}) / chance({1: (0, 0)})
    assert learn.probabilities(MODEL, [0], bases, given={1: 0})[1] == pytest.approx(conditional)
    with pytest.raises(ValueError, match="different qubits"):
        learn.probabilities(MODEL, [0], given={0: 1})


def test_samples_and_scores():
    spins = 1 - 2.0 * learn.sample(MODEL, 40_000, ["Y", "X", "Z"], seed=0)
    assert_allclose(
        spins.mean(axis=0), slow.thermal(MODEL).magnetization[[0, 1, 2], [1, 0, 2]], atol=0.02
    )
    expected = np.log([chance({0: (0, 1), 1: (1, 0)}), chance({0: (2, 0), 1: (2, 1)})]).mean()
    assert learn.score(MODEL, [[1, 0], [0, 1]], [["X", "Y"], ["Z", "Z"]]) == pytest.approx(expected)
