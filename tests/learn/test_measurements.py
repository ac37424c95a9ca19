import numpy as np
import pytest
from numpy.testing import assert_allclose
from qiskit.quantum_info import DensityMatrix, state_fidelity
from qiskit_aer.noise import NoiseModel, ReadoutError

import qbm_qiskit as qq
from qbm_qiskit import geometry, learn, models

import slow

MODEL = models.random_generic(models.chain(3), beta=0.5, seed=0)


def shots(model, count, seed):
    bases = np.random.default_rng(seed).choice(list("XYZ"), (count, model.num_qubits))
    return learn.sample(model, count, bases, seed=seed + 1000), bases


def test_standard_errors_match_the_true_errors():
    fits = [learn.from_measurements(*shots(MODEL, 6000, seed), MODEL.edges) for seed in range(8)]
    scores = [
        (fit.coefficients - geometry.natural_coordinates(MODEL)) / fit.standard_errors
        for fit in fits
    ]
    assert 0.8 < slow.rms(scores) < 1.25


@pytest.mark.long
def test_standard_errors_in_a_model_past_dense_sizes():
    # Independent blocks can be sampled, and the chain through them learned as a whole.
    parts = [shots(MODEL, 6000, seed) for seed in range(5)]
    outcomes, bases = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
    fit = learn.from_measurements(
        outcomes, bases, models.chain(15), method=qq.Clusters(3), tolerance=1e-5
    )
    truth = np.append(np.tile(MODEL.h, (5, 1)), ([*MODEL.w, np.zeros((3, 3))] * 5)[:-1])
    assert 0.8 < slow.rms((fit.coefficients - truth) / fit.standard_errors) < 1.25


@pytest.mark.parametrize("count", [3, 300])
def test_few_shots_of_a_pure_state_give_a_finite_model(count):
    singlet = models.xyz([(0, 1)], -1, -1, -1, beta=30)
    fit = learn.from_measurements(*shots(singlet, count, 0))
    assert np.abs(fit.coefficients).max() <= 25
    assert np.isfinite(fit.standard_errors).all()
    assert fit.standard_errors.all()
    assert (
        count < 10 or state_fidelity(qq.thermal_state(fit.model), qq.thermal_state(singlet)) > 0.9
    )


def test_raw_shots_of_measured_are_corrected_for_readout():
    model, noise = models.random_generic([(0, 1)], beta=0.5, seed=1), NoiseModel()
    noise.add_all_qubit_readout_error(ReadoutError([[0.97, 0.03], [0.15, 0.85]]))
    fit = learn.from_measurements(qq.Measured(noise, layers=1).solve(model))
    assert_allclose(fit.coefficients, geometry.natural_coordinates(model), atol=0.05)


def test_published_tomography_shots():
    folder = slow.shared("data/tomography")
    outcomes, bases = (
        np.loadtxt(folder / f"N2_W_state_1000_samples_{name}.txt", kind)
        for name, kind in (("data", int), ("bases", str))
    )
    truth = DensityMatrix(np.loadtxt(folder / "N2_W_state_target_real.txt"))
    assert (
        state_fidelity(qq.thermal_state(learn.from_measurements(outcomes, bases).model), truth)
        > 0.995
    )


@pytest.mark.parametrize(
    ("outcomes", "bases", "message"),
    [
        ([[0, -1]], [["X", "Z"]], "has 0 beside -1"),
        ([0, 1], ["X", "Z"], r"shape \(shots, qubits\)"),
        ([[0, 1]], [["X", "Q"]], "not 'Q'"),
        ([[0, 1]], ["XZ"], "single letters"),
        ([[0, 1]], [["X", "Y", "Z"]], "bases must have shape"),
    ],
)
def test_bad_input(outcomes, bases, message):
    with pytest.raises(ValueError, match=message):
        learn.from_measurements(outcomes, bases)


@pytest.mark.long
def test_what_cold_shots_cannot_fix_stays_small_and_is_named():
    cold = models.transverse_ising(models.chain(5), beta=2)
    fit = learn.from_measurements(*shots(cold, 50_000, 0))
    assert np.abs(fit.coefficients).max() < 3.5
    assert "X0" in fit.undetermined
    assert "the data cannot fix" in repr(fit)
    assert learn.from_measurements(*shots(MODEL, 50_000, 0), MODEL.edges).undetermined == ()


@pytest.mark.long
def test_errors_cover_what_cold_shots_leave_open():
    cold = models.transverse_ising(models.chain(6), beta=2)
    truth = geometry.natural_coordinates(cold)
    fits = [learn.from_measurements(*shots(cold, 5000, seed), cold.edges) for seed in range(3)]
    scores = np.array([(fit.coefficients - truth) / fit.standard_errors for fit in fits])
    assert np.abs(scores).max() < 4
    assert abs(scores[:, truth != 0].mean()) < 1


@pytest.mark.long
@pytest.mark.parametrize(
    ("model", "options"),
    [
        (models.transverse_ising(models.complete(3), -1, 0.5, beta=2), {}),
        (models.transverse_ising(models.chain(3), beta=3), {}),
        (models.transverse_ising(models.chain(3), beta=2), {"l2": 0}),
        (models.transverse_ising(models.chain(3), beta=0.5), {"l1": 0.1}),
    ],
    ids=["frustrated", "cold", "no penalty", "lasso"],
)
def test_errors_cover_the_flattening_of_the_loss_and_the_penalties(model, options):
    H = model.to_hamiltonian()
    fits = [
        learn.from_measurements(*shots(model, 5000, seed), terms=H.paulis, **options)
        for seed in range(25)
    ]
    truth = -model.beta * H.coeffs.real
    scores = np.abs([(fit.coefficients - truth) / fit.standard_errors for fit in fits])
    assert (scores < 2).mean() > 0.9
    assert 0.2 < slow.rms(scores) < 1.3


def test_errors_do_not_depend_on_the_order_of_the_shots():
    outcomes, bases = shots(MODEL, 3000, 0)
    plain = learn.from_measurements(outcomes, bases, MODEL.edges)
    for order in np.random.default_rng(0).permutation(3000), np.lexsort(bases.T):
        fit = learn.from_measurements(outcomes[order], bases[order], MODEL.edges)
        assert_allclose(fit.standard_errors, plain.standard_errors, rtol=1e-6)


def test_a_long_term_and_a_shared_field():
    field = slow.SparsePauliOp(["IIX", "IXI", "XII"])
    model = qq.QBM.from_hamiltonian(-0.5 * field - slow.SparsePauliOp("ZXZ", 0.8))
    fit = learn.from_measurements(*shots(model, 30_000, 0), terms=[field, "ZXZ"])
    assert (np.abs(fit.coefficients - [0.5, 0.8]) < 3.5 * fit.standard_errors).all()
    assert fit.standard_errors.max() < 0.06
    with pytest.raises(ValueError, match="no shot measures ZXZ"):
        learn.from_measurements([[0, 0, 0]], "Z", terms=["ZXZ"])
