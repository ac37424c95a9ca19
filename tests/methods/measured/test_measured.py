import pickle
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from qiskit_aer.primitives import SamplerV2

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.methods.measured.settings import edge_bases

import slow

ONE_QUBIT = slow.from_terms([("Z", -1)])
CHAIN = models.random_generic(models.chain(3), seed=4)


def noise(readout=(0, 0), one=0, two=0, entangler="cz"):
    model = NoiseModel()
    if any(readout):
        up, down = readout
        model.add_all_qubit_readout_error(ReadoutError([[1 - up, up], [down, 1 - down]]))
    if one:
        model.add_all_qubit_quantum_error(depolarizing_error(one, 1), ["sx", "x", "rz"])
    if two:
        model.add_all_qubit_quantum_error(depolarizing_error(two, 2), entangler)
    return model


def assert_unbiased(estimate, truth):
    assert (
        np.abs((estimate.magnetization - truth.magnetization) / estimate.standard_error).max() < 4.5
    )
    errors = estimate.other_standard_errors["correlations"]
    assert np.abs((estimate.correlations - truth.correlations) / errors).max(initial=0) < 4.5


@pytest.mark.long
def test_hydrogen_on_the_default_device():
    model = slow.hydrogen(6, 0.5)
    estimate = qq.solve(model, "measured")
    assert slow.rms(estimate.magnetization, slow.thermal(model).magnetization) < 0.012
    assert (estimate.standard_error <= estimate.error).all()


def test_readout_noise_is_applied_and_corrected():
    backend = AerSimulator(noise_model=noise(readout=(0.1, 0.1)))
    raw, corrected = (
        qq.Measured(backend, mitigation=m).solve(ONE_QUBIT) for m in (None, "readout")
    )
    assert raw.magnetization[0, 2] == pytest.approx(0.609, abs=0.02)
    assert corrected.magnetization[0, 2] == pytest.approx(0.7616, abs=0.025)


def test_a_readout_that_says_nothing_is_refused():
    with pytest.raises(qq.ConvergenceError, match="coin toss"):
        qq.Measured(noise(readout=(0.5, 0.5))).solve(ONE_QUBIT)


@pytest.mark.long
def test_gate_noise_cannot_be_slipped_past():
    assert (
        abs(qq.Measured(noise(one=0.5), mitigation=None).solve(ONE_QUBIT).magnetization[0, 2]) < 0.2
    )
    assert abs(qq.Measured(noise(one=0.5)).solve(ONE_QUBIT).magnetization[0, 2] - 0.76) > 0.3
    for entangler in ("cz", "cx", "ecr"):
        estimate = qq.Measured(noise(two=0.9, entangler=entangler), layers=1).solve(CHAIN)
        assert np.abs(estimate.magnetization).max() < 0.03
    line = AerSimulator(noise_model=noise(two=0.9), coupling_map=[[0, 1], [1, 2], [2, 3]])
    estimate = qq.Measured(line, layers=1, initial_layout=[3, 2, 1]).solve(CHAIN)
    assert np.abs(estimate.magnetization).max() < 0.03


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"light_cones": True},
        {"initial_layout": [4, 0, 2]},
        {
            "sampler": SamplerV2(
                seed=1, options={"backend_options": {"noise_model": noise((0.03, 0.12))}}
            )
        },
    ],
    ids=["whole", "cones", "layout", "sampler"],
)
def test_every_route_measures_the_trained_state(options):
    backend = None if "sampler" in options else noise(readout=(0.03, 0.12))
    method = qq.Measured(backend, layers=1, shots=8000, **options)
    assert_unbiased(method.solve(CHAIN), method.plan(CHAIN).gibbs)


@pytest.mark.long
def test_cones_agree_with_the_whole_simulation_under_noise_and_swaps():
    model = models.random_generic(models.chain(5), seed=0)
    backend = GenericBackendV2(7, coupling_map=[(q, q + 1) for q in range(6)], seed=1)
    options = {"layers": 1, "initial_layout": [0, 1, 3, 4, 6], "shots": 30_000}
    whole, cones = (
        qq.Measured(backend, light_cones=c, **options).solve(model) for c in (False, True)
    )
    assert_allclose(cones.magnetization, whole.magnetization, atol=0.02)
    assert_allclose(cones.correlations, whole.correlations, atol=0.035)
    assert slow.rms(whole.magnetization, whole.noiseless_magnetization) < 0.04
    assert whole.shots.outcomes.shape == whole.shots.bases.shape == (9, 30_000, 5)
    assert "outcomes" not in cones.details


