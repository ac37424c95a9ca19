"""Expansions over small connected sets of qubits."""

from .methods import Clusters, LinkedClusters

__all__ = ["Clusters", "LinkedClusters"]
