"""K = sum of Z strings + sum of transverse fields, laid out for the kernels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..._runtime import Array
from ...core import QBM, PauliStrings


class Wiring(NamedTuple):
    """Z strings, and for each qubit the entries `starts[q]:starts[q + 1]` of those that hold it.

    Attributes:
        boundaries: As in `PauliStrings`.
        qubits: As in `PauliStrings`.
        starts: See above.
        terms: The string of each entry.
    """

    boundaries: Array
    qubits: Array
    starts: Array
    terms: Array

    @classmethod
    def of(cls, strings: PauliStrings) -> Wiring:
        """Index strings by their qubits."""
        order = np.argsort(strings.qubits, kind="stable")
        starts = np.searchsorted(strings.qubits[order], np.arange(strings.num_qubits + 1))
        return cls(strings.boundaries.copy(), strings.qubits.copy(), starts, strings.owners[order])

    def letters_in(self, mask: Array) -> Array:
        """Count each string's qubits that a mask marks."""
        totals = np.append(0, np.cumsum(mask[self.qubits]))
        return np.diff(totals[self.boundaries])

    def independent(self, candidates: Array) -> Array:
        """Mark as many of these qubits as share no string, taking the first ones first."""
        chosen = np.zeros(len(self.starts) - 1, dtype=bool)
        is_used = np.zeros(len(self.boundaries) - 1, dtype=bool)
        for qubit in candidates:
            own = self.terms[self.starts[qubit] : self.starts[qubit + 1]]
            if not is_used[own].any():
                chosen[qubit] = is_used[own] = True
        return chosen


@dataclass(frozen=True, eq=False)
class Machine:
    """The coefficients of a wiring's strings, and each qubit's transverse field."""

    wiring: Wiring
    coefficients: Array
    transverse: Array

    @classmethod
    def of(cls, model: QBM) -> Machine | None:
        """Return K without its constant, or None if a coupling has an X or a Y.

        A Y field joins the X field, since a turn about Z changes no outcome in the Z basis.
        """
        used = np.flatnonzero(model.parameters)
        strings = model.layout.strings.select(used)
        is_diagonal = strings.is_diagonal
        if (~is_diagonal & (strings.weights > 1)).any():
            return None
        wiring = Wiring.of(strings.select(np.flatnonzero(is_diagonal)))
        return cls(wiring, model.parameters[used[is_diagonal]], np.hypot(*model.h[:, :2].T))

    @property
    def num_qubits(self) -> int:
        """The number of qubits."""
        return len(self.transverse)

    def traceable(self, is_pinned: Array) -> Array:
        """Mark unpinned qubits that can be traced out together, the quantum ones first."""
        free = np.flatnonzero(~is_pinned)[::-1]
        return self.wiring.independent(free[np.argsort(self.transverse[free] == 0, kind="stable")])
