"""Compiled updates of Ising worldlines in continuous imaginary time.

Qubit i has its kinks at `times[starts[i]:starts[i + 1]]`.
"""

from __future__ import annotations

from typing import NamedTuple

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
from .arrays import IsingArrays


class Segments(NamedTuple):
    """Scratch space. Qubit i has the pieces `starts[i]:starts[i + 1]`, which stop at `ends`."""

    starts: Array
    ends: Array
    spins: Array
    parents: Array
    fields: Array
    slopes: Array


@compiled
def new_segments(num_qubits: int, capacity: int) -> Segments:
    """Allocate room for the pieces of lines that have up to `capacity` kinks, and as many cuts."""
    size = 2 * capacity + num_qubits + 1
    return Segments(
        np.zeros(num_qubits + 1, np.uint32),
        np.empty(size),
        np.empty(size, np.int8),
        np.empty(size, np.uint32),
        np.empty(size),
        np.empty(size),
    )


@inlined
def _root(parents: Array, piece: int) -> int:
    while parents[piece] != piece:
        parents[piece] = parents[parents[piece]]
        piece = parents[piece]
    return piece


@compiled
def cluster_update(
    model: IsingArrays,
    factor: float,
    spins: Array,
    starts: Array,
    times: Array,
    scratch: Segments,
    rng: np.random.Generator,
) -> None:
    """Join aligned pieces of neighbouring lines, and turn each cluster as Swendsen and Wang do."""
    firsts, ends, signs, parents, fields, _ = scratch
    count = 0
    wait = rng.standard_exponential()
    for site in range(len(spins)):
        firsts[site] = count
        rate = factor * model.transverse[site]
        first = as_int(starts[site])
        last = as_int(starts[site + 1])
        count, wait = cut_line(
            times, first, last, as_int(spins[site]), rate, wait, ends, signs, count, rng
        )
        if count + starts[-1] - last + len(spins) - site > len(ends):
            raise OverflowError("the worldlines have more pieces than can ever be expected")
        for piece in range(firsts[site], count - 1):
            parents[piece] = piece
        parents[count - 1] = firsts[site]
    firsts[len(spins)] = count

    for edge in range(len(model.couplings)):
        coupling = model.couplings[edge]
        rate = 2 * factor * abs(coupling)
        if wait < rate:
            a = as_int(firsts[model.edges[edge, 0]])
            b = as_int(firsts[model.edges[edge, 1]])
            while wait < rate:
                time = wait / rate
                while ends[a] < time:
                    a += 1
                while ends[b] < time:
                    b += 1
                if signs[a] * signs[b] * coupling > 0:
                    left = _root(parents, a)
                    right = _root(parents, b)
                    parents[max(left, right)] = min(left, right)
                # Further bonds between the same two pieces would change nothing.
                wait = min(ends[a], ends[b]) * rate + rng.standard_exponential()
        wait -= rate

    fields[:count] = 0
    for site in range(len(spins)):
        field = factor * model.longitudinal[site]
        before = 0.0
        for piece in range(firsts[site], firsts[site + 1]):
            # A parent always comes before its children, and so already points at its root.
            parents[piece] = parents[parents[piece]]
            if field != 0:
                fields[parents[piece]] += field * signs[piece] * (ends[piece] - before)
                before = ends[piece]
    for piece in range(count):
        if parents[piece] == piece:
            fields[piece] = heat_bath(fields[piece], rng)
        signs[piece] *= np.int8(fields[parents[piece]])
    kinks = 0
    for site in range(len(spins)):
        starts[site] = kinks
        spins[site] = signs[firsts[site]]
        kinks = write_kinks(ends, signs, firsts[site], firsts[site + 1], times, kinks)
    starts[len(spins)] = kinks


@compiled
def line_update(
    model: IsingArrays,
    factor: float,
    spins: Array,
    starts: Array,
    times: Array,
    scratch: Segments,
    rng: np.random.Generator,
) -> float:
    """Redraw each piece of each line in its neighbours' field, and return the action's gain."""
    fresh, ends, signs, _, fields, slopes = scratch
    near_starts, near, _, couplings = model.neighbours
    # New lines are written behind the old ones, which later qubits still need.
    base = kinks = as_int(starts[len(spins)])
    fresh[0] = base
    wait = rng.standard_exponential()
    change = 0.0
    for site in range(len(spins)):
        rate = factor * model.transverse[site]
        first = as_int(starts[site])
        last = as_int(starts[site + 1])
        count, wait = cut_line(
            times, first, last, as_int(spins[site]), rate, wait, ends, signs, 0, rng
        )
        for piece in range(count):
            fields[piece] = slopes[piece] = 0
        slope = model.longitudinal[site]
        for entry in range(near_starts[site], near_starts[site + 1]):
            other = near[entry]
            pull = couplings[entry] * spins[other]
            slope += pull
            first = fresh[other] if other < site else starts[other]
            last = fresh[other + 1] if other < site else starts[other + 1]
            add_pull(pull, times, first, last, ends, fields, slopes)
        change += redraw(factor, slope, False, count, ends, signs, fields, slopes, rng)
        spins[site] = signs[0]
        kinks = write_kinks(ends, signs, 0, count, times, kinks)
        fresh[site + 1] = kinks
    for kink in range(kinks - base):
        times[kink] = times[base + kink]
    for site in range(len(starts)):
        starts[site] = fresh[site] - base
    return change


@inlined
def mean_spin(spin: int, times: Array, first: int, last: int) -> float:
    """Return the mean of one line over time."""
    reversed_time = 0.0
    for kink in range(first, last, 2):
        reversed_time += times[kink + 1] - times[kink]
    return spin * (1 - 2 * reversed_time)


@compiled
def action(model: IsingArrays, spins: Array, starts: Array, times: Array) -> float:
    """Return the mean over time of the Z and ZZ terms of K."""
    total = 0.0
    for site in range(len(spins)):
        if model.longitudinal[site] != 0:
            mean = mean_spin(spins[site], times, starts[site], starts[site + 1])
            total += model.longitudinal[site] * mean
    for edge in range(len(model.couplings)):
        i = model.edges[edge, 0]
        j = model.edges[edge, 1]
        a = as_int(starts[i])
        b = as_int(starts[j])
        # Each kink on either line reverses the product, so their times add with alternating signs.
        alternating = 0.0
        sign = 1.0
        while a < starts[i + 1] and b < starts[j + 1]:
            is_first = times[a] < times[b]
            alternating += sign * min(times[a], times[b])
            sign = -sign
            a += is_first
            b += not is_first
        first, last = (a, starts[i + 1]) if a < starts[i + 1] else (b, starts[j + 1])
        for kink in range(first, last):
            alternating += sign * times[kink]
            sign = -sign
        total += model.couplings[edge] * spins[i] * spins[j] * (1 + 2 * alternating)
    return total


@compiled
def jump(
    model: IsingArrays,
    factor: float,
    spins: Array,
    starts: Array,
    times: Array,
    signs: Array,
    before: float,
    rng: np.random.Generator,
) -> float:
    """Offer to multiply the lines by these signs, by Metropolis's rule. Return the new action."""
    offered = spins * signs
    after = action(model, offered, starts, times)
    if factor * (before - after) > rng.standard_exponential():
        return before
    for site in range(len(spins)):
        spins[site] = offered[site]
    return after
