"""Sectors of one size, by dense diagonalisation."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from ..._numerics import PartialTrace, PauliSum, depths
from ..._runtime import Array, interruptible
from ...core import Sectors

_NEGLIGIBLE_DEPTH = 50


def diagonalization_memory(size: float, is_real: bool) -> float:
    """Return the bytes for one matrix: itself, LAPACK's copy and workspace, and the vectors."""
    return 5.5 * (8 if is_real else 16) * size**2


def eigh(matrices: Array) -> tuple[Array, Array]:
    """Diagonalise, and let Ctrl-C through if that takes more than a second or so."""
    work = partial(np.linalg.eigh, matrices)
    return interruptible(work) if matrices.shape[-1] > 1024 else work()


class SectorSpectra(NamedTuple):
    """Sectors of one size. `gaps` and `weights` are relative to the highest level of them all."""

    top: float
    gaps: Array
    weights: Array
    vectors: Array

    def partial_trace(self, values: Array) -> PartialTrace:
        """Return the sums over these sectors, given those of some operators."""
        weighted = self.weights * self.gaps
        square = float(np.vdot(weighted, self.gaps))
        return PartialTrace(self.top, self.weights.sum(), weighted.sum(), square, values)


def sector_spectra(operator: PauliSum, sectors: Sectors, group: Array) -> SectorSpectra:
    """Diagonalise the sectors whose states are the rows of `group`."""
    states = group.ravel()
    size = group.shape[1]
    # The spare last column takes the entries that leave the sector, which are zero.
    matrices = np.zeros((len(states), size + 1), dtype=operator.phases.dtype)
    columns = sectors.partners(operator.flips, states)
    matrices[np.arange(len(states)), columns] = operator.bands(states)
    levels, vectors = eigh(matrices[:, :size].reshape(-1, size, size))
    gaps = depths(levels, levels.max(), operator.norm_bound)
    weights = np.where(gaps < _NEGLIGIBLE_DEPTH, np.exp(-gaps), 0)
    return SectorSpectra(levels.max(), gaps, weights, vectors)


def trace_by_diagonalizing(
    operator: PauliSum, observables: PauliSum, sectors: Sectors, group: Array
) -> PartialTrace:
    """Trace over the sectors whose states are the rows of `group`."""
    spectra = sector_spectra(operator, sectors, group)
    states = group.ravel()
    kept = spectra.weights.any(axis=0).argmax()
    roots = spectra.vectors[:, :, kept:] * np.sqrt(spectra.weights[:, None, kept:])
    rho = (roots @ roots.conj().swapaxes(1, 2)).reshape(len(states), -1)
    partners = sectors.partners(observables.flips, states)
    bands = rho[np.arange(len(states)), partners] * (partners >= 0)
    return spectra.partial_trace(observables.traces(bands, states))
