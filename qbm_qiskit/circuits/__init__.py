"""Shallow circuits that prepare thermal states."""

from .gate import GibbsState
from .gibbs_circuit import GibbsCircuit
from .training import train_gibbs_circuit

__all__ = ["GibbsCircuit", "GibbsState", "train_gibbs_circuit"]
