"""Pauli strings of any length, and sums of them, in memory that grows only with their letters."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice, pairwise

import numpy as np
from numpy.typing import ArrayLike

from .._numerics import PauliSum, ragged_arange
from .._runtime import Array, read_only

AXES = "XYZ"
_HAS_X = np.array([1, 1, 0])
_HAS_Z = np.array([0, 1, 1])
# Single precision leaves imaginary parts of up to about this share.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class PauliStrings:
    """A list of Pauli strings. String k has the letters `boundaries[k]:boundaries[k + 1]`.

    Attributes:
        num_qubits: The size of the register.
        boundaries: Where each string starts, and last the number of letters.
        qubits: The qubit of each letter, rising within a string.
        axes: Each letter, as 0, 1, 2 for X, Y, Z.
    """

    num_qubits: int
    boundaries: Array
    qubits: Array
    axes: Array

    @classmethod
    def from_letters(cls, num_qubits: int, weights: ArrayLike, letters: ArrayLike) -> PauliStrings:
        """Build strings of these lengths from letters that are numbered 3 qubit + axis."""
        qubits, axes = np.divmod(np.asarray(letters, dtype=np.int64), 3)
        boundaries = np.append(0, np.cumsum(weights, dtype=np.int64))
        return cls(num_qubits, read_only(boundaries), read_only(qubits), read_only(axes))

    @classmethod
    @lru_cache(maxsize=16)
    def empty(cls, num_qubits: int) -> PauliStrings:
        """Return a list of no strings."""
        return cls.from_letters(num_qubits, [], [])

    def __len__(self) -> int:
        return len(self.boundaries) - 1

    @cached_property
    def weights(self) -> Array:
        """The number of letters in each string."""
        return read_only(self.boundaries[1:] - self.boundaries[:-1])

    @property
    def letters(self) -> Array:
        """Each letter as 3 qubit + axis, which is its place in `magnetization.ravel()`."""
        letters: Array = 3 * self.qubits + self.axes
        return letters

    @cached_property
    def is_diagonal(self) -> Array:
        """Whether each string has only Z."""
        return np.asarray(np.bincount(self.owners, self.axes != 2, len(self)) == 0)

    @property
    def owners(self) -> Array:
        """The string that each letter belongs to."""
        return np.repeat(np.arange(len(self)), self.weights)

    def select(self, indices: Array) -> PauliStrings:
        """Return the strings at these places, in their order."""
        if len(self) == len(indices) == 0:
            return self
        weights = self.weights[indices]
        kept = ragged_arange(self.boundaries[indices], weights)
        return self.from_letters(self.num_qubits, weights, 3 * self.qubits[kept] + self.axes[kept])

    def followed_by(self, *others: PauliStrings) -> PauliStrings:
        """Return these strings, and then those of the other lists."""
        if not any(others):
            return self
        weights = np.concatenate([strings.weights for strings in (self, *others)])
        letters = np.concatenate([strings.letters for strings in (self, *others)])
        return self.from_letters(self.num_qubits, weights, letters)

    def by_weight(self) -> Iterator[tuple[Array, Array]]:
        """For each length k, yield its strings' places, and their letters of shape (k, count)."""
        weights = self.weights
        letters = self.letters
        for weight in np.flatnonzero(np.bincount(weights)):
            places = np.flatnonzero(weights == weight)
            yield places, letters[self.boundaries[places] + np.arange(weight)[:, None]]

    def ranks(self) -> Array:
        """Number the distinct strings, shortest first and then by their letters."""
        ranks = np.empty(len(self), dtype=np.int64)
        used = 0
        for places, letters in self.by_weight():
            order = np.lexsort(letters[::-1]) if len(letters) else np.arange(len(places))
            is_new = np.append(True, np.diff(letters[:, order]).any(axis=0))
            ranks[places[order]] = used + np.cumsum(is_new) - 1
            used += int(is_new.sum())
        return ranks

    def distinct(self) -> tuple[PauliStrings, Array]:
        """Return each string once, in the order of `ranks`, and those ranks."""
        ranks = self.ranks()
        examples = np.empty(ranks.max(initial=-1) + 1, dtype=np.int64)
        examples[ranks] = np.arange(len(ranks))
        return self.select(examples), ranks

    def find(self, wanted: PauliStrings) -> Array:
        """Return where each wanted string stands in this list, or -1."""
        ranks = self.followed_by(wanted).ranks()
        places = np.full(len(ranks), -1)
        places[ranks[: len(self)]] = np.arange(len(self))
        return places[ranks[len(self) :]]

    def factors(self, labels: Array) -> tuple[PauliStrings, Array]:
        """Cut each string into its factors on qubits of one label. Return them and their owners."""
        if len(self) == 0:
            return self, self.qubits
        owners = self.owners
        order = np.lexsort((labels[self.qubits], owners))
        keys = owners * (labels.max() + 1) + labels[self.qubits[order]]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        weights = np.diff(starts, append=len(keys))
        return self.from_letters(self.num_qubits, weights, self.letters[order]), owners[starts]

    def factors_on(self, keep: Array) -> tuple[PauliStrings, Array]:
        """Return the factors on the masked qubits, renumbered, and the strings that have one."""
        is_kept = keep[self.qubits]
        owners, weights = np.unique(self.owners[is_kept], return_counts=True)
        letters = 3 * (np.cumsum(keep) - 1)[self.qubits[is_kept]] + self.axes[is_kept]
        return self.from_letters(int(keep.sum()), weights, letters), owners

    def renumbered(self, places: Array, num_qubits: int) -> PauliStrings:
        """Move qubit q to `places[q]`, which must keep the order within each string."""
        return self.from_letters(num_qubits, self.weights, 3 * places[self.qubits] + self.axes)

    def links(self) -> Array:
        """Return pairs of qubits that chain each string together, shape (links, 2)."""
        inside = np.diff(self.owners) == 0
        return np.column_stack([self.qubits[:-1][inside], self.qubits[1:][inside]])

    def products(self, values: Array) -> Array:
        """Multiply `values[qubit, axis]` over each string: its mean in a product state."""
        products = np.empty(len(self))
        for places, letters in self.by_weight():
            products[places] = values.take(letters).prod(axis=0)
        return products

    def pauli_sum(self, coefficients: ArrayLike = 1.0) -> PauliSum:
        """Return the strings as bit masks, which needs a register of at most 31 qubits."""
        owners = self.owners
        x, z = (
            np.bincount(owners, has[self.axes] << self.qubits, len(self)).astype(np.int64)
            for has in (_HAS_X, _HAS_Z)
        )
        return PauliSum(self.num_qubits, x, z, np.broadcast_to(coefficients, len(self)))

    def labels(self) -> list[str]:
        """Name each string by its letters and their qubits, as in "X0 Z1 X2"."""
        pairs = zip(self.axes.tolist(), self.qubits.tolist(), strict=True)
        words = [f"{AXES[axis]}{qubit}" for axis, qubit in pairs]
        return [" ".join(words[start:end]) for start, end in pairwise(self.boundaries.tolist())]

    def label(self, index: int) -> str:
        """Name a string for a message: its Qiskit label, or its letters if that would be long."""
        span = slice(self.boundaries[index], self.boundaries[index + 1])
        letters = {int(q): AXES[a] for q, a in zip(self.qubits[span], self.axes[span], strict=True)}
        if self.num_qubits <= 32:
            return "".join(letters.get(q, "I") for q in reversed(range(self.num_qubits)))
        return " ".join(f"{letter}{q}" for q, letter in islice(letters.items(), 12)) or "I"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PauliStrings):
            return NotImplemented
        return (
            self.num_qubits == other.num_qubits
            and np.array_equal(self.boundaries, other.boundaries)
            and np.array_equal(self.letters, other.letters)
        )

    def __repr__(self) -> str:
        return f"<{len(self)} Pauli strings on {self.num_qubits} qubits>"


