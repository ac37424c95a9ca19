"""How much one job may hold."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ....files import stored_as

# IBM's service refuses a job with more.
_EXECUTIONS = 10**7
_TWO_QUBIT_GATES = 5 * 10**6
# This keeps a request to some tens of megabytes.
_ANGLES = 4 * 10**6
# Twirling cuts a circuit's shots into up to 32 equal parts of at least 64.
_TWIRLS = 32
_SHOTS_PER_TWIRL = 64


@stored_as("job_limits")
@dataclass(frozen=True)
class JobLimits:
    """A backend's most shots for a circuit, and its most circuits in a job."""

    shots: int = _EXECUTIONS // 2
    circuits: int = _EXECUTIONS

    @classmethod
    def of(cls, backend: Any) -> JobLimits:
        """Read the limits wherever vendors state them."""
        described = getattr(backend, "configuration", lambda: None)()
        validator = backend.options.validator.get("shots")
        shots = [
            cls.shots,
            getattr(backend, "max_shots", None),
            getattr(described, "max_shots", None),
            validator[1] if isinstance(validator, tuple) else None,
        ]
        return cls(int(min(filter(None, shots))), backend.max_circuits or cls.circuits)

    def circuits_per_job(self, shots: int, two_qubit_gates: int, angles: int) -> int:
        """Return how many such circuits fit in a job, whether or not the service twirls them."""
        per_twirl = max(_SHOTS_PER_TWIRL, -(-shots // _TWIRLS))
        twirls = -(-shots // per_twirl)
        return min(
            self.circuits,
            _EXECUTIONS // (twirls * per_twirl),
            _TWO_QUBIT_GATES // max(twirls * two_qubit_gates, 1),
            _ANGLES // max(angles, 1),
        )
