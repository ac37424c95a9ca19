"""Where the chances of measurement outcomes come from, at each size.

`axes` has a letter for each qubit in question, or for each such qubit in each row.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, cast, runtime_checkable

import numpy as np
from qiskit.quantum_info import DensityMatrix, partial_trace

from .._runtime import Array, TooLargeError, UnsupportedError, or_refusal, progress
from ..core import AXES, PAULIS, QBM, Method, method_name, reseeded
from ..methods import Auto, MethodLike, as_method
from ..methods.exact import Exact, thermal_state
from ..methods.montecarlo import MonteCarlo
from ..methods.tensors import Measurement, TensorNetwork, is_made_of_lines
from .data import state_indices
from .ising import BitChains, Machine, Sums, can_list, draw_bits, log_sums, mean_spins

_DENSE_FIRST = 10
_DENSE_UP_TO = 14
_IMPOSSIBLE = 1e-14
_MOST_BITS_TO_MATCH = 12
_TRIAL_SHOTS = 2000
_FEWEST_MATCHES = 10
_MOST_FREE_SHOTS = 10**6
_PSI_TOLERANCE = 3e-3
# [axis, bit] is the transposed projector, so that an elementwise sum with rho is a trace.
_PROJECTORS = (np.eye(2) + np.array([1, -1])[:, None, None] * PAULIS.conj()[:, None]) / 2


@runtime_checkable
class Sampling(Method, Protocol):
    """A method that can draw measurement outcomes."""

    def sample(self, model: QBM, shots: int, bases: Sequence[str]) -> Array:
        """Return bits of shape (shots, n), measured along each qubit's letter."""
        ...


class Draws(Protocol):
    """The outcomes of one model."""

    def draw(self, qubits: Array, bits: Array, axes: Array, shots: int) -> Array:
        """Draw the outcomes of all qubits, given one row of bits on these."""
        ...


class Source(Draws, Protocol):
    """The outcomes of one model, and their chances."""

    def log_sums(self, qubits: Array, bits: Array, axes: Array) -> Sums:
        """Return ln P of each row of bits on these rising qubits, plus one constant."""
        ...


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


def _by_basis(axes: Array) -> Iterator[tuple[Array, Array]]:
    """Yield the shots of each distinct basis, and that basis."""
    order = np.lexsort(axes.T[::-1])
    ordered = axes[order]
    changes = 1 + np.flatnonzero((ordered[1:] != ordered[:-1]).any(axis=1))
    for shots in progress(np.split(order, changes) if len(order) else [], "bases"):
        yield shots, axes[shots[0]]


@dataclass
class DenseSource:
    """The density matrix."""

    model: QBM
    rng: np.random.Generator

    @cached_property
    def _state(self) -> DensityMatrix:
        return thermal_state(self.model)

    def log_sums(self, qubits: Array, bits: Array, axes: Array) -> Sums:
        """Return ln P of each row of bits on these rising qubits."""
        logs = np.zeros(len(bits))
        if len(qubits):
            others = np.setdiff1d(np.arange(self.model.num_qubits), qubits).tolist()
            rho = partial_trace(self._state, others) if others else self._state
            states = state_indices(bits)
            for rows, basis in _by_basis(np.broadcast_to(axes, bits.shape)):
                logs[rows] = np.log(_distribution(rho.data, basis)[states[rows]] + 1e-300)
        return Sums(logs, np.zeros(len(bits)))

    def draw(self, qubits: Array, bits: Array, axes: Array, shots: int) -> Array:
        """Draw the outcomes of all qubits, given one row of bits on these."""
        n = self.model.num_qubits
        rho = self._state.data
        every = (np.arange(2**n)[:, None] >> np.arange(n) & 1).astype(np.uint8)
        is_allowed = (every[:, qubits] == bits).all(axis=1)
        states = np.zeros(shots, dtype=np.int64)
        for rows, basis in _by_basis(np.broadcast_to(axes, (shots, n))):
            chances = _distribution(rho, basis) * is_allowed
            require_possible(chances.sum())
            states[rows] = self.rng.choice(len(chances), len(rows), p=chances / chances.sum())
        return np.asarray(every[states])


