"""Generative training on bit strings."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from .._runtime import Array, TooLargeError, checks
from ..core import ProductState, product_correlations
from ..geometry import Eigenbasis
from .data import read_samples, state_indices
from .family import Family, training_edges
from .fit import Fit
from .moments import closed_form_starts, linear_gain
from .optimizers import Smooth
from .options import Options
from .training import Task, train

MAX_LIKELIHOOD_QUBITS = 12
_X, _Z = np.eye(3, dtype=bool)[[0, 2]]
_ZZ = np.outer(_Z, _Z)
_TRANSVERSE_START = 1.0
_DEFAULT_PENALTY = 1e-5


class Likelihood:
    """The exact mean log-likelihood of the visible qubits' Z outcomes, with its gradient."""

    def __init__(self, family: Family) -> None:
        self._family, self._basis = family, lru_cache(maxsize=1)(self._diagonalize)

    def _diagonalize(self, values: bytes) -> Eigenbasis:
        return Eigenbasis(self._family.model(np.frombuffer(values)))

    def of(self, rows: Array, frequencies: Array, with_gradient: bool = True) -> Smooth:
        """Return the function for one data set."""
        indices, size = state_indices(rows), 2 ** rows.shape[1]

        def gain(values: Array) -> tuple[float, Array]:
            basis = self._basis(values.tobytes())
            p = (basis.vectors**2 @ basis.probabilities).reshape(-1, size).sum(axis=0)[
                indices
            ] + 1e-300
            if not with_gradient:
                return float(frequencies @ np.log(p)), values
            # The gradient is the BKM covariance of each term with the operator data / model.
            ratios = np.resize(np.bincount(indices, frequencies / p, size), len(basis.levels))
            return float(frequencies @ np.log(p)), basis.covariances(
                ratios[:, None] * basis.vectors
            )[self._family.terms]

        return gain


def clamped_gain(family: Family, rows: Array, frequencies: Array) -> Smooth:
    """Return the mean psi of the model with its visible qubits clamped to the data.

    By Golden and Thompson, this less psi bounds the log-likelihood from below.
    """
    visible, (i, j) = rows.shape[1], family.edges.T
    spins, across = 1 - 2.0 * rows, j >= visible
    if (i >= visible).any():
        raise ValueError("the bound needs hidden qubits that are not coupled to each other")
    known = np.zeros((family.num_qubits, 3))
    known[:visible, 2] = frequencies @ spins
    pairs = np.zeros(len(i))
    pairs[~across] = (spins.T * frequencies @ spins)[i[~across], j[~across]]

    def gain(values: Array) -> tuple[float, Array]:
        model, m, zz = family.model(values), known.copy(), pairs.copy()
        weights = np.zeros((visible, family.num_qubits - visible))
        weights[i[across], j[across] - visible] = model.w[across, 2, 2]
        fields = model.h[visible:] + (spins @ weights)[:, :, None] * _Z
        state = ProductState(fields.reshape(-1, 3))
        hidden = state.m.reshape(fields.shape)
        m[visible:] = np.tensordot(frequencies, hidden, 1)
        zz[across] = (spins.T * frequencies @ hidden[:, :, 2])[i[across], j[across] - visible]
        eta = np.append(m, zz[:, None, None] * _ZZ)[family.terms]
        return float(
            values @ eta + (frequencies @ state.entropies.reshape(fields.shape[:2])).sum()
        ), eta

    return gain


def embedded_expectations(family: Family, rows: Array, frequencies: Array) -> Array:
    """Return the terms' expectations in the pure state with the amplitudes sqrt(frequency)."""
    codes = np.random.default_rng(0).integers(2**63, size=(len(rows[0]),))
    keys = np.bitwise_xor.reduce(rows * codes, axis=1)
    order, roots, spins = np.argsort(keys), np.sqrt(frequencies), 1 - 2.0 * rows

    def overlaps(flip: int) -> Array:
        partner = order[np.minimum(np.searchsorted(keys[order], keys ^ flip), len(keys) - 1)]
        return np.asarray(roots * roots[partner] * (keys[partner] == keys ^ flip))

    m = np.array(
        [[overlaps(code).sum(), 0, z] for code, z in zip(codes, frequencies @ spins, strict=True)]
    )
    pairs = 0 * product_correlations(m, family.edges)
    for block, (i, j) in zip(pairs, family.edges, strict=True):
        both, parity = overlaps(codes[i] ^ codes[j]), spins[:, i] * spins[:, j]
        block += np.diag([both.sum(), -both @ parity, frequencies @ parity])
    return np.asarray(np.append(m, pairs)[family.terms])


