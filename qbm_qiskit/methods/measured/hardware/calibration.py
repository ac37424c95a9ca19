"""The noise that Aer gives a backend by its calibration, in closed form.

A gate depolarises its qubits by as much as its stated error leaves unexplained, and they then relax
for its duration. Aer builds the same channels as circuits, which takes seconds for a large device.
"""

from __future__ import annotations

import math
from functools import reduce

import numpy as np
from qiskit.providers import BackendV2

from ...._runtime import Array
from .noise import Noise, Qubits


class CalibratedNoise(Noise):
    """What a fake backend's `run` applies."""

    def __init__(self, backend: BackendV2) -> None:
        from qiskit_aer.noise import NoiseModel, device

        # IBM's properties hold asymmetric readout errors, which its target has averaged.
        if (properties := getattr(backend, "properties", lambda: None)()) is not None:
            readouts = device.basic_device_readout_errors(properties)
            gates = device.gate_param_values(properties)
            self._lifetimes = [each[:2] for each in device.thermal_relaxation_values(properties)]
        else:
            target = backend.target
            readouts = device.basic_device_readout_errors(target=target)
            gates = [
                (name, place, item.duration, item.error)
                for name in target.keys() - {"delay", "id", "measure", "reset"}
                for place, item in target[name].items()
                if place and item is not None
            ]
            self._lifetimes = [(each.t1, each.t2) for each in target.qubit_properties or ()]
        self._figures = {(name, tuple(place)): figures for name, place, *figures in gates}
        self._channels: dict[tuple[str, Qubits], Array] = {}
        model = NoiseModel()
        for place, error in readouts:
            model.add_readout_error(error, place)
        super().__init__(model)

    def after(self, gate: str, qubits: Qubits) -> Array:
        if (gate, qubits) not in self._channels:
            duration, error = self._figures.get((gate, qubits), (None, None))
            lifetimes = [self._lifetimes[q] if self._lifetimes else (None, None) for q in qubits]
            each = [_relaxation(duration or 0, *own) for own in lifetimes]
            self._channels[gate, qubits] = _with_error(reduce(np.kron, each[::-1]), error or 0)
        return self._channels[gate, qubits]


def _relaxation(duration: float, t1: float | None, t2: float | None) -> Array:
    t1 = t1 or math.inf
    coherence = math.exp(-duration / min(t2 or math.inf, 2 * t1))
    excitation = math.exp(-duration / t1)
    transfer = np.diag([1, coherence, coherence, excitation])
    transfer[3, 0] = 1 - excitation
    return transfer


def _with_error(relaxation: Array, error: float) -> Array:
    """Depolarise first, so that the whole has this infidelity if any channel can."""
    size = math.isqrt(len(relaxation))
    trace = np.trace(relaxation)
    wanted = max(size**2 - error * size * (size + 1), 0)
    kept = np.ones(len(relaxation))
    if wanted < trace:
        kept[1:] = max((wanted - 1) / (trace - 1 + 1e-300), -1 / (size**2 - 1))
    return np.asarray(relaxation * kept)