def require_possible(chance: float) -> None:
    """Refuse to condition on an outcome whose chance is lost in rounding."""
    if not chance > _IMPOSSIBLE:
        raise ValueError("the given outcome is too improbable to condition on")


@dataclass
class MethodDraws:
    """A method's own samples. It is conditioned by keeping those that match."""

    model: QBM
    rng: np.random.Generator
    method: Sampling = field(default_factory=MonteCarlo)

    def _matching(self, qubits: Array, bits: Array, basis: Array, shots: int) -> Array:
        method = cast(Sampling, reseeded(self.method, int(self.rng.integers(2**31))))
        free = np.asarray(method.sample(self.model, shots, [AXES[axis] for axis in basis]))
        if free.shape != (shots, len(basis)) or ((free != 0) & (free != 1)).any():
            raise ValueError(
                f"{method_name(method)}.sample must return 0 and 1 in the shape {shots, len(basis)}"
            )
        return np.asarray(free[(free[:, qubits] == bits).all(axis=1)])

    def in_basis(self, qubits: Array, bits: Array, basis: Array, shots: int) -> Array | None:
        """Draw outcomes in one basis, or return None if too few match."""
        kept = self._matching(qubits, bits, basis, _TRIAL_SHOTS if len(qubits) else shots)
        needed = math.ceil(1.2 * (shots + 10) * _TRIAL_SHOTS / max(len(kept), 1))
        if len(kept) < shots and (len(kept) < _FEWEST_MATCHES or needed > _MOST_FREE_SHOTS):
            return None
        while len(kept) < shots:
            kept = np.concatenate([kept, self._matching(qubits, bits, basis, needed)])
        return kept[:shots]

    def draw(self, qubits: Array, bits: Array, axes: Array, shots: int) -> Array:
        """Draw the outcomes of all qubits, given one row of bits on these."""
        drawn = np.empty((shots, self.model.num_qubits), dtype=np.uint8)
        for rows, basis in _by_basis(np.broadcast_to(axes, drawn.shape)):
            kept = self.in_basis(qubits, bits, basis, len(rows))
            if kept is None:
                raise TooLargeError(
                    f"too few samples of {method_name(self.method)} match the given bits",
                    advice="give fewer bits, or use a method that can pin them",
                )
            drawn[rows] = kept
        return drawn


@dataclass
class IsingSource:
    """Z outcomes of a model of Z strings and transverse fields. `effort` scales the annealing."""

    model: QBM
    rng: np.random.Generator
    effort: float = 1.0

    @cached_property
    def _machine(self) -> Machine:
        machine = Machine.of(self.model)
        assert machine is not None
        return machine

    def has_closed_form(self, qubits: Array) -> bool:
        """Tell whether no worldlines are needed with these qubits pinned."""
        is_pinned = np.isin(np.arange(self.model.num_qubits), qubits)
        return BitChains.pinning(self._machine, is_pinned).is_whole

    def log_sums(self, qubits: Array, bits: Array, axes: Array) -> Sums:
        """Return ln <v|e^K|v> of each row of bits on these qubits, without K's constant."""
        if len(qubits) or self.has_closed_form(qubits):
            return log_sums(self._machine, qubits, bits, self.rng, self.effort)
        # Free worldlines may order as the fields change, which needs cluster updates.
        tolerance = _PSI_TOLERANCE / min(1, 10 * self.effort) ** 0.5
        seed = int(self.rng.integers(2**31))
        estimate = Auto(tolerance=tolerance, budget=30, seed=seed).solve(self.model)
        if estimate.log_partition is None:
            raise UnsupportedError("no method gives this model's log partition, so it has no score")
        psi = np.array([estimate.log_partition - self.model.offset])
        return Sums(psi, np.zeros(1), estimate.other_errors["log_partition"])

    def is_exact(self, qubits: Array, rows: int) -> bool:
        """Tell whether `log_sums` needs no sampling, for so many rows on these qubits."""
        chains = BitChains.pinning(self._machine, np.isin(np.arange(self.model.num_qubits), qubits))
        return chains.is_whole and can_list(chains, rows)

    def chances_of_one(self, qubits: Array, bits: Array) -> Array:
        """Return each qubit's chance of a 1, given each row of bits on these."""
        return np.asarray((1 - mean_spins(self._machine, qubits, bits, self.rng)) / 2)

    def draw(self, qubits: Array, bits: Array, axes: Array, shots: int) -> Array:
        """Draw the outcomes of all qubits, given one row of bits on these."""
        is_few = len(qubits) <= _MOST_BITS_TO_MATCH
        if is_few and not (self.has_closed_form(qubits) or self.model.long_terms):
            # Free samples come from cluster updates and tempering, which pinned lines lack.
            along_z = np.full(self.model.num_qubits, 2)
            drawn = MethodDraws(self.model, self.rng).in_basis(qubits, bits, along_z, shots)
            if drawn is not None:
                return drawn
        return draw_bits(self._machine, qubits, bits, shots, self.rng)


