"""ln <v|e^K|v> for bits v on some qubits, summed over the rest, and samples of the rest."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from ..._numerics import annealing, log_2cosh, slices
from ..._runtime import Array, ConvergenceError, progress, threaded_map
from .bit_chains import BitChains
from .machine import Machine
from .worldlines import Worldlines

# In the units of `BitChains.listing_work`, of which about 1e9 take a second.
_LISTING_WORK = 3e9
_ANNEALING_WORK = 1.5e10
_LISTED_AT_ONCE = 2**22
_CHAINS = 512
_COPIES = 64
_GOOD_ERROR = 0.01
_NODES = 12
_LINE_WORK = 1e9
_SWEEPS_BETWEEN_DRAWS = 30


class Sums(NamedTuple):
    """Logarithms of sums, the variance of each, and an error that they all share."""

    logs: Array
    variances: Array
    shared_error: float = 0.0


def _spins(n: int, qubits: Array, bits: Array) -> tuple[Array, Array]:
    """Return a column for each row of bits, and the mask of the pinned qubits."""
    spins = np.ones((n, len(bits)))
    spins[qubits] = 1.0 - 2.0 * bits.T
    return spins, np.isin(np.arange(n), qubits)


def can_list(chains: BitChains, rows: int, effort: float = 1.0) -> bool:
    """Tell whether all values of the free bits can be listed, for so many rows."""
    count = 2.0 ** min(len(chains.free), 99)
    fits = count * chains.size <= 8 * _LISTED_AT_ONCE
    return count == 1 or (fits and rows * count * chains.listing_work <= effort * _LISTING_WORK)


def _population(
    chains: BitChains, pinned: Array, effort: float, rng: np.random.Generator
) -> annealing.Population:
    """Anneal ever more slowly, until the partition function is known well or the work is spent."""
    most_steps = max(effort * _ANNEALING_WORK / (3 * _CHAINS * chains.work), 100)
    steps = 100
    while True:
        population = annealing.anneal_freely(chains, pinned, _CHAINS, steps, rng)
        if population.error * np.sqrt(effort) < _GOOD_ERROR or steps >= most_steps:
            return population
        steps = int(min(4 * steps, most_steps + 1))


def _closed_sums(chains: BitChains, spins: Array, effort: float, rng: np.random.Generator) -> Sums:
    rows = spins.shape[1]
    if can_list(chains, rows, effort):
        count = 2 ** len(chains.free)
        batches = slices(rows, max(1, _LISTED_AT_ONCE // (count * chains.size)))
        listed = (chains.log_weights(chains.completions(spins[:, batch])) for batch in batches)
        logs = [special.logsumexp(each.reshape(-1, count), axis=1) for each in listed]
        return Sums(np.concatenate(logs), np.zeros(rows))
    if rows == 1:
        population = _population(chains, spins[:, 0], effort, rng)
        return Sums(np.array([population.log_sum]), np.zeros(1), population.error)

    copies = max(8, _CHAINS // rows)
    steps = int(np.clip(effort * _ANNEALING_WORK / (rows * copies * chains.work), 100, 1000))
    trial = np.repeat(spins[:, :_CHAINS], 2, axis=1)
    annealing.anneal(chains, trial, np.zeros(chains.size), 50, rng)
    base = annealing.fields_for(chains, trial)
    batches = slices(rows, max(1, _CHAINS // copies))

    def annealed(job: tuple[slice, np.random.Generator]) -> Array:
        return annealing.anneal(
            chains, np.repeat(spins[:, job[0]], copies, axis=1), base, steps, job[1]
        )

    jobs = list(zip(batches, rng.spawn(len(batches)), strict=True))
    weights = np.concatenate(list(threaded_map(annealed, jobs, "annealing"))).reshape(rows, copies)
    variances = copies * special.softmax(weights, axis=1).var(axis=1, ddof=1)
    # The logarithm of a noisy mean is low by half its variance.
    logs = special.logsumexp(weights, axis=1) - np.log(copies) + variances / 2
    return Sums(logs, variances, float(variances.mean() / 2))


def _line_sums(machine: Machine, spins: Array, is_pinned: Array, rng: np.random.Generator) -> Sums:
    """Integrate the mean of the Z strings as they grow from zero, and again as they shrink.

    Growing the transverse fields instead would cross a sharp step for each string of bits that is
    unlikely without them.
    """
    rows = spins.shape[1]
    copies = max(1, _CHAINS // rows)
    lines = Worldlines(np.repeat(spins, copies, axis=1), is_pinned, rng)
    everyone = np.arange(rows * copies)
    work = len(everyone) * (len(machine.wiring.qubits) + 10 * machine.num_qubits) * 2 * _NODES
    rounds = int(np.clip(_LINE_WORK / work / 5, 4, 60))
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    way = [(0, node) for node in range(_NODES)] + [(1, node) for node in reversed(range(_NODES))]
    integrals = np.zeros((2, rows))
    for direction, node in progress(way, "pinned worldlines"):
        weaker = replace(machine, coefficients=machine.coefficients * (nodes[node] + 1) / 2)
        lines.sweep(weaker, everyone, 3 * rounds)
        for _ in range(rounds):
            lines.sweep(weaker, everyone, 2)
            means = lines.exponents(machine, everyone).reshape(rows, copies).mean(axis=1)
            integrals[direction] += weights[node] / 2 * means / rounds
    free_spins = log_2cosh(machine.transverse).sum() - np.log(2) * is_pinned.sum()
    # Lines that lag behind the couplings err in opposite ways in the two directions.
    gaps = (integrals[1] - integrals[0]) / 2
    return Sums(free_spins + integrals.mean(axis=0), gaps**2, float(abs(gaps.mean())))


def log_sums(
    machine: Machine, qubits: Array, bits: Array, rng: np.random.Generator, effort: float = 1.0
) -> Sums:
    """Return ln <v|e^K|v> for each row v of `bits` on `qubits`, traced over the other qubits."""
    spins, is_pinned = _spins(machine.num_qubits, qubits, bits)
    chains = BitChains.pinning(machine, is_pinned)
    if chains.is_whole:
        return _closed_sums(chains, spins, effort, rng)
    return _line_sums(machine, spins, is_pinned, rng)


def _closed_draws(chains: BitChains, pinned: Array, count: int, rng: np.random.Generator) -> Array:
    if can_list(chains, 1):
        every = chains.completions(pinned[:, None])
        chances = special.softmax(chains.log_weights(every)[0])
        return every.take(rng.choice(len(chances), count, p=chances), axis=1)
    # Chains may never leave their mode, so more draws need more of them.
    rounds = int(np.clip(count // _CHAINS, 1, 8))
    parts = [_population(chains, pinned, 0.5 / rounds, rng) for _ in range(rounds)]
    population = annealing.Population(
        *(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    )
    spins = population.resampled(min(count, rounds * _CHAINS), rng)
    draws = []
    for _ in progress(range(-(-count // spins.shape[1])), "sampling"):
        for _ in range(_SWEEPS_BETWEEN_DRAWS):
            chains.sweep(spins, rng)
        draws.append(spins.copy())
    return np.concatenate(draws, axis=1)[:, :count].copy()


def _line_draws(
    machine: Machine, spins: Array, is_pinned: Array, count: int, rng: np.random.Generator
) -> Array:
    """Run chains from ordered and from random lines until they agree, and then draw from all."""
    size = min(max(count, _CHAINS), 4 * _CHAINS)
    started = np.where(is_pinned[:, None], spins, rng.choice([-1.0, 1.0], (len(spins), size)))
    chains = BitChains.pinning(machine, is_pinned)
    started[:, ::2] = _closed_draws(chains, spins[:, 0], len(started[0, ::2]), rng)
    lines = Worldlines(started, is_pinned, rng)
    everyone = np.arange(size)
    for sweeps in progress([25 << doublings for doublings in range(7)], "settling"):
        lines.sweep(machine, everyone, sweeps)
        values = np.column_stack(
            [lines.spins, lines.spins.sum(axis=1) ** 2.0, lines.kinks.sum(axis=1)]
        )
        gaps = values[::2].mean(axis=0) - values[1::2].mean(axis=0)
        scores = gaps / np.sqrt(4 * values.var(axis=0) / size + 1e-12)
        if np.abs(scores[:-2]).max() < 4.5 and np.abs(scores[-2:]).max() < 2.5:
            break
    else:
        raise ConvergenceError(
            "the model has several phases, between which pinned worldlines do not move",
            advice="give fewer bits, so that free samples can match them",
        )
    draws = []
    for number in progress(range(-(-count // size)), "sampling"):
        lines.sweep(machine, everyone, sweeps if number else 3 * sweeps)
        draws.append(lines.spins.T.copy())
    return np.concatenate(draws, axis=1)[:, :count]


def draw_bits(
    machine: Machine, qubits: Array, bits: Array, count: int, rng: np.random.Generator
) -> Array:
    """Draw Z outcomes of all qubits, shape (count, n), given one row of `bits` on `qubits`."""
    spins, is_pinned = _spins(machine.num_qubits, qubits, bits[None])
    chains = BitChains.pinning(machine, is_pinned)
    if not chains.is_whole:
        return np.asarray(_line_draws(machine, spins, is_pinned, count, rng).T < 0, dtype=np.uint8)
    drawn = _closed_draws(chains, spins[:, 0], count, rng)
    chains.settle_traced(drawn)
    return np.asarray(rng.uniform(-1, 1, drawn.T.shape) > drawn.T, dtype=np.uint8)


def mean_spins(machine: Machine, qubits: Array, bits: Array, rng: np.random.Generator) -> Array:
    """Return each qubit's <Z>, shape (rows, n), given each row of `bits` on `qubits`."""
    spins, is_pinned = _spins(machine.num_qubits, qubits, bits)
    chains = BitChains.pinning(machine, is_pinned)
    is_listed = chains.is_whole and can_list(chains, len(bits), effort=5)
    copies = 2 ** len(chains.free) if is_listed else _COPIES
    means = []
    for rows in progress(slices(len(bits), max(1, 2**14 // copies)), "predicting"):
        if is_listed:
            own = chains.completions(spins[:, rows])
            logs = chains.log_weights(own)
        else:
            own = np.repeat(spins[:, rows], copies, axis=1)
            logs = annealing.anneal(chains, own, np.zeros(chains.size), 100, rng)
        chains.settle_traced(own)
        if not chains.is_whole:
            own = _line_means(machine, own, is_pinned, rng)
            logs = np.zeros_like(logs)
        weights = special.softmax(logs.reshape(-1, copies), axis=1)
        means.append(np.einsum("qrc,rc->rq", own.reshape(len(own), -1, copies), weights))
    return np.concatenate(means)


def _line_means(
    machine: Machine, spins: Array, is_pinned: Array, rng: np.random.Generator
) -> Array:
    lines = Worldlines(spins, is_pinned, rng)
    everyone = np.arange(spins.shape[1])
    lines.sweep(machine, everyone, _SWEEPS_BETWEEN_DRAWS)
    total = np.zeros(lines.spins.shape)
    for _ in range(_SWEEPS_BETWEEN_DRAWS):
        lines.sweep(machine, everyone)
        total += lines.spins
    return total.T / _SWEEPS_BETWEEN_DRAWS
