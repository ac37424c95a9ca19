"""The models that a fit ranges over."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .._runtime import Array, require_memory
from ..core import (
    QBM,
    GraphLike,
    Layout,
    model_at,
    on_layout,
    read_graph,
    require_two_local,
    sorted_edges,
)
from ..geometry import Eigenbasis
from ..methods.clusters import ClusterTracker, seconds_by_size
from ..models import complete
from .fit import Fit

_DENSE_METRIC_UP_TO = 10


def training_edges(edges: GraphLike | None, num_qubits: int) -> Array:
    """Return a graph's edges in a model's order. None means all pairs."""
    if edges is None:
        require_memory(
            2e3 * num_qubits**2, f"training all pairs of {num_qubits} qubits", "give `edges`"
        )
        return complete(num_qubits)
    return sorted_edges(read_graph(edges, num_qubits)[1], num_qubits)


@dataclass(frozen=True)
class Family:
    """Models on sorted `edges` whose parameters at the places `terms` are free, and the rest 0."""

    num_qubits: int
    edges: Array
    terms: Array

    @classmethod
    def of(
        cls, num_qubits: int, edges: Array, fields: ArrayLike = True, couplings: ArrayLike = True
    ) -> Family:
        """Take the terms of two masks, which broadcast against h and w."""
        is_free = Layout.of_graph(num_qubits, edges).join(fields, couplings)
        return cls(num_qubits, edges, np.flatnonzero(is_free))

    @cached_property
    def layout(self) -> Layout:
        """The order of all parameters, free or not."""
        return Layout.of_graph(self.num_qubits, self.edges)

    def pick(self, sites: ArrayLike, pairs: ArrayLike) -> Array:
        """Return the free terms' entries of arrays shaped like h and w."""
        return np.asarray(self.layout.join(sites, pairs)[self.terms])

    def spread(self, values: Array) -> Array:
        """Place one value for each term among all the parameters."""
        theta = np.zeros(len(self.layout))
        theta[self.terms] = values
        return theta

    def model(self, values: Array) -> QBM:
        """Return the model with these values."""
        return model_at(self.layout, self.spread(values))

    def values_of(self, start: QBM | Fit) -> Array:
        """Read the free parameters off a model or a fit."""
        model = start.model if isinstance(start, Fit) else start
        require_two_local(model, "learning", "give a two-local `initial`")
        if model.num_qubits != self.num_qubits:
            raise ValueError(f"initial has {model.num_qubits} qubits, not {self.num_qubits}")
        return np.asarray(on_layout(model, self.layout).parameters[self.terms])

    def labels(self) -> list[str]:
        """Name each term, as "X0" or "Z0 Z1"."""
        return self.layout.strings.select(self.terms).labels()

    def inverse_metric(self, values: Array, ridge: Array) -> Any:
        """Return the inverse of the BKM metric plus a diagonal, over the free parameters.

        In a large model it is the counted sum of the inverses on small clusters.
        """
        model = self.model(values)
        if self.num_qubits <= _DENSE_METRIC_UP_TO:
            return np.linalg.inv(Eigenbasis(model).metric(self.terms) + np.diag(ridge + 1e-12))
        triples_are_cheap = (
            seconds_by_size(self.edges, self.num_qubits, 3)[-1] < 2e-4 * self.num_qubits
        )
        tracker = ClusterTracker(3 if triples_are_cheap else 2)
        tracker.solve(model)
        place = self.spread(np.arange(len(self.terms)) + 1).astype(int) - 1
        blocks = []
        for mu, cluster, parameters in tracker.clusters():
            inside = np.flatnonzero(place[parameters] >= 0)
            free = place[parameters[inside]]
            metric = Eigenbasis(cluster).metric(inside) + np.diag(ridge[free] + 1e-12)
            entries = mu * np.linalg.inv(metric).ravel()
            blocks.append((entries, np.repeat(free, len(free)), np.tile(free, len(free))))
        entries, rows, columns = map(np.concatenate, zip(*blocks, strict=True))
        return sparse.csr_array((entries, (rows, columns)), shape=(len(self.terms),) * 2)
