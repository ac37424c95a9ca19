"""What a measurement needs from a way of preparing the thermal state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from qiskit import QuantumCircuit

from ...._runtime import Array
from ....core import QBM


class Distribution(Protocol):
    """The classical distribution of the bit strings."""

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Draw bit strings, shape (count, n). Different jackknife groups are independent."""
        ...


class Thermodynamics(NamedTuple):
    """psi and the entropy at each of some measured values of <K>, where they are known."""

    log_partition: Array | None
    entropy: Array | None


class Preparation(Protocol):
    """An even mixture of circuits, whose angles may depend on a classically drawn bit string.

    Attributes:
        bounds_log_partition: Whether the state's psi is a lower bound on the true one.
    """

    bounds_log_partition: ClassVar[bool]

    @property
    def kind(self) -> str:
        """One of "typical", "unitary", "bath" and "circuits"."""
        ...

    @property
    def model(self) -> QBM: ...

    @property
    def layers(self) -> int | None: ...

    @property
    def distribution(self) -> Distribution | None: ...

    @property
    def num_frames(self) -> int:
        """How many sets of angles share each setting evenly."""
        ...

    @property
    def log_partition(self) -> float | None: ...

    @property
    def magnetization(self) -> Array | None:
        """What the circuits give without noise."""
        ...

    @property
    def magnetization_noise(self) -> float:
        """The RMS sampling error of that."""
        ...

    def templates(self) -> list[QuantumCircuit]:
        """Return the circuits, with parameters that set the bit string and the measured axes."""
        ...

    def angles(self, bits: Array, bases: Array, wanted: Sequence[int]) -> Array:
        """Return some of those parameters, shape (wanted, strings, settings x frames).

        Args:
            bits: The strings, shape (strings, n).
            bases: Each qubit's axis, shape (settings, n).
            wanted: The parameters' places in the template.
        """
        ...

    def thermodynamics(self, mean_exponents: Array) -> Thermodynamics:
        """Complete measured values of <K> with what is known classically."""
        ...


def turning_to_z(directions: Array) -> Array:
    """Return (theta, lambda) of the u(theta, 0, lambda) that takes each Bloch vector to z."""
    x, y, z = np.moveaxis(directions, -1, 0)
    return -np.array([np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)])
