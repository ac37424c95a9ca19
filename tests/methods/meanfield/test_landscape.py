from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.core import ProductState
from qbm_qiskit.methods.meanfield.ascent import _History
from qbm_qiskit.methods.meanfield.landscape import Landscape


@pytest.mark.parametrize("kept", [1.0, 0.4], ids=["full", "sparse"])
@pytest.mark.parametrize(("n", "reach"), [(5, 2), (40, 1), (40, 15), (150_000, 2)])
def test_every_storage_gives_the_fields_of_the_neighbours(n, reach, kept):
    rng = np.random.default_rng(0)
    edges = np.concatenate([np.add.outer(np.arange(n - k - 2), [0, k + 1]) for k in range(reach)])
    w = rng.normal(size=(len(edges), 3, 3)) * (rng.random((len(edges), 3, 3)) < kept)
    m, expected = rng.normal(size=(n, 3)), np.zeros((n, 3))
    np.add.at(expected, edges[:, 0], np.einsum("est,et->es", w, m[edges[:, 1]]))
    np.add.at(expected, edges[:, 1], np.einsum("est,es->et", w, m[edges[:, 0]]))
    assert_allclose(Landscape(qq.QBM(m, edges, w)).pair_fields(m), expected, atol=1e-13)


def test_a_large_state_is_the_same_in_every_piece():
    b, change = np.random.default_rng(0).normal(size=(2, 150_000, 3))
    state, a = ProductState(b), np.linalg.norm(b, axis=1)
    assert_allclose(state.m, b * (np.tanh(a) / a)[:, None])
    assert_allclose(state.entropies, np.log(2 * np.cosh(a)) - a * np.tanh(a), atol=1e-13)
    slope = (ProductState(b + 1e-5 * change).m - ProductState(b - 1e-5 * change).m) / 2e-5
    assert_allclose(state.susceptibility(change), slope, atol=1e-7)


def test_the_history_gives_the_bfgs_step_of_its_last_twelve_rows():
    landscape = Landscape(models.random_generic(models.complete(5), beta=0.2, seed=0))
    points = [landscape.at(b) for b in np.random.default_rng(0).normal(0, 0.3, (17, 5, 3))]
    history, last = _History(15), points[-1]
    for k in range(16):
        history.add(points[k], points[k + 1])
    units = np.eye(15).reshape(15, 5, 3)
    # The inverse Hessian takes a residual to a step in m, and its twin takes it to one in b.
    to_m, to_b = np.array([last.state.susceptibility(unit).ravel() for unit in units]), np.eye(15)
    for before, after in pairwise(points[4:]):
        s, y = (after.state.m - before.state.m).ravel(), (before.residual - after.residual).ravel()
        projector = np.eye(15) - np.outer(y, s) / (s @ y)
        weights = (s - y @ to_m @ projector) / (s @ y)
        to_b = to_b @ projector + np.outer((after.state.b - before.state.b).ravel(), weights)
        to_m = to_m @ projector + np.outer(s, weights)
    assert_allclose(history.direction(landscape, last).ravel(), to_b @ last.residual.ravel())
