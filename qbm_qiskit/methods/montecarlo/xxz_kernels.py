"""The compiled measurements and main loop of the XXZ engine.

A kernel is compiled without the parts whose argument is None.
"""

from __future__ import annotations

import math

import numpy as np

from ..._numerics.compiled import as_int, compiled, subroutine
from ..._runtime import Array
from .arrays import (
    CONTROL,
    IMBALANCE,
    LOOP_STEPS,
    LOOPS,
    TALLIES,
    UNDONE,
    Neighbours,
    Probes,
    Replicas,
    Schedule,
    Vertices,
    WeakEdges,
    XxzArrays,
    XxzPush,
)
from .shared_kernels import add_probes, compare_labels, dot, relabel, swap_neighbours, tally
from .xxz_updates import (
    MOST_PASSES,
    NONE,
    copy_states,
    directed_loops,
    fixed_loops,
    gather,
    link,
    pass_vertex,
    scatter,
)


@subroutine
def _probe_loops(
    edges: Array,
    thresholds: Array,
    weak: WeakEdges,
    vertices: Vertices,
    count: int,
    loops: int,
    rng: np.random.Generator,
    xx: Array,
) -> None:
    """Measure XX on weak edges: a loop from one end passes the other end at the same time."""
    times, links, lowest = vertices.times, vertices.links, vertices.lowest
    sites, (near_starts, near, near_ends, _) = weak
    edge_to = vertices.labels
    for site in range(len(edge_to)):
        edge_to[site] = NONE
    copy_states(vertices.states, vertices.marks, count)
    steps = 0
    for _ in range(loops):
        site = sites[as_int(rng.random() * len(sites))]
        if lowest[site] == NONE:
            continue
        time = rng.random()
        start = as_int(lowest[site])
        while times[start >> 2] < time:
            start = as_int(links[start + 2])
            if start == lowest[site]:
                break
        leg = start = as_int(links[start]) if rng.random() < 0.5 else start
        for entry in range(near_starts[site], near_starts[site + 1]):
            edge_to[near[entry]] = near_ends[entry] >> 1
        while True:
            way_out = pass_vertex(thresholds, vertices.states, leg, rng)
            leg = as_int(links[way_out])
            if way_out == start or leg == start:
                break
            steps += 1
            if steps > MOST_PASSES * (count + 10):
                copy_states(vertices.marks, vertices.states, count)
                return
            edge = edge_to[edges[vertices.edges[leg >> 2], leg & 1]]
            if edge != NONE:
                bottom = times[(way_out if way_out & 2 else leg) >> 2]
                top = times[(leg if way_out & 2 else way_out) >> 2]
                if (bottom < time < top) if bottom < top else (time > bottom or time < top):
                    xx[edge] += len(sites) / (2 * loops)
        for entry in range(near_starts[site], near_starts[site + 1]):
            edge_to[near[entry]] = NONE


@subroutine
def _measure_loops(
    edges: Array,
    near: Neighbours,
    hop_weights: Array,
    factor: float,
    vertices: Vertices,
    count: int,
    zz: Array,
    xx: Array,
) -> None:
    """Average over all ways to turn the fixed loops.

    ZZ is set to the share of time that an edge's ends lie on one loop, which leaves its sign out.
    A vertex between two loops is a hop half of the time, and any other never is.
    """
    labels, marks = vertices.labels, vertices.marks
    for site in range(len(labels)):
        leg = vertices.lowest[site]
        labels[site] = 4 * count + site if leg == NONE else as_int(marks[leg])
    compare_labels(edges, labels, zz)
    for vertex in range(count):
        edge = vertices.edges[vertex]
        xx[edge] += (
            (marks[4 * vertex] != marks[4 * vertex + 2]) * hop_weights[edge] * (0.5 / factor)
        )
        for side in range(2):
            label = as_int(marks[4 * vertex + 2 + side])
            relabel(near, labels, edges[edge, side], label, vertices.times[vertex], zz)


@subroutine
def _time_averages(
    edges: Array, near: Neighbours, spins: Array, index: Array, hop_times: Array, vertices: Vertices
) -> None:
    """Set the means over time of Z and of ZZ."""
    is_down, z, zz = vertices.labels, vertices.z, vertices.zz
    for site in range(len(spins)):
        z[site] = spins[site]
        is_down[site] = spins[site] < 0
    compare_labels(edges, is_down, zz)
    for hop in range(index[0]):
        for side in range(2):
            site = edges[index[1 + hop], side]
            was_down = as_int(is_down[site])
            z[site] += (4 * was_down - 2) * (1 - hop_times[hop])
            relabel(near, is_down, site, 1 - was_down, hop_times[hop], zz)
    for edge in range(len(zz)):
        zz[edge] = 2 * zz[edge] - 1


