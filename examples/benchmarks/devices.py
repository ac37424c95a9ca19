"""Gibbs circuits: measured on a simulated IBM device, and their fidelity and size without noise."""

from __future__ import annotations

from qiskit import QuantumCircuit, transpile
from qiskit.quantum_info import Statevector, partial_trace, state_fidelity
from qiskit.transpiler.passes import HLSConfig
from qiskit_ibm_runtime.fake_provider import FakeManilaV2, FakeTorino

import qbm_qiskit as qq
from qbm_qiskit import models

from timing import parser, table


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


def main() -> None:
    quick = parser(__doc__).parse_args().quick
    n, backend, shots = (2, FakeManilaV2(), 1000) if quick else (6, FakeTorino(), 100_000)
    rows = []
    for beta in (0.5, 2):
        model = models.transverse_ising(models.chain(n), 1, 1, 0.3, beta=beta)
        methods = {
            name: qq.Measured(backend, shots=shots, mitigation=name) for name in ("readout", "zne")
        }
        report = qq.compare(model, {"exact": "exact", "mean field": "mean-field", **methods})
        for name in methods:
            row = report[name]
            rows.append(
                [
                    beta,
                    name,
                    row.estimate.details["layers"],
                    row.rms_error,
                    *row.error_budget.values(),
                    report["mean field"].rms_error,
                ]
            )
    table(
        [
            "beta",
            "mitigation",
            "layers",
            "RMS error",
            "circuit bias",
            "device bias",
            "shot noise",
            "mean field",
        ],
        rows,
    )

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
