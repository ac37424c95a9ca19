"""Running several methods on one model, and scoring each against the best."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from .._runtime import (
    Array,
    ConvergenceError,
    ExecutorLike,
    TooLargeError,
    UnsupportedError,
    checks,
    duration,
    failure_reason,
    largest,
    progress,
    spreading_over,
)
from ..core import (
    QBM,
    Costed,
    Estimate,
    Method,
    ObservableLike,
    Request,
    Symmetries,
    WarmStarting,
    flat_means,
    is_dense,
    require_model,
    rms,
    with_held_observables,
)
from ..methods import Auto, MethodLike, named_methods, solve
from ..methods.meanfield import mean_field_solutions
from .comparison import Comparison, Row, own_error

DEFAULT_METHODS = ("exact", "aer", "measured", "mean-field", "plefka2", "plefka3")
_MOST_QUBITS_FOR_TWINS = 200


def _solved(model: QBM, method: Method, request: Request) -> Estimate:
    """Solve with the observables, or else with those that the model's own terms give."""
    if request:
        try:
            return solve(model, method, request.observables)
        except (UnsupportedError, TooLargeError) as refusal:
            # Shots that were paid for are not run again.
            if hasattr(refusal, "plan"):
                raise
    estimate = solve(model, method)
    held = {
        name: observable
        for (name, observable), (query, _) in zip(
            request.observables.items(), request.queries, strict=True
        )
        if estimate.correlations is not None and (model.layout.find(query.strings) >= 0).all()
    }
    return with_held_observables(model, estimate, Request.read(held, model.num_qubits))


def _run(model: QBM, name: str, method: Method, request: Request, time_limit: float) -> Row:
    try:
        seconds = method.cost(model) if isinstance(method, Costed) else 0.0
        if seconds > time_limit:
            limit = duration(time_limit)
            reason = f"would take about {duration(seconds)}, over the time limit of {limit}"
            return Row(name, reason=reason)
        return Row(name, _solved(model, method, request))
    except Exception as error:  # One method's failure must not lose the others' results.
        if not hasattr(error, "plan"):
            return Row(name, reason=failure_reason(error))
        reason = f"{failure_reason(error)}; the row's `failure` has the plan and its paid jobs"
        return Row(name, reason=reason, failure=error)


def _twin_average(model: QBM, method: WarmStarting) -> Array:
    """Average a method over the mean-field branches that tie for the highest psi."""
    solutions = mean_field_solutions(model)
    logs = np.array([solution.log_partition for solution in solutions])
    twins = compress(solutions, np.isclose(logs, logs[0], rtol=1e-12, atol=1e-8))
    followed = [method.starting_from(twin).solve(model).magnetization for twin in twins]
    return np.asarray(np.mean(followed, axis=0))


def _symmetry_note(model: QBM, method: Method, estimate: Estimate, truth: Array) -> str | None:
    """Say so if an average over symmetric copies of the estimate removes much of its error."""
    m = estimate.magnetization
    error = rms(m - truth)
    if estimate.standard_error is not None or error < 1e-3:
        return None
    averaged = Symmetries(model).average(m)
    is_explained = rms(m - averaged) >= error / 2
    # Symmetries that permute the qubits show up as solutions of equal psi.
    if not is_explained and isinstance(method, WarmStarting) and len(m) <= _MOST_QUBITS_FOR_TWINS:
        with suppress(ConvergenceError):
            averaged = _twin_average(model, method)
    if rms(m - averaged) < error / 2 or rms(averaged - truth) > 0.9 * error:
        return None
    return (
        "breaks a symmetry that the true state keeps; averaged over it, the RMS error of m is "
        f"{rms(averaged - truth):.1e}"
    )


def _error_budget(estimate: Estimate, truth: Array) -> dict[str, float] | None:
    ideal = estimate.noiseless_magnetization
    if ideal is None or estimate.standard_error is None:
        return None
    noise = rms(estimate.standard_error)
    # The noiseless values of a large model are sampled too.
    blur = estimate.other_errors.get("noiseless_magnetization", 0.0)
    drift = rms(estimate.magnetization - ideal)
    return {
        "circuit_bias": math.sqrt(max(rms(ideal - truth) ** 2 - blur**2, 0)),
        "device_bias": math.sqrt(max(drift**2 - noise**2 - blur**2, 0)),
        "shot_noise": noise,
    }


