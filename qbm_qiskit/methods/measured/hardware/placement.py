"""Choosing a physical qubit for each of a model's, so that its bonds lie on good couplers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise

import numpy as np
import rustworkx

from ...._runtime import Array
from .device import Device

_Layout = tuple[int, ...]
_Bonds = Mapping[tuple[int, int], float]
_BEAM_WIDTH = 2000
_BEAM_STEPS = 10**6
_EXACT_FITS = 3000
_MATCHING_STEPS = 300_000
_JUMPING_STATES = 4


class _Costs:
    """Rough losses of accuracy, on the scale of a correlation."""

    def __init__(self, device: Device, bonds: _Bonds, num_qubits: int) -> None:
        live = device.live_qubits(num_qubits)
        # Readout is corrected, so its error costs only shots.
        self.of_qubit = {
            q: 0.2 * device.readout_error(q) + 8 * device.rotation_error(q) for q in live
        }
        self.steps: dict[int, dict[int, float]] = {qubit: {} for qubit in live}
        for (here, there), error in (device.couplers or {}).items():
            if here in self.steps and there in self.steps:
                self.steps[here][there] = 4 * error
        # What it costs for a bond to have no gate.
        self.of_missing: list[dict[int, float]] = [{} for _ in range(num_qubits)]
        strongest = max(bonds.values(), default=1.0)
        for (i, j), strength in bonds.items():
            self.of_missing[i][j] = self.of_missing[j][i] = strength / strongest
        # The same as arrays. The spare last qubit, which is of no use, pads the rows of `near`.
        self.spare = max(live) + 1
        self.on_qubits = np.full(self.spare + 1, np.inf)
        self.on_qubits[live] = list(self.of_qubit.values())
        degree = max(1, *map(len, self.steps.values()))
        self.near = np.full((self.spare + 1, degree), self.spare)
        self._on_couplers = np.full(self.near.shape, np.inf)
        for qubit, steps in self.steps.items():
            self.near[qubit, : len(steps)] = list(steps)
            self._on_couplers[qubit, : len(steps)] = list(steps.values())

    def of_bond(self, i: int, j: int, here: Array, there: Array) -> Array:
        steps = np.where(self.near[here] == there[:, None], self._on_couplers[here], np.inf)
        return np.asarray(steps.min(axis=1, initial=self.of_missing[i][j]))

    def of_layouts(self, layouts: Array) -> Array:
        bonds = ((i, j) for i, near in enumerate(self.of_missing) for j in near if i < j)
        on_bonds = sum(self.of_bond(i, j, layouts[:, i], layouts[:, j]) for i, j in bonds)
        return np.asarray(on_bonds + self.on_qubits[layouts].sum(axis=1))


def _graph(near: Mapping[int, Mapping[int, float]]) -> rustworkx.PyGraph[int, None]:
    graph: rustworkx.PyGraph[int, None] = rustworkx.PyGraph(multigraph=False)
    node = dict(zip(near, graph.add_nodes_from(list(near)), strict=True))
    graph.add_edges_from_no_data([(node[a], node[b]) for a in near for b in near[a]])
    return graph


def _exact_fits(costs: _Costs) -> Iterator[_Layout]:
    """Yield layouts that put every bond on a live coupler."""
    device = _graph(costs.steps)
    model = _graph(dict(enumerate(costs.of_missing)))
    mappings = rustworkx.vf2_mapping(
        device, model, subgraph=True, induced=False, id_order=False, call_limit=_MATCHING_STEPS
    )
    for mapping in islice(mappings, min(_EXACT_FITS, _BEAM_STEPS // model.num_nodes())):
        yield tuple(device[node] for node, _ in sorted(mapping.items(), key=lambda pair: pair[1]))


def _walk(costs: _Costs, paths: Sequence[Sequence[int]]) -> list[int]:
    """Order the qubits depth first, keeping to the paths where there is a choice."""
    on_paths = {frozenset(bond) for path in paths for bond in pairwise(path)}
    order: dict[int, None] = {}
    stack = [path[0] for path in sorted(paths, key=len)]
    while stack:
        qubit = stack.pop()
        if qubit not in order:
            order[qubit] = None
            near = costs.of_missing[qubit]
            stack += sorted(near, key=lambda q: (frozenset((qubit, q)) in on_paths, near[q]))
    return list(order)


def _beam_search(costs: _Costs, order: list[int]) -> _Layout:
    """Place one qubit after another, keeping the cheapest partial layouts."""
    rank = {qubit: place for place, qubit in enumerate(order)}
    last_use = [max(map(rank.__getitem__, costs.of_missing[q]), default=0) for q in order]
    width = min(_BEAM_WIDTH, _BEAM_STEPS // (len(order) * costs.near.shape[1]) + 1)
    live = np.array(list(costs.of_qubit))
    # A set of qubits is known by the sum of their random marks.
    marks = np.random.default_rng(0).integers(2**63, size=costs.spare + 1, dtype=np.uint64) | 1
    totals, sets = np.zeros(1), np.zeros(1, dtype=np.uint64)
    layouts = np.zeros((1, len(order)), dtype=np.int32)
    is_free = np.isfinite(costs.on_qubits)[None]
    for place, qubit in enumerate(order):
        placed = [other for other in costs.of_missing[qubit] if rank[other] < place]
        beside = costs.near[layouts[:, placed]].reshape(len(layouts), -1)
        jumping = min(len(layouts), _JUMPING_STATES)
        rows = np.append(np.indices((jumping, len(live)))[0], np.indices(beside.shape)[0])
        there = np.append(np.tile(live, jumping), beside)
        rows, there = np.array([rows, there])[:, is_free[rows, there]]
        totals = totals[rows] + costs.on_qubits[there]
        for other in placed:
            totals += costs.of_bond(qubit, other, there, layouts[rows, other])
        sets = sets[rows] + marks[there]
        # Layouts that use the same qubits and have the same open ends have the same future.
        futures = sets
        for end in (end for end in range(place + 1) if last_use[end] > place):
            ends = there if end == place else layouts[rows, order[end]]
            futures = marks[-1] * futures + marks[ends]
        by_cost = np.argsort(totals, kind="stable")
        kept = by_cost[np.sort(np.unique(futures[by_cost], return_index=True)[1])[:width]]
        totals, sets = totals[kept], sets[kept]
        layouts, is_free = layouts[rows[kept]], is_free[rows[kept]]
        layouts[:, qubit] = there[kept]
        is_free[np.arange(len(kept)), there[kept]] = False
    return tuple(layouts[0].tolist())


def place(device: Device, bonds: _Bonds, paths: Sequence[Sequence[int]]) -> list[int]:
    """Return the layout that loses least. A bond that it leaves on no coupler gets no gate.

    Args:
        device: Where the qubits go.
        bonds: The strength of each coupled pair.
        paths: Chains of the strongest bonds, which hold every qubit once.
    """
    n = sum(map(len, paths))
    costs = _Costs(device, bonds, n)
    if device.couplers is None:
        return list(costs.of_qubit)[:n]
    layouts = [*_exact_fits(costs), _beam_search(costs, _walk(costs, paths))]
    return list(layouts[costs.of_layouts(np.array(layouts)).argmin()])
