"""Each method, and observables, response and sampling."""

from __future__ import annotations

from typing import Any

import numpy as np
from qiskit.quantum_info import PauliList, SparsePauliOp, partial_trace
from scipy import sparse

import qbm_qiskit as qq
from qbm_qiskit import models

import monte_carlo as alps
import peers
import tensor_networks as tenpy
from . import plain
from .case import Inputs, Race, Work, case, largest_gap


def mean_field_unit(model: qq.QBM) -> dict[str, Work]:
    """Any job can be timed beside this, as the model is made so warm that it converges."""
    return {"SciPy's mean field": lambda: plain.mean_field(model.h, model.edges, model.w / 4)}


def beside_eigh(method: Any, model: qq.QBM, tolerance: float = 1e-8) -> Race:
    H = model.to_hamiltonian()
    return Race(
        lambda: qq.solve(model, method).energy,
        {"NumPy": lambda: plain.energy(H)},
        tolerance=tolerance,
    )


def beside_mean_field(method: Any, model: qq.QBM) -> Race:
    return Race(lambda: qq.solve(model, method), unit=mean_field_unit(model))


@case("`solve`", "chain of {}", 3, 4, 10)
def solve(length: int, inputs: Inputs) -> Race:
    return beside_eigh(qq.Auto(), inputs.chain(length))


@case("`Exact`", "{} coupled qubits", 3, 4, 10)
def exact(n: int, inputs: Inputs) -> Race:
    """The peers are given the matrix, and are timed only until they have rho."""
    model = inputs.generic(models.complete(n))
    matrix = model.to_hamiltonian().to_matrix()
    others = {"NumPy": peers.numpy_state(model)["eigh"]}
    if inputs.has("qutip"):
        others["QuTiP"] = peers.qutip_state(model)["eigs"]
    if inputs.has("quimb"):
        others["quimb"] = peers.quimb_state(model)["autoblock=False"]
    return Race(
        lambda: qq.Exact().solve(model).energy,
        others,
        gap=lambda energy, rho: abs(energy - np.vdot(matrix, rho)),
    )


@case("`thermal_state`", "chain of {}", 3, 4, 9)
def thermal_state(length: int, inputs: Inputs) -> Race:
    model = inputs.chain(length)
    H = model.to_hamiltonian()
    return Race(lambda: qq.thermal_state(model).data, {"NumPy": lambda: plain.thermal(H)[0]})


@case("`thermal_expectation`", "{} qubits, long terms", 3, 4, 9)
def thermal_expectation(n: int, inputs: Inputs) -> Race:
    labels = ["".join(letters) for letters in inputs.rng.choice(list("IXYZ"), (5 * n, n))]
    H = SparsePauliOp(labels, inputs.rng.normal(0, 0.3, len(labels)))
    return Race(
        lambda: qq.thermal_expectation(H, H.paulis), {"NumPy": lambda: plain.thermal_means(H)}
    )


@case("`AerDensityMatrix`", "chain of {}", 2, 3, 6)
def aer(length: int, inputs: Inputs) -> Race:
    return beside_eigh(qq.AerDensityMatrix(), inputs.chain(length), 1e-6)


@case("`Typicality`", "chain of {}", 6, 10, 17)
def typicality(length: int, inputs: Inputs) -> Race:
    model, error = inputs.chain(length, 0.5), 0.02
    others = {}
    if inputs.has("quspin"):
        sampler = peers.quspin_sampler(model)
        others["QuSpin"] = lambda: sampler(error, 0)[0]
    method = qq.Typicality(error)
    return Race(
        lambda: method.solve(model).magnetization, others, mean_field_unit(model), 6 * error
    )


@case("`MeanField`", "side {}", 2, 3, 200)
def mean_field(side: int, inputs: Inputs) -> Race:
    model = inputs.generic(models.lattice(side, side), 0.3)
    return Race(
        lambda: qq.MeanField().solve(model).magnetization,
        {"SciPy": lambda: plain.mean_field(model.h, model.edges, model.w)},
    )


