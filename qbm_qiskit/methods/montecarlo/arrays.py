"""The plain arrays that the compiled kernels of both engines share.

Imaginary time runs from 0 to 1, and a replica at the factor f samples exp(f K). A configuration's
weight is f^events exp(f action), where the events are its kinks or hops, and the action is the mean
over time of the diagonal part of K.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._runtime import Array

# The columns of a row of tallies, which has one entry for each sweep of a replica.
ACTION, EVENTS, SCORE_SQUARE, CONTROL, LOOPS, LOOP_STEPS, SWAPS = range(7)
TALLIES = 7
# The sums for one order parameter: four powers, and the square of its mean over time.
ORDER_SUMS = 5


class Neighbours(NamedTuple):
    """Qubit i has the entries `starts[i]:starts[i + 1]`. `ends` is 2 edge + its side."""

    starts: Array
    qubits: Array
    ends: Array
    couplings: Array

    @classmethod
    def of(cls, edges: Array, couplings: Array, keep: Array, num_qubits: int) -> Neighbours:
        """List the edges of the mask `keep` from both sides."""
        ends = np.flatnonzero(np.repeat(keep, 2))
        ends = ends[np.argsort(edges.ravel()[ends], kind="stable")]
        starts = np.searchsorted(edges.ravel()[ends], np.arange(num_qubits + 1))
        indices = (array.astype(np.uint32) for array in (starts, edges.ravel()[ends ^ 1], ends))
        return cls._make([*indices, couplings[ends // 2]])


class Replicas(NamedTuple):
    """One chain's configurations, with a row for each temperature.

    Attributes:
        rows: The row that each temperature uses, which a swap exchanges.
        spins: At time 0.
        times: Of the events.
        owners: The engine's own account of which event is whose.
    """

    rows: Array
    spins: Array
    times: Array
    owners: Array


class Probes(NamedTuple):
    """What is measured along z at time 0: order parameters, and strings as in `PauliStrings`."""

    shares: Array
    boundaries: Array
    qubits: Array


class Schedule(NamedTuple):
    """One call's work.

    Attributes:
        factors: Of each temperature, rising.
        loops: For each, the loops to build for each vertex, or 0 to build until all are covered.
        sweeps: How many to make.
        interval: The sweeps between measurements of the coldest replica, or 0 for none.
        swapping: Whether neighbouring temperatures exchange their configurations.
    """

    factors: Array
    loops: Array
    sweeps: int
    interval: int
    swapping: bool


def event_capacity(rate: float) -> int:
    """Return a count that a Poisson number of this mean passes with a chance below 1e-25."""
    return int(rate + 12 * math.sqrt(rate) + 64)
