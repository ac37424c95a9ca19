"""Shots of a device that is simulated under its Aer noise model, one light cone at a time."""

from .chances import Chances
from .parts import uses_cones
from .shots import Simulation, require_readable
