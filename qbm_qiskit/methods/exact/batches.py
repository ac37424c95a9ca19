"""Many small systems of one size, diagonalised together.

A system of k qubits is a row of parameters: its 3 k fields, then nine couplings for each of its
pairs in sorted order. Its expectations come back in the same order.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._numerics import PauliSum, all_pairs, boltzmann_weights, kubo_mori_weights, signs
from ..._runtime import Array
from ...core import QBM, Layout, find_edges

# From here on the compiled solver beats LAPACK, on the few qubits that come in such batches.
_FEWEST_SIDE_BY_SIDE = 32


class Spectra(NamedTuple):
    """The thermal states of a batch. `vectors` has one eigenvector in each column."""

    levels: Array
    vectors: Array
    probabilities: Array
    log_partition: Array
    entropy: Array


@cache
def system_layout(size: int) -> Layout:
    """Return the layout of a row of parameters."""
    return Layout.of_graph(size, all_pairs(size))


def matrix_entries(strings: PauliSum) -> tuple[Array, Array]:
    """Return the places and the values of each string's entries in its flattened matrix."""
    states = np.arange(2**strings.num_qubits)
    places = (states ^ strings.x[:, None]) << strings.num_qubits | states
    return places, strings.phases[:, None] * signs(strings.z, states)


class Probes:
    """Pauli strings of any length, each within the system of a batch that `owners` gives."""

    def __init__(self, strings: PauliSum, owners: Array) -> None:
        self._strings = strings
        self._owners = owners[:, None]
        self._places, self._entries = matrix_entries(strings)

    def add_to(self, matrices: Array) -> None:
        """Add each string, times its coefficient, to its system's matrix."""
        where = self._owners, *np.divmod(self._places, matrices.shape[-1])
        np.add.at(matrices, where, self._strings.coefficients[:, None] * self._entries)

    def means(self, flat: Array) -> Array:
        """Return each string's expectation, in these `flat_states`."""
        return np.asarray((flat[self._owners, self._places] * self._entries).sum(axis=1).real)


def string_basis(strings: PauliSum) -> sparse.csr_array:
    """Return the flattened matrix of each string, one in each row."""
    size = strings.num_qubits
    places, entries = matrix_entries(strings)
    starts = np.arange(len(entries) + 1) << size
    return sparse.csr_array((entries.ravel(), places.ravel(), starts), (len(entries), 4**size))


@cache
def operator_basis(size: int) -> sparse.csr_array:
    """Return the `string_basis` of a row of parameters."""
    return string_basis(system_layout(size).strings.pauli_sum())


@cache
def _operator_columns(size: int) -> sparse.csc_array:
    return operator_basis(size).T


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
    return system_layout(fields.shape[1]).join(fields, couplings)


def split_rows(rows: Array, size: int) -> tuple[Array, Array]:
    """Split rows into shapes (systems, size, 3) and (systems, pairs, 3, 3)."""
    return system_layout(size).split(rows)[:2]


def matrices_of(parameters: Array, size: int) -> Array:
    """Return the operator of each row, shape (systems, 2^size, 2^size)."""
    return np.asarray(_operator_columns(size) @ parameters.T).T.reshape(-1, 2**size, 2**size)


def eigenpairs(matrices: Array) -> tuple[Array, Array]:
    """Return the rising levels and the eigenvectors of each matrix."""
    return np.linalg.eigh(matrices if matrices.imag.any() else matrices.real)


def spectra_of(matrices: Array) -> Spectra:
    """Diagonalise each K."""
    levels, vectors = eigenpairs(matrices)
    return Spectra(levels, vectors, *boltzmann_weights(levels))


def unsorted_spectra_of(matrices: Array) -> Spectra:
    """Do the same with the levels in any order, which for many tiny matrices is far quicker."""
    if len(matrices) < _FEWEST_SIDE_BY_SIDE:
        return spectra_of(matrices)
    from .batch_kernels import eigh

    levels, vectors = eigh(matrices if matrices.imag.any() else matrices.real)
    return Spectra(levels, vectors, *boltzmann_weights(levels))


def spectra(parameters: Array, size: int) -> Spectra:
    """Diagonalise the K of each row."""
    return spectra_of(matrices_of(parameters, size))


def flat_states(states: Spectra) -> Array:
    """Return each rho, transposed and flattened, so that its dot product with O is Tr(rho O)."""
    vectors = states.vectors
    transposed = (vectors.conj() * states.probabilities[:, None, :]) @ vectors.swapaxes(1, 2)
    return np.reshape(transposed, (len(vectors), -1))


def traces(flat: Array, size: int) -> Array:
    """Return the expectation of each parameter's operator, in these `flat_states`."""
    values: Array = (operator_basis(size) @ flat.T).T.real
    return values


def expectations(states: Spectra, size: int) -> Array:
    """Return the expectation of each parameter's operator."""
    return traces(flat_states(states), size)


def state_changes(levels: Array, probabilities: Array, vectors: Array, images: Array) -> Array:
    """Return the slope of each rho in K + t V, given V times the eigenvectors as `images`.

    The weights are divided differences of the probabilities, so equal levels need no care.
    """
    adjoint = vectors.conj().mT
    rotated = adjoint @ images
    diagonal = np.einsum("...aa->...a", rotated)
    diagonal -= (probabilities * diagonal).sum(axis=-1, keepdims=True)
    rotated *= kubo_mori_weights(levels, probabilities)
    return np.asarray(vectors @ rotated @ adjoint)


def flat_changes(states: Spectra, pushes: Array) -> Array:
    """Return the slope of `flat_states`, as each K gains a multiple of its matrix in `pushes`."""
    vectors = states.vectors
    changes = state_changes(states.levels, states.probabilities, vectors, pushes @ vectors)
    return changes.conj().reshape(len(vectors), -1)


def central_moments(states: Spectra, matrices: Array) -> tuple[Array, Array]:
    """Return each operator's mean, and a row of its four central moments and Kubo-Mori variance."""
    p = states.probabilities
    rotated = states.vectors.conj().swapaxes(1, 2) @ matrices @ states.vectors
    means = np.einsum("ca,caa->c", p, rotated).real
    rotated -= means[:, None, None] * np.eye(p.shape[1])
    squared = rotated @ rotated
    factors = (rotated, rotated), (squared, rotated), (squared, squared)
    powers = [np.einsum("ca,cab,cba->c", p, *pair).real for pair in factors]
    variance = (np.abs(rotated) ** 2 * kubo_mori_weights(states.levels, p)).sum(axis=(1, 2))
    return means, np.column_stack([0 * means, *powers, variance])
