"""Metrics in the natural coordinates. Each is Fisher's metric on a classical model."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import Array, UnsupportedError, checks
from ..core import QBM, require_model
from ..methods.exact import Eigenbasis, bkm_kernel

# Matrix elements are rounded to about 1e-15, and enter squared. Weights that sum to this much
# therefore leave an error of 1e-12.
_LARGEST_WEIGHT = 1e18


def chosen_terms(model: QBM, terms: ArrayLike | None) -> Array:
    """Turn None, a mask or a list of indices into indices of parameters."""
    count = len(model.layout)
    if terms is None:
        return np.arange(count)
    given = np.ravel(terms)
    if given.dtype == bool and len(given) == count:
        return np.flatnonzero(given)
    if given.dtype.kind not in "iu" or not ((given >= 0) & (given < count)).all():
        raise ValueError(
            f"terms must be a mask of {count} parameters, or indices from 0 to {count - 1}"
        )
    return given


def alpha_z_metric(
    model: QBM, alpha: float, z: float = 1.0, terms: ArrayLike | None = None
) -> Array:
    """Return the metric g of the alpha-z Renyi divergence

        D(a || b) = ln Tr (b^((1 - alpha) / 2z) a^(alpha / z) b^((1 - alpha) / 2z))^z / (alpha - 1)

    so that a small change d of theta gives D = alpha d.g.d / 2. It is BKM at alpha = 1, Bures at
    alpha = z = 1/2, and Wigner-Yanase at alpha = 1/2, z = 1.

    Args:
        model: The point, of up to 14 qubits.
        alpha: The order of the divergence, above 0.
        z: Above 0. The default 1 gives Petz's family, and alpha the sandwiched one.
        terms: Picks some natural coordinates, by a mask or by their indices. The default is all.

    Raises:
        TooLargeError: The model is larger, or the work would not fit in memory.
        UnsupportedError: alpha is above 1, and the model so cold that rounding would show.
    """
    require_model(model)
    alpha = checks.positive("alpha", checks.non_negative("alpha", alpha))
    z = checks.positive("z", z)
    chosen = chosen_terms(model, terms)

    def kernel(gaps: Array) -> Array:
        ratio = bkm_kernel(gaps * alpha / z) / bkm_kernel(gaps / z)
        return np.asarray(bkm_kernel(gaps) * ratio * bkm_kernel(gaps * (1 - alpha) / z))

    basis = Eigenbasis(model)
    # Past alpha = 1 the weight of two levels grows exponentially with their gap.
    with np.errstate(over="ignore", invalid="ignore"):
        if alpha > 1 and not basis.weights(kernel).sum() < _LARGEST_WEIGHT:
            raise UnsupportedError(
                f"at alpha = {alpha:g} and z = {z:g} the metric magnifies this model's least "
                "likely levels so much that rounding would show",
                advice="lower beta or alpha, or raise z",
            )
    return basis.metric(chosen, kernel)


def bkm_metric(model: QBM, terms: ArrayLike | None = None) -> Array:
    """Return the Bogoliubov-Kubo-Mori metric, the Hessian of psi in the natural coordinates.

    Args:
        model: The point, of up to 14 qubits.
        terms: Picks some natural coordinates, by a mask or by their indices. The default is all.

    Raises:
        TooLargeError: The model is larger, or the work would not fit in memory.
    """
    require_model(model)
    chosen = chosen_terms(model, terms)
    return Eigenbasis(model).metric(chosen)


def bures_metric(model: QBM, terms: ArrayLike | None = None) -> Array:
    """Return the quantum Fisher information. The Bures line element is a quarter of it.

    Args:
        model: The point, of up to 14 qubits.
        terms: Picks some natural coordinates, by a mask or by their indices. The default is all.

    Raises:
        TooLargeError: The model is larger, or the work would not fit in memory.
    """
    return alpha_z_metric(model, 0.5, 0.5, terms)


def wigner_yanase_metric(model: QBM, terms: ArrayLike | None = None) -> Array:
    """Return 4 Tr(d sqrt(rho) d sqrt(rho)) in the natural coordinates.

    Args:
        model: The point, of up to 14 qubits.
        terms: Picks some natural coordinates, by a mask or by their indices. The default is all.

    Raises:
        TooLargeError: The model is larger, or the work would not fit in memory.
    """
    return alpha_z_metric(model, 0.5, 1, terms)


def bkm_metric_product(model: QBM, vector: ArrayLike, terms: ArrayLike | None = None) -> Array:
    """Return `bkm_metric(model, terms) @ vector`, in the time of a few matrix products.

    Args:
        model: The point, of up to 14 qubits.
        vector: One number for each of `terms`.
        terms: Picks some natural coordinates, by a mask or by their indices. The default is all.

    Raises:
        TooLargeError: The model is larger, or the work would not fit in memory.
    """
    require_model(model)
    chosen = chosen_terms(model, terms)
    direction = np.zeros(len(model.layout))
    np.add.at(direction, chosen, checks.real_array("vector", vector, (len(chosen),)))
    return np.asarray(Eigenbasis(model).metric_product(direction)[chosen])
