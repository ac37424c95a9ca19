import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.primitives import BitArray
from qiskit.quantum_info import SparsePauliOp, Statevector

import qbm_qiskit as qq
from qbm_qiskit import learn, models
from qbm_qiskit.learn.data import read_samples, state_indices
from qbm_qiskit.learn.family import Family
from qbm_qiskit.learn.likelihoods import IsingFamily, dense_likelihood, embedded_means
from qbm_qiskit.learn.minibatches import Minibatches

import slow

SAMPLES = learn.sample(
    models.random_transverse_ising(models.complete(3), beta=1.5, seed=2), 500, seed=0
)
DATA = read_samples("samples", SAMPLES)
X_AND_Z, ZZ = [True, False, True], np.diag([False, False, True])


NO_INPUTS = np.zeros(0, dtype=int)
STRINGS = np.array(list(np.ndindex((2,) * 5)))


def with_hidden(quantum_from):
    fields = np.array([X_AND_Z] * 5) & [[q >= quantum_from, 1, 1] for q in range(5)]
    return Family.of(5, models.complete(5)[:-1], fields, ZZ)


def bars_and_stripes(side):
    lines = np.array(list(np.ndindex((2,) * side)))
    return np.unique(np.vstack([np.repeat(lines, side, axis=1), np.tile(lines, side)]), axis=0)


@pytest.mark.parametrize("inputs", [[], [0]])
@pytest.mark.parametrize("route", ["dense", "listed"])
def test_gradients_against_finite_differences(route, inputs):
    inputs = np.array(inputs, dtype=int)
    if route == "dense":
        family = with_hidden(len(inputs))
        gain = dense_likelihood(family, inputs)(DATA)
    else:
        family = with_hidden(3)
        gain = IsingFamily(family, 3, inputs).listed_likelihood(DATA)
    values, step = np.random.default_rng(0).normal(size=(2, len(family))) * [[0.5], [1e-6]]
    slope = (gain(values + step)[0] - gain(values - step)[0]) / 2
    assert slope == pytest.approx(gain(values)[1] @ step, rel=1e-6)
    assert gain(values)[0] == pytest.approx(
        learn.score(family.model(values), SAMPLES, inputs=inputs)
    )


@pytest.mark.parametrize("quantum_from", [0, 3])
def test_chains_give_the_exact_gradient(quantum_from):
    family = with_hidden(quantum_from)
    values = np.random.default_rng(1).normal(0, 0.8, len(family))
    ising = IsingFamily(family, 3, NO_INPUTS)
    batches = Minibatches(ising, DATA, None, 0 * values, learn.Options())
    gradients = [batches._gradient(values)[0] for _ in range(1000)][20:]
    exact = dense_likelihood(family, NO_INPUTS)(DATA)(values)[1]
    assert_allclose(-np.mean(gradients, axis=0), exact, atol=0.02)


def test_the_embedding_against_its_state_vector():
    family = Family.of(3, models.complete(3))
    vector = np.sqrt(np.bincount(state_indices(DATA[0]), DATA[1], 8))
    expected = (slow.operators(3, models.complete(3)) @ vector @ vector).real
    assert_allclose(embedded_means(family, DATA), expected, atol=1e-12)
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
        ([[0, 1]], {"transverse": "hidden"}, "needs hidden qubits"),
        ([[0, 1]], {"transverse": "all", "objective": "bound"}, "contradicts"),
        ([[0, 1]], {"objective": "bound"}, "only on hidden qubits"),
        ([[0, 1]], {"objective": "embedding", "algorithm": "sampled"}, "no `algorithm`"),
        ([[0, 1]], {"transverse": "all", "quantum": False}, "contradicts"),
        ([[0, 1]], {"inputs": [0, 1]}, "no column to predict"),
        ([[0, 1]], {"terms": ["ZZZ"]}, "terms has 3 qubits"),
    ],
)
def test_bad_input(samples, options, message):
    with pytest.raises(ValueError, match=message):
        learn.from_bitstrings(samples, **options)


@pytest.mark.long
def test_parity_of_five_bits_leaves_the_uniform_saddle():
    even = STRINGS[STRINGS.sum(axis=1) % 2 == 0]
    assert learn.score(learn.from_bitstrings(even, hidden=4), even) > -np.log(16) - 0.01


def test_every_stripe_is_learned_and_sampled():
    images = bars_and_stripes(3)
    fit = learn.from_bitstrings(images, hidden=3)
    assert learn.score(fit, images) > -np.log(14) - 0.02
    assert fit.model.h[9:, 0].all()
    drawn = learn.sample(fit, 300, seed=0)[:, :9]
    assert {*map(tuple, drawn.tolist())} >= {*map(tuple, images.tolist())}


