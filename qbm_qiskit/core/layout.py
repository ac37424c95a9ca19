"""The one order in which parameters, and their expectations, are laid out in a flat vector."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import Array
from .graphs import find_edges, sorted_edges
from .terms import PauliStrings


@dataclass(frozen=True, eq=False)
class Layout:
    """Three fields for each qubit, nine couplings for each edge, and then the long terms.

    Attributes:
        edges: Pairs of qubits, shape (E, 2). `find` needs them sorted, as a model has them.
        long_strings: The strings on three or more qubits. They also give the number of qubits.
    """

    edges: Array
    long_strings: PauliStrings

    @classmethod
    def of_graph(cls, num_qubits: int, edges: Array) -> Layout:
        """Return the layout of the two-local models on a graph."""
        return cls(edges, PauliStrings.empty(num_qubits))

    @property
    def num_qubits(self) -> int:
        """The number of qubits."""
        return self.long_strings.num_qubits

    @property
    def _first_coupling(self) -> int:
        return 3 * self.num_qubits

    @property
    def _first_long_term(self) -> int:
        return self._first_coupling + 9 * len(self.edges)

    def __len__(self) -> int:
        return self._first_long_term + len(self.long_strings)

    def join(self, sites: ArrayLike, pairs: ArrayLike, long: ArrayLike = 0) -> Array:
        """Lay values of shapes (..., n, 3), (..., E, 3, 3) and (..., T) end to end.

        Each is broadcast, so one number serves for a whole part.
        """
        sites, pairs = np.asarray(sites), np.asarray(pairs)
        flat = np.empty((*sites.shape[:-2], len(self)), np.promote_types(sites.dtype, pairs.dtype))
        for part, values in zip(self.split(flat), (sites, pairs, long), strict=True):
            part[...] = values
        return flat

    def split(self, flat: Array) -> tuple[Array, Array, Array]:
        """Undo `join`. The parts are views."""
        leading = flat.shape[:-1]
        n, count = self.long_strings.num_qubits, len(self.edges)
        pairs, long = 3 * n, 3 * n + 9 * count
        return (
            flat[..., :pairs].reshape((*leading, n, 3)),
            flat[..., pairs:long].reshape((*leading, count, 3, 3)),
            flat[..., long:],
        )

    def places(self) -> tuple[Array, Array, Array]:
        """Return the place of each field, coupling and long term, in the shapes of `split`."""
        return self.split(np.arange(len(self)))

    @cached_property
    def strings(self) -> PauliStrings:
        """The operator of each parameter."""
        site_letters = np.arange(3 * self.num_qubits).reshape(-1, 3)
        first = site_letters[self.edges[:, 0], :, None]
        second = site_letters[self.edges[:, 1], None, :]
        pair_letters = np.stack(np.broadcast_arrays(first, second), axis=-1)
        long = self.long_strings
        letters = np.concatenate([site_letters, pair_letters, long.letters], axis=None)
        return PauliStrings.from_letters(self.num_qubits, self.join(1, 2, long.weights), letters)

    def find(self, wanted: PauliStrings) -> Array:
        """Return the place of each wanted string, or -1 where it is no parameter here."""
        places = np.full(len(wanted), -1)
        weights = wanted.weights
        starts = wanted.boundaries[:-1]
        places[weights == 1] = wanted.letters[starts[weights == 1]]

        ends = starts[weights == 2, None] + np.arange(2)
        edge = find_edges(self.edges, wanted.qubits[ends], self.num_qubits)
        within = self._first_coupling + 9 * edge + wanted.axes[ends] @ [3, 1]
        places[weights == 2] = np.where(edge >= 0, within, -1)

        long = self.long_strings.find(wanted.select(np.flatnonzero(weights > 2)))
        places[weights > 2] = np.where(long >= 0, self._first_long_term + long, -1)
        return places

    def union(self, other: Layout) -> Layout:
        """Return the sorted layout that has the parameters of both."""
        edges = sorted_edges(np.concatenate([self.edges, other.edges]), self.num_qubits)
        return Layout(edges, self.long_strings.followed_by(other.long_strings).distinct()[0])
