"""Compiled steps that both engines take: means over time, tallies, swaps and probes along z."""

from __future__ import annotations

import math

import numpy as np

from ..._numerics.compiled import as_int, exponential, subroutine
from ..._runtime import Array
from .arrays import ACTION, ARRIVALS, EVENTS, ORDER_SUMS, SCORE_SQUARE, Neighbours, Probes


@subroutine
def dot(left: Array, right: Array) -> float:
    """Return the inner product, over the length of `left`."""
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@subroutine
def compare_labels(edges: Array, labels: Array, agreements: Array) -> None:
    """Start each edge's share of time with equal labels at its ends, from those at time 0."""
    for edge in range(len(edges)):
        agreements[edge] = labels[edges[edge, 0]] == labels[edges[edge, 1]]


@subroutine
def relabel(
    near: Neighbours, labels: Array, site: int, label: int, time: float, agreements: Array
) -> None:
    """Give a qubit a new label from this time on. Calls must come in the order of time."""
    old = labels[site]
    labels[site] = label
    for entry in range(near.starts[site], near.starts[site + 1]):
        other = labels[near.qubits[entry]]
        change = as_int(other == label) - as_int(other == old)
        agreements[near.ends[entry] >> 1] += change * (1 - time)


@subroutine
def tally(tallies: Array, level: int, factor: float, action: float, events: float) -> None:
    """Count one sweep. The mean of action + events / factor is that of K."""
    score = factor * action + events
    tallies[level, ACTION] += action
    tallies[level, EVENTS] += events
    tallies[level, SCORE_SQUARE] += score * score


@subroutine
def swap_neighbours(
    rows: Array,
    was_hot: Array,
    factors: Array,
    actions: Array,
    events: Array,
    first: int,
    tallies: Array,
    rng: np.random.Generator,
) -> None:
    """Offer every second pair of temperatures, from `first` on, each other's configurations."""
    coldest = len(factors) - 1
    for hot in range(first, coldest, 2):
        a = rows[hot]
        b = rows[hot + 1]
        gain = (factors[hot + 1] - factors[hot]) * (actions[a] - actions[b])
        gain += math.log(factors[hot + 1] / factors[hot]) * (events[a] - events[b])
        if gain > -exponential(rng):
            rows[hot] = b
            rows[hot + 1] = a
    tallies[coldest, ARRIVALS] += was_hot[rows[coldest]]
    was_hot[rows[0]] = True
    was_hot[rows[coldest]] = False


@subroutine
def add_probes(probes: Probes, spins: Array, mean_spins: Array, lean: float, out: Array) -> None:
    """Add the sums of each order parameter, and then each string, to the end of `out`.

    `lean` is the mean sign of the whole configuration, given its shape up to a reversal.
    """
    shares, boundaries, qubits = probes
    place = len(out) - ORDER_SUMS * len(shares) - len(boundaries) + 1
    for order in range(len(shares)):
        now = over_time = 0.0
        for site in range(len(spins)):
            now += shares[order, site] * spins[site]
            over_time += shares[order, site] * mean_spins[site]
        square = now * now
        out[place] += lean * over_time
        out[place + 1] += square
        out[place + 2] += lean * now * square
        out[place + 3] += square * square
        out[place + 4] += over_time * over_time
        place += ORDER_SUMS
    for string in range(len(boundaries) - 1):
        value = lean if (boundaries[string + 1] - boundaries[string]) & 1 else 1.0
        for letter in range(boundaries[string], boundaries[string + 1]):
            value *= spins[qubits[letter]]
        out[place + string] += value
