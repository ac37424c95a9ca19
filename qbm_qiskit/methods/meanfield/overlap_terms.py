"""The part of Plefka's G2 that comes from long terms, with its derivatives.

G2 is half the Kubo-Mori variance of the interaction, less what single qubits explain. So only
terms P and Q that share two or more qubits contribute:

    G2 = 1/2 sum_PQ c_P c_Q (prod of m outside the overlap) int_0^1 du Re B_PQ(u)

B is the part of the product over the overlap of (m_s m_t + D_st) that has two or more factors D,
the covariance of one qubit in imaginary time. With n the direction of its field a,

    D_st = L n_s n_t + f (delta_st - n_s n_t) + i g epsilon_str n_r
    f = cosh(a u) / cosh a,    g = sinh(a u) / cosh a
"""

from __future__ import annotations

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._numerics import slices
from ..._runtime import Array, threaded_map
from ...core import QBM, PauliStrings, ProductState

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_MOST_PANELS = 16
_PAIRS_PER_TASK = 2**16
_SAMPLED_TERMS = 200


class OverlapSlopes(NamedTuple):
    """The derivatives of this part of G2.

    Attributes:
        by_parameter: By each parameter, in the model's layout.
        reaction: By m, shape (n, 3), but for the part that follows.
        by_a: By the size of each field, which joins the reaction along it on dividing by L.
    """

    by_parameter: Array
    reaction: Array
    by_a: Array


def _incidence(strings: PauliStrings) -> sparse.csr_array:
    ones = np.ones(len(strings.qubits), dtype=np.int32)
    shape = len(strings), strings.num_qubits
    return sparse.csr_array((ones, strings.qubits, strings.boundaries), shape=shape)


def overlap_counts(model: QBM) -> tuple[float, float]:
    """Estimate, from a sample of terms, the overlapping pairs and the qubits that they share."""
    long = model.long_terms.strings
    if not len(long):
        return 0.0, 0.0
    strings = model.layout.strings.select(np.flatnonzero(model.parameters))
    sample = np.unique(np.linspace(0, len(long) - 1, _SAMPLED_TERMS).astype(int))
    shared = (_incidence(long.select(sample)) @ _incidence(strings).T).data
    scale = len(long) / len(sample) / 2
    return scale * np.count_nonzero(shared > 1), scale * float(shared[shared > 1].sum())


def _time_rule(fastest_decay: float) -> tuple[Array, Array]:
    """Return nodes 1 - u and weights, on panels that shrink towards u = 1, where f is steep."""
    panels = min(1 + math.ceil(math.log(max(fastest_decay / 8, 1), 4)), _MOST_PANELS)
    ends = np.append(0, 4.0 ** np.arange(1 - panels, 1))
    halves = np.diff(ends)[:, None] / 2
    return (ends[:-1, None] + halves * (1 + _NODES)).ravel(), (halves * _WEIGHTS).ravel()


def _curves(state: ProductState, gaps: Array) -> Array:
    """Return f, g and their slopes by a at u = 1 - gaps, shape (n, nodes, 4)."""
    a = state.a[:, None]
    t = state.t[:, None]
    near = np.exp(-np.minimum(a * gaps, 300)) * (1 + t) / 2
    far = np.exp(-np.minimum(a * (2 - gaps), 300)) * (1 + t) / 2
    f = near + far
    g = -near * np.expm1(-2 * a * (1 - gaps))
    # u - t, without the cancellation of two numbers near 1.
    lead = (state.odds * (1 + state.t))[:, None] - gaps
    trail = far * (1 - gaps + t)
    return np.stack([f, g, near * lead - trail, near * lead + trail], axis=-1)


class Overlaps:
    """The pairs of a long term and any other term that share two or more qubits."""

    def __init__(self, model: QBM) -> None:
        self._strings = model.layout.strings
        self._letters = self._strings.letters
        self._coefficients = model.parameters
        self._locality = model.locality
        self._longest = int(self._strings.weights.max())
        incidence = _incidence(self._strings)
        by_qubit = incidence.T.tocsr()
        first_long = len(self._strings) - len(model.long_terms)
        found = []
        crowding = int(np.diff(by_qubit.indptr).max()) * self._locality
        for rows in slices(len(model.long_terms), max(1, 2**22 // crowding)):
            start = first_long + rows.start
            shared = (incidence[start : first_long + rows.stop] @ by_qubit).tocoo()
            keep = (shared.data > 1) & (shared.col <= shared.row + start)
            found.append(np.column_stack([shared.row[keep] + start, shared.col[keep]]))
        pairs = np.concatenate(found).astype(np.int32)
        # A term of zero weight adds nothing to G2, but has a derivative.
        is_active = (self._coefficients != 0)[pairs].all(axis=1)
        self._active_pairs = pairs[is_active]
        self._idle_pairs = pairs[~is_active]

    def slopes(self, state: ProductState, every_parameter: bool) -> OverlapSlopes:
        """Differentiate. Parameters that are zero are left out, unless `every_parameter`."""
        from . import overlap_kernels

        gaps, weights = _time_rule(self._locality * float(state.a.max()))
        sites = state.m.ravel(), state.direction.ravel(), state.L, _curves(state, gaps), weights

        def work(pairs: Array) -> Array:
            total = np.zeros(len(self._strings) + 8 * len(state.a))
            by_parameter, by_site = np.split(total, [len(self._strings)])
            terms = self._longest, self._strings.boundaries, self._letters, self._coefficients
            overlap_kernels.add_pairs(pairs, *terms, *sites, by_parameter, by_site.reshape(-1, 8))
            return total

        lists = [self._active_pairs, self._idle_pairs] if every_parameter else [self._active_pairs]
        step = max(_PAIRS_PER_TASK, len(self._strings) // 8)
        tasks = [pairs[rows] for pairs in lists for rows in slices(len(pairs), step) or [slice(0)]]
        by_parameter, by_site = np.split(
            reduce(np.add, threaded_map(work, tasks)), [len(self._strings)]
        )
        by_m, by_direction, by_L, by_a = np.split(by_site.reshape(-1, 8), [3, 6, 7], axis=1)
        turning = state.scaled(by_direction, np.zeros(len(state.a))) / state.t[:, None]
        return OverlapSlopes(by_parameter, by_m + turning - 2 * by_L * state.m, by_a[:, 0])
