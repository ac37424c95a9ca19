"""Devices: their qubits, couplers, noise and limits, and how circuits get onto them."""

from .device import ENTANGLERS, Device, default_backend
from .limits import JobLimits
from .noise import Noise, is_noise_model
from .placement import place
from .samplers import backend_of, sampler_for

__all__ = [
    "ENTANGLERS",
    "Device",
    "JobLimits",
    "Noise",
    "backend_of",
    "default_backend",
    "is_noise_model",
    "place",
    "sampler_for",
]
