"""The inverse of the BKM metric over a family's terms, which is the curvature of the loss."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from .._runtime import Array, costs, single_threaded_blas, threaded_map
from ..core import Terms, model_at
from ..methods.exact import Eigenbasis
from .family import Family

DENSE_UP_TO = 10
_PATCH_SIZES = (9, 8, 7, 6, 5, 4)
_SECONDS_FOR_PATCHES = 6.0
_FLOOR = 1e-12


def inverse_metric(
    family: Family, values: Array, ridge: Array, magnetization: Array | None = None
) -> Any:
    """Return the inverse of the metric plus a diagonal, as a dense or a sparse array.

    In a large model each string's row comes from an exactly solved patch around it, in the mean
    field of the `magnetization` outside. The inverse is short-ranged even where the state is
    ordered.
    """
    if family.num_qubits <= DENSE_UP_TO:
        metric = Eigenbasis(family.model(values)).metric(family.places)
        return np.linalg.inv(family.gather(family.gather(metric).T) + np.diag(ridge + _FLOOR))
    m = np.zeros((family.num_qubits, 3)) if magnetization is None else magnetization
    if not family.is_tied:
        ridges = abs(family.ties.power(-2.0)) @ ridge
        on_strings = _Patches(family, values, ridges + _FLOOR, m).inverse()
        scales = family.ties.power(-1.0)
        return scales.T @ on_strings @ scales
    on_strings = _Patches(family, values, np.full(len(family.places), 1e-6), m).inverse()
    metric = family.gather(splu(on_strings.tocsc()).solve(family.ties.toarray()))
    levels, vectors = np.linalg.eigh(metric)
    return np.linalg.inv((vectors * np.abs(levels)) @ vectors.T + np.diag(ridge + _FLOOR))


class _Patches:
    def __init__(self, family: Family, values: Array, ridges: Array, magnetization: Array) -> None:
        self._strings = strings = family.strings
        self._coefficients = family.ties @ values
        self._ridges = ridges
        self._magnetization = magnetization
        letters = np.ones(len(strings.qubits)), (strings.owners, strings.qubits)
        self._holds = sparse.csr_array(letters, shape=(len(strings), strings.num_qubits))
        self._held_by = self._holds.T.tocsr()
        strengths = sparse.diags_array(np.abs(self._coefficients) + 1e-3)
        self._links = (self._held_by @ strengths @ self._holds).tocsr()

    def _size(self) -> int:
        """Return the largest patch that can be afforded for every qubit."""
        n = self._strings.num_qubits
        per_qubit = len(self._strings) / n
        is_real = not (np.bincount(self._strings.owners, self._strings.axes == 1) % 2).any()
        for size in _PATCH_SIZES:
            seconds = costs.diagonalization_seconds(2**size, is_real) * (1 + per_qubit * size / 8)
            if n * seconds < _SECONDS_FOR_PATCHES:
                break
        return size

    def _grown(self, seeds: list[int], size: int) -> Array:
        """Add the nearest qubits to the seeds, and among equally near ones the most coupled."""
        queue = [(0, 0.0, qubit) for qubit in seeds]
        patch: set[int] = set()
        while queue and len(patch) < max(size, len(seeds)):
            distance, _, qubit = heapq.heappop(queue)
            if qubit not in patch:
                patch.add(qubit)
                own = slice(*self._links.indptr[qubit : qubit + 2])
                for other, strength in zip(
                    self._links.indices[own], self._links.data[own], strict=True
                ):
                    heapq.heappush(queue, (distance + 1, -strength, other))
        return np.array(sorted(patch))

    def _cores(self) -> Iterator[tuple[Array, Array]]:
        """Yield strings that share a patch, with its qubits."""
        strings = self._strings
        size = self._size()
        middles = strings.qubits[strings.boundaries[:-1] + (strings.weights - 1) // 2]
        for qubit in np.unique(middles):
            waiting = np.flatnonzero(middles == qubit)
            while len(waiting):
                longest = waiting[strings.weights[waiting].argmax()]
                seeds = strings.select(np.array([longest])).qubits.tolist()
                patch = self._grown(seeds if len(seeds) <= DENSE_UP_TO else [qubit], size)
                is_inside = self._holds[waiting][:, patch].sum(axis=1) == strings.weights[waiting]
                is_inside |= waiting == longest
                yield waiting[is_inside], patch
                waiting = waiting[~is_inside]

    def _rows(self, job: tuple[Array, Array]) -> tuple[Array, Array, Array]:
        core, patch = job
        touching = np.unique(self._held_by[patch].indices)
        strings = self._strings.select(touching)
        keep = np.isin(np.arange(strings.num_qubits), patch)
        factors = strings.factors_on(keep)[0]
        outside = strings.products(np.where(keep[:, None], 1.0, self._magnetization))
        local = Family.of_terms([Terms(factors, np.ones(len(factors)))], np.arange(len(factors)))
        model = model_at(
            local.layout, local.spread(local.ties @ (self._coefficients[touching] * outside))
        )
        is_whole = factors.weights == strings.weights
        inside = touching[is_whole]
        metric = Eigenbasis(model).metric(local.layout.find(factors)[is_whole])
        inverse = np.linalg.inv(metric + np.diag(self._ridges[inside]))
        # A string too long for any patch is taken as independent of the others.
        alone = np.setdiff1d(core, inside)
        core = np.setdiff1d(core, alone)
        entries = np.append(inverse[np.searchsorted(inside, core)], np.ones(len(alone)))
        rows = np.append(np.repeat(core, len(inside)), alone)
        return entries, rows, np.append(np.tile(inside, len(core)), alone)

    def inverse(self) -> sparse.csr_array:
        with single_threaded_blas():
            parts = list(threaded_map(self._rows, list(self._cores()), "metric"))
        entries, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        matrix = sparse.csr_array((entries, (rows, columns)), shape=(len(self._strings),) * 2)
        return ((matrix + matrix.T) / 2).tocsr()
