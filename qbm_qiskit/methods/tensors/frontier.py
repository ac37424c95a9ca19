"""Exact contraction of a network whose bonds hold only a few modes, one qubit after another.

The *frontier* is the contraction of all qubits so far. It has one axis for each bond that leads on.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..._runtime import Array, ConvergenceError
from .basis import pair_values
from .messages import Factors, series_product
from .network import Edge
from .topology import Neighbours


class _Step(NamedTuple):
    """How one qubit is taken in.

    Attributes:
        shape: That of the frontier before it.
        axes: The order of those axes that puts the qubit's own bonds last.
        matrices: The qubit's tensor as (operator, bonds that arrive, bonds that lead on).
    """

    shape: tuple[int, ...]
    axes: tuple[int, ...]
    matrices: Array

    def arranged(self, frontiers: Array) -> Array:
        """Turn a stack of flat frontiers into matrices that `matrices` can multiply."""
        axes = 0, *(axis + 1 for axis in self.axes)
        moved = frontiers.reshape(len(frontiers), *self.shape).transpose(axes)
        return moved.reshape(len(frontiers), -1, self.matrices.shape[1])

    def flattened(self, matrix: Array) -> Array:
        """Undo `arranged`, for one frontier."""
        moved = matrix.reshape([self.shape[axis] for axis in self.axes])
        return moved.transpose(np.argsort(self.axes).astype(int)).ravel()


class FrontierContraction:
    """Sums over every loop.

    Args:
        neighbours: The graph.
        tensors: From `in_modes`.
        counts: How many of its modes each bond keeps. With one, the bond is cut.
        order: Of the qubits.

    Raises:
        ConvergenceError: The loops cancel so nearly that the sum is not positive.
    """

    def __init__(
        self, neighbours: Neighbours, tensors: list[Array], counts: Mapping[Edge, int], order: Array
    ) -> None:
        self._order = order
        self._positions = np.argsort(order)
        self._steps: list[_Step] = []
        self._before = [np.ones(1)]
        self.log_norm = 0.0
        bonds: list[Edge] = []
        for site in order.tolist():
            sizes = [counts[site, other] for other in neighbours[site]]
            tensor = tensors[site][:, *map(slice, sizes)]
            uncut = [other for other, size in zip(neighbours[site], sizes, strict=True) if size > 1]
            tensor = tensor.reshape(7, *(size for size in sizes if size > 1))
            arriving = [other for other in uncut if (other, site) in bonds]
            leaving = [other for other in uncut if other not in arriving]
            passing = [axis for axis, bond in enumerate(bonds) if bond[1] != site]
            axes = *passing, *(bonds.index((other, site)) for other in arriving)
            moved = tensor.transpose(0, *(1 + uncut.index(other) for other in arriving + leaving))
            matrices = moved.reshape(7, math.prod(counts[other, site] for other in arriving), -1)
            self._take_in(_Step(tuple(counts[bond] for bond in bonds), axes, matrices))
            bonds = [bonds[axis] for axis in passing] + [(site, other) for other in leaving]
        if not self._before[-1][0] > 0:
            raise ConvergenceError("the loops of the graph cancel down to rounding")
        self._after = []
        behind = np.ones(1)
        for step in reversed(self._steps):
            self._after.append(behind.reshape(-1, step.matrices.shape[2]))
            behind = step.flattened(self._after[-1] @ step.matrices[0].T)
        self._after.reverse()

    def _take_in(self, step: _Step) -> None:
        frontier = step.arranged(self._before[-1][None])[0] @ step.matrices[0]
        norm = float(np.linalg.norm(frontier)) + 1e-300
        self.log_norm += math.log(norm)
        self._before.append(frontier.ravel() / norm)
        self._steps.append(step._replace(matrices=step.matrices / norm))

    def _closed(self, position: int, arranged: Array) -> Array:
        """Close a stack of arranged frontiers with each of the six real parts of the Paulis."""
        surroundings = arranged.swapaxes(1, 2) @ self._after[position]
        paulis = self._steps[position].matrices[1:]
        return np.asarray(surroundings.reshape(len(arranged), -1) @ paulis.reshape(6, -1).T)

    def _own_frontier(self, position: int) -> Array:
        return self._steps[position].arranged(self._before[position][None])

    def magnetization(self) -> Array:
        """Return <X>, <Y> and <Z> of each qubit."""
        return np.array([self._closed(k, self._own_frontier(k))[0, :3] for k in self._positions])

    def correlations(self, pairs: Array) -> Array:
        """Return the nine correlations of each pair of qubits."""
        values = np.empty((len(pairs), 3, 3))
        spans = self._positions[pairs]
        partners: dict[int, dict[int, int]] = defaultdict(dict)
        for row, (first, second) in enumerate(np.sort(spans, axis=1).tolist()):
            partners[first][second] = row
        for first, rows in partners.items():
            frontiers = self._own_frontier(first) @ self._steps[first].matrices[1:]
            for position in range(first + 1, max(rows) + 1):
                step = self._steps[position]
                arranged = step.arranged(frontiers)
                if position in rows:
                    values[rows[position]] = pair_values(self._closed(position, arranged))
                frontiers = arranged @ step.matrices[0]
        return np.where((spans[:, 0] > spans[:, 1])[:, None, None], values.swapaxes(1, 2), values)

    def product(self, factors: Factors) -> Array:
        """Return the mean of a product of series on single qubits, as a series."""
        positions = self._positions[list(factors)]
        terms = len(next(iter(factors.values())))
        frontiers = np.outer(np.eye(terms)[0], self._before[positions.min()])
        for position in range(positions.min(), positions.max() + 1):
            step = self._steps[position]
            arranged = step.arranged(frontiers)
            factor = factors.get(self._order[position])
            if factor is None:
                frontiers = arranged @ step.matrices[0]
                continue
            operators = np.hstack([factor, 1j * factor[:, 1:]])
            matrices = np.tensordot(operators, step.matrices, 1)
            frontiers = series_product(matrices, arranged, lambda matrix, stack: stack @ matrix)
        return np.asarray(frontiers.reshape(terms, -1) @ self._after[position].ravel()).real
