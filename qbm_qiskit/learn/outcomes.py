"""Using a model: the probabilities of measurement outcomes, samples and scores."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import partial_trace

from .._runtime import Array, checks, progress, require_memory
from ..core import PAULIS, QBM, require_model
from ..methods.exact import thermal_state
from .data import Samples, read_bases, read_bits, read_samples, state_indices
from .fit import Fit

# [axis, bit] is the transposed projector, so that an elementwise sum with rho is a trace.
_PROJECTORS = (np.eye(2) + np.array([1, -1])[:, None, None] * PAULIS.conj()[:, None]) / 2


def _model_of(source: QBM | Fit) -> QBM:
    model = getattr(source, "model", source)
    require_model(model)
    return cast(QBM, model)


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
    bases, basis_of_shot = np.unique(axes, axis=0, return_inverse=True)
    order = np.argsort(basis_of_shot.ravel(), kind="stable")
    ends = np.cumsum(np.bincount(basis_of_shot.ravel()))
    groups = np.split(order, ends[:-1])
    for basis, shots in zip(progress(bases, "bases"), groups, strict=True):
        yield shots, _distribution(rho, basis)


def probabilities(
    model: QBM | Fit,
    qubits: Sequence[int] | None = None,
    bases: ArrayLike = "Z",
    given: Mapping[int, int] | None = None,
) -> Array:
    """Compute the exact probabilities of measurement outcomes in a model's thermal state.

    Outcome b has p(b) = Tr(rho P_b), where P_b projects each qubit onto the eigenvalue +1 of its
    basis for bit 0, and -1 for bit 1.

    Args:
        model: A model or a fit, of up to 14 qubits.
        qubits: The qubits whose outcomes are wanted. The default is all that are not given.
        bases: "X", "Y" or "Z" for all qubits, or a list with a letter for each of the model's.
        given: The bits seen on other qubits, by qubit, to condition on.

    Returns:
        Probabilities that sum to 1, with one axis of length 2 for each of `qubits`, in that order.

    Raises:
        ValueError: If a qubit is out of range or named twice, or `given` has a probability of
            1e-14 or less.
        TooLargeError: If the model has over 14 qubits.
    """
    model = _model_of(model)
    given = dict(given or {})
    n = model.num_qubits
    asked = [q for q in range(n) if q not in given] if qubits is None else list(qubits)
    named = [checks.integer("a qubit", q) for q in (*asked, *given)]
    if len(set(named)) < len(named) or max(named, default=0) >= n:
        raise ValueError(f"qubits and given must name different qubits from 0 to {n - 1}")
    for bit in given.values():
        checks.choice("a given bit", bit, (0, 1))
    axes = read_bases(bases, (n,))
    joint = _distribution(thermal_state(model).data, axes).reshape((2,) * n).T
    marginal = np.einsum(joint, list(range(n)), named)
    table = marginal[(..., *map(int, given.values()))]
    if not table.sum() > 1e-14:
        raise ValueError(f"the outcome {given} is too improbable to condition on")
    return np.asarray(table / table.sum())


def sample(
    model: QBM | Fit, shots: int, bases: ArrayLike = "Z", *, seed: int | None = None
) -> Array:
    """Draw exact, independent measurement outcomes from a model's thermal state.

    Args:
        model: A model or a fit, of up to 14 qubits.
        shots: The number of outcomes.
        bases: "X", "Y" or "Z" for all qubits, a list with a letter for each qubit, or letters of
            shape (shots, n).
        seed: Seeds the draws.

    Returns:
        Bits of shape (shots, n), with column i for qubit i. Bit 0 is the eigenvalue +1.

    Raises:
        ValueError: If `bases` has another letter or shape.
        TooLargeError: If the model has over 14 qubits, or the shots would not fit in memory.
    """
    model = _model_of(model)
    rng = np.random.default_rng(seed)
    n = model.num_qubits
    shots = checks.integer("shots", shots, 1)
    require_memory(24.0 * shots * n, f"{shots} shots", "draw fewer at a time")
    axes = read_bases(bases, (shots, n))
    states = np.zeros(shots, dtype=np.int64)
    for rows, p in _by_basis(thermal_state(model).data, axes):
        states[rows] = rng.choice(len(p), len(rows), p=p / p.sum())
    return ((states[:, None] >> np.arange(n)) & 1).astype(np.uint8)


def score(model: QBM | Fit, samples: Samples, bases: ArrayLike = "Z") -> float:
    """Compute the exact mean log-likelihood of measurement outcomes.

    Args:
        model: A model or a fit, of up to 14 qubits.
        samples: Bits of shape (shots, visible), a `BitArray` or Qiskit's counts. They are outcomes
            of the model's first qubits, and any further qubits are traced out.
        bases: "X", "Y" or "Z" for all qubits, a list with a letter for each visible qubit, or,
            except with counts, letters of shape (shots, visible).

    Returns:
        The mean over the shots of ln p(outcome), with p as in `probabilities`.

    Raises:
        ValueError: If the samples are not bits, or have more qubits than the model.
        TooLargeError: If the model has over 14 qubits.
    """
    model = _model_of(model)
    # Equal rows can be merged only if all shots share their bases.
    if np.ndim(bases) < 2:
        bits, weights = read_samples("samples", samples)
    else:
        bits = read_bits("samples", samples)
        weights = None
    visible = bits.shape[-1]
    if visible > model.num_qubits:
        raise ValueError(f"the samples have {visible} qubits and the model {model.num_qubits}")
    axes = read_bases(bases, bits.shape).reshape(-1, visible)
    states = state_indices(bits).ravel()
    rho = thermal_state(model)
    if visible < model.num_qubits:
        rho = partial_trace(rho, range(visible, model.num_qubits))
    logs = np.zeros(len(states))
    for rows, p in _by_basis(rho.data, axes):
        logs[rows] = np.log(p[states[rows]] + 1e-300)
    return float(np.average(logs, weights=weights))
