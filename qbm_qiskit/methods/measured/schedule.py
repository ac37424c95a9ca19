"""Which bit strings a sampler runs, in which jobs, and how its results become samples."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit

from ..._numerics import JACKKNIFE_GROUPS, slices
from ..._runtime import Array, UnsupportedError
from ...core import bit_rows
from ...files import stored_as
from .analysis import Reading, Sample
from .experiment import Experiment
from .hardware import JobLimits
from .preparation import Table
from .templates import parameter_places

Pub: TypeAlias = tuple[QuantumCircuit, Array | None, int]
# Listed strings leave out so much probability.
_NEGLIGIBLE = 1e-5
# Their error bars come from the repeats of each row.
_FEWEST_REPEATS = 16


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
        weights: Each string's share, if the strings were listed. Drawn ones count equally.
        copies: The rows for each string, where one row cannot hold its shots.
        repeats: The shots of a row.
        rows_per_job: The most rows in a job.
        tag: Is in each register's name, and so ties a result to the angles that gave it.
    """

    bits: Array
    weights: Array | None
    copies: int
    repeats: int
    rows_per_job: int
    tag: str

    @classmethod
    def of(
        cls, experiment: Experiment, draws: int, limits: JobLimits, rng: np.random.Generator
    ) -> Schedule:
        """List the strings with their weights if they are few, and otherwise draw them."""
        distribution = experiment.gibbs.distribution
        settings = len(experiment.bases)
        shots = experiment.shots
        most = min(draws, shots // _FEWEST_REPEATS)
        listed = _listed(distribution, most) if isinstance(distribution, Table) else None
        if listed is None:
            count = min(draws, shots)
            bits = np.array([distribution.sample(count, rng) for _ in range(settings)])
            weights = None
            needed = -(-shots // count)
        else:
            strings, weights = listed
            bits = np.tile(strings, (settings, 1, 1))
            # Even the heaviest row then has its share of a fair sample of `shots`.
            needed = max(int(np.ceil(shots * weights.max())), _FEWEST_REPEATS)
        copies = -(-needed // limits.shots)
        repeats = -(-needed // copies)
        largest = experiment.templates.circuits[-1]
        rows = limits.circuits_per_job(
            repeats, largest.num_nonlocal_gates(), largest.num_parameters
        )
        return cls(bits, weights, copies, repeats, rows, _tag(experiment, bits, repeats, rows, rng))

    def _row_counts(self, experiment: Experiment) -> list[int]:
        templates = experiment.templates
        measuring = self.bits[..., 0].size * self.copies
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
        places = parameter_places(templates.circuits[0])
        by_setting = [
            experiment.gibbs.angles(bits, basis[None], places)[..., 0].T
            for bits, basis in zip(self.bits, experiment.bases, strict=True)
        ]
        rows = np.stack(by_setting, axis=1).reshape(-1, len(places)).repeat(self.copies, axis=0)
        count = self._row_counts(experiment)[-1]
        calibrating = zip(templates.calibration, templates.calibration_angles, strict=True)
        return [rows] * len(templates.circuits) + [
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

    def _sample(self, by_string: list[Array], num_groups: int) -> Sample:
        counts = np.array([len(shots) for shots in by_string])
        if self.weights is None:
            # A group holds whole draws, so that their randomness is in the error bars.
            groups = np.repeat(np.arange(len(counts)) * num_groups // len(counts), counts)
            weights = np.ones(counts.sum())
        else:
            # Every group holds every string, since there is no randomness in those.
            groups = np.concatenate([np.arange(count) * num_groups // count for count in counts])
            strata = np.repeat(np.arange(len(counts)), counts) * num_groups + groups
            weights = np.repeat(self.weights, counts) / np.bincount(strata)[strata]
        return Sample.of(np.concatenate(by_string), groups, weights, num_groups)

    def _fair_shots(self, settings: list[list[Array]]) -> Array:
        """Return as many shots of each setting as are a sample of the state without weights."""
        counts = np.min([[len(shots) for shots in by_string] for by_string in settings], axis=0)
        if self.weights is not None:
            total = (counts / self.weights).min()
            bounds = np.floor(np.cumsum(self.weights) * total + 0.5).astype(int)
            counts = np.minimum(np.diff(bounds, prepend=0), counts)
        shots = [
            np.concatenate([s[:k] for s, k in zip(each, counts, strict=True)]) for each in settings
        ]
        return np.array(shots)[:, np.random.default_rng(0).permutation(counts.sum())]

    def read(self, experiment: Experiment, results: Sequence[Any]) -> tuple[Reading, Array]:
        """Return all the shots in these pubs' results, and a fair sample of them."""
        by_row = self._shots_by_row(experiment, results)
        if not any(shots.any() for rows in by_row for shots in rows):
            raise UnsupportedError(
                "every bit of every shot is 0, as when BackendSamplerV2 drives a backend "
                "that keeps no single shots",
                advice="give Measured that backend and no sampler",
            )
        settings, strings, n = self.bits.shape
        scales = len(experiment.templates.circuits)
        joined = [
            [np.concatenate(rows[own]) for own in slices(len(rows), self.copies)]
            for rows in by_row[:scales]
        ]
        by_setting = [[rows[setting::settings] for setting in range(settings)] for rows in joined]
        calibration = [np.concatenate(rows) for rows in by_row[scales:]]
        fewest = strings if self.weights is None else min(len(s) for rows in joined for s in rows)
        groups = min(JACKKNIFE_GROUPS, fewest, *map(len, calibration))
        reading = Reading(
            np.arange(n),
            experiment.bases,
            [[self._sample(by_string, groups) for by_string in scale] for scale in by_setting],
            [Sample.in_order(bits, groups) for bits in calibration],
        )
        return reading, self._fair_shots(by_setting[0])


def _listed(table: Table, most_rows: int) -> tuple[Array, Array] | None:
    """Give each likely string rows in proportion, and return them with their weights."""
    chances = table.probabilities.ravel()
    order = np.argsort(chances)
    likely = order[np.cumsum(chances[order]) > _NEGLIGIBLE]
    chances = chances[likely] / chances[likely].sum()
    spare = min(most_rows - len(likely), 3 * len(likely))
    if spare < len(likely) / 2:
        return None
    rows = np.ceil(chances * spare - 1e-9).astype(int).clip(1)
    strings = bit_rows(table.probabilities.ndim)[likely].astype(np.uint8)
    return strings.repeat(rows, axis=0), (chances / rows).repeat(rows)


def _tag(
    experiment: Experiment, bits: Array, repeats: int, rows: int, rng: np.random.Generator
) -> str:
    gibbs = experiment.gibbs
    parts: Iterable[Array] = (gibbs.model.parameters, gibbs.model.edges, experiment.bases, bits)
    digest = hashlib.blake2b(b"".join(part.tobytes() for part in parts), digest_size=6)
    choices = experiment.describe(), experiment.backend_name, experiment.templates.initial_qubits
    digest.update(repr((*choices, repeats, rows, rng.integers(2**62))).encode())
    return digest.hexdigest()


def _renamed(circuit: QuantumCircuit, register: str) -> QuantumCircuit:
    renamed = QuantumCircuit(*circuit.qregs, ClassicalRegister(circuit.num_clbits, register))
    return renamed.compose(circuit)
