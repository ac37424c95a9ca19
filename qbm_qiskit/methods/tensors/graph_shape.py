"""Cooling a network that is shaped like the model's graph, gate by gate.

Each gate takes X to g X g, and is truncated by the simple update. The gates follow the fourth-order
splitting S6 of Blanes and Moan (2002), doi:10.1016/S0377-0427(01)00492-7.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress, groupby

import numpy as np

from ..._runtime import Array, TooLargeError, costs, progress, single_threaded_blas
from ...core import (
    QBM,
    Request,
    coupled_edges,
    edge_layers,
    is_forest,
    local_scale,
    parts_with_loops,
    spanning_forest,
)
from .basis import PAULI_BASIS
from .cooling import ROUGH, Cooled, Level, separate_fields
from .loops import Loops
from .messages import Correction
from .network import Edge, Network
from .ordering import message_count, narrow_order, request_messages
from .topology import neighbour_lists
from .truncation import GRAM_CUTOFF
from .updates import Loss, apply_layer, regauge_layer

_HALF_STAGES = (
    0.0792036964311957,
    0.1303114101821663,
    0.22286149586760773,
    -0.36671326904742574,
    0.32464818868970624,
    0.10968847787674973,
)
_STAGES = _HALF_STAGES + _HALF_STAGES[::-1]
_PAIR_BASIS = np.einsum("pab,qcd->pqacbd", *[PAULI_BASIS.matrices] * 2).reshape(16, 4, 4)
_STEP_FACTOR = 20.0
_CUTOFF_FACTOR = 0.07
_ERROR_PER_TRUNCATION = 0.1
_LARGEST_CUTOFF = 1e-4
_SMALLEST_CUTOFF = 1e-9
# The boundaries hold in any gauge, so its error counts only in the modes that they lack.
_GAUGE_SHARE = 0.05
_MOST_GAUGE_SWEEPS = 20
_MOST_DEGREE = 8
# One short gate on a bond of this size in K leaves a second weight well above any cutoff.
_STRONG_BOND = 0.3
_SHORTEST_GOOD_LOOP = 8
_SHORTEST_GOOD_RING = 12
_NOTICEABLE_ERROR = 3e-4
_BOND_GROWTH = 1.4


class GraphShape:
    """The plan for cooling on the graph of a two-local model's couplings."""

    name = "graph"
    least_bond = 2

    def __init__(self, model: QBM, is_scan: bool = False) -> None:
        n = model.num_qubits
        self._is_coupled = model.w.any(axis=(1, 2))
        self._ends = ends = coupled_edges(model)
        self._degrees = np.bincount(ends.ravel(), minlength=n)
        self.has_loops = not is_forest(ends, n)
        if self.has_loops and self._degrees.max() > _MOST_DEGREE:
            raise TooLargeError(
                f"the graph is too dense for a network of its own shape: one qubit has "
                f"{self._degrees.max()} couplings, and the limit is {_MOST_DEGREE}"
            )
        self._edges: list[Edge] = [(i, j) for i, j in ends.tolist()]
        self.neighbours = neighbour_lists(ends, n)
        self._most_early_field = 0 if is_scan else np.inf
        self._scale = local_scale(separate_fields(model, self._most_early_field)[1])
        narrow = narrow_order(ends, n)
        self.positions = np.argsort(narrow)
        far_pairs = model.layout.strings.select(3 * n + np.flatnonzero(~self._is_coupled.repeat(9)))
        self._own_messages = 6 * len(ends) + message_count(far_pairs, self.positions)
        # From a root in the middle, a sweep has several bonds to update at once.
        order, parents = spanning_forest(ends, -np.abs(self.positions - n / 2))
        self.loops = Loops(ends, narrow) if self.has_loops else None
        depths = np.argsort(order)[ends].max(axis=1)
        outward = _waves([self._edges[edge] for edge in np.argsort(depths)], n)
        self._sweep = outward[::-1] + outward
        self._layers = edge_layers(ends, n)
        self._layer_edges = [[self._edges[edge] for edge in layer] for layer in self._layers]
        self._full_ranks = self._largest_ranks(order, parents)
        self._is_chain = is_chain = self._degrees.max() <= 2
        # A ring makes a narrow chain, so it has to be longer for this shape to do better.
        good_loop = _SHORTEST_GOOD_RING if is_chain else _SHORTEST_GOOD_LOOP
        self._girth: float = math.inf if self.loops is None else self.loops.girth
        if is_chain and self.loops is not None:
            self._girth = _shortest_ring(ends, n)
        is_wound = is_chain and self._winding_error(1) > _NOTICEABLE_ERROR
        self.has_short_loops = self._girth < good_loop or is_wound
        self._strong = self._strong_edges(model) if self.has_short_loops and not is_chain else []
        self.pace = min(4 / self._degrees.max(), 1) if self.has_loops else 1.0
        self.first_bond = 10 if is_chain else max(round(5**self.pace), 3)
        self.likely_bond = (
            24 if is_chain else round((9 if self.has_short_loops else 12) ** self.pace)
        )
        self.first_modes = 30 if is_chain else self.first_bond

    def _strong_edges(self, model: QBM) -> list[Edge]:
        """List the bonds that only loops could freeze, and no field of a qubit's own."""
        strengths = np.linalg.norm(model.w[self._is_coupled], axis=(1, 2))
        pulls = np.bincount(self._ends.ravel(), strengths.repeat(2), model.num_qubits)
        is_pinned = np.linalg.norm(model.h, axis=1) > pulls
        return list(
            compress(self._edges, (strengths >= _STRONG_BOND) & ~is_pinned[self._ends].any(axis=1))
        )

    def _winding_error(self, stop: float) -> float:
        """Return what the truncation may miss once an excitation has time to go round a loop.

        No single bond shows that weight, at any bond dimension. It is the finite-size effect of a
        cold ring, which goes as the inverse square of its length. On a lattice of short loops,
        the slope of psi shows the loss instead.
        """
        if self._girth < _SHORTEST_GOOD_LOOP and not self._is_chain:
            return 0.0
        return float(np.clip(stop * self._scale / self._girth - 1, 0, 1) / self._girth**2)

    def _largest_ranks(self, order: Array, parents: Array) -> Array:
        """Bound each bond of a tree by the space of the qubits below it."""
        below = np.ones(len(order))
        for site in order[::-1].tolist():
            below[parents[site]] += below[site] * (parents[site] >= 0)
        sizes = below[self._ends].min(axis=1)
        is_leaf = self._degrees[self._ends].min(axis=1) == 1
        return np.asarray(
            4.0 ** np.minimum(np.where(is_leaf, 1, 9) if self.has_loops else sizes, 9)
        )

    def _steps(self, level: Level) -> Array:
        """Return the number of time steps up to each stop from the one before."""
        step = _STEP_FACTOR * level.precision**0.25
        counts = np.ceil(self._scale * np.diff(level.stops, prepend=0) / step).astype(int)
        return np.asarray(np.maximum(counts, level.least_steps if len(counts) == 1 else 1))

    def _sizes(self, level: Level, before: Network | None) -> tuple[Array, Array]:
        """Predict each bond's dimension, and the product of each qubit's."""
        bonds = np.minimum(self._full_ranks, level.bond)
        if before is not None:
            weights = [before.weights[edge] for edge in self._edges]
            used = np.array([len(each) for each in weights])
            # A bond that was cut off well above the precision fills whatever it is allowed.
            is_cut = np.array([each[-1] for each in weights]) > level.precision
            is_full = is_cut & (used == used.max(initial=3))
            likely = np.where(used > 2, _BOND_GROWTH * used + 1, used)
            bonds = np.where(is_full, bonds, np.minimum(bonds, likely))
        logs = np.bincount(self._ends.ravel(), np.repeat(np.log(bonds), 2), len(self._degrees))
        return bonds, np.exp(np.minimum(logs, 100))

    def seconds(self, level: Level, before: Network | None = None) -> float:
        """Predict the cooling, and finding the modes for the loops."""
        bonds, products = self._sizes(level, before)
        sweep = costs.gate_sweep_seconds(
            bonds, products[self._ends] / bonds[:, None], len(self._layers)
        )
        per_step = len(_STAGES) * (1 - 1 / max(len(self._layers), 2)) + 1
        per_stop = 4 * sweep + 2 * costs.gauge_sweep_seconds(len(bonds))
        if self.loops is not None:
            per_stop += _MOST_GAUGE_SWEEPS / 2 * sweep
            for shares in ((1, ROUGH), (ROUGH,)):
                per_stop += self.loops.seconds(level, products, shares)
        return float(per_step * self._steps(level).sum() * sweep + len(level.stops) * per_stop)

    def reading_seconds(self, level: Level, before: Network | None, request: Request) -> float:
        """Predict measuring the model's own terms and a request, at one stop."""
        products = self._sizes(level, before)[1]
        each = costs.message_seconds(products, products ** (1 / np.maximum(self._degrees, 1)))
        seconds = each * (2 * self._own_messages + request_messages(request, self.positions))
        if self.loops is None:
            return seconds
        return 2 * seconds + self.loops.observing_seconds(level, products, request)

    def corrections(
        self, network: Network, level: Level, shares: Sequence[float]
    ) -> list[Correction]:
        """Return the loop correction with each of these falling shares of the level's modes."""
        if self.loops is None:
            return [Correction() for _ in shares]
        return self.loops.corrections(network, level, shares)

    def memory(self, level: Level, before: Network | None = None) -> float:
        """Predict the bytes of the networks, and of the work on the largest tensor."""
        products = self._sizes(level, before)[1]
        of_loops = 0 if self.loops is None else self.loops.memory(level, products)
        return float(
            32 * ((1 + len(level.stops)) * products.sum() + 40 * products.max()) + of_loops
        )

    def _schedule(self, steps: int) -> Iterator[tuple[int, float]]:
        """Yield each layer's turns, with the share of K that each applies."""
        numbers = range(len(self._layers))
        turns = (
            (layer, share / steps)
            for stage, share in enumerate(_STAGES * steps)
            for layer in (reversed(numbers) if stage % 2 else numbers)
        )
        for layer, shares in groupby(turns, key=lambda turn: turn[0]):
            yield layer, sum(share for _, share in shares)

    def _spectra(self, model: QBM) -> tuple[Array, Array]:
        """Diagonalise each bond's term, which takes an equal part of the fields at its ends."""
        fields = (model.h / np.maximum(self._degrees, 1)[:, None])[self._ends]
        terms = np.zeros((len(fields), 4, 4))
        terms[:, 1:, 1:] = model.w[self._is_coupled]
        terms[:, 1:, 0] = fields[:, 0]
        terms[:, 0, 1:] = fields[:, 1]
        values, vectors = np.linalg.eigh(np.tensordot(2 * terms.reshape(-1, 16), _PAIR_BASIS, 1))
        return values, vectors

    def _settle(self, network: Network, level: Level) -> Network:
        """Bring a network into its gauge. On a tree, one sweep in and out is exact."""
        for _ in range(_MOST_GAUGE_SWEEPS if self.has_loops else 1):
            changes = [regauge_layer(network, edges) for edges in self._sweep]
            if max(changes, default=0) < _GAUGE_SHARE * level.precision:
                break
        return network

    def cool(self, model: QBM, level: Level) -> list[Cooled]:
        """Cool from infinite temperature, through each of the level's stops."""
        early, rest = separate_fields(model, self._most_early_field)
        vectors, log_norm = PAULI_BASIS.product_state(early * (self._degrees > 0)[:, None])
        tensors = [v.reshape(4, *[1] * d) for v, d in zip(vectors, self._degrees, strict=True)]
        weights = {(i, j): np.ones(1) for i, others in enumerate(self.neighbours) for j in others}
        network = Network(PAULI_BASIS, self.neighbours, tensors, weights, log_norm)
        values, eigenvectors = self._spectra(rest)
        counts = self._steps(level)
        spans = np.diff(level.stops, prepend=0)
        steps = self._scale * spans / counts
        loss = Loss()
        results = []
        for place, stop in enumerate(level.stops):
            # What a step adds below the cutoff is lost for good, so short steps need a low one.
            cutoff = _CUTOFF_FACTOR * level.precision * min(steps[place], 1)
            cutoff = max(
                min(cutoff, _LARGEST_CUTOFF), _SMALLEST_CUTOFF if self._is_chain else GRAM_CUTOFF
            )
            spectra = spans[place] * values, eigenvectors
            with single_threaded_blas():
                loss = loss.plus(self._advance(network, spectra, counts[place], level.bond, cutoff))
                self._settle(network, level)
            step = steps[: place + 1].max()
            of_cutoff = cutoff / (2 * min(steps[place], 1))
            # A step longer than 1 is too long for the error to follow its fourth power.
            of_step = min(step, step**0.5) ** 4 / _STEP_FACTOR**4
            of_truncation = _ERROR_PER_TRUNCATION * loss.truncation
            least_error = 0 if loss.is_rounding else max(of_cutoff, of_truncation)
            if len(level.stops) > 1:
                # Stops that are close fix the step, so that no change of level shows its error.
                least_error += (step / _STEP_FACTOR) ** 4 + cutoff
            cooled = Cooled(
                network=self._with_lone_qubits(network, stop * model.h),
                colder=partial(self._colder, model, level, network.copy(), stop),
                truncation=loss.truncation,
                roughness=of_step + of_cutoff + of_truncation,
                is_whole=loss.is_rounding,
                steps=int(counts[: place + 1].sum()),
                least_error=least_error,
                least_psi_error=loss.discarded,
                winding_error=0 if loss.is_rounding else self._winding_error(stop),
                has_frozen=loss.has_frozen and not loss.is_rounding,
            )
            results.append(cooled)
        return results

    def _advance(
        self, network: Network, spectra: tuple[Array, Array], steps: int, bond: int, cutoff: float
    ) -> Loss:
        """Apply the bonds' terms, which have these spectra, in so many steps."""
        values, eigenvectors = spectra
        turns = list(self._schedule(steps))
        strong = set(self._strong)
        loss = Loss()
        for turn, (layer, share) in enumerate(progress(turns, f"bond {bond}"), 1):
            chosen = self._layers[layer]
            gates = _gates(values[chosen], eigenvectors[chosen], share)
            loss = loss.plus(apply_layer(network, self._layer_edges[layer], gates, bond, cutoff))
            changed = self._layer_edges[layer]
            if turn % (len(turns) // steps or 1) == 0 and turn < len(turns) - 1:
                for edges in self._layer_edges:
                    regauge_layer(network, edges)
                changed = self._edges
            if turn >= len(self._layers):
                watched = strong.intersection(self._edges if turn == len(self._layers) else changed)
                is_single = (network.weights[edge][1:2].sum() < cutoff for edge in watched)
                loss = loss.plus(Loss(has_frozen=any(is_single)))
        return loss

    def _with_lone_qubits(self, network: Network, fields: Array) -> Network:
        """Return a copy in which the qubits without a coupling feel these fields."""
        network = network.copy()
        lone = np.flatnonzero(self._degrees == 0)
        vectors, log_norm = PAULI_BASIS.product_state(fields[lone])
        network.log_norm += log_norm - PAULI_BASIS.product_state(0 * fields[lone])[1]
        for site, vector in zip(lone, vectors, strict=True):
            network.tensors[site] = vector
        return network

    def _colder(
        self, model: QBM, level: Level, network: Network, stop: float, share: float
    ) -> Network:
        network = self._with_lone_qubits(network, stop * (1 + share) * model.h)
        gates = _gates(*self._spectra(model), stop * share)
        for layer, edges in zip(self._layers, self._layer_edges, strict=True):
            apply_layer(network, edges, gates[layer], bond=None)
        return self._settle(network, level)


def _shortest_ring(edges: Array, num_qubits: int) -> int:
    """Return its length, in a graph of rings and lines."""
    labels, rings = parts_with_loops(edges, num_qubits)
    return int(np.bincount(labels)[rings].min())


def _waves(edges: list[Edge], num_qubits: int) -> list[list[Edge]]:
    """Group a sequence of edges into layers, keeping the order of any two that meet."""
    waves: dict[int, list[Edge]] = defaultdict(list)
    free_from = [0] * num_qubits
    for i, j in edges:
        wave = max(free_from[i], free_from[j])
        waves[wave].append((i, j))
        free_from[i] = free_from[j] = wave + 1
    return list(waves.values())


def _gates(values: Array, vectors: Array, share: float) -> Array:
    """Return the maps X -> g X g on two qubits' coefficients, where g = exp(share term / 4)."""
    factors = (vectors * np.exp(share / 4 * values)[:, None]) @ vectors.conj().swapaxes(1, 2)
    on_entries = np.einsum("eab,edc->eacbd", factors, factors).reshape(-1, 16, 16)
    entries = _PAIR_BASIS.reshape(16, 16)
    return np.ascontiguousarray((entries.conj() @ on_entries @ entries.T).real)
