"""What a released version stored opens whole."""

import csv
import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from qiskit import circuit as qiskit_circuit
from qiskit import qpy, transpile
from qiskit.primitives import BitArray, DataBin, PrimitiveResult, SamplerPubResult
from qiskit.quantum_info import Statevector, partial_trace
from qiskit.transpiler.passes import HLSConfig

import qbm_qiskit as qq

import released
import released_0_2_0
import slow
from released import STORED


def assert_holds(value, stored, archive):
    """Compare a loaded value with the file's own JSON, read as docs/files.md describes it."""
    if not isinstance(stored, list):
        assert value == stored
        return
    kind, content = stored
    if kind == "array":
        assert_array_equal(value, archive[f"arr_{content}"])
    elif kind == "dict":
        for key, item in content:
            assert_holds(value[key], item, archive)
    elif kind not in ("list", "tuple"):
        assert_holds({key: getattr(value, key) for key, _ in content[1]}, content, archive)
    else:
        for loaded, item in zip(value, content, strict=True):
            assert_holds(loaded, item, archive)


def test_models():
    small = slow.from_terms([("ZY", -1.5), ("IX", 0.5), ("II", 2)], beta=0.25)
    assert qq.load(STORED / "model.npz") == released.MODEL
    assert qq.load(STORED / "model_format_1.npz") == small
    slow.assert_same(qq.load(STORED / "estimate_format_1.npz"), slow.thermal(small), 1e-12)


@pytest.mark.parametrize("name", released.ESTIMATES)
def test_every_kind_of_estimate(name, tmp_path):
    estimate = qq.load(STORED / f"{name}.npz")
    qq.save(tmp_path / "again", estimate)
    with np.load(STORED / f"{name}.npz") as archive:
        content = json.loads(archive["header"].tobytes())["content"]
        assert_holds(vars(estimate), content, archive)
        assert_holds(vars(qq.load(tmp_path / "again")), content, archive)
    H = released.ESTIMATES[name][0].to_hamiltonian()
    assert estimate.expectation(H) == pytest.approx(estimate.energy)


def test_stored_shots_can_still_be_learned_from():
    estimate = qq.load(STORED / "measured.npz")
    fit = qq.learn.from_measurements(estimate, edges=released.MODEL.edges)
    assert_allclose(qq.solve(fit.model).magnetization, estimate.magnetization, atol=0.02)


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("release", [released, released_0_2_0], ids=["0.1.0", "0.2.0"])
def test_a_sweep_resumes_with_all_its_rows(release, tmp_path):
    stored = rows_of(release.STORED / "sweep.csv")
    path = shutil.copy(release.STORED / "sweep.csv", tmp_path)
    with pytest.warns(UserWarning, match="outdated"):
        table = release.sweep(path)
    assert sorted(table["seconds"]) == sorted(float(row["seconds"]) for row in stored)
    for before, after in zip(stored, rows_of(path), strict=True):
        assert before.items() <= after.items()


@pytest.mark.filterwarnings("ignore:.*outdated")
def test_a_key_without_an_option_means_its_released_default(tmp_path):
    path = shutil.copy(STORED / "sweep.csv", tmp_path)
    released.sweep(path, {"auto": qq.Auto(tolerance=1e-4, budget=60, max_error=0.2, max_size=8)})
    assert len(rows_of(path)) == len(rows_of(STORED / "sweep.csv"))
    with pytest.raises(ValueError, match="other options"):
        released.sweep(path, {"auto": qq.Auto(tolerance=2e-4)})


@pytest.mark.skipif(
    not hasattr(qiskit_circuit, "CircuitData"), reason="a newer Qiskit wrote these pickles"
)
@pytest.mark.parametrize("name", ["fresh_plan", "submitted_plan"])
def test_a_pickled_plan_analyses_the_shots_that_were_paid_for(name, tmp_path):
    qq.save(tmp_path / "plan", qq.MeasurementPlan.from_pickle(STORED / f"{name}.pickle"))
    plan = qq.load(tmp_path / "plan")
    with np.load(STORED / f"{name}_shots.npz") as shots:
        bins = [{str(shots["register"]): BitArray(shots[f"arr_{k}"], 3)} for k in range(4)]
        result = PrimitiveResult([SamplerPubResult(DataBin(**data)) for data in bins])
        assert_array_equal(plan.pubs[0][1], shots["angles"])
        assert_allclose(plan.analyze(result).magnetization, shots["magnetization"], atol=1e-12)
    assert plan.gibbs.model == released.MODEL


def test_a_gate_in_qpy_keeps_its_model():
    with (STORED / "gate.qpy").open("rb") as file:
        (circuit,) = qpy.load(file)
    config = HLSConfig(gibbs_state=["exact"])
    compiled = transpile(circuit, basis_gates=["u", "cz"], hls_config=config)
    state = partial_trace(Statevector(compiled), range(3, 6))
    assert_allclose(state.data, slow.thermal(released.MODEL).rho, atol=1e-6)
    assert circuit.data[0].operation.params == qq.GibbsState(released.MODEL, layers=1).params


@pytest.mark.parametrize("name", released_0_2_0.ESTIMATES)
def test_estimates_with_observables(name):
    path = released_0_2_0.STORED / f"{name}.npz"
    estimate = qq.load(path)
    with np.load(path) as archive:
        content = json.loads(archive["header"].tobytes())["content"]
        assert_holds(vars(estimate), content, archive)


@pytest.mark.parametrize("name", ["plan.npz", "plan.pickle"])
def test_a_plan_with_observables_analyses_its_shots_as_it_did(name):
    stored = released_0_2_0.STORED
    read = qq.load if name.endswith("npz") else qq.MeasurementPlan.from_pickle
    with np.load(stored / "plan_shots.npz") as shots:
        bins = [DataBin(shape=a.shape[:1], **{key: BitArray(a, 3)}) for key, a in shots.items()]
    found = read(stored / name).analyze(PrimitiveResult(map(SamplerPubResult, bins)))
    expected = qq.load(stored / "plan_estimate.npz")
    assert_allclose(found.correlations, expected.correlations, atol=1e-12)
    assert_allclose(found.standard_error, expected.standard_error, atol=1e-12)
    assert found.observables["sum"] == pytest.approx(expected.observables["sum"])
    assert found.observables["order"].square == pytest.approx(expected.observables["order"].square)


def test_a_gate_with_long_terms_in_qpy():
    model = released_0_2_0.LONG_MODEL
    with (released_0_2_0.STORED / "gate.qpy").open("rb") as file:
        (circuit,) = qpy.load(file)
    config = HLSConfig(gibbs_state=["exact"])
    compiled = transpile(circuit, basis_gates=["u", "cz"], hls_config=config)
    state = partial_trace(Statevector(compiled), range(3, 6))
    assert_allclose(state.data, slow.Dense(model.to_hamiltonian(), model.beta).rho, atol=1e-6)
