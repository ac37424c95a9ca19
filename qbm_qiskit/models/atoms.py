"""Arrays of Rydberg atoms."""

from __future__ import annotations

import math

import numpy as np
import scipy  # Its submodules then load on first use, which keeps the package's import short.
from numpy.typing import ArrayLike

from .._runtime import checks, largest, require_memory
from ..core import QBM, BinaryModel
from .standard import one_for_each


def rydberg(
    positions: ArrayLike,
    drive: ArrayLike = 1.0,
    detuning: ArrayLike = 0.0,
    blockade_radius: float = 1.0,
    *,
    cutoff: float = math.inf,
    beta: float = 1.0,
) -> QBM:
    """Return H = sum drive/2 X - sum detuning n + sum over i < j of C6 / r_ij^6 n_i n_j.

    n = (1 - Z) / 2 counts the Rydberg state, so bit 1 is an excited atom. The repulsion equals the
    drive at the blockade radius: C6 = drive * blockade_radius^6, with the largest |drive|, or with
    1 if there is none. See Samajdar et al., arXiv:1910.09548.

    Args:
        positions: The atoms' coordinates, shape (n,) or (n, dimensions).
        drive: The Rabi frequency, as one number or one for each atom.
        detuning: Likewise. A positive one favours excitation.
        blockade_radius: In the units of the positions.
        cutoff: Atoms further apart than this do not interact. By default all pairs do.
        beta: The inverse temperature.

    Raises:
        ValueError: Two atoms are in one place.
        TooLargeError: The pairs would not fit in memory.
    """
    points = checks.real_array("positions", positions)
    points = points[:, None] if points.ndim == 1 else points
    if points.ndim != 2 or points.size == 0:
        raise ValueError(f"positions must have shape (n,) or (n, dimensions), not {points.shape}")
    n = len(points)
    radius = checks.non_negative("blockade_radius", blockade_radius)
    drives = one_for_each("drive", drive, n, "atom")
    detunings = one_for_each("detuning", detuning, n, "atom")

    # The margin keeps a cutoff such as sqrt(2) from losing its own pairs to rounding.
    reach = checks.positive("cutoff", cutoff) * (1 + 1e-12)
    tree = scipy.spatial.KDTree(points)
    pairs = tree.count_neighbors(tree, reach) / 2
    require_memory(400.0 * pairs, f"an array of {n} atoms", "give a `cutoff`")
    edges = tree.query_pairs(reach, output_type="ndarray")
    distances = np.linalg.norm(points[edges[:, 0]] - points[edges[:, 1]], axis=1)
    if not distances.all():
        i, j = edges[distances.argmin()]
        raise ValueError(f"atoms {i} and {j} are in one place")

    repulsions = (largest(drives) or 1.0) * (radius / distances) ** 6
    classical = BinaryModel(detunings, edges, -repulsions).to_qbm()
    h = classical.h - np.outer(drives / 2, [1, 0, 0])
    return QBM(h, classical.edges, classical.w, classical.offset).with_beta(beta)
