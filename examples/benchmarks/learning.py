"""Learning at scale, against qbmkit, and on data. The peer needs the `bench` extra."""

from __future__ import annotations

import math
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from qiskit.quantum_info import DensityMatrix, SparseObservable, state_fidelity
from scipy.special import rel_entr
from sklearn.datasets import load_digits

import qbm_qiskit as qq
from qbm_qiskit import learn, models
from qbm_qiskit.classical import BoltzmannMachine

import peers
from timing import best_time, parser, table


def chains(quick: bool, data: Path | None, out: Path) -> None:
    """Chains of X, ZZ and ZXZ terms are free fermions, so their means are known exactly."""
    cases = (
        [("Ising", 6, 1)]
        if quick
        else [("Ising", 100, 1), ("Ising", 1000, 1), ("Ising", 100, 3), ("cluster-Ising", 50, 1)]
    )
    rows = []
    for name, n, beta in cases:
        labels = ["X", "ZZ"] if name == "Ising" else ["X", "ZZ", "ZXZ"]
        terms = [(s, list(range(q, q + len(s))), 1) for s in labels for q in range(n + 1 - len(s))]
        truth = beta * np.random.default_rng(0).uniform(0.5, 1.5, len(terms))
        ends = tuple(np.array([(qubits[0], qubits[-1]) for _, qubits, _ in terms]).T)
        signs = np.array([-1 if label == "ZXZ" else 1 for label, _, _ in terms])
        hopping = np.zeros((n, n))
        hopping[ends] = signs * truth
        u, levels, vt = np.linalg.svd(hopping)
        means = signs * ((u * np.tanh(levels)) @ vt)[ends]
        paulis = SparseObservable.from_sparse_list(terms, n)
        seconds, fit = best_time(partial(learn.from_expectations, paulis, means), 0)
        rows.append([name, n, beta, np.abs(fit.coefficients - truth).max(), fit.steps, seconds])
    table(["chain", "qubits", "beta", "largest error in K", "steps", "seconds"], rows)


def steps(quick: bool, data: Path | None, out: Path) -> None:
    n, rows = 3 if quick else 10, []
    for name, model in (
        ("generic chain", models.random_generic(models.chain(n), seed=0)),
        ("Ising, all pairs", models.random_transverse_ising(models.complete(n), seed=0)),
    ):
        rho, paulis = qq.thermal_state(model), model.to_hamiltonian().paulis
        values = [rho.expectation_value(pauli).real for pauli in paulis]
        seconds, plain = best_time(
            partial(learn.from_expectations, paulis, values, tolerance=1e-5), 0
        )
        natural, theirs = (
            learn.from_expectations(paulis, values, tolerance=1e-5, optimizer="natural"),
            np.nan,
        )
        assert abs(plain.loss - natural.loss) < 1e-6
        if not quick:
            from qbm.backends.dense import DenseBackend
            from qbm.losses import RelativeEntropy

            (family, theta), loss = peers.qbmkit_model(model), RelativeEntropy(rho.data)
            times = [
                best_time(
                    lambda f=family, t=theta, g=loss.grad: g(DenseBackend().thermal_state(f, t)), 0
                )
                for _ in range(3)
            ]
            theirs = min(seconds for seconds, _ in times)
            assert np.abs(times[0][1]).max() < 1e-9
        rows.append(
            [
                name,
                seconds / plain.steps,
                theirs,
                theirs * plain.steps / seconds,
                plain.steps,
                natural.steps,
            ]
        )
    table(
        [
            f"{n} qubits",
            "seconds a step",
            "qbmkit's gradient",
            "gain",
            "L-BFGS steps",
            "natural steps",
        ],
        rows,
    )


def divergence(truth: np.ndarray, fit: learn.Fit) -> float:
    """Return KL(truth || model), for probabilities with one axis for each qubit."""
    return float(rel_entr(truth.ravel(), learn.probabilities(fit).ravel()).sum())


