"""The typical states e^(K/2)|x> of small clusters, summed as a linked-cluster expansion.

Each cluster gives, for each of its strings x, ln of the state's squared norm, a tilt for each qubit
and a flip for each edge. `pair_flips` says what those angles mean.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ...._numerics import all_pairs, slices
from ...._runtime import Array
from ....core import QBM, Layout, bit_rows, find_edges
from ...clusters import ClusterFamily
from .pair_flips import bit_signs, dense_moments, tilt_rotations, vector_moments
from .table_sums import Addends, TableSum

LARGEST_CLUSTER = 6
_BATCH_ENTRIES = 2**17


class _Solved(NamedTuple):
    """Clusters of one size. Equal ones share a row of the tables, whose last axes are the strings.

    `edges` has the model's edge for each of a cluster's pairs, or -1. The two kinds of means are
    the thermal ones.
    """

    sites: Array
    counts: Array
    edges: Array
    rows: Array
    log_weights: Array
    tilts: Array
    flips: Array
    site_means: Array
    pair_means: Array


@cache
def _operators(size: int) -> Array:
    """Return the matrix of each parameter of a cluster with all its pairs, flattened."""
    strings = Layout.of_graph(size, all_pairs(size)).strings.pauli_sum()
    one_by_one = np.arange(len(strings.x))[:, None]
    return np.array([strings.select(place).matrix().ravel() for place in one_by_one])


def _strings(size: int) -> Array:
    return bit_rows(size)[:, ::-1].T


def _mixed(log_weights: Array, sites: Array, pairs: Array) -> tuple[Array, Array]:
    """Undo X^x in the moments of each string, and average over the strings."""
    chances = np.exp(log_weights - log_weights.max(axis=1, keepdims=True))
    chances /= chances.sum(axis=1, keepdims=True)
    signs = bit_signs(_strings(len(sites)))
    first, second = signs[all_pairs(len(sites)).T]
    return (
        np.einsum("cx,ixs,icxs->cis", chances, signs, sites),
        np.einsum("cx,pxst,pcxst->cpst", chances, first[..., None] * second[:, :, None], pairs),
    )


def _solve_batch(parameters: Array, size: int) -> tuple[Array, ...]:
    states = np.arange(2**size)
    exponents = (parameters @ _operators(size)).reshape(-1, len(states), len(states))
    levels, basis = np.linalg.eigh(exponents if exponents.imag.any() else exponents.real)
    # Each string has its own scale, or the rare ones of a cold cluster would underflow.
    with np.errstate(divide="ignore"):
        logs = np.log(np.abs(basis)) + levels[:, None, :] / 2
    scales = logs.max(axis=2, keepdims=True)
    overlaps = np.exp(logs - scales) * np.sign(basis).conj()
    vectors = (overlaps @ basis.swapaxes(1, 2))[:, states[:, None], states[:, None] ^ states]
    norms = np.linalg.norm(vectors, axis=2, keepdims=True)
    log_weights = 2 * (np.log(norms) + scales)[..., 0]
    sites, pairs = vector_moments(vectors / norms, all_pairs(size))

    sideways = sites[..., 0] + 1j * sites[..., 1]
    tilts = np.arctan2(np.abs(sideways), sites[..., 2]) / 2 * np.exp(1j * np.angle(sideways))
    raising = tilt_rotations(tilts) @ [1, 1j, 0]
    i, j = all_pairs(size).T
    both_raised = np.einsum("pcxs,pcxst,pcxt->pcx", raising[i], pairs, raising[j])
    lengths = np.linalg.norm(sites, axis=-1)
    flips = np.arctan2(np.abs(both_raised), lengths[i] + lengths[j]) / 2
    flips = flips * np.exp(1j * np.angle(both_raised))
    means = _mixed(log_weights, sites, pairs)
    return log_weights, tilts.swapaxes(0, 1), flips.swapaxes(0, 1), *means


def _batches(count: int, size: int) -> list[slice]:
    return slices(count, _BATCH_ENTRIES // 4**size)


def _solve(model: QBM, sites: Array, counts: Array) -> _Solved:
    size = sites.shape[1]
    edges = find_edges(model.edges, sites[:, all_pairs(size)], model.num_qubits)
    couplings = np.concatenate([model.w, np.zeros((1, 3, 3))])[edges]
    parameters = Layout.of_graph(size, all_pairs(size)).join(model.h[sites], couplings)
    distinct, rows = np.unique(parameters, axis=0, return_inverse=True)
    batches = [_solve_batch(distinct[batch], size) for batch in _batches(len(distinct), size)]
    tables = map(np.concatenate, zip(*batches, strict=True))
    return _Solved(sites, counts, edges, rows.ravel(), *tables)


def _addends(solved: _Solved, outputs: Array, tables: Array) -> Addends:
    """Give slot s of each cluster's `tables` to its function `outputs[cluster, s]`, unless -1."""
    cluster, slot = np.nonzero(outputs >= 0)
    used, rows = np.unique(solved.rows[cluster] * outputs.shape[1] + slot, return_inverse=True)
    values = tables.reshape(-1, tables.shape[2])[used]
    return Addends(
        outputs[cluster, slot], solved.sites[cluster], solved.counts[cluster], rows, values
    )


