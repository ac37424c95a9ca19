"""Monotone metrics in the natural coordinates. Each is Fisher's metric on a classical model."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._runtime import Array, checks
from ..core import QBM, require_model
from .eigenbasis import Eigenbasis, Kernel, bkm_kernel, chosen_terms


def _metric(model: QBM, terms: ArrayLike | None, kernel: Kernel) -> Array:
    require_model(model)
    chosen = chosen_terms(model, terms)
    return Eigenbasis(model).metric(chosen, kernel)


def bkm_metric(model: QBM, terms: ArrayLike | None = None) -> Array:
    """Return the Bogoliubov-Kubo-Mori metric, the Hessian of psi in the natural coordinates.

    Args:
        model: The point, of up to 14 qubits.
        terms: Picks some natural coordinates, by a mask or by their indices. The default is all.

    Raises:
        TooLargeError: The model is larger, or the work would not fit in memory.
    """
    return _metric(model, terms, bkm_kernel)


def bures_metric(model: QBM, terms: ArrayLike | None = None) -> Array:
    """Return the quantum Fisher information. The Bures line element is a quarter of it.

    Args:
        model: The point, of up to 14 qubits.
        terms: Picks some natural coordinates, by a mask or by their indices. The default is all.

    Raises:
        TooLargeError: The model is larger, or the work would not fit in memory.
    """
    return _metric(model, terms, lambda gaps: 2 * bkm_kernel(gaps) ** 2 / (1 + np.exp(-gaps)))


def wigner_yanase_metric(model: QBM, terms: ArrayLike | None = None) -> Array:
    """Return 4 Tr(d sqrt(rho) d sqrt(rho)) in the natural coordinates.

    Args:
        model: The point, of up to 14 qubits.
        terms: Picks some natural coordinates, by a mask or by their indices. The default is all.

    Raises:
        TooLargeError: The model is larger, or the work would not fit in memory.
    """
    return _metric(model, terms, lambda gaps: (2 * bkm_kernel(gaps) / (1 + np.exp(-gaps / 2))) ** 2)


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
