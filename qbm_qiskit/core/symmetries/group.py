"""The symmetries of a Pauli sum that take each basis state to another, up to a phase.

Each is a Pauli string, then perhaps complex conjugation, and then a permutation of the qubits. The
permutations come from a graph of the qubits and the terms. The rest only changes the terms' signs,
and so solves linear equations modulo 2.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..._numerics import PauliSum
from ..._runtime import Array, largest
from ..graphs import part_labels
from .conserved import flip_basis
from .permutations import random_symmetries, value_labels

# Coefficients that are further apart than this share differ by more than rounding.
_ROUNDING = 8e-15
# So many random elements nearly always generate a lattice's whole group.
_DRAWS = 14
_MOST_FAILURES = 12
_MOST_TERMS = 20_000


class Symmetry(NamedTuple):
    """One symmetry.

    Attributes:
        images: Where each qubit goes.
        x: With `z`, the masks of the Pauli string.
        z: See `x`.
        conjugates: Whether it is antiunitary.
        reverses: Whether it changes the sign of the order parameter.
    """

    images: Array
    x: int
    z: int
    conjugates: bool
    reverses: bool

    def of_states(self) -> Array:
        """Return the image of every basis state."""
        states = _moved(np.array([self.x]), self.images)
        for image in self.images.tolist():
            states = np.concatenate([states, states ^ 1 << image])
        return states

    def negates(self, strings: PauliSum) -> Array:
        """Mark the strings that go to minus their permuted selves."""
        odd = (strings.z & self.x) ^ (strings.x & self.z)
        odd ^= (strings.x & strings.z) * self.conjugates
        return np.asarray(np.bitwise_count(odd) & 1, dtype=bool)


class Averaging(NamedTuple):
    """The averages of some strings over a group, from the values of the `measured` ones.

    Those stand at the places `sources`, among the strings that were offered.
    """

    measured: PauliSum
    sources: Array
    to_orbits: sparse.csr_array
    from_orbits: sparse.csr_array

    def apply(self, values: Array) -> Array:
        """Average values of `measured`, which are the last axis."""
        return np.asarray((self.from_orbits @ (self.to_orbits @ values.T)).T)


class Group(NamedTuple):
    """Some generators of an operator's symmetries. One may be missed, but none is invented."""

    generators: tuple[Symmetry, ...] = ()

    @classmethod
    def of(cls, operator: PauliSum, order: PauliSum | None = None) -> Group:
        """Find the symmetries that also keep any `order` parameter, or reverse it."""
        return _group_of(_Terms(operator, order))

    @property
    def reverses_order(self) -> bool:
        """Whether the odd moments of the order parameter are zero."""
        return any(each.reverses for each in self.generators)

    def state_weights(self, sectors: Array) -> Array:
        """Give one basis state of each orbit the orbit's size, and all others zero.

        That state is in the orbit's lowest sector, so that equivalent sectors get no weight at all.
        """
        size = len(sectors)
        lowest = sectors * size + np.arange(size)
        used: list[Array] = []
        for each in self.generators:
            images = each.of_states()
            if np.array_equal(lowest[images], lowest):
                continue
            used.append(images)
            before = np.zeros(0)
            while not np.array_equal(lowest, before):
                before = lowest.copy()
                for images in used:
                    np.minimum(lowest, lowest[images], out=lowest)
        return np.bincount(lowest % size, minlength=size).astype(float)

    def closed_over(self, strings: PauliSum, most: int) -> tuple[Group, PauliSum]:
        """Return a subgroup that gives these strings at most so many images, and all of those."""
        n = strings.num_qubits
        keys = np.unique(_keys(strings))
        fresh = keys
        while len(fresh) and self.generators:
            known = _strings(fresh, n)
            images = np.concatenate([_keys(known, each.images) for each in self.generators])
            fresh = np.setdiff1d(images, keys)
            keys = np.union1d(keys, fresh)
            if len(keys) > most:
                return Group(self.generators[:-1]).closed_over(strings, most)
        return self, _strings(keys, n)

    def averaging(self, strings: PauliSum, among: PauliSum) -> Averaging:
        """Average `strings` over their images `among` some others, which include them.

        A string that some symmetry takes to its own negative is zero, and is not measured.
        """
        keys, sources = np.unique(_keys(among), return_index=True)
        known = _strings(keys, among.num_qubits)
        # Node 2 k stands for string k, and node 2 k + 1 for its negative.
        links = [np.zeros((0, 2), dtype=np.int64)]
        for each in self.generators:
            places = _find(keys, _keys(known, each.images))
            ends = np.column_stack([2 * np.arange(len(keys)), 2 * places + each.negates(known)])
            links += [ends[places >= 0], ends[places >= 0] ^ 1]
        labels = part_labels(np.concatenate(links), 2 * len(keys)).reshape(-1, 2)
        orbits = labels.min(axis=1)
        signs = np.sign(labels[:, 1] - labels[:, 0])

        free = np.flatnonzero(signs)
        shares = signs[free] / np.bincount(orbits)[orbits[free]]
        entries = orbits[free], np.arange(len(free))
        to_orbits = sparse.csr_array((shares, entries), shape=(labels.size, len(free)))
        own = np.searchsorted(keys, _keys(strings))
        entries = np.arange(len(own)), orbits[own]
        factors = signs[own] * strings.coefficients
        from_orbits = sparse.csr_array((factors, entries), shape=(len(own), labels.size))
        return Averaging(known.select(free), sources[free], to_orbits, from_orbits)


