"""`solve`, and the methods by name."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import fields, replace
from itertools import count
from typing import Any

from .._runtime import checks
from ..core import QBM, Estimate, Method, method_name, require_model
from .aer import AerDensityMatrix
from .auto import Auto
from .clusters import Clusters, LinkedClusters
from .exact import Exact
from .meanfield import MeanField, Plefka
from .measured import Measured
from .montecarlo import GibbsSampler
from .typicality import Typicality

_BUILT_IN: list[Any] = [
    Exact(),
    AerDensityMatrix(),
    Measured(),
    MeanField(),
    Plefka(2),
    Plefka(3),
    Clusters(),
    LinkedClusters(),
    Typicality(),
    GibbsSampler(),
    Auto(),
]
METHOD_NAMES = tuple(method.name for method in _BUILT_IN)


def as_method(method: Method | str, seed: int | None = None) -> Method:
    """Check a method, or look one up by name. `seed` goes to a named method that takes one."""
    if isinstance(method, str):
        if method not in METHOD_NAMES:
            raise ValueError(
                f"no method is called {method!r}; choose from {', '.join(METHOD_NAMES)}"
            )
        known = _BUILT_IN[METHOD_NAMES.index(method)]
        seeded = seed is not None and any(option.name == "seed" for option in fields(known))
        chosen: Method = replace(known, seed=seed) if seeded else known
        return chosen
    if isinstance(method, type):
        raise TypeError(f"a method is an instance: write {method.__name__}(), with the brackets")
    if not callable(getattr(method, "solve", None)):
        raise TypeError(f"a method needs a solve(model) function, which {method!r} lacks")
    return method


def named_methods(methods: Any, seed: int | None = None) -> dict[str, Method]:
    """Give distinct names to one method, a sequence of them, or a mapping from labels."""
    checks.seed(seed)
    if isinstance(methods, Mapping):
        named = {str(label): as_method(method, seed) for label, method in methods.items()}
    else:
        named = {}
        for given in (
            [methods] if isinstance(methods, str) or hasattr(methods, "solve") else methods
        ):
            name = method_name(method := as_method(given, seed))
            labels = (name if number == 1 else f"{name} #{number}" for number in count(1))
            named[next(label for label in labels if label not in named)] = method
    if not named:
        raise ValueError("methods is empty")
    return named


def solve(model: QBM, method: Method | str | None = None) -> Estimate:
    """Return the model's thermal expectations by a method or its name. The default is `Auto()`."""
    require_model(model)
    chosen = Auto() if method is None else as_method(method)
    start = time.perf_counter()
    estimate, name = chosen.solve(model), method_name(chosen)
    if not isinstance(estimate, Estimate):
        raise TypeError(f"{name}.solve returned {type(estimate).__name__}, not an Estimate")
    if len(estimate.magnetization) != model.num_qubits:
        raise ValueError(
            f"{name}.solve returned {len(estimate.magnetization)} qubits for {model.num_qubits}"
        )
    return replace(
        estimate,
        method=estimate.method or name,
        edges=model.edges if estimate.edges is None else estimate.edges,
        seconds=time.perf_counter() - start,
    )
