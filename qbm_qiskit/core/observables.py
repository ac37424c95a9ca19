"""What a user can ask for. Each observable is a function of the means of some Pauli strings."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from qiskit.quantum_info import DensityMatrix

from .._runtime import Array, checks, read_only, require_memory
from .operators import PAULIS
from .order import Order, OrderMoments
from .terms import AXES, PauliStrings, Terms
from .wavevector_plots import wavevector_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_REDUCED_QUBITS = 8


class Query(NamedTuple):
    """An observable on a known register.

    Its *inputs* are the means of `strings`, and then the six moments of any `order`.

    Attributes:
        strings: Without the identity.
        value: Takes rows of inputs to rows of results.
        bound: Takes the inputs' errors to the result's, in the worst case that they all add up.
        order: An order parameter, whose response no string gives.
    """

    strings: PauliStrings
    value: Callable[[Array], Array]
    bound: Callable[[Array], Array]
    order: Order | None = None


class Observable(ABC):
    """Something to ask `solve` for. Methods, scans and files know only this interface."""

    # A table shows the columns of an array only on request.
    is_array: ClassVar[bool] = True

    @abstractmethod
    def query(self, num_qubits: int) -> Query:
        """Say what to measure, or raise `ValueError` if it does not fit so many qubits."""

    @abstractmethod
    def suffixes(self, num_qubits: int) -> list[str]:
        """Return what follows its name in the heading of each of its columns."""

    def results(self, value: Array, error: Array) -> tuple[Any, Any]:
        """Return the result and its error as users get them. What is unknown is None."""
        return _known(value), _known(error)

    def cells(self, result: Any) -> Array:
        """Return the number in each column, for a result or its error."""
        return np.ravel(result)

    def plot(
        self, values: ArrayLike, errors: ArrayLike | None = None, labels: Sequence[str] = ()
    ) -> Figure:
        """Draw a result, or one for each label, if the observable has a picture of its own."""
        raise ValueError(f"{type(self).__name__} has no picture of its own; plot its columns")


def _known(array: Array) -> Any:
    if np.isnan(array).any():
        return None
    return read_only(array) if np.ndim(array) else float(array)


def _index_suffixes(*shape: int) -> list[str]:
    return ["".join(f"_{index}" for index in place) for place in np.ndindex(shape)]


@dataclass(frozen=True, eq=False)
class Operator(Observable):
    """A Hermitian operator with merged `terms`, whose result is a float."""

    is_array: ClassVar[bool] = False
    terms: Terms

    def query(self, num_qubits: int) -> Query:
        strings = self.terms.strings
        if strings.num_qubits != num_qubits:
            raise ValueError(f"it has {strings.num_qubits} qubits and the model has {num_qubits}")
        constant = self.terms.coefficients[strings.weights == 0].sum()
        used = self.terms.select((strings.weights > 0) & (self.terms.coefficients != 0))
        return Query(
            used.strings,
            lambda means: constant + means @ used.coefficients,
            lambda errors: errors @ np.abs(used.coefficients),
        )

    def suffixes(self, num_qubits: int) -> list[str]:
        return [""]


@dataclass(frozen=True, eq=False)
class OrderParameter(Observable):
    """The observable M = sum_i weights[i] sigma[i, axis] / n, whose result is an `OrderMoments`.

    Args:
        axis: "X", "Y" or "Z".
        weights: One number for each qubit. The default is all ones, and +-1 gives staggered order.

    Raises:
        ValueError: The axis is no such letter, or the weights are not finite or are all zero.
    """

    is_array: ClassVar[bool] = False
    _COLUMNS: ClassVar[Sequence[str]] = "mean", "square", "fourth", "binder", "susceptibility"
    axis: str = "Z"
    weights: ArrayLike | None = None

    def __post_init__(self) -> None:
        checks.choice("axis", self.axis, tuple(AXES))
        if self.weights is not None:
            weights = checks.real_array("weights", self.weights, (None,))
            if not weights.any():
                raise ValueError("weights must have an entry that is not zero")
            object.__setattr__(self, "weights", read_only(weights.copy()))

    def query(self, num_qubits: int) -> Query:
        weights = np.ones(num_qubits) if self.weights is None else np.asarray(self.weights)
        if len(weights) != num_qubits:
            raise ValueError(f"it has {len(weights)} weights and the model has {num_qubits} qubits")
        order = Order(AXES.index(self.axis), weights / num_qubits)
        return Query(PauliStrings.empty(num_qubits), np.asarray, np.asarray, order)

    def suffixes(self, num_qubits: int) -> list[str]:
        return [f"_{moment}" for moment in self._COLUMNS]

    def results(self, value: Array, error: Array) -> tuple[Any, Any]:
        moments, errors = OrderMoments.from_row(value), OrderMoments.from_row(error + 0 * value)
        if errors.square is not None and errors.binder is None:
            return replace(moments, binder=None), errors
        return moments, errors

    def cells(self, result: Any) -> Array:
        return np.array([getattr(result, moment) for moment in self._COLUMNS], dtype=float)


@dataclass(frozen=True)
class Correlations(Observable):
    """The (n, n) array of the equal-time means <sigma[i, a] sigma[j, b]>, for all qubits i and j.

    Its diagonal is 1 if a = b, and 0 otherwise. The product of the two magnetisations is not
    subtracted.

    Args:
        axes: The two letters a and b, such as "ZZ" or "XY".
    """

    axes: str = "ZZ"

    def __post_init__(self) -> None:
        checks.choice("axes", self.axes, tuple(map("".join, product(AXES, repeat=2))))

    def query(self, num_qubits: int) -> Query:
        n = num_qubits
        require_memory(300.0 * n * n, f"all pairs of {n} qubits", "ask for some pairs as operators")
        a, b = map(AXES.index, self.axes)
        i, j = np.triu_indices(n, 1) if a == b else np.nonzero(~np.eye(n, dtype=bool))
        letters = np.sort(np.column_stack([3 * i + a, 3 * j + b]), axis=1)

        def filled(entries: Array) -> Array:
            table = np.zeros((*entries.shape[:-1], n, n))
            table[..., j, i] = entries
            table[..., i, j] = entries
            return table

        strings = PauliStrings.from_letters(n, np.full(len(i), 2), letters.ravel())
        return Query(strings, lambda means: filled(means) + (a == b) * np.eye(n), filled)

    def suffixes(self, num_qubits: int) -> list[str]:
        return _index_suffixes(num_qubits, num_qubits)


@dataclass(frozen=True, eq=False)
class StructureFactor(Observable):
    """S(q) = sum_ij exp(i q . (r_i - r_j)) <sigma[i, axis] sigma[j, axis]> / n, for each q.

    Args:
        positions: Each qubit's r, shape (n, d), or (n,) along a line.
        wavevectors: Shape (..., d), or any shape along a line. The result has the shape (...).
        axis: "X", "Y" or "Z".

    Raises:
        ValueError: The two arrays are not finite, or differ in d.
    """

    positions: ArrayLike
    wavevectors: ArrayLike
    axis: str = "Z"

    def __post_init__(self) -> None:
        checks.choice("axis", self.axis, tuple(AXES))
        r = checks.real_array("positions", self.positions)
        q = checks.real_array("wavevectors", self.wavevectors)
        if r.ndim not in (1, 2) or not r.size:
            raise ValueError(f"positions must have shape (n, d) or (n,), not {r.shape}")
        r = r.reshape(len(r), -1)
        if r.shape[1] == 1 and (q.ndim < 2 or q.shape[-1] != 1):
            q = q[..., None]
        if q.shape[-1:] != r.shape[1:] or not q.size:
            raise ValueError(
                f"wavevectors must have shape (..., {r.shape[1]}), like the positions, "
                f"not {q.shape}"
            )
        object.__setattr__(self, "positions", read_only(r.copy()))
        object.__setattr__(self, "wavevectors", read_only(q.copy()))

    def query(self, num_qubits: int) -> Query:
        r, q = np.asarray(self.positions), np.asarray(self.wavevectors)
        if len(r) != num_qubits:
            raise ValueError(f"it has {len(r)} positions and the model has {num_qubits} qubits")
        pairs = Correlations(2 * self.axis).query(num_qubits)
        require_memory(64.0 * q.size * len(r), "so many wavevectors", "take fewer")
        phases = q @ r.T
        waves = np.stack([np.cos(phases), np.sin(phases)])

        def value(means: Array) -> Array:
            if means.ndim > 1:
                return np.array(list(map(value, means)))
            return np.asarray((waves @ pairs.value(means) * waves).sum(axis=(0, -1)) / len(r))

        def bound(errors: Array) -> Array:
            return np.full(q.shape[:-1], 2 * errors.sum() / len(r))

        return Query(pairs.strings, value, bound)

    def suffixes(self, num_qubits: int) -> list[str]:
        return _index_suffixes(*np.shape(self.wavevectors)[:-1])

    def plot(
        self, values: ArrayLike, errors: ArrayLike | None = None, labels: Sequence[str] = ()
    ) -> Figure:
        """Draw S as a map over a grid of wavevectors in a plane, or else as a curve along them.

        Args:
            values: A result, or one for each label.
            errors: Their errors, which a curve shows as bars.
            labels: Names for several results.

        Raises:
            ValueError: The results do not have one number for each wavevector.
        """
        q = np.asarray(self.wavevectors)
        shape = max(len(labels), 1), *q.shape[:-1]
        rows = np.asarray(values, dtype=float)
        if rows.size != math.prod(shape):
            raise ValueError(f"values must have shape {shape[not labels :]}, not {rows.shape}")
        bars = np.zeros(shape) if errors is None else np.nan_to_num(np.reshape(errors, shape))
        return wavevector_figure(q, rows.reshape(shape), bars, labels, f"S(q) along {self.axis}")


@dataclass(frozen=True)
class ReducedState(Observable):
    """The state of some qubits, as a `DensityMatrix` whose qubit 0 is `qubits[0]`.

    Its error is a real array, which bounds the modulus of each entry's error.

    Args:
        qubits: Up to 8 distinct qubits, in any order.
    """

    qubits: Sequence[int]

    def __post_init__(self) -> None:
        given = self.qubits if isinstance(self.qubits, range) else np.ravel(self.qubits).tolist()
        if not 1 <= len(given) <= MOST_REDUCED_QUBITS:
            raise ValueError(f"qubits must name 1 to {MOST_REDUCED_QUBITS}, not {len(given)}")
        qubits = tuple(checks.integer("a qubit", qubit) for qubit in given)
        if len(set(qubits)) < len(qubits):
            raise ValueError(f"qubits names one twice: {qubits}")
        object.__setattr__(self, "qubits", qubits)

    def query(self, num_qubits: int) -> Query:
        if max(self.qubits) >= num_qubits:
            raise ValueError(f"it names qubit {max(self.qubits)} and the model has {num_qubits}")
        count = len(self.qubits)
        # Column k has the factor on qubits[k], as 0 to 3 for I, X, Y, Z. The last varies slowest.
        factors = np.indices((4,) * count).reshape(count, -1)[::-1].T[1:]
        rising = np.argsort(self.qubits)
        is_letter = factors[:, rising] > 0
        letters = (3 * np.array(self.qubits) + factors - 1)[:, rising][is_letter]
        halves = np.concatenate([np.eye(2)[None], PAULIS]) / 2

        def summed(first: float, means: Array, matrices: Array) -> Array:
            rows = np.insert(means, 0, first, axis=-1).reshape(-1, 4**count, 1, 1)
            for _ in range(count):
                size = 2 * rows.shape[-1]
                rows = rows.reshape(len(rows), 4, -1, *rows.shape[2:])
                rows = np.einsum("rpqab,pcd->rqacbd", rows, matrices)
                rows = rows.reshape(len(rows), -1, size, size)
            return rows.reshape(*means.shape[:-1], 2**count, 2**count)

        return Query(
            PauliStrings.from_letters(num_qubits, is_letter.sum(axis=1), letters),
            lambda means: summed(1, means, halves),
            lambda errors: summed(0, errors, np.abs(halves)),
        )

    def suffixes(self, num_qubits: int) -> list[str]:
        size = 2 ** len(self.qubits)
        return [f"{each}_{part}" for each in _index_suffixes(size, size) for part in ("re", "im")]

    def results(self, value: Array, error: Array) -> tuple[Any, Any]:
        return DensityMatrix(value), _known(error)

    def cells(self, result: Any) -> Array:
        if isinstance(result, DensityMatrix):
            return np.asarray(np.ravel(result.data).view(float))
        return np.repeat(result, 2)
