"""A simulated device: what endless shots would give, and shots that each have their own string."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ...._numerics import JACKKNIFE_GROUPS
from ...._runtime import Array, TooLargeError, single_threaded_blas
from ....core import Result, bit_rows
from ..analysis import Reading, Sample
from ..experiment import Experiment
from .chances import Chances
from .parts import MOST_READ, WHOLE_UP_TO, small_parts

_REHEARSAL_GROUPS = 64
_PILOT_PARTS = 4
_PILOT_QUBITS = 4


@dataclass(frozen=True)
class Simulation:
    """One preparation on a simulated device. Its experiments may differ in their mitigation."""

    chances: Chances

    def without_noise(self) -> Simulation:
        """Return the same circuits on a perfect device."""
        return Simulation(self.chances.without_noise())

    def _rehearsed(self, experiment: Experiment, number: int, rng: np.random.Generator) -> Reading:
        part = self.chances.parts[number]

        def sample(chances: Array) -> Sample:
            return Sample.expected(chances, experiment.shots, _REHEARSAL_GROUPS, rng)

        by_scale = self.chances.by_scale(experiment, number)
        shares = self.chances.shares(number)
        samples = [list(map(sample, shares @ chances)) for chances in by_scale]
        calibration = [sample(each[0]) for each in self.chances.of_calibration(experiment, part)]
        bases = experiment.bases[part.settings][:, part.qubits]
        return Reading(part.qubits, bases, samples, calibration)

    def _drawn(self, experiment: Experiment, number: int, rng: np.random.Generator) -> Reading:
        part = self.chances.parts[number]
        by_scale = self.chances.by_scale(experiment, number)
        one_class = np.zeros(experiment.shots, dtype=int)
        classes = self.chances.classes(number)

        def sample(chances: Array, classes: Array) -> Sample:
            outcomes = _outcomes(chances, classes, rng)
            groups = min(JACKKNIFE_GROUPS, len(outcomes))
            if self.chances.by_cones:
                return Sample.counted(outcomes, len(part.qubits), groups)
            return Sample.in_order(bit_rows(len(part.qubits)).astype(np.uint8)[outcomes], groups)

        samples = [list(map(sample, chances, classes)) for chances in by_scale]
        calibration = [sample(c, one_class) for c in self.chances.of_calibration(experiment, part)]
        bases = experiment.bases[part.settings][:, part.qubits]
        return Reading(part.qubits, bases, samples, calibration)

    def _from_parts(self, experiment: Experiment, reading: Callable[[int], Reading]) -> Result:
        with single_threaded_blas():
            ready = self.chances.prepared(experiment)
            return experiment.from_parts((self.chances.parts[k].strings, reading(k)) for k in ready)

    def rehearsal(self, experiment: Experiment) -> Result:
        """Return what endless shots would give, with the noise of the experiment's own shots."""
        rng = np.random.default_rng(0)
        if self.chances.by_cones:
            return self._from_parts(experiment, lambda k: self._rehearsed(experiment, k, rng))
        return experiment.from_joint_shots(self._rehearsed(experiment, 0, rng), None)

    def run(self, experiment: Experiment, rng: np.random.Generator) -> Result:
        """Draw every circuit's shots, and analyse them."""
        if self.chances.by_cones:
            return self._from_parts(experiment, lambda k: self._drawn(experiment, k, rng))
        reading = self._drawn(experiment, 0, rng)
        shots = np.array([sample.bits for sample in reading.samples[0]])
        return experiment.from_joint_shots(reading, shots)

    def products_by_string(self, experiment: Experiment, bits: Array) -> Array:
        """Return each string's means of some measured products of spins, shape (strings, ...)."""
        parts = [p for p in small_parts(experiment) if len(p.qubits) <= _PILOT_QUBITS]
        spread = np.unique(np.linspace(0, len(parts) - 1, _PILOT_PARTS).astype(int))
        circuit = experiment.templates.circuits[0]
        products = []
        for part in (parts[place] for place in spread):
            signs = linalg.hadamard(2 ** len(part.qubits))[:, 1:]
            chances = self.chances.by_string(circuit, part, bits, mix=False)
            products.append((chances @ signs).reshape(len(bits), -1))
        return np.hstack(products)


def require_readable(longest: int) -> None:
    """Refuse a string on more qubits than light cones can hold."""
    if longest > MOST_READ:
        raise TooLargeError(
            f"a simulated device of over {WHOLE_UP_TO} qubits reads at most {MOST_READ} "
            f"together, and an observable has {longest}",
            advice="give a `sampler`",
        )


def _outcomes(chances: Array, classes: Array, rng: np.random.Generator) -> Array:
    """Draw an outcome for each shot, from the row of `chances` that its class names."""
    size = chances.shape[1]
    bounds = np.cumsum(chances, axis=1)
    bounds = (bounds / bounds[:, -1:]).ravel()
    marks = rng.random(len(classes))
    # All shots bisect their rows together, a bit at a time.
    places = classes * size
    while size := size // 2:
        places += size * (marks >= bounds[size - 1 :].take(places))
    return np.asarray(places & chances.shape[1] - 1)