def mixture(quick: bool, data: Path | None, out: Path) -> None:
    n, seeds, rows = (3, 1, []) if quick else (8, 5, [])
    strings = np.array(list(np.ndindex((2,) * n)))
    for seed in range(seeds):
        distances = (strings[:, None] != np.random.default_rng(seed).integers(2, size=(8, n))).sum(
            axis=2
        )
        truth = (0.9 ** (n - distances) * 0.1**distances).mean(axis=1)
        counts = {"".join(map(str, bits[::-1])): p for bits, p in zip(strings, truth, strict=True)}
        rows.append(
            [
                divergence(truth, learn.from_bitstrings(counts, quantum=flag))
                for flag in (False, True)
            ]
        )
    classical, quantum = np.mean(rows, axis=0)
    print(
        f"Mixture, mean KL: classical {classical:.4f}, quantum {quantum:.4f}, "
        f"{1 - quantum / classical:.0%} lower\n"
    )


def tomography(quick: bool, data: Path | None, out: Path) -> None:
    if data is None:
        return
    stem = f"{data}/tomography/N2_W_state"
    target = DensityMatrix(np.loadtxt(f"{stem}_target_real.txt"))
    fit = learn.from_measurements(
        np.loadtxt(f"{stem}_1000_samples_data.txt"),
        np.loadtxt(f"{stem}_1000_samples_bases.txt", str),
    )
    print(f"Tomography, fidelity: {state_fidelity(qq.thermal_state(fit.model), target):.4f}\n")


def tfim10(quick: bool, data: Path | None, out: Path) -> None:
    if data is None:
        return
    samples = np.loadtxt(data / "tfim10/tfim1d_data.txt")
    truth = np.loadtxt(data / "tfim10/tfim1d_psi.txt")[:, 0] ** 2
    rows = []
    for name, options in (
        ("classical", {"quantum": False}),
        ("quantum, exact likelihood", {}),
        ("quantum, pinned worldlines", {"algorithm": "sampled"}),
        ("quantum, embedding", {"objective": "embedding"}),
    ):
        seconds, fit = best_time(partial(learn.from_bitstrings, samples, **options), 0)
        rows.append([name, divergence(truth, fit), seconds])
    table(["model", "KL on tfim10", "seconds"], rows)


def held_out(name: str, bits: np.ndarray, runs: dict[str, dict[str, Any]]) -> learn.Fit:
    """Train on the even rows and score the odd ones. Return the last fit."""
    rates = (bits[::2].sum(axis=0) + 0.5) / (len(bits[::2]) + 1)
    independent = np.log(np.where(bits[1::2], rates, 1 - rates)).sum(axis=1).mean()
    rows = [["independent bits", f"{independent:.2f}", "", "", ""]]
    for label, options in runs.items():
        seconds, fit = best_time(partial(learn.from_bitstrings, bits[::2], **options), 0)
        score = learn.score(fit, bits[1::2])
        rows.append(
            [label, f"{score:.2f}", score.standard_error, np.abs(fit.model.h[:, 0]).max(), seconds]
        )
    table([name, "held out", "error", "largest transverse field", "seconds"], rows)
    return fit


