"""The `GibbsSampler` method: a run of a set length, for models of Z terms only."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..._runtime import LONGEST_BUDGET, Array, checks, costs, require_budget
from ...core import QBM, BuiltInMethod, Request, Result, require_classical
from .chains import Chains, sweep_seconds
from .covariances import Covariances
from .engine import Engine
from .ising import IsingEngine
from .problem import Problem
from .runs import require_mixed
from .starts import LowStates
from .summary import Summary
from .temperatures import tempering_ladder

_KEPT_BLOCKS = 4


def _factors(engine: Engine) -> Array:
    """Return the temperatures to run: only the model's own, unless it is frustrated and cold."""
    ladder = tempering_ladder(engine.form, events=0, error=1)
    is_frustrated = isinstance(engine, IsingEngine) and engine.has_rival_phases
    return ladder.factors if is_frustrated and ladder.unit < 2 else np.ones(1)


@dataclass(frozen=True, kw_only=True)
class GibbsSampler(BuiltInMethod):
    """A set number of Monte Carlo sweeps, for models of Z terms only. It gives no psi.

    It runs the chains of `MonteCarlo`, with parallel tempering if the model is frustrated. The
    error bars come from the spread between chains, so they allow for any autocorrelation. `solve`
    raises `ConvergenceError` if the chains have not mixed.

    Args:
        sweeps: The measured sweeps of each chain, rounded up to a multiple of 16. Half as many are
            discarded first.
        chains: The number of independent chains.
        seed: Seeds them.
        budget: Work that is predicted to take more seconds than this is refused.
    """

    name = "gibbs"
    sweeps: int = 1000
    chains: int = 32
    seed: int | None = 0
    budget: float = LONGEST_BUDGET

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.integer("sweeps", self.sweeps, 20)
        checks.integer("chains", self.chains, 4)

    def _problem(self, model: QBM, request: Request) -> Problem:
        require_classical(model)
        return Problem(model, request)

    def _seconds(self, engine: Engine) -> float:
        return costs.chain_seconds(
            self.chains, 1.5 * self.sweeps * sweep_seconds(engine, _factors(engine), 1)
        )

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes."""
        return self._seconds(self._problem(model, Request.read(None, model.num_qubits)).engine)

    def _mixed_chains(self, model: QBM, request: Request) -> tuple[Chains, Summary]:
        problem = self._problem(model, request)
        engine = problem.engine
        job = f"sampling {model.num_qubits} spins"
        require_budget(self._seconds(engine), self.budget, job, "use Auto")
        seed = np.random.SeedSequence(self.seed)
        chains = Chains(
            engine, _factors(engine), self.chains, seed, LowStates.of(engine), problem.probes
        )
        chains.block_sweeps = 4 * math.ceil(self.sweeps / _KEPT_BLOCKS / 4)
        # With the block that is always dropped, this warms the chains for half of `sweeps`.
        chains.spins_after(chains.block_sweeps)
        chains.add_blocks(1 + _KEPT_BLOCKS)
        summary = Summary(problem, chains)
        require_mixed(chains, summary, "take more sweeps")
        return chains, summary

    def covariances(
        self, model: QBM, push: Array, readings: sparse.csr_array
    ) -> Iterator[tuple[Array, Array]]:
        """Measure responses along the chains. Users call `ThermalMap` for this."""
        chains = self._mixed_chains(model, Request.read(None, model.num_qubits))[0]
        return Covariances(chains.engine, model.layout, push, readings).refined(chains, self.budget)

    def result(self, model: QBM, request: Request) -> Result:
        chains, summary = self._mixed_chains(model, request)
        return replace(
            summary.result.with_student_coverage(), details={"temperatures": len(chains.factors)}
        )
