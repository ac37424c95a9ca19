"""Plans on IBM's stack and on other vendors' backends."""

import json
import subprocess
import sys
from unittest.mock import MagicMock

import numpy as np
import pytest
import qiskit_ibm_runtime as runtime
from numpy.testing import assert_allclose, assert_array_equal
from qiskit.circuit import Gate, Measure, Parameter
from qiskit.circuit.library import RGate, RXGate, RXXGate, RZGate, RZZGate
from qiskit.primitives import (
    BackendSamplerV2,
    BitArray,
    DataBin,
    PrimitiveResult,
    SamplerPubResult,
    StatevectorSampler,
)
from qiskit.providers import BackendV2, Options
from qiskit.providers.basic_provider import BasicSimulator
from qiskit.transpiler import InstructionProperties, Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.methods.measured.hardware import Noise
from qbm_qiskit.methods.measured.simulation.channels import Wiring
from qbm_qiskit.methods.measured.simulation.network import Network
from qbm_qiskit.methods.measured.templates import parameter_places

import slow

PAIR = models.random_generic(models.chain(2), beta=0.5, seed=1)
CHAIN = models.random_generic(models.chain(3), beta=0.5, seed=4)


def assert_near_truth(estimate, model, bias):
    truth = slow.thermal(model)
    assert (
        abs(estimate.magnetization - truth.magnetization) < 4.5 * estimate.standard_error + bias
    ).all()
    errors = estimate.other_standard_errors["correlations"]
    assert (abs(estimate.correlations - truth.correlations) < 4.5 * errors + bias).all()


def with_fractional_gates():
    backend = FakeManilaV2()
    angle = Parameter("angle")
    pairs = {pair: InstructionProperties(1e-7, 1e-4) for pair in backend.target["cx"]}
    backend.target.add_instruction(RZZGate(angle), pairs)
    backend.target.add_instruction(RXGate(angle), dict(backend.target["sx"]))
    return backend


class Vendor(BackendV2):
    """An ion trap of four qubits, with its own gates and limits, that keeps only counts."""

    max_circuits = 50
    max_shots = 100

    def __init__(self, two_qubit_gate=None):
        super().__init__(name="vendor")
        self.shots_run = 0
        self._target = Target(num_qubits=4)
        a, b = Parameter("a"), Parameter("b")
        for gate in (RGate(a, b), RZGate(a), two_qubit_gate or RXXGate(a), Measure()):
            self._target.add_instruction(gate)

    @property
    def target(self):
        return self._target

    @classmethod
    def _default_options(cls):
        return Options(shots=100, noise_model="ideal")

    def run(self, circuits, shots, **options):
        assert shots <= self.max_shots
        assert len(circuits) <= self.max_circuits or "memory" in options
        self.shots_run += shots * len(circuits)
        return AerSimulator().run(circuits, shots=shots, seed_simulator=self.shots_run << 20)


@pytest.mark.long
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"twirling": {"enable_gates": True, "enable_measure": True}},
        {"dynamical_decoupling": {"enable": True}},
    ],
    ids=["plain", "twirled", "decoupled"],
)
def test_ibms_sampler_runs_the_default(options):
    sampler = runtime.SamplerV2(FakeManilaV2(), options=options)
    assert_near_truth(qq.Measured(sampler=sampler, shots=1000).solve(PAIR), PAIR, 0.03)


@pytest.mark.long
@pytest.mark.parametrize("layers", [None, 1])
def test_a_batch_with_fractional_gates_and_extrapolation(layers):
    with runtime.Batch(backend=with_fractional_gates()) as batch:
        sampler = runtime.SamplerV2(mode=batch)
        method = qq.Measured(sampler=sampler, shots=1000, mitigation="zne", layers=layers)
        assert all("rzz" not in pub[0].count_ops() for pub in method.plan(PAIR).pubs)
        assert_near_truth(method.solve(PAIR), PAIR, 0.03)


