"""Circuits that prepare thermal states."""

from .ansatz import bond_strengths, strongest_paths
from .bath import Cycle, cooled, tuned_bath
from .distributions import MarkovChains, Table
from .gibbs_circuit import GibbsCircuit
from .given import GivenCircuits, checked_circuits, in_plain_gates
from .protocol import Distribution, Preparation
from .shallow import STARTS, Shallow, ShallowCircuits, free_trainer, noiseless_means
from .training import Trainer, require_trainable, train_gibbs_circuit
from .typical_expansion import Moments, Predicted, TypicalExpansion
from .typical_states import TypicalStates
