"""The classical distribution of the bit strings that a Gibbs circuit starts from.

In a marginal over some qubits, the first qubit is the high bit.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import splu

from ...._runtime import Array
from ....core import bit_rows

_FLOOR = 1e-14


def _index(bits: Array) -> Array:
    index: Array = bits @ (1 << np.arange(bits.shape[-1])[::-1])
    return index


@dataclass(frozen=True, eq=False)
class Table:
    """Any distribution, as probabilities with one axis for each qubit."""

    probabilities: Array

    def marginal(self, qubits: list[int]) -> Array:
        """Return the 2^k probabilities of these qubits."""
        moved = np.moveaxis(self.probabilities, qubits, range(len(qubits)))
        return np.asarray(moved.reshape(2 ** len(qubits), -1).sum(axis=1))

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Draw bit strings, shape (count, n)."""
        draws = rng.choice(self.probabilities.size, count, p=self.probabilities.ravel())
        return bit_rows(self.probabilities.ndim).astype(np.uint8)[draws]


@dataclass(frozen=True, eq=False)
class MarkovChains:
    """A distribution in which each bit depends on at most one other.

    Attributes:
        order: The qubits, each after its parent.
        parents: Each qubit's parent, or -1.
        chances: P(bit = 1) given a parent bit of 0 and of 1, shape (n, 2). Without a parent, the
            first holds.
        flip: Whether a fair coin then flips all the bits, which restores a broken symmetry.
    """

    order: Array
    parents: Array
    chances: Array
    flip: bool = False

    @cached_property
    def _recursion(self) -> object:
        n, child = len(self.parents), np.flatnonzero(self.parents >= 0)
        slopes = self.chances[child, 1] - self.chances[child, 0]
        links = sparse.csc_array((slopes, (child, self.parents[child])), shape=(n, n))
        return splu(sparse.eye_array(n, format="csc") - links)

    def propagate(self, values: Array, backwards: bool = False) -> Array:
        """Solve x_i = values_i + (chances[i,1] - chances[i,0]) x_parent, or its transpose."""
        solution: Array = self._recursion.solve(values, "T" if backwards else "N")  # type: ignore[attr-defined]
        return solution

    @cached_property
    def ones(self) -> Array:
        """P(bit = 1) of each qubit, before any flip."""
        return np.clip(self.propagate(self.chances[:, 0]), _FLOOR, 1 - _FLOOR)

    def marginal(self, qubits: list[int]) -> Array:
        """Return the 2^k probabilities of these qubits."""
        bits, total = bit_rows(len(qubits)), np.ones(2 ** len(qubits))
        for column, qubit in enumerate(qubits):
            # Walk up to the nearest ancestor among `qubits`, composing the steps on the way.
            base, slope, node = 0.0, 1.0, qubit
            while node >= 0 and (node == qubit or node not in qubits):
                zero, one = self.chances[node]
                base, slope, node = base + slope * zero, slope * (one - zero), self.parents[node]
            chance = base + (slope * bits[:, qubits.index(node)] if node >= 0 else 0)
            total *= np.where(bits[:, column], chance, 1 - chance)
        return (total + total[::-1]) / 2 if self.flip else total

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Draw bit strings, shape (count, n)."""
        bits = np.zeros((len(self.parents) + 1, count), dtype=np.uint8)
        for qubit in self.order:
            bits[qubit] = rng.random(count) < self.chances[qubit, bits[self.parents[qubit]]]
        if self.flip:
            bits ^= rng.integers(2, size=count, dtype=np.uint8)
        return bits[:-1].T


class Fit(NamedTuple):
    """A distribution set against the cones' diagonals: the bound is <diagonal> + entropy."""

    distribution: Table | MarkovChains
    bound: float
    entropy: float
    marginals: list[Array]
    gradient: Array


