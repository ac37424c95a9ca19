"""Estimates between the temperatures at which a sampling method has measured."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._numerics import TemperatureAxis, neighbouring_stops
from .._runtime import Array, largest
from .estimate import SCALARS, Estimate, estimate_at, flat_errors, flat_means, rms
from .held import with_observables
from .model import QBM
from .order import OrderMoments
from .scales import energy_scale, local_scale

NEAREST_STOPS = 7
_CAUTION = 4
_MISFIT_SHARE = 0.4


def temperature_axis(model: QBM) -> TemperatureAxis:
    """Return the variable in which means are smooth, for factors of this model's K."""
    return TemperatureAxis(1 / local_scale(model))


def curve_points(model: QBM, hotter: Sequence[float]) -> tuple[list[QBM], Array]:
    """Return the model at these betas and last at its own, and each as a factor of its K."""
    return [*map(model.with_beta, hotter), model], np.append(np.divide(hotter, model.beta), 1)


class Interpolated(NamedTuple):
    """An estimate whose errors include the bias of its interpolation.

    The arrays have an entry for the means, and one for each scalar and observable, on the scale of
    a spin's error.

    Attributes:
        estimate: Has the notes and details of the rougher of its neighbours.
        largest_bias: Of any mean of the model's terms, or of the heat capacity on their scale.
        errors: Its own.
        nearby_errors: The larger of its neighbours'.
    """

    estimate: Estimate
    largest_bias: float
    errors: Array
    nearby_errors: Array


class _Numbers(NamedTuple):
    """The means, the scalars and the observables, end to end, with NaN for what is unknown."""

    values: Array
    errors: Array

    @classmethod
    def of(cls, estimate: Estimate, offset: float) -> _Numbers:
        def rows(results: Mapping[Any, Any]) -> list[Any]:
            return [r.to_row() if isinstance(r, OrderMoments) else r for r in results.values()]

        def joined(means: Array, scalars: list[Any], observed: Mapping[Any, Any]) -> Array:
            parts = [np.array(each, dtype=float) for each in (means, scalars, *rows(observed))]
            return np.concatenate(parts, axis=None)

        stated = estimate.other_errors
        scalars = [getattr(estimate, name) for name in SCALARS]
        values = joined(flat_means(estimate), scalars, estimate.observables)
        # A large constant would swamp the curvature of psi.
        values[len(flat_means(estimate)) + SCALARS.index("log_partition")] -= offset
        scalar_errors = [stated.get(name) for name in SCALARS]
        return cls(
            values, joined(flat_errors(estimate), scalar_errors, stated.get("observables", {}))
        )


def _weights(axis: TemperatureAxis, stops: Array, factor: float, nearest: int) -> Array:
    """Return what each stop's value adds to the polynomial through the nearest ones."""
    units = np.eye(len(stops))[:, None]
    return np.asarray(axis.interpolated(stops[:, None], units, np.array([factor]), nearest)[0][0])


def _misfits(axis: TemperatureAxis, stops: Array, places: Iterable[int]) -> Iterator[Array]:
    """Yield the weights for how far each of these inner stops lies from the others' polynomial."""
    for place in places:
        if 0 < place < len(stops) - 1:
            nearest = min(NEAREST_STOPS, len(stops) - 1)
            others = _weights(axis, np.delete(stops, place), stops[place], nearest)
            yield np.insert(others, place, -1)


