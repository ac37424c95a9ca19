"""Learning from expectations. Relative entropy is least where the model's match the data's."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import (
    DensityMatrix,
    Pauli,
    PauliList,
    SparseObservable,
    SparsePauliOp,
    Statevector,
)
from scipy import special

from .._numerics import unit_strings
from .._runtime import Array, checks
from ..core import QBM, ProductState, Terms, find_edges, product_correlations, read_terms
from ..methods.exact import dense_state
from ..methods.meanfield import Expansion, Landscape
from .family import Family, training_edges
from .fit import Fit
from .optimizers import Smooth
from .options import Options
from .training import Task, train

_LONGEST_START = 0.95


def closed_form_starts(family: Family, targets: Array) -> list[Array]:
    """Return the free spins that match the data's m, and the inverse of Plefka's order 2."""
    n, edges, data = family.num_qubits, family.edges, family.model(targets)
    lengths = np.linalg.norm(data.h, axis=1, keepdims=True)
    state = ProductState.with_magnetization(data.h / np.maximum(1, lengths / _LONGEST_START))
    # At this order a connected correlation is linear in its own edge's coupling.
    connected = (data.w - product_correlations(state.m, edges)) * family.model(
        np.ones_like(targets)
    ).w
    answer = Expansion(edges, connected, n, 2).at(state, correlations=True).correlations
    gains = (connected**2).sum(axis=(1, 2)) / ((connected * answer).sum(axis=(1, 2)) + 1e-300)
    w = np.clip(connected * gains[:, None, None], -1, 1)
    h = state.b - Landscape(QBM(state.b, edges, w)).fields_from(state.m)
    h -= np.clip(Expansion(edges, w, n, 2).at(state).reaction, -1, 1)
    return [np.append(state.b, 0 * w)[family.terms], np.append(h, w)[family.terms]]


def linear_gain(targets: Array, entropy: float = 0.0) -> Smooth:
    """Return theta.targets + entropy, which makes the loss a relative entropy."""
    return lambda values: (float(values @ targets) + entropy, targets)


def _read_paulis(paulis: Any) -> Terms:
    if not isinstance(paulis, SparsePauliOp | SparseObservable | PauliList):
        items = [paulis] if isinstance(paulis, str | Pauli) else list(paulis)
        for item in items:
            if isinstance(item, str) and (not item or item.strip("IXYZ")):
                raise ValueError(f"{item!r} is not a Pauli label of the letters I, X, Y and Z")
        sums = [SparsePauliOp(item) if isinstance(item, str | Pauli) else item for item in items]
        if len(widths := {getattr(item, "num_qubits", None) for item in sums}) != 1:
            raise ValueError(f"paulis must all have one number of qubits, not {widths or 'none'}")
        paulis = (
            sum(sums[1:], sums[0])
            if isinstance(sums[0], SparseObservable)
            else SparsePauliOp.sum(sums)
        )
    terms = read_terms(SparsePauliOp(paulis) if isinstance(paulis, PauliList) else paulis)
    weights = np.diff(terms.boundaries)
    for bad in np.flatnonzero((weights < 1) | (weights > 2))[:1]:
        raise ValueError(f"{terms.label(bad)} acts on {weights[bad]} qubits, not on one or two")
    for bad in np.flatnonzero(terms.coefficients != 1)[:1]:
        raise ValueError(f"{terms.label(bad)} has a coefficient other than 1; give plain Paulis")
    return terms


def _expectation_values(name: str, values: ArrayLike, terms: Terms) -> Array:
    array = checks.real_array(name, values, (len(terms.coefficients),))
    # Readout correction can push a measured value a little past 1.
    for bad in np.flatnonzero(np.abs(array) > 1.1)[:1]:
        raise ValueError(f"the value {array[bad]:g} of {terms.label(bad)} is outside -1 to 1")
    return np.clip(array, -1, 1)


def from_expectations(
    paulis: Any, values: ArrayLike, *, validation: ArrayLike | None = None, **options: Any
) -> Fit:
    """Find the coefficient in K of each Pauli from its expectation.

    Args:
        paulis: One- and two-qubit Paulis: labels, a `PauliList`, or the terms of a `SparsePauliOp`
            or `SparseObservable` with coefficients 1. `fit.coefficients` is in this order.
        values: Their expectations.
        validation: Held-out values of the same Paulis.
        options: See `Options`.
    """
    settings, terms = Options(**options), _read_paulis(paulis)
    n, targets = terms.num_qubits, _expectation_values("values", values, terms)
    first, last = terms.boundaries[:-1], terms.boundaries[1:] - 1
    pairs, is_pair = np.column_stack([terms.qubits[first], terms.qubits[last]]), first != last
    edges = training_edges(pairs[is_pair], n)
    on_edges = 3 * n + 9 * find_edges(edges, pairs, n) + 3 * terms.axes[first] + terms.axes[last]
    places = np.where(is_pair, on_edges, 3 * pairs[:, 0] + terms.axes[first])
    for twice in np.setdiff1d(np.arange(len(places)), np.unique(places, return_index=True)[1])[:1]:
        raise ValueError(f"paulis lists {terms.label(twice)} twice")
    family = Family(n, edges, places)
    held_out = (
        None
        if validation is None
        else linear_gain(_expectation_values("validation", validation, terms))
    )
    return train(
        Task(family, closed_form_starts(family, targets), linear_gain(targets), held_out), settings
    )[0]


def from_state(
    state: DensityMatrix | Statevector,
    edges: Any = None,
    *,
    validation: DensityMatrix | Statevector | None = None,
    **options: Any,
) -> Fit:
    """Find the model on `edges`, by default all pairs, that minimises D(state || model).

    The loss is that relative entropy. `validation` is a held-out state, and `options` are those
    of `Options`.
    """
    settings, rho = Options(**options), dense_state(state)
    n = state.num_qubits
    family = Family.of(n, training_edges(edges, n))

    def gain(matrix: Array) -> Smooth:
        if matrix.shape != rho.shape:
            raise ValueError(f"validation must be a state of {n} qubits")
        entropy = special.entr(np.maximum(np.linalg.eigvalsh(matrix), 0)).sum()
        return linear_gain(unit_strings(n, family.edges).matrix_traces(matrix), entropy)

    own = gain(rho)
    starts = closed_form_starts(family, own(np.zeros(len(family.terms)))[1])
    return train(
        Task(family, starts, own, None if validation is None else gain(dense_state(validation))),
        settings,
    )[0]
