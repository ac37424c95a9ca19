"""The engine for XXZ couplings in a Z field, where no XY coupling is negative."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from ..._runtime import Array, costs
from ...core import SpinForm, satisfying_signs, value_labels
from .arrays import (
    TICKETS,
    Neighbours,
    Probes,
    Replicas,
    Schedule,
    Vertices,
    WeakEdges,
    XxzArrays,
    event_capacity,
)
from .engine import joined_classes, symmetry_orbits

# On an edge with a lower rate of hops, XX is measured by the ends of loops and not by counting.
_WEAK_RATE = 0.2
_MARGIN = 0.25
_SPINS_BELOW = np.array([[1, 1], [-1, 1], [1, -1], [-1, -1]])
_DIAGONAL_STATES = [0b0000, 0b0101, 0b1010, 0b1111]
_HOP_STATES = [0b0110, 0b1001]


def _vertex_weights(
    exchange: Array, ising: Array, fields: Array, is_frustrated: bool
) -> tuple[Array, Array]:
    """Return the weight of each of the 16 states, and the constant added to the diagonal."""
    diagonal = ising[:, None] * _SPINS_BELOW.prod(axis=1) + fields @ _SPINS_BELOW.T
    field = np.abs(fields).max(axis=1)
    # The second constant spares a loop needless bounces, and the margin keeps it from sticking.
    shift = np.maximum(-diagonal.min(axis=1), exchange + field)
    shift += _MARGIN * (np.maximum(np.abs(ising) - exchange, 0) + field)
    if is_frustrated:
        # Without vertices on unsatisfied bonds, no spin could ever hop round an odd loop.
        shift += _MARGIN * exchange
    weights = np.zeros((len(ising), 16))
    weights[:, _DIAGONAL_STATES] = diagonal + shift[:, None]
    weights[:, _HOP_STATES] = 2 * exchange[:, None]
    return weights, shift


def exit_chances(weights: Array) -> Array:
    """Solve the directed-loop equations with the fewest bounces: [kind, state, entrance, exit]."""
    bits = 1 << np.arange(4)
    after = weights[:, np.arange(16)[:, None, None] ^ bits[:, None] ^ bits]
    own = weights[:, :, None, None]
    flows = np.clip(own + after - after.sum(axis=3, keepdims=True) / 2, 0, np.minimum(own, after))
    # Rounding must not open a way that the exact equations close.
    flows[flows < 1e-12 * own] = 0
    flows[..., range(4), range(4)] = 0
    bounces = own[..., 0] - flows.sum(axis=3)
    flows[..., range(4), range(4)] = np.where(bounces < 1e-12 * own[..., 0], 0, bounces)
    return np.asarray(flows / np.maximum(flows.sum(axis=3, keepdims=True), 1e-300))


def _alias_table(rates: Array) -> tuple[Array, Array]:
    """Return two edges for each slot, and the first one's share of it, by Walker's method."""
    edges = np.flatnonzero(rates)
    shares = (rates[edges] * (len(edges) / rates.sum())).tolist()
    aliases = np.column_stack([edges, edges])
    small = [slot for slot, share in enumerate(shares) if share < 1 - 1e-12]
    large = [slot for slot, share in enumerate(shares) if share >= 1 - 1e-12]
    while small and large:
        slot = small.pop()
        aliases[slot, 1] = edges[large[-1]]
        shares[large[-1]] -= 1 - shares[slot]
        if shares[large[-1]] < 1 - 1e-12:
            small.append(large.pop())
    return aliases.astype(np.uint32), np.minimum(shares, 1)


class XxzEngine:
    """Directed loops, or the loop algorithm where the model is isotropic.

    Attributes:
        thresholds: For directed loops, the summed chances of the exits in `TICKETS`.
        turns: If every loop is fixed, the mask that takes an entrance to its exit, by kind.
    """

    interval = 1

    def __init__(self, form: SpinForm) -> None:
        self.form = form
        n = len(form.longitudinal)
        edges = form.edges
        strengths = form.exchange + np.abs(form.ising)
        totals = np.bincount(edges.ravel(), np.repeat(strengths, 2), n)
        fields = strengths[:, None] * (form.longitudinal / np.maximum(totals, 1e-300))[edges]
        self._fields = fields
        kinds = value_labels(form.exchange, form.ising, *fields.T)
        examples = np.unique(kinds, return_index=True)[1]
        exchange = form.exchange[examples]
        ising = form.ising[examples]
        is_isotropic = np.abs(np.abs(ising) - exchange) <= 1e-10 * exchange
        ising = np.where(is_isotropic, np.sign(ising) * exchange, ising)
        self.ordered_spins = satisfying_signs(edges, form.ising, n)
        self._gauge = self.ordered_spins[edges].prod(axis=1)
        is_frustrated = bool((self._gauge * form.ising < 0).any())
        weights, shifts = _vertex_weights(exchange, ising, fields[examples], is_frustrated)
        diagonal = weights[:, _DIAGONAL_STATES]
        rates = diagonal.max(axis=1)

        self.has_rival_phases = is_frustrated or bool(form.longitudinal.any())
        self._is_invariant = is_isotropic.all() and not self.has_rival_phases
        self.name = "loop algorithm" if self._is_invariant else "directed loops"
        self._is_weak = 2 * form.exchange < _WEAK_RATE
        weak = Neighbours.of(edges, form.exchange, self._is_weak, n)
        is_probing = self._is_weak.any() and not self._is_invariant
        self._weak = WeakEdges(np.unique(weak.qubits), weak) if is_probing else None
        self.thresholds = None if self._is_invariant else _thresholds(exit_chances(weights))
        self.turns = np.where(ising < 0, 1, 3).astype(np.uint8) if self._is_invariant else None

        total_rate = float(rates[kinds].sum())
        self._hop_rate = 2 * float(form.exchange.sum())
        self.arrays = XxzArrays(
            edges.astype(np.uint32),
            form.ising.copy(),
            form.longitudinal.copy(),
            np.where(totals > 0, 0, form.longitudinal),
            Neighbours.of(edges, form.ising, np.full(len(edges), True), n),
            kinds.astype(np.uint32),
            (diagonal / np.maximum(rates, 1e-300)[:, None]).ravel(),
            *_alias_table(rates[kinds]),
            np.where(self._is_weak, 0, 0.5 / np.maximum(form.exchange, 1e-300)),
            total_rate,
            float(shifts[kinds].sum()),
        )
        self.room = event_capacity(self._hop_rate), event_capacity(self._hop_rate) + 1

    @cached_property
    def classes(self) -> Array:
        sites, edges, _ = symmetry_orbits(self.form)
        has_xx = ~(self._is_weak & self._is_invariant)
        has_field = bool(self.form.longitudinal.any())
        return joined_classes((sites, has_field), (edges, True), (edges, has_xx))

    def unseen_events(self, samples: int, spins: Array) -> tuple[Array, float]:
        """A spin changes by 2, and XX by the weight of a hop, a loop or a lasting pair of hops."""
        model = self.arrays
        of_loops = 0 if self._weak is None else len(self._weak.sites) / 2
        of_xx = np.where(self._is_weak, of_loops, model.hop_weights) / samples
        of_exponent = 0.0
        if not self._is_invariant:
            hops, lifetimes = np.stack([self._pairs_of_hops(each) for each in spins], axis=1)
            unseen = np.minimum(hops, lifetimes / samples)
            rates = np.maximum(2 * self.form.exchange, 1e-300)
            of_xx = np.maximum(of_xx, unseen.mean(axis=0) / rates)
            of_exponent = np.minimum(unseen.sum(axis=1), lifetimes.max(axis=1) / samples).mean()
        raw = np.append(np.zeros(len(model.longitudinal) + len(model.edges)), of_xx)
        sizes = np.full(self.classes.max() + 2, 2 / samples)
        np.maximum.at(sizes, self.classes, raw)
        return sizes[:-1], float(of_exponent)

    def _pairs_of_hops(self, spins: Array) -> Array:
        """Return each edge's expected hops among fixed neighbours, and the sweeps that they last.

        Opposite spins are then a two-level system, whose hops lie apart by the inverse of its
        energy. Bouncing loops move a hop only by a random walk in short steps, so where a swap
        costs little, pairs of hops form rarely and last long.
        """
        edges, ising, exchange = self.form.edges, self.form.ising, self.form.exchange
        pulls = ising[:, None] * spins[edges[:, ::-1]] + self._fields

        def of_other_edges(of_ends: Array) -> Array:
            return np.bincount(edges.ravel(), of_ends.ravel())[edges] - of_ends

        fields = of_other_edges(pulls) + self._fields
        energy = np.hypot(fields[:, 0] - fields[:, 1], 2 * exchange) + 1e-300
        hops = (2 * exchange) ** 2 * np.tanh(energy) / energy
        bounces = of_other_edges(np.maximum(np.abs(pulls) - exchange[:, None], 0)).sum(axis=1)
        lifetimes = 1 + (bounces / np.maximum(energy, 1)) ** 2
        return np.where(spins[edges].prod(axis=1) < 0, [hops, lifetimes], 0.0)

    def sweep_seconds(self, factor: float) -> float:
        model = self.arrays
        sizes = len(model.longitudinal), len(model.edges)
        rates = factor * model.total_rate, factor * self._hop_rate
        return costs.loop_sweep_seconds(*sizes, *rates, is_directed=self.turns is None)

    def measurement_seconds(self, factor: float) -> float:
        share = 0.4 if self._is_invariant else float(self._weak is not None)
        return share * self.sweep_seconds(factor)

    @cached_property
    def exponent_weights(self) -> Array:
        form = self.form
        none = 0 * form.ising
        if not self._is_invariant:
            diagonal = np.concatenate([form.longitudinal, form.ising, none])
            flipping = np.concatenate([0 * form.longitudinal, none, 2 * form.exchange])
            return np.array([diagonal, flipping, 0 * diagonal])
        counted = np.where(self._is_weak, 0, 2 * form.exchange)
        diagonal = np.concatenate([form.longitudinal, form.exchange, none])
        flipping = np.concatenate([form.longitudinal, 2 * form.exchange - counted, counted])
        return np.array([diagonal, flipping, flipping - 2 * diagonal])

    def new_vertices(self) -> Vertices:
        """Return scratch space."""
        floats, indices = np.empty, partial(np.empty, dtype=np.uint32)
        n = len(self.form.longitudinal)
        room = event_capacity(self.arrays.total_rate + self._hop_rate) + 2
        return Vertices(
            (np.empty(room, np.int64), indices(room), floats(room)),
            floats(room),
            indices(room),
            indices(room),
            indices(4 * room + n),
            indices(4 * room),
            indices(n),
            indices(n),
            floats(n),
            floats(len(self.form.edges)),
        )

    def advance(
        self,
        probes: Probes,
        replicas: Replicas,
        schedule: Schedule,
        rng: np.random.Generator,
        tallies: Array,
        out: Array,
    ) -> None:
        from .xxz_kernels import advance

        model = self.arrays, self.thresholds, self.turns, self._weak, self.new_vertices()
        advance(*model, probes, replicas, schedule, rng, tallies, out)

    def expectations(self, raw: Array) -> tuple[Array, Array]:
        n = len(self.form.longitudinal)
        z, zz, xx = np.split(raw, [n, n + len(self.form.edges)], axis=1)
        if self._is_invariant:
            xx = np.where(self._is_weak, zz, (zz + 2 * xx) / 3)
            zz = self._gauge * xx
        return z[..., None] * [0, 0, 1], np.stack([xx, xx, zz], axis=-1)[..., None] * np.eye(3)


def _thresholds(chances: Array) -> Array:
    """Sum the chances up. Where no later exit is open, the sum must never be passed."""
    is_last = np.cumsum(chances[..., ::-1], axis=-1)[..., ::-1] <= chances
    return np.ceil(TICKETS * np.where(is_last, 1, chances.cumsum(axis=-1))).astype(np.int64).ravel()
