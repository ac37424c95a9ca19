"""A measurement that is ready to run on any sampler, and to be analysed whenever that ends."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from qiskit.primitives import PrimitiveResult, PubResult
from qiskit.result import Result as BackendResult

from ..._runtime import progress
from ...core import Estimate, Result
from ...files import PathLike, stored_as
from .experiment import Experiment
from .hardware import as_sampled, sampler_for
from .pickles import MigratingUnpickler, PickledPlan
from .preparation import Preparation
from .schedule import AnySchedule, Pub
from .templates import Templates

_ALIVE = ("INITIALIZING", "QUEUED", "VALIDATING", "RUNNING", "DONE")


@stored_as("plan")
@dataclass(frozen=True, eq=False, repr=False)
class MeasurementPlan:
    """The circuits of a measurement, and what is needed to analyse their results.

    `qq.save` keeps a plan while its jobs wait, and `qq.load` reads it in any process.

    Attributes:
        experiment: What is measured, and how.
        schedule: The bit strings, and their order in the jobs.
    """

    experiment: Experiment
    schedule: AnySchedule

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
        if isinstance(plan, PickledPlan):
            return cls(plan.experiment(), plan.schedule())
        if not isinstance(plan, cls):
            raise ValueError(f"{path} holds a {type(plan).__name__}, not a MeasurementPlan")
        return plan

    @property
    def gibbs(self) -> Preparation:
        """The preparation, with the `magnetization` and `correlations` it has without noise."""
        return self.experiment.gibbs

    @property
    def templates(self) -> Templates:
        """The transpiled circuits, and the `initial_qubits` on which the model's qubits start."""
        return self.experiment.templates

    @property
    def shots(self) -> int:
        """The shots that were asked for in each setting."""
        return self.experiment.shots

    @cached_property
    def jobs(self) -> list[list[Pub]]:
        """Lists of pubs, each for one call of a `SamplerV2`'s `run`, and within a job's limits."""
        return self.schedule.jobs(self.experiment)

    @cached_property
    def _submitted(self) -> list[Any]:
        """Every job of this plan that this process knows."""
        return []

    @property
    def pubs(self) -> list[Pub]:
        """The pubs of all jobs, for a sampler that has no limits."""
        return [pub for job in self.jobs for pub in job]

    @property
    def num_circuits(self) -> int:
        """The circuits in all jobs, once their angles are bound."""
        return sum(map(_rows, self.pubs))

    @property
    def total_shots(self) -> int:
        """The shots of all those circuits, calibration included."""
        return sum(_rows(pub) * pub[2] for pub in self.pubs)

    @property
    def depth(self) -> int:
        """The depth of the deepest transpiled circuit."""
        return int(max(circuit.depth() for circuit in self.templates.by_scale[-1]))

    @property
    def two_qubit_gates(self) -> int:
        """The two-qubit gates of one circuit. With "zne", others have three times that."""
        return self.experiment.two_qubit_gates

    def run(
        self, sampler: Any, results: Iterable[Any] = (), *, seed: int | None = None
    ) -> Estimate:
        """Submit the jobs, wait for them, and analyse their results.

        Whatever then goes wrong, the exception has this `plan`, the `jobs` that were submitted, and
        `results`: each job's result, or the job itself if that has not come. No shots are lost.

        Args:
            sampler: The backend that the plan was made for, or a `SamplerV2` on it.
            results: The results and the jobs of an earlier attempt. Those jobs are collected, and
                only the ones that have failed are run again.
            seed: Seeds a backend that is a simulator.
        """
        return self.experiment.estimate(self.result(sampler, results, seed))

    def result(self, sampler: Any, results: Iterable[Any], seed: int | None) -> Result:
        """Do as `run`, for `Measured`."""
        has_resets = any("reset" in circuit.count_ops() for circuit in self.templates.circuits)
        sampler = sampler_for(sampler, has_resets, np.random.default_rng(seed))
        paid = [results] if _is_job(results) else list(results)
        jobs = self._submitted
        jobs += [each for each in paid if _is_job(each) and each not in jobs]
        try:
            for job, failure in _collect(paid):
                if not _has_failed(job):
                    raise failure
                paid = [each for each in paid if each is not job]
            done = {name for result in _pub_results(paid) for name in result.data}
            if done.difference(circuit.cregs[0].name for circuit, _, _ in self.pubs):
                raise ValueError("a result is not of this plan: its register has another name")
            for pubs in self.jobs:
                if not done.issuperset(circuit.cregs[0].name for circuit, _, _ in pubs):
                    jobs.append(sampler.run(pubs))
                    paid.append(jobs[-1])
            for _, failure in _collect(paid):
                raise failure
            return self._analysed(paid, corrected=True)
        except BaseException as error:
            if paid:
                vars(error).update(plan=self, jobs=list(jobs), results=paid)
                error.add_note(
                    "No shots are lost: error.plan.run(sampler, error.results) collects the jobs "
                    "that were submitted, and runs the rest."
                )
            raise

    def analyze(
        self, result: PrimitiveResult | Iterable[PrimitiveResult], *, corrected: bool = True
    ) -> Estimate:
        """Turn shots into an estimate. All shots count, however many the sampler returned.

        Args:
            result: What a sampler returned for `pubs`, or the results of all `jobs`, in any order.
            corrected: False leaves out the mitigation.

        Raises:
            ValueError: A result is of another plan, or a job's result is missing.
            ConvergenceError: A qubit's readout is too poor to correct.
        """
        return self.experiment.estimate(self._analysed(result, corrected))

    def _analysed(self, result: object, corrected: bool) -> Result:
        experiment = self.experiment
        reading, fair_shots = self.schedule.read(experiment, _pub_results(result))
        if not corrected:
            reading = reading._replace(samples=reading.samples[:1], calibration=())
            outlook = experiment.outlook and experiment.outlook._replace(rehearsal=None)
            experiment = replace(experiment, mitigation=None, predicted_error=None, outlook=outlook)
        return experiment.from_joint_shots(reading, fair_shots)

    def __getstate__(self) -> dict[str, Any]:
        return {"experiment": self.experiment, "schedule": self.schedule}

    def __repr__(self) -> str:
        jobs = len(self.jobs)
        return (
            f"<MeasurementPlan for {self.experiment.backend_name}: {self.experiment.describe()}; "
            f"{self.total_shots:,} shots of {self.num_circuits:,} circuits in "
            f"{len(self.experiment.bases)} settings, depth {self.depth}, "
            f"{jobs} job{'s' * (jobs > 1)}>"
        )


def _is_job(item: object) -> bool:
    return hasattr(item, "result")


def _collect(paid: list[Any]) -> list[tuple[Any, Exception]]:
    """Put its result in the place of each job, and return those that gave none, with the reason."""
    failures = []
    for place in progress([k for k, item in enumerate(paid) if _is_job(item)], "jobs"):
        try:
            paid[place] = paid[place].result()
        except Exception as failure:  # The other jobs' shots are paid for all the same.
            failures.append((paid[place], failure))
    return failures


def _has_failed(job: Any) -> bool:
    """Tell a job that has no shots from one whose result could not be fetched."""
    status = job.status() if hasattr(job, "status") else None
    return getattr(status, "name", status) not in _ALIVE


def _rows(pub: Pub) -> int:
    return 1 if pub[1] is None else len(pub[1])


def _pub_results(result: object) -> list[PubResult]:
    if isinstance(result, PubResult):
        return [result]
    if isinstance(result, BackendResult):
        return list(as_sampled(result))
    if isinstance(result, str) or not isinstance(result, Iterable):
        raise TypeError(
            f"analyze takes what a job's result() returns, or a list of those, "
            f"not {type(result).__name__}"
        )
    return [each for part in result for each in _pub_results(part)]
