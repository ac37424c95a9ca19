"""The values of one cluster, at every temperature."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph

from ..._runtime import Array, largest
from ...core import CAPACITY, PSI, QBM, Goal, Order, Request, Result
from ..exact import Exact
from .shapes import Shape, Sums


def is_conserved(model: QBM, order: Order) -> bool:
    """Tell whether an order parameter commutes with H, to rounding."""
    _, fields, edges, couplings = model.per_beta
    turn = np.cross(np.eye(3), np.eye(3)[order.axis])
    left, right = order.shares[edges.T][:, :, None, None]
    changes = (
        order.shares[:, None] * fields @ turn,
        left * turn @ couplings - right * couplings @ turn,
    )
    scale = largest(order.shares) * max(largest(fields), largest(couplings))
    return max(map(largest, changes)) <= 1e-14 * scale


class Solved(NamedTuple):
    """A cluster's own values.

    Attributes:
        decay: For each temperature, the least factor whose d-th power bounds every connected
            correlation at a distance d of 2 or more.
        rounding: The error of each mean.
    """

    sums: Sums
    decay: Array
    rounding: float


class ClusterJob:
    """The planned solution of a shape. It leaves the copies out, so that it is light to send.

    Attributes:
        seconds: The predicted work.
    """

    def __init__(self, shape: Shape, hotter: Sequence[float], orders: Sequence[Order]) -> None:
        self._model = shape.model
        self._graph = shape.graph
        self._is_edge = shape.is_edge
        self._orders = [Order(axis, shares[shape.sites]) for axis, shares in orders]
        # Both variances of a conserved M follow from the pairs, at no cost.
        self._probed = [
            k for k, order in enumerate(self._orders) if not is_conserved(shape.model, order)
        ]
        nothing = Request.read(None, shape.size).strings
        request = Request(nothing, tuple(self._orders[k] for k in self._probed))
        self._offer = Exact().offer(shape.model, Goal(None, np.inf, 0, shape.size, request, hotter))
        self.seconds = self._offer.seconds

    def run(self) -> Solved:
        """Solve it."""
        outcome = self._offer.run(np.inf)
        assert outcome.hotter is not None and outcome.result.bias is not None
        results = [each for each in (*outcome.hotter(), outcome.result) if isinstance(each, Result)]
        rounding = largest(outcome.result.bias.means)
        i, j = self._model.edges.T
        m, pairs, _ = self._model.layout.split(np.array([each.values.means for each in results]))
        connected = pairs - m[:, i, :, None] * m[:, j, None, :]
        distances = csgraph.shortest_path(self._graph, unweighted=True)[i, j]
        sizes = np.linalg.norm(connected[:, distances > 1], 2, axis=(2, 3))
        decay = (sizes ** (1 / distances[distances > 1])).max(axis=1, initial=0)

        totals = [*np.array([each.values.scalars[[PSI, CAPACITY]] for each in results]).T]
        totals.append(np.square(connected).sum(axis=(1, 2, 3)))
        for k, (axis, shares) in enumerate(self._orders):
            variance = (1 - m[:, :, axis] ** 2) @ shares**2
            variance += 2 * connected[:, :, axis, axis] @ (shares[i] * shares[j])
            totals += [variance, variance]
            if k in self._probed:
                responses = [each.values.moments[self._probed.index(k), 5] for each in results]
                scales = [each.model.beta * self._model.num_qubits or 1 for each in results]
                totals[-1] = np.divide(responses, scales)
        on_edges = pairs[:, self._is_edge].reshape(len(results), -1, 9)
        means = np.concatenate([np.pad(m, [(0, 0), (0, 0), (0, 6)]), on_edges], axis=1)
        return Solved(Sums(means.swapaxes(0, 1), np.column_stack(totals)), decay, rounding)
