"""Learning from shots in Pauli bases."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._numerics import slices
from .._runtime import Array
from ..core import Estimate, GraphLike, Layout
from .data import read_bases, read_bits
from .family import Family, training_edges
from .fit import Fit
from .moments import closed_form_starts, linear_gain
from .options import Options
from .training import Task, train

_GROUPS = 200
# The default penalty, in units of 1 / sqrt(shots). It moves a parameter of size 1 by about a
# twentieth of its error bar, and holds those that noise would send to infinity near 20.
_PENALTY = 0.05


class _Shots:
    """Outcomes as values of the measured Pauli, with their axes, in groups for error bars."""

    def __init__(self, outcomes: ArrayLike | Estimate, bases: ArrayLike | None = None) -> None:
        gain: Array | float = 1.0
        shift: Array | float = 0.0
        from_device = isinstance(outcomes, Estimate)
        if isinstance(outcomes, Estimate):
            raw = outcomes.shots
            if raw is None:
                raise ValueError(
                    "this estimate has no raw shots; use from_expectations on its values"
                )
            outcomes, bases, gain, shift = raw
        if bases is None:
            raise TypeError("bases is needed, unless outcomes is an estimate from Measured")
        bits = read_bits("outcomes", outcomes)
        self.num_qubits = n = bits.shape[-1]
        self._bits = bits.reshape(-1, n)
        self._axes = read_bases(bases, bits.shape).reshape(-1, n)
        self._values = (np.array([[1.0], [-1.0]]) - shift) / gain * np.ones(n)
        # A device's neighbouring shots may share a drawn bit string, and a user's may be sorted.
        count = bits.shape[-2] if from_device else len(self._bits)
        groups = np.resize(np.arange(count) * min(_GROUPS, count) // count, len(self._bits))
        self._groups = groups if from_device else np.random.default_rng(0).permutation(groups)

    def sums(self, edges: Array) -> tuple[Array, Array]:
        """Return the sums and the counts, both of shape (groups, parameters)."""
        qubits = np.arange(self.num_qubits)
        layout = Layout.of_graph(self.num_qubits, edges)
        site_places, pair_places, _ = layout.places()
        i, j = edges.T
        sums, counts = np.zeros((2, self._groups.max() + 1, len(layout)))
        for rows in slices(len(self._bits), max(1, 2**21 // (len(qubits) + len(edges)))):
            values = self._values[self._bits[rows], qubits]
            axes = self._axes[rows]
            on_edges = pair_places[np.arange(len(edges)), axes[:, i], axes[:, j]]
            places = np.hstack([site_places[qubits, axes], on_edges])
            places += self._groups[rows, None] * len(layout)
            products = np.hstack([values, values[:, i] * values[:, j]])
            np.add.at(sums.ravel(), places.ravel(), products.ravel())
            np.add.at(counts.ravel(), places.ravel(), 1.0)
        return sums, counts


def from_measurements(
    outcomes: ArrayLike | Estimate,
    bases: ArrayLike | None = None,
    edges: GraphLike | None = None,
    *,
    validation: Any = None,
    **options: Any,
) -> Fit:
    """Fit every term on `edges`, by default all pairs, that the shots measure.

    Args:
        outcomes: Bits of shape (shots, n), or an estimate from `Measured`, whose raw shots and
            readout calibration are then used.
        bases: The letter X, Y or Z of each bit, of the same shape.
        edges: The graph of the model.
        validation: Held-out `(outcomes, bases)`, or another such estimate.
        options: See `Options`.

    Returns:
        A fit with `standard_errors` on its `coefficients`.

    Raises:
        ValueError: The outcomes are not bits, or the bases not letters of the same shape.
    """
    settings = Options(**options)
    shots = _Shots(outcomes, bases)
    graph = training_edges(edges, shots.num_qubits)
    sums, counts = shots.sums(graph)
    family = Family(shots.num_qubits, graph, np.flatnonzero(counts.any(axis=0)))
    sums = sums[:, family.terms]
    counts = counts[:, family.terms]
    totals = counts.sum(axis=0)
    targets = sums.sum(axis=0) / totals
    held_out = None
    if validation is not None:
        other = _Shots(validation) if isinstance(validation, Estimate) else _Shots(*validation)
        if other.num_qubits != shots.num_qubits:
            raise ValueError(f"validation has {other.num_qubits} qubits, not {shots.num_qubits}")
        other_sums, other_counts = (part.sum(axis=0)[family.terms] for part in other.sums(graph))
        if not other_counts.all():
            raise ValueError(f"validation never measures {family.labels()[other_counts.argmin()]}")
        held_out = linear_gain(other_sums / other_counts)

    task = Task(
        family,
        closed_form_starts(family, targets),
        linear_gain(targets),
        held_out,
        _PENALTY / np.sqrt(totals),
    )
    fit, ridge = train(task, settings)
    # Each group's pull on the expectations, carried through to the parameters. A term whose few
    # shots all agree still has the doubt of one shot.
    inverse = family.inverse_metric(fit.coefficients, ridge)
    pulls = inverse @ ((sums - targets * counts) / totals).T
    variances = (pulls**2).sum(axis=1) * len(sums) / max(len(sums) - 1, 1)
    variances += (inverse * inverse) @ totals**-2.0
    return replace(fit, standard_errors=np.sqrt(variances))
