"""Shots on a device, or on a simulation of one."""

from .choosing import all_moments
from .hardware import is_noise_model
from .method import Measured
from .noiseless import noiseless_candidates
from .plan import MeasurementPlan
