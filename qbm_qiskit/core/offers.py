"""How a method applies to be chosen by `Auto`."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from .estimate import Estimate, rms
from .model import QBM
from .observables import Observables

SERIES_TOLERANCE = 1e-4
SAMPLING_TOLERANCE = 1.5e-3


class Control(IntEnum):
    """How well a method knows its own error, best first."""

    EXACT = 0
    # The error is measured, and more work makes it smaller.
    CONTROLLED = 1
    # The error is inferred from the first terms of a series.
    SERIES = 2


@dataclass(frozen=True)
class Goal:
    """What `Auto` wants of a method.

    Attributes:
        tolerance: The error that the user asked for, if any.
        budget: The most predicted seconds to spend.
        seed: Seeds every random choice.
        max_size: The most qubits in a cluster.
        observables: What to measure beside the model's own terms.
    """

    tolerance: float | None
    budget: float
    seed: int | None
    max_size: int
    observables: Observables

    @property
    def series_tolerance(self) -> float:
        """The error at which an expansion stops growing."""
        return self.tolerance or SERIES_TOLERANCE

    @property
    def sampling_tolerance(self) -> float:
        """The error at which sampling stops, where each further digit costs a hundredfold."""
        return self.tolerance or SAMPLING_TOLERANCE


class Outcome(NamedTuple):
    """An estimate with errors, the name of what gave it, and the predicted seconds that it took."""

    estimate: Estimate
    label: str
    seconds: float


class Offer(NamedTuple):
    """A method's answer to a goal.

    Attributes:
        control: How well it will know its error.
        seconds: The least predicted work that gives a usable result.
        run: Does the work, within the predicted seconds that it is given.
        is_complete: Whether it gives every moment of the order parameters.
    """

    control: Control
    seconds: float
    run: Callable[[float], Outcome]
    is_complete: bool = True


@runtime_checkable
class Candidate(Protocol):
    """A method that `Auto` may choose."""

    def offer(self, model: QBM, goal: Goal) -> Offer:
        """Say what the method would cost, or raise `UnsupportedError` or `TooLargeError`."""
        ...


def energy_scale(model: QBM) -> float:
    """Return the energy that counts as 1 beside a spin's: n times a third of a qubit's strength.

    That strength is the root of the sum of the squared coefficients of H, for each qubit.
    """
    _, fields, _, couplings = model.per_beta
    long = model.with_beta(1).long_terms.coefficients if model.long_terms else np.zeros(0)
    squares = sum(np.vdot(part, part) for part in (fields, couplings, long))
    return math.sqrt(model.num_qubits * squares) / 3


def error_sizes(estimate: Estimate, model: QBM) -> dict[str, float]:
    """Return the errors of m, the correlations and the energy, each as one number on one scale.

    Those of arrays are their RMS. That of the energy is relative to `energy_scale`.
    """
    if estimate.error is None:
        return {"magnetization": math.inf}
    others = estimate.other_errors
    sizes = {"magnetization": rms(estimate.error)}
    for name in ("correlations", "long_correlations"):
        if name in others:
            sizes[name] = rms(np.asarray(others[name]))
    norm = energy_scale(model)
    if "energy" in others and norm > 0:
        sizes["energy"] = others["energy"] / norm
    return sizes


def worst_error(estimate: Estimate, model: QBM) -> float:
    """Return the largest of `error_sizes`."""
    return max(error_sizes(estimate, model).values())
