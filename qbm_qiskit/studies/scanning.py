"""`temperature_scan`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import (
    Array,
    ExecutorLike,
    checks,
    failure_reason,
    or_refusal,
    progress,
    read_only,
    spreading_over,
)
from ..core import (
    QBM,
    Curve,
    Estimate,
    Method,
    ObservableLike,
    Request,
    Scanning,
    method_name,
    require_model,
    with_held_observables,
)
from ..methods import Auto, MethodLike, as_method, solve
from .scan import Scan

MAX_TEMPERATURES = 10_000


def read_betas(betas: ArrayLike | Iterable[float]) -> Array:
    """Check a user's inverse temperatures."""
    given = list(betas) if isinstance(betas, Iterator | Set) else betas
    values = np.atleast_1d(checks.real_array("betas", cast(ArrayLike, given)))
    if values.ndim != 1 or not 0 < len(values) <= MAX_TEMPERATURES:
        raise ValueError(
            f"betas must list from 1 to {MAX_TEMPERATURES:,} numbers, not the shape {values.shape}"
        )
    checks.non_negative("each of betas", values.min())
    return np.asarray(values + 0.0)


def curve_of(
    model: QBM,
    betas: Sequence[float],
    method: Method,
    observables: Mapping[Any, ObservableLike] | None,
) -> Curve:
    """Return the result at each beta, in any order and with repeats, or the refusal there."""
    # Betas that differ only by rounding are one temperature.
    alike = {beta: f"{beta:.13e}" for beta in betas}
    standing_for = {text: beta for beta, text in alike.items()}
    rising = sorted(standing_for.values())
    coldest = model if model.beta == rising[-1] else model.with_beta(rising[-1])
    wanted = Request.read(observables, model.num_qubits)
    shared = [beta for beta in rising if beta > 0]
    results: dict[float, Estimate | Exception] = {}
    if len(shared) > 1 and isinstance(method, Scanning):
        curve = method.scan(model, shared, wanted)
        if len(curve) != len(shared):
            name = method_name(method)
            raise ValueError(f"{name}.scan returned {len(curve)} results for {len(shared)} betas")
        for beta, each in zip(shared, curve, strict=True):
            results[beta] = each
            if isinstance(each, Estimate) and wanted and not each.observables:
                results[beta] = with_held_observables(model.with_beta(beta), each, wanted)
    for beta in progress([beta for beta in rising if beta not in results], "scan"):
        own = coldest if beta == coldest.beta else model.with_beta(beta)
        try:
            results[beta] = or_refusal(solve, own, method, observables)
        except BaseException as error:  # On a device, those results have been paid for.
            vars(error)["estimates"] = {b: e for b, e in results.items() if isinstance(e, Estimate)}
            error.add_note("error.estimates has the temperatures that were finished, by beta.")
            raise
    return [results[standing_for[alike[beta]]] for beta in betas]


def temperature_scan(
    model: QBM,
    betas: ArrayLike | Iterable[float],
    method: MethodLike | None = None,
    observables: Mapping[Any, ObservableLike] | None = None,
    *,
    executor: ExecutorLike | None = None,
) -> Scan:
    """Solve one Hamiltonian at many temperatures, sharing work between them where the method can.

    Args:
        model: What to solve. Its own beta plays no part.
        betas: The inverse temperatures, in any order.
        method: A method or its name. The default is `Auto()`, which may change method on the way.
        observables: As for `solve`.
        executor: As for `solve`.

    Returns:
        The estimates in the order of `betas`. Where the method declines a temperature, the scan
        holds None and the reason.

    Raises:
        UnsupportedError: The method does not apply to this model, or cannot give an observable.
        TooLargeError: The job would not fit in memory, or the coldest not in the method's budget.
        ConvergenceError: The method reached no answer at any temperature.
    """
    require_model(model)
    values = read_betas(betas)
    chosen = Auto() if method is None else as_method(method)
    with spreading_over(executor):
        curve = curve_of(model, values.tolist(), chosen, observables)
    coldest = curve[int(values.argmax())]
    at_finite_temperatures = (each for each, beta in zip(curve, values, strict=True) if beta > 0)
    if isinstance(coldest, Exception) and all(
        isinstance(each, Exception) for each in at_finite_temperatures
    ):
        raise coldest
    return Scan(
        model,
        read_only(values),
        method_name(chosen),
        tuple(each if isinstance(each, Estimate) else None for each in curve),
        tuple(failure_reason(each) if isinstance(each, Exception) else None for each in curve),
        dict(observables or {}),
    )
