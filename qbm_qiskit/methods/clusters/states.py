"""The exact thermal states of all clusters, each in fields of its own."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from ..._numerics import all_pairs, kubo_mori_weights, signs, slices
from ..._runtime import Array, threaded_map
from ...core import QBM, Layout
from ..exact import batches
from .enumeration import Weighted

# Clusters whose parameters agree to about 1e-11 are solved once.
_GRID = 2.0**36
# With chi to correct for the difference, fields need only agree to about 1e-6.
_COARSE_GRID = 2.0**20
# Keeps round numbers away from the boundaries of the grid.
_OFF_CENTRE = 0.123


class States(NamedTuple):
    """One row for each cluster. `chi` is dm/dh, shape (clusters, 3 size, 3 size), if asked for."""

    m: Array
    correlations: Array
    log_partition: Array
    chi: Array


@cache
def _site_operators(size: int) -> tuple[Array, Array]:
    """Return, for each one-qubit Pauli and each row, the column and value of its only entry."""
    strings = Layout.of_graph(size, all_pairs(size)[:0]).strings.pauli_sum()
    states = np.arange(2**size)
    columns = states ^ strings.x[:, None]
    values = strings.phases.conj()[:, None] * signs(strings.z, states)
    return columns, values


def _susceptibility(spectra: batches.Spectra, m: Array, size: int) -> Array:
    """Return dm/dh of each cluster, by the Kubo formula in its eigenbasis."""
    vectors = spectra.vectors
    p = spectra.probabilities
    columns, values = _site_operators(size)
    is_real = not np.iscomplexobj(vectors)
    # With real vectors, iY serves for Y: it is real too, and has no overlap with X or Z.
    if is_real:
        values = values.real + values.imag
    moved = vectors[:, columns.T] * values.T[:, :, None]
    rotated = vectors.conj().swapaxes(1, 2) @ moved.reshape(len(p), 2**size, -1)
    root_kernel = np.sqrt(kubo_mori_weights(spectra.levels, p))
    rotated = rotated.reshape(len(p), 2**size, 3 * size, -1).swapaxes(1, 2)
    weighted = np.multiply(rotated, root_kernel[:, None], order="C")
    flat = weighted.view(float).reshape(len(p), 3 * size, -1)
    chi: Array = flat @ flat.swapaxes(1, 2) - m[:, :, None] * m[:, None, :]
    return chi


class ClusterBatch:
    """The counted clusters of one size in a model."""

    def __init__(self, model: QBM, clusters: Weighted) -> None:
        self.model = model
        self.sites, self.mu = clusters
        self.size = self.sites.shape[1]
        self.edge_index = batches.inner_edges(model, self.sites)
        self._chunks = slices(len(self.mu), 8192)

    def cavity_fields(self, messages: Array) -> Array:
        """Add to h the fields that reach each site from outside its cluster.

        `messages[e, k]` is the field that end k of edge e feels from the other end.
        """
        model = self.model
        fields: Array = (model.h + received_fields(model, messages))[self.sites]
        for pair, index in zip(all_pairs(self.size), self.edge_index.T, strict=True):
            rows = np.flatnonzero(index >= 0)
            fields[rows[:, None], pair] -= messages[index[rows]]
        return fields

    def _parameters(self, fields: Array, rows: Array | slice) -> Array:
        return batches.parameter_rows(fields[rows], self.model.w, self.edge_index[rows])

    def _keys(self, fields: Array, rows: slice, field_grid: float) -> Array:
        """Hash each cluster's rounded parameters to 64 bits."""
        parameters = self._parameters(fields, rows)
        parameters[:, : 3 * self.size] *= field_grid / _GRID
        # Adding zero turns -0.0 into 0.0, whose bits differ.
        bits = (np.rint(parameters * _GRID + _OFF_CENTRE) + 0.0).view(np.uint64)
        factors = np.random.default_rng(0).integers(2**64, size=bits.shape[1], dtype=np.uint64)
        odd_factors = factors | np.uint64(1)
        mixed = bits ^ (bits >> np.uint64(29)) ^ (bits >> np.uint64(47))
        mixed *= odd_factors
        keys: Array = mixed.sum(axis=1)
        return keys

    def solve(self, fields: Array, with_chi: bool = False) -> States:
        """Solve every cluster in its `fields`, shape (clusters, size, 3)."""
        grid = _COARSE_GRID if with_chi else _GRID
        keys = np.concatenate([self._keys(fields, rows, grid) for rows in self._chunks])
        _, first, twin = np.unique(keys, return_index=True, return_inverse=True)
        has_twins = len(first) < len(keys)
        if not has_twins:
            first = np.arange(len(keys))

        def solve_some(rows: slice) -> States:
            spectra = batches.spectra(self._parameters(fields, first[rows]), self.size)
            m, pairs = batches.split_rows(batches.expectations(spectra, self.size), self.size)
            if with_chi:
                chi = _susceptibility(spectra, m.reshape(len(m), -1), self.size)
            else:
                chi = m[:, :0]
            return States(m, pairs, spectra.log_partition, chi)

        step = min(max(1, batches.batch_length(self.size) // 2), 4096)
        pieces = threaded_map(solve_some, slices(len(first), step), "clusters")
        states = States(*map(np.concatenate, zip(*pieces, strict=True)))
        if has_twins:
            states = States(*(array[twin] for array in states))
            if with_chi:
                states.m[...] += times(states.chi, fields - fields[first[twin]])
        return states

    def site_sums(self, values: Array, weights: Array | None = None) -> Array:
        """Add `values`, shape (clusters, size, 3), onto the qubits, each times mu or `weights`."""
        weighted = values * (self.mu if weights is None else weights)[:, None, None]
        return _scatter(self.sites.ravel(), weighted.reshape(-1, 3), self.model.num_qubits)

    def edge_sums(self, correlations: Array) -> tuple[Array, Array]:
        """Return the sums of mu times `correlations`, and of mu, on the model's edges."""
        cluster, pair = np.nonzero(self.edge_index >= 0)
        index = self.edge_index[cluster, pair]
        mu = self.mu[cluster]
        count = len(self.model.edges)
        sums = _scatter(index, correlations[cluster, pair].reshape(-1, 9) * mu[:, None], count)
        return sums.reshape(-1, 3, 3), np.bincount(index, mu, count)


def _scatter(index: Array, rows: Array, count: int) -> Array:
    return np.stack([np.bincount(index, column, count) for column in rows.T], axis=1)


def received_fields(model: QBM, messages: Array) -> Array:
    """Add up, for each qubit, the fields that it feels along its edges."""
    return _scatter(model.edges.ravel(), messages.reshape(-1, 3), model.num_qubits)


def times(matrices: Array, vectors: Array) -> Array:
    """Multiply each cluster's matrix by its vector, of shape (size, 3)."""
    product: Array = matrices @ vectors.reshape(len(vectors), -1, 1)
    return product.reshape(vectors.shape)
