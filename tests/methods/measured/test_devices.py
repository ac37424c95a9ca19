"""Placing circuits on devices, and simulating their noise."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import DensityMatrix
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeBoston, FakeManilaV2, FakeTorino

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.methods.measured.hardware import Device, Noise, place
from qbm_qiskit.methods.measured.preparation import bond_strengths, strongest_paths
from qbm_qiskit.methods.measured.simulation.channels import Wiring
from qbm_qiskit.methods.measured.simulation.network import Network
from qbm_qiskit.methods.measured.templates import parameter_places

import slow

CHAIN = models.random_generic(models.chain(3), beta=0.5, seed=4)


def ecr_line(error):
    pairs = [(1, 0), (1, 2), (3, 2)]
    backend = GenericBackendV2(4, ["ecr", "rz", "sx", "x"], coupling_map=pairs, seed=0)
    for properties in backend.target["ecr"].values():
        properties.error = error
    return backend


@pytest.mark.long
@pytest.mark.parametrize(
    "backend",
    [FakeManilaV2(), ecr_line(1e-5), ecr_line(0.1), ecr_line(1)],
    ids=["manila", "relaxing", "depolarising", "dead"],
)
def test_calibrated_noise_is_aers(backend):
    if isinstance(backend, FakeManilaV2):
        aers = Noise(NoiseModel.from_backend_properties(backend.properties()))
    else:
        aers = Noise(NoiseModel.from_backend(backend))
    ours = Device(backend).noise
    for gate in backend.target.keys() & {"cx", "ecr", "rz", "sx", "x"}:
        for qubits in backend.target[gate]:
            assert_allclose(ours.after(gate, qubits), aers.after(gate, qubits), atol=1e-9)
    assert_allclose(ours.readout(2), aers.readout(2))


@pytest.mark.parametrize("backend", [FakeManilaV2(), ecr_line(0.1)], ids=["manila", "ecr"])
@pytest.mark.parametrize("preparation", ["typical", "unitary"])
def test_the_contraction_is_aers_density_matrix(backend, preparation):
    model = models.random_generic(models.chain(4), seed=1)
    plan = qq.Measured(backend, layers=1, preparation=preparation, shots=100).plan(model)
    circuit, angles, _ = plan.pubs[0]
    wiring = Wiring(circuit)
    noise = Device(backend).noise
    cone = wiring.cone(np.array([1, 3]))
    chances = Network(
        cone, noise, dict(zip(parameter_places(circuit), angles[7], strict=True))
    ).chances()

    bound = circuit.assign_parameters(angles[7])
    backend.run(bound, shots=1).result()  # Leaves the backend's own noise model in its options.
    bound.remove_final_measurements()
    bound.save_density_matrix(cone.read[::-1])
    simulator = AerSimulator(method="density_matrix", noise_model=backend.options.noise_model)
    state = DensityMatrix(simulator.run(bound).result().data()["density_matrix"])
    confusion = np.kron(*map(Device(backend).noise.readout, cone.read))
    assert_allclose(chances.ravel(), state.probabilities() @ confusion, atol=1e-8)


def test_asymmetric_readout_is_the_same_before_and_after_a_run():
    backend = FakeManilaV2()
    model = qq.QBM([[0, 0, 0.0]], [], [])
    method = qq.Measured(backend, mitigation=None, initial_layout=[0], shots=100_000)
    before = method.solve(model).magnetization
    backend.run(method.plan(model).templates.circuits[0].assign_parameters([0, 0])).result()
    assert_array_equal(method.solve(model).magnetization, before)
    assert_allclose(before, 0.0548 - 0.0158, atol=0.012)


@pytest.mark.long
def test_the_noise_model_of_a_directed_line_is_as_noisy_as_its_backend():
    backend = ecr_line(0.2)
    on_backend, on_noise, on_sampler = (
        qq.Measured(layers=1, mitigation=None, shots=4000, **where).solve(CHAIN)
        for where in (
            {"backend": backend},
            {"backend": NoiseModel.from_backend(backend)},
            {"sampler": SamplerV2.from_backend(backend, seed=0)},
        )
    )
    ideal = slow.rms(on_backend.noiseless_magnetization)
    for estimate in (on_backend, on_noise, on_sampler):
        assert slow.rms(estimate.magnetization) < 0.7 * ideal
        assert_allclose(estimate.magnetization, on_backend.magnetization, atol=0.05)


@pytest.mark.long
def test_no_gate_lies_on_a_dead_coupler():
    backend = FakeTorino()
    model = models.transverse_ising(models.chain(100), 1, 1, 0.3, beta=0.5)
    circuit = qq.Measured(backend, preparation="typical", layers=1, shots=10).plan(model).pubs[0][0]
    pairs = {tuple(circuit.find_bit(q).index for q in g.qubits) for g in circuit if g.name == "cz"}
    assert len(pairs) > 85
    assert max(backend.target["cz"][pair].error for pair in pairs) < 0.5


@pytest.mark.long
@pytest.mark.parametrize("graph", [models.heavy_hex(2, 2), [(0, 1), (1, 2), (1, 3), (3, 4)]])
def test_a_graph_that_fits_gets_a_good_coupler_for_every_edge(graph):
    shuffled = np.random.default_rng(0).permutation(np.max(graph) + 1)[np.array(graph)]
    model = models.transverse_ising(shuffled)
    backend = FakeBoston()
    bonds = bond_strengths(model)
    layout = np.array(place(Device(backend), bonds, strongest_paths(bonds, model.num_qubits)))
    errors = [backend.target["cz"][tuple(pair)].error for pair in layout[model.edges].tolist()]
    assert np.mean(errors) < np.median([p.error for p in backend.target["cz"].values()]) * 1.3


def test_the_layout_of_a_graph_that_does_not_fit_is_the_best_of_all():
    backend = GenericBackendV2(6, coupling_map=models.lattice(2, 3).tolist(), seed=3)
    device = Device(backend)
    bonds = bond_strengths(models.random_generic(models.complete(4), seed=0))

    def loss(layout):
        total = sum(0.2 * device.readout_error(q) + 8 * device.rotation_error(q) for q in layout)
        for (i, j), strength in bonds.items():
            error = device.couplers.get((layout[i], layout[j]), np.inf)
            total += min(4 * error, strength / max(bonds.values()))
        return total

    best = min(map(loss, permutations(range(6), 4)))
    assert loss(place(device, bonds, strongest_paths(bonds, 4))) == pytest.approx(best)
