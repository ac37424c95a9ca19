"""Measurement outcomes of a network that is a line: their chances, and independent draws."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..._numerics import slices
from ..._runtime import Array, progress
from ...core import PAULIS
from .network import Network

_ENTRIES_AT_ONCE = 2**19
# The eigenvectors of X, Y and Z as rows of bras, with that of +1 first.
_BRAS = np.linalg.eigh(-PAULIS)[1].conj().swapaxes(1, 2)


def _walk(network: Network) -> list[tuple[int, Array]]:
    """Return each qubit in turn along its line, with its amplitudes (axis, bond, outcome, bond).

    X is a pure state of the qubits and their copies, so the outcome is a bit of each.
    """
    steps: dict[int, Array] = {}
    ends = (site for site, others in enumerate(network.neighbours) if len(others) < 2)
    for end in (site for site in ends if site not in steps):
        previous = None
        onward = [end]
        while onward:
            site = onward[0]
            tensor = network.tensors[site]
            weights = np.ones(1)
            if previous is not None:
                tensor = tensor.swapaxes(1, network.leg(site, previous))
                weights = network.weights[previous, site]
            tensor = tensor.reshape(4, len(weights), -1) / weights[:, None]
            outcomes = (_BRAS[:, None] @ network.basis.matrices).reshape(3, 4, 4)
            steps[site] = np.einsum("plr,apo->alor", tensor, outcomes)
            onward = [other for other in network.neighbours[site] if other != previous]
            previous = site
    return list(steps.items())


class Measurement:
    """The outcomes of a network. `axes` have a letter for each qubit in question in each row.

    Attributes:
        log_error: The error of the network's psi, which stands for that of a mean log chance.
    """

    def __init__(self, network: Network, log_error: float) -> None:
        self._steps = _walk(network)
        self._widest = max(amplitudes.shape[1] for _, amplitudes in self._steps)
        self.log_error = log_error

    def _futures(self, axes: Array, given: Mapping[int, int]) -> list[Array | None]:
        """Return the weight of each state of the bond after each site. None is the identity."""
        futures: list[Array | None] = []
        future = None
        for site, amplitudes in reversed(self._steps):
            futures.append(future)
            if future is not None or site in given:
                kept = amplitudes[axes[site]]
                if site in given:
                    kept = kept[:, 2 * given[site] : 2 * given[site] + 2]
                weighted = kept if future is None else kept @ future
                future = np.tensordot(weighted, kept.conj(), ((1, 2), (1, 2)))
                future /= np.abs(future).max()
        return futures[::-1]

    def draw(self, axes: Array, rng: np.random.Generator, given: Mapping[int, int]) -> Array:
        """Measure each qubit along its axis, after those before it and under the `given` bits."""
        bits = np.empty(axes.shape, dtype=np.uint8)
        futures = self._futures(axes[0], given)
        for rows in progress(slices(len(axes), _ENTRIES_AT_ONCE // self._widest), "drawing"):
            count = len(bits[rows])
            states = np.ones((count, 1), dtype=complex)
            for (site, amplitudes), future in zip(self._steps, futures, strict=True):
                branches = np.empty((count, *amplitudes.shape[2:]), dtype=complex)
                for axis in np.unique(axes[rows, site]):
                    own = axes[rows, site] == axis
                    branches[own] = np.tensordot(states[own], amplitudes[axis], 1)
                weighted = branches if future is None else branches @ future
                chances = (weighted * branches.conj()).real.sum(axis=2).clip(0)
                if site in given:
                    chances[:, np.arange(4) // 2 != given[site]] = 0
                totals = chances.cumsum(axis=1)
                outcomes = (rng.random((count, 1)) * totals[:, -1:] > totals).sum(axis=1)
                states = branches[np.arange(count), outcomes]
                states /= np.linalg.norm(states, axis=1, keepdims=True)
                bits[rows, site] = outcomes // 2
        return bits

    def log_chances(self, qubits: Array, bits: Array, axes: Array) -> Array:
        """Return ln of the chance of each row of bits on these qubits."""
        column = {qubit: place for place, qubit in enumerate(qubits.tolist())}
        logs = np.zeros(len(bits))
        for rows in progress(
            slices(len(bits), max(1, _ENTRIES_AT_ONCE // self._widest**2)), "scoring"
        ):
            count = len(logs[rows])
            pasts = np.ones((count, 1, 1))
            for site, amplitudes in self._steps:
                if site in column:
                    halves = amplitudes.reshape(3, amplitudes.shape[1], 2, 2, -1).swapaxes(1, 2)
                    kept = halves[axes[rows, column[site]], bits[rows, column[site]]]
                else:
                    kept = amplitudes[2][None]
                kept = kept if kept.imag.any() else kept.real
                left, width = kept.shape[1], kept.shape[3]
                applied = (pasts @ kept.reshape(len(kept), left, -1)).reshape(count, -1, width)
                pasts = kept.reshape(len(kept), -1, width).conj().swapaxes(1, 2) @ applied
                traces = np.trace(pasts, axis1=1, axis2=2).real + 1e-300
                pasts /= traces[:, None, None]
                logs[rows] += np.log(traces)
        return logs
