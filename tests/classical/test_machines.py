import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import logsumexp, rel_entr
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import check_estimator

import qbm_qiskit as qq
from qbm_qiskit import learn, models
from qbm_qiskit.classical import RBM, BoltzmannMachine, Hopfield, StackedRBMClassifier

import slow

STRINGS = np.array(list(np.ndindex((2,) * 5)))
SOURCE = models.transverse_ising(
    models.complete(5), np.random.default_rng(0).normal(0, 0.4, 10), 0, [0.5, -0.3, 0, 0.8, 0.2]
)
SOURCE = qq.QBM(SOURCE.h, SOURCE.edges, SOURCE.w, offset=1.5)
TRUTH, DATA = learn.probabilities(SOURCE).ravel(), learn.sample(SOURCE, 5000, seed=0)


def histogram(rows):
    return np.bincount(rows @ 2 ** np.arange(5)[::-1], minlength=32) / len(rows)


@pytest.mark.parametrize("rule", ["hebb", "storkey", "pseudo-inverse"])
def test_hopfield_recalls_damaged_patterns(rule):
    rng = np.random.default_rng(0)
    patterns = rng.integers(2, size=(8 if rule == "hebb" else 40, 200))
    memory, damaged = (
        Hopfield(rule, random_state=0).fit(patterns),
        patterns ^ (rng.random(patterns.shape) < 0.05),
    )
    assert_array_equal(memory.recall(np.where(np.arange(200) < 10, np.nan, damaged)), patterns)
    assert (memory.energy(patterns) < memory.energy(damaged)).all()


def test_storkeys_rule_against_its_definition():
    spins, weights = 1 - 2.0 * DATA[:4], np.zeros((5, 5))
    for s in spins:
        h = np.array(
            [
                [sum(weights[i, k] * s[k] for k in range(5) if k not in (i, j)) for j in range(5)]
                for i in range(5)
            ]
        )
        weights += (np.outer(s, s) - s[:, None] * h.T - h * s) / 5 * (1 - np.eye(5))
    assert_allclose(Hopfield("storkey").fit(DATA[:4]).weights_, weights, atol=1e-14)


def test_conversions_keep_probabilities_and_constants():
    psi, memory, machine = (
        qq.solve(SOURCE).log_partition,
        Hopfield.from_qbm(SOURCE),
        BoltzmannMachine.from_qbm(SOURCE),
    )
    assert_allclose(np.exp(-memory.energy(STRINGS) - psi), TRUTH)
    assert_allclose(np.exp(machine.score_samples(STRINGS)), TRUTH)
    for model in (memory.to_qbm(), machine.to_qbm()):
        assert_allclose(
            [*model.h.flat, *model.w.flat, model.offset],
            [*SOURCE.h.flat, *SOURCE.w.flat, 1.5],
            atol=1e-13,
        )
    rbm = RBM(3, 0).fit(DATA)
    assert_allclose(
        learn.probabilities(rbm.to_qbm(), range(5)).ravel(), np.exp(rbm.score_samples(STRINGS))
    )
    assert qq.solve(rbm.to_qbm()).log_partition == pytest.approx(rbm.log_partition().value)
    assert_allclose(RBM.from_qbm(rbm.to_qbm(), 5).intercept_hidden_, rbm.intercept_hidden_)
    with pytest.raises(ValueError, match="within one layer"):
        RBM.from_qbm(SOURCE, 3)


@pytest.mark.long
@pytest.mark.parametrize(
    ("machine", "worst"),
    [
        (BoltzmannMachine(), 0.004),
        (BoltzmannMachine(algorithm="pseudolikelihood"), 0.004),
        (BoltzmannMachine(0, 0, algorithm="sampled", max_iter=400), 0.006),
        (BoltzmannMachine(0, 0, algorithm="tap", max_iter=400), 0.15),
        (BoltzmannMachine(2, 0, max_iter=100), 0.006),
        (BoltzmannMachine(2, 0, algorithm="sampled", max_iter=400), 0.008),
        (RBM(6, 0), 0.008),
        (RBM(6, 0, algorithm="pcd", n_iter=25), 0.015),
        (RBM(6, 0, algorithm="cd", n_iter=25), 0.015),
        (RBM(6, 0, algorithm="tap", n_iter=25), 0.2),
    ],
    ids=repr,
)
def test_every_training_finds_the_distribution(machine, worst):
    logs = machine.fit(DATA).score_samples(STRINGS)
    assert logsumexp(logs) == pytest.approx(0, abs=1e-10)
    assert rel_entr(TRUTH, np.exp(logs)).sum() < worst


