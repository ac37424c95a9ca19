import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.primitives import BitArray
from qiskit.quantum_info import Statevector

import qbm_qiskit as qq
from qbm_qiskit import learn, models
from qbm_qiskit.learn import bitstrings
from qbm_qiskit.learn.data import read_samples, state_indices
from qbm_qiskit.learn.family import Family

import slow

SAMPLES = learn.sample(
    models.random_transverse_ising(models.complete(3), beta=1.5, seed=2), 500, seed=0
)
DATA = read_samples("samples", SAMPLES)
X_AND_Z, ZZ = [True, False, True], np.diag([False, False, True])


@pytest.mark.parametrize("objective", ["likelihood", "bound"])
def test_gradients_against_finite_differences(objective):
    fields = np.array([X_AND_Z] * 5) & [
        [objective == "likelihood" or q > 2, 1, 1] for q in range(5)
    ]
    family = Family.of(5, models.complete(5)[:-1], fields, ZZ)
    gain = (
        bitstrings.Likelihood(family).of(*DATA)
        if objective == "likelihood"
        else bitstrings.clamped_gain(family, *DATA)
    )
    values, step = np.random.default_rng(0).normal(size=(2, len(family.terms))) * [[0.5], [1e-6]]
    assert (gain(values + step)[0] - gain(values - step)[0]) / 2 == pytest.approx(
        gain(values)[1] @ step, rel=1e-6
    )
    psi = slow.thermal(family.model(values)).log_partition * (objective == "bound")
    assert gain(values)[0] - psi == pytest.approx(learn.score(family.model(values), SAMPLES))


def test_the_embedding_against_its_state_vector():
    family = Family.of(3, models.complete(3), X_AND_Z, np.eye(3, dtype=bool))
    vector = np.sqrt(np.bincount(state_indices(DATA[0]), DATA[1], 8))
    expected = (slow.operators(3, family.edges) @ vector @ vector).real[family.terms]
    assert_allclose(bitstrings.embedded_expectations(family, *DATA), expected, atol=1e-12)
    fit = learn.from_bitstrings(SAMPLES, objective="embedding")
    assert (
        qq.thermal_state(fit.model).expectation_value(Statevector(vector).to_operator()).real > 0.97
    )


def test_arrays_counts_and_bit_arrays_agree():
    packed = BitArray.from_bool_array(SAMPLES.astype(bool), order="little")
    first, *others = (
        learn.from_bitstrings(form, quantum=False).coefficients
        for form in (SAMPLES, packed, packed.get_counts())
    )
    assert_allclose(others, [first] * 2, atol=1e-12)
    assert_allclose(
        qq.solve(learn.from_bitstrings(SAMPLES, quantum=False).model).magnetization[:, 2],
        1 - 2 * SAMPLES.mean(axis=0),
        atol=1e-4,
    )


@pytest.mark.parametrize("objective", ["likelihood", "bound"])
def test_hidden_qubits_learn_parity_which_pairs_cannot(objective):
    counts = dict.fromkeys(["000", "011", "101", "110"], 1)
    fit = learn.from_bitstrings(counts, hidden=2, objective=objective, validation=counts)
    assert fit.model.num_qubits == 5
    assert learn.score(fit, counts) > -np.log(4) - 0.1
    assert learn.score(learn.from_bitstrings(counts, quantum=False), counts) == pytest.approx(
        -np.log(8)
    )


def test_transverse_fields_leave_zero_and_beat_the_classical_machine():
    counts = {"0000": 9, "0111": 7, "1011": 5, "1101": 8, "0001": 1, "1110": 6, "1000": 1}
    quantum, classical = (learn.from_bitstrings(counts, quantum=flag) for flag in (True, False))
    assert np.abs(quantum.model.h[:, 0]).max() > 0.3
    assert learn.score(quantum, counts) > learn.score(classical, counts) + 0.01


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ({"01": 1, "1": 1}, {}, "one length"),
        ({"0": -1}, {}, "negative"),
        ([[0, 2]], {}, "bits"),
        ([[0, 1]], {"hidden": 1, "objective": "embedding"}, "no hidden"),
    ],
)
def test_bad_input(samples, options, message):
    with pytest.raises(ValueError, match=message):
        learn.from_bitstrings(samples, **options)
