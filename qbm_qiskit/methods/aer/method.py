"""The thermal state as Aer computes it, by evolving the maximally mixed state in imaginary time."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..._runtime import (
    LONGEST_BUDGET,
    Array,
    ConvergenceError,
    progress,
    require_budget,
    require_memory,
)
from ...core import QBM, OwnTermsMethod, Result, Values
from .splitting import Splitting

_REFINEMENTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 26, 32, 40, 50, 64, 80, 100, 128)
_EXTRAPOLATED = 7


@dataclass(frozen=True, kw_only=True)
class AerDensityMatrix(OwnTermsMethod):
    """The true state from Aer's density-matrix simulator, with no diagonalisation anywhere.

    The maximally mixed state evolves in imaginary time by second-order Trotter steps, which are
    extrapolated over their number. It shares no algorithm with `Exact`, so each checks the other.
    It takes terms of any length. `solve` raises `TooLargeError` past 12 qubits, and
    `ConvergenceError` if the budget ends before the tolerance is met.

    Args:
        tolerance: Steps are refined until two extrapolations agree to this.
        budget: Work that is predicted to take more seconds than this is refused.
    """

    name = "aer"
    takes_long_terms: ClassVar[bool] = True
    tolerance: float = 2e-9
    budget: float = LONGEST_BUDGET

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes."""
        return Splitting(model).seconds

    def _solve(self, model: QBM) -> Result:
        splitting = Splitting(model)
        job = f"evolving {model.num_qubits} qubits to this temperature in Aer"
        require_budget(splitting.seconds, self.budget, job, "use Exact")
        require_memory(8 * 16 * 4.0**model.num_qubits, job, "use Exact")
        counts = splitting.steps * np.array(_REFINEMENTS)
        scales = np.append(np.ones(len(model.layout)), max(1, splitting.norm / 100))
        results = []
        best = np.zeros(0)
        error = math.inf
        for count in progress(iter(counts), "aer"):
            results.append(splitting.evolve(int(count)))
            previous = best
            best = _extrapolate(counts[: len(results)][-_EXTRAPOLATED:], results[-_EXTRAPOLATED:])
            if len(results) > 1:
                error = np.abs((best - previous) / scales).max()
            if error < (self.tolerance if len(results) > 2 else 1e-13):
                break
            # Degenerate ground states need more steps than predicted, so watch the budget.
            if counts[: len(results) + 1].sum() * splitting.step_seconds > self.budget:
                break
        means = best[:-1]
        psi = best[-1]
        if not error < self.tolerance:
            raise ConvergenceError(
                f"{count} Trotter steps still leave an error of {error:.1e}",
                model.layout.split(means)[0],
                advice="use Exact",
            )
        values = Values.of(model, means, psi, entropy=psi - means @ model.parameters)
        errors = Values.uniform(model, max(error, 1e-11), values)
        return Result(
            model, values, errors, details={"trotter_steps": counts[: len(results)].tolist()}
        )


def _extrapolate(counts: Array, results: list[Array]) -> Array:
    """Take the polynomial in 1 / count^2 through the results to zero."""
    squares = counts.astype(float) ** 2
    weights = [np.prod(own / (own - squares[squares != own])) for own in squares]
    limit: Array = np.array(weights) @ np.array(results)
    return limit