@compiled
def advance(
    model: XxzArrays,
    thresholds: Array | None,
    turns: Array | None,
    weak: WeakEdges | None,
    vertices: Vertices,
    probes: Probes,
    replicas: Replicas,
    schedule: Schedule,
    rng: np.random.Generator,
    tallies: Array,
    out: Array,
) -> None:
    """Sweep every replica and add up its tallies. The coldest add z, zz and xx to `out`."""
    rows, all_spins, all_times, owners, was_hot, actions, events = replicas
    edges, near, z, zz = model.edges, model.neighbours, vertices.z, vertices.zz
    n = len(z)
    for sweep in range(schedule.sweeps):
        for level in range(len(rows)):
            row = rows[level]
            factor = schedule.factors[level]
            spins, index, hop_times = all_spins[row], owners[row], all_times[row]
            place = level + len(out) - len(rows)
            sums = out[place]
            xx = sums[n + len(zz) :]
            count = scatter(model, factor, spins, index, hop_times, vertices, rng)
            link(edges, vertices, count)
            if turns is not None:
                fixed_loops(turns, vertices, count, rng)
            if thresholds is not None:
                loops = schedule.loops[level]
                if count:
                    built, steps, excess, undone = directed_loops(
                        thresholds, vertices, count, loops, rng
                    )
                    tallies[level, LOOPS] += built
                    tallies[level, LOOP_STEPS] += steps
                    tallies[level, IMBALANCE] += excess / factor
                    tallies[level, UNDONE] += undone
                if weak is not None:  # noqa: SIM102 (Numba drops only a branch on None alone.)
                    if place >= 0:
                        probing = min(1 + as_int(loops * (count + n)), len(weak.sites))
                        _probe_loops(edges, thresholds, weak, vertices, count, probing, rng, xx)
            gather(model.lone_fields, factor, vertices, count, spins, index, hop_times, rng)
            _time_averages(edges, near, spins, index, hop_times, vertices)
            of_fields = dot(model.longitudinal, z)
            actions[row] = of_fields + dot(model.ising, zz)
            events[row] = index[0]
            tally(tallies, level, factor, actions[row], events[row])
            rate = actions[row] - dot(model.lone_fields, z) + model.shift
            tallies[level, CONTROL] += (count - events[row]) / factor - rate
            if place >= 0:
                if turns is not None:
                    _measure_loops(edges, near, model.hop_weights, factor, vertices, count, zz, xx)
                else:
                    for hop in range(index[0]):
                        xx[index[1 + hop]] += model.hop_weights[index[1 + hop]] * (1 / factor)
                lean = math.tanh(factor * of_fields)
                for site in range(n):
                    sums[site] += lean * z[site]
                for edge in range(len(zz)):
                    sums[n + edge] += zz[edge]
                add_probes(probes, spins, z, lean, sums)
        swap_neighbours(rows, was_hot, schedule.factors, actions, events, sweep & 1, tallies, rng)


@compiled
def sample_response(
    model: XxzArrays,
    thresholds: Array | None,
    turns: Array | None,
    vertices: Vertices,
    push: XxzPush,
    probes: Probes,
    replicas: Replicas,
    schedule: Schedule,
    rng: np.random.Generator,
    samples: int,
) -> Array:
    """Return the sums that `covariances.py` describes, for z, zz and xx."""
    z, zz = vertices.z, vertices.zz
    n = len(z)
    edges = len(zz)
    tallies = np.zeros((len(replicas.rows), TALLIES))
    sums = np.zeros((3, n + 2 * edges))
    for _ in range(samples):
        advance(
            model,
            thresholds,
            turns,
            None,
            vertices,
            probes,
            replicas,
            schedule,
            rng,
            tallies,
            sums[:0],
        )
        row = replicas.rows[-1]
        index = replicas.owners[row]
        _time_averages(
            model.edges, model.neighbours, replicas.spins[row], index, replicas.times[row], vertices
        )
        raw = np.zeros(n + 2 * edges)
        lean = math.tanh(dot(model.longitudinal, z))
        of_fields = dot(push.longitudinal, z)
        score = lean * of_fields + dot(push.ising, zz)
        for hop in range(index[0]):
            edge = index[1 + hop]
            raw[n + edges + edge] += push.hop_weights[edge]
            score += push.per_hop[edge]
        for site in range(n):
            sums[2, site] += (1 - lean * lean) * of_fields * z[site]
            raw[site] = lean * z[site]
        for edge in range(edges):
            raw[n + edge] = zz[edge]
            sums[2, n + edges + edge] -= push.per_hop[edge] * raw[n + edges + edge]
        for k in range(len(raw)):
            sums[0, k] += raw[k]
            sums[1, k] += score
            sums[2, k] += score * raw[k]
    return sums