class TableFamily:
    """All distributions. The best is the Boltzmann one of the diagonal, so nothing is trained."""

    def __init__(self, num_qubits: int, cone_qubits: list[Array]) -> None:
        self._shape, bits = (2,) * num_qubits, bit_rows(num_qubits)
        self._places = [
            _index(bits[:, qubits]) + (np.arange(len(qubits)) << qubits.shape[1])
            for qubits in cone_qubits
        ]

    def start(self, fields: Array) -> Array:
        """Return the angles to start from, given the field on each bit."""
        return np.zeros(0)

    def fit(self, angles: Array, diagonals: list[Array]) -> Fit:
        """Evaluate the bound."""
        pairs = list(zip(diagonals, self._places, strict=True))
        levels = np.sum([diagonal.take(places).sum(axis=1) for diagonal, places in pairs], axis=0)
        weights = np.exp(levels - levels.max())
        bound, weights = levels.max() + np.log(weights.sum()), weights / weights.sum()
        marginals = [
            np.bincount(places.ravel(), np.repeat(weights, places.shape[1]), diagonal.size)
            for diagonal, places in pairs
        ]
        entropy = special.entr(weights).sum()
        return Fit(Table(weights.reshape(self._shape)), bound, entropy, marginals, angles)


class ChainFamily:
    """Markov chains along the paths, with each chance written as the squared sine of an angle."""

    def __init__(self, paths: list[list[int]], cone_qubits: list[Array]) -> None:
        order = np.concatenate(paths)
        parents = np.empty_like(order)
        parents[order] = np.concatenate([[-1, *path[:-1]] for path in paths])
        self._chains = MarkovChains(order, _cut_gaps(order, parents, cone_qubits), np.zeros(0))
        # A cone's probability is a product of entries [qubit, parent bit or 2 for unseen, bit].
        self._factors = []
        for qubits in cone_qubits:
            bits = bit_rows(qubits.shape[1])
            is_parent = self._chains.parents[qubits][:, :, None] == qubits[:, None, :]
            given = np.where(is_parent.any(axis=2), bits[:, is_parent.argmax(axis=2)], 2)
            self._factors.append((6 * qubits + 2 * given + bits[:, None, :]).swapaxes(0, 1))

    def start(self, fields: Array) -> Array:
        """Return the angles to start from, given the field on each bit."""
        return np.repeat(np.arcsin(np.sqrt(special.expit(-2 * np.clip(fields, -3, 3)))), 2)

    def fit(self, angles: Array, diagonals: list[Array]) -> Fit:
        """Evaluate the bound and its gradient by the angles."""
        chances = np.clip(np.sin(angles) ** 2, _FLOOR, 1 - _FLOOR).reshape(-1, 2)
        chains = replace(self._chains, chances=chances)
        ones = np.column_stack([chances, chains.ones])
        table = np.stack([1 - ones, ones], axis=2)
        marginals = [table.take(factors).prod(axis=2) for factors in self._factors]
        by_table, mean = np.zeros(table.size), 0.0
        for factors, marginal, diagonal in zip(self._factors, marginals, diagonals, strict=True):
            parts = marginal * diagonal
            by_table += np.bincount(factors.ravel(), np.repeat(parts, factors.shape[2]), table.size)
            mean += parts.sum()
        slopes = np.diff(by_table.reshape(table.shape) / table)[..., 0]

        child = chains.parents >= 0
        above = np.where(child, chains.ones[chains.parents], 0)
        shares = np.column_stack([1 - above, above])
        entropies = special.entr(chances) + special.entr(1 - chances)
        entropy = float(np.vdot(shares, entropies))
        by_ones = slopes[:, 2] + np.bincount(
            chains.parents[child], np.diff(entropies)[child, 0], len(child)
        )
        by_ones = chains.propagate(by_ones, backwards=True)
        by_chances = slopes[:, :2] + shares * (by_ones[:, None] - special.logit(chances))
        return Fit(
            chains, mean + entropy, entropy, marginals, by_chances.ravel() * np.sin(2 * angles)
        )


def _cut_gaps(order: Array, parents: Array, cone_qubits: list[Array]) -> Array:
    """Cut links until no cone holds two separate stretches of one chain."""
    place = np.argsort(order)
    for cone in (cone for qubits in cone_qubits for cone in qubits):
        places = np.sort(place[cone])
        for gap in np.flatnonzero(np.diff(places) > 1):
            if (parents[order[places[gap] + 1 : places[gap + 1] + 1]] >= 0).all():
                parents[order[places[gap + 1]]] = -1
    return parents