def _log_odds(log_weights: Array, size: int) -> Array:
    states = np.arange(2**size)
    masks = 1 << np.arange(size)[:, None]
    return np.asarray(log_weights[:, states | masks] - log_weights[:, states & ~masks])


@dataclass(frozen=True, eq=False)
class ClusterTables:
    """The solved clusters of a model, whose bits lie along its Z axes."""

    model: QBM
    solved: list[_Solved]

    @classmethod
    def of(cls, model: QBM, family: ClusterFamily, size: int) -> ClusterTables:
        """Solve the family's clusters of up to `size` qubits."""
        return cls(model, [_solve(model, *clusters) for clusters in family.weighted(size)])

    def log_weight(self) -> TableSum:
        """Return ln <x|e^K|x> without K's constant, as one function."""
        parts = (_addends(s, 0 * s.sites[:, :1], s.log_weights[:, None]) for s in self.solved)
        return TableSum.of(1, parts)

    def log_odds(self) -> TableSum:
        """Return what `log_weight` gains when each bit goes from 0 to 1."""
        parts = (
            _addends(s, s.sites, _log_odds(s.log_weights, s.sites.shape[1])) for s in self.solved
        )
        return TableSum.of(self.model.num_qubits, parts)

    def tilts(self) -> TableSum:
        """Return each qubit's tilt."""
        parts = (_addends(s, s.sites, s.tilts) for s in self.solved)
        return TableSum.of(self.model.num_qubits, parts)

    def flips(self) -> TableSum:
        """Return each edge's flip."""
        parts = (_addends(s, s.edges, s.flips) for s in self.solved)
        return TableSum.of(len(self.model.edges), parts)

    def circuit_bias(self, gated: Array) -> tuple[Array, Array]:
        """Sum (circuit - truth) over the clusters, with flips on the edges numbered `gated`."""
        on_sites = np.zeros((self.model.num_qubits, 3))
        # The spare last row takes the pairs that are no edge.
        on_edges = np.zeros((len(self.model.edges) + 1, 3, 3))
        for solved in self.solved:
            size = solved.sites.shape[1]
            cases = np.column_stack([solved.rows, np.isin(solved.edges, gated)])
            cases, case = np.unique(cases, axis=0, return_inverse=True)
            gaps = [_circuit_gaps(solved, cases[batch]) for batch in _batches(len(cases), size)]
            sites, pairs = (np.concatenate(part)[case.ravel()] for part in zip(*gaps, strict=True))
            np.add.at(on_sites, solved.sites, solved.counts[:, None, None] * sites)
            np.add.at(on_edges, solved.edges, solved.counts[:, None, None, None] * pairs)
        return on_sites, on_edges[:-1]


def _circuit_gaps(solved: _Solved, cases: Array) -> tuple[Array, Array]:
    """Return circuit - truth for cases that each hold a row, and then which pairs have a gate."""
    rows = cases[:, 0]
    pairs = all_pairs(solved.sites.shape[1])
    is_used = cases[:, 1:].any(axis=0)
    flips = (solved.flips[rows] * cases[:, 1:, None]).swapaxes(0, 1)
    rotations = tilt_rotations(solved.tilts[rows].swapaxes(0, 1))
    moments = dense_moments(rotations, flips[is_used], pairs[is_used], pairs)
    site_means, pair_means = _mixed(solved.log_weights[rows], *moments)
    return site_means - solved.site_means[rows], pair_means - solved.pair_means[rows]