@pytest.mark.long
def test_error_bars_match_the_spread_over_seeds():
    # A poor readout makes the calibration count.
    fields, scores = np.linspace(0.1, 2, 8), []
    model = models.transverse_ising([], [], 0, fields, num_qubits=8)
    for seed in range(8):
        estimate = qq.Measured(noise((0.1, 0.25)), layers=0, shots=3000, seed=seed).solve(model)
        gaps = estimate.magnetization[:, 2] - np.tanh(fields)
        scores.append(gaps / estimate.standard_error[:, 2])
    assert 0.8 < slow.rms(scores) < 1.25


@pytest.mark.long
def test_zero_noise_extrapolation_removes_most_of_the_bias():
    biases = []
    for mitigation in ("readout", "zne"):
        estimate = qq.Measured(
            noise(one=0.002, two=0.02), layers=1, mitigation=mitigation, shots=50_000
        ).solve(CHAIN)
        biases.append(slow.rms(estimate.magnetization, estimate.noiseless_magnetization))
    assert biases[1] < biases[0] / 2.5


@pytest.mark.long
def test_a_noisier_device_gets_a_shallower_circuit():
    model = models.transverse_ising(models.chain(4), 1, 1, 0.3, beta=0.5)
    quiet, noisy = (
        qq.Measured(noise(two=p), preparation="unitary").plan(model).gibbs.layers
        for p in (1e-5, 0.2)
    )
    assert noisy == 0 < 2 <= quiet


def test_bad_qubits_are_avoided():
    from qiskit.transpiler import InstructionProperties

    backend = GenericBackendV2(
        7, ["cz", "rz", "sx", "x"], coupling_map=[(q, q + 1) for q in range(6)], seed=1
    )
    for pair in ((1, 2), (5, 6)):
        backend.target.update_instruction_properties("cz", pair, InstructionProperties(1e-7, 0.5))
    qubits = (
        qq.Measured(backend, layers=1)
        .plan(models.xyz([(0, 2), (2, 1), (1, 3)]))
        .templates.initial_qubits
    )
    assert qubits in ([2, 4, 3, 5], [5, 3, 4, 2])


@pytest.mark.long
def test_a_job_can_be_analysed_later():
    plan = qq.Measured(layers=1, shots=2000).plan(CHAIN)
    result = SamplerV2(seed=0).run(plan.pubs).result()
    assert_unbiased(pickle.loads(pickle.dumps(plan)).analyze(result), plan.gibbs)
    with pytest.raises(ValueError, match="not of this plan"):
        qq.Measured(layers=0, shots=500).plan(CHAIN).analyze(result)


def test_an_unknown_backend_is_really_called():
    class Counting(GenericBackendV2):
        runs = 0

        def run(self, circuits, **options):
            self.runs += 1
            return super().run(circuits, **options)

    backend = Counting(2, seed=0)
    estimate = qq.Measured(backend, shots=2000).solve(ONE_QUBIT)
    assert backend.runs > 0
    assert estimate.magnetization[0, 2] == pytest.approx(0.76, abs=0.06)


@pytest.mark.long
def test_is_seeded():
    first, again, other = (
        qq.Measured(seed=s, shots=500, layers=1).solve(CHAIN).magnetization for s in (1, 1, 2)
    )
    assert_array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("graph", "settings"),
    [(models.lattice(5, 5, periodic=True), 9), (models.complete(4), 9), (models.complete(6), 27)],
)
def test_each_edge_sees_every_pair_of_axes(graph, settings):
    bases = edge_bases(graph, graph.max() + 1)
    assert len(bases) == settings
    for edge in graph:
        assert set(map(tuple, bases[:, edge].tolist())) == set(product(range(3), repeat=2))


def test_refusals():
    with pytest.raises(qq.TooLargeError, match="only 2"):
        qq.Measured(GenericBackendV2(2)).solve(CHAIN)
    with pytest.raises(qq.TooLargeError, match="light cone"):
        qq.Measured(layers=6).solve(models.xyz(models.chain(30)))
    with pytest.raises(ValueError, match="initial_layout has 2"):
        qq.Measured(initial_layout=[0, 1]).solve(CHAIN)
    with pytest.raises(TypeError, match="BackendV2"):
        qq.Measured("torino")
