"""The natural sizes of a model's terms, against which errors and time steps are measured."""

from __future__ import annotations

import math

import numpy as np

from .model import QBM

# So many units of `energy_scale` make up the whole of each qubit's terms.
WHOLE_ENERGY_UNITS = 3


def energy_scale(model: QBM) -> float:
    """Return the energy that counts as 1 beside a spin's: n times a third of a qubit's strength.

    That strength is the root of the sum of the squared coefficients of H, for each qubit.
    """
    _, fields, _, couplings = model.per_beta
    long = model.with_beta(1).long_terms.coefficients if model.long_terms else np.zeros(0)
    squares = sum(np.vdot(part, part) for part in (fields, couplings, long))
    return math.sqrt(model.num_qubits * squares) / WHOLE_ENERGY_UNITS


def local_scale(model: QBM) -> float:
    """Return the size of K on one qubit. Strong qubits count most."""
    strings = model.layout.strings
    squares = np.bincount(strings.qubits, model.parameters[strings.owners] ** 2, model.num_qubits)
    return float(np.sqrt(max(squares.mean(), squares.max() / 3, 1e-18)))
