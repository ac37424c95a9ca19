"""`Exact` against numpy.linalg.eigh plus forming rho, and its compiled kernel against SciPy."""

from __future__ import annotations

from functools import partial

import numpy as np

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit.exact import chebyshev, kernels

from timing import best_time, in_fresh_process, parser, table

FAMILIES = {
    "generic chain": lambda n: models.random_generic(models.chain(n), seed=1),
    "transverse Ising chain": lambda n: models.transverse_ising(models.chain(n)),
    "the same with random Z fields": lambda n: models.random_transverse_ising(
        models.chain(n), seed=1
    ),
    "generic complete graph": lambda n: models.random_generic(models.complete(n), seed=1),
}


def by_eigh(exponent: np.ndarray) -> np.ndarray:
    levels, vectors = np.linalg.eigh(exponent)
    weights = np.exp(levels - levels[-1])
    return (vectors * (weights / weights.sum())) @ vectors.conj().T


def race(model: qq.QBM) -> tuple[float, float]:
    """Time both, with the matrix built beforehand for eigh, and check that they agree."""
    energy = model.to_hamiltonian().to_matrix()
    energy = energy if energy.imag.any() else energy.real.copy()
    ours, estimate = best_time(partial(qq.Exact().solve, model))
    theirs, rho = best_time(partial(by_eigh, -model.beta * energy))
    assert abs(np.vdot(energy, rho).real - estimate.energy) < 1e-9
    return ours, theirs


def kernel_gain(model: qq.QBM) -> float:
    matrix = model.to_hamiltonian().to_matrix(sparse=True)
    is_real, size = not matrix.data.imag.any(), matrix.shape[0]
    matrix = matrix.real.copy() if is_real else matrix
    blocks = [kernels.zero_block(size, 2 - is_real) for _ in range(2)]
    arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data
    step = kernels.step_real if is_real else kernels.step_complex
    blocks[0] += 1
    ours = best_time(partial(step, *arrays, *blocks))[0] / chebyshev.BLOCK
    widths = (8, 32, 64, 128)
    dense = [np.ones((size, width), matrix.dtype) for width in widths]
    return min(best_time(lambda v=v: matrix @ v - v)[0] / v.shape[1] for v in dense) / ours


def solve_chain(n: int) -> float:
    return qq.Exact().solve(FAMILIES["generic chain"](n)).seconds


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    n, sizes, betas, large = (
        (6, [6], [1], 7) if quick else (12, [8, 9, 10], [0.1, 1, 30, 1e3, 1e6], 14)
    )
    rows = []
    for name, make in FAMILIES.items():
        ours, theirs = race(make(n))
        ratios = [np.divide(*race(make(k).with_beta(beta))) for k in sizes for beta in betas]
        rows.append([name, ours, theirs, theirs / ours, max(ratios), kernel_gain(make(n))])
    table(
        [
            f"{n} qubits, beta = 1",
            "Exact, s",
            "eigh, s",
            "gain",
            "worst Exact / eigh",
            "kernel gain",
        ],
        rows,
    )
    peak, seconds = in_fresh_process(solve_chain, large)
    print(f"A generic chain of {large} qubits: {seconds:.1f} s, {peak:.2f} GiB at the peak.")


if __name__ == "__main__":
    main()
