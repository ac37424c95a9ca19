"""How well `Measured` states its errors and chooses its circuits, on three simulated devices."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
from qiskit.quantum_info import SparsePauliOp
from qiskit_ibm_runtime.fake_provider import FakeBoston, FakeGuadalupeV2, FakeNighthawk

import qbm_qiskit as qq
from qbm_qiskit import models as M
from qbm_qiskit.core import energy_scale
from qbm_qiskit.methods.measured import outlook
from qbm_qiskit.methods.measured.preparation import Trainer

from timing import parser, rms, table


def assorted(seed: int) -> Iterator[tuple[str, qq.QBM]]:
    """Ten kinds of model, each hot, warm, cool and cold, at sizes drawn from the seed."""
    rng = np.random.default_rng(seed)
    ring = partial(M.chain, periodic=True)
    for beta in (0.3, 0.8, 2, 5):
        n = iter(rng.integers(4, 9, 7).tolist())
        grid = M.lattice(*[(2, 3), (2, 4), (3, 3), (2, 5)][rng.integers(4)])
        kinds = {
            "critical ring": M.transverse_ising(ring(int(rng.integers(6, 11))), 1, 1),
            "ordered grid": M.transverse_ising(grid, 1, 1),
            "tilted chain": M.transverse_ising(M.chain(next(n)), 1, 1, 0.3),
            "antiferromagnet": M.transverse_ising(ring(next(n)), -1, 0.6, 0.4),
            "frustrated Ising": M.transverse_ising(M.triangular(2, 3), -1, 0.5),
            "frustrated Heisenberg": M.xyz(M.triangular(2, 3), -0.5, -0.5, -0.5),
            "XXZ chain": M.xyz(M.chain(next(n)), 1, 1, rng.uniform(-1, 1), hz=0.3),
            "generic chain": M.random_generic(M.chain(next(n)), seed=next(n)),
            "generic clique": M.random_generic(M.complete(4), seed=next(n)),
            "glass": M.transverse_ising(M.complete(5), rng.normal(size=10), 0.5, 0.1),
        }
        for name, model in kinds.items():
            yield f"{name} of {model.num_qubits} at {beta}", model.with_beta(beta)


def observables(n: int) -> dict[str, Any]:
    far = SparsePauliOp.from_sparse_list([("ZZ", [0, n // 2], 1)], n)
    return {"far": far, "string": "X" * n}


def quantities(estimate: qq.Estimate, errors: bool = False) -> dict[str, np.ndarray]:
    """Return each quantity, or its stated error."""
    fields = estimate.other_errors if errors else vars(estimate)
    named = {
        name: fields.get(name) for name in ("correlations", "energy", "log_partition", "entropy")
    }
    named |= {"m": estimate.error if errors else estimate.magnetization, **fields["observables"]}
    return {name: np.ravel(value) for name, value in named.items() if value is not None}


def gaps(estimate: qq.Estimate, truth: qq.Estimate) -> dict[str, np.ndarray]:
    true = quantities(truth)
    return {name: value - true[name] for name, value in quantities(estimate).items()}


def distance(estimate: qq.Estimate, truth: qq.Estimate, model: qq.QBM) -> float:
    """Return the RMS in which m, the correlations, the energy and each observable count equally."""
    own = gaps(estimate, truth)
    own["energy"] = own["energy"] / energy_scale(model)
    return rms([rms(own[name]) for name in ("m", "correlations", "energy", "far", "string")])


def errors(cases: list[tuple[str, qq.QBM]], backends: list[Any]) -> None:
    """Score the predicted errors alone: the shots may not correct a rehearsal here."""
    rows: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
    for label, model in cases:
        wanted = observables(model.num_qubits)
        truth = qq.solve(model, "exact", wanted)
        for seed, backend in enumerate(backends, len(rows.get("m", []))):
            with patch.object(outlook, "_SURPRISE", 1e12):
                estimate = qq.solve(model, qq.Measured(backend, seed=seed), wanted)
            stated = quantities(estimate, errors=True)
            for name, gap in gaps(estimate, truth).items():
                rows.setdefault(name, []).append((np.abs(gap), stated[name] + 1e-12))
            print(
                f"{label}, {backend.name}: {estimate.notes[0]}; {estimate.seconds:.1f} s",
                flush=True,
            )
    lines = []
    for name, pairs in rows.items():
        ratios = [rms(gap) / rms(stated) for gap, stated in pairs]
        entries = np.concatenate([gap / stated for gap, stated in pairs])
        within = f"{np.mean(entries < 5):.2%} of {len(entries)}"
        lines.append([name, max(ratios), within, entries.max(), 1 / np.median(ratios)])
    table(["quantity", "worst RMS / error", "within 5", "worst entry", "median error / RMS"], lines)


def options(n: int) -> Iterator[dict[str, Any]]:
    for layers in (0, 1):
        for mitigation in ("readout", "rescale", "zne"):
            yield {"preparation": "typical", "layers": layers, "mitigation": mitigation}
    for layers in range(5 if n <= 8 else 4):
        for mitigation in ("readout", "zne"):
            yield {"preparation": "unitary", "layers": layers, "mitigation": mitigation}


def choices(cases: list[tuple[str, qq.QBM]], backends: list[Any]) -> None:
    """Compare the default with every option, on the devices in turn."""
    trained = {}
    train = Trainer.train

    def train_once(trainer: Trainer, *arguments: int) -> qq.GibbsCircuit:
        if (key := (trainer.model, *arguments)) not in trained:
            trained[key] = train(trainer, *arguments)
        return trained[key]

    ratios = []
    for number, (label, model) in enumerate(cases):
        backend = backends[number % len(backends)]
        wanted = observables(model.num_qubits)
        truth = qq.solve(model, "exact", wanted)
        found = {}
        for option in ({}, *options(model.num_qubits)):
            with patch.object(Trainer, "train", train_once):
                estimate = qq.solve(model, qq.Measured(backend, **option), wanted)
            picked = [estimate.details[key] for key in ("preparation", "layers", "mitigation")]
            found[bool(option), *picked] = distance(estimate, truth, model)
        default, *others = found
        best = min(others, key=found.get)
        ratios.append(found[default] / found[best])
        print(
            f"{label}: {default[1:]} has {ratios[-1]:.2f} of {best[1:]}, {found[best]:.3f}",
            flush=True,
        )
    print(f"within 1.5 of the best option: {np.sum(np.less(ratios, 1.5))} of {len(ratios)}")


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--seed", type=int, default=0, help="draws the models")
    command.add_argument("--only", choices=("errors", "choices"))
    arguments = command.parse_args()
    warnings.filterwarnings("ignore", message=".*nighthawk")
    if arguments.quick:
        errors([("pair", M.transverse_ising(M.chain(3), beta=0.3))], [FakeGuadalupeV2()])
        return
    backends = [FakeBoston(), FakeNighthawk(), FakeGuadalupeV2()]
    for part in (errors, choices):
        if arguments.only in (None, part.__name__):
            part(list(assorted(arguments.seed)), backends)


if __name__ == "__main__":
    main()
