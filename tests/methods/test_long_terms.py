"""Terms on three or more qubits, in each method that takes them."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import SparseObservable, SparsePauliOp, Statevector, partial_trace
from qiskit.quantum_info import state_fidelity as fidelity
from qiskit_aer.noise import NoiseModel, ReadoutError
from qiskit_aer.primitives import SamplerV2

import qbm_qiskit as qq
from qbm_qiskit.cli import main
from qbm_qiskit.core import ProductState, model_at
from qbm_qiskit.methods.meanfield.expansion import LongExpansion

import slow


def with_interactions_scaled(model, factor):
    parameters = model.parameters
    parameters[model.h.size :] *= factor
    return model_at(model.layout, parameters)


def test_reference_values():
    entry = json.loads(slow.shared("reference/longer_terms.json").read_text())
    model = slow.from_terms(entry["hamiltonian"].items(), entry["beta"])
    for method in ("exact", "mean-field", "plefka2"):
        for name, value in entry[method].items():
            assert_allclose(getattr(qq.solve(model, method), name), value, atol=1e-6, rtol=0)


@pytest.mark.parametrize("method", [qq.Exact(), qq.Exact(algorithm="chebyshev"), "aer"])
@pytest.mark.parametrize("n", [4, 6])
def test_true_values_against_dense_matrices(method, n):
    H = slow.random_operator(n, 14, seed=n, weights=range(2, n + 1))
    truth = slow.Dense(H, 0.8)
    estimate = qq.solve(qq.QBM.from_hamiltonian(H, 0.8), method)
    for name in ("magnetization", "log_partition", "energy", "entropy"):
        assert_allclose(getattr(estimate, name), getattr(truth, name), atol=1e-8)
    for term in H:
        assert estimate.expectation(term) == pytest.approx(truth.mean(term.to_matrix()), abs=1e-8)


@pytest.mark.long
def test_typicality_with_strings_across_the_whole_register():
    model = qq.QBM.from_hamiltonian(slow.random_operator(12, 25, seed=0, weights=range(2, 13)))
    estimate = qq.solve(model, qq.Typicality(0.01))
    truth = qq.solve(model, "exact")
    errors = estimate.other_errors["long_correlations"]
    assert 0.5 < slow.rms((estimate.long_correlations - truth.long_correlations) / errors) < 1.6
    assert 0.6 < slow.rms((estimate.magnetization - truth.magnetization) / estimate.error) < 1.5


def test_typicality_keeps_no_symmetry_that_a_long_term_breaks():
    H = qq.models.xyz(qq.models.chain(8)).to_hamiltonian() + SparsePauliOp("IIIIIZZZ", -2)
    estimate = qq.solve(qq.QBM.from_hamiltonian(H, 0.5), "typicality")
    assert_allclose(estimate.magnetization, slow.Dense(H, 0.5).magnetization, atol=0.015)
    assert estimate.magnetization[0, 2] > 0.15


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("method", "gain"), [("mean-field", 4), ("plefka2", 8)])
def test_halving_the_terms_cuts_the_error_by_the_methods_order(method, gain, seed):
    model = qq.QBM.from_hamiltonian(slow.random_operator(5, 12, seed, weights=(2, 3, 4, 5)))
    models = [with_interactions_scaled(model, factor) for factor in (0.02, 0.01)]
    large, small = (
        slow.rms(qq.solve(each, method).magnetization, qq.solve(each, "exact").magnetization)
        for each in models
    )
    assert large / small == pytest.approx(gain, rel=0.06)


@pytest.mark.parametrize("strength", [1, 4, 40])
def test_g2_is_the_kubo_mori_variance_that_single_qubits_do_not_explain(strength):
    model = qq.QBM.from_hamiltonian(slow.random_operator(4, 10, seed=3, weights=(2, 3, 4)))
    b = strength * model.h
    if strength == 1:
        b[0] = 0
    free = model_at(model.layout, model.layout.join(b, 0))
    metric = qq.geometry.bkm_metric(free)
    c = model.parameters[12:]
    mixed = metric[:12, 12:] @ c
    expected = c @ metric[12:, 12:] @ c - mixed @ np.linalg.lstsq(metric[:12, :12], mixed)[0]
    assert LongExpansion(model).at(ProductState(b)).value == pytest.approx(expected / 2, rel=1e-8)


@pytest.mark.parametrize("method", [qq.MeanField(), qq.Plefka(), qq.Plefka(constrain="coupled")])
def test_means_are_the_derivatives_of_psi(method):
    model = qq.QBM.from_hamiltonian(slow.random_operator(5, 8, 1, (2, 3, 4), scale=0.2), 1.5)
    step = 1e-5 * np.random.default_rng(0).normal(size=len(model.layout))
    if method.name == "plefka2-coupled":
        step *= model.parameters != 0
    ahead, behind = (
        qq.solve(model_at(model.layout, model.parameters + sign * step), method).log_partition
        for sign in (1, -1)
    )
    e = qq.solve(model, method)
    slope = step @ model.layout.join(e.magnetization, e.correlations, e.long_correlations)
    assert (ahead - behind) / 2 == pytest.approx(slope, rel=1e-5)
    assert e.entropy == pytest.approx(e.log_partition + 1.5 * e.energy)


def test_mean_field_finds_an_order_that_no_small_push_leads_to():
    n = 600
    signs = np.random.default_rng(0).choice([-1, 1], n - 2)
    terms = [("ZZZ", [q, q + 1, q + 2], sign) for q, sign in enumerate(signs)]
    model = qq.QBM.from_hamiltonian(SparseObservable.from_sparse_list(terms, n), beta=5)
    assert qq.solve(model, "mean-field").energy == pytest.approx(2 - n, abs=0.01)


def test_a_cold_cluster_ising_chain_orders_with_no_domain_walls():
    m = qq.solve(slow.cluster_ising(1001, beta=3), "mean-field").magnetization
    x, _, z = m[1:-1].T
    b = 3 * np.column_stack([m[:-2, 2] * m[2:, 2] + 0.3, 0 * x, 0 * z])[1:-1]
    b[:, 2] = 3 * (m[:-4, 2] * m[1:-3, 0] + m[3:-1, 0] * m[4:, 2])
    a = np.linalg.norm(b, axis=1, keepdims=True)
    assert_allclose(m[2:-2], b * np.tanh(a) / a, atol=1e-8)
    assert (x[::2] > 0.9).all() and (np.abs(z[1::2]) > 0.9).all()


def test_autos_series_knows_its_error_past_exact_sizes_or_refuses():
    small = qq.solve(slow.cluster_ising(11, beta=0.2), "exact")
    estimate = qq.Auto(exact=False).solve(slow.cluster_ising(200, beta=0.2))
    assert estimate.details["chosen"] == "plefka2"
    gap = abs(estimate.magnetization[100, 0] - small.magnetization[5, 0])
    assert gap < estimate.error[100, 0] < 1e-2
    gap = abs(estimate.long_correlations[100] - small.long_correlations[4])
    assert gap < estimate.other_errors["long_correlations"][100] < 0.06
    with pytest.raises(qq.ConvergenceError, match="too strong"):
        qq.Auto(exact=False).solve(slow.cluster_ising(200, beta=3))


@pytest.mark.long
@pytest.mark.parametrize("route", ["simulated", "zne", "sampler"])
def test_measured_strings_are_corrected_for_an_uneven_readout(route):
    noise = NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[0.97, 0.03], [0.12, 0.88]]))
    options = {"backend": noise, "mitigation": "zne" if route == "zne" else "readout"}
    if route == "sampler":
        backend_options = {"backend_options": {"noise_model": noise}}
        options = {"sampler": SamplerV2(seed=1, options=backend_options)}
    model = qq.QBM.from_hamiltonian(slow.random_operator(4, 6, 0, (3, 4), scale=1))
    method = qq.Measured(layers=1, shots=8000, **options)
    estimate = method.solve(model)
    rho = method.plan(model).gibbs.density_matrix()
    terms = model.to_hamiltonian().paulis[-len(model.long_terms) :]
    gaps = estimate.long_correlations - [rho.expectation_value(term).real for term in terms]
    assert np.abs(gaps / estimate.other_errors["long_correlations"]).max() < 4
    assert np.abs(estimate.long_correlations).max() > 0.3


def test_light_cones_of_long_terms():
    model = slow.cluster_ising(9, beta=0.7)
    gibbs = qq.train_gibbs_circuit(model, 1, starts=1)
    energy = gibbs.density_matrix().expectation_value(model.to_hamiltonian()).real
    assert gibbs.log_partition == pytest.approx(gibbs.entropy - 0.7 * energy)
    assert gibbs.log_partition > qq.solve(model, "mean-field").log_partition


@pytest.mark.long
def test_the_gate_prepares_a_cluster_ising_state():
    model = slow.cluster_ising(4, beta=1)
    circuit = QuantumCircuit(8)
    circuit.append(qq.GibbsState(model), range(8))
    state = partial_trace(Statevector(transpile(circuit, basis_gates=["u", "cz"])), range(4, 8))
    assert fidelity(state, slow.Dense(model.to_hamiltonian(), 1).rho) >= 0.99


@pytest.mark.parametrize("job", [qq.Measured().solve, qq.GibbsState, qq.train_gibbs_circuit])
def test_circuits_refuse_long_terms_past_10_qubits(job):
    with pytest.raises(qq.UnsupportedError, match="over 10 qubits"):
        job(slow.cluster_ising(11, beta=1))


@pytest.mark.long
def test_a_molecule_from_the_command_line(capsys):
    path = slow.shared("data/hydrogen/h002_chain_000_75.json")
    arguments = ["compare", str(path), "--key", "jordan_wigner_hamiltonian", "--beta", "2"]
    assert main([*arguments, "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["methods"]
    assert rows["aer"]["rms_error"] < 1e-8
    assert rows["plefka2"]["rms_error"] < rows["mean-field"]["rms_error"]
    assert rows["plefka3"]["reason"].startswith("plefka3 takes terms on at most two qubits")
