"""In which jobs a sampler runs its bit strings, and how its results become samples."""

from __future__ import annotations

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit

from ..._numerics import JACKKNIFE_GROUPS, slices
from ..._runtime import Array, UnsupportedError
from ...files import stored_as
from .analysis import Reading, Sample
from .draws import FEWEST_REPEATS, Draws, Features
from .experiment import Experiment
from .hardware import JobLimits
from .templates import parameter_places

Pub: TypeAlias = tuple[QuantumCircuit, Array | None, int]


class AnySchedule(Protocol):
    """What a plan needs of today's schedule, or of one that an earlier release made."""

    def jobs(self, experiment: Experiment) -> list[list[Pub]]:
        """Return the pubs, job by job."""
        ...

    def read(self, experiment: Experiment, results: Sequence[Any]) -> tuple[Reading, Array]:
        """Return all the shots in these pubs' results, and a fair sample of them.

        Raises:
            ValueError: They are not the results of these pubs.
        """
        ...


class _Piece(NamedTuple):
    """One pub: some rows of one circuit. The calibration circuits come after the others."""

    job: int
    circuit: int
    rows: slice


def register_bits(data: Any) -> Array:
    """Return a `BitArray` as bits of shape (rows, shots, n)."""
    bits: Array = data.to_bool_array(order="little").view(np.uint8)
    return bits.reshape(-1, *bits.shape[-2:])


