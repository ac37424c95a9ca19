"""Cold states for the chains of a frustrated model to start from.

Chains that all fall into one phase agree with each other, whether or not it is the right one. A
phase of low energy and little entropy is seldom found by cooling, so some chains start in it.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

import numpy as np
from scipy import sparse

from ..._runtime import Array, TooLargeError, largest
from ...core import QBM, SpinForm, banded_order
from ..exact import Exact
from .engine import Engine

_MOST_QUBITS = 20_000
_MOST_EDGES_FOR_EXACT = 5000
_GROUND_STATE_SECONDS = 0.5
_MOST_STARTS = 4


def _greedy_spins(form: SpinForm, couplings: sparse.csr_array, order: Array) -> Array:
    """Set each spin in turn along the field of those that are already set."""
    spins = np.zeros(len(order))
    rows = [slice(*ends) for ends in pairwise(couplings.indptr.tolist())]
    for site in order.tolist():
        pull = couplings.data[rows[site]] @ spins[couplings.indices[rows[site]]]
        spins[site] = 1 if pull + form.longitudinal[site] >= 0 else -1
    return spins


def _ground_spins(form: SpinForm) -> Array:
    """Return a ground state of the diagonal terms, or raise `TooLargeError` if that is slow."""
    scale = 1e6 / max(largest(form.ising), largest(form.longitudinal))
    # Weak random fields pick one of several ground states.
    tilts = np.random.default_rng(0).normal(scale=100, size=len(form.longitudinal))
    z = np.eye(3)[2]
    fields = np.outer(scale * form.longitudinal + tilts, z)
    cold = QBM(fields, form.edges, scale * form.ising[:, None, None] * np.diag(z))
    m = Exact(budget=_GROUND_STATE_SECONDS).solve(cold).magnetization
    return np.where(m[:, 2] < 0, -1, 1)


def _candidates(form: SpinForm) -> Iterator[Array]:
    n = len(form.longitudinal)
    if form.longitudinal.any():
        yield np.where(form.longitudinal < 0, -1, 1)
    if len(form.edges) <= _MOST_EDGES_FOR_EXACT and form.ising.any():
        with suppress(TooLargeError):
            yield _ground_spins(form)
    if n <= _MOST_QUBITS:
        upper = sparse.csr_array((form.ising, form.edges.T), shape=(n, n))
        couplings = (upper + upper.T).tocsr()
        for order in (np.arange(n), banded_order(couplings)):
            yield _greedy_spins(form, couplings, order)


def cold_starts(engine: Engine) -> Array:
    """Return the ordered spins and a few rivals of low energy, no two alike even if reversed."""
    if not engine.has_rival_phases:
        return engine.ordered_spins[None]
    form = engine.form

    def exponent(spins: Array) -> float:
        return float(form.longitudinal @ spins + form.ising @ spins[form.edges].prod(axis=1))

    starts = [engine.ordered_spins]
    for spins in sorted(_candidates(form), key=exponent, reverse=True):
        if all(abs(spins @ other) < len(spins) for other in starts):
            starts.append(spins)
    return np.array(starts[:_MOST_STARTS])
