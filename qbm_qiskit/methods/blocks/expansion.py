"""The partial sums of the expansion, order by order and at every temperature.

A cluster's weight is its own value less the weights of all the clusters inside it. The lattice's
value is the sum of the weights of all its clusters.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..._runtime import (
    Array,
    TooLargeError,
    costs,
    progress,
    require_memory,
    spread_map,
    spread_width,
)
from ...core import QBM, Order, part_labels
from ..exact import MAX_QUANTUM_QUBITS
from .family import ADVICE, BlockFamily, Level
from .shapes import ORDERS, Shape, Sums
from .solving import ClusterJob, Solved

Jobs: TypeAlias = dict[Shape, ClusterJob]


class PartialSum(NamedTuple):
    """The expansion up to one order.

    Attributes:
        order: As in a `Level`.
        size: The most qubits in a cluster.
        distinct: The number of clusters that were solved.
        is_whole: Whether each connected part of the model is one of them, so that it is exact.
        sums: Those of the whole model.
        is_held: Marks the edges that lie in some cluster.
        decay: For each temperature, the slowest of the largest clusters', as in `Solved`.
        rounding: What the clusters' rounding may add up to, in one mean.
    """

    order: int
    size: int
    distinct: int
    is_whole: bool
    sums: Sums
    is_held: Array
    decay: Array
    rounding: float


class Expansion:
    """Adds one order after another, at rising `betas` of which the model's own is the last.

    Attributes:
        partial_sums: One for each order so far.
        parts: The connected part of each qubit.
    """

    def __init__(self, model: QBM, betas: list[float], orders: Sequence[Order], size: int) -> None:
        self._model = model
        self.betas = betas
        self._orders = orders
        self.family = BlockFamily(model, orders, size)
        self.parts = part_labels(model.edges[self.family.is_nearest], model.num_qubits)
        self.partial_sums: list[PartialSum] = []
        self._values: dict[Shape, Solved] = {}
        self._weights: dict[Shape, Sums] = {}

    def planned(self, level: Level, limit: float) -> tuple[Jobs, float]:
        """Return an order's clusters and their predicted seconds, or stop short past a limit."""
        if level.size > MAX_QUANTUM_QUBITS:
            cause = f"the next clusters of this graph have over {MAX_QUANTUM_QUBITS} qubits"
            raise TooLargeError(cause, advice=ADVICE)
        targets = self._model.num_qubits + len(self._model.edges)
        temperatures = len(self.betas)
        jobs: Jobs = {}
        seconds = 0.0
        for copies in sorted(level.shapes, key=lambda copies: -copies.shape[1]):
            shape = Shape(self._model, self.family.is_nearest, copies)
            jobs[shape] = ClusterJob(shape, self.betas[:-1], self._orders)
            entries = len(copies) * (shape.size + len(shape.edges))
            seconds += costs.block_summing_seconds(entries, targets, temperatures)
            seconds += jobs[shape].seconds
            if seconds > limit:
                break
        return jobs, seconds

    def add(self, order: int, jobs: Jobs) -> None:
        """Solve the planned clusters of the next order, and add a partial sum."""
        model = self._model
        n, edges = model.num_qubits, model.edges
        form = n + len(edges), len(self.betas), 9
        job = f"an expansion at {form[1]} temperatures"
        require_memory(40.0 * np.prod(form), job, "take fewer temperatures")
        # Clusters are shared out whole, unless the longest would keep the other workers waiting.
        shapes = sorted(jobs, key=lambda shape: -jobs[shape].seconds)
        queue = [jobs[shape] for shape in shapes]
        is_even = queue[0].seconds * spread_width() <= sum(job.seconds for job in queue)
        solved = (
            spread_map(ClusterJob.run, queue, "clusters")
            if is_even
            else map(ClusterJob.run, progress(queue, "clusters"))
        )
        by_shape = dict(zip(shapes, solved, strict=True))
        self._values |= {shape: by_shape[shape] for shape in jobs}

        sums = Sums(np.zeros(form), np.zeros((form[1], ORDERS + 2 * len(self._orders))))
        is_held = np.zeros(len(edges), dtype=bool)
        if self.partial_sums:
            sums, is_held = self.partial_sums[-1].sums, self.partial_sums[-1].is_held
        for shape, change in self._changed_weights():
            more, is_reached = shape.spread(change, shape.copies, edges, n)
            sums, is_held = sums.plus(more), is_held | is_reached
        size = max(shape.size for shape in self._values)
        values = self._values.items()
        decay = np.max([own.decay for shape, own in values if shape.size >= size - 1], axis=0)
        rounding = sum(own.rounding * shape.copies.size for shape, own in values) / n
        part_sizes = np.bincount(self.parts)[self.parts]
        is_whole = n == sum(
            each.size * np.count_nonzero(part_sizes[each.copies[:, 0]] == each.size)
            for each in self._values
        )
        self.partial_sums.append(
            PartialSum(order, size, len(self._values), is_whole, sums, is_held, decay, rounding)
        )

    def _changed_weights(self) -> list[tuple[Shape, Sums]]:
        """Weigh the new clusters, and again any old one that holds a new one, as on a torus."""
        changes: list[tuple[Shape, Sums]] = []
        for shape in sorted(self._values, key=lambda shape: shape.size):
            is_new = shape not in self._weights
            change = self._values[shape].sums if is_new else None
            for inner, weight in self._weights.items() if is_new else changes:
                if inner.size < shape.size and len(copies := inner.within(shape)):
                    part = inner.spread(weight, copies, shape.edges, shape.size)[0]
                    change = (change or part.plus(part, -1)).plus(part, -1)
            if change is not None:
                self._weights[shape] = change if is_new else self._weights[shape].plus(change)
                changes.append((shape, change))
        return changes
