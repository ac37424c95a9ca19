"""Halving the temperature at one stroke, by fitting a matrix-product state to X X.

The work for a very cold model then grows only as ln beta (Chen et al., arXiv:1801.00142).
"""

from __future__ import annotations

import math

import numpy as np

from ..._runtime import Array
from ...core import PAULIS
from .basis import SiteBasis
from .tdvp import mirrored

_SWEEPS = 2


def product_rules(basis: SiteBasis, early_fields: Array) -> tuple[Array, float]:
    """Return the coefficients r of (matrix p) exp(-h . sigma / 2) (matrix q) on each qubit.

    Both copies of X hold the fields that were applied early, and the product is to hold them once.

    Returns:
        An array (qubit, p, q, r), and ln of the factor that was taken out of it.
    """
    sizes = np.linalg.norm(early_fields, axis=1)[:, None, None]
    along = np.tensordot(early_fields, PAULIS, 1) / np.maximum(sizes, 1e-300)
    between = np.eye(2) - np.tanh(sizes / 2) * along
    matrices = basis.matrices
    rules = np.einsum("pab,nbc,qcd,rad->npqr", matrices, between, matrices, matrices.conj())
    log_factor = (np.logaddexp(sizes / 2, -sizes / 2) - math.log(2)).sum()
    return np.real_if_close(rules), float(log_factor)


def _half_product(left: Array, tensor: Array, rule: Array) -> Array:
    """Take in both copies of a site. Rows are the fit's (bond, qubit), and columns the rest."""
    bond, _, onward = tensor.shape
    first = tensor.transpose(2, 1, 0).reshape(-1, bond) @ left
    second = np.einsum("pqr,bqc->rpbc", rule, tensor).reshape(4, 4 * bond, onward)
    both = first.reshape(len(left), 1, onward, 4 * bond) @ second
    return np.asarray(both).reshape(4 * len(left), -1)


def _extended(half: Array, isometry: Array, bond: int) -> Array:
    """Close `_half_product` into surroundings with the axes (fit, first copy, second copy)."""
    return np.asarray(isometry.reshape(len(half), -1).T @ half).reshape(-1, bond, bond)


def squared(tensors: list[Array], rules: Array) -> tuple[list[Array], float]:
    """Return the best fit to the square with the same bonds, and ln of its norm.

    In both states, all tensors but the first are isometries toward the left.
    """
    fit = list(tensors)
    surroundings = [np.ones((1, 1, 1))]
    for tensor, rule in zip(mirrored(tensors[1:]), rules[::-1], strict=False):
        extended = _extended(_half_product(surroundings[-1], tensor, rule), tensor, tensor.shape[2])
        surroundings.append(extended / np.linalg.norm(extended))
    surroundings = [np.ones((1, 1, 1)), *reversed(surroundings)]
    for _ in range(_SWEEPS):
        log_norm = 0.0
        for site, (tensor, rule) in enumerate(zip(tensors, rules, strict=True)):
            bond = tensor.shape[2]
            half = _half_product(surroundings[site], tensor, rule)
            centre = (half @ surroundings[site + 1].reshape(bond, -1).T).real
            isometry = np.linalg.qr(centre)[0]
            fit[site] = isometry.reshape(-1, 4, bond)
            extended = _extended(half, isometry, bond)
            norm = np.linalg.norm(extended)
            log_norm += math.log(norm)
            surroundings[site + 1] = extended / norm
        surroundings[-1] = np.ones((1, 1, 1))
        tensors = mirrored(tensors)
        fit = mirrored(fit)
        rules = rules[::-1]
        surroundings.reverse()
    return fit, log_norm
