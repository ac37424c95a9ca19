"""The diagonal of U^+ K U and its gradient, one light cone at a time.

A term of K is pulled back through the gates as a real tensor of Pauli coefficients. A qubit's leg
has length 1 until a gate reaches it, 4 while gates remain, and 2, for its bit, once its first
rotation has been undone. Cones of the same shape are evaluated together.
"""

from __future__ import annotations

import math
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

from ...._runtime import Array, TooLargeError
from ....core import QBM

LARGEST_TENSOR = 4**10
_WHOLE_UP_TO = 8
# Pauli coefficients to values on bit 0 and bit 1.
_ON_BITS = np.array([[1.0, 1.0], [0.0, 0.0], [0.0, 0.0], [1.0, -1.0]])

Legs = tuple[int, ...]


class _Step(NamedTuple):
    """One gate: `order` brings its legs last, and `rows` are the strings that they can hold."""

    slot: int
    width: int
    order: Legs
    rows: Array
    shape: Legs


@cache
def _schedule(support: int, gates: tuple[Legs, ...]) -> tuple[list[_Step], Legs]:
    """Order the gates, which are listed last first, so that the tensor stays small."""
    count = 1 + max(map(max, gates))
    lengths, legs = [4] * support + [1] * (count - support), list(range(count))
    waiting, steps = list(range(len(gates))), []
    while waiting:
        ready, blocked = [], set[int]()
        for slot in waiting:
            if blocked.isdisjoint(gates[slot]):
                ready.append(slot)
            blocked.update(gates[slot])
        slot = min(
            ready, key=lambda s: (len(gates[s]), -math.prod(lengths[q] for q in gates[s]), -s)
        )
        waiting.remove(slot)
        gate = gates[slot]
        moved = [leg for leg in legs if leg not in gate] + list(gate)
        rows = np.arange(4 ** len(gate)).reshape([4] * len(gate))
        rows = rows[tuple(slice(lengths[leg]) for leg in gate)].ravel()
        for leg in gate:
            lengths[leg] = 2 * len(gate)
        if math.prod(lengths) > LARGEST_TENSOR:
            raise TooLargeError(f"a light cone of {count} qubits is too large; use fewer layers")
        order = (0, *(1 + legs.index(leg) for leg in moved))
        steps.append(_Step(slot, len(gate), order, rows, tuple(lengths[leg] for leg in moved)))
        legs = moved
    return steps, (0, *(1 + np.argsort(legs)).tolist())


class Cones:
    """Light cones of one shape.

    Attributes:
        qubits: The qubits of each, shape (cones, k). The first is the high bit of a diagonal.
        work: The tensor entries that one evaluation touches.
    """

    def __init__(
        self, shape: tuple[int, tuple[Legs, ...]], members: list[tuple[list[int], list[int]]]
    ) -> None:
        self.support = shape[0]
        self._steps, self._final_order = _schedule(*shape)
        self.qubits, self._gates = (np.array(part) for part in zip(*members, strict=True))
        self.work = sum(3000 + len(members) * math.prod(step.shape) for step in self._steps)
        self.terms = np.zeros((len(members), 4**self.support))
        self._tape: list[tuple[Array, Array, Legs]] = []

    def diagonals(self, transfers: tuple[Array, Array]) -> Array:
        """Return <x|U^+ term U|x>, shape (cones, 2^k), given both widths' transfer matrices."""
        count, width = self.qubits.shape
        tensor = self.terms.reshape(count, *[4] * self.support, *[1] * (width - self.support))
        self._tape = []
        for step in self._steps:
            matrix = transfers[step.width - 1][self._gates[:, step.slot, None], step.rows]
            matrix = matrix @ _ON_BITS if step.width == 1 else matrix
            moved = tensor.transpose(step.order)
            flat = moved.reshape(count, -1, len(step.rows))
            self._tape.append((flat, matrix, moved.shape))
            tensor = (flat @ matrix).reshape(count, *step.shape)
        return tensor.transpose(self._final_order).reshape(count, -1)

    def backward(self, probabilities: Array, by_transfers: tuple[Array, Array]) -> Array:
        """Add the gradient of the mean diagonal to `by_transfers`; return each string's mean."""
        count, width = self.qubits.shape
        state = probabilities.reshape(count, *[2] * width).transpose(np.argsort(self._final_order))
        for step, (flat, matrix, shape) in zip(self._steps[::-1], self._tape[::-1], strict=True):
            state = state.reshape(count, -1, matrix.shape[2])
            gradient = flat.swapaxes(1, 2) @ state
            gradient = gradient @ _ON_BITS.T if step.width == 1 else gradient
            place = self._gates[:, step.slot, None], step.rows
            np.add.at(by_transfers[step.width - 1], place, gradient)
            state = (state @ matrix.swapaxes(1, 2)).reshape(shape).transpose(np.argsort(step.order))
        return state.reshape(count, -1)


class ConeCover:
    """Light cones that hold every term of a model, for the gates on `bonds`, first gate first."""

    def __init__(self, model: QBM, bonds: Array) -> None:
        n, edges = model.num_qubits, model.edges.tolist()
        supports = [list(range(n))]
        if n > _WHOLE_UP_TO:
            supports = edges + [[q] for q in np.setdiff1d(np.arange(n), model.edges).tolist()]
        pairs, on_qubit = bonds.tolist(), defaultdict(list)
        for gate, bond in enumerate(pairs):
            for qubit in bond:
                on_qubit[qubit].append(gate)

        shapes = defaultdict(list)
        for support in supports:
            qubits, gates = _cone(support, pairs, on_qubit)
            legs = [tuple(map(qubits.index, pairs[gate])) for gate in gates]
            shape = len(support), (*legs, *((leg,) for leg in range(len(qubits))))
            shapes[shape].append((qubits, gates + qubits))
        self.groups = [Cones(shape, members) for shape, members in shapes.items()]

        # Where each field and coupling sits among the strings of all cones, laid end to end.
        self._sites, self._edges = np.zeros((n, 3), dtype=int), np.zeros(model.w.shape, dtype=int)
        letters, start = np.arange(1, 4), 0
        index = {tuple(edge): place for place, edge in enumerate(edges)}
        for group in self.groups:
            strides = 4 ** np.arange(group.support)[::-1, None] * letters
            for support in group.qubits[:, : group.support].tolist():
                self._sites[support] = start + strides
                for a, b in zip(*np.triu_indices(group.support, 1), strict=True):
                    if (edge := index.get((support[a], support[b]))) is not None:
                        self._edges[edge] = start + strides[a, :, None] + strides[b]
                start += 4**group.support
        terms = np.zeros(start)
        terms[self._sites], terms[self._edges] = model.h, model.w
        for group in self.groups:
            group.terms, terms = terms[: group.terms.size], terms[group.terms.size :]

    def expectations(self, string_means: list[Array]) -> tuple[Array, Array]:
        """Pick the magnetisations and correlations out of what `Cones.backward` returned."""
        means = np.concatenate([part.ravel() for part in string_means])
        return means[self._sites], means[self._edges]


def _cone(
    support: list[int], bonds: list[list[int]], on_qubit: dict[int, list[int]]
) -> tuple[list[int], list[int]]:
    """Return the qubits and the gates, last first, that can affect `support`."""
    qubits, gates = list(support), []
    pending = {gate for qubit in support for gate in on_qubit[qubit]}
    while pending:
        pending.remove(gate := max(pending))
        gates.append(gate)
        for qubit in bonds[gate]:
            if qubit not in qubits:
                qubits.append(qubit)
                pending.update(earlier for earlier in on_qubit[qubit] if earlier < gate)
    return qubits, gates
