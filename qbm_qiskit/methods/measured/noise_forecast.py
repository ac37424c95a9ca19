"""Predicting what a device's errors and a finite number of shots do to a preparation's values."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..._runtime import Array
from .hardware import Device
from .preparation import Moments, Preparation

# Gate mitigation holds to first order. Past this loss it would only hide a broken state.
_LARGEST_CORRECTED_LOSS = 0.4
# The share of the loss that rescaling leaves, since the calibration's state is not the real one.
_LEFT_BY_RESCALING = 0.12
_PULSES_PER_GATE = 2


@dataclass(frozen=True)
class NoiseForecast:
    """A device with a model's qubits on `layout`, and the shots in each of the `settings`."""

    device: Device
    layout: list[int]
    shots: int
    settings: int

    def coupler_errors(self, bonds: Array) -> Array:
        """Return the error of a gate on each pair of the model's qubits."""
        ends = np.array(self.layout)[bonds].tolist()
        errors = [self.device.coupler_error(*pair) for pair in ends]
        return np.array(errors)

    def _losses(self, gibbs: Preparation, gates_per_bond: float) -> Array:
        """Return -ln of the factor by which the gates shrink each qubit's Bloch vector."""
        pulses = np.array([self.device.rotation_error(qubit) for qubit in self.layout])
        on_bonds = 4 / 3 * self.coupler_errors(gibbs.bonds)[:, None]
        on_ends = gates_per_bond * (on_bonds + 2 * _PULSES_PER_GATE * pulses[gibbs.bonds])
        losses = np.bincount(gibbs.bonds.ravel(), on_ends.ravel(), len(pulses))
        return np.asarray(losses + 4 * pulses)

    def errors(self, gibbs: Preparation, gates_per_bond: float) -> dict[str | None, float]:
        """Return the RMS error under each mitigation, or infinity where it is not to be trusted."""
        edges = gibbs.model.edges
        values = Moments(gibbs.magnetization, gibbs.correlations)
        readout = np.array([1 - 2 * self.device.readout_error(qubit) for qubit in self.layout])
        readout = np.maximum(np.abs(readout), 1e-3)
        on_sites = self._losses(gibbs, gates_per_bond)
        losses = Moments(on_sites[:, None], on_sites[edges].sum(axis=1)[:, None, None])
        gains = Moments(readout[:, None], readout[edges].prod(axis=1)[:, None, None])
        shots = self.shots * self.settings / 3, self.shots * self.settings / 9

        squares: dict[str | None, list[Array]] = {None: [], "readout": [], "rescale": [], "zne": []}
        for value, loss, gain, count in zip(values, losses, gains, shots, strict=True):
            kept = np.exp(-loss)
            variance = np.maximum(1 - (gain * kept * value) ** 2, 0) / count
            extrapolated = 1.5 * kept - 0.5 * kept**3
            rescaled = _LEFT_BY_RESCALING * (1 - kept) * value
            squares[None].append(((1 - gain * kept) * value) ** 2 + variance)
            squares["readout"].append(((1 - kept) * value) ** 2 + variance / gain**2)
            squares["rescale"].append(rescaled**2 + variance / (gain * kept + 1e-9) ** 2)
            left = (1 - extrapolated + 0.1 * (1 - kept)) * value
            squares["zne"].append(left**2 + 2.5 * variance / gain**2)
        errors = {name: Moments(*map(np.sqrt, parts)).size for name, parts in squares.items()}
        if 2 * np.median(on_sites) > _LARGEST_CORRECTED_LOSS:
            errors |= {"rescale": np.inf, "zne": np.inf}
        return errors
