"""How a method applies to be chosen by `Auto`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import ClassVar, NamedTuple, Protocol, runtime_checkable

import numpy as np

from .._runtime import Array, largest
from .estimate import Curve, Estimate, flat_errors, flat_means, rms
from .model import QBM
from .observables import Observables
from .scales import WHOLE_ENERGY_UNITS, energy_scale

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
        hotter: In a scan, the rising betas below the model's own. A method may solve those too.
    """

    tolerance: float | None
    budget: float
    seed: int | None
    max_size: int
    observables: Observables
    hotter: Sequence[float] = ()

    @property
    def series_tolerance(self) -> float:
        """The error at which an expansion stops growing."""
        return self.tolerance or SERIES_TOLERANCE

    @property
    def sampling_tolerance(self) -> float:
        """The error at which sampling stops, where each further digit costs a hundredfold."""
        return self.tolerance or SAMPLING_TOLERANCE


class Outcome(NamedTuple):
    """What a method has to show.

    Attributes:
        estimate: It states `error`, and `other_errors` for the correlations and each scalar.
        label: The name of what gave it.
        seconds: The predicted work that it took.
        doubts: Why a series is not to be taken on its own word.
        hotter: If the method shares its work, returns its results at the goal's hotter betas.
    """

    estimate: Estimate
    label: str
    seconds: float
    doubts: tuple[str, ...] = ()
    hotter: Callable[[], Curve] | None = None


class Offer(NamedTuple):
    """A method's answer to a goal.

    Attributes:
        seconds: The least predicted work that gives a usable result.
        run: Does the work, within the predicted seconds that it is given. A series may be run
            again with more, which then include those already spent.
        is_complete: Whether it gives every moment of the order parameters.
        first_error: If it samples, about the largest error after the least work.
        likely_seconds: About the work that meets the goal, if that is more than the least.
        can_resume: Whether a controlled method, too, goes on from where its last run stopped.
    """

    seconds: float
    run: Callable[[float], Outcome]
    is_complete: bool = True
    first_error: float = 0.0
    likely_seconds: float = 0.0
    can_resume: bool = False

    @property
    def expected_seconds(self) -> float:
        """The work to expect."""
        return max(self.seconds, self.likely_seconds)


@runtime_checkable
class Candidate(Protocol):
    """A method that `Auto` may choose. `control` says how well it knows its error."""

    control: ClassVar[Control]

    def require_applicable(self, model: QBM) -> None:
        """Raise `UnsupportedError` unless the method takes the model's terms."""
        ...

    def offer(self, model: QBM, goal: Goal) -> Offer | None:
        """Say what the method would cost, or return None to leave the model to others.

        Raises:
            UnsupportedError: It does not apply. `Auto` repeats the reason if all methods fail.
            TooLargeError: The same, for a limit.
        """
        ...


def _error_sizes(
    estimate: Estimate, model: QBM, norm: Callable[[Array], float], energy_units: float = 1
) -> float:
    if estimate.error is None:
        return math.inf
    others = estimate.other_errors
    arrays = estimate.error, others.get("correlations", 0.0), others.get("long_correlations", 0.0)
    of_energy = others.get("energy", 0.0) / (energy_units * energy_scale(model) or 1)
    return float(max(of_energy, *(norm(np.asarray(errors)) for errors in arrays)))


def worst_error(estimate: Estimate, model: QBM) -> float:
    """Return the worst of the RMS errors of m and the correlations, and that of the energy.

    The energy's is relative to `energy_scale`.
    """
    return _error_sizes(estimate, model, rms)


def refusal_error(estimate: Estimate, model: QBM) -> float:
    """Do as `worst_error`, but weigh the energy against the whole of each qubit's terms."""
    return _error_sizes(estimate, model, rms, WHOLE_ENERGY_UNITS)


def largest_error(estimate: Estimate, model: QBM) -> float:
    """Do as `worst_error`, with the largest entry of each array in place of its RMS."""
    return _error_sizes(estimate, model, largest)


def disagreement(first: Estimate, second: Estimate) -> float:
    """Return how far apart two estimates are, as a multiple of twice their joint error."""
    gap = rms(flat_means(first) - flat_means(second))
    ratios = [gap / (rms(flat_errors(first)) + rms(flat_errors(second)) + 1e-300)]
    if first.energy is not None and second.energy is not None:
        joint = first.other_errors["energy"] + second.other_errors["energy"]
        ratios.append(abs(first.energy - second.energy) / (joint + 1e-300))
    return max(ratios) / 2
