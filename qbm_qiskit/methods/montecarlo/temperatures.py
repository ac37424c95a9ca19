"""Ladders of temperatures, for tempering and for the integral that gives psi.

psi = n ln 2 + the integral of <K> over the factor f of K, from 0 to 1. The nodes are evenly spaced
in asinh(f / unit), so in f while the model is hot and in ln f beyond.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy  # Its submodules then load on first use, which keeps the package's import short.

from ..._runtime import Array
from ...core import SpinForm

MOST_TEMPERATURES = 64
_USUAL_SPACING = 0.1
_USUAL_ERROR = 1.5e-3
# Neighbouring replicas this many standard deviations apart swap about half of the time.
_SWAP_DISTANCE = 1.0
_GAUSS_NODES, _GAUSS_WEIGHTS = np.polynomial.legendre.leggauss(4)


class Ladder(NamedTuple):
    """Rising factors of K up to 1, and the factor at which the model stops being hot."""

    factors: Array
    unit: float

    def weights(self, keep: slice, end: float) -> Array:
        """Integrate up to `end` a cubic spline through some nodes, and through <K> = 0 at f = 0."""
        places = np.arcsinh(np.append(0, self.factors[keep]) / self.unit)
        limits = np.minimum(places, math.asinh(end / self.unit))
        halves = np.diff(limits)[:, None] / 2
        points = (limits[:-1, None] + halves * (1 + _GAUSS_NODES)).ravel()
        widths = (halves * _GAUSS_WEIGHTS).ravel() * self.unit * np.cosh(points)
        weights = np.zeros(len(self.factors))
        splines = scipy.interpolate.CubicSpline(places, np.eye(len(places)))
        weights[keep] = (widths @ splines(points))[1:]
        return weights


def pulls(form: SpinForm) -> Array:
    """Return the sum of the sizes of the terms of K on each qubit."""
    on_edges = np.repeat(2 * form.exchange + np.abs(form.ising), 2)
    by_bonds = np.bincount(form.edges.ravel(), on_edges, len(form.transverse))
    return np.asarray(by_bonds + np.hypot(form.transverse, form.longitudinal))


def _unit(form: SpinForm) -> float:
    return 2 / max(float(pulls(form).max()), 1e-3)


def _ladder(unit: float, density: Callable[[Array], Array]) -> Ladder:
    """Place an even number of nodes by their density over asinh(f / unit)."""
    places = np.linspace(0, math.asinh(1 / unit), 2000)
    counted = scipy.integrate.cumulative_trapezoid(density(places), places, initial=0)
    count = int(np.clip(2 * math.ceil(counted[-1] / 2), 6, MOST_TEMPERATURES))
    factors = unit * np.sinh(np.interp(np.linspace(0, counted[-1], count + 1)[1:], counted, places))
    return Ladder(factors / factors[-1], unit)


def _integration_density(error: float) -> float:
    return max(1.0, (_USUAL_ERROR / error) ** 0.25) / _USUAL_SPACING


def integration_ladder(form: SpinForm, error: float) -> Ladder:
    """Return nodes that are close enough for psi."""
    return _ladder(_unit(form), lambda places: np.full_like(places, _integration_density(error)))


def tempering_ladder(form: SpinForm, events: float, error: float) -> Ladder:
    """Return nodes that are also close enough to swap, given the mean number of events at f = 1."""
    unit = _unit(form)
    squares = form.transverse @ form.transverse + form.longitudinal @ form.longitudinal
    squares += form.ising @ form.ising + 2 * form.exchange @ form.exchange

    def density(places: Array) -> Array:
        factors = unit * np.sinh(np.maximum(places, 1e-9))
        # The variance of the log-weight's slope by ln f: the heat capacity plus the events.
        variance = np.minimum(2 * squares * factors**2, events * factors + len(form.transverse) / 3)
        swapping = np.sqrt(variance) / np.tanh(np.maximum(places, 1e-9)) / _SWAP_DISTANCE
        return np.asarray(np.maximum(swapping, _integration_density(error) / 2))

    return _ladder(unit, density)
