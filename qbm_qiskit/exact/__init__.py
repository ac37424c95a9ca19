"""The true thermal state."""

from .functions import thermal_expectation, thermal_state
from .solver import Exact

__all__ = ["Exact", "thermal_expectation", "thermal_state"]
