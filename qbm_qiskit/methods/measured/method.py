"""The `Measured` method."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from qiskit import QuantumCircuit
from qiskit.providers import BackendV2

from ..._numerics import JACKKNIFE_GROUPS
from ..._runtime import (
    LONGEST_BUDGET,
    Refusal,
    TooLargeError,
    checks,
    costs,
    or_refusal,
    require_budget,
    require_memory,
)
from ...core import QBM, BuiltInMethod, ObservableLike, Request, Result, require_model
from ..auto import Auto
from ..exact import Exact
from .bench import ADVICE, Bench
from .choosing import Choice, Chooser
from .draws import choose_draws
from .hardware import Device, backend_of, default_backend, is_noise_model, noise_of
from .outlook import classical_solution
from .plan import MeasurementPlan
from .preparation import (
    STARTS,
    GivenCircuits,
    ShallowCircuits,
    TypicalExpansion,
    checked_circuits,
    free_trainer,
    in_plain_gates,
    require_trainable,
)
from .schedule import Schedule
from .settings import measurement_bases
from .simulation import require_readable, uses_cones

MAX_QUBITS = 2000
# The classical solution aims at this share of one setting's shot noise.
_SHARE_OF_NOISE = 0.2
# A run on a real device waits no longer than this for its rehearsal.
_REHEARSAL_SECONDS = 60.0


@dataclass(frozen=True)
class Measured(BuiltInMethod):
    """Expectations from real shots of circuits that prepare the thermal state.

    `error` is the shot noise together with the bias of the circuits and of the device, which a
    classical solution reveals. Without one it is None. The noise alone is in `standard_error`.
    `solve` raises `TooLargeError` if the model does not fit the device or cannot be simulated.

    Args:
        backend: A `BackendV2` or an Aer `NoiseModel`. The default is a simulated noisy device.
        shots: The shots in each measurement setting.
        seed: Seeds the training, the transpiler, the bit strings and a simulator's shots.
        initial_layout: The physical qubit for each qubit, and then for each ancilla. The default
            puts the gates on good couplers.
        preparation: "typical" for typical states, which are best when hot, "unitary" for one
            trained unitary, or "bath" for cooling by qubits that are reset. Or your own circuit,
            whose first qubits hold the state, or a list of circuits to mix evenly. The default is
            the better of the first two, or the unitary if `layers` is given.
        mitigation: "readout" corrects each qubit's readout. "rescale" also divides out what the
            gates of typical states lose, and "zne" extrapolates any gates' noise to zero. None does
            nothing, and "auto" takes the one with the smallest predicted error.
        layers: The depth of the unitary, the cycles of the bath, or with "typical" 0 or 1. The
            default weighs the circuit's bias against the device's noise.
        sampler: A `SamplerV2` to run the circuits on. They are transpiled for `backend`, or else
            for the sampler's own.
        draws: The most distinct bit strings that a sampler runs in each setting. The default is as
            many as keep their noise below the shot noise.
        light_cones: Whether a simulated device is read one edge at a time. The default does that
            beyond 10 qubits.
        budget: A simulation that is predicted to take more seconds than this is refused.
        classical_budget: The predicted seconds that `Auto` gets for the classical solution, or 0
            for none.
    """

    name = "measured"
    takes_long_terms: ClassVar[bool] = True
    backend: Any = None
    _: KW_ONLY
    shots: int = 20_000
    seed: int | None = 0
    initial_layout: Sequence[int] | None = None
    preparation: str | QuantumCircuit | Sequence[QuantumCircuit] | None = None
    mitigation: str | None = "auto"
    layers: int | None = None
    sampler: Any = None
    draws: int | None = None
    light_cones: bool | None = None
    budget: float = LONGEST_BUDGET
    classical_budget: float = 20.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (
            self.backend is None
            or isinstance(self.backend, BackendV2)
            or is_noise_model(self.backend)
        ):
            raise TypeError(
                f"backend must be a BackendV2 or an Aer NoiseModel, "
                f"not {type(self.backend).__name__}; a SamplerV2 goes in `sampler`"
            )
        if isinstance(self.sampler, BackendV2) or not (
            self.sampler is None or hasattr(self.sampler, "run")
        ):
            raise TypeError(f"sampler must be a SamplerV2, not {type(self.sampler).__name__}")
        checks.integer("shots", self.shots, 10)
        if self.draws is not None:
            checks.integer("draws", self.draws, JACKKNIFE_GROUPS)
        if self.classical_budget != 0:
            checks.positive("classical_budget", self.classical_budget)
        if self.preparation is None or isinstance(self.preparation, str):
            checks.choice("preparation", self.preparation, (None, "typical", "unitary", "bath"))
        else:
            object.__setattr__(self, "preparation", checked_circuits(self.preparation))
            if self.layers is not None:
                raise ValueError("`layers` does not apply to your own circuits")
        checks.choice("mitigation", self.mitigation, ("auto", "readout", "rescale", "zne", None))
        if self.layers is not None:
            checks.integer("layers", self.layers)
        if self.preparation == "typical" and self.layers not in (None, 0, 1):
            raise ValueError(f"typical states have 0 or 1 layers, not {self.layers}")
        if self.mitigation == "rescale" and self._kind != "typical":
            raise ValueError('mitigation="rescale" needs preparation="typical"')
        if self.initial_layout is not None:
            layout = tuple(checks.integer("initial_layout", qubit) for qubit in self.initial_layout)
            if len(set(layout)) < len(layout):
                raise ValueError(f"initial_layout names a qubit twice: {layout}")
            object.__setattr__(self, "initial_layout", layout)

    @property
    def _kind(self) -> str | None:
        """The preparation that the options name or imply."""
        if self.preparation is not None:
            return self.preparation if isinstance(self.preparation, str) else "circuits"
        if self.mitigation == "rescale":
            return "typical"
        return None if self.layers is None else "unitary"

    @property
    def _circuits(self) -> tuple[QuantumCircuit, ...]:
        return self.preparation if isinstance(self.preparation, tuple) else ()

    def _width(self, model: QBM) -> int:
        """Return the number of qubits with the ancillas, or refuse the model."""
        require_measurable(model, is_shallow=self._kind not in ("bath", "circuits"))
        n = model.num_qubits
        widths = [circuit.num_qubits for circuit in self._circuits]
        if min(widths, default=n) < n:
            raise ValueError(f"the preparation has {min(widths)} qubits and the model {n}")
        return max(widths, default=2 * n if self._kind == "bath" else n)

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes on a simulated device, for shallow circuits."""
        self._width(model)
        exact = or_refusal(Exact().cost, model)
        seconds = min(np.inf if isinstance(exact, Refusal) else exact, self.classical_budget / 2)
        if self._kind in (None, "typical"):
            expansion = or_refusal(TypicalExpansion, model, self.seed)
            if isinstance(expansion, TypicalExpansion):
                seconds += expansion.seconds
            elif self._kind == "typical":
                raise expansion
        if self._kind in (None, "unitary"):
            seconds += free_trainer(model).cost(1 if self.layers is None else self.layers, STARTS)
        settings = len(measurement_bases(model, Request.read(None, model.num_qubits)))
        readings = len(model.edges) + 1 if uses_cones(model, self.light_cones) else 1
        letters = model.layout.strings.weights.sum() / readings / 3
        drawing = costs.shot_seconds((settings + 2) * self.shots, letters)
        return seconds + readings * (0.03 + drawing)

    def plan(
        self, model: QBM, observables: Mapping[Any, ObservableLike] | None = None
    ) -> MeasurementPlan:
        """Choose, place and transpile the circuits, but run nothing.

        Args:
            model: What to measure.
            observables: As for `qq.solve`.

        Returns:
            A plan, whose `jobs` go to a sampler and whose `analyze` takes the results.
        """
        require_model(model)
        wanted = Request.read(observables, model.num_qubits)
        return self._plan(model, wanted, self._device(model), np.random.default_rng(self.seed))

    def _device(self, model: QBM) -> Device:
        width = self._width(model)
        size = max(width, 1 + max(self.initial_layout or [0]))
        if self.sampler is None:
            device = Device(self.backend or default_backend(size))
        else:
            device = Device(self.backend or backend_of(self.sampler), noise_of(self.sampler))
        self._require_fit(model, width, device)
        return device

    def _require_fit(self, model: QBM, width: int, device: Device) -> None:
        """Refuse a small device or a wrong layout, before anything is solved."""
        device.live_qubits(width)
        layout = self.initial_layout
        if layout is not None and len(layout) != width:
            owner = "model" if width == model.num_qubits else "preparation"
            raise ValueError(f"initial_layout has {len(layout)} qubits and the {owner} {width}")
        if layout is not None and device.size is not None and max(layout) >= device.size:
            raise ValueError(
                f"initial_layout names qubit {max(layout)}, but the device has only {device.size}"
            )

    def _choice(
        self, model: QBM, request: Request, device: Device, budget: float, rng: np.random.Generator
    ) -> Choice:
        """Return the way to measure that has the smallest predicted error."""
        bases = measurement_bases(model, request)
        size = len(bases) * self.shots * (4.0 * model.num_qubits + 100)
        require_memory(size, f"measuring {model.num_qubits} qubits", ADVICE)
        seed = int(rng.integers(2**62))
        bench = Bench(
            model,
            request,
            bases,
            self.shots,
            device,
            self.initial_layout,
            self.light_cones,
            budget,
            rng,
        )
        given = None
        if self._circuits:
            given = GivenCircuits(model, list(map(in_plain_gates, self._circuits)))
            bench.place_circuits(given)
        elif self._kind == "bath":
            given = bench.placed_bath(self.layers)
        truth = None
        if self.classical_budget:
            tolerance = _SHARE_OF_NOISE / self.shots**0.5
            solver = Auto(tolerance=tolerance, budget=self.classical_budget, seed=self.seed)
            truth = classical_solution(model, request, solver)
        chooser = Chooser(model, request, truth, self.mitigation, bench)
        if given is not None:
            return chooser.for_given(given)
        couplers = partial(bench.couplers, may_swap=None not in (self.initial_layout, self.layers))
        return chooser.among_shallow(
            ShallowCircuits(model, couplers, self._kind, self.layers, seed)
        )

    def _plan(
        self, model: QBM, request: Request, device: Device, rng: np.random.Generator
    ) -> MeasurementPlan:
        budget = min(self.budget, _REHEARSAL_SECONDS)
        experiment, simulation, _, distance = self._choice(model, request, device, budget, rng)
        pilot = None
        if not isinstance(simulation, Refusal):
            pilot = partial(simulation.products_by_string, experiment)
        draws = choose_draws(experiment, self.draws, pilot, rng)
        if distance is not None:
            experiment = replace(experiment, predicted_error=distance.of_terms(draws.noise_factor))
        return MeasurementPlan(experiment, Schedule.of(experiment, draws, device.limits, rng))

    def result(self, model: QBM, request: Request) -> Result:
        device = self._device(model)
        rng = np.random.default_rng(self.seed)
        if self.sampler is not None or not device.is_simulated:
            plan = self._plan(model, request, device, rng)
            return plan.result(self.sampler or device.backend, (), int(rng.integers(2**62)))
        job = f"measuring {model.num_qubits} qubits"
        require_budget(self.cost(model), self.budget, job, ADVICE)
        if uses_cones(model, self.light_cones):
            require_readable(max([model.locality, *request.strings.weights]))
        experiment, simulation, *_ = self._choice(model, request, device, self.budget, rng)
        if isinstance(simulation, Refusal):
            raise simulation
        return simulation.run(experiment, rng)


def require_measurable(model: QBM, is_shallow: bool = True) -> None:
    """Refuse a model that is too large for circuits, or for finding shallow ones."""
    if is_shallow:
        require_trainable(model)
    if model.num_qubits > MAX_QUBITS or len(model.edges) > 5 * MAX_QUBITS:
        raise TooLargeError(
            f"Measured is limited to {MAX_QUBITS} qubits and {5 * MAX_QUBITS} edges",
            advice="use MeanField or Plefka",
        )