@dataclass
class NetworkSource:
    """A tensor network in a line, for any terms and any bases on a narrow graph."""

    model: QBM
    rng: np.random.Generator
    method: TensorNetwork = field(default_factory=TensorNetwork)

    @cached_property
    def _measurement(self) -> Measurement:
        return self.method.measurement(self.model)

    def log_sums(self, qubits: Array, bits: Array, axes: Array) -> Sums:
        """Return ln P of each row of bits on these qubits."""
        logs = self._measurement.log_chances(qubits, bits, np.broadcast_to(axes, bits.shape))
        return Sums(logs, np.zeros(len(bits)), self._measurement.log_error)

    def draw(self, qubits: Array, bits: Array, axes: Array, shots: int) -> Array:
        """Draw the outcomes of all qubits, given one row of bits on these."""
        n = self.model.num_qubits
        if np.ndim(axes) == 2 and np.ptp(axes[:, qubits], axis=0).any():
            raise UnsupportedError(
                "at this size the given qubits need the same bases in every shot"
            )
        given = dict(zip(qubits.tolist(), bits.tolist(), strict=True))
        return self._measurement.draw(np.broadcast_to(axes, (shots, n)), self.rng, given)


@dataclass
class _SamplerOnly:
    """Monte Carlo on an XXZ model, or along an Ising model's own axis. It gives no scores."""

    model: QBM
    rng: np.random.Generator
    reason: Exception

    def log_sums(self, qubits: Array, bits: Array, axes: Array) -> Sums:
        raise self._refusal()

    def draw(self, qubits: Array, bits: Array, axes: Array, shots: int) -> Array:
        try:
            return MethodDraws(self.model, self.rng).draw(qubits, bits, axes, shots)
        except UnsupportedError:
            raise self._refusal() from None

    def _refusal(self) -> Exception:
        return TooLargeError(
            f"past {_DENSE_UP_TO} qubits this needs Z outcomes of an Ising model, "
            f"or a narrow graph: {self.reason}"
        )


def best_source(model: QBM, axes: Array, rng: np.random.Generator, effort: float = 1.0) -> Source:
    """Return the most exact source that can serve this model in these bases."""
    n = model.num_qubits
    if n <= _DENSE_FIRST:
        return DenseSource(model, rng)
    ising = IsingSource(model, rng, effort)
    is_ising = bool(np.all(axes == 2)) and Machine.of(model) is not None
    if is_ising and ising.has_closed_form(np.zeros(0, dtype=int)):
        return ising
    if n <= _DENSE_UP_TO and (effort >= 1 or not is_ising):
        return DenseSource(model, rng)
    if is_ising and not is_made_of_lines(model):
        return ising
    refusal = or_refusal(
        TensorNetwork(shape=None if is_made_of_lines(model) else "chain").cost, model
    )
    if isinstance(refusal, Exception):
        return _SamplerOnly(model, rng, refusal)
    return NetworkSource(model, rng)


def source_of(method: MethodLike, model: QBM, axes: Array, rng: np.random.Generator) -> Draws:
    """Return what draws this model's outcomes by the method that the user named."""
    method = as_method(method)
    if isinstance(method, TensorNetwork):
        return NetworkSource(model, rng, method)
    if isinstance(method, Sampling):
        return MethodDraws(model, rng, method)
    if isinstance(method, Exact):
        return DenseSource(model, rng)
    if isinstance(method, Auto):
        return best_source(model, axes, rng)
    raise UnsupportedError(
        f"{method_name(method)} draws no samples",
        advice="use Exact, TensorNetwork or MonteCarlo, or for a device `thermal_circuits`",
    )
