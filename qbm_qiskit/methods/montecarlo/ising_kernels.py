"""The compiled main loop of the Ising engine.

A kernel is compiled without the parts whose argument is None.
"""

from __future__ import annotations

import math

import numpy as np

from ..._numerics.compiled import as_int, compiled, subroutine
from ..._runtime import Array
from .arrays import (
    TALLIES,
    IsingArrays,
    IsingPush,
    Kinks,
    Lines,
    Probes,
    Replicas,
    Schedule,
    Segments,
    Signs,
    Steps,
)
from .ising_lines import average_over_signs, finish_pairs, list_steps, reversal_chance, sum_lines
from .ising_updates import average_over_time, cluster_update, line_update, sign_update
from .shared_kernels import add_probes, dot, swap_neighbours, tally


@subroutine
def _measure(
    lines: Lines, factor: float, spins: Array, starts: Array, kinks: Kinks, steps: Steps, out: Array
) -> float:
    """Measure a configuration and its reverse, each with its chance. Return the mean sign."""
    lean = math.tanh(factor * dot(lines.longitudinal, kinks.means))
    list_steps(lines.neighbours, spins, starts, kinks, steps)
    for reversals in range(1 + lines.has_field):
        sign = 1.0 - 2 * reversals
        weight = reversal_chance(lines.has_field, sign * lean)
        if weight:
            sum_lines(lines, factor, kinks.times, steps, sign, weight, out)
            finish_pairs(lines, factor, spins, starts, kinks.means, steps.sites, sign, weight, out)
    return lean


@compiled
def advance(
    model: IsingArrays,
    lines: Lines,
    segments: Segments,
    kinks: Kinks,
    steps: Steps,
    signs: Signs | None,
    probes: Probes,
    replicas: Replicas,
    schedule: Schedule,
    rng: np.random.Generator,
    tallies: Array,
    out: Array,
) -> None:
    """Sweep every replica and add up its tallies. The coldest add their measurements to `out`."""
    rows, all_spins, all_times, owners, was_hot, actions, events = replicas
    for sweep in range(schedule.sweeps):
        for level in range(len(rows)):
            row = rows[level]
            factor = schedule.factors[level]
            spins, starts, times = all_spins[row], owners[row], all_times[row]
            place = level + len(out) - len(rows)
            is_measured = place >= 0 and sweep + 1 & schedule.interval - 1 == 0
            has_clusters = sweep & model.cluster_interval - 1 == 0
            if has_clusters:
                cluster_update(model, factor, spins, starts, times, segments, rng)
            if signs is not None:
                line_update(model, factor, spins, starts, times, segments, rng)
            average_over_time(model.edges, model.neighbours, spins, starts, times, kinks)
            action = dot(model.longitudinal, kinks.means) + dot(model.couplings, kinks.overlaps)
            if signs is not None:
                jump = math.exp(math.log(len(schedule.jumps) + 1.0) * rng.random())
                offered = as_int(jump) - 1 if has_clusters else len(schedule.jumps)
                is_averaged = is_measured and level == len(rows) - 1
                samples = len(signs.weights) if is_averaged else 1 + (len(signs.weights) >> 4)
                action += sign_update(
                    model, factor, spins, kinks, signs, samples, schedule.jumps, offered, rng
                )
                if is_averaged and samples > 1:
                    average_over_signs(lines, factor, signs, out[place])
            actions[row] = action
            events[row] = starts[len(spins)]
            tally(tallies, level, factor, action, events[row])
            if is_measured:
                lean = _measure(lines, factor, spins, starts, kinks, steps, out[place])
                add_probes(probes, spins, kinks.means, lean, out[place])
        swap_neighbours(rows, was_hot, schedule.factors, actions, events, sweep & 1, tallies, rng)


@compiled
def sample_response(
    model: IsingArrays,
    lines: Lines,
    segments: Segments,
    kinks: Kinks,
    steps: Steps,
    signs: Signs | None,
    push: IsingPush,
    probes: Probes,
    replicas: Replicas,
    schedule: Schedule,
    rng: np.random.Generator,
    samples: int,
) -> Array:
    """Return the sums that `covariances.py` describes, for z, x and zz."""
    n = len(kinks.means)
    edges = len(push.edges)
    tallies = np.zeros((len(replicas.rows), TALLIES))
    sums = np.zeros((3, 2 * n + edges))
    for _ in range(samples):
        advance(
            model,
            lines,
            segments,
            kinks,
            steps,
            signs,
            probes,
            replicas,
            schedule,
            rng,
            tallies,
            sums[:0],
        )
        row = replicas.rows[-1]
        spins, starts, times = replicas.spins[row], replicas.owners[row], replicas.times[row]
        average_over_time(push.edges, lines.neighbours, spins, starts, times, kinks)
        raw = np.zeros((2, 2 * n + 5 * edges))
        lean = _measure(push.before, 1.0, spins, starts, kinks, steps, raw[0])
        _measure(push.after, 1.0, spins, starts, kinks, steps, raw[1])
        score = dot(push.couplings, kinks.overlaps) + lean * dot(push.longitudinal, kinks.means)
        for site in range(n):
            score += push.per_kink[site] * (starts[site + 1] - starts[site])
        for k in range(sums.shape[1]):
            sums[0, k] += raw[0, k]
            sums[1, k] += score
            sums[2, k] += score * raw[0, k] + (raw[1, k] - raw[0, k]) / push.step
    return sums
