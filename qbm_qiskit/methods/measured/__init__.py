"""Shots on a device, or on a simulation of one."""

from .hardware import is_noise_model
from .method import Measured
from .mixture import thermal_circuits
from .plan import MeasurementPlan

__all__ = ["Measured", "MeasurementPlan", "is_noise_model", "thermal_circuits"]