@case("`mean_field_solutions`", "side {}", 2, 3, 40)
def solutions(side: int, inputs: Inputs) -> Race:
    model = inputs.generic(models.lattice(side, side), 0.3)
    starts = inputs.rng.uniform(-0.5, 0.5, (10, *model.h.shape))
    return Race(
        lambda: qq.mean_field_solutions(model, len(starts))[0].magnetization,
        {"SciPy": lambda: [plain.mean_field(model.h, model.edges, model.w, m) for m in starts]},
    )


@case("`Plefka(2)`", "{} coupled qubits", 3, 6, 200)
def plefka2(n: int, inputs: Inputs) -> Race:
    return beside_mean_field(qq.Plefka(2), inputs.generic(models.complete(n), 0.5))


@case("`Plefka(3)`", "side {}", 2, 3, 20)
def plefka3(side: int, inputs: Inputs) -> Race:
    return beside_mean_field(qq.Plefka(3), inputs.generic(models.triangular(side, side), 0.5))


@case("`Cavity`", "{} coupled qubits", 4, 10, 40)
def cavity(n: int, inputs: Inputs) -> Race:
    model = models.sherrington_kirkpatrick(n, 1.5, beta=0.5, seed=inputs.seed())
    return beside_mean_field(qq.Cavity(), model)


@case("`Clusters`", "side {}", 2, 3, 8)
def clusters(side: int, inputs: Inputs) -> Race:
    return beside_mean_field(qq.Clusters(), inputs.generic(models.lattice(side, side), 0.5))


@case("`LinkedClusters`", "side {}", 2, 3, 16)
def linked_clusters(side: int, inputs: Inputs) -> Race:
    return beside_mean_field(qq.LinkedClusters(), inputs.generic(models.lattice(side, side), 0.5))


@case("`BlockClusters`", "kagome, blocks of {}", 5, 7, 11)
def block_clusters(size: int, inputs: Inputs) -> Race:
    graph = models.kagome(6, 6, periodic=True)
    model = models.heisenberg(graph, beta=inputs.rng.uniform(0.4, 0.6))
    return beside_mean_field(qq.BlockClusters(size), model)


@case("`MonteCarlo`", "Heisenberg, side {}", 2, 4, 8)
def monte_carlo(side: int, inputs: Inputs) -> Race:
    """The seconds of ALPS are scaled to our error of the energy, and the gap is in errors."""
    model, program, parameters = alps.peers(side)["Heisenberg, beta 2"]
    error = 0.05 if inputs.quick else 0.008
    method = qq.MonteCarlo(error=error, seed=inputs.seed(), log_partition=False)
    parameters |= {"L": side, "THERMALIZATION": 500, "SWEEPS": 8192, "SEED": inputs.seed()}

    def ours() -> tuple[float, float]:
        estimate = method.solve(model)
        return estimate.energy, estimate.other_errors["energy"]

    return Race(
        ours,
        {"ALPS": lambda: alps.by_alps(program, parameters)} if inputs.has("pyalps") else {},
        mean_field_unit(model),
        tolerance=5,
        gap=lambda own, other: abs(own[0] - other[0]) / np.hypot(own[1], other[1]),
        their_seconds=lambda own, other: other[2] * (other[1] / own[1]) ** 2,
    )


@case("`GibbsSampler`", "side {}", 2, 3, 20)
def gibbs_sampler(side: int, inputs: Inputs) -> Race:
    edges = models.lattice(side, side)
    h = inputs.rng.uniform(0, 0.3, side**2)
    half = sparse.csr_array((inputs.rng.uniform(0, 0.4, len(edges)), edges.T), (len(h), len(h)))
    model, method = (
        models.boltzmann_machine(h, half.toarray()),
        qq.GibbsSampler(sweeps=1000, chains=32),
    )
    return Race(
        lambda: method.solve(model).magnetization[:, 2],
        {"NumPy": lambda: plain.gibbs_on_a_square(h, half + half.T, 1000, 32)},
        tolerance=0.06,
    )