@pytest.mark.parametrize("machine", [BoltzmannMachine(2, 0, max_iter=30), RBM(4, 0)], ids=repr)
def test_samplers_and_annealing_against_enumeration(machine):
    machine.fit(DATA)
    drawn = machine.sample(8000, **({"steps": 100} if isinstance(machine, RBM) else {}))
    assert_allclose(histogram(drawn), np.exp(machine.score_samples(STRINGS)), atol=0.015)
    value, error = machine.log_partition(exact=False)
    assert abs(value - machine.log_partition().value) < 4 * error < 0.05


def test_filling_in_gives_conditional_probabilities():
    rbm = RBM(4, 0).fit(DATA)
    joint = np.exp(rbm.score_samples(STRINGS)).reshape((2,) * 5)[:, 1, :, 0, 1]
    expected = [joint[1].sum() / joint.sum(), 1, joint[:, 1].sum() / joint.sum(), 0, 1]
    assert_allclose(
        rbm.fill_missing([[np.nan, 1, np.nan, 0, 1]] * 50).mean(axis=0), expected, atol=0.01
    )


@pytest.mark.long
def test_sparse_data_do_not_saturate_the_features():
    X = sparse.csr_array(np.random.default_rng(0).random((300, 5000)) < 0.005)
    features = RBM(20, 0, n_iter=20).fit_transform(X)
    assert np.mean((features > 0.01) & (features < 0.99)) > 0.9
    assert features.std(axis=0).min() > 1e-3
    dense, packed = (
        RBM(20, 0, algorithm="cd", n_iter=2).fit(form).components_
        for form in (X[:, :200].toarray(), X[:, :200])
    )
    assert_allclose(dense, packed, atol=1e-6)


@pytest.mark.parametrize("X", [[[0, 255]], [[-1, 1]], sparse.csr_array([[2.0, 0]])])
def test_input_outside_the_unit_interval_is_an_error(X):
    with pytest.raises(ValueError, match=r"lie in \[0, 1\]"):
        RBM().fit(X)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_stacked_rbms_start_the_classifier_well():
    X, y = load_digits(return_X_y=True)
    classifier = StackedRBMClassifier((40, 30), 0, n_iter=15, max_iter=30).fit(X[::2] / 16, y[::2])
    assert classifier.score(X[1::2] / 16, y[1::2]) > 0.92
    assert (
        np.corrcoef(classifier.network_.coefs_[0].flat, classifier.rbms_[0].components_.T.flat)[
            0, 1
        ]
        > 0.7
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "estimator",
    [
        RBM(3, n_iter=5),
        BoltzmannMachine(max_iter=5),
        Hopfield(),
        StackedRBMClassifier([20], n_iter=5),
    ],
    ids=repr,
)
@pytest.mark.long
def test_scikit_learns_checks(estimator, monkeypatch):
    """The checks feed any real numbers. Refusing those is the one exception, so they are mapped."""
    for result in check_estimator(estimator, on_fail=None):
        error = result["exception"]
        if result["status"] == "failed":
            assert "scale or binarise it" in f"{error} {error.__cause__} {error.__context__}", (
                result
            )

    from qbm_qiskit.classical import units

    def mapped(*arguments, **options):
        X = validate(*arguments, **options).copy()
        values = X.data if sparse.issparse(X) else X
        if (values < 0).any():
            raise ValueError("Negative values in data")
        values[:] = (
            np.round(values / (1 + values))
            if isinstance(estimator, Hopfield | BoltzmannMachine)
            else np.minimum(values / 5, 1)
        )
        return X

    validate = units.validate_data
    monkeypatch.setattr(units, "validate_data", mapped)
    # Hopfield.transform takes NaN for an unknown unit, though fit does not.
    excused = (
        {"check_estimators_nan_inf": "NaN is an unknown unit"}
        if isinstance(estimator, Hopfield)
        else {}
    )
    check_estimator(estimator, expected_failed_checks=excused)


def test_rounding_past_the_unit_interval_is_clipped():
    X = np.array([[0, 1 + 2e-16], [1, -1e-17], [0.5, 0.5]])
    assert_array_equal(RBM(2, 0).fit(X).components_, RBM(2, 0).fit(X.clip(0, 1)).components_)


@pytest.mark.long
def test_a_machine_that_is_worse_than_independent_units_is_refused():
    with pytest.raises(qq.ConvergenceError, match="independent bits"):
        RBM(13, 0, algorithm="pcd", learning_rate=1e-9).fit(DATA)


@pytest.mark.long
def test_fifty_neurons():
    spikes = np.load(slow.shared("data/spikes") / "spikes50.npz")["spikes"]
    machine = BoltzmannMachine(random_state=0, max_iter=300).fit(spikes[::2])
    assert machine.score(spikes[1::2]) > -12.3
    assert_allclose(machine.sample(20_000).mean(axis=0), spikes.mean(axis=0), atol=0.015)
