"""From the chains' blocks to values with errors, by a jackknife over whole chains."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..._numerics import jackknife_error, jackknife_means
from ..._runtime import Array, largest
from ...core import Estimate, energy_scale, estimate_at, with_observables
from .arrays import ACTION, CONTROL, EVENTS, SCORE_SQUARE
from .chains import Chains
from .mixing import frozenness, remaining_bias, unmixedness
from .problem import Problem
from .temperatures import Ladder, pulls

_FEWEST_CHAINS_TO_REGRESS = 16
_ROUNDING = 1e-12
_LEAST_SHARE = 0.6


def _jackknifed(chain_means: Array) -> Array:
    return jackknife_means(chain_means, np.ones(len(chain_means)))


def _controlled_changes(values: Array, controls: Array, ridge: float) -> Array:
    """Return what regression on `controls`, whose true means are 0, adds to each jackknife row."""
    count = len(values)
    kept = np.vstack([np.ones(count), 1 - np.eye(count)])
    centres = _jackknifed(controls)
    spreads = (controls - centres[:, None]) * kept[:, :, None]
    gram = spreads.swapaxes(1, 2) @ spreads
    gram += (ridge**2 + 1e-10 * np.einsum("rkk->r", gram))[:, None, None] * np.eye(
        controls.shape[1]
    )
    slopes = np.linalg.solve(gram, ((values - values.mean()) @ spreads)[:, :, None])
    return np.asarray(-np.einsum("rk,rk->r", slopes[:, :, 0], centres))


class Integral(NamedTuple):
    """psi without the offset: its jackknife rows, and the error that they do not show."""

    rows: Array
    bias: float

    @classmethod
    def of(cls, chains: Chains, ladder: Ladder, end: float = 1.0) -> Integral:
        """Integrate over the temperatures of these chains, up to the factor `end`."""
        blocks, coarsening = ladder.integrals(chains.kept().tallies, end)
        change = _jackknifed(coarsening.mean(axis=1))
        quadrature = math.sqrt(max(change[0] ** 2 - 4 * jackknife_error(change) ** 2, 0)) / 3
        rows = len(chains.engine.form.frames) * math.log(2) + _jackknifed(blocks.mean(axis=1))
        return cls(rows, math.hypot(quadrature, remaining_bias(blocks)))

    @property
    def error(self) -> float:
        """The whole error."""
        return math.hypot(jackknife_error(self.rows), self.bias)


class Summary:
    """What some chains have measured so far.

    Attributes:
        samples: The number of measurements.
        unmixedness: The worst test of mixing, as a multiple of its limit.
        largest_error: Among the means, the energy and the observables, on the scale of a spin's.
    """

    def __init__(self, problem: Problem, chains: Chains) -> None:
        self._problem = problem
        self._chains = chains
        engine = chains.engine
        model = problem.model
        layout = problem.widened.layout
        blocks = chains.kept()
        self.samples = math.prod(blocks.values.shape[:2]) * chains.block_sweeps // engine.interval
        self._tallies = blocks.tallies[:, :, -1].mean(axis=1)

        # Moving one row of the jackknife by some amount adds that much to every error bar.
        self._visit = chains.unseen_visit()
        rows = self._own_means(blocks.values.mean(axis=1))
        rows[-1] += self._flat(self._visit.values[None])[0]
        flipping = layout.split(rows)[1][..., [0, 1], [0, 1]]
        self._typical_noise = np.sqrt(
            (jackknife_error(flipping) ** 2).sum(axis=0) / max(flipping.shape[1], 1)
        )
        self._rows = layout.join(*engine.form.to_model_axes(*layout.split(rows)[:2]))
        self._noise = jackknife_error(self._rows)
        self._probes = _jackknifed(blocks.probes.mean(axis=1))
        self._probes[-1] += self._visit.probes
        self._exponents = self._rows @ problem.widened.parameters
        self._operators = problem.operator_values(self._rows, self._probes)
        self._moments = problem.moments(layout.split(self._rows)[0], self._probes)

        of_observables = problem.observables.scaled_error(
            jackknife_error(self._operators), self._moments[0], jackknife_error(self._moments)
        )
        of_energy = (
            2 * jackknife_error(self._exponents) / max(model.beta * energy_scale(model), 1e-300)
        )
        self.largest_error = float(
            max(self._noise.max(), of_energy, of_observables, 1 / self.samples)
        )

        resolution = 1 / self.samples
        actions = blocks.tallies[:, :, -1, [ACTION, EVENTS]].sum(axis=2, keepdims=True)
        self.unmixedness = max(
            unmixedness(blocks.values, resolution),
            unmixedness(blocks.probes, resolution),
            unmixedness(actions, resolution * (1 + largest(model.parameters))),
            frozenness(blocks.values),
        )

    def _flat(self, class_values: Array) -> Array:
        """Spread rows of the classes' values over the parameters, in the engine's frames."""
        engine = self._chains.engine
        padded = np.column_stack([class_values, np.zeros(len(class_values))])
        return self._problem.widened.layout.join(*engine.expectations(padded[:, engine.classes]))

    def _own_means(self, class_means: Array) -> Array:
        """Return jackknife rows of the means, moved so that they give the best estimate of <K>.

        The action and the number of events each estimate a part of <K> a second time. The
        differences have mean zero, and so serve as control variates.
        """
        form = self._chains.engine.form
        layout = self._problem.widened.layout
        x, _, z = np.eye(3)
        diagonal = layout.join(
            np.outer(form.longitudinal, z), form.ising[:, None, None] * np.diag(z)
        )
        flipping = layout.join(
            np.outer(form.transverse, x), form.exchange[:, None, None] * np.diag(1 - z)
        )
        means = self._flat(class_means)
        rows = _jackknifed(means)
        weights = means.var(axis=0) * (diagonal + flipping)
        total = weights @ (diagonal + flipping)
        if len(means) < _FEWEST_CHAINS_TO_REGRESS or not total > 1e-200:
            return rows
        tallies = self._tallies
        controls = np.column_stack(
            [
                tallies[:, ACTION] - means @ diagonal,
                tallies[:, EVENTS] - means @ flipping,
                tallies[:, CONTROL],
            ]
        )
        ridge = 5 * len(means) * (1 + largest(diagonal)) / self.samples
        changes = _controlled_changes(means @ (diagonal + flipping), controls, ridge)
        rows += np.outer(changes, weights / total)
        return rows

    @property
    def magnetization(self) -> Array:
        """The present mean."""
        return self._problem.widened.layout.split(self._rows[0])[0]

    @property
    def events(self) -> float:
        """The mean number of kinks or hops."""
        return float(self._tallies[:, EVENTS].mean())

    def _errors(self) -> Array:
        """Return the noise, but no less than an event that was never seen could add."""
        form = self._chains.engine.form
        layout = self._problem.widened.layout
        unseen = np.abs(self._flat(1 / (self.samples * np.sqrt(self._chains.class_sizes))[None]))
        on_sites, on_edges, _ = layout.split(unseen)
        # XX and YY rest on rare events, so an edge may be far quieter than the others by luck.
        least = np.diag([*(_LEAST_SHARE * self._typical_noise), 0])
        on_edges = np.maximum(on_edges, least * (on_edges > 0))
        unsigned = form._replace(frames=np.abs(form.frames))
        floors = layout.join(*unsigned.to_model_axes(on_sites, on_edges))[0]
        return np.asarray(np.maximum(self._noise, floors) + _ROUNDING)

    def _unseen_excitation(self) -> float:
        """Return what one flipped spin, too rare to have been sampled, could add to <K>."""
        form = self._chains.engine.form
        # One that costs more is far rarer than one in all the samples.
        rarest = math.log(len(form.frames) * self.samples) + 2
        return min(2 * largest(pulls(form)), rarest) / self.samples

    def _scalars(self, integral: Integral | None) -> dict[str, tuple[float, float]]:
        """Return the heat capacity and any psi and entropy, each with its error."""
        model = self._problem.model
        tallies = _jackknifed(self._tallies)
        tallies[-1] += self._visit.tallies[-1]
        squared_mean = (tallies[:, ACTION] + tallies[:, EVENTS]) ** 2
        capacities = tallies[:, SCORE_SQUARE] - squared_mean - tallies[:, EVENTS]
        unseen = max((1 + largest(model.parameters)) / self.samples, self._unseen_excitation())
        floor = self.samples * unseen**2 + 1e-13 * squared_mean[0]
        scalars = {
            "heat_capacity": (max(capacities[0], 0.0), max(jackknife_error(capacities), floor))
        }
        if integral is not None:
            entropies = integral.rows - self._exponents
            error = math.hypot(jackknife_error(entropies), integral.bias, unseen)
            scalars["entropy"] = entropies[0], error
            scalars["log_partition"] = (
                model.offset + integral.rows[0],
                math.hypot(integral.error, unseen),
            )
        return scalars

    def estimate(self, integral: Integral | None, **others: Any) -> Estimate:
        """Return everything, with psi and the entropy if there is an integral."""
        problem = self._problem
        model = problem.model
        observables = problem.observables
        layout = problem.widened.layout
        own = slice(None) if problem.widened is model else layout.find(model.layout.strings)
        errors = self._errors()
        scalars = self._scalars(integral)
        unit = model.with_beta(1).parameters
        energy_error = max(
            jackknife_error(self._rows[:, own] @ unit),
            largest(unit) / self.samples,
            self._unseen_excitation() / (model.beta or 1),
        )
        estimate = estimate_at(
            model,
            self._rows[0, own],
            errors[own],
            standard_error=layout.split(self._noise)[0],
            other_errors={"energy": float(energy_error)}
            | {name: float(error) for name, (_, error) in scalars.items()},
            **{name: value for name, (value, _) in scalars.items()},
            **others,
        )
        scales = np.maximum(np.abs(self._moments[0]), 1e-3) / self.samples
        floors = (
            abs(observables.matrix).max(axis=1).toarray().ravel() if len(observables.strings) else 0
        )
        return with_observables(
            estimate,
            observables.by_name(self._operators[0], self._moments[0]),
            observables.by_name(
                np.maximum(jackknife_error(self._operators), floors / self.samples),
                np.maximum(jackknife_error(self._moments), scales),
            ),
        )
