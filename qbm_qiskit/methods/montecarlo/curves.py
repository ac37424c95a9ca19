"""Sampling along a temperature curve.

One integral gives psi at every temperature. Of a long curve, every third temperature is sampled,
and those between only where interpolation would widen their errors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from ..._numerics import NEAREST_STOPS
from ..._runtime import Array, Refusal, or_refusal, progress
from ...core import ENERGY, QBM, Result, Results, energy_scale, interpolated, rms
from .exponents import Integral
from .runs import Run

_STRIDE = 3
_MOST_WIDENING = 1.5
_NEGLIGIBLE_SHARE = 0.5


class CurveSampler:
    """The temperatures above that of a run that has ended.

    Args:
        model: At the temperature of that run.
        coldest: That run.
        result: What it gave.
        error: The standard error that is aimed for.
        prepare: Takes a model, a number for the seed, and whether psi is still wanted. It returns
            the run and its budget.
    """

    def __init__(
        self,
        model: QBM,
        coldest: Run,
        result: Result | Refusal,
        error: float,
        prepare: Callable[[QBM, int, bool], tuple[Run, float]],
    ) -> None:
        self._model = model
        self._error = error
        self._prepare = prepare
        self._results = {model.beta: result}
        self._integrals: dict[float, Callable[[float], Integral]] = {}
        self._keep_integral(coldest, model.beta)

    def _keep_integral(self, run: Run, beta: float) -> None:
        if run.integral_to is not None:
            self._integrals[beta] = run.integral_to

    def _sample(self, beta: float) -> Result:
        end = min((other for other in self._integrals if other > beta), default=None)
        run, budget = self._prepare(self._model.with_beta(beta), len(self._results), end is None)
        integral = None if end is None else self._integrals[end](beta / end)
        result = run.outcome(budget, integral).result
        self._keep_integral(run, beta)
        return result

    def _interpolated(self, beta: float, stops: dict[float, Result | Refusal]) -> Result | None:
        known = {other: each for other, each in stops.items() if isinstance(each, Result)}
        hotter = max(other for other in stops if other < beta)
        colder = min(other for other in stops if other > beta)
        if len(known) < NEAREST_STOPS or not {hotter, colder} <= known.keys():
            return None
        between = interpolated(self._model.with_beta(beta), known)[0]
        nearby = np.fmax(_spin_sized(known[hotter]), _spin_sized(known[colder]))
        allowed = np.maximum(_MOST_WIDENING * nearby, _NEGLIGIBLE_SHARE * self._error)
        return None if (_spin_sized(between) > allowed).any() else between

    def results(self, betas: Sequence[float]) -> Results:
        """Return the result at each of these rising betas."""
        for beta in progress(dict.fromkeys([*betas[-_STRIDE::-_STRIDE], *betas[:1]]), "scan"):
            self._results[beta] = or_refusal(self._sample, beta)
        stops = dict(self._results)
        for beta in progress([beta for beta in betas[::-1] if beta not in stops], "filling in"):
            self._results[beta] = self._interpolated(beta, stops) or or_refusal(self._sample, beta)
        return [self._results[beta] for beta in betas]


def _spin_sized(result: Result) -> Array:
    """Return the errors of the means, the strings, each scalar and each moment, as a spin's."""
    errors = result.errors
    assert errors is not None
    units = np.full(4, float(result.model.num_qubits))
    units[ENERGY] = energy_scale(result.model) or 1
    moments = errors.moments / np.maximum(np.abs(result.values.moments), 1)
    return np.concatenate(
        [rms(errors.means), rms(errors.strings), errors.scalars / units, moments], axis=None
    )
