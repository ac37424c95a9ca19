"""The `Auto` method."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from .._runtime import Array, ConvergenceError, TooLargeError, checks, progress
from ..core import QBM, BuiltInMethod, Estimate, connected_parts, join, piece, rms
from .clusters import LINKED, MAX_SIZE, PLEFKA, RESUMMED, Ladder
from .exact import MAX_QUBITS, Exact
from .meanfield import MeanField
from .typicality import Typicality

_ALWAYS_EXACT = 5
_MOST_GROUPS = 8
_SMALLEST_TRUSTED_SIZE = 4


@dataclass(frozen=True, kw_only=True)
class Auto(BuiltInMethod):
    """The best method that fits the budget, chosen for each connected part.

    A part is solved exactly where that is affordable. Otherwise cluster expansions of rising size
    are tried, and the one with the smallest estimated error is averaged over its branches and the
    model's symmetries. Typicality takes over where it can do better.
    `details["chosen"]` says which.

    Attributes:
        tolerance: Clusters stop growing once every estimated error is below this.
        budget: The predicted seconds to spend.
        max_error: An estimated RMS error above this raises `ConvergenceError`.
        exact: False keeps to the expansions even where the true values are in reach.
        max_size: The most qubits in a cluster.
        seed: Seeds every random choice.
    """

    tolerance: float = 1e-4
    budget: float = 60.0
    max_error: float = 0.2
    exact: bool = True
    max_size: int = 8
    seed: int | None = 0

    def __post_init__(self) -> None:
        for name in ("tolerance", "budget", "max_error"):
            checks.positive(name, getattr(self, name))
        checks.integer("max_size", self.max_size, 2)
        checks.seed(self.seed)

    @property
    def name(self) -> str:
        return "auto"

    def _solve(self, model: QBM) -> Estimate:
        labels = connected_parts(model)
        sizes = np.bincount(labels)
        exact, budget = self._exact_parts(model, labels, sizes)
        if exact.all():
            estimate = Exact(budget=np.inf).solve(model)
            return replace(estimate, details={**estimate.details, "chosen": "exact"})
        if len(sizes) == 1:
            return self._approximate(model, budget)

        pieces = []
        if exact.any():
            part, inside = piece(model, exact[labels])
            pieces.append((exact[labels], inside, Exact(budget=np.inf).solve(part)))
        for label in progress(np.flatnonzero(~exact), "parts"):
            part, inside = piece(model, labels == label)
            share = budget * sizes[label] / sizes[~exact].sum()
            pieces.append((labels == label, inside, self._approximate(part, share)))
        parts = [
            {"qubits": np.flatnonzero(keep), "chosen": "exact", **e.details}
            for keep, _, e in pieces
        ]
        chosen = ", ".join(dict.fromkeys(str(part["chosen"]) for part in parts))
        return join(model, pieces, {"chosen": chosen, "parts": parts})

    def _exact_parts(self, model: QBM, labels: Array, sizes: Array) -> tuple[Array, float]:
        """Mark the parts to solve exactly, smallest first, and return the budget that is left."""
        exact, left = sizes <= (_ALWAYS_EXACT if self.exact else 1), self.budget
        for size in np.unique(sizes[~exact & (sizes <= MAX_QUBITS)]) if self.exact else ():
            parts = np.flatnonzero(sizes == size)
            # Cutting out a part takes a pass over the model, so many go together.
            for group in np.array_split(parts, min(len(parts), _MOST_GROUPS)):
                with suppress(TooLargeError):
                    if (seconds := Exact().cost(piece(model, np.isin(labels, group))[0])) <= left:
                        exact[group], left = True, left - seconds
        return exact, max(left, self.budget / 2)

    def _approximate(self, model: QBM, budget: float) -> Estimate:
        sampler = Typicality(self.tolerance, self.seed, budget=0.75 * budget)
        try:
            vectors = sampler.affordable_vectors(model) if self.exact else 0
        except TooLargeError:
            vectors = 0
        candidates, noise = [], 0.0
        try:
            ladder = Ladder(model, MeanField(seed=self.seed))
            candidates.append(self._best_expansion(ladder, budget / 4 if vectors else budget))
            # A vector's noise is about the root of the purity, and low states take the worst of it.
            noise = 0.5 * min(math.exp(-0.35 * (candidates[0].entropy or 0)), 0.1)
        except ConvergenceError:
            if not vectors:
                raise
        to_beat = min(map(_size, candidates), default=math.inf)
        if vectors and to_beat > max(self.tolerance / 3, noise / math.sqrt(vectors)):
            sampled = sampler.solve(model)
            candidates.append(replace(sampled, details={**sampled.details, "chosen": sampler.name}))
        best = min(candidates, key=_size)
        if (error := _size(best)) > self.max_error:
            branches = len(best.details.get("branches", ()))
            cause = (
                f"it cannot weigh the {branches} branches that it found"
                if branches > 1
                else "the expansions have not settled"
            )
            raise ConvergenceError(
                f"the best estimate ({best.details['chosen']}) may be off by {error:.2g} RMS, "
                f"because {cause}; "
                "raise `max_error` to get it anyway, or see mean_field_solutions",
                best.magnetization,
            )
        return best

    def _best_expansion(self, ladder: Ladder, budget: float) -> Estimate:
        latest: dict[str, Estimate] = {}
        kinds, ladder.allowance = [RESUMMED, LINKED], budget
        for size in range(2, min(self.max_size, ladder.largest_part, MAX_SIZE) + 1):
            # The linked one is cheap, so it goes first and is sure of its turn.
            for kind in kinds[::-1]:
                branches = len(latest[kind].details["branches"]) if kind in latest else 1
                try:
                    ladder.require_affordable(
                        kind, size, (budget - ladder.spent) / branches, from_size=size
                    )
                    estimate = ladder.estimate(kind, size, averaged=True)
                except (ConvergenceError, TooLargeError) as error:
                    # Odd sizes often fail where the next even one succeeds.
                    if isinstance(error, TooLargeError) or (size > 2 and size % 2 == 0):
                        kinds.remove(kind)
                    continue
                details = {**estimate.details, "chosen": f"{kind}({size})"}
                latest[kind] = replace(estimate, details=details)
            if size >= _SMALLEST_TRUSTED_SIZE and latest:
                leader = min(latest.values(), key=_size)
                if leader.error is not None and leader.error.max() <= self.tolerance:
                    break
                if _size(leader) > 2 * self.max_error and len(leader.details["branches"]) > 1:
                    break  # No cluster is large enough to hold a domain wall.
                kinds = [
                    k for k in kinds if k not in latest or _size(latest[k]) < 4 * _size(leader)
                ]
        if not latest:
            estimate = ladder.estimate(PLEFKA, 2, averaged=True)
            return replace(estimate, details={**estimate.details, "chosen": "plefka2"})
        # A small size that claims less than a larger one has only seen less.
        return min(latest.values(), key=_size)


def _size(estimate: Estimate) -> float:
    """Rank by the error of m. The correlations decide where symmetry makes that vanish."""
    assert estimate.error is not None
    return max(rms(estimate.error), 0.05 * rms(estimate.other_errors["correlations"]))
