"""Sampling until the errors are small and the chains have mixed, within a budget."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..._numerics import jackknife_error
from ..._runtime import Array, ConvergenceError, costs
from ...core import Doubt, Outcome, energy_scale
from .arrays import Probes
from .chains import Chains, least_seconds
from .exponents import Integral
from .mixing import UNMIXED, unmixedness
from .problem import Problem
from .starts import LowStates
from .summary import Summary
from .temperatures import Ladder, integration_ladder, tempering_ladder

CHAINS = 32
_TARGET_ONLY = np.ones(1)
# Chains that still disagree after blocks of this length, or this share of the budget, are tempered.
_PATIENT_SWEEPS = 128
_PATIENT_SHARE = 0.15
_INTEGRAL_SHARE = 0.25


class Run:
    """One problem's sampling, with tempering only if plain chains do not mix.

    Attributes:
        engine: The algorithm.
        is_complete: Whether every moment of every order parameter is measured.
        least_seconds: The predicted work for the shortest usable run.
        spent: The predicted work so far.
        integral_to: Once it has psi, gives that at any smaller factor of K.
    """

    def __init__(self, problem: Problem, error: float, seed: int | None, wants_psi: bool) -> None:
        self._problem = problem
        self._error = error
        self._seed = np.random.SeedSequence(seed)
        self.engine = engine = problem.engine
        self.is_complete = bool(problem.is_probed.all())
        self._ladder = integration_ladder(engine.form, error) if wants_psi else None
        self._integral_seconds = 0.0
        if self._ladder is not None:
            nodes = self._ladder.factors
            self._integral_seconds = least_seconds(engine, nodes, CHAINS, len(nodes))
        self.least_seconds = least_seconds(engine, _TARGET_ONLY, CHAINS, 1)
        self._summary_seconds = costs.summary_seconds(CHAINS, len(problem.widened.layout))
        self.least_seconds += self._integral_seconds + self._summary_seconds
        self.spent = 0.0
        self.integral_to: Callable[[float], Integral] | None = None
        model = problem.model
        self._psi_error = error * max(model.num_qubits, model.beta * energy_scale(model)) / 3

    @cached_property
    def _low_states(self) -> LowStates:
        return LowStates.of(self.engine)

    def _new_chains(self, factors: Array, probes: Probes | None) -> Chains:
        chains = Chains(
            self.engine, factors, CHAINS, self._seed.spawn(1)[0], self._low_states, probes
        )
        chains.begin()
        self.spent += chains.spent
        return chains

    def _extend(self, chains: Chains, budget: float, wanted_seconds: float = 0) -> bool:
        """Run one block or more, for so many seconds. Tell whether the budget paid for any."""
        start = self.spent
        while self.spent - start <= wanted_seconds:
            seconds = chains.seconds_for(chains.block_sweeps)
            wanted = 1 + (start + wanted_seconds - self.spent) // seconds
            blocks = int(min(wanted, (budget - self.spent) // seconds, chains.blocks_to_merge))
            if blocks < 1:
                break
            self.spent += blocks * seconds
            chains.extend(blocks)
        return self.spent > start

    def _seconds_to_next_look(self, chains: Chains, summary: Summary) -> float:
        """Workers wait during a summary. No error falls faster than the samples grow."""
        growth = min(summary.largest_error / self._error - 1, 1)
        surely_needed = growth * chains.seconds_for(chains.sweeps)
        return max(4 * self._summary_seconds, surely_needed * (summary.unmixedness <= UNMIXED))

    def _summary(self, chains: Chains) -> Summary:
        self.spent += self._summary_seconds
        return Summary(self._problem, chains)

    def _is_done(self, chains: Chains, summary: Summary) -> bool:
        is_mixed = summary.unmixedness <= 1 and not _lacks_evidence(chains, summary)
        return is_mixed and summary.largest_error <= self._error

    def _tempering(self, chains: Chains, summary: Summary, budget: float) -> Ladder | None:
        """Return a ladder if it is time to temper, and there is enough left to do so."""
        has_waited = chains.block_sweeps >= _PATIENT_SWEEPS or self.spent > _PATIENT_SHARE * budget
        if not (has_waited and (summary.unmixedness > UNMIXED or _lacks_evidence(chains, summary))):
            return None
        engine = chains.engine
        ladder = tempering_ladder(engine.form, summary.events, self._error)
        least = least_seconds(engine, ladder.factors, CHAINS, 1)
        return ladder if self.spent + 8 * least < budget else None

    def mixed_chains(self, budget: float) -> tuple[Chains, Summary]:
        """Sample until the error is met or the budget is spent.

        Raises:
            ConvergenceError: The chains have not mixed by then.
        """
        problem = self._problem
        reserved = 0.0 if self._ladder is None else max(self._integral_seconds, 0.1 * budget)
        chains = self._new_chains(_TARGET_ONLY, problem.probes)
        summary = self._summary(chains)
        while not self._is_done(chains, summary):
            ladder = None if len(chains.factors) > 1 else self._tempering(chains, summary, budget)
            if ladder is not None:
                chains = self._new_chains(ladder.factors, problem.probes)
                self._ladder = None if self._ladder is None else ladder
                reserved = 0.0
            elif not self._extend(
                chains,
                budget - reserved - self._summary_seconds,
                self._seconds_to_next_look(chains, summary),
            ):
                break
            summary = self._summary(chains)
        require_mixed(chains, summary, "raise `budget`")
        return chains, summary

    def _chains_on(self, ladder: Ladder, chains: Chains, budget: float) -> Chains:
        """Return the tempered chains on their own ladder, or new ones that settle psi."""
        if len(chains.factors) > 1:
            return chains
        chains = self._new_chains(ladder.factors, None)
        while True:
            integral = Integral.of(chains, ladder)
            is_mixed = unmixedness(integral.blocks[:, :, None], self._psi_error / 100) <= 1
            is_done = is_mixed and jackknife_error(integral.rows) <= self._psi_error
            if is_done or not self._extend(chains, budget):
                return chains

    def outcome(self, budget: float, integral: Integral | None = None) -> Outcome:
        """Do all the work. A colder run may already have given the `integral`."""
        chains, summary = self.mixed_chains(budget)
        if self._ladder is not None:
            allowed = min(
                budget, self.spent + max(self._integral_seconds, _INTEGRAL_SHARE * budget)
            )
            on_ladder = self._chains_on(self._ladder, chains, allowed)
            self.integral_to = partial(Integral.of, on_ladder, self._ladder)
            integral = self.integral_to(1)
        is_reached = summary.largest_error <= self._error
        details = {
            "algorithm": chains.engine.name,
            "chains": CHAINS,
            "temperatures": len(chains.factors),
            "sweeps": chains.sweeps,
            "samples": summary.samples,
            "largest_standard_error": summary.largest_error,
            "reached": is_reached,
        }
        result = summary.result if integral is None else summary.with_entropy(integral)
        result = result.with_student_coverage()
        doubts = {} if is_reached else {Doubt.BUDGET: summary.largest_error}
        return Outcome(replace(result, doubts=doubts, details=details), "monte-carlo", self.spent)


def _lacks_evidence(chains: Chains, summary: Summary) -> bool:
    return summary.misses_the_best_state or chains.are_frozen()


def require_mixed(chains: Chains, summary: Summary, advice: str) -> None:
    """Raise `ConvergenceError` unless the chains agree, and their agreement counts as evidence."""
    if summary.unmixedness > UNMIXED:
        cause = "they still depend on where they started"
    elif _lacks_evidence(chains, summary):
        cause = "they froze in a frustrated state that may not be the lowest"
    else:
        return
    raise ConvergenceError(
        f"the chains have not mixed after {summary.samples:,} samples: {cause}",
        summary.result.magnetization,
        advice=advice,
    )
