"""The one container that every method fills. `Estimate` is its public view."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .._numerics import jackknife_error, jackknife_shifts
from .._runtime import Array, Refusal, largest
from .doubts import Doubts, in_words
from .estimate import SCALARS, Estimate, flat_errors, flat_means, held_layout, rms
from .model import QBM
from .order import moment_errors, without_vague_binder
from .request import Request
from .scales import energy_scale

PSI, ENERGY, ENTROPY, CAPACITY = range(len(SCALARS))
# A sampling method brings observables to this many times the error of a spin.
_ALLOWANCE = 3
_FLOORS = np.array([-math.inf, -math.inf, 0, 0])


class Values(NamedTuple):
    """Every number that a method gives, or the errors of all those. NaN marks what is unknown.

    Attributes:
        means: In the order of the model's parameters.
        scalars: psi, the energy, the entropy and the heat capacity, without the constant of H.
        strings: The means of the request's strings.
        moments: A row for each of its order parameters, as in `OrderMoments`.
    """

    means: Array
    scalars: Array
    strings: Array = np.zeros(0)
    moments: Array = np.zeros((0, 6))

    @classmethod
    def of(
        cls, model: QBM, means: Array, psi: float, entropy: float, capacity: float = math.nan
    ) -> Values:
        """Add the energy that goes with these means."""
        return cls(means, np.array([psi, model.mean_terms(means), entropy, capacity]))

    @classmethod
    def uniform(cls, model: QBM, error: float, like: Values) -> Values:
        """Return the errors that follow if every mean is off by this much, as by rounding."""
        of_energy = error * model.energy_norm
        total = error * model.num_qubits + model.beta * of_energy
        strongest = model.beta * max(map(largest, model.per_beta[1::2]))
        errors = cls(
            np.broadcast_to(error, like.means.shape),
            np.array([total, of_energy, total, total * (1 + strongest)]),
            np.full(like.strings.shape, error),
        )
        if not len(like.moments):
            return errors
        # M is about the root of its square, and its response is beta n times a variance.
        size = np.sqrt(np.fmax(like.moments[:, 1], error))
        of_powers = error * np.arange(1, 5) * size[:, None] ** np.arange(4)
        of_response = (1 + model.beta * model.num_qubits) * of_powers[:, 1]
        return errors._replace(moments=moment_errors(like.moments, of_powers, of_response))

    @classmethod
    def following(
        cls, model: QBM, means: Array, psi: float, exponent: float, capacity: float
    ) -> Values:
        """Return errors, with those of the energy and the entropy that follow from psi and <K>."""
        return cls(means, np.array([psi, exponent / (model.beta or 1), psi + exponent, capacity]))

    def map(self, function: Callable[..., ArrayLike], *others: Values) -> Values:
        """Apply a function to each part, together with the same parts of any others."""
        return Values(*(np.asarray(function(*parts)) for parts in zip(self, *others, strict=True)))

    def distance(self, other: Values) -> Values:
        """Return the absolute differences."""
        return self.map(lambda a, b: np.abs(a - b), other)

    @property
    def inputs(self) -> Array:
        """What the request's queries read."""
        return np.append(self.strings, self.moments)


