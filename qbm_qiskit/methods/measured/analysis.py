"""From shots to expectations: readout correction, zero-noise extrapolation and error bars.

Shots are summed in groups, each of whole bit-string draws and with a share of the calibration.
Leaving out one group at a time then gives standard errors that count every source of noise.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._numerics import jackknife_error
from ..._runtime import Array, ConvergenceError
from ...core import QBM, Estimate

GROUPS = 200
# Readings at noise scales 1 and 3, taken linearly to 0.
_EXTRAPOLATION = {1: [1.0], 2: [1.5, -0.5]}


class Tally(NamedTuple):
    """Sums of the +-1 outcomes over each group of shots.

    Attributes:
        sites: Shape (groups, scales, settings, n).
        pairs: Products across each edge, shape (groups, scales, settings, E).
        ends: The two factors of those products, shape (groups, scales, settings, E, 2).
        calibration: All zeros, then all ones, shape (groups, 2 or 0, n).
    """

    sites: Array
    pairs: Array
    ends: Array
    calibration: Array


def group_starts(shots: int) -> Array:
    """Return the first shot of each group."""
    groups = min(GROUPS, shots)
    return -(-np.arange(groups) * shots // groups)


def group_sums(bits: Array) -> Array:
    """Sum (-1)^bit over the groups. The shots are the second last axis; the groups come first."""
    starts = group_starts(bits.shape[-2])
    ones = np.moveaxis(np.add.reduceat(bits, starts, axis=-2, dtype=np.int32), -2, 0)
    sums: Array = (np.diff(starts, append=bits.shape[-2]) - 2 * ones.T).T
    return sums


def tally_shots(outcomes: Array, calibration: Array, edges: Array) -> Tally:
    """Sum bits of shapes (scales, settings, shots, n) and (2 or 0, shots, n)."""
    sites = group_sums(outcomes)
    pairs = np.array(
        [
            [group_sums(bits[:, edges[:, 0]] ^ bits[:, edges[:, 1]]) for bits in scale]
            for scale in outcomes
        ]
    )
    return Tally(sites, np.moveaxis(pairs, 2, 0), sites[..., edges], group_sums(calibration))


def _jackknife_means(sums: Array, shots: int) -> Array:
    """Return the mean of all shots, followed by the means without each group."""
    sizes, total = np.diff(group_starts(shots), append=shots), sums.sum(axis=0, keepdims=True)
    means: Array = (np.concatenate([total, total - sums]).T / np.append(shots, shots - sizes)).T
    return means


def estimate_from(
    tally: Tally, shots: int, bases: Array, model: QBM, entropy: float, details: dict[str, Any]
) -> Estimate:
    """Analyse `shots` shots in each of the settings `bases`, of a state with this entropy."""
    sites, pairs, ends, calibration = (_jackknife_means(sums, shots) for sums in tally)
    if calibration.shape[1]:
        # A qubit reads out as gain * Z + shift.
        gain, shift = (calibration[:, 0] - calibration[:, 1]) / 2, calibration.mean(axis=1)
        for qubit in np.flatnonzero(np.abs(gain[0]) <= 4 * jackknife_error(gain))[:1]:
            raise ConvergenceError(
                f"the readout of qubit {qubit} cannot be told from a coin toss in {shots} shots, "
                "so it cannot be corrected; take more shots, another layout or mitigation=None"
            )
        details |= {"readout_gain": gain[0], "readout_shift": shift[0]}
        gain, shift = gain[:, None, None], shift[:, None, None]
        sites, shifts = (sites - shift) / gain, shift[..., model.edges]
        pairs = pairs - (ends * shifts[..., ::-1]).sum(axis=-1) + shifts.prod(axis=-1)
        pairs /= gain[..., model.edges].prod(axis=-1)

    weights, seen = _EXTRAPOLATION[sites.shape[1]], np.eye(3)[bases]
    m = np.einsum("z,gzkn,kns->gns", weights, sites, seen, optimize=True) * (3 / len(bases))
    both = seen[:, model.edges[:, 0], :, None] * seen[:, model.edges[:, 1], None, :]
    correlations = np.einsum("z,gzke,kest->gest", weights, pairs, both, optimize=True) * (
        9 / len(bases)
    )
    energies = np.array([model.energy(*pair) for pair in zip(m, correlations, strict=True)])
    return Estimate(
        m[0],
        correlations=correlations[0],
        edges=model.edges,
        log_partition=entropy - model.beta * energies[0],
        energy=energies[0],
        entropy=entropy,
        standard_error=jackknife_error(m),
        other_errors={
            "correlations": jackknife_error(correlations),
            "energy": float(jackknife_error(energies)),
            "log_partition": model.beta * float(jackknife_error(energies)),
        },
        method="measured",
        details={**details, "log_partition_is_bound": True},
    )
