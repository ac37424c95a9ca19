"""One model on one device: where its circuits go, their compiled forms and their simulations."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import pairwise

import numpy as np

from ..._runtime import Array, require_budget, threaded_map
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
from .simulation import Chances, Simulation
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
        layout: As `initial_layout` in `Measured`.
        light_cones: As in `Measured`.
        budget: The most predicted seconds for a simulation.
        rng: Seeds the transpiler, and draws the bit strings of simulated shots.
    """

    model: QBM
    request: Request
    bases: Array
    shots: int
    device: Device
    layout: Sequence[int] | None
    light_cones: bool | None
    budget: float
    rng: np.random.Generator
    _layouts: dict[str, list[int]] = field(default_factory=dict)
    _drawn: dict[Distribution, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._seed = int(self.rng.integers(2**31))

    def _placed(self, bonds: Mapping[tuple[int, int], float], width: int) -> list[int]:
        """Return the given layout, or one that puts the strongest bonds on good couplers."""
        return list(self.layout or place(self.device, bonds, strongest_paths(bonds, width)))

    def couplers(self, kind: str, may_swap: bool) -> dict[tuple[int, int], float]:
        """Place a kind of shallow circuit, and return the error of each bond that has a coupler."""
        n = self.model.num_qubits
        bonds = bond_strengths(self.model)
        wanted = bonds
        if kind == "unitary":
            # Its gates lie along paths, which a layout for the whole graph may break.
            links = (link for path in strongest_paths(bonds, n) for link in pairwise(path))
            on_paths = set(map(frozenset, links))
            wanted = {bond: size for bond, size in bonds.items() if frozenset(bond) in on_paths}
        is_known = len(wanted) == len(bonds) and "typical" in self._layouts
        layout = self._layouts["typical"] if is_known else self._placed(wanted, n)
        self._layouts[kind] = layout
        return {
            (i, j): self.device.coupler_error(layout[i], layout[j])
            for i, j in bonds
            if may_swap or self.device.are_coupled(layout[i], layout[j])
        }

    def place_circuits(self, given: GivenCircuits) -> None:
        """Put every gate on a good coupler, or else let Qiskit find a layout with few swaps."""
        bonds = {}
        for circuit in given.circuits:
            for gate in circuit.get_instructions("cx"):
                first, second = sorted(circuit.find_bit(qubit).index for qubit in gate.qubits)
                bonds[first, second] = 1.0
        largest = max(given.templates(), key=lambda circuit: circuit.num_nonlocal_gates())
        layout = self._placed(bonds, largest.num_qubits)
        fits = all(self.device.are_coupled(layout[i], layout[j]) for i, j in bonds)
        if self.layout is None and not fits:
            routed = self.device.compile(largest, None, self._seed)
            layout = routed.layout.initial_index_layout(filter_ancillas=True)
        self._layouts[given.kind] = layout

    def placed_bath(self, cycles: int | None) -> GivenCircuits:
        """Return the bath that suits the errors of the gates that it is placed on."""
        trial = cooled(self.model, _TRIAL_CYCLE, 1)
        self.place_circuits(trial)
        compiled = self.device.compile(trial.circuits[0], self._layouts[trial.kind], self._seed)
        error = self.device.circuit_error(compiled)
        loss = _LOSS_PER_ERROR * error / self.model.num_qubits / _TRIAL_CYCLE.kicks
        return tuned_bath(self.model, loss, (3 * self.shots) ** -0.5, cycles)

    def compiled(self, gibbs: Preparation) -> Callable[[str | None], Experiment]:
        """Transpile a preparation, and return its experiment as a function of the mitigation."""
        plain = compile_templates(gibbs, self.device, self._layouts[gibbs.kind], self._seed)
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
        chances = Chances(experiment, self.device, self.light_cones, self._draws)
        job = f"measuring {self.model.num_qubits} qubits"
        require_budget(chances.seconds, self.budget, job, ADVICE)
        return Simulation(chances)

    def _draws(self, distribution: Distribution) -> Array:
        """Return the string of each shot, shape (n, settings, shots)."""
        if distribution not in self._drawn:
            draws = np.empty((self.model.num_qubits, len(self.bases), self.shots), np.uint8)
            sample = partial(distribution.sample, self.shots)
            drawn = threaded_map(sample, self.rng.spawn(len(self.bases)), "drawing bit strings")
            for setting, bits in enumerate(drawn):
                draws[:, setting] = bits.T
            self._drawn[distribution] = draws
        return self._drawn[distribution]
