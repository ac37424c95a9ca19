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
    """psi and the entropy at each of some measured values of <K>, and psi's own error."""

    log_partition: Array | None
    entropy: Array | None
    error: float


class Preparation(Protocol):
    """A mixture of circuits, one for each classically drawn bit string.

    Attributes:
        kind: "unitary" or "typical".
        bounds_log_partition: Whether the state's psi is a lower bound on the true one.
    """

    kind: ClassVar[str]
    bounds_log_partition: ClassVar[bool]

    @property
    def model(self) -> QBM: ...

    @property
    def layers(self) -> int: ...

    @property
    def bonds(self) -> Array: ...

    @property
    def distribution(self) -> Distribution: ...

    @property
    def log_partition(self) -> float: ...

    @property
    def magnetization(self) -> Array: ...

    @property
    def correlations(self) -> Array: ...

    @property
    def long_correlations(self) -> Array | None: ...

    @property
    def magnetization_noise(self) -> float:
        """The RMS sampling error of the noiseless `magnetization`."""
        ...

    def circuits(self, count: int, seed: int | None = None) -> list[QuantumCircuit]:
        """Return the circuits of drawn bit strings."""
        ...

    def template(self) -> QuantumCircuit:
        """Return one circuit whose parameters set the bit string and the measured axes."""
        ...

    def angles(self, bits: Array, bases: Array, wanted: Sequence[int]) -> Array:
        """Return some of the template's parameters, shape (wanted, strings, settings).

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
