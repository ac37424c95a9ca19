"""Predicted work, and budgets for it. Every constant of the cost model is here.

Work is counted in *nominal seconds*: a formula's prediction for a two-core machine. It never reads
a clock, so the same input takes the same path everywhere. Each formula counts operations, and
examples/benchmarks/fit_costs.py finds the factor by which it misses measured times.
"""

from __future__ import annotations

import numpy as np

from .arrays import Array
from .errors import TooLargeError

# No job runs for longer unless it is asked to.
LONGEST_BUDGET = 1800.0


def require_budget(seconds: float, budget: float, job: str, advice: str) -> None:
    """Raise `TooLargeError` if the predicted work is over the budget."""
    if seconds > budget:
        raise TooLargeError(
            f"{job} would take about {duration(seconds)}, over its budget of {duration(budget)}",
            advice=f"raise `budget` or {advice}",
        )


def duration(seconds: float) -> str:
    """Spell a time span in its most natural unit."""
    for unit, length in (("years", 3.156e7), ("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds:.3g} s"


def diagonalization_seconds(size: float, is_real: bool) -> float:
    """Predict one dense Hermitian eigenproblem."""
    return (1.1e-10 if is_real else 5.5e-10) * size**3 + (6e-8 if is_real else 1e-7) * size**2


def series_seconds(
    steps: int, band_products: float, size: float, vectors: float, is_real: bool
) -> float:
    """Predict a series with so many products of one band of a matrix with so many vectors."""
    each = 4e-11 if is_real else 6.5e-11
    # Past the cache, the blocks stream from memory.
    streaming = 1 if size < 2**15 else 1.5
    calls = steps * (4e-4 + 5e-7 * vectors + 2e-8 * steps)
    return 0.01 + calls + each * streaming * band_products * size * max(vectors, 32)


def level_sum_seconds(flips: int, size: float, is_real: bool) -> float:
    """Predict the means, in every eigenvector, of strings with so many distinct X masks."""
    return flips * (3e-9 if is_real else 7e-9) * size**2


def band_seconds(flips: int, patterns: int, size: float) -> float:
    """Predict the matrix entries of a Pauli sum with so many distinct X and Z masks."""
    return size * patterns * (1e-8 + 1e-10 * flips)


def enumeration_seconds(num_qubits: int, low_patterns: int) -> float:
    """Predict a sum over all bit strings, with so many distinct Z masks on the lowest qubits."""
    return 3e-4 + max(6e-9, 1e-10 * low_patterns) * 2.0**num_qubits


def elimination_seconds(entries: float, num_qubits: int, passes: float) -> float:
    """Predict so many passes over tables with so many entries in all."""
    # Past some gigabytes, the tables stream from memory.
    each = 2.5e-8 if entries < 2**27 else 4.5e-8
    return 0.02 + 2e-5 * num_qubits + passes * (each * entries + 1e-6 * num_qubits + 1e-4)


def vector_product_seconds(vector_bytes: float, groups: float) -> float:
    """Predict one matrix-free product with so many groups of terms."""
    # Past the cache, the time is that of streaming the vector from memory.
    return 2e-5 + vector_bytes * (1e-11 * groups + (3e-10 if vector_bytes > 2**24 else 0))


def cluster_seconds(size: int) -> float:
    """Predict solving one cluster once."""
    return 3e-6 + 1.2e-7 * 4.0**size + 4e-10 * 8.0**size


def cluster_response_seconds(size: int) -> float:
    """Predict solving one cluster with its susceptibility, which leaves the cache past size 5."""
    return 2 * cluster_seconds(size) + 1e-9 * max(size - 5, 0) * 8.0**size


def cluster_listing_seconds(count: float, size: int) -> float:
    """Predict listing so many clusters of one size, with their counting numbers."""
    return 2.0**size * (1e-7 * count + 2e-5)


def block_listing_seconds(members: float, degree: float) -> float:
    """Predict growing clusters with so many members in all, and sorting the new ones."""
    return float(2e-3 + 2e-7 * members * degree)


def first_blocks_seconds(num_edges: int) -> float:
    """Predict the few orders of blocks that an error needs, before any is listed."""
    return 0.25 + 3e-5 * num_edges


def block_summing_seconds(entries: float, targets: int, temperatures: int) -> float:
    """Predict weighing one cluster, and adding its copies' sites and edges to the lattice's."""
    return 0.015 + (3e-4 + 5e-8 * targets) * temperatures + entries * (6e-8 + 3e-9 * temperatures)


def block_product_seconds(num_qubits: int, pairs: float) -> float:
    """Predict one step of an iterative solver, with a 3 by 3 block for each of so many pairs."""
    return 8e-5 + 1e-7 * num_qubits + 3e-8 * pairs


def mean_field_seconds(parameters: int) -> float:
    """Predict one mean-field solution."""
    return 1.5e-3 + 2e-7 * parameters


def climbing_step_seconds(parameters: int) -> float:
    """Predict one step toward a mean-field solution."""
    return 2e-4 + 1e-8 * parameters


def cavity_step_seconds(num_qubits: int, modes: int, samples: int) -> float:
    """Predict solving every spin once, and summing the rings at each frequency."""
    spins = num_qubits * modes * (1e-5 + 3e-8 * samples)
    return 1e-3 + spins + (modes + 1) * (6e-8 * num_qubits**2 + 1e-9 * num_qubits**3)


def plefka_seconds(num_qubits: int, num_edges: int, order: int, wedges: float) -> float:
    """Predict a solution on the two-qubit terms. `wedges` counts the triangles to be tested."""
    triangles = min(3e-8 * float(num_qubits) ** 3, 1e-6 * wedges) if order == 3 else 0.0
    on_edges = (5e-8 if order == 2 else 6e-7) * num_edges
    return 35 * (triangles + on_edges + 1.2e-7 * num_qubits)


def overlap_seconds(pairs: float, shared_qubits: float) -> float:
    """Predict Plefka's solution on so many overlapping pairs of terms, and qubits in overlaps."""
    return 100 * (5e-8 * pairs + 1.5e-7 * shared_qubits)


def kraus_seconds(num_qubits: int) -> float:
    """Predict one two-qubit Kraus map on Aer's density matrix."""
    return 5e-5 + 1.4e-8 * 4.0**num_qubits


def density_gate_seconds(num_qubits: int) -> float:
    """Predict one standard gate on Aer's density matrix."""
    return 4e-5 + 6e-10 * 4.0**num_qubits


def contraction_seconds(products: float, entries: float, tensors: int) -> float:
    """Predict a light cone's network, from its multiplications and the entries that it moves."""
    return 2e-10 * products + 6e-9 * entries + 4e-4 * tensors


def shot_seconds(shots: float, letters: float) -> float:
    """Predict drawing shots and analysing strings with so many letters in all."""
    return shots * (1e-7 + 1e-8 * letters)


def typical_table_seconds(size: int, clusters: float, distinct: float, is_drawn: bool) -> float:
    """Predict the typical states of clusters of one size, and trial draws from their sum."""
    solving = distinct * (1e-4 + 1.2e-7 * size**2 * 4.0**size)
    return float(solving + clusters * size * (3e-4 if is_drawn else 2e-5))


def training_step_seconds(tensor_entries: float, gates: int) -> float:
    """Predict one evaluation of a Gibbs circuit's free energy and its gradient."""
    return 4e-4 + 2.5e-8 * (tensor_entries + 1500 * gates)


def third_cumulant_seconds(parameters: float, size: float) -> float:
    """Predict the third-order tensor on a space of this size."""
    return size**2 * (2e-10 * parameters**2 * (size + parameters) + 1e-7 * size)


def cluster_sweep_seconds(
    num_qubits: int, num_edges: int, cuts: float, bonds: float, crossings: float
) -> float:
    """Predict a Swendsen-Wang sweep on one core. `crossings` sums the cuts at all edges' ends."""
    return (
        2e-7
        + 3e-8 * num_qubits
        + 8e-9 * num_edges
        + 5e-8 * cuts
        + 2.5e-8 * bonds
        + 4e-9 * crossings
    )


def line_sweep_seconds(num_qubits: int, num_edges: int, cuts: float, crossings: float) -> float:
    """Predict one sweep of single-line updates on one core."""
    return 1e-7 + 4e-8 * num_qubits + 8e-9 * num_edges + 5e-8 * cuts + 6e-9 * crossings


def line_sum_seconds(num_qubits: int, num_edges: int, steps: float) -> float:
    """Predict summing over each line in turn on one core, with so many steps in their fields."""
    return 2e-7 + 6e-8 * num_qubits + 1.5e-8 * num_edges + 1.5e-8 * steps


def loop_sweep_seconds(
    num_qubits: int, num_edges: int, diagonal_rate: float, hop_rate: float, is_directed: bool
) -> float:
    """Predict one sweep of loops on one core."""
    per_vertex = 4e-8 if is_directed else 2.6e-8
    on_hops = (per_vertex + 6e-9 * num_edges / num_qubits) * hop_rate / 2
    return 5e-7 + 1e-8 * (num_qubits + num_edges) + per_vertex * diagonal_rate + on_hops


def loop_step_seconds(steps: float) -> float:
    """Predict so many steps of directed loops on one core."""
    return 7e-9 * steps


def chain_seconds(chains: int, seconds_each: float, calls: int = 1) -> float:
    """Predict so many Markov chains, given the work of each on one core and its compiled calls."""
    return 2e-3 + chains * (1.5e-4 * calls + seconds_each / 2)


def summary_seconds(chains: int, parameters: int) -> float:
    """Predict the means, errors and tests of mixing, from the blocks of so many chains."""
    return 3e-3 + 2e-7 * chains * parameters


def gate_sweep_seconds(bonds: Array, outer: Array, layers: int) -> float:
    """Predict a gate on each bond of a network. `outer` multiplies the other bonds of its ends."""
    cores = 4 * np.minimum(outer, 4 * bonds[:, None])
    on_tensors = (outer * bonds[:, None]).sum(axis=1) * (1.5e-8 + 1e-9 * bonds)
    on_cores = cores.prod(axis=1) * (4e-9 + 9e-11 * bonds) + 1.2e-7 * bonds**2
    return float(1.5e-3 * layers + (4e-5 + on_tensors + on_cores).sum())


def gauge_sweep_seconds(bonds: int) -> float:
    """Predict restoring the gauge of so many small bonds in turn, there and back."""
    return 2e-4 * bonds


def tangent_update_seconds(left: Array, right: Array, channels: Array, reaches: Array) -> float:
    """Predict sweeps of a chain with these bonds, in time steps of these sizes on one qubit."""
    products = np.minimum(4 + 8 * np.sqrt(reaches), 30).sum()
    entries = left * right * 1.0
    per_channel = 2e-9 + 2.2e-10 * (left + right) + 8e-10 * channels
    product = 6e-5 + entries * (2e-8 + channels * per_channel)
    renewal = 3e-4 + entries * (3e-7 + 2e-9 * right)
    return float(2 * (products * product.sum() + len(reaches) * renewal.sum()))


def mode_seconds(degrees: Array, bonds: Array, entries: Array, modes: Array) -> float:
    """Predict each qubit's tensor in so many modes, chosen from so many entries of a message."""
    sizes = bonds**degrees
    transfers = degrees**2 * entries * (1e-8 * bonds**2 + 2e-10 * sizes + 4e-10 * entries**2)
    tensors = sizes * (4e-10 * modes**degrees + 3e-8 * modes ** np.ceil(degrees / 2))
    return float((3e-4 * degrees**2 + transfers + tensors).sum())


def boundary_seconds(degrees: Array, modes: Array, bond: int, swaps: int) -> float:
    """Predict the sweeps of a boundary for the means of all qubits and bonds."""
    leaving = np.ceil(degrees / 2)
    blocks = bond**2 * modes**leaving
    visits = leaving * (3e-4 + blocks * (4e-8 + 2e-9 * bond) + 5e-10 * bond**2 * modes**degrees)
    swap = 2e-4 + (bond * modes.mean()) ** 2 * (3e-8 + 3e-9 * bond)
    return float(visits.sum() + swaps * leaving.mean() * swap)


def message_seconds(products: Array, bonds: Array) -> float:
    """Predict one message through one of some tensors, given the products of their bonds."""
    return float(np.mean(1.5e-5 + products * (8e-9 + 5e-10 * bonds)))


def least_network_seconds(num_qubits: int, loops: int = 0) -> float:
    """Bound the work of any tensor network with so many independent loops from below."""
    return 4e-3 * num_qubits + 2e-2 * loops


def squaring_seconds(left: Array, right: Array, is_real: bool) -> float:
    """Predict fitting a chain with these bonds to its own square."""
    entries = left * right * 1.0
    each = 1e-4 + entries * (left + right) * 1e-8 + 8e-10 * entries**2
    return float((3 if is_real else 10) * each.sum())
