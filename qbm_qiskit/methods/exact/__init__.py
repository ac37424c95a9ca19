"""The true thermal state."""

from . import batches
from .eigenbasis import Eigenbasis, bkm_kernel, pair_weights
from .functions import dense_spectrum, dense_state, thermal_expectation, thermal_state
from .method import Exact
from .planning import MAX_QUANTUM_QUBITS
