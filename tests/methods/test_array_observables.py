"""Correlations, structure factors and reduced states, against dense matrices and closed forms."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.quantum_info import DensityMatrix, SparsePauliOp
from qiskit_aer.noise import NoiseModel

import qbm_qiskit as qq
from qbm_qiskit import models

import slow

N = 6
RING = models.chain(N, periodic=True)
POSITIONS = np.indices((2, 3)).reshape(2, -1).T
WAVEVECTORS = np.array([[0, 0], [np.pi, 0], [0.3, -2], [np.pi, np.pi]])
WANTED = {
    "zz": qq.Correlations(),
    "xy": qq.Correlations("XY"),
    "S": qq.StructureFactor(POSITIONS, WAVEVECTORS, "X"),
    "rho": qq.ReducedState([4, 0, 3]),
}
DIAGONAL = {"zz": qq.Correlations(), "S": qq.StructureFactor(POSITIONS, WAVEVECTORS)}
MODELS = {
    "generic": models.random_generic(RING, beta=0.8, seed=0),
    "long terms": qq.QBM.from_hamiltonian(slow.random_operator(N, 10, seed=0), 1.2),
    "parts": models.random_generic([(0, 4), (1, 2), (2, 5)], beta=1.5, seed=1),
    "antiferromagnet": models.xyz(RING, -1, -1, -1, beta=2),
    "Ising": models.transverse_ising(RING, 1, 0.8, 0.1, beta=1.5),
    "classical": models.transverse_ising(models.lattice(2, 3), -0.6, 0, 0.2),
}


def truth_of(model, observable):
    dense = slow.Dense(model.to_hamiltonian(), model.beta)
    n = model.num_qubits
    if isinstance(observable, qq.ReducedState):
        kept = [n - 1 - qubit for qubit in observable.qubits[::-1]]
        columns = [n + axis if axis in kept else axis for axis in range(n)]
        output = [*kept, *(n + axis for axis in kept)]
        reduced = np.einsum(dense.rho.reshape((2,) * 2 * n), [*range(n), *columns], output)
        return reduced.reshape(2 ** len(kept), -1)
    axes = observable.axes if isinstance(observable, qq.Correlations) else 2 * observable.axis
    first, second = ([slow.pauli(n, {q: "XYZ".index(axis)}) for q in range(n)] for axis in axes)
    pairs = np.array([[dense.mean(a @ b) for b in second] for a in first])
    if isinstance(observable, qq.Correlations):
        return pairs
    waves = np.exp(1j * observable.wavevectors @ observable.positions.T)
    return np.einsum("qi,ij,qj->q", waves, pairs, waves.conj()).real / n


def assert_covered(model, estimate, wanted, largest_error):
    for name, observable in wanted.items():
        error = estimate.other_errors["observables"][name]
        gap = np.abs(np.asarray(estimate.observables[name]) - truth_of(model, observable))
        assert error.shape == gap.shape
        assert np.isrealobj(error)
        assert (gap <= 5 * error + 1e-12).all(), name
        assert error.max() < largest_error, name


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("method", [qq.Auto(), qq.Exact(algorithm="chebyshev")])
def test_exact(name, method):
    assert_covered(MODELS[name], qq.solve(MODELS[name], method, WANTED), WANTED, 1e-6)


@pytest.mark.parametrize("name", ["generic", "long terms", "parts"])
@pytest.mark.parametrize("method", [qq.Typicality(0.01), qq.TensorNetwork(budget=3)])
def test_methods_for_larger_models(name, method):
    assert_covered(MODELS[name], qq.solve(MODELS[name], method, WANTED), WANTED, 0.05)


@pytest.mark.parametrize("name", ["antiferromagnet", "Ising", "classical"])
def test_monte_carlo_gives_the_strings_that_it_measures(name):
    method = qq.MonteCarlo(error=0.01)
    assert_covered(MODELS[name], qq.solve(MODELS[name], method, DIAGONAL), DIAGONAL, 0.1)


def test_monte_carlo_names_what_it_cannot_measure():
    with pytest.raises(qq.UnsupportedError, match="measure"):
        qq.solve(MODELS["Ising"], "monte-carlo", {"rho": WANTED["rho"]})


@pytest.mark.long
def test_measured_without_noise():
    model = models.random_generic(models.chain(3), beta=0.8, seed=0)
    wanted = {
        "xz": qq.Correlations("XZ"),
        "S": qq.StructureFactor(range(3), [0, 1, np.pi], "Y"),
        "rho": qq.ReducedState([2, 0]),
    }
    method = qq.Measured(NoiseModel(), preparation="unitary", shots=20_000)
    assert_covered(model, qq.solve(model, method, wanted), wanted, 0.03)


def test_a_long_classical_chain_in_closed_form():
    n, t = 60, np.tanh(0.9)
    model = models.transverse_ising(models.chain(n), 1, 0, beta=0.9)
    wanted = {"zz": qq.Correlations(), "rho": qq.ReducedState([50, 3])}
    found = qq.solve(model, observables=wanted).observables
    assert_allclose(found["zz"], t ** np.abs(np.subtract.outer(range(n), range(n))), atol=1e-10)
    assert_allclose(found["rho"].probabilities(), (1 + t**47 * np.array([1, -1, -1, 1])) / 4)


def test_a_reduced_state_follows_the_order_of_its_qubits():
    model = qq.QBM.from_hamiltonian(SparsePauliOp(["IIZ", "IYI", "ZII"], [-1, -1, 1]), 40)
    state = qq.solve(model, observables={0: qq.ReducedState([1, 2, 0])}).observables[0]
    assert state == DensityMatrix.from_label("01r")


@pytest.mark.long
@pytest.mark.parametrize("method", ["exact", "typicality", "tensor-network"])
def test_scans(method):
    model, betas = MODELS["generic"], [0.2, 0.5, 0.9]
    scan = qq.temperature_scan(model, betas, method, WANTED)
    for name, observable in WANTED.items():
        truth = [truth_of(model.with_beta(beta), observable) for beta in betas]
        assert_allclose(scan[name], truth, atol=0.02)
    assert_array_equal(scan["zz_0_3"], scan["zz"][:, 0, 3])
    assert_array_equal(scan["rho_1_2_im"], scan["rho"][:, 1, 2].imag)
    assert len(scan.plot(y="S").axes[0].containers) == len(betas)


def test_a_sweep_over_a_function(tmp_path):
    def ring(field, n):
        return models.transverse_ising(models.chain(n, periodic=True), 1, field, 0.2)

    wanted = {"zz": qq.Correlations(), "rho": qq.ReducedState([2, 0])}
    grid = {"n": [4, 5], "field": [0.5, 2]}
    table = qq.sweep(ring, grid, "exact", observables=wanted, out=tmp_path / "s.csv", workers=1)
    fitting = table.where(n=4)
    for name, observable in wanted.items():
        truth = [truth_of(ring(field, 4), observable) for field in grid["field"]]
        assert_allclose(fitting[name], truth, atol=1e-10)
        assert fitting.average()[f"{name}_error"].shape == np.shape(truth)
    assert "sweep each size alone" in table.rows[-1]["reason"]
    assert "zz_0_1" not in repr(table)


def test_results_are_saved_and_exported(tmp_path):
    estimate = qq.solve(MODELS["generic"], "exact", WANTED)
    qq.save(tmp_path / "estimate", estimate)
    loaded = qq.load(tmp_path / "estimate")
    assert isinstance(loaded.observables["rho"], DensityMatrix)
    for name in WANTED:
        assert_array_equal(loaded.observables[name], estimate.observables[name])
    np.testing.assert_equal(loaded.other_errors, estimate.other_errors)
    exported = json.loads(json.dumps(estimate.to_dict()))
    assert exported["observables"]["zz"] == estimate.observables["zz"].tolist()


@pytest.mark.long
def test_a_plan_keeps_its_observables(tmp_path):
    plan = qq.Measured(shots=100, preparation="unitary").plan(MODELS["Ising"], WANTED)
    qq.save(tmp_path / "plan", plan)
    assert_array_equal(qq.load(tmp_path / "plan").pubs[0][1], plan.pubs[0][1])


def test_a_structure_factor_is_a_curve_or_a_map():
    q = np.linspace(-np.pi, np.pi, 5)
    line = qq.StructureFactor(range(N), q)
    plane = qq.StructureFactor(POSITIONS, np.stack(np.meshgrid(q, q), axis=-1))
    found = qq.solve(MODELS["Ising"], "exact", {"line": line, "plane": plane}).observables
    assert_array_equal(line.plot(found["line"]).axes[0].lines[0].get_ydata(), found["line"])
    assert_array_equal(
        plane.plot(found["plane"]).axes[0].collections[0].get_array(), found["plane"]
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: qq.Correlations("Z"), "axes"),
        (lambda: qq.ReducedState([1, 1]), "twice"),
        (lambda: qq.ReducedState([]), "1 to 8"),
        (lambda: qq.ReducedState(range(10**12)), "1 to 8"),
        (lambda: qq.ReducedState([6]), "names qubit 6"),
        (lambda: qq.StructureFactor(range(5), [0]), "5 positions"),
        (lambda: qq.StructureFactor(POSITIONS, [[0, 0, 0]]), "like the positions"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ValueError, match=message):
        qq.solve(MODELS["Ising"], observables={"a": make()})
