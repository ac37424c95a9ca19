"""What is to be measured and how, and the result that its readings give."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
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
from .outlook import Outlook
from .preparation import GivenCircuits, Preparation
from .templates import Templates, measured_qubits

_LARGE_ERROR = 0.05
# By chance, 0.3% of the values lie three standard errors from their rehearsal.
_MANY_SURPRISES = 0.1
_PREPARATIONS = {
    "typical": "typical states, {} layer",
    "unitary": "one unitary, {} layer",
    "bath": "a bath, {} cycle",
    "circuits": "{} given circuit",
}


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
        outlook: What is known of the results beforehand. Without it, they have no whole error.
    """

    gibbs: Preparation
    templates: Templates
    bases: Array
    observables: dict[Any, Observable]
    mitigation: str | None
    shots: int
    backend_name: str
    predicted_error: float | None = None
    outlook: Outlook | None = None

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
        """The most that one circuit has, before any folding."""
        return int(max(circuit.num_nonlocal_gates() for circuit in self.templates.by_scale[0]))

    def describe(self) -> str:
        """Say what was chosen."""
        count = self.templates.mixed if self.gibbs.layers is None else self.gibbs.layers
        gates = self.two_qubit_gates
        error = self.predicted_error
        forecast = "no error is predicted" if error is None else f"predicted error {error:.1e}"
        return (
            f"{_PREPARATIONS[self.gibbs.kind].format(count)}{'s' * (count != 1)}, "
            f"{gates} two-qubit gate{'s' * (gates != 1)}, mitigation {self.mitigation}; {forecast}"
        )

    def from_joint_shots(self, reading: Reading, fair_shots: Array | None) -> Result:
        """Analyse shots of all qubits, of which the unweighted `fair_shots` are kept."""
        analysis = Analysis(reading, self.mitigation == "rescale")
        powers = [analysis.order_powers(order) for order in self.request.orders]
        raw = None
        if fair_shots is not None:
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
        means = np.full((len(rows[0]), len(self.strings)), np.nan)
        means[:, np.concatenate(places)] = np.concatenate(rows, axis=1)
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
        fields = {
            "log_partition_is_bound": gibbs.bounds_log_partition,
            "noiseless_magnetization": gibbs.magnetization,
            "other_errors": {"noiseless_magnetization": gibbs.magnetization_noise},
            "shots": shots,
        }
        values = Values(means, scalars, strings, moments)
        result = Result.sampled(model, values, None, details=self._details(), fields=fields)
        result = replace(result, fields=fields | {"notes": tuple(self._notes(result))})
        return result if self.outlook is None else self.outlook.with_bias(result, self.request)

    def _notes(self, result: Result) -> Iterator[str]:
        yield self.describe()
        if self.outlook is None:
            yield "no classical solution was at hand, so the bias and the whole error are unknown"
        elif self.outlook.surprising_share(result) > _MANY_SURPRISES:
            yield "the device does not act as its known noise predicts, so the shots set the errors"
        if self.predicted_error is not None and self.predicted_error > _LARGE_ERROR:
            yield "the predicted error is large, so the values are biased or noisy"
        if self.gibbs.kind == "typical":
            names = {"entropy": ENTROPY, "log partition": PSI}
            withheld = [name for name, k in names.items() if np.isnan(result.values.scalars[k])]
            if withheld:
                yield f"typical states are too rough here to give the {' and the '.join(withheld)}"
            if "log partition" not in withheld:
                yield "with typical states the log partition is classical, and is no bound"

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
            **(
                {"bath": gibbs.options}
                if isinstance(gibbs, GivenCircuits) and gibbs.options
                else {}
            ),
        }
