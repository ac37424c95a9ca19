"""Drawing the shots of a simulated device, each with a bit string of its own.

The chances of a light cone's outcomes are exact for a given string. A unitary's strings enter as a
mixed initial state, and listed typical states are averaged one by one. Drawn typical states are
sorted into classes by the bits nearest to those that are read, and a few hundred stand for all.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from ...._numerics import JACKKNIFE_GROUPS, ragged_arange, slices
from ...._runtime import Array, TooLargeError, costs, progress, single_threaded_blas
from ....core import QBM, Result, adjacency, bit_rows, coupled_edges, require_two_local
from ..analysis import Reading, Sample
from ..experiment import Experiment
from ..hardware import Device
from ..preparation import GibbsCircuit, Table
from ..settings import measures
from .channels import Cone, Wiring
from .network import Network

_WHOLE_UP_TO = 10
_MOST_READ = 12
_LARGEST_MIXTURE = 16
_LARGEST_TENSOR = 4**12
_BATCH_ENTRIES = 2**21
_EXAMPLES = 400
_NEAR_BITS = 6


def uses_cones(model: QBM, light_cones: bool | None) -> bool:
    """Tell whether a model is read a few qubits at a time, and so has no joint shots."""
    if light_cones:
        require_two_local(model, "simulating by light cones", "leave `light_cones` unset")
    return model.num_qubits > _WHOLE_UP_TO if light_cones is None else light_cones


class _Part(NamedTuple):
    """Qubits that are read together, in some settings, for some of the experiment's strings."""

    qubits: Array
    strings: Array
    settings: Array


class _Examples(NamedTuple):
    """Strings, the weight of each in its class, and each shot's class, shape (settings, shots)."""

    bits: Array
    classes: Array
    weights: Array
    class_of_shot: Array


