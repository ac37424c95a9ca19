"""The shape of a Gibbs circuit: a rotation on each qubit, then layers of two-qubit gates.

Every gate is exp(i sum_k theta_k P_k) over Pauli strings P_k. For training it is held as its Pauli
transfer matrix R[a, b] = Tr(P_a U P_b U^+) / dimension, which is real.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy  # Its submodules then load on first use, which keeps the package's import short.

from ...._runtime import Array
from ....core import PAULIS, QBM


@cache
def pauli_strings(width: int) -> Array:
    """Return the strings of I, X, Y, Z on one or two qubits. The first qubit is the high index."""
    single = np.concatenate([np.eye(2)[None], PAULIS])
    return single if width == 1 else np.array([np.kron(a, b) for a in single for b in single])


@cache
def _commutators(width: int) -> Array:
    """Return the transfer matrix of rho -> i [P_k, rho], flattened, for each k."""
    strings = pauli_strings(width)
    forward = np.einsum("aij,kjl,bli->kab", strings, strings, strings, optimize=True)
    table: Array = (1j * (forward - forward.conj())).real.reshape(len(strings), -1) / 2**width
    return table


class Gates:
    """The gates of one width at the angles `theta`, shape (gates, 4^width)."""

    def __init__(self, theta: Array, width: int) -> None:
        size = 2**width
        self._width = width
        self._strings = pauli_strings(width).reshape(size**2, -1)
        generators = (theta @ self._strings).reshape(-1, size, size)
        self._levels, self._vectors = np.linalg.eigh(generators)
        self._inverse = self._vectors.conj().swapaxes(1, 2)
        self.unitaries = (self._vectors * np.exp(1j * self._levels)[:, None, :]) @ self._inverse
        both = self.unitaries[:, :, None, :, None] * self.unitaries.conj()[:, None, :, None, :]
        transfer = self._strings.conj() @ both.reshape(-1, size**2, size**2) @ self._strings.T
        self.transfer = np.ascontiguousarray(transfer.real) / size

    def gradient(self, by_transfer: Array) -> Array:
        """Turn a derivative by the transfer matrices into one by `theta`."""
        size = 2**self._width
        turned = (self.transfer.swapaxes(1, 2) @ by_transfer).reshape(-1, size**4)
        force = (turned @ _commutators(self._width).T @ self._strings).reshape(-1, size, size)
        gaps = self._levels[:, :, None] - self._levels[:, None, :]
        spread = np.exp(0.5j * gaps) * np.sinc(gaps / (2 * np.pi))
        force = self._vectors @ (self._inverse @ force @ self._vectors * spread) @ self._inverse
        gradient: Array = (force.reshape(-1, size**2) @ self._strings.conj().T).real / size
        return gradient


@dataclass(frozen=True)
class Symmetry:
    """What the gates must keep.

    Attributes:
        parities: Axes a for which the product of all sigma_a commutes with K.
        is_real: Whether K is a real matrix. Real gates need two CZ where others need three.
    """

    parities: tuple[int, ...]
    is_real: bool

    @classmethod
    def of(cls, model: QBM) -> Symmetry:
        """Read the symmetries off the model's terms."""
        strings = model.layout.strings.select(np.flatnonzero(model.parameters))
        counts = np.zeros((len(strings), 3), dtype=int)
        np.add.at(counts, (strings.owners, strings.axes), 1)
        is_odd = (strings.weights[:, None] - counts) % 2 == 1
        parities = tuple(np.flatnonzero(~is_odd.any(axis=0)).tolist())
        coupling = model.parameters[model.parameters != 0] * (strings.weights > 1)
        weights = np.sqrt(coupling**2 @ counts)
        # No real gate keeps all three parities. Where exchange matters, singlets are worth two.
        if len(parities) == 3 and np.median(weights) > weights.max() / 2:
            parities = (0,) if weights[0] > weights[2] else (2,)
        return cls(parities, is_real=not (counts[:, 1] % 2).any())

    def generators(self, width: int) -> Array:
        """Return which strings may generate a gate on one or two qubits."""
        allowed = _IMAGINARY.copy() if self.is_real else np.arange(16) > 0
        for axis in self.parities:
            allowed &= ~_odd_under(axis)
        # Under a parity the rotations only pick an axis whose basis that parity maps to itself.
        return allowed if width == 2 else allowed[:4] & (not self.parities)


def _odd(letters: list[int]) -> Array:
    marked = np.isin(np.arange(4), letters)
    return np.ravel(marked[:, None] ^ marked)


def _odd_under(axis: int) -> Array:
    return _odd([letter for letter in (1, 2, 3) if letter != axis + 1])


_IMAGINARY = _odd([2])


def bond_strengths(model: QBM) -> dict[tuple[int, int], float]:
    """Return the coupled pairs, strongest first. A long term ties its neighbouring letters."""
    long = model.long_terms
    pairs = np.concatenate([model.edges, long.strings.links()])
    on_edges = np.einsum("est,est->e", model.w, model.w)
    on_links = np.repeat(long.coefficients**2, long.strings.weights - 1)
    pairs, which = np.unique(pairs, axis=0, return_inverse=True)
    strengths = np.sqrt(np.bincount(which.ravel(), np.append(on_edges, on_links)))
    order = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)]
    return dict(zip(map(tuple, pairs[order].tolist()), strengths[order].tolist(), strict=True))


def strongest_paths(bonds: Iterable[tuple[int, int]], num_qubits: int) -> list[list[int]]:
    """Cover the qubits with paths along these bonds, which are listed strongest first."""
    neighbours: list[list[int]] = [[] for _ in range(num_qubits)]
    joined = scipy.cluster.hierarchy.DisjointSet(range(num_qubits))
    for i, j in bonds:
        if len(neighbours[i]) < 2 and len(neighbours[j]) < 2 and joined.merge(i, j):
            neighbours[i].append(j)
            neighbours[j].append(i)
    paths = []
    far_ends = set()
    for start, near in enumerate(neighbours):
        if len(near) < 2 and start not in far_ends:
            path = [start]
            while onward := [q for q in neighbours[path[-1]] if q not in path[-2:]]:
                path.append(onward[0])
            paths.append(path)
            far_ends.add(path[-1])
    return paths


def brick_rows(model: QBM, paths: list[list[int]], rings: bool) -> list[list[tuple[int, int]]]:
    """Return one layer, as rows of disjoint bonds. With `rings`, coupled path ends get one too."""
    rows: list[list[tuple[int, int]]] = [[], [], []]
    coupled = bond_strengths(model) if rings else {}
    for path in paths:
        for place in range(len(path) - 1):
            rows[place % 2].append((path[place], path[place + 1]))
        if len(path) > 2 and (path[0], path[-1]) in coupled:
            rows[1 + len(path) % 2].append((path[-1], path[0]))
    return [row for row in rows if row]
