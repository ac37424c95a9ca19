"""The model's side of the gradient: psi and the expectations, from any method."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._runtime import Array, ConvergenceError, TooLargeError, require_budget
from ..core import Estimate, WarmStarting, flat_means, method_name, reseeded
from ..methods import MethodLike, as_method, solve
from ..methods.clusters import Clusters, ClusterTracker, seconds_by_size
from ..methods.exact import Exact
from .family import Family

_EXACT_SECONDS = 1.5
_LARGEST_CLUSTER = 6


def default_methods(family: Family) -> list[Any]:
    """Return the methods to train with in turn, each more accurate than the last."""
    n = family.num_qubits
    try:
        if (
            Exact().cost(family.model(np.linspace(0.3, 0.7, len(family.terms)))) <= _EXACT_SECONDS
            or n <= 11
        ):
            return [Exact()]
    except TooLargeError:
        pass
    seconds = seconds_by_size(family.edges, n, _LARGEST_CLUSTER)
    sizes = [k for k in range(3, _LARGEST_CLUSTER + 1) if seconds[k - 1] <= max(1e-3 * n, 0.1)]
    # On a lattice, size 3 is no better than size 2.
    return [Clusters(size) for size in [2, *(k for k in sizes if k > 3 or len(sizes) == 1)]]


class ModelSide:
    """Calls one method again and again, from where it last stood and with fresh seeds.

    Attributes:
        noise: The largest standard error of the last call, or None for a deterministic method.
    """

    def __init__(self, family: Family, method: MethodLike, seed: int | None) -> None:
        self._family = family
        self._rng = np.random.default_rng(seed)
        self._method = chosen = as_method(method)
        if isinstance(chosen, Clusters):
            seconds = 20 * seconds_by_size(family.edges, family.num_qubits, chosen.size)[-1]
            job = f"one step with clusters of {chosen.size}"
            require_budget(seconds, chosen.budget, job, "use a smaller size")
            self._method = ClusterTracker(chosen.size)
        self._last: Estimate | None = None
        self.noise: float | None = None

    def __call__(self, values: Array) -> tuple[float, Array]:
        """Return psi, which is NaN if the method has none, and the free terms' expectations."""
        method = self._method
        if self.noise is not None:
            method = reseeded(method, int(self._rng.integers(2**31)))
        if self._last is not None and isinstance(method, WarmStarting):
            method = method.starting_from(self._last)
        estimate = solve(self._family.model(values), method)
        if estimate.correlations is None and len(self._family.edges):
            reason = "; ".join(estimate.notes) or "it gives no correlations"
            raise ConvergenceError(
                f"cannot train with {method_name(method)}: {reason}", estimate.magnetization
            )
        self._last = estimate
        if estimate.standard_error is not None:
            on_pairs = estimate.other_errors.get("correlations", 0)
            self.noise = float(max(estimate.standard_error.max(), np.max(on_pairs, initial=0)))
        psi = np.nan if estimate.log_partition is None else estimate.log_partition
        return psi, flat_means(estimate)[self._family.terms]