@pytest.mark.long
def test_minibatches_keep_distant_modes_in_proportion():
    rng = np.random.default_rng(0)
    modes = rng.integers(2, size=(3, 30))
    bits = modes[rng.choice(3, 3000, p=[0.6, 0.3, 0.1])] ^ (rng.random((3000, 30)) < 0.03)
    fit = learn.from_bitstrings(
        bits, hidden=3, edges=[(i, j) for i in range(30) for j in (30, 31, 32)], max_steps=8
    )
    drawn = learn.sample(fit, 1000, seed=0)[:, :30]
    nearest = (drawn[:, None] != modes).sum(axis=2).argmin(axis=1)
    assert_allclose(np.bincount(nearest) / 1000, [0.6, 0.3, 0.1], atol=0.07)
    assert learn.score(fit, bits) > -(30 * 0.1347 + 0.898) - 0.2


@pytest.mark.long
def test_past_twelve_bits_the_default_is_quantum_and_beats_the_classical_chain():
    chain = models.chain(16)
    bits = learn.sample(models.transverse_ising(chain, beta=4), 4000, seed=0)
    quantum = learn.from_bitstrings(bits[::2], edges=chain, max_steps=6)
    classical = learn.from_bitstrings(bits[::2], edges=chain, quantum=False)
    assert np.abs(quantum.model.h[:, 0]).min() > 0.3
    assert learn.score(quantum, bits[1::2]) > learn.score(classical, bits[1::2]) + 0.1


@pytest.mark.long
def test_a_useless_model_is_refused_unless_it_was_stopped_early():
    options = {"quantum": False, "algorithm": "sampled", "learning_rate": 1e-9}
    with pytest.raises(qq.ConvergenceError, match="independent bits") as caught:
        learn.from_bitstrings(SAMPLES, **options)
    assert isinstance(caught.value.last_iterate, learn.Fit)
    learn.from_bitstrings(SAMPLES, max_steps=1, **options)
    learn.from_bitstrings(STRINGS, quantum=False)


def test_a_training_that_blows_up_returns_its_best_model():
    fit = learn.from_bitstrings(SAMPLES, 1, optimizer="adam", learning_rate=50, max_steps=1)
    assert fit.loss == fit.history["loss"][0] < fit.history["loss"][1]
    assert not fit.converged


@pytest.mark.parametrize(
    "options", [{}, {"algorithm": "sampled", "transverse": "hidden", "max_steps": 8}]
)
def test_a_classifier_learns_exclusive_or(options):
    inputs = STRINGS[:8, 2:]
    labels = inputs[:, :1] ^ inputs[:, 1:2]
    rows = np.tile(np.hstack([labels, inputs]), (100, 1))
    fit = learn.from_bitstrings(rows, hidden=3, inputs=[1, 2, 3], **options)
    assert_allclose(learn.predict(fit, inputs), labels, atol=0.15)
    assert learn.score(fit, rows) > -0.1


@pytest.mark.long
@pytest.mark.parametrize("options", [{}, {"algorithm": "sampled", "max_steps": 6}])
def test_a_long_string_and_a_shared_transverse_field(options):
    field = SparsePauliOp(["IIX", "IXI", "XII"])
    truth = qq.QBM.from_hamiltonian(
        -0.8 * field - SparsePauliOp(["ZZZ", "IIZ", "ZZI"], [1.2, 0.5, -0.6])
    )
    counts = {f"{k:03b}": p for k, p in enumerate(qq.thermal_state(truth).probabilities())}
    fit = learn.from_bitstrings(counts, terms=[field, "ZZZ", "IIZ", "ZZI"], **options)
    assert fit.terms[0] == "X0 + X1 + X2"
    assert learn.score(fit, counts) == pytest.approx(learn.score(truth, counts), abs=1e-3)


def test_a_method_supplies_the_free_side_of_a_quantum_model():
    fit = learn.from_bitstrings(SAMPLES, method="exact")
    assert np.abs(fit.model.h[:, 0]).max() > 0.5
    assert learn.score(fit, SAMPLES) == pytest.approx(-fit.loss, abs=1e-3)


@pytest.mark.long
def test_two_sharp_modes_keep_their_weights():
    fit = learn.from_bitstrings(["0" * 40] * 700 + ["1" * 40] * 300, quantum=False, max_steps=10)
    assert learn.sample(fit, 2000, seed=0).mean() == pytest.approx(0.3, abs=0.05)
