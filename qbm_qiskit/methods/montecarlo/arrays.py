"""The plain arrays that the compiled kernels take.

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
ACTION, EVENTS, SCORE_SQUARE, ARRIVALS, LOOPS, LOOP_STEPS, UNDONE = range(7)
# The measured parts of K.
DIAGONAL, FLIPPING = 7, 8
# These have mean zero: the excess of diagonal vertices, and of hops, over what was to be expected.
CONTROL, IMBALANCE = 9, 10
TALLIES = 11
# How many values a random float can take. Integers are compared sooner than floats.
TICKETS = 2.0**53
# The sums for one order parameter: four powers, and the square of its mean over time.
ORDER_SUMS = 5
# Under strong frustration, clusters are built and jumps offered once in so many sweeps.
RAREST_CLUSTERS = 4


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


class IsingArrays(NamedTuple):
    """A model's coupled edges, as the updates take it. `cluster_interval` is a power of 2."""

    transverse: Array
    longitudinal: Array
    edges: Array
    couplings: Array
    neighbours: Neighbours
    cluster_interval: int


class Lines(NamedTuple):
    """A model with all of its edges, as the measurement takes it.

    `kink_weights` turns a qubit's kink into its X, times its share of the estimate for that entry.
    """

    transverse: Array
    longitudinal: Array
    neighbours: Neighbours
    kink_weights: Array
    has_field: bool


class Segments(NamedTuple):
    """Scratch space. Qubit i has the pieces `starts[i]:starts[i + 1]`, which stop at `ends`."""

    starts: Array
    ends: Array
    spins: Array
    parents: Array
    fields: Array
    slopes: Array


class Kinks(NamedTuple):
    """Scratch space: all kinks in the order of time, and the means over time of Z and of ZZ."""

    times: Array
    sites: Array
    buckets: Array
    labels: Array
    means: Array
    overlaps: Array


class Steps(NamedTuple):
    """Scratch space for the steps that its neighbours' kinks make in each qubit's field.

    Attributes:
        lasts: Where each qubit's steps end, and the next one's begin.
        kinks: Of each step.
        entries: Of each step, among the neighbours of the qubit that has the kink.
        jumps: How each kink changes its spin.
        sites: For each qubit its neighbours' pull at time 0 and on average, and its Z and X.
        table: Nine numbers for each step of one qubit.
    """

    lasts: Array
    kinks: Array
    entries: Array
    jumps: Array
    sites: Array
    table: Array


class Signs(NamedTuple):
    """Scratch space for the classical model of the lines' signs.

    Attributes:
        couplings: In the order of the neighbours, or a whole matrix if there is a `row_length`.
        history: Each line's mean in each sample of the signs.
        guesses: Z and X, in the same shape.
        weights: For each sample.
    """

    values: Array
    fields: Array
    couplings: Array
    row_length: int
    history: Array
    guesses: Array
    weights: Array


class XxzArrays(NamedTuple):
    """A model as the kernels take it. Edges of one kind have the same vertex weights.

    Attributes:
        lone_fields: The fields of uncoupled qubits. All others are shared out among the edges.
        acceptances: A diagonal vertex's weight over its edge's largest, by kind and spins.
        aliases: With `own_shares`, picks edges in proportion to their largest weights.
        shift: The sum of the constants that make the weights positive.
        hop_weights: What one hop adds to XX.
    """

    edges: Array
    ising: Array
    longitudinal: Array
    lone_fields: Array
    neighbours: Neighbours
    kinds: Array
    acceptances: Array
    aliases: Array
    own_shares: Array
    hop_weights: Array
    total_rate: float
    shift: float


class WeakEdges(NamedTuple):
    """The edges with too few hops to count, and the qubits that have any."""

    sites: Array
    neighbours: Neighbours


class Vertices(NamedTuple):
    """Scratch space for a sweep of loops.

    Attributes:
        offers: The times in `TICKETS`, edges and random numbers of the hops and new vertices.
        links: Joins legs.
        marks: Each leg's fixed loop, or the states before some directed loops.
        lowest: Each qubit's first leg.
        labels: A number for each qubit, which changes along its line.
        z: Its mean over time, as is `zz`.
    """

    offers: tuple[Array, Array, Array]
    times: Array
    edges: Array
    states: Array
    links: Array
    marks: Array
    lowest: Array
    labels: Array
    z: Array
    zz: Array


class IsingPush(NamedTuple):
    """A change of K, as the kernels take it.

    Attributes:
        before: The model to measure in.
        after: The same, a `step` along the push.
        couplings: The push's, on all `edges`.
        longitudinal: The push's Z fields.
        per_kink: What a kink of each qubit adds to the score.
    """

    before: Lines
    after: Lines
    step: float
    edges: Array
    couplings: Array
    longitudinal: Array
    per_kink: Array


class XxzPush(NamedTuple):
    """A change of K. A hop adds `per_hop` to the score, and `hop_weights` to XX."""

    longitudinal: Array
    ising: Array
    per_hop: Array
    hop_weights: Array


class Replicas(NamedTuple):
    """One chain's configurations, with a row for each temperature.

    Attributes:
        rows: The row that each temperature uses, which a swap exchanges.
        spins: At time 0.
        times: Of the events.
        owners: The engine's own account of which event is whose.
        was_hot: Whether each row has been at the highest temperature since it was last coldest.
        actions: Of each row after its last sweep, as is its number of `events`.
    """

    rows: Array
    spins: Array
    times: Array
    owners: Array
    was_hot: Array
    actions: Array
    events: Array


class Probes(NamedTuple):
    """What is measured along z at time 0: order parameters, and strings as in `PauliStrings`."""

    shares: Array
    boundaries: Array
    qubits: Array

    @property
    def size(self) -> int:
        """The number of sums that they take."""
        return ORDER_SUMS * len(self.shares) + len(self.boundaries) - 1


class Schedule(NamedTuple):
    """One call's work.

    Attributes:
        factors: Of each temperature, rising. Neighbours swap their configurations.
        loops: For each, the loops to build for each vertex, or 0 to build until all are covered.
        sweeps: How many to make.
        interval: The sweeps between measurements, a power of 2.
        jumps: Rows of signs, by which whole worldlines may be multiplied at once. Row k is offered
            with a chance of about 1 / k.
    """

    factors: Array
    loops: Array
    sweeps: int
    interval: int
    jumps: Array


def event_capacity(rate: float) -> int:
    """Return a count that a Poisson number of this mean passes with a chance below 1e-25."""
    return int(rate + 12 * math.sqrt(rate) + 64)
