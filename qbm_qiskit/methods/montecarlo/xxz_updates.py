"""Compiled directed loops in continuous imaginary time (Syljuasen and Sandvik, cond-mat/0202316).

A configuration is the spins at time 0 and its hops, in order. `index`, a row of `Replicas.owners`,
counts them in its first entry, and then holds their edges. A sweep scatters diagonal vertices
between the hops, and sends loops through all of them. A vertex has the legs 0 and 1 below it and 2
and 3 above. Its state has a bit for each, which is set where the spin is down, and above those
bits its edge's kind.
"""

from __future__ import annotations

import math

import numpy as np

from ..._numerics.compiled import as_int, exponential, subroutine
from ..._runtime import Array
from .arrays import TICKETS, Vertices, XxzArrays

NONE = 2**32 - 1
# Loops that pass each vertex this often are undone. Their reverses are too, so that is no bias.
MOST_PASSES = 100


@subroutine
def scatter(
    model: XxzArrays,
    factor: float,
    spins: Array,
    index: Array,
    hop_times: Array,
    vertices: Vertices,
    rng: np.random.Generator,
) -> int:
    """Draw the diagonal vertices afresh between the hops, and return the number of both."""
    offered_times, offered_edges, tickets = vertices.offers
    hops = as_int(index[0])
    for hop in range(hops):
        offered_times[hop] = hop_times[hop] * TICKETS
        offered_edges[hop] = index[1 + hop]
        tickets[hop] = -1.0
    offered_times[hops] = TICKETS

    spacing = 1 / (factor * model.total_rate)
    time = 0.0
    last = hops
    while time < 1:
        last += 1
        if last == len(tickets):
            raise OverflowError("there are more vertices than can ever be expected")
        time += spacing * exponential(rng)
        offered_times[last] = (time if time < 1 else 1.0) * TICKETS
        # One random number picks an edge by Walker's alias method, and what is left accepts it.
        ticket = rng.random() * len(model.aliases)
        slot = as_int(ticket)
        share = model.own_shares[slot]
        is_alias = as_int(ticket - slot >= share)
        offered_edges[last] = model.aliases[slot, is_alias]
        tickets[last] = (ticket - slot - is_alias * share) / abs(is_alias - share)

    # No branch here could be predicted, and short passes let their steps overlap.
    order, states = vertices.marks, vertices.states
    hop = 0
    diagonal = hops + 1
    for place in range(last - 1):
        is_hop = as_int(offered_times[hop & NONE] < offered_times[diagonal & NONE])
        order[place] = diagonal + (hop - diagonal & -is_hop)
        hop += is_hop
        diagonal += 1 - is_hop
    is_down = vertices.labels
    for site in range(len(spins)):
        is_down[site] = spins[site] < 0
    for place in range(last - 1):
        turn = as_int(order[place] < hops)
        edge = offered_edges[order[place]]
        i, j = model.edges[edge, 0], model.edges[edge, 1]
        left, right = is_down[i], is_down[j]
        is_down[i], is_down[j] = left ^ turn, right ^ turn
        states[place] = 16 * model.kinds[edge] + (5 * (left + 2 * right) ^ 12 * turn)
    count = 0
    for place in range(last - 1):
        offer, state = order[place], states[place]
        vertices.times[count] = offered_times[offer] * (1 / TICKETS)
        vertices.edges[count] = offered_edges[offer]
        states[count] = state
        count += tickets[offer] < model.acceptances[4 * (state >> 4) + (state & 3)]
    return count


@subroutine
def link(edges: Array, vertices: Vertices, count: int) -> None:
    """Join each leg to the next one on its qubit's line."""
    links, lowest, highest = vertices.links, vertices.lowest, vertices.labels
    # Each line first hangs from a spare leg, so that linking needs no test.
    spare = 4 * count
    for site in range(len(lowest)):
        highest[site] = spare + site
    for vertex in range(count):
        edge = vertices.edges[vertex]
        for side in range(2):
            site = edges[edge, side]
            leg = 4 * vertex + side
            below = highest[site]
            links[leg] = below
            links[below] = leg
            highest[site] = leg + 2
    for site in range(len(lowest)):
        lowest[site] = NONE
        if highest[site] < spare:
            lowest[site] = links[spare + site]
            links[lowest[site]] = highest[site]
            links[highest[site]] = lowest[site]


