"""Measurements on simulated IBM devices, and the fidelity and size of `GibbsState`."""

from __future__ import annotations

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import Statevector, partial_trace, state_fidelity
from qiskit.transpiler.passes import HLSConfig
from qiskit_aer import AerSimulator
from qiskit_ibm_runtime import SamplerV2
from qiskit_ibm_runtime.fake_provider import (
    FakeBoston,
    FakeGuadalupeV2,
    FakeManilaV2,
    FakeNighthawk,
)

import qbm_qiskit as qq
from qbm_qiskit import models

from timing import parser, rms, table


def synthesized(model: qq.QBM, plugin: str = "default") -> tuple[float, int]:
    """Return the fidelity and the CZ count of the transpiled `GibbsState`."""
    n = model.num_qubits
    circuit = QuantumCircuit(2 * n)
    circuit.append(qq.GibbsState(model), circuit.qubits)
    circuit = transpile(
        circuit, basis_gates=["cz", "rz", "sx", "x"], hls_config=HLSConfig(gibbs_state=[plugin])
    )
    state = partial_trace(Statevector(circuit), range(n, 2 * n))
    return state_fidelity(state, qq.thermal_state(model)), circuit.count_ops()["cz"]


def ising(graph: np.ndarray, beta: float) -> qq.QBM:
    return models.transverse_ising(graph, 1, 1, 0.3, beta=beta)


def measured(quick: bool) -> None:
    """Default options but for the shots, against the truth and against Plefka."""
    cases = [("chain of 2", ising(models.chain(2), 0.5), FakeManilaV2)]
    if not quick:
        tree = [(0, 1), (1, 2), (1, 3), (3, 5), (4, 5), (5, 6)]
        heisenberg = models.xyz(tree, -0.5, -0.5, -0.5, hx=1, hz=0.3, beta=0.5)
        cases = [("3 x 3", ising(models.lattice(3, 3), b), FakeNighthawk) for b in (0.3, 0.5, 1)]
        cases += [("chain of 100", ising(models.chain(100), b), FakeBoston) for b in (0.5, 2)]
        cases += [
            ("heavy-hex of 68", ising(models.heavy_hex(3, 3), b), FakeBoston) for b in (0.5, 2)
        ]
        cases += [("Heisenberg tree", heisenberg, FakeBoston)]
    rows = []
    for name, model, backend in cases:
        method = qq.Measured(backend(), shots=1000 if quick else 100_000)
        report = qq.compare(model, ["auto", method, "plefka2"], time_limit=600)
        row = report["measured"]
        picked = [
            row.estimate.details[key] for key in ("preparation", "mitigation", "two_qubit_gates")
        ]
        errors = [row.rms_error, row.correlation_error, report["plefka2"].rms_error or "-"]
        rows.append([name, model.beta, backend().name, *picked, *errors, row.estimate.seconds])
    header = ["model", "beta", "device", "preparation", "mitigation", "gates"]
    table([*header, "m", "correlations", "m by Plefka 2", "seconds"], rows)


def through_a_sampler(quick: bool) -> None:
    """The RMS of (sampler - simulated path) / standard error, over m and the correlations."""
    backend = FakeManilaV2() if quick else FakeGuadalupeV2()
    rows = []
    for n in [2] if quick else [4, 8]:
        model = ising(models.chain(n), 0.5)
        simulated = qq.Measured(backend, shots=1000 if quick else 10**6).solve(model)
        same = {key: simulated.details[key] for key in ("preparation", "layers", "mitigation")}
        method = qq.Measured(sampler=SamplerV2(backend), shots=4000, draws=200, **same)
        plan = method.plan(model)
        real = plan.run(method.sampler)
        on_sites = (real.magnetization - simulated.magnetization) / real.standard_error
        noise = real.other_standard_errors["correlations"]
        on_edges = (real.correlations - simulated.correlations) / noise
        strings = "drawn" if plan.schedule.weights is None else "listed"
        rows.append([n, strings, plan.num_circuits, rms(np.append(on_sites, on_edges))])
    table(["qubits", "strings", "circuits", "gap / standard error"], rows)


def grid_through_a_sampler() -> None:
    """The 3 x 3 rows again, with IBM's sampler running every circuit in Aer."""
    backend = FakeNighthawk()
    sampler = SamplerV2(AerSimulator.from_backend(backend, method="density_matrix"))
    sampler.options.simulator.seed_simulator = 0
    method = qq.Measured(backend, sampler=sampler, shots=100_000)
    for beta in (0.3, 0.5, 1):
        model = ising(models.lattice(3, 3), beta)
        row = qq.compare(model, ["exact", method], time_limit=600)["measured"]
        print(
            f"beta = {beta}: m {row.rms_error:.4f}, correlations {row.correlation_error:.4f}; "
            f"{row.estimate.notes[0]}",
            flush=True,
        )


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--grid", action="store_true", help="only the 3 x 3 through SamplerV2")
    arguments = command.parse_args()
    if arguments.grid:
        grid_through_a_sampler()
        return
    quick = arguments.quick
    measured(quick)
    through_a_sampler(quick)

    n = 2 if quick else 6
    betas = [1] if quick else [0.2, 0.5, 1, 2, 3, 5]
    ring = models.chain(n, periodic=True)
    rows = [
        [
            field,
            *(
                "{:.4f} ({})".format(*synthesized(models.xyz(ring, 1, 0, 0, hz=field, beta=beta)))
                for beta in betas
            ),
        ]
        for field in (0.5, 1, 1.5)
    ]
    table(["h", *(f"beta = {beta}" for beta in betas)], rows)

    chain = models.transverse_ising(models.chain(2 if quick else 4), 1, 1, 0.2)
    table(
        ["plugin", "fidelity", "CZ"],
        [
            [name, f"{f:.4f}", cz]
            for name in ("default", "exact")
            for f, cz in [synthesized(chain, name)]
        ],
    )


if __name__ == "__main__":
    main()
