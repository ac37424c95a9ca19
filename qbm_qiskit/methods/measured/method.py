"""The `Measured` method."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np
from qiskit.primitives import BackendSamplerV2
from qiskit.providers import BackendV2

from ..._runtime import Array, TooLargeError, checks, require_budget, require_memory
from ...core import QBM, BuiltInMethod, Estimate, require_model
from .analysis import GROUPS
from .device import Device, is_noise_model
from .plan import MeasurementPlan
from .preparation import GibbsCircuit, Trainer, require_trainable
from .settings import measurement_bases
from .simulation import Simulation, setting_seconds
from .templates import compile_templates

MAX_QUBITS = 2000
_MAX_LAYERS = 4
_STARTS = 4
_TRAINING_SECONDS = 12.0
_SIMULATION_SECONDS = 20.0
_SETTLED_GAIN = 3e-4


@dataclass(frozen=True)
class Measured(BuiltInMethod):
    """Expectations from real shots of a shallow Gibbs circuit.

    The circuit is trained on free energy alone. Its bias, and the device's, are unknown, so the
    estimate has a `standard_error` but no `error`. Up to 10 qubits, terms may have any length.
    `solve` raises `TooLargeError` if the model does not fit the device or cannot be simulated.

    Args:
        backend: A `BackendV2` or an Aer `NoiseModel`. The default is a simulated noisy device.
        shots: The shots in each measurement setting.
        seed: Seeds the training, the transpiler, the bit strings and a simulator's shots.
        initial_layout: The physical qubit for each qubit. The default is a line of good ones.
        mitigation: "readout" corrects each qubit's readout, "zne" also extrapolates the gate
            noise to zero, and None does neither.
        layers: The depth. The default weighs the circuit's bias against the device's noise.
        sampler: A `SamplerV2` to run the circuits on. They are transpiled for `backend`.
        draws: The most distinct bit strings that a sampler runs in each setting.
        light_cones: Whether a simulated device is run one edge at a time. The default does that
            beyond 10 qubits.
        budget: A simulation that is predicted to take more seconds than this is refused.
    """

    takes_long_terms: ClassVar[bool] = True
    backend: Any = None
    _: KW_ONLY
    shots: int = 20_000
    seed: int | None = 0
    initial_layout: Sequence[int] | None = None
    mitigation: str | None = "readout"
    layers: int | None = None
    sampler: Any = None
    draws: int = 1000
    light_cones: bool | None = None
    budget: float = 1800.0

    def __post_init__(self) -> None:
        if not (
            self.backend is None
            or isinstance(self.backend, BackendV2)
            or is_noise_model(self.backend)
        ):
            raise TypeError(
                f"backend must be a BackendV2 or an Aer NoiseModel, "
                f"not {type(self.backend).__name__}; a SamplerV2 goes in `sampler`"
            )
        if self.sampler is not None and not hasattr(self.sampler, "run"):
            raise TypeError(f"sampler must be a SamplerV2, not {type(self.sampler).__name__}")
        checks.integer("shots", self.shots, 10)
        checks.integer("draws", self.draws, GROUPS)
        checks.seed(self.seed)
        checks.choice("mitigation", self.mitigation, ("readout", "zne", None))
        checks.positive("budget", self.budget)
        if self.layers is not None:
            checks.integer("layers", self.layers)
        if self.initial_layout is not None:
            layout = tuple(checks.integer("initial_layout", qubit) for qubit in self.initial_layout)
            if len(set(layout)) < len(layout):
                raise ValueError(f"initial_layout names a qubit twice: {layout}")
            object.__setattr__(self, "initial_layout", layout)

    @property
    def name(self) -> str:
        return "measured"

    def cost(self, model: QBM) -> float:
        """Predict the seconds that `solve` takes on a simulated device."""
        _require_size(model)
        layers = 1 if self.layers is None else self.layers
        trainer = Trainer(model, rings=False)
        return trainer.cost(layers, _STARTS) + self._sampling_cost(trainer, layers)

    def _sampling_cost(self, trainer: Trainer, layers: int) -> float:
        settings = len(measurement_bases(trainer.model))
        scales = 3 if self.mitigation == "zne" else 1
        return scales * settings * setting_seconds(trainer, layers, self.shots, self.light_cones)

    def plan(self, model: QBM) -> MeasurementPlan:
        """Train, place and transpile, but run nothing.

        Args:
            model: What to measure.

        Returns:
            A plan, whose `pubs` go to a sampler and whose `analyze` takes the result.
        """
        require_model(model)
        return self._plan(
            model, self._device(model), np.random.default_rng(self.seed), simulated=False
        )

    def _device(self, model: QBM) -> Device:
        _require_size(model)
        backend = self.backend
        if backend is None and self.sampler is not None:
            # Qiskit's samplers show their backend as a property, IBM's as a function.
            backend = getattr(self.sampler, "backend", None)
            backend = backend() if callable(backend) else backend
            backend = backend or _sampler_noise(self.sampler)
        if self.initial_layout is not None and len(self.initial_layout) != model.num_qubits:
            raise ValueError(
                f"initial_layout has {len(self.initial_layout)} qubits "
                f"and the model {model.num_qubits}"
            )
        highest = max(self.initial_layout or [0])
        device = Device(backend, model.num_qubits)
        if device.is_bounded and highest >= device.backend.num_qubits:
            raise ValueError(
                f"initial_layout names qubit {highest}, "
                f"but the device has only {device.backend.num_qubits}"
            )
        return device

    def _plan(
        self, model: QBM, device: Device, rng: np.random.Generator, simulated: bool
    ) -> MeasurementPlan:
        trainer = Trainer(model, rings=False)
        bases = measurement_bases(model)
        if self.initial_layout is not None:
            layout = list(self.initial_layout)
        elif line := device.best_line(readout_weight=0.2 if self.mitigation else 2.0):
            layout = np.array(line)[np.argsort(np.concatenate(trainer.paths))].tolist()
        else:
            layout = None
        gibbs = self._train(
            trainer, device.entangler_error(layout), int(rng.integers(2**62)), simulated
        )
        templates = compile_templates(
            gibbs, device, layout, self.mitigation, int(rng.integers(2**31))
        )
        # Each jackknife group has to hold whole draws.
        draws = self.draws // GROUPS * GROUPS
        seed = int(rng.integers(2**62))
        return MeasurementPlan(
            gibbs, templates, bases, self.shots, draws, seed, device.backend.name
        )

    def _train(
        self, trainer: Trainer, gate_error: float, seed: int, simulated: bool
    ) -> GibbsCircuit:
        if self.layers is not None:
            return trainer.train(self.layers, _STARTS, seed)
        trained: list[GibbsCircuit] = []
        for gibbs in trainer.circuits(_STARTS, seed):
            gain = gibbs.log_partition - trained[-1].log_partition if trained else np.inf
            trained.append(gibbs)
            if gain < _SETTLED_GAIN * trainer.model.num_qubits or not self._can_deepen(
                trainer, gibbs.layers, simulated
            ):
                break
        # Each qubit meets two gates a layer, and each CZ in them shrinks it by 4/3 of its error.
        loss = 2 * (2 if trainer.symmetry.is_real else 3) * 4 / 3 * gate_error
        return _best_depth(trained, loss / 5 if self.mitigation == "zne" else loss)

    def _can_deepen(self, trainer: Trainer, layers: int, simulated: bool) -> bool:
        if layers == 0 or layers == _MAX_LAYERS:
            return layers == 0 and bool(trainer.layer)
        try:
            if trainer.cost(layers + 1, _STARTS) > _TRAINING_SECONDS:
                return False
            return not simulated or self._sampling_cost(trainer, layers + 1) < max(
                _SIMULATION_SECONDS, 2 * self._sampling_cost(trainer, 1)
            )
        except TooLargeError:
            return False

    def _solve(self, model: QBM) -> Estimate:
        device = self._device(model)
        rng = np.random.default_rng(self.seed)
        simulated = device.is_simulated and self.sampler is None
        job = f"measuring {model.num_qubits} qubits"
        advice = "take fewer shots, or use Plefka"
        if simulated:
            require_budget(self.cost(model), self.budget, job, advice)
        settings = len(measurement_bases(model))
        kept = min(model.num_qubits, 12) if simulated else model.num_qubits
        require_memory(settings * self.shots * (4.0 * kept + 30), job, advice)
        plan = self._plan(model, device, rng, simulated)
        if simulated:
            simulation = Simulation(plan, self.light_cones)
            require_budget(simulation.seconds, self.budget, job, advice)
            return simulation.run(device, rng)
        sampler = self.sampler
        if sampler is None:
            seeded = hasattr(device.backend.options, "seed_simulator")
            options = {"seed_simulator": int(rng.integers(2**31))} if seeded else {}
            sampler = BackendSamplerV2(backend=device.backend, options=options)
        return plan.analyze(sampler.run(plan.pubs).result())


def _sampler_noise(sampler: Any) -> Any:
    """Return the noise model inside one of Aer's samplers, or an empty one."""
    from qiskit_aer.noise import NoiseModel

    options = getattr(getattr(sampler, "options", None), "backend_options", {})
    return options.get("noise_model") or NoiseModel()


def _require_size(model: QBM) -> None:
    require_trainable(model)
    if model.num_qubits > MAX_QUBITS or len(model.edges) > 5 * MAX_QUBITS:
        raise TooLargeError(
            f"Measured is limited to {MAX_QUBITS} qubits and {5 * MAX_QUBITS} edges; "
            "use MeanField or Plefka"
        )


def _best_depth(trained: list[GibbsCircuit], loss_per_layer: float) -> GibbsCircuit:
    """Weigh each depth's bias, taking the deepest circuit for the truth, against its noise."""

    def values(gibbs: GibbsCircuit) -> Array:
        weight = 0.5 * np.sqrt(gibbs.magnetization.size / max(gibbs.correlations.size, 1))
        return np.append(gibbs.magnetization, weight * gibbs.correlations)

    truth = values(trained[-1])

    def predicted_error(gibbs: GibbsCircuit) -> float:
        noise = 1 - np.exp(-loss_per_layer * gibbs.layers)
        return float(
            np.sum((values(gibbs) - truth) ** 2 + (noise * truth) ** 2) + 1e-12 * gibbs.layers
        )

    return min(trained, key=predicted_error)