@subroutine
def _is_hop(state: int) -> int:
    return (state ^ state >> 2) & 1


@subroutine
def pass_vertex(thresholds: Array, states: Array, leg: int, rng: np.random.Generator) -> int:
    """Enter a vertex at one leg, turn it and the exit, and return the exit."""
    ticket = as_int(rng.random() * TICKETS)
    state = states[leg >> 2]
    entrance = leg & 3
    row = 16 * state + 4 * entrance
    way_out = (
        as_int(ticket >= thresholds[row])
        + as_int(ticket >= thresholds[row + 1])
        + as_int(ticket >= thresholds[row + 2])
    )
    states[leg >> 2] = state ^ (1 << entrance) ^ (1 << way_out)
    return (leg & NONE - 3) + way_out


@subroutine
def copy_states(source: Array, target: Array, count: int) -> None:
    """Save the vertices' states, or put them back."""
    for vertex in range(count):
        target[vertex] = source[vertex]


@subroutine
def directed_loops(
    thresholds: Array, vertices: Vertices, count: int, loops: float, rng: np.random.Generator
) -> tuple[int, int, float, bool]:
    """Build so many loops from random legs, or with 0 as many as cover the vertices twice.

    Returns their number, their steps, how many more hops there are at the end than on average
    after each loop, and whether the loops were undone.
    """
    states = vertices.states
    wanted = as_int(loops * count + rng.random())
    built = steps = gained = summed_gains = 0
    copy_states(states, vertices.marks, count)
    while built == 0 or (built < wanted if loops > 0 else steps < 2 * count):
        built += 1
        start = leg = as_int(np.uint32(rng.random() * 4 * count))
        while True:
            steps += 1
            way_out = pass_vertex(thresholds, states, leg, rng)
            # Only a loop that changes sides makes or ends a hop.
            gained += ((leg ^ way_out) & 1) * (2 * _is_hop(states[leg >> 2]) - 1)
            leg = as_int(vertices.links[way_out])
            if way_out == start or leg == start:
                break
            if steps > MOST_PASSES * (count + 10):
                copy_states(vertices.marks, states, count)
                return built, steps, 0.0, True
        summed_gains += gained
    return built, steps, gained - summed_gains / built, False


@subroutine
def fixed_loops(turns: Array, vertices: Vertices, count: int, rng: np.random.Generator) -> None:
    """Turn each loop with the chance 1/2, where every vertex leaves a loop only one way out.

    Each leg is marked with its loop's first one.
    """
    states, marks = vertices.states, vertices.marks
    for leg in range(4 * count):
        marks[leg] = NONE
    # No loop goes from leg 0 to leg 2 within a vertex, so the even legs meet all loops.
    for start in range(0, 4 * count, 2):
        change = as_int(rng.random() < 0.5) if marks[start] == NONE else 0
        leg = start & NONE
        while marks[leg] == NONE:
            way_out = leg ^ turns[states[leg >> 2] >> 4]
            states[leg >> 2] ^= change << (leg & 3) | change << (way_out & 3)
            marks[leg] = marks[way_out] = start
            leg = as_int(vertices.links[way_out])


@subroutine
def gather(
    lone_fields: Array,
    factor: float,
    vertices: Vertices,
    count: int,
    spins: Array,
    index: Array,
    hop_times: Array,
    rng: np.random.Generator,
) -> None:
    """Read the new configuration off the vertices. A line that has none turns freely."""
    states = vertices.states
    for site in range(len(spins)):
        leg = vertices.lowest[site]
        if leg != NONE:
            spins[site] = 1 - 2 * (states[leg >> 2] >> (leg & 3) & 1)
        else:
            up = (1 + math.tanh(factor * lone_fields[site])) / 2
            spins[site] = 1 if rng.random() < up else -1
    hops = 0
    for vertex in range(count):
        hop_times[hops] = vertices.times[vertex]
        index[1 + hops] = vertices.edges[vertex]
        hops += _is_hop(states[vertex])
        if hops + 1 >= len(hop_times):
            raise OverflowError("there are more hops than can ever be expected")
    index[0] = hops
