"""From the chains' blocks to values with errors, by a jackknife over whole chains."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..._numerics import jackknife_error
from ..._runtime import Array, largest
from ...core import CAPACITY, ENERGY, ENTROPY, PSI, ProductState, Result, Values, moment_errors
from .arrays import ACTION, EVENTS, SCORE_SQUARE
from .chains import Chains
from .exponents import Integral, corrections, jackknifed
from .mixing import frozenness, unmixedness
from .problem import Problem
from .temperatures import pulls

_ROUNDING = 1e-12
# A value that lies so many errors past a bound contradicts it.
_CONTRADICTION = 4


class Summary:
    """What some chains have measured so far.

    Attributes:
        samples: The number of measurements.
        result: The values and their errors, without psi.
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
        visit = chains.unseen_visit()
        rows = self._own_means(blocks.values.mean(axis=1))
        rows[-1] += self._flat(visit.values[None])[0]
        rows = layout.join(*engine.form.to_model_axes(*layout.split(rows)[:2]))
        probes = jackknifed(blocks.probes.mean(axis=1))
        probes[-1] += visit.probes
        tallies = jackknifed(self._tallies)
        tallies[-1] += visit.tallies[-1]

        means = problem.own_means(rows)
        scalars = np.full((len(rows), 4), np.nan)
        self._energies = scalars[:, ENERGY] = model.mean_terms(means)
        squared_mean = (tallies[:, ACTION] + tallies[:, EVENTS]) ** 2
        scalars[:, CAPACITY] = tallies[:, SCORE_SQUARE] - squared_mean - tallies[:, EVENTS]
        moments = problem.moments(layout.split(rows)[0], probes)
        unseen = self._unseen(moments[0], _ROUNDING * squared_mean[0])
        values = Values(means, scalars, problem.strings(rows, probes), moments)
        self.result = result = Result.sampled(model, values, unseen)
        self.largest_error = max(result.error(largest, 0.5), result.observed_error(problem.request))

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
        """Return jackknife rows of the means, moved so that they give the best estimate of <K>."""
        chains = self._chains
        form = chains.engine.form
        x, _, z = np.eye(3)
        coefficients = self._problem.widened.layout.join(
            np.outer(form.transverse, x) + np.outer(form.longitudinal, z),
            form.exchange[:, None, None] * np.diag(1 - z) + form.ising[:, None, None] * np.diag(z),
        )
        means = self._flat(class_means)
        rows = jackknifed(means)
        weights = means.var(axis=0) * coefficients
        total = (weights * coefficients).sum()
        if total > 1e-200:
            coldest = np.eye(len(chains.factors))[-1]
            rows += np.outer(corrections(chains, coldest), weights / total)
        return rows

    @property
    def events(self) -> float:
        """The mean number of kinks or hops."""
        return float(self._tallies[:, EVENTS].mean())

    def _unseen(self, moments: Array, rounding: float) -> Values:
        """Return what an event that was never seen would add, had it been sampled once."""
        problem = self._problem
        model = problem.model
        engine = self._chains.engine
        form = engine.form
        layout = problem.widened.layout
        # The values of one class share their events, but need not have them at different times.
        events, of_exponent = engine.unseen_events(self.samples, self._chains.spins)
        shares = events / np.sqrt(self._chains.class_sizes)
        unsigned = form._replace(frames=np.abs(form.frames))
        own = layout.split(np.abs(self._flat(shares[None])))[:2]
        of_z, of_zz = own[0][0, :, 2], own[1][0, :, 2, 2]
        weights, costs = self._chains.low_states.unseen_weights(self.samples)
        for weight, signs in zip(weights, self._chains.low_states.jumps, strict=True):
            of_z[:] = np.maximum(of_z, weight * (1 - signs) * form.longitudinal.any())
            of_zz[:] = np.maximum(of_zz, weight * (1 - signs[form.edges].prod(axis=1)))
        means = layout.join(*unsigned.to_model_axes(*own)) + _ROUNDING
        probes = np.full((1, problem.probes.size), 2 * weights.max(initial=1 / self.samples))

        # An excitation that costs more than this is far rarer than one in all the samples.
        cost = 1 + min(2 * largest(pulls(form)), math.log(model.num_qubits * self.samples) + 1)
        weights, costs = np.append(weights, 1 / self.samples), np.append(costs, cost)
        psi, exponent, capacity = (np.max(weights * costs**power) for power in range(3))
        exponent = max(exponent, of_exponent)
        errors = Values.following(
            model, problem.own_means(means[0]), max(psi, exponent), exponent, capacity + rounding
        )
        errors.scalars[ENERGY] = min(
            errors.scalars[ENERGY], 2 * model.energy_norm * max(psi, of_exponent)
        )
        of_moments = np.zeros_like(moments)
        of_moments[problem.is_probed] = self._unseen_moments(moments[problem.is_probed])
        for row, (axis, shares) in zip(of_moments, problem.request.orders, strict=True):
            row[0] = max(row[0], largest(shares * layout.split(means[0])[0][:, axis]))
        return errors._replace(
            strings=np.abs(problem.strings(means, probes)[0]), moments=of_moments
        )

    def _unseen_reversals(self, shares: Array) -> tuple[Array, Array]:
        """Return how far some reversals move an order parameter, and how often each may go unseen.

        They are of one spin, a tightly bound group, or one side of a domain wall.
        """
        spins = self._chains.spins[0]
        reversals = self._chains.low_states.search.reversals(spins)
        parts = shares * spins
        steps, chances = [np.abs(shares)], [np.full(len(spins), np.inf)]
        # Every measurement already sums over the reversal of the whole.
        for labels, costs in (each for each in reversals.tight_groups() if each[0].any()):
            steps.append(np.abs(np.bincount(labels, parts, len(costs))))
            chances.append(np.exp(-costs.clip(0)))
        order, costs = reversals.fronts()
        behind = np.cumsum(parts[order])[:-1]
        steps.append(np.minimum(np.abs(behind), np.abs(parts.sum() - behind)))
        # A wall may stand anywhere, and round a ring it has a second one.
        chances.append(len(spins) ** 2 * np.exp(-costs.clip(0)))
        return 2 * np.concatenate(steps), np.minimum(np.concatenate(chances), 1 / self.samples)

    def _unseen_moments(self, moments: Array) -> Array:
        """Let the event be the one of `_unseen_reversals` that would matter most."""
        model = self._problem.model
        powers = np.arange(1, 5)[:, None]
        errors = np.empty_like(moments)
        for row, own, shares in zip(errors, moments, self._problem.probes.shares, strict=True):
            step, chance = self._unseen_reversals(shares)
            size, spread = math.sqrt(own[1]), math.sqrt(max(own[1] - own[0] ** 2, 0))
            of_powers = (chance * ((size + step) ** powers - size**powers)).max(axis=1)
            of_variance = (chance * step * (step + 2 * spread)).max()
            row[:] = moment_errors(own, of_powers, model.beta * model.num_qubits * of_variance)
        return errors

    def _entropy_bounds(self) -> tuple[float, float, float]:
        """Return <K>'s error, and what the best state and the single spins allow the entropy."""
        result = self.result
        assert result.errors is not None
        beta = result.model.beta
        least = self._chains.low_states.exponent + beta * result.values.scalars[ENERGY]
        errors = np.linalg.norm(result.model.layout.split(result.errors.means)[0], axis=1)
        lengths = np.maximum(np.linalg.norm(result.magnetization, axis=1) - errors, 0)
        most = ProductState.with_magnetization(np.outer(lengths, [0, 0, 1])).entropies.sum()
        return beta * result.errors.scalars[ENERGY], max(least, 0), float(most)

    @property
    def misses_the_best_state(self) -> bool:
        """Whether one state alone outweighs all that the chains can have visited."""
        error, least, most = self._entropy_bounds()
        return least > most + _CONTRADICTION * error

    def with_entropy(self, integral: Integral) -> Result:
        """Add psi and the entropy, from the integral or else from between their bounds."""
        result = self.result
        assert result.bias is not None and result.noise is not None
        values, bias, noise = (
            each.scalars.copy() for each in (result.values, result.bias, result.noise)
        )
        exponents = -result.model.beta * self._energies
        rows = np.column_stack([integral.rows, integral.rows - exponents])
        gap = integral.bias
        error, least, most = self._entropy_bounds()
        slack = _CONTRADICTION * math.hypot(error, integral.error)
        if not least - slack <= rows[0, 1] <= most + slack or most - least < integral.error:
            rows = np.column_stack([exponents, 0 * exponents]) + (least + most) / 2
            gap = abs(most - least) / 2
        rows += np.clip(rows[0, 1], least, max(least, most)) - rows[0, 1]
        both = [PSI, ENTROPY]
        values[both], noise[both], bias[both] = (
            rows[0],
            jackknife_error(rows),
            np.hypot(bias[both], gap),
        )
        return replace(
            result,
            values=result.values._replace(scalars=values),
            bias=result.bias._replace(scalars=bias),
            noise=result.noise._replace(scalars=noise),
        )
