"""The third derivatives of psi, the connections, and the tensors of Plefka's expansion."""

from __future__ import annotations

import math
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from .._numerics import all_pairs
from .._runtime import (
    LONGEST_BUDGET,
    Array,
    checks,
    costs,
    progress,
    require_budget,
    require_memory,
)
from ..core import QBM, distinct_edges, require_model
from ..methods.exact import Eigenbasis, bkm_kernel
from .coordinates import product_fields
from .metrics import chosen_terms


def exp_second_difference(x: Array, y: Array, z: Array) -> Array:
    """Return the divided difference exp[x, y, z], to full relative accuracy."""
    low, middle, high = np.sort(np.broadcast_arrays(x, y, z), axis=0)
    near = high - middle
    far = high - low
    close = far < 0.2
    values = (bkm_kernel(near) - np.exp(-near) * bkm_kernel(middle - low)) / np.where(close, 1, far)
    # Its series is a sum of complete symmetric polynomials.
    u = -near[close]
    v = -far[close]
    polynomial = np.zeros_like(u)
    series = np.zeros_like(u)
    for power in range(12):
        polynomial = polynomial * v + u**power
        series += polynomial / math.factorial(power + 2)
    values[close] = series
    return np.asarray(np.exp(high) * values)


def _third_cumulant(operators: Array, log_probabilities: Array) -> Array:
    """Return 2 Re sum A_ab B_bc C_ca exp[x_a, x_b, x_c] for all triples of centred operators."""
    x = log_probabilities
    count = len(operators)
    total = np.zeros((count, count, count))
    for a in progress(range(len(x)), "third-order tensor"):
        kernel = exp_second_difference(x[a], x[:, None], x[None, :])
        inner = (operators * kernel).reshape(-1, len(x)) @ operators[:, :, a].T
        total += np.einsum(
            "Ib,JbK->IJK", operators[:, a], inner.reshape(count, len(x), count), optimize=True
        ).real
    return 2 * total


def third_order_tensor(model: QBM, terms: ArrayLike | None = None) -> Array:
    """Return the third derivatives of psi: the third BKM cumulant, symmetric in its indices.

    Args:
        model: The point, of up to 14 qubits.
        terms: Picks some natural coordinates, by a mask or by their indices. The default is all.

    Raises:
        TooLargeError: The model is larger, or the work would not fit in memory.
    """
    require_model(model)
    chosen = chosen_terms(model, terms)
    count = float(len(chosen))
    size = 2.0 ** min(model.num_qubits, 100)
    job = f"the third-order tensor of {len(chosen)} parameters"
    advice = "choose fewer `terms`"
    require_budget(costs.third_cumulant_seconds(count, size), LONGEST_BUDGET, job, advice)
    require_memory(48 * count * size**2 + 48 * count**3, job, advice)
    basis = Eigenbasis(model)
    return _third_cumulant(
        np.array([basis.operator(term) for term in chosen]), basis.log_probabilities
    )


def alpha_connection(
    model: QBM, alpha: float, terms: ArrayLike | None = None, *, coordinates: str = "natural"
) -> Array:
    """Return Gamma[I, J, K] = g(nabla_I d_J, d_K) of (1 + alpha)/2 e + (1 - alpha)/2 m.

    The connections at alpha and -alpha are dual under the BKM metric.

    Args:
        model: The point, of up to 14 qubits.
        alpha: 1 gives the e-connection, -1 the m-connection, and 0 that of Levi-Civita.
        terms: Picks some natural coordinates, by a mask or by their indices. The default is all.
        coordinates: "natural" or "expectation".

    Raises:
        TooLargeError: The model is larger, or the work would not fit in memory.
    """
    alpha = float(checks.real_array("alpha", alpha, ()))
    checks.choice("coordinates", coordinates, ("natural", "expectation"))
    tensor = third_order_tensor(model, terms)
    if coordinates == "natural":
        return (1 - alpha) / 2 * tensor
    inverse = np.linalg.inv(Eigenbasis(model).metric(chosen_terms(model, terms)))
    raised = np.einsum("abc,aI,bJ,cK->IJK", tensor, inverse, inverse, inverse, optimize=True)
    return np.asarray(-(1 + alpha) / 2 * raised)


