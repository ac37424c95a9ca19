"""Restoring the symmetries that a trained circuit breaks, at no cost in gates.

A cold state is far easier to prepare in one ordered branch than as a mixture of them. Each shot
therefore turns all qubits by a symmetry of the model, which merges with the rotations that choose
the measured axes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import linalg

from ...._runtime import Array, largest
from ....core import QBM, Symmetries
from .gibbs_circuit import GibbsCircuit

# A symmetry that changes no value by more is not worth the circuits that it adds.
_NEGLIGIBLE = 3e-3


def _families(model: QBM) -> Iterator[Array]:
    """Yield sets of turns. Averaging over each in order averages pairs over the whole group."""
    symmetries = Symmetries(model)
    for flip in symmetries.flips[::-1]:
        yield np.array([np.eye(3), flip])
    if symmetries.is_isotropic:
        yield np.array([np.roll(np.eye(3), shift, axis=0) for shift in range(3)])
    elif len(symmetries.generators):
        for angle in (np.pi, np.pi / 2):
            yield np.array([np.eye(3), linalg.expm(angle * symmetries.generators[0])])


def symmetrized(gibbs: GibbsCircuit) -> GibbsCircuit:
    """Return the even mixture of a circuit's images under the model's symmetries."""
    for turns in _families(gibbs.model):
        m = np.mean(gibbs.magnetization @ turns.mT, axis=0)
        pairs = np.mean(turns[:, None] @ gibbs.correlations @ turns.mT[:, None], axis=0)
        if max(largest(m - gibbs.magnetization), largest(pairs - gibbs.correlations)) > _NEGLIGIBLE:
            frames = (turns[:, None] @ gibbs.frames).reshape(-1, 3, 3)
            # Every symmetry keeps each long term, and so its mean.
            gibbs = replace(gibbs, magnetization=m, correlations=pairs, frames=frames)
    return gibbs
