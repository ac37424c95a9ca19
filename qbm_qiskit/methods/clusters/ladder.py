"""Expansions of rising size on one model. The steps between them tell how far each is off."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice, pairwise
from typing import Any

import numpy as np

from ..._runtime import (
    Array,
    ConvergenceError,
    TooLargeError,
    cluster_listing_seconds,
    cluster_seconds,
    duration,
    require_memory,
)
from ...core import (
    QBM,
    Estimate,
    ProductState,
    Symmetries,
    connected_parts,
    coupled_edges,
    product_correlations,
)
from ..meanfield import LOWEST_ENTROPY, MeanField, Plefka, mean_field_landscape, search
from .branches import Mixture, are_equivalent, mix
from .enumeration import ClusterFamily
from .errors import Errors, accelerated, branch_errors, distance, loop_errors, truncation_errors
from .expansions import Branch, Resummation, linked, mean_field_messages
from .states import ClusterBatch

RESUMMED, LINKED, PLEFKA = "clusters", "linked-clusters", "plefka"
MAX_SIZE = 12
_NEWTON_STEPS = 6
_NEGLIGIBLE_WEIGHT = 1e-9
_ROUNDING = 1e-9


class Ladder:
    """Solves and remembers each kind of expansion at each size, on every branch that matters.

    Args:
        model: What to solve.
        mean_field: Options for the mean-field solutions that the expansions start from.
        tolerance: For the clusters' agreement on m.
        max_iterations: Newton steps for one solution.

    Attributes:
        spent: The predicted seconds of the work done so far.
        allowance: Newton's method gives up early once that passes this.
    """

    def __init__(
        self, model: QBM, mean_field: MeanField, tolerance: float = 1e-9, max_iterations: int = 100
    ) -> None:
        self.model, self._options, self._newton = model, mean_field, (tolerance, max_iterations)
        self._family = ClusterFamily(coupled_edges(model), model.num_qubits)
        labels = connected_parts(model)
        self._part_sizes = np.bincount(labels)[labels]
        self.largest_part = int(self._part_sizes.max())
        self._rungs: dict[tuple[str, int], Mixture | ConvergenceError] = {}
        self._batches: tuple[int, list[ClusterBatch]] = (0, [])
        self._counts: list[float] = []
        self.spent, self.allowance = 0.0, np.inf

    def counts(self, size: int) -> list[float]:
        """Estimate the number of clusters of each size up to this one."""
        if len(self._counts) < size:
            self._counts = self._family.counts(size)
        return self._counts[:size]

    def cost(self, kind: str, size: int) -> float:
        """Predict the seconds for this one size, on one branch."""
        counts = self.counts(size := min(size, self.largest_part))
        once = sum(count * cluster_seconds(k) for k, count in enumerate(counts, 1))
        listing = cluster_listing_seconds(counts[-1], size)
        return float(listing + (once + 2e-3) * (1 if kind == LINKED else 2 * _NEWTON_STEPS))

    def total_cost(self, kind: str, size: int, from_size: int = 2) -> float:
        """Predict the seconds for all sizes up to this one, which its error needs."""
        size = min(size, self.largest_part)
        if size > MAX_SIZE:
            raise TooLargeError(f"a cluster holds at most {MAX_SIZE} qubits; use Exact or Auto")
        return sum(self.cost(kind, k) for k in range(size, from_size - 1, -1))

    def require_affordable(self, kind: str, size: int, budget: float, from_size: int = 2) -> None:
        """Refuse, with the number of clusters, a job over the budget or the memory."""
        seconds = self.total_cost(kind, size, from_size)
        counts = self.counts(size := min(size, self.largest_part))
        job = f"the graph has about {sum(counts):.3g} clusters of up to {size} qubits"
        advice = "use a smaller size, or Auto"
        if seconds > budget:
            raise TooLargeError(
                f"{job}, which would take about {duration(seconds)}, over the budget of "
                f"{duration(budget)}; {advice}"
            )
        per_pair = 120 if kind == LINKED else 500
        memory = sum(count * (100 + per_pair * k * k) for k, count in enumerate(counts, 1))
        require_memory(
            memory + 16.0 * 4**size * (12 if kind == LINKED else 18 * size), job + ", which", advice
        )

    def _start(self) -> Mixture:
        model, options = self.model, self._options
        self._landscape, self.symmetries = mean_field_landscape(model), Symmetries(model)
        if options.initial is None:
            solutions = search.distinct_solutions(
                self._landscape, options.starts, options.seed, 1e-11, options.max_iterations
            )
        else:
            solutions = iter([options.fixed_point(model)[1]])
        most = 6 if model.num_qubits <= 64 else 3
        distinct: list[Branch] = []
        for solution in islice(solutions, 2 * most):
            m = solution.point.state.m
            branch = Branch(
                m,
                product_correlations(m, model.edges),
                solution.point.value,
                mean_field_messages(model, m),
                solution.stability,
            )
            if not any(are_equivalent(self.symmetries, branch, kept) for kept in distinct):
                distinct.append(branch)
        return self._mix(distinct[:most])

    def _mix(self, branches: list[Branch]) -> Mixture:
        return mix(self._landscape, self.symmetries, branches)

    def _clusters(self, size: int) -> list[ClusterBatch]:
        if self._batches[0] != size:
            self._batches = size, [ClusterBatch(self.model, c) for c in self._family.weighted(size)]
        return self._batches[1]

    def _starts_for(self, kind: str, size: int) -> list[Branch]:
        """Return the branches that still matter one size below."""
        below = next(
            r for k in range(size - 1, 0, -1) if isinstance(r := self._attempt(kind, k), Mixture)
        )
        # The first correction can reorder mean field's branches, so it keeps them all.
        sure = below is not self._rungs[LINKED, 1]
        return [
            branch
            for branch, weight, doubt in zip(
                below.branches, below.weights, below.doubts, strict=True
            )
            if not sure or weight > _NEGLIGIBLE_WEIGHT**2 or doubt.max() > _NEGLIGIBLE_WEIGHT
        ]

    def _solve(self, kind: str, size: int) -> Mixture:
        if size == self.largest_part and kind != PLEFKA:
            # Each part is one cluster, with no neighbours and nothing to agree on.
            return self._mix(
                [linked(self._clusters(size), self.rung(LINKED, 1).branches[0].messages)]
            )
        starts = self._starts_for(kind, size)
        if kind == LINKED:
            self.spent += len(starts) * self.cost(kind, size)
            return self._mix([linked(self._clusters(size), start.messages) for start in starts])
        solver = None if kind == PLEFKA else Resummation(self._clusters(size))
        found: list[Branch] = []
        failures = []
        for number, start in enumerate([*starts, self._free_spins()]):
            # Mean field may have ordered wrongly, so the bare fields are the last resort.
            if found and number == len(starts):
                break
            try:
                branch = (
                    self._plefka(start) if solver is None else self._resummed(solver, start, size)
                )
                found.append(self._trusted(branch))
            except ConvergenceError as error:
                failures.append(error)
        if not found:
            raise failures[0]
        return self._mix(found)

    def _resummed(self, solver: Resummation, start: Branch, size: int) -> Branch:
        (tolerance, most), step, before = (
            self._newton,
            self.cost(RESUMMED, size) / _NEWTON_STEPS,
            solver.steps,
        )
        affordable = max((self.allowance - self.spent) / step, 2 * _NEWTON_STEPS)
        try:
            return solver.solve(start.messages, tolerance, int(min(most, affordable)))
        finally:
            self.spent += (solver.steps - before) * step

    def _plefka(self, start: Branch) -> Branch:
        estimate = Plefka(initial=start.m, tolerance=1e-7).solve(self.model)
        if estimate.correlations is None or estimate.log_partition is None:
            raise ConvergenceError(estimate.notes[0], estimate.magnetization)
        return Branch(
            estimate.magnetization,
            estimate.correlations,
            estimate.log_partition - self.model.offset,
            start.messages,
            estimate.details["stability"],
        )

    def _entropy(self, branch: Branch) -> float:
        model = self.model
        return float(
            branch.log_partition
            - np.vdot(model.h, branch.m)
            - np.vdot(model.w, branch.correlations)
        )

    def _trusted(self, branch: Branch) -> Branch:
        if self._entropy(branch) < LOWEST_ENTROPY * len(branch.m):
            raise ConvergenceError(
                "too cold for Clusters: its solution has a negative entropy; use LinkedClusters",
                branch.m,
            )
        return branch

    def _attempt(self, kind: str, size: int) -> Mixture | ConvergenceError:
        """Size 1 of every kind stands for mean field."""
        key = (LINKED, 1) if size == 1 else (kind, size)
        if key not in self._rungs:
            try:
                self._rungs[key] = self._start() if size == 1 else self._solve(kind, size)
            except ConvergenceError as error:
                if size == 1:
                    raise
                self._rungs[key] = error
        return self._rungs[key]

    def rung(self, kind: str, size: int) -> Mixture:
        """Return one expansion at one size, or raise the reason why it has no solution."""
        if isinstance(found := self._attempt(kind, min(size, self.largest_part)), ConvergenceError):
            raise found
        return found

    def _limit(self, kind: str, size: int, mixture: Mixture) -> tuple[Branch, Errors]:
        """Return the best guess of the thermal average from the sizes so far, and its errors."""
        model, average = self.model, mixture.average
        if (size >= self.largest_part and kind != PLEFKA) or self.largest_part == 1:
            return average, distance(model, average, average)
        lower = [self._attempt(kind, k) for k in range(size - 1, 0, -1)]
        values = [average, *islice((r.average for r in lower if isinstance(r, Mixture)), 2)]
        steps = [distance(model, *pair) for pair in pairwise(values)]
        errors, girth = loop_errors(model, mixture.branches[0], size)
        errors = errors.plus(truncation_errors(steps, geometric=kind == RESUMMED))
        errors = errors.plus(branch_errors(model, self.symmetries, mixture))
        unsolved = (self._part_sizes > size)[:, None] | (kind == PLEFKA)
        # The step at which a lattice's first loops come in is no part of a geometric series.
        regular = size >= 4 and (girth == 3 or girth not in (size - 1, size)) and unsolved.all()
        if regular and all(isinstance(rung, Mixture) for rung in lower[:2]):
            average = accelerated(*values)
        return average, errors._replace(m=errors.m * unsolved)

    def estimate(self, kind: str, size: int, *, averaged: bool) -> Estimate:
        """Return the thermal average, or else the best branch with an error that reaches to it."""
        model = self.model
        # No smaller size exists to measure size 1 against, so the pair correction does.
        basis = (LINKED, 2) if size == 1 else (kind, size)
        mixture = self.rung(*basis)
        limit, errors = self._limit(*basis, mixture)
        shown = limit if averaged else mixture.branches[0]
        if size == 1:
            shown = self.rung(LINKED, 1).branches[0] if kind == LINKED else self._free_spins()
        # The truncation error already covers what the acceleration moved.
        errors = errors.plus(distance(model, shown, limit if averaged else mixture.average))
        m, correlations = np.clip(shown.m, -1, 1), np.clip(shown.correlations, -1, 1)
        details: dict[str, Any] = {
            "size": min(size, self.largest_part),
            "branches": [
                {
                    "magnetization": b.m,
                    "log_partition": model.offset + b.log_partition,
                    "weight": float(weight),
                }
                for b, weight in zip(mixture.branches, mixture.weights, strict=True)
            ],
        }
        count = len(mixture.branches)
        is_torn = count > 1 and mixture.doubts[0].max() > 0.1
        if shown.stability is not None:
            details["stability"] = shown.stability
        return Estimate(
            m,
            correlations=correlations,
            edges=model.edges,
            log_partition=model.offset + shown.log_partition,
            energy=model.energy(m, correlations),
            entropy=max(0.0, self._entropy(shown._replace(m=m, correlations=correlations))),
            error=np.minimum(errors.m, 1 + np.abs(m)) + _ROUNDING,
            other_errors={
                "correlations": np.minimum(errors.correlations, 2) + _ROUNDING,
                "log_partition": float(errors.log_partition),
                "energy": float(errors.mean_exponent / (model.beta or 1)),
                "entropy": float(errors.log_partition + errors.mean_exponent),
            },
            is_truncated=size < self.largest_part or kind == PLEFKA,
            notes=(f"it cannot weigh the {count} branches that it found",) if is_torn else (),
            details=details,
        )

    def _free_spins(self) -> Branch:
        free = ProductState(self.model.h)
        psi = float(free.entropies.sum() + np.vdot(free.b, free.m))
        return Branch(
            free.m,
            product_correlations(free.m, self.model.edges),
            psi,
            np.zeros((len(self.model.edges), 2, 3)),
        )

    def responder(self, size: int) -> tuple[Array, Callable[[Array], Array]]:
        """Return m on the best resummed branch, and the map from small fields to changes of m."""
        size = min(size, self.largest_part)
        start = self.rung(RESUMMED, size).branches[0].messages
        solver = Resummation(self._clusters(size))
        return solver.solve(start, *self._newton).m, solver.respond
