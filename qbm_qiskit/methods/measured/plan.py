"""A measurement that is ready to run on any sampler, and to be analysed whenever that ends."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from qiskit.primitives import PrimitiveResult

from ..._runtime import Array
from ...core import Estimate
from ...files import PathLike
from .analysis import Tally, estimate_from, tally_shots
from .pickles import MigratingUnpickler
from .preparation import GibbsCircuit
from .templates import Templates, measured_qubits


class _Schedule(NamedTuple):
    """Rows of angles to run `repeats` times each, and which of all those runs each shot is."""

    angles: Array
    repeats: int
    runs: Array


@dataclass(frozen=True, eq=False, repr=False)
class MeasurementPlan:
    """The circuits of a measurement, and what is needed to analyse their results.

    Attributes:
        gibbs: The trained circuit.
        templates: Its transpiled forms.
        bases: The axis of each qubit in each setting, as 0, 1, 2, shape (settings, n).
        shots: The shots in each setting.
        draws: The most distinct bit strings to run in each setting.
        seed: Seeds the bit strings.
        backend_name: What the circuits were transpiled for.
    """

    gibbs: GibbsCircuit
    templates: Templates
    bases: Array
    shots: int
    draws: int
    seed: int
    backend_name: str

    @classmethod
    def from_pickle(cls, path: PathLike) -> MeasurementPlan:
        """Read a pickled plan, whichever release of this package wrote it.

        Like any pickle, the file can run code, so open only your own. Its circuits need a Qiskit
        that reads the pickles of the one that wrote them.

        Args:
            path: A file that `pickle.dump(plan, file)` wrote.

        Returns:
            The plan, with the same pubs as before.

        Raises:
            ValueError: The file holds no plan, or one that this Qiskit cannot read.
        """
        with open(path, "rb") as file:
            try:
                plan = MigratingUnpickler(file).load()
            except Exception as error:  # A damaged pickle can raise anything.
                raise ValueError(
                    f"{path} is damaged, is no pickle, or needs the Qiskit that wrote it: {error}"
                ) from None
        if not isinstance(plan, cls):
            raise ValueError(f"{path} holds a {type(plan).__name__}, not a MeasurementPlan")
        return plan

    @cached_property
    def _schedule(self) -> _Schedule:
        rng = np.random.default_rng(self.seed)
        drawn = []
        for _ in self.bases:
            # Each shot has its own draw, if that leaves few enough distinct strings.
            bits = self.gibbs.distribution.sample(self.shots, rng)
            if len(np.unique(np.packbits(bits, axis=1), axis=0)) > self.draws // 2:
                bits = bits[np.arange(self.shots) * min(self.draws, self.shots) // self.shots]
            drawn.append(np.unique(bits, axis=0, return_inverse=True, return_counts=True))
        # All rows must take equally many shots, so a common string gets several rows.
        repeats = -(-self.shots // max(len(strings) for strings, _, _ in drawn))
        angles = []
        runs = np.empty((len(drawn), self.shots), dtype=np.int64)
        used = 0
        for basis, order, (strings, which, counts) in zip(self.bases, runs, drawn, strict=True):
            rows = -(-counts // repeats)
            skipped = np.cumsum(rows * repeats - counts) - (rows * repeats - counts)
            order[np.argsort(which.ravel(), kind="stable")] = (
                used * repeats + np.arange(self.shots) + np.repeat(skipped, counts)
            )
            angles.append(self.templates.angles(np.repeat(strings, rows, axis=0), basis))
            used += rows.sum()
        return _Schedule(np.concatenate(angles), repeats, runs)

    @property
    def pubs(self) -> list[tuple[Any, ...]]:
        """What to pass to one call of a `SamplerV2`'s `run`."""
        angles, repeats, _ = self._schedule
        return [(circuit, angles, repeats) for circuit in self.templates.circuits] + [
            (circuit, None, self.shots) for circuit in self.templates.calibration
        ]

    def analyze(self, result: PrimitiveResult) -> Estimate:
        """Turn shots into an estimate.

        Args:
            result: What a sampler's job returned for `pubs`.

        Raises:
            ValueError: It is the result of another plan.
            ConvergenceError: A qubit's readout is too poor to correct.
        """
        n = self.gibbs.model.num_qubits
        scales = len(self.templates.circuits)
        angles, repeats, runs = self._schedule
        register = self.templates.circuits[0].cregs[0].name
        expected: list[tuple[int, ...]] = [(len(angles), repeats, n)] * scales
        expected += [(self.shots, n)] * len(self.templates.calibration)
        bits = [
            item.data[register].to_bool_array(order="little").view(np.uint8)
            for item in result
            if register in item.data
        ]
        if [array.shape for array in bits] != expected:
            raise ValueError("this result is not of this plan: its register or its shots differ")
        outcomes = np.array([array.reshape(-1, n)[runs] for array in bits[:scales]])
        return self.from_shots(outcomes, np.array(bits[scales:], dtype=np.uint8))

    def from_shots(self, outcomes: Array, calibration: Array) -> Estimate:
        """Analyse bits of shapes (scales, settings, shots, n) and (2 or 0, shots, n)."""
        calibration = calibration.reshape(-1, *outcomes.shape[2:])
        return self.from_tally(tally_shots(outcomes, calibration, self.gibbs.model.edges))

    def from_tally(self, tally: Tally) -> Estimate:
        """Analyse summed shots."""
        gibbs = self.gibbs
        circuit = self.templates.circuits[0]
        details = {
            "backend": self.backend_name,
            "qubits": measured_qubits(circuit),
            "layers": gibbs.layers,
            "two_qubit_gates": circuit.num_nonlocal_gates(),
            "settings": len(self.bases),
            "shots": self.shots,
            "noiseless_magnetization": gibbs.magnetization,
            "noiseless_log_partition": gibbs.log_partition,
        }
        return estimate_from(tally, self.shots, self.bases, gibbs, details)

    def __repr__(self) -> str:
        return (
            f"<MeasurementPlan for {self.backend_name}: {self.gibbs.layers} layers, "
            f"{len(self.bases)} settings of {self.shots} shots>"
        )
