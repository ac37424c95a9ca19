"""Compiled updates of Ising worldlines in continuous imaginary time.

Qubit i has its kinks at `times[starts[i]:starts[i + 1]]`.
"""

from __future__ import annotations

import numpy as np

from ..._numerics.compiled import (
    add_pull,
    as_int,
    cut_line,
    exponential,
    heat_bath,
    redraw,
    subroutine,
    write_kinks,
)
from ..._runtime import Array
from .arrays import IsingArrays, Kinks, Neighbours, Segments, Signs
from .shared_kernels import compare_labels, relabel


@subroutine
def _root(parents: Array, piece: int) -> int:
    while parents[piece] != piece:
        parents[piece] = parents[parents[piece]]
        piece = as_int(parents[piece])
    return piece


@subroutine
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
    wait = exponential(rng)
    for site in range(len(spins)):
        firsts[site] = count
        rate = factor * model.transverse[site]
        first = as_int(starts[site])
        last = as_int(starts[site + 1])
        count, wait = cut_line(
            times, first, last, as_int(spins[site]), rate, wait, ends, signs, count, rng
        )
        if count + starts[len(spins)] - last + len(spins) - site > len(ends):
            raise OverflowError("the worldlines have more pieces than can ever be expected")
        for piece in range(firsts[site], count - 1):
            parents[piece] = piece
        parents[count - 1] = firsts[site]
    firsts[len(spins)] = count

    upcoming = exponential(rng)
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
                    lower = left if left < right else right
                    parents[left] = parents[right] = lower
                # Further bonds between the same two pieces would change nothing.
                wait = (ends[a] if ends[a] < ends[b] else ends[b]) * rate + upcoming
                upcoming = exponential(rng)
        wait -= rate

    for piece in range(count):
        fields[piece] = 0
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


@subroutine
def line_update(
    model: IsingArrays,
    factor: float,
    spins: Array,
    starts: Array,
    times: Array,
    scratch: Segments,
    rng: np.random.Generator,
) -> None:
    """Redraw each piece of each line in its neighbours' field."""
    fresh, ends, signs, _, fields, slopes = scratch
    near_starts, near, _, couplings = model.neighbours
    # New lines are written behind the old ones, which later qubits still need.
    base = kinks = as_int(starts[len(spins)])
    fresh[0] = base
    wait = exponential(rng)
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
            first = as_int(fresh[other] if other < site else starts[other])
            last = as_int(fresh[other + 1] if other < site else starts[other + 1])
            add_pull(pull, times, first, last, ends, fields, slopes)
        redraw(factor, slope, False, count, ends, signs, fields, slopes, rng)
        spins[site] = signs[0]
        kinks = write_kinks(ends, signs, 0, count, times, kinks)
        fresh[site + 1] = kinks
    for kink in range(kinks - base):
        times[kink] = times[base + kink]
    for site in range(len(starts)):
        starts[site] = fresh[site] - base


@subroutine
def average_over_time(
    edges: Array, near: Neighbours, spins: Array, starts: Array, times: Array, kinks: Kinks
) -> None:
    """Put all kinks in the order of time, and set the means of each Z and of ZZ on these edges."""
    ordered, sites, buckets, is_down, means, overlaps = kinks
    # The times are spread evenly, so buckets leave little for insertion to do.
    count = as_int(starts[len(spins)])
    for bucket in range(count + 2):
        buckets[bucket] = 0
    for kink in range(count):
        buckets[np.uint32(times[kink] * count) + 1] += 1
    for bucket in range(count):
        buckets[bucket + 1] += buckets[bucket]
    for site in range(len(spins)):
        means[site] = spins[site]
        is_down[site] = spins[site] < 0
        for kink in range(starts[site], starts[site + 1]):
            slot = np.uint32(times[kink] * count)
            ordered[buckets[slot]] = times[kink]
            sites[buckets[slot]] = site
            buckets[slot] += 1
    for kink in range(1, count):
        time, owner = ordered[kink], sites[kink]
        place = kink
        while place > 0 and ordered[place - 1] > time:
            ordered[place], sites[place] = ordered[place - 1], sites[place - 1]
            place -= 1
        ordered[place], sites[place] = time, owner

    compare_labels(edges, is_down, overlaps)
    for kink in range(count):
        was_down = as_int(is_down[sites[kink]])
        means[sites[kink]] += (4 * was_down - 2) * (1 - ordered[kink])
        relabel(near, is_down, sites[kink], 1 - was_down, ordered[kink], overlaps)
    for edge in range(len(edges)):
        overlaps[edge] = 2 * overlaps[edge] - 1


@subroutine
def _reverse(near: Neighbours, signs: Signs, site: int) -> float:
    """Reverse one sign, and return what the action gains."""
    change = -2 * signs.values[site]
    signs.values[site] += change
    if signs.row_length:
        row = signs.couplings[site * signs.row_length :]
        for other in range(signs.row_length):
            signs.fields[other] += change * row[other]
    else:
        for entry in range(near.starts[site], near.starts[site + 1]):
            signs.fields[near.qubits[entry]] += change * signs.couplings[entry]
    return float(change * signs.fields[site])


@subroutine
def sign_update(
    model: IsingArrays,
    factor: float,
    spins: Array,
    kinks: Kinks,
    signs: Signs,
    samples: int,
    jumps: Array,
    offered: int,
    rng: np.random.Generator,
) -> float:
    """Reverse whole lines by Metropolis's rule, and return the action's gain.

    While the lines keep their shapes, their signs are classical spins with couplings J <ZZ>, and
    cost no more than those to update. The jump in row `offered`, if there is one, comes first.
    Then each of the samples takes two sweeps.
    """
    near = model.neighbours
    for site in range(len(spins)):
        field = model.longitudinal[site] * kinks.means[site]
        for entry in range(near.starts[site], near.starts[site + 1]):
            coupling = near.couplings[entry] * kinks.overlaps[near.ends[entry] >> 1]
            place = (
                site * signs.row_length + near.qubits[entry] if signs.row_length else as_int(entry)
            )
            signs.couplings[place] = coupling
            field += coupling
        signs.fields[site] = field
        signs.values[site] = 1
    gain = 0.0
    # A second pass undoes a jump that is turned down.
    for _ in range(2 * (offered < len(jumps))):
        for site in range(len(spins)):
            if jumps[offered, site] < 0:
                gain += _reverse(near, signs, site)
        if factor * gain > -exponential(rng):
            break
    for sweep in range(2 * samples):
        for site in range(len(spins)):
            if 2 * factor * signs.values[site] * signs.fields[site] < exponential(rng):
                gain += _reverse(near, signs, site)
            signs.history[site, sweep >> 1] = signs.values[site] * kinks.means[site]
    for site in range(len(spins)):
        spins[site] *= signs.values[site]
        kinks.means[site] *= signs.values[site]
    return gain
