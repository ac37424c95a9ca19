"""Compiled searches for the Ising spins with the largest K."""

from __future__ import annotations

from typing import TypeAlias

import numpy as np

from .._numerics.compiled import as_int, compiled, inlined
from .._runtime import Array

# The row starts, columns and entries of the symmetric matrix of couplings.
Rows: TypeAlias = tuple[Array, Array, Array]


@inlined
def _flip(rows: Rows, spins: Array, fields: Array, site: int) -> float:
    """Reverse one spin, and return what K gains."""
    starts, others, couplings = rows
    spins[site] = -spins[site]
    for entry in range(starts[site], starts[site + 1]):
        fields[others[entry]] += 2 * spins[site] * couplings[entry]
    return float(2 * spins[site] * fields[site])


@compiled
def _descend(
    rows: Rows, spins: Array, fields: Array, flipped: list[int], held: int, least: float
) -> float:
    """Reverse each neighbour of a `flipped` spin that gains by it, and add it to them."""
    starts, others, _ = rows
    gain = 0.0
    done = 0
    while done < len(flipped):
        for entry in range(starts[flipped[done]], starts[flipped[done] + 1]):
            site = as_int(others[entry])
            if site != held and spins[site] * fields[site] < -least:
                gain += _flip(rows, spins, fields, site)
                flipped.append(site)
        done += 1
    return gain


@compiled
def settle(rows: Rows, spins: Array, fields: Array, sites: Array, least: float) -> None:
    """Reverse each of these spins that gains over `least`, until none does."""
    is_moving = True
    while is_moving:
        is_moving = False
        for site in sites:
            if spins[site] * fields[site] < -least:
                _flip(rows, spins, fields, site)
                is_moving = True


@compiled
def kick(
    rows: Rows, spins: Array, fields: Array, sites: Array, least: float, is_forced: bool
) -> Array:
    """Reverse each of these spins in turn, hold it while the others descend, and let it go.

    A kick that gains under `least` is undone, unless it is forced. Returns what K gained by each,
    or minus infinity where the spin fell back.
    """
    gains = np.empty(len(sites))
    for number, site in enumerate(sites):
        before = spins[site]
        flipped = [site]
        gain = _flip(rows, spins, fields, site)
        gain += _descend(rows, spins, fields, flipped, site, least)
        if spins[site] * fields[site] < -least:
            gain += _flip(rows, spins, fields, site)
            flipped.append(site)
            gain += _descend(rows, spins, fields, flipped, as_int(-1), least)
        gains[number] = gain if spins[site] != before else -np.inf
        if gain <= least and not is_forced:
            for each in flipped:
                _flip(rows, spins, fields, each)
    return gains


@compiled
def best_subset(singles: Array, pairs: Array, to_beat: float, steps: int, best: Array) -> bool:
    """Maximise a sum over the members of a set and their pairs, by branch and bound.

    Marks in `best` any set that gives more than `to_beat`, and tells whether the search was whole.
    """
    n = len(singles)
    # Plain loops compile in a fraction of the time that array expressions take.
    hopes = np.zeros(n)
    gains = np.empty((n + 1, n))
    for first in range(n):
        gains[0, first] = singles[first]
        for later in range(first + 1, n):
            hopes[first] += max(pairs[first, later], 0)
    totals = np.zeros(n + 1)
    members = np.zeros(n + 1, np.int64)
    depth = 0
    if to_beat < 0:
        to_beat = 0.0
        best[:] = False
    for _ in range(steps):
        first = members[depth]
        bound = totals[depth]
        for later in range(first, n):
            bound += max(gains[depth, later] + hopes[later], 0)
        if first < n and bound > to_beat:
            totals[depth + 1] = totals[depth] + gains[depth, first]
            for later in range(first + 1, n):
                gains[depth + 1, later] = gains[depth, later] + pairs[first, later]
            depth += 1
            members[depth] = first + 1
            if totals[depth] > to_beat:
                to_beat = totals[depth]
                best[:] = False
                for member in members[:depth]:
                    best[member] = True
        elif depth == 0:
            return True
        else:
            depth -= 1
            members[depth] += 1
    return False
