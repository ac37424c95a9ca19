"""The errors of one expansion at one size, and the reasons to doubt it."""

from __future__ import annotations

import math
from functools import cached_property
from itertools import pairwise
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from ..._runtime import Array, largest
from ...core import rms
from ..meanfield import SAME_SOLUTION
from .branches import WALL_DISCOUNT, Mixture, switching
from .droplets import POLARIZED, Droplets
from .errors import (
    Errors,
    accelerated,
    branch_errors,
    breaks_a_rotation,
    glass_errors,
    passed_on,
    shrinking_rates,
    step_between,
)
from .ladder import LINKED, PLEFKA, RESUMMED, Ladder
from .unseen import (
    SpinWaves,
    dense_loop_errors,
    far_pair_errors,
    loop_errors,
    wall_errors,
    wave_errors,
)

_T = TypeVar("_T")
_SLOWEST_RATE = 0.7
_NOTICEABLE = 0.01
_LONG_LOOPS = "loops longer than its clusters matter"
# Over the size, this is the share of a response that unseen loops may change.
_RESPONSE_SLACK = 0.4


class Sources(NamedTuple, Generic[_T]):
    """Something for each source of error whose factor is fitted."""

    only_step: _T
    last_step: _T
    step_before: _T
    loops: _T
    waves: _T
    walls: _T


# examples/benchmarks/expansion_errors.py fits these.
FACTORS = {
    RESUMMED: Sources(1.17, 0.69, 4.28, 1.0, 0.81, 0.41),
    LINKED: Sources(2.47, 1.28, 0.78, 1.0, 1.93, 0.3),
    PLEFKA: Sources(0.4, 1.0, 1.0, 0.39, 0.48, 1.24),
}


