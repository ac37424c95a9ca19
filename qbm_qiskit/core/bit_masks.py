"""Models and terms as the bit masks that the kernels work on."""

from __future__ import annotations

import numpy as np

from .._numerics import PauliSum
from .model import QBM
from .operators import Terms


def pauli_sum_of_terms(terms: Terms) -> PauliSum:
    """Convert and merge terms, which must add up to a Hermitian operator."""
    count = len(terms.coefficients)
    owner = np.repeat(np.arange(count), np.diff(terms.boundaries))
    x, z = (
        np.bincount(owner, has[terms.axes] << terms.qubits, count).astype(np.int64)
        for has in (np.array([1, 1, 0]), np.array([0, 1, 1]))
    )
    first, coefficients = terms.merged(x << terms.num_qubits | z)
    return PauliSum(terms.num_qubits, x[first], z[first], coefficients)


def pauli_sum_of(model: QBM) -> PauliSum:
    """Return K without its offset, as `PauliSum.from_arrays` does."""
    return PauliSum.from_arrays(model.h, model.edges, model.w)