@stored_as("schedule")
@dataclass(frozen=True, eq=False)
class Schedule:
    """Rows of bit strings, each of which runs for the same number of shots.

    Attributes:
        bits: Shape (settings, strings, n).
        weights: Each string's share, if the strings were listed.
        copies: The rows for each string, where one row cannot hold its shots.
        repeats: The shots of a row.
        rows_per_job: The most rows in a job.
        tag: Is in each register's name, and so ties a result to the angles that gave it.
        features: What drawn strings are weighted by. Without them, they count equally.
    """

    bits: Array
    weights: Array | None
    copies: int
    repeats: int
    rows_per_job: int
    tag: str
    features: Features | None = None

    @classmethod
    def of(
        cls, experiment: Experiment, draws: Draws, limits: JobLimits, rng: np.random.Generator
    ) -> Schedule:
        """Share the shots among the strings, and among the frames and circuits that each runs."""
        templates = experiment.templates
        bits, weights, features, _ = draws
        shots = experiment.shots / experiment.gibbs.num_frames / templates.mixed
        if weights is None:
            needed = math.ceil(shots / bits.shape[1])
        else:
            # Even the heaviest row then has its share of a fair sample of the shots.
            needed = max(math.ceil(shots * weights.max()), FEWEST_REPEATS)
        copies = -(-needed // limits.shots)
        repeats = -(-needed // copies)
        gates = max(circuit.num_nonlocal_gates() for circuit in templates.circuits)
        rows = limits.circuits_per_job(repeats, gates, templates.most_parameters)
        tag = _tag(experiment, bits, repeats, rows, rng)
        return cls(bits, weights, copies, repeats, rows, tag, features)

    def _row_counts(self, experiment: Experiment) -> list[int]:
        templates = experiment.templates
        measuring = self.bits[..., 0].size * experiment.gibbs.num_frames * self.copies
        calibrating = -(-experiment.shots // self.repeats)
        return [measuring] * len(templates.circuits) + [calibrating] * len(templates.calibration)

    def _pieces(self, experiment: Experiment) -> Iterator[_Piece]:
        counts = self._row_counts(experiment)
        firsts = (np.cumsum(counts) - counts).tolist()
        for job, rows in enumerate(slices(sum(counts), self.rows_per_job)):
            for circuit, (first, count) in enumerate(zip(firsts, counts, strict=True)):
                own = slice(max(rows.start - first, 0), min(rows.stop - first, count))
                if own.start < own.stop:
                    yield _Piece(job, circuit, own)

    def _register(self, piece: _Piece) -> str:
        return f"bits_{self.tag}_{piece.job}_{piece.circuit}"

    def _angles(self, experiment: Experiment) -> list[Array]:
        """Return each circuit's rows. Settings alternate, so that a drift affects all alike."""
        templates = experiment.templates

        @cache
        def rows(places: tuple[int, ...]) -> Array:
            by_setting = [
                experiment.gibbs.angles(bits, basis[None], places).transpose(1, 2, 0)
                for bits, basis in zip(self.bits, experiment.bases, strict=True)
            ]
            return np.stack(by_setting, axis=1).reshape(-1, len(places)).repeat(self.copies, axis=0)

        count = self._row_counts(experiment)[-1]
        calibrating = zip(templates.calibration, templates.calibration_angles, strict=True)
        return [rows(tuple(parameter_places(circuit))) for circuit in templates.circuits] + [
            np.tile(angles[parameter_places(circuit)], (count, 1))
            for circuit, angles in calibrating
        ]

    def jobs(self, experiment: Experiment) -> list[list[Pub]]:
        """Return the pubs, job by job."""
        circuits = experiment.templates.circuits + experiment.templates.calibration
        angles = self._angles(experiment)
        jobs = defaultdict(list)
        for piece in self._pieces(experiment):
            circuit = _renamed(circuits[piece.circuit], self._register(piece))
            pub: Pub = circuit, angles[piece.circuit][piece.rows], self.repeats
            jobs[piece.job].append(pub)
        return list(jobs.values())

    def _shots_by_row(self, experiment: Experiment, results: Sequence[Any]) -> list[list[Array]]:
        """Sort the results by their registers. A job that was run again adds its shots."""
        pieces = {self._register(piece): piece for piece in self._pieces(experiment)}
        found: dict[str, list[Array]] = defaultdict(list)
        for result in results:
            names = [name for name in result.data if name in pieces]
            if not names:
                raise ValueError("this result is not of this plan: its register has another name")
            bits = register_bits(result.data[names[0]])
            rows = pieces[names[0]].rows
            if len(bits) != rows.stop - rows.start:
                raise ValueError("this result is not of this plan: it has other rows of angles")
            if not any(np.array_equal(bits, known) for known in found[names[0]]):
                found[names[0]].append(bits)
        if missing := sorted({piece.job for name, piece in pieces.items() if name not in found}):
            raise ValueError(
                f"results are missing for jobs {missing}; plan.run(sampler, results) runs them"
            )
        by_circuit: dict[int, list[Array]] = defaultdict(list)
        for name, piece in pieces.items():
            by_circuit[piece.circuit] += list(np.concatenate(found[name], axis=1))
        return list(by_circuit.values())

    def _shares(self, versions: int) -> Array | None:
        """Return the weight of each version of each listed string."""
        return None if self.weights is None else np.repeat(self.weights, versions) / versions

    def _sample(self, by_version: list[Array], setting: int, num_groups: int) -> Sample:
        """Join one setting's shots, given for each string in each of its frames and circuits."""
        bits = np.concatenate(by_version)
        counts = np.array([len(shots) for shots in by_version])
        owners = np.repeat(np.arange(len(counts)), counts)
        strings = self.bits.shape[1]
        versions = len(counts) // strings
        if (shares := self._shares(versions)) is not None:
            # Every group holds every string, since there is no randomness in those.
            groups = np.concatenate([np.arange(count) * num_groups // count for count in counts])
            strata = owners * num_groups + groups
            weights = shares[owners] / np.bincount(strata)[strata]
            return Sample.of(bits, groups, weights, num_groups)
        # A group holds whole draws, so that their randomness is in the error bars.
        groups = np.arange(strings) * num_groups // strings
        if self.features is None:
            return Sample.of(bits, groups[owners // versions], np.ones(len(bits)), num_groups)
        sample = Sample.of(bits, owners // versions, 1 / counts[owners], strings)
        return sample.mixed(self.features.group_weights(self.bits[setting], groups))

    def _fair_shots(self, settings: list[list[Array]]) -> Array:
        """Return as many shots of each setting as are a sample of the state without weights."""
        counts = np.min([[len(shots) for shots in by_version] for by_version in settings], axis=0)
        if (shares := self._shares(len(counts) // self.bits.shape[1])) is not None:
            total = (counts / shares).min()
            bounds = np.floor(np.cumsum(shares) * total + 0.5).astype(int)
            counts = np.minimum(np.diff(bounds, prepend=0), counts)
        shots = [
            np.concatenate([s[:k] for s, k in zip(each, counts, strict=True)]) for each in settings
        ]
        return np.array(shots)[:, np.random.default_rng(0).permutation(counts.sum())]

    def _by_setting(self, by_circuit: list[list[Array]], frames: int) -> list[list[Array]]:
        """Sort one noise scale's rows by setting, and then by string, frame and circuit."""
        settings, strings, _ = self.bits.shape
        places = np.arange(len(by_circuit[0])).reshape(strings, settings, frames, self.copies)
        return [
            [
                np.concatenate([rows[place] for place in copies])
                for copies in own.reshape(-1, self.copies).tolist()
                for rows in by_circuit
            ]
            for own in places.swapaxes(0, 1)
        ]

    def read(self, experiment: Experiment, results: Sequence[Any]) -> tuple[Reading, Array]:
        """Return all the shots in these pubs' results, and a fair sample of them."""
        by_row = self._shots_by_row(experiment, results)
        if not any(shots.any() for rows in by_row for shots in rows):
            raise UnsupportedError(
                "every bit of every shot is 0, as when BackendSamplerV2 drives a backend "
                "that keeps no single shots",
                advice="give Measured that backend and no sampler",
            )
        _, strings, n = self.bits.shape
        templates = experiment.templates
        measuring = len(templates.circuits)
        by_scale = [
            self._by_setting(by_row[own], experiment.gibbs.num_frames)
            for own in slices(measuring, templates.mixed)
        ]
        calibration = [np.concatenate(rows) for rows in by_row[measuring:]]
        counts = (len(shots) for scale in by_scale for setting in scale for shots in setting)
        fewest = strings if self.weights is None else min(counts)
        groups = min(JACKKNIFE_GROUPS, fewest, *map(len, calibration))
        reading = Reading(
            np.arange(n),
            experiment.bases,
            [[self._sample(own, k, groups) for k, own in enumerate(scale)] for scale in by_scale],
            [Sample.in_order(bits, groups) for bits in calibration],
        )
        return reading, self._fair_shots(by_scale[0])


def _tag(
    experiment: Experiment, bits: Array, repeats: int, rows: int, rng: np.random.Generator
) -> str:
    gibbs = experiment.gibbs
    parts: Iterable[Array] = (gibbs.model.parameters, gibbs.model.edges, experiment.bases, bits)
    digest = hashlib.blake2b(b"".join(part.tobytes() for part in parts), digest_size=6)
    for circuit in experiment.templates.by_scale[0]:
        digest.update(repr([(item.name, list(map(str, item.params))) for item in circuit]).encode())
    choices = experiment.describe(), experiment.backend_name, experiment.templates.initial_qubits
    digest.update(repr((*choices, repeats, rows, rng.integers(2**62))).encode())
    return digest.hexdigest()


def _renamed(circuit: QuantumCircuit, register: str) -> QuantumCircuit:
    renamed = QuantumCircuit(*circuit.qregs, ClassicalRegister(circuit.num_clbits, register))
    return renamed.compose(circuit)