class Simulation:
    """An experiment on a simulated device.

    Attributes:
        seconds: The predicted work.

    Raises:
        TooLargeError: A light cone is too large.
    """

    def __init__(
        self,
        experiment: Experiment,
        device: Device,
        light_cones: bool | None,
        rng: np.random.Generator,
    ) -> None:
        self._experiment = experiment
        self._gibbs = experiment.gibbs
        self._rng = rng
        self._by_cones = uses_cones(self._gibbs.model, light_cones)
        self._groups = min(JACKKNIFE_GROUPS, experiment.shots)
        self._wirings = [Wiring(circuit) for circuit in experiment.templates.circuits]
        self._calibration = [Wiring(circuit) for circuit in experiment.templates.calibration]
        self._noise = device.noise(self._wirings[0].qubits)
        self._parts = list(self._cut_into_parts())
        self.seconds = sum(map(self._part_seconds, self._parts))

    def _cut_into_parts(self) -> Iterator[_Part]:
        strings = self._experiment.strings
        seen = measures(self._experiment.bases, strings)
        if not self._by_cones:
            yield _Part(
                np.arange(strings.num_qubits), np.arange(len(strings)), np.arange(len(seen))
            )
            return
        if strings.weights.max() > _MOST_READ:
            raise TooLargeError(
                f"a simulated device of over {_WHOLE_UP_TO} qubits reads at most {_MOST_READ} "
                f"together, and an observable has {strings.weights.max()}",
                advice="give a `sampler`",
            )
        served: dict[tuple[int, ...], list[int]] = {}
        homes: dict[tuple[int, ...], tuple[int, ...]] = {}
        # A device reads each qubit once a shot, so a single one takes its value from one edge.
        for place in np.argsort(strings.weights == 1, kind="stable").tolist():
            support = tuple(strings.qubits[slice(*strings.boundaries[place : place + 2])].tolist())
            if place < len(self._gibbs.model.layout):
                homes |= {(qubit,): support for qubit in support if (qubit,) not in homes}
            served.setdefault(homes.get(support, support), []).append(place)
        for support, places in served.items():
            yield _Part(
                np.array(support), np.array(places), np.flatnonzero(seen[:, places].any(axis=1))
            )

    def _network(self, cone: Cone, bits: Array, settings: Array) -> Network:
        places = cone.parameters
        angles = self._gibbs.angles(bits, self._experiment.bases[settings], places)
        # Most angles are the same in every setting, and their gates need no such axis.
        values = {
            place: angle[:, :1] if (angle == angle[:, :1]).all() else angle
            for place, angle in zip(places, angles, strict=True)
        }
        if not isinstance(self._gibbs, GibbsCircuit):
            return Network(cone, self._noise, values)
        owners = {qubit: k for k, qubit in enumerate(self._experiment.templates.initial_qubits)}
        mixed = [qubit for qubit in cone.qubits if qubit in owners]
        _require_small(len(mixed) <= _LARGEST_MIXTURE, cone)
        chances = self._gibbs.distribution.marginal([owners[qubit] for qubit in mixed])
        return Network(cone, self._noise, values, (mixed, chances.reshape((2,) * len(mixed))))

    @cached_property
    def _zeros(self) -> Array:
        return np.zeros((1, self._gibbs.model.num_qubits), dtype=np.uint8)

    def _part_seconds(self, part: _Part) -> float:
        cone = self._wirings[-1].cone(part.qubits)
        network = self._network(cone, self._zeros, part.settings)
        work = network.work()
        _require_small(work.largest <= _LARGEST_TENSOR, cone)
        strings = 1
        if not isinstance(self._gibbs, GibbsCircuit):
            listed = 2**self._gibbs.model.num_qubits if self._is_listed else None
            strings = listed or _EXAMPLES + 2 ** (len(part.qubits) + _NEAR_BITS - 1)
        entries = strings * (work.entries + 40 * len(cone.steps))
        contracting = costs.contraction_seconds(strings * work.products, entries, len(network))
        letters = len(part.qubits) + self._experiment.strings.weights[part.strings].sum() / 3
        drawing = costs.shot_seconds(self._experiment.shots * (len(part.settings) + 2), letters)
        return len(self._wirings) * (contracting + drawing)

    @property
    def _is_listed(self) -> bool:
        return isinstance(self._gibbs.distribution, Table) and not self._by_cones

    @cached_property
    def _draws(self) -> Array:
        """The string of each shot, shape (n, settings, shots)."""
        shots = self._experiment.shots
        draws = np.empty(
            (self._gibbs.model.num_qubits, len(self._experiment.bases), shots), np.uint8
        )
        for setting in progress(range(draws.shape[1]), "drawing bit strings"):
            draws[:, setting] = self._gibbs.distribution.sample(shots, self._rng).T
        return draws

    def _examples(self, part: _Part) -> _Examples:
        one_class = np.zeros((len(part.settings), self._experiment.shots), dtype=np.intp)
        model = self._gibbs.model
        distribution = self._gibbs.distribution
        if isinstance(self._gibbs, GibbsCircuit):
            return _Examples(self._zeros, np.zeros(1, int), np.ones(1), one_class)
        if self._is_listed and isinstance(distribution, Table):
            chances = distribution.probabilities.ravel()
            likely = np.flatnonzero(chances > 1e-6 / len(chances))
            bits = bit_rows(model.num_qubits)[likely]
            return _Examples(bits, 0 * likely, chances[likely], one_class)

        graph = adjacency(coupled_edges(model), model.num_qubits)
        distances = csgraph.dijkstra(graph, indices=part.qubits, min_only=True)
        nearest = np.argsort(distances, kind="stable")[: min(len(part.qubits) + _NEAR_BITS, 14)]
        keys = one_class.astype(np.uint16)
        for qubit in nearest:
            keys = keys << 1 | self._draws[qubit, part.settings]
        sizes = np.bincount(keys.ravel())
        takes = -(-sizes * _EXAMPLES // keys.size)
        classes = np.repeat(np.arange(len(sizes)), takes)
        within = ragged_arange(0 * takes, takes) * sizes[classes] // takes[classes]
        chosen = np.argsort(keys.ravel(), kind="stable")[
            (np.cumsum(sizes) - sizes)[classes] + within
        ]
        setting, shot = np.unravel_index(chosen, keys.shape)
        bits = self._draws[:, part.settings[setting], shot].T
        numbers = np.cumsum(sizes > 0) - 1
        return _Examples(bits, numbers[classes], 1 / takes[classes], numbers[keys])

    def _sample(self, chances: Array, classes: Array) -> Sample:
        """Draw an outcome for each shot, from the row of `chances` that its class names."""
        bounds = np.cumsum(np.maximum(chances, 0), axis=1)
        bounds = bounds / bounds[:, -1:] + np.arange(len(chances))[:, None]
        places = np.searchsorted(bounds.ravel(), classes + self._rng.random(len(classes)), "right")
        width = chances.shape[1].bit_length() - 1
        bits = bit_rows(width).astype(np.uint8).take(places % chances.shape[1], axis=0)
        return Sample.in_order(bits, self._groups)

    def _reading(self, part: _Part) -> Reading:
        examples = self._examples(part)
        samples = []
        for wiring in self._wirings:
            cone = wiring.cone(part.qubits)
            largest = self._network(cone, self._zeros, part.settings).work().largest
            shape = examples.classes[-1] + 1, len(part.settings), 2 ** len(part.qubits)
            chances = np.zeros(shape)
            for rows in slices(len(examples.bits), max(1, int(_BATCH_ENTRIES / largest))):
                own = self._network(cone, examples.bits[rows], part.settings).chances()
                np.add.at(chances, examples.classes[rows], examples.weights[rows, None, None] * own)
            by_setting = zip(chances.swapaxes(0, 1), examples.class_of_shot, strict=True)
            samples.append([self._sample(*each) for each in by_setting])

        calibration = []
        all_angles = self._experiment.templates.calibration_angles
        for wiring, angles in zip(self._calibration, all_angles, strict=True):
            cone = wiring.cone(part.qubits)
            values = {place: angles[place] for place in cone.parameters}
            chances = Network(cone, self._noise, values).chances()
            calibration.append(self._sample(chances[0], np.zeros(self._experiment.shots)))
        bases = self._experiment.bases[part.settings][:, part.qubits]
        return Reading(part.qubits, bases, samples, calibration)

    def run(self) -> Result:
        """Draw every circuit's shots, and analyse them."""
        if not self._by_cones:
            reading = self._reading(self._parts[0])
            shots = np.array([sample.bits for sample in reading.samples[0]])
            return self._experiment.from_joint_shots(reading, shots)
        with single_threaded_blas():
            parts = progress(self._parts, "light cones")
            return self._experiment.from_parts((p.strings, self._reading(p)) for p in parts)


def _require_small(is_small: bool, cone: Cone) -> None:
    if not is_small:
        raise TooLargeError(
            f"a light cone holds {len(cone.qubits)} qubits, too many to simulate under noise",
            advice="use fewer layers, or a layout that needs no swaps",
        )