def from_bitstrings(
    samples: Any,
    hidden: int = 0,
    edges: Any = None,
    *,
    objective: str | None = None,
    quantum: bool = True,
    validation: Any = None,
    **options: Any,
) -> Fit:
    """Train a model whose first qubits, measured in Z, give the data.

    Args:
        samples: Bits of shape (shots, n), a `BitArray`, or Qiskit's counts.
        hidden: How many hidden qubits follow the visible ones.
        edges: The graph. The default is all pairs but those of two hidden qubits.
        objective: "likelihood" is exact, and the default up to 12 qubits if no `method` is given.
            "bound" is the Golden-Thompson bound of Amin et al., which cannot train the visible
            qubits' transverse fields. "embedding" is Kappen's fit to the pure state with the
            amplitudes sqrt(frequency), and adds XX and YY couplings.
        quantum: False trains Z terms only: the classical Boltzmann machine.
        validation: Held-out samples.
        options: See `Options`.
    """
    settings, data = Options(**options), read_samples("samples", samples)
    visible = data[0].shape[1]
    n = visible + checks.integer("hidden", hidden)
    graph = training_edges(edges, n)
    graph = graph[graph[:, 0] < visible] if edges is None else graph
    checks.choice("objective", objective, (None, "likelihood", "bound", "embedding"))
    if objective is None:
        # With no hidden or quantum part, the bound is the likelihood and much cheaper.
        exact = n <= MAX_LIKELIHOOD_QUBITS and settings.method is None and (quantum or hidden > 0)
        objective = "likelihood" if exact else "bound"
    other = None if validation is None else read_samples("validation", validation)
    if other is not None and other[0].shape[1] != visible:
        raise ValueError(f"validation has {other[0].shape[1]} qubits, not {visible}")

    if objective == "embedding":
        if hidden:
            raise ValueError("the embedding has no hidden qubits")
        family = Family.of(n, graph, _Z | (_X & quantum), np.eye(3, dtype=bool) if quantum else _ZZ)
        targets = embedded_expectations(family, *data)
        held_out = None if other is None else linear_gain(embedded_expectations(family, *other))
        return train(
            Task(family, closed_form_starts(family, targets), linear_gain(targets), held_out, 1e-4),
            settings,
        )[0]

    transverse = quantum & ((np.arange(n) >= visible) | (objective == "likelihood"))
    family = Family.of(n, graph, _Z | (_X & transverse[:, None]), _ZZ)
    starts = _starts(family, *data, settings.seed)
    if objective == "bound":
        held_out = None if other is None else clamped_gain(family, *other)
        task = Task(
            family,
            starts,
            clamped_gain(family, *data),
            held_out,
            _DEFAULT_PENALTY,
            least_gain=1e-9 * (hidden > 0),
        )
        return train(task, settings)[0]
    if n > MAX_LIKELIHOOD_QUBITS:
        raise TooLargeError(
            f"the exact likelihood is limited to {MAX_LIKELIHOOD_QUBITS} qubits; "
            'use objective="bound"'
        )
    if settings.method is not None:
        raise ValueError(
            'the exact likelihood takes no method; use objective="bound" or "embedding"'
        )
    likelihood = Likelihood(family)
    held_out = None if other is None else likelihood.of(*other, with_gradient=False)
    return train(
        Task(
            family,
            starts,
            likelihood.of(*data),
            held_out,
            _DEFAULT_PENALTY,
            needs_psi=False,
            least_gain=1e-6,
        ),
        settings,
    )[0]


def _starts(family: Family, rows: Array, frequencies: Array, seed: int | None) -> list[Array]:
    """Start the visible part in closed form, away from zero X fields and zero hidden couplings.

    Both of those are stationary points, which training would never leave.
    """
    visible, rng = rows.shape[1], np.random.default_rng(seed)
    inner = Family.of(visible, family.edges[family.edges[:, 1] < visible], _Z, _ZZ)
    targets = clamped_gain(inner, rows, frequencies)(np.zeros(len(inner.terms)))[1]
    starts = []
    for model in map(inner.model, closed_form_starts(inner, targets)):
        h, w = np.zeros((family.num_qubits, 3)), rng.normal(0, 0.3, (len(family.edges), 3, 3))
        h[:visible], w[family.edges[:, 1] < visible] = model.h, model.w
        h[:, 0] = _TRANSVERSE_START
        starts.append(np.append(h, w)[family.terms])
    return starts
