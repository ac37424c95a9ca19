"""The `MonteCarlo` method."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np
from scipy import sparse

from ..._numerics import slices
from ..._runtime import (
    LONGEST_BUDGET,
    Array,
    ConvergenceError,
    UnsupportedError,
    checks,
    costs,
    or_refusal,
    progress,
    require_budget,
    require_memory,
)
from ...core import (
    AXES,
    QBM,
    SAMPLING_TOLERANCE,
    Control,
    Goal,
    Offer,
    Outcome,
    Request,
    Results,
    ScanningMethod,
    Symmetries,
    read_bases,
    require_model,
)
from .chains import Chains
from .covariances import Covariances
from .curves import CurveSampler
from .engine import class_sizes
from .problem import Problem
from .runs import CHAINS, Run

_USUAL_BUDGET = 45.0
_ADVICE = "use Auto"
_ROUGH_ERROR = 0.03
# Measured on open square lattices.
_FIRST_ERROR = 0.01
_TWINS_OF_A_SQUARE = 8
_ROUNDS_AT_ONCE = 256
_LARGEST_AUTOCORRELATION = 0.05


@dataclass(frozen=True, kw_only=True)
class MonteCarlo(ScanningMethod):
    """Quantum Monte Carlo in continuous imaginary time, for models with no sign problem.

    It takes two classes, about any axes and with each qubit turned in any way: Ising couplings of
    any sign in any fields, and XXZ couplings in a Z field whose XY parts are not frustrated. For
    any other model `solve` raises `UnsupportedError`.

    The error bars come from 32 independent chains, so they allow for any autocorrelation. Chains
    that do not mix are tempered, and if that fails too, `solve` raises `ConvergenceError`.

    Args:
        error: It samples until every magnetisation and correlation has a smaller standard error,
            and any observable one below three times this. `details["reached"]` says if it did.
        seed: Seeds the chains. The result does not depend on the number of cores.
        log_partition: False skips the integral over temperature that gives psi and the entropy.
        budget: The most predicted seconds to spend. The default is 45, or three times what the
            shortest usable run takes, up to half an hour.
    """

    name = "monte-carlo"
    control: ClassVar[Control] = Control.CONTROLLED
    error: float = SAMPLING_TOLERANCE
    seed: int | None = 0
    log_partition: bool = True
    budget: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.choice("log_partition", self.log_partition, (True, False))

    def _run(self, model: QBM, request: Request, limit: float) -> Run:
        """Set the sampling up, or refuse it, if need be before the axes are even looked for."""
        self.require_applicable(model)
        job = f"monte-carlo on {model.num_qubits} qubits"
        classical = costs.cluster_sweep_seconds(model.num_qubits, len(model.edges), 0, 0, 0)
        require_budget(costs.chain_seconds(CHAINS, 100 * classical), limit, job, _ADVICE)
        run = Run(Problem(model, request), self.error, self.seed, self.log_partition)
        require_budget(run.least_seconds, limit, job, _ADVICE)
        return run

    def _own_run(self, model: QBM, request: Request) -> tuple[Run, float]:
        run = self._run(model, request, self.budget or LONGEST_BUDGET)
        usual = min(max(_USUAL_BUDGET, 3 * run.least_seconds), LONGEST_BUDGET)
        return run, self.budget or usual

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes if the chains mix at once."""
        require_model(model)
        run, budget = self._own_run(model, Request.read(None, model.num_qubits))
        return min(budget, _likely_seconds(run, _FIRST_ERROR, self.error))

    def offer(self, model: QBM, goal: Goal) -> Offer:
        """Say what this model would cost, for `Auto`."""
        method = replace(self, error=goal.sampling_tolerance, seed=goal.seed)
        run = method._run(model, goal.request, goal.budget)
        # Values that a symmetry makes equal are averaged, but they are not independent.
        twins = np.median(class_sizes(run.engine))
        first_error = _FIRST_ERROR / max(float(twins) / _TWINS_OF_A_SQUARE, 1) ** 0.25
        likely = _likely_seconds(run, first_error, method.error)

        def outcome(seconds: float) -> Outcome:
            coldest = run.outcome(seconds)
            prepare = partial(replace(method, budget=goal.budget)._hotter_run, goal.request)
            curve = CurveSampler(model, run, coldest.result, method.error, prepare)
            return coldest._replace(hotter=partial(curve.results, goal.hotter))

        return Offer(run.least_seconds, outcome, run.is_complete, first_error, likely)

    def results(self, model: QBM, hotter: Sequence[float], request: Request) -> Results:
        run, budget = self._own_run(model, request)
        coldest = or_refusal(lambda: run.outcome(budget).result)
        curve = CurveSampler(model, run, coldest, self.error, partial(self._hotter_run, request))
        return [*curve.results(hotter), coldest]

    def covariances(
        self, model: QBM, push: Array, readings: sparse.csr_array
    ) -> Iterator[tuple[Array, Array]]:
        """Measure responses along the worldlines. Users call `ThermalMap` for this."""
        nothing = Request.read(None, model.num_qubits)
        run, budget = replace(self, log_partition=False)._own_run(model, nothing)
        covariances = Covariances(run.engine, model.layout, push, readings)
        return covariances.refined(run.mixed_chains(budget)[0], budget)

    def _hotter_run(
        self, request: Request, model: QBM, number: int, lacks_psi: bool
    ) -> tuple[Run, float]:
        # The same random numbers would correlate the temperatures' noise.
        seed = None if self.seed is None else int(self.seed) + (number << 64)
        method = replace(self, seed=seed, log_partition=self.log_partition and lacks_psi)
        return method._own_run(model, request)

    def sample(self, model: QBM, shots: int, bases: str | Sequence[str] = "Z") -> Array:
        """Draw bit strings from the thermal state, measured along the coupled axis.

        The sweeps between two draws of a chain double until the draws are uncorrelated.

        Args:
            model: Of one of the two classes.
            shots: How many to draw.
            bases: The letter of the coupled axis, or one letter for each qubit.

        Returns:
            Bits of shape (shots, n). Column i is qubit i, and 0 stands for the value +1.

        Raises:
            UnsupportedError: `bases` is not the coupled axis.
            TooLargeError: So many uncorrelated shots would be over the budget.
            ConvergenceError: The chains do not mix.
        """
        require_model(model)
        n = model.num_qubits
        shots = checks.integer("shots", shots, 1)
        axes = read_bases(bases, n)
        if np.ptp(axes) == 0 and Symmetries(model).is_isotropic:
            axes = read_bases("Z", n)
        require_memory(10.0 * shots * n, f"{shots} shots", "draw fewer at a time")
        method = replace(self, error=_ROUGH_ERROR, log_partition=False)
        run, budget = method._own_run(model, Request.read(None, n))
        signs = run.engine.form.frames[np.arange(n), 2, axes]
        if np.abs(signs).min() < 1 - 1e-10:
            raise UnsupportedError(
                f"monte-carlo samples only along the coupled axis, which on qubit "
                f"{np.abs(signs).argmin()} is not {AXES[axes[np.abs(signs).argmin()]]}"
            )
        chains = run.mixed_chains(budget)[0]
        gap = _decorrelating_sweeps(chains, budget)
        rounds = math.ceil(shots / CHAINS)
        seconds = rounds * chains.seconds_for(gap)
        require_budget(seconds, self.budget or LONGEST_BUDGET, f"{shots} shots", "draw fewer")
        batches = progress(slices(rounds, _ROUNDS_AT_ONCE), "drawing")
        drawn = [chains.spins_after(gap, batch.stop - batch.start) for batch in batches]
        spins = np.concatenate(drawn).reshape(-1, n)
        return np.asarray(spins[:shots] * signs < 0, dtype=np.uint8)


def _likely_seconds(run: Run, first_error: float, error: float) -> float:
    return run.least_seconds * max(1, (first_error / error) ** 2 / 3)


def _decorrelating_sweeps(chains: Chains, budget: float) -> int:
    """Return twice the sweeps after which spins and bonds have all but forgotten their values."""
    edges = chains.engine.form.edges
    gap = 1
    while chains.spent < 2 * budget:
        spins = chains.spins_after(gap, 32)
        memories = []
        for values in (spins, spins[..., edges[:, 0]] * spins[..., edges[:, 1]]):
            changes = values - values.mean(axis=(0, 1), dtype=np.float32)
            memories.append(np.vdot(changes[1:], changes[:-1]) / (np.vdot(changes, changes) + 1))
        if max(memories) < _LARGEST_AUTOCORRELATION:
            return 2 * gap
        gap *= 2
    raise ConvergenceError(
        f"the chains still remember their spins after {gap // 2} sweeps", advice="raise `budget`"
    )
