"""Thermal tensor networks."""

from .method import TensorNetwork, is_made_of_lines
from .sampling import Measurement