class _Stencil(NamedTuple):
    """The weights of the `used` stops in the value at the factor 1, and in the tests of its bias.

    Attributes:
        sides: The stops on either side.
        changes: A row for leaving out the furthest stop, and one for the furthest two.
        tests: Those with caution, and the misfits of the stops on either side.
    """

    used: Array
    sides: list[int]
    best: Array
    changes: Array
    tests: Array

    @classmethod
    def of(cls, axis: TemperatureAxis, stops: Array) -> _Stencil:
        sides = list(neighbouring_stops(stops, 1.0))
        best, *rougher = (_weights(axis, stops, 1, NEAREST_STOPS - fewer) for fewer in range(3))
        changes = (best - np.array(rougher)) / [[1], [3]]
        misfits = [_MISFIT_SHARE * each for each in _misfits(axis, stops, sides)]
        tests = np.array([*(_CAUTION * changes), *misfits])
        used = np.union1d(np.flatnonzero(best.astype(bool) | tests.any(axis=0)), sides)
        return cls(used, sides, best[used], changes[:, used], tests[:, used])

    def bias(self, values: Array, noise: Array) -> Array:
        """Return the largest change, or the most of any test that this noise cannot explain."""
        unexplained = (self.tests @ values) ** 2 - self.tests**2 @ noise**2
        squares = np.vstack([(self.changes @ values) ** 2, unexplained])
        return np.asarray(np.sqrt(squares.max(axis=0)))


def interpolated(model: QBM, known: Mapping[float, Estimate], share_samples: bool) -> Interpolated:
    """Interpolate to the model's temperature, from estimates at seven or more betas around it.

    The bias is judged by the change on leaving out the furthest stop or two. A feature that the
    stops do not resolve changes little that way. So what noise cannot explain counts severalfold,
    and so does the misfit of a neighbour that is left out. Noise explains far less where the
    estimates `share_samples`.
    """
    betas = sorted(known)
    stops = np.divide(betas, model.beta)
    stencil = _Stencil.of(temperature_axis(model), stops)
    numbers = [_Numbers.of(known[betas[k]], stops[k] * model.offset) for k in stencil.used]
    values, errors = map(np.array, zip(*numbers, strict=True))
    nearby = errors[np.searchsorted(stencil.used, stencil.sides)].max(axis=0)
    # Stops that share their samples have nearly the same noise, and others their own.
    noise = np.maximum(nearby, np.sqrt(stencil.best**2 @ errors**2))
    bias = stencil.bias(values, errors * (1 if share_samples else 3))
    total = np.hypot(noise, bias)

    size = len(model.layout)
    value = stencil.best @ values
    per_qubit = [energy_scale(model) if name == "energy" else model.num_qubits for name in SCALARS]
    scales = np.append(per_qubit, np.maximum(np.abs(value[size + len(SCALARS) :]), 1)) + 1e-300
    scaled = (np.append(rms(each[:size]), each[size:] / scales) for each in (total, nearby))
    of_capacity = bias[size + SCALARS.index("heat_capacity")] / model.num_qubits / _CAUTION
    neighbour = max(
        (known[betas[k]] for k in stencil.sides), key=lambda each: rms(flat_errors(each))
    )
    estimate = _estimate(model, _Numbers(value, total), noise[:size], neighbour)
    return Interpolated(estimate, max(largest(bias[:size]), of_capacity), *scaled)


def _estimate(model: QBM, numbers: _Numbers, noise: Array, neighbour: Estimate) -> Estimate:
    def named(row: Array) -> tuple[Array, dict[str, float], dict[Any, Any]]:
        means, rest = np.split(row, [len(model.layout)])
        cells = iter(rest.tolist())
        scalars = dict(zip(SCALARS, cells, strict=False))
        observed = {
            name: OrderMoments.from_row(np.fromiter(cells, float, count=6))
            if isinstance(result, OrderMoments)
            else next(cells)
            for name, result in neighbour.observables.items()
        }
        return means, {k: v for k, v in scalars.items() if math.isfinite(v)}, observed

    means, scalars, observed = named(numbers.values)
    errors, scalar_errors, observed_errors = named(numbers.errors)
    psi = scalars.get("log_partition")
    is_noisy = np.asarray(neighbour.standard_error) > 0
    estimate = estimate_at(
        model,
        np.clip(means, -1, 1),
        errors,
        log_partition=None if psi is None else psi + model.offset,
        entropy=scalars.get("entropy"),
        heat_capacity=max(scalars["heat_capacity"], 0),
        standard_error=model.layout.split(noise)[0] * is_noisy,
        other_errors=scalar_errors,
        notes=(*neighbour.notes, "interpolated between sampled temperatures"),
        details={**neighbour.details, "interpolated": True},
    )
    return with_observables(estimate, observed, observed_errors)
