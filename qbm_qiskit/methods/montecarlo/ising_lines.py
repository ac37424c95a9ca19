"""The compiled measurement of Ising worldlines.

Given all other worldlines, one qubit is a two-level system in a field that changes in steps. Its
line is summed over exactly, which gives X and Z at every time with far less noise than counting
kinks. A kink of a neighbour stands for that neighbour's X, and with its direction for iY.

A *guess* of a qubit's X and Z comes from the mean of its field alone. Guesses serve only in terms
of mean zero, which take noise out, so their errors cause no bias.
"""

from __future__ import annotations

import math

from ..._numerics.compiled import as_int, subroutine
from ..._runtime import Array
from .arrays import Kinks, Lines, Neighbours, Signs, Steps
from .shared_kernels import dot


@subroutine
def reversal_chance(has_field: bool, lean: float) -> float:
    """Return a configuration's weight beside its reverse, or 0 if that is negligible.

    With no field the reverse is the same up to signs, and the odd terms are dropped later.
    """
    chance = (1 + lean) / 2 if has_field else 1.0
    return chance if chance > 1e-12 else 0.0


@subroutine
def _propagator(field: float, gamma: float, time: float) -> tuple[float, float, float]:
    """Return u, v and w of a multiple [[u, v], [v, w]] of exp(time (field Z + gamma X))."""
    square = field * field + gamma * gamma
    y = square * time * time
    if y < 4:
        # Lambert's continued fraction for tanh is good to 1e-11 here, and needs no division.
        even = (34459425.0 + y * (16216200.0 + y * (945945.0 + y * (13860.0 + y * 45.0)))) * 3e-8
        odd = (34459425.0 + y * (4729725.0 + y * (135135.0 + y * (990.0 + y)))) * 3e-8 * time
    else:
        decay = math.exp(-2.0 * math.sqrt(y))
        even = 1.0 + decay
        odd = (1.0 - decay) / math.sqrt(square)
    return even + odd * field, odd * gamma, even - odd * field


@subroutine
def _applied(
    u: float, v: float, w: float, matrix: tuple[float, float, float, float]
) -> tuple[float, float, float, float]:
    """Return [[u, v], [v, w]] times a matrix, scaled to keep within the range of floats."""
    a, b, c, d = matrix
    total = a + b + c + d
    if not 1e-100 < total < 1e100:
        a, b, c, d = a / total, b / total, c / total, d / total
    return u * a + v * c, u * b + v * d, v * a + w * c, v * b + w * d


@subroutine
def _response(field: float, gamma: float) -> float:
    """Return tanh(size) / size within 2%, which turns a constant field into a guess."""
    square = field * field + gamma * gamma
    stretch = 1.0 + square * (1 / 6)
    return stretch / math.sqrt(1.0 + square * stretch * stretch)


@subroutine
def list_steps(near: Neighbours, spins: Array, starts: Array, kinks: Kinks, steps: Steps) -> None:
    """List for each qubit its neighbours' kinks in order, and set their pulls on it."""
    total = 0
    for site in range(len(spins)):
        steps.lasts[site] = total
        first_pull = mean_pull = 0.0
        for entry in range(near.starts[site], near.starts[site + 1]):
            other = near.qubits[entry]
            total += as_int(starts[other + 1]) - as_int(starts[other])
            first_pull += near.couplings[entry] * spins[other]
            mean_pull += near.couplings[entry] * kinks.means[other]
        steps.sites[site, 0] = first_pull
        steps.sites[site, 1] = mean_pull
        kinks.labels[site] = spins[site] < 0
    if total > len(steps.kinks):
        raise OverflowError("the worldlines have more kinks than can ever be expected")
    for kink in range(starts[len(spins)]):
        owner = kinks.sites[kink]
        steps.jumps[kink] = 4.0 * kinks.labels[owner] - 2.0
        kinks.labels[owner] ^= 1
        for entry in range(near.starts[owner], near.starts[owner + 1]):
            step = steps.lasts[near.qubits[entry]]
            steps.lasts[near.qubits[entry]] = step + 1
            steps.kinks[step] = kink
            steps.entries[step] = entry


