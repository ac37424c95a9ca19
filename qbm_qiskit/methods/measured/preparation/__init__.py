"""Shallow circuits that prepare thermal states."""

from .ansatz import bond_strengths, strongest_paths
from .distributions import MarkovChains, Table
from .gibbs_circuit import GibbsCircuit
from .protocol import Preparation
from .training import Trainer, distances_from_branches, require_trainable, train_gibbs_circuit
from .typical_expansion import Moments, Predicted, TypicalExpansion
from .typical_states import TypicalStates

__all__ = [
    "GibbsCircuit",
    "MarkovChains",
    "Moments",
    "Predicted",
    "Preparation",
    "Table",
    "Trainer",
    "TypicalExpansion",
    "TypicalStates",
    "bond_strengths",
    "distances_from_branches",
    "require_trainable",
    "strongest_paths",
    "train_gibbs_circuit",
]
