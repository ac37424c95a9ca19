"""The classical distribution of the bit strings that a Gibbs circuit starts from.

In a marginal over some qubits, the first qubit is the high bit.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.sparse.linalg import SuperLU, splu

from ...._runtime import Array
from ....core import bit_rows
from ....files import stored_as

# Up to so many qubits, the probability of every string is listed.
LARGEST_TABLE = 12
_FLOOR = 1e-14


def _index(bits: Array) -> Array:
    index: Array = bits @ (1 << np.arange(bits.shape[-1])[::-1])
    return index


@stored_as("table")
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


@stored_as("markov_chains")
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

    def __getstate__(self) -> dict[str, Any]:
        # The cached factorisation cannot be pickled.
        return {item.name: getattr(self, item.name) for item in fields(self)}

    @cached_property
    def _recursion(self) -> SuperLU:
        n = len(self.parents)
        child = np.flatnonzero(self.parents >= 0)
        slopes = self.chances[child, 1] - self.chances[child, 0]
        links = sparse.csc_array((slopes, (child, self.parents[child])), shape=(n, n))
        return splu(sparse.eye_array(n, format="csc") - links)

    def propagate(self, values: Array, backwards: bool = False) -> Array:
        """Solve x_i = values_i + (chances[i,1] - chances[i,0]) x_parent, or its transpose."""
        solution: Array = self._recursion.solve(values, "T" if backwards else "N")
        return solution

    @cached_property
    def ones(self) -> Array:
        """P(bit = 1) of each qubit, before any flip."""
        return np.clip(self.propagate(self.chances[:, 0]), _FLOOR, 1 - _FLOOR)

    def marginal(self, qubits: list[int]) -> Array:
        """Return the 2^k probabilities of these qubits."""
        bits = bit_rows(len(qubits))
        total = np.ones(2 ** len(qubits))
        for column, qubit in enumerate(qubits):
            # Walk up to the nearest ancestor among `qubits`, composing the steps on the way.
            base = 0.0
            slope = 1.0
            node = qubit
            while node >= 0 and (node == qubit or node not in qubits):
                given_zero, given_one = self.chances[node]
                base += slope * given_zero
                slope *= given_one - given_zero
                node = self.parents[node]
            chance = base + (slope * bits[:, qubits.index(node)] if node >= 0 else 0)
            total *= np.where(bits[:, column], chance, 1 - chance)
        return (total + total[::-1]) / 2 if self.flip else total

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Draw bit strings, shape (count, n)."""
        # The spare last row of zeros serves as the parent -1.
        bits = np.zeros((len(self.parents) + 1, count), dtype=np.uint8)
        for qubit in self.order:
            parent_bits = bits[self.parents[qubit]]
            bits[qubit] = rng.random(count) < self.chances[qubit, parent_bits]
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
        self._shape = (2,) * num_qubits
        bits = bit_rows(num_qubits)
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
        bound = levels.max() + np.log(weights.sum())
        weights = weights / weights.sum()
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
            entries = 6 * qubits + 2 * given + bits[:, None, :]
            self._factors.append(entries.swapaxes(0, 1))

    def start(self, fields: Array) -> Array:
        """Return the angles to start from, given the field on each bit."""
        chances = special.expit(-2 * np.clip(fields, -3, 3))
        return np.repeat(np.arcsin(np.sqrt(chances)), 2)

    def fit(self, angles: Array, diagonals: list[Array]) -> Fit:
        """Evaluate the bound and its gradient by the angles."""
        chances = np.clip(np.sin(angles) ** 2, _FLOOR, 1 - _FLOOR).reshape(-1, 2)
        chains = replace(self._chains, chances=chances)
        ones = np.column_stack([chances, chains.ones])
        table = np.stack([1 - ones, ones], axis=2)
        marginals = [table.take(factors).prod(axis=2) for factors in self._factors]
        by_table = np.zeros(table.size)
        mean = 0.0
        for factors, marginal, diagonal in zip(self._factors, marginals, diagonals, strict=True):
            parts = marginal * diagonal
            by_table += np.bincount(factors.ravel(), np.repeat(parts, factors.shape[2]), table.size)
            mean += parts.sum()
        slopes = np.diff(by_table.reshape(table.shape) / table)[..., 0]

        has_parent = chains.parents >= 0
        parent_ones = np.where(has_parent, chains.ones[chains.parents], 0)
        shares = np.column_stack([1 - parent_ones, parent_ones])
        entropies = special.entr(chances) + special.entr(1 - chances)
        entropy = float(np.vdot(shares, entropies))
        entropy_by_parent = np.diff(entropies)[has_parent, 0]
        entropy_by_ones = np.bincount(chains.parents[has_parent], entropy_by_parent, len(chances))
        by_ones = chains.propagate(slopes[:, 2] + entropy_by_ones, backwards=True)
        by_chances = slopes[:, :2] + shares * (by_ones[:, None] - special.logit(chances))
        by_angles = by_chances.ravel() * np.sin(2 * angles)
        return Fit(chains, mean + entropy, entropy, marginals, by_angles)


def _cut_gaps(order: Array, parents: Array, cone_qubits: list[Array]) -> Array:
    """Cut links until no cone holds two separate stretches of one chain."""
    place = np.argsort(order)
    for cone in (cone for qubits in cone_qubits for cone in qubits):
        places = np.sort(place[cone])
        for gap in np.flatnonzero(np.diff(places) > 1):
            across_gap = order[places[gap] + 1 : places[gap + 1] + 1]
            if (parents[across_gap] >= 0).all():
                parents[across_gap[-1]] = -1
    return parents
