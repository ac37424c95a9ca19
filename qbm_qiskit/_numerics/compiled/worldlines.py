"""The steps that redraw one Ising worldline in continuous imaginary time, from 0 to 1.

A line is cut at its kinks and at random times, and each piece is drawn afresh in the field of the
other lines (Rieger and Kawashima, cond-mat/9802104).
"""

from __future__ import annotations

import math

import numpy as np

from ..._runtime import Array
from .compiling import subroutine


@subroutine
def exponential(rng: np.random.Generator) -> float:
    """Draw a waiting time at the rate 1. The generator's own method is slow to compile."""
    return -math.log(1 - rng.random())


@subroutine
def heat_bath(field: float, rng: np.random.Generator) -> int:
    """Draw +1 or -1 with the weights exp(+-field)."""
    odds = 1.0 if field == 0 else math.exp(-2 * field if field > -350 else 700.0)
    return 1 if rng.random() * (1 + odds) < 1 else -1


@subroutine
def cut_line(
    kinks: Array,
    first: int,
    last: int,
    spin: int,
    rate: float,
    wait: float,
    ends: Array,
    spins: Array,
    count: int,
    rng: np.random.Generator,
) -> tuple[int, float]:
    """Append the pieces of the line with `kinks[first:last]`, as far as `ends` has room for cuts.

    `wait` is the exponential time, at rate 1, to the next cut. Returns the new count and wait.
    """
    cut = wait / rate if wait < rate else 2.0
    # Each time is drawn a step early, so that no branch has to wait for its logarithm.
    upcoming = exponential(rng) if wait < rate else 0.0
    for kink in range(first, last + 1):
        end = kinks[kink] if kink < last else 1.0
        while cut < end:
            if count + last - kink + 1 < len(ends):
                ends[count] = cut
                spins[count] = spin
                count += 1
            wait += upcoming
            upcoming = exponential(rng)
            cut = wait / rate
        ends[count] = end
        spins[count] = spin
        count += 1
        spin = -spin
    return count, wait - rate


@subroutine
def add_pull(
    pull: float, kinks: Array, first: int, last: int, ends: Array, fields: Array, slopes: Array
) -> None:
    """Note how a field that starts at `pull` is reversed at each of `kinks[first:last]`.

    A reversal counts in `fields` for the rest of its own piece, and in `slopes` for later ones.
    """
    piece = 0
    for kink in range(first, last):
        while ends[piece] < kinks[kink]:
            piece += 1
        pull = -pull
        fields[piece] += 2 * pull * (ends[piece] - kinks[kink])
        slopes[piece] += 2 * pull


@subroutine
def redraw(
    factor: float,
    slope: float,
    is_pinned: bool,
    count: int,
    ends: Array,
    spins: Array,
    fields: Array,
    slopes: Array,
    rng: np.random.Generator,
) -> None:
    """Draw the pieces' spins in a `factor` of the pulls, whose sum at time 0 is `slope`.

    The piece through time 0 of a pinned line keeps its spin.
    """
    before = 0.0
    for piece in range(count):
        fields[piece] += slope * (ends[piece] - before)
        slope += slopes[piece]
        before = ends[piece]
    # The last piece runs on into the first.
    if count > 1:
        fields[0] += fields[count - 1]
    for piece in range(1 if is_pinned else 0, max(count - 1, 1)):
        spins[piece] = heat_bath(factor * fields[piece], rng)
    spins[count - 1] = spins[0]


@subroutine
def write_kinks(ends: Array, spins: Array, first: int, last: int, times: Array, count: int) -> int:
    """Append the kinks of one line, whose pieces run from `first` up to `last`."""
    if count + last - first - 1 > len(times):
        raise OverflowError("a worldline has more kinks than can ever be expected")
    for piece in range(first, last - 1):
        times[count] = ends[piece]
        count += spins[piece] != spins[piece + 1]
    return count
