"""The lowest states of Ising spins. A method that may have missed one is held against them.

Descent alone ends in a wide minimum, as cooling does. A narrow one is reached by a *kick*: one spin
is reversed and held while the others descend round it. One that is neither is reached by reversing
all the spins on which the known minima agree.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._runtime import Array, largest
from .frames import coupling_axes
from .graphs import satisfying_signs
from .model import QBM
from .product_state import row_dot
from .reversals import Reversals

_MOST_STATES = 8
_MOST_RESTARTS = 16
_MOST_PASSES = 4
_MOST_TO_BRANCH = 500
# The entries of the couplings that one pass of a search may visit, in a few hundredths of a second.
_WORK = 2e7


class SpinSearch:
    """Looks for the spins s with the largest K = fields . s + sum of couplings s_i s_j."""

    def __init__(self, fields: Array, edges: Array, couplings: Array) -> None:
        n = len(fields)
        self._fields = fields
        self._edges = edges
        self._couplings = couplings
        upper = sparse.csr_array((couplings, edges.T), shape=(n, n))
        self._matrix = matrix = (upper + upper.T).tocsr()
        self._rows = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data
        self._rounding = 1e-9 * max(largest(couplings), largest(fields))
        self._rng = np.random.default_rng(0)

    def exponent(self, spins: Array) -> float:
        """Return K."""
        return float((self._fields + self._matrix @ spins / 2) @ spins)

    def reversals(self, spins: Array) -> Reversals:
        """Return what K loses as regions of these spins are reversed."""
        walls = 2 * self._couplings * spins[self._edges].prod(axis=1)
        return Reversals(2 * self._fields * spins, self._edges, walls)

    def _local_fields(self, spins: Array) -> Array:
        return np.asarray(self._fields + self._matrix @ spins)

    def _kicked(self, spins: Array, sites: Array, is_forced: bool = False) -> tuple[Array, Array]:
        from .search_kernels import kick

        spins = spins.astype(np.int8)
        fields = self._local_fields(spins)
        return spins, kick(self._rows, spins, fields, sites, self._rounding, is_forced)

    def _settled(self, spins: Array, sites: Array) -> Array:
        from .search_kernels import settle

        spins = spins.astype(np.int8)
        order = self._rng.permutation(sites)
        settle(self._rows, spins, self._local_fields(spins), order, self._rounding)
        return spins

    def _minima_from(self, spins: Array, kicks: int) -> list[Array]:
        first = spins = self._settled(spins, np.arange(len(spins)))
        for _ in range(_MOST_PASSES):
            sites = self._rng.permutation(len(spins))[:kicks]
            spins, gains = self._kicked(spins, sites)
            if gains.max() <= self._rounding:
                break
        # A minimum that is nearly as low holds nearly as much weight. Each gain stands for one.
        levels, places = np.unique(-gains.round(6), return_index=True)
        rivals = sites[places[np.isfinite(levels)][: _MOST_STATES // 2], None]
        return [first, spins, *(self._kicked(spins, site, is_forced=True)[0] for site in rivals)]

    def minima(self, *known: Array, further: int = 0) -> Array:
        """Return a few, the best first, and no two alike even if reversed.

        So many `further` ones may follow, the next best of those near the best few.
        """
        n = len(self._fields)
        degrees = np.diff(self._matrix.indptr).astype(float)
        # A kick moves a few spins, each of which is seen by its neighbours.
        passes = _WORK / (4 * (degrees @ degrees + n))
        kicks = int(n * min(passes, 1)) + 1
        ordered = satisfying_signs(self._edges, self._couplings, n)
        random = self._rng.choice([-1, 1], (int(min(passes, _MOST_RESTARTS)), n))
        starts = *known, ordered, -ordered, np.where(self._fields < 0, -1, 1), *random
        found = [each for start in starts for each in self._minima_from(start, kicks)]
        states = self._ranked(found)
        for _ in range(min(int(passes), _MOST_STATES)):
            is_shared = (np.array(states) == states[0]).all(axis=0)
            if not is_shared.any():
                break
            unlike = np.where(is_shared, -states[0], states[0])
            start = self._settled(unlike, np.flatnonzero(~is_shared))
            states = self._ranked(states + self._minima_from(start, kicks))
        for rank in range(min(further // 2, int(passes) + 1)):
            spins = states[min(rank, len(states) - 1)]
            sites = self._rng.permutation(n)[:kicks]
            sites = sites[np.argsort(-self._kicked(spins, sites)[1])[:further], None]
            near = [self._kicked(spins, site, is_forced=True)[0] for site in sites]
            states = self._ranked(states + near)
        # The worst is kept too, since a phase of high entropy has a poor minimum.
        states.insert(_MOST_STATES - 1, states.pop())
        return np.array(states[: _MOST_STATES + further])

    def _ranked(self, states: list[Array]) -> list[Array]:
        rising = sorted(states, key=self.exponent)
        distinct = {(spins * spins[0]).tobytes(): spins for spins in rising}
        return sorted(distinct.values(), key=self.exponent, reverse=True)

    def barrier(self, spins: Array, is_leaving: Array) -> float:
        """Return what K loses by the first step, if these spins are to be reversed one by one."""
        return float(2 * (spins * self._local_fields(spins))[is_leaving].min())

    def ground_state(self, best: Array) -> Array | None:
        """Return these spins or better ones, if a certificate shows that none are better still.

        A minimum cut serves where little is frustrated, and branch and bound where the couplings
        are penalties on the reversed spins.
        """
        from .search_kernels import best_subset

        n = len(best)
        if self.reversals(best).most_gain() <= self._rounding:
            return best
        if n > _MOST_TO_BRANCH:
            return None
        pairs = 4 * self._matrix.toarray()
        for sign in (1, -1):
            base = np.full(n, sign, dtype=np.int8)
            is_reversed = best != base
            to_beat = self.exponent(best) - self.exponent(base) + self._rounding
            singles = -2 * sign * self._local_fields(base)
            if best_subset(singles, pairs, to_beat, int(5 * _WORK / n), is_reversed):
                return np.where(is_reversed, -base, base)
        return None


def low_product_states(model: QBM) -> Array:
    """Return a few pure product states of low energy, along the axes of the couplings."""
    axes = coupling_axes(model)
    first, second = axes[model.edges.T]
    couplings = np.einsum("es,est,et->e", first, model.w, second)
    search = SpinSearch(row_dot(model.h, axes), model.edges, couplings)
    return np.asarray(search.minima()[:, :, None] * axes)
