"""One model on one device: where its circuits go, their compiled forms and their simulations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from ..._runtime import Array, progress, require_budget
from ...core import QBM, Request
from .experiment import Experiment
from .hardware import Device, place
from .preparation import (
    Cycle,
    Distribution,
    GivenCircuits,
    Preparation,
    bond_strengths,
    cooled,
    strongest_paths,
    tuned_bath,
)
from .simulation import Simulation
from .templates import compile_templates, mitigated

ADVICE = "take fewer shots, or use Plefka"
# Any cycle shows where a bath's gates lie, and what one kick costs.
_TRIAL_CYCLE = Cycle(gap=3.0, kicks=5, coupling=0.5)
# A two-qubit gate shrinks each of its spins by 4/3 of its error, and 3/4 of those are the model's.
_LOSS_PER_ERROR = 2


@dataclass
class Bench:
    """What all the ways of measuring a model share.

    Attributes:
        model: What to measure.
        request: Its observables.
        bases: The settings.
        shots: The shots in each.
        device: Where.
        light_cones: As in `Measured`.
        budget: The most predicted seconds for a simulation.
        rng: Seeds the transpiler, and draws the bit strings of simulated shots.
    """

    model: QBM
    request: Request
    bases: Array
    shots: int
    device: Device
    light_cones: bool | None
    budget: float
    rng: np.random.Generator
    _layout: list[int] = field(default_factory=list)
    _drawn: dict[Distribution, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._seed = int(self.rng.integers(2**31))

    def _place(
        self, bonds: Mapping[tuple[int, int], float], width: int, layout: Sequence[int] | None
    ) -> None:
        size = self.device.size
        if layout is None:
            layout = place(self.device, bonds, strongest_paths(bonds, width))
        elif len(layout) != width:
            owner = "model" if width == self.model.num_qubits else "preparation"
            raise ValueError(f"initial_layout has {len(layout)} qubits and the {owner} {width}")
        elif size is not None and max(layout) >= size:
            raise ValueError(
                f"initial_layout names qubit {max(layout)}, but the device has only {size}"
            )
        self._layout = list(layout)

    def place_model(self, layout: Sequence[int] | None) -> None:
        """Take a layout, or find one that puts the strongest bonds on good couplers."""
        self._place(bond_strengths(self.model), self.model.num_qubits, layout)

    def place_circuits(self, given: GivenCircuits, layout: Sequence[int] | None) -> None:
        """Take a layout, or find one that puts every gate on a good coupler, or else few swaps."""
        bonds = {}
        for circuit in given.circuits:
            for gate in circuit.get_instructions("cx"):
                first, second = sorted(circuit.find_bit(qubit).index for qubit in gate.qubits)
                bonds[first, second] = 1.0
        largest = max(given.templates(), key=lambda circuit: circuit.num_nonlocal_gates())
        self._place(bonds, largest.num_qubits, layout)
        if layout is None and not all(map(self._are_coupled, bonds)):
            routed = self.device.compile(largest, None, self._seed)
            self._layout = routed.layout.initial_index_layout(filter_ancillas=True)

    def placed_bath(self, layout: Sequence[int] | None, cycles: int | None) -> GivenCircuits:
        """Return the bath that suits the errors of the gates that it is placed on."""
        trial = cooled(self.model, _TRIAL_CYCLE, 1)
        self.place_circuits(trial, layout)
        compiled = self.device.compile(trial.circuits[0], self._layout, self._seed)
        error = self.device.circuit_error(compiled)
        loss = _LOSS_PER_ERROR * error / self.model.num_qubits / _TRIAL_CYCLE.kicks
        return tuned_bath(self.model, loss, (3 * self.shots) ** -0.5, cycles)

    def _are_coupled(self, bond: tuple[int, int]) -> bool:
        return self.device.are_coupled(*(self._layout[qubit] for qubit in bond))

    def couplers(self, may_swap: bool) -> dict[tuple[int, int], float]:
        """Return the error of a gate on each of the model's bonds that can have one."""
        return {
            (i, j): self.device.coupler_error(self._layout[i], self._layout[j])
            for i, j in bond_strengths(self.model)
            if may_swap or self._are_coupled((i, j))
        }

    def compiled(self, gibbs: Preparation) -> Callable[[str | None], Experiment]:
        """Transpile a preparation, and return its experiment as a function of the mitigation."""
        plain = compile_templates(gibbs, self.device, self._layout, self._seed)
        observables = dict(self.request.observables)
        name = self.device.backend.name

        @cache
        def experiment(mitigation: str | None) -> Experiment:
            templates = mitigated(plain, gibbs, self.device, mitigation, self._seed)
            return Experiment(
                gibbs, templates, self.bases, observables, mitigation, self.shots, name
            )

        return experiment

    def simulated(self, experiment: Experiment) -> Simulation:
        """Return the simulation of an experiment's preparation.

        Raises:
            TooLargeError: It would not fit in memory, or in the budget.
        """
        simulation = Simulation(experiment, self.device, self.light_cones, self._draws)
        job = f"measuring {self.model.num_qubits} qubits"
        require_budget(simulation.seconds, self.budget, job, ADVICE)
        return simulation

    def _draws(self, distribution: Distribution) -> Array:
        """Return the string of each shot, shape (n, settings, shots)."""
        if distribution not in self._drawn:
            draws = np.empty((self.model.num_qubits, len(self.bases), self.shots), np.uint8)
            for setting in progress(range(len(self.bases)), "drawing bit strings"):
                draws[:, setting] = distribution.sample(self.shots, self.rng).T
            self._drawn[distribution] = draws
        return self._drawn[distribution]
