"""Expansions over small connected sets of qubits."""

from .enumeration import ClusterFamily
from .methods import Clusters, LinkedClusters
