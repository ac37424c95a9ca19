"""The chances of the outcomes of one preparation's circuits, part by part.

They are exact for a given string. A unitary's strings enter as a mixed initial state, and listed
typical states are averaged one by one. Drawn typical states are sorted into classes by the bits
nearest to those that are read, and a few hundred stand for all.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from qiskit import QuantumCircuit
from scipy.sparse import csgraph

from ...._numerics import ragged_arange, slices
from ...._runtime import Array, TooLargeError, costs, threaded_map
from ....core import adjacency, bit_rows, coupled_edges
from ..experiment import Experiment
from ..hardware import Device, Noise
from ..preparation import Distribution, GibbsCircuit, Table, TypicalStates
from .channels import Cone, Wiring
from .network import Network
from .parts import Part, small_parts, uses_cones, whole

_LARGEST_MIXTURE = 16
_LARGEST_TENSOR = 4**12
_BATCH_ENTRIES = 2**21
_EXAMPLES = 400
_NEAR_BITS = 6


class _Examples(NamedTuple):
    """Strings with their classes and their weights in those, and each class's share of the shots.

    Where there are several classes, `class_of_key` takes the `nearest` bits of a string to its own.
    """

    bits: Array
    classes: Array
    weights: Array
    shares: Array = np.ones(1)
    nearest: Array | None = None
    class_of_key: Array = np.zeros(1, dtype=int)


class Chances:
    """Those of one preparation under a device's noise, kept for all its mitigations.

    Args:
        experiment: The preparation, with any mitigation.
        device: Whose known noise acts.
        light_cones: As in `Measured`.
        draws: Returns a distribution's string for each shot, shape (n, settings, shots).

    Attributes:
        by_cones: Whether the qubits are read a few at a time.
        parts: The sets of qubits that are read together.
        seconds: The predicted work at one noise scale.

    Raises:
        TooLargeError: A light cone is too large.
    """

    def __init__(
        self,
        experiment: Experiment,
        device: Device,
        light_cones: bool | None,
        draws: Callable[[Distribution], Array],
    ) -> None:
        self._experiment = experiment
        self._gibbs = experiment.gibbs
        self._draws = draws
        self.by_cones = uses_cones(self._gibbs.model, light_cones)
        self._wirings: dict[int, tuple[QuantumCircuit, Wiring]] = {}
        self._known_examples: dict[int, _Examples] = {}
        self._known_chances: dict[tuple[Hashable, ...], Array] = {}
        wirings = list(map(self._wiring, experiment.templates.by_scale[0]))
        self._noise = device.noise
        self.parts = list(small_parts(experiment)) if self.by_cones else [whole(experiment)]
        largest = max(wirings, key=len)
        self.seconds = sum(self._seconds(part, largest, len(wirings)) for part in self.parts)

    def without_noise(self) -> Self:
        """Return the same circuits on a perfect device."""
        ideal = copy.copy(self)
        ideal._noise = Noise(None)
        ideal._known_chances = {}
        return ideal

    def _wiring(self, circuit: QuantumCircuit) -> Wiring:
        # Circuits have no hash. Keeping each one keeps its id from being used again.
        if id(circuit) not in self._wirings:
            self._wirings[id(circuit)] = circuit, Wiring(circuit)
        return self._wirings[id(circuit)][1]

    def _network(self, cone: Cone, bits: Array, settings: Array, mix: bool = True) -> Network:
        places = cone.parameters
        angles = self._gibbs.angles(bits, self._experiment.bases[settings], places)
        # Most angles are the same in every setting, and their gates need no such axis.
        values = {
            place: angle[:, :1] if (angle == angle[:, :1]).all() else angle
            for place, angle in zip(places, angles, strict=True)
        }
        if not (mix and isinstance(self._gibbs, GibbsCircuit)):
            return Network(cone, self._noise, values)
        owners = {qubit: k for k, qubit in enumerate(self._experiment.templates.initial_qubits)}
        mixed = [qubit for qubit in cone.qubits if qubit in owners]
        _require_small(len(mixed) <= _LARGEST_MIXTURE, cone)
        chances = self._gibbs.distribution.marginal([owners[qubit] for qubit in mixed])
        return Network(cone, self._noise, values, (mixed, chances.reshape((2,) * len(mixed))))

    @property
    def _zeros(self) -> Array:
        return np.zeros((1, self._gibbs.model.num_qubits), dtype=np.uint8)

    @property
    def _is_listed(self) -> bool:
        return isinstance(self._gibbs.distribution, Table) and not self.by_cones

    def _seconds(self, part: Part, wiring: Wiring, circuits: int) -> float:
        cone = wiring.cone(part.qubits)
        network = self._network(cone, self._zeros, part.settings)
        work = network.work()
        _require_small(work.largest <= _LARGEST_TENSOR, cone)
        strings = 1
        if isinstance(self._gibbs, TypicalStates):
            listed = 2**self._gibbs.model.num_qubits if self._is_listed else None
            strings = listed or _EXAMPLES + 2 ** (len(part.qubits) + _NEAR_BITS - 1)
        entries = strings * (work.entries + 40 * len(cone.steps))
        contracting = costs.contraction_seconds(strings * work.products, entries, len(network))
        letters = len(part.qubits) + self._experiment.strings.weights[part.strings].sum() / 3
        drawing = costs.shot_seconds(self._experiment.shots * (len(part.settings) + 2), letters)
        return circuits * contracting + drawing

    def _keys(self, part: Part, nearest: Array) -> Array:
        """Return the number that each shot's string spells on these qubits."""
        assert self._gibbs.distribution is not None
        draws = self._draws(self._gibbs.distribution)
        keys = np.zeros((len(part.settings), draws.shape[2]), dtype=np.uint16)
        for qubit in nearest:
            keys = keys << 1 | draws[qubit, part.settings]
        return keys

    def _examples(self, part: Part) -> _Examples:
        model = self._gibbs.model
        if not isinstance(self._gibbs, TypicalStates):
            return _Examples(self._zeros, np.zeros(1, int), np.ones(1))
        distribution = self._gibbs.distribution
        if self._is_listed and isinstance(distribution, Table):
            chances = distribution.probabilities.ravel()
            likely = np.flatnonzero(chances > 1e-6 / len(chances))
            return _Examples(bit_rows(model.num_qubits)[likely], 0 * likely, chances[likely])

        graph = adjacency(coupled_edges(model), model.num_qubits)
        distances = csgraph.dijkstra(graph, indices=part.qubits, min_only=True)
        nearest = np.argsort(distances, kind="stable")[: min(len(part.qubits) + _NEAR_BITS, 14)]
        keys = self._keys(part, nearest)
        sizes = np.bincount(keys.ravel())
        takes = -(-sizes * _EXAMPLES // keys.size)
        classes = np.repeat(np.arange(len(sizes)), takes)
        within = ragged_arange(0 * takes, takes) * sizes[classes] // takes[classes]
        firsts = np.cumsum(sizes) - sizes
        chosen = np.argsort(keys.ravel(), kind="stable")[firsts[classes] + within]
        setting, shot = np.unravel_index(chosen, keys.shape)
        bits = self._draws(distribution)[:, part.settings[setting], shot].T
        numbers = np.cumsum(sizes > 0) - 1
        shares = sizes / keys.size
        if isinstance(distribution, Table):
            shares = distribution.marginal(nearest.tolist())
        shares = shares[np.flatnonzero(sizes)]
        return _Examples(bits, numbers[classes], 1 / takes[classes], shares, nearest, numbers)

    def _examples_of(self, number: int) -> _Examples:
        if number not in self._known_examples:
            self._known_examples[number] = self._examples(self.parts[number])
        return self._known_examples[number]

    def shares(self, number: int) -> Array:
        """Return each class's share of the strings, in one of the parts."""
        return self._examples_of(number).shares

    def classes(self, number: int) -> Array:
        """Return the class of each shot's string in a part, shape (settings, shots)."""
        part, examples = self.parts[number], self._examples_of(number)
        if examples.nearest is None:
            return np.broadcast_to(0, (len(part.settings), self._experiment.shots))
        return np.asarray(examples.class_of_key[self._keys(part, examples.nearest)])

    def by_string(self, circuit: QuantumCircuit, part: Part, bits: Array, mix: bool) -> Array:
        """Return the chances of each string, shape (strings, settings, outcomes)."""
        cone = self._wiring(circuit).cone(part.qubits)
        largest = self._network(cone, self._zeros, part.settings, mix).work().largest
        shape = len(part.settings), self._gibbs.num_frames, 2 ** len(part.qubits)
        chances = np.empty((len(bits), *shape[::2]))
        for rows in slices(len(bits), max(1, int(_BATCH_ENTRIES / largest))):
            own = self._network(cone, bits[rows], part.settings, mix).chances()
            own = np.broadcast_to(own, (len(own), shape[0] * shape[1], shape[2]))
            chances[rows] = own.reshape(-1, *shape).mean(axis=2)
        return chances

    def _of_mixture(self, circuits: Sequence[QuantumCircuit], number: int) -> Array:
        """Return those of a part in an even mixture of circuits, shape (settings, classes, ...)."""
        part = self.parts[number]
        examples = self._examples_of(number)
        key = id(circuits[0]), number
        if key not in self._known_chances:
            chances = np.zeros((len(examples.shares), len(part.settings), 2 ** len(part.qubits)))
            for circuit in circuits:
                own = self.by_string(circuit, part, examples.bits, mix=True)
                np.add.at(chances, examples.classes, examples.weights[:, None, None] * own)
            self._known_chances[key] = np.maximum(chances.swapaxes(0, 1), 0) / len(circuits)
        return self._known_chances[key]

    def by_scale(self, experiment: Experiment, number: int) -> list[Array]:
        """Return those of a part at each noise scale, shape (settings, classes, outcomes)."""
        return [self._of_mixture(circuits, number) for circuits in experiment.templates.by_scale]

    def prepared(self, experiment: Experiment) -> Iterator[int]:
        """Yield the number of each part once its chances are known, working ahead on all cores."""

        def prepare(number: int) -> int:
            self.by_scale(experiment, number)
            return number

        self._examples_of(0)  # This draws the strings that all parts share.
        return threaded_map(prepare, range(len(self.parts)), "light cones")

    def of_calibration(self, experiment: Experiment, part: Part) -> list[Array]:
        """Return those of a part in each calibration circuit, shape (1, outcomes)."""
        templates = experiment.templates
        chances = []
        for circuit, angles in zip(
            templates.calibration, templates.calibration_angles, strict=True
        ):
            key = id(circuit), angles.tobytes(), part.qubits.tobytes()
            if key not in self._known_chances:
                cone = self._wiring(circuit).cone(part.qubits)
                values = {place: angles[place] for place in cone.parameters}
                network = Network(cone, self._noise, values)
                self._known_chances[key] = np.maximum(network.chances()[0], 0)
            chances.append(self._known_chances[key])
        return chances


def _require_small(is_small: bool, cone: Cone) -> None:
    if not is_small:
        raise TooLargeError(
            f"a light cone holds {len(cone.qubits)} qubits, too many to simulate under noise",
            advice="use fewer layers or ancillas, a layout that needs no swaps, or a `sampler`",
        )
