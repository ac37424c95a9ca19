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


class _Product(NamedTuple):
    """Gates as `fixed @ varying`, so that those with no parameters meet no batch one by one."""

    fixed: Array | None = None
    varying: Array | None = None

    def then(self, gate: Array) -> _Product:
        if self.fixed is not None:
            gate = (gate.reshape(-1, gate.shape[-1]) @ self.fixed).reshape(*gate.shape[:-1], -1)
        if gate.ndim == 2:
            return _Product(gate, self.varying)
        return _Product(None, gate if self.varying is None else gate @ self.varying)

    @property
    def matrix(self) -> Array:
        factors = [factor for factor in self if factor is not None]
        return reduce(np.matmul, factors) if factors else np.eye(4)


class _Block:
    """Neighbouring gates on one pair of qubits, as one matrix with the first qubit as low digit."""

    def __init__(self, qubits: tuple[int, ...], legs: _Legs) -> None:
        self.qubits = qubits
        self.legs = legs
        self._gates = _Product()
        self._input_sizes: tuple[int, ...] = ()

    def apply(self, gate: Array, qubits: tuple[int, ...], before: Mapping[int, _Product]) -> None:
        """Append the gates that wait on each of the qubits, and then a gate on both."""
        low, high = (before[qubit].matrix for qubit in self.qubits)
        self._input_sizes = self._input_sizes or (high.shape[-1], low.shape[-1])
        both = high[..., :, None, :, None] * low[..., None, :, None, :]
        if qubits != self.qubits:
            swapped = np.arange(16).reshape(4, 4).T.ravel()
            gate = gate[..., swapped[:, None], swapped]
        self._gates = self._gates.then(both.reshape(*both.shape[:-4], 16, -1)).then(gate)

    def tensor(self) -> _Tensor:
        matrix = self._gates.matrix
        return _batched(matrix.reshape(*matrix.shape[:-2], 4, 4, *self._input_sizes), self.legs)


def _batched(values: Array, legs: _Legs) -> _Tensor:
    """Name the two leading axes of an array that has them, and drop all axes of length 1."""
    named = zip((_STRING, _SETTING, *legs)[-values.ndim :], values.shape, strict=True)
    kept = {name: length for name, length in named if length > 1}
    return _Tensor(values.reshape(list(kept.values())), tuple(kept))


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
        self._tensors = [_Tensor(mixture[1], tuple(leg[q] for q in mixed))] if mixture else []
        # A qubit's first gates are applied to its start, which keeps their matrices narrow.
        waiting = {q: _Product(_BASIS_STATES[:, : 1 + (q in mixed)]) for q in cone.qubits}
        last: dict[int, _Block] = {}
        blocks = []
        for step in cone.steps:
            gate = step.transfer(values)
            error = noise.after(step.name, step.qubits)
            if len(step.qubits) == 1:
                waiting[step.qubits[0]] = waiting[step.qubits[0]].then(gate).then(error)
                continue
            first, second = step.qubits
            if first not in last or last[first] is not last.get(second):
                inputs = leg[second], leg[first]
                leg |= {first: next(names), second: next(names)}
                blocks.append(_Block(step.qubits, (leg[second], leg[first], *inputs)))
                last[first] = last[second] = blocks[-1]
            last[first].apply(error @ gate, step.qubits, waiting)
            waiting[first] = waiting[second] = _Product()
        self._tensors += [block.tensor() for block in blocks]
        self._is_deep = len(blocks) > _DEEP * len(cone.qubits)

        for qubit in cone.qubits:
            if qubit not in cone.read:
                self._tensors.append(_batched(waiting[qubit].matrix[..., 0, :], (leg[qubit],)))
        self._outcomes = tuple(("outcome", number) for number in range(len(cone.read)))
        for qubit, outcome in zip(cone.read, self._outcomes, strict=True):
            effects = noise.readout(qubit).T @ _BASIS_STATES.T / 2
            reading = waiting[qubit].then(effects @ noise.after("measure", (qubit,)))
            self._tensors.append(_batched(reading.matrix, (outcome, leg[qubit])))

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
