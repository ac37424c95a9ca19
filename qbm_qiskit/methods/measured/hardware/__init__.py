"""Devices: their qubits, couplers, noise and limits, and how circuits get onto them."""

from .device import ENTANGLERS, Device, default_backend
from .limits import JobLimits
from .noise import Noise, is_noise_model
from .placement import place
from .samplers import as_sampled, backend_of, noise_of, sampler_for