@dataclass(frozen=True, eq=False)
class Result:
    """One method's values for one model, and the evidence of their errors.

    Attributes:
        model: What was solved.
        values: The best estimates.
        bias: The errors that no scatter shows. Without it, the whole error is unknown.
        noise: The standard errors, if the values were sampled.
        groups: A row for each group of samples, with the shift that it causes in `values.strings`.
            Their squares add up to the square of the noise, also in any sum of strings.
        observed_bias: That of each observable's result, where it is known better than its strings'.
        coverage: The factor by which the noise counts in the whole error.
        doubts: What a reader should know.
        is_truncated: Whether the values are the first terms of a series.
        details: Plain data for people to read.
        fields: Any further fields of the `Estimate`.
    """

    model: QBM
    values: Values
    bias: Values | None = None
    _: KW_ONLY
    noise: Values | None = None
    groups: Array | None = None
    observed_bias: Sequence[Array] | None = None
    coverage: float = 1.0
    doubts: Doubts = field(default_factory=dict)
    is_truncated: bool = False
    details: dict[str, Any] = field(default_factory=dict)
    fields: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def sampled(cls, model: QBM, rows: Values, bias: Values | None, **others: Any) -> Result:
        """Take jackknife rows: the values from all samples, and then without each group."""
        return cls(
            model,
            rows.map(lambda each: each[0].copy()),
            bias,
            noise=rows.map(jackknife_error),
            groups=jackknife_shifts(rows.strings),
            **others,
        )

    def with_student_coverage(self) -> Result:
        """Allow for the noise of the scatter itself, so that four errors are as rare as usual."""
        assert self.groups is not None
        return replace(self, coverage=special.stdtrit(len(self.groups) - 1, special.ndtr(4)) / 4)

    @classmethod
    def of_estimate(cls, model: QBM, estimate: Estimate) -> Result:
        """Take the means and the energy of any method's estimate, with whatever errors it has."""
        own = held_layout(estimate)
        is_whole = len(own) == len(model.layout) and np.array_equal(own.edges, model.edges)
        places = slice(-1) if is_whole else own.find(model.layout.strings)
        means, errors = (np.append(f(estimate), np.nan)[places] for f in (flat_means, flat_errors))
        of_scalars = np.array([estimate.other_errors.get(name) for name in SCALARS], dtype=float)
        stated = Values(errors, of_scalars)
        values = Values.of(model, means, math.nan, math.nan)
        return (
            cls(model, values, noise=stated)
            if estimate.error is None
            else cls(model, values, stated)
        )

    @cached_property
    def errors(self) -> Values | None:
        """The bias and the noise together, as far as they are known."""
        whole = self.bias or self.noise
        if self.bias and self.noise:
            whole = self.bias.map(lambda a, b: np.hypot(a, self.coverage * b), self.noise)
        if whole is None or not len(whole.moments):
            return whole
        return whole._replace(moments=without_vague_binder(self.values.moments, whole.moments))

    @property
    def magnetization(self) -> Array:
        """Shape (n, 3)."""
        return self.model.layout.split(self.values.means)[0]

    @property
    def _unbiased(self) -> Result:
        """The same values, with their noise as their error."""
        return replace(self, bias=None, observed_bias=None, coverage=1.0)

    def observed(self, request: Request) -> Iterator[tuple[Array, Array, Array]]:
        """Yield each observable's value, its error, and the size that counts as 1 for it."""
        if self.observed_bias is not None:
            unbiased = self._unbiased.observed(request)
            for (value, noise, unit), bias in zip(unbiased, self.observed_bias, strict=True):
                yield value, np.hypot(noise, bias), unit
            return
        inputs = self.values.inputs
        bounded = inputs * np.nan if self.errors is None else self.errors.inputs
        shifted = np.zeros((0, len(inputs)))
        if self.groups is not None:
            strings = self.groups.shape[1]
            bounded[:strings] = 0 if self.bias is None else self.bias.strings
            shifted = inputs + np.pad(self.groups, [(0, 0), (0, len(inputs) - strings)])
        for query, places in request.queries:
            value = query.value(inputs[places])
            error = query.bound(bounded[places])
            if len(shifted):
                changes = query.value(shifted[:, places]) - value
                error = np.hypot(error, self.coverage * np.linalg.norm(changes, axis=0))
            yield value, error, query.bound(np.maximum(np.abs(inputs[places]), 1))

    def observables(self, request: Request) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """Return each observable's result and its error, by name."""
        values, errors = {}, {}
        named = request.observables.items()
        for (name, observable), (value, error, _) in zip(
            named, self.observed(request), strict=True
        ):
            values[name], errors[name] = observable.results(value, error)
        return values, errors

    def observed_error(self, request: Request) -> float:
        """Return the observables' largest error on the scale of a spin's, less what is allowed."""
        if request.queries:
            shares = [error / (unit + 1e-300) for _, error, unit in self.observed(request)]
        else:
            assert self.errors is not None
            shares = [self.errors.inputs / np.maximum(np.abs(self.values.inputs), 1)]
        return max(largest(np.nan_to_num(share)) for share in shares) / _ALLOWANCE

    def error(self, norm: Callable[[Array], float] = rms, energy_units: float = 1) -> float:
        """Return the worst of the errors of m, the correlations and the energy, or infinity.

        Args:
            norm: Sums up each array of errors.
            energy_units: The energy's error is relative to so many of `energy_scale`.
        """
        if self.bias is None or self.errors is None:
            return math.inf
        of_energy = self.errors.scalars[ENERGY] / (energy_units * energy_scale(self.model) or 1)
        sizes = map(norm, self.model.layout.split(self.errors.means))
        return float(np.nanmax([0, of_energy, *sizes]))

    def _named(self, means: Array, scalars: Array) -> dict[str, Any]:
        """Name the correlations and the scalars, or their errors, where they are known."""
        is_known = ~np.isnan(self.values.scalars)
        named: dict[str, Any] = dict(
            compress(zip(SCALARS, scalars.tolist(), strict=True), is_known)
        )
        _, pairs, long = self.model.layout.split(means)
        if is_known[ENERGY]:
            named |= {"correlations": pairs} | ({"long_correlations": long} if long.size else {})
        return named

    def estimate(self, request: Request, **labels: Any) -> Estimate:
        """Return the public view, with the doubts in words."""
        model = self.model
        ceilings = np.array([math.inf, math.inf, model.num_qubits * math.log(2), math.inf])
        constants = np.array([model.offset, -model.per_beta.constant, 0, 0])
        scalars = np.minimum(np.maximum(self.values.scalars + constants, _FLOORS), ceilings)
        fields = {**self._named(self.values.means, scalars), **self.fields, **labels}
        whole: dict[str, Any] = {}
        standard: dict[str, Any] = {}
        if self.noise is not None:
            standard = self._named(self.noise.means, np.minimum(self.noise.scalars, ceilings))
            whole = dict.fromkeys(standard)
        if self.bias is not None and self.errors is not None:
            whole = self._named(self.errors.means, np.minimum(self.errors.scalars, ceilings))
            whole |= {name: None for name in SCALARS if math.isnan(whole.get(name, 0))}
            fields["error"] = model.layout.split(self.errors.means)[0]
        if request.observables:
            fields["observables"], whole["observables"] = self.observables(request)
            if self.noise is not None:
                standard["observables"] = self._unbiased.observables(request)[1]
                if self.bias is None:
                    whole["observables"] = dict.fromkeys(request.observables)
        return Estimate(
            self.magnetization,
            edges=model.edges,
            long_strings=model.long_terms.strings if model.long_terms else None,
            standard_error=None if self.noise is None else model.layout.split(self.noise.means)[0],
            other_errors=fields.pop("other_errors", {}) | whole,
            other_standard_errors=standard,
            is_truncated=self.is_truncated,
            notes=(*fields.pop("notes", ()), *in_words(self.doubts)),
            details=self.details,
            **fields,
        )


# A result for each temperature of a scan, or the reason why there is none.
Results: TypeAlias = Sequence[Result | Refusal]
