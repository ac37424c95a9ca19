"""Training quantum machines, and using them."""

from __future__ import annotations

import numpy as np
from qiskit.quantum_info import DensityMatrix

from qbm_qiskit import learn, models

from . import plain
from .case import Inputs, Race, case, largest_gap
from .geometry import exponent


@case("`learn.from_expectations`", "chain of {}", 2, 3, 7)
def from_expectations(n: int, inputs: Inputs) -> Race:
    H = inputs.chain(n).to_hamiltonian()
    values = plain.thermal_means(H)
    return Race(
        lambda: learn.from_expectations(H.paulis, values).coefficients,
        {"SciPy": lambda: plain.fit(H.paulis, values)},
        tolerance=1e-3,
    )


@case("`from_state`", "chain of {}", 2, 3, 7)
def from_state(n: int, inputs: Inputs) -> Race:
    model = inputs.chain(n)
    K = exponent(model)
    rho = plain.thermal(-K)[0]
    return Race(
        lambda: learn.from_state(DensityMatrix(rho), model.edges).model.parameters,
        {"SciPy": lambda: plain.fit(K.paulis, plain.means(rho, K.paulis))},
        tolerance=1e-3,
    )


@case("`from_measurements`", "chain of {}", 2, 3, 6)
def from_measurements(n: int, inputs: Inputs) -> Race:
    """The script fits the means of the shots, so it gives no errors."""
    model = inputs.chain(n, 0.5)
    paulis = exponent(model).paulis
    bases = inputs.rng.choice(list("XYZ"), (20_000, n))
    bits = learn.sample(model, len(bases), bases, seed=inputs.seed())

    def by_scipy() -> np.ndarray:
        means = []
        for label in paulis.to_labels():
            letters = np.array(list(label[::-1]))
            own = letters != "I"
            shots = bits[(bases[:, own] == letters[own]).all(axis=1)]
            means.append(np.mean((-1.0) ** shots[:, own].sum(axis=1)))
        return plain.fit(paulis, np.array(means))

    return Race(
        lambda: learn.from_measurements(bits, bases, model.edges).model.parameters,
        {"SciPy": by_scipy},
        tolerance=0.1,
    )


@case("classical `from_bitstrings`", "{} bits", 3, 4, 14)
def classical_bitstrings(n: int, inputs: Inputs) -> Race:
    bits = inputs.bits(2000, n)
    return Race(
        lambda: learn.from_bitstrings(bits, quantum=False, l2=0),
        {"SciPy": lambda: plain.ising_score(bits)},
        tolerance=1e-4,
        gap=lambda fit, score: abs(learn.score(fit, bits) - score),
    )


@case("`from_bitstrings`, `predict`", "{} bits", 2, 3, 5)
def bitstrings(n: int, inputs: Inputs) -> Race:
    bits = inputs.bits(2000, n)
    return Race(
        lambda: learn.predict(learn.from_bitstrings(bits, inputs=[0]), bits[:, :1]),
        unit={"SciPy's classical fit": lambda: plain.ising_score(bits)},
    )


@case("`QuantumBoltzmannMachine`", "{} bits", 2, 3, 6)
def estimator(n: int, inputs: Inputs) -> Race:
    bits = inputs.bits(2000, n)
    machine = learn.QuantumBoltzmannMachine(hidden=1, random_state=inputs.seed())
    return Race(
        lambda: machine.fit(bits).transform(bits),
        unit={"SciPy's classical fit": lambda: plain.ising_score(bits)},
    )


@case("`sample`, 10,000 shots", "Ising chain of {}", 3, 4, 10)
def sample(n: int, inputs: Inputs) -> Race:
    model, shots = inputs.ising(models.chain(n)), 10_000
    H = model.to_hamiltonian()

    def by_numpy() -> np.ndarray:
        chances = plain.thermal(H)[0].diagonal().real
        return inputs.rng.choice(2**n, (shots, 1), p=chances) >> np.arange(n) & 1

    return Race(
        lambda: learn.sample(model, shots, seed=0),
        {"NumPy": by_numpy},
        tolerance=0.04,
        gap=lambda ours, theirs: largest_gap(ours.mean(axis=0), theirs.mean(axis=0)),
    )


@case("`probabilities`, `score`", "Ising chain of {}", 3, 4, 10)
def probabilities(n: int, inputs: Inputs) -> Race:
    model, bits = inputs.ising(models.chain(n)), inputs.bits(2000, n)
    H = model.to_hamiltonian()

    def by_numpy() -> np.ndarray:
        chances = plain.thermal(H)[0].diagonal().real
        return np.append(chances, np.log(chances[bits @ 2 ** np.arange(n)]).mean())

    return Race(
        lambda: np.append(learn.probabilities(model).T, learn.score(model, bits)),
        {"NumPy": by_numpy},
    )