def e_connection(
    model: QBM, terms: ArrayLike | None = None, *, coordinates: str = "natural"
) -> Array:
    """Return the exponential connection, which vanishes in the natural coordinates.

    Args:
        model: The point, of up to 14 qubits.
        terms: Picks some natural coordinates, by a mask or by their indices. The default is all.
        coordinates: "natural" or "expectation".

    Raises:
        TooLargeError: The model is larger, or the work would not fit in memory.
    """
    return alpha_connection(model, 1, terms, coordinates=coordinates)


def m_connection(
    model: QBM, terms: ArrayLike | None = None, *, coordinates: str = "natural"
) -> Array:
    """Return the mixture connection, which vanishes in the expectation coordinates.

    Args:
        model: The point, of up to 14 qubits.
        terms: Picks some natural coordinates, by a mask or by their indices. The default is all.
        coordinates: "natural" or "expectation".

    Raises:
        TooLargeError: The model is larger, or the work would not fit in memory.
    """
    return alpha_connection(model, -1, terms, coordinates=coordinates)


def _centered_products(b: Array) -> tuple[Array, Eigenbasis]:
    """Return (s - m)(t - m) for all pairs of a few free spins, in their eigenbasis."""
    basis = Eigenbasis(QBM(b, [], []))
    sites = np.array([basis.operator(term) + 0j for term in range(b.size)]).reshape(
        len(b), 3, *basis.vectors.shape
    )
    products = [s @ t for i, j in all_pairs(len(b)) for s, t in product(sites[i], sites[j])]
    return np.array(products), basis


def plefka_tensors(magnetization: ArrayLike, edges: ArrayLike) -> tuple[Array, Array]:
    """Return the tensors (g, t) of the second and third orders of Plefka's free energy G.

        G = G_mean_field + g w w / 2 + t w w w / 6 + ...

    Each index runs over the 9E couplings of `w.ravel()`. g is the BKM metric, and t the third
    cumulant, of the operators (sigma_i - m_i)(sigma_j - m_j) in the product state. See Yapage and
    Nagaoka, "Information Geometry of Mean Field Approximation for Quantum Boltzmann Machines",
    where t is called h.

    Args:
        magnetization: The product state, shape (n, 3).
        edges: The graph. The indices follow it as given.

    Raises:
        TooLargeError: t would not fit in memory.
    """
    b = product_fields(magnetization)
    pairs = distinct_edges(edges, len(b))
    count = len(pairs)
    require_memory(
        8.0 * (9 * count) ** 3,
        f"the tensor t of {count} edges",
        "Plefka uses these terms at any size",
    )
    g = np.zeros((9 * count,) * 2)
    h = np.zeros((9 * count,) * 3)
    slots = {}
    for index, (i, j) in zip(np.arange(9 * count).reshape(-1, 3, 3), pairs.tolist(), strict=True):
        slots[i, j] = index.ravel()
        slots[j, i] = index.T.ravel()

    # Only terms on one edge, or on the three sides of one triangle, have a cumulant.
    triangles = {
        tuple(sorted((i, j, k)))
        for i, j in slots
        for k in range(len(b))
        if {(i, k), (j, k)} <= slots.keys()
    }
    for sites in [*pairs.tolist(), *triangles]:
        operators, basis = _centered_products(b[list(sites)])
        index = np.concatenate([slots[sites[i], sites[j]] for i, j in all_pairs(len(sites))])
        h[np.ix_(index, index, index)] = _third_cumulant(operators, basis.log_probabilities)
        g[np.ix_(index, index)] = np.einsum(
            "Iab,Jba,ab->IJ", operators, operators, basis.weights(bkm_kernel)
        ).real
    return g, h
