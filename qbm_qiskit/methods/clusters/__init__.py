"""Expansions over small connected sets of qubits."""

from .ladder import LINKED, MAX_SIZE, PLEFKA, RESUMMED, Ladder
from .methods import Clusters, LinkedClusters
from .tracking import ClusterTracker, seconds_by_size

__all__ = [
    "LINKED",
    "MAX_SIZE",
    "PLEFKA",
    "RESUMMED",
    "ClusterTracker",
    "Clusters",
    "Ladder",
    "LinkedClusters",
    "seconds_by_size",
]
