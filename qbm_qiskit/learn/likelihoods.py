"""The data's side of the loss for bit strings, and the whole loss where it can be summed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np

from .._runtime import Array, UnsupportedError
from ..methods.exact import Eigenbasis
from .data import Data, distinct_rows, state_indices
from .family import Family
from .ising import BitChains, Machine, Wiring
from .optimizers import Smooth

MAX_DENSE_QUBITS = 12


def dense_likelihood(family: Family, inputs: Array) -> Callable[[Data], Smooth]:
    """Return, for any data, the mean ln P(their other bits | `inputs`) by diagonalisation."""

    @lru_cache(maxsize=1)
    def basis_at(values: bytes) -> Eigenbasis:
        return Eigenbasis(family.model(np.frombuffer(values)))

    def of(data: Data) -> Smooth:
        states = np.arange(2**family.num_qubits)
        masks = 2 ** data.rows.shape[1] - 1, int((1 << inputs).sum())
        indices = state_indices(data.rows)

        def gain(values: Array) -> tuple[float, Array]:
            basis = basis_at(values.tobytes())
            diagonal = np.abs(basis.vectors) ** 2 @ basis.probabilities
            total = 0.0
            ratios = np.zeros(len(states))
            for sign, mask in zip((1, -1), masks, strict=True):
                chances = np.bincount(states & mask, diagonal)[indices & mask] + 1e-300
                total += sign * float(data.frequencies @ np.log(chances))
                ratios += (
                    sign
                    * np.bincount(indices & mask, data.frequencies / chances, mask + 1)[
                        states & mask
                    ]
                )
            # The gradient is the BKM covariance of each term with the operator data / model.
            covariances = basis.covariances(ratios[:, None] * basis.vectors)
            return total, family.gather(covariances[family.places])

        return gain

    return of


def embedded_means(family: Family, data: Data) -> Array:
    """Return the strings' means in the pure state with the amplitudes sqrt(frequency)."""
    rows = data.rows
    # A string is known by the exclusive or of random codes of its bits.
    codes = np.random.default_rng(0).integers(2**63, size=(rows.shape[1],))
    keys = np.bitwise_xor.reduce(rows * codes, axis=1)
    order = np.argsort(keys)
    roots = np.sqrt(data.frequencies)
    strings = family.strings
    means = np.empty(len(strings))
    for place, (start, end) in enumerate(pairwise(strings.boundaries)):
        qubits = strings.qubits[start:end]
        axes = strings.axes[start:end]
        flipped = keys ^ np.bitwise_xor.reduce(codes[qubits[axes < 2]])
        partner = order[np.minimum(np.searchsorted(keys[order], flipped), len(keys) - 1)]
        signs = 1 - 2.0 * (rows[:, qubits[axes > 0]].sum(axis=1) % 2)
        overlaps = roots * roots[partner] * (keys[partner] == flipped)
        means[place] = (1j ** int((axes == 1).sum())).real * signs @ overlaps
    return means


