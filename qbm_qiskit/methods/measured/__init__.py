"""Shots on a device, or on a simulation of one."""

from .hardware import is_noise_model
from .method import Measured, require_measurable
from .plan import MeasurementPlan
