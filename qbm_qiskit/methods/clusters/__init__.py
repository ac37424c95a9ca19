"""Expansions over small connected sets of qubits."""

from .enumeration import ClusterFamily
from .methods import Clusters, LinkedClusters
from .tracking import ClusterTracker, seconds_by_size

__all__ = ["ClusterFamily", "ClusterTracker", "Clusters", "LinkedClusters", "seconds_by_size"]