@dataclass(frozen=True, eq=False)
class IsingFamily:
    """A family of Z strings and X fields, whose first `visible` qubits hold the data.

    The family's `strings` must include the fixed ones.
    """

    family: Family
    visible: int
    inputs: Array

    @property
    def obstacle(self) -> str | None:
        """The name of a string of another kind, if there is one."""
        strings = self.family.strings
        is_field = (strings.weights == 1) & (strings.axes[strings.boundaries[:-1]] == 0)
        others = np.flatnonzero(~strings.is_diagonal & ~is_field)
        return strings.label(others[0]) if len(others) else None

    @cached_property
    def _wiring(self) -> Wiring:
        if self.obstacle is not None:
            raise UnsupportedError(
                "at this size the likelihood takes only Z strings and X fields, not "
                f"{self.obstacle}",
                advice='objective="embedding" takes any term',
            )
        strings = self.family.strings
        return Wiring.of(strings.select(np.flatnonzero(strings.is_diagonal)))

    @cached_property
    def quantum_qubits(self) -> Array:
        """Those with an X field."""
        strings = self.family.strings
        return np.asarray(strings.qubits[strings.boundaries[:-1][~strings.is_diagonal]])

    def classical_on_visible(self) -> IsingFamily:
        """Return the family without the transverse fields that do not trace out."""
        is_kept = self.family.strings.is_diagonal.copy()
        is_kept[~is_kept] = self._is_traced[self.quantum_qubits]
        return replace(self, family=self.family.keeping(is_kept))

    def machine(self, values: Array) -> Machine:
        """Return the machine at these values."""
        family = self.family
        return self.machine_of(family.fixed[family.places] + family.ties @ values)

    @cached_property
    def _pattern(self) -> Machine:
        """A machine in which no string vanishes."""
        return self.machine_of(np.ones(len(self.family.places)))

    def machine_of(self, coefficients: Array) -> Machine:
        """Return the machine with these coefficients of the family's strings."""
        is_diagonal = self.family.strings.is_diagonal
        transverse = np.zeros(self.family.num_qubits)
        transverse[self.quantum_qubits] = coefficients[~is_diagonal]
        return Machine(self._wiring, coefficients[is_diagonal], transverse)

    def gather(self, means: Array) -> Array:
        """Turn the means of a machine's strings and of each X into those of the terms."""
        is_diagonal = self.family.strings.is_diagonal
        on_strings = np.empty(len(is_diagonal))
        first_field = len(means) - self.family.num_qubits
        on_strings[is_diagonal] = means[:first_field]
        on_strings[~is_diagonal] = means[first_field + self.quantum_qubits]
        return self.family.gather(on_strings)

    def mask(self, qubits: Array) -> Array:
        """Mark these qubits."""
        marks = np.zeros(self.family.num_qubits, dtype=bool)
        marks[np.asarray(qubits, dtype=int)] = True
        return marks

    @cached_property
    def _is_traced(self) -> Array:
        return self._pattern.traceable(self.mask(np.arange(self.visible)))

    @property
    def has_closed_form(self) -> bool:
        """Whether all the quantum qubits are hidden, and share no term."""
        return self.obstacle is None and bool(self._is_traced[self.quantum_qubits].all())

    def chains(self, machine: Machine, pinned: Array) -> BitChains:
        """Return the machine with these qubits pinned, and hidden ones traced where possible."""
        is_free = ~self.mask(pinned) & ~self._is_traced
        return BitChains(machine, np.flatnonzero(self._is_traced), np.flatnonzero(is_free))

    def spins(self, rows: Array) -> Array:
        """Return a column of spins for each row of visible bits."""
        spins = np.ones((self.family.num_qubits, len(rows)))
        spins[: self.visible] = 1.0 - 2.0 * rows.T
        return spins

    def listing_work(self, data: Data, pinned: Array) -> float:
        """Return the work of summing over all but these qubits, for each of the data's rows."""
        chains = self.chains(self._pattern, pinned)
        rows = len(distinct_rows(data.rows[:, pinned])[0])
        return float(rows * chains.listing_work * 2.0 ** min(len(chains.free), 99))

    def listed_sum(self, data: Data, pinned: Array) -> Smooth:
        """Return the mean over the data of ln <v|e^K|v>, for their bits v on these qubits."""
        _, places = distinct_rows(data.rows[:, pinned])
        frequencies = np.bincount(places, data.frequencies)
        examples = self.spins(data.rows[np.unique(places, return_index=True)[1]])
        spins = self.chains(self._pattern, pinned).completions(examples)

        def gain(values: Array) -> tuple[float, Array]:
            chains = self.chains(self.machine(values), pinned)
            logs = chains.log_weights(spins).reshape(len(frequencies), -1)
            top = logs.max(axis=1)
            weights = np.exp(logs - top[:, None])
            totals = weights.sum(axis=1)
            weights *= (frequencies / totals)[:, None]
            means = chains.means(spins, weights.ravel())
            return float(frequencies @ (top + np.log(totals))), self.gather(means)

        return gain

    def listed_likelihood(self, data: Data) -> Smooth:
        """Return the mean ln P(the data's other bits | `inputs`), summed over all strings."""
        clamped = self.listed_sum(data, np.arange(self.visible))
        free = self.listed_sum(data, self.inputs)

        def gain(values: Array) -> tuple[float, Array]:
            above, rising = clamped(values)
            below, falling = free(values)
            return above - below, rising - falling

        return gain
