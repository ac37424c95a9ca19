"""The lowest states that a search finds, for the chains to start from and to jump between.

Chains that all fall into one phase agree with each other, whether or not it is the right one. A
phase of low energy and little entropy is seldom found by cooling.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._runtime import Array, TooLargeError, largest
from ...core import QBM, SpinForm, SpinSearch
from ..exact import Exact
from .arrays import RAREST_CLUSTERS
from .engine import Engine

_MOST_EDGES_FOR_EXACT = 5000
_GROUND_STATE_SECONDS = 0.5
_FURTHER_MINIMA = 24


class LowStates(NamedTuple):
    """Minima of the Z and ZZ terms.

    Attributes:
        search: What found them.
        spins: A row for each, the best first.
        is_certain: Whether no state can be better.
    """

    search: SpinSearch
    spins: Array
    is_certain: bool

    @classmethod
    def of(cls, engine: Engine) -> LowStates:
        """Search where terms compete. Otherwise one state satisfies them all."""
        form = engine.form
        search = SpinSearch(form.longitudinal, form.edges, form.ising)
        if not engine.has_rival_phases:
            return cls(search, engine.ordered_spins[None].astype(np.int8), True)
        minima = search.minima(further=_FURTHER_MINIMA)
        ground = search.ground_state(minima[0])
        ground = _eliminated(form) if ground is None else ground
        if ground is not None and search.exponent(ground) > search.exponent(minima[0]):
            minima = search.minima(ground, further=_FURTHER_MINIMA)
        return cls(search, minima, ground is not None)

    @property
    def exponent(self) -> float:
        """K in the best state, which is a lower bound on psi."""
        return self.search.exponent(self.spins[0])

    @property
    def jumps(self) -> Array:
        """The signs that turn the best state into each other one, and back."""
        return np.asarray(self.spins[1:] * self.spins[0])

    def unseen_weights(self, samples: int) -> tuple[Array, Array]:
        """Return the weight that each jump's state may have without being seen, and its cost.

        A visit lasts until a barrier is crossed or the jump is offered again. The longer it lasts,
        the rarer it is.
        """
        best, *others = self.spins
        costs = self.exponent - np.array([self.search.exponent(each) for each in others])
        barriers = np.array([self.search.barrier(each, each != best) for each in others])
        chances = np.diff(np.log(np.arange(1, len(others) + 2))) / np.log(max(len(self.spins), 2))
        stays = np.minimum(np.exp(np.minimum(barriers, 50)), RAREST_CLUSTERS / chances)
        return np.minimum(np.exp(-costs), stays / samples), costs


def _eliminated(form: SpinForm) -> Array | None:
    """Return a true ground state, if the graph is narrow enough to find one quickly."""
    if len(form.edges) > _MOST_EDGES_FOR_EXACT:
        return None
    scale = 1e9 / max(largest(form.ising), largest(form.longitudinal))
    # Weak random fields pick one of several ground states.
    tilts = np.random.default_rng(0).normal(scale=100, size=len(form.longitudinal))
    z = np.eye(3)[2]
    fields = np.outer(scale * form.longitudinal + tilts, z)
    cold = QBM(fields, form.edges, scale * form.ising[:, None, None] * np.diag(z))
    try:
        m = Exact(budget=_GROUND_STATE_SECONDS).solve(cold).magnetization
    except TooLargeError:
        return None
    return np.where(m[:, 2] < 0, -1, 1)