def _moved(masks: Array, images: Array) -> Array:
    return np.asarray((masks[:, None] >> np.arange(len(images)) & 1) @ (1 << images))


def _keys(strings: PauliSum, images: Array | None = None) -> Array:
    """Number the strings, after any permutation."""
    if images is None:
        return np.asarray(strings.x << strings.num_qubits | strings.z)
    return np.asarray(_moved(strings.x, images) << len(images) | _moved(strings.z, images))


def _strings(keys: Array, num_qubits: int) -> PauliSum:
    x, z = np.divmod(keys, 1 << num_qubits)
    return PauliSum(num_qubits, x, z, np.ones(len(keys)))


def _find(sorted_keys: Array, wanted: Array) -> Array:
    places = np.searchsorted(sorted_keys, wanted)
    return np.where(np.append(sorted_keys, -1)[places] == wanted, places, -1)


def _null_vector(basis: list[int], free_bit: int) -> int:
    """Return the mask with this free bit alone set that overlaps each row of a basis evenly."""
    vector = 1 << free_bit
    for row in reversed(basis):
        vector ^= ((row & vector).bit_count() & 1) << row.bit_length() - 1
    return vector


class _Terms:
    """The terms of an operator, then those of an order parameter, and an equation for each.

    From bit 1 up, an equation's unknowns are `reverses`, `conjugates`, `x` and `z`. Bit 0 is set
    where the term has to change its sign.
    """

    def __init__(self, operator: PauliSum, order: PauliSum | None) -> None:
        self._n = n = operator.num_qubits
        self._terms = operator if order is None else operator.followed_by(order.pruned())
        self._is_order = np.arange(len(self._terms.x)) >= len(operator.x)
        masks = zip(self._terms.x.tolist(), self._terms.z.tolist(), strict=True)
        self._equations = [
            (x << n | z) << 3 | ((x & z).bit_count() & 1) << 2 | is_order << 1
            for (x, z), is_order in zip(masks, self._is_order.tolist(), strict=True)
        ]

    @property
    def _content(self) -> tuple[object, ...]:
        return self._n, *self._equations, self._terms.coefficients.tobytes()

    def __hash__(self) -> int:
        return hash(self._content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Terms) and self._content == other._content

    def _symmetry(self, images: Array, solution: int) -> Symmetry:
        z, x = divmod(solution >> 3, 1 << self._n)
        return Symmetry(images, x, z, bool(solution & 4), bool(solution & 2))

    def flips(self) -> list[Symmetry]:
        """Return generators of the symmetries that move no qubit."""
        basis = flip_basis(self._equations)
        fixed = {row.bit_length() - 1 for row in basis}
        bits = range(1 if self._is_order.any() else 2, 2 * self._n + 3)
        solutions = (_null_vector(basis, bit) for bit in bits if bit not in fixed)
        return [self._symmetry(np.arange(self._n), solution) for solution in solutions]

    def permutations(self) -> Iterator[tuple[int, ...]]:
        """Yield some that keep each coefficient, and then some that keep only its size."""
        n = self._n
        terms = self._terms
        if len(terms.x) > _MOST_TERMS:
            return
        axes, qubits, owners = np.nonzero(terms.letters()[:, None] >> np.arange(n)[:, None] & 1)
        order = np.lexsort((owners, qubits))
        edges = np.column_stack([qubits, n + owners])[order]
        kinds = [
            value_labels(values, 1.0 * self._is_order)
            for values in (terms.coefficients, np.abs(terms.coefficients))
        ]
        if kinds[0].max(initial=0) == kinds[1].max(initial=0):
            kinds.pop()
        for labels in kinds:
            nodes = np.append(np.zeros(n, dtype=np.int64), 1 + labels)
            tries = random_symmetries(nodes, edges, axes[order])
            for _ in range(_DRAWS):
                found = (each for each in islice(tries, _MOST_FAILURES) if each is not None)
                if (images := next(found, None)) is None:
                    break
                yield tuple(images[:n].tolist())

    def with_signs(self, images: Array) -> list[Symmetry]:
        """Complete a permutation to a symmetry, if that can be done."""
        terms = self._terms
        ranked = np.argsort(2 * _keys(terms) + self._is_order)
        moved = np.argsort(2 * _keys(terms, images) + self._is_order)
        ratios = np.empty(len(ranked))
        ratios[moved] = terms.coefficients[ranked] / terms.coefficients[moved]
        if largest(np.abs(ratios) - 1) > _ROUNDING:
            return []
        changes = zip(self._equations, (ratios < 0).tolist(), strict=True)
        basis = flip_basis(equation | is_negated for equation, is_negated in changes)
        return [] if 1 in basis else [self._symmetry(images, _null_vector(basis, 0))]


# A job is planned for its cost before it is planned for its work.
@lru_cache(maxsize=8)
def _group_of(terms: _Terms) -> Group:
    generators = terms.flips()
    for images in dict.fromkeys(terms.permutations()):
        if images != tuple(sorted(images)):
            generators += terms.with_signs(np.array(images))
    return Group(tuple(generators))
