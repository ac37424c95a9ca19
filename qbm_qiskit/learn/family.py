"""The models that a fit ranges over."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from .._runtime import Array, require_memory
from ..core import AXES, QBM, on_edges, read_graph, require_model
from ..geometry import Eigenbasis, from_natural, natural_coordinates
from ..methods.clusters import ClusterTracker, seconds_by_size
from ..models import complete

_DENSE_METRIC_UP_TO = 10


def training_edges(edges: Any, num_qubits: int) -> Array:
    """Return a graph's edges in a model's order. None means all pairs."""
    if edges is None:
        require_memory(
            2e3 * num_qubits**2, f"training all pairs of {num_qubits} qubits", "give `edges`"
        )
        return complete(num_qubits)
    blank = QBM(np.zeros((num_qubits, 3)), [], [])
    return on_edges(blank, read_graph(edges, num_qubits)[1]).edges


@dataclass(frozen=True)
class Family:
    """Models on sorted `edges` whose parameters at the places `terms` are free, and the rest 0."""

    num_qubits: int
    edges: Array
    terms: Array

    @classmethod
    def of(cls, num_qubits: int, edges: Array, fields: Any = True, couplings: Any = True) -> Family:
        """Take the terms of two masks, which broadcast against h and w."""
        free = np.append(
            np.broadcast_to(fields, (num_qubits, 3)), np.broadcast_to(couplings, (len(edges), 3, 3))
        )
        return cls(num_qubits, edges, np.flatnonzero(free))

    def spread(self, values: Array) -> Array:
        """Place one value for each term among all the parameters."""
        theta = np.zeros(3 * self.num_qubits + 9 * len(self.edges))
        theta[self.terms] = values
        return theta

    def model(self, values: Array) -> QBM:
        """Return the model with these values."""
        return from_natural(self.spread(values), self.num_qubits, self.edges)

    def values_of(self, start: Any) -> Array:
        """Read the free parameters off a model or a fit."""
        model = getattr(start, "model", start)
        require_model(model)
        if model.num_qubits != self.num_qubits:
            raise ValueError(f"initial has {model.num_qubits} qubits, not {self.num_qubits}")
        return np.asarray(natural_coordinates(on_edges(model, self.edges))[self.terms])

    def labels(self) -> list[str]:
        """Name each term, as "X0" or "Z0 Z1"."""
        sites = [f"{axis}{qubit}" for qubit in range(self.num_qubits) for axis in AXES]
        pairs = [f"{s}{i} {t}{j}" for i, j in self.edges.tolist() for s in AXES for t in AXES]
        return list(map((sites + pairs).__getitem__, self.terms.tolist()))

    def inverse_metric(self, values: Array, ridge: Array) -> Any:
        """Return the inverse of the BKM metric plus a diagonal, over the free parameters.

        In a large model it is the counted sum of the inverses on small clusters.
        """
        model = self.model(values)
        if self.num_qubits <= _DENSE_METRIC_UP_TO:
            return np.linalg.inv(Eigenbasis(model).metric(self.terms) + np.diag(ridge + 1e-12))
        tracker = ClusterTracker(
            3 if seconds_by_size(self.edges, self.num_qubits, 3)[-1] < 2e-4 * self.num_qubits else 2
        )
        tracker.solve(model)
        place, blocks = self.spread(np.arange(len(self.terms)) + 1).astype(int) - 1, []
        for mu, cluster, parameters in tracker.clusters():
            inside = np.flatnonzero(place[parameters] >= 0)
            free = place[parameters[inside]]
            inverse = np.linalg.inv(
                Eigenbasis(cluster).metric(inside) + np.diag(ridge[free] + 1e-12)
            )
            blocks.append(
                (mu * inverse.ravel(), np.repeat(free, len(free)), np.tile(free, len(free)))
            )
        entries, rows, columns = map(np.concatenate, zip(*blocks, strict=True))
        return sparse.csr_array((entries, (rows, columns)), shape=(len(self.terms),) * 2)
