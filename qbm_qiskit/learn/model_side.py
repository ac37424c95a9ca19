"""The model's side of the gradient: psi and the expectations, from any method."""

from __future__ import annotations

import numpy as np

from .._runtime import Array, ConvergenceError, TooLargeError
from ..core import Estimate, WarmStarting, flat_errors, flat_means, method_name, reseeded
from ..methods import Auto, MethodLike, as_method, solve
from ..methods.exact import Exact
from .family import Family

_EXACT_SECONDS = 1.5
_ALWAYS_EXACT = 11
_USUAL_ACCURACY = 1e-5
_SECONDS_PER_STEP = 40.0
_LARGEST_ERROR = 0.03


def _is_quickly_exact(family: Family) -> bool:
    if family.num_qubits <= _ALWAYS_EXACT:
        return True
    try:
        return Exact().cost(family.model(np.linspace(0.3, 0.7, len(family)))) <= _EXACT_SECONDS
    except TooLargeError:
        return False


class ModelSide:
    """Calls one method again and again, from where it last stood and with fresh seeds.

    Without a method, that is `Exact` where it is quick, and otherwise `Auto`.

    Attributes:
        is_adjustable: Whether it is `Auto`, whose accuracy and cost follow `accuracy`.
        accuracy: The error to ask of the next call.
        last: The estimate of the last call.
        noise: Its largest standard error, or None for a deterministic method.
        error: The largest error that it states for any of the family's strings.
    """

    def __init__(self, family: Family, method: MethodLike | None, seed: int | None) -> None:
        self._family = family
        self._rng = np.random.default_rng(seed)
        self.is_adjustable = method is None and not _is_quickly_exact(family)
        self._method = Exact() if method is None else as_method(method)
        self.accuracy = _USUAL_ACCURACY
        self.last: Estimate | None = None
        self.noise: float | None = None
        self.error = 0.0

    def __call__(self, values: Array) -> tuple[float, Array]:
        """Return psi, which is NaN if the method has none, and the terms' expectations."""
        family = self._family
        method = self._method
        if self.is_adjustable:
            method = Auto(
                tolerance=self.accuracy, budget=_SECONDS_PER_STEP, max_error=_LARGEST_ERROR
            )
        if self.noise is not None or self.is_adjustable:
            method = reseeded(method, int(self._rng.integers(2**31)))
        if self.last is not None and isinstance(method, WarmStarting):
            method = method.starting_from(self.last)
        estimate = solve(family.model(values), method)
        means = flat_means(estimate)
        if len(means) < len(family.layout):
            raise ConvergenceError(
                f"cannot train with {method_name(method)}: it gives no correlations for this model",
                estimate.magnetization,
            )
        self.last = estimate
        # A device's bias is the same at every step, and so hides no progress.
        errors = flat_errors(estimate, noise_alone=estimate.is_measured)
        self.error = float(np.nan_to_num(errors[family.places]).max())
        self.noise = None if estimate.standard_error is None else self.error
        psi = np.nan if estimate.log_partition is None else estimate.log_partition
        return psi, family.gather(means[family.places])
