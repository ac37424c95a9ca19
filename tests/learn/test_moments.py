import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import (
    PauliList,
    SparseObservable,
    SparsePauliOp,
    Statevector,
    state_fidelity,
)

import qbm_qiskit as qq
from qbm_qiskit import learn, models

import slow

TRUTH = slow.from_terms([("IXY", 0.4), ("ZII", -0.6), ("ZZI", -0.5), ("IIX", 0.7), ("IYI", -0.2)])
LABELS, COEFFICIENTS = ["IXY", "ZII", "ZZI", "IIX", "IYI"], [-0.4, 0.6, 0.5, -0.7, 0.2]
VALUES = qq.thermal_expectation(TRUTH.to_hamiltonian(), LABELS)


@pytest.mark.parametrize(("optimizer", "atol"), [(None, 1e-6), ("natural", 1e-6), ("adam", 2e-3)])
def test_coefficients_come_back_in_the_given_order(optimizer, atol):
    fit = learn.from_expectations(PauliList(LABELS), VALUES, optimizer=optimizer)
    assert_allclose(fit.coefficients, COEFFICIENTS, atol=atol)
    assert_allclose(fit.model.w, TRUTH.w, atol=atol)
    assert fit.converged
    assert fit.terms[:2] == ["Y0 X1", "Z2"]


def test_natural_gradient_takes_fewer_steps_and_the_loss_is_the_relative_entropy():
    rho = qq.thermal_state(models.random_generic(models.complete(3), seed=0))
    plain, natural = (
        learn.from_state(rho, models.chain(3), optimizer=name) for name in ("lbfgs", "natural")
    )
    assert natural.steps < plain.steps / 3
    assert natural.loss == pytest.approx(plain.loss, abs=1e-10)
    assert plain.loss == pytest.approx(qq.geometry.relative_entropy(rho, plain.model), abs=1e-10)


@pytest.mark.parametrize(
    "state",
    [
        Statevector([1, 0, 0, 1j]) / np.sqrt(2),
        Statevector([0.6, 0.8]),
        Statevector(np.array([0, 1, 1, 0, 1, 0, 0, 0]) / np.sqrt(3)),
    ],
)
def test_a_pure_state_gives_a_finite_model(state):
    fit = learn.from_state(state)
    assert np.abs(fit.coefficients).max() <= 25
    assert state_fidelity(qq.thermal_state(fit.model), state) > 0.99


def test_impossible_expectations_give_the_nearest_sensible_model():
    fit = learn.from_expectations(["X", "Z"], [0.9, 0.9])
    assert_allclose(qq.solve(fit.model).magnetization, [[0.707, 0, 0.707]], atol=2e-3)
    assert "no finite model" in fit.stop_reason


@pytest.mark.long
def test_a_long_cold_chain_from_free_fermions():
    n = 24
    beta = 2
    coupling, transverse = np.random.default_rng(0).uniform(0.3, 0.9, (2, n))
    terms = [("X", [q], 1) for q in range(n)] + [("ZZ", [q, q + 1], 1) for q in range(n - 1)]
    values = np.concatenate(slow.free_fermions(coupling[1:], transverse, beta)[:2])
    fit = learn.from_expectations(SparseObservable.from_sparse_list(terms, n), values)
    assert_allclose(fit.coefficients, beta * np.append(transverse, coupling[1:]), atol=1e-3)


@pytest.mark.parametrize(
    ("method", "atol"), [("plefka3", 0.08), (qq.LinkedClusters(3), 1e-5), (qq.Typicality(), 5e-3)]
)
def test_any_method_supplies_the_gradient(method, atol):
    assert_allclose(
        learn.from_expectations(LABELS, VALUES, method=method, max_steps=80).coefficients,
        COEFFICIENTS,
        atol=atol,
    )


@pytest.mark.long
def test_a_noisy_device_in_the_loop():
    labels, truth = ["IX", "XI", "ZZ"], [0.5, -0.3, 0.6]
    values = qq.thermal_expectation(-slow.SparsePauliOp(labels, truth), labels)
    fit = learn.from_expectations(
        labels, values, method=qq.Measured(shots=2000, layers=1), max_steps=12
    )
    assert "Adam" in fit.stop_reason
    assert_allclose(fit.coefficients, truth, atol=0.08)


