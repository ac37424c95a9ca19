"""The diagonal of U^+ K U and its gradient, one light cone at a time.

A term of K is pulled back through the gates as a real tensor of Pauli coefficients. A qubit's leg
has length 1 until a gate reaches it, 4 while gates remain, and 2, for its bit, once its first
rotation has been undone. Cones of the same shape are evaluated together.
"""

from __future__ import annotations

import math
from collections import defaultdict
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...._runtime import Array, TooLargeError
from ....core import QBM, Layout, PauliStrings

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
    undoing: Legs
    rows: Array
    shape: Legs


@cache
def _schedule(support: int, gates: tuple[Legs, ...]) -> tuple[list[_Step], Legs]:
    """Order the gates, which are listed last first, so that the tensor stays small."""
    count = 1 + max(map(max, gates))
    lengths = [4] * support + [1] * (count - support)
    legs = list(range(count))
    waiting = list(range(len(gates)))
    steps = []
    while waiting:
        ready = []
        blocked = set[int]()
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
            raise TooLargeError(
                f"a light cone of {count} qubits is too large", advice="use fewer layers"
            )
        order = (0, *(1 + legs.index(leg) for leg in moved))
        undoing = tuple(np.argsort(order).tolist())
        shape = tuple(lengths[leg] for leg in moved)
        steps.append(_Step(slot, len(gate), order, undoing, rows, shape))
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
        # The rows that each step takes of all its width's transfer matrices, laid end to end.
        self._rows = [4**s.width * self._gates[:, s.slot, None] + s.rows for s in self._steps]
        self.work = sum(3000 + len(members) * math.prod(step.shape) for step in self._steps)
        self.terms = np.zeros((len(members), 4**self.support))
        self._tape: list[tuple[Array, Array, Legs]] = []

    def diagonals(self, transfers: tuple[Array, Array]) -> Array:
        """Return <x|U^+ term U|x>, shape (cones, 2^k), given both widths' transfer matrices."""
        count, width = self.qubits.shape
        tensor = self.terms.reshape(count, *[4] * self.support, *[1] * (width - self.support))
        self._tape = []
        for step, rows in zip(self._steps, self._rows, strict=True):
            matrix = transfers[step.width - 1].reshape(-1, 4**step.width).take(rows, axis=0)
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
        taken = zip(self._steps, self._rows, self._tape, strict=True)
        for step, rows, (flat, matrix, shape) in reversed(list(taken)):
            state = state.reshape(count, -1, matrix.shape[2])
            gradient = flat.swapaxes(1, 2) @ state
            gradient = gradient @ _ON_BITS.T if step.width == 1 else gradient
            # `at` is many times as fast with one flat index.
            size = gradient.shape[2]
            places = size * rows[..., None] + np.arange(size)
            np.add.at(by_transfers[step.width - 1].reshape(-1), places.ravel(), gradient.ravel())
            state = (state @ matrix.swapaxes(1, 2)).reshape(shape).transpose(step.undoing)
        return state.reshape(count, -1)


class ConeCover:
    """Light cones that hold every term of a model, for the gates on `bonds`, first gate first."""

    def __init__(self, model: QBM, bonds: Array) -> None:
        n = model.num_qubits
        pairs = bonds.tolist()
        on_qubit = defaultdict(list)
        for gate, bond in enumerate(pairs):
            for qubit in bond:
                on_qubit[qubit].append(gate)

        supports, homes = _own_supports(model.layout)
        cones = [_cone(support, pairs, on_qubit) for support in supports]
        # Long terms can make many cones that each cover most of the circuit.
        are_wide = bool(model.long_terms) and sum(4 ** len(q) for q, _ in cones) > 2 * 4**n
        if n <= _WHOLE_UP_TO or are_wide:
            supports = [tuple(range(n))]
            homes = np.zeros_like(homes)
            cones = [_cone(supports[0], pairs, on_qubit)]

        shapes = defaultdict(list)
        for number, (qubits, gates) in enumerate(cones):
            legs = [tuple(map(qubits.index, pairs[gate])) for gate in gates]
            shape = len(supports[number]), (*legs, *((leg,) for leg in range(len(qubits))))
            shapes[shape].append(number)
        self.groups = [
            Cones(shape, [(cones[k][0], cones[k][1] + cones[k][0]) for k in members])
            for shape, members in shapes.items()
        ]

        order = [number for members in shapes.values() for number in members]
        self._places = _string_places(model.layout.strings, supports, homes, order)
        terms = np.zeros(sum(group.terms.size for group in self.groups))
        terms[self._places] = model.parameters
        for group in self.groups:
            group.terms, terms = np.split(terms, [group.terms.size])

    def means(self, string_means: list[Array]) -> Array:
        """Pick the means of the model's parameters out of what `Cones.backward` returned."""
        means: Array = np.concatenate(string_means, axis=None)[self._places]
        return means


def _own_supports(layout: Layout) -> tuple[list[Legs], Array]:
    """Return sets of qubits that between them hold every parameter, and the set of each."""
    numbers = {tuple(edge): number for number, edge in enumerate(layout.edges.tolist())}
    long = layout.long_strings
    long_homes = [
        numbers.setdefault(tuple(long.qubits[start:end].tolist()), len(numbers))
        for start, end in pairwise(long.boundaries)
    ]
    site_homes = {qubit: number for support, number in numbers.items() for qubit in support}
    for qubit in range(layout.num_qubits):
        if qubit not in site_homes:
            site_homes[qubit] = numbers.setdefault((qubit,), len(numbers))
    sites = np.array([site_homes[qubit] for qubit in range(layout.num_qubits)])
    edge_homes = np.arange(len(layout.edges))
    return list(numbers), layout.join(sites[:, None], edge_homes[:, None, None], long_homes)


def _string_places(
    strings: PauliStrings, supports: list[Legs], homes: Array, order: list[int]
) -> Array:
    """Place each string among all strings of all supports, laid end to end in this order."""
    lengths = np.array([len(support) for support in supports])
    sizes = 4 ** lengths[order]
    starts = np.empty_like(sizes)
    starts[order] = np.cumsum(sizes) - sizes
    keys = np.repeat(np.arange(len(supports)), lengths) * strings.num_qubits
    keys += np.concatenate(supports)
    home = homes[strings.owners]
    position = np.searchsorted(keys, home * strings.num_qubits + strings.qubits)
    digits = (strings.axes + 1) * 4 ** (np.cumsum(lengths)[home] - 1 - position)
    places: Array = starts[homes] + np.add.reduceat(digits, strings.boundaries[:-1])
    return places


def _cone(
    support: Legs, bonds: list[list[int]], on_qubit: dict[int, list[int]]
) -> tuple[list[int], list[int]]:
    """Return the qubits and the gates, last first, that can affect `support`."""
    qubits = list(support)
    gates = []
    pending = {gate for qubit in support for gate in on_qubit[qubit]}
    while pending:
        gate = max(pending)
        pending.remove(gate)
        gates.append(gate)
        for qubit in bonds[gate]:
            if qubit not in qubits:
                qubits.append(qubit)
                pending.update(earlier for earlier in on_qubit[qubit] if earlier < gate)
    return qubits, gates
