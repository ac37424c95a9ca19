"""Using a model: the probabilities of measurement outcomes, samples and scores."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from qiskit.quantum_info import partial_trace

from .._runtime import Array, checks, progress, require_memory
from ..core import PAULIS, QBM, require_model
from ..methods.exact import thermal_state
from .data import read_bases, read_bits, read_samples, state_indices

# [axis, bit] is the transposed projector, so that an elementwise sum with rho is a trace.
_PROJECTORS = (np.eye(2) + np.array([1, -1])[:, None, None] * PAULIS.conj()[:, None]) / 2


def _model(source: Any) -> QBM:
    model: QBM = getattr(source, "model", source)
    require_model(model)
    return model


def _distribution(rho: Array, axes: Array) -> Array:
    """Return the probabilities of all outcomes, in the order of a state vector."""
    blocks = rho[None]
    for axis in axes[::-1]:
        half = blocks.shape[-1] // 2
        blocks = np.einsum(
            "bst,osatc->obac",
            _PROJECTORS[axis],
            blocks.reshape(-1, 2, half, 2, half),
            optimize=half > 16,
        )
        blocks = blocks.reshape(-1, half, half)
    return np.asarray(np.maximum(blocks.real.ravel(), 0))


def _by_basis(rho: Array, axes: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the shots of each distinct basis, and its distribution."""
    bases, which = np.unique(axes, axis=0, return_inverse=True)
    groups = np.split(
        np.argsort(which.ravel(), kind="stable"), np.cumsum(np.bincount(which.ravel()))[:-1]
    )
    for basis, shots in zip(progress(bases, "bases"), groups, strict=True):
        yield shots, _distribution(rho, basis)


def probabilities(
    model: Any,
    qubits: Sequence[int] | None = None,
    bases: Any = "Z",
    given: Mapping[int, int] | None = None,
) -> Array:
    """Return the probabilities of the outcomes of some qubits, with one axis for each.

    Args:
        model: A model or a fit, of up to 14 qubits.
        qubits: Which ones. The default is all that are not given.
        bases: The letter that every qubit is measured in, or one letter for each of the model's.
        given: The bits seen on other qubits, to condition on.
    """
    model, given = _model(model), dict(given or {})
    n = model.num_qubits
    asked = [q for q in range(n) if q not in given] if qubits is None else list(qubits)
    named = [checks.integer("a qubit", q) for q in (*asked, *given)]
    if len(set(named)) < len(named) or max(named, default=0) >= n:
        raise ValueError(f"qubits and given must name different qubits from 0 to {n - 1}")
    for bit in given.values():
        checks.choice("a given bit", bit, (0, 1))
    axes = read_bases(bases, (n,))
    table = _distribution(thermal_state(model).data, axes).reshape((2,) * n).T
    table = np.einsum(table, list(range(n)), named)[(..., *map(int, given.values()))]
    if not table.sum() > 1e-14:
        raise ValueError(f"the outcome {given} is too improbable to condition on")
    return np.asarray(table / table.sum())


def sample(model: Any, shots: int, bases: Any = "Z", *, seed: int | None = None) -> Array:
    """Draw bits of shape (shots, n) from a model or a fit of up to 14 qubits.

    `bases` is one letter, one for each qubit, or one for each bit.
    """
    model, rng = _model(model), np.random.default_rng(seed)
    n, shots = model.num_qubits, checks.integer("shots", shots, 1)
    require_memory(24.0 * shots * n, f"{shots} shots", "draw fewer at a time")
    axes, states = read_bases(bases, (shots, n)), np.zeros(shots, dtype=np.int64)
    for rows, p in _by_basis(thermal_state(model).data, axes):
        states[rows] = rng.choice(len(p), len(rows), p=p / p.sum())
    return (states[:, None] >> np.arange(n) & 1).astype(np.uint8)


def score(model: Any, samples: Any, bases: Any = "Z") -> float:
    """Return the mean log-likelihood of outcomes of the first qubits of a model or a fit.

    `samples` are bits of shape (shots, visible), a `BitArray` or counts.
    """
    model = _model(model)
    bits, weights = (
        read_samples("samples", samples)
        if np.ndim(bases) < 2
        else (read_bits("samples", samples), None)
    )
    visible = bits.shape[-1]
    if visible > model.num_qubits:
        raise ValueError(f"the samples have {visible} qubits and the model {model.num_qubits}")
    axes, states = read_bases(bases, bits.shape).reshape(-1, visible), state_indices(bits).ravel()
    rho = thermal_state(model)
    if visible < model.num_qubits:
        rho = partial_trace(rho, range(visible, model.num_qubits))
    logs = np.zeros(len(states))
    for rows, p in _by_basis(rho.data, axes):
        logs[rows] = np.log(p[states[rows]] + 1e-300)
    return float(np.average(logs, weights=weights))
