"""Other libraries' routes to the same numbers. Needs the `bench` extra.

Each takes a model, does its set-up untimed, and returns the settings worth timing.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg

import qbm_qiskit as qq
from qbm_qiskit.core import Symmetries

Settings = dict[str, Callable[[], np.ndarray]]


def _energy_matrix(model: qq.QBM) -> np.ndarray:
    matrix = model.to_hamiltonian().to_matrix()
    return matrix if matrix.imag.any() else matrix.real.copy()


def _from_spectrum(levels: np.ndarray, vectors: np.ndarray, beta: float) -> np.ndarray:
    weights = np.exp(-beta * (levels - levels.min()))
    return (vectors * (weights / weights.sum())) @ vectors.conj().T


def numpy_state(model: qq.QBM) -> Settings:
    energy = _energy_matrix(model)
    return {"eigh": lambda: _from_spectrum(*np.linalg.eigh(energy), model.beta)}


def qutip_state(model: qq.QBM) -> Settings:
    import qutip

    energy = qutip.Qobj(_energy_matrix(model), isherm=True)
    return {
        "expm": lambda: (state := (-model.beta * energy).expm()).full() / state.tr(),
        "eigs": lambda: (lambda w, v: _from_spectrum(w, v.to_array(), model.beta))(
            *qutip.data.eigs(energy.data, True, True)
        ),
    }


def quimb_state(model: qq.QBM) -> Settings:
    import quimb

    energy = quimb.qarray(_energy_matrix(model))
    return {
        f"autoblock={blocks}": lambda blocks=blocks: np.asarray(
            quimb.thermal_state(quimb.eigh(energy, autoblock=blocks), model.beta)
        )
        for blocks in ((False,) if np.iscomplexobj(energy) else (False, True))
    }


def qbmkit_model(model: qq.QBM) -> tuple[Any, np.ndarray]:
    """Return qbmkit's Hamiltonian family and parameters. Its state is exp(-G)."""
    from qbm.operators import ParamHamiltonian

    energy = model.to_hamiltonian()
    return ParamHamiltonian(energy.paulis.to_labels()), model.beta * energy.coeffs.real


def qbmkit_state(model: qq.QBM) -> Settings:
    from qbm.backends.dense import DenseBackend

    if model.num_qubits > 10:
        return {}
    family, theta = qbmkit_model(model)
    return {"dense": lambda: DenseBackend().thermal_state(family, theta).density_matrix()}


def quspin_sampler(model: qq.QBM) -> Callable[[float, int], tuple[np.ndarray, np.ndarray]]:
    """Return a function that runs finite-temperature Lanczos to a standard error, with a seed."""
    from quspin.basis import spin_basis_1d
    from quspin.operators import hamiltonian
    from quspin.tools.lanczos import lanczos_full

    n, terms = model.num_qubits, {}
    for letters, qubits, value in model.to_sparse_observable().to_sparse_list():
        terms.setdefault(letters.lower(), []).append([value.real, *qubits])
    is_real = not any(letters.count("y") % 2 for letters in terms)
    dtype = np.float32 if is_real else np.complex64
    options = {
        "basis": spin_basis_1d(n),
        "dtype": dtype,
        "check_herm": False,
        "check_symm": False,
        "check_pcon": False,
    }
    energy = hamiltonian([list(item) for item in terms.items()], [], **options)
    sites = [
        [
            hamiltonian([[axis, [[1.0, q]]]], [], **options) if axis != "y" or not is_real else None
            for axis in "xyz"
        ]
        for q in range(n)
    ]
    # The same symmetry average as ours, so that both need the same number of vectors.
    average = Symmetries(model).average

    def sample(rng: np.random.Generator) -> np.ndarray:
        start = (rng.integers(2, size=2**n) * 2 - 1).astype(dtype) / dtype(2 ** (n / 2))
        levels, mixes, basis = lanczos_full(energy, start, 16, full_ortho=False, eps=1e-5)
        cooled = (mixes @ (np.exp(-model.beta * levels / 2) * mixes[0])).astype(dtype) @ basis
        size = linalg.norm(cooled)
        cooled /= size
        values = [
            0 if op is None else np.vdot(cooled, op.dot(cooled)).real for row in sites for op in row
        ]
        return np.append(average(np.reshape(values, (n, 3))), 1) * float(size) ** 2

    def run(error: float, seed: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(seed)
        samples = [sample(rng) for _ in range(15)]
        while True:
            samples.append(sample(rng))
            total = np.sum(samples, axis=0)
            without = total - samples
            spread = np.sqrt((len(samples) - 1) * (without[:, :-1] / without[:, -1:]).var(axis=0))
            if spread.max() <= error:
                return (total[:-1] / total[-1]).reshape(n, 3), spread.reshape(n, 3)

    return run


EXACT = {"NumPy": numpy_state, "QuTiP": qutip_state, "quimb": quimb_state, "qbmkit": qbmkit_state}
