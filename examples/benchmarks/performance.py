"""Time this library and its peers on the same models, and check that the answers agree.

With `--out docs` it rewrites the tables and the picture of docs/performance.md.
"""

from __future__ import annotations

import time
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from scipy import sparse

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit._numerics import aligned_zeros
from qbm_qiskit.core import pauli_sum_of
from qbm_qiskit.methods.exact import kernels
from qbm_qiskit.methods.typicality.matrix_free import MatrixFree

import peers
from timing import best_time, free_fermions, in_fresh_process, parser, publish, rms, table

FAMILIES = {
    "generic chain": lambda n: models.random_generic(models.chain(n), seed=1),
    "Ising chain": lambda n: models.transverse_ising(models.chain(n)),
    "generic complete graph": lambda n: models.random_generic(models.complete(n), seed=1),
}


def race(model: qq.QBM, peer: str, only: str | None = None) -> tuple[float, str | None]:
    """Return a peer's best time to form rho, and the setting that gave it."""
    energy, times = model.to_hamiltonian().to_matrix(sparse=True), {}
    expected = qq.Exact().solve(model).energy if model.num_qubits < 11 else None
    for setting, work in peers.EXACT[peer](model).items():
        if only in (None, setting):
            times[setting], rho = best_time(work, patience=0.5)
            expected = expected or qq.Exact().solve(model).energy
            assert abs(energy.multiply(rho.T).sum().real - expected) < 1e-9, peer
    return (min(times.values()), min(times, key=times.get)) if times else (np.nan, None)


def exact(quick: bool, out: Path) -> str:
    names, sizes = (["NumPy"], [6]) if quick else (list(peers.EXACT), [8, 9, 10, 11])
    rows, (figure, panels) = (
        [],
        plt.subplots(1, 3, figsize=(11, 3.6), sharey=True, layout="constrained"),
    )
    for axes, (family, make) in zip(panels, FAMILIES.items(), strict=True):
        best, curves = {}, []
        for peer in names:
            race(make(sizes[0]), peer)  # Some compile on first use.
        for n in sizes:
            # At the largest size each peer runs only in the setting that was its best below.
            timed = {p: race(make(n), p, best.get(p) if n > 10 else None) for p in names}
            best = {peer: setting for peer, (_, setting) in timed.items()}
            ours, theirs = (
                best_time(partial(qq.Exact().solve, make(n)), patience=3)[0],
                [t for t, _ in timed.values()],
            )
            curves.append([ours, *theirs])
            if n >= 10 or quick:
                rows.append(
                    [
                        family,
                        n,
                        ours,
                        *(t if t > 0 else "-" for t in theirs),
                        theirs[0] / ours,
                        np.nanmin(theirs) / ours,
                    ]
                )
        axes.semilogy(sizes, curves, "o-", markersize=4, label=["Exact", *names])
        axes.set(title=family, xlabel="qubits", xticks=sizes)
    panels[0].set_ylabel("seconds")
    panels[0].legend(frameon=False)
    figure.savefig(out / "performance.png", dpi=90)
    return table(
        ["model", "qubits", "`Exact`", *names, "gain on NumPy", "gain on the fastest"], rows
    )


def kernel_gains(model: qq.QBM, large: qq.QBM) -> tuple[float, float]:
    """Time both compiled products against SciPy's CSR product in its best shape."""
    matrix, other = (m.to_hamiltonian().to_matrix(sparse=True) for m in (model, large))
    is_real, size = not matrix.data.imag.any(), matrix.shape[0]
    matrix, other = (
        (matrix.real.copy(), other.real.astype(np.float32))
        if is_real
        else (matrix, other.astype(np.complex64))
    )
    line = kernels.block_width(size)
    blocks = aligned_zeros(2 * size * line, float).reshape(2, size, line)
    blocks += 1
    arrays = matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data
    starts = np.arange(1), np.ones(1)
    ours = best_time(
        partial(kernels.product(line, not is_real), *arrays, *starts, *blocks, 0.0), 9
    )[0]
    dense = [np.ones((size, width), matrix.dtype) for width in (8, 32, 64, 128)]
    theirs = min(best_time(lambda v=v: matrix @ v - v)[0] / v.shape[1] for v in dense) * (
        line if is_real else line // 2
    )
    vector = aligned_zeros(other.shape[0], other.dtype)
    vector += 1
    step = MatrixFree(pauli_sum_of(large).pruned(), other.dtype).doubling_step()
    return theirs / ours, best_time(lambda: other @ vector - vector)[0] / best_time(
        partial(step, vector, vector.copy()), 9
    )[0]


def exact_limits(quick: bool, out: Path) -> str:
    sizes, betas, n, large = (
        ([6], [1], 6, 8) if quick else ([8, 9, 10], [0.1, 1, 30, 1e3, 1e6], 12, 17)
    )
    rows = []
    for family, make in FAMILIES.items():
        cases = [make(k).with_beta(beta) for k in sizes for beta in betas]
        worst = max(
            best_time(partial(qq.Exact().solve, m), 0.3)[0]
            / best_time(peers.numpy_state(m)["eigh"], 0.3)[0]
            for m in cases
        )
        rows.append([family, worst, *kernel_gains(make(n), make(large))])
    return table(
        ["model", "`Exact` / NumPy at worst", "block kernel gain", "matrix-free kernel gain"], rows
    )


