"""The `Measured` method."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from qiskit.providers import BackendV2

from ..._numerics import JACKKNIFE_GROUPS
from ..._runtime import (
    LONGEST_BUDGET,
    TooLargeError,
    UnsupportedError,
    checks,
    costs,
    or_refusal,
    require_budget,
    require_memory,
)
from ...core import QBM, BuiltInMethod, ObservableLike, Request, Result, require_model
from .choosing import STARTS, Chooser
from .experiment import Experiment
from .hardware import Device, backend_of, default_backend, is_noise_model, place
from .noise_forecast import NoiseForecast
from .plan import MeasurementPlan
from .preparation import (
    Trainer,
    TypicalExpansion,
    bond_strengths,
    require_trainable,
    strongest_paths,
)
from .schedule import Schedule
from .settings import measurement_bases
from .simulation import Simulation, uses_cones
from .templates import compile_templates

MAX_QUBITS = 2000
_ADVICE = "take fewer shots, or use Plefka"


@dataclass(frozen=True)
class Measured(BuiltInMethod):
    """Expectations from real shots of shallow circuits that prepare the thermal state.

    The bias of the circuits and of the device is unknown, so the estimate has a `standard_error`
    but no `error`. Up to 10 qubits, terms may have any length. `solve` raises `TooLargeError` if
    the model does not fit the device or cannot be simulated.

    Args:
        backend: A `BackendV2` or an Aer `NoiseModel`. The default is a simulated noisy device.
        shots: The shots in each measurement setting.
        seed: Seeds the training, the transpiler, the bit strings and a simulator's shots.
        initial_layout: The physical qubit for each qubit. The default puts the model's graph on
            good couplers.
        preparation: "typical" for typical states, which are best when hot, or "unitary" for one
            trained unitary. The default has the smaller predicted error, unless `layers` is given.
        mitigation: "readout" corrects each qubit's readout. "rescale" also divides out what the
            gates of typical states lose, and "zne" extrapolates any gates' noise to zero. None does
            nothing, and "auto" takes the one with the smallest predicted error.
        layers: The depth of the unitary, or with "typical" 0 or 1. The default weighs the circuit's
            bias against the device's noise.
        sampler: A `SamplerV2` to run the circuits on. They are transpiled for `backend`, or else
            for the sampler's own.
        draws: The most distinct bit strings that a sampler runs in each setting.
        light_cones: Whether a simulated device is read one edge at a time. The default does that
            beyond 10 qubits.
        budget: A simulation that is predicted to take more seconds than this is refused.
    """

    name = "measured"
    takes_long_terms: ClassVar[bool] = True
    backend: Any = None
    _: KW_ONLY
    shots: int = 20_000
    seed: int | None = 0
    initial_layout: Sequence[int] | None = None
    preparation: str | None = None
    mitigation: str | None = "auto"
    layers: int | None = None
    sampler: Any = None
    draws: int = 1000
    light_cones: bool | None = None
    budget: float = LONGEST_BUDGET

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
        checks.integer("draws", self.draws, JACKKNIFE_GROUPS)
        checks.choice("preparation", self.preparation, (None, "typical", "unitary"))
        checks.choice("mitigation", self.mitigation, ("auto", "readout", "rescale", "zne", None))
        if self.layers is not None:
            checks.integer("layers", self.layers)
        if self.preparation == "typical" and self.layers not in (None, 0, 1):
            raise ValueError(f"typical states have 0 or 1 layers, not {self.layers}")
        if self.mitigation == "rescale" and self._preparation == "unitary":
            raise ValueError('mitigation="rescale" needs preparation="typical"')
        if self.initial_layout is not None:
            layout = tuple(checks.integer("initial_layout", qubit) for qubit in self.initial_layout)
            if len(set(layout)) < len(layout):
                raise ValueError(f"initial_layout names a qubit twice: {layout}")
            object.__setattr__(self, "initial_layout", layout)

    @property
    def _preparation(self) -> str | None:
        """The preparation that the options name or imply."""
        if self.preparation is None and self.mitigation == "rescale":
            return "typical"
        return self.preparation or (None if self.layers is None else "unitary")

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes on a simulated device."""
        require_measurable(model)
        seconds = 0.0
        if self._preparation != "unitary":
            expansion = or_refusal(TypicalExpansion, model, self.seed)
            if isinstance(expansion, TypicalExpansion):
                seconds += expansion.seconds
            elif self._preparation == "typical":
                raise expansion
        if self._preparation != "typical":
            seconds += Trainer(model, rings=False).cost(
                1 if self.layers is None else self.layers, STARTS
            )
        settings = len(measurement_bases(model, Request.read(None, model.num_qubits)))
        readings = len(model.edges) + 1 if uses_cones(model, self.light_cones) else 1
        letters = model.layout.strings.weights.sum() / readings / 3
        return seconds + readings * (0.1 + costs.shot_seconds((settings + 2) * self.shots, letters))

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
        require_measurable(model)
        if self.backend is not None:
            return Device(self.backend)
        if self.sampler is not None:
            return Device(backend_of(self.sampler))
        return Device(default_backend(max(model.num_qubits, 1 + max(self.initial_layout or [0]))))

    def _layout(self, model: QBM, device: Device) -> list[int]:
        if self.initial_layout is None:
            return place(device, bond_strengths(model), strongest_paths(model))
        if len(self.initial_layout) != model.num_qubits:
            raise ValueError(
                f"initial_layout has {len(self.initial_layout)} qubits "
                f"and the model {model.num_qubits}"
            )
        if device.size is not None and max(self.initial_layout) >= device.size:
            raise ValueError(
                f"initial_layout names qubit {max(self.initial_layout)}, "
                f"but the device has only {device.size}"
            )
        return list(self.initial_layout)

    def _experiments(
        self, model: QBM, request: Request, device: Device, rng: np.random.Generator
    ) -> Iterator[Experiment]:
        """Yield the ways to measure, with the smallest predicted error first."""
        bases = measurement_bases(model, request)
        size = len(bases) * self.shots * (4.0 * model.num_qubits + 100)
        require_memory(size, f"measuring {model.num_qubits} qubits", _ADVICE)
        layout = self._layout(model, device)
        chooser = Chooser(
            model,
            NoiseForecast(device, layout, self.shots, len(bases)),
            self._preparation,
            self.layers,
            self.mitigation,
            may_swap=self.initial_layout is not None and self.layers is not None,
            seed=int(rng.integers(2**62)),
        )
        seed = int(rng.integers(2**31))
        for gibbs, mitigation, _, error, is_guess in chooser.ranked():
            try:
                templates = compile_templates(gibbs, device, layout, mitigation, seed)
            except UnsupportedError:
                # Not every vendor's gates can be folded.
                if mitigation == "zne" != self.mitigation:
                    continue
                raise
            predicted = None if is_guess or not np.isfinite(error) else error
            name = device.backend.name
            yield Experiment(
                gibbs,
                templates,
                bases,
                dict(request.observables),
                mitigation,
                self.shots,
                name,
                predicted,
            )

    def _plan(
        self, model: QBM, request: Request, device: Device, rng: np.random.Generator
    ) -> MeasurementPlan:
        experiment = next(self._experiments(model, request, device, rng))
        return MeasurementPlan(experiment, Schedule.of(experiment, self.draws, device.limits, rng))

    def result(self, model: QBM, request: Request) -> Result:
        device = self._device(model)
        rng = np.random.default_rng(self.seed)
        if self.sampler is not None or not device.is_simulated:
            plan = self._plan(model, request, device, rng)
            return plan.result(self.sampler or device.backend, (), int(rng.integers(2**62)))
        job = f"measuring {model.num_qubits} qubits"
        require_budget(self.cost(model), self.budget, job, _ADVICE)
        refusals = []
        for experiment in self._experiments(model, request, device, rng):
            try:
                simulation = Simulation(experiment, device, self.light_cones, rng)
                require_budget(simulation.seconds, self.budget, job, _ADVICE)
            except TooLargeError as error:
                refusals.append(error)
            else:
                return simulation.run()
        raise refusals[0]


def require_measurable(model: QBM) -> None:
    """Refuse a model that is too large for shallow circuits."""
    require_trainable(model)
    if model.num_qubits > MAX_QUBITS or len(model.edges) > 5 * MAX_QUBITS:
        raise TooLargeError(
            f"Measured is limited to {MAX_QUBITS} qubits and {5 * MAX_QUBITS} edges",
            advice="use MeanField or Plefka",
        )
