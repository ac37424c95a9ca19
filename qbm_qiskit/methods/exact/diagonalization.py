"""Sectors of one size, by dense diagonalisation."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..._numerics import PartialTrace, PauliSum, Sectors, depths
from ..._runtime import Array, interruptible

_NEGLIGIBLE_DEPTH = 50


def diagonalization_cost(size: float, is_real: bool) -> float:
    """Predict the seconds for one matrix."""
    return (1.1e-10 if is_real else 5.5e-10) * size**3 + (6e-8 if is_real else 1e-7) * size**2


def diagonalization_memory(size: float, is_real: bool) -> float:
    """Return the bytes for one matrix: itself, LAPACK's copy and workspace, and the vectors."""
    return 5.5 * (8 if is_real else 16) * size**2


def eigh(matrices: Array) -> tuple[Array, Array]:
    """Diagonalise, and let Ctrl-C through if that takes more than a second or so."""
    work = partial(np.linalg.eigh, matrices)
    return interruptible(work) if matrices.shape[-1] > 1024 else work()


def diagonalize(
    operator: PauliSum, observables: PauliSum, sectors: Sectors, group: Array
) -> PartialTrace:
    """Trace over the sectors whose states are the rows of `group`."""
    states, size = group.ravel(), group.shape[1]
    rows = np.arange(len(states))
    # The spare last column takes the entries that leave the sector, which are zero.
    matrices = np.zeros((len(states), size + 1), dtype=operator.phases.dtype)
    matrices[rows, sectors.partners(operator.flips, states)] = operator.bands(states)
    levels, vectors = eigh(matrices[:, :size].reshape(-1, size, size))
    del matrices

    gaps = depths(levels, levels.max(), operator.norm_bound)
    kept = (gaps < _NEGLIGIBLE_DEPTH).any(axis=0).argmax()
    weights = np.where(gaps < _NEGLIGIBLE_DEPTH, np.exp(-gaps), 0)
    roots = vectors[:, :, kept:] * np.sqrt(weights[:, None, kept:])
    rho = (roots @ roots.conj().swapaxes(1, 2)).reshape(-1, size)
    partners = sectors.partners(observables.flips, states)
    values = observables.traces(rho[rows, partners] * (partners >= 0), states)
    return PartialTrace(levels.max(), weights.sum(), float(np.vdot(weights, gaps)), values)
