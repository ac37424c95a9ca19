"""Migrating the plans that earlier versions pickled, so that their jobs can still be analysed."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..._numerics import JACKKNIFE_GROUPS
from ..._runtime import Array
from ...files import observables_of_format_2, stored_as
from .analysis import Reading, Sample
from .experiment import Experiment
from .schedule import Pub, register_bits
from .templates import Templates

_MOVED = {
    "qbm_qiskit.circuits.distributions": "qbm_qiskit.methods.measured.preparation.distributions",
    "qbm_qiskit.circuits.gibbs_circuit": "qbm_qiskit.methods.measured.preparation.gibbs_circuit",
    "qbm_qiskit.model": "qbm_qiskit.core.model",
    "qbm_qiskit.operators": "qbm_qiskit.core.operators",
}
_TURNS = np.array([[-np.pi / 2, 0], [-np.pi / 2, -np.pi / 2], [0, 0]])


@stored_as("pickled_schedule")
class PickledSchedule(NamedTuple):
    """Rows of angles to run `repeats` times each, and which of all those runs each shot is."""

    angles: Array
    repeats: int
    runs: Array

    def jobs(self, experiment: Experiment) -> list[list[Pub]]:
        """Return the pubs. Those of the calibration have other shots, and so their own job."""
        templates = experiment.templates
        measuring: list[Pub] = [(each, self.angles, self.repeats) for each in templates.circuits]
        calibrating: list[Pub] = [(each, None, experiment.shots) for each in templates.calibration]
        return [measuring, calibrating] if calibrating else [measuring]

    def read(self, experiment: Experiment, results: Sequence[Any]) -> tuple[Reading, Array]:
        """Return the shots that stand for the plan's draws."""
        pubs = [pub for job in self.jobs(experiment) for pub in job]
        (register,) = pubs[0][0].cregs
        found = [register_bits(r.data[register.name]) for r in results if register.name in r.data]
        if len(found) != len(pubs) or any(
            len(bits) != (1 if angles is None else len(angles)) or bits.shape[1] < shots
            for bits, (_, angles, shots) in zip(found, pubs, strict=True)
        ):
            raise ValueError("this result is not of this plan: its register or its shots differ")
        scales = len(experiment.templates.circuits)
        outcomes = [bits[np.divmod(self.runs, self.repeats)] for bits in found[:scales]]
        groups = min(JACKKNIFE_GROUPS, experiment.shots)
        reading = Reading(
            np.arange(register.size),
            experiment.bases,
            [[Sample.in_order(bits, groups) for bits in scale] for scale in outcomes],
            [Sample.in_order(bits[0], groups) for bits in found[scales:]],
        )
        return reading, outcomes[0]


@dataclass
class _Templates:
    circuits: list[Any]
    calibration: list[Any]
    initial_qubits: list[int]
    tilts: Array


@dataclass
class PickledPlan:
    """The fields of a plan of version 0.1.0."""

    gibbs: Any
    templates: _Templates
    bases: Array
    shots: int
    draws: int
    seed: int
    backend_name: str

    def experiment(self) -> Experiment:
        """Return what the plan measures."""
        old = self.templates
        angles = np.zeros((len(old.calibration), 0))
        mitigation = "zne" if len(old.circuits) > 1 else "readout" if old.calibration else None
        return Experiment(
            self.gibbs,
            Templates(old.circuits, old.calibration, angles, old.initial_qubits),
            self.bases,
            {},
            mitigation,
            self.shots,
            self.backend_name,
        )

    def schedule(self) -> PickledSchedule:
        """Return the schedule that was pickled, or else draw the one that it would have had."""
        if isinstance(pickled := vars(self).get("_schedule"), PickledSchedule):
            return pickled
        rng = np.random.default_rng(self.seed)
        drawn = []
        for _ in self.bases:
            bits = self.gibbs.distribution.sample(self.shots, rng)
            if len(np.unique(np.packbits(bits, axis=1), axis=0)) > self.draws // 2:
                bits = bits[np.arange(self.shots) * min(self.draws, self.shots) // self.shots]
            drawn.append(np.unique(bits, axis=0, return_inverse=True, return_counts=True))
        repeats = -(-self.shots // max(len(strings) for strings, _, _ in drawn))
        angles = []
        runs = np.empty((len(drawn), self.shots), dtype=np.int64)
        used = 0
        for basis, order, (strings, which, counts) in zip(self.bases, runs, drawn, strict=True):
            rows = -(-counts // repeats)
            spare = rows * repeats - counts
            skipped = np.repeat(np.cumsum(spare) - spare, counts)
            by_string = np.argsort(which.ravel(), kind="stable")
            order[by_string] = used * repeats + np.arange(self.shots) + skipped
            tilts = self.templates.tilts + np.pi * np.repeat(strings, rows, axis=0)
            angles.append(np.hstack([tilts, np.tile(_TURNS[basis].T.ravel(), (len(tilts), 1))]))
            used += rows.sum()
        return PickledSchedule(np.concatenate(angles), repeats, runs)


class _Observables(dict[Any, Any]):
    def __setstate__(self, state: dict[str, Any]) -> None:
        self.update(observables_of_format_2(**state))


_REPLACED: dict[tuple[str, str], type] = {
    ("qbm_qiskit.hardware.plan", "MeasurementPlan"): PickledPlan,
    ("qbm_qiskit.hardware.plan", "_Schedule"): PickledSchedule,
    ("qbm_qiskit.hardware.templates", "Templates"): _Templates,
    ("qbm_qiskit.core.observables", "Observables"): _Observables,
}


class MigratingUnpickler(pickle.Unpickler):
    """Finds each class where it lives today."""

    def find_class(self, module: str, name: str) -> Any:
        return _REPLACED.get((module, name)) or super().find_class(_MOVED.get(module, module), name)
