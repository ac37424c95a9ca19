"""Operators, order parameters and the heat capacity, against dense matrices and closed forms."""

import json
from dataclasses import astuple

import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import Pauli, SparseObservable, SparsePauliOp

import qbm_qiskit as qq
from qbm_qiskit import models

import slow

RING = models.chain(6, periodic=True)
HAMILTONIANS = {
    "long terms": slow.random_operator(6, 12, seed=0),
    "small": slow.random_operator(4, 8, seed=1),
    "parts": slow.random_operator(3, 4, 2, (2, 3)).tensor(SparsePauliOp("IIII"))
    + SparsePauliOp(["IIIXZYI", "IIIIIIZ"], [0.7, -0.4]),
    "Heisenberg": models.xyz(RING, -1, -1, -1).to_hamiltonian(),
    "XXZ in a field": models.xyz(RING, 1, 1, -0.5, hz=0.3).to_hamiltonian(),
    "Ising": models.transverse_ising(RING, 1, 0.8).to_hamiltonian(),
    "classical": models.transverse_ising(RING, -0.6, 0, 0.2).to_hamiltonian()
    + SparsePauliOp("ZIZZIZ", 0.5),
}


def observables_for(n):
    return {
        "string": Pauli("XY" + "Z" * (n - 2)),
        "sum": slow.random_operator(n, 10, seed=5) + SparsePauliOp("I" * n, 2.5),
        "far": SparsePauliOp.from_sparse_list([("ZZ", [0, n - 2], 1)], n),
        "z": qq.OrderParameter(),
        "staggered x": qq.OrderParameter("X", (-1) ** np.arange(n)),
        "uneven y": qq.OrderParameter("Y", np.linspace(-1, 2, n)),
    }


def scores(estimate, truth, observables):
    """Yield each result's distance from the truth, and its stated error."""
    yield estimate.heat_capacity - truth.heat_capacity, estimate.other_errors["heat_capacity"]
    for name, observable in observables.items():
        value = estimate.observables[name]
        error = estimate.other_errors["observables"][name]
        if isinstance(observable, qq.OrderParameter):
            yield from zip(astuple(value) - truth.moments(observable), astuple(error), strict=True)
        else:
            yield value - truth.mean(observable.to_matrix()), error


@pytest.mark.parametrize("algorithm", ["chebyshev", "diagonalization"])
@pytest.mark.parametrize("beta", [0, 0.7, 4])
@pytest.mark.parametrize("name", HAMILTONIANS)
def test_exact_against_dense_matrices(name, beta, algorithm):
    H = HAMILTONIANS[name]
    observables = observables_for(H.num_qubits)
    estimate = qq.solve(
        qq.QBM.from_hamiltonian(H, beta), qq.Exact(algorithm=algorithm), observables
    )
    gaps, errors = np.transpose(list(scores(estimate, slow.Dense(H, beta), observables)))
    assert list(estimate.observables) == list(observables)
    assert_allclose(gaps, 0, atol=2e-6)
    assert 0 < errors.min() <= errors.max() < 1e-4


@pytest.mark.parametrize(("name", "beta"), [("long terms", 0.5), ("Ising", 1), ("Heisenberg", 2)])
@pytest.mark.long
def test_the_error_bars_of_typicality(name, beta):
    H = HAMILTONIANS[name].tensor(SparsePauliOp("II")) + SparsePauliOp(["IIIIIZZI", "IIIIIIXX"])
    model = qq.QBM.from_hamiltonian(H, beta)
    observables = observables_for(8)
    exact = qq.solve(model, "exact", observables)

    def flat(values, heat_capacity):
        parts = [astuple(v) if isinstance(v, qq.OrderMoments) else v for v in values.values()]
        return np.hstack([heat_capacity, *parts])

    ratios = []
    for seed in range(12):
        estimate = qq.solve(model, qq.Typicality(0.01, seed), observables)
        gaps = flat(estimate.observables, estimate.heat_capacity)
        gaps -= flat(exact.observables, exact.heat_capacity)
        stated = estimate.other_errors
        errors = flat(stated["observables"], stated["heat_capacity"])
        assert (np.abs(gaps) < 6 * errors).all()
        ratios += list((gaps / errors)[errors > 1e-8])
    assert 0.7 < slow.rms(ratios) < 1.4


def test_free_spins_in_closed_form_at_any_size():
    n = 20_000
    model = models.transverse_ising([], [], 0.6, 0.8, beta=2, num_qubits=n)
    string = SparseObservable.from_sparse_list([("ZXZ", [0, 7, n - 1], 1)], n)
    estimate = qq.solve(model, observables={"m": qq.OrderParameter("Z"), "string": string})
    t = np.tanh(2)
    m = estimate.observables["m"]
    assert estimate.heat_capacity == pytest.approx(n * 4 * (1 - t**2))
    assert estimate.observables["string"] == pytest.approx(0.8 * 0.6 * 0.8 * t**3)
    assert m.square - m.mean**2 == pytest.approx((1 - (0.8 * t) ** 2) / n)
    assert m.susceptibility == pytest.approx(0.64 * 2 * (1 - t**2) + 0.36 * t)


