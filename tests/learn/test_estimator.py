import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import qbm_qiskit as qq
from qbm_qiskit import learn
from qbm_qiskit.learn import QuantumBoltzmannMachine

PARITY = np.repeat([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]], [40, 25, 25, 10], axis=0)


def test_scikit_learns_checks():
    machine = QuantumBoltzmannMachine(1, transverse="hidden", max_steps=3, binarize=0.5)
    check_estimator(machine, on_skip=None)


@pytest.mark.parametrize("visible", [3, pytest.param(9, marks=pytest.mark.long)])
def test_scores_and_features_against_the_density_matrix(visible):
    X = (np.random.default_rng(0).random((60, visible)) < 0.3).astype(int)
    machine = QuantumBoltzmannMachine(2, max_steps=4, random_state=0).fit(X)
    joint = qq.thermal_state(machine.model_).probabilities().reshape(2, 2, -1)
    joint = joint[..., X @ 2 ** np.arange(visible)]
    marginal = joint.sum(axis=(0, 1))
    assert_allclose(machine.score_samples(X), np.log(marginal))
    features = [joint[:, 1].sum(axis=0), joint[1].sum(axis=0)] / marginal
    assert_allclose(machine.transform(X), features.T)
    assert machine.score(X) == pytest.approx(learn.score(machine.fit_, X))


@pytest.mark.long
def test_samples_look_like_the_data():
    bits, spins = (
        QuantumBoltzmannMachine(1, random_state=0).fit(X) for X in (PARITY, 1 - 2 * PARITY)
    )
    drawn = bits.sample(4000)
    assert_allclose(drawn.mean(axis=0), PARITY.mean(axis=0), atol=0.03)
    assert (drawn.sum(axis=1) % 2).mean() < 0.01
    assert_array_equal(spins.sample(4000), 1 - 2 * drawn)
    assert spins.score([[1, 1, 1]]) == bits.score([[0, 0, 0]])


def test_a_grid_search_and_a_pipeline():
    X = np.random.default_rng(0).permutation(PARITY)
    machine = QuantumBoltzmannMachine(quantum=False, max_steps=60, random_state=0)
    assert GridSearchCV(machine, {"hidden": [0, 2]}, cv=2).fit(X).best_params_ == {"hidden": 2}
    labels = X.any(axis=1)
    assert make_pipeline(machine, LogisticRegression(C=100)).fit(X, labels).score(X, labels) == 1


def test_bad_input():
    with pytest.raises(ValueError, match=r"must hold bits.*0\.5"):
        QuantumBoltzmannMachine().fit([[0.5, 1]])
    with pytest.raises(ValueError, match="hidden=0"):
        QuantumBoltzmannMachine(0, quantum=False).fit_transform(PARITY)


@pytest.mark.long
def test_only_the_estimator_needs_scikit_learn():
    code = (
        "import sys; sys.modules['sklearn'] = None; from qbm_qiskit.learn import *; "
        "import qbm_qiskit as qq; qq.learn.QuantumBoltzmannMachine"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "QuantumBoltzmannMachine needs sklearn, from the ml extra" in run.stderr


def test_samples_and_scores_keep_the_convention_of_the_training_data():
    bits = np.random.default_rng(0).random((200, 3)) < 0.8
    machine = qq.learn.QuantumBoltzmannMachine(1, binarize=8, random_state=0).fit(16 * bits)
    drawn = machine.sample(500)
    assert set(drawn.ravel()) == {0, 16}
    assert machine.score(drawn) == pytest.approx(machine.score(16 * bits), abs=0.2)
    with pytest.raises(ValueError, match="trained on bits"):
        machine.set_params(binarize=None).fit(bits).score([[1, 1, 1], [1, -1, 1]])
