"""Sectors of one size, by dense diagonalisation."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from ..._numerics import PartialTrace, PauliSum, Spectrum, depths, signs
from ..._runtime import Array, blas_threads_for, interruptible
from ...core import Sectors

_NEGLIGIBLE_DEPTH = 50


def diagonalization_memory(size: float, is_real: bool) -> float:
    """Return the bytes for one matrix: itself, LAPACK's copy and workspace, and the vectors."""
    return 5.5 * (8 if is_real else 16) * size**2


def eigh(matrices: Array) -> tuple[Array, Array]:
    """Diagonalise, and let Ctrl-C through if that takes more than a second or so."""
    work = partial(np.linalg.eigh, matrices)
    size = matrices.shape[-1]
    with blas_threads_for(size):
        return interruptible(work) if size > 1024 else work()


class Eigensystems(NamedTuple):
    """Sectors of one size. `gaps` are from the highest level of them all."""

    top: float
    gaps: Array
    vectors: Array

    def above(self, depth: float) -> Eigensystems:
        """Drop the levels that lie deeper than this in every sector."""
        first = (self.gaps < depth).any(axis=0).argmax()
        return Eigensystems(self.top, self.gaps[:, first:], self.vectors[:, :, first:])

    def diagonal_sums(self, values: Array) -> Array:
        """Sum diagonal operators, shape (sectors, operators, size), in each eigenvector."""
        return np.asarray(values @ np.abs(self.vectors) ** 2)

    def spectrum(self, weights: Array, values: Array) -> Spectrum:
        """Join the states' weights with each level's sums, shape (sectors, operators, size)."""
        counts = self.diagonal_sums(weights[:, None]).ravel()
        by_level = values.swapaxes(1, 2).reshape(len(counts), -1)
        return Spectrum(self.top, self.gaps.ravel(), counts, by_level)


def eigensystems(operator: PauliSum, sectors: Sectors, group: Array) -> Eigensystems:
    """Diagonalise the sectors whose states are the rows of `group`."""
    states = group.ravel()
    size = group.shape[1]
    # The spare last column takes the entries that leave the sector, which are zero.
    matrices = np.zeros((len(states), size + 1), dtype=operator.phases.dtype)
    columns = sectors.partners(operator.flips, states)
    matrices[np.arange(len(states)), columns] = operator.bands(states)
    levels, vectors = eigh(matrices[:, :size].reshape(-1, size, size))
    return Eigensystems(levels.max(), depths(levels, levels.max(), operator.norm_bound), vectors)


def trace_by_diagonalizing(
    operator: PauliSum, observables: PauliSum, sectors: Sectors, group: Array, weights: Array
) -> PartialTrace:
    """Sum over the states in the rows of `group`, each row a sector, with these weights."""
    systems = eigensystems(operator, sectors, group).above(_NEGLIGIBLE_DEPTH)
    states = group.ravel()
    gaps = systems.gaps[:, None]
    roots = systems.vectors * np.where(gaps < _NEGLIGIBLE_DEPTH, np.exp(-gaps / 2), 0)
    rho = (roots @ roots.conj().swapaxes(1, 2)).reshape(len(states), -1)
    partners = sectors.partners(observables.flips, states)
    bands = rho[np.arange(len(states)), partners] * (partners >= 0) * weights.ravel()
    plain = systems.spectrum(weights, systems.vectors[:, :0].real).at(np.ones(1))[0]
    return plain._replace(values=observables.traces(bands, states))


def spectrum_by_diagonalizing(
    operator: PauliSum,
    observables: PauliSum,
    sectors: Sectors,
    group: Array,
    weights: Array,
    hottest: float,
) -> Spectrum:
    """Do as `trace_by_diagonalizing`, for every factor of `operator` from `hottest` up."""
    systems = eigensystems(operator, sectors, group).above(_NEGLIGIBLE_DEPTH / float(hottest))
    count, size = group.shape
    values = np.zeros((count, len(observables.x), systems.gaps.shape[1]))
    for flip, terms in observables.by_flip():
        partners = sectors.partners(np.array([flip]), group.ravel()).reshape(group.shape)
        if partners.max() < 0:
            continue
        products = systems.vectors[np.arange(count)[:, None], partners].conj()
        products *= systems.vectors
        factors = signs(observables.z[terms], group.ravel()).reshape(-1, count, size)
        sums = (factors * weights * (partners >= 0)).swapaxes(0, 1) @ products
        values[:, terms] = (
            (observables.coefficients * observables.phases)[terms, None] * sums
        ).real
    return systems.spectrum(weights, values)
