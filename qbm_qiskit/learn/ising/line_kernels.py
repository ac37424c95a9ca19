"""Worldlines in continuous imaginary time, updated one at a time.

A line is its spin at time 0 and the sorted times of its kinks, between 0 and 1.
"""

from __future__ import annotations

import math

import numpy as np

from ..._numerics.compiled import compiled, inlined
from ..._runtime import Array
from .machine import Wiring


@inlined
def _merged(
    out: Array, spins: Array, counts: Array, times: Array, wiring: Wiring, term: int, skipped: int
) -> tuple[float, int]:
    """Write the kinks of a product of lines, and return its first value and their number."""
    sign = 1.0
    size = 0
    for letter in range(wiring.boundaries[term], wiring.boundaries[term + 1]):
        qubit = wiring.qubits[letter]
        if qubit != skipped:
            sign *= spins[qubit]
            for kink in range(counts[qubit]):
                time = times[qubit, kink]
                place = size
                while place > 0 and out[place - 1] > time:
                    out[place] = out[place - 1]
                    place -= 1
                out[place] = time
                size += 1
    return sign, size


@inlined
def _integral(
    scratch: Array, spins: Array, counts: Array, times: Array, wiring: Wiring, term: int
) -> float:
    sign, size = _merged(scratch, spins, counts, times, wiring, term, -1)
    total = sign
    for kink in range(size):
        total -= 2 * sign * (1 - scratch[kink])
        sign = -sign
    return total


@inlined
def _cut(cuts: Array, kinks: Array, rate: float, rng: np.random.Generator) -> int:
    """Write a line's kinks and further Poisson times, then 1. Return the number of pieces."""
    size = 0
    kink = 0
    time = rng.standard_exponential() / rate if rate > 0 else 1.0
    while size < len(cuts) - 1 - len(kinks) + kink and time < 1:
        while kink < len(kinks) and kinks[kink] < time:
            cuts[size] = kinks[kink]
            size += 1
            kink += 1
        cuts[size] = time
        size += 1
        time += rng.standard_exponential() / rate
    for rest in range(kink, len(kinks)):
        cuts[size] = kinks[rest]
        size += 1
    cuts[size] = 1.0
    return size + 1


@compiled
def sweep_lines(
    all_spins: Array,
    all_counts: Array,
    all_times: Array,
    chains: Array,
    is_pinned: Array,
    wiring: Wiring,
    coefficients: Array,
    transverse: Array,
    rng: np.random.Generator,
) -> None:
    """Cut each line at random, and redraw each piece in the field of the other lines.

    The piece through time 0 of a pinned line keeps its spin.
    """
    capacity = all_times.shape[2]
    scratch = np.empty(all_times[0].size, dtype=np.float32)
    cuts = np.empty(capacity + 1)
    fields = np.empty(capacity + 1)
    changes = np.empty(capacity + 2)
    for chain in chains:
        spins = all_spins[chain]
        counts = all_counts[chain]
        times = all_times[chain]
        for qubit in range(len(spins)):
            pieces = _cut(cuts, times[qubit, : counts[qubit]], abs(transverse[qubit]), rng)
            if pieces <= 2 and is_pinned[qubit]:
                continue
            # A neighbour's kink changes the field for the rest of its piece, and for all later
            # ones.
            fields[:pieces] = 0.0
            changes[: pieces + 1] = 0.0
            for entry in range(wiring.starts[qubit], wiring.starts[qubit + 1]):
                term = wiring.terms[entry]
                sign, size = _merged(scratch, spins, counts, times, wiring, term, qubit)
                value = sign * coefficients[term]
                changes[0] += value
                piece = 0
                for kink in range(size):
                    while cuts[piece] < scratch[kink]:
                        piece += 1
                    fields[piece] -= 2 * value * (cuts[piece] - scratch[kink])
                    changes[piece + 1] -= 2 * value
                    value = -value
            level = 0.0
            for piece in range(pieces):
                level += changes[piece]
                fields[piece] += level * (cuts[piece] - (cuts[piece - 1] if piece else 0.0))
            if pieces > 1:
                fields[0] += fields[pieces - 1]

            if not is_pinned[qubit]:
                spins[qubit] = 1 if rng.random() * (1 + math.exp(-2 * fields[0])) < 1 else -1
            spin = spins[qubit]
            size = 0
            for piece in range(1, pieces):
                drawn = spins[qubit]
                if piece < pieces - 1:
                    drawn = 1 if rng.random() * (1 + math.exp(-2 * fields[piece])) < 1 else -1
                if drawn != spin:
                    times[qubit, size] = cuts[piece - 1]
                    size += 1
                    spin = drawn
            counts[qubit] = size

        if not is_pinned.any():
            # Flipping every line joins the two phases of a magnet.
            odd = 0.0
            for term in range(len(coefficients)):
                if (wiring.boundaries[term + 1] - wiring.boundaries[term]) % 2:
                    odd += coefficients[term] * _integral(
                        scratch, spins, counts, times, wiring, term
                    )
            if rng.random() * (1 + math.exp(2 * odd)) < 1:
                spins *= -1


@compiled
def line_totals(spins: Array, counts: Array, times: Array, chains: Array, wiring: Wiring) -> Array:
    """Return each string's average over imaginary time, summed over these chains."""
    scratch = np.empty(times[0].size, dtype=np.float32)
    sums = np.zeros(len(wiring.boundaries) - 1)
    for chain in chains:
        own_spins = spins[chain]
        own_counts = counts[chain]
        own_times = times[chain]
        for term in range(len(sums)):
            sums[term] += _integral(scratch, own_spins, own_counts, own_times, wiring, term)
    return sums


@compiled
def line_exponents(
    spins: Array, counts: Array, times: Array, chains: Array, wiring: Wiring, coefficients: Array
) -> Array:
    """Return each chain's sum of Z strings, averaged over imaginary time."""
    scratch = np.empty(times[0].size, dtype=np.float32)
    totals = np.zeros(len(chains))
    for place, chain in enumerate(chains):
        own_spins = spins[chain]
        own_counts = counts[chain]
        own_times = times[chain]
        for term, coefficient in enumerate(coefficients):
            totals[place] += coefficient * _integral(
                scratch, own_spins, own_counts, own_times, wiring, term
            )
    return totals
