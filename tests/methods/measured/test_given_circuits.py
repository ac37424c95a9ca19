"""A user's own circuits, and the bath."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.random import random_circuit
from qiskit.primitives import StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import DensityMatrix, Pauli
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.methods.measured.templates import measured_qubits
from qbm_qiskit.studies.sweeps.identity import fingerprint

import slow

PAIR = models.random_generic(models.chain(2), beta=0.5, seed=1)
CHAIN = models.transverse_ising(models.chain(3), 1, 1, 0.3, beta=0.5)


def with_resets(seed, width=4, rounds=2):
    circuit = random_circuit(width, 2, 2, seed=seed)
    for number in range(rounds):
        circuit.reset(width - 1)
        circuit.compose(random_circuit(width, 2, 2, seed=100 * seed + number), inplace=True)
    return circuit


def spins(circuits, n):
    states = [DensityMatrix(circuit) for circuit in circuits]
    values = [
        [[state.expectation_value(Pauli(a), [q]).real for a in "XYZ"] for q in range(n)]
        for state in states
    ]
    return np.mean(values, axis=0)


@pytest.mark.long
@pytest.mark.parametrize("route", [{}, {"light_cones": True}, {"sampler": SamplerV2(seed=0)}])
@pytest.mark.parametrize(
    "circuits",
    [[with_resets(1)], [with_resets(2), with_resets(3, 3), with_resets(4, 2)]],
    ids=["one", "mixed"],
)
def test_the_first_qubits_of_the_circuits_are_measured(circuits, route):
    method = qq.Measured(NoiseModel(), preparation=circuits, shots=1500, **route)
    estimate = method.solve(PAIR)
    assert_allclose(estimate.noiseless_magnetization, spins(circuits, 2), atol=1e-6)
    assert (abs(estimate.magnetization - spins(circuits, 2)) < 4.5 * estimate.standard_error).all()
    assert estimate.standard_error.max() < 0.018
    assert estimate.energy == pytest.approx(
        slow.thermal(PAIR).energy, abs=3 * estimate.other_errors["energy"]
    )
    assert (estimate.log_partition, estimate.entropy) == (None, None)


def test_a_deep_circuit_under_device_noise_agrees_with_aer():
    circuit = with_resets(5, 3, rounds=30)
    options = {"preparation": circuit, "mitigation": None, "shots": 4000}
    backend = FakeManilaV2()
    simulated = qq.Measured(backend, **options).solve(PAIR)
    run = qq.Measured(backend, **options).plan(PAIR).run(backend, seed=0)
    noise = np.hypot(simulated.standard_error, run.standard_error)
    assert (abs(simulated.magnetization - run.magnetization) < 4 * noise).all()
    assert slow.rms(run.magnetization, run.noiseless_magnetization) > 3 * noise.max()


def test_circuits_that_are_routed_differently_are_read_from_the_calibrated_qubits():
    noise = NoiseModel()
    for qubit in range(4):
        flip = 0.08 * qubit
        noise.add_readout_error(ReadoutError([[1 - flip, flip], [0, 1]]), [qubit])
        if qubit:
            noise.add_quantum_error(depolarizing_error(1e-9, 2), "cz", [qubit - 1, qubit])
    circuits = [QuantumCircuit(4) for _ in range(3)]
    for far, circuit in enumerate(circuits, 1):
        circuit.ry(0.4 * far, 0)
        circuit.cx(0, far)
        circuit.cx(3, 1)
    method = qq.Measured(noise, preparation=circuits, initial_layout=[0, 1, 2, 3])
    assert len({tuple(measured_qubits(c)) for c in method.plan(CHAIN).templates.circuits}) == 1
    assert_allclose(method.solve(CHAIN).magnetization, spins(circuits, 3), atol=0.025)


def test_a_purification_scores_well_and_its_plan_can_be_saved(tmp_path):
    circuit = QuantumCircuit(4)
    circuit.append(qq.GibbsState(PAIR, layers=1), range(4))
    method = qq.Measured(GenericBackendV2(5, seed=0), preparation=circuit, shots=3000)
    circuit.x(0)  # The method has its own copy.
    assert qq.compare(PAIR, ["exact", method])["measured"].rms_error < 0.03
    plan = method.plan(PAIR)
    qq.save(tmp_path / "plan", plan)
    result = SamplerV2(seed=0).run(plan.pubs).result()
    assert_array_equal(qq.load(tmp_path / "plan").analyze(result).error, plan.analyze(result).error)
    other = qq.Measured(GenericBackendV2(5, seed=0), preparation=circuit, shots=3000).plan(PAIR)
    with pytest.raises(ValueError, match="not of this plan"):
        other.analyze(result)


def test_a_sweep_tells_circuits_apart_by_their_gates():
    first, again, other = (qq.Measured(preparation=with_resets(seed)) for seed in (1, 1, 2))
    assert fingerprint(first) == fingerprint(again) != fingerprint(other)


def test_what_is_no_preparation_is_named():
    measuring = QuantumCircuit(2)
    measuring.measure_all()
    unbound = QuantumCircuit(2)
    unbound.rx(Parameter("t"), 0)
    moved = transpile(QuantumCircuit(2), FakeManilaV2(), initial_layout=[3, 1])
    for given, cause in [
        (measuring, "holds measure"),
        (unbound, "parameter t"),
        ([], "empty"),
        (moved, "transpiled"),
    ]:
        with pytest.raises(ValueError, match=cause):
            qq.Measured(preparation=given)
    with pytest.raises(TypeError, match="not int"):
        qq.Measured(preparation=[1])
    with pytest.raises(ValueError, match="has 1 qubits and the model 2"):
        qq.Measured(preparation=QuantumCircuit(1)).solve(PAIR)
    with pytest.raises(qq.UnsupportedError, match="same outcome of each reset"):
        qq.Measured(sampler=StatevectorSampler(), preparation=with_resets(1)).solve(PAIR)
    with pytest.raises(ValueError, match="layers"):
        qq.Measured(preparation=QuantumCircuit(2), layers=1)


def device(error):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(4 / 3 * error, 2), "cz")
    return noise


@pytest.mark.parametrize(
    ("error", "most"), [pytest.param(0, 0.02, marks=pytest.mark.long), (1e-3, 0.05)]
)
def test_the_bath_cools_a_chain_that_is_never_solved(error, most, monkeypatch):
    monkeypatch.setattr(qq.Auto, "results", None)
    estimate = qq.Measured(device(error), preparation="bath", classical_budget=0).solve(CHAIN)
    assert_allclose(estimate.noiseless_magnetization, slow.thermal(CHAIN).magnetization, atol=most)
    assert slow.rms(estimate.magnetization, slow.thermal(CHAIN).magnetization) < most
    assert_allclose(
        estimate.correlations[:, 2, 2], slow.thermal(CHAIN).correlations[:, 2, 2], atol=0.1
    )


@pytest.mark.long
def test_a_noisier_device_gets_a_shorter_bath():
    quiet, noisy = (qq.Measured(device(p), preparation="bath").plan(PAIR) for p in (1e-4, 1e-2))
    assert quiet.two_qubit_gates > 3 * noisy.two_qubit_gates


@pytest.mark.long
@pytest.mark.parametrize(
    "model",
    [PAIR, slow.from_terms([("XZY", -1), ("IIZ", 0.4)], beta=0.5), CHAIN.with_beta(0)],
    ids=["generic", "long", "infinitely hot"],
)
def test_the_bath_takes_any_terms(model):
    estimate = qq.Measured(device(2e-4), preparation="bath").solve(model)
    assert estimate.energy == pytest.approx(qq.solve(model).energy, abs=0.12)
