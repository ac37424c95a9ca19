"""Adam's running moments, for training on noisy gradients."""

from __future__ import annotations

import numpy as np

from .._runtime import Array


class Adam:
    """Turns gradients into steps of about unit size. `scales` are the last step's factors."""

    def __init__(
        self, shape: tuple[int, ...], momentum: float = 0.9, memory: float = 0.999
    ) -> None:
        self._momentum = momentum
        self._memory = memory
        self._count = 0
        self._mean = np.zeros(shape)
        self._square = np.zeros(shape)
        self.scales = np.ones(shape)

    def direction(self, gradient: Array) -> Array:
        """Take in one gradient, and return the smoothed and scaled one."""
        self._count += 1
        self._mean += (1 - self._momentum) * (gradient - self._mean)
        self._square += (1 - self._memory) * (gradient**2 - self._square)
        self.scales = 1 / (np.sqrt(self._square / (1 - self._memory**self._count)) + 1e-8)
        return np.asarray(self._mean * self.scales / (1 - self._momentum**self._count))
