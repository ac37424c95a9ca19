"""The thermal state as circuits to put before one's own."""

from __future__ import annotations

from itertools import chain

import numpy as np
import scipy  # Its submodules then load on first use, which keeps the package's import short.
from qiskit import QuantumCircuit

from .._runtime import Array, ConvergenceError, checks
from ..core import QBM, Symmetries, flat_means, require_model
from ..methods import Auto
from ..methods.measured import require_measurable
from ..methods.measured.preparation import (
    Moments,
    Shallow,
    ShallowCircuits,
    bond_strengths,
    noiseless_means,
)

# A predicted bias above this is worth checking.
_SMALL_BIAS = 2e-3


def thermal_circuits(
    model: QBM,
    count: int,
    *,
    seed: int | None = 0,
    preparation: str | None = None,
    max_bias: float = 0.05,
) -> list[QuantumCircuit]:
    """Return circuits on the model's qubits alone, whose even mixture is its thermal state.

    Each is for one drawn bit string, so an average over them has an error of up to 1 / sqrt(count).
    They are shallow, and so have a bias too. Their `metadata` has the "preparation", and the
    "predicted_bias" of m and the edge correlations, as an RMS. Longer strings may be further off.
    Unless the cluster expansion behind the circuits shows that bias to be small, it is found as
    their distance from the values of `Auto`.

    Args:
        model: Whose state to prepare.
        count: How many circuits.
        seed: Seeds the bit strings and any training.
        preparation: "typical" or "unitary". The default has the smaller bias.
        max_bias: The largest predicted bias to accept.

    Raises:
        ConvergenceError: The predicted bias is above `max_bias`, or nothing can judge it.
        UnsupportedError: A model of over 10 qubits has long terms.
    """
    require_model(model)
    checks.integer("count", count, 1)
    checks.seed(seed)
    checks.choice("preparation", preparation, (None, "typical", "unitary"))
    checks.positive("max_bias", max_bias)
    rng = np.random.default_rng(seed)
    require_measurable(model)
    couplers = dict.fromkeys(bond_strengths(model), 0.0)
    shallow = ShallowCircuits(
        model, lambda _: couplers, preparation, None, int(rng.integers(2**62))
    )
    bias, gibbs = _least_biased(shallow, min(_SMALL_BIAS, max_bias), seed)
    if not bias <= max_bias:
        raise ConvergenceError(
            f"the best shallow circuits have a predicted bias of {bias:.2g}",
            gibbs.magnetization,
            advice="raise `max_bias` to accept that, or use GibbsState, which takes ancillas",
        )
    circuits = gibbs.circuits(count, int(rng.integers(2**62)))
    generators = Symmetries(model).generators
    for circuit in circuits:
        if len(generators) and gibbs.kind == "unitary":
            circuit.rv(*_random_turn(generators, rng), circuit.qubits)
        circuit.metadata = {"preparation": gibbs.kind, "predicted_bias": bias}
    return circuits


def _least_biased(
    shallow: ShallowCircuits, enough: float, seed: int | None
) -> tuple[float, Shallow]:
    """Return the first circuits whose bias is small enough, or else the best, with that bias."""
    typical = next(shallow.typical(), None)
    if typical is not None and typical.bias <= enough:
        return typical.bias, typical.states
    model = shallow.model
    truth = flat_means(Auto(tolerance=enough, budget=20, seed=seed).solve(model))
    judged: list[tuple[float, Shallow]] = []
    first: list[Shallow] = [typical.states] if typical else []
    for gibbs in chain(first, shallow.unitaries()):
        gaps = np.split(noiseless_means(gibbs) - truth, [3 * model.num_qubits])
        judged.append((Moments(*gaps).size, gibbs))
        if judged[-1][0] <= enough:
            break
    return min(judged, key=lambda pair: pair[0])


def _random_turn(generators: Array, rng: np.random.Generator) -> Array:
    """Draw a continuous symmetry, as a rotation vector. A few fixed ones average only pairs."""
    if len(generators) == 3:
        return np.asarray(scipy.spatial.transform.Rotation.random(rng=rng).as_rotvec())
    return np.asarray(rng.uniform(0, 2 * np.pi) * generators[0][[1, 2, 0], [2, 0, 1]])
