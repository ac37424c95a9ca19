"""What the driver needs from a Monte Carlo algorithm."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..._runtime import Array
from ...core import SpinForm, orbits, value_labels
from .arrays import Probes, Replicas, Schedule


class Engine(Protocol):
    """Updates and measures the worldlines of one model.

    A measurement is a vector of *raw* values in the engine's own order, and then the probes' sums.

    Attributes:
        form: The model in its own axes.
        name: The algorithm, for people.
        interval: The sweeps between two measurements.
        ordered_spins: Those that satisfy a spanning forest of its bonds.
        has_rival_phases: Whether its terms compete, so that a phase may hide from the chains.
        room: The lengths of a replica's `times` and `owners`.
    """

    form: SpinForm
    name: str
    interval: int
    ordered_spins: Array
    has_rival_phases: bool
    room: tuple[int, int]

    @property
    def classes(self) -> Array:
        """A number for each orbit of raw values under the symmetries. -1 marks those that are 0."""
        ...

    def unseen_events(self, samples: int, spins: Array) -> tuple[Array | float, float]:
        """Return what one event near these rows of spins may add to each class's mean, and to K."""
        ...

    def sweep_seconds(self, factor: float) -> float:
        """Predict one sweep at this factor of K, on one core."""
        ...

    def measurement_seconds(self, factor: float) -> float:
        """Predict one measurement at this factor of K, on one core."""
        ...

    @property
    def exponent_weights(self) -> Array:
        """Rows that turn the raw values into the tallies DIAGONAL, FLIPPING and IMBALANCE."""
        ...

    def advance(
        self,
        probes: Probes,
        replicas: Replicas,
        schedule: Schedule,
        rng: np.random.Generator,
        tallies: Array,
        out: Array,
    ) -> None:
        """Sweep, and add to each temperature's tallies, and to a row of `out` for the coldest."""
        ...

    def expectations(self, raw: Array) -> tuple[Array, Array]:
        """Turn rows of raw means into magnetisations and correlations, in the form's frames."""
        ...


def symmetry_orbits(form: SpinForm) -> tuple[Array, Array, Array]:
    """Number the orbits of the qubits, the edges and the edges' ends, each from 0."""
    site_labels = value_labels(form.transverse, form.longitudinal)
    edge_labels = value_labels(form.exchange, form.ising)
    is_coupled = (form.exchange != 0) | (form.ising != 0)
    sites, ends = orbits(site_labels, form.edges, edge_labels, is_coupled)
    numbered = (np.unique(each, return_inverse=True)[1] for each in (sites, ends.min(axis=1), ends))
    site_orbits, edge_orbits, end_orbits = numbered
    return site_orbits, edge_orbits, end_orbits.reshape(-1, 2)


def joined_classes(*kinds: tuple[Array, ArrayLike]) -> Array:
    """Number the raw values, given for each kind its orbits and which values can be nonzero."""
    parts = []
    used = 0
    for labels, is_free in kinds:
        parts.append(np.where(is_free, labels + used, -1).ravel())
        used += labels.size
    classes = np.concatenate(parts)
    classes[classes >= 0] = np.unique(classes[classes >= 0], return_inverse=True)[1]
    return classes


def class_sizes(engine: Engine) -> Array:
    """Return how many raw values each class has."""
    return np.bincount(engine.classes + 1)[1:]
