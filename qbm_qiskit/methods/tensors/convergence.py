"""The errors that the change from one level to the next shows."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ..._runtime import Array
from ...core import rms
from .readings import Reader, Reading, Values

# However small a change is by luck, an error is this share of the weight that was left out.
_ERROR_PER_TRUNCATION = 0.01
_CAUTION = 2.5
_MOST_CAUTION = 6
_LEAST_SHARE = 0.3
_ROUNDING = 1e-11
_SLOPE_ROUNDING = 1e-7


def _smoothed(changes: Array) -> Array:
    """Let each change count as at least the typical one."""
    return np.asarray(np.maximum(changes, rms(changes)))


def convergence_errors(reader: Reader, last: list[Reading], before: list[Reading]) -> list[Values]:
    """Return the errors at each temperature, from its readings at two levels."""
    errors = list(map(partial(_errors, reader), last, before))
    # Somewhere along a curve, the change in a moment is bound to pass through zero.
    scales = np.maximum(np.abs([reading.values.moments for reading in last]), 1)
    typical = np.median([each.moments for each in errors] / scales, axis=0)
    return [
        each._replace(moments=np.fmax(each.moments, _LEAST_SHARE * typical * scale))
        for each, scale in zip(errors, scales, strict=True)
    ]


def _errors(reader: Reader, last: Reading, before: Reading) -> Values:
    """Take the errors as geometric in the levels, and keep luck from making any small."""
    model = last.model
    truncation = last.cooled.truncation
    ratio = min(last.cooled.roughness / before.cooled.roughness, 2 / 3)
    # A steep fall is only a prediction, so it is not taken in full.
    factor = max(ratio / (1 - ratio), min(_CAUTION * ratio, 0.6), reader.shape.least_share)
    changes = last.values.distance(before.values, factor)
    floor = _ERROR_PER_TRUNCATION * truncation + last.cooled.least_error + _ROUNDING
    # States that compete lose unequal shares of their weight, and a colder run cannot tell.
    drift = last.cooled.least_psi_error / model.num_qubits
    floor += _LEAST_SHARE * drift
    means = np.maximum(_smoothed(changes.means), floor)
    typical = rms(means)
    of_terms = float(np.abs(model.parameters) @ means)
    sums = np.maximum(changes.sums, _LEAST_SHARE * of_terms)
    sums[0] = max(sums[0], 2 * model.num_qubits * floor, last.cooled.least_psi_error)
    of_rounding = _SLOPE_ROUNDING * np.abs(model.parameters).sum()
    sums[2] = max(sums[2], sums[1], of_rounding)
    # A long string may rest on tunnelling, which only begins to show at the last level.
    caution = np.clip(reader.observables.strings.weights / 2, 1, _MOST_CAUTION)
    strings = np.maximum(caution * changes.strings, (typical + means.max()) / 2)
    strings = np.maximum(strings, drift * reader.observables.strings.weights)
    powers = np.array([1, 2, 3, 4, 1, 1])
    moments = np.maximum(changes.moments, typical * powers * np.abs(last.values.moments))
    moments[:, :4] += _LEAST_SHARE * typical / math.sqrt(model.num_qubits) ** np.arange(4)
    errors = Values(means, strings, moments, sums)
    return errors if last.gaps is None else errors.plus(last.gaps)
