"""The chances of a light cone's outcomes, by contracting its noisy gates as a tensor network."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import count
from typing import NamedTuple

import numpy as np

from ...._runtime import Array
from ..hardware import Noise
from .channels import Cone

_STRING = "string"
_SETTING = "setting"
# The Pauli coefficients of |0> and |1>, as columns.
_BASIS_STATES = np.array([[1.0, 1.0], [0.0, 0.0], [0.0, 0.0], [1.0, -1.0]])
_TRIALS = 24
# Multiplications for which a better order is not worth looking for.
_CHEAP = 2e5
# With more gates than this for each qubit, none beats the order of time.
_DEEP = 8
_Legs = tuple[Hashable, ...]
# The number and the length of each leg of each tensor.
_Structure = tuple[tuple[tuple[int, int], ...], ...]


class _Tensor(NamedTuple):
    values: Array
    legs: _Legs


class Work(NamedTuple):
    """What a contraction takes for each string: multiplications, entries moved and most held."""

    products: float
    entries: float
    largest: float
    path: Sequence[tuple[int, ...]]


class _Block:
    """Neighbouring gates on one pair of qubits, as one matrix with the first qubit as low digit."""

    def __init__(self, qubits: tuple[int, ...], inputs: Sequence[Hashable]) -> None:
        self.qubits = qubits
        self.inputs = inputs
        self.matrix = np.eye(16)

    def apply(self, gate: Array, qubits: tuple[int, ...], before: Sequence[Array]) -> None:
        """Append a matrix on each of the qubits, and then a gate on both."""
        low, high = before
        both = high[..., :, None, :, None] * low[..., None, :, None, :]
        step = gate @ both.reshape(*both.shape[:-4], 16, 16)
        if qubits != self.qubits:
            swapped = np.arange(16).reshape(4, 4).T.ravel()
            step = step[..., swapped[:, None], swapped]
        self.matrix = step @ self.matrix


def _batched(values: Array, legs: _Legs) -> _Tensor:
    """Name the two leading axes of an array that has them, and drop those of length 1."""
    if values.ndim == len(legs):
        return _Tensor(values, legs)
    named = zip((_STRING, _SETTING), values.shape, strict=False)
    kept = {name: length for name, length in named if length > 1}
    return _Tensor(values.reshape(*kept.values(), *values.shape[2:]), (*kept, *legs))


class Network:
    """A cone's channels at some values of the parameters.

    Args:
        cone: The gates.
        noise: What follows each.
        values: The parameters, each with the axes (strings or 1, settings or 1).
        mixture: The qubits that start in a random bit, and its chances, with an axis for each.
    """

    def __init__(
        self,
        cone: Cone,
        noise: Noise,
        values: Mapping[int, Array],
        mixture: tuple[Sequence[int], Array] | None = None,
    ) -> None:
        names = count()
        leg: dict[int, Hashable] = {qubit: next(names) for qubit in cone.qubits}
        mixed = mixture[0] if mixture else []
        self._tensors = [_Tensor(mixture[1], tuple(("bit", q) for q in mixed))] if mixture else []
        for qubit in cone.qubits:
            if qubit in mixed:
                self._tensors.append(_Tensor(_BASIS_STATES, (leg[qubit], ("bit", qubit))))
            else:
                self._tensors.append(_Tensor(_BASIS_STATES[:, 0], (leg[qubit],)))

        waiting = dict.fromkeys(cone.qubits, np.eye(4))
        last: dict[int, _Block] = {}
        blocks = []
        for step in cone.steps:
            gate = noise.after(step.name, step.qubits) @ step.transfer(values)
            if len(step.qubits) == 1:
                waiting[step.qubits[0]] = gate @ waiting[step.qubits[0]]
                continue
            first, second = step.qubits
            if first not in last or last[first] is not last.get(second):
                last[first] = last[second] = _Block(step.qubits, [leg[second], leg[first]])
                leg |= {first: next(names), second: next(names)}
                blocks.append((last[first], (leg[second], leg[first])))
            last[first].apply(gate, step.qubits, [waiting[first], waiting[second]])
            waiting[first] = waiting[second] = np.eye(4)
        for block, outputs in blocks:
            matrix = block.matrix.reshape(*block.matrix.shape[:-2], 4, 4, 4, 4)
            self._tensors.append(_batched(matrix, (*outputs, *block.inputs)))

        traced = [qubit for qubit in cone.qubits if qubit not in cone.read]
        self._tensors += [_Tensor(np.eye(4)[0], (leg[qubit],)) for qubit in traced]
        self._is_deep = len(blocks) > _DEEP * len(cone.qubits)
        self._outcomes = tuple(("outcome", number) for number in range(len(cone.read)))
        for qubit, outcome in zip(cone.read, self._outcomes, strict=True):
            effects = (
                noise.readout(qubit).T @ _BASIS_STATES.T / 2 @ noise.after("measure", (qubit,))
            )
            self._tensors.append(_batched(effects @ waiting[qubit], (outcome, leg[qubit])))

    def __len__(self) -> int:
        return len(self._tensors)

    def work(self) -> Work:
        """Find a cheap order of contraction."""
        shapes = (zip(legs, values.shape, strict=True) for values, legs in self._tensors)
        numbers: dict[Hashable, int] = {_SETTING: 0}
        structure = tuple(
            tuple(
                (numbers.setdefault(leg, len(numbers)), size)
                for leg, size in shape
                if leg != _STRING
            )
            for shape in shapes
        )
        if self._is_deep:
            return _in_order(structure)
        return _plan(structure, frozenset([0, *map(numbers.__getitem__, self._outcomes)]))

    def chances(self) -> Array:
        """Return shape (strings or 1, settings or 1, outcomes). The first qubit is the high bit."""
        outputs = (_STRING, _SETTING, *self._outcomes)
        tensors = list(self._tensors)
        for places in self.work().path:
            pair = [tensors.pop(place) for place in sorted(places, reverse=True)]
            tensors.append(reduce(_contracted, pair))
        values, legs = tensors[0]
        values = values.transpose([legs.index(leg) for leg in outputs if leg in legs])
        lengths = dict(zip((leg for leg in outputs if leg in legs), values.shape, strict=True))
        return values.reshape(lengths.get(_STRING, 1), lengths.get(_SETTING, 1), -1)


def _contracted(first: _Tensor, second: _Tensor) -> _Tensor:
    shared = [leg for leg in first.legs if leg in second.legs]
    batch = [leg for leg in shared if leg in (_STRING, _SETTING)]
    summed = [leg for leg in shared if leg not in batch]
    rows = [leg for leg in first.legs if leg not in shared]
    columns = [leg for leg in second.legs if leg not in shared]
    lengths = dict(
        zip(first.legs + second.legs, first.values.shape + second.values.shape, strict=True)
    )

    def grouped(tensor: _Tensor, *groups: Sequence[Hashable]) -> Array:
        moved = tensor.values.transpose([tensor.legs.index(leg) for part in groups for leg in part])
        return moved.reshape([math.prod(lengths[leg] for leg in part) for part in groups])

    product = grouped(first, batch, rows, summed) @ grouped(second, batch, summed, columns)
    legs = (*batch, *rows, *columns)
    return _Tensor(product.reshape([lengths[leg] for leg in legs]), legs)


def _in_order(structure: _Structure) -> Work:
    """Contract each tensor with the product of all before it. Leg 0 is never summed."""
    held: dict[int, int] = {}
    products = entries = largest = 0.0
    for shape in map(dict, structure):
        both = held | shape
        held = {
            leg: size for leg, size in both.items() if not leg or (leg in held) != (leg in shape)
        }
        products += math.prod(both.values())
        entries += math.prod(held.values())
        largest = max(largest, math.prod(held.values()))
    path = [(0, 1), *((0, left) for left in range(len(structure) - 2, 0, -1))]
    return Work(products, entries, largest, path)


@lru_cache(maxsize=1024)
def _plan(structure: _Structure, outputs: frozenset[int]) -> Work:
    from opt_einsum import RandomGreedy, contract_path, get_symbol

    lengths = {get_symbol(leg): length for shape in structure for leg, length in shape}
    inputs = ["".join(get_symbol(leg) for leg, _ in shape) for shape in structure]
    output = "".join(symbol for symbol in map(get_symbol, sorted(outputs)) if symbol in lengths)
    equation = f"{','.join(inputs)}->{output}"
    shapes = [tuple(length for _, length in shape) for shape in structure]
    best = None
    for optimizer in ("greedy", RandomGreedy(max_repeats=_TRIALS)):
        path, found = contract_path(equation, *shapes, shapes=True, optimize=optimizer)
        work = Work(
            float(found.opt_cost) / 2,
            float(sum(found.size_list)),
            float(found.largest_intermediate),
            path,
        )
        best = min(best or work, work)
        if best.products < _CHEAP:
            break
    assert best is not None
    return best
