import numpy as np
import pytest
from numpy.testing import assert_allclose

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.methods.exact import kernels

SERIES = qq.Exact(algorithm="chebyshev")
MODELS = {
    "complex": models.random_generic(models.complete(7), seed=0),
    "real, in sectors": models.xyz(models.chain(8), 1, 1, 0.5, hz=np.linspace(0, 1, 8)),
}


@pytest.mark.parametrize("width", [16, pytest.param(32, marks=pytest.mark.long)])
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_blocks_of_any_processors_width_against_diagonalization(model, width, monkeypatch):
    monkeypatch.setattr(kernels, "block_width", lambda size: width)
    found, expected = SERIES.solve(model), qq.Exact(algorithm="diagonalization").solve(model)
    for name in ("magnetization", "correlations", "log_partition", "entropy", "heat_capacity"):
        assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-12, rtol=0)