def typicality(quick: bool, out: Path) -> str:
    n, error, rows = (8, 0.05, []) if quick else (20, 0.01, [])
    for family in list(FAMILIES)[:2]:
        model = FAMILIES[family](n)
        qq.Typicality(1.0).solve(model)
        ours, theirs = qq.Typicality(error).solve(model), np.nan
        if not quick:
            sampler, start = peers.quspin_sampler(model), time.perf_counter()
            m, spread = sampler(error, 0)
            theirs = time.perf_counter() - start
            assert (np.abs(m - ours.magnetization) <= 5 * np.hypot(spread, ours.error)).all()
        rows.append(
            [
                f"{family} of {n}",
                ours.details["vectors"],
                ours.seconds,
                theirs,
                theirs / ours.seconds,
            ]
        )
    return table(
        [f"to a standard error of {error}", "vectors", "`Typicality`", "QuSpin", "gain"], rows
    )


def error_bars(quick: bool, out: Path) -> str:
    n, seeds, rows = (6, 2, []) if quick else (14, 40, [])
    coupling, transverse = np.random.default_rng(0).uniform(0.5, 1.5, (2, n))
    for beta in (0.3, 1, 2, 3):
        model = models.transverse_ising(models.chain(n), coupling[1:], transverse, beta=beta)
        truth = free_fermions(coupling[1:], transverse, beta)[0]
        runs = [qq.Typicality(0.01, seed).solve(model) for seed in range(seeds)]
        scores = [(e.magnetization - truth)[:, 0] / e.standard_error[:, 0] for e in runs]
        rows.append([beta, runs[0].details["low_states"], rms(scores)])
    return table(
        [f"beta, {n} qubits, {seeds} seeds", "low states", "RMS of error / error bar"], rows
    )


def lattice(side: int) -> qq.QBM:
    edges, rng = models.lattice(side, side, periodic=True), np.random.default_rng(0)
    return qq.QBM(
        rng.normal(0, 0.3, (side * side, 3)), edges, rng.normal(0, 0.08, (len(edges), 3, 3))
    )


def block_matrix(model: qq.QBM) -> sparse.bsr_array:
    """Return the symmetric 3n x 3n matrix of the couplings."""
    rows, columns = model.edges.T.ravel(), model.edges[:, ::-1].T.ravel()
    order = np.argsort(rows, kind="stable")
    place = np.argsort(order).reshape(2, -1)
    blocks = np.empty((len(order), 3, 3))
    blocks[place[0]], blocks[place[1]] = model.w, model.w.swapaxes(1, 2)
    starts = np.append(0, np.cumsum(np.bincount(rows, minlength=model.num_qubits)))
    arrays = blocks, columns[order].astype(np.int32), starts.astype(np.int32)
    return sparse.bsr_array(arrays, shape=(model.h.size,) * 2, blocksize=(3, 3))


def on_lattice(side: int, method: str) -> tuple[float, float, float]:
    """Return the seconds, the same in BSR products, and the residual."""
    model = lattice(side)
    estimate = qq.solve(model, method)
    seconds, residual = estimate.seconds, estimate.details["residual"]
    del estimate
    matrix = block_matrix(model)
    return seconds, seconds / best_time(partial(matrix.dot, model.h.ravel()))[0], residual


def million(quick: bool, out: Path) -> str:
    small, large, rows = (3, 10, []) if quick else (316, 1000, [])
    for method in ("mean-field", "plefka2")[: 1 if quick else 2]:
        (less, (short, _, _)), (peak, (seconds, products, residual)) = (
            in_fresh_process(on_lattice, k, method) for k in (small, large)
        )
        rows.append([method, seconds, products, residual, peak, seconds / short, peak / less])
    return table(
        [
            f"{large} x {large}",
            "seconds",
            "BSR products",
            "residual",
            "GiB",
            f"time / {small} x {small}",
            "memory likewise",
        ],
        rows,
    )


LARGEST = {
    "`Exact`, generic chain of 14": lambda: qq.Exact().solve(FAMILIES["generic chain"](14)),
    "`Exact`, classical SK model of 28": lambda: qq.Exact().solve(
        models.sherrington_kirkpatrick(28, 0, seed=0)
    ),
    "`Typicality`, Ising chain of 26": lambda: qq.Typicality().solve(FAMILIES["Ising chain"](26)),
    "`MeanField`, generic complete graph of 2,000, beta 0.3": lambda: qq.MeanField().solve(
        FAMILIES["generic complete graph"](2000).with_beta(0.3)
    ),
    "`Plefka(2)`, the same": lambda: qq.Plefka(2).solve(
        FAMILIES["generic complete graph"](2000).with_beta(0.3)
    ),
    "`Plefka(3)`, the same of 200": lambda: qq.Plefka(3).solve(
        FAMILIES["generic complete graph"](200).with_beta(0.3)
    ),
}


def run_largest(name: str) -> float:
    return LARGEST[name]().seconds


def largest(quick: bool, out: Path) -> str:
    rows = [
        [name, *in_fresh_process(run_largest, name)[::-1]] for name in ([] if quick else LARGEST)
    ]
    return table(["job", "seconds", "GiB"], rows)


def main() -> None:
    sections = {
        work.__name__: work
        for work in (exact, exact_limits, typicality, error_bars, million, largest)
    }
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=sections, default=list(sections))
    options = arguments.parse_args()
    for name in options.only:
        text = sections[name](options.quick, options.out)
        if not options.quick:
            publish(options.out / "performance.md", name, text)


if __name__ == "__main__":
    main()
