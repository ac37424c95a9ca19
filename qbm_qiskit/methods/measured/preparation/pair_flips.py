"""The circuit of one typical state, in the frame in which its bit string is all zeros.

A pair flip with the complex angle b takes |00> to cos|b| |00> + (b / |b|) sin|b| |11>. It is
RXX(2 |b|) about an axis in the plane that is the same for both qubits. After all the flips, a tilt
with the complex angle a takes |0> to cos|a| |0> + (a / |a|) sin|a| |1>.
"""

from __future__ import annotations

import numpy as np

from ...._runtime import Array


def flip_angles(flips: Array) -> tuple[Array, Array]:
    """Return the angle of each RXX, and the azimuth of its axis."""
    return np.minimum(2 * np.abs(flips), np.pi / 2), (np.angle(flips) + np.pi / 2) / 2


def tilt_rotations(tilts: Array) -> Array:
    """Return each tilt as a rotation of Bloch vectors, shape (..., 3, 3)."""
    sizes = np.abs(tilts)
    turns = np.where(sizes, tilts / np.maximum(sizes, np.finfo(float).tiny), 1)
    x, y = turns.real, turns.imag
    cos = np.cos(2 * sizes)
    sin = np.sin(2 * sizes)
    shear = (cos - 1) * x * y
    rows = [
        [1 + (cos - 1) * x * x, shear, sin * x],
        [shear, 1 + (cos - 1) * y * y, sin * y],
        [-sin * x, -sin * y, cos],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def bit_signs(bits: Array) -> Array:
    """Return the factors by which X^bit multiplies a Bloch vector, shape (..., 3)."""
    spins = 1 - 2.0 * bits
    return np.moveaxis(np.array([np.ones_like(spins), spins, spins]), 0, -1)


def flipped_vectors(flips: Array, bonds: Array, num_qubits: int) -> Array:
    """Return the state vectors after flips of shape (bonds, ...). Qubit 0 is the low bit."""
    states = np.arange(2**num_qubits)
    vectors = np.zeros((*flips.shape[1:], len(states)), dtype=complex)
    vectors[..., 0] = 1
    for (i, j), angle, azimuth in zip(bonds, *flip_angles(flips), strict=True):
        ones = (states >> i & 1) + (states >> j & 1)
        factors = -1j * np.sin(angle / 2)[..., None] * np.exp(2j * azimuth[..., None] * [-1, 0, 1])
        exchanged = vectors[..., states ^ (1 << i | 1 << j)]
        vectors = np.cos(angle / 2)[..., None] * vectors + factors[..., ones] * exchanged
    return vectors


def vector_moments(vectors: Array, pairs: Array) -> tuple[Array, Array]:
    """Return Bloch vectors, shape (n, ..., 3), and correlations, shape (pairs, ..., 3, 3)."""
    states = np.arange(vectors.shape[-1])
    acted = []
    for qubit in range(len(states).bit_length() - 1):
        spins = 1 - 2 * (states >> qubit & 1)
        flipped = vectors[..., states ^ 1 << qubit]
        paulis = np.stack([flipped, -1j * spins * flipped, spins * vectors], axis=-2, dtype=complex)
        # The real part of a complex product is the real product of the parts.
        acted.append(np.ascontiguousarray(paulis).view(float))
    own = np.ascontiguousarray(vectors, dtype=complex).view(float)[..., None]
    sites = np.array([(paulis @ own)[..., 0] for paulis in acted])
    correlations = [acted[i] @ acted[j].swapaxes(-1, -2) for i, j in pairs]
    return sites, np.reshape(correlations, (len(pairs), *vectors.shape[:-1], 3, 3))


def dense_moments(
    rotations: Array, flips: Array, bonds: Array, pairs: Array
) -> tuple[Array, Array]:
    """Do as `vector_moments` for flips on `bonds`, and then rotations of shape (n, ..., 3, 3)."""
    sites, correlations = vector_moments(flipped_vectors(flips, bonds, len(rotations)), pairs)
    first, second = rotations[pairs.T]
    return (rotations @ sites[..., None])[..., 0], first @ correlations @ second.swapaxes(-1, -2)


def tree_means(
    rotations: Array, flips: Array, gated: Array, edges: Array, weights: Array
) -> tuple[Array, Array]:
    """Average `dense_moments` over strings with no state vector, for flips on the edges `gated`.

    Parity keeps each qubit diagonal, so a later flip only dephases it about the flip's axis. That
    is exact where no light cone closes a loop.
    """
    angles, azimuths = flip_angles(flips)
    cos = np.cos(angles)
    lengths = np.ones(rotations.shape[:2])
    lengths_before = np.empty((len(gated), 2, 1, len(weights)))
    for gate, ends in enumerate(edges[gated]):
        lengths_before[gate, :, 0] = lengths[ends]
        lengths[ends] *= cos[gate]

    # The images, after all later gates, of each qubit's X, Y and Z, with the strings last.
    x, y, z = rotations.transpose(3, 0, 2, 1).copy()
    correlations = np.empty((len(edges), 3, 3))
    for gate in reversed(range(len(gated))):
        ends = edges[gated[gate]]
        c, s = np.cos(azimuths[gate]), np.sin(azimuths[gate])
        along = c * x[ends] + s * y[ends]
        across = c * y[ends] - s * x[ends]
        raised = -np.sin(angles[gate]) * weights * lengths_before[gate] * across
        upright = lengths_before[gate] * z[ends]
        pairs = (raised[0], along[1]), (along[0], raised[1]), (upright[0] * weights, upright[1])
        correlations[gated[gate]] = sum(np.vecdot(a[:, None], b) for a, b in pairs)
        across *= cos[gate]
        x[ends] = c * along - s * across
        y[ends] = s * along + c * across
        z[ends] *= cos[gate]
    for edge in np.setdiff1d(np.arange(len(edges)), gated):
        first, second = edges[edge]
        correlations[edge] = np.vecdot(z[first, :, None] * weights, z[second])
    return z @ weights, correlations
