"""What every method has to get right: hard inputs, and seeded properties."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import qbm_qiskit as qq
from qbm_qiskit.methods import METHOD_NAMES

import slow

DETERMINISTIC = [
    qq.Exact(),
    qq.AerDensityMatrix(),
    qq.MeanField(),
    qq.Plefka(2),
    qq.Plefka(3),
    qq.Clusters(3),
    qq.LinkedClusters(3),
    qq.BlockClusters(),
    qq.Auto(),
]
SAMPLED = [qq.Typicality(), qq.MonteCarlo(error=0.01), qq.Measured(shots=10_000)]
deterministic = pytest.mark.parametrize("method", DETERMINISTIC, ids=lambda method: method.name)

ALL = [*DETERMINISTIC, qq.TensorNetwork(error=1e-9, budget=2), qq.Cavity(), *SAMPLED]
every = pytest.mark.parametrize("method", ALL, ids=lambda method: method.name)

LN2 = np.log(2)
HARD_INPUTS = {
    "overflow": ([("Z", -800), ("X", -600)], 1, [[0.6, 0, 0.8]], 1000),
    "qubit order": ([("IZ", -1)], 1, [[0, 0, np.tanh(1)], [0, 0, 0]], np.log(4 * np.cosh(1))),
    "sign of Y": ([("YI", 1)], 1, [[0, 0, 0], [0, -np.tanh(1), 0]], np.log(4 * np.cosh(1))),
    "repeats": ([("Z", -0.3), ("Z", -0.4)], 1, [[0, 0, np.tanh(0.7)]], np.log(2 * np.cosh(0.7))),
    "no terms": ([("Z", 0)], 1, [[0, 0, 0]], LN2),
    "beta 0": ([("XYI", 3), ("IZZ", 1), ("ZIX", 1)], 0, np.zeros((3, 3)), 3 * LN2),
    "constant": ([("I", -1000), ("Z", -0.5)], 1, [[0, 0, np.tanh(0.5)]], 1000.8132616875),
    "units": ([("Z", -5e-21)], 1e20, [[0, 0, np.tanh(0.5)]], 0.8132616875),
    "cold edge": ([("ZZ", -900), ("IZ", -700)], 1, [[0, 0, 1], [0, 0, 1]], 1600),
}


@every
@pytest.mark.parametrize("case", HARD_INPUTS)
def test_hard_inputs(method, case):
    terms, beta, m, psi = HARD_INPUTS[case]
    estimate = qq.solve(slow.from_terms(terms, beta), method)
    tolerance = 1e-9 if estimate.standard_error is None else 0.04
    assert_allclose(estimate.magnetization, m, atol=tolerance)
    assert estimate.log_partition == pytest.approx(
        psi, abs=tolerance * max(1, sum(abs(beta * c) for _, c in terms))
    )
    assert np.isfinite(estimate.energy)
    assert estimate.method == method.name


@every
def test_a_symmetry_that_mean_field_breaks(method):
    model = slow.from_terms([("ZZ", 2), ("ZI", -0.1), ("IZ", -0.1)])
    if isinstance(method, qq.Plefka):
        with pytest.raises(qq.ConvergenceError, match="too cold"):
            qq.solve(model, method)
        return
    estimate = qq.solve(model, method)
    z = np.sort(estimate.magnetization[:, 2])
    if isinstance(method, qq.MeanField):
        assert_allclose(z, [-0.94963, 0.96397], atol=1e-5)
    elif isinstance(method, qq.Cavity):
        assert (np.abs(z - 0.00362) < np.minimum(estimate.error[:, 2], 0.03)).all()
    else:
        assert_allclose(z, 0.00362, atol=1e-5 if estimate.standard_error is None else 0.03)


@deterministic
def test_no_couplings_is_exact(method):
    h = np.random.default_rng(0).normal(size=(4, 3)) * [[0], [1e-7], [1], [30]]
    model = qq.QBM(h, qq.models.complete(4), np.zeros((6, 3, 3)), offset=0.3)
    slow.assert_same(qq.solve(model, method), slow.thermal(model), 1e-10)


@deterministic
@pytest.mark.parametrize("seed", range(2))
def test_relabelling_and_rotating_qubits_moves_the_answer_with_them(method, seed):
    model = qq.models.random_generic([(0, 1), (1, 2), (0, 2), (2, 3), (3, 4)], beta=0.4, seed=seed)
    label = np.random.default_rng(seed).permutation(5)
    turn, (i, j) = Rotation.random(5, random_state=seed).as_matrix(), model.edges.T

    def moved(sites, pairs):
        sites = np.einsum("ist,it->is", turn, sites)[np.argsort(label)]
        return qq.QBM(sites, label[model.edges], turn[i] @ pairs @ turn[j].swapaxes(1, 2))

    before, after = qq.solve(model, method), qq.solve(moved(model.h, model.w), method)
    expected = moved(before.magnetization, before.correlations)
    assert_allclose(after.magnetization, expected.h, atol=1e-8)
    assert_allclose(after.correlations, expected.w, atol=1e-8)
    assert after.log_partition == pytest.approx(before.log_partition, abs=1e-8)


@deterministic
def test_expectations_are_the_derivatives_of_psi(method):
    model = qq.models.random_generic(qq.models.complete(3), beta=0.5, seed=5)
    rng, estimate = np.random.default_rng(0), qq.solve(model, method)
    dh, dw = 1e-4 * rng.normal(size=(2, 3, 3, 3))
    ahead, behind = (
        qq.solve(qq.QBM(model.h + s * dh[0], model.edges, model.w + s * dw), method).log_partition
        for s in (1, -1)
    )
    slope = np.vdot(dh[0], estimate.magnetization) + np.vdot(dw, estimate.correlations)
    assert (ahead - behind) / 2 == pytest.approx(slope, rel=1e-4)
    assert estimate.entropy == pytest.approx(estimate.log_partition + 0.5 * estimate.energy)


@every
def test_an_operator_in_place_of_a_model_is_explained(method):
    with pytest.raises(TypeError, match="from_hamiltonian"):
        method.solve(qq.models.xyz([(0, 1)]).to_hamiltonian())


def test_no_registered_method_escapes_this_file():
    names = {method.name for method in (*ALL, qq.GibbsSampler())}
    assert names == set(METHOD_NAMES)


@pytest.mark.parametrize("case", HARD_INPUTS)
def test_hard_inputs_for_the_classical_sampler(case):
    terms, beta, m, _ = HARD_INPUTS[case]
    model = slow.from_terms(terms, beta)
    if case in ("overflow", "sign of Y"):
        with pytest.raises(qq.UnsupportedError, match="X or Y"):
            qq.solve(model, "gibbs")
    else:
        assert_allclose(qq.solve(model, "gibbs").magnetization, m, atol=0.03)


@pytest.mark.parametrize("method", METHOD_NAMES)
def test_a_longer_term_is_never_dropped(method):
    model = slow.from_terms([("ZZZ", -1), ("ZII", -0.5), ("IZI", -0.5)])
    try:
        estimate = qq.solve(model, method)
    except qq.UnsupportedError as error:
        assert "Exact" in str(error) or "Plefka" in str(error)
        return
    rough = {"mean-field": 0.6, "plefka2": 0.15, "measured": 0.03}
    assert estimate.magnetization[0, 2] > 0.05
    assert estimate.magnetization[0, 2] == pytest.approx(0.162640, abs=rough.get(method, 1e-6))


CHAIN_COUPLINGS, CHAIN_FIELDS = np.random.default_rng(0).uniform(0.5, 1.5, (2, 60))


@pytest.mark.long
@pytest.mark.parametrize(
    ("method", "n", "transverse", "accuracy"),
    [
        (qq.Typicality(), 14, 1, 5e-3),
        (qq.Auto(), 60, 1, 1e-3),
        (qq.Auto(exact=False), 60, 0, 1e-3),
        (qq.GibbsSampler(sweeps=300), 60, 0, 0.03),
        (qq.Clusters(), 60, 1, 1e-4),
        (qq.LinkedClusters(), 60, 1, 5e-3),
        (qq.Plefka(2), 60, 1, 0.02),
        (qq.Plefka(3), 60, 1, 0.01),
        (qq.MeanField(), 60, 1, 0.05),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_a_chain_that_exact_is_not_called_for(method, n, transverse, accuracy, monkeypatch):
    monkeypatch.setattr(qq.Exact, "results", None)
    couplings = CHAIN_COUPLINGS[1:n]
    fields = transverse * CHAIN_FIELDS[:n]
    model = qq.models.transverse_ising(qq.models.chain(n), couplings, fields, beta=0.3)
    x, zz, _ = slow.free_fermions(couplings, fields, 0.3)
    estimate = qq.solve(model, method)
    gap = slow.rms(estimate.magnetization, np.outer(x, [1, 0, 0]))
    assert gap < accuracy
    if estimate.error is not None:
        assert gap < 3 * slow.rms(estimate.error)
        pair_errors = estimate.other_errors["correlations"][:, 2, 2]
        assert slow.rms(estimate.correlations[:, 2, 2], zz) < 3 * slow.rms(pair_errors)
