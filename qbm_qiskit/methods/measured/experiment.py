"""What is to be measured and how, and the estimate that its readings give."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..._numerics import jackknife_error
from ..._runtime import Array
from ...core import (
    AXES,
    Estimate,
    Observables,
    PauliStrings,
    Shots,
    estimate_at,
    moment_rows,
    with_observables,
)
from ...files import stored_as
from .analysis import Analysis, Reading
from .preparation import Preparation
from .settings import wanted_strings
from .templates import Templates, measured_qubits

_LARGE_ERROR = 0.05
_PREPARATIONS = {"typical": "typical states", "unitary": "one unitary"}


@stored_as("experiment")
@dataclass(frozen=True, eq=False)
class Experiment:
    """A measurement, whether it is then simulated or sent to a sampler.

    Attributes:
        gibbs: The preparation of the thermal state.
        templates: Its transpiled forms.
        bases: The axis of each qubit in each setting, as 0, 1, 2, shape (settings, n).
        observables: What to measure beyond the model's own terms.
        mitigation: As in `Measured`.
        shots: The shots that were asked for in each setting.
        backend_name: What the circuits were transpiled for.
        predicted_error: The RMS error that m and the correlations should have, if it is known.
    """

    gibbs: Preparation
    templates: Templates
    bases: Array
    observables: Observables
    mitigation: str | None
    shots: int
    backend_name: str
    predicted_error: float | None

    @cached_property
    def strings(self) -> PauliStrings:
        """The model's strings, and then the other ones in the observables."""
        return wanted_strings(self.gibbs.model, self.observables)[0]

    @property
    def two_qubit_gates(self) -> int:
        """How many one circuit has, before any folding."""
        return int(self.templates.circuits[0].num_nonlocal_gates())

    def describe(self) -> str:
        """Say what was chosen."""
        layers = self.gibbs.layers
        error = self.predicted_error
        forecast = (
            "the circuit's bias is unknown" if error is None else f"predicted error {error:.1e}"
        )
        return (
            f"{_PREPARATIONS[self.gibbs.kind]}, {layers} layer{'s' * (layers != 1)}, "
            f"{self.two_qubit_gates} two-qubit gates, mitigation {self.mitigation}; {forecast}"
        )

    def from_joint_shots(self, reading: Reading, fair_shots: Array) -> Estimate:
        """Analyse shots of all qubits, of which the unweighted `fair_shots` are kept."""
        analysis = Analysis(reading, self.mitigation == "rescale")
        powers = [analysis.order_powers(order) for order in self.observables.orders.values()]
        letters = np.array(list(AXES))[self.bases]
        letters = np.broadcast_to(letters[:, None], fair_shots.shape)
        raw = Shots(fair_shots, letters, analysis.gain[0], analysis.shift[0])
        estimate = self._estimate(analysis.string_means(self.strings), powers)
        details = (
            raw._asdict() if reading.calibration else {"outcomes": fair_shots, "bases": letters}
        )
        return replace(estimate, shots=raw, details=estimate.details | details)

    def from_parts(self, parts: Iterable[tuple[Array, Reading]]) -> Estimate:
        """Analyse readings of few qubits, each with the places of the `strings` that it serves."""
        places = []
        rows = []
        for own, reading in parts:
            analysis = Analysis(reading, self.mitigation == "rescale")
            places.append(own)
            rows.append(analysis.string_means(self.strings.select(own)))
        means = np.concatenate(rows, axis=1)[:, np.argsort(np.concatenate(places))]
        powers = np.full((len(self.observables.orders), len(means), 4), np.nan)
        for own_powers, order in zip(powers, self.observables.orders.values(), strict=True):
            own_powers[:, 0] = means[:, : order.fields.size] @ order.fields.ravel()
        return self._estimate(means, list(powers))

    def _estimate(self, rows: Array, powers: list[Array]) -> Estimate:
        gibbs = self.gibbs
        model = gibbs.model
        means = rows[:, : len(model.layout)]
        energies = np.array([model.energy(*model.layout.split(row)) for row in means])
        known = gibbs.thermodynamics(-model.beta * energies)
        given = {"log_partition": known.log_partition, "entropy": known.entropy}
        scalars = {name: own for name, own in given.items() if own is not None}
        estimate = estimate_at(
            model,
            means[0],
            jackknife_error(means),
            **{name: own[0] for name, own in scalars.items()},
            other_errors={
                **{
                    name: math.hypot(jackknife_error(own), known.error)
                    for name, own in scalars.items()
                },
                "energy": float(jackknife_error(energies)),
                "noiseless_magnetization": gibbs.magnetization_noise,
            },
            log_partition_is_bound=gibbs.bounds_log_partition,
            noiseless_magnetization=gibbs.magnetization,
            notes=tuple(self._notes(given.keys() - scalars)),
            method="measured",
            details=self._details(),
        )
        # The bias of the circuit and of the device is unknown, so these errors are noise alone.
        estimate = replace(estimate, error=None, standard_error=estimate.error)
        return self._with_observables(estimate, rows, powers)

    def _notes(self, withheld: set[str]) -> Iterator[str]:
        yield self.describe()
        if self.predicted_error is not None and self.predicted_error > _LARGE_ERROR:
            yield "the predicted error is far above the standard errors, so the values are biased"
        if withheld:
            names = " and the ".join(sorted(withheld)).replace("_", " ")
            yield f"typical states are too rough here to give the {names}"
        if not self.gibbs.bounds_log_partition and "log_partition" not in withheld:
            yield "with typical states the log partition is computed classically, and is no bound"

    def _with_observables(self, estimate: Estimate, rows: Array, powers: list[Array]) -> Estimate:
        wanted = self.observables
        values = wanted.values(rows[:, wanted_strings(self.gibbs.model, wanted)[1]])
        moments = [
            moment_rows(own, np.nan, free_square)
            for own, free_square in zip(powers, wanted.free_squares, strict=True)
        ]
        return with_observables(
            estimate,
            wanted.by_name(values[0], [own[0] for own in moments]),
            wanted.by_name(jackknife_error(values), map(jackknife_error, moments)),
        )

    def _details(self) -> dict[str, Any]:
        gibbs = self.gibbs
        return {
            "backend": self.backend_name,
            "qubits": measured_qubits(self.templates.circuits[0]),
            "preparation": gibbs.kind,
            "layers": gibbs.layers,
            "mitigation": self.mitigation,
            "two_qubit_gates": self.two_qubit_gates,
            "settings": len(self.bases),
            "shots": self.shots,
            "predicted_error": self.predicted_error,
            "noiseless_magnetization": gibbs.magnetization,
            "noiseless_log_partition": gibbs.log_partition,
            "log_partition_is_bound": gibbs.bounds_log_partition,
        }
