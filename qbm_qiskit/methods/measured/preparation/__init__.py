"""Shallow circuits that prepare thermal states."""

from .distributions import MarkovChains
from .gibbs_circuit import GibbsCircuit
from .training import Trainer, require_trainable, train_gibbs_circuit

__all__ = ["GibbsCircuit", "MarkovChains", "Trainer", "require_trainable", "train_gibbs_circuit"]
