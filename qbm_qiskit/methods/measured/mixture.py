"""The thermal state as circuits to put before one's own."""

from __future__ import annotations

import numpy as np
from qiskit import QuantumCircuit

from ..._runtime import ConvergenceError, checks
from ...core import QBM, require_model
from .choosing import Chooser
from .hardware import Device
from .method import require_measurable
from .noise_forecast import NoiseForecast

# So many that their noise plays no part in the choice.
_SHOTS = 10**9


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
    "predicted_bias" of m and the edge correlations, as an RMS.

    Args:
        model: Whose state to prepare.
        count: How many circuits.
        seed: Seeds the bit strings and any training.
        preparation: "typical" or "unitary". The default has the smaller predicted bias.
        max_bias: The largest predicted bias to accept.

    Raises:
        ConvergenceError: The predicted bias is above `max_bias`.
        UnsupportedError: A model of over 10 qubits has long terms.
    """
    from qiskit_aer.noise import NoiseModel

    require_model(model)
    require_measurable(model)
    checks.integer("count", count, 1)
    checks.seed(seed)
    checks.choice("preparation", preparation, (None, "typical", "unitary"))
    checks.positive("max_bias", max_bias)
    rng = np.random.default_rng(seed)
    ideal = NoiseForecast(Device(NoiseModel()), list(range(model.num_qubits)), _SHOTS, 9)
    chooser = Chooser(model, ideal, preparation, None, None, False, int(rng.integers(2**62)))
    gibbs, _, bias, _ = chooser.ranked()[0]
    if not bias <= max_bias:
        raise ConvergenceError(
            f"the best shallow circuits have a predicted bias of {bias:.2g}; raise `max_bias` to "
            "accept that, or use GibbsState, which takes ancillas",
            gibbs.magnetization,
        )
    circuits = gibbs.circuits(count, int(rng.integers(2**62)))
    for circuit in circuits:
        circuit.metadata = {"preparation": gibbs.kind, "predicted_bias": bias}
    return circuits
