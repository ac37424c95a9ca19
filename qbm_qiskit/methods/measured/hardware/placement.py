"""Choosing a physical qubit for each of a model's, so that its bonds lie on good couplers."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise

import rustworkx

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

    def of_bond(self, i: int, j: int, here: int, there: int) -> float:
        missing = self.of_missing[i][j]
        return min(self.steps[here].get(there, missing), missing)

    def of_layout(self, layout: _Layout) -> float:
        bonds = ((i, j) for i, near in enumerate(self.of_missing) for j in near if i < j)
        on_bonds = sum(self.of_bond(i, j, layout[i], layout[j]) for i, j in bonds)
        return on_bonds + sum(self.of_qubit[qubit] for qubit in layout)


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
    degree = max(1, *map(len, costs.steps.values()))
    width = min(_BEAM_WIDTH, _BEAM_STEPS // (len(order) * degree) + 1)
    beam: list[tuple[float, int, _Layout]] = [(0.0, 0, ())]
    for place, qubit in enumerate(order):
        placed = [(other, rank[other]) for other in costs.of_missing[qubit] if rank[other] < place]
        open_ends = [earlier for earlier in range(place + 1) if last_use[earlier] > place]
        # Layouts that use the same qubits and have the same open ends have the same future.
        grown: dict[tuple[int, ...], tuple[float, int, _Layout]] = {}
        for number, (cost, used, layout) in enumerate(beam):
            beside = {there for _, earlier in placed for there in costs.steps[layout[earlier]]}
            for there in costs.of_qubit if number < _JUMPING_STATES else beside:
                if used >> there & 1:
                    continue
                total = cost + costs.of_qubit[there]
                total += sum(costs.of_bond(qubit, q, there, layout[k]) for q, k in placed)
                state = total, used | 1 << there, (*layout, there)
                key = state[1], *(state[2][end] for end in open_ends)
                if key not in grown or total < grown[key][0]:
                    grown[key] = state
        beam = heapq.nsmallest(width, grown.values())
    return tuple(beam[0][2][rank[qubit]] for qubit in range(len(order)))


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
    return list(min(layouts, key=costs.of_layout))
