"""What is to be measured and how, and the result that its readings give."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..._runtime import Array
from ...core import (
    AXES,
    ENERGY,
    ENTROPY,
    PSI,
    Estimate,
    Observable,
    PauliStrings,
    Request,
    Result,
    Shots,
    Values,
    moment_rows,
)
from ...files import stored_as
from .analysis import Analysis, Reading
from .preparation import Preparation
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
    observables: dict[Any, Observable]
    mitigation: str | None
    shots: int
    backend_name: str
    predicted_error: float | None

    @cached_property
    def request(self) -> Request:
        """What the observables need."""
        return Request.read(self.observables, self.gibbs.model.num_qubits)

    @cached_property
    def strings(self) -> PauliStrings:
        """The model's strings, and then the other ones in the observables."""
        layout = self.gibbs.model.layout
        return layout.strings.followed_by(self.request.beside(layout)[0])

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

    def from_joint_shots(self, reading: Reading, fair_shots: Array) -> Result:
        """Analyse shots of all qubits, of which the unweighted `fair_shots` are kept."""
        analysis = Analysis(reading, self.mitigation == "rescale")
        powers = [analysis.order_powers(order) for order in self.request.orders]
        letters = np.array(list(AXES))[self.bases]
        letters = np.broadcast_to(letters[:, None], fair_shots.shape)
        raw = Shots(fair_shots, letters, analysis.gain[0], analysis.shift[0])
        return self._result(analysis.string_means(self.strings), powers, raw)

    def from_parts(self, parts: Iterable[tuple[Array, Reading]]) -> Result:
        """Analyse readings of few qubits, each with the places of the `strings` that it serves."""
        places = []
        rows = []
        for own, reading in parts:
            analysis = Analysis(reading, self.mitigation == "rescale")
            places.append(own)
            rows.append(analysis.string_means(self.strings.select(own)))
        means = np.concatenate(rows, axis=1)[:, np.argsort(np.concatenate(places))]
        powers = np.full((len(self.request.orders), len(means), 4), np.nan)
        for own_powers, order in zip(powers, self.request.orders, strict=True):
            own_powers[:, 0] = means[:, : order.fields.size] @ order.fields.ravel()
        return self._result(means, list(powers), None)

    def estimate(self, result: Result) -> Estimate:
        """Return the public view of one of its results."""
        return result.estimate(self.request, method="measured")

    def _result(self, rows: Array, powers: list[Array], shots: Shots | None) -> Result:
        gibbs = self.gibbs
        model = gibbs.model
        means = rows[:, : len(model.layout)]
        energies = model.mean_terms(means)
        known = gibbs.thermodynamics(model.offset - model.beta * energies)
        scalars = np.full((len(rows), 4), np.nan)
        scalars[:, ENERGY] = energies
        if known.log_partition is not None:
            scalars[:, PSI] = known.log_partition - model.offset
        if known.entropy is not None:
            scalars[:, ENTROPY] = known.entropy
        by_row = np.reshape(powers, (len(powers), len(rows), 4)).swapaxes(0, 1)
        moments = moment_rows(by_row, np.nan, self.request.free_squares)
        strings = rows[:, self.request.beside(model.layout)[1]]
        given = {"log_partition": known.log_partition, "entropy": known.entropy}
        fields = {
            "log_partition_is_bound": gibbs.bounds_log_partition,
            "noiseless_magnetization": gibbs.magnetization,
            "other_errors": {"noiseless_magnetization": gibbs.magnetization_noise},
            "shots": shots,
            "notes": tuple(self._notes({name for name, own in given.items() if own is None})),
        }
        # The bias of the circuit and of the device is unknown, so these errors are noise alone.
        values = Values(means, scalars, strings, moments)
        result = Result.sampled(model, values, None, details=self._details(), fields=fields)
        assert result.noise is not None
        result.noise.scalars[[PSI, ENTROPY]] = np.hypot(
            result.noise.scalars[[PSI, ENTROPY]], known.error
        )
        return result

    def _notes(self, withheld: set[str]) -> Iterator[str]:
        yield self.describe()
        if self.predicted_error is not None and self.predicted_error > _LARGE_ERROR:
            yield "the predicted error is far above the standard errors, so the values are biased"
        if withheld:
            names = " and the ".join(sorted(withheld)).replace("_", " ")
            yield f"typical states are too rough here to give the {names}"
        if not self.gibbs.bounds_log_partition and "log_partition" not in withheld:
            yield "with typical states the log partition is computed classically, and is no bound"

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
            "noiseless_log_partition": gibbs.log_partition,
        }
