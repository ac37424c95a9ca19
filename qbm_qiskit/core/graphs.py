"""Graphs as (E, 2) arrays of edges."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
import rustworkx
from qiskit.transpiler import CouplingMap
from scipy import sparse
from scipy.sparse import csgraph

from .._numerics import distinct_sorted
from .._runtime import Array, checks

GraphLike: TypeAlias = (
    Iterable[Iterable[int]] | CouplingMap | rustworkx.PyGraph | rustworkx.PyDiGraph
)


def edge_array(edges: Any, num_qubits: int | None = None) -> Array:
    """Check a list of pairs of distinct qubits and return it as integers, in the order given."""
    array = np.asarray(edges if hasattr(edges, "shape") else list(edges))
    if array.size == 0:
        return np.zeros((0, 2), dtype=np.int64)
    if array.ndim != 2 or array.shape[1] != 2:
        raise ValueError(f"edges must have shape (E, 2), not {array.shape}")
    if array.dtype.kind not in "iu" and (checks.real_array("edges", array) % 1).any():
        raise ValueError("edges must hold whole numbers, the indices of qubits")
    array = array.astype(np.int64, copy=False)
    limit = np.inf if num_qubits is None else num_qubits
    if array.min() < 0 or array.max() >= limit:
        bad = array[((array < 0) | (array >= limit)).any(axis=1)][0].tolist()
        allowed = "below 0" if num_qubits is None else f"outside 0 to {num_qubits - 1}"
        raise ValueError(f"edge {tuple(bad)} names a qubit {allowed}")
    looped = array[array[:, 0] == array[:, 1], 0]
    if len(looped):
        raise ValueError(f"edge ({looped[0]}, {looped[0]}) joins a qubit to itself")
    return array


def distinct_edges(edges: Any, num_qubits: int) -> Array:
    """Do as `edge_array`, where a repeated pair could not be added up."""
    pairs = edge_array(edges, num_qubits)
    if len(distinct_sorted(edge_keys(pairs, num_qubits))) < len(pairs):
        raise ValueError("edges lists a pair twice")
    return pairs


def read_graph(graph: Any, num_qubits: int | None = None) -> tuple[int, Array]:
    """Return the qubit count and edges of an edge list, a `CouplingMap` or a rustworkx graph.

    A pair that is listed more than once, in either direction, keeps only its first place.
    """
    size = 1
    if isinstance(graph, CouplingMap):
        graph = graph.graph
    if isinstance(graph, rustworkx.PyGraph | rustworkx.PyDiGraph):
        size = max(graph.node_indices(), default=0) + 1
        graph = graph.edge_list()
    elif isinstance(graph, str) or not hasattr(graph, "__iter__"):
        raise TypeError(
            f"a graph is an edge list, a CouplingMap or a rustworkx graph, not {graph!r}; "
            "see models.chain and models.lattice"
        )
    if num_qubits is not None:
        size = checks.integer("num_qubits", num_qubits, size)
    edges = edge_array(graph, num_qubits)
    size = max(size, int(edges.max(initial=0)) + 1)
    _, first = np.unique(edge_keys(edges, size), return_index=True)
    return size, edges[np.sort(first)]


def edge_keys(edges: Array, num_qubits: int) -> Array:
    """Number each pair, whichever way round, so that sorted edges have rising keys."""
    i, j = edges[..., 0], edges[..., 1]
    keys: Array = np.minimum(i, j) * num_qubits + np.maximum(i, j)
    return keys


def edges_of_keys(keys: Array, num_qubits: int) -> Array:
    """Undo `edge_keys`."""
    edges = np.empty((len(keys), 2), dtype=np.int64)
    np.divmod(keys, num_qubits, out=(edges[:, 0], edges[:, 1]))
    return edges


def sorted_edges(edges: Array, num_qubits: int) -> Array:
    """Return each pair once, in the order and orientation in which a model stores its edges."""
    return edges_of_keys(distinct_sorted(edge_keys(edges, num_qubits)), num_qubits)


def find_edges(edges: Array, pairs: Array, num_qubits: int) -> Array:
    """Return where each pair stands among the sorted `edges`, or -1."""
    keys = np.concatenate([edge_keys(edges, num_qubits), [-1]])
    wanted = edge_keys(pairs, num_qubits)
    place = keys[:-1].searchsorted(wanted)
    return np.where(keys[place] == wanted, place, -1)


def adjacency(edges: Array, num_qubits: int) -> sparse.csr_array:
    """Return the symmetric 0/1 adjacency matrix."""
    both = np.concatenate([edges, edges[:, ::-1]])
    ones = np.ones(len(both), dtype=np.int32)
    return sparse.csr_array((ones, both.T), shape=(num_qubits, num_qubits))


def part_labels(edges: Array, num_qubits: int) -> Array:
    """Number the connected parts by their lowest qubits, and return each qubit's number.

    This is Shiloach and Vishkin's hooking, since SciPy spends 0.1 ms on the smallest graph.
    """
    qubits = np.arange(num_qubits)
    roots = qubits.copy()
    first, second = edges.T
    while len(first):
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while np.count_nonzero((above := roots[roots]) != roots):
            roots = above
        first, second = roots[first], roots[second]
        is_open = first != second
        first, second = first[is_open], second[is_open]
    labels: Array = ((roots == qubits).cumsum() - 1)[roots]
    return labels


def parts_with_loops(edges: Array, num_qubits: int) -> tuple[Array, Array]:
    """Return `part_labels`, and the numbers of the parts that are no trees."""
    labels = part_labels(edges, num_qubits)
    sizes = np.bincount(labels)
    edge_counts = np.bincount(labels[edges[:, 0]], minlength=len(sizes))
    return labels, np.flatnonzero(edge_counts >= sizes)


def is_forest(edges: Array, num_qubits: int) -> bool:
    """Tell whether distinct edges close no loop."""
    return len(parts_with_loops(edges, num_qubits)[1]) == 0


def banded_order(graph: sparse.csr_array) -> Array:
    """Order the qubits of a symmetric matrix so that its entries lie near the diagonal."""
    return np.asarray(csgraph.reverse_cuthill_mckee(graph, symmetric_mode=True), dtype=np.int64)


def smoothest_modes(graph: sparse.csr_array, count: int) -> Array:
    """Return the lowest modes of the Laplacian that vary in a part. They run along its length."""
    values, modes = np.linalg.eigh(csgraph.laplacian(graph.astype(float)).toarray())
    return np.asarray(modes.T[values > 1e-9][:count].round(9))


def _graph(edges: Array, num_qubits: int) -> rustworkx.PyGraph[None, None]:
    graph: rustworkx.PyGraph[None, None] = rustworkx.PyGraph()
    graph.add_nodes_from([None] * num_qubits)
    graph.add_edges_from_no_data(list(map(tuple, edges.tolist())))
    return graph


def edge_layers(edges: Array, num_qubits: int) -> list[Array]:
    """Share out the edges among few layers, in none of which two of them meet."""
    graph = _graph(edges, num_qubits)
    if rustworkx.is_bipartite(graph):
        layer_of = rustworkx.graph_bipartite_edge_color(graph)
    else:
        layer_of = rustworkx.graph_misra_gries_edge_color(graph)
    numbers = np.array([layer_of[edge] for edge in range(len(edges))])
    return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]


def colors(edges: Array, num_qubits: int) -> Array:
    """Colour the qubits, greedily with few colours, so that no edge joins two of one colour."""
    graph = _graph(edges, num_qubits)
    strategies = rustworkx.ColoringStrategy.Degree, rustworkx.ColoringStrategy.Saturation
    found = (rustworkx.graph_greedy_color(graph, strategy=each) for each in strategies)
    return min((np.array([color[q] for q in range(num_qubits)]) for color in found), key=np.max)


def spanning_forest(edges: Array, priority: Array) -> tuple[Array, Array]:
    """Search each part breadth first, from its qubit of the highest priority.

    Returns:
        The qubits, each after its parent, and each qubit's parent, which is -1 for a root.
    """
    n = len(priority)
    labels = part_labels(edges, n)
    by_part = np.lexsort((-priority, labels))
    roots = by_part[np.flatnonzero(np.diff(labels[by_part], prepend=-1))]
    # One extra node above all roots makes the forest a tree.
    links = np.concatenate([edges, np.column_stack([np.full(len(roots), n), roots])])
    order, parents = csgraph.breadth_first_order(adjacency(links, n + 1), n)
    return order[1:].astype(np.int64), np.where(parents[:n] == n, -1, parents[:n]).astype(np.int64)


def satisfying_signs(edges: Array, couplings: Array, num_qubits: int) -> Array:
    """Return spins of +-1 that satisfy a spanning forest, and so all bonds if that can be."""
    signs = sparse.csr_array((np.sign(couplings), edges.T), shape=(num_qubits, num_qubits))
    order, parents = spanning_forest(edges[couplings != 0], np.zeros(num_qubits))
    children = order[parents[order] >= 0]
    spins = [1] * num_qubits
    if len(children):
        steps = (signs + signs.T)[children, parents[children]]
        for child, parent, step in zip(
            children.tolist(), parents[children].tolist(), steps.tolist(), strict=True
        ):
            spins[child] = spins[parent] * int(step)
    return np.array(spins)
