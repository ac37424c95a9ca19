import numpy as np
import pytest
from numpy.testing import assert_allclose

from qbm_qiskit import models
from qbm_qiskit.core import ProductState
from qbm_qiskit.methods.meanfield.expansion import Expansion
from qbm_qiskit.methods.meanfield.triangle_terms import Triangles, matsubara_rule

import slow

# Few enough triangles to be listed, where a complete graph takes the matrix route.
SPARSE = np.concatenate([models.chain(30), [[0, 2], [5, 7], [4, 7], [4, 6]]])


def truncations(m, edges, w):
    state = ProductState.with_magnetization(m)
    first = state.entropies.sum() + np.einsum("es,est,et", m[edges[:, 0]], w, m[edges[:, 1]])
    return first + np.array([0, *(Expansion(edges, w, len(m), k).at(state).value for k in (2, 3))])


@pytest.mark.parametrize("lengths", [(0.3, 0.6, 0.8, 0.5), (0, 0.5, 0.5, 1e-9)])
def test_halving_the_couplings_cuts_the_residual_4_8_and_16_times(lengths):
    model = models.random_generic([(0, 1), (1, 2), (0, 2), (2, 3)], seed=3)
    m = ProductState(model.h).direction * np.array(lengths)[:, None]
    large, small = (
        slow.legendre(m, model.edges, w) - truncations(m, model.edges, w)
        for w in (0.01 * model.w, 0.005 * model.w)
    )
    assert_allclose(large / small, [4, 8, 16], rtol=0.06)


def test_reference_values_of_g():
    for model, entry in slow.reference_models()[:2]:
        m, expected = np.array(entry["exact"]["magnetization"]), entry["G_at_exact_magnetization"]
        assert_allclose(
            truncations(m, model.edges, model.w), list(expected.values())[:3], atol=1e-9
        )


@pytest.mark.parametrize("graph", [models.complete(5), SPARSE], ids=["dense", "sparse"])
def test_derivatives_against_finite_differences(graph):
    model, rng = models.random_generic(graph, seed=1), np.random.default_rng(0)
    b = 2 * rng.normal(size=model.h.shape)
    b[1], b[2], b[3] = 0, 0.01 * b[2], -b[4]
    db, dw = 1e-5 * rng.normal(size=b.shape), 1e-5 * rng.normal(size=model.w.shape)

    def at(step):
        expansion = Expansion(model.edges, model.w + step * dw, len(b), 3)
        return expansion.at(ProductState(b + step * db), correlations=True)

    slope = np.vdot(at(0).reaction, ProductState(b).susceptibility(db)) + np.vdot(
        at(0).correlations, dw
    )
    assert (at(1).value - at(-1).value) / 2 == pytest.approx(slope, rel=1e-7)


def test_listed_triangles_agree_with_matrix_products():
    model = models.random_generic(models.complete(4), seed=2)
    assert Triangles(model.edges, 4).is_dense
    assert len(Triangles(model.edges, 40).corners) == 4
    dense = Expansion(model.edges, model.w, 4, 3).at(ProductState(model.h))
    listed = Expansion(model.edges, model.w, 40, 3).at(ProductState(np.tile(model.h, (10, 1))))
    assert_allclose(listed.reaction[:4], dense.reaction, atol=1e-13)


@pytest.mark.parametrize(("a", "count"), [(0.1, 4), (10, 12), (1000, 92)])
def test_the_frequency_rule_sums_coth(a, count):
    x, weights = matsubara_rule(count)
    assert 1 / a + np.sum(2 * weights * a / (a**2 + x**2)) == pytest.approx(
        1 / np.tanh(a), rel=1e-12
    )


def test_the_compiled_pass_agrees_with_numpy(monkeypatch):
    monkeypatch.setattr("qbm_qiskit.methods.meanfield.edge_kernels._EDGES_PER_TASK", 1000)
    model, rng = models.random_generic(models.complete(99), seed=0), np.random.default_rng(0)
    b = rng.normal(size=model.h.shape) * 10 ** rng.uniform(-2, 1.5, (99, 1))
    b[0], b[1], b[2], b[3] = 0, [0, 0, -1], [0, 0, 400], -b[4]
    expansion = Expansion(model.edges, model.w, 99, 2)
    compiled, plain = (expansion.at(ProductState(b), correlations) for correlations in (0, 1))
    for name in ("value", "entropy", "reaction", "steep_part"):
        assert_allclose(getattr(compiled, name), getattr(plain, name), rtol=1e-10, atol=1e-12)
