"""Independent bit strings from a network that is a line."""

from __future__ import annotations

import numpy as np

from ..._numerics import slices
from ..._runtime import Array, progress
from ...core import PAULIS
from .network import Network

_ENTRIES_AT_ONCE = 2**19
# The eigenvectors of X, Y and Z as rows of bras, with that of +1 first.
_BRAS = np.linalg.eigh(-PAULIS)[1].conj().swapaxes(1, 2)


def _walk(network: Network, axes: Array) -> list[tuple[int, Array]]:
    """Return each qubit in turn along its line, with its amplitudes (bond, outcome, bond).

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
            outcomes = (_BRAS[axes[site]] @ network.basis.matrices).reshape(4, 4)
            steps[site] = np.einsum("plr,po->lor", tensor, outcomes)
            onward = [other for other in network.neighbours[site] if other != previous]
            previous = site
    return list(steps.items())


def draw(network: Network, axes: Array, shots: int, rng: np.random.Generator) -> Array:
    """Measure each qubit along its axis, given the results of those before it."""
    steps = _walk(network, axes)
    bits = np.empty((shots, len(axes)), dtype=np.uint8)
    widest = max(len(amplitudes) for _, amplitudes in steps)
    for rows in progress(list(slices(shots, _ENTRIES_AT_ONCE // widest)), "drawing"):
        count = len(bits[rows])
        states = np.ones((count, 1), dtype=complex)
        for site, amplitudes in steps:
            branches = (states @ amplitudes.reshape(len(amplitudes), -1)).reshape(count, 4, -1)
            chances = np.linalg.norm(branches, axis=2) ** 2
            totals = chances.cumsum(axis=1)
            outcomes = (rng.random((count, 1)) * totals[:, -1:] > totals).sum(axis=1)
            chosen = np.arange(count), outcomes
            states = branches[chosen] / np.sqrt(chances[chosen])[:, None]
            bits[rows, site] = outcomes // 2
    return bits
