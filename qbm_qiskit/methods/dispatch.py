"""`solve`, and the methods by name."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import Any, TypeAlias

from .._runtime import ExecutorLike, checks, spreading_over
from ..core import (
    QBM,
    Estimate,
    Method,
    ObservableLike,
    Observing,
    Request,
    method_name,
    require_held,
    require_model,
    reseeded,
    with_held_observables,
)
from .auto import Auto
from .measured import Measured
from .presets import registered_methods

MethodLike: TypeAlias = Method | str
_BY_NAME = {method.name: method for method in (*registered_methods(), Measured(), Auto())}
METHOD_NAMES = tuple(_BY_NAME)


def as_method(method: MethodLike, seed: int | None = None) -> Method:
    """Check a method, or look one up by name. `seed` goes to a named method that takes one."""
    if isinstance(method, str):
        if method not in _BY_NAME:
            raise ValueError(
                f"no method is called {method!r}; choose from {', '.join(METHOD_NAMES)}"
            )
        return reseeded(_BY_NAME[method], seed)
    if isinstance(method, type):
        raise TypeError(f"a method is an instance: write {method.__name__}(), with the brackets")
    if not callable(getattr(method, "solve", None)):
        raise TypeError(f"a method needs a solve(model) function, which {method!r} lacks")
    return method


def named_methods(
    methods: MethodLike | Iterable[MethodLike] | Mapping[str, MethodLike], seed: int | None = None
) -> dict[str, Method]:
    """Give distinct names to one method, a sequence of them, or a mapping from labels."""
    checks.seed(seed)
    named: dict[str, Method] = {}
    if isinstance(methods, Mapping):
        named = {str(label): as_method(method, seed) for label, method in methods.items()}
    else:
        for given in [methods] if isinstance(methods, str | Method) else methods:
            method = as_method(given, seed)
            name = method_name(method)
            labels = (name if number == 1 else f"{name} #{number}" for number in count(1))
            named[next(label for label in labels if label not in named)] = method
    if not named:
        raise ValueError("methods is empty")
    return named


def solve(
    model: QBM,
    method: MethodLike | None = None,
    observables: Mapping[Any, ObservableLike] | None = None,
    *,
    executor: ExecutorLike | None = None,
) -> Estimate:
    """Return a model's thermal expectations.

    Args:
        model: What to solve.
        method: A method or its name. The default is `Auto()`.
        observables: A dictionary from names of your choice to Hermitian Qiskit operators, Pauli
            labels, `OrderParameter`, `Correlations`, `StructureFactor` or `ReducedState`. Some
            methods give only those that are on sites, on edges or among the model's own terms.
        executor: A `concurrent.futures.Executor` or a Dask `Client`, over which `Exact`,
            `Typicality`, `MonteCarlo`, `GibbsSampler` and `BlockClusters` spread their work. The
            result is that of one machine. Work that the executor loses is done here, with a
            warning.

    Returns:
        The estimate. The observables' results are in its `observables`, and their errors in
        `other_errors["observables"]`.

    Raises:
        UnsupportedError: The method does not apply to this model, or cannot give an observable.
        TooLargeError: The job would not fit in memory, or in the method's budget.
        ConvergenceError: The method reached no answer that it can trust.
    """
    require_model(model)
    chosen = as_method("auto" if method is None else method)
    name = method_name(chosen)
    wanted = Request.read(observables, model.num_qubits)
    start = time.perf_counter()
    with spreading_over(executor):
        if wanted and isinstance(chosen, Observing):
            estimate = chosen.observe(model, wanted)
        else:
            if wanted:
                require_held(model.layout, wanted.strings)
            solved = _checked(model, chosen.solve(model), name)
            estimate = with_held_observables(model, solved, wanted)
    return replace(estimate, method=estimate.method or name, seconds=time.perf_counter() - start)


def _checked(model: QBM, estimate: object, name: str) -> Estimate:
    """Check what any method returned, and say which terms its correlations belong to."""
    if not isinstance(estimate, Estimate):
        raise TypeError(f"{name}.solve returned {type(estimate).__name__}, not an Estimate")
    if len(estimate.magnetization) != model.num_qubits:
        raise ValueError(
            f"{name}.solve returned {len(estimate.magnetization)} qubits for {model.num_qubits}"
        )
    if estimate.long_strings is None and model.long_terms:
        estimate = replace(estimate, long_strings=model.long_terms.strings)
    return replace(estimate, edges=model.edges) if estimate.edges is None else estimate