@case("`TensorNetwork`", "Ising chain of {}", 4, 8, 40)
def tensor_network(length: int, inputs: Inputs) -> Race:
    coupling, transverse = inputs.rng.uniform(0.5, 1.5, (2, length))
    model = models.transverse_ising(models.chain(length), coupling[1:], transverse)
    by_tenpy = {"TeNPy": lambda: tenpy.by_tenpy(model, "4_opt", 3, 16)[0]}
    return Race(
        lambda: tenpy.x_and_zz(qq.TensorNetwork(error=1e-5).solve(model)),
        by_tenpy if inputs.has("tenpy") else {},
        mean_field_unit(model),
        tolerance=1e-4,
    )


@case("`TensorNetwork` in 2D", "side {}", 2, 3, 8)
def tensor_network_2d(side: int, inputs: Inputs) -> Race:
    model = inputs.generic(models.lattice(side, side), 0.3)
    return beside_mean_field(qq.TensorNetwork(error=1e-3), model)


@case("1000 shots of a network", "chain of {}", 4, 8, 100)
def network_shots(length: int, inputs: Inputs) -> Race:
    model = inputs.ising(models.chain(length))
    return Race(lambda: qq.TensorNetwork().sample(model, 1000), unit=mean_field_unit(model))


@case("1000 Monte Carlo shots", "side {}", 2, 3, 12)
def monte_carlo_shots(side: int, inputs: Inputs) -> Race:
    model = inputs.ising(models.lattice(side, side))
    return Race(lambda: qq.MonteCarlo().sample(model, 1000), unit=mean_field_unit(model))


@case("four observables", "chain of {}", 3, 4, 10)
def observables(n: int, inputs: Inputs) -> Race:
    model, waves = inputs.chain(n), np.linspace(0, np.pi, 9)
    H = model.to_hamiltonian()
    wanted = {
        "order": qq.OrderParameter("Z"),
        "pairs": qq.Correlations("ZZ"),
        "factor": qq.StructureFactor(np.arange(n), waves),
        "state": qq.ReducedState([0, 1]),
    }

    def ours() -> list[Any]:
        found = qq.solve(model, observables=wanted).observables
        return [found["order"].fourth, found["pairs"], found["factor"], found["state"].data]

    def by_numpy() -> list[Any]:
        rho = plain.thermal(H)[0]
        chances = rho.diagonal().real
        spins = 1 - 2 * (np.arange(2**n) >> np.arange(n)[:, None] & 1)
        phases = np.exp(1j * np.outer(waves, np.arange(n)))
        factor = np.abs(phases @ spins) ** 2 @ chances / n
        state = partial_trace(rho, list(range(2, n))).data
        return [spins.mean(axis=0) ** 4 @ chances, spins * chances @ spins.T, factor, state]

    return Race(ours, {"NumPy": by_numpy}, gap=lambda a, b: max(map(largest_gap, a, b)))


@case("`susceptibility`", "chain of {}", 3, 4, 8)
def susceptibility(n: int, inputs: Inputs) -> Race:
    model = inputs.chain(n)
    H = model.to_hamiltonian()
    spins = PauliList(["I" * (n - 1 - i) + axis + "I" * i for i in range(n) for axis in "XYZ"])
    return Race(
        lambda: qq.susceptibility(model, "exact").reshape(3 * n, -1),
        {"NumPy": lambda: plain.metric(H, spins)},
        tolerance=1e-6,
    )


@case("`pair_correlations`", "side {}", 2, 3, 60)
def pair_correlations(side: int, inputs: Inputs) -> Race:
    model = inputs.generic(models.lattice(side, side), 0.5)
    pairs = [(0, far) for far in range(1, side**2)]
    return Race(
        lambda: qq.pair_correlations(model, qq.Plefka(), pairs), unit=mean_field_unit(model)
    )
