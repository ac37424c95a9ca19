"""Shallow circuits that prepare thermal states."""

from .gibbs_circuit import GibbsCircuit
from .training import train_gibbs_circuit

__all__ = ["GibbsCircuit", "train_gibbs_circuit"]
