"""Many small systems of one size, diagonalised together.

A system of k qubits is a row of parameters: its 3 k fields, then nine couplings for each of its
pairs in sorted order. Its expectations come back in the same order.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._numerics import all_pairs, boltzmann_weights, signs, unit_strings
from ..._runtime import Array
from ...core import QBM, find_edges


class Spectra(NamedTuple):
    """The thermal states of a batch. `vectors` has one eigenvector in each column."""

    levels: Array
    vectors: Array
    probabilities: Array
    log_partition: Array
    entropy: Array


@cache
def operator_basis(size: int) -> sparse.csr_array:
    """Return the flattened matrix of each parameter's operator, one in each row."""
    strings, states = unit_strings(size, all_pairs(size)), np.arange(2**size)
    columns = (states ^ strings.x[:, None]) << size | states
    entries = strings.phases[:, None] * signs(strings.z, states)
    starts = np.arange(len(entries) + 1) << size
    return sparse.csr_array((entries.ravel(), columns.ravel(), starts), (len(entries), 4**size))


def batch_length(size: int) -> int:
    """Return how many systems of this size to take at once, so that their work stays in cache."""
    return max(1, 2**16 // 4**size)


def inner_edges(model: QBM, sites: Array) -> Array:
    """For rows of rising `sites`, return the index of the edge on each pair, or -1."""
    return find_edges(model.edges, sites[:, all_pairs(sites.shape[1])], model.num_qubits)


def parameter_rows(fields: Array, w: Array, edge_index: Array) -> Array:
    """Join fields of shape (systems, size, 3) to the couplings at `edge_index`."""
    couplings = np.zeros((*edge_index.shape, 3, 3))
    couplings[edge_index >= 0] = w[edge_index[edge_index >= 0]]
    return np.concatenate([fields.reshape(len(fields), -1), couplings.reshape(len(fields), -1)], 1)


def split_rows(rows: Array, size: int) -> tuple[Array, Array]:
    """Split rows into shapes (systems, size, 3) and (systems, pairs, 3, 3)."""
    count, pairs = len(rows), len(all_pairs(size))
    return rows[:, : 3 * size].reshape(count, size, 3), rows[:, 3 * size :].reshape(
        count, pairs, 3, 3
    )


def spectra(parameters: Array, size: int) -> Spectra:
    """Diagonalise the K of each row."""
    matrices = (parameters @ operator_basis(size)).reshape(-1, 2**size, 2**size)
    levels, vectors = np.linalg.eigh(matrices if matrices.imag.any() else matrices.real)
    return Spectra(levels, vectors, *boltzmann_weights(levels))


def expectations(states: Spectra, size: int) -> Array:
    """Return the expectation of each parameter's operator."""
    vectors = states.vectors
    transposed = (vectors.conj() * states.probabilities[:, None, :]) @ vectors.swapaxes(1, 2)
    values: Array = (transposed.reshape(len(vectors), -1) @ operator_basis(size).T).real
    return values
