"""The model's side of the gradient: psi and the expectations, from any method."""

from __future__ import annotations

from dataclasses import is_dataclass, replace
from typing import Any

import numpy as np

from .._runtime import Array, ConvergenceError, TooLargeError, require_budget
from ..core import Estimate, Method, method_name
from ..methods import as_method, solve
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


class Supply:
    """Calls one method again and again, from where it last stood and with fresh seeds.

    Attributes:
        noise: The largest standard error of the last call, or None for a deterministic method.
    """

    def __init__(self, family: Family, method: Method | str, seed: int | None) -> None:
        self._family, self._rng = family, np.random.default_rng(seed)
        self._method: Any = as_method(method)
        if isinstance(method := self._method, Clusters):
            seconds = 20 * seconds_by_size(family.edges, family.num_qubits, method.size)[-1]
            require_budget(
                seconds,
                method.budget,
                f"one step with clusters of {method.size}",
                "use a smaller size",
            )
            self._method = ClusterTracker(method.size)
        self._last: Estimate | None = None
        self.noise: float | None = None

    def __call__(self, values: Array) -> tuple[float, Array]:
        """Return psi, which is NaN if the method has none, and the free terms' expectations."""
        method = self._method
        if self._last is not None and is_dataclass(method) and not isinstance(method, type):
            if self.noise is not None and hasattr(method, "seed"):
                method = replace(method, seed=int(self._rng.integers(2**31)))
            if hasattr(method, "initial"):
                method = replace(method, initial=self._last)
        estimate = solve(self._family.model(values), method)
        if estimate.correlations is None and len(self._family.edges):
            reason = estimate.details.get("note", "it gives no correlations")
            raise ConvergenceError(
                f"cannot train with {method_name(method)}: {reason}", estimate.magnetization
            )
        self._last = estimate
        if estimate.standard_error is not None:
            on_pairs = estimate.other_errors.get("correlations", 0)
            self.noise = float(max(estimate.standard_error.max(), np.max(on_pairs, initial=0)))
        eta = np.append(
            estimate.magnetization, [] if estimate.correlations is None else estimate.correlations
        )
        return np.nan if estimate.log_partition is None else estimate.log_partition, eta[
            self._family.terms
        ]
