"""Path-integral chains in which some qubits are pinned to data at imaginary time 0.

The weight of all such paths is <v|e^K|v>, traced over the other qubits. Its derivative by a
coefficient is that term's average over time and over the paths.
"""

from __future__ import annotations

import numpy as np

from ..._runtime import Array, require_memory, threaded_map
from .machine import Machine

# Fixed, so that a seed gives the same result on any number of cores.
_SHARES = 4
_WORK_FOR_THREADS = 2e5


class Worldlines:
    """Chains that start as the static lines of `spins`, shape (n, chains)."""

    def __init__(self, spins: Array, is_pinned: Array, rng: np.random.Generator) -> None:
        self.spins = np.ascontiguousarray(np.where(spins.T < 0, -1, 1), dtype=np.int8)
        self.kinks = np.zeros(self.spins.shape, dtype=np.int16)
        self._times = np.zeros((*self.spins.shape, 0), dtype=np.float32)
        self._is_pinned = is_pinned
        self._rngs = rng.spawn(_SHARES)

    def _make_room(self, machine: Machine) -> None:
        # A line's kinks and its new cuts are each about Poisson, with the field as their mean.
        mean = 2 * float(np.abs(machine.transverse).max())
        needed = int(mean + 6 * np.sqrt(mean) + 6)
        if (missing := needed - self._times.shape[2]) > 0:
            require_memory(10.0 * self.spins.size * needed, "the worldlines", "use fewer rows")
            self._times = np.pad(self._times, [(0, 0), (0, 0), (0, missing + 4)])

    def sweep(self, machine: Machine, chains: Array, count: int = 1) -> None:
        """Update these chains so many times."""
        from .line_kernels import sweep_lines

        self._make_room(machine)
        shares = np.array_split(chains, _SHARES)
        state = self.spins, self.kinks, self._times
        parameters = machine.wiring, machine.coefficients, machine.transverse

        def update(share: int) -> None:
            for _ in range(count):
                sweep_lines(*state, shares[share], self._is_pinned, *parameters, self._rngs[share])

        work = count * len(chains) * len(machine.wiring.qubits)
        list((threaded_map if work > _WORK_FOR_THREADS else map)(update, range(_SHARES)))

    def _totals(self, machine: Machine, chains: Array) -> tuple[Array, Array]:
        from .line_kernels import line_totals

        lines = self.spins, self.kinks, self._times
        return line_totals(*lines, chains, machine.wiring, machine.coefficients)

    def exponents(self, machine: Machine, chains: Array) -> Array:
        """Return each of these chains' sum of Z strings, averaged over imaginary time."""
        return self._totals(machine, chains)[1]

    def means(self, machine: Machine, chains: Array) -> Array:
        """Return the means of the strings, and then of each qubit's X."""
        strings = self._totals(machine, chains)[0]
        kinks = self.kinks[chains].sum(axis=0)
        sideways = np.divide(kinks, machine.transverse, out=0.0 * kinks, where=kinks > 0)
        return np.asarray(np.append(strings, sideways) / len(chains))
