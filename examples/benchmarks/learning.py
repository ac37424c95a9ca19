"""Learning at scale, against qbmkit, and on data. The peer needs the `bench` extra."""

from __future__ import annotations

from functools import partial
from pathlib import Path

import numpy as np
from qiskit.quantum_info import DensityMatrix, SparseObservable, state_fidelity
from scipy.special import rel_entr

import qbm_qiskit as qq
from qbm_qiskit import learn, models

import peers
from timing import best_time, free_fermions, parser, table


def chains(quick: bool, data: Path | None) -> None:
    rows = []
    for n in [6] if quick else [100, 1000]:
        coupling, transverse = np.random.default_rng(0).uniform(0.5, 1.5, (2, n))
        m, zz = free_fermions(coupling[1:], transverse, 1)
        terms = [("X", [q], 1) for q in range(n)] + [("ZZ", [q, q + 1], 1) for q in range(n - 1)]
        paulis = SparseObservable.from_sparse_list(terms, n)
        seconds, fit = best_time(
            partial(learn.from_expectations, paulis, np.append(m[:, 0], zz)), 0
        )
        rows.append(
            [
                n,
                np.abs(fit.coefficients - np.append(transverse, coupling[1:])).max(),
                fit.steps,
                seconds,
            ]
        )
    table(["qubits", "largest error", "steps", "seconds"], rows)


def steps(quick: bool, data: Path | None) -> None:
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


def mixture(quick: bool, data: Path | None) -> None:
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


def real_data(quick: bool, data: Path | None) -> None:
    if data is None:
        return
    stem = f"{data}/tomography/N2_W_state"
    target = DensityMatrix(np.loadtxt(f"{stem}_target_real.txt"))
    fit = learn.from_measurements(
        np.loadtxt(f"{stem}_1000_samples_data.txt"),
        np.loadtxt(f"{stem}_1000_samples_bases.txt", str),
    )
    print(f"Tomography, fidelity: {state_fidelity(qq.thermal_state(fit.model), target):.4f}\n")
    samples, truth = (
        np.loadtxt(data / "tfim10/tfim1d_data.txt"),
        np.loadtxt(data / "tfim10/tfim1d_psi.txt")[:, 0] ** 2,
    )
    spikes, rows = np.load(data / "spikes/spikes15.npz")["spikes"][:, :10], []
    for name, options in (
        ("classical pairs", {"quantum": False}),
        ("quantum, likelihood", {}),
        ("quantum, embedding", {"objective": "embedding"}),
    ):
        seconds, fit = best_time(partial(learn.from_bitstrings, samples, **options), 0)
        held_out = learn.score(learn.from_bitstrings(spikes[::2], **options), spikes[1::2])
        rows.append([name, divergence(truth, fit), seconds, f"{held_out:.4f}"])
    table(["model", "KL on tfim10", "seconds", "held-out log-likelihood of spikes"], rows)


def main() -> None:
    sections = {work.__name__: work for work in (chains, steps, mixture, real_data)}
    arguments = parser(__doc__)
    arguments.add_argument(
        "--data", type=Path, help="a folder with tomography/, tfim10/ and spikes/"
    )
    arguments.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    options = arguments.parse_args()
    for name in options.only:
        sections[name](options.quick, options.data)


if __name__ == "__main__":
    main()
