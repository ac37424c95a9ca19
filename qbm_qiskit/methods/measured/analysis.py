"""From shots to expectations: readout correction, zero-noise extrapolation and error bars.

Shots are summed in groups, each of whole bit-string draws and with a share of the calibration.
Leaving out one group at a time then gives standard errors that count every source of noise.
"""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._numerics import group_starts, jackknife_error, jackknife_means
from ..._runtime import Array, ConvergenceError
from ...core import AXES, Estimate, PauliStrings, Shots, estimate_at
from .preparation import GibbsCircuit
from .settings import measures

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
        outcomes: The bits themselves, shape (scales, settings, shots, n), if they are joint shots.
    """

    sites: Array
    pairs: Array
    ends: Array
    calibration: Array
    outcomes: Array | None = None


def group_sums(bits: Array) -> Array:
    """Sum (-1)^bit over the groups. The shots are the second last axis; the groups come first."""
    starts = group_starts(bits.shape[-2], GROUPS)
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
    return Tally(
        sites, np.moveaxis(pairs, 2, 0), sites[..., edges], group_sums(calibration), outcomes
    )


def _readout(calibration: Array, shots: int) -> tuple[Array, Array]:
    """Return the gain and shift with which each qubit reads out as gain * Z + shift."""
    if calibration.shape[1] == 0:
        shape = len(calibration), calibration.shape[2]
        return np.ones(shape), np.zeros(shape)
    gain = (calibration[:, 0] - calibration[:, 1]) / 2
    useless = np.flatnonzero(np.abs(gain[0]) <= 4 * jackknife_error(gain))
    if len(useless):
        raise ConvergenceError(
            f"the readout of qubit {useless[0]} cannot be told from a coin toss in {shots} shots, "
            "so it cannot be corrected; take more shots, another layout or mitigation=None"
        )
    return gain, calibration.mean(axis=1)


def _parities(bits: Array, sizes: Array, gain: Array, shift: Array) -> Array:
    """Return the corrected mean of every product of Z, by its mask, for each jackknife row."""
    n = bits.shape[1]
    states = np.repeat(np.arange(len(sizes)), sizes) << n | bits @ (1 << np.arange(n))
    counts = np.bincount(states, minlength=len(sizes) << n).reshape(len(sizes), -1)
    table = jackknife_means(counts, sizes)
    for qubit in range(n):
        zero, one = np.moveaxis(table.reshape(len(table), -1, 2, 2**qubit), 2, 0)
        own_gain = gain[:, qubit, None, None]
        own_shift = shift[:, qubit, None, None]
        spin = (zero - one - own_shift * (zero + one)) / own_gain
        table = np.stack([zero + one, spin], axis=2)
    return table.reshape(len(table), -1)


def _long_means(
    outcomes: Array, sizes: Array, bases: Array, strings: PauliStrings, readout: tuple[Array, Array]
) -> Array:
    """Average each string over the settings that measure it, and extrapolate over the scales."""
    seen = measures(bases, strings)
    shares = seen / seen.sum(axis=0)
    bit_masks = strings.pauli_sum()
    supports = bit_masks.x | bit_masks.z
    means = np.zeros((len(sizes) + 1, len(strings)))
    for weight, scale in zip(_EXTRAPOLATION[len(outcomes)], outcomes, strict=True):
        for setting in np.flatnonzero(seen.any(axis=1)):
            parities = _parities(scale[setting], sizes, *readout)
            means += weight * shares[setting] * parities[:, supports]
    return means


def estimate_from(
    tally: Tally, shots: int, bases: Array, gibbs: GibbsCircuit, details: dict[str, Any]
) -> Estimate:
    """Analyse `shots` shots of a Gibbs circuit in each of the settings `bases`."""
    model = gibbs.model
    layout = model.layout
    sizes = np.diff(group_starts(shots, GROUPS), append=shots)
    sums = tally.sites, tally.pairs, tally.ends, tally.calibration
    sites, pairs, ends, calibration = (jackknife_means(each, sizes) for each in sums)
    gain, shift = _readout(calibration, shots)
    if calibration.shape[1]:
        details = {**details, "readout_gain": gain[0], "readout_shift": shift[0]}
    sites = (sites - shift[:, None, None]) / gain[:, None, None]
    shifts = shift[:, None, None, model.edges]
    pairs = pairs - (ends * shifts[..., ::-1]).sum(axis=-1) + shifts.prod(axis=-1)
    pairs /= gain[:, None, None, model.edges].prod(axis=-1)

    weights = _EXTRAPOLATION[sites.shape[1]]
    seen = np.eye(3)[bases]
    both = seen[:, model.edges[:, 0], :, None] * seen[:, model.edges[:, 1], None, :]
    m = np.einsum("z,gzkn,kns->gns", weights, sites, seen / seen.sum(axis=0), optimize=True)
    correlations = np.einsum(
        "z,gzke,kest->gest", weights, pairs, both / both.sum(axis=0), optimize=True
    )
    long = np.zeros(0)
    raw = None
    if tally.outcomes is not None:
        letters = np.array(list(AXES))[bases]
        outcomes = tally.outcomes[0]
        raw = Shots(outcomes, np.broadcast_to(letters[:, None], outcomes.shape), gain[0], shift[0])
        details = {**details, "outcomes": raw.outcomes, "bases": raw.bases}
        if model.long_terms:
            long = _long_means(tally.outcomes, sizes, bases, layout.long_strings, (gain, shift))

    means = layout.join(m, correlations, long)
    energies = np.array([model.energy(*layout.split(row)) for row in means])
    estimate = estimate_at(
        model,
        means[0],
        jackknife_error(means),
        log_partition=gibbs.entropy - model.beta * energies[0],
        entropy=gibbs.entropy,
        other_errors={
            "energy": float(jackknife_error(energies)),
            "log_partition": model.beta * float(jackknife_error(energies)),
        },
        log_partition_is_bound=True,
        noiseless_magnetization=gibbs.magnetization,
        shots=raw,
        method="measured",
        details={**details, "log_partition_is_bound": True},
    )
    # The bias of the circuit and of the device is unknown, so these errors are noise alone.
    return replace(estimate, error=None, standard_error=estimate.error)