@pytest.mark.parametrize("n", [3, 7])
def test_nothing_cancels_when_very_cold(n):
    model = models.transverse_ising(models.chain(n), 1, 0.5, 0.3)
    order = {"m": qq.OrderParameter("Z")}
    cold, colder = (qq.solve(model.with_beta(beta), "exact", order) for beta in (200, 1e12))
    assert colder.heat_capacity == 0
    assert_allclose(astuple(colder.observables["m"]), astuple(cold.observables["m"]), rtol=1e-8)


def test_a_singlet_has_no_binder_cumulant():
    estimate = qq.solve(models.xyz([(0, 1)], -1, -1, -1, beta=100), None, {0: qq.OrderParameter()})
    assert estimate.observables[0].binder is None


@pytest.mark.long
def test_auto_joins_parts_that_different_methods_solve():
    edges = [(0, 1), *(models.chain(13) + 2)]
    model = models.random_generic(edges, beta=1.5, seed=0)
    observables = {"m": qq.OrderParameter("X"), "across": "X" + "I" * 12 + "ZY"}
    estimate = qq.solve(model, qq.Auto(budget=2, tolerance=3e-3), observables)
    truth = qq.solve(model, qq.Typicality(1e-3), observables)
    assert estimate.details["chosen"] == "exact, typicality"
    errors = estimate.other_errors["observables"]
    assert abs(estimate.observables["across"] - truth.observables["across"]) < 5 * errors["across"]
    gaps = np.subtract(astuple(estimate.observables["m"]), astuple(truth.observables["m"]))
    assert (np.abs(gaps) < 5 * np.array(astuple(errors["m"]))).all()
    assert estimate.heat_capacity == pytest.approx(truth.heat_capacity, rel=0.1)


@pytest.mark.parametrize("method", ["mean-field", "plefka2", "clusters", "aer"])
def test_other_methods_give_what_their_estimate_holds(method):
    model = models.random_generic(models.chain(4), beta=0.3, seed=0)
    estimate = qq.solve(model, method, {"H": model.to_hamiltonian(), "m": qq.OrderParameter("X")})
    assert estimate.observables["H"] == pytest.approx(estimate.energy)
    assert estimate.observables["m"] == qq.OrderMoments(
        pytest.approx(estimate.magnetization[:, 0].mean())
    )
    assert (estimate.other_errors["observables"]["H"] is None) == (estimate.error is None)
    assert estimate.heat_capacity is None
    for label in ("ZIIZ", "IZZZ"):
        with pytest.raises(qq.UnsupportedError, match="Exact, Typicality or TensorNetwork"):
            qq.solve(model, method, {"far": label})


def test_results_are_saved_and_exported(tmp_path):
    estimate = qq.solve(qq.QBM.from_hamiltonian(HAMILTONIANS["small"]), None, observables_for(4))
    qq.save(tmp_path / "estimate", estimate)
    np.testing.assert_equal(vars(qq.load(tmp_path / "estimate")), vars(estimate))
    exported = json.loads(json.dumps(estimate.to_dict()))
    assert exported["observables"]["z"]["binder"] == estimate.observables["z"].binder


@pytest.mark.parametrize(
    ("observables", "message"),
    [
        ({"a": "ZZ"}, "observable 'a': it has 2 qubits"),
        ({"a": SparsePauliOp("ZZZ", 1j)}, "not Hermitian"),
        ({"a": qq.OrderParameter("Z", [1, -1])}, "2 weights"),
        ({"a": np.eye(8)}, "expected a SparsePauliOp"),
        (["ZZZ"], "must map names"),
    ],
)
def test_bad_observables_are_named(observables, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qq.solve(models.xyz(models.chain(3)), observables=observables)


@pytest.mark.parametrize("axis", "XZ")
def test_rounding_noise_makes_no_binder_cumulant(axis):
    singlet = qq.models.xyz(qq.models.chain(8, periodic=True), -1, -1, -1, beta=100)
    assert (
        qq.solve(singlet, "exact", {"m": qq.OrderParameter(axis)}).observables["m"].binder is None
    )


def test_withheld_correlations_are_given_as_the_reason():
    model = slow.from_terms([("XZZ", -1.2), ("IIZ", -0.1), ("ZZI", -0.1)])
    with pytest.raises(qq.UnsupportedError, match="withheld"):
        qq.solve(model, "plefka2", {"own": "XZZ"})
