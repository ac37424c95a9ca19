"""Shallow circuits that prepare thermal states."""

from .ansatz import bond_strengths, strongest_paths
from .distributions import MarkovChains, Table
from .gibbs_circuit import GibbsCircuit
from .protocol import Preparation
from .training import Trainer, distances_from_branches, require_trainable, train_gibbs_circuit
from .typical_expansion import Moments, Predicted, TypicalExpansion
from .typical_states import TypicalStates