class Assessment:
    """The best guess of the thermal average from the sizes so far.

    Attributes:
        mixture: The branches at this size.
        limit: The guess.
        sources: The errors that are still to be scaled by `FACTORS`.
        other_errors: Those of the branches' weights and of distant pairs.
        rate: The factor by which the steps shrink.
        is_exact: Whether each connected part is one cluster.
    """

    def __init__(self, ladder: Ladder, kind: str, size: int) -> None:
        model = ladder.model
        self._ladder = ladder
        self._kind = kind
        self._size = size
        self.mixture = ladder.rung(kind, size)
        self.limit = self.mixture.average
        self.other_errors = nothing = Errors.of(model)
        self.sources = Sources(*[nothing] * len(Sources._fields))
        self.rate = 0.0
        self._is_glassy = self._has_droplets = False
        self.is_exact = ladder.largest_part <= (1 if kind == PLEFKA else size)
        if self.is_exact:
            return
        is_classical = kind == RESUMMED and ladder.is_classical_forest
        if is_classical:
            self.other_errors = far_pair_errors(model, self.limit, size, wall_odds=0)
        else:
            self._assess()
        if np.linalg.norm(self.mixture.branches[0].m, axis=1).max() > POLARIZED:
            droplets = Droplets(ladder.landscape, self.mixture, ladder.is_forest)
            of_droplets = droplets.errors(size, 1 if is_classical else WALL_DISCOUNT)
            self._has_droplets = largest(of_droplets.m) > _NOTICEABLE
            self.other_errors = self.other_errors.plus(of_droplets)

    def _assess(self) -> None:
        ladder = self._ladder
        model = ladder.model
        size = self._size
        best = self.mixture.branches[0]
        lower = [ladder.attempt(self._kind, k) for k in range(size - 1, 0, -1)]
        solved = [rung.average for rung in lower if isinstance(rung, Mixture)]
        values = [self.mixture.average, *solved[:3]]
        self._add_steps([step_between(model, *pair) for pair in pairwise(values)])

        loops, girth = (Errors.of(model), 0) if ladder.is_forest else loop_errors(model, best, size)
        waves = SpinWaves.of(ladder.landscape, best)
        wall_odds = self._wall_odds()
        self.sources = self.sources._replace(
            loops=loops,
            waves=wave_errors(model, waves, size, breaks_a_rotation(ladder.symmetries, best.m)),
            walls=wall_errors(model, wall_odds),
        )
        of_branches = branch_errors(model, ladder.symmetries, self.mixture)
        of_glass = glass_errors(model, best, ladder.rung(LINKED, 1).branches)
        self._is_glassy = of_glass.size > _NOTICEABLE
        of_far_pairs = far_pair_errors(model, best, size, wall_odds)
        of_dense_loops = dense_loop_errors(ladder.landscape, best, size)
        self.other_errors = of_branches.plus(of_glass).plus(of_far_pairs).plus(of_dense_loops)

        # The step at which a lattice's first loops come in is no part of a geometric series.
        is_regular = size >= 4 and (girth == 3 or girth not in (size - 1, size))
        has_last_two = all(isinstance(rung, Mixture) for rung in lower[:2])
        if is_regular and has_last_two and (ladder.part_sizes > size).all():
            self.limit = accelerated(*values[:3])

    def _add_steps(self, steps: list[Errors]) -> None:
        """Take the rest of the series as geometric: rate / (1 - rate) times its last step."""
        if len(steps) == 1:
            rates = np.minimum(self._expected_rates(steps[0]), _SLOWEST_RATE)
            self.rate = rates.max()
            rest = rates / (1 - rates)
            if self._kind == PLEFKA:
                # It has two orders of each bond's exp(2 w), where a cluster has them all.
                rest *= math.exp(2 * min(largest(self._ladder.model.w), 10))
            self.sources = self.sources._replace(only_step=steps[0].times(rest))
            return
        rates = shrinking_rates(steps)
        self.rate = rates[:2].max()
        rest = rates**0.75 / (1 - np.minimum(rates, _SLOWEST_RATE))
        # The linked expansion is erratic, and a small last step may be luck.
        luck = np.sqrt(rates) * (1.0 if self._kind == LINKED else rates)
        self.sources = self.sources._replace(
            last_step=steps[0].times(rest), step_before=steps[1].times(luck)
        )

    def _expected_rates(self, step: Errors) -> Array:
        """With one step to go by, guess the rates from how strongly the qubits are coupled."""
        ladder = self._ladder
        first, *others = ladder.rung(LINKED, 1).branches
        is_ordered = others or largest(ladder.symmetries.average(first.m) - first.m) > SAME_SOLUTION
        if is_ordered or self._size > 2:
            return np.ones(4)
        # The root of a qubit's squared correlations with all others. A hub counts most.
        on_edges = np.einsum("est,est->e", step.correlations, step.correlations)
        squares = np.bincount(ladder.model.edges.ravel(), np.repeat(on_edges, 2))
        shared = math.sqrt(squares @ squares / (squares.sum() + 1e-300)) + 1e-300
        of_m = max(1 - (first.stability or 0), shared)
        of_rest = shared**2 + of_m * min(1, 3 * rms(step.m) / shared)
        if self._kind == PLEFKA:
            of_rest += largest(ladder.model.w)
        return np.array([of_m, of_rest, of_rest, of_rest])

    def _wall_odds(self) -> float:
        """Count walls toward the other branches, and toward the best one's mirror image."""
        m = self.mixture.branches[0].m
        image = max(m @ self._ladder.symmetries.flips, key=lambda image: rms(image - m))
        if largest(image - m) < SAME_SOLUTION:
            return self.mixture.wall_odds
        return max(self.mixture.wall_odds, switching(self._ladder.landscape, m, image).wall_odds)

    @cached_property
    def errors(self) -> Errors:
        """From all sources."""
        factors = FACTORS[self._kind]
        total = self.other_errors
        for errors, factor in zip(self.sources, factors, strict=True):
            total = total.plus(errors.times(factor))
        if not self.is_exact:
            total = passed_on(self._ladder.model, total, self.limit.m)
        if self._kind == PLEFKA:
            return total
        return total._replace(m=total.m * (self._ladder.part_sizes > self._size)[:, None])

    @property
    def doubts(self) -> tuple[str, ...]:
        """Why the expansion is not to be taken on its own word."""
        count = len(self.mixture.branches)
        is_large = Sources(*(errors.size > _NOTICEABLE for errors in self.sources))
        is_torn = self.mixture.switching_chances[0].max() > 0.1
        checks = {
            f"it cannot weigh the {count} branches that it found": is_torn,
            "it is frozen in one of many frustrated states": self._is_glassy,
            "its steps do not shrink": self.rate > _SLOWEST_RATE and is_large.last_step,
            _LONG_LOOPS: is_large.loops,
            "spin waves longer than its clusters are excited": is_large.waves,
            "domain walls are cheap": is_large.walls,
            "a region larger than its clusters may be reversed": self._has_droplets,
        }
        return tuple(doubt for doubt, applies in checks.items() if applies)

    @property
    def response_doubts(self) -> tuple[str, ...]:
        """Why its linear response is not to be trusted. A soft mode amplifies what loops change."""
        stability = np.clip(self.mixture.branches[0].stability or 0, 1e-9, _SLOWEST_RATE)
        changed_share = self.sources.loops.size / stability
        others = tuple(doubt for doubt in self.doubts if doubt != _LONG_LOOPS)
        return (*others, _LONG_LOOPS) if changed_share > _RESPONSE_SLACK / self._size else others
