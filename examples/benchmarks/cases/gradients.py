"""Thermal means as a function of a Hamiltonian's parameters."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import SparsePauliOp

import qbm_qiskit as qq

from . import plain
from .case import Inputs, Race, case


def free_chain(n: int, inputs: Inputs) -> SparsePauliOp:
    """Return H = -sum theta[k] P[k] over all terms of a chain."""
    paulis = inputs.chain(n).to_hamiltonian().paulis
    return SparsePauliOp(paulis, -np.array(ParameterVector("theta", len(paulis))))


def gradient_race(
    adapted: Callable[[qq.ThermalMap], Callable[..., np.ndarray]],
    n: int,
    batch: int,
    inputs: Inputs,
) -> Race:
    """Race for the gradient of a weighted sum of all means, at each point of a batch."""
    H = free_chain(n, inputs)
    outputs = list(map(SparsePauliOp, H.paulis))
    values, weights = inputs.rng.normal(0, 0.3, (2, batch, len(H)))
    ours = adapted(qq.ThermalMap(H, outputs))

    def by_numpy(point: np.ndarray, own: np.ndarray) -> np.ndarray:
        return plain.metric_product(SparsePauliOp(H.paulis, -point), SparsePauliOp(H.paulis, own))

    others = {"NumPy": lambda: list(map(by_numpy, values, weights))}
    if inputs.has("torch"):
        from gradients import gradient, through_eigh

        means = through_eigh(outputs)
        others["PyTorch"] = lambda: gradient(means, values, weights)
    return Race(lambda: ours(values, weights), others, tolerance=1e-5)


@case("`ThermalMap.vjp`", "chain of {}", 3, 4, 9)
def vjp(n: int, inputs: Inputs) -> Race:
    return gradient_race(lambda f: f.vjp, n, 1, inputs)


@case("PyTorch gradient", "{} chains of 4", 1, 1, 500)
def torch_gradient(batch: int, inputs: Inputs) -> Race:
    def adapted(f: qq.ThermalMap) -> Callable[..., np.ndarray]:
        from gradients import gradient

        layer = qq.torch.ThermalLayer(f, inputs=f.parameters)
        return lambda values, weights: gradient(layer, values, weights)

    return gradient_race(adapted if inputs.has("torch") else lambda f: f.vjp, 4, batch, inputs)


@case("JAX gradient", "{} chains of 4", 1, 1, 500)
def jax_gradient(batch: int, inputs: Inputs) -> Race:
    def adapted(f: qq.ThermalMap) -> Callable[..., np.ndarray]:
        import jax

        means = qq.jax.function(f)
        slope = jax.jit(jax.grad(lambda values, weights: (means(values) * weights).sum()))
        return lambda values, weights: np.asarray(slope(values, weights))

    return gradient_race(adapted if inputs.has("jax") else lambda f: f.vjp, 4, batch, inputs)


@case("`ThermalEstimator`", "{} chains of 4", 2, 1, 500)
def thermal_estimator(batch: int, inputs: Inputs) -> Race:
    H = free_chain(4, inputs)
    values = inputs.rng.normal(0, 0.3, (batch, len(H)))

    def by_numpy(point: np.ndarray) -> float:
        return plain.means(plain.thermal(SparsePauliOp(H.paulis, -point))[0], H.paulis[:1])[0]

    return Race(
        lambda: qq.ThermalEstimator().run([(H, H.paulis[0], values)]).result()[0].data.evs,
        {"NumPy": lambda: list(map(by_numpy, values))},
    )
