"""Loops over Z strings, for spins of shape (n, chains). The inner loops run over the chains."""

from __future__ import annotations

import math

import numpy as np

from ..._numerics.compiled import compiled, heat_bath, inlined
from ..._runtime import Array
from .machine import Wiring

_BLOCK = 256


@inlined
def _product(out: Array, spins: Array, start: int, wiring: Wiring, term: int, skipped: int) -> None:
    out[:] = 1.0
    for letter in range(wiring.boundaries[term], wiring.boundaries[term + 1]):
        if wiring.qubits[letter] != skipped:
            row = spins[wiring.qubits[letter], start : start + len(out)]
            for chain in range(len(out)):
                out[chain] *= row[chain]


@inlined
def _field(
    out: Array,
    scratch: Array,
    spins: Array,
    start: int,
    wiring: Wiring,
    coefficients: Array,
    qubit: int,
) -> None:
    out[:] = 0.0
    for entry in range(wiring.starts[qubit], wiring.starts[qubit + 1]):
        term = wiring.terms[entry]
        first = wiring.boundaries[term]
        if wiring.boundaries[term + 1] == first + 2:
            partner = wiring.qubits[first] + wiring.qubits[first + 1] - qubit
            others = spins[partner, start : start + len(out)]
        else:
            others = scratch[: len(out)]
            _product(others, spins, start, wiring, term, qubit)
        coefficient = coefficients[term]
        for chain in range(len(out)):
            out[chain] += coefficient * others[chain]


@compiled
def local_fields(spins: Array, qubits: Array, wiring: Wiring, coefficients: Array) -> Array:
    """Return the coefficient of each of these qubits' Z, given all the other spins."""
    fields = np.empty((len(qubits), spins.shape[1]))
    scratch = np.empty(_BLOCK)
    for start in range(0, spins.shape[1], _BLOCK):
        for row, qubit in enumerate(qubits):
            out = fields[row, start : start + _BLOCK]
            _field(out, scratch, spins, start, wiring, coefficients, qubit)
    return fields


@compiled
def exponents(spins: Array, terms: Array, wiring: Wiring, coefficients: Array) -> Array:
    """Return the sum of these terms for each chain."""
    totals = np.zeros(spins.shape[1])
    scratch = np.empty(_BLOCK)
    for start in range(0, len(totals), _BLOCK):
        out = totals[start : start + _BLOCK]
        values = scratch[: len(out)]
        for term in terms:
            _product(values, spins, start, wiring, term, -1)
            coefficient = coefficients[term]
            for chain in range(len(out)):
                out[chain] += coefficient * values[chain]
    return totals


@compiled
def string_means(spins: Array, weights: Array, wiring: Wiring) -> Array:
    """Return the weighted sum over the chains of each string."""
    means = np.zeros(len(wiring.boundaries) - 1)
    scratch = np.empty(_BLOCK)
    for start in range(0, len(weights), _BLOCK):
        own = weights[start : start + _BLOCK]
        values = scratch[: len(own)]
        for term in range(len(means)):
            first = wiring.boundaries[term]
            # The first letter joins the sum below, which saves a pair one of its passes.
            _product(values, spins, start, wiring, term, wiring.qubits[first])
            row = spins[wiring.qubits[first], start : start + len(own)]
            total = 0.0
            for chain in range(len(own)):
                total += own[chain] * values[chain] * row[chain]
            means[term] += total
    return means


@inlined
def _line_average(field: float, transverse: float, rng: np.random.Generator) -> float:
    """Draw a whole worldline in a constant field, and return its Z averaged over imaginary time.

    Worldlines are the paths of a two-state Markov process that end where they start.
    """
    if transverse == 0.0:
        return float(heat_bath(field, rng))
    level = math.sqrt(field * field + transverse * transverse)
    while True:
        first = spin = 1.0 if rng.random() < 0.5 else -1.0
        left = 1.0
        total = 0.0
        while True:
            rate = level - spin * field
            wait = rng.standard_exponential()
            if wait >= rate * left:
                break
            total += spin * wait / rate
            left -= wait / rate
            spin = -spin
        if spin == first:
            return total + spin * left


@compiled
def redraw_qubits(
    spins: Array,
    qubits: Array,
    wiring: Wiring,
    coefficients: Array,
    transverse: Array,
    extra_fields: Array,
    rng: np.random.Generator,
) -> None:
    """Redraw these qubits in turn. One with a transverse field gets its worldline's average."""
    scratch, fields = np.empty(_BLOCK), np.empty(_BLOCK)
    for start in range(0, spins.shape[1], _BLOCK):
        for qubit in qubits:
            row = spins[qubit, start : start + _BLOCK]
            _field(fields[: len(row)], scratch, spins, start, wiring, coefficients, qubit)
            for chain in range(len(row)):
                row[chain] = _line_average(
                    fields[chain] + extra_fields[qubit], transverse[qubit], rng
                )
