"""The error of Plefka's series on a large model, measured on small patches of it.

A patch keeps the terms among its own qubits, with all others frozen at their magnetisations. It is
solved both exactly and by the series, and the differences stand for those of the whole model.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..._runtime import Array, ConvergenceError, largest
from ...core import QBM, Estimate, Method, Terms, estimate_at, flat_means, split_by_length
from ..exact import Exact
from .ascent import strongest_feedback
from .landscape import Landscape

SECONDS = 2.0
_PATCHES = 6
_PATCH_QUBITS = 10
_SAFETY = 2.0
# A softer mode than this has correlations that reach past a patch.
_LEAST_STABILITY = 0.3


def _strengths(terms: Terms) -> Array:
    """Return the sum of |coefficients| of the interactions on each qubit."""
    strings = terms.strings
    sizes = np.abs(terms.coefficients) * (strings.weights > 1)
    return np.bincount(strings.qubits, sizes[strings.owners], strings.num_qubits)


def _grow(terms: Terms, centre: int) -> Array:
    """Mark a patch, adding each time the qubit that is tied to it most strongly."""
    strings = terms.strings
    owners = strings.owners
    inside: Array = np.arange(strings.num_qubits) == centre
    for _ in range(min(_PATCH_QUBITS, strings.num_qubits) - 1):
        ties = terms.coefficients**2 * np.bincount(owners, inside[strings.qubits], len(terms))
        pulls = np.bincount(strings.qubits, ties[owners], strings.num_qubits)
        inside[np.where(inside, -1, pulls).argmax()] = True
    return inside


def _frozen_outside(terms: Terms, inside: Array, m: Array) -> Terms:
    outer_factors = terms.strings.products(np.where(inside[:, None], 1.0, m))
    strings, owners = terms.strings.factors_on(inside)
    return Terms(strings, (terms.coefficients * outer_factors)[owners]).merged()


def _patch_errors(terms: Terms, centre: int, m: Array, method: Method) -> tuple[float, float]:
    """Return the RMS errors of m and of the correlations, scaled up to the whole model's terms."""
    inside = _grow(terms, centre)
    own = _frozen_outside(terms, inside, m)
    (_, h, edges, w), long_terms = split_by_length(own)
    patch = QBM(h, edges, w, long_terms=long_terms)
    series = method.solve(patch)
    if series.energy is None:
        raise ConvergenceError(f"too cold for this series: {series.notes[0]}", m)
    sites, pairs, long = patch.layout.split(flat_means(series) - flat_means(Exact().solve(patch)))
    # The errors of m are of third order in the couplings, and the others of second order. In the
    # worst case, which a dense ferromagnet meets, all contributions have one sign.
    seen = _strengths(own) / np.maximum(_strengths(terms)[inside], 1e-300)
    missing = 1 / max(seen.max(), 1e-6)
    on_sites = np.sqrt(np.mean(sites**2, axis=1)).max()
    on_terms = np.abs(np.append(pairs, long)).max(initial=0)
    return on_sites * missing**3, on_terms * missing**2


def with_errors(model: QBM, method: Method, branches: Sequence[Estimate]) -> Estimate:
    """Solve by a series about mean field, whose stable solutions are `branches`, and add errors.

    Raises:
        ConvergenceError: The model is too cold for patches to speak for it.
    """
    landscape = Landscape(model)
    start = branches[0].magnetization
    stability = 1 - strongest_feedback(landscape, landscape.at(landscape.fields_for(start))).highest
    if len(branches) > 1 or stability < _LEAST_STABILITY:
        cause = f"{len(branches)} branches" if len(branches) > 1 else "a soft mode"
        raise ConvergenceError(f"too cold for Plefka's series: mean field has {cause}", start)
    estimate = method.solve(model)
    m = estimate.magnetization
    if estimate.entropy is None:
        raise ConvergenceError(f"too cold for Plefka's series: {estimate.notes[0]}", m)

    layout = model.layout
    parameters = model.parameters
    terms = Terms(layout.strings, parameters).select(parameters != 0)
    # The patches lie around the most strongly coupled qubit, and around typical ones.
    ranked = np.argsort(-_strengths(terms), kind="stable")
    centres = ranked[np.unique(np.linspace(0, 0.8 * len(ranked), _PATCHES).astype(int))]
    measured = np.array([_patch_errors(terms, centre, m, method) for centre in centres])
    # A term that fits no patch still has the third order of its own tanh.
    is_unseen = terms.strings.weights > _PATCH_QUBITS // 2
    unseen = largest(terms.coefficients[is_unseen]) ** 3 / 3
    on_sites, on_terms = _SAFETY * (measured.max(axis=0) + unseen) / stability + 1e-9
    errors = layout.join(on_sites, max(on_sites, on_terms), max(on_sites, on_terms))
    exponent_error = float(np.abs(parameters) @ errors)
    return estimate_at(
        model,
        np.clip(flat_means(estimate), -1, 1),
        errors,
        log_partition=estimate.log_partition,
        entropy=estimate.entropy,
        other_errors={
            "log_partition": exponent_error / 2,
            "energy": exponent_error / (model.beta or 1),
            "entropy": exponent_error,
        },
        is_truncated=True,
        details=estimate.details,
    )
