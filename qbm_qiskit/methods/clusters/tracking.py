"""`Clusters` for a model whose parameters keep changing a little, as they do in training."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..._numerics import all_pairs
from ..._runtime import Array, cluster_seconds
from ...core import QBM, Estimate
from .enumeration import ClusterFamily
from .expansions import Resummation
from .states import ClusterBatch


def seconds_by_size(edges: Array, num_qubits: int, largest: int) -> Array:
    """Predict the seconds to solve all clusters once, for the sizes 1 to `largest`."""
    counts = ClusterFamily(edges, num_qubits).counts(largest)
    return np.cumsum([count * cluster_seconds(size) for size, count in enumerate(counts, 1)])


class ClusterTracker:
    """Solves models on one graph, each from the fields of the last. It estimates no error."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._batches: list[ClusterBatch] = []

    def solve(self, model: QBM) -> Estimate:
        """Return the expectations and psi."""
        if not self._batches:
            family = ClusterFamily(model.edges, model.num_qubits)
            self._batches = [ClusterBatch(model, group) for group in family.weighted(self._size)]
            self._solver = Resummation(self._batches)
            self._outside = [np.zeros((*batch.sites.shape, 3)) for batch in self._batches]
        for batch in self._batches:
            batch.model = model
        bare = [model.h[batch.sites] for batch in self._batches]
        fields = [h + extra for h, extra in zip(bare, self._outside, strict=True)]
        branch = self._solver.iterate(fields, np.zeros(0), 1e-9, 60)
        self._outside = [own - h for own, h in zip(fields, bare, strict=True)]
        psi = model.offset + branch.log_partition
        return Estimate(
            branch.m, correlations=branch.correlations, edges=model.edges, log_partition=psi
        )

    def clusters(self) -> Iterator[tuple[int, QBM, Array]]:
        """Yield each cluster's mu, its own model, and its parameters' places in the last model."""
        for batch, outside in zip(self._batches, self._outside, strict=True):
            model = batch.model
            site_places, pair_places, _ = model.layout.places()
            for mu, sites, index, extra in zip(
                batch.mu, batch.sites, batch.edge_index, outside, strict=True
            ):
                edges = index[index >= 0]
                own = QBM(model.h[sites] + extra, all_pairs(batch.size)[index >= 0], model.w[edges])
                yield mu, own, own.layout.join(site_places[sites], pair_places[edges])