def spikes(quick: bool, data: Path | None, out: Path) -> None:
    if data is None:
        return
    bits = np.load(data / "spikes/spikes50.npz")["spikes"].astype(int)
    seconds, machine = best_time(partial(BoltzmannMachine(random_state=0).fit, bits[::2]), 0)
    print(f"BoltzmannMachine: {machine.score(bits[1::2]):.2f} in {seconds:.0f} s\n")
    runs = {
        "classical, 10 hidden": {"hidden": 10, "quantum": False},
        "quantum, 10 hidden": {"hidden": 10},
    }
    drawn = learn.sample(held_out("spikes50", bits, runs), 100_000, seed=0)[:, :50]
    figure, (rates, active) = plt.subplots(1, 2, figsize=(8, 3.6), layout="constrained")
    counts = {}
    for name, own in (
        ("BoltzmannMachine", machine.sample(100_000)),
        ("10 hidden qubits", drawn),
        ("held-out data", bits[1::2]),
    ):
        counts[name] = np.bincount(own.sum(axis=1), minlength=51) / len(own)
        if name != "held-out data":
            rates.plot(bits[1::2].mean(axis=0), own.mean(axis=0), ".")
            gaps = [
                np.abs(own.mean(axis=0) - rows.mean(axis=0)).max() for rows in (bits, bits[1::2])
            ]
            print(f"{name}: rates within {gaps[0]:.4f} of all rows, {gaps[1]:.4f} of the held out")
        active.semilogy(
            counts[name][:26], "ko" if name == "held-out data" else "-", ms=3, label=name
        )
    for name in list(counts)[:2]:
        distance = np.abs(counts[name] - counts["held-out data"]).sum() / 2
        print(f"{name}: total variation in the number of active neurons {distance:.3f}")
    rates.axline((0, 0), slope=1, color="0.6", linewidth=1)
    rates.set(xlabel="firing rate, held out", ylabel="firing rate, sampled")
    active.set(xlabel="active neurons", ylabel="probability")
    active.legend(frameon=False)
    figure.savefig(out / "spikes.png", dpi=100)


def images(quick: bool, data: Path | None, out: Path) -> None:
    side, hidden = (2, 1) if quick else (4, 4)
    lines = np.array(list(np.ndindex((2,) * side)))
    stripes = np.unique(np.vstack([np.repeat(lines, side, axis=1), np.tile(lines, side)]), axis=0)
    seconds, fit = best_time(partial(learn.from_bitstrings, stripes, hidden), 0)
    drawn = learn.sample(fit, 1000, seed=0)[:, : side**2]
    found = len({*map(tuple, drawn.tolist())} & {*map(tuple, stripes.tolist())})
    gap = -np.log(len(stripes)) - learn.score(fit, stripes)
    print(f"Bars and stripes: {gap:.1e} short, {found} of {len(stripes)} images, {seconds:.0f} s\n")
    if quick:
        return
    digits = (load_digits().data > 7).astype(int)
    runs = {
        "classical, 32 hidden": {"hidden": 32, "quantum": False},
        "quantum, 32 hidden": {"hidden": 32},
    }
    sampled = learn.sample(held_out("digits", digits, runs), 14, seed=0)[:, :64]
    figure, grid = plt.subplots(3, 14, figsize=(9, 2.3), layout="constrained")
    for row, label, pictures in zip(
        grid, ("digits", "samples", "stripes"), (digits, sampled, drawn), strict=True
    ):
        row[0].set_ylabel(label)
        for axes, picture in zip(row, pictures, strict=False):
            axes.imshow(
                picture.reshape(-1, math.isqrt(len(picture))), cmap="gray_r", vmin=0, vmax=1
            )
            axes.set(xticks=[], yticks=[])
    figure.savefig(out / "learned_images.png", dpi=100)


def critical_chain(quick: bool, data: Path | None, out: Path) -> None:
    n, shots = (3, 200) if quick else (50, 10_000)
    chain = models.chain(n)
    bits = learn.sample(models.transverse_ising(chain, beta=8), shots, seed=0)
    runs = {
        "classical": {"edges": chain, "quantum": False},
        "quantum": {"edges": chain, "transverse": "all"},
    }
    held_out(f"critical chain of {n}", bits, runs)


def main() -> None:
    works = chains, steps, mixture, tomography, tfim10, spikes, images, critical_chain
    sections = {work.__name__: work for work in works}
    arguments = parser(__doc__)
    arguments.add_argument(
        "--data", type=Path, help="a folder with tomography/, tfim10/ and spikes/"
    )
    arguments.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    options = arguments.parse_args()
    for name in options.only:
        sections[name](options.quick, options.data, options.out)


if __name__ == "__main__":
    main()