def test_an_ibm_backend_is_driven_by_the_runtimes_sampler(monkeypatch):
    fake = FakeManilaV2()
    client = MagicMock()
    client.backend_properties.return_value = json.loads(
        json.dumps(fake.properties().to_dict(), default=str)
    )
    backend = runtime.IBMBackend(fake.configuration(), MagicMock(), client)
    modes = []
    monkeypatch.setattr(runtime, "SamplerV2", lambda mode: modes.append(mode) or SamplerV2())
    assert_near_truth(qq.Measured(backend, shots=1000).solve(PAIR), PAIR, 0.01)
    assert modes == [backend]


@pytest.mark.parametrize("backend", [Vendor, BasicSimulator])
def test_other_backends_work_within_their_limits(backend):
    assert_near_truth(qq.Measured(backend(), shots=1000).solve(PAIR), PAIR, 0.01)


@pytest.mark.long
def test_a_plan_tells_what_will_be_run():
    backend = Vendor()
    plan = qq.Measured(backend, shots=1000).plan(PAIR)
    assert backend.shots_run == 0
    qq.Measured(backend, shots=1000).solve(PAIR)
    assert backend.shots_run == plan.total_shots
    assert len(plan.jobs) == -(-plan.num_circuits // 50)
    assert f"{plan.total_shots:,} shots" in repr(plan)
    assert plan.depth == plan.pubs[0][0].depth()


def test_a_failed_job_loses_no_other_and_is_run_again_alone():
    class Failing(Vendor):
        jobs = 0

        def run(self, circuits, **options):
            self.jobs += 1
            failed = MagicMock(**{"result.side_effect": OSError("the queue broke")})
            return failed if self.jobs == 2 else super().run(circuits, **options)

    backend = Failing()
    with pytest.raises(OSError, match="queue") as caught:
        qq.Measured(backend, shots=1000).solve(PAIR)
    plan = caught.value.plan
    assert_near_truth(plan.run(backend, caught.value.results), PAIR, 0.01)
    assert backend.jobs == len(plan.jobs) + 1


def test_a_sweeps_failed_point_names_its_jobs_and_saves_their_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    submitted = {}

    class Refusing(Vendor):
        def run(self, circuits, **options):
            if len(submitted) == 2:
                raise OSError("the queue broke")
            job = super().run(circuits, **options)
            submitted[f"job-{len(submitted)}"] = job
            return MagicMock(**{"job_id.return_value": f"job-{len(submitted) - 1}"})

    (row,) = qq.sweep(PAIR, {"beta": PAIR.beta}, qq.Measured(Refusing(), shots=1000), workers=1)
    assert "the queue broke; its submitted jobs are [job-0, job-1]" in row["reason"]
    plan = qq.load(row["reason"].split("saved in ")[1])
    assert_near_truth(plan.run(Vendor(), submitted.values()), PAIR, 0.01)


class Flaky(Vendor):
    """Its fourth submission fails, or the first fetch of its second job does, once."""

    def __init__(self, failure, is_in_submission):
        super().__init__()
        self.failure, self.is_in_submission, self.jobs = failure, is_in_submission, 0

    def run(self, circuits, **options):
        if self.is_in_submission and self.jobs == 3:
            self.is_in_submission = False
            raise self.failure
        self.jobs += 1
        job = super().run(circuits, **options)
        if self.jobs == 2 and not self.is_in_submission:
            fetches = [self.failure, self.failure, job.result()]
            return MagicMock(**{"result.side_effect": fetches, "status.return_value": "DONE"})
        return job


@pytest.mark.long
@pytest.mark.parametrize("failure", [OSError("no network"), KeyboardInterrupt()])
@pytest.mark.parametrize("is_in_submission", [True, False])
def test_no_job_is_paid_for_twice(failure, is_in_submission):
    backend = Flaky(failure, is_in_submission)
    plan = qq.Measured(backend, shots=1000).plan(PAIR)
    assert len(plan.jobs) >= 4
    results = []
    for _ in range(1 if is_in_submission else 2):
        with pytest.raises(type(failure)) as caught:
            plan.run(backend, results)
        results = caught.value.results
    assert_near_truth(caught.value.plan.run(backend, results), PAIR, 0.01)
    assert backend.jobs == len(plan.jobs)


def test_the_backends_own_jobs_are_collected_and_those_of_another_plan_cost_nothing():
    backend = Flaky(OSError("no network"), is_in_submission=True)
    failure = qq.compare(PAIR, [qq.Measured(backend, shots=1000)])["measured"].failure
    own = [job.job for job in failure.jobs]
    assert [job.job_id() for job in own] == [job.job_id() for job in failure.jobs]
    with pytest.raises(ValueError, match="not of this plan"):
        qq.Measured(backend, shots=1000, seed=1).plan(PAIR).run(backend, own)
    assert backend.jobs == 3
    assert_near_truth(failure.plan.run(backend, own), PAIR, 0.01)
    assert backend.jobs == len(failure.plan.jobs)


def test_a_scan_that_fails_keeps_the_temperatures_that_were_paid_for():
    backend = Flaky(OSError("no network"), is_in_submission=True)
    backend.max_circuits = 10**4
    with pytest.raises(OSError, match="network") as caught:
        qq.temperature_scan(PAIR, [0.1, 0.2, 0.3, 0.4], qq.Measured(backend, shots=100))
    assert len(caught.value.estimates) == 3


class Contracting:
    """A noiseless sampler that is quick on many rows, and independent of their weights."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def run(self, pubs):
        results = []
        for circuit, angles, shots in pubs:
            n = circuit.num_clbits
            cone = Wiring(circuit).cone(np.arange(n)[::-1])
            rows = []
            for batch in np.array_split(angles, -(-len(angles) // 100)):
                values = dict(zip(parameter_places(circuit), batch.T[:, :, None], strict=True))
                chances = Network(cone, Noise(None), values).chances()[:, 0].clip(0)
                for row in np.broadcast_to(chances, (len(batch), 2**n)):
                    rows.append(self.rng.choice(2**n, shots, p=row / row.sum()))
            packed = np.array(rows, dtype=">u2")[..., None].view(np.uint8)
            data = DataBin(shape=(len(rows),), **{circuit.cregs[0].name: BitArray(packed, n)})
            results.append(SamplerPubResult(data))
        return MagicMock(**{"result.return_value": PrimitiveResult(results)})


@pytest.mark.long
@pytest.mark.parametrize("n", [11, pytest.param(13, marks=pytest.mark.long)])
def test_drawn_strings_are_as_good_as_one_for_each_shot(n):
    model = models.transverse_ising(models.chain(n), 1, 1, 0.3, beta=0.2)
    wanted = {"order": qq.OrderParameter("Z")}
    truth = qq.solve(model, "exact", wanted)
    plan = qq.Measured(NoiseModel()).plan(model, wanted)
    assert plan.num_circuits < 12_000
    estimate = plan.run(Contracting(n))
    gaps = np.append(
        estimate.magnetization - truth.magnetization, estimate.correlations - truth.correlations
    )
    noise = np.append(estimate.standard_error, estimate.other_standard_errors["correlations"])
    assert 0.75 < slow.rms(gaps / noise) < 1.25
    # With a string for each shot, the noise of m is 1 / sqrt(3 shots).
    assert slow.rms(estimate.standard_error) < 0.0041
    parts = slow.rms(gaps[: 3 * n]), slow.rms(gaps[3 * n :])
    assert slow.rms(parts) == pytest.approx(estimate.details["predicted_error"], rel=0.25)
    square = estimate.observables["order"].square
    assert square == pytest.approx(truth.observables["order"].square, abs=2e-3)


def test_what_cannot_work_gets_one_line():
    with pytest.raises(qq.UnsupportedError, match=r"^[^\n]*transpiled for vendor[^\n]*$"):
        qq.Measured(Vendor(Gate("own", 2, [])), layers=1).solve(PAIR)
    sampler = BackendSamplerV2(backend=Vendor())
    with pytest.raises(qq.UnsupportedError, match="every bit of every shot is 0") as caught:
        qq.Measured(sampler=sampler, shots=100).solve(PAIR)
    assert len(caught.value.results) == len(caught.value.plan.jobs)


def test_jobs_keep_to_ten_million_executions_even_when_twirled():
    plan = qq.Measured(FakeManilaV2(), shots=2_000_000).plan(CHAIN)
    assert len(plan.jobs) > 1
    for job in plan.jobs:
        (shots,) = {pub[2] for pub in job}
        assert sum(len(pub[1]) for pub in job) * 32 * -(-shots // 32) <= 10**7


def test_every_shot_counts_in_any_order():
    plan = qq.Measured(Vendor(), shots=1000).plan(PAIR)
    results = [SamplerV2(seed=k << 20).run(job).result() for k, job in enumerate(plan.jobs)]
    once = plan.analyze(results)
    assert_array_equal(plan.analyze(results[::-1]).magnetization, once.magnetization)
    assert_array_equal(plan.analyze(results * 2).standard_error, once.standard_error)
    more = [(circuit, angles, 3 * shots) for circuit, angles, shots in plan.pubs]
    fourfold = plan.analyze([*results, SamplerV2(seed=1 << 30).run(more).result()])
    ratio = slow.rms(once.standard_error) / slow.rms(fourfold.standard_error)
    assert ratio == pytest.approx(2, abs=0.3)
    with pytest.raises(ValueError, match=r"missing for jobs \[0\]"):
        plan.analyze(results[1:])


def test_the_raw_shots_are_a_fair_sample_though_the_rows_have_weights():
    model = qq.QBM([[0, 0, 1.2], [0, 0, 0.1], [0, 0, 2.5]], [], [])
    raw = qq.Measured(sampler=SamplerV2(seed=0), shots=5000).solve(model).shots
    assert raw.outcomes.shape[1] >= 5000
    spins = 1 - 2.0 * raw.outcomes[raw.bases[:, 0, 0] == "Z"]
    assert_allclose(spins.mean(axis=(0, 1)), np.tanh([1.2, 0.1, 2.5]), atol=2e-3)


def test_the_result_of_a_mirrored_plan_is_refused():
    up, down = (qq.Measured(shots=100).plan(qq.QBM([[0, 0, h]], [], [])) for h in (0.5, -0.5))
    with pytest.raises(ValueError, match="not of this plan"):
        up.analyze(SamplerV2().run(down.pubs).result())


@pytest.mark.parametrize("options", [{"preparation": "typical"}, {"layers": 1}])
@pytest.mark.long
def test_another_process_analyses_a_saved_plan_of_13_qubits(options, tmp_path):
    model = models.transverse_ising(models.chain(13), 1, 1, 0.3, beta=0.4)
    plan = qq.Measured(shots=10, mitigation=None, **options).plan(
        model, {"far": "Z" + "I" * 11 + "X"}
    )
    qq.save(tmp_path / "plan", plan)
    code = (
        "import qbm_qiskit as qq; from qiskit_aer.primitives import SamplerV2; "
        "qq.save('estimate', qq.load('plan').run(SamplerV2(seed=1)))"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    here = plan.run(SamplerV2(seed=1))
    there = qq.load(tmp_path / "estimate")
    assert_array_equal(there.correlations, here.correlations)
    assert there.observables == here.observables


@pytest.mark.parametrize("strings", ["listed", "drawn"])
@pytest.mark.long
def test_a_samplers_error_bars_reach_to_the_simulated_values(strings):
    n, shots = (4, 4000) if strings == "listed" else (8, 2000)
    model = models.random_generic(models.chain(n), beta=0.5, seed=2)
    sampler = StatevectorSampler(seed=3) if strings == "listed" else SamplerV2(seed=3)
    method = qq.Measured(sampler=sampler, shots=shots, draws=200, preparation="typical")
    plan = method.plan(model)
    assert (plan.schedule.weights is None) == (strings == "drawn")
    estimate = method.solve(model)
    on_sites = (estimate.magnetization - plan.gibbs.magnetization) / estimate.standard_error
    gaps = estimate.correlations - plan.gibbs.correlations
    assert (
        0.7
        < slow.rms(np.append(on_sites, gaps / estimate.other_standard_errors["correlations"]))
        < 1.3
    )
