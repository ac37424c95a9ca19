"""The preparations that a perfect device would be offered."""

from __future__ import annotations

from ...core import QBM
from .choosing import Candidate, Chooser
from .hardware import Device
from .method import require_measurable
from .noise_forecast import NoiseForecast

# So many that their noise plays no part in the choice.
_SHOTS = 10**9


def noiseless_candidates(model: QBM, preparation: str | None, seed: int) -> list[Candidate]:
    """Return the circuits, with the smallest predicted bias first."""
    from qiskit_aer.noise import NoiseModel

    require_measurable(model)
    ideal = NoiseForecast(Device(NoiseModel()), list(range(model.num_qubits)), _SHOTS, 9)
    return Chooser(model, ideal, preparation, None, None, False, seed).ranked()
