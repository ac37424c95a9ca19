"""The few messages on each bond that carry correlations round loops.

Mode 0 is the message of belief propagation. The others come from balanced truncation: they are the
disturbances that arrive strongest from afar on one side, and travel furthest on the other.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ..._runtime import Array
from .messages import acted_on, received, sent
from .network import Edge, Network

_SPARE_MODES = 3
_MEASURED_MODES = 3
# How much a qubit's own operators count beside what comes from afar.
_LOCAL_SHARE = 0.05
_SMALLEST_SHARE = 1e-11


def _without_vacuum(messages: Array, weights: Array) -> Array:
    """Flatten messages, and take out their part along mode 0."""
    rows = messages.reshape(len(messages), -1)
    vacuum = np.diag(weights).ravel()
    return np.asarray(rows - np.outer(rows @ vacuum, vacuum))


def _strongest(rows: Array, count: int) -> Array:
    """Return at most so many rows with nearly the same Gram matrix of columns."""
    if len(rows) <= count:
        return rows
    return np.asarray(np.linalg.eigh(rows @ rows.T)[1][:, -count:].T @ rows)


def _passed_on(
    network: Network, sketches: Mapping[Edge, Array], count: int, operators: Array | None = None
) -> dict[Edge, Array]:
    """Carry the disturbances on every bond through one more tensor, with any operators on it."""
    result = {}
    for site, others in enumerate(network.neighbours):
        carried = {}
        for other in others:
            bond = len(network.weights[other, site])
            messages = sketches[other, site].reshape(-1, bond, bond)
            tensors = received(network, (other, site), messages, network.tensors[site][None])
            if operators is not None:
                tensors = np.concatenate([acted_on(operators, tensor) for tensor in tensors])
            carried[other] = tensors
        for other in others:
            weights = network.weights[site, other]
            rows = [
                _without_vacuum(sent(network, (site, other), tensors), weights)
                for sender, tensors in carried.items()
                if sender != other
            ]
            silence = np.zeros((1, len(weights) ** 2))
            result[site, other] = _strongest(np.concatenate(rows or [silence]), count)
    return result


def _scaled(rows: Array, size: float, rounding: float) -> Array:
    # Scaling up what is mere rounding would crowd out the true modes.
    return size * rows / max(float(np.linalg.norm(rows)), rounding)


def bond_modes(network: Network, count: int, distance: int) -> dict[Edge, Array]:
    """Return at most `count` flattened messages along each (sender, receiver), strongest first.

    Those of a bond's two directions are dual to each other. `distance` is how many tensors the
    disturbances pass before they are judged.
    """
    rng = np.random.default_rng(0)
    wanted = count + _SPARE_MODES
    sketches = {}
    for edge, weights in network.weights.items():
        noise = rng.normal(size=(wanted, len(weights), len(weights)))
        sketches[edge] = _without_vacuum(noise, weights)
    for _ in range(distance):
        sketches = _passed_on(network, sketches, wanted)
    paulis = network.basis.parts[1:]
    far = {edge: _scaled(rows, 1, 1e-13) for edge, rows in sketches.items()}
    # What goes round a loop may be seen only together with the operator that is measured.
    strongest = {edge: _strongest(rows, _MEASURED_MODES) for edge, rows in far.items()}
    measured = _passed_on(network, strongest, wanted, paulis)
    for edge, weights in network.weights.items():
        messages = sent(network, edge, acted_on(paulis, network.tensors[edge[0]]))
        near = _without_vacuum(messages, weights), measured[edge]
        scaled = (_scaled(rows, _LOCAL_SHARE, 1e-9) for rows in near)
        sketches[edge] = np.concatenate([far[edge], *scaled])

    modes = {}
    for i, j in (edge for edge in network.weights if edge[0] < edge[1]):
        u, values, vt = np.linalg.svd(sketches[i, j] @ sketches[j, i].T, full_matrices=False)
        kept = min(count - 1, np.count_nonzero(values > _SMALLEST_SHARE))
        weights = network.weights[i, j]
        for edge, vectors in (((i, j), u.T), ((j, i), vt)):
            rows = vectors[:kept] / np.sqrt(values[:kept, None]) @ sketches[edge]
            rows = _without_vacuum(rows, weights) if kept else rows
            modes[edge] = np.concatenate([np.diag(weights).reshape(1, -1), rows])
    return modes


def projected(modes: Mapping[Edge, Array], edge: Edge, messages: Array) -> Array:
    """Keep only the part of some messages that the modes of their bond hold."""
    amounts = messages.reshape(len(messages), -1) @ modes[edge[::-1]].T
    return np.asarray(amounts @ modes[edge]).reshape(messages.shape)


def in_modes(network: Network, modes: Mapping[Edge, Array], site: int) -> Array:
    """Return a site's part of Tr(X O X), with an axis for O and one for the modes of each bond."""
    tensor = network.tensors[site]
    others = network.neighbours[site]
    half = len(others) // 2
    # Half of the bonds go into each copy of the tensor, so that neither stack grows large.
    stacks = []
    for senders, is_transposed in ((others[:half], True), (others[half:], False)):
        stack = tensor[None]
        for sender in reversed(senders):
            bond = len(network.weights[sender, site])
            messages = modes[sender, site].reshape(-1, 1, bond, bond)
            messages = messages.swapaxes(2, 3) if is_transposed else messages
            stack = np.concatenate([received(network, (sender, site), m, stack) for m in messages])
        stacks.append(stack.reshape(4 * len(stack), -1))
    products = (stacks[0] @ stacks[1].T).reshape(len(stacks[0]) // 4, 4, -1, 4)
    joined = np.tensordot(network.basis.parts, products, ((1, 2), (1, 3)))
    return joined.reshape(7, *(len(modes[other, site]) for other in others))