@subroutine
def _forward(
    couplings: Array,
    times: Array,
    steps: Steps,
    first: int,
    count: int,
    scale: float,
    field: float,
    gamma: float,
) -> float:
    """Tabulate each step, with the product of those before it. Return iY at time 0."""
    table = steps.table
    product = 1.0, 0.0, 0.0, 1.0
    before = 0.0
    for step in range(count + 1):
        end = 1.0
        change = 0.0
        if step < count:
            kink = steps.kinks[first + step]
            end = times[kink]
            change = couplings[steps.entries[first + step]] * steps.jumps[kink]
        u, v, w = _propagator(field, gamma, end - before)
        row = table[step]
        row[0], row[1], row[2], row[3] = product
        row[4], row[5], row[6], row[7], row[8] = u, v, w, field, end - before
        product = _applied(u, v, w, product)
        field += scale * change
        before = end
    return (product[1] - product[2]) / (product[0] + product[3])


@subroutine
def _backward(table: Array, count: int, gamma: float, later_y: float) -> None:
    """Start each row with X and iY at its step's start, and X and Z summed from there on."""
    later = 1.0, 0.0, 0.0, 1.0
    total_x = total_z = 0.0
    for step in range(count, -1, -1):
        row = table[step]
        later = _applied(row[4], row[5], row[6], later)
        p, r, q, s = later
        up = row[0] * p + row[1] * r
        down = row[2] * q + row[3] * s
        upper = row[0] * q + row[1] * s
        lower = row[2] * p + row[3] * r
        scale = 1.0 / (up + down)
        x = (upper + lower) * scale
        y = (upper - lower) * scale
        field = row[7]
        along = (field * (up - down) * scale + gamma * x) * row[8]
        across = (later_y - y) * 0.5
        inverse_square = 1.0 / (field * field + gamma * gamma)
        total_x += (gamma * along + field * across) * inverse_square
        total_z += (field * along - gamma * across) * inverse_square
        later_y = y
        row[0], row[1], row[2], row[3] = x, y, total_x, total_z


@subroutine
def sum_lines(
    lines: Lines, factor: float, times: Array, steps: Steps, sign: float, weight: float, out: Array
) -> None:
    """Add `weight` times z and x, and what the kinks bring to zz, xx, yy and xz.

    The configuration is taken times `sign`.
    """
    near, table, sites = lines.neighbours, steps.table, steps.sites
    n = len(sites)
    edges = len(near.ends) >> 1
    for site in range(n):
        gamma = factor * lines.transverse[site]
        first = as_int(steps.lasts[site - 1]) if site else 0
        count = as_int(steps.lasts[site]) - first
        if count >= len(table):
            raise OverflowError("a qubit sees more kinks than can ever be expected")
        if gamma == 0.0:
            table[0, 2] = 0.0
            table[0, 3] = math.tanh(factor * (lines.longitudinal[site] + sign * sites[site, 1]))
            count = 0
        else:
            field = factor * (lines.longitudinal[site] + sign * sites[site, 0])
            y = _forward(near.couplings, times, steps, first, count, factor * sign, field, gamma)
            _backward(table, count, gamma, y)
        for step in range(count):
            row = table[step + 1]
            entry = steps.entries[first + step]
            jump = 0.5 * sign * steps.jumps[steps.kinks[first + step]]
            per_kink = weight / factor * lines.kink_weights[entry]
            zz = 2 * n + (near.ends[entry] >> 1)
            out[zz] += weight * jump * row[3]
            out[zz + edges] += per_kink * row[0]
            out[zz + 2 * edges] += per_kink * jump * row[1]
            if lines.has_field:
                out[2 * n + 3 * edges + (near.ends[entry] ^ 1)] += 2.0 * weight * jump * row[2]
        sites[site, 2] = table[0, 3]
        sites[site, 3] = table[0, 2]
        out[site] += weight * sites[site, 2]
        out[n + site] += weight * sites[site, 3]


