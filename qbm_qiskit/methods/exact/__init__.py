"""The true thermal state."""

from . import batches
from .enumeration import MAX_QUBITS
from .functions import dense_spectrum, dense_state, thermal_expectation, thermal_state
from .solver import Exact

__all__ = [
    "MAX_QUBITS",
    "Exact",
    "batches",
    "dense_spectrum",
    "dense_state",
    "thermal_expectation",
    "thermal_state",
]
