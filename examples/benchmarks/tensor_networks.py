"""Tensor networks beside TeNPy, and their scaling and accuracy."""

from __future__ import annotations

import time
from importlib.util import find_spec

import numpy as np
from qiskit.quantum_info import SparsePauliOp

import qbm_qiskit as qq
from qbm_qiskit import models
from qbm_qiskit._runtime import single_threaded

from timing import free_fermions, in_fresh_process, parser, publish, table


def ising_chain(length: int, beta: float) -> tuple[qq.QBM, np.ndarray]:
    """Return a disordered chain, and its true <X> and <ZZ> end to end."""
    coupling, transverse = np.random.default_rng(0).uniform(0.5, 1.5, (2, length))
    model = models.transverse_ising(models.chain(length), coupling[1:], transverse, beta=beta)
    if length > 2000:
        return model, np.array(np.nan)
    m, bonds = free_fermions(coupling[1:], transverse, beta)
    return model, np.append(m[:, 0], bonds)


def x_and_zz(estimate: qq.Estimate) -> np.ndarray:
    return np.append(estimate.magnetization[:, 0], estimate.correlations[:, 2, 2])


def by_tenpy(model: qq.QBM, order: int | str, steps: int, bond: int) -> tuple[np.ndarray, float]:
    """Return <X> and <ZZ> by purification and fourth-order TEBD, and the seconds."""
    from tenpy.algorithms.purification import PurificationTEBD
    from tenpy.models.spins import SpinChain
    from tenpy.models.tf_ising import TFIChain
    from tenpy.networks.purification_mps import PurificationMPS

    n = model.num_qubits
    _, fields, _, couplings = model.per_beta
    start = time.perf_counter()
    if fields.any():
        chain = TFIChain({"L": n, "J": couplings[:, 2, 2], "g": fields[:, 0], "conserve": None})
        names = "Sigmaz", "Sigmax"
    else:
        chain = SpinChain({"L": n, "Jx": 4, "Jy": 4, "Jz": 4, "conserve": "Sz"})
        names = None, "Sigmaz"
    state = PurificationMPS.from_infiniteT(chain.lat.mps_sites(), unit_cell_width=n)
    limits = {"chi_max": bond, "svd_min": 1e-8}
    engine = PurificationTEBD(state, chain, {"trunc_params": limits})
    step = model.beta / 2 / steps
    engine.calc_U(order, step, type_evo="imag")
    engine.evolve(steps, step)
    state.canonical_form()
    if names[0] is None:
        values = np.append(np.zeros(n), chain.bond_energies(state) / 3)
    else:
        pairs = [[(names[1], site), (names[1], site + 1)] for site in range(n - 1)]
        bonds = [state.expectation_value_term(pair) for pair in pairs]
        values = np.append(state.expectation_value(names[0]), bonds)
    return values.real, time.perf_counter() - start


def beside_tenpy() -> str:
    heisenberg = models.xyz(models.chain(64), -1, -1, -1, beta=1)
    converged = x_and_zz(qq.TensorNetwork(error=1e-7, budget=30).solve(heisenberg))
    cases = {
        "Heisenberg, beta 1": (heisenberg, converged, (4, 11, 64)),
        "disordered Ising, beta 4": (*ising_chain(64, 4), ("4_opt", 20, 16)),
    }
    rows = []
    for name, (model, truth, settings) in cases.items():
        ours = qq.TensorNetwork(error=1e-6).solve(model)
        row = [name, np.abs(x_and_zz(ours) - truth).max(), ours.details["largest_error"]]
        row.append(ours.seconds)
        if find_spec("tenpy"):
            # TeNPy's small matrices are faster on one thread than on two.
            with single_threaded():
                values, seconds = by_tenpy(model, *settings)
            row += [np.abs(values - truth).max(), seconds, seconds / ours.seconds]
        rows.append(row)
    header = "largest error", "stated", "seconds", "TeNPy's error", "its seconds", "gain"
    return table(["chain of 64", *header], rows)


def timed_chain(length: int) -> tuple[float, float, np.ndarray]:
    model = ising_chain(length, 1)[0]
    estimate = qq.TensorNetwork(error=1e-6).solve(model)
    return estimate.seconds, estimate.details["largest_error"], x_and_zz(estimate)