def test_penalties_against_their_closed_forms():
    fit = learn.from_expectations(["IZ", "ZI"], [0.5, 0.05], l1=0.1)
    assert fit.coefficients[1] == 0
    assert fit.coefficients[0] == pytest.approx(np.arctanh(0.4), abs=1e-6)
    (h,) = learn.from_expectations(["Z"], [1], l2=0.2).coefficients
    assert np.tanh(h) + 0.2 * h == pytest.approx(1, abs=1e-6)


@pytest.mark.long
def test_callback_warm_start_validation_and_plot(tmp_path):
    early = learn.from_expectations(
        LABELS, VALUES, callback=lambda step, model, loss: step == 2, validation=0.9 * VALUES
    )
    assert (early.steps, early.converged) == (2, False)
    assert early.history["validation"][-1] == pytest.approx(
        early.loss + 0.1 * early.coefficients @ VALUES
    )
    assert len(early.plot().axes[0].lines) == 2
    later = learn.from_expectations(LABELS, VALUES, initial=early)
    assert later.history["loss"][0] == pytest.approx(early.loss)
    later.save(tmp_path / "model")
    assert qq.load(tmp_path / "model") == later.model


@pytest.mark.parametrize(
    ("paulis", "values", "message"),
    [
        (["ZQ"], [0], "not a Pauli label"),
        (["II"], [1], "acts on 0 qubits"),
        (["ZZ", "Z"], [0, 0], "one number of qubits"),
        (["ZX", "ZX"], [0, 0], "lists ZX twice"),
        (["ZZ"], [0, 0], "values must have shape"),
        (["ZZ"], [2], "outside -1 to 1"),
        (["ZZ"], [np.nan], "must be finite"),
    ],
)
def test_bad_input(paulis, values, message):
    with pytest.raises(ValueError, match=message):
        learn.from_expectations(paulis, values)


def test_long_and_tied_terms_from_expectations_and_from_a_state():
    field = SparsePauliOp(["IIX", "IXI", "XII"], [1, 2, 1])
    H = -0.4 * field - SparsePauliOp(["ZXZ", "YYI"], [0.9, -0.3])
    terms = [field, "ZXZ", "YYI"]
    paulis = [*H.paulis, "ZII"]
    fits = (
        learn.from_expectations(paulis, qq.thermal_expectation(H, paulis), terms=terms),
        learn.from_state(qq.thermal_state(qq.QBM.from_hamiltonian(H)), terms=terms),
    )
    for fit in fits:
        assert_allclose(fit.coefficients, [0.4, 0.9, -0.3], atol=1e-6)
    with pytest.raises(ValueError, match="terms has ZZI, but paulis does not"):
        learn.from_expectations(["IIX"], [0.1], terms=["ZZI"])
    with pytest.raises(ValueError, match="put the operator in a list"):
        learn.from_expectations(["IIX"], [0.1], terms=H)


@pytest.mark.long
def test_two_tied_coefficients_of_a_long_chain():
    n = 30
    fields = SparseObservable.from_sparse_list([("X", [q], 1) for q in range(n)], n)
    bonds = SparseObservable.from_sparse_list([("ZZ", [q, q + 1], 1) for q in range(n - 1)], n)
    values = np.concatenate(slow.free_fermions(np.full(n - 1, 0.3), np.full(n, 0.7), 1)[:2])
    fit = learn.from_expectations(fields + bonds, values, terms=[fields, bonds], tolerance=1e-4)
    assert_allclose(fit.coefficients, [0.7, 0.3], atol=1e-3)


def test_numpys_true_stops_and_the_users_own_clusters_run():
    assert (
        learn.from_expectations(
            LABELS, VALUES, callback=lambda s, m, loss: np.float64(loss) < 9
        ).steps
        == 0
    )
    calls = []

    class Own(qq.Clusters):
        def solve(self, model):
            calls.append(model)
            return super().solve(model)

    learn.from_expectations(LABELS, VALUES, method=Own(2), max_steps=1)
    assert len(calls) > 2
