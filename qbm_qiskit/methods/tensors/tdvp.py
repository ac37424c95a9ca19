"""Cooling a matrix-product state by the one-site time-dependent variational principle.

See Haegeman et al., arXiv:1408.5056, and for thermal states Li et al., arXiv:2212.11973.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import lapack

from ..._runtime import Array

_MOST_LANCZOS_STEPS = 30
# This keeps a new direction apart from the old ones where it is itself only rounding.
_NOISE = 1e-6


def _evolved(
    product: Callable[[Array], Array], start: Array, time: float, tolerance: float
) -> tuple[Array, float]:
    """Return exp(time product) on a unit vector, as a unit vector and ln of its length."""
    most = min(_MOST_LANCZOS_STEPS, start.size)
    vectors = np.empty((most + 1, start.size))
    vectors[0] = start.ravel()
    diagonal = np.zeros(most)
    lengths = np.zeros(most)
    for step in range(most):
        known = vectors[: step + 1]
        vector = product(vectors[step]).ravel()
        overlaps = known[-2:] @ vector
        vector -= overlaps @ known[-2:]
        vector -= (known @ vector) @ known
        diagonal[step] = overlaps[-1]
        lengths[step] = math.sqrt(vector @ vector)
        is_last = step == most - 1 or lengths[step] < 1e-13 * (1 + abs(diagonal[0]))
        if step >= 2 or is_last:
            levels, modes, _ = lapack.dstev(diagonal[: step + 1], lengths[: max(step, 1)])
            exponents = time * (levels - diagonal[0])
            weights = modes @ (np.exp(exponents - exponents.max()) * modes[0])
            norm = math.sqrt(weights @ weights)
            if is_last or abs(weights[-1] * lengths[step] * time) < tolerance * norm * (step + 1):
                break
        vectors[step + 1] = vector / lengths[step]
    log_norm = time * diagonal[0] + exponents.max() + math.log(norm)
    return (weights / norm @ known).reshape(start.shape), log_norm


def _half_product(left: Array, operator: Array, tensor: Array) -> Array:
    """Apply the left surroundings and one operator. Rows are (bond, qubit), columns the rest."""
    bond = len(left)
    passed = left.reshape(-1, bond) @ tensor.reshape(bond, -1)
    return np.asarray(operator @ passed.reshape(bond, operator.shape[1], -1)).reshape(4 * bond, -1)


def _site_product(left: Array, operator: Array, right: Array, tensor: Array) -> Array:
    return np.asarray(_half_product(left, operator, tensor) @ right)


def _bond_product(left: Array, right: Array, centre: Array) -> Array:
    bond = len(left)
    passed = left.reshape(-1, bond) @ centre.reshape(bond, -1)
    return np.asarray(passed.reshape(bond, -1) @ right)


def _extended(left: Array, operator: Array, isometry: Array) -> Array:
    """Take one more site into the surroundings, which have the axes (bra, channel, ket)."""
    bond = isometry.shape[2]
    joined = isometry.reshape(-1, bond).T @ _half_product(left, operator, isometry)
    return np.asarray(joined).reshape(bond, -1, bond)


def _outside(isometry: Array, vectors: Array) -> Array:
    return np.asarray(vectors - isometry @ (isometry.T @ vectors))


def _as_matrices(operators: list[Array]) -> list[Array]:
    return [each.transpose(2, 1, 0, 3).reshape(4 * each.shape[1], -1) for each in operators]


def mirrored(tensors: list[Array]) -> list[Array]:
    """Return the same state, read from its other end."""
    return [np.ascontiguousarray(tensor.T) for tensor in reversed(tensors)]


class Sweeper:
    """A matrix-product state, and the operator that cools it.

    Args:
        tensors: Of the shape (bond, 4, bond). All but the first are isometries toward the left.
        operators: From `operator_chain`.

    Attributes:
        log_norm: ln of what the state has grown by.
        neglect: The time integral of the squared part of K X that the bonds could not hold.
        steps: How many it has taken.
    """

    def __init__(self, tensors: list[Array], operators: list[Array]) -> None:
        self.tensors = list(tensors)
        self.log_norm = 0.0
        self.neglect = 0.0
        self.steps = 0
        forward = _as_matrices(operators)
        backward = _as_matrices([each.swapaxes(0, 1) for each in reversed(operators)])
        self._forward = forward
        self._backward = backward
        self._rng = np.random.default_rng(0)
        begun, finished = np.eye(2).reshape(2, 1, 2, 1)
        surroundings = [finished]
        for operator, tensor in zip(backward, mirrored(tensors[1:]), strict=False):
            surroundings.append(_extended(surroundings[-1], operator, tensor))
        self._surroundings = [begun, *reversed(surroundings)]

    def advance(self, time: float, tolerance: float, cutoff: float | None) -> None:
        """Multiply by exp(time K), in one sweep each way.

        With a `cutoff`, each bond is renewed on the way, and weights below it count as noise.
        """
        self.steps += 1
        for _ in range(2):
            self._sweep(time / 2, tolerance, cutoff)
            self.tensors = mirrored(self.tensors)
            self._surroundings.reverse()
            self._forward, self._backward = self._backward, self._forward

    def _sweep(self, time: float, tolerance: float, cutoff: float | None) -> None:
        tensors = self.tensors
        surroundings = self._surroundings
        for site, operator in enumerate(self._forward):
            left = surroundings[site]
            bond = tensors[site].shape[2]
            right = surroundings[site + 1].transpose(1, 2, 0).reshape(-1, bond)
            product = partial(_site_product, left, operator, right)
            tensors[site], gain = _evolved(product, tensors[site], time, tolerance)
            self.log_norm += gain
            if site + 1 == len(tensors):
                return
            isometry, centre = np.linalg.qr(tensors[site].reshape(-1, bond))
            if cutoff is not None and bond < min(len(isometry), tensors[site + 1][0].size):
                isometry, centre = self._renewed(site, isometry, centre, time, cutoff)
            tensors[site] = isometry.reshape(-1, 4, bond)
            surroundings[site + 1] = _extended(left, operator, tensors[site])
            product = partial(_bond_product, surroundings[site + 1], right)
            centre, gain = _evolved(product, centre, -time, tolerance)
            self.log_norm += gain
            tensors[site + 1] = np.tensordot(centre, tensors[site + 1], 1)

    def _missing(self, site: int, isometry: Array) -> tuple[Array, Array]:
        """Return the directions that K leads to and a bond lacks, and the rate of each."""
        following = np.ascontiguousarray(self.tensors[site + 1].T)
        left = _half_product(self._surroundings[site], self._forward[site], self.tensors[site])
        right = _half_product(self._surroundings[site + 2], self._backward[-2 - site], following)
        following = following.reshape(len(right), -1)
        bond = isometry.shape[1]
        count = min(bond // 6 + 1, len(left) - bond, len(right) - bond)
        probes = _outside(following, self._rng.normal(size=(len(right), count)))
        missing = np.linalg.qr(_outside(isometry, left @ (right.T @ probes)))[0]
        images = _outside(following, right @ (left.T @ _outside(isometry, missing)))
        _, rates, turns = np.linalg.svd(images, full_matrices=False)
        return missing @ turns.T, rates

    def _renewed(
        self, site: int, isometry: Array, centre: Array, time: float, cutoff: float
    ) -> tuple[Array, Array]:
        """Swap a bond's weakest directions for missing ones that would outgrow them in this time.

        Without this, a bond keeps the share of each symmetry sector that it had at the start (Gleis
        et al., arXiv:2207.14712). Noise is swapped for random directions: left alone, it drifts
        toward states of extreme energy, which the backward step blows up.
        """
        missing, rates = self._missing(site, isometry)
        self.neglect += time * float(rates @ rates)
        u, weights, _ = np.linalg.svd(centre)
        swaps = np.count_nonzero(time * rates > weights[::-1][: len(rates)])
        kept = min(len(weights) - swaps, np.count_nonzero(weights > cutoff))
        if kept == len(weights):
            return isometry, centre
        old = isometry @ u[:, :kept]
        fresh = self._rng.normal(size=(len(old), len(weights) - kept))
        fresh[:, :swaps] = missing[:, :swaps] + _NOISE * fresh[:, :swaps]
        fresh = np.linalg.qr(_outside(old, _outside(old, fresh)))[0]
        centre = np.vstack([u[:, :kept].T @ centre, np.zeros((fresh.shape[1], len(centre)))])
        return np.hstack([old, fresh]), centre / np.linalg.norm(centre)


def padded_product(vectors: Array, operators: list[Array], bonds: list[int]) -> list[Array]:
    """Write a product state with these bond dimensions, for a `Sweeper`.

    A sweep can only grow the state in directions that its bonds hold. They start with what each
    channel of K makes of the state, so that no term is missed however far it reaches. They leave
    out the sum of the terms that lie wholly to the right, whose size would spoil the time step.
    """
    rng = np.random.default_rng(0)
    tensors = []
    images = np.eye(2)[:, 1:]
    for site in reversed(range(len(vectors))):
        acted = np.einsum("abpq,q,br->apr", operators[site], vectors[site], images)
        acted = acted.reshape(len(acted), -1)
        padding = rng.normal(size=(bonds[site], acted.shape[1]))
        wanted = np.concatenate([acted[-1:], acted[1:-1], padding])
        rows = np.linalg.qr(wanted[: bonds[site]].T)[0].T
        rows[0] *= np.sign(rows[0] @ acted[-1])
        images = acted @ rows.T
        tensors.append(rows.reshape(bonds[site], 4, -1))
    return tensors[::-1]
