import numpy as np
import pytest

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.core import ENERGY, Request

import slow


@pytest.mark.long
@pytest.mark.parametrize(
    "model",
    [
        models.transverse_ising(models.lattice(4, 4), 0.8, 0, 0.02),
        models.transverse_ising(
            models.complete(10),
            np.random.default_rng(0).normal(size=45),
            0,
            np.linspace(-0.5, 0.5, 10),
        ),
    ],
    ids=["ordered", "glass"],
)
def test_error_bars_against_enumeration(model):
    truth, runs = (
        qq.solve(model, "exact"),
        [qq.GibbsSampler(sweeps=200, seed=seed).solve(model) for seed in range(12)],
    )
    assert (
        0.6
        < slow.rms(
            [(e.magnetization - truth.magnetization)[:, 2] / e.standard_error[:, 2] for e in runs]
        )
        < 1.5
    )
    assert slow.rms([(e.energy - truth.energy) / e.other_errors["energy"] for e in runs]) < 1.6
    # The stated error also allows for states that were never seen, and the jackknife does not.
    first = qq.GibbsSampler(sweeps=200).result(model, Request.read(None, model.num_qubits))
    assert (
        0.5 < slow.rms([e.energy - truth.energy for e in runs]) / first.noise.scalars[ENERGY] < 1.6
    )
    assert runs[0].log_partition is None


@pytest.mark.long
def test_chains_that_have_not_mixed_are_refused():
    with pytest.raises(qq.ConvergenceError, match="not mixed"):
        qq.GibbsSampler(sweeps=20).solve(
            models.edwards_anderson(models.lattice(20, 20), 0, beta=10, seed=0)
        )


def test_a_quantum_model_is_refused():
    with pytest.raises(ValueError, match="qubit 0 has an X or Y field"):
        qq.solve(models.transverse_ising([(0, 1)]), "gibbs")
