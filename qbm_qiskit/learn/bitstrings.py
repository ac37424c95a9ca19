"""Generative training on bit strings."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import numpy as np

from .._runtime import Array, TooLargeError, checks
from ..core import GraphLike, ProductState, product_correlations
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
        self._family = family
        self._basis = lru_cache(maxsize=1)(self._diagonalize)

    def _diagonalize(self, values: bytes) -> Eigenbasis:
        return Eigenbasis(self._family.model(np.frombuffer(values)))

    def of(self, rows: Array, frequencies: Array, with_gradient: bool = True) -> Smooth:
        """Return the function for one data set."""
        indices = state_indices(rows)
        size = 2 ** rows.shape[1]

        def gain(values: Array) -> tuple[float, Array]:
            basis = self._basis(values.tobytes())
            marginal = (basis.vectors**2 @ basis.probabilities).reshape(-1, size).sum(axis=0)
            p = marginal[indices] + 1e-300
            if not with_gradient:
                return float(frequencies @ np.log(p)), values
            # The gradient is the BKM covariance of each term with the operator data / model.
            ratios = np.resize(np.bincount(indices, frequencies / p, size), len(basis.levels))
            gradient = basis.covariances(ratios[:, None] * basis.vectors)
            return float(frequencies @ np.log(p)), gradient[self._family.terms]

        return gain


def clamped_gain(family: Family, rows: Array, frequencies: Array) -> Smooth:
    """Return the mean psi of the model with its visible qubits clamped to the data.

    By Golden and Thompson, this less psi bounds the log-likelihood from below.
    """
    visible = rows.shape[1]
    i, j = family.edges.T
    spins = 1 - 2.0 * rows
    across = j >= visible
    if (i >= visible).any():
        raise ValueError("the bound needs hidden qubits that are not coupled to each other")
    known = np.zeros((family.num_qubits, 3))
    known[:visible, 2] = frequencies @ spins
    pairs = np.zeros(len(i))
    pairs[~across] = (spins.T * frequencies @ spins)[i[~across], j[~across]]

    def gain(values: Array) -> tuple[float, Array]:
        model = family.model(values)
        m = known.copy()
        zz = pairs.copy()
        weights = np.zeros((visible, family.num_qubits - visible))
        weights[i[across], j[across] - visible] = model.w[across, 2, 2]
        fields = model.h[visible:] + (spins @ weights)[:, :, None] * _Z
        state = ProductState(fields.reshape(-1, 3))
        hidden = state.m.reshape(fields.shape)
        m[visible:] = np.tensordot(frequencies, hidden, 1)
        zz[across] = (spins.T * frequencies @ hidden[:, :, 2])[i[across], j[across] - visible]
        eta = family.pick(m, zz[:, None, None] * _ZZ)
        entropy = (frequencies @ state.entropies.reshape(fields.shape[:2])).sum()
        return float(values @ eta + entropy), eta

    return gain


def embedded_expectations(family: Family, rows: Array, frequencies: Array) -> Array:
    """Return the terms' expectations in the pure state with the amplitudes sqrt(frequency)."""
    codes = np.random.default_rng(0).integers(2**63, size=(len(rows[0]),))
    keys = np.bitwise_xor.reduce(rows * codes, axis=1)
    order = np.argsort(keys)
    roots = np.sqrt(frequencies)
    spins = 1 - 2.0 * rows

    def overlaps(flip: int) -> Array:
        partner = order[np.minimum(np.searchsorted(keys[order], keys ^ flip), len(keys) - 1)]
        return np.asarray(roots * roots[partner] * (keys[partner] == keys ^ flip))

    m = np.array(
        [[overlaps(code).sum(), 0, z] for code, z in zip(codes, frequencies @ spins, strict=True)]
    )
    pairs = 0 * product_correlations(m, family.edges)
    for block, (i, j) in zip(pairs, family.edges, strict=True):
        both = overlaps(codes[i] ^ codes[j])
        parity = spins[:, i] * spins[:, j]
        block += np.diag([both.sum(), -both @ parity, frequencies @ parity])
    return family.pick(m, pairs)


def from_bitstrings(
    samples: Any,
    hidden: int = 0,
    edges: GraphLike | None = None,
    *,
    objective: str | None = None,
    quantum: bool = True,
    validation: Any = None,
    **options: Any,
) -> Fit:
    """Train a model whose first qubits, measured in Z, give the data.

    See Amin et al., arXiv:1601.02036, and for the embedding Kappen, arXiv:1803.11278.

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

    Returns:
        The trained model, visible qubits first, with its coefficients and history.

    Raises:
        TooLargeError: The exact likelihood is asked for past 12 qubits.
    """
    settings = Options(**options)
    data = read_samples("samples", samples)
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
    visible = rows.shape[1]
    rng = np.random.default_rng(seed)
    inner = Family.of(visible, family.edges[family.edges[:, 1] < visible], _Z, _ZZ)
    targets = clamped_gain(inner, rows, frequencies)(np.zeros(len(inner.terms)))[1]
    starts = []
    for model in map(inner.model, closed_form_starts(inner, targets)):
        h = np.zeros((family.num_qubits, 3))
        h[:visible] = model.h
        w = rng.normal(0, 0.3, (len(family.edges), 3, 3))
        w[family.edges[:, 1] < visible] = model.w
        h[:, 0] = _TRANSVERSE_START
        starts.append(family.pick(h, w))
    return starts
