"""The engine for Ising couplings of any sign, on any graph, in any fields."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from ..._runtime import Array, costs
from ...core import SpinForm, part_labels, satisfying_signs
from .arrays import (
    RAREST_CLUSTERS,
    IsingArrays,
    Kinks,
    Lines,
    Neighbours,
    Probes,
    Replicas,
    Schedule,
    Segments,
    Signs,
    Steps,
    event_capacity,
)
from .engine import joined_classes, symmetry_orbits

# Past this share of unsatisfied couplings, a cluster is nearly always the whole model.
_STRONGLY_FRUSTRATED = 0.05
# The more neighbours, the less a sweep of the lines' signs costs beside a measurement.
_NEIGHBOURS_PER_SIGN_SAMPLE = 3
_MOST_SIGN_SAMPLES = 32
# Past this share of all pairs, whole rows of a matrix are quicker to add than lists of neighbours.
_DENSE = 0.25


class IsingEngine:
    """Swendsen-Wang clusters in continuous time, and single lines too under frustration."""

    def __init__(self, form: SpinForm) -> None:
        self.form = form
        n = len(form.transverse)
        edges = form.edges
        is_coupled = form.ising != 0
        # A smaller field has no effect that could be measured, and would only cause rounding.
        transverse = np.where(form.transverse > 1e-9, form.transverse, 0.0)

        spins = satisfying_signs(edges, form.ising, n)
        labels = part_labels(edges[is_coupled], n)
        spins *= np.where(np.bincount(labels, spins * form.longitudinal) < 0, -1, 1)[labels]
        terms = np.append(form.ising * spins[edges].prod(axis=1), spins * form.longitudinal)
        frustration = -terms[terms < 0].sum() / max(np.abs(terms).sum(), 1e-300)
        self.ordered_spins = spins
        self.has_rival_phases = bool(frustration)
        self.name = "line and cluster updates" if frustration else "cluster updates"

        measured = Neighbours.of(edges, form.ising, np.full(len(edges), True), n)
        own = transverse[edges.ravel()[measured.ends]]
        theirs = transverse[measured.qubits]
        self._step_rate = float(own.sum())
        self._crowding = np.bincount(measured.qubits, own, n).max()
        longitudinal = form.longitudinal.copy()
        coupled = edges[is_coupled].astype(np.uint32)
        couplings = form.ising[is_coupled]
        self.arrays = IsingArrays(
            transverse,
            longitudinal,
            coupled,
            couplings,
            Neighbours.of(coupled, couplings, np.full(len(coupled), True), n),
            RAREST_CLUSTERS if frustration > _STRONGLY_FRUSTRATED else 1,
        )
        kink_weights = own / np.maximum(own**2 + theirs**2, 1e-300)
        self.lines = Lines(
            transverse, longitudinal, measured, kink_weights, bool(longitudinal.any())
        )
        self._sign_samples = min(
            1 + 2 * len(coupled) // (_NEIGHBOURS_PER_SIGN_SAMPLE * n), _MOST_SIGN_SAMPLES
        )
        self._capacity = event_capacity(transverse.sum())
        self.room = 3 * self._capacity + n, n + 1
        ratio = self.measurement_seconds(1) / self.sweep_seconds(1)
        self.interval = 1 if ratio < 2 else 2 if ratio < 8 else 4

    @cached_property
    def classes(self) -> Array:
        form = self.form
        sites, edges, ends = symmetry_orbits(form)
        is_quantum = self.arrays.transverse > 0
        both_are_quantum = is_quantum[form.edges].all(axis=1)
        has_field = bool(form.longitudinal.any())
        return joined_classes(
            (sites, has_field),
            (sites, is_quantum),
            (edges, True),
            (edges, both_are_quantum),
            (edges, both_are_quantum),
            (ends, is_quantum[form.edges] & has_field),
        )

    @cached_property
    def _rates(self) -> tuple[float, float, float]:
        """The expected cuts, bonds, and kinks that are seen across an edge, at the factor 1."""
        model = self.arrays
        cuts = model.transverse[model.edges].sum(axis=1)
        bonds = np.minimum(2 * np.abs(model.couplings), 1 + 2 * cuts)
        return float(model.transverse.sum()), float(bonds.sum()), float(cuts.sum())

    def unseen_events(self, samples: int, spins: Array) -> tuple[float, float]:
        return 2 / samples, 0.0

    def sweep_seconds(self, factor: float) -> float:
        model = self.arrays
        sizes = len(model.transverse), len(model.couplings)
        cuts, bonds, crossings = (factor * rate for rate in self._rates)
        seconds = (
            costs.cluster_sweep_seconds(*sizes, cuts, bonds, crossings) / model.cluster_interval
        )
        return seconds + (
            costs.line_sweep_seconds(*sizes, cuts, crossings) if self.has_rival_phases else 0
        )

    def measurement_seconds(self, factor: float) -> float:
        sizes = len(self.form.transverse), len(self.form.edges)
        passes = 2 if self.lines.has_field else 1
        seconds = passes * costs.line_sum_seconds(*sizes, factor * self._step_rate)
        if self.has_rival_phases and factor == 1:
            # A sample of the signs takes about a sixth of a sweep of lines that have no kinks.
            seconds += self._sign_samples / 6 * costs.line_sweep_seconds(*sizes, 0, 0)
        return seconds

    @cached_property
    def exponent_weights(self) -> Array:
        form = self.form
        on_sites, on_edges = 0 * form.longitudinal, np.zeros(4 * len(form.edges))
        diagonal = np.concatenate([form.longitudinal, on_sites, form.ising, on_edges])
        flipping = np.concatenate([on_sites, form.transverse, 0 * form.ising, on_edges])
        return np.array([diagonal, flipping, 0 * diagonal])

    def kernel_arguments(self) -> tuple[IsingArrays, Lines, Segments, Kinks, Steps, Signs | None]:
        """Return the model and new scratch space. Only a frustrated model has `Signs`."""
        floats, indices = np.empty, partial(np.empty, dtype=np.uint32)
        n = len(self.form.transverse)
        room = self.room[0] + 2
        segments = Segments(
            indices(n + 1),
            floats(room - self._capacity),
            np.empty(room, np.int8),
            indices(room),
            floats(room),
            floats(room),
        )
        kinks = Kinks(
            floats(room),
            indices(room),
            indices(room),
            indices(n),
            floats(n),
            floats(len(self.form.edges)),
        )
        # A kink makes a step for each of its neighbours.
        degree = max(int(np.diff(self.lines.neighbours.starts).max()), 1)
        all_steps = degree * event_capacity(self._step_rate / degree)
        steps = Steps(
            np.empty(n, np.uint64),
            indices(all_steps),
            indices(all_steps),
            floats(room),
            floats((n, 4)),
            floats((event_capacity(2 * self._crowding), 9)),
        )
        samples = self._sign_samples
        entries = 2 * len(self.arrays.edges)
        row_length = n if entries > _DENSE * n**2 else 0
        couplings = np.zeros(n * row_length or entries)
        of_samples = floats((n, samples)), floats((2, n, samples)), floats(samples)
        signs = Signs(floats(n), floats(n), couplings, row_length, *of_samples)
        return (
            self.arrays,
            self.lines,
            segments,
            kinks,
            steps,
            signs if self.has_rival_phases else None,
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
        from .ising_kernels import advance

        advance(*self.kernel_arguments(), probes, replicas, schedule, rng, tallies, out)

    def expectations(self, raw: Array) -> tuple[Array, Array]:
        n = len(self.form.transverse)
        count = len(self.form.edges)
        z, x, zz, xx, yy, xz = np.split(raw, np.cumsum([n, n, count, count, count]), axis=1)
        pairs = np.zeros((len(raw), count, 3, 3))
        pairs[..., range(3), range(3)] = np.stack([xx, yy, zz], axis=-1)
        pairs[..., [0, 2], [2, 0]] = xz.reshape(len(raw), count, 2)
        return np.stack([x, 0 * x, z], axis=-1), pairs