def scaling(lengths: tuple[int, ...]) -> None:
    rows = []
    for length in lengths:
        peak, (seconds, stated, values) = in_fresh_process(timed_chain, length)
        error = np.abs(values - ising_chain(length, 1)[1]).max()
        rows.append([length, "-" if np.isnan(error) else error, stated, seconds, peak])
    table(["Ising chain, beta 1", "largest error", "stated", "seconds", "peak GiB"], rows)


def cluster_ising(length: int, beta: float) -> tuple[qq.QBM, float, np.ndarray]:
    """Return H = -sum ZXZ + 0.5 sum YY - 0.3 sum X, with psi and <X>, <YY> and <ZXZ> end to end."""
    kinds = [("X", -0.3, 0), ("YY", 0.5, -1), ("ZXZ", -1.0, 2)]
    terms = [
        (label, list(range(site, site + len(label))), coefficient)
        for label, coefficient, _ in kinds
        for site in range(length + 1 - len(label))
    ]
    model = qq.QBM.from_hamiltonian(SparsePauliOp.from_sparse_list(terms, length), beta)
    # Each term is a product of two Majorana modes, a_i b_(i + offset), with this sign.
    signs = {0: 1, -1: 1, 2: -1}
    modes = sum(
        -beta * coefficient * signs[offset] * np.eye(length, k=offset)
        for _, coefficient, offset in kinds
    )
    u, s, vt = np.linalg.svd(modes)
    means = (u * np.tanh(s)) @ vt
    values = [signs[offset] * np.diag(means, offset) for _, _, offset in kinds]
    return model, np.logaddexp(s, -s).sum(), np.concatenate(values)


def random_tree(size: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    return [(int(rng.integers(site)), site) for site in range(1, size)]


def largest_gap(estimate: qq.Estimate, truth: qq.Estimate) -> float:
    of_m = np.abs(estimate.magnetization - truth.magnetization).max()
    return max(of_m, np.abs(estimate.correlations - truth.correlations).max())


def described(name: str, estimate: qq.Estimate, error: float | str) -> list[object]:
    shape, bond, stated = (estimate.details[key] for key in ("shape", "bond", "largest_error"))
    return [name, f"{shape}, {bond}", error, stated, estimate.seconds]


def accuracy() -> None:
    rng = np.random.default_rng(0)
    graphs = {
        "generic chains of 12, beta 1 to 4": [(models.chain(12), beta) for beta in (1, 2, 4, 4)],
        "generic trees of 12, beta 1 to 4": [(random_tree(12, rng), beta) for beta in (1, 2, 4, 4)],
        "generic 3 x 4, beta 2": [(models.lattice(3, 4), 2)],
    }
    rows = []
    for name, draws in graphs.items():
        results = []
        for seed, (graph, beta) in enumerate(draws):
            model = models.random_generic(graph, beta=beta, seed=seed)
            estimate = qq.solve(model, "tensor-network")
            results.append(
                described(name, estimate, largest_gap(estimate, qq.solve(model, "exact")))
            )
        rows.append(max(results, key=lambda row: row[2]))

    model = models.random_generic(models.heavy_hex(6, 3), beta=4, seed=0)
    loose_ends = models.random_generic([*model.edges, (12, 125), (112, 126)], beta=4, seed=0)
    estimate = qq.TensorNetwork(error=1e-3).solve(loose_ends)
    finer = qq.TensorNetwork(error=1e-4, budget=80).solve(loose_ends)
    name = "generic heavy-hex of 127, beta 4, `error=1e-3`"
    rows.append(described(name, estimate, largest_gap(estimate, finer)))

    model, _, truth = cluster_ising(100, 3)
    estimate = qq.TensorNetwork(error=1e-5, budget=140).solve(model)
    found = estimate.magnetization[:, 0], estimate.correlations[:, 1, 1], estimate.long_correlations
    name = "cluster-Ising of 100, beta 3, `error=1e-5, budget=140`"
    rows.append(described(name, estimate, np.abs(np.concatenate(found) - truth).max()))
    table(["model", "shape, bond", "largest error", "stated", "seconds"], rows)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument(
        "--peer-only", action="store_true", help="only the comparison with TeNPy"
    )
    options = arguments.parse_args()
    if options.quick:
        model, psi, _ = cluster_ising(6, 0.5)
        print(qq.solve(model, "tensor-network").log_partition - psi)
        return
    publish(options.out / "performance.md", "tenpy", beside_tenpy())
    if not options.peer_only:
        scaling((1000, 10_000))
        accuracy()


if __name__ == "__main__":
    main()
