"""Compiled steps that both engines take: tallies, swaps and measurements along z."""

from __future__ import annotations

import math

import numpy as np

from ..._numerics.compiled import as_int, compiled
from ..._runtime import Array
from .arrays import ACTION, ARRIVALS, EVENTS, ORDER_SUMS, SCORE_SQUARE, Probes, Replicas


@compiled
def tally(row: Array, factor: float, action: float, events: int) -> None:
    """Count one sweep. The mean of action + events / factor is that of K."""
    row[ACTION] += action
    row[EVENTS] += events
    row[SCORE_SQUARE] += (factor * action + events) ** 2


@compiled
def swap_neighbours(
    replicas: Replicas,
    factors: Array,
    actions: Array,
    events: Array,
    first: int,
    tallies: Array,
    rng: np.random.Generator,
) -> None:
    """Offer every second pair of temperatures, from `first` on, each other's configurations."""
    rows = replicas.rows
    for hot in range(first, len(factors) - 1, 2):
        a = rows[hot]
        b = rows[hot + 1]
        gain = (factors[hot + 1] - factors[hot]) * (actions[a] - actions[b])
        gain += math.log(factors[hot + 1] / factors[hot]) * (as_int(events[a]) - as_int(events[b]))
        if gain > -rng.standard_exponential():
            rows[hot] = b
            rows[hot + 1] = a
    tallies[-1, ARRIVALS] += replicas.was_hot[rows[-1]]
    replicas.was_hot[rows[0]] = True
    replicas.was_hot[rows[-1]] = False


@compiled
def add_probes(probes: Probes, spins: Array, mean_spins: Array, lean: float, out: Array) -> None:
    """Add the sums of each order parameter, and then each string.

    `lean` is the mean sign of the whole configuration, given its shape up to a reversal.
    """
    for order in range(len(probes.shares)):
        now = over_time = 0.0
        for site in range(len(spins)):
            now += probes.shares[order, site] * spins[site]
            over_time += probes.shares[order, site] * mean_spins[site]
        sums = out[ORDER_SUMS * order :]
        sums[0] += lean * over_time
        sums[1] += now**2
        sums[2] += lean * now**3
        sums[3] += now**4
        sums[4] += over_time**2
    strings = out[ORDER_SUMS * len(probes.shares) :]
    for string in range(len(probes.boundaries) - 1):
        qubits = probes.qubits[probes.boundaries[string] : probes.boundaries[string + 1]]
        value = lean if len(qubits) % 2 else 1.0
        for qubit in qubits:
            value *= spins[qubit]
        strings[string] += value