@subroutine
def finish_pairs(
    lines: Lines,
    factor: float,
    spins: Array,
    starts: Array,
    means: Array,
    sites: Array,
    sign: float,
    weight: float,
    out: Array,
) -> None:
    """Add to `sum_lines` what each line's spin at time 0 brings, and take its noise out.

    The line's mean and its kinks differ from what its own sum gives. Those differences have mean
    zero, also times a neighbour's guess, if that is made without this line.
    """
    near = lines.neighbours
    n = len(spins)
    edges = len(near.ends) >> 1
    for site in range(n):
        mean = sign * means[site]
        excess_z = mean - sites[site, 2]
        kinks = as_int(starts[site + 1]) - as_int(starts[site])
        excess_x = kinks / factor - lines.transverse[site] * sites[site, 3]
        for entry in range(near.starts[site], near.starts[site + 1]):
            other = near.qubits[entry]
            gamma = factor * lines.transverse[other]
            pull = sign * sites[other, 1] - near.couplings[entry] * mean
            field = factor * (lines.longitudinal[other] + pull)
            response = weight * _response(field, gamma)
            seen = weight * (mean if gamma == 0.0 else sign * spins[site])
            zz = 2 * n + (near.ends[entry] >> 1)
            out[zz] += 0.5 * (seen * sites[other, 2] - response * field * excess_z)
            out[zz + edges] -= lines.kink_weights[entry] * response * gamma * excess_x
            if lines.has_field:
                xz = 2 * n + 3 * edges + (near.ends[entry] ^ 1)
                out[xz] += seen * sites[other, 3] - response * gamma * excess_z


@subroutine
def _add_guesses(
    lines: Lines, factor: float, signs: Signs, sign: float, weights: Array, out: Array
) -> None:
    """Add the guesses of z, x, zz and xx in each sample of the signs, times `sign`."""
    near, history, z, x = lines.neighbours, signs.history, signs.guesses[0], signs.guesses[1]
    n, samples = history.shape
    for site in range(n):
        for k in range(samples):
            z[site, k] = factor * lines.longitudinal[site]
        for entry in range(near.starts[site], near.starts[site + 1]):
            coupling, other = sign * factor * near.couplings[entry], near.qubits[entry]
            for k in range(samples):
                z[site, k] += coupling * history[other, k]
        gamma = factor * lines.transverse[site]
        for k in range(samples):
            response = _response(z[site, k], gamma)
            z[site, k] *= response
            x[site, k] = gamma * response
        out[site] += dot(weights, z[site])
        out[n + site] += dot(weights, x[site])
        for entry in range(near.starts[site], near.starts[site + 1]):
            other = near.qubits[entry]
            if other < site:
                of_z = of_x = 0.0
                for k in range(samples):
                    of_z += weights[k] * z[site, k] * z[other, k]
                    of_x += weights[k] * x[site, k] * x[other, k]
                zz = 2 * n + (near.ends[entry] >> 1)
                out[zz] += of_z
                out[zz + (len(near.ends) >> 1)] += of_x


@subroutine
def average_over_signs(lines: Lines, factor: float, signs: Signs, out: Array) -> None:
    """Add the mean of the guesses over the samples of the signs, less those in the last sample.

    One costly measurement then has nearly the noise of the mean over all those cheap samples.
    """
    weights = signs.weights
    for reversals in range(1 + lines.has_field):
        sign = 1.0 - 2 * reversals
        total = 0.0
        for k in range(len(weights)):
            push = 0.0
            for site in range(len(signs.history) * lines.has_field):
                push += lines.longitudinal[site] * signs.history[site, k]
            chance = reversal_chance(lines.has_field, sign * math.tanh(factor * push))
            total += chance
            weights[k] = chance * (1 / len(weights) - (k + 1 == len(weights)))
        if total:
            _add_guesses(lines, factor, signs, sign, weights, out)
