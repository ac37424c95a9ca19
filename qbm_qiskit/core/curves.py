"""Results between the temperatures at which a sampling method has measured."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from .._numerics import Stencil, TemperatureAxis
from .._runtime import Array
from .doubts import Doubt
from .estimate import rms
from .model import QBM
from .result import ENERGY, Result, Values
from .scales import local_scale


def temperature_axis(model: QBM) -> TemperatureAxis:
    """Return the variable in which means are smooth, for factors of this model's K."""
    return TemperatureAxis(1 / local_scale(model))


def curve_points(model: QBM, hotter: Sequence[float]) -> tuple[list[QBM], Array]:
    """Return the model at these betas and last at its own, and each as a factor of its K."""
    return [*map(model.with_beta, hotter), model], np.array(
        [*(beta / model.beta for beta in hotter), 1.0]
    )


def interpolated(model: QBM, known: Mapping[float, Result]) -> tuple[Result, Values]:
    """Interpolate to the model's temperature, from sampled results at seven or more betas.

    Returns:
        The result, with the doubts and details of its noisier neighbour, and the part of its bias
        that the interpolation adds.
    """
    betas = sorted(known)
    coldest = known[betas[-1]].model
    stops = np.divide(betas, coldest.beta)[:, None]
    stencil = Stencil.of(temperature_axis(coldest), stops, model.beta / coldest.beta)
    used = np.union1d(np.flatnonzero(stencil.values.any(axis=0)), stencil.sides)
    weights = stencil.values[:, used]
    sides = np.searchsorted(used, stencil.sides)
    results = [known[betas[place]] for place in used]

    def stacked(name: str) -> Values:
        return Values(*map(np.array, zip(*(getattr(each, name) for each in results), strict=True)))

    def carried(errors: Array) -> Array:
        """Independent errors add in squares. Stops that share their samples keep theirs."""
        independent = np.sqrt(np.tensordot(weights[0] ** 2, errors**2, 1))
        return np.asarray(np.maximum(independent, errors[sides].max(axis=0)))

    rows = stacked("values").map(lambda part: np.tensordot(weights, part, 1))
    values = rows.map(lambda part: part[0])
    values.means.clip(-1, 1, out=values.means)
    values.scalars[ENERGY] = model.mean_terms(values.means)
    gaps = rows.map(lambda part: stencil.bias(*part))
    noises = stacked("noise")
    noise = noises.map(carried)
    side = max(sides, key=lambda place: rms(noises.means[place]))
    result = replace(
        results[side],
        model=model,
        values=values,
        bias=stacked("bias").map(carried).map(np.hypot, gaps),
        noise=noise,
        groups=results[side].groups * noise.strings / (noises.strings[side] + 1e-300),
        doubts={**results[side].doubts, Doubt.INTERPOLATED: None},
        details={**results[side].details, "interpolated": True},
    )
    return result, gaps