def _correlation_error(estimate: Estimate, reference: Estimate) -> float | None:
    found, true = (flat_means(each)[each.magnetization.size :] for each in (estimate, reference))
    return rms(found - true) if len(found) == len(true) > 0 else None


def _observable_errors(
    estimate: Estimate, reference: Estimate, request: Request
) -> dict[Any, float]:
    """Return the RMS gap of each observable, over the numbers that both estimates have."""
    errors = {}
    for name, observable in request.observables.items():
        found, true = (each.observables.get(name) for each in (estimate, reference))
        if found is not None and true is not None:
            gaps = observable.cells(found) - observable.cells(true)
            errors[name] = rms(gaps[~np.isnan(gaps)])
    return errors


def _scored(model: QBM, method: Method, row: Row, reference: Estimate, request: Request) -> Row:
    estimate = row.estimate
    if estimate is None:
        return row
    truth = reference.magnetization
    gaps = estimate.magnetization - truth
    energies = [each.energy for each in (estimate, reference) if each.energy is not None]
    return replace(
        row,
        energy_error=abs(energies[0] - energies[1]) if len(energies) == 2 else None,
        observable_errors=_observable_errors(estimate, reference, request),
        rms_error=rms(gaps),
        max_error=largest(gaps),
        correlation_error=_correlation_error(estimate, reference),
        error_budget=_error_budget(estimate, truth),
        note=_symmetry_note(model, method, estimate, truth),
    )


def compare(
    model: QBM,
    methods: Iterable[MethodLike] | Mapping[str, MethodLike] | None = None,
    *,
    observables: Mapping[Any, ObservableLike] | None = None,
    seed: int | None = None,
    time_limit: float = 60.0,
    executor: ExecutorLike | None = None,
) -> Comparison:
    """Run several methods and score each against the best reference among them.

    Args:
        model: What to solve.
        methods: Methods or their names, or a mapping from your own labels to them. The default is
            exact, Aer, measured, mean field, and Plefka of orders 2 and 3, and `Cavity` on a dense
            graph. `Auto` joins them where the true values are out of reach.
        observables: As for `solve`. A method that cannot give one still has its row.
        seed: Replaces the default seed of the methods that are given by name.
        time_limit: A method that is predicted to take more seconds than this is skipped.
        executor: As for `solve`.

    Returns:
        A `Comparison`, with a row for each method. One that gives no result has a `reason`.

    Raises:
        ValueError: `methods` is empty, or holds an unknown name.
    """
    require_model(model)
    checks.positive("time_limit", time_limit)
    request = Request.read(observables, model.num_qubits)
    usual = DEFAULT_METHODS + ("cavity",) * is_dense(model)
    chosen = named_methods(usual if methods is None else methods, seed)

    def run(name: str, method: Method) -> Row:
        with spreading_over(executor):
            return _run(model, name, method, request, time_limit)

    rows = [run(name, method) for name, method in progress(chosen.items(), "methods")]
    error_of = partial(own_error, model=model)
    if methods is None and min(map(error_of, rows[: len(DEFAULT_METHODS)])) == math.inf:
        auto = Auto(budget=min(time_limit, Auto.budget), seed=seed or 0)
        chosen[auto.name] = auto
        row = run(auto.name, auto)
        # It may have chosen a method that has its own row.
        if row.estimate is None or error_of(row) not in map(error_of, rows):
            rows.insert(0, row)
    best = min(rows, key=error_of)
    if best.estimate is None or error_of(best) == math.inf:
        return Comparison(model, tuple(rows), None, request.observables)
    scored = (_scored(model, chosen[row.name], row, best.estimate, request) for row in rows)
    return Comparison(model, tuple(scored), best.name, request.observables)