@dataclass(frozen=True, eq=False)
class Terms:
    """The operator sum_k coefficients[k] strings[k]."""

    strings: PauliStrings
    coefficients: Array

    @classmethod
    def empty(cls, num_qubits: int) -> Terms:
        """Return the sum of no terms."""
        return cls(PauliStrings.empty(num_qubits), read_only(np.zeros(0)))

    def __len__(self) -> int:
        return len(self.coefficients)

    def select(self, keep: Array) -> Terms:
        """Return the terms that a mask marks."""
        return Terms(self.strings.select(np.flatnonzero(keep)), self.coefficients[keep])

    def scaled(self, factor: float) -> Terms:
        """Return the operator times a number."""
        if not self:
            return self
        # Adding zero leaves no -0.0 behind.
        return Terms(self.strings, read_only(factor * self.coefficients + 0.0))

    def merged(self) -> Terms:
        """Add up repeats and sort the terms. Long ones that cancel to rounding become zero.

        Raises:
            ValueError: A coefficient stays complex, so that the operator is not Hermitian.
        """
        strings, ranks = self.strings.distinct()
        real = np.bincount(ranks, self.coefficients.real, len(strings))
        if self.coefficients.imag.any():
            imaginary = np.bincount(ranks, self.coefficients.imag, len(strings))
            # A large constant must not pass a real fault off as rounding.
            strongest = np.abs(self.coefficients[self.strings.weights > 0]).max(initial=0)
            is_complex = np.abs(imaginary) > _ROUNDING * np.maximum(strongest, np.abs(real))
            if is_complex.any():
                bad = int(is_complex.argmax())
                raise ValueError(
                    f"term {strings.label(bad)} has the complex coefficient "
                    f"{complex(real[bad], imaginary[bad])}, so the operator is not Hermitian"
                )
        is_rounding = np.abs(real) <= 1e-15 * np.bincount(ranks, np.abs(self.coefficients))
        real[is_rounding & (strings.weights > 2)] = 0
        return Terms(strings, real)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Terms):
            return NotImplemented
        same_strings = self.strings == other.strings
        return same_strings and np.array_equal(self.coefficients, other.coefficients)


def read_bases(bases: str | Sequence[str], num_qubits: int) -> Array:
    """Return each qubit's axis, from one letter for all or one for each, qubit 0 first."""
    letters = list(bases) if isinstance(bases, Iterable) else []
    if len(letters) not in (1, num_qubits) or not all(letter in tuple(AXES) for letter in letters):
        raise ValueError(
            f"bases must be X, Y or Z, or {num_qubits} of those, one for each qubit, not {bases!r}"
        )
    return np.broadcast_to([AXES.index(letter) for letter in letters], num_qubits)
