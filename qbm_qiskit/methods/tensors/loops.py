"""The loop corrections to belief propagation.

Each bond is cut down to a few modes, and that network is contracted exactly. The correction is its
result less that of the shortest paths through the same modes. A graph that is too wide for that is
cut into bands in two ways, and the two corrections are joined by inclusion and exclusion.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from ..._runtime import Array, TooLargeError, costs
from ...core import adjacency, part_labels
from .frontier import FrontierContraction
from .messages import PathContraction, Signed
from .modes import bond_modes, in_modes, projected
from .network import Edge, Network
from .ordering import crossings, narrow_order
from .topology import neighbour_lists, shortest_loop

_LONG_LOOP = 12
_WIDEST_WHOLE = 7
_WIDEST_BAND = 8
_FEWEST_MODES = 3
_MOST_MODES = 128
_MOST_ENTRIES_PER_QUBIT = 6e4


class _Cutting(NamedTuple):
    """Bonds to cut, the order for what is left, and how many bonds cross each gap in it."""

    sign: int
    cut: set[Edge]
    order: Array
    widths: Array

    @classmethod
    def of(cls, sign: int, edges: Array, is_cut: Array, num_qubits: int) -> _Cutting:
        kept = edges[~is_cut]
        order = narrow_order(kept, num_qubits)
        order = order[np.argsort(part_labels(kept, num_qubits)[order], kind="stable")]
        cut = {bond for i, j in edges[is_cut].tolist() for bond in ((i, j), (j, i))}
        return cls(sign, cut, order, crossings(np.argsort(order)[kept], num_qubits))


def _depths(edges: Array, num_qubits: int) -> Array:
    """Return each qubit's distance from a far corner of its part."""
    graph = adjacency(edges, num_qubits)
    labels = part_labels(edges, num_qubits)
    depths = np.zeros(num_qubits)
    for _ in range(2):
        by_part = np.lexsort((-depths, labels))
        corners = by_part[np.flatnonzero(np.diff(labels[by_part], prepend=-1))]
        depths = csgraph.dijkstra(graph, indices=corners, unweighted=True, min_only=True)
    return np.asarray(depths, dtype=np.int64)


class Loops:
    """The plan for the loop corrections on one graph.

    Attributes:
        girth: The length of the shortest loop, counted up to 12.
        is_banded: Whether some long loops are left out.

    Raises:
        TooLargeError: Even bands are too wide.
    """

    def __init__(self, edges: Array, num_qubits: int) -> None:
        self.girth = shortest_loop(neighbour_lists(edges, num_qubits), _LONG_LOOP)
        self._degrees = np.bincount(edges.ravel(), minlength=num_qubits)
        self._cuttings = [_Cutting.of(1, edges, np.zeros(len(edges), bool), num_qubits)]
        self.is_banded = self._width > _WIDEST_WHOLE
        if self.is_banded and self.girth == _LONG_LOOP:
            self._cuttings = list(self._bands(edges, num_qubits))
        if self._width > _WIDEST_BAND or (self.is_banded and len(self._cuttings) == 1):
            raise TooLargeError(
                f"the graph is too wide for its loops to be summed: {self._width} bonds cross one "
                f"cut, and the limit is {_WIDEST_WHOLE}"
            )

    @property
    def _width(self) -> int:
        return int(max(cutting.widths.max() for cutting in self._cuttings))

    def _bands(self, edges: Array, num_qubits: int) -> Iterator[_Cutting]:
        """Cut at two sets of depths, so far apart that no shortest loop meets both."""
        depths = _depths(edges, num_qubits)[edges]
        phases = np.where(depths[:, 0] != depths[:, 1], depths.max(axis=1) % _LONG_LOOP, -1)
        first = phases == 0
        second = phases == _LONG_LOOP // 2
        for sign, is_cut in ((1, first), (1, second), (-1, first | second)):
            yield _Cutting.of(sign, edges, is_cut, num_qubits)

    def _entries(self, modes: int) -> float:
        return sum((float(modes) ** cutting.widths).sum() for cutting in self._cuttings)

    def mode_count(self, bond: int) -> int:
        """Return the modes to keep beside this bond dimension: more for a larger one."""
        junctions = self._degrees.max() - 2
        wanted = 3 * bond if junctions == 0 else 2 + round(2 * math.sqrt(bond) / junctions)
        allowed = _MOST_ENTRIES_PER_QUBIT * len(self._degrees) * min(bond / 16, 2)
        counts = range(min(wanted, _MOST_MODES), _FEWEST_MODES, -1)
        return next((count for count in counts if self._entries(count) <= allowed), _FEWEST_MODES)

    def seconds(self, bond: int, products: Array) -> float:
        """Predict `corrections`, given the product of each qubit's bonds."""
        finding = costs.mode_seconds(self.mode_count(bond), self._degrees, products)
        return finding + 4 * len(products) * self.step_seconds(bond)

    def step_seconds(self, bond: int) -> float:
        """Predict taking the frontiers past one qubit."""
        entries = self._entries(self.mode_count(bond)) / len(self._degrees)
        return costs.frontier_seconds(entries, len(self._cuttings))

    def memory(self, bond: int, products: Array) -> float:
        """Predict the bytes of the frontiers, and of the largest tensor in all its modes."""
        modes = self.mode_count(bond)
        stacks = float(modes) ** np.ceil(self._degrees / 2) * products
        return float(40 * self._entries(modes) + 100 * stacks.max())

    def corrections(self, network: Network, bond: int) -> tuple[Signed, Signed]:
        """Return contractions that add up to the correction, and the same with fewer modes."""
        count = self.mode_count(bond)
        modes = bond_modes(network, count, distance=max(self.girth // 2 - 2, 1))
        tensors = [in_modes(network, modes, site) for site in range(len(network.tensors))]

        def correction(count: int) -> Signed:
            signed: Signed = []
            for sign, cut, order, _ in self._cuttings:
                kept = {edge: rows[: 1 if edge in cut else count] for edge, rows in modes.items()}
                counts = {edge: len(rows) for edge, rows in kept.items()}
                signed += [
                    (sign, FrontierContraction(network.neighbours, tensors, counts, order)),
                    (-sign, PathContraction(network, partial(projected, kept))),
                ]
            return signed

        return correction(count), correction(min(count - 1, math.ceil(0.7 * count)))
