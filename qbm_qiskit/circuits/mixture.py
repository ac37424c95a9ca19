"""The thermal state as circuits to put before one's own."""

from __future__ import annotations

import numpy as np
from qiskit import QuantumCircuit

from .._runtime import ConvergenceError, checks
from ..core import QBM, require_model
from ..methods import Auto
from ..methods.measured import all_moments, noiseless_candidates

# A predicted bias above this is worth checking.
_SMALL_BIAS = 0.01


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
    "predicted_bias" of m and the edge correlations, as an RMS. Where the circuits' own expansion
    cannot vouch for a small one, it is their distance from the values of `Auto`.

    Args:
        model: Whose state to prepare.
        count: How many circuits.
        seed: Seeds the bit strings and any training.
        preparation: "typical" or "unitary". The default has the smaller predicted bias.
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
    candidates = noiseless_candidates(model, preparation, int(rng.integers(2**62)))
    gibbs, _, bias, _, is_guess = candidates[0]
    if is_guess or bias > min(_SMALL_BIAS, max_bias):
        truth = all_moments(Auto(tolerance=3e-3, budget=20, seed=seed).solve(model))
        judged = ((all_moments(each.gibbs).less(truth).size, each.gibbs) for each in candidates)
        bias, gibbs = min(judged, key=lambda pair: pair[0])
    if not bias <= max_bias:
        raise ConvergenceError(
            f"the best shallow circuits have a predicted bias of {bias:.2g}",
            gibbs.magnetization,
            advice="raise `max_bias` to accept that, or use GibbsState, which takes ancillas",
        )
    circuits = gibbs.circuits(count, int(rng.integers(2**62)))
    for circuit in circuits:
        circuit.metadata = {"preparation": gibbs.kind, "predicted_bias": bias}
    return circuits
