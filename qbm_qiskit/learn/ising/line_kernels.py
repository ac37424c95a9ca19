"""Worldlines in continuous imaginary time, updated one at a time.

A line is its spin at time 0 and the sorted times of its kinks, between 0 and 1.
"""

from __future__ import annotations

import numpy as np

from ..._numerics.compiled import (
    add_pull,
    as_int,
    compiled,
    cut_line,
    heat_bath,
    inlined,
    redraw,
    write_kinks,
)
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
    ends, fields, slopes = np.empty(capacity + 1), np.empty(capacity + 1), np.empty(capacity + 1)
    signs = np.empty(capacity + 1, np.int8)
    wait = rng.standard_exponential()
    for chain in chains:
        spins = all_spins[chain]
        counts = all_counts[chain]
        times = all_times[chain]
        for qubit in range(len(spins)):
            kinks, spin, rate = as_int(counts[qubit]), as_int(spins[qubit]), abs(transverse[qubit])
            pieces, wait = cut_line(times[qubit], 0, kinks, spin, rate, wait, ends, signs, 0, rng)
            if pieces <= 2 and is_pinned[qubit]:
                continue
            for piece in range(pieces):
                fields[piece] = slopes[piece] = 0
            slope = 0.0
            for entry in range(wiring.starts[qubit], wiring.starts[qubit + 1]):
                term = wiring.terms[entry]
                sign, size = _merged(scratch, spins, counts, times, wiring, term, qubit)
                slope += sign * coefficients[term]
                add_pull(sign * coefficients[term], scratch, 0, size, ends, fields, slopes)
            redraw(1.0, slope, is_pinned[qubit], pieces, ends, signs, fields, slopes, rng)
            spins[qubit] = signs[0]
            counts[qubit] = write_kinks(ends, signs, 0, pieces, times[qubit], 0)

        if not is_pinned.any():
            # Flipping every line joins the two phases of a magnet.
            odd = 0.0
            for term in range(len(coefficients)):
                if (wiring.boundaries[term + 1] - wiring.boundaries[term]) % 2:
                    odd += coefficients[term] * _integral(
                        scratch, spins, counts, times, wiring, term
                    )
            spins *= heat_bath(odd, rng)


@compiled
def line_totals(
    spins: Array, counts: Array, times: Array, chains: Array, wiring: Wiring, coefficients: Array
) -> tuple[Array, Array]:
    """Average the strings over imaginary time. Sum them over these chains, and within each."""
    scratch = np.empty(times[0].size, dtype=np.float32)
    of_strings = np.zeros(len(coefficients))
    of_chains = np.zeros(len(chains))
    for place, chain in enumerate(chains):
        own_spins = spins[chain]
        own_counts = counts[chain]
        own_times = times[chain]
        for term, coefficient in enumerate(coefficients):
            mean = _integral(scratch, own_spins, own_counts, own_times, wiring, term)
            of_strings[term] += mean
            of_chains[place] += coefficient * mean
    return of_strings, of_chains
