"""Finding a sampler for a backend, and the backend behind a sampler."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
from qiskit.primitives import (
    BitArray,
    DataBin,
    PrimitiveResult,
    SamplerPubResult,
    StatevectorSampler,
)
from qiskit.primitives.containers.sampler_pub import SamplerPub
from qiskit.providers import BackendV2
from qiskit.result import Result

from ...._runtime import UnsupportedError
from .noise import is_noise_model

if TYPE_CHECKING:
    from qiskit_aer.noise import NoiseModel


def backend_of(sampler: Any) -> BackendV2 | None:
    """Return the backend that a sampler runs on, if it has one."""
    # Qiskit's samplers show it as a property and IBM's as a function. Aer's does not show it.
    backend = getattr(sampler, "backend", None) or getattr(sampler, "_backend", None)
    backend = backend() if callable(backend) else backend
    return backend if isinstance(backend, BackendV2) else None


def noise_of(sampler: Any) -> NoiseModel | None:
    """Return the noise model in a sampler's options, which replaces its backend's."""
    options = getattr(sampler, "options", None)
    places = [
        (getattr(options, "run_options", None) or {}).get("noise_model"),
        getattr(options, "backend_options", {}).get("noise_model"),
        getattr(getattr(options, "simulator", None), "noise_model", None),
    ]
    return next(filter(is_noise_model, places), None)


def sampler_for(given: Any, has_resets: bool, rng: np.random.Generator) -> Any:
    """Return a sampler itself, or one that drives a backend."""
    if isinstance(given, StatevectorSampler) and has_resets:
        raise UnsupportedError(
            "StatevectorSampler gives all shots of a circuit the same outcome of each reset",
            advice="use Aer's SamplerV2, or backend=NoiseModel() and no sampler",
        )
    if type(given) is StatevectorSampler and isinstance(given.seed, int):
        # It would start from an integer seed again for each row, and so repeat its noise.
        return StatevectorSampler(seed=np.random.default_rng(given.seed))
    runtime = sys.modules.get("qiskit_ibm_runtime")
    if runtime is not None and isinstance(given, runtime.IBMBackend):
        return runtime.SamplerV2(mode=given)
    return _CountsSampler(given, rng) if isinstance(given, BackendV2) else given


@dataclass
class _CountsSampler:
    """Runs pubs of equal shots by `backend.run`. Some vendors keep only counts."""

    backend: BackendV2
    rng: np.random.Generator

    def run(self, pubs: Iterable[Any]) -> _CountsJob:
        coerced = [SamplerPub.coerce(pub) for pub in pubs]
        circuits = [c for pub in coerced for c in pub.parameter_values.bind_all(pub.circuit).flat]
        for circuit in circuits:
            # The backend's own result then tells which pub each circuit was of.
            circuit.name = circuit.cregs[0].name
        options = {"shots": coerced[0].shots}
        if "seed_simulator" in self.backend.options:
            options["seed_simulator"] = int(self.rng.integers(2**31))
        return _CountsJob(self.backend.run(circuits, **options), [c.name for c in circuits])


@dataclass
class _CountsJob:
    job: Any
    registers: list[str]

    def job_id(self) -> str:
        return str(self.job.job_id())

    def status(self) -> Any:
        return self.job.status() if hasattr(self.job, "status") else None

    def result(self) -> PrimitiveResult:
        return as_sampled(self.job.result(), self.registers)


def as_sampled(result: Result, registers: list[str] | None = None) -> PrimitiveResult:
    """Return a backend's counts as a sampler's result. Each circuit is named for its register."""
    registers = registers or [each.header["name"] for each in result.results]
    rng = np.random.default_rng(0)
    results = []
    for register, places in groupby(range(len(registers)), registers.__getitem__):
        counts = [result.get_counts(place) for place in places]
        if len({sum(each.values()) for each in counts}) > 1:
            raise UnsupportedError("the backend gave its circuits different numbers of shots")
        width = max(len(outcome) for each in counts for outcome in each)
        # Counts come sorted by outcome, and the error bars need the shots in no such order.
        packed = BitArray.from_counts(counts, width).array
        shots = np.array([rng.permutation(row) for row in packed])
        data = DataBin(**{register: BitArray(shots, width)}, shape=(len(counts),))
        results.append(SamplerPubResult(data))
    return PrimitiveResult(results)
