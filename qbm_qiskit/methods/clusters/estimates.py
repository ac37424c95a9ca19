"""An expansion at one size as an `Estimate`."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._runtime import ConvergenceError
from ...core import Estimate, rounding_errors
from .assessment import Assessment
from .errors import (
    Errors,
    distance,
)
from .expansions import Branch, entropy_of
from .ladder import LINKED, PLEFKA, Ladder
from .limits import pair_excess

_ROUNDING = 1e-9
_LARGEST_OVERSHOOT = 1.1


def estimate_of(ladder: Ladder, kind: str, size: int, *, averaged: bool) -> Estimate:
    """Return the thermal average, or else the best branch with an error that covers the gap.

    Raises:
        ConvergenceError: The expansion has no solution, or one that no state could have.
    """
    model = ladder.model
    # No smaller size exists to measure size 1 against, so the pair correction does.
    assessment = Assessment(ladder, LINKED, 2) if size == 1 else Assessment(ladder, kind, size)
    mixture = assessment.mixture
    shown = assessment.limit if averaged else mixture.branches[0]
    if size == 1:
        shown = ladder.rung(LINKED, 1).branches[0] if kind == LINKED else ladder.free_spins()
    # The steps' error already covers what the acceleration moved.
    centre = shown if averaged else mixture.average
    errors = assessment.errors
    if not assessment.is_exact:
        shown, excess = _made_possible(ladder, shown)
        errors = errors.plus(excess)
    errors = errors.plus(distance(model, shown, centre))

    details: dict[str, Any] = {
        "size": min(size, ladder.largest_part),
        "branches": [
            {
                "magnetization": branch.m,
                "log_partition": model.offset + branch.log_partition,
                "weight": float(weight),
            }
            for branch, weight in zip(mixture.branches, mixture.weights, strict=True)
        ],
    }
    if shown.stability is not None:
        details["stability"] = shown.stability
    entropy_error = float(errors.log_partition + errors.mean_exponent)
    energy_error = min(float(errors.mean_exponent) / (model.beta or 1), 2 * model.energy_norm)
    pair_errors = np.minimum(errors.correlations, 1 + np.abs(shown.correlations))
    rounding = rounding_errors(model, _ROUNDING)
    return Estimate(
        shown.m,
        correlations=shown.correlations,
        edges=model.edges,
        log_partition=model.offset + shown.log_partition,
        energy=model.energy(shown.m, shown.correlations),
        entropy=entropy_of(model, shown),
        error=np.minimum(errors.m, 1 + np.abs(shown.m)) + _ROUNDING,
        other_errors={
            "correlations": pair_errors + _ROUNDING,
            "log_partition": float(errors.log_partition) + rounding["log_partition"],
            "energy": energy_error + rounding["energy"],
            "entropy": entropy_error + rounding["entropy"],
        },
        is_truncated=size < ladder.largest_part or kind == PLEFKA,
        notes=assessment.doubts,
        details=details,
    )


def _made_possible(ladder: Ladder, branch: Branch) -> tuple[Branch, Errors]:
    """Shorten the spins and keep to Anderson's bound. Return the distance to a true state too."""
    model = ladder.model
    m = branch.m / np.maximum(np.linalg.norm(branch.m, axis=1, keepdims=True), 1)
    correlations = np.clip(branch.correlations, -1, 1)
    overshoot = ladder.bounds.overshoot(m, correlations)
    if overshoot > _LARGEST_OVERSHOOT:
        raise ConvergenceError(
            f"too cold or too frustrated for this expansion: its energy is {overshoot:.3g} times "
            "the lowest that any state can have; use Auto",
            m,
        )
    # This mixes in a little of the state at infinite temperature.
    m /= overshoot
    correlations /= overshoot
    excess = pair_excess(m, correlations, model.edges)
    deficit = max(-entropy_of(model, branch), 0)
    errors = Errors.of(model, 0, excess[:, None, None], deficit, deficit)
    return branch._replace(m=m, correlations=correlations), errors
