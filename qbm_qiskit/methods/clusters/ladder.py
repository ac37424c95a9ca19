"""Expansions of rising size on one model, each on every branch that matters."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import compress, islice

import numpy as np

from ..._runtime import Array, ConvergenceError, TooLargeError, costs, duration, require_memory
from ...core import (
    QBM,
    ProductState,
    Symmetries,
    connected_parts,
    coupled_edges,
    coupling_strength,
    low_product_states,
    product_correlations,
)
from ..meanfield import (
    LOWEST_ENTROPY,
    Landscape,
    MeanField,
    Solution,
    mean_field_landscape,
    search,
    settle,
)
from .branches import Mixture, are_equivalent, mix
from .enumeration import ClusterFamily
from .expansions import Branch, Resummation, entropy_of, linked, mean_field_messages
from .states import ClusterBatch

RESUMMED, LINKED = "clusters", "linked-clusters"
MAX_SIZE = 12
_NEWTON_STEPS = 6
_GRACE = 1.2
_NEGLIGIBLE_WEIGHT = 1e-18
_ROUGH_TOLERANCE = 1e-6
# A start takes about this many steps, to be climbed and then settled.
_STEPS_PER_START = 200


class Ladder:
    """Solves and remembers each kind of expansion at each size, on every branch that matters.

    Args:
        model: What to solve.
        mean_field: Options for the mean-field solutions that the expansions start from.
        tolerance: For the clusters' agreement on m.
        max_iterations: Newton steps for one solution.

    Attributes:
        part_sizes: The size of each qubit's connected part.
        spent: The predicted seconds of the work done so far.
        allowance: Newton's method gives up once that is well past this.
    """

    def __init__(
        self, model: QBM, mean_field: MeanField, tolerance: float = 1e-9, max_iterations: int = 100
    ) -> None:
        self.model = model
        self._options = mean_field
        self._tolerance = tolerance
        self._max_iterations = max_iterations
        self._family = ClusterFamily(coupled_edges(model), model.num_qubits)
        labels = connected_parts(model)
        self.part_sizes = np.bincount(labels)[labels]
        self.largest_part = int(self.part_sizes.max())
        self._rungs: dict[tuple[str, int], Mixture | ConvergenceError] = {}
        self._batches: tuple[int, list[ClusterBatch]] = (0, [])
        self._counts: list[float] = []
        self.spent = 0.0
        self.allowance = np.inf

    @cached_property
    def landscape(self) -> Landscape:
        """Mean field's."""
        return mean_field_landscape(self.model)

    @cached_property
    def symmetries(self) -> Symmetries:
        """The model's."""
        return Symmetries(self.model)

    def counts(self, size: int) -> list[float]:
        """Estimate the number of clusters of each size up to this one."""
        if len(self._counts) < size:
            self._counts = self._family.counts(size)
        return self._counts[:size]

    def cost(self, kind: str, size: int) -> float:
        """Predict the seconds for this one size, on one branch."""
        counts = self.counts(size := min(size, self.largest_part))
        each = costs.cluster_seconds if kind == LINKED else costs.cluster_response_seconds
        once = 3e-3 + sum(count * each(k) for k, count in enumerate(counts, 1))
        listing = costs.cluster_listing_seconds(counts[-1], size)
        return float(listing + once * (1 if kind == LINKED else _NEWTON_STEPS))

    def total_cost(self, kind: str, size: int, from_size: int = 2) -> float:
        """Predict the seconds for all sizes up to this one, which its error needs."""
        size = min(size, self.largest_part)
        if size > MAX_SIZE:
            raise TooLargeError(
                f"a cluster holds at most {MAX_SIZE} qubits", advice="use Exact or Auto"
            )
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
                f"{duration(budget)}",
                advice=advice,
            )
        per_pair = 120 if kind == LINKED else 500
        memory = sum(count * (100 + per_pair * k * k) for k, count in enumerate(counts, 1))
        require_memory(
            memory + 16.0 * 4**size * (12 if kind == LINKED else 18 * size), job + ", which", advice
        )

    def _mean_field_solutions(self) -> Iterator[Solution]:
        """Yield the stable solutions, from as many starts and steps as half the allowance buys."""
        options = self._options
        if options.initial is not None:
            yield options.fixed_point(self.model)[1]
            return
        only = search.only_solution(self.landscape, options.tolerance, options.max_iterations)
        if only is not None:
            yield only
            return
        step = costs.climbing_step_seconds(len(self.model.layout))
        steps = self.allowance / 2 / step
        usual = search.default_starts(self.model)
        starts = options.starts or int(np.clip(steps / (2 * _STEPS_PER_START), 3, usual))
        most = int(np.clip(steps / starts, _STEPS_PER_START, options.max_iterations))
        self.spent += min(starts * _STEPS_PER_START, steps) * step
        # Only strong couplings can hide a narrow minimum from those starts.
        is_strong = coupling_strength(self.model) > 1
        narrow = low_product_states(self.model)[:2] if is_strong else ()
        for rough in search.distinct_solutions(
            self.landscape, starts, options.seed, _ROUGH_TOLERANCE, most, narrow
        ):
            # Along a nearly flat valley, the last digits never settle and do not matter.
            try:
                yield settle(
                    self.landscape, rough.point.state.b, options.tolerance, _STEPS_PER_START // 2
                )
            except ConvergenceError:
                yield rough

    def _start(self) -> Mixture:
        model = self.model
        most = 6 if model.num_qubits <= 64 else 3
        distinct: list[Branch] = []
        for solution in islice(self._mean_field_solutions(), 2 * most):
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
            if len(distinct) == most:
                break
        return mix(self.symmetries, distinct)

    def _clusters(self, size: int) -> list[ClusterBatch]:
        if self._batches[0] != size:
            self._batches = size, [ClusterBatch(self.model, c) for c in self._family.weighted(size)]
        return self._batches[1]

    def _starts_for(self, kind: str, size: int) -> list[Branch]:
        """Return the branches that still matter one size below."""
        below = next(
            r for k in range(size - 1, 0, -1) if isinstance(r := self.attempt(kind, k), Mixture)
        )
        # The first correction can reorder mean field's branches, so it keeps them all.
        least = 0 if below is self._rungs[LINKED, 1] else _NEGLIGIBLE_WEIGHT
        return list(compress(below.branches, below.weights >= least))

    def branch_count(self, kind: str, size: int) -> int:
        """Return how many branches this size would follow."""
        return 1 if size == self.largest_part else len(self._starts_for(kind, size))

    def _solve(self, kind: str, size: int) -> Mixture:
        if size == self.largest_part:
            # Each part is one cluster, with no neighbours and nothing to agree on.
            return mix(
                self.symmetries,
                [linked(self._clusters(size), self.rung(LINKED, 1).branches[0].messages)],
            )
        starts = self._starts_for(kind, size)
        if kind == LINKED:
            self.spent += len(starts) * self.cost(kind, size)
            clusters = self._clusters(size)
            return mix(
                self.symmetries,
                [
                    linked(clusters, each.messages)._replace(stability=each.stability)
                    for each in starts
                ],
            )
        return self._resummed(size, starts)

    def _resummed(self, size: int, starts: list[Branch]) -> Mixture:
        """Iterate from each start, and mix the solutions that can be trusted."""
        solver = Resummation(self._clusters(size), partial(self._charge_step, size))
        found: list[Branch] = []
        failures = []
        for number, start in enumerate([*starts, self.free_spins()]):
            # Mean field may have ordered wrongly, so the bare fields are the last resort.
            if found and number == len(starts):
                break
            try:
                branch = solver.solve(start.messages, self._tolerance, self._max_iterations)
                found.append(self._trusted(branch))
            except ConvergenceError as error:
                failures.append(error)
        if not found:
            raise failures[0]
        return mix(self.symmetries, found)

    def _charge_step(self, size: int, products: int) -> None:
        """Count one of Newton's steps, and give this size up if it is well past the allowance."""
        self.spent += self.cost(RESUMMED, size) / _NEWTON_STEPS
        self.spent += products * costs.block_product_seconds(
            self.model.num_qubits, len(self.model.edges) * size
        )
        if self.spent > _GRACE * self.allowance:
            raise TooLargeError(f"clusters of {size} do not come to agree within the budget")

    def _trusted(self, branch: Branch) -> Branch:
        if entropy_of(self.model, branch) < LOWEST_ENTROPY * len(branch.m):
            raise ConvergenceError(
                "too cold for Clusters: its solution has a negative entropy",
                branch.m,
                advice="use LinkedClusters",
            )
        return branch

    def attempt(self, kind: str, size: int) -> Mixture | ConvergenceError:
        """Return one expansion at one size, or why it has no solution. Size 1 is mean field."""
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
        if isinstance(found := self.attempt(kind, min(size, self.largest_part)), ConvergenceError):
            raise found
        return found

    def free_spins(self) -> Branch:
        """Return the state in the bare fields."""
        free = ProductState(self.model.h)
        psi = float(free.entropies.sum() + np.vdot(free.b, free.m))
        edges = self.model.edges
        return Branch(
            free.m, product_correlations(free.m, edges), psi, np.zeros((len(edges), 2, 3))
        )

    def responder(self, size: int) -> tuple[Array, Callable[[Array], Array]]:
        """Return m on the best resummed branch, and the map from small fields to changes of m."""
        size = min(size, self.largest_part)
        start = self.rung(RESUMMED, size).branches[0].messages
        solver = Resummation(self._clusters(size))
        return solver.solve(start, self._tolerance, self._max_iterations).m, solver.respond
