"""Shots on a device, or on a simulation of one."""

from .device import is_noise_model
from .method import Measured
from .plan import MeasurementPlan

__all__ = ["Measured", "MeasurementPlan", "is_noise_model"]
