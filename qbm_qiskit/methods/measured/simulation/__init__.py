"""Shots of a device that is simulated under its Aer noise model, one light cone at a time."""

from .shots import Simulation, uses_cones
