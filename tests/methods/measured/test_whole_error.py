"""A measurement's errors reach the truth, and its choices count what was asked for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.quantum_info import SparsePauliOp, Statevector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeBoston, FakeManilaV2

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.core import Symmetries
from qbm_qiskit.methods.measured.preparation import ShallowCircuits, bond_strengths

import released_0_2_0
import slow

CHAIN = models.transverse_ising(models.chain(3), 1, 1, 0.3, beta=1)


def noisy(gate, error):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(depolarizing_error(error, 2), gate)
    return noise


def assert_covers(estimate, truth):
    assert (abs(estimate.magnetization - truth.magnetization) < 4 * estimate.error).all()
    for name in ("correlations", "energy", "log_partition", "entropy"):
        if getattr(estimate, name) is not None:
            gap = abs(getattr(estimate, name) - getattr(truth, name))
            assert np.all(gap < 4 * estimate.other_errors[name] + 1e-9), name


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [
        {"layers": 0},
        {"layers": 0, "light_cones": True},
        {"layers": 0, "sampler": SamplerV2(seed=1)},
        {"backend": noisy("cz", 0.1), "preparation": "typical", "layers": 1, "mitigation": None},
    ],
    ids=["circuits", "cones", "sampler", "device"],
)
def test_a_bias_far_above_the_noise_is_the_stated_error(options):
    model = models.xyz(models.chain(3), -1, -0.8, -0.6, hx=0.3, beta=2)
    wanted = {"H": model.to_hamiltonian(), "far": "ZIZ", "pair": qq.ReducedState([2, 0])}
    estimate = qq.solve(model, qq.Measured(**options), wanted)
    truth = slow.thermal(model)
    assert_covers(estimate, truth)
    gap = abs(estimate.energy - truth.energy)
    assert gap > 10 * estimate.other_standard_errors["energy"]
    errors = estimate.other_errors
    assert errors["energy"] == pytest.approx(gap, rel=0.15)
    assert errors["observables"]["H"] == pytest.approx(errors["energy"])
    exact = qq.solve(model, "exact", wanted).observables
    gaps = abs(estimate.observables["pair"].data - exact["pair"].data)
    assert (gaps < 4 * errors["observables"]["pair"]).all()
    assert estimate.other_standard_errors["observables"]["far"] < 0.02


def test_noise_that_no_calibration_shows_is_in_the_error():
    class Drifting:
        def run(self, pubs):
            options = {"backend_options": {"noise_model": noisy("cz", 0.2)}}
            return SamplerV2(seed=0, options=options).run(pubs)

    estimate = qq.Measured(sampler=Drifting(), layers=1).solve(CHAIN)
    assert slow.rms(estimate.magnetization, slow.thermal(CHAIN).magnetization) > 0.1
    assert_covers(estimate, slow.thermal(CHAIN))
    assert "does not act as its known noise predicts" in estimate.notes[1]


def test_without_a_classical_solution_only_the_noise_is_stated(monkeypatch):
    monkeypatch.setattr(qq.Exact, "results", None)
    estimate = qq.solve(CHAIN, qq.Measured(classical_budget=0), {"far": "ZIZ"})
    assert estimate.error is None
    assert estimate.other_errors["energy"] is None
    assert estimate.other_errors["observables"] == {"far": None}
    assert estimate.details["predicted_error"] is None
    assert 0 < estimate.other_standard_errors["observables"]["far"] < 0.01
    assert slow.rms(estimate.magnetization, slow.thermal(CHAIN).magnetization) < 0.02
    assert "sampling noise alone" in estimate._repr_html_()


@pytest.mark.long
@pytest.mark.parametrize("backend", [lambda: None, FakeBoston], ids=["line", "heavy-hex"])
def test_a_cold_frustrated_model_gets_a_deep_unitary_even_with_no_classical_solution(backend):
    model = models.xyz(models.triangular(2, 3), -1, -1, -1, beta=2)
    estimate = qq.Measured(backend(), classical_budget=0).solve(model)
    assert estimate.energy == pytest.approx(-10.798, rel=0.05)


@pytest.mark.long
def test_thermal_circuits_keep_a_continuous_symmetry_on_long_strings():
    model = models.xyz(models.chain(4), beta=10)
    vectors = np.array([Statevector(c).data for c in qq.thermal_circuits(model, 1500)])
    assert_allclose(vectors.T @ vectors.conj() / 1500, slow.thermal(model).rho, atol=0.025)


def test_a_saved_plan_keeps_what_it_knows_of_the_truth(tmp_path):
    plan = qq.Measured(layers=0, shots=2000).plan(CHAIN, {"pair": qq.ReducedState([0, 1])})
    qq.save(tmp_path / "plan", plan)
    result = SamplerV2(seed=0).run(plan.pubs).result()
    assert_array_equal(qq.load(tmp_path / "plan").analyze(result).error, plan.analyze(result).error)
    assert_covers(plan.analyze(result, corrected=False), slow.thermal(CHAIN))


def test_the_errors_that_0_2_0_saved_are_also_its_standard_errors():
    estimate = qq.load(released_0_2_0.STORED / "measured.npz")
    assert estimate.error is None
    assert estimate.other_standard_errors["energy"] == estimate.other_errors["energy"] > 0


def test_a_sampling_method_has_its_noise_apart_too():
    estimate = qq.solve(CHAIN, qq.MonteCarlo(error=0.02), {"far": "ZIZ"})
    noise, whole = estimate.other_standard_errors, estimate.other_errors
    assert 0 < noise["energy"] <= whole["energy"]
    assert 0 < noise["observables"]["far"] <= whole["observables"]["far"]


def test_a_measurement_is_never_the_reference():
    assert qq.compare(CHAIN, ["measured", "mean-field"]).reference is None
    rough = qq.MonteCarlo(error=0.1)
    assert qq.compare(CHAIN, [qq.Measured(shots=10**5), rough]).reference == "monte-carlo"


def test_a_comparison_shows_the_energy_and_the_observables():
    wanted = {"far": "ZIZ", "=edge": "IZZ", "all": qq.Correlations()}
    report = qq.compare(CHAIN, ["exact", "measured", "plefka2"], observables=wanted)
    truth, row = report["exact"].estimate, report["measured"]
    assert row.energy_error == abs(row.estimate.energy - truth.energy)
    gaps = row.estimate.observables["all"] - truth.observables["all"]
    assert row.observable_errors["all"] == pytest.approx(slow.rms(gaps))
    assert set(report["plefka2"].observable_errors) == {"=edge"}
    lines = {line.split()[0]: line for line in reversed(str(report).splitlines()) if line}
    assert f"{truth.energy:.6f}" in lines["exact"]
    assert f"* {row.estimate.log_partition:.6f}" in lines["measured"]
    assert f"{truth.observables['far']:.6g}" in lines["far"]
    assert "energy_error,energy_stated_error,far,far_stated_error,'=edge" in report.to_csv()
    assert "all, RMS error" in report.to_html()


@pytest.mark.long
def test_the_cold_ring_keeps_its_order():
    ring = models.transverse_ising(models.chain(10, periodic=True), beta=4)
    estimate = qq.solve(ring, "measured", {"far": "IIIIZIIIIZ"})
    assert estimate.energy == pytest.approx(-12.718, rel=0.03)
    assert estimate.observables["far"] == pytest.approx(0.545, abs=0.1)
    assert_allclose(estimate.magnetization[:, 2], 0, atol=0.03)


@pytest.mark.long
def test_an_observable_counts_in_the_choice():
    chain = models.transverse_ising(models.chain(6), beta=2)
    estimate = qq.solve(chain, "measured", {"all": "XXXXXX"})
    assert estimate.observables["all"] == pytest.approx(0.387, abs=0.03)


@pytest.mark.long
@pytest.mark.parametrize(
    "model",
    [
        models.transverse_ising(models.chain(3), 1, 0.5, beta=3),
        models.xyz(models.chain(3), -1, -1, -1, beta=3),
        models.xyz(models.chain(3), 1, 1, 0.2, hz=0.2, beta=3),
        qq.QBM([[0, 1, 1], [0, -1, 2], [0, 2, 0]], models.chain(3), [np.diag([3, 0, 0])] * 2),
    ],
    ids=["flip", "isotropic", "planar", "mirror"],
)
def test_a_broken_symmetry_is_restored_in_every_form_of_the_circuits(model):
    couplers = dict.fromkeys(bond_strengths(model), 0.0)
    (gibbs,) = ShallowCircuits(model, lambda _: couplers, "unitary", 0, 0).unitaries()
    assert gibbs.num_frames > 1
    assert_allclose(
        Symmetries(model).average_pairs(gibbs.correlations), gibbs.correlations, atol=5e-3
    )
    rho = gibbs.density_matrix()
    pairs = [SparsePauliOp(f"I{b}{a}") for a in "XYZ" for b in "XYZ"]
    assert_allclose(
        [rho.expectation_value(p) for p in pairs], gibbs.correlations[0].ravel(), atol=1e-9
    )
    vectors = np.array([Statevector(circuit).data for circuit in gibbs.circuits(600, 0)])
    assert_allclose(vectors.T @ vectors.conj() / 600, rho.data, atol=0.04)
    for sampler in (None, SamplerV2(seed=0)):
        method = qq.Measured(NoiseModel(), layers=0, sampler=sampler, shots=4000)
        estimate, ideal = method.solve(model), method.plan(model).gibbs
        noise = estimate.other_standard_errors["correlations"]
        assert (abs(estimate.correlations - ideal.correlations) < 4.5 * noise + 1e-4).all()
        assert noise.max() < 0.025


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_runtimes_sampler_is_as_noisy_as_its_options_say():
    # The sampler that has this option.
    from qiskit_ibm_runtime.sampler import SamplerV2 as OptionsSampler

    def shrinking(backend, gate):
        options = {"simulator": {"noise_model": noisy(gate, 0.5), "seed_simulator": 1}}
        sampler = OptionsSampler(backend, options=options)
        estimate = qq.Measured(sampler=sampler, layers=1, shots=300).solve(CHAIN)
        assert estimate.details["predicted_error"] > 0.2
        return slow.rms(estimate.magnetization) / slow.rms(estimate.noiseless_magnetization)

    assert shrinking(AerSimulator(), "ecr") < 0.4
    assert shrinking(FakeManilaV2(), "cx") < 0.4
    with pytest.raises(qq.UnsupportedError, match="acts on cz, and fake_manila runs cx"):
        shrinking(FakeManilaV2(), "cz")
