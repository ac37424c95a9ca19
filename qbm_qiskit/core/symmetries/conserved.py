"""What an operator conserves, and the blocks that this cuts its matrix into."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import permutations
from typing import TypeAlias

import numpy as np

from ..._numerics import PauliSum, groups_by_size
from ..._runtime import Array

Axes: TypeAlias = tuple[int, int, int]


def conserved_parities(operator: PauliSum) -> list[int]:
    """Return the axes a for which the product of sigma_a over all qubits commutes with it."""
    counts = np.bitwise_count(operator.letters())
    return np.flatnonzero(~((counts.sum(axis=0) - counts) & 1).any(axis=1)).tolist()


def conserves_total_z(operator: PauliSum) -> bool:
    """Tell whether the operator commutes with the sum of all Z."""
    term, qubit = np.nonzero(operator.x[:, None] >> np.arange(operator.num_qubits) & 1)
    # The commutator turns one letter at a time: X into Y, and Y into -X.
    x, z, coefficients = operator.x[term], operator.z[term], operator.coefficients[term]
    _, group = np.unique(x << operator.num_qubits | z ^ 1 << qubit, return_inverse=True)
    return not np.bincount(group, np.where(z >> qubit & 1, -coefficients, coefficients)).any()


def best_axes(operator: PauliSum) -> Axes:
    """Choose which axes to call X, Y and Z, so that the blocks are small and the entries real."""
    counts = np.bitwise_count(operator.letters())
    used, real = counts.sum(axis=1) > 0, (counts & 1).sum(axis=1) == 0
    parities = conserved_parities(operator)
    totals = [
        z
        for z in parities
        if len(parities) > 1
        and conserves_total_z(operator.with_axes(((z + 1) % 3, (z + 2) % 3, z)))
    ]
    return max(
        ((x, y, z) for x, y, z in permutations(range(3))),
        key=lambda a: (
            not (used[a[0]] or used[a[1]]),
            a[2] in totals,
            a[2] in parities,
            real[a[1]],
        ),
    )


def sparsest_axes(operator: PauliSum) -> Axes:
    """Choose the axes in which a product of the matrix with a vector takes the least work."""

    def work(axes: Axes) -> int:
        turned = operator.with_axes(axes)
        return len(turned.flips) * (1 if turned.is_real else 2)

    return min(((x, y, z) for x, y, z in permutations(range(3))), key=work)


def flip_basis(flips: Iterable[int]) -> list[int]:
    """Return a basis of the masks under exclusive or, with distinct top bits, largest first."""
    basis: list[int] = []
    for mask in flips:
        for known in basis:
            mask = min(mask, mask ^ known)
        if mask:
            basis = sorted([*basis, mask], reverse=True)
    return basis


@dataclass(frozen=True)
class Sectors:
    """The basis states, split into sets that the operator never leaves.

    Attributes:
        label: The sector of each state.
        position: The place of each state in its sector.
        groups: For each size of sector, their states, shape (sectors, size).
    """

    label: Array
    position: Array
    groups: list[Array]

    @classmethod
    def of(cls, operator: PauliSum) -> Sectors:
        """Split by every conserved product of Z, and by total Z where it is conserved."""
        states = np.arange(2**operator.num_qubits)
        basis = flip_basis(operator.flips.tolist())
        if len(basis) == operator.num_qubits:
            return cls(np.zeros_like(states), states, [states[None]])
        label = states
        for mask in basis:
            label = np.minimum(label, label ^ mask)
        if conserves_total_z(operator):
            label = label << 5 | np.bitwise_count(states)
        groups = groups_by_size(np.unique(label, return_inverse=True)[1])
        position = np.empty_like(states)
        for group in groups:
            position[group] = np.arange(group.shape[1])
        return cls(label, position, groups)

    def partners(self, flips: Array, states: Array) -> Array:
        """Return the position of each state ^ flip, or -1 where that leaves the sector."""
        images = flips[:, None] ^ states
        return np.where(self.label[images] == self.label[states], self.position[images], -1)
